"""Conformal intervals around any model's point forecasts.

Each error is divided by the activity that was known at its own origin. The half-width at an origin is its
activity times a quantile of these scores, taken by lead and column over the scores whose targets were read in
the last `score_rows(horizon)` rows. So a band depends only on the past, and only on a bounded stretch of it.
"""

from __future__ import annotations

import math

import numpy as np
import pandas as pd
from numba import njit

from slopeplug.errors import ModelError

RECENT_ROWS = 24
NOISE_CHANGES = 48
MOVE_SHARE = 0.3
BINS_PER_OCTAVE = 64
OCTAVES = 12
"""Scores from 2^-12 to 2^12 are told apart, to 1%."""


def score_rows(horizon: int) -> int:
    return max(200, 10 * horizon)


def calibration_origins(origin: int, horizon: int) -> np.ndarray:
    """The origins whose forecasts decide the band at `origin`, ending with it. Earlier ones change nothing."""
    return np.arange(max(0, origin - score_rows(horizon) - 2 * horizon - RECENT_ROWS), origin + 1)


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
    """One column's half-widths, (origin, lead)."""
    first, horizon = origins[0], forecasts_mm.shape[1]
    last_read = np.maximum.accumulate(np.where(np.isfinite(readings_mm), np.arange(len(readings_mm)), 0))
    moves_mm = np.full((horizon, len(readings_mm) - first), np.nan)
    moves_mm[:, origins - first] = forecasts_mm.T - readings_mm[last_read[origins]]
    errors_mm = _errors(moves_mm, np.ascontiguousarray(readings_mm[first:], dtype=float))
    activity_mm = _activity(errors_mm, moves_mm, _noise_mm(readings_mm)[first:])
    half_mm = activity_mm * _trailing_quantiles(errors_mm, activity_mm, score_rows(horizon), level)
    # A station last read `age` rows ago is in truth forecast that much further ahead.
    reach = np.arange(1, horizon + 1) + (origins - last_read[origins])[:, None]
    lead = np.minimum(reach, horizon)
    return half_mm[lead - 1, origins[:, None] - first] * reach / lead


def _noise_mm(readings_mm: np.ndarray) -> np.ndarray:
    """The median of the last changes of step. Rest is left out, so a quantised instrument keeps its resolution."""
    bends = pd.Series(readings_mm).dropna().diff().diff().abs()
    noise = bends[bends > 1e-9].rolling(NOISE_CHANGES, min_periods=1).median()
    return noise.reindex(range(len(readings_mm)), method="ffill").fillna(1e-9).to_numpy()


@njit(cache=True)
def _errors(moves_mm: np.ndarray, readings_mm: np.ndarray) -> np.ndarray:
    """Absolute errors (lead, row), each filed under the row of its target: the row at which it became known."""
    errors_mm = np.full(moves_mm.shape, np.nan)
    for lead in range(1, min(len(moves_mm), len(readings_mm)) + 1):
        moved_mm = readings_mm[lead:] - readings_mm[:-lead]
        errors_mm[lead - 1, lead:] = np.abs(moved_mm - moves_mm[lead - 1, :-lead])
    return errors_mm


def _activity(errors_mm: np.ndarray, moves_mm: np.ndarray, noise_mm: np.ndarray) -> np.ndarray:
    recent = pd.DataFrame(errors_mm.T).rolling(RECENT_ROWS, min_periods=1).mean().fillna(0).to_numpy().T
    return recent + recent[0] + MOVE_SHARE * np.abs(moves_mm) + noise_mm


@njit(cache=True)
def _trailing_quantiles(errors_mm: np.ndarray, activity_mm: np.ndarray, rows: int, level: float) -> np.ndarray:
    """At each (lead, row), the conformal quantile of the scores that became known in the last `rows` rows.

    A running histogram and a pointer into it make each row cost the same, however long the record.
    """
    quantiles = np.full(errors_mm.shape, np.nan)
    middle = OCTAVES * BINS_PER_OCTAVE
    for lead in range(1, len(errors_mm) + 1):
        bins, counts = np.full(errors_mm.shape[1], -1), np.zeros(2 * middle + 1, np.int64)
        known = pointer = within = 0
        for row in range(lead, errors_mm.shape[1]):
            score = errors_mm[lead - 1, row] / activity_mm[lead - 1, row - lead]
            if np.isfinite(score):
                octaves = min(max(math.log2(score + 1e-300), -OCTAVES), OCTAVES)
                bins[row] = middle + math.ceil(octaves * BINS_PER_OCTAVE - 0.37)
            for changed, change in ((bins[row], 1), (bins[row - rows] if row >= rows else -1, -1)):
                if changed >= 0:
                    counts[changed] += change
                    known += change
                    within += change * (changed <= pointer)
            if (known + 1) * level > known + 1e-9:
                continue
            # Overlapping forecasts share their errors, so about (lead + 1) / 2 scores count as one.
            rank = min(known, math.ceil(level * (known + (lead + 1) / 2) - 1e-9))
            while within < rank:
                pointer += 1
                within += counts[pointer]
            while within - counts[pointer] >= rank:
                within -= counts[pointer]
                pointer -= 1
            quantiles[lead - 1, row] = 2 ** ((pointer - middle + 0.37) / BINS_PER_OCTAVE)
    return quantiles
