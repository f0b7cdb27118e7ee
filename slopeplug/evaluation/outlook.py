"""The live forecast of every station, with its intervals and the model's track record."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from slopeplug.blocks import BlockRunner, Progress
from slopeplug.errors import ModelError, PluginError
from slopeplug.evaluation.foresight import deciding_origins, stretched, untested_foresight
from slopeplug.evaluation.tables import forecast_table
from slopeplug.evaluation.track_record import track_record
from slopeplug.forecasting.calibration import CalibratedForecaster
from slopeplug.forecasting.creation import KNOWN, find_model, resolve_name, untrained
from slopeplug.forecasting.failing import FailureCurves
from slopeplug.forecasting.intervals import Bounds, calibration_stride, check_coverage, median_of
from slopeplug.forecasting.pooling import (
    is_large,
    pool_columns,
    pooled_bounds,
    pooled_factors,
    site_bounds,
)
from slopeplug.forecasting.saved import load_model
from slopeplug.forecasting.trained import TrainedModel
from slopeplug.notebook import Viewable, outlook_view
from slopeplug.site import Site
from slopeplug.site.foresight import without_foresight
from slopeplug.site.scenario import under_scenario
from slopeplug.spelling import listed

SURPRISE_BANDS = 4
COLUMNS_A_BLOCK = 2048


@dataclass(frozen=True, eq=False)
class Outlook(Viewable):
    """A live forecast of every station, with how well its model has done lately."""

    model: str
    """The model's name."""
    table: pd.DataFrame
    """The rows of forecast.csv: model, origin, station, component, lead, time, and forecast, lower and upper in mm."""
    track_record: pd.DataFrame
    """Out-of-sample scores over the latest origins, for the model and the baselines. Empty if there are none."""
    notes: list[str]
    """Sentences on what is missing or in doubt."""
    _view = outlook_view


def make_outlook(
    site: Site,
    model: str | Path | TrainedModel = "auto",
    *,
    level: float = 0.9,
    scheduler: str | None = None,
    progress: Progress | None = None,
    status: Any = None,
) -> Outlook:
    """Forecast from the site's last row, with a saved model or with a named one trained on the site as it stands.

    Parameters
    ----------
    site
        The site, as of the time to forecast from.
    model
        A model's name, a folder that `save_model` wrote, or a trained model.
    level
        The share of readings that the interval is to hold.
    scheduler
        The address of a Dask scheduler, on which a large site's blocks of stations are forecast.
    progress
        Called after each such block with the number done, the number in all, and a label.
    status
        What `slopeplug.warning.assess` made of this site, if it is at hand. A model that follows failure windows then
        need not find them again.

    Returns
    -------
    Outlook
        The forecasts in mm, the model's track record, and notes on what is in doubt.
    """
    check_coverage(level)
    trained = model if isinstance(model, TrainedModel) else _obtain(site, model)
    trained.check_fits(site)
    known = trained.forecaster.final.known_covariates
    site = without_foresight(site, [name for name in known if name not in (*site.weather, *site.foreseen)])
    origins = deciding_origins(site, len(site.times) - 1)
    untested, foresight_notes = untested_foresight(site, known, origins)
    job = _Job(trained.name, trained.forecaster, level, untested, status)
    if is_large(site):
        table, record, notes = job.pooled(site, origins, BlockRunner(scheduler, progress))
    else:
        table, record, notes = job.station_by_station(site, origins)
    if (table := table.dropna(subset="forecast", ignore_index=True)).empty:
        raise ModelError(f"The model can forecast no station of {site.name}. Train it again on this site.")
    notes += [*_notes(site, table, trained.forecaster.final.unknown_stations(site)), *_late_weather(site, trained)]
    if record.empty:
        notes.append("The record is too short to test the model on readings that it had not seen.")
    return Outlook(trained.name, table.drop(columns=["calibrated", "surprised"]), record, notes + foresight_notes)


