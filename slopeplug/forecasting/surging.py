"""The forecast of a surge whose course has shown: one that holds its speed, or is measurably easing.

A model knows what surges usually do. Once the newest readings trace this one, they are better evidence. So simple
courses are fitted to them, each counts by how well and how far back it fits, and the forecast is moved to their mean.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from slopeplug.forecasting.surge_fits import Courses, Surges, fit_surges


class Trust(NamedTuple):
    """How far a surge's course is believed. Each pair is the value that earns no trust, and that which earns all."""

    ratio: tuple[float, float]
    """The newest movement beyond the earlier creep, over the usual size of that."""
    clarity: tuple[float, float]
    """The movement at the present speed over the course so far, in units of the noise. A slip shows none."""
    intervals: tuple[float, float]
    """The intervals between readings that the course fits."""
    reach: tuple[float, float]
    """The lead, over the time for which the course has shown."""

    def of(self, surges: Surges, steps: np.ndarray) -> np.ndarray:
        """From 0 to 1, at these steps from the last reading, (surge, lead)."""
        clarity = np.abs(surges.speeds.sum(axis=1)) * surges.shown_steps / surges.noise_mm
        values = surges.ratio, clarity, surges.shown_intervals, steps.T / surges.shown_steps
        shares = (
            np.clip((value - none) / (full - none), 0, 1) for value, (none, full) in zip(values, self, strict=True)
        )
        return np.transpose(math.prod(shares))


MEDIAN_TRUST = Trust(ratio=(7, 14), clarity=(4, 8), intervals=(4, 8), reach=(8, 4))
BAND_TRUST = MEDIAN_TRUST._replace(intervals=(2, 2.6), reach=(16, 8))
SLOWEST_SHARE, FASTEST_SHARE = 0.5, 1.15
"""The band holds the first share of the mean course, and the second of the surge's going on without easing."""


def follow_surges(moves_mm: np.ndarray, paths_mm: np.ndarray) -> None:
    """Move forecasts towards the course of a surge that has shown, and widen them to hold its going on.

    Parameters
    ----------
    moves_mm
        (path, lead, quantile), in mm from each path's last reading, with the median in the middle. It is rewritten.
    paths_mm
        (path, time), ending at the origin, with NaN in gaps.

    Examples
    --------
    >>> path = 5.0 * np.maximum(np.arange(200) - 187, 0) + np.random.default_rng(0).normal(0, 0.1, 200)
    >>> moves = np.array([[[0.0, 2.0, 4.0]]])
    >>> follow_surges(moves, path[None])
    >>> moves[..., 1].round()
    array([[5.]])
    """
    surges = fit_surges(np.ascontiguousarray(paths_mm, float), BAND_TRUST.ratio[0])
    if not len(surges.paths):
        return
    steps = surges.silence[:, None] + np.arange(1, moves_mm.shape[1] + 1)
    courses, own_mm = Courses.up_to(steps.max()), moves_mm[surges.paths]
    own_median_mm = own_mm[..., own_mm.shape[-1] // 2]
    base_mm = surges.level_mm[:, None] + surges.creep_mm_per_step[:, None] * steps

    def towards(surge_mm: np.ndarray, share: np.ndarray) -> np.ndarray:
        """The model's median, with this share of each step replaced by that of the creep and this surge."""
        return own_median_mm + (share * np.diff(base_mm + surge_mm - own_median_mm, prepend=0)).cumsum(axis=1)

    settled, easing = (surges.shares @ marks[:, None] for marks in (courses.settled, courses.easing))
    mean_mm = np.take_along_axis(surges.speeds * courses.settled @ courses.coming, steps - 1, axis=1)
    mean_mm /= np.maximum(settled, np.finfo(float).eps)
    uneased_mm = np.take_along_axis(surges.speeds @ courses.uneased, steps - 1, axis=1)
    lowers = ((base_mm + mean_mm - own_median_mm) * mean_mm)[:, -1:] < 0
    trust = MEDIAN_TRUST.of(surges, steps)

    median_mm = towards(mean_mm, trust * np.where(lowers, easing, settled))
    slowest_mm = towards(SLOWEST_SHARE * mean_mm, trust * settled)
    fastest_mm = towards(FASTEST_SHARE * uneased_mm, BAND_TRUST.of(surges, steps))
    possible_mm = np.dstack([own_mm, median_mm, slowest_mm, fastest_mm])
    low_mm, high_mm = possible_mm.min(axis=-1, keepdims=True), possible_mm.max(axis=-1, keepdims=True)
    inner_mm = own_mm[..., 1:-1] + (median_mm - own_median_mm)[..., None]
    moves_mm[surges.paths] = np.dstack([low_mm, inner_mm.clip(low_mm, high_mm), high_mm])
