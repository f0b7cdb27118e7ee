"""A site's tables as Darts series. Darts is slow to import, so that waits until a series is asked for."""

from __future__ import annotations

from collections import OrderedDict
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from slopeplug.site.foresight import Issues, ahead, coming_stamps, recorded

if TYPE_CHECKING:
    from darts import TimeSeries

    from slopeplug.site.site import Site

INSTANT = "datetime64[us]"


class SiteMetadata(dict[str, Any]):
    """A series' metadata that also holds its site, with the events and the readings between rows that a grid lacks.

    Darts passes it on to every slice of the series. A pickle or JSON keeps the entries alone.
    """

    site: Site | None = None

    @classmethod
    def of(cls, site: Site | None, **entries: Any) -> Self:
        metadata = cls(entries)
        metadata.site = site
        return metadata

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.of(self.site, **self)

    def __reduce__(self) -> tuple[Any, ...]:
        return OrderedDict, (list(self.items()),)  # unlike dict, a name that Darts' safe loading allows


def time_series(table: pd.DataFrame, **extras: Any) -> TimeSeries:
    """A table on the grid as a series, a component a column. `extras` are arguments of `TimeSeries`."""
    from darts import TimeSeries

    return TimeSeries(table.index, table.to_numpy(float), components=list(table.columns), **extras)


def station_series(site: Site, station: str) -> TimeSeries:
    """One station's components."""
    return time_series(site.readings(station), metadata=SiteMetadata.of(site, station=station, unit="mm"))


def network_series(site: Site) -> TimeSeries:
    """All stations in one series, with their coordinates as static covariates."""
    columns = site.displacement.columns
    names = [f"{station}/{component}" for station, component in columns]
    places = None
    if site.coordinates is not None:
        places = site.coordinates.reindex(columns.get_level_values("station")).set_axis(names)
    table = site.displacement.set_axis(names, axis="columns")
    return time_series(table, static_covariates=places, metadata=SiteMetadata.of(site, unit="mm"))


def future_series(site: Site) -> TimeSeries:
    """The foreseen covariates over the site's rows and one horizon more.

    A series has one value a time, whereas each origin knew another forecast of that time. So a forecast covariate holds
    the value that was known a whole horizon before, which no origin's model can use too early. Every issue travels
    in the metadata, as plain arrays that Darts can save, for `as_issued`.
    """
    stamps, horizon = coming_stamps(site, site.horizon), site.horizon
    columns, issued = {}, {}
    for name in site.foreseen:
        past, coming = recorded(site, name), ahead(site, name, horizon)
        if name not in site.covariate_forecasts:
            columns[name] = np.append(past, coming[-1])
            continue
        columns[name] = np.append(np.full(horizon, np.nan), coming[:, -1])
        issues = site.covariate_forecasts[name].gridded
        issued[name] = {
            "stamps": stamps.to_numpy(INSTANT),
            "offered": columns[name],
            "recorded": past,
            "row_ends": site.row_ends.to_numpy(INSTANT),
            **vars(issues),
        }
    return time_series(pd.DataFrame(columns, stamps), metadata={"totals": site.totals, "issued": issued})


def as_issued(future: TimeSeries, name: str, times: pd.Index, horizon: int) -> tuple[np.ndarray, np.ndarray] | None:
    """A covariate of `future_series` as recorded at these times, and as each of them expected it, (time, lead).

    None if the series carries no issues of it, or if its values have since been scaled or edited.
    """
    carried = (future.metadata or {}).get("issued", {}).get(name)
    if carried is None:
        return None
    stamps = pd.DatetimeIndex(carried["stamps"])
    given = stamps.get_indexer(future.time_index)
    if (given < 0).any() or not np.allclose(future[name].values().ravel(), carried["offered"][given], equal_nan=True):
        return None
    rows = stamps[: len(carried["recorded"])].get_indexer(times)
    issues = Issues(carried["issued"], carried["times"], carried["values"])
    coming = issues.newest(carried["stamps"], rows[:, None] + np.arange(1, horizon + 1), carried["row_ends"][rows])
    return np.where(rows < 0, np.nan, carried["recorded"][rows]), np.where(rows[:, None] < 0, np.nan, coming)