def make_scenario(site: Site, scenario: pd.DataFrame, model: str | Path | TrainedModel = "auto") -> Outlook:
    """The outlook if the covariates went in a supposed way.

    A saved model that does not read those covariates ahead is trained again for the purpose, and left as it is.

    Parameters
    ----------
    site, model
        As in `make_outlook`.
    scenario
        The supposed values, from `slopeplug.site.read_scenario`.

    Returns
    -------
    Outlook
        The forecasts under that scenario.
    """
    supposed = under_scenario(site, scenario)
    trained, notes = model if isinstance(model, TrainedModel) else _obtain(supposed, model), []
    if set(scenario) - set(trained.forecaster.final.known_covariates):
        settings = {key: value for key, value in trained.settings.items() if key != KNOWN}
        variant = replace(supposed, model_settings={trained.name: {**settings, "base": trained.registered_name}})
        if set(untrained(variant, trained.name).known_covariates) - set(trained.settings.get(KNOWN, ())):
            trained = TrainedModel.train(variant, trained.name)
            notes.append(f"{trained.name} was trained again, to read the coming {listed(scenario)}.")
    if unread := [name for name in scenario if name not in trained.forecaster.final.known_covariates]:
        notes.append(f"{trained.name} does not read the coming {listed(unread)}, so its forecast ignores that.")
    outlook = make_outlook(supposed, trained)
    return replace(outlook, notes=notes + outlook.notes)


def _obtain(site: Site, model: str | Path) -> TrainedModel:
    """The trained model for a name or a folder.

    A name wins over a folder of that name, which can be written "./auto".
    """
    if isinstance(model, Path):
        return load_model(model)
    try:
        find_model(resolve_name(site, model)[0])
    except PluginError:
        if Path(model).exists() or Path(model).name != model:
            return load_model(model)
        raise
    return TrainedModel.train(site, model)


