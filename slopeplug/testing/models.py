"""What must hold for every model."""

from __future__ import annotations

import contextlib
import json
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from darts import TimeSeries

from slopeplug.errors import ModelError
from slopeplug.forecasting import NetworkModel, SiteForecaster, State
from slopeplug.forecasting.creation import shape_settings, untrained
from slopeplug.simulation import simulate_site
from slopeplug.site import Site
from slopeplug.testing.checks import NotApplicable, require, require_same

LOOKBACK, HORIZON, TRAINING_ROWS, CUT = 24, 4, 240, 270
ORIGINS = np.arange(CUT - 8, CUT + 8)
BRIEF = {"n_epochs": 3}


class ModelSpecimen:
    """A model, fitted once on a small simulated pit. Networks train for three epochs only."""

    def __init__(self, model: str | Callable[..., Any], settings: Mapping[str, Any]) -> None:
        self.source, self.settings = model, dict(settings)
        self.site: Site = simulate_site(0, stations=3, days=12, lookback=LOOKBACK, horizon=HORIZON)

    def build(self, **extra: Any) -> Any:
        settings = {**self.settings, **extra}
        with contextlib.suppress(TypeError, ValueError):
            return self._build({**BRIEF, **settings})
        return self._build(settings)

    def _build(self, settings: dict[str, Any]) -> Any:
        if isinstance(self.source, str):
            return untrained(self.site, self.source, settings=settings)
        return untrained(self.site, self.source(**{**shape_settings(self.site), **settings}))

    def fit(self, model: Any, site: Site) -> Any:
        """The weather runs on past the training rows, as it does when users pass `site.covariates`."""
        model.fit(self.series(site.head(TRAINING_ROWS), model), past_covariates=site.covariates)
        return model

    @cached_property
    def model(self) -> Any:
        return self.fit(self.build(), self.site)

    @cached_property
    def expected(self) -> np.ndarray:
        return self.backtest(self.site)

    def series(self, site: Site, model: Any = None) -> TimeSeries:
        return site.network() if (model or self.model).joint else site.series(self.site.stations[0])

    def backtest(self, site: Site, model: Any = None) -> np.ndarray:
        """Darts' own optimised backtest over ORIGINS, as (origin, lead, column)."""
        forecasts = (model or self.model).historical_forecasts(
            self.series(site.head(ORIGINS[-1] + 1 + HORIZON), model),
            past_covariates=site.covariates,
            start=site.times[ORIGINS[0] + 1],
            forecast_horizon=HORIZON,
            retrain=False,
            last_points_only=False,
        )
        return np.array([forecast.values() for forecast in forecasts])

    def rewritten(self) -> Site:
        """The site with a wholly different future after row CUT."""
        tables = {"displacement": self.site.displacement.copy(), "weather": self.site.weather.copy()}
        for table in tables.values():
            table.iloc[CUT + 1 :] = np.random.default_rng(1).normal(300, 100, table.iloc[CUT + 1 :].shape)
        return replace(self.site, displacement=tables["displacement"], weather=tables["weather"])


def future_changes_nothing(specimen: ModelSpecimen) -> None:
    rewritten, earlier = specimen.rewritten(), ORIGINS <= CUT
    found = specimen.backtest(rewritten)[earlier]
    require_same(found, specimen.expected[earlier], "rewriting later readings changed earlier forecasts")
    if specimen.model.uses_past_covariates:
        found = specimen.backtest(specimen.site, specimen.fit(specimen.build(), rewritten))
        require_same(found, specimen.expected, "weather from after the training span changed what was learned")


