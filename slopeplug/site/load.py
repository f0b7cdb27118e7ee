"""From a site file to a `Site`: read, cut at the as-of time, clean, and only then put on the grid."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from slopeplug.errors import SiteError
from slopeplug.site import limits
from slopeplug.site.assembly.cleaning import Cleaner
from slopeplug.site.assembly.covariates import grid_drivers, read_drivers
from slopeplug.site.assembly.grid import Grid
from slopeplug.site.assembly.positions import Place, local_coordinates
from slopeplug.site.assembly.span import Span, grid_rows
from slopeplug.site.assembly.stations import read_places
from slopeplug.site.assembly.tracks import Piece, Track, gather, read_pieces
from slopeplug.site.events import Edit, Event, edit_table
from slopeplug.site.parsing.clock import Moment
from slopeplug.site.parsing.files import Formats, site_files
from slopeplug.site.parsing.headings import station_key, tidy
from slopeplug.site.parsing.records import Records
from slopeplug.site.settings import Settings, Source, read_settings
from slopeplug.site.site import Site
from slopeplug.spelling import listed

CLOCK_SLACK = np.timedelta64(5, "m")
DATES_RUN_AHEAD = (
    "Covariates are given by date, and displacement by time of day. A date is the row stamped as that day begins, "
    "so those covariates run up to a day ahead of the displacement. Give them times if you can."
)


def load_site(path: Path | str, *, as_of: pd.Timestamp | str | None = None) -> Site:
    """Read a site file and the files that it names.

    With `as_of` (in the site's zone unless it names one) the result is the same whether or not the files go
    on: nothing after the last grid stamp at or before that time is used. With `as_of="now"`, later readings are
    also counted, since they show a wrong zone or clock.
    """
    path = Path(path)
    settings = read_settings(path)
    live = as_of == "now"
    as_of = pd.Timestamp.now("UTC").floor("s") if live else as_of
    until = None if as_of is None else Moment.parse(as_of).first(settings.timezone)
    files = _Files(path.parent, settings)
    span = Span(settings, until)

    pieces = [
        piece
        for source in settings.displacement
        for records, station in files.timed(source, None if live else until)
        for piece in read_pieces(records, source, station, source.file in {s.file for s in settings.covariates})
    ]
    postdated = _count_later(pieces, until)
    grid, pieces = span.cut(pieces, path)
    cleaner = Cleaner(grid, settings.timezone)
    tracks = _cleaned(gather(pieces), settings, cleaner, span, path)
    places = files.places(tracks)
    reference = _take_reference(tracks, settings.reference, path)
    rows = grid_rows(grid, tracks, pieces)
    displacement, raw = _gridded(tracks, reference, grid, rows)
    read = np.flatnonzero(displacement.notna().any(axis=1))
    if not len(read):
        raise SiteError(f"{path}: no reading is left once the events and the reference station are applied.")
    if reference and (lost := (raw.notna().any(axis=1) & displacement.isna().all(axis=1)).sum()):
        files.notes.append(f"{lost:,} rows are empty for want of a reading at {reference.station}.")
    rows, kept = rows[read[0] : read[-1] + 1], slice(read[0], read[-1] + 1)
    displacement, raw = displacement.iloc[kept], raw.iloc[kept]

    drivers = [
        driver
        for source in settings.covariates
        for records, _ in files.timed(source, until)
        for driver in read_drivers(records, source)
    ]
    limits.check_grid(len(rows), len({d.name for d in drivers}), f"over {len(rows):,} steps in {path}")
    if any(driver.dated for driver in drivers) and any(map(_off_midnight, tracks)):
        files.notes.append(DATES_RUN_AHEAD)
    weather, totals = grid_drivers(drivers, grid, span.weather_rows(grid, rows, drivers))
    stations = [track.station for track in tracks]
    edits, events = _log(cleaner, tracks, reference, displacement.index[-1])
    return Site(
        name=tidy(settings.name),
        displacement=displacement,
        weather=weather.iloc[: len(rows)],
        later_weather=weather.iloc[len(rows) :],
        totals=totals,
        coordinates=local_coordinates(places, stations),
        lookback=settings.lookback,
        horizon=settings.horizon,
        timezone=settings.timezone,
        simulated=settings.simulated,
        split=settings.split,
        model_settings=settings.models,
        warning_settings=settings.warnings,
        events=events,
        raw=raw if edits or reference else None,
        edits=edit_table(edits),
        notes=tuple(dict.fromkeys([*files.formats.problems, *files.notes])),
        postdated=postdated,
    )


class _Files:
    """The files that a site names."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self.settings = settings
        self.found = site_files(folder, settings)
        limits.check_files(path for paths in self.found.values() for path in paths)
        self.formats = Formats()
        self.notes: list[str] = []

    def records(self, source: Source) -> Iterator[tuple[Records, str | None]]:
        for path, station in self.found[source.file].items():
            for file, name, table in self.formats.read(path, source):
                yield Records(file, table, name, self.settings.timezone, self.notes), station

    def timed(self, source: Source, until: np.datetime64 | None) -> Iterator[tuple[Records, str | None]]:
        for records, station in self.records(source):
            records.place_in_time(self.settings.step.whole_days, until)
            yield records, station

    def places(self, tracks: Sequence[Track]) -> dict[str, Place]:
        """The table of stations first; then what the readings give, oldest station first."""
        spelling = {track.station.casefold(): track.station for track in tracks}
        places: dict[str, Place] = {}
        for records, _ in self.records(self.settings.stations) if self.settings.stations else ():
            places |= {spelling.get(name.casefold(), name): at for name, at in read_places(records).items()}
        for track in sorted(tracks, key=lambda track: track.times[0]):
            if track.place:
                places.setdefault(track.station, track.place)
        return places


def _count_later(pieces: Sequence[Piece], until: np.datetime64 | None) -> int:
    """Dates do not count: east of Greenwich, today's is ahead of UTC."""
    if until is None:
        return 0
    return sum(int((piece.times > until + CLOCK_SLACK).sum()) for piece in pieces if not piece.dated)


def _cleaned(stations: list[list[Track]], settings: Settings, cleaner: Cleaner, span: Span, path: Path) -> list[Track]:
    """Every station's tracks once the events are applied, in order of name (P2 before P10)."""
    known = {instruments[0].station.casefold() for instruments in stations}
    logged = defaultdict(list)
    for number, event in enumerate(settings.events, 1):
        for given in event.station or known:
            name = station_key(given)
            if name not in known and span.holds(event.end or event.time):
                raise SiteError(
                    f"{path}: event {number} names {given!r}, which has no readings. Use the name that is in "
                    f"the data files: {listed(sorted(each[0].station for each in stations), most=30)}."
                )
            if event.kind == "relocation" and name == station_key(settings.reference or ""):
                raise SiteError(f"{path}: event {number} moves the reference station. Log that as an offset.")
            logged[name].append(event)
    tracks = [
        track
        for instruments in stations
        for track in cleaner.clean(instruments, logged[instruments[0].station.casefold()])
        if len(track.times)
    ]
    for name, count in Counter(track.station.casefold() for track in tracks).items():
        if count > 1:
            raise SiteError(f"{path}: a relocation makes a second station {name!r}. Set its 'becomes'.")
    return sorted(tracks, key=lambda track: _by_name(track.station))


def _off_midnight(track: Track) -> bool:
    first = track.times[:2]
    return bool((first != first.astype("datetime64[D]")).any())


def _by_name(station: str) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), station.casefold()), station


