"""The warnings that stood at every past time. Live status is the same code, read at one time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from slopeplug.site.site import Site
from slopeplug.warning import health, velocity
from slopeplug.warning.failure import NO_ONSET, failure_window
from slopeplug.warning.onset import find_acceleration
from slopeplug.warning.record import DAY, Record, latest, usual_interval_days
from slopeplug.warning.rules import (
    MOVEMENT,
    Trace,
    follow,
    follow_movement,
    follow_total,
    steady_creep_mm_per_day,
)
from slopeplug.warning.settings import ALARMS, Rule, WarningSettings, read_settings

NOT_SET, UNKNOWN, GREEN = "not set", "unknown", "green"
LEVELS = (NOT_SET, GREEN, UNKNOWN, *ALARMS)
"""From the least to the most pressing."""
FAILURE = ["failure_earliest", "failure_estimate", "failure_latest"]
TIMELINE = ["time", "station", "level", "health", "velocity", "onset", *FAILURE]


@dataclass(frozen=True, eq=False)
class StationHistory:
    station: str
    record: Record
    """The readings that count: suspect repeats are left out, so that a frozen station cannot seem to stop."""
    measures: pd.DataFrame
    """A row for each reading of `record`, from that reading and earlier ones."""
    arrivals: pd.DataFrame
    """A row for every reading: frozen, stale_after_days."""
    traces: Sequence[Trace]
    relocated: pd.Timestamp
    """When the instrument was moved away, or NaT."""

    def at(self, times: pd.DatetimeIndex) -> pd.DataFrame:
        """The state at any times. With no new reading it holds, and only its health changes."""
        state = self.measures.reindex(times, method="ffill")
        arrival = self.arrivals.assign(time=self.arrivals.index).reindex(times, method="ffill")
        age_days = (times - arrival["time"]) / DAY
        relocated = times >= self.relocated
        stale = age_days > arrival["stale_after_days"] + velocity.EDGE_DAYS
        faults = [relocated, age_days.isna(), stale, arrival["frozen"] == 1, state["covered"] != 1]
        fault = np.select(faults, range(len(faults)), len(faults))
        level = self._level(times, healthy=fault == len(faults))
        # The spot is no longer watched, and the station that follows it starts afresh.
        level[relocated] = LEVELS.index(NOT_SET)
        state.loc[relocated] = np.nan
        return state.assign(
            level=pd.Categorical.from_codes(level, LEVELS, ordered=True),
            health=pd.Categorical.from_codes(fault, health.HEALTH),
            last_reading=arrival["time"],
            withheld=state["withheld"].fillna(NO_ONSET),
            # A time that has passed with no newer reading means "now".
            **{edge: state[edge].mask(state[edge] < times, times) for edge in FAILURE},
        )

    def _level(self, times: pd.DatetimeIndex, healthy: np.ndarray) -> np.ndarray:
        """The highest rule that is set. Green needs healthy data, and every rule that applies judged."""
        alarm, green = np.zeros(len(times), dtype=int), healthy.copy()
        watched = np.zeros(len(times), dtype=bool)
        for trace in self.traces:
            alarm = np.maximum(alarm, trace.active_at(times) * LEVELS.index(trace.rule.level))
            green &= trace.judged_at(times) | ~trace.applies_at(times)
            watched |= trace.applies_at(times)
        calm = np.where(green & watched, LEVELS.index(GREEN), LEVELS.index(UNKNOWN))
        return np.maximum(alarm, calm if self.traces else LEVELS.index(NOT_SET))


def station_histories(site: Site) -> Iterator[StationHistory]:
    """Each station's history, one at a time."""
    settings = read_settings(site)
    weather = pd.concat([site.weather, site.later_weather]) if len(site.later_weather) else site.weather
    totals = {id(r): follow_total(r, weather[r.covariate]) for r in settings.rules if r.covariate}
    as_read = site.displacement if site.raw is None else site.raw
    for station in site.stations:
        readings = site.readings(station).dropna(how="all")
        suspect, frozen = health.repeated_readings(as_read[station].loc[readings.index].to_numpy(float))
        stale_after = settings.stale_after_days or health.stale_after_days(usual_interval_days(readings.index))
        arrivals = pd.DataFrame({"frozen": frozen * 1.0, "stale_after_days": stale_after}, readings.index)
        record = Record.from_readings(readings[~suspect])
        measures = _measure(record, settings, site.logged_steps(station))
        traces = [
            totals.get(id(rule)) or _follow(rule, record, measures, settings) for rule in settings.rules_for(station)
        ]
        moves = (e.time for e in site.events if e.kind == "relocation" and e.stations[0] == station)
        relocated = next((time for time in moves if time > readings.index.min()), pd.NaT)
        yield StationHistory(station, record, measures, arrivals, traces, relocated)


def replay(site: Site) -> pd.DataFrame:
    """The warnings at every grid time, each from the readings up to that time: a row a time and station.

    >>> from slopeplug import simulate_site
    >>> site = simulate_site(seed=0, stations=1, failure=True)
    >>> last = replay(site).iloc[-1]
    >>> bool(last["failure_earliest"] < site.failure_time < last["failure_latest"])
    True
    """
    stations = pd.CategoricalDtype(site.stations)
    parts = [
        history.at(site.times)[TIMELINE[2:]].assign(station=pd.Series(history.station, site.times, stations))
        for history in station_histories(site)
    ]
    return pd.concat(parts).sort_index(kind="stable").reset_index(names="time")[TIMELINE]


def _measure(record: Record, settings: WarningSettings, steps: Sequence[pd.Timestamp]) -> pd.DataFrame:
    window_days = settings.velocity_window_days or velocity.default_window_days(record.interval_days)
    speed, gain = velocity.speed(record, window_days), velocity.acceleration(record, 2 * window_days)
    episodes = find_acceleration(record)
    failure = failure_window(record, episodes, record.times.searchsorted(pd.DatetimeIndex(steps)))
    left = np.maximum(np.round(failure.days_left.T * 86400), 1).astype("timedelta64[s]")
    creep = steady_creep_mm_per_day(record, settings)
    columns = {
        "velocity": speed.trusted(),
        "velocity_error": speed.error,
        "window_days": window_days,
        "covered": speed.covered * 1.0,
        "acceleration": gain.trusted(),
        "acceleration_error": gain.error,
        "tangent_angle": velocity.tangent_angle_degrees(speed.trusted(), creep),
        "onset": latest(record.times, episodes.onset, "NaT"),
        "easing": episodes.easing * 1.0,
        **{edge: record.times + seconds for edge, seconds in zip(FAILURE, left, strict=True)},
        "withheld": failure.withheld,
    }
    return pd.DataFrame(columns, record.times)


def _follow(rule: Rule, record: Record, measures: pd.DataFrame, settings: WarningSettings) -> Trace:
    if rule.quantity in MOVEMENT:
        return follow_movement(rule, record, settings)
    accelerating = measures["onset"].notna().to_numpy()
    value = accelerating * 1.0
    if rule.quantity == "time_to_failure":
        # While an onset stands, a withheld window leaves the rule as it was; only the onset's end clears it.
        value = np.where(accelerating, (measures["failure_earliest"] - record.times) / DAY, np.inf)
    return follow(rule, record.times, value, np.arange(len(record)) >= velocity.FEWEST_FOR_NOISE)