def batch_companions_change_nothing(specimen: ModelSpecimen) -> None:
    for position in (0, len(ORIGINS) // 2, -1):
        known = specimen.site.head(ORIGINS[position] + 1)
        alone = specimen.model.predict(HORIZON, series=specimen.series(known), past_covariates=known.covariates)
        require_same(alone.values(), specimen.expected[position], "a forecast made alone differs from a backtest's")


def level_shift_shifts_the_forecast(specimen: ModelSpecimen) -> None:
    northing_mm = 4.6e9
    shifted = replace(specimen.site, displacement=specimen.site.displacement + northing_mm)
    require_same(specimen.backtest(shifted) - northing_mm, specimen.expected, "a constant offset changed the shape")


def station_order_changes_nothing(specimen: ModelSpecimen) -> None:
    site = specimen.site
    forecaster = SiteForecaster({tuple(site.readings(site.stations[0])): specimen.model}, site.times[TRAINING_ROWS])
    turned = site.select(site.stations[1:] + site.stations[:1])
    order = turned.displacement.columns.get_indexer(site.displacement.columns)
    found = forecaster.forecast(turned, ORIGINS)[..., order]
    require_same(found, forecaster.forecast(site, ORIGINS), "listing the stations in another order changed forecasts")


def gaps_give_finite_forecasts(specimen: ModelSpecimen) -> None:
    readings, weather = specimen.site.displacement.copy(), specimen.site.weather.copy()
    readings.iloc[5::3] = np.nan
    readings.iloc[CUT - LOOKBACK - 4 : CUT, :3] = np.nan
    weather.iloc[::4] = np.nan
    weather.iloc[CUT - LOOKBACK - 4 : CUT] = np.nan
    gappy = replace(specimen.site, displacement=readings, weather=weather)
    require(np.isfinite(specimen.backtest(gappy)).all(), "gaps in a window gave forecasts that are not finite.")


def inputs_are_left_unchanged(specimen: ModelSpecimen) -> None:
    given = specimen.series(specimen.site), specimen.site.covariates
    before = [series.values() for series in given if series]
    specimen.model.predict(HORIZON, series=given[0], past_covariates=given[1])
    specimen.build().fit(given[0], past_covariates=given[1])
    after = [series.values() for series in given if series]
    same = [np.array_equal(old, new, equal_nan=True) for old, new in zip(before, after, strict=True)]
    require(all(same), "fit or predict wrote into the series that it was given.")


def a_seed_repeats(specimen: ModelSpecimen) -> None:
    again = specimen.fit(specimen.build(), specimen.site)
    require_same(specimen.backtest(specimen.site, again), specimen.expected, "the same seed gave other forecasts")


def save_and_load_agree(specimen: ModelSpecimen) -> None:
    """Through Darts' `save` and restricted `load`, and as the plain data of `slopeplug train` if that is offered."""
    model = specimen.model
    with tempfile.TemporaryDirectory() as folder:
        model.save(str(Path(folder) / "model"))
        loaded = type(model).load(str(Path(folder) / "model"))
    require_same(specimen.backtest(specimen.site, loaded), specimen.expected, "a loaded model forecasts otherwise")
    try:
        facts, arrays = model.export_state()
    except ModelError:
        return
    restored = specimen.build()
    restored.restore_state(State(json.loads(json.dumps(facts)), arrays))
    require_same(specimen.backtest(specimen.site, restored), specimen.expected, "a restored model forecasts otherwise")


def quantiles_are_ordered(specimen: ModelSpecimen) -> None:
    if not isinstance(specimen.model, NetworkModel):
        raise NotApplicable
    from darts.utils.likelihood_models import QuantileRegression

    model = specimen.fit(specimen.build(likelihood=QuantileRegression([0.05, 0.45, 0.5, 0.55, 0.95])), specimen.site)
    given = {"series": specimen.series(specimen.site), "past_covariates": specimen.site.covariates}
    quantiles = model.predict(HORIZON, **given, predict_likelihood_parameters=True).values().reshape(HORIZON, -1, 5)
    require((np.diff(quantiles) >= 0).all(), "a higher quantile lies below a lower one.")
    require_same(model.predict(HORIZON, **given).values(), quantiles[..., 2], "a plain forecast is not the median")


PROPERTIES = (
    future_changes_nothing,
    batch_companions_change_nothing,
    level_shift_shifts_the_forecast,
    station_order_changes_nothing,
    gaps_give_finite_forecasts,
    inputs_are_left_unchanged,
    a_seed_repeats,
    save_and_load_agree,
    quantiles_are_ordered,
)
