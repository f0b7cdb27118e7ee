"""The logged events that bear on the warnings, as one table by station number, which a batch can be cut from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from slopeplug.signal.compiling import compiled
from slopeplug.site.events import WORKS
from slopeplug.site.readings import Readings
from slopeplug.site.site import Site

STEP, ESTIMATED_OFFSET, DISTURBANCE, RELOCATION = range(4)
KINDS = {"offset": STEP, **dict.fromkeys(WORKS, DISTURBANCE), "relocation": RELOCATION}
ENTRY = np.dtype([("station", np.int64), ("kind", np.int8), ("time", "datetime64[us]"), ("size_mm", float)])


@dataclass(frozen=True, eq=False)
class EventLog:
    """An `ENTRY` for each event and station, in order of station."""

    entries: np.ndarray

    @classmethod
    def of(cls, site: Site, stations: pd.Index) -> Self:
        """The site's events, with stations numbered as in `stations`."""
        events = [
            (event.stations[:1] if event.kind == "relocation" else event.stations, KINDS[event.kind], event.time, 0.0)
            for event in site.events
            if event.kind in KINDS
        ]
        events += [((station,), ESTIMATED_OFFSET, time, size_mm) for station, time, size_mm in site.estimated_offsets]
        counts = [len(event[0]) for event in events]
        entries = np.array([(0, kind, time.to_datetime64(), mm) for _, kind, time, mm in events], ENTRY).repeat(counts)
        entries["station"] = stations.get_indexer([name for event in events for name in event[0]])
        entries = entries[entries["station"] >= 0]
        return cls(entries[np.argsort(entries["station"], kind="stable")])

    def select(self, numbers: np.ndarray) -> Self:
        """The entries of these stations, numbered from 0 in this order."""
        starts, stops = (np.searchsorted(self.entries["station"], numbers, side) for side in ("left", "right"))
        counts = stops - starts
        entries = self.entries[np.repeat(stops - counts.cumsum(), counts) + np.arange(counts.sum())]
        entries["station"] = np.repeat(np.arange(len(numbers)), counts)
        return type(self)(entries)

    def rows_after(self, kind: int, readings: Readings) -> tuple[np.ndarray, np.ndarray]:
        """The entries of one kind that a reading follows, and the row of the first reading from then on."""
        entries = self.entries[self.entries["kind"] == kind]
        times = (each.astype("datetime64[us]", copy=False).view(np.int64) for each in (readings.times, entries["time"]))
        rows = _rows_after(readings.bounds.astype(np.int64), entries["station"].copy(), *map(np.array, times))
        return entries[rows >= 0], rows[rows >= 0]

    def relocations(self, readings: Readings) -> np.ndarray:
        """When each station's instrument was first moved away after being read there, or NaT."""
        moved = np.full(len(readings.stations), np.datetime64("NaT", "us"))
        for station, _, time, _ in self.entries[self.entries["kind"] == RELOCATION][::-1]:
            if (readings.times[readings.bounds[station] : readings.bounds[station + 1]][:1] < time).any():
                moved[station] = time
        return moved


@compiled()
def _rows_after(bounds: np.ndarray, stations: np.ndarray, times: np.ndarray, moments: np.ndarray) -> np.ndarray:
    rows = np.empty(len(stations), np.int64)
    for at, station in enumerate(stations):
        start, stop = bounds[station], bounds[station + 1]
        row = start + np.searchsorted(times[start:stop], moments[at])
        rows[at] = row if row < stop else -1
    return rows
