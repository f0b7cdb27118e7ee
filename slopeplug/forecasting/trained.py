"""A model trained for live use, with the out-of-sample forecasts that calibrate its intervals."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from slopeplug.errors import ModelError
from slopeplug.forecasting.forecaster import SiteForecaster, resolve_name, shape_settings
from slopeplug.forecasting.intervals import calibration_origins
from slopeplug.site import Site
from slopeplug.spelling import listed

FEWEST_ROWS = 8


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainedModel:
    """Errors on the training rows would flatter a model. So a copy of it is first trained without the latest rows
    and made to forecast them; that rehearsal stands in for the model until it has a record of its own.
    """

    name: str
    """As the user gave it: it may be a variant that the site file defines."""
    registered_name: str
    settings: dict[str, Any]
    forecaster: SiteForecaster
    step: str
    horizon: int
    columns: pd.MultiIndex
    rehearsal_mm: np.ndarray
    """Forecast movement from the last reading, (origin, lead, column), at the rows just before training ended."""

    @classmethod
    def train(cls, site: Site, name: str = "auto", *, seed: int = 0) -> TrainedModel:
        """Fit the named model on every row of the site."""
        site = with_readings(site)
        registered_name, settings = resolve_name(site, name)
        return cls(
            name=name,
            registered_name=registered_name,
            settings={**shape_settings(site, seed), **settings},
            forecaster=SiteForecaster.fit(site, name, seed=seed),
            step=site.times.freqstr,
            horizon=site.horizon,
            columns=site.displacement.columns,
            rehearsal_mm=_rehearse(site, name, seed),
        )

    @property
    def trained_until(self) -> pd.Timestamp:
        return self.forecaster.trained_until

    def recent_forecasts(self, site: Site) -> tuple[np.ndarray, np.ndarray]:
        """The origins that calibrate the site's last row, and out-of-sample forecasts in mm from each, or NaN."""
        self.check_fits(site)
        origins = calibration_origins(len(site.times) - 1, site.horizon)
        forecasts_mm = np.full((len(origins), site.horizon, site.displacement.shape[1]), np.nan)
        times = pd.date_range(end=self.trained_until, periods=len(self.rehearsal_mm) + 1, freq=self.step)[:-1]
        rows, columns = times.get_indexer(site.times[origins]), self.columns.get_indexer(site.displacement.columns)
        leads = np.arange(site.horizon)
        moves_mm = self.rehearsal_mm[np.ix_(rows[rows >= 0], leads, columns[columns >= 0])]
        forecasts_mm[np.ix_(rows >= 0, leads, columns >= 0)] = moves_mm
        forecasts_mm += _last_readings_mm(site, origins)
        later = site.times[origins] >= self.trained_until
        forecasts_mm[later] = forecast_read_stations(self.forecaster, site, origins[later], with_readings(site))
        return origins, forecasts_mm

    def check_fits(self, site: Site) -> None:
        """Refuse a site that this model was not made for, or an origin whose future it has seen."""
        mend = "Train it again on this site."
        if site.times.freq != pd.tseries.frequencies.to_offset(self.step):
            raise ModelError(f"The model's step is {self.step}, and the site's is {site.times.freqstr}. {mend}")
        if site.horizon != self.horizon:
            raise ModelError(f"The model's horizon is {self.horizon} steps, and the site's is {site.horizon}. {mend}")
        if not self.columns.isin(site.displacement.columns).any():
            station, component = self.columns[0]
            raise ModelError(
                f"{site.name} has none of the series that the model was trained on, such as {station} {component}. "
                + mend
            )
        if site.times[-1] < self.trained_until:
            raise ModelError(
                f"The model was trained on readings up to {self.trained_until} UTC, so it has seen the future of "
                f"{site.times[-1]} UTC. Forecast from a later time, or give the model's name to train it afresh."
            )


def with_readings(site: Site) -> Site:
    """The site without the stations that have never been read."""
    read = site.displacement.notna().any().groupby(level="station", sort=False).any()
    if not read.any():
        raise ModelError(f"{site.name} has no reading up to {site.times[-1]} UTC.")
    return site if read.all() else site.select(list(read.index[read]))


def forecast_read_stations(forecaster: SiteForecaster, site: Site, origins: np.ndarray, read: Site) -> np.ndarray:
    """Forecasts for the stations of `read`, and NaN for the site's others and before a column's first reading.

    As in a comparison, a missing forecast from an origin that was read is a failure, and never a smaller sample.
    """
    forecasts_mm = np.full((len(origins), site.horizon, site.displacement.shape[1]), np.nan)
    columns = site.displacement.columns.get_indexer(read.displacement.columns)
    forecasts_mm[..., columns] = forecaster.forecast(site.select(read.stations), origins)
    skipped = (~np.isfinite(forecasts_mm) & site.displacement.notna().to_numpy()[origins, None]).any(axis=(0, 1))
    if stations := list(read.displacement.columns[skipped[columns]].unique("station")):
        raise ModelError(f"The model gave no forecast for some leads or origins at {listed(stations)}.")
    return np.where(np.isnan(_last_readings_mm(site, origins)), np.nan, forecasts_mm)


def _rehearse(site: Site, name: str, seed: int) -> np.ndarray:
    """The copy keeps at least half of the record. If that is too little to train on, there is no rehearsal."""
    last = len(site.times) - 1
    origins = calibration_origins(last, site.horizon)[:-1]
    origins = origins[origins >= max(last // 2, FEWEST_ROWS - 1)]
    nothing = np.empty((0, site.horizon, site.displacement.shape[1]), np.float32)
    if not len(origins):
        return nothing
    try:
        earlier = with_readings(site.head(origins[0] + 1))
        forecaster = SiteForecaster.fit(earlier, name, seed=seed)
    except ModelError:
        return nothing
    forecasts_mm = forecast_read_stations(forecaster, site, origins, earlier)
    return (forecasts_mm - _last_readings_mm(site, origins)).astype(np.float32)


def _last_readings_mm(site: Site, origins: np.ndarray) -> np.ndarray:
    return site.displacement.ffill().to_numpy()[origins, None]
