"""Which stations a researcher's own series hold, and where those stand. Names are read as a file's headings are."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pymap3d
from darts import TimeSeries

from slopeplug.site.parsing.headings import MM_PER_UNIT, role, split_unit, station_and_role

AXES = (("x", "east", "easting", "longitude"), ("y", "north", "northing", "latitude"), ("z", "up", "elevation"))
AXIS_OF = {name: number for number, names in enumerate(AXES) for name in names}


def network_columns(series: Sequence[TimeSeries], fitted: Sequence[str]) -> list[list[str]]:
    """Each series' components as a network names them, "UTK1/north", for a model fitted on the stations `fitted`.

    A series of bare axes is one station. Several such that overlap in time and have no names go by position.
    """
    together = len(series) > 1 and max(one.start_time() for one in series) <= min(one.end_time() for one in series)
    alike = together and len(fitted) != 1 and len({tuple(one.components) for one in series}) == 1
    found = []
    for number, one in enumerate(series, start=1):
        names, labels = list(one.components), _labels(one)
        fields = {**labels.loc[:, labels.nunique() == 1].iloc[0], **(one.metadata or {})}
        station = next((str(value) for name, value in fields.items() if role(str(name)) == "station"), "")
        if (len(names) == 1 and "/" not in names[0] and (station or alike)) or all(role(n) in AXIS_OF for n in names):
            station = fitted[0] if len(fitted) == 1 else station or f"{number} of {len(series)}" * together or "station"
            names = [f"{station}/{name}" for name in names]
        parts = {name: pair for name in names if "/" not in name and (pair := station_and_role(name))}
        axes = Counter(owner for owner, _ in set(parts.values()))
        found.append(["/".join(parts[n]) if n in parts and axes[parts[n][0]] > 1 else n for n in names])
    return found


def coordinates_m(series: Sequence[TimeSeries]) -> np.ndarray | None:
    """Local east, north and up of the series' components, (3, column), from their static covariates."""
    labels = pd.concat(map(_labels, series)).select_dtypes("number")
    places, roles = np.full((3, len(labels)), np.nan), {name: role(str(name)) for name in labels}
    for name in (name for name in labels if roles[name] in AXIS_OF):
        places[AXIS_OF[str(roles[name])]] = labels[name] * MM_PER_UNIT[split_unit(str(name))[1] or "m"] / 1000
    x, y, z = places
    if not (placed := np.isfinite(x + y)).any():
        if len(roles) > 1 and labels.notna().any(axis=None):
            warnings.warn(f"No station coordinates among {list(labels)}. Name them x, y and z.", stacklevel=2)
        return None
    degrees = "longitude" in roles.values()
    if not degrees and 0 < np.ptp(places[:2, placed], axis=1).max() < 1 < np.abs(places[:2, placed]).max() <= 360:
        warnings.warn("The station coordinates span less than 1, so they are read as degrees.", stacklevel=2)
        x, y, degrees = *((y, x) if np.nanmax(np.abs(y)) > 90 else (x, y)), True
    return np.array([*pymap3d.geodetic2enu(y, x, 0, y[placed][0], x[placed][0], 0)[:2], z]) if degrees else places


def _labels(series: TimeSeries) -> pd.DataFrame:
    """The static covariates, a row a component."""
    labels = pd.DataFrame(index=[0]) if series.static_covariates is None else series.static_covariates
    return labels.iloc[np.arange(series.width) % len(labels)]
