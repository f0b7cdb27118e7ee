"""Bands for forecasts that know more, or less, of the coming covariates than those that calibrate them did."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from slopeplug.forecasting.intervals import calibration_origins, calibration_stride
from slopeplug.forecasting.pooling import is_large, pool_origins
from slopeplug.site import Site
from slopeplug.site.foresight import ahead, recorded
from slopeplug.spelling import iso_utc, listed

LATE_INTERVALS = 2
"""A forecast is late once it is this many times as old as the usual interval between issues."""
RANGE_MARGIN = 0.1
"""Coming values are unprecedented once they pass the record's range by this share of it."""


def deciding_origins(site: Site, origin: int) -> np.ndarray:
    """The origins whose forecasts decide the band at `origin`, ending with it."""
    if is_large(site):
        return pool_origins(origin, site.horizon)
    return calibration_origins(origin, site.horizon, calibration_stride(site.displacement.shape[1], site.horizon))


def untested_foresight(site: Site, known: Sequence[str], origins: np.ndarray) -> tuple[list[str], list[str]]:
    """The covariates whose coming values are known in a way that the calibration has not tested, and notes on all.

    That is at the last of `origins`, against the earlier ones.

    A plan's past is what turned out, so its errors are unknown. A forecast that is late, or shorter than usual,
    is worse than those before it. Errors made with either would give too narrow a band.
    """
    untested, notes, plans = [], [], []
    for name in known:
        reach, issued = _reach(site, name)[origins], name in site.covariate_forecasts
        late = _late_since(_issues(site, name), site.row_ends[-1]) if issued else None
        kind = "forecast" if issued else "plan"
        if not reach[-1]:
            notes.append(f"No {kind} of {name} reaches past the last readings: the forecast goes without one.")
        elif reach[-1] < site.horizon:
            notes.append(f"The {kind} of {name} covers only {reach[-1]} of the {site.horizon} steps ahead.")
        if late and reach[-1]:
            notes.append(f"The forecast of {name} is late: the newest by the last readings was issued at {late}.")
        if not issued or late or _short(reach):
            untested.append(name)
        if not issued and reach[-1]:
            plans.append(name)
        if _unprecedented(site, name):
            notes.append(
                f"The coming {name} goes beyond anything on record. The model has not seen how the slope answers "
                "that, so the movement may lie far outside its interval."
            )
    if plans:
        notes.append(
            f"The forecast takes the coming {listed(plans)} as given. How far those values may be off is unknown, so "
            "the interval and the track record come from forecasts made without them."
        )
    return untested, notes


def lacking_foresight(site: Site, known: Sequence[str], origins: np.ndarray) -> dict[tuple[str, ...], np.ndarray]:
    """The origins at which `untested_foresight` would name issued forecasts, by the covariates that it would name."""
    issued = {name: (_reach(site, name), _issues(site, name)) for name in known if name in site.covariate_forecasts}
    lacking: dict[tuple[str, ...], list[int]] = {}
    for origin in origins if issued else ():
        before, now = deciding_origins(site, origin), site.row_ends[origin]
        names = [name for name, (reach, issues) in issued.items() if _short(reach[before]) or _late_since(issues, now)]
        lacking.setdefault(tuple(names), []).append(origin)
    return {names: np.array(rows) for names, rows in lacking.items() if names}


def stretched(lower_mm: np.ndarray, upper_mm: np.ndarray, shift_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The band of a forecast without foresight, stretched to hold also the one with it, which lies `shift_mm` above."""
    return lower_mm + shift_mm.clip(max=0), upper_mm + shift_mm.clip(min=0)


def _reach(site: Site, name: str) -> np.ndarray:
    """The furthest lead at which each row knew the covariate."""
    return (np.isfinite(ahead(site, name, site.horizon)) * np.arange(1, site.horizon + 1)).max(axis=1)


def _unprecedented(site: Site, name: str) -> bool:
    """Whether a coming value lies well outside the record's range; for a total, also a sum over any run of rows."""
    past, coming = pd.Series(recorded(site, name)), pd.Series(ahead(site, name, site.horizon)[-1])
    for rows in range(1, site.horizon + 1) if name in site.totals else [1]:
        seen, expected = past.rolling(rows).sum(), coming.rolling(rows).sum()
        margin = RANGE_MARGIN * (seen.max() - seen.min())
        if expected.max() > seen.max() + margin or (name not in site.totals and expected.min() < seen.min() - margin):
            return True
    return False


def _short(reach: np.ndarray) -> bool:
    return bool(not reach[-1] or reach[-1] < np.quantile(reach, 0.1))


def _issues(site: Site, name: str) -> np.ndarray:
    return np.unique(site.covariate_forecasts[name].given.issued)


def _late_since(issues: np.ndarray, now: pd.Timestamp) -> str | None:
    """When the newest forecast by `now` was issued, if the next is overdue."""
    issues = issues[: issues.searchsorted(now.to_datetime64(), side="right")][-20:]
    late = len(issues) > 1 and now.to_datetime64() - issues[-1] > LATE_INTERVALS * np.median(np.diff(issues))
    return iso_utc(pd.Timestamp(issues[-1])) if late else None
