"""One model over a whole site. Backtests and live forecasts both go through here."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from slopeplug.errors import ModelError
from slopeplug.forecasting.contract import SlopeModel
from slopeplug.forecasting.creation import as_slope_model, create_model
from slopeplug.site import Site

if TYPE_CHECKING:
    from darts import TimeSeries

Axes = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class SiteForecaster:
    """A fitted model for each kind of instrument: stations with the same components share one."""

    models: Mapping[Axes, SlopeModel]
    trained_until: pd.Timestamp

    @classmethod
    def fit(
        cls,
        site: Site,
        model: Any,
        *,
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
        validate_from: int | None = None,
    ) -> SiteForecaster:
        """Fit a model, given by name or as a Darts instance, on every row of `site`.

        With `validate_from`, rows from that one on serve only to stop training, as both papers do it.
        """
        models = {}
        for axes, stations in instrument_kinds(site).items():
            part = site.select(stations)
            if part.displacement.notna().any(axis=None):
                models[axes] = untrained(site, model, seed=seed, settings=settings)
                _fit(models[axes], part, validate_from)
        if not models:
            raise ModelError(f"{site.name} has no reading up to {site.times[-1]} to fit on.")
        return cls(models, site.times[-1])

    def forecast(self, site: Site, origins: np.ndarray) -> np.ndarray:
        """Forecasts in mm from these grid rows, (origin, lead, column), in the order of `site.displacement`."""
        groups = [
            (model, members)
            for axes, stations in instrument_kinds(site).items()
            for model in [self._model(axes, stations)]
            for members in ([stations] if model.joint else [[station] for station in stations])
        ]
        covariates = site.covariates

        def of_group(model: SlopeModel, members: list[str]) -> np.ndarray:
            series = site.select(members).network() if model.joint else site.series(members[0])
            found = model.forecast_origins(series, origins, covariates)
            if found.shape[1] < site.horizon:
                raise ModelError(f"The model forecasts {found.shape[1]} steps, and the site needs {site.horizon}.")
            return found[:, : site.horizon].astype(float, copy=False)

        if len(groups) == 1:
            return of_group(*groups[0])
        forecasts = np.empty((len(origins), site.horizon, site.displacement.shape[1]))
        owners = site.displacement.columns.get_level_values("station")
        for model, members in groups:
            forecasts[..., owners.isin(members)] = of_group(model, members)
        return forecasts

    def recalibrate(self, site: Site) -> None:
        """Take scales from every row of `site`, with the weights frozen."""
        for axes, stations in instrument_kinds(site).items():
            model = self._model(axes, stations)
            model.recalibrate(*_arguments(model, site.select(stations)))

    def _model(self, axes: Axes, stations: list[str]) -> SlopeModel:
        if axes not in self.models:
            raise ModelError(f"Training had no readings of {', '.join(axes)}, so it cannot forecast {stations[0]}.")
        return self.models[axes]


def instrument_kinds(site: Site) -> dict[Axes, list[str]]:
    """The site's stations, grouped by their components."""
    axes: dict[str, Axes] = {}
    for station, component in site.displacement.columns:
        axes[station] = (*axes.get(station, ()), component)
    kinds: dict[Axes, list[str]] = {}
    for station, components in axes.items():
        kinds.setdefault(components, []).append(station)
    return kinds


def model_table(site: Site, name: str) -> dict[str, Any]:
    """A copy of the site file's `[models.NAME]` table, found in any letter case; empty if there is none."""
    tables = {key.casefold(): table for key, table in site.model_settings.items()}
    return dict(tables.get(name.casefold(), {}))


def resolve_name(site: Site, name: str) -> tuple[str, dict[str, Any]]:
    """The registered name and the site file's settings. A `[models.NAME]` table with a `base` defines a variant."""
    settings = model_table(site, name)
    return str(settings.pop("base", name)), settings


def shape_settings(site: Site, seed: int = 0) -> dict[str, Any]:
    """The settings that every registered model takes."""
    return {"input_chunk_length": site.lookback, "output_chunk_length": site.horizon, "random_state": seed}


def untrained(site: Site, model: Any, *, seed: int = 0, settings: Mapping[str, Any] | None = None) -> SlopeModel:
    """A new model for the site. A name takes the site file's settings; a stock Darts model gets levelled windows."""
    shape = shape_settings(site, seed)
    if isinstance(model, str):
        name, from_file = resolve_name(site, model)
        built = create_model(name, **{**shape, **from_file, **(settings or {})})
    elif hasattr(model, "untrained_model"):
        built = model.untrained_model()
    else:
        raise ModelError(f"{model!r} is neither a model name nor a Darts model.")
    return as_slope_model(built, shape)


def _fit(model: Any, site: Site, validate_from: int | None) -> None:
    validation = {}
    if validate_from is not None and "val_series" in inspect.signature(model.fit).parameters:
        series, covariates = _arguments(model, site)
        start = max(0, validate_from - model.input_chunk_length)
        validation = {"val_series": [one[start:] for one in series], "val_past_covariates": covariates}
    model.fit(*_arguments(model, site if validate_from is None else site.head(validate_from)), **validation)


def _arguments(model: SlopeModel, site: Site) -> tuple[list[TimeSeries], list[TimeSeries] | None]:
    series = [site.network()] if model.joint else [site.series(station) for station in site.stations]
    return series, None if site.covariates is None else [site.covariates] * len(series)