class _Job(NamedTuple):
    """The work of one live forecast: its table, its track record and their notes, station by station or pooled.

    Errors are taken without foresight of the `untested` covariates. The band is then stretched to the forecast made
    with it.
    """

    model: str
    forecaster: CalibratedForecaster
    coverage: float
    untested: list[str]
    status: Any
    """That of `make_outlook`."""

    def station_by_station(self, site: Site, origins: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
        """Each column is backtested, and calibrates its own band."""
        band = partial(site_bounds, site, origins=origins, coverage=self.coverage, lean=self.forecaster.lean)
        failures = self._failures(site, origins)
        quantiles_mm = self._tested_mm(site, origins, failures)
        bounds = band(quantiles_mm)
        record = track_record(site, origins, self.model, quantiles_mm, bounds, band)
        stride = calibration_stride(site.displacement.shape[1], site.horizon)
        return self._table(site, quantiles_mm, bounds, stride, failures), record, []

    def pooled(
        self, site: Site, origins: np.ndarray, runner: BlockRunner
    ) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
        """The pool is backtested, and then all are forecast a block at a time. A joint model needs them all at once."""
        columns, stations, joint = pool_columns(site), site.stations, self.forecaster.final.joint
        pool = site.select(site.displacement.columns[columns].unique("station"))
        readings_mm = pool.displacement.to_numpy()

        def band(quantiles_mm: np.ndarray) -> Bounds:
            factors = pooled_factors(quantiles_mm, origins, readings_mm, self.coverage)
            return pooled_bounds(quantiles_mm, origins, readings_mm, factors, self.coverage)

        tested = site if joint else pool
        tested_mm = self._tested_mm(tested, origins, self._failures(tested, origins))
        tested_mm = tested_mm[:, :, columns] if joint else tested_mm
        own_factors = pooled_factors(tested_mm, origins, readings_mm, self.coverage)
        bounds = pooled_bounds(tested_mm, origins, readings_mm, own_factors, self.coverage)
        record = track_record(pool, origins, self.model, tested_mm, bounds, band)
        size = len(stations) if joint else max(1, COLUMNS_A_BLOCK * len(stations) // site.displacement.shape[1])
        tables = runner.map(
            partial(self._replace(status=None)._block_table, own_factors[-1:], self._failures(site, origins[-1:])),
            lambda block: site.select(stations[block * size :][:size]),
            -(-len(stations) // size),
            "forecasts",
        )
        note = f"The intervals and the track record rest on {len(pool.stations)} of the {len(stations):,} stations."
        return pd.concat(tables), record, [note]

    def _block_table(self, factors: np.ndarray, failures: FailureCurves | None, block: Site) -> pd.DataFrame:
        origins = np.arange(len(block.times))[-2:]  # the one before shows whether the last reading is a surprise
        quantiles_mm = self._tested_mm(block, origins, failures)
        bounds = pooled_bounds(quantiles_mm, origins, block.displacement.to_numpy(), factors, self.coverage)
        return self._table(block, quantiles_mm, bounds, 1, failures)

    def _failures(self, site: Site, origins: np.ndarray) -> FailureCurves | None:
        find = self.forecaster.final.find_failures
        return find(site, origins, status=self.status) if find else None

    def _tested_mm(self, site: Site, origins: np.ndarray, failures: FailureCurves | None) -> np.ndarray:
        return self.forecaster.quantiles(without_foresight(site, self.untested), origins, failures)

    def _table(
        self, site: Site, quantiles_mm: np.ndarray, bounds: Bounds, stride: int, failures: FailureCurves | None
    ) -> pd.DataFrame:
        now, tested_mm = np.array([len(site.times) - 1]), median_of(quantiles_mm[-1:])
        now_mm = self.forecaster.forecast(site, now, failures) if self.untested else tested_mm
        lower_mm, upper_mm, calibrated = (part[-1:] for part in bounds)
        lower_mm, upper_mm = stretched(lower_mm, upper_mm, now_mm - tested_mm)
        band = {"lower": lower_mm, "upper": upper_mm}
        surprised = np.broadcast_to(_surprises(site, median_of(quantiles_mm), bounds, stride), now_mm.shape)
        doubts = {"calibrated": calibrated, "surprised": surprised}
        return forecast_table(site, self.model, now, forecast=now_mm, **band, **doubts)


def _surprises(site: Site, forecasts_mm: np.ndarray, bounds: Bounds, stride: int) -> np.ndarray:
    """Whether each column's last reading missed the forecast before by several times its band's half-width."""
    if len(forecasts_mm) < 2 or stride > site.horizon:
        return np.zeros(forecasts_mm.shape[-1], bool)
    lower_mm, upper_mm, calibrated = (part[-2, stride - 1] for part in bounds)
    missed_mm = np.abs(site.displacement.to_numpy()[-1] - forecasts_mm[-2, stride - 1])
    return (missed_mm > SURPRISE_BANDS * (upper_mm - lower_mm) / 2) & calibrated


def _notes(site: Site, table: pd.DataFrame, unknown: list[str]) -> list[str]:
    read_now = site.displacement.iloc[-1].notna().groupby(level="station", sort=False).any()
    stations = read_now.index
    forecast = stations.isin(table["station"].unique())
    remarks = {
        "The last reading of {} is far from what was expected. It may be a spike or the start of a slip: do not rely "
        "on the forecast until the next reading tells which.": table["station"][table["surprised"]].unique(),
        "No forecast for {}: there is no reading yet.": stations[~forecast & ~stations.isin(unknown)],
        "No forecast for {}: the model was trained without that station or its components. Train it again.": unknown,
        "No reading at the origin for {}: the forecast carries on from an older one.": stations[forecast & ~read_now],
        "The interval of {} is a rough one at some or all leads: too few recent forecasts could be checked against "
        "readings.": table["station"][~table["calibrated"]].unique(),
    }
    return [sentence.format(listed(names)) for sentence, names in remarks.items() if len(names)]


def _late_weather(site: Site, trained: TrainedModel) -> list[str]:
    """Notes on the covariates whose values lag behind the readings.

    A covariate that is only a row behind is not late: its newest row may still be open.
    """
    used = {name for model in trained.forecaster.final.models.values() for name in model.variables}
    late = [name for name in site.weather if name in used and site.weather[name].iloc[-2:].isna().all()]
    return [f"The newest values of {listed(late)} are missing: the forecast goes without them."] if late else []
