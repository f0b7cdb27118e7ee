"""Bringing the tables that a `Site` is given into its one layout, or saying why they do not fit."""

from __future__ import annotations

from collections.abc import Collection
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from slopeplug.errors import SiteError
from slopeplug.site import limits
from slopeplug.site.columns import LEVELS, StationColumns
from slopeplug.site.measurements import MOST_LATER_ROWS
from slopeplug.site.parsing.clock import zone_name
from slopeplug.site.parsing.frames import axis_level
from slopeplug.site.parsing.headings import ONE_AXIS, THREE_AXES, axis_of, split_unit, station_and_role
from slopeplug.spelling import listed

if TYPE_CHECKING:
    from slopeplug.site.site import Site

MEND = "Site.from_dataframe puts any table of readings on a grid."
AXIS_ORDER = {axis: at for at, axis in enumerate((*THREE_AXES, *ONE_AXIS))}
FEWEST_NEIGHBOURS = 0.1
"""The share of rows that must lie one step apart, lest jitter be taken for a very short step."""


def checked_fields(site: Site, *, tables: bool, replaced: bool) -> dict[str, Any]:
    """The site's fields, put in order. Its `tables` are looked at only if they are new.

    In a site that `replaced` another, totals, units and coordinates simply follow the tables.
    """
    for name in ("lookback", "horizon"):
        if not isinstance(value := getattr(site, name), Integral) or value < 1:
            raise SiteError(f"The {name} must be a whole number of steps, at least 1, and is {value!r}.")
    if len(site.split) != 2 or not 0 < site.split[0] <= site.split[1] <= 1:
        raise SiteError(f"The split must be two rising fractions, as in (0.7, 0.85), and is {site.split!r}.")
    totals = (site.totals,) if isinstance(site.totals, str) else tuple(site.totals)
    fields: dict[str, Any] = {"timezone": zone_name(str(site.timezone))}
    displacement, weather = site.displacement, site.weather
    if tables:
        displacement = checked_displacement(displacement, site.name)
        weather, later = checked_weather(weather, displacement.index, totals)
        fields |= {"displacement": displacement, "weather": weather}
        if later is not None:
            fields["later_weather"] = later
        if site.raw is not None:
            raw = checked_displacement(site.raw, site.name, "raw displacement")
            fits = raw.index.equals(displacement.index) and raw.columns.equals(displacement.columns)
            fields["raw"] = raw if fits else raw.reindex_like(displacement)
    if (lacking := [name for name in totals if name not in weather.columns]) and not (replaced and tables):
        raise SiteError(f"The total {lacking[0]!r} is not among the weather's columns: {listed(weather) or 'none'}.")
    fields["totals"] = tuple(name for name in totals if name not in lacking)
    known = (site.known_ahead,) if isinstance(site.known_ahead, str) else tuple(site.known_ahead)
    if (lacking := [name for name in known if name not in weather.columns]) and not (replaced and tables):
        raise SiteError(f"known_ahead names {lacking[0]!r}, and the weather has: {listed(weather) or 'no columns'}.")
    fields["known_ahead"] = tuple(name for name in known if name not in lacking)
    fields["units"] = {name: unit for name, unit in site.units.items() if name in weather.columns}
    stations = StationColumns(displacement.columns).names
    if site.coordinates is not None:
        fields["coordinates"] = checked_coordinates(site.coordinates, stations, not replaced)
    if site.geographic is not None:
        fields["geographic"] = site.geographic.reindex(stations)
    return fields


def checked_displacement(table: pd.DataFrame, site_name: str, what: str = "displacement") -> pd.DataFrame:
    """The table in order of time on a regular index in UTC, with station-major columns. It is not copied if it is."""
    table = _floats(_in_time(table, what), what)
    if not table.shape[1]:
        raise SiteError(f"The {what} has no columns.")
    if table.index.freq is None:
        table = table.reindex(_regular(table.index, table.shape[1], what))
    if _in_order(table.columns):
        return table
    given = _pairs(table.columns, site_name, what)
    first = {station: at for at, station in enumerate(dict.fromkeys(station for station, _ in given))}
    if len(set(given)) < len(given):
        station, component = next(pair for pair in given if given.count(pair) > 1)
        raise SiteError(f"The {what} has two columns for {station} {component}. Keep one.")
    order = sorted(
        range(len(given)), key=lambda at: (first[given[at][0]], AXIS_ORDER.get(given[at][1], len(AXIS_ORDER)))
    )
    pairs = [given[at] for at in order]
    if list(table.columns.names) == LEVELS and pairs == list(table.columns):
        return table
    return table.iloc[:, order].set_axis(pd.MultiIndex.from_tuples(pairs, names=LEVELS), axis="columns")


