"""Whether a live forecast knows its covariates' future as the forecasts that calibrate it did."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from slopeplug.site import Site
from slopeplug.site.foresight import ahead
from slopeplug.spelling import iso_utc, listed

LATE_INTERVALS = 2
"""A forecast is late once it is this many times as old as the usual interval between issues."""


def untested_foresight(site: Site, known: Sequence[str], origins: np.ndarray) -> tuple[list[str], list[str]]:
    """The covariates whose foresight at the last of `origins` has no like at the earlier ones, and notes on all.

    A plan's past is what turned out, so its errors are unknown. A forecast that is late, or shorter than usual,
    is worse than those before it. Errors made with either would give too narrow a band.
    """
    untested, notes, plans = [], [], []
    for name in known:
        reach = (np.isfinite(ahead(site, name, site.horizon)[origins]) * np.arange(1, site.horizon + 1)).max(axis=1)
        issued, late = name in site.covariate_forecasts, _late_since(site, name)
        kind = "forecast" if issued else "plan"
        if not reach[-1]:
            notes.append(f"No {kind} of {name} reaches past the last readings: the forecast goes without one.")
        elif reach[-1] < site.horizon:
            notes.append(f"The {kind} of {name} covers only {reach[-1]} of the {site.horizon} steps ahead.")
        if late and reach[-1]:
            notes.append(f"The forecast of {name} is late: the newest by the last readings was issued at {late}.")
        if not issued or late or not reach[-1] or reach[-1] < np.quantile(reach, 0.1):
            untested.append(name)
        plans += [name] * bool(not issued and reach[-1])
    if plans:
        notes.append(
            f"The forecast takes the coming {listed(plans)} as given. How far those values may be off is unknown, so "
            "the interval and the track record come from forecasts made without them."
        )
    return untested, notes


def _late_since(site: Site, name: str) -> str | None:
    """When the newest forecast by the last row was issued, if the next is overdue."""
    if name not in site.covariate_forecasts:
        return None
    now = site.row_ends[-1]
    issues = np.unique(site.covariate_forecasts[name].issued_by(now).given.issued)[-20:]
    late = len(issues) > 1 and now.to_datetime64() - issues[-1] > LATE_INTERVALS * np.median(np.diff(issues))
    return iso_utc(pd.Timestamp(issues[-1])) if late else None
