"""The warnings of a batch of stations at each of their readings, and so at any time."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from slopeplug.site.events import WORKS
from slopeplug.site.readings import Readings
from slopeplug.site.site import Site
from slopeplug.warning import velocity
from slopeplug.warning.batches import latest_rows, take
from slopeplug.warning.failure import NO_ONSET
from slopeplug.warning.health import EDGE_DAYS, HEALTH, NO_DATA, OK, RELOCATED, SPARSE, STALE, Health
from slopeplug.warning.measures import Measures
from slopeplug.warning.record import DAY, build_record, rows_after, step_days
from slopeplug.warning.settings import WarningSettings

FAILURE = ["failure_earliest", "failure_estimate", "failure_latest"]
NO_TIME = np.datetime64("NaT", "us")

Column = Callable[[Measures, np.ndarray], np.ndarray]


def _failure_time(edge: int) -> Column:
    def column(measures: Measures, rows: np.ndarray) -> np.ndarray:
        seconds = np.round(take(measures.episodes.days_left[edge], rows) * 86400)
        return take(measures.times, rows, NO_TIME) + np.where(seconds == 0, 1, seconds).astype("timedelta64[s]")

    return column


COLUMNS: dict[str, Column] = {
    "velocity": lambda m, rows: take(m.speed().trusted(), rows),
    "velocity_error": lambda m, rows: take(m.speed().error, rows),
    "window_days": lambda m, rows: take(m.window_days, rows),
    "acceleration": lambda m, rows: take(m.acceleration.trusted(), rows),
    "acceleration_error": lambda m, rows: take(m.acceleration.error, rows),
    "tangent_angle": lambda m, rows: take(
        velocity.tangent_angle_degrees(m.speed().trusted(), m.creep_mm_per_day), rows
    ),
    "onset": lambda m, rows: take(m.times, take(m.episodes.onset, rows, -1), NO_TIME),
    "easing": lambda m, rows: take(m.episodes.easing, rows, False),
    **{name: _failure_time(edge) for edge, name in enumerate(FAILURE)},
    "withheld": lambda m, rows: take(m.episodes.withheld, rows, NO_ONSET),
    "slip_mm": lambda m, rows: take(m.slips[0], rows, 0),
    "slip_time": lambda m, rows: take(m.times, take(m.slips[1], rows, -1), NO_TIME),
    "offset_mm": lambda m, rows: take(m.estimated_offsets[0], rows, 0),
    "offset_time": lambda m, rows: take(m.times, take(m.estimated_offsets[1], rows, -1), NO_TIME),
    "offset_unseen": lambda m, rows: take(m.estimated_offsets[2], rows, False),
}
"""What is measured at given readings of a record, by name. The reading -1 gives what stands before the first."""


@dataclass(frozen=True, eq=False)
class History:
    """A batch of stations. With no new reading a station's measures hold, and only its health changes."""

    readings: Readings
    health: Health
    """At each of `readings`."""
    measures: Measures
    """At those of them that can be relied on, so that a stuck instrument cannot seem to stop."""
    relocated: np.ndarray
    """When each station's instrument was moved away, or NaT."""

    @classmethod
    def of(cls, site: Site, readings: Readings, settings: WarningSettings) -> Self:
        """The history of some of a site's stations."""
        steps = [(name, event.time) for event in site.events if event.kind == "offset" for name in event.stations]
        record, health = build_record(readings, step_days(site), steps, settings.stale_after_days)
        after = rows_after(readings, [(station, time) for station, time, _ in site.estimated_offsets])
        offsets = [
            (int(row), size_mm)
            for at, (_, _, size_mm) in zip(after, site.estimated_offsets, strict=True)
            if at >= 0 and (row := np.searchsorted(record.rows, at)) not in record.bounds
        ]
        works = [(name, event.time) for event in site.events if event.kind in WORKS for name in event.stations]
        after = rows_after(readings, works)
        after = np.unique(np.searchsorted(record.rows, after[after >= 0]))
        measures = Measures(
            record, readings.times[record.rows], settings, offsets, [*after[~np.isin(after, record.bounds)]]
        )
        relocated = np.full(len(readings.stations), NO_TIME)
        for event in reversed(site.events):
            station = event.stations[0]
            here = event.kind == "relocation" and station in readings.numbers
            if here and (readings.times[readings.rows(station)][:1] < event.time).any():
                relocated[readings.numbers[station]] = event.time
        return cls(readings, health, measures, relocated)

    @cached_property
    def _known(self) -> np.ndarray:
        return self.readings.known[self.measures.record.rows]

    def rows_at(self, instants: np.ndarray) -> np.ndarray:
        """(station, instant): the reading of `measures` that stands, or -1 if none does or the instrument was moved."""
        rows = latest_rows(self.measures.record.bounds, self._known, instants)
        return np.where(instants >= self.relocated[:, None], -1, rows)

    def at(self, instants: np.ndarray, names: Iterable[str]) -> dict[str, np.ndarray]:
        """(station, instant) arrays: the named `COLUMNS`, and health, last_reading, age_days and imminent."""
        rows, newest = self.rows_at(instants), latest_rows(self.readings.bounds, self.readings.known, instants)
        taken, age = take(self.readings.times, newest, NO_TIME), instants - take(self.readings.known, newest, NO_TIME)
        fault = take(self.health.fault, newest, HEALTH.index(OK))
        health = np.select(
            [
                instants >= self.relocated[:, None],
                newest < 0,
                age / DAY > take(self.health.stale_after_days, newest) + EDGE_DAYS,
                fault != HEALTH.index(OK),
                ~take(self.measures.speed().covered, rows, False),
            ],
            [*(np.int8(HEALTH.index(name)) for name in (RELOCATED, NO_DATA, STALE)), fault, HEALTH.index(SPARSE)],
            HEALTH.index(OK),
        )
        state = {name: COLUMNS[name](self.measures, rows) for name in names}
        now = taken + age  # on the readings' own clock, which for dates stands at midnight all day
        imminent = state["failure_estimate"] <= now
        # A time that has passed with no newer reading means "now".
        state |= {edge: np.where(state[edge] < now, now, state[edge]) for edge in FAILURE}
        return state | {"health": health, "last_reading": taken, "age_days": age / DAY, "imminent": imminent}

    def table(self, station: str, start: pd.Timestamp) -> pd.DataFrame:
        """One station's velocity and failure window at each reading from `start` on."""
        bounds, number = self.measures.record.bounds, self.readings.numbers[station]
        rows = np.arange(bounds[number], bounds[number + 1])
        rows = rows[self.measures.times[rows] >= start.to_datetime64()]
        names = ["velocity", "velocity_error", "window_days", *FAILURE]
        return pd.DataFrame({name: COLUMNS[name](self.measures, rows) for name in names}, self.measures.times[rows])

    def spikes(self, station: str) -> np.ndarray:
        """The times of one station's spikes."""
        record, number = self.measures.record, self.readings.numbers[station]
        rows = slice(record.bounds[number], record.bounds[number + 1])
        return self.measures.times[rows][record.spike_waits[:, rows].any(axis=0)]

    def faulty_axes(self, station: str) -> list[str]:
        """The axes that have the fault of one station's newest reading."""
        flags = self.health.axes[:, self.readings.rows(station).stop - 1]
        return [
            axis
            for axis, flag in zip(self.readings.components[self.readings.numbers[station]], flags, strict=False)
            if flag
        ]
