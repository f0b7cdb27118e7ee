"""Out-of-sample forecasts, from which the intervals of a backtest and of a live forecast alike are calibrated."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from slopeplug.forecasting.columns import take
from slopeplug.forecasting.failing import FailureCurves
from slopeplug.forecasting.forecaster import SiteForecaster
from slopeplug.forecasting.intervals import LEAN, calibration_origins, median_of
from slopeplug.site import Site

FEWEST_ROWS = 8


@dataclass(frozen=True, eq=False)
class CalibratedForecaster:
    """A fitted model, and a copy that was fitted without the latest rows.

    Errors on its own training rows would flatter a model. So from the origins before its training ended, the copy
    forecasts in its place. The copy is kept, and not its forecasts, so nothing grows with origins or stations.
    """

    final: SiteForecaster
    calibration: SiteForecaster | RecordedForecasts | None = None
    """None if half of the record was too little to train on."""

    @classmethod
    def fit(cls, site: Site, model: Any, *, validate_from: int | None = None, **options: Any) -> CalibratedForecaster:
        """Fit twice, as `SiteForecaster.fit` does. The copy keeps at least half of the record."""
        final, last = SiteForecaster.fit(site, model, validate_from=validate_from, **options), len(site.times) - 1
        first = max(calibration_origins(last, site.horizon)[0], last // 2, FEWEST_ROWS - 1)
        if first < last:
            split = validate_from if validate_from and validate_from + site.horizon <= first else None
            with contextlib.suppress(ValueError):
                return cls(final, SiteForecaster.fit(site.head(first + 1), model, validate_from=split, **options))
        return cls(final)

    def forecast(self, site: Site, origins: np.ndarray, failures: FailureCurves | None = None) -> np.ndarray:
        """Forecasts in mm from these rising rows, (origin, lead, column). NaN where both fits have seen the future."""
        return median_of(self.quantiles(site, origins, failures))

    def quantiles(self, site: Site, origins: np.ndarray, failures: FailureCurves | None = None) -> np.ndarray:
        """As `forecast`, with the `failures` and the last axis of `SiteForecaster.quantiles`."""
        if failures is None and self.final.find_failures and len(origins):
            failures = self.final.find_failures(site, origins)
        times = site.times[origins]
        end = times.searchsorted(self.final.trained_until)
        start = end if self.calibration is None else times[:end].searchsorted(self.calibration.trained_until)
        forecasts_mm = np.full(
            (len(origins), site.horizon, site.displacement.shape[1], self.final.quantile_count), np.nan
        )
        for forecaster, span in ((self.calibration, slice(start, end)), (self.final, slice(end, None))):
            if forecaster is not None and len(origins[span]):
                forecasts_mm[span] = forecaster.quantiles(site, origins[span], failures)
        return forecasts_mm

    @property
    def lean(self) -> float:
        """How far its bands may lean. A folder of format 1 keeps the symmetric ones that it has always given."""
        return 0.0 if isinstance(self.calibration, RecordedForecasts) else LEAN

    def rescale(self, site: Site) -> None:
        for forecaster in (self.final, self.calibration):
            if isinstance(forecaster, SiteForecaster):
                forecaster.rescale(site)


@dataclass(frozen=True, eq=False)
class RecordedForecasts:
    """What a folder of format 1 holds in place of the copy: its forecast movement, (origin, lead, column)."""

    moves_mm: np.ndarray
    times: pd.DatetimeIndex
    columns: pd.MultiIndex

    @property
    def trained_until(self) -> pd.Timestamp:
        return self.times[0]

    def quantiles(self, site: Site, origins: np.ndarray, failures: FailureCurves | None = None) -> np.ndarray:
        moves_mm = take(self.moves_mm, self.columns.get_indexer(site.displacement.columns), axis=-1)
        held_mm = site.displacement.ffill().to_numpy()[origins, None]
        return (held_mm + take(moves_mm, self.times.get_indexer(site.times[origins])))[..., None]
