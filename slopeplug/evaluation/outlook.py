"""The live forecast: where each station is heading, and how far the model has deserved trust here."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from slopeplug.errors import PluginError
from slopeplug.evaluation.metrics import pooled_scores
from slopeplug.evaluation.protocol import REFERENCES, scored_readings
from slopeplug.evaluation.tables import forecast_table
from slopeplug.forecasting.creation import find_model
from slopeplug.forecasting.forecaster import SiteForecaster, resolve_name
from slopeplug.forecasting.intervals import conformal_bounds
from slopeplug.forecasting.saved import load_model
from slopeplug.forecasting.trained import TrainedModel, forecast_read_stations, with_readings
from slopeplug.site import Site
from slopeplug.spelling import listed

SCORES = ["model", "mae", "rmse", "skill", "coverage", "n"]
JOLT_BANDS = 4


@dataclass(frozen=True, eq=False)
class Outlook:
    model: str
    table: pd.DataFrame
    """model, origin, station, component, lead, time, forecast, lower, upper. Bounds not yet known are NaN."""
    track_record: pd.DataFrame
    """Out-of-sample scores over the latest origins, for the model and the baselines. Empty if there are none."""
    notes: list[str]


def make_outlook(site: Site, model: str | Path | TrainedModel = "auto", *, level: float = 0.9) -> Outlook:
    """Forecast from the site's last row, with a saved model or with a named one trained on the site as it stands."""
    trained = model if isinstance(model, TrainedModel) else _obtain(site, model)
    origins, forecasts_mm = trained.recent_forecasts(site)
    lower_mm, upper_mm = conformal_bounds(forecasts_mm, origins, site.displacement.to_numpy(), level=level)
    now = {"forecast": forecasts_mm[-1:], "lower": lower_mm[-1:], "upper": upper_mm[-1:]}
    table = forecast_table(site, trained.name, origins[-1:], **now).dropna(subset="forecast", ignore_index=True)
    track_record = _track_record(site, trained.name, origins, forecasts_mm, level)
    notes = _notes(site, table, _jolted(site, forecasts_mm, upper_mm))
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


def _track_record(site: Site, name: str, origins: np.ndarray, forecasts_mm: np.ndarray, level: float) -> pd.DataFrame:
    """All are scored on the same cells. Coverage is over those that had an interval: the first never do."""
    readings_mm = site.displacement.to_numpy()
    observed_mm = np.where(np.isnan(forecasts_mm), np.nan, scored_readings(site, origins))
    if np.isnan(observed_mm).all():
        return pd.DataFrame(columns=SCORES)
    read, rows, forecasts = replace(with_readings(site), model_settings={}), [], {name: forecasts_mm}
    for baseline in REFERENCES:
        found_mm = forecast_read_stations(SiteForecaster.fit(read, baseline), site, origins, read)
        forecasts.setdefault(baseline, np.where(np.isnan(forecasts_mm), np.nan, found_mm))
    for model, found_mm in forecasts.items():
        lower_mm, upper_mm = conformal_bounds(found_mm, origins, readings_mm, level=level)
        banded = np.isfinite(lower_mm + observed_mm)
        inside = ((lower_mm <= observed_mm) & (observed_mm <= upper_mm))[banded]
        scores = pooled_scores(found_mm, observed_mm, readings_mm[origins, None])
        rows.append({**scores, "model": model, "coverage": inside.mean() if inside.size else np.nan})
    return pd.DataFrame(rows, columns=SCORES)


def _jolted(site: Site, forecasts_mm: np.ndarray, upper_mm: np.ndarray) -> list[str]:
    """The stations whose last reading missed the forecast of a step before by several times its band."""
    if len(forecasts_mm) < 2:
        return []
    missed_mm = (site.displacement.iloc[-1] - forecasts_mm[-2, 0]).abs()
    jolted = missed_mm > JOLT_BANDS * (upper_mm[-2, 0] - forecasts_mm[-2, 0])
    return list(jolted.index[jolted].unique("station"))


def _notes(site: Site, table: pd.DataFrame, jolted: list[str]) -> list[str]:
    forecast = set(table["station"])
    read_now = site.displacement.iloc[-1].notna().groupby(level="station", sort=False).any()
    remarks = {
        "The last reading of {} is far from what was expected. It may be a spike or the start of a slip: "
        "do not rely on the forecast until the next reading tells which.": jolted,
        "No forecast for {}: there is no reading yet.": [name for name in site.stations if name not in forecast],
        "No reading at the origin for {}: the forecast carries on from an older one.": [
            name for name in read_now.index[~read_now] if name in forecast
        ],
        "No interval at some or all leads for {}: too few recent forecasts could be checked against readings.": list(
            table["station"][table["lower"].isna()].unique()
        ),
    }
    return [sentence.format(listed(stations)) for sentence, stations in remarks.items() if stations]
