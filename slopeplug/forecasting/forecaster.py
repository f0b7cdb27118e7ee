"""One model over a whole site."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from slopeplug.errors import ModelError
from slopeplug.forecasting.contract import Insight, SlopeModel
from slopeplug.forecasting.creation import untrained
from slopeplug.forecasting.failing import FailureCurves, FindFailures
from slopeplug.forecasting.intervals import median_of
from slopeplug.forecasting.records import Record
from slopeplug.site import Site
from slopeplug.spelling import listed

Axes = tuple[str, ...]
MOST_TRAINED_STATIONS = 256
"""Of each kind of instrument, for a model whose stations share weights."""


@dataclass(frozen=True, eq=False)
class SiteForecaster:
    """A fitted model for each kind of instrument: stations with the same components share one."""

    models: Mapping[Axes, SlopeModel]
    """The fitted models, by their stations' components."""
    trained_until: pd.Timestamp
    """The last grid row of training, in UTC."""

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
        """Fit a model on every row of a site.

        A model whose stations share weights is given at most 256 stations of each kind.

        Parameters
        ----------
        site
            The site.
        model
            A registered name, or a Darts model to copy.
        seed
            Of a named model.
        settings
            Of a named model, over those in the site file.
        validate_from
            Rows from this one on serve only to stop the training, as in both papers.
        """
        models, read = {}, site.displacement.iloc[:validate_from].notna().any().to_numpy()
        for axes, columns in instrument_kinds(site).items():
            if read[columns].any():
                one = models[axes] = untrained(site, model, seed=seed, settings=settings)
                if not one.joint:
                    columns = training_columns(site.displacement.to_numpy()[:validate_from], columns, len(axes))
                record, validation = _record(one, site, columns), []
                if validate_from is not None:
                    validation = one.records_of(
                        record.rows(slice(max(0, validate_from - one.input_chunk_length), None))
                    )
                one.fit_records(one.records_of(record.rows(slice(validate_from))), validation)
        if not models:
            raise ModelError(f"{site.name} has no reading up to {site.times[-1]} to fit on.")
        return cls(models, site.times[-1])

    def forecast(self, site: Site, origins: np.ndarray) -> np.ndarray:
        """Forecasts in mm from these grid rows, (origin, lead, column), in the order of `site.displacement`.

        They are NaN before a column's first reading, and for the stations that `unknown_stations` names. A model
        that skips an origin with a reading has failed: it never gets a smaller sample.

        Parameters
        ----------
        site
            The site.
        origins
            Rising row numbers of the grid.
        """
        return median_of(self.quantiles(site, origins))

    @property
    def known_covariates(self) -> list[str]:
        """The covariates that the models read over the horizon."""
        models = self.models.values()
        return sorted({name for one in models for name in one.known_covariates if name in one.known_variables})

    @property
    def joint(self) -> bool:
        """Whether a station's forecast depends on the others."""
        return any(one.joint for one in self.models.values())

    @property
    def quantile_count(self) -> int:
        """3 if the models have quantiles on both sides of the median, and otherwise 1."""
        return 3 if any(one.quantiles[0] < 0.5 < one.quantiles[-1] for one in self.models.values()) else 1

    @property
    def find_failures(self) -> FindFailures | None:
        """What gives the failure curves that the models follow, if they follow any."""
        return next((one.find_failures for one in self.models.values() if one.find_failures), None)

    def quantiles(self, site: Site, origins: np.ndarray, failures: FailureCurves | None = None) -> np.ndarray:
        """As `forecast`, with a last axis of the median alone, or of the model's own 5, 50 and 95% quantiles.

        Parameters
        ----------
        site
            The site.
        origins
            Rising row numbers of the grid.
        failures
            What `find_failures` gives for these origins, if that is already known.
        """
        if failures is None and self.find_failures and len(origins):
            failures = self.find_failures(site, origins)
        read = site.displacement.notna().to_numpy()
        begun = np.logical_or.accumulate(read)[origins, None, :, None]
        forecasts_mm = np.full((len(origins), site.horizon, read.shape[1], self.quantile_count), np.nan)
        for model, columns in self._served(site):
            if model.output_chunk_length < site.horizon:
                raise ModelError(f"The model forecasts {model.output_chunk_length} steps, and not {site.horizon}.")
            record = replace(_record(model, site, columns), failures=failures)
            found_mm = model.forecast_quantiles(record, origins)[:, : site.horizon]
            if (skipped := ~np.isfinite(median_of(found_mm)).all(axis=1) & read[origins][:, columns]).any():
                stations = site.displacement.columns[columns[skipped.any(axis=0)]].unique("station")
                first = site.times[origins[skipped.any(axis=1)][0]]
                raise ModelError(
                    f"The model gave no forecast for some leads at {listed(stations)}, first from {first}."
                )
            np.copyto(found_mm, np.nan, where=~begun[:, :, columns])
            if len(columns) == read.shape[1]:
                return found_mm
            forecasts_mm[:, :, columns] = found_mm
        return forecasts_mm

    def unknown_stations(self, site: Site) -> list[str]:
        """The stations with readings that training gave no model: of another kind, or new to a joint model.

        Parameters
        ----------
        site
            The site.
        """
        left = site.displacement.notna().any().to_numpy().copy()
        for _, columns in self._served(site):
            left[columns] = False
        return list(site.displacement.columns[left].unique("station"))

    def rescale(self, site: Site) -> None:
        """Take scales from every row of `site`, with the weights frozen.

        Parameters
        ----------
        site
            The site.
        """
        for model, columns in self._served(site):
            model.rescale(model.records_of(_record(model, site, columns)))

    def insights(self, site: Site) -> list[Insight]:
        """What the model of the commonest kind of instrument shows of itself.

        Parameters
        ----------
        site
            The site.
        """
        for model, columns in sorted(self._served(site), key=lambda served: -len(served[1])):
            return [one for one in model.insights(model.records_of(_record(model, site, columns))[0]) if one.table.size]
        return []

    def _served(self, site: Site) -> Iterator[tuple[SlopeModel, np.ndarray]]:
        """Each model, and the columns that it forecasts: those of the stations that it knows and that were read."""
        names, read = site.displacement.columns, site.displacement.notna().any().to_numpy()
        for axes, columns in instrument_kinds(site).items():
            if model := self.models.get(axes):
                stations = columns.reshape(-1, len(axes))
                served = read[stations].any(axis=1)
                if model.joint:
                    served &= pd.Index(map("/".join, names[stations[:, 0]])).isin(model.columns)
                if served.any():
                    yield model, stations[served].ravel()


