"""The live forecast: where each station is heading, and how far the model has deserved trust here."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from slopeplug.errors import ModelError, PluginError
from slopeplug.evaluation.protocol import REFERENCES, scored_readings
from slopeplug.evaluation.tables import forecast_table
from slopeplug.forecasting.creation import create_model, find_model, resolve_name, shape_settings
from slopeplug.forecasting.forecaster import SiteForecaster
from slopeplug.forecasting.intervals import calibration_origins, conformal_bounds
from slopeplug.forecasting.saved import load_model
from slopeplug.forecasting.trained import TrainedModel
from slopeplug.site import Site
from slopeplug.spelling import listed

SCORES = ["model", "mae", "rmse", "skill", "coverage", "n"]
JOLT_BANDS = 4
CELLS_A_BLOCK = 2**21
"""Stations are forecast in blocks of about this many (origin, lead, column)."""


@dataclass(frozen=True, eq=False)
class Outlook:
    model: str
    table: pd.DataFrame
    """model, origin, station, component, lead, time, forecast, lower, upper. Bounds not yet known are NaN."""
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
    origins = calibration_origins(len(site.times) - 1, site.horizon)
    blocks = [_of_block(part, trained, origins, level) for part in _blocks(site, trained)]
    tables, sums, jolted = zip(*blocks, strict=True)
    table = pd.concat(tables).dropna(subset="forecast", ignore_index=True)
    unknown = trained.forecaster.final.unknown_stations(site)
    if table.empty:
        raise ModelError(f"The model can forecast no station of {site.name}. Train it again on this site.")
    track_record = _track_record(sum(sums[1:], sums[0]))
    notes = [*_notes(site, table, [name for some in jolted for name in some], unknown), *_late_weather(site, trained)]
    if track_record.empty:
        notes.append("The record is too short to test the model on readings that it had not seen.")
    return Outlook(trained.name, table, track_record, notes)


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


def _blocks(site: Site, trained: TrainedModel) -> Iterator[Site]:
    """The site a few stations at a time, so that memory does not grow with their number. A joint model needs all."""
    stations, cells = site.stations, len(calibration_origins(len(site.times) - 1, site.horizon)) * site.horizon
    size = max(1, CELLS_A_BLOCK * len(stations) // (cells * site.displacement.shape[1]))
    if size >= len(stations) or any(model.joint for model in trained.forecaster.final.models.values()):
        yield site
    else:
        yield from (site.select(stations[first : first + size]) for first in range(0, len(stations), size))


def _of_block(
    site: Site, trained: TrainedModel, origins: np.ndarray, level: float
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """The newest forecasts, the sums behind the track record, and the stations whose last reading is in doubt.

    The references are scored on the model's cells. Coverage is over those that had an interval: the first never do.
    """
    readings_mm, own_mm = site.displacement.to_numpy(), trained.forecaster.forecast(site, origins)
    observed_mm = np.where(np.isnan(own_mm), np.nan, scored_readings(site, origins))
    sums = {}
    for name in dict.fromkeys([trained.name, *REFERENCES]):
        found_mm = own_mm
        if name != trained.name and not np.isnan(own_mm).all():
            reference = SiteForecaster.fit(site, create_model(name, **shape_settings(site)))
            found_mm = np.where(np.isnan(own_mm), np.nan, reference.forecast(site, origins))
        lower_mm, upper_mm = conformal_bounds(found_mm, origins, readings_mm, level=level)
        if name == trained.name:
            now = {"forecast": own_mm[-1:], "lower": lower_mm[-1:], "upper": upper_mm[-1:]}
            table = forecast_table(site, name, origins[-1:], **now)
            jolted = _jolted(site, own_mm, upper_mm)
        errors_mm = np.abs(found_mm - observed_mm)
        sums[name] = {
            "n": np.isfinite(errors_mm).sum(),
            "error": np.nansum(errors_mm),
            "square": np.nansum(errors_mm**2),
            "movement": np.nansum(np.abs(observed_mm - readings_mm[origins, None])),
            "banded": np.isfinite(lower_mm + observed_mm).sum(),
            "inside": ((lower_mm <= observed_mm) & (observed_mm <= upper_mm)).sum(),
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


def _jolted(site: Site, forecasts_mm: np.ndarray, upper_mm: np.ndarray) -> list[str]:
    """The stations whose last reading missed the forecast of a step before by several times its band."""
    if len(forecasts_mm) < 2:
        return []
    missed_mm = (site.displacement.iloc[-1] - forecasts_mm[-2, 0]).abs()
    jolted = missed_mm > JOLT_BANDS * (upper_mm[-2, 0] - forecasts_mm[-2, 0])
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
        "No interval at some or all leads for {}: too few recent forecasts could be checked against readings.": list(
            table["station"][table["lower"].isna()].unique()
        ),
    }
    return [sentence.format(listed(stations)) for sentence, stations in remarks.items() if stations]


def _late_weather(site: Site, trained: TrainedModel) -> list[str]:
    """A covariate that is only a row behind is not late: its newest row may still be open."""
    used = {name for model in trained.forecaster.final.models.values() for name in model.variables}
    late = [name for name in site.weather if name in used and site.weather[name].iloc[-2:].isna().all()]
    return [f"The newest values of {listed(late)} are missing: the forecast goes without them."] if late else []
