"""How a live model has done at the latest origins, on readings that it had not seen, beside the naive models."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pandas as pd

from slopeplug.evaluation.protocol import NAIVE_MODELS, scored_readings
from slopeplug.forecasting.creation import create_model, shape_settings
from slopeplug.forecasting.forecaster import SiteForecaster
from slopeplug.forecasting.intervals import Bounds, median_of
from slopeplug.site import Site

SCORES = ["model", "mae", "rmse", "skill", "coverage", "n"]


def track_record(
    site: Site,
    origins: np.ndarray,
    model: str,
    quantiles_mm: np.ndarray,
    bounds: Bounds,
    band: Callable[[np.ndarray], Bounds],
) -> pd.DataFrame:
    """The `SCORES` of a model's forecasts and `bounds`, and of the naive models on the same cells.

    `band` gives a naive model's bounds. Coverage is over calibrated intervals. With no cell to score, it is empty.
    """
    unforecast = np.isnan(median_of(quantiles_mm))
    observed_mm = np.where(unforecast, np.nan, scored_readings(site, origins))
    if not (scored := np.isfinite(observed_mm)).any():
        return pd.DataFrame(columns=SCORES)
    movement_mm = np.abs(observed_mm - site.displacement.to_numpy()[origins, None])[scored].sum()
    rows = []
    for name in dict.fromkeys([model, *NAIVE_MODELS]):
        if name != model:
            naive = SiteForecaster.fit(site, create_model(name, **shape_settings(site)))
            quantiles_mm = np.where(unforecast[..., None], np.nan, naive.quantiles(site, origins))
            bounds = band(quantiles_mm)
        errors_mm = np.abs(median_of(quantiles_mm) - observed_mm)[scored]
        inside = ((bounds.lower_mm <= observed_mm) & (observed_mm <= bounds.upper_mm))[scored & bounds.calibrated]
        skill = 1 - errors_mm.sum() / movement_mm if movement_mm else np.nan
        coverage = inside.mean() if inside.size else np.nan
        rows.append((name, errors_mm.mean(), np.sqrt(np.mean(errors_mm**2)), skill, coverage, errors_mm.size))
    return pd.DataFrame(rows, columns=SCORES)
