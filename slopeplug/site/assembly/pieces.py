"""From one table of displacement to each station's rows of it, in millimetres or Earth-centred metres."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from slopeplug.errors import SiteError
from slopeplug.site import limits
from slopeplug.site.assembly.layout import ECEF, GEODETIC, PROJECTED, Channel, Columns, find_channels
from slopeplug.site.assembly.points import holds_points, read_points
from slopeplug.site.assembly.positions import NOT_A_PLACE, earth_centred, is_place, on_earth
from slopeplug.site.assembly.series import Mention, Piece, Points, mm_per_unit
from slopeplug.site.faults import ALWAYS, LoadLog
from slopeplug.site.measurements import has_value
from slopeplug.site.parsing.files import PLAIN
from slopeplug.site.parsing.headings import ONE_AXIS, tidy
from slopeplug.site.parsing.records import TableRecords
from slopeplug.site.sources import DisplacementSource

LEAST_POINT_COVER = 0.25
INTERLEAVING_ROWS = 5000
MISSED_SHOTS = "missed shots, written as zeros, were taken as no reading."
NO_ROWS = "it has no rows of readings. Restore it, or remove it from the site."
NOT_ON_EARTH = (
    "this is not a position on the Earth. x, y, z are Earth-centred metres; for a site grid, map easting, northing "
    "and elevation."
)


@dataclass
class PieceReader:
    """Gathers the pieces of a site's tables of displacement, and the stations that those mention."""

    log: LoadLog
    shared: Collection[str] = ()
    """The files that are sources of covariates too."""
    pieces: list[Piece] = field(default_factory=list)
    mentions: list[Mention] = field(default_factory=list)
    total_station: tuple[float, float] | None = None
    poor_points: set[str] = field(default_factory=set)
    """The points that were left out of some table for their quality."""
    unnamed_poor_points: int = 0
    """How many more the readers themselves left out."""

    def unwatched_points(self, stations: Collection[str]) -> int:
        """How many points were left out for their quality, and are not among the site's `stations`."""
        return len(self.poor_points.difference(stations) if self.poor_points else ()) + self.unnamed_poor_points

    def lose(self, source: DisplacementSource, error: Exception, named_by_path: str | None) -> None:
        """Log a table that cannot be read. Its stations stay, if the site file or the path names them."""
        if source.stations:
            lost = [Mention(tidy(name), source, tuple(maps[0])) for name, maps in source.stations.items() if maps]
        else:
            name = source.station or named_by_path
            lost = [Mention(tidy(name), source, tuple(source.columns))] if name else []
        self.mentions += lost
        self.log.fault(error, [mention.station for mention in lost], hides_stations=not lost)

    def read(
        self, records: TableRecords, source: DisplacementSource, named_by_path: str | None, latest: np.datetime64 | None
    ) -> None:
        """Read one table, up to the time `latest`."""
        if holds_points(records):
            points, damaged, poor = read_points(records, source, source.station or named_by_path, latest)
            if not (len(points.names) or self.log.strict):
                raise records.file.error(NO_ROWS)
            self.pieces += [points] * bool(len(points.times))
            self.mentions += [Mention(name, source, ONE_AXIS) for name in damaged]
            self.poor_points.update(poor)
            self.unnamed_poor_points += records.table.poor_points
            return
        if source.area or source.at_least or source.at_most:
            raise records.file.error(
                "area, at_least and at_most are for a table with a row a point and a column a date. Use 'keep' here."
            )
        records.place_in_time(latest)
        self.total_station = self.total_station or (records.table.total_station if len(records.times) else None)
        self._read_stations(records, source, named_by_path)

    def _read_stations(self, records: TableRecords, source: DisplacementSource, named_by_path: str | None) -> None:
        """Split a table with a row a time into its stations' readings."""
        sole_name = source.station or named_by_path or records.table.station
        sole_name = sole_name or (records.file.sheet if source.sheet == "*" else None) or records.file.path.stem
        channels = find_channels(records, source)
        used = {heading for channel in channels for heading in channel.columns.values()}
        if records.format == PLAIN and not (source.columns or source.stations or source.file in self.shared):
            unused = [heading for heading in (*records.value_columns, *records.word_columns) if heading not in used]
            if unused:
                records.note(f"not read as movement: {records.listing(unused)}.")
        limits.check_stations(len(channels), records.file)
        by_row = not channels[0].station and bool(records.station_column)
        records.owners.by_row = by_row and not source.station
        records.owners.by_heading = {h: tidy(c.station or sole_name) for c in channels for h in c.columns.values()}
        if by_row:
            self._read_long(records, source, channels)
            return
        for channel in channels:
            station = tidy(channel.station or sole_name)
            declared = channel.station or source.station
            since = ALWAYS if declared or records.first_known is None else records.first_known
            self.mentions.append(Mention(station, source, _axes(channel), since))
            try:
                table = _whole_table(records, source, channel)
            except SiteError as error:
                if not channel.station:
                    raise
                self.log.fault(error, [station])
                continue
            if records.format == PLAIN and not declared:
                _refuse_interleaved(records, table.sure_values, used)
            self._add(records, table, channel.station or sole_name, np.flatnonzero(has_value(table.values)))

    def _read_long(self, records: TableRecords, source: DisplacementSource, channels: list[Channel]) -> None:
        """A station that has three axes does not also take the one axis beside them, which is their resultant."""
        if records.first_known is None and not self.log.strict:
            raise records.file.error(NO_ROWS)
        taken: np.ndarray | None = None
        for channel in channels:
            table = _whole_table(records, source, channel)
            if table.axes == ONE_AXIS and len(channels) == 1 and (points := _as_points(records, table)):
                self.pieces.append(points)
                continue
            filled, read = has_value(table.values), has_value(table.sure_values)
            complete = filled.all()
            for station, rows in _rows_by_station(records, source, read):
                self.mentions.append(Mention(tidy(station), source, table.axes, records.known[rows].min()))
                rows = rows if complete else rows[filled[rows]]
                if taken is None or not taken[rows].any():
                    self._add(records, table, station, rows)
            taken = read

    def _add(self, records: TableRecords, table: Piece, station: str, rows: np.ndarray) -> None:
        """Add some of the `table`'s rows as one station's piece."""
        if len(rows):
            location = records.table.location
            location = location.get(station) if isinstance(location, Mapping) else location
            datums = _height_datums(records, rows)
            self.pieces.append(table.take(rows, station=tidy(station), location=location, height_datums=datums))


