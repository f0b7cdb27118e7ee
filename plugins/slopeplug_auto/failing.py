"""The forecast of a station for which the warnings give a failure window: Fukuzono's curve towards that time."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from slopeplug.forecasting import Record, Windows
from slopeplug.warning import fit_failures, survived_speed
from slopeplug_auto.cases import by_case
from slopeplug_auto.kalman import kernel

FOLLOWED_SHARE = 0.8
"""The curve is infinite at the failure, so it is followed for this share of the time left: to five times the speed."""
SPANS = np.array([2, 4, 8, 16, 32, 64, 128])
SURE_GAIN, LEAST_SPEED_UP = 6.0, 1.15
"""A station is put to the warnings' test if, over some span of readings, it has moved this many times its noise
further than in the span before, and this many times as fast."""


def step_days(step: pd.DateOffset | int) -> float:
    """The mean length of a step; 0 on a grid without dates, which has no warnings."""
    if not isinstance(step, pd.DateOffset):
        return 0.0
    start = pd.Timestamp("2000-01-01") + step
    return (start + 60 * step - start) / pd.Timedelta(days=60)


def least_survived(records: Sequence[Record], axes: int) -> float:
    """The speed in mm/day that every station has survived. A window may be too short to show it."""
    days, least = step_days(records[0].step), np.inf
    stations_mm = (one.readings_mm[:, at : at + axes] for one in records for at in range(0, len(one.columns), axes))
    for station_mm in stations_mm:
        if not days or not (least := min(least, survived_speed(station_mm, days))):
            return 0.0
    return float(least)


def follow_failures(
    moves_mm: np.ndarray, windows: Windows, noise_mm: np.ndarray, axes: int, survived_mm_per_day: float
) -> None:
    """Where a failure window stands, rewrite the low, median and high movement (case, lead, 3) to agree with it.

    The median follows the likeliest time, and the others are widened to hold the earliest, the latest and no failure.
    """
    length = windows.readings_mm.shape[1]
    paths_mm = np.ascontiguousarray(by_case(windows.readings_mm))
    chosen = np.flatnonzero(_gaining_speed(paths_mm, noise_mm).reshape(-1, axes).any(axis=1))
    if not len(chosen) or not (days := step_days(windows.step)):
        return
    stations_mm = paths_mm.reshape(-1, axes, length)[chosen]
    fits = fit_failures(stations_mm.swapaxes(1, 2), days, survived_mm_per_day)
    for at in np.flatnonzero(np.isfinite(fits.steps_left[:, 1])):
        silence = np.isfinite(stations_mm[at, :, ::-1]).argmax(axis=1)
        steps = silence[:, None, None] + np.arange(1, moves_mm.shape[1] + 1)[:, None]
        own_mm, left = moves_mm[chosen[at] * axes :][:axes], fits.steps_left[at]
        # Each step is the curve's as far as that is followed, and after that the ordinary forecast's.
        curved = np.minimum(steps, FOLLOWED_SHARE * left)
        later = np.clip(steps - FOLLOWED_SHARE * left, 0, 1) * np.diff(own_mm[..., 1:2], axis=1, prepend=0)
        curves_mm = -fits.mm_per_step[at, :, None, None] * left * np.log1p(-curved / left) + later.cumsum(axis=1)
        held_mm = np.dstack([curves_mm, own_mm, own_mm + curves_mm[..., 1:2] - own_mm[..., 1:2]])
        own_mm[:] = np.dstack([held_mm.min(axis=-1), curves_mm[..., 1], held_mm.max(axis=-1)])


@kernel
def _gaining_speed(paths_mm: np.ndarray, noise_mm: np.ndarray) -> np.ndarray:
    """A quick test that few paths pass, and that is far looser than the warnings' own. Gaps are closed up."""
    gaining, sums = np.zeros(len(paths_mm), np.bool_), np.zeros(paths_mm.shape[1] + 1)
    times, means = sums.copy(), np.empty((2, 5))
    for case, path_mm in enumerate(paths_mm):
        read = 0
        for row in range(len(path_mm) - 1, -1, -1):
            if not np.isnan(path_mm[row]):
                sums[read + 1], times[read + 1], read = sums[read] + path_mm[row], times[read] + row, read + 1
        for span in SPANS:
            block = max(1, span // 4)
            if 2 * span + block > read:
                break
            for at, age in enumerate((0, span // 2, span, 2 * span, min(3 * span, read - block))):
                means[0, at] = (sums[age + block] - sums[age]) / block
                means[1, at] = (times[age + block] - times[age]) / block
            way, steps = np.sign(means[0, 0] - means[0, 2]), means[1, 0] - means[1, 2]
            newest = way * (means[0, 0] - means[0, 1]) / (means[1, 0] - means[1, 1])
            newer = way * (means[0, 0] - means[0, 2]) / steps
            older = way * (means[0, 2] - means[0, 3]) / (means[1, 2] - means[1, 3])
            oldest = way * (means[0, 3] - means[0, 4]) / max(means[1, 3] - means[1, 4], 1.0)
            rising = newest > newer > LEAST_SPEED_UP * older > 0 and -0.1 * newer < oldest < older + 0.1 * newer
            gaining[case] |= rising and (newer - older) * steps > SURE_GAIN * noise_mm[case]
    return gaining