def _in_order(columns: pd.Index) -> bool:
    """Whether the columns are station-major already, with the usual components, each once and in order."""
    if list(columns.names) != LEVELS or columns.levels[0].inferred_type != "string":
        return False
    stations, axes = columns.codes
    if min(stations.min(), axes.min()) < 0:
        return False
    ranks = np.array([AXIS_ORDER.get(axis, -1) for axis in columns.levels[1]])[axes]
    new = np.diff(stations) != 0
    return bool(ranks.min() >= 0 and (new | (np.diff(ranks) > 0)).all() and new.sum() + 1 == len(np.unique(stations)))


def checked_weather(
    table: pd.DataFrame | pd.Series | None, times: pd.DatetimeIndex, totals: Collection[str]
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The weather on `times`, and on the rows after them if it had to be placed.

    A value goes to the first row at or after it; one a day at midnight, beside shorter steps, to the end of its day.
    """
    table = table.to_frame() if isinstance(table, pd.Series) else table
    if table is None or (isinstance(table, pd.DataFrame) and not table.shape[1]):
        fits = table is not None and table.index.equals(times) and table.index.freq == times.freq
        return table if fits else pd.DataFrame(index=times), None
    table = _floats(_in_time(table, "weather"), "weather")
    if table.columns.nlevels > 1 or table.columns.has_duplicates:
        raise SiteError("Each column of the weather needs one name of its own.")
    if not all(isinstance(name, str) for name in table.columns):
        table = table.rename(columns=str)
    if table.index.equals(times):
        return table if table.index.freq == times.freq else table.set_axis(times), None
    if not len(times) or not len(table):
        return table.reindex(times), None
    known = table.index
    if times[0] + times.freq - times[0] < pd.Timedelta(days=1) and known.is_normalized:
        known = known + pd.Timedelta(days=1)
    if known[0] > times[-1] or known[-1] <= times[0] - times.freq:
        raise SiteError(
            f"The weather runs from {table.index[0]} to {table.index[-1]}, and the displacement from {times[0]} to "
            f"{times[-1]}. They must overlap."
        )
    grid = _until(times, known[-1])
    rows = grid.searchsorted(known)
    inside = (known > times[0] - times.freq) & (rows < len(grid))
    groups = table[inside].groupby(rows[inside])
    placed = groups.mean().assign(**{name: groups[name].sum(min_count=1) for name in totals if name in table})
    count = max(len(times), rows[inside].max(initial=0) + 1)
    placed = placed.reindex(range(count)).set_axis(grid[:count])
    return placed.iloc[: len(times)], placed.iloc[len(times) :]


def checked_coordinates(table: pd.DataFrame, stations: pd.Index, must_match: bool) -> pd.DataFrame:
    """The columns x, y and z, with a row for each station in the site's order."""
    if not isinstance(table, pd.DataFrame) or not {"x", "y", "z"} <= set(table.columns):
        raise SiteError(
            "The coordinates need the columns x, y and z: east, north and up in metres. Site.from_dataframe also "
            "takes eastings and northings, or latitudes and longitudes."
        )
    if table.index.equals(stations) and list(table.columns) == ["x", "y", "z"]:
        return table
    table = (table.set_index("station") if "station" in table else table).rename(index=str)
    if table.index.has_duplicates:
        raise SiteError(f"The coordinates list {table.index[table.index.duplicated()][0]} twice. Keep one row.")
    if must_match and not table.index.isin(stations).any():
        raise SiteError(f"The coordinates' index must name the stations: {listed(stations)}.")
    return _floats(table[["x", "y", "z"]], "coordinates").reindex(stations)


def _until(times: pd.DatetimeIndex, end: pd.Timestamp) -> pd.DatetimeIndex:
    """`times`, carried on towards `end`."""
    rows = min((end - times[-1]) // (times[-1] + times.freq - times[-1]) + 2, MOST_LATER_ROWS)
    periods = len(times) + max(0, int(1.2 * rows))
    return pd.date_range(times[0], periods=periods, freq=times.freq, name=times.name, unit=times.unit)


def _in_time(table: pd.DataFrame, what: str) -> pd.DataFrame:
    """The table with a rising index of times in UTC."""
    if not isinstance(table, pd.DataFrame):
        raise SiteError(f"The {what} must be a pandas DataFrame, and is a {type(table).__name__}.")
    if isinstance(table.index, pd.PeriodIndex):
        table = table.to_timestamp()
    if not isinstance(table.index, pd.DatetimeIndex):
        raise SiteError(f"The index of the {what} must hold times, and holds {table.index.dtype}. {MEND}")
    if table.index.tz is not None:
        table = table.set_axis(pd.DatetimeIndex(table.index.tz_convert(None), freq=None))
    if table.index.freq is not None and table.index.freq.n > 0:
        return table
    if table.index.hasnans:
        raise SiteError(f"Row {table.index.isna().argmax()} of the {what} has no time.")
    if table.index.has_duplicates:
        raise SiteError(f"The {what} has {table.index[table.index.duplicated()][0]} twice. {MEND}")
    table = table.sort_index()
    return table.set_axis(pd.DatetimeIndex(table.index, freq=None))


def _regular(times: pd.DatetimeIndex, columns: int, what: str) -> pd.DatetimeIndex:
    """The grid that holds all of these times, at the shortest interval between two of them."""
    if len(times) < 2:
        raise SiteError(f"The {what} needs two rows, or an index with a freq.")
    months, interval = np.diff(times.year * 12 + times.month).min(), (times[1:] - times[:-1]).min()
    steps = [f"{months}MS", f"{months}ME"] if months else []
    limits.check_grid((times[-1] - times[0]) // interval, columns, f"from {times[0]} to {times[-1]}")
    for step in (*steps, f"{interval.days}D" if interval.days and not interval.seconds else interval):
        grid = pd.date_range(times[0], times[-1], freq=step, name=times.name, unit=times.unit)
        rows = grid.get_indexer(times)
        if (rows >= 0).all() and (np.diff(rows) == 1).mean() >= FEWEST_NEIGHBOURS:
            return grid
    raise SiteError(f"The times of the {what} are not on one regular step. {MEND}")


def _floats(table: pd.DataFrame, what: str) -> pd.DataFrame:
    """The table as float64, with NaN for an infinite value."""
    if (table.dtypes != np.dtype(float)).any():
        for name, column in table.infer_objects().items():
            if not pd.api.types.is_numeric_dtype(column) and column.notna().any():
                raise SiteError(f"The column {name!r} of the {what} holds {column.dtype}, not numbers. {MEND}")
        table = table.astype(float)
    infinite = np.isinf(table.to_numpy())
    return table.mask(infinite) if infinite.any() else table


def _pairs(columns: pd.Index, site_name: str, what: str) -> list[tuple[str, str]]:
    """Each column's station and component."""
    if columns.nlevels > 2:
        raise SiteError(f"The columns of the {what} have {columns.nlevels} levels. Give them station and component.")
    if columns.nlevels == 2:
        level = axis_level(columns)
        pairs = [(str(pair[1 - level]), str(pair[level])) for pair in columns]
    elif all(axis_of(str(name)) in AXIS_ORDER for name in columns):
        pairs = [(site_name, str(name)) for name in columns]
    else:
        split = [station_and_role(str(name)) for name in columns]
        axes = all(pair and pair[1] in AXIS_ORDER for pair in split)
        pairs = list(filter(None, split)) if axes else [(str(name), ONE_AXIS[0]) for name in columns]
    spelling = {}
    for component in {component for _, component in pairs}:
        spelling[component] = axis if (axis := axis_of(component)) in AXIS_ORDER else component
    for heading in spelling if columns.nlevels == 2 else map(str, columns):
        if split_unit(heading)[1] not in (None, "mm"):
            raise SiteError(f"The {what} must be in mm, and {heading!r} is not. Site.from_dataframe converts units.")
    return [(station, spelling[component] or component) for station, component in pairs]
