"""A model trained for live use."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import pandas as pd

from slopeplug.errors import ModelError
from slopeplug.forecasting.calibration import CalibratedForecaster
from slopeplug.forecasting.creation import shape_settings, site_settings, untrained
from slopeplug.notebook import Viewable, trained_view
from slopeplug.site import Site


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainedModel(Viewable):
    """A fitted model with its calibration, and what it must know of the site that it was made for."""

    name: str
    """As the user gave it: it may be a variant that the site file defines."""
    registered_name: str
    """The name by which a plugin offers the model."""
    settings: dict[str, Any]
    """What it was built with."""
    forecaster: CalibratedForecaster
    """The fitted model, and the copy that calibrates it."""
    step: str
    """Of the grid that it was trained on, such as "h"."""
    horizon: int
    """The steps that it forecasts."""
    columns: pd.MultiIndex
    """The stations and components of the site at that time."""
    newest_reading: pd.Timestamp | None
    """When the last reading that it was trained on became known, in UTC. Format 1 does not say."""
    _view = trained_view

    @classmethod
    def train(cls, site: Site, name: str = "auto", *, seed: int = 0) -> TrainedModel:
        """Fit the named model on every row of the site, and calibrate it.

        Parameters
        ----------
        site
            The site.
        name
            A registered model, or a variant that the site file defines.
        seed
            Of the model's random draws.
        """
        registered_name, settings = site_settings(site, name)
        if known := [one for one in untrained(site, name).known_covariates if one not in site.foreseen]:
            raise ModelError(
                f"A live forecast has no future values of {', '.join(known)}. Give them in the site file, with "
                "known_ahead or [[covariate_forecasts]], or drop known_covariates."
            )
        return cls(
            name=name,
            registered_name=registered_name,
            settings={**shape_settings(site, seed), **settings},
            forecaster=CalibratedForecaster.fit(site, name, seed=seed),
            step=site.times.freqstr,
            horizon=site.horizon,
            columns=site.displacement.columns,
            newest_reading=_newest_reading(site),
        )

    @property
    def trained_until(self) -> pd.Timestamp:
        """The last grid row of its training, in UTC."""
        return self.forecaster.final.trained_until

    def check_fits(self, site: Site) -> None:
        """Refuse a site that this model was not made for, or an origin whose future it has seen.

        Parameters
        ----------
        site
            The site, as of the time to forecast from.
        """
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
        now, seen = site.times[-1], self.trained_until
        if now == seen and self.newest_reading is not None:  # the row may have been open, and held fewer readings
            now, seen = _newest_reading(site), self.newest_reading
        if now < seen:
            raise ModelError(
                f"The model was trained on readings up to {seen} UTC, so it has seen the future of {now} UTC. "
                "Forecast from a later time, or give the model's name to train it afresh."
            )


def _newest_reading(site: Site) -> pd.Timestamp:
    if not len(known := site.observations.known):
        raise ModelError(f"{site.name} has no reading up to {site.times[-1]} UTC.")
    return pd.Timestamp(known.max())
