"""A site's stations as a whole: their events, their reference, and those without readings."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import pandas as pd

from slopeplug.errors import SiteError
from slopeplug.site.assembly.cleaning import Cleaner
from slopeplug.site.assembly.joining import name_order
from slopeplug.site.assembly.reference import referenced
from slopeplug.site.assembly.series import Mention
from slopeplug.site.assembly.span import Span
from slopeplug.site.assembly.tracks import Track, empty_track
from slopeplug.site.events import ALL_POINTS, Edit, Event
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
        logged = self._logged([each[0] for each in stations], [] if log.strict else unread)
        for instruments in stations:
            for track in self.cleaner.clean(instruments, logged[instruments[0].key]):
                while track.key in by_name and len(track.times):
                    log.fault(
                        f"{self.where}: a relocation makes a second station {track.station!r}. Set its 'becomes'."
                    )
                    track = replace(track, station=f"{track.station}-2")
                if len(track.times):
                    by_name[track.key] = track
        usual = {id(track.source): track.components for track in by_name.values()}
        read = {name for track in by_name.values() for name in track.stations} if unread else ()
        for mention in (mention for mention in unread if not log.strict and mention.station not in read):
            by_name.setdefault(mention.station.casefold(), empty_track(mention, usual.get(id(mention.source), ())))
        tracks = list(by_name.values())
        self.tracks = [tracks[at] for at in name_order([track.station for track in tracks])]

    def _logged(self, tracks: list[Track], unread: Sequence[Mention]) -> dict[str, list[LoggedEvent]]:
        """The events of each track, by its key."""
        settings, log = self.span.settings, self.cleaner.log
        known = {*(track.key for track in tracks), *(mention.station.casefold() for mention in unread)}
        logged = defaultdict(list)
        for number, event in enumerate(settings.events, 1):
            for given in event.station or known:
                name = _key(given, known)
                stations = (station for track in tracks for station in track.stations)
                if name not in known and self.span.holds(event.end or event.time):
                    log.fault(
                        f"{self.where}: event {number} names {given!r}, which has no readings. Use the name that is "
                        f"in the data files: {listed(sorted(stations), most=30)}.",
                        since=(event.end or event.time).last(settings.timezone),
                    )
                elif event.kind == "relocation" and name in (_key(each, known) for each in settings.reference):
                    log.fault(f"{self.where}: event {number} moves the reference station. Log that as an offset.")
                else:
                    logged[name].append(event)
        return logged

    def take_reference(self) -> None:
        """Take the reference station out of the site, and its movement from the stations that have its axes."""
        if (name := next(iter(self.span.settings.reference), None)) is None:
            return
        found = next((track for track in self.tracks if track.key in (tidy(name), station_key(name))), None)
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

    def events(self, stations: Sequence[str]) -> tuple[Event, ...]:
        """The events in order of time, each once with all of its stations, in the order of `stations`."""
        merged: dict[Event, list[str]] = defaultdict(list)
        for event in self.cleaner.events:
            if self.reference and event.stations[0] == self.reference.station:
                resting = filter(self._rests_on_reference, self.tracks)
                event = replace(event, stations=tuple(t.station for t in resting if t.times[0] <= event.time))
            if event.stations:
                merged[event if event.kind == "relocation" else replace(event, stations=())] += event.stations
        points = [name for track in self.tracks for name in track.points]
        ranks = dict(zip(stations, range(len(stations)), strict=True)) if merged else {}

        @cache
        def in_order(names: frozenset[str]) -> tuple[str, ...]:
            every = names - {ALL_POINTS} | set(points) if points and ALL_POINTS in names else names
            return tuple(sorted(every, key=lambda name: (ranks.get(name, len(ranks)), name)))

        events = [
            event if event.stations else replace(event, stations=in_order(frozenset(names)))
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
        by_name = (offsets[at] for at in name_order([offset[0] for offset in offsets]))
        return tuple(sorted(by_name, key=lambda offset: offset[1]))


def _key(name: str, keys: Collection[str]) -> str:
    """The key of the track that the site file means by a name."""
    return tidy(name) if tidy(name) in keys else station_key(name)
