"""The live forecast: where each station is heading, and how far the model has deserved trust here."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from slopeplug.errors import ModelError, PluginError
from slopeplug.evaluation.foresight import untested_foresight
from slopeplug.evaluation.protocol import REFERENCES, scored_readings
from slopeplug.evaluation.tables import forecast_table
from slopeplug.forecasting.creation import KNOWN, create_model, find_model, resolve_name, shape_settings, untrained
from slopeplug.forecasting.forecaster import SiteForecaster
from slopeplug.forecasting.intervals import Bounds, calibrate, calibration_origins, calibration_stride, median_of
from slopeplug.forecasting.saved import load_model
from slopeplug.forecasting.trained import TrainedModel
from slopeplug.site import Site
from slopeplug.site.foresight import without_foresight
from slopeplug.site.scenario import under_scenario
from slopeplug.spelling import listed

SCORES = ["model", "mae", "rmse", "skill", "coverage", "n"]
JOLT_BANDS = 4
CELLS_A_BLOCK = 2**21
"""Stations are forecast in blocks of about this many (origin, lead, column)."""


@dataclass(frozen=True, eq=False)
class Outlook:
    model: str
    table: pd.DataFrame
    """model, origin, station, component, lead, time, forecast, lower, upper."""
    track_record: pd.DataFrame
    """Out-of-sample scores over the latest origins, for the model and the baselines. Empty if there are none."""
    notes: list[str]


def make_outlook(site: Site, model: str | Path | TrainedModel = "auto", *, level: float = 0.9) -> Outlook:
    """Forecast from the site's last row, with a saved model or with a named one trained on the site as it stands.

    Parameters
    ----------
    model
        A model's name, a folder that `save_model` wrote, or a trained model.
    level
        The share of readings that the interval is to hold.
    """
    trained = model if isinstance(model, TrainedModel) else _obtain(site, model)
    trained.check_fits(site)
    known = trained.forecaster.final.known_covariates
    site = without_foresight(site, [name for name in known if name not in (*site.weather, *site.foreseen)])
    stride = calibration_stride(site.displacement.shape[1], site.horizon)
    origins = calibration_origins(len(site.times) - 1, site.horizon, stride)
    untested, foresight_notes = untested_foresight(site, known, origins)
    parts = _blocks(site, trained, len(origins))
    tables, sums, jolted = zip(
        *(_of_block(one, trained, origins, stride, level, untested) for one in parts), strict=True
    )
    table = pd.concat(tables).dropna(subset="forecast", ignore_index=True)
    unknown = trained.forecaster.final.unknown_stations(site)
    if table.empty:
        raise ModelError(f"The model can forecast no station of {site.name}. Train it again on this site.")
    track_record = _track_record(sum(sums[1:], sums[0]))
    notes = [*_notes(site, table, [name for some in jolted for name in some], unknown), *_late_weather(site, trained)]
    if track_record.empty:
        notes.append("The record is too short to test the model on readings that it had not seen.")
    return Outlook(trained.name, table.drop(columns="calibrated"), track_record, notes + foresight_notes)


def make_scenario(site: Site, scenario: pd.DataFrame, model: str | Path | TrainedModel = "auto") -> Outlook:
    """The outlook if the covariates went as in `scenario`, a table from `slopeplug.site.read_scenario`.

    A saved model that does not read those covariates ahead is trained again for the purpose, and left as it is.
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
    """A model's name wins over a folder of the same name, which can be written "./auto"."""
    if isinstance(model, Path):
        return load_model(model)
    try:
        find_model(resolve_name(site, model)[0])
    except PluginError:
        if Path(model).exists() or Path(model).name != model:
            return load_model(model)
        raise
    return TrainedModel.train(site, model)


