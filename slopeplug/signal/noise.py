"""An instrument's noise, from how far each reading misses the chord through its neighbours."""

from __future__ import annotations

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.signal.medians import push, quantile

NEGLIGIBLE_MM = 1e-6
NOISE_MEMORY = 128
FEWEST_FOR_NOISE = 8
MEDIAN_ABSOLUTE_NORMAL = 0.6745
NINTH_DECILE_ABSOLUTE_NORMAL = 1.645


@compiled(inline="always")
def off_chord(times: np.ndarray, values: np.ndarray, before: int, at: int, after: int) -> float:
    """How far the value at `at` lies above the straight line from `before` to `after`."""
    share = (times[at] - times[before]) / (times[after] - times[before])
    return (values[at] - values[before]) - share * (values[after] - values[before])


@compiled()
def trailing_noise(bounds: np.ndarray, times: np.ndarray, mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The standard deviation of one reading, judged at each reading from the latest misses.

    `NOISE_MEMORY` misses are kept. Neighbours share two readings, so once there are that many, every second is taken.
    Exact hits of the chord are left out, so a coarse instrument at rest has the noise of its resolution, not zero.

    Parameters
    ----------
    bounds
        Station i has the readings `bounds[i]:bounds[i + 1]`.
    times
        (reading,), in any unit.
    mm
        (axis, reading), NaN in gaps.

    Returns
    -------
    Two (axis, reading) arrays in mm: the estimate from the median miss, and that from the ninth decile, which is the
    larger where the noise has heavy tails. Neither is under `NEGLIGIBLE_MM`.

    Examples
    --------
    >>> mm = np.random.default_rng(0).normal(0, 2, (1, 300))
    >>> round(float(trailing_noise(np.array([0, 300]), np.arange(300.0), mm)[0][0, -1]))
    2
    """
    noise, wide = np.empty(mm.shape), np.empty(mm.shape)
    window = np.empty((2, NOISE_MEMORY))
    for axis in range(len(mm)):
        values = mm[axis]
        for station in range(len(bounds) - 1):
            before, middle, seen, misses = -1, -1, 0, 0
            typical = widest = NEGLIGIBLE_MM
            for at in range(bounds[station], bounds[station + 1]):
                if np.isfinite(values[at]):
                    if before >= 0:
                        share = (times[middle] - times[before]) / (times[at] - times[before])
                        miss = abs(off_chord(times, values, before, middle, at))
                        miss /= np.sqrt(1 + share**2 + (1 - share) ** 2)
                        misses += miss > NEGLIGIBLE_MM
                        if miss > NEGLIGIBLE_MM and (seen < NOISE_MEMORY or misses % 2):
                            seen = push(window, seen, miss)
                            typical = quantile(window, seen, 0.5) / MEDIAN_ABSOLUTE_NORMAL
                            widest = quantile(window, seen, 0.9) / NINTH_DECILE_ABSOLUTE_NORMAL
                    before, middle = middle, at
                noise[axis, at], wide[axis, at] = typical, widest
    return noise, wide
