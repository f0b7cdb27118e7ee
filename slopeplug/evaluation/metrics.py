"""Scores pooled over cells. Arrays end with the column axis, and a NaN reading marks a cell that is not scored."""

from __future__ import annotations

import numpy as np


def pooled_scores(
    forecast: np.ndarray,
    observed: np.ndarray,
    persistence: np.ndarray,
    lower: np.ndarray | None = None,
    upper: np.ndarray | None = None,
) -> dict[str, float]:
    """MAE and RMSE (mm), R2, sMAPE (%), skill, coverage, the cell count, and errors over the readings' spread (%).

    R2, the standard deviation and the range are taken about each column's own readings, so that the arbitrary
    offsets between stations earn a model nothing. A missing forecast makes every score NaN. Coverage counts a
    missing interval as a miss. `width` is the 90% band's mean width, and `interval_score` is Winkler's: the width
    plus twenty times any miss. Both are in mm.

    >>> observed = np.array([[1.0], [3.0], [np.nan]])
    >>> scores = pooled_scores(np.array([[2.0], [3.0], [9.0]]), observed, np.zeros((3, 1)))
    >>> scores["mae"], scores["r2"], scores["skill"], scores["n"]
    (0.5, 0.5, 0.75, 2)
    """
    scored = ~np.isnan(observed)
    truth, guess = observed[scored], forecast[scored]
    error, count = np.abs(guess - truth), int(scored.sum())
    columns = observed.reshape(-1, observed.shape[-1])
    counts = scored.reshape(columns.shape).sum(axis=0)
    ranges = np.fmax.reduce(columns, axis=0, initial=np.nan) - np.fmin.reduce(columns, axis=0, initial=np.nan)
    variation = np.nansum((columns - np.nansum(columns, axis=0) / np.maximum(counts, 1)) ** 2)
    size = np.abs(truth) + np.abs(guess)
    coverage = width = interval_score = np.nan
    if lower is not None and upper is not None and not np.isnan(lower[scored]).all():
        miss = np.maximum(lower[scored] - truth, truth - upper[scored]).clip(0)
        coverage, width = float(np.mean(miss == 0)), float(np.mean(upper[scored] - lower[scored]))
        interval_score = width + 20 * float(miss.mean())

    mae, rmse = _ratio(error.sum(), count), _ratio(np.square(error).sum(), count) ** 0.5
    deviation = _ratio(variation, count) ** 0.5
    return {
        "mae": mae,
        "rmse": rmse,
        "r2": 1 - _ratio(np.square(error).sum(), variation),
        "smape": 200 * _ratio(np.sum(error / np.where(size > 0, size, 1)), count),
        "skill": 1 - _ratio(error.sum(), np.abs(np.broadcast_to(persistence, scored.shape)[scored] - truth).sum()),
        "coverage": coverage,
        "n": count,
        "interval_score": interval_score,
        "width": width,
        "mae_over_sd": 100 * _ratio(mae, deviation),
        "rmse_over_sd": 100 * _ratio(rmse, deviation),
        "mae_over_range": 100 * _ratio(mae, _ratio(np.nansum(ranges * counts), count)),
    }


def _ratio(top: float, bottom: float) -> float:
    return float(top / bottom) if bottom > 0 else np.nan
