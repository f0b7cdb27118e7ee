"""What must hold for every window transform. Each property is given a function that builds one."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch
from darts import TimeSeries

from slopeplug.forecasting import TrailingTransformer, WindowTransform, apply_transform
from slopeplug.testing.checks import require, require_same

Build = Callable[[], WindowTransform]
LENGTH = 24


def _walks(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=shape).cumsum(axis=-1)


def future_changes_nothing(build: Build) -> None:
    readings, cut = _walks(2 * LENGTH), LENGTH + 8
    rewritten = np.concatenate([readings[:cut], 50 - 9 * readings[cut:]])
    before, after = (
        TrailingTransformer(build(), LENGTH).transform(TimeSeries.from_values(values)).values()[:cut]
        for values in (readings, rewritten)
    )
    require_same(after, before, "rewriting later readings changed earlier features")


def batch_companions_change_nothing(build: Build) -> None:
    windows = torch.from_numpy(_walks(6, LENGTH) * np.logspace(-1, 1.5, 6)[:, None])
    alone = torch.stack([apply_transform(build(), window.clone()) for window in windows])
    require_same(alone, apply_transform(build(), windows), "a window's features depend on the rest of its batch")


def gaps_give_finite_features(build: Build) -> None:
    """A filled gap is flat, and the start of a record gives windows of every length from one."""
    readings = _walks(3 * LENGTH)
    readings[LENGTH - 4 : 2 * LENGTH + 4] = np.nan
    features = TrailingTransformer(build(), LENGTH).transform(TimeSeries.from_values(readings))
    require(np.isfinite(features.values()).all(), "a flat or short window gave features that are not finite.")


def inputs_are_left_unchanged(build: Build) -> None:
    for dtype in (torch.float32, torch.float64):
        windows = torch.from_numpy(_walks(4, LENGTH)).to(dtype)
        before = windows.clone()
        apply_transform(build(), windows)
        require(torch.equal(windows, before), "it wrote into the windows that it was given.")


def a_call_repeats(build: Build) -> None:
    transform = build()
    first, *later = (
        apply_transform(one, torch.from_numpy(_walks(4, LENGTH))) for one in (transform, transform, build())
    )
    require_same(torch.stack(later), torch.stack([first, first]), "the same windows gave other features")


PROPERTIES = (
    future_changes_nothing,
    batch_companions_change_nothing,
    gaps_give_finite_features,
    inputs_are_left_unchanged,
    a_call_repeats,
)
