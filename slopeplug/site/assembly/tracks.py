"""From the pieces of any number of files to one track an instrument: millimetres, in order of time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from itertools import pairwise

import numpy as np

from slopeplug.site import limits
from slopeplug.site.assembly.codes import missed_shots
from slopeplug.site.assembly.grid import Grid
from slopeplug.site.assembly.layout import ECEF, GEODETIC, PROJECTED
from slopeplug.site.assembly.merging import merge
from slopeplug.site.assembly.pieces import MISSED_SHOTS
from slopeplug.site.assembly.positions import Place, earth_centred, east_north_up
from slopeplug.site.assembly.series import Mention, Piece
from slopeplug.site.faults import LoadLog
from slopeplug.site.parsing.clock import Moment
from slopeplug.site.parsing.headings import ONE_AXIS, THREE_AXES, station_key
from slopeplug.site.settings import LoggedEvent, Settings
from slopeplug.site.sources import DisplacementSource

FURTHEST_DISPLACEMENT_MM = 1e6
"""A first reading beyond a kilometre is a position, whatever its heading."""
TAKEN_AS_POSITIONS = "Readings that start beyond 1 km were taken as positions, and are measured from the first."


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


def gather(pieces: Sequence[Piece], settings: Settings, grid: Grid, log: LoadLog) -> list[list[Track]]:
    """For each station, its instruments' tracks in turn. Names that differ in letter case are one station."""
    grouped: dict[str, dict[int, list[Piece]]] = defaultdict(lambda: defaultdict(list))
    for piece in pieces:
        grouped[piece.station.casefold()][piece.turn].append(piece)
    limits.check_stations(len(grouped), pieces[-1].file if pieces else "")
    resets = [event for event in settings.events if event.kind == "reset"]
    return [
        [_track(turns[turn], resets, settings.timezone, grid, log) for turn in sorted(turns)]
        for turns in grouped.values()
    ]


def yearly_resets(source: DisplacementSource, times: np.ndarray, zone: str) -> list[np.datetime64]:
    """When the source's instruments were zeroed, after the first of these rising `times` and up to the last."""
    if not source.resets:
        return []
    first, last = times[[0, -1]].astype("datetime64[Y]").astype(int) + 1970
    resets = (Moment.parse(f"{year:04}-{source.resets}").first(zone) for year in range(first - 1, last + 2))
    return [time for time in resets if times[0] < time <= times[-1]]


def _track(pieces: list[Piece], resets: Sequence[LoggedEvent], site_zone: str, grid: Grid, log: LoadLog) -> Track:
    first = pieces[0] if len(pieces) == 1 else min(pieces, key=lambda piece: piece.times.min())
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
    dated = bool(known[0] != times[0])
    if first.axes == THREE_AXES and (values[:, 0] == 0).any():
        own = (e for e in resets if not e.station or first.station.casefold() in map(station_key, e.station))
        zeroed = [event.time.first("UTC" if dated else site_zone) for event in own]
        zeroed += yearly_resets(first.source, times, "UTC" if dated else first.zone)
        if (missed := _missed_shots(times, values, zeroed)).any():
            log.notes.append(f"{first.station}: {missed.sum():,} {MISSED_SHOTS}")
            times, known, values = times[~missed], known[~missed], values[~missed]
    datums = sorted(datum for piece in alike for datum in piece.height_datums)
    rebased = False
    if len(values) > 1 and _beyond_a_kilometre((values[1] - values[0]) * (1000 if first.axes == ECEF else 1)):
        times, known, values, rebased = _without_wild_start(first, times, known, values, log)
    values, place = _displacement(values, first.axes, rebased, log)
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
        dated=dated,
        place=Place(earth_centred(np.array([first.location]))[0], True) if first.location else place,
        from_positions=place is not None,
        datum_changes=tuple((time, f"from {old} to {new}") for (_, old), (time, new) in pairwise(datums) if old != new),
    )


def _displacement(
    values: np.ndarray, axes: tuple[str, ...], rebased: bool, log: LoadLog
) -> tuple[np.ndarray, Place | None]:
    """Millimetres, from the first reading if these are positions or are to be `rebased`; and that first position."""
    start = values[0]
    if axes == ECEF:
        return 1000 * east_north_up(values, start)[:, [1, 0, 2]], Place(start, True)
    positions = axes == PROJECTED or _beyond_a_kilometre(start)
    if positions and axes != PROJECTED:
        log.notes.append(TAKEN_AS_POSITIONS)
    if positions or rebased:
        values = values - values[np.isfinite(values).argmax(axis=0), np.arange(values.shape[1])]
    return values, Place(start[[1, 0, 2]] / 1000, False) if positions and len(start) == 3 else None


def _missed_shots(times: np.ndarray, mm: np.ndarray, zeroed: list[np.datetime64]) -> np.ndarray:
    """Mark the missed shots. The instrument starts afresh when it is `zeroed`; no position is ever 0, 0, 0."""
    zero = (mm[:, 0] == 0) & (mm[:, 1] == 0) & (mm[:, 2] == 0)
    if not zero.any() or _beyond_a_kilometre(mm[zero.argmin()]):
        return zero
    cuts = np.unique([0, *(times.searchsorted(time) for time in zeroed), len(times)])
    return np.concatenate([missed_shots(times[start:stop], mm[start:stop]) for start, stop in pairwise(cuts)])


def _beyond_a_kilometre(mm: np.ndarray) -> bool:
    return any(abs(value) > FURTHEST_DISPLACEMENT_MM for value in mm.tolist())


def _without_wild_start(
    first: Piece, times: np.ndarray, known: np.ndarray, values: np.ndarray, log: LoadLog
) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """The readings less the second, which lies a kilometre from the first; and whether the first was the wild one.

    The third tells which was. A wild first reading takes the second's value, so that it stays the station's zero.
    """
    first_is_wild = len(values) > 2 and np.nansum(np.abs(values[2] - values[1]) - np.abs(values[2] - values[0])) < 0
    outcome = "Movement is measured from the second." if first_is_wild else "The second was left out."
    log.notes.append(f"{first.station}: its first two readings are over 1 km apart. {outcome}")
    values = np.delete(values, 0 if first_is_wild else 1, axis=0)
    return np.delete(times, 1), np.delete(known, 1), values, bool(first_is_wild)
