"""From the rows of displacement files to one track a station: millimetres, in order of time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from slopeplug.errors import SiteError
from slopeplug.site import limits
from slopeplug.site.assembly.grid import Aggregate
from slopeplug.site.assembly.layout import ECEF, GEODETIC, PROJECTED, Channel, Columns, find_channels
from slopeplug.site.assembly.merging import Batch, merge
from slopeplug.site.assembly.positions import Place, earth_centred, east_north_up, on_earth
from slopeplug.site.parsing.files import PLAIN
from slopeplug.site.parsing.headings import MM_PER_UNIT, length_unit, odd_unit, split_unit, tidy
from slopeplug.site.parsing.records import Records
from slopeplug.site.settings import DisplacementSource
from slopeplug.site.site import THREE_AXES

INTERLEAVING_ROWS = 5000
FURTHEST_DISPLACEMENT_MM = 1e6
"""A first reading beyond a kilometre is a position, whatever its heading."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Piece(Batch):
    source: DisplacementSource
    station: str
    turn: int
    axes: tuple[str, ...]
    """Those of `values`: Earth-centred metres for x, y, z, and otherwise millimetres."""
    location: tuple[float, float, float] | None


@dataclass(frozen=True, eq=False)
class Track:
    station: str
    components: tuple[str, ...]
    times: np.ndarray
    mm: np.ndarray
    raw_mm: np.ndarray
    source: DisplacementSource
    zone: str
    dated: bool
    place: Place | None
    from_positions: bool

    @property
    def aggregate(self) -> Aggregate:
        return self.source.aggregate

    def part(self, rows: np.ndarray | slice) -> Track:
        return replace(self, times=self.times[rows], mm=self.mm[rows], raw_mm=self.raw_mm[rows])


def read_pieces(
    records: Records, source: DisplacementSource, named_by_path: str | None, shared: bool
) -> Iterator[Piece]:
    """Split one table into its stations' readings. A `shared` file is a source of covariates too."""
    channels = find_channels(records, source)
    used = {heading for channel in channels for heading in channel.columns.values()}
    told = records.format == PLAIN and not (source.columns or source.stations or shared)
    if told and (
        unused := [heading for heading in (*records.value_columns, *records.word_columns) if heading not in used]
    ):
        records.note(f"not read as movement: {records.listing(unused)}.")
    whole = source.station or named_by_path or records.table.station
    whole = whole or (records.file.sheet if source.sheet == "*" else None) or records.file.path.stem
    taken = np.zeros(len(records.times), bool)
    for channel in channels:
        axes, values = _values(records, source, channel.columns)
        read = np.isfinite(values).any(axis=1)
        if records.format == PLAIN and not (channel.station or records.station_column or source.station):
            _refuse_interleaved(records, values, used)
        for station, rows in _rows_by_station(records, source, channel, whole, read):
            if channel.station is None and taken[rows].any():
                continue  # a resultant beside the three axes
            taken[rows] = True
            yield Piece(
                records.times[rows],
                values[rows],
                records.rows.index.to_numpy()[rows],
                str(records.file),
                source=source,
                zone=records.zone,
                dated=records.dated,
                station=tidy(station),
                turn=channel.turn,
                axes=axes,
                location=records.table.location,
            )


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
    records: Records, source: DisplacementSource, channel: Channel, whole: str, read: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    rows = np.flatnonzero(read)
    if channel.station or not records.station_column:
        yield from [(channel.station or whole, rows)] if len(rows) else []
        return
    codes, names = records.labels(records.station_column)
    limits.check_stations(len(names), records.file)
    groups = pd.Series(rows).groupby(codes[rows]).indices
    if source.station and len(groups) > 1:
        raise records.file.error(
            f"it holds {len(groups)} stations, so 'station' cannot name it. To take one of them, use "
            f"keep = {{ {records.station_column!r} = {source.station!r} }}."
        )
    for code, members in groups.items():
        if not names[code]:
            raise records.file.error("this row has a reading but no station.", records.rows.index[rows[members[0]]])
        yield source.station or names[code], rows[members]


