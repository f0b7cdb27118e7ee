"""Gap filling, level removal and scaling, each from one window alone. Time is the second axis."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

SCALE_FLOOR = 0.1
"""The least scale of a window, in typical steps, so that an instrument at rest is not magnified."""


class Levelled(NamedTuple):
    path: Tensor
    """(reading - level) / scale, with gaps filled."""
    observed: Tensor
    level_mm: Tensor
    """The last reading; NaN if the window has none."""
    scale_mm: Tensor
    """The window's mean absolute step, plus the floor."""


def fill_gaps(windows: Tensor) -> Tensor:
    """Interpolate between a window's readings, and hold them outwards to its ends.

    >>> fill_gaps(torch.tensor([[torch.nan, 1.0, torch.nan, 3.0, torch.nan]]))
    tensor([[1., 1., 2., 3., 3.]])
    """
    length = windows.shape[1]
    rows = torch.arange(length, device=windows.device).view(1, -1, *[1] * (windows.dim() - 2))
    seen = ~windows.isnan()
    before = torch.where(seen, rows, -1).cummax(dim=1).values
    after = torch.where(seen, rows, length).flip(1).cummin(dim=1).values.flip(1)
    before, after = torch.where(before < 0, after, before), torch.where(after == length, before, after)
    left, right = (windows.gather(1, side.clamp(0, length - 1)) for side in (before, after))
    return left + (right - left) * (rows - before) / (after - before).clamp(min=1)


def level_windows(windows_mm: Tensor, step_mm: Tensor | float) -> Levelled:
    """Express each window relative to its last reading, in units of its own mean step.

    Speeds on one slope span decades, so no single scale suits every window. `step_mm` sets the floor.
    """
    observed = ~windows_mm.isnan()
    filled = fill_gaps(windows_mm)
    level_mm = filled[:, -1:]
    path_mm = (filled - level_mm).nan_to_num()
    spanned = (observed.cumsum(1) > 0) & (observed.flip(1).cumsum(1).flip(1) > 0)
    steps = (spanned.sum(1, keepdim=True) - 1).clamp(min=1)
    scale_mm = path_mm.diff(dim=1).abs().sum(1, keepdim=True) / steps + SCALE_FLOOR * step_mm
    return Levelled(path_mm / scale_mm, observed, level_mm, scale_mm)


def scale_covariates(windows: Tensor, centre: Tensor, spread: Tensor) -> Tensor:
    """asinh((value - median) / IQR), with gaps filled: linear near the median, and tame in a cloudburst."""
    return torch.asinh((fill_gaps(windows) - centre) / spread).nan_to_num()
