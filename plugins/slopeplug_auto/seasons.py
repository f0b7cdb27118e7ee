"""What a station did at this point of earlier days or years."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd

from slopeplug.forecasting import Windows
from slopeplug_auto.kalman import kernel

CYCLES = (pd.Timedelta(days=365.25), pd.Timedelta(days=1))
LONGEST_PERIOD = 400
MOST_ROWS = 1100
MOST_CYCLES = 10


def calendar_period(times: pd.Index) -> float:
    """The steps in a year or a day, if the grid resolves one and the record holds it twice. Otherwise 0."""
    if not isinstance(times, pd.DatetimeIndex) or len(times) < 2:
        return 0.0
    periods = (cycle / (times[-1] - times[0]) * (len(times) - 1) for cycle in CYCLES)
    return next((period for period in periods if 2.5 < period <= min(LONGEST_PERIOD, len(times) / 2)), 0.0)


def seasonal_rows(period: float) -> int:
    return math.ceil(period * (min(MOST_CYCLES, MOST_ROWS // period) + 1 / 8)) + 2 if period else 0


def calendar_terms(windows: Windows, period: float) -> np.ndarray:
    """(window, 4): the first two harmonics of the origin's place in the day or year of `period` steps; or zeros."""
    if not period or not (days := period * windows.step_days):
        return np.zeros((len(windows), 4))
    cycle = CYCLES[0] if days > 2 else CYCLES[1]
    angle = 2 * np.pi * (windows.origin_times.to_numpy("datetime64[s]").astype(float) / cycle.total_seconds() % 1)
    return np.column_stack([np.sin(angle), np.cos(angle), np.sin(2 * angle), np.cos(2 * angle)])


def seasonal_terms(paths_mm: np.ndarray, period: float, leads: np.ndarray, tracked_mm: np.ndarray) -> np.ndarray:
    """Corrections in mm to the tracked movement, (window, lead, term), from sharp and from smoothed readings.

    One kind repeats earlier cycles outright; the other adds only their departure from steady movement.
    """
    if not period:
        return np.empty((*tracked_mm.shape, 0))
    spans = np.array([1, max(2, round(period / 9))])
    terms_mm = _earlier_cycles(np.ascontiguousarray(paths_mm), period, leads, spans)
    terms_mm[..., 0] -= tracked_mm[..., None]
    return np.nan_to_num(terms_mm).reshape(*tracked_mm.shape, -1)


@kernel
def _earlier_cycles(paths_mm: np.ndarray, period: float, leads: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Trimmed means over the cycles, (window, lead, span, kind); NaN where no cycle was read."""
    count, length = paths_mm.shape
    terms_mm = np.full((count, len(leads), len(spans), 2), np.nan)
    sums, counts = np.zeros(length + 1), np.zeros(length + 1)
    moves, departures = np.empty(MOST_CYCLES), np.empty(MOST_CYCLES)
    for window in range(count):
        for row, value in enumerate(paths_mm[window]):
            sums[row + 1] = sums[row] + (0.0 if np.isnan(value) else value)
            counts[row + 1] = counts[row] + (0.0 if np.isnan(value) else 1.0)
        for scale, span in enumerate(spans):
            now = _mean(sums, counts, length, span)
            for position, lead in enumerate(leads):
                found, reach = 0, lead + (span - 1) // 2
                for cycle in range(1, min(MOST_CYCLES, int(length / period)) + 1):
                    end = length - round(cycle * period)
                    then = _mean(sums, counts, end, span)
                    steady = (_mean(sums, counts, length - round((cycle - 1) * period), span) - then) / period
                    moves[found] = _mean(sums, counts, end + reach, span) - then
                    departures[found] = moves[found] - steady * reach
                    found += not np.isnan(departures[found])
                if found:
                    terms_mm[window, position, scale, 0] = now + _trimmed_mean(moves, found)
                    terms_mm[window, position, scale, 1] = _trimmed_mean(departures, found)
    return terms_mm


@kernel
def _mean(sums: np.ndarray, counts: np.ndarray, end: int, span: int) -> float:
    if end < span or end >= len(sums):
        return np.nan
    return (sums[end] - sums[end - span]) / (counts[end] - counts[end - span])


@kernel
def _trimmed_mean(values: np.ndarray, count: int) -> float:
    """The mean of the first `count` values: from three on, without the least and the greatest."""
    total, least, greatest = 0.0, values[0], values[0]
    for at in range(count):
        total, least, greatest = total + values[at], min(least, values[at]), max(greatest, values[at])
    return total / count if count < 3 else (total - least - greatest) / (count - 2)
