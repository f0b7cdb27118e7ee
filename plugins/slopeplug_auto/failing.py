"""The forecast of a station for which the warnings give a failure window: Fukuzono's curve towards that time."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from slopeplug.forecasting import Record, Windows
from slopeplug.warning import fit_failures, survived_speed
from slopeplug_auto.cases import Cases, by_case
from slopeplug_auto.kalman import kernel
from slopeplug_auto.seasons import step_days

FOLLOWED_SHARE = 0.8
"""The curve is infinite at the failure, so it is followed for this share of the time left: to five times the speed."""
SHARP_WINDOW = 4.0
"""A window is sharp if its latest time is at most this many times as far off as its earliest."""
SPANS = np.array([2, 4, 8, 16, 32, 64, 128])
SURE_GAIN, LEAST_SPEED_UP = 6.0, 1.15
"""A station is put to the warnings' test if, over some span of readings, it has moved this many times its noise
further than in the span before, and this many times as fast."""


def least_survived(records: Sequence[Record], axes: int) -> float:
    """The speed in mm/day that every station has survived. A window may be too short to show it."""
    days, least = step_days(records[0].step), np.inf
    stations_mm = (one.readings_mm[:, at : at + axes] for one in records for at in range(0, len(one.columns), axes))
    for station_mm in stations_mm:
        if not days or not (least := min(least, survived_speed(station_mm, days))):
            return 0.0
    return float(least)


def follow_failures(
    moves_mm: np.ndarray, windows: Windows, cases: Cases, axes: int, survived_mm_per_day: float
) -> None:
    """Where a failure window stands, rewrite the low, median and high movement (case, lead, 3) to agree with it.

    The median follows the likeliest time if the window is sharp. Vague windows have proved early, and their curves too
    fast, so there it heads for a later time, from the filters' speed. The others are widened to hold the earliest
    time, the latest and no failure.
    """
    length, horizon = windows.readings_mm.shape[1], moves_mm.shape[1]
    paths_mm = np.ascontiguousarray(by_case(windows.readings_mm))
    chosen = np.flatnonzero(_gaining_speed(paths_mm, cases.noise_mm).reshape(-1, axes).any(axis=1))
    if not len(chosen) or not (days := step_days(windows.step)):
        return
    stations_mm = paths_mm.reshape(-1, axes, length)[chosen]
    tracked_mm_per_step = np.linalg.norm((cases.pace * cases.noise_mm).reshape(-1, axes)[chosen], axis=1) / horizon**0.5
    fits = fit_failures(stations_mm.swapaxes(1, 2), days, survived_mm_per_day)
    for at in np.flatnonzero(np.isfinite(fits.steps_left[:, 1])):
        silence = np.isfinite(stations_mm[at, :, ::-1]).argmax(axis=1)
        steps = silence[:, None, None] + np.arange(1, horizon + 1)[:, None]
        own_mm, (earliest, likeliest, latest) = moves_mm[chosen[at] * axes :][:axes], fits.steps_left[at]
        delay = np.clip((latest / earliest / SHARP_WINDOW) ** 2, 1, max(1, latest / likeliest))
        slowed = min(1, tracked_mm_per_step[at] / np.linalg.norm(fits.mm_per_step[at])) ** min(1, np.log2(delay))
        left = np.array([likeliest * delay, earliest, likeliest, latest])
        # Each step is the curve's as far as that is followed, and after that the ordinary forecast's.
        followed = FOLLOWED_SHARE * np.array([likeliest, earliest, likeliest, latest])
        later = np.clip(steps - followed, 0, 1) * np.diff(own_mm[..., 1:2], axis=1, prepend=0)
        mm_per_step = fits.mm_per_step[at, :, None, None] * [slowed, 1, 1, 1]
        curves_mm = -mm_per_step * left * np.log1p(-np.minimum(steps, followed) / left) + later.cumsum(axis=1)
        held_mm = np.dstack([curves_mm, own_mm, own_mm + curves_mm[..., :1] - own_mm[..., 1:2]])
        own_mm[:] = np.dstack([held_mm.min(axis=-1), curves_mm[..., 0], held_mm.max(axis=-1)])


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
