"""A site's stations as a whole: their events, their reference, and those without readings."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from slopeplug.errors import SiteError
from slopeplug.site.assembly.cleaning import Cleaner
from slopeplug.site.assembly.pieces import Mention
from slopeplug.site.assembly.reference import referenced
from slopeplug.site.assembly.span import Span
from slopeplug.site.assembly.tracks import Track, empty_track
from slopeplug.site.events import Edit, Event
from slopeplug.site.measurements import GridReadings
from slopeplug.site.parsing.headings import station_key, tidy
from slopeplug.site.settings import LoggedEvent
from slopeplug.spelling import listed


@dataclass
class Network:
    """Builds the site's tracks, a step at a time. `where` starts each message."""

    cleaner: Cleaner
    span: Span
    where: object
    tracks: list[Track] = field(default_factory=list)
    reference: Track | None = None

    def clean(self, stations: list[list[Track]], unread: Sequence[Mention]) -> None:
        """Apply the events. The `unread` stations stay, with no readings, unless the load is strict."""
        log, by_name = self.cleaner.log, {}
        if unread:
            names = [mention.station for mention in unread]
            message = f"Named in the files or the site file, but without a reading: {listed(names)}."
            if log.strict:
                log.notes.append(message)
            else:
                log.fault(message, names)
        logged = self._logged([each[0].station for each in stations], [] if log.strict else unread)
        for instruments in stations:
            for track in self.cleaner.clean(instruments, logged[instruments[0].station.casefold()]):
                while track.station.casefold() in by_name and len(track.times):
                    log.fault(
                        f"{self.where}: a relocation makes a second station {track.station!r}. Set its 'becomes'."
                    )
                    track = replace(track, station=f"{track.station}-2")
                if len(track.times):
                    by_name[track.station.casefold()] = track
        usual = {id(track.source): track.components for track in by_name.values()}
        for mention in () if log.strict else unread:
            by_name.setdefault(mention.station.casefold(), empty_track(mention, usual.get(id(mention.source), ())))
        self.tracks = sorted(by_name.values(), key=lambda track: _by_name(track.station))

    def _logged(self, stations: list[str], unread: Sequence[Mention]) -> dict[str, list[LoggedEvent]]:
        """The events of each station, by its name in lower case."""
        settings, log = self.span.settings, self.cleaner.log
        known = {name.casefold() for name in (*stations, *(mention.station for mention in unread))}
        logged = defaultdict(list)
        for number, event in enumerate(settings.events, 1):
            for given in event.station or known:
                name = station_key(given)
                if name not in known and self.span.holds(event.end or event.time):
                    log.fault(
                        f"{self.where}: event {number} names {given!r}, which has no readings. Use the name that is "
                        f"in the data files: {listed(sorted(stations), most=30)}.",
                        since=(event.end or event.time).last(settings.timezone),
                    )
                elif event.kind == "relocation" and name in map(station_key, settings.reference):
                    log.fault(f"{self.where}: event {number} moves the reference station. Log that as an offset.")
                else:
                    logged[name].append(event)
        return logged

    def take_reference(self) -> None:
        """Take the reference station out of the site, and its movement from the stations that have its axes."""
        if (name := next(iter(self.span.settings.reference), None)) is None:
            return
        found = next((track for track in self.tracks if track.station.casefold() == station_key(name)), None)
        others = [track for track in self.tracks if track is not found]
        if found is None or not others:
            error = SiteError(
                f"{self.where}: the reference {name!r} must be one of at least two stations with readings. There "
                f"are: {listed((track.station for track in self.tracks), most=30)}."
            )
            if not others:
                raise error
            self.cleaner.log.fault(error)
        self.reference = found or empty_track(Mention(tidy(name), others[0].source), ())
        until, self.tracks = self.span.until, []
        for track in others:
            if self._rests_on_reference(track):
                track = referenced(track, self.reference, self.cleaner.grid)
            self.tracks.append(track if until is None else track.part(track.known <= until))

    def _rests_on_reference(self, track: Track) -> bool:
        """The axes of a reference without readings are not known, so every station may rest on it."""
        reference = self.reference
        return bool(
            reference and len(track.times) and (track.components == reference.components or not len(reference.times))
        )

    def readings(self) -> GridReadings:
        """All the tracks in one set of arrays. Arrays that are the same for every track are held once."""
        tracks = self.tracks
        width = max(len(track.components) for track in tracks)

        def joined(name: str, usual: str = "", same: np.ndarray | None = None) -> np.ndarray:
            own = [getattr(track, name) for track in tracks]
            if usual:
                others = [getattr(track, usual) for track in tracks]
                own = [other if array is None else array for array, other in zip(own, others, strict=True)]
                if same is not None and all(a is b or np.array_equal(a, b) for a, b in zip(own, others, strict=True)):
                    return same
            if own[0].ndim == 2:
                own = [
                    a if a.shape[1] == width else np.pad(a, [(0, 0), (0, width - a.shape[1])], constant_values=np.nan)
                    for a in own
                ]
            return np.concatenate(own)

        times, mm = joined("times"), joined("mm")
        known = joined("known", "times", times)
        flags = [np.zeros(len(t.times), bool) if t.unreferenced is None else t.unreferenced for t in tracks]
        return GridReadings(
            stations=tuple(track.station for track in tracks),
            components=tuple(track.components for track in tracks),
            bounds=np.cumsum([0, *(len(track.times) for track in tracks)]),
            times=times,
            known=known,
            mm=mm,
            raw_mm=joined("raw_mm", "mm", mm),
            unreferenced=np.concatenate(flags),
            grid_rows=joined("rows"),
            grid_mm=joined("grid_mm", "mm", mm),
            grid_known=joined("grid_known", "known", known),
            aggregates=tuple(track.source.aggregate for track in tracks),
        )

    def edits(self) -> list[Edit]:
        """Every change to the readings. The reference's fall on the stations that rest on it."""
        if not (reference := self.reference):
            return self.cleaner.edits
        name = reference.station
        own = [edit for edit in self.cleaner.edits if edit.station == name]
        edits = [edit for edit in self.cleaner.edits if edit.station != name]
        for track in filter(self._rests_on_reference, self.tracks) if len(reference.times) else ():
            first = pd.Timestamp(self.cleaner.grid.stamps(max(track.rows[0], reference.rows[0])))
            known = pd.Timestamp(max(track.known[0], reference.known[0]))
            edits.append(Edit(first, track.station, "reference", f"less the movement of {name}", known))
            edits += [
                Edit(edit.time, track.station, edit.kind, f"at {name}: {edit.detail}", max(known, edit.known))
                for edit in own
                if edit.time >= first
            ]
        return edits

    def events(self) -> tuple[Event, ...]:
        """The events in order of time, each once with all of its stations."""
        merged: dict[Event, list[str]] = defaultdict(list)
        for event in self.cleaner.events:
            if self.reference and event.stations[0] == self.reference.station:
                resting = filter(self._rests_on_reference, self.tracks)
                event = replace(event, stations=tuple(t.station for t in resting if t.times[0] <= event.time))
            if event.stations:
                merged[event if event.kind == "relocation" else replace(event, stations=())] += event.stations
        events = [
            event if event.stations else replace(event, stations=tuple(sorted(set(names), key=_by_name)))
            for event, names in merged.items()
        ]
        return tuple(sorted(events, key=lambda event: (event.time, event.kind, event.stations, event.note)))

    def estimated_offsets(self) -> tuple[tuple[str, pd.Timestamp, float], ...]:
        """Those of the reference fall on each station that rests on it, at its next reading."""
        offsets = []
        for station, time, size_mm in self.cleaner.estimated:
            if not (self.reference and station == self.reference.station):
                offsets.append((station, time, size_mm))
                continue
            for track in filter(self._rests_on_reference, self.tracks):
                if 0 < (at := track.times.searchsorted(time.to_datetime64())) < len(track.times):
                    offsets.append((track.station, pd.Timestamp(track.times[at]), size_mm))
        return tuple(sorted(offsets, key=lambda offset: (offset[1], _by_name(offset[0]))))


def _by_name(station: str) -> tuple[str, str]:
    """The order of stations: P2 before P10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), station.casefold()), station
