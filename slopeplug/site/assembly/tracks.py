"""From the pieces of any number of files to one track an instrument: millimetres, in order of time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from slopeplug.site import limits
from slopeplug.site.assembly.grid import Grid
from slopeplug.site.assembly.layout import ECEF, GEODETIC, PROJECTED
from slopeplug.site.assembly.merging import merge
from slopeplug.site.assembly.pieces import MISSED_SHOTS
from slopeplug.site.assembly.positions import Place, earth_centred, east_north_up
from slopeplug.site.assembly.series import Mention, Piece
from slopeplug.site.faults import LoadLog
from slopeplug.site.parsing.headings import ONE_AXIS, THREE_AXES
from slopeplug.site.sources import DisplacementSource

FURTHEST_DISPLACEMENT_MM = 1e6
"""A first reading beyond a kilometre is a position, whatever its heading."""
NEAR_ZERO_MM = 5.0
NEAR_ZERO_CHANGES = 4
RECENT_CHANGES = 12


@dataclass(frozen=True, eq=False, kw_only=True)
class Track:
    """One station's or instrument's readings. The arrays are those of `GridReadings`, and `rows` its grid rows."""

    station: str
    components: tuple[str, ...]
    source: DisplacementSource
    times: np.ndarray
    known: np.ndarray
    rows: np.ndarray
    mm: np.ndarray
    raw_mm: np.ndarray
    unreferenced: np.ndarray | None = None
    grid_mm: np.ndarray | None = None
    grid_known: np.ndarray | None = None
    zone: str = "UTC"
    dated: bool = False
    place: Place | None = None
    from_positions: bool = False
    datum_changes: tuple[tuple[np.datetime64, str], ...] = ()
    """When the heights changed their datum, and from what to what."""
    points: tuple[str, ...] = ()
    """If given, the track is that of all these points, and the arrays of millimetres are (time, point)."""
    is_point: bool = False

    @property
    def stations(self) -> tuple[str, ...]:
        return self.points or (self.station,)

    @property
    def key(self) -> str:
        """What tells it from the others. Only the names of points differ by letter case alone."""
        return self.station if self.is_point else self.station.casefold()

    def part(self, rows: np.ndarray) -> Track:
        """The readings that a mask marks."""
        if rows.all():
            return self
        arrays = {f.name: value for f in fields(self) if isinstance(value := getattr(self, f.name), np.ndarray)}
        return replace(self, **{name: array[rows] for name, array in arrays.items()})  # type: ignore[arg-type]


def empty_track(mention: Mention, axes: tuple[str, ...]) -> Track:
    """The track of a station without readings. `axes` serve if the mention gives none."""
    axes = mention.axes or axes or ONE_AXIS
    positions = any(set(axes) == set(form) for form in (ECEF, GEODETIC, PROJECTED))
    components = THREE_AXES if positions else tuple(axis for axis in THREE_AXES if axis in axes) or ONE_AXIS
    times, mm = np.empty(0, "datetime64[us]"), np.empty((0, len(components)))
    return Track(
        station=mention.station,
        components=components,
        source=mention.source,
        times=times,
        known=times,
        rows=np.empty(0, np.int64),
        mm=mm,
        raw_mm=mm,
    )


def gather(pieces: Sequence[Piece], grid: Grid, log: LoadLog) -> list[list[Track]]:
    """For each station, its instruments' tracks in turn. Names that differ in letter case are one station."""
    grouped: dict[str, dict[int, list[Piece]]] = defaultdict(lambda: defaultdict(list))
    for piece in pieces:
        grouped[piece.station.casefold()][piece.turn].append(piece)
    limits.check_stations(len(grouped), pieces[-1].file if pieces else "")
    return [[_track(turns[turn], grid, log) for turn in sorted(turns)] for turns in grouped.values()]


def _track(pieces: list[Piece], grid: Grid, log: LoadLog) -> Track:
    first = min(pieces, key=lambda piece: piece.times.min())
    for piece in pieces:
        if piece.axes != first.axes:
            log.fault(
                f"{first.station} is read as {', '.join(first.axes)} from {first.file}, and as "
                f"{', '.join(piece.axes)} from {piece.file}. Give the two different station names.",
                [first.station],
                since=piece.known.min(),
            )
    alike = [piece for piece in pieces if piece.axes == first.axes]
    times, known, values = merge(alike, first.station, log, [first.station])
    if first.axes == THREE_AXES and not first.source.resets and (missed := _missed_shots(values)).any():
        log.notes.append(f"{first.station}: {missed.sum():,} {MISSED_SHOTS}")
        times, known, values = times[~missed], known[~missed], values[~missed]
    datums = sorted(datum for piece in alike for datum in piece.height_datums)
    start, place = values[0], None
    if first.axes == ECEF:
        values, place = 1000 * east_north_up(values, start)[:, [1, 0, 2]], Place(start, True)
    elif first.axes == PROJECTED or np.nanmax(np.abs(start)) > FURTHEST_DISPLACEMENT_MM:
        values = values - values[np.isfinite(values).argmax(axis=0), np.arange(values.shape[1])]
        place = Place(start[[1, 0, 2]] / 1000, False) if len(start) == 3 else None
    return Track(
        station=first.station,
        components=THREE_AXES if first.axes in (ECEF, PROJECTED) else first.axes,
        source=first.source,
        times=times,
        known=np.maximum.accumulate(known),
        rows=grid.assign(times, known),
        mm=values,
        raw_mm=values,
        zone=first.zone,
        dated=bool(known[0] != times[0]),
        place=Place(earth_centred(np.array([first.location]))[0], True) if first.location else place,
        from_positions=place is not None,
        datum_changes=tuple((time, f"from {old} to {new}") for (_, old), (time, new) in pairwise(datums) if old != new),
    )


def _missed_shots(mm: np.ndarray) -> np.ndarray:
    """Mark the readings of 0, 0, 0 that follow one which is far from zero, for its station's recent changes.

    Zeros before a station's first other reading are missed shots only if that is a position.
    """
    zero = (mm[:, 0] == 0) & (mm[:, 1] == 0) & (mm[:, 2] == 0)
    if zero.all() or not zero.any():
        return np.zeros(len(mm), bool)
    others = pd.DataFrame(mm[~zero]).ffill().fillna(0).to_numpy()
    size = np.linalg.norm(others, axis=1)
    change = pd.Series(np.linalg.norm(np.diff(others, axis=0, prepend=others[:1]), axis=1))
    usual = change.where(change > 0).rolling(RECENT_CHANGES, min_periods=1).median().fillna(0).to_numpy()
    far = size > np.maximum(NEAR_ZERO_MM, NEAR_ZERO_CHANGES * usual)
    return zero & np.append(size[0] > FURTHEST_DISPLACEMENT_MM, far)[(~zero).cumsum()]
