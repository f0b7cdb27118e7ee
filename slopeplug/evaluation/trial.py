"""One model, one seed: fitted before the test span, then rolled across it with its weights frozen."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from slopeplug.errors import ModelError, SlopeplugError
from slopeplug.evaluation.protocol import Split, scored_readings
from slopeplug.forecasting.forecaster import SiteForecaster, instrument_kinds
from slopeplug.forecasting.intervals import calibration_origins
from slopeplug.site import Site


@dataclass(frozen=True, eq=False)
class Task:
    label: str
    model: Any
    """A name, or an unfitted Darts model."""
    seed: int = 0
    settings: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Plan:
    """What every task of a comparison shares."""

    site: Site
    training: Site
    """The rows to fit on."""
    validate_from: int | None = None
    calibration: Site | None = None
    """Rows to take scales from, if `training` is another site."""

    @property
    def test_origins(self) -> np.ndarray:
        return Split.of(self.site).test_origins(self.site.horizon)

    @property
    def origins(self) -> np.ndarray:
        """The test origins, after the earlier ones whose errors start the intervals off."""
        tested = self.test_origins
        return np.arange(calibration_origins(tested[0], self.site.horizon)[0], tested[-1] + 1)


@dataclass(frozen=True, eq=False)
class Trial:
    """What came of a task: forecasts in mm (origin, lead, column) from the plan's origins, or why there are none."""

    forecasts_mm: np.ndarray = field(default_factory=lambda: np.empty(0))
    fit_seconds: float = np.nan
    forecast_seconds: float = np.nan
    insights: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    failure: str = ""


def run_trial(plan: Plan, task: Task) -> Trial:
    """Never raises: one model's failure must not cost the others their results."""
    try:
        started = time.perf_counter()
        forecaster = SiteForecaster.fit(
            plan.training, task.model, seed=task.seed, settings=task.settings, validate_from=plan.validate_from
        )
        if plan.calibration is not None:
            forecaster.recalibrate(plan.calibration)
        fitted = time.perf_counter()
        forecasts_mm = forecaster.forecast(plan.site, plan.origins)
        finished = time.perf_counter()
        _check_complete(plan, forecasts_mm)
        return Trial(forecasts_mm, fitted - started, finished - fitted, _insights(plan, forecaster))
    except (Exception, SystemExit) as error:
        return Trial(failure=str(error) if isinstance(error, SlopeplugError) else f"{type(error).__name__}: {error}")


def _check_complete(plan: Plan, forecasts_mm: np.ndarray) -> None:
    origins = plan.test_origins
    missing = np.argwhere(~np.isfinite(forecasts_mm[-len(origins) :]) & ~np.isnan(scored_readings(plan.site, origins)))
    if len(missing):
        origin, _, column = missing[0]
        raise ModelError(
            f"It gave no forecast for {len(missing)} scored cells, the first at station "
            f"{plan.site.displacement.columns[column][0]} from {plan.site.times[origins[origin]]}."
        )


def _insights(plan: Plan, forecaster: SiteForecaster) -> dict[str, pd.DataFrame]:
    """The tables that a model offers about itself, for the commonest kind of instrument."""
    axes, stations = max(instrument_kinds(plan.site).items(), key=lambda kind: len(kind[1]))
    model, site = forecaster.models[axes], plan.site.select(stations)
    tables = {}
    if hasattr(model, "weather_relevance"):
        tables["relevance"] = model.weather_relevance()
    if hasattr(model, "weather_attention"):
        weights = model.weather_attention(site.series(stations[0]), site.covariates)
        tables["attention"] = weights.set_axis(range(1 - len(weights), 1)).rename_axis("step")
    if hasattr(model, "graph_at"):
        for rows in (min(2 * site.lookback, len(site.times)), len(site.times)):
            tables[f"graph {site.times[rows - 1].isoformat()}"] = model.graph_at(site.head(rows).network())
    return {name: table for name, table in tables.items() if table.size}
