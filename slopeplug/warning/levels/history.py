"""The warnings of a batch of stations at each of their readings, and so at any time."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from slopeplug.site.readings import Readings
from slopeplug.warning.batches import latest_rows, take
from slopeplug.warning.motion import velocity
from slopeplug.warning.motion.measures import Measures
from slopeplug.warning.onsets.failure import NO_ONSET
from slopeplug.warning.readings.event_log import DISTURBANCE, ESTIMATED_OFFSET, STEP, EventLog
from slopeplug.warning.readings.health import EDGE_DAYS, HEALTH, NO_DATA, OK, RELOCATED, SPARSE, STALE, Health
from slopeplug.warning.readings.record import DAY, build_record
from slopeplug.warning.triggers.settings import WarningSettings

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
    "faint": lambda m, rows: take(m.episodes.faint, rows, False),
    "easing": lambda m, rows: take(m.episodes.easing, rows, False),
    **{name: _failure_time(edge) for edge, name in enumerate(FAILURE)},
    "withheld": lambda m, rows: take(m.episodes.withheld, rows, NO_ONSET),
    "slip_mm": lambda m, rows: take(m.slips[0], rows, 0),
    "slip_time": lambda m, rows: take(m.times, take(m.slips[1], rows, -1), NO_TIME),
    "slip_unconfirmed": lambda m, rows: take(m.slips[1], rows, -1) > rows - take(m.record.unconfirmed, rows, 0),
    "lacks_cycle": Measures.lacks_cycle,
    "odd_start_days": Measures.days_since_odd_start,
    "offset_mm": lambda m, rows: take(m.estimated_offsets[0], rows, 0),
    "offset_time": lambda m, rows: take(m.times, take(m.estimated_offsets[1], rows, -1), NO_TIME),
    "offset_unseen": lambda m, rows: take(m.estimated_offsets[2], rows, False),
}
"""What is measured at given readings of a record, by name. The reading -1 gives what stands before the first."""


class Batch(NamedTuple):
    """All that the warnings of some stations are worked out from. It can be sent to another machine."""

    readings: Readings
    log: EventLog
    step_days: float
    settings: WarningSettings
    followed: np.ndarray | None = None
    """The stations that have onsets of their own, if not all do."""


@dataclass(frozen=True, eq=False)
class History:
    """The measures and health of a batch of stations, at each reading.

    With no new reading a station's measures hold, and only its health changes.
    """

    readings: Readings
    health: Health
    """At each of `readings`."""
    measures: Measures
    """At those of them that can be relied on, so that a stuck instrument cannot seem to stop."""
    relocated: np.ndarray
    """When each station's instrument was moved away, or NaT."""

    @classmethod
    def of(cls, batch: Batch) -> Self:
        """The history of a batch, from its readings."""
        readings, settings, log = batch.readings, batch.settings, batch.log
        steps = log.rows_after(STEP, readings)[1]
        record, health = build_record(readings, batch.step_days, steps, settings.stale_after_days)
        entries, after = log.rows_after(ESTIMATED_OFFSET, readings)
        after = np.searchsorted(record.rows, after)
        inside = ~np.isin(after, record.bounds)
        offsets = list(zip(after[inside].tolist(), entries["size_mm"][inside].tolist(), strict=True))
        after = np.unique(np.searchsorted(record.rows, log.rows_after(DISTURBANCE, readings)[1]))
        disturbances = after[~np.isin(after, record.bounds)].tolist()
        measures = Measures(record, readings.times[record.rows], settings, offsets, disturbances, batch.followed)
        return cls(readings, health, measures, log.relocations(readings))

    @cached_property
    def _known(self) -> np.ndarray:
        return self.readings.known[self.measures.record.rows]

    def rows_at(self, instants: np.ndarray) -> np.ndarray:
        """(station, instant): the reading of `measures` that stands, or -1 if none does or the instrument was moved."""
        rows = latest_rows(self.measures.record.bounds, self._known, instants)
        return np.where(instants >= self.relocated[:, None], -1, rows)

    def at(self, instants: np.ndarray, names: Collection[str]) -> dict[str, np.ndarray]:
        """(station, instant) arrays: the named `COLUMNS`, and health, last_reading, age_days and imminent.

        The name faulty_axes gives a bit for each axis that has the fault; and last_usable, how many readings the
        station had up to its newest usable one. The name last_failure_window gives the latest time at which one stood.
        """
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
        state = {name: COLUMNS[name](self.measures, rows) for name in names if name in COLUMNS}
        if "faulty_axes" in names:
            state["faulty_axes"] = np.packbits([take(each, newest, 0) for each in self.health.axes], 0, "little")[0]
        if "last_usable" in names:
            own = take(self.measures.record.rows, rows, -1) - self.readings.bounds[:-1, None]
            state["last_usable"] = np.where(rows < 0, 0, own + 1)
        if "last_failure_window" in names:
            state["last_failure_window"] = self._last_failure_window(instants)
        now = taken + age  # on the readings' own clock, which for dates stands at midnight all day
        imminent = state["failure_estimate"] <= now
        # A time that has passed with no newer reading means "now".
        state |= {edge: np.where(state[edge] < now, now, state[edge]) for edge in FAILURE}
        return state | {"health": health, "last_reading": taken, "age_days": age / DAY, "imminent": imminent}

    def _last_failure_window(self, instants: np.ndarray) -> np.ndarray:
        bounds, dated = self.measures.record.bounds, np.isfinite(self.measures.episodes.days_left[1])
        rows = latest_rows(bounds, self._known, instants)
        last = take(np.maximum.accumulate(np.where(dated, np.arange(len(dated)), -1)), rows, -1)
        ended = take(self._known, np.minimum(last + 1, rows), NO_TIME)
        return np.where(last < bounds[:-1, None], NO_TIME, np.where(last == rows, instants, ended))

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
