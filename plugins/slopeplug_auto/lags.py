"""A plain regression of each lead's movement on the latest steps, pooled over stations and components."""

from __future__ import annotations

import numpy as np

from slopeplug.forecasting import Windows
from slopeplug.signal import fill_gaps
from slopeplug_auto.cases import by_case

FEWEST_LAGS, MOST_LAGS = 12, 168
RIDGE = 150.0
"""Each coefficient is held towards zero as if by this many cases."""
REWEIGHTINGS = 3


def lag_terms(windows: Windows, horizon: int) -> np.ndarray:
    """(case, term) in mm: the window's mean step, and how far each of the latest steps departs from it."""
    lags = int(np.clip(4 * horizon, FEWEST_LAGS, MOST_LAGS))
    paths_mm = by_case(windows.readings_mm)
    read = np.isfinite(paths_mm)
    first, last, cases = read.argmax(axis=1), read.shape[1] - 1 - read[:, ::-1].argmax(axis=1), np.arange(len(read))
    mean_mm = np.nan_to_num(paths_mm[cases, last] - paths_mm[cases, first]) / np.maximum(last - first, 1)
    steps_mm = np.nan_to_num(np.diff(fill_gaps(paths_mm[:, -lags - 1 :])))
    # No change at all is mostly padding, before the first reading or after the last, and so no departure.
    return np.column_stack([mean_mm, np.where(steps_mm == 0, 0, steps_mm - mean_mm[:, None])])


def fit_lags(terms_mm: np.ndarray, moved_mm: np.ndarray, unit_mm: np.ndarray) -> np.ndarray:
    """Coefficients (term, lead) for the movement (case, lead), NaN where unread. With no evidence they are drift's.

    All leads share one weight a case, which falls as its errors grow, so that one system of equations serves them all.
    """
    coefficients = np.zeros((terms_mm.shape[1], moved_mm.shape[1]))
    coefficients[0] = np.arange(1, moved_mm.shape[1] + 1)
    size_mm = np.maximum(unit_mm, np.abs(terms_mm[:, 1:]).max(axis=1) / 4)[:, None]
    terms, moved, read = terms_mm / size_mm, moved_mm / size_mm, np.isfinite(moved_mm)
    wanted, change = moved - terms @ coefficients, np.zeros_like(coefficients)
    penalty = RIDGE * np.mean(terms[:, 1:] ** 2) + 1e-9
    for _ in range(REWEIGHTINGS):
        fitted = terms @ change
        targets = np.where(read, wanted, fitted)
        weights = read.mean(axis=1) / np.maximum(np.abs(targets - fitted).sum(axis=1) / read.sum(axis=1), 0.3)
        weighed = terms.T * (weights / weights.mean())
        change = np.linalg.solve(weighed @ terms + penalty * np.eye(len(weighed)), weighed @ targets)
    return coefficients + change
