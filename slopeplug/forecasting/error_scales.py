"""The size of error to expect of a forecast, from the readings and errors that were known at its origin."""

from __future__ import annotations

import numpy as np

from slopeplug.forecasting.trailing_scores import trailing_means
from slopeplug.signal import chord_misses, compiled

RECENT_ROWS, LATEST_ROWS, NEWEST_ROWS = 24, 6, 4
"""The spans over which errors are averaged. The last is for errors of the shortest lead."""
LATEST_SHARE = 0.7
NOISE_WEIGHT, MOVEMENT_WEIGHT, REVISION_WEIGHT = 1.5, 0.7, 0.3
"""In a scale: of the instrument's noise, of the forecast movement, and of how that differs from the recent ones."""
NOISE_BENDS = 48
GROWTH_POWER = 0.75
"""Movement is taken to grow as time to this power: between a random walk and steady creep."""
UNKNOWN_STEP_MM = 10.0
"""Stands for the size of a step until a column has two readings."""
UNKNOWN_RESOLUTION_MM = 1.0
"""Stands for the resolution of an instrument whose reading has never changed."""
SMALLEST_MM = 1e-9


def expected_errors_mm(
    errors_mm: np.ndarray, moves_mm: np.ndarray, noise_mm: np.ndarray, origins: np.ndarray, stride: int
) -> np.ndarray:
    """The scale (column, lead, origin), from the absolute errors and the forecast movement at origins `stride` apart.

    The errors of the origin before are the first to show that a surge has begun.
    """
    leads = np.arange(1, errors_mm.shape[1] + 1)
    newest = min(stride, len(leads))
    newest_mm = errors_mm[:, newest - 1, None].copy()
    newest_mm = trailing_means(newest_mm, origins, leads[newest - 1 :], max(NEWEST_ROWS, stride))
    seen_mm = LATEST_SHARE * trailing_means(errors_mm, origins, leads, max(LATEST_ROWS, stride))
    seen_mm += (1 - LATEST_SHARE) * trailing_means(errors_mm, origins, leads, RECENT_ROWS)
    seen_mm += newest_mm * np.sqrt(leads / newest)[:, None] + NOISE_WEIGHT * noise_mm
    revision_mm = np.abs(moves_mm - trailing_means(moves_mm, origins, 0 * leads, RECENT_ROWS))
    return seen_mm + MOVEMENT_WEIGHT * np.sqrt(seen_mm * np.abs(moves_mm)) + REVISION_WEIGHT * revision_mm


def own_sides_mm(offsets_mm: np.ndarray, noise_mm: np.ndarray, step_mm: np.ndarray) -> np.ndarray:
    """How far a model's outer quantiles lie from its median, but no less than the instrument could fail to show."""
    never_changed = (noise_mm <= SMALLEST_MM) & (step_mm == 0)
    return np.maximum(np.abs(offsets_mm), np.where(never_changed, UNKNOWN_RESOLUTION_MM, noise_mm / 2))


def state_at(readings_mm: np.ndarray, origins: np.ndarray) -> np.ndarray:
    """(4, column, origin): the last reading, its age in rows, the noise and the mean step, of readings (row, column).

    The noise is the median of the last bends, or changes of step. A quantised instrument's rest is left out of it.
    """
    first = _first_needed_row(readings_mm, origins[0])
    series_mm = np.array(readings_mm[first : origins[-1] + 1].T, float, order="C")  # a copy has one type to compile
    return _state_at(series_mm, origins - first)


def _first_needed_row(readings_mm: np.ndarray, origin: int) -> int:
    """A row from which every column has all the bends that count at `origin`, so that a long record costs no more."""
    first = max(0, origin - 8 * NOISE_BENDS)
    bends = np.abs(np.diff(readings_mm[first : origin + 1], 2, axis=0)) > 2 * SMALLEST_MM
    return first if (bends.sum(axis=0) >= NOISE_BENDS).all() else 0


@compiled()
def _state_at(readings_mm: np.ndarray, origins: np.ndarray) -> np.ndarray:
    state = np.zeros((4, len(readings_mm), len(origins)))
    for column, series in enumerate(readings_mm):
        rows = np.flatnonzero(np.isfinite(series))
        read_mm = series[rows]
        bends_mm = 2 * chord_misses(np.arange(len(rows)), read_mm)
        bent = np.searchsorted(rows[2:][bends_mm > SMALLEST_MM], origins, side="right")
        bends_mm = bends_mm[bends_mm > SMALLEST_MM]
        for at, count in enumerate(np.searchsorted(rows, origins, side="right")):
            last_mm = bends_mm[max(0, bent[at] - NOISE_BENDS) : bent[at]]
            first, step_mm = max(0, count - RECENT_ROWS), 0.0
            for one in range(first + 1, count):
                step_mm += abs(read_mm[one] - read_mm[one - 1]) / (rows[one] - rows[one - 1]) ** GROWTH_POWER
            state[0, column, at] = read_mm[count - 1] if count else np.nan
            state[1, column, at] = origins[at] - rows[count - 1] if count else 0
            state[2, column, at] = np.median(last_mm) if len(last_mm) else SMALLEST_MM
            state[3, column, at] = step_mm / (count - first - 1) if count > 1 else UNKNOWN_STEP_MM
    return state
