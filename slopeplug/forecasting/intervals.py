"""Conformal intervals around any model's point forecasts.

Each error is divided by the activity that was known at its own origin. The half-width at an origin is its
activity times a quantile of these scores, taken by lead and column over the scores whose targets were read in
the last `score_rows(horizon)` rows. Where such bands have lately covered too much or too little, the quantile's
level is moved the other way. So a band depends only on the past, and only on a bounded stretch of it.
"""

from __future__ import annotations

import math

import numpy as np
import pandas as pd

from slopeplug.errors import ModelError
from slopeplug.signal import chord_misses, compiled

RECENT_ROWS = 24
NOISE_CHANGES = 48
SMALLEST_MM = 1e-9
FEEDBACK = 0.7
BINS_PER_OCTAVE = 64
OCTAVES = 12
"""Scores from 2^-12 to 2^12 are told apart, to 1%."""
BIN_OFFSET = 0.37
"""Keeps the round ratios of quantised readings off the bins' edges."""


def score_rows(horizon: int) -> int:
    return max(200, 10 * horizon)


def calibration_origins(origin: int, horizon: int) -> np.ndarray:
    """The origins whose forecasts decide the band at `origin`, ending with it. Earlier ones change nothing."""
    rows = score_rows(horizon)
    return np.arange(max(0, origin - rows - rows // 3 - 3 * horizon - RECENT_ROWS), origin + 1)


def conformal_bounds(
    forecasts_mm: np.ndarray, origins: np.ndarray, readings_mm: np.ndarray, *, level: float = 0.9
) -> tuple[np.ndarray, np.ndarray]:
    """Lower and upper bounds in mm for forecasts (origin, lead, column) made at these rising grid rows.

    `readings_mm` is (row, column) from the grid's first row, raw, with NaN in gaps. A bound is NaN until
    level / (1 - level) errors are known for its lead and column.

    >>> readings = np.random.default_rng(0).normal(size=(2000, 1))
    >>> lower, upper = conformal_bounds(np.zeros((1999, 1, 1)), np.arange(1999), readings)
    >>> round(float(np.mean((lower[:, 0] <= readings[1:]) & (readings[1:] <= upper[:, 0]))), 1)
    0.9
    """
    if not 0 < level < 1:
        raise ModelError(f"An interval's level must lie between 0 and 1, as 0.9 does, not {level}.")
    origins = np.asarray(origins)
    if forecasts_mm.shape[::2] != (len(origins), readings_mm.shape[1]) or (np.diff(origins) <= 0).any():
        raise ModelError("Forecasts must be (origin, lead, column), for rising origins and the readings' columns.")
    half_mm = np.full(forecasts_mm.shape, np.nan)
    for column, readings in enumerate(readings_mm.T if len(origins) else ()):
        half_mm[..., column] = _half_widths(forecasts_mm[..., column], origins, readings[: origins[-1] + 1], level)
    return forecasts_mm - half_mm, forecasts_mm + half_mm


def _half_widths(forecasts_mm: np.ndarray, origins: np.ndarray, readings_mm: np.ndarray, level: float) -> np.ndarray:
    """One column's half-widths, (origin, lead). Within, arrays are (lead, row), from the first origin on."""
    first, horizon = origins[0], forecasts_mm.shape[1]
    last_read = np.maximum.accumulate(np.where(np.isfinite(readings_mm), np.arange(len(readings_mm)), 0))
    moves_mm = np.full((horizon, len(readings_mm) - first), np.nan)
    moves_mm[:, origins - first] = forecasts_mm.T - readings_mm[last_read[origins]]
    at_origins_mm = np.tile(readings_mm[first:].astype(float), (horizon, 1))
    errors_mm = np.abs(at_origins_mm - _at_targets(at_origins_mm + moves_mm))
    activity_mm = _activity(errors_mm, moves_mm, _noise_mm(readings_mm, first))
    octaves = np.log2(errors_mm / _at_targets(activity_mm) + 1e-300).clip(-OCTAVES, OCTAVES)
    bins = np.ceil((octaves + OCTAVES) * BINS_PER_OCTAVE - BIN_OFFSET)

    rows, fewest = score_rows(horizon), level / (1 - level) - 1e-9
    plain = _at_targets(_trailing_quantiles(bins, np.full(bins.shape, level), rows, fewest))
    surplus = np.where(np.isnan(bins + plain), 0.0, (bins <= plain) - level)
    room = min(level / 2, 1 - level)
    levels = level - (FEEDBACK * _trailing_means(surplus, rows // 3)).clip(-room / 4, room)
    quantiles = _trailing_quantiles(bins, levels, rows, fewest)
    half_mm = activity_mm * 2 ** ((quantiles + BIN_OFFSET) / BINS_PER_OCTAVE - OCTAVES)
    # A station last read `age` rows ago is in truth forecast that much further ahead.
    reach = np.arange(1, horizon + 1) + (origins - last_read[origins])[:, None]
    lead = np.minimum(reach, horizon)
    return half_mm[lead - 1, origins[:, None] - first] * reach / lead


def _noise_mm(readings_mm: np.ndarray, first: int) -> np.ndarray:
    """From row `first` on, the median of the last changes of step. A quantised instrument's rest is left out."""
    rows = np.flatnonzero(np.isfinite(readings_mm))
    bends_mm = 2 * chord_misses(np.arange(len(rows)), readings_mm[rows].astype(float))
    rows, bends_mm = rows[2:][bends_mm > SMALLEST_MM], bends_mm[bends_mm > SMALLEST_MM]
    start = max(0, int(np.searchsorted(rows, first)) - NOISE_CHANGES)
    medians_mm = pd.Series(bends_mm[start:]).rolling(NOISE_CHANGES, min_periods=1).median()
    known = np.searchsorted(rows[start:], np.arange(first, len(readings_mm)), side="right")
    return np.append(SMALLEST_MM, medians_mm)[known]


def _activity(errors_mm: np.ndarray, moves_mm: np.ndarray, noise_mm: np.ndarray) -> np.ndarray:
    """The size of error to expect. Errors one step ahead are the first to show that a surge has begun."""
    leads = np.arange(1, len(errors_mm) + 1)[:, None]
    seen_mm = 0.7 * _trailing_means(errors_mm, 6) + 0.3 * _trailing_means(errors_mm, RECENT_ROWS)
    seen_mm += _trailing_means(errors_mm[:1], 4) * np.sqrt(leads) + 1.5 * noise_mm
    change_mm = np.abs(moves_mm - _trailing_means(moves_mm, RECENT_ROWS))
    return seen_mm + 0.7 * np.sqrt(seen_mm * np.abs(moves_mm)) + 0.3 * change_mm


def _at_targets(at_origins: np.ndarray) -> np.ndarray:
    """Move each lead's values from the row of their origin to that of their target, where they can be checked."""
    moved = np.full(at_origins.shape, np.nan)
    for lead, values in enumerate(at_origins, start=1):
        moved[lead - 1, lead:] = values[:-lead]
    return moved


@compiled()
def _trailing_means(values: np.ndarray, rows: int) -> np.ndarray:
    """Over the last `rows` of each (lead, row), leaving out NaN; 0 if there is nothing else."""
    means = np.zeros(values.shape)
    for lead in range(len(values)):
        total, count = 0.0, 0
        for row in range(values.shape[1]):
            if not np.isnan(values[lead, row]):
                total, count = total + values[lead, row], count + 1
            if row >= rows and not np.isnan(values[lead, row - rows]):
                total, count = total - values[lead, row - rows], count - 1
            means[lead, row] = total / count if count else 0.0
    return means


@compiled()
def _trailing_quantiles(bins: np.ndarray, levels: np.ndarray, rows: int, fewest: float) -> np.ndarray:
    """At each (lead, row), the conformal quantile of the last `rows` binned scores, if there are enough.

    A running histogram and a pointer into it make each row cost the same, however long the record.
    """
    quantiles = np.full(bins.shape, np.nan)
    for lead in range(len(bins)):
        counts = np.zeros(2 * OCTAVES * BINS_PER_OCTAVE + 1, np.int64)
        known = pointer = within = 0
        for row in range(bins.shape[1]):
            for changed, change in ((bins[lead, row], 1), (bins[lead, row - rows] if row >= rows else np.nan, -1)):
                if not np.isnan(changed):
                    counts[int(changed)] += change
                    known += change
                    within += change * (changed <= pointer)
            if known < fewest:
                continue
            # The usual rank is level * (n + 1). Overlapping forecasts share errors, so further leads add more than 1.
            rank = min(known, math.ceil(levels[lead, row] * (known + 1 + lead / 4) - 1e-9))
            while within < rank:
                pointer += 1
                within += counts[pointer]
            while within - counts[pointer] >= rank:
                within -= counts[pointer]
                pointer -= 1
            quantiles[lead, row] = pointer
    return quantiles