def instrument_kinds(site: Site) -> dict[Axes, np.ndarray]:
    """The positions of the site's columns, station-major, grouped by their station's components."""
    columns = site.displacement.columns
    station, component = pd.factorize(columns.codes[0])[0], columns.codes[1]
    order, counts = np.argsort(station, kind="stable"), np.bincount(station)
    positions = np.full((len(counts), counts.max()), -1)
    positions[np.arange(counts.max()) < counts[:, None]] = order
    codes = np.where(positions < 0, -1, component[positions])
    kind = pd.MultiIndex.from_arrays(codes.T).factorize()[0]
    kinds = (positions[kind == number] for number in range(kind.max() + 1))
    return {tuple(columns.levels[1][component[one[0][one[0] >= 0]]]): one[one >= 0] for one in kinds}


def training_columns(readings_mm: np.ndarray, columns: np.ndarray, axes: int) -> np.ndarray:
    """The columns of at most `MOST_TRAINED_STATIONS`: an eighth that moved most, and the rest evenly spread."""
    if len(stations := columns.reshape(-1, axes)) <= MOST_TRAINED_STATIONS:
        return columns
    range_mm = np.fmax.reduce((np.fmax.reduce(readings_mm) - np.fmin.reduce(readings_mm))[stations], axis=1)
    read = np.flatnonzero(np.isfinite(range_mm))
    moving = read[np.argsort(-range_mm[read], kind="stable")[: MOST_TRAINED_STATIONS // 8]]
    spread = read[np.linspace(0, len(read) - 1, MOST_TRAINED_STATIONS - len(moving)).round().astype(int)]
    return stations[np.union1d(moving, spread)].ravel()


def _record(model: SlopeModel, site: Site, columns: np.ndarray) -> Record:
    known, horizon = model.known_covariates, model.output_chunk_length
    return Record.from_site(site, columns, known=known, horizon=horizon, dry=model.fills_horizon)