def _take_reference(tracks: list[Track], name: str | None, path: Path) -> Track | None:
    if name is None:
        return None
    reference = next((track for track in tracks if track.station.casefold() == station_key(name)), None)
    if reference is None or len(tracks) == 1:
        raise SiteError(
            f"{path}: the reference {name!r} must be one of at least two stations with readings. There are: "
            f"{listed((track.station for track in tracks), most=30)}."
        )
    tracks.remove(reference)
    return reference


def _gridded(
    tracks: Sequence[Track], reference: Track | None, grid: Grid, rows: range
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The cleaned and the raw readings. The reference is taken from the stations that have its axes."""
    columns = [(track.station, component) for track in tracks for component in track.components]
    clean = np.empty((len(columns), len(rows)))
    edited = reference is not None or any(not np.array_equal(t.mm, t.raw_mm, equal_nan=True) for t in tracks)
    raw = np.empty_like(clean) if edited else clean
    common = grid.place(reference.times, reference.mm, rows, reference.aggregate) if reference else None
    at = 0
    for track in tracks:
        own = slice(at, at := at + len(track.components))
        clean[own] = grid.place(track.times, track.mm, rows, track.aggregate).T
        if edited:
            raw[own] = grid.place(track.times, track.raw_mm, rows, track.aggregate).T
        if reference and common is not None and track.components == reference.components:
            clean[own] -= common.T
    names = pd.MultiIndex.from_tuples(columns, names=["station", "component"])
    index = grid.index(rows)
    return pd.DataFrame(clean.T, index, names, copy=False), pd.DataFrame(raw.T, index, names, copy=False)


def _log(
    cleaner: Cleaner, tracks: Sequence[Track], reference: Track | None, last: pd.Timestamp
) -> tuple[list[Edit], tuple[Event, ...]]:
    """The edits and events up to the grid's last row. The reference's fall on the other stations."""
    edits, events = list(cleaner.edits), list(cleaner.events)
    if reference:
        name, own = reference.station, [edit for edit in edits if edit.station == reference.station]
        resting = [track for track in tracks if track.components == reference.components]
        edits = [edit for edit in edits if edit.station != name]
        for track in resting:
            first = cleaner.grid.closing(max(track.times[0], reference.times[0]))
            edits.append(Edit(first, track.station, "reference", f"less the movement of {name}"))
            edits += [
                Edit(edit.time, track.station, edit.kind, f"at {name}: {edit.detail}")
                for edit in own
                if edit.time >= first
            ]
        for at, event in enumerate(events):
            if event.stations[0] == name:
                begun = tuple(track.station for track in resting if track.times[0] <= event.time)
                events[at] = replace(event, stations=begun)
    merged: dict[Event, list[str]] = defaultdict(list)
    for event in events:
        if event.time <= last and event.stations:
            merged[event if event.kind == "relocation" else replace(event, stations=())] += event.stations
    events = [
        event if event.stations else replace(event, stations=tuple(sorted(set(names), key=_by_name)))
        for event, names in merged.items()
    ]
    in_order = sorted(events, key=lambda event: (event.time, event.kind, event.stations, event.note))
    return [edit for edit in edits if edit.time <= last], tuple(in_order)
