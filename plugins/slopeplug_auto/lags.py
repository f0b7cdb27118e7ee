"""A plain regression of the network's error at every lead on the latest readings, pooled over all columns."""

from __future__ import annotations

import numpy as np

from slopeplug.forecasting import Windows
from slopeplug.signal import fill_gaps
from slopeplug_auto.cases import by_case, spread_of
from slopeplug_auto.seasons import calendar_terms

FEWEST_LAGS, MOST_LAGS = 12, 168
LEADS_READ = 24
"""The network's own forecast is among the terms, at up to this many leads."""
RIDGE = 70.0
REWEIGHTINGS = 4
SMALLEST_MISS = 0.3


def lag_terms(windows: Windows, quantiles_mm: np.ndarray, period: float) -> tuple[np.ndarray, np.ndarray]:
    """The terms (case, term), and the unit in mm of the errors that they predict, (case, lead).

    The terms are the latest readings' departures from steady movement, the network's median and the calendar.
    """
    horizon = quantiles_mm.shape[1]
    lags = int(np.clip(4 * horizon, FEWEST_LAGS, MOST_LAGS))
    paths_mm = by_case(windows.readings_mm)
    read = np.isfinite(paths_mm)
    first, last, cases = read.argmax(axis=1), read.shape[1] - 1 - read[:, ::-1].argmax(axis=1), np.arange(len(read))
    mean_mm = np.nan_to_num(paths_mm[cases, last] - paths_mm[cases, first]) / np.maximum(last - first, 1)
    steps_mm = np.nan_to_num(np.diff(fill_gaps(paths_mm[:, -lags - 1 :])))[:, ::-1]
    # No change at all is mostly padding, before the first reading or after the last, and so no departure.
    departures_mm = np.where(steps_mm == 0, 0, steps_mm - mean_mm[:, None]).cumsum(axis=1)
    unit_mm = 1.1 * spread_of(quantiles_mm) + 1e-9
    median_mm = quantiles_mm[:, :: -(-horizon // LEADS_READ), 2]
    terms = np.arcsinh(np.hstack([departures_mm, median_mm]) / (2 * unit_mm.mean(axis=1, keepdims=True)))
    return np.hstack([terms, calendar_terms(windows, period).repeat(len(windows.columns), axis=0)]), unit_mm


def fit_lags(terms: np.ndarray, missed: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Coefficients (term, lead) of a ridge median regression, for errors (case, lead) that are NaN where unread.

    All leads share one weight a case, which falls as its errors grow, so that one system of equations serves them all.
    """
    read, coefficients = np.isfinite(missed), np.zeros((terms.shape[1], missed.shape[1]))
    penalty = RIDGE * np.sqrt(missed.shape[1]) * np.mean(weights**2) * np.eye(len(coefficients))
    for _ in range(REWEIGHTINGS):
        fitted = terms @ coefficients
        left = np.where(read, missed - fitted, 0)
        usual = np.maximum(np.abs(left).sum(axis=1) / read.sum(axis=1), SMALLEST_MISS)
        targets = fitted + usual[:, None] * left / np.maximum(np.abs(left), SMALLEST_MISS)
        weighed = terms.T * (weights * read.mean(axis=1) / usual)
        coefficients = np.linalg.solve(weighed @ terms + penalty, weighed @ targets)
    return coefficients
