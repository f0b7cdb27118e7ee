"""Applying what was logged: resets, changes of instrument, offsets, relocations and spans to ignore.

Each correction is settled by the first reading that it changes, so no later reading can revise it.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from slopeplug.site.assembly.grid import Grid
from slopeplug.site.assembly.tracks import Track, yearly_resets
from slopeplug.site.events import MARKED, Edit, Event
from slopeplug.site.faults import LoadLog
from slopeplug.site.settings import LoggedEvent

TREND_READINGS = 12
SECOND = np.timedelta64(1, "s")


def expected(times: np.ndarray, mm: np.ndarray, at: np.datetime64) -> float:
    """Where the last readings lead: their Theil-Sen line, carried on for no longer than they span.

    >>> hours = np.arange(6).astype("datetime64[h]")
    >>> round(expected(hours[:5], np.array([0.0, 2.0, 40.0, 6.0, 8.0]), hours[5]), 6)
    10.0
    """
    seconds = (times[-TREND_READINGS:] - times[-1]) / SECOND
    mm = mm[-TREND_READINGS:]
    if len(mm) < 2 or at == times[-1]:
        return float(mm[-1])
    earlier, later = np.triu_indices(len(mm), 1)
    rate = np.median((mm[later] - mm[earlier]) / (seconds[later] - seconds[earlier]))
    return float(np.median(mm - rate * seconds) + rate * min((at - times[-1]) / SECOND, -seconds[0]))


def _from_first_kept(track: Track) -> Track:
    """Positions are measured from the first one that is not ignored."""
    if not (track.from_positions and track.place) or np.isfinite(track.mm[0]).any() or np.isnan(track.mm).all():
        return track
    zero = np.nan_to_num(pd.DataFrame(track.mm).bfill().to_numpy()[0])
    return replace(track, mm=track.mm - zero, place=track.place.moved(zero))


@dataclass
class Cleaner:
    """Cleans one station at a time, and keeps the list of edits."""

    grid: Grid
    zone: str
    log: LoadLog
    edits: list[Edit] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    estimated: list[tuple[str, pd.Timestamp, float]] = field(default_factory=list)
    # Those of the station in hand, until it is known which of its locations each falls in.
    _edits: list[tuple[np.datetime64, Edit]] = field(default_factory=list)
    _estimates: list[tuple[np.datetime64, float]] = field(default_factory=list)
    _steps: list[tuple[np.datetime64, str]] = field(default_factory=list)

    def clean(self, instruments: Sequence[Track], logged: Sequence[LoggedEvent]) -> list[Track]:
        """The station's track, or one for each of its locations."""
        self._edits, self._estimates, self._steps = [], [], []
        logged = sorted(logged, key=lambda event: self._start(event, instruments[0]))
        track = self._in_turn([self._unreset(self._ignored(each, logged)) for each in instruments])
        for event in logged:
            if event.kind in ("offset", "reset"):
                track = self._unstepped(track, event)
        for time, change in track.datum_changes:
            track = self._on_one_datum(track, time, change)
        tracks = [track]
        starts: list[np.datetime64] = []
        for event in logged:
            if event.kind == "relocation":
                starts.append(self._start(event, track))
                tracks[-1:] = self._relocated(tracks[-1], event, f"{track.station}-{len(tracks) + 1}")

        def station_at(time: np.datetime64) -> str:
            return tracks[bisect_right(starts, time)].station

        self.edits += [edit._replace(station=station_at(t)) for t, edit in set(self._edits)]
        self.estimated += [(station_at(t), pd.Timestamp(t), size_mm) for t, size_mm in self._estimates]
        self.events += [Event("offset", (station_at(t),), pd.Timestamp(t), note=n) for t, n in self._steps]
        for event in logged:
            if (event.kind == "ignore" or event.kind in MARKED) and (
                event.station or track.times[0] <= self._start(event, track)
            ):
                start = self._start(event, track)
                end = pd.Timestamp(event.end.last(self._zone(track))) if event.end else None
                self.events.append(Event(event.kind, (station_at(start),), pd.Timestamp(start), end, event.note))
        return tracks

    def _zone(self, track: Track) -> str:
        return "UTC" if track.dated else self.zone

    def _start(self, event: LoggedEvent, track: Track) -> np.datetime64:
        return event.time.first(self._zone(track))

    def _edit(self, track: Track, first: int | np.integer, kind: str, detail: str, note: str = "") -> None:
        """List a change to the track's readings from the one at `first` on."""
        stamp, known = pd.Timestamp(self.grid.stamps(track.rows[first])), pd.Timestamp(track.known[first])
        self._edits.append((track.times[first], Edit(stamp, "", kind, f"{detail} ({note})" if note else detail, known)))

    def _estimate(self, steps: list[tuple[np.datetime64, float]]) -> None:
        """List one step's size from its components', each with the time of its first reading after the step."""
        for time in sorted({time for time, _ in steps}):
            self._estimates.append((time, float(np.linalg.norm([mm for at, mm in steps if at == time]))))

    def _ignored(self, track: Track, logged: Sequence[LoggedEvent]) -> Track:
        for event in logged:
            if event.kind != "ignore":
                continue
            inside = track.times >= self._start(event, track)
            if event.end:
                inside &= track.times <= event.end.last(self._zone(track))
            if inside.any():
                until = f"until {event.end}" if event.end else "from here on"
                self._edit(track, inside.argmax(), "ignore", f"readings left out {until}", event.note)
                track = replace(track, mm=np.where(inside[:, None], np.nan, track.mm))
        return _from_first_kept(track)

    def _unreset(self, track: Track) -> Track:
        """Add back what the instrument showed before each yearly zeroing."""
        since = track.times[0]
        for time in yearly_resets(track.source, track.times, "UTC" if track.dated else track.zone):
            if since < time:
                since = track.times[np.searchsorted(track.times, time)]
                track = self._shifted(track, time, "reset", "yearly reset")
        return track

    def _unstepped(self, track: Track, event: LoggedEvent) -> Track:
        time = self._start(event, track)
        if event.size_mm is not None and len(event.size_mm) != len(track.components):
            self.log.fault(
                f"The offset of {track.station} at {event.time} needs a size_mm for each of "
                f"{', '.join(track.components)}.",
                [track.station],
            )
            return track
        if time <= track.times[0]:
            return track
        self._steps.append((time, event.note))
        return self._shifted(track, time, event.kind, event.note, event.size_mm)

    def _on_one_datum(self, track: Track, time: np.datetime64, change: str) -> Track:
        """Take out the step in height at a change of datum, unless an offset is logged there."""
        at = int(track.times.searchsorted(time))
        if not 0 < at < len(track.times) or any(track.times[at - 1] < t <= track.times[at] for t, _ in self._steps):
            return track
        note = f"the height datum changes {change}"
        self.log.notes.append(f"{track.station}: at {pd.Timestamp(time)} UTC {note}. The step was taken out.")
        self._steps.append((time, note))
        return self._shifted(track, time, "offset", note, only="up")

    def _shifted(
        self,
        track: Track,
        time: np.datetime64,
        kind: str,
        note: str,
        size_mm: Sequence[float] | None = None,
        only: str | None = None,
    ) -> Track:
        """Take a step out of the readings from `time` on. A reset steps from the last reading to zero."""
        mm, after, estimates = track.mm.copy(), track.times >= time, []
        for at, component in enumerate(track.components):
            read = np.isfinite(mm[:, at])
            old, new = np.flatnonzero(read & ~after), np.flatnonzero(read & after)
            if not (len(old) and len(new)) or only not in (None, component):
                continue
            if size_mm is not None:
                step, how = size_mm[at], "as logged"
            elif kind == "reset":
                step, how = -track.raw_mm[old[-1], at], "the last reading before it"
            else:
                step = mm[new[0], at] - expected(track.times[old], mm[old, at], track.times[new[0]])
                how = "estimated"
                estimates.append((track.times[new[0]], step))
            mm[after, at] -= step
            self._edit(track, new[0], kind, f"{component} {0.0 - step:+.2f} mm, {how}", note)
        self._estimate(estimates)
        return replace(track, mm=mm)

    def _in_turn(self, instruments: Sequence[Track]) -> Track:
        """Each instrument takes over at its first reading: from zero if it is one that is zeroed."""
        track, *successors = instruments
        for new in successors:
            start = new.times[0]
            if new.components != track.components or start <= track.times[0]:
                self.log.fault(
                    f"The instruments of {track.station} must have the same axes, and be listed in the order "
                    "in which they began.",
                    [track.station],
                )
                continue
            shift, estimates = np.zeros(len(track.components)), []
            for at, component in enumerate(track.components):
                old = np.isfinite(track.mm[:, at]) & (track.times <= start)
                read = np.flatnonzero(np.isfinite(new.mm[:, at]))
                if not (old.any() and len(read)):
                    continue
                if new.source.resets:
                    shift[at] = track.mm[old, at][-1]
                else:
                    shift[at] = expected(track.times[old], track.mm[old, at], new.times[read[0]])
                    shift[at] -= new.mm[read[0], at]
                    estimates.append((new.times[read[0]], shift[at]))
                self._edit(new, read[0], "instrument", f"{component} {shift[at]:+.2f} mm, to join the next")
            self._estimate(estimates)
            self._steps.append((start, "change of instrument"))
            kept = track.part(track.times < start)
            track = replace(
                track,
                times=np.concatenate([kept.times, new.times]),
                known=np.maximum.accumulate(np.concatenate([kept.known, new.known])),
                rows=np.maximum.accumulate(np.concatenate([kept.rows, new.rows])),
                mm=np.concatenate([kept.mm, new.mm + shift]),
                raw_mm=np.concatenate([kept.raw_mm, new.raw_mm]),
            )
        return track

    def _relocated(self, track: Track, event: LoggedEvent, default_name: str) -> list[Track]:
        """The station up to the event, and a new one that starts from zero."""
        time = self._start(event, track)
        old, new = track.part(track.times < time), track.part(track.times >= time)
        name = event.becomes or default_name
        self.events.append(Event("relocation", (old.station, name), pd.Timestamp(time), note=event.note))
        read = np.flatnonzero(np.isfinite(new.mm).any(axis=1))
        if not len(read):
            return [old, replace(new, station=name, place=None)]
        self._edit(new, read[0], "relocation", f"was {old.station}; starts again from zero", event.note)
        known = track.place if track.from_positions else None
        place = known and known.moved(new.raw_mm[read[0]] - self._origin(old))
        zero = pd.DataFrame(new.mm).bfill().to_numpy()[0]
        return [old, replace(new, station=name, mm=new.mm - zero, place=place)]

    @staticmethod
    def _origin(track: Track) -> np.ndarray:
        """The raw reading that the track's place stands for."""
        read = np.flatnonzero(np.isfinite(track.mm).any(axis=1))
        return track.raw_mm[read[0]] if len(read) else np.zeros(3)
