"""Running statistics of values that belong to forecast origins, as they stood at each origin.

Arrays are (column, lead, origin). The value of an origin is known `delays[lead]` rows after it, and then counts for
`rows` rows. NaN is left out.
"""

from __future__ import annotations

import math

import numpy as np

from slopeplug.signal import compiled


@compiled()
def trailing_means(values: np.ndarray, origins: np.ndarray, delays: np.ndarray, rows: int) -> np.ndarray:
    """The mean of the values that count; 0 if there are none."""
    means = np.zeros(values.shape)
    for column, lead in np.ndindex(values.shape[:2]):
        series, total, count, entered, left = values[column, lead], 0.0, 0, 0, 0
        for at, origin in enumerate(origins):
            while entered <= at and origins[entered] + delays[lead] <= origin:
                if not np.isnan(series[entered]):
                    total, count = total + series[entered], count + 1
                entered += 1
            while origins[left] + delays[lead] <= origin - rows:
                if not np.isnan(series[left]):
                    total, count = total - series[left], count - 1
                left += 1
            means[column, lead, at] = total / count if count else 0.0
    return means


@compiled()
def trailing_quantiles(
    bins: np.ndarray, origins: np.ndarray, levels: np.ndarray, rows: int, fewest: float, size: int, stride: int
) -> np.ndarray:
    """The conformal quantile of scores that are binned from 0 to `size`, or NaN with fewer than `fewest`.

    A score is known at its target. A running histogram and a pointer into it make each origin cost the same.
    """
    quantiles = np.full(bins.shape, np.nan)
    for column, lead in np.ndindex(bins.shape[:2]):
        series, counts = bins[column, lead], np.zeros(size + 1, np.int32)
        known = within = entered = left = 0
        pointer = size // 2
        for at, origin in enumerate(origins):
            while origins[entered] + lead < origin:
                if not np.isnan(series[entered]):
                    counts[int(series[entered])] += 1
                    known, within = known + 1, within + (series[entered] <= pointer)
                entered += 1
            while origins[left] + lead < origin - rows:
                if not np.isnan(series[left]):
                    counts[int(series[left])] -= 1
                    known, within = known - 1, within - (series[left] <= pointer)
                left += 1
            if known < fewest:
                continue
            # The usual rank is level * (n + 1). Overlapping forecasts share errors, so further leads add more than 1.
            rank = min(known, math.ceil(levels[column, lead, at] * (known + 1 + lead / 4 / stride) - 1e-9))
            while within < rank:
                pointer += 1
                within += counts[pointer]
            while within - counts[pointer] >= rank:
                within -= counts[pointer]
                pointer -= 1
            quantiles[column, lead, at] = pointer
    return quantiles
