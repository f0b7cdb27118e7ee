"""Trigger rules, followed through a record with hysteresis and persistence."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from slopeplug.warning import velocity
from slopeplug.warning.health import stale_after_days
from slopeplug.warning.record import DAY, Record, latest, usual_interval_days
from slopeplug.warning.settings import Rule, WarningSettings
from slopeplug.warning.velocity import EDGE_DAYS, Estimate

MOVEMENT = ("displacement", "velocity", "acceleration", "tangent_angle")
TOTAL_COVERAGE = 0.9
CREEP_SIGMAS = 4.0


@dataclass(frozen=True)
class Trace:
    """A rule at each reading of its quantity."""

    rule: Rule
    times: pd.DatetimeIndex
    value: np.ndarray
    """In the rule's unit."""
    active: np.ndarray
    judged: np.ndarray
    """Whether there were readings enough to say that the rule is not met."""
    fresh_days: np.ndarray | None = None
    """How long a judgement stands, for a quantity that the station's own health does not cover."""
    applies: np.ndarray | None = None
    """Where the quantity is defined, if not everywhere: a station without creep has no tangent angle."""

    def index_at(self, times: pd.DatetimeIndex) -> np.ndarray:
        return self.times.searchsorted(times, side="right") - 1

    def active_at(self, times: pd.DatetimeIndex) -> np.ndarray:
        return latest(self.active, self.index_at(times), False)

    def applies_at(self, times: pd.DatetimeIndex) -> np.ndarray:
        if self.applies is None:
            return np.ones(len(times), dtype=bool)
        return latest(self.applies, self.index_at(times), False)

    def judged_at(self, times: pd.DatetimeIndex) -> np.ndarray:
        index = self.index_at(times)
        judged = latest(self.judged, index, False)
        if self.fresh_days is not None:
            age_days = (times - latest(self.times, index, "NaT")) / DAY
            judged &= age_days <= latest(self.fresh_days, index) + EDGE_DAYS
        return judged


def follow(rule: Rule, times: pd.DatetimeIndex, value: np.ndarray, judged: np.ndarray) -> Trace:
    """Set and clear a rule on values in millimetres and days. A NaN changes nothing: the state holds.

    >>> rule = Rule(level="red", quantity="displacement", enter=10, exit=5, persistence=(2, 3))
    >>> value = np.array([12, 0, 0, 12, 12, 7, 7, np.nan, 4, 4])
    >>> follow(rule, pd.date_range("2024", periods=10), value, np.isfinite(value)).active.astype(int)
    array([0, 0, 0, 0, 1, 1, 1, 1, 1, 0])
    """
    value = value / rule.scale
    needed, among = rule.persistence
    seen = ~np.isnan(value)

    def persists(met: np.ndarray) -> np.ndarray:
        return met & (pd.Series(met).rolling(among, min_periods=1).sum().to_numpy() >= needed)

    # Rounded, so that a value that is exactly on a threshold counts as there.
    worse = rule.sense * value[seen].round(9)
    state = np.full(len(value), np.nan)
    state[seen] = np.select(
        [persists(worse >= rule.sense * rule.enter), persists(worse < rule.sense * rule.exit)], [1, 0], np.nan
    )
    return Trace(rule, times, value, pd.Series(state).ffill().to_numpy() == 1, judged)


def follow_movement(rule: Rule, record: Record, settings: WarningSettings) -> Trace:
    """A rule on one of the `MOVEMENT` quantities."""
    if rule.window_days is None or rule.quantity == "displacement":
        estimate = velocity.displacement(record, rule.window_days)
    elif rule.quantity == "acceleration":
        estimate = velocity.acceleration(record, rule.window_days)
    else:
        estimate = velocity.speed(record, rule.window_days)
    if rule.quantity != "tangent_angle":
        return _follow_estimate(rule, record.times, estimate)
    creep = steady_creep_mm_per_day(record, settings)
    angle = velocity.tangent_angle_degrees(estimate.trusted(), creep)
    return replace(follow(rule, record.times, angle, np.isfinite(angle)), applies=np.isfinite(creep))


def follow_total(rule: Rule, amounts: pd.Series) -> Trace:
    """A rule on a covariate's sum over (t - window, t]."""
    amounts = amounts.dropna()
    window_days = rule.window_days or 0.0
    window = amounts.rolling((window_days * DAY).round("ms"))
    interval_days = usual_interval_days(amounts.index)
    full = window.count().to_numpy() * interval_days >= TOTAL_COVERAGE * window_days - EDGE_DAYS
    trace = _follow_estimate(rule, amounts.index, Estimate(window.sum().to_numpy(), np.zeros(len(full)), full))
    return replace(trace, fresh_days=stale_after_days(interval_days))


def steady_creep_mm_per_day(record: Record, settings: WarningSettings) -> np.ndarray:
    """v0 at each reading: NaN until the declared span is over, and where it is within noise of zero."""
    creep = np.full(len(record), np.nan)
    if settings.steady_creep:
        start, end = (moment.stamp for moment in settings.steady_creep)
        first, last = record.times.searchsorted(start), record.times.searchsorted(end, side="right") - 1
        if last - first >= 2:
            line = velocity.trend(record, np.minimum(np.arange(len(record)), first))
            speed, error = line.speed_mm_per_day[last], line.speed_error_mm_per_day(record.noise_mm)[last]
            creep[record.times >= end] = speed if speed > CREEP_SIGMAS * error else np.nan
    return creep


def _follow_estimate(rule: Rule, times: pd.DatetimeIndex, estimate: Estimate) -> Trace:
    """A window with too few readings cannot clear a rule, but it sets one that is surely exceeded."""
    value = estimate.trusted(beyond=rule.enter * rule.scale)
    return follow(rule, times, value, np.isfinite(value))