def _values(records: Records, source: DisplacementSource, columns: Columns) -> tuple[tuple[str, ...], np.ndarray]:
    axes = tuple(columns)
    values = np.column_stack([records.numbers(heading) for heading in columns.values()])
    if axes in (PROJECTED, GEODETIC, ECEF):
        values[(values[:, :2] == 0).all(axis=1) & (axes != PROJECTED)] = np.nan  # a receiver without a fix
        values[np.isnan(values).any(axis=1)] = np.nan
    for at, heading in enumerate(columns.values()):
        if axes not in (GEODETIC, ECEF):
            values[:, at] *= _mm_per_unit(records, heading, source.unit)
        elif axes == ECEF or at == 2:
            values[:, at] *= _mm_per_unit(records, heading, source.unit, usual="m") / 1000
    if axes == GEODETIC:
        with records.located():
            return ECEF, earth_centred(values)
    return axes, values


def _mm_per_unit(records: Records, heading: str, declared: str | None, usual: str | None = None) -> float | np.ndarray:
    stated = split_unit(heading)[1]
    if odd := odd_unit(heading):
        raise records.file.error(f"{heading!r} is in {odd}. Movement must be in one of {', '.join(MM_PER_UNIT)}.")
    if column := None if stated else records.with_role("unit"):
        codes, names = records.labels(column)
        units = [length_unit(name) or (None if name else declared) for name in names]
    else:
        codes, units = np.zeros(1, int), [stated or declared or usual]
    for code in np.unique(codes):
        if units[code] is None:
            raise records.file.error(
                f'the unit of {heading!r} is not stated as a length. Give this source unit = "mm", or '
                f"whichever of {', '.join(MM_PER_UNIT)} it is."
            )
        if declared not in (None, units[code]):
            raise records.file.error(f"{heading!r} is in {units[code]}, but the site file says unit = {declared!r}.")
    return np.array([MM_PER_UNIT.get(unit or "", np.nan) for unit in units])[codes]


def gather(pieces: Sequence[Piece]) -> list[list[Track]]:
    """For each station, its instruments' tracks in turn. Names that differ in letter case are one station."""
    grouped: dict[str, dict[int, list[Piece]]] = defaultdict(lambda: defaultdict(list))
    for piece in pieces:
        grouped[piece.station.casefold()][piece.turn].append(piece)
    limits.check_stations(len(grouped), pieces[-1].file)
    return [[_track(turns[turn]) for turn in sorted(turns)] for turns in grouped.values()]


def _track(pieces: list[Piece]) -> Track:
    first = min(pieces, key=lambda piece: piece.times.min())
    for piece in pieces:
        if piece.axes != first.axes:
            raise SiteError(
                f"{first.station} is read as {', '.join(first.axes)} from {first.file}, and as "
                f"{', '.join(piece.axes)} from {piece.file}. Give the two different station names."
            )
    times, values = merge(pieces, first.station)
    start, place = values[0], None
    if first.axes == ECEF:
        if not on_earth(start):
            raise SiteError(
                f"{first.where(int(first.times.argmin()))}: this is not a position on the Earth. x, y, z are "
                "Earth-centred metres; for a site grid, map easting, northing and elevation."
            )
        values, place = 1000 * east_north_up(values, start)[:, [1, 0, 2]], Place(start, True)
    elif first.axes == PROJECTED or np.nanmax(np.abs(start)) > FURTHEST_DISPLACEMENT_MM:
        values = values - pd.DataFrame(values).bfill().to_numpy()[0]
        place = Place(start[[1, 0, 2]] / 1000, False) if len(start) == 3 else None
    from_positions = place is not None
    if first.location:
        place = Place(earth_centred(np.array([first.location]))[0], True)
    components = THREE_AXES if first.axes in (ECEF, PROJECTED) else first.axes
    return Track(
        first.station, components, times, values, values, first.source, first.zone, first.dated, place, from_positions
    )