def _axes(channel: Channel) -> tuple[str, ...]:
    return ECEF if tuple(channel.columns) == GEODETIC else tuple(channel.columns)


def _whole_table(records: TableRecords, source: DisplacementSource, channel: Channel) -> Piece:
    """One channel in all of a table's rows, as a piece of no station yet."""
    values, coded = _values(records, source, channel)
    return Piece(
        records.times,
        records.known,
        values,
        records.lines,
        str(records.file),
        source=source,
        zone=records.zone,
        repeats=records.repeats,
        coded=coded & np.isfinite(values) if coded.any() else None,
        station="",
        turn=channel.turn,
        axes=_axes(channel),
    )


def _as_points(records: TableRecords, long: Piece) -> Points | None:
    """A long table as points, if it has thousands of stations that are each read once at most of the same times."""
    if long.source.station or len(long.times) <= limits.MANY_STATIONS:
        return None
    numbers, names = records.labels(records.station_column or "")
    if len(names) <= limits.MANY_STATIONS or "" in names:
        return None
    epochs, times = pd.factorize(long.times, sort=True)
    if len(long.times) < LEAST_POINT_COVER * len(times) * len(names):
        return None
    limits.check_points(len(names), len(times), records.file)
    table, known, lines = np.full((len(times), len(names)), np.nan), times.copy(), np.zeros(len(times), np.int64)
    table[epochs, numbers], lines[epochs] = long.values[:, 0], long.lines
    np.maximum.at(known, epochs, long.known)
    if not np.array_equal(table[epochs, numbers], long.values[:, 0], equal_nan=True):
        return None
    coded = None
    if long.coded is not None:
        coded = np.zeros(table.shape, bool)
        coded[epochs, numbers] = long.coded[:, 0]
    points = Points(
        times,
        known,
        table,
        lines,
        long.file,
        source=long.source,
        zone=long.zone,
        repeats=long.repeats,
        names=pd.Index(names),
        coded=coded,
    )
    return points.part(read) if (read := np.isfinite(table).any(axis=1)).any() else None


def _height_datums(records: TableRecords, rows: np.ndarray) -> tuple[tuple[np.datetime64, str], ...]:
    if records.table.height_datums is None:
        return ()
    names = records.table.height_datums.reindex(records.lines[rows]).set_axis(rows).dropna()
    return tuple((records.times[row], name) for row, name in names[names != names.shift()].items())


def _refuse_interleaved(records: TableRecords, values: np.ndarray, used: set[str]) -> None:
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
    records: TableRecords, source: DisplacementSource, read: np.ndarray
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


def _values(records: TableRecords, source: DisplacementSource, channel: Channel) -> tuple[np.ndarray, np.ndarray]:
    """A channel's (row, axis) values in the units of a `Piece`, and a mask of those that may be codes."""
    if channel.problem:
        raise channel.problem
    columns: Columns = channel.columns
    axes = tuple(columns)
    values, coded = map(np.column_stack, zip(*map(records.readings, columns.values()), strict=True))
    if axes in (GEODETIC, ECEF):
        values[coded] = np.nan
    if axes in (PROJECTED, GEODETIC, ECEF):
        missed = (values[:, : 3 if axes == PROJECTED else 2] == 0).all(axis=1)
        records.note_rows(np.flatnonzero(missed), lambda counted: f"{counted.sum():,} {MISSED_SHOTS}")
        values[missed | np.isnan(values).any(axis=1)] = np.nan
    for at, heading in enumerate(columns.values()):
        if axes not in (GEODETIC, ECEF):
            values[:, at] *= mm_per_unit(records, heading, source.unit)
        elif axes == ECEF or at == 2:
            values[:, at] *= mm_per_unit(records, heading, source.unit, usual="m") / 1000
    if axes in (GEODETIC, ECEF):
        wrong = has_value(values) & ~(is_place(values) if axes == GEODETIC else on_earth(values))
        reason = NOT_A_PLACE if axes == GEODETIC else NOT_ON_EARTH
        records.flag(np.flatnonzero(wrong), lambda row: reason.format(*values[row]), columns[axes[0]])
        values[wrong] = np.nan
    return earth_centred(values) if axes == GEODETIC else values, coded
