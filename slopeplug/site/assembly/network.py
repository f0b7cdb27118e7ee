"""A site's stations as a whole: their events, their reference, and those without readings."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from slopeplug.errors import SiteError
from slopeplug.site.assembly.cleaning import Cleaner
from slopeplug.site.assembly.joining import name_order
from slopeplug.site.assembly.series import Mention
from slopeplug.site.assembly.span import Span
from slopeplug.site.assembly.tracks import Track, empty_track
from slopeplug.site.correction.single import referenced
from slopeplug.site.events import ALL_POINTS, Edit, Event
from slopeplug.site.parsing.headings import station_key, tidy
from slopeplug.site.references import FEWEST_WITNESSES, LeftOut, correction_table
from slopeplug.site.settings import LoggedEvent
from slopeplug.spelling import listed

if TYPE_CHECKING:
    from slopeplug.site.correction.several import Correction

SHIFT_ONLY = "The references have no coordinates, so only a shift was fitted to them. Give a table of 'stations'."
UNPLACED = "Without coordinates, a station gets only the shift of the correction, and a reference is not used: {}."


@dataclass
class Network:
    """Builds the site's tracks, a step at a time. `where` starts each message."""

    cleaner: Cleaner
    span: Span
    where: object
    total_station: tuple[float, float] | None = None
    tracks: list[Track] = field(default_factory=list)
    references: list[Track] = field(default_factory=list)
    correction: pd.DataFrame = field(default_factory=correction_table)
    left_out: tuple[LeftOut, ...] = ()

    @property
    def reference(self) -> Track | None:
        """The reference, if there is just one. Its steps and edits then fall on every station."""
        return self.references[0] if len(self.references) == 1 else None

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

    def take_references(self, coordinates: pd.DataFrame | None) -> None:
        """Take the references out of the site, and correct the stations that have their axes."""
        self._set_references_apart()
        if not self.references:
            return
        resting = [track for track in self.tracks if self._rests_on_reference(track)]
        if not any(np.isfinite(track.mm).all(axis=1).any() for track in self.references):
            stand_in = self.reference or self.references[0].part(np.zeros(len(self.references[0].times), bool))
            corrected = self._subtracted(resting, stand_in)
        elif self.reference:
            corrected = self._by_one(resting, self.reference, coordinates)
        else:
            corrected = self._by_several(resting, coordinates)
        by_key, until = {track.key: track for track in corrected}, self.span.until
        self.tracks = [by_key.get(track.key, track) for track in self.tracks]
        if until is not None:
            self.tracks = [track.part(track.known <= until) for track in self.tracks]

    def _set_references_apart(self) -> None:
        """One that has no readings, or other axes than the first, stays as a reference that is silent."""
        by_key, log = {track.key: track for track in self.tracks}, self.cleaner.log
        names = {_key(name, by_key): name for name in self.span.settings.reference}
        others = [track for track in self.tracks if track.key not in names]
        for key, name in names.items():
            found, first = by_key.get(key), next((track for track in self.references if len(track.times)), None)
            if found is None or not others:
                stations = listed((station for track in self.tracks for station in track.stations), most=30)
                error = SiteError(
                    f"{self.where}: the reference {name!r} must be a station with readings, and some other station "
                    f"must not be a reference. There are: {stations}."
                )
                if not others:
                    raise error
                log.fault(error)
            elif first and len(found.times) and found.components != first.components:
                log.fault(f"{self.where}: the references {first.station} and {name} must have the same axes.")
                found = None
            self.references.append(found or empty_track(Mention(tidy(name), others[0].source), ()))
        self.tracks = others

    def _subtracted(self, resting: list[Track], reference: Track) -> Iterable[Track]:
        return (referenced(track, reference, self.cleaner.grid) for track in resting)

    def _fitted(self, resting: list[Track], coordinates: pd.DataFrame | None) -> Correction:
        from slopeplug.site.correction.several import Correction

        return Correction(self.references, resting, coordinates, self.cleaner.grid.step.length, self.total_station)

    def _by_one(self, resting: list[Track], reference: Track, coordinates: pd.DataFrame | None) -> Iterable[Track]:
        subtracted = self._subtracted(resting, reference)
        if len(resting) < FEWEST_WITNESSES and not self.total_station:
            return subtracted
        from slopeplug.site.correction.lone import LoneCorrection

        lone = LoneCorrection(self._fitted(resting, coordinates), subtracted)
        self.correction, self.left_out = lone.table(), lone.left_out()
        return lone.corrected()

    def _by_several(self, resting: list[Track], coordinates: pd.DataFrame | None) -> Iterable[Track]:
        fitted = self._fitted(resting, coordinates)
        self.correction, self.left_out = fitted.table(), fitted.left_out()
        read = [track.station for track in (*self.references, *resting) if len(track.times)]
        if unplaced := [name for name in read if coordinates is None or name not in coordinates.index]:
            if fitted.placed:
                self.cleaner.log.notes.append(UNPLACED.format(listed(unplaced)))
            elif resting and len(resting[0].components) > 1:
                self.cleaner.log.notes.append(SHIFT_ONLY)
        return fitted.corrected()

    def _rests_on_reference(self, track: Track) -> bool:
        """The axes of references without readings are not known, so every station may rest on them."""
        axes = next((each.components for each in self.references if len(each.times)), track.components)
        return bool(self.references and len(track.times) and track.components == axes)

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
            if not self.reference and any(event.stations[0] == each.station for each in self.references):
                continue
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
            if all(station != each.station for each in self.references):
                offsets.append((station, time, size_mm))
                continue
            for track in filter(self._rests_on_reference, self.tracks) if self.reference else ():
                if 0 < (at := track.times.searchsorted(time.to_datetime64())) < len(track.times):
                    offsets.append((track.station, pd.Timestamp(track.times[at]), size_mm))
        by_name = (offsets[at] for at in name_order([offset[0] for offset in offsets]))
        return tuple(sorted(by_name, key=lambda offset: offset[1]))


def _key(name: str, keys: Collection[str]) -> str:
    """The key of the track that the site file means by a name."""
    return tidy(name) if tidy(name) in keys else station_key(name)
