"""Scores pooled over cells. Arrays end with the column axis, and a NaN reading marks a cell that is not scored."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

PINBALL_LEVELS = np.array([0.05, 0.5, 0.95])


def pooled_scores(
    forecast: np.ndarray,
    observed: np.ndarray,
    persistence: np.ndarray,
    lower: np.ndarray | None = None,
    upper: np.ndarray | None = None,
    quantiles: np.ndarray | None = None,
) -> dict[str, float]:
    """The scores of a forecast, pooled over all of its cells.

    R2, the standard deviation and the range are taken about each column's own readings, so that the arbitrary
    offsets between stations earn a model nothing. A missing forecast makes every score NaN. Coverage counts a
    missing interval as a miss.

    Parameters
    ----------
    forecast, observed, persistence
        In mm, (..., column). `observed` is NaN in the cells that are not scored.
    lower, upper
        The 90% interval in mm, if there is one.
    quantiles
        The model's own 5, 50 and 95% quantiles in mm, on a further last axis, if it has them.

    Returns
    -------
    dict
        The scores under the names of the columns of `Comparison.scores`.

    Examples
    --------
    >>> observed = np.array([[1.0], [3.0], [np.nan]])
    >>> scores = pooled_scores(np.array([[2.0], [3.0], [9.0]]), observed, np.zeros((3, 1)))
    >>> scores["mae"], scores["r2"], scores["skill"], scores["n"]
    (0.5, 0.5, 0.75, 2)
    """
    sums = error_sums(forecast, observed, persistence, lower, upper, quantiles, tuple(range(observed.ndim - 1)))
    return {name: score.item() for name, score in scores_of({name: one.sum() for name, one in sums.items()}).items()}


def error_sums(
    forecast: np.ndarray,
    observed: np.ndarray,
    persistence: np.ndarray,
    lower: np.ndarray | None,
    upper: np.ndarray | None,
    quantiles: np.ndarray | None,
    axes: tuple[int, ...],
) -> dict[str, np.ndarray]:
    """Sums over the scored cells along `axes`. Added up over any group of columns, they give its `scores_of`."""
    scored = ~np.isnan(observed)

    def total(values: Any) -> np.ndarray:
        return np.where(scored, values, 0).sum(axes)

    count, error, size = scored.sum(axes), np.abs(forecast - observed), np.abs(observed) + np.abs(forecast)
    highest, lowest = (extreme.reduce(observed, axes, initial=np.nan) for extreme in (np.fmax, np.fmin))
    lower, upper = (np.full(1, np.nan) if side is None else side for side in (lower, upper))
    miss = np.maximum(lower - observed, observed - upper).clip(0)
    pinball: Any = np.nan
    if quantiles is not None:
        above = observed[..., None] - np.where(np.isnan(quantiles), forecast[..., None], quantiles)
        pinball = np.maximum(PINBALL_LEVELS * above, (PINBALL_LEVELS - 1) * above).mean(axis=-1)
    return {
        "n": count,
        "error": total(error),
        "square": total(error**2),
        "share": total(error / np.where(size > 0, size, 1)),
        "movement": total(np.abs(persistence - observed)),
        "variation": total((observed - np.expand_dims(total(observed) / np.maximum(count, 1), axes)) ** 2),
        "range": np.nan_to_num(highest - lowest) * count,
        "banded": total(~np.isnan(lower)),
        "inside": total(miss == 0),
        "width": total(upper - lower),
        "miss": total(miss),
        "pinball": total(pinball),
    }


def scores_of(sums: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """The scores that `error_sums` stand for."""
    count = np.asarray(sums["n"])
    mae, width = _ratio(sums["error"], count), _ratio(sums["width"], count)
    rmse, deviation = (np.sqrt(_ratio(sums[name], count)) for name in ("square", "variation"))
    extent = _ratio(sums["range"], count)
    return {
        "mae": mae,
        "rmse": rmse,
        "r2": 1 - _ratio(sums["square"], sums["variation"]),
        "smape": 200 * _ratio(sums["share"], count),
        "skill": 1 - _ratio(sums["error"], sums["movement"]),
        "coverage": _ratio(sums["inside"], count * (sums["banded"] > 0)),
        "n": count,
        "interval_score": width + 20 * _ratio(sums["miss"], count),
        "width": width,
        "mae_over_sd": 100 * _ratio(mae, deviation),
        "rmse_over_sd": 100 * _ratio(rmse, deviation),
        "mae_over_range": 100 * _ratio(mae, extent),
        "observed_sd": deviation,
        "observed_range": extent,
        "pinball": _ratio(sums["pinball"], count),
    }


def _ratio(top: Any, bottom: Any) -> np.ndarray:
    return np.asarray(top) / np.where(bottom > 0, bottom, np.nan)
