"""Trigger rules, followed through a record with hysteresis and persistence."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from slopeplug.signal.cadence import cadence
from slopeplug.signal.compiling import compiled
from slopeplug.warning import velocity
from slopeplug.warning.batches import latest_rows, take
from slopeplug.warning.health import EDGE_DAYS, in_steps, stale_after_days
from slopeplug.warning.measures import Measures
from slopeplug.warning.record import DAY
from slopeplug.warning.settings import Rule

MOVEMENT = ("displacement", "velocity", "acceleration", "tangent_angle")
TOTAL_COVERAGE = 0.9
JITTER_SHARE = 0.05
"""How far, as a share of their interval, amounts may be stamped early or late."""


class RuleState(NamedTuple):
    """A rule at each reading, or at each (station, instant)."""

    value: np.ndarray
    """In the rule's unit."""
    active: np.ndarray
    judged: np.ndarray
    """Whether there were readings enough to say that the rule is not met."""
    applies: np.ndarray
    """Whether the quantity is defined: a station without creep has no tangent angle."""

    def at(self, rows: np.ndarray) -> RuleState:
        """The state at these readings; -1 stands for a time before the first."""
        value, active, judged, applies = self
        return RuleState(
            take(value, rows), take(active, rows, False), take(judged, rows, False), take(applies, rows, True)
        )


def follow(rule: Rule, bounds: np.ndarray, value: np.ndarray, at_most: np.ndarray | None = None) -> RuleState:
    """Set and clear a rule on a batch's values, in millimetres and days.

    A NaN value changes nothing: the state holds. Clearing goes by `at_most`, the worst that each value may be.

    >>> rule = Rule(level="red", quantity="displacement", enter=10, exit=5, persistence=(2, 3))
    >>> value = np.array([12, 0, 0, 12, 12, 7, 7, np.nan, 4, 4])
    >>> follow(rule, np.array([0, 10]), value).active.astype(int)
    array([0, 0, 0, 0, 1, 1, 1, 1, 1, 0])
    """
    value = value / rule.scale
    # Rounded, so that a value that is exactly on a threshold counts as there.
    met = rule.sense * value.round(9) >= rule.sense * rule.enter
    short = rule.sense * (value if at_most is None else at_most / rule.scale).round(9) < rule.sense * rule.exit
    judged = ~np.isnan(value)
    return RuleState(value, _latch(bounds, judged, met, short, *rule.persistence), judged, np.ones(len(value), bool))


def follow_station_rule(rule: Rule, measures: Measures) -> RuleState:
    """A rule on the stations' own readings, at each reading. A doubtful reading can set it, but not clear it."""
    record = measures.record

    def followed(value: np.ndarray, at_most: np.ndarray) -> RuleState:
        return follow(rule, record.bounds, value, np.where(measures.doubtful, np.nan, at_most))

    if rule.quantity not in MOVEMENT:
        accelerating = measures.episodes.onset >= 0
        value = accelerating * 1.0
        if rule.quantity == "time_to_failure":
            # While an onset stands, a withheld window leaves the rule as it was; only the onset's end clears it.
            value = np.where(accelerating, measures.episodes.days_left[0], np.inf)
        return followed(value, value)._replace(judged=measures.speed().error_known)

    if rule.quantity == "displacement":
        estimate = velocity.displacement(record, rule.window_days)
    elif rule.quantity == "acceleration":
        estimate = velocity.acceleration(record, measures.speed((rule.window_days or 0) / 2))
    else:
        estimate = measures.speed(rule.window_days)
    if rule.quantity != "tangent_angle":
        # A window with too few readings cannot clear a rule, but it sets one that is surely exceeded.
        return followed(estimate.trusted(beyond=rule.enter * rule.scale), estimate.at_most)
    creep = measures.creep_mm_per_day
    surely = estimate.trusted(beyond=creep * np.tan(np.radians(rule.enter)))
    angles = (velocity.tangent_angle_degrees(speed, creep) for speed in (surely, estimate.at_most))
    return followed(*angles)._replace(applies=np.isfinite(creep))


def follow_total(rule: Rule, amounts: pd.Series, step_days: float, instants: np.ndarray) -> RuleState:
    """A rule on a covariate's sum over (t - window, t], at each instant. `amounts` is indexed by when each is known."""
    times, bounds = amounts.index.to_numpy("datetime64[us]"), np.array([0, len(amounts)])
    days, window_days = (times - np.datetime64(0, "us")) / DAY, rule.window_days or 0.0
    interval_days = cadence(bounds, days, np.ones(len(days), bool))[0]
    watched_days = np.nan_to_num(np.minimum(np.diff(days, prepend=np.nan), (1 + JITTER_SHARE) * interval_days))
    first = np.searchsorted(days, days - window_days + JITTER_SHARE * np.fmin(interval_days, window_days))
    sums = np.pad([amounts.to_numpy(float), watched_days], ((0, 0), (1, 0))).cumsum(axis=1)
    total, covered_days = sums[:, 1:] - sums[:, first]
    full = covered_days >= TOTAL_COVERAGE * window_days
    state = follow(rule, bounds, np.where(full | (total >= rule.enter * rule.scale), total, np.nan))
    rows = latest_rows(bounds, times, instants)
    age_days = (instants - take(times, rows, "NaT")) / DAY
    fresh = age_days <= take(stale_after_days(in_steps(interval_days, step_days)), rows) + EDGE_DAYS
    return (state := state.at(rows))._replace(judged=state.judged & fresh)


@compiled()
def _latch(
    bounds: np.ndarray, seen: np.ndarray, met: np.ndarray, short: np.ndarray, needed: int, among: int
) -> np.ndarray:
    """Set at a `met` reading if `needed` of the last `among` that were `seen` are; clear likewise by `short`."""
    active, rows = np.zeros(len(seen), np.bool_), np.empty(len(seen), np.int64)
    for station in range(len(bounds) - 1):
        state, count, setting, clearing = False, 0, 0, 0
        for at in range(bounds[station], bounds[station + 1]):
            if seen[at]:
                rows[count], count, setting, clearing = at, count + 1, setting + met[at], clearing + short[at]
                if count > among:
                    setting, clearing = (
                        setting - met[rows[count - 1 - among]],
                        clearing - short[rows[count - 1 - among]],
                    )
                if met[at] and setting >= needed:
                    state = True
                elif short[at] and clearing >= needed:
                    state = False
            active[at] = state
    return active