def _blocks(site: Site, trained: TrainedModel, origins: int) -> Iterator[Site]:
    """The site a few stations at a time, so that memory does not grow with their number. A joint model needs all."""
    stations, cells = site.stations, origins * site.horizon
    size = max(1, CELLS_A_BLOCK * len(stations) // (cells * site.displacement.shape[1]))
    if size >= len(stations) or any(model.joint for model in trained.forecaster.final.models.values()):
        yield site
    else:
        yield from (site.select(stations[first : first + size]) for first in range(0, len(stations), size))


def _of_block(
    site: Site, trained: TrainedModel, origins: np.ndarray, stride: int, level: float, untested: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """The newest forecasts, the sums behind the track record, and the stations whose last reading is in doubt.

    The references are scored on the model's cells. Coverage is over those with a calibrated interval. Errors are
    taken without foresight of the `untested` covariates, and the band is then stretched to the forecast made with it.
    """
    readings_mm, forecaster = site.displacement.to_numpy(), trained.forecaster
    own_mm = forecaster.quantiles(without_foresight(site, untested), origins)
    unforecast = np.isnan(median_of(own_mm))
    observed_mm = np.where(unforecast, np.nan, scored_readings(site, origins))
    sums = {}
    for name in dict.fromkeys([trained.name, *REFERENCES]):
        quantiles_mm = own_mm
        if name != trained.name and not unforecast.all():
            reference = SiteForecaster.fit(site, create_model(name, **shape_settings(site)))
            quantiles_mm = np.where(unforecast[..., None], np.nan, reference.quantiles(site, origins))
        bounds = calibrate(quantiles_mm, origins, readings_mm, level, stride=stride, lean=forecaster.lean)
        found_mm, (lower_mm, upper_mm, calibrated) = median_of(quantiles_mm), bounds
        if name == trained.name:
            now_mm = forecaster.forecast(site, origins[-1:]) if untested else found_mm[-1:]
            shift_mm = now_mm - found_mm[-1:]
            band = {"lower": lower_mm[-1:] + shift_mm.clip(max=0), "upper": upper_mm[-1:] + shift_mm.clip(min=0)}
            table = forecast_table(site, name, origins[-1:], forecast=now_mm, **band, calibrated=calibrated[-1:])
            jolted = _jolted(site, found_mm, bounds, stride)
        errors_mm = np.abs(found_mm - observed_mm)
        sums[name] = {
            "n": np.isfinite(errors_mm).sum(),
            "error": np.nansum(errors_mm),
            "square": np.nansum(errors_mm**2),
            "movement": np.nansum(np.abs(observed_mm - readings_mm[origins, None])),
            "banded": (calibrated & np.isfinite(observed_mm)).sum(),
            "inside": (calibrated & (lower_mm <= observed_mm) & (observed_mm <= upper_mm)).sum(),
        }
    return table, pd.DataFrame.from_dict(sums, orient="index"), jolted


def _track_record(sums: pd.DataFrame) -> pd.DataFrame:
    scores = sums.assign(
        model=sums.index,
        mae=sums["error"] / sums["n"],
        rmse=np.sqrt(sums["square"] / sums["n"]),
        skill=1 - sums["error"] / sums["movement"].where(sums["movement"] > 0),
        coverage=sums["inside"] / sums["banded"],
    )
    return scores.loc[sums["n"] > 0, SCORES].reset_index(drop=True)


def _jolted(site: Site, forecasts_mm: np.ndarray, bounds: Bounds, stride: int) -> list[str]:
    """The stations whose last reading missed the forecast of the origin before by several times its half-width."""
    if len(forecasts_mm) < 2 or stride > site.horizon:
        return []
    lower_mm, upper_mm, calibrated = (part[-2, stride - 1] for part in bounds)
    missed_mm = (site.displacement.iloc[-1] - forecasts_mm[-2, stride - 1]).abs()
    jolted = (missed_mm > JOLT_BANDS * (upper_mm - lower_mm) / 2) & calibrated
    return list(jolted.index[jolted].unique("station"))


def _notes(site: Site, table: pd.DataFrame, jolted: list[str], unknown: list[str]) -> list[str]:
    forecast = set(table["station"])
    read_now = site.displacement.iloc[-1].notna().groupby(level="station", sort=False).any()
    remarks = {
        "The last reading of {} is far from what was expected. It may be a spike or the start of a slip: "
        "do not rely on the forecast until the next reading tells which.": jolted,
        "No forecast for {}: there is no reading yet.": [
            name for name in site.stations if name not in forecast and name not in unknown
        ],
        "No forecast for {}: the model was trained without that station or its components. Train it again.": unknown,
        "No reading at the origin for {}: the forecast carries on from an older one.": [
            name for name in read_now.index[~read_now] if name in forecast
        ],
        "The interval of {} is a rough one at some or all leads: too few recent forecasts could be checked against "
        "readings.": list(table["station"][~table["calibrated"]].unique()),
    }
    return [sentence.format(listed(stations)) for sentence, stations in remarks.items() if stations]


def _late_weather(site: Site, trained: TrainedModel) -> list[str]:
    """A covariate that is only a row behind is not late: its newest row may still be open."""
    used = {name for model in trained.forecaster.final.models.values() for name in model.variables}
    late = [name for name in site.weather if name in used and site.weather[name].iloc[-2:].isna().all()]
    return [f"The newest values of {listed(late)} are missing: the forecast goes without them."] if late else []
