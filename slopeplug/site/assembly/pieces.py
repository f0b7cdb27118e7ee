"""From one table of displacement to each station's rows of it, in millimetres or Earth-centred metres."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from slopeplug.errors import SiteError
from slopeplug.site import limits
from slopeplug.site.assembly.layout import ECEF, GEODETIC, PROJECTED, Channel, Columns, find_channels
from slopeplug.site.assembly.merging import Batch
from slopeplug.site.assembly.positions import NOT_A_PLACE, earth_centred, is_place, on_earth
from slopeplug.site.faults import ALWAYS, LoadLog
from slopeplug.site.measurements import has_value
from slopeplug.site.parsing.files import PLAIN
from slopeplug.site.parsing.headings import MM_PER_UNIT, length_unit, odd_unit, split_unit, tidy
from slopeplug.site.parsing.reader import Location
from slopeplug.site.parsing.records import Records
from slopeplug.site.settings import DisplacementSource

INTERLEAVING_ROWS = 5000
MISSED_SHOTS = "missed shots, written as zeros, were taken as no reading."
NOT_ON_EARTH = (
    "this is not a position on the Earth. x, y, z are Earth-centred metres; for a site grid, map easting, northing "
    "and elevation."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Piece(Batch):
    source: DisplacementSource
    station: str
    turn: int
    axes: tuple[str, ...]
    """Those of `values`: Earth-centred metres for x, y, z, and otherwise millimetres."""
    location: Location | None
    height_datums: tuple[tuple[np.datetime64, str], ...]
    """Each height datum, with the time from which it is used."""


class Mention(NamedTuple):
    """A station that a heading, a path, a row or the site file names, whether or not it has readings."""

    station: str
    source: DisplacementSource
    axes: tuple[str, ...] = ()
    since: np.datetime64 = ALWAYS


@dataclass
class PieceReader:
    """Gathers the pieces of a site's tables of displacement, and the stations that those mention."""

    log: LoadLog
    pieces: list[Piece] = field(default_factory=list)
    mentions: list[Mention] = field(default_factory=list)

    def lose(self, source: DisplacementSource, error: Exception, named_by_path: str | None) -> None:
        """Log a table that cannot be read. Its stations stay, if the site file or the path names them."""
        if source.stations:
            lost = [Mention(tidy(name), source, tuple(maps[0])) for name, maps in source.stations.items() if maps]
        else:
            name = source.station or named_by_path
            lost = [Mention(tidy(name), source, tuple(source.columns))] if name else []
        self.mentions += lost
        self.log.fault(error, [mention.station for mention in lost], hides_stations=not lost)

    def read(self, records: Records, source: DisplacementSource, named_by_path: str | None, shared: bool) -> None:
        """Split one table into its stations' readings. A `shared` file is a source of covariates too."""
        whole = source.station or named_by_path or records.table.station
        whole = whole or (records.file.sheet if source.sheet == "*" else None) or records.file.path.stem
        channels = find_channels(records, source)
        used = {heading for channel in channels for heading in channel.columns.values()}
        if records.format == PLAIN and not (source.columns or source.stations or shared):
            unused = [heading for heading in (*records.value_columns, *records.word_columns) if heading not in used]
            if unused:
                records.note(f"not read as movement: {records.listing(unused)}.")
        by_row = not channels[0].station and bool(records.station_column)
        records.owners.by_row = by_row and not source.station
        records.owners.by_heading = {h: tidy(c.station or whole) for c in channels for h in c.columns.values()}
        if by_row and records.first_known is None and not self.log.strict:
            raise records.file.error("it has no rows of readings. Restore it, or remove it from the site.")
        taken, location = np.zeros(len(records.times), bool), records.table.location
        for channel in channels:
            axes = ECEF if tuple(channel.columns) == GEODETIC else tuple(channel.columns)
            since = ALWAYS if channel.station or source.station or records.first_known is None else records.first_known
            if not by_row:
                self.mentions.append(Mention(tidy(channel.station or whole), source, axes, since))
            try:
                values = _values(records, source, channel)
            except SiteError as error:
                if not channel.station:
                    raise
                self.log.fault(error, [tidy(channel.station)])
                continue
            read = has_value(values)
            if records.format == PLAIN and not (channel.station or by_row or source.station):
                _refuse_interleaved(records, values, used)
            everything = [(channel.station or whole, np.arange(len(read)))]
            for station, rows in _rows_by_station(records, source, read) if by_row else everything:
                if by_row:
                    self.mentions.append(Mention(tidy(station), source, axes, records.known[rows].min()))
                rows = rows[read[rows]]
                if not len(rows) or (channel.station is None and taken[rows].any()):
                    continue  # a resultant beside the three axes
                taken[rows] = True
                self.pieces.append(
                    Piece(
                        records.times[rows],
                        records.known[rows],
                        values.take(rows, axis=0),
                        records.lines[rows],
                        str(records.file),
                        source=source,
                        zone=records.zone,
                        repeats=records.repeats,
                        station=tidy(station),
                        turn=channel.turn,
                        axes=axes,
                        location=location.get(station) if isinstance(location, Mapping) else location,
                        height_datums=_height_datums(records, rows),
                    )
                )


