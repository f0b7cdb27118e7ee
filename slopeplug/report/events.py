"""Blasts, excavation and incidents in a report: a mark on each figure, and the movement that followed."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from slopeplug.report.panels import Stack
from slopeplug.site.events import MARKED, Event
from slopeplug.site.readings import Readings
from slopeplug.site.site import Site
from slopeplug.site.spikes import find_spikes
from slopeplug.warning.readings.record import DAY, step_days

MOST_EVENTS = 100
FOLLOWED_STEPS, LEAST_FOLLOWED_DAYS = 4, 1.0
MARGIN_READINGS = 24
"""Taken on either side of an event, so that spikes can be told."""
INKS = {"blast": "#a0522d", "excavation": "#8a7a00", "incident": "#c4161c"}


class Aftermath(NamedTuple):
    """The station that moved most with one event."""

    event: Event
    station: str = ""
    across_mm: float = np.nan
    """From its last reading before the event to its first after."""
    after_mm: float = np.nan
    """From there on, for a day or four steps, or until the next event."""
    after_days: float = 0.0


def movement_after(site: Site, start: pd.Timestamp, stations: Iterable[str]) -> list[Aftermath]:
    """The latest events from `start` on, with the movement of each among these stations."""
    among, found = set(stations).intersection(site.observations.stations), []
    events = [replace(each, stations=tuple(filter(among.__contains__, each.stations))) for each in _marked(site, start)]
    longest = pd.Timedelta(days=max(FOLLOWED_STEPS * step_days(site), LEAST_FOLLOWED_DAYS))
    for number, event in enumerate(events):
        ends = dict.fromkeys(event.stations, event.time + longest)
        for later in reversed(events[number + 1 :]):
            if event.time < later.time < event.time + longest:
                ends |= dict.fromkeys(ends.keys() & later.stations, later.time - pd.Timedelta(1, "us"))
        moves = filter(None, (_aftermath(site.observations, event, station, end) for station, end in ends.items()))
        found.append(max(moves, key=lambda each: each.across_mm + each.after_mm, default=Aftermath(event)))
    return found


def _aftermath(readings: Readings, event: Event, station: str, end: pd.Timestamp) -> Aftermath | None:
    """One station's movement across an event and on to `end`; None unless it has readings on both sides of it."""
    times, mm = _without_spikes(readings, station, event.time, end)
    first = int(np.searchsorted(times, event.time.to_datetime64()))
    if not 0 < first < len(times):
        return None
    last = max(int(np.searchsorted(times, end.to_datetime64(), side="right")) - 1, first)
    across_mm, after_mm = np.linalg.norm(np.nan_to_num(np.diff(mm[[first - 1, first, last]], axis=0)), axis=1)
    return Aftermath(event, station, across_mm, after_mm, (times[last] - times[first]) / DAY)


def mark_events(stack: Stack, site: Site, station: str, start: pd.Timestamp) -> None:
    """A line through a station's figure at each of its events from `start` on."""
    seen = set()
    for event in _marked(site, start):
        if station in event.stations:
            line = {"color": INKS[event.kind], "width": 1, "dash": "dot"}
            stack.span(event.time, event.time, line=line, name=event.kind, showlegend=event.kind not in seen)
            seen.add(event.kind)


def _without_spikes(
    readings: Readings, station: str, start: pd.Timestamp, end: pd.Timestamp
) -> tuple[np.ndarray, np.ndarray]:
    """A station's times and readings from well before `start` to well after `end`."""
    times, mm = readings.times[readings.rows(station)], readings.mm[readings.rows(station)]
    first, last = np.searchsorted(times, np.array([start, end], times.dtype))
    near = slice(max(first - MARGIN_READINGS, 0), last + MARGIN_READINGS)
    kept = ~find_spikes(mm[near].T).any(axis=0)
    return times[near][kept], mm[near][kept]


def _marked(site: Site, start: pd.Timestamp) -> list[Event]:
    return [event for event in site.events if event.kind in MARKED and event.time >= start][-MOST_EVENTS:]