def _height_datums(records: Records, rows: np.ndarray) -> tuple[tuple[np.datetime64, str], ...]:
    if records.table.height_datums is None:
        return ()
    names = records.table.height_datums.reindex(records.lines[rows]).set_axis(rows).dropna()
    return tuple((records.times[row], name) for row, name in names[names != names.shift()].items())


def _refuse_interleaved(records: Records, values: np.ndarray, used: set[str]) -> None:
    """Rows that jump about, but run smoothly once grouped by some column, are of several stations."""
    order = np.argsort(records.times, kind="stable")[:INTERLEAVING_ROWS]
    sample = pd.DataFrame(values[order])
    for heading in (*records.word_columns, *records.value_columns):
        labels = records.rows[heading].to_numpy()[order]
        if heading in used or 2 * len(pd.unique(labels)) > len(labels):
            continue
        within = sample.groupby(labels).diff().abs().median()
        if ((within < sample.diff().abs().median() / 10) & (within > 0)).any():
            raise records.file.error(
                f"its rows seem to be of several stations, named in the column {heading!r}. If so, give this source "
                f"station_column = {heading!r}; if it is one station, name it with 'station'."
            )


def _rows_by_station(
    records: Records, source: DisplacementSource, read: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    """Each station that the station column names, with its rows."""
    codes, names = records.labels(records.station_column or "")
    limits.check_stations(len(names), records.file)
    if source.station and (count := len(np.unique(codes[read]))) > 1:
        raise records.file.error(
            f"it holds {count} stations, so 'station' cannot name it. To take one of them, use "
            f"keep = {{ {records.station_column!r} = {source.station!r} }}."
        )
    order = np.argsort(codes.astype(np.min_scalar_type(len(names))), kind="stable")
    for name, rows in zip(names, np.split(order, np.bincount(codes).cumsum()), strict=False):
        if name:
            yield source.station or name, rows
        else:
            records.flag(rows[read[rows]], lambda _: "this row has a reading but no station.")


def _values(records: Records, source: DisplacementSource, channel: Channel) -> np.ndarray:
    if channel.problem:
        raise channel.problem
    columns: Columns = channel.columns
    axes = tuple(columns)
    values = np.column_stack([records.numbers(heading) for heading in columns.values()])
    if axes in (PROJECTED, GEODETIC, ECEF):
        missed = (values[:, : 3 if axes == PROJECTED else 2] == 0).all(axis=1)
        records.note_rows(np.flatnonzero(missed), lambda counted: f"{counted.sum():,} {MISSED_SHOTS}")
        values[missed | np.isnan(values).any(axis=1)] = np.nan
    for at, heading in enumerate(columns.values()):
        if axes not in (GEODETIC, ECEF):
            values[:, at] *= _mm_per_unit(records, heading, source.unit)
        elif axes == ECEF or at == 2:
            values[:, at] *= _mm_per_unit(records, heading, source.unit, usual="m") / 1000
    if axes in (GEODETIC, ECEF):
        wrong = has_value(values) & ~(is_place(values) if axes == GEODETIC else on_earth(values))
        reason = NOT_A_PLACE if axes == GEODETIC else NOT_ON_EARTH
        records.flag(np.flatnonzero(wrong), lambda row: reason.format(*values[row]), columns[axes[0]])
        values[wrong] = np.nan
    return earth_centred(values) if axes == GEODETIC else values


def _mm_per_unit(records: Records, heading: str, declared: str | None, usual: str | None = None) -> float | np.ndarray:
    """For the whole column or, if another column gives each row's unit, for each row."""

    def problem(unit: str | None) -> str | None:
        if unit is None:
            return (
                f'the unit of {heading!r} is not stated as a length. Give this source unit = "mm", or '
                f"whichever of {', '.join(MM_PER_UNIT)} it is."
            )
        return (
            None
            if declared in (None, unit)
            else f"{heading!r} is in {unit}, but the site file says unit = {declared!r}."
        )

    if odd := odd_unit(heading):
        raise records.file.error(f"{heading!r} is in {odd}. Movement must be in one of {', '.join(MM_PER_UNIT)}.")
    stated = split_unit(heading)[1]
    if stated or not (column := records.with_role("unit")):
        unit = stated or declared or usual
        if message := problem(unit):
            raise records.file.error(message)
        return MM_PER_UNIT[unit or ""]
    codes, names = records.labels(column)
    units = [length_unit(name) if name else declared for name in names]
    scales = np.array([np.nan if problem(unit) else MM_PER_UNIT[unit or ""] for unit in units])[codes]
    wrong = np.flatnonzero(np.isnan(scales) & records.rows[heading].notna().to_numpy())
    records.flag(wrong, lambda row: problem(units[codes[row]]) or "", heading)
    return scales
