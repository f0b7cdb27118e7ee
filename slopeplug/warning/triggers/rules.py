"""Trigger rules, followed through a record with hysteresis and persistence."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.warning.batches import forward_filled, take
from slopeplug.warning.motion import velocity
from slopeplug.warning.motion.measures import Measures
from slopeplug.warning.triggers.settings import Condition

MOVEMENT = ("displacement", "velocity", "acceleration", "tangent_angle")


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


def follow(rule: Condition, bounds: np.ndarray, value: np.ndarray, at_most: np.ndarray | None = None) -> RuleState:
    """Set and clear a rule on a batch's values, in millimetres and days.

    A NaN value changes nothing: the state holds. Clearing goes by `at_most`, the worst that each value may be.

    >>> rule = Condition(quantity="displacement", enter=10, exit=5, persistence=(2, 3))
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


def follow_station(rule: Condition, measures: Measures) -> RuleState:
    """A rule on the stations' own readings, at each reading. A doubtful reading can set it, but not clear it."""
    record = measures.record

    def followed(value: np.ndarray, at_most: np.ndarray) -> RuleState:
        return follow(rule, record.bounds, value, np.where(measures.doubtful, np.nan, at_most))

    if rule.quantity == "sustained_velocity":
        value = measures.sustained_mm_per_day(rule.window_days or 0)
        return followed(value, value)._replace(judged=np.ones(len(value), bool))
    if rule.quantity == "lost":
        # The speed that the station would be lost at; `Timeline` knows whether it is.
        value = forward_filled(record.bounds, measures.speed().trusted()[None])[0]
        return follow(rule.model_copy(update={"exit": rule.enter}), record.bounds, value)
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


def joined(states: Sequence[RuleState]) -> RuleState:
    """The state of several conditions that must all hold.

    One that is judged and clear settles it, whatever is known of the others.
    """
    if len(states) == 1:
        return states[0]
    clear = np.any([each.judged & ~each.active for each in states], axis=0)
    _, active, judged, applies = (np.all(part, axis=0) for part in zip(*states, strict=True))
    return RuleState(states[0].value, active, judged | clear, applies)


def shared(state: RuleState, sound: np.ndarray, at_least: int) -> RuleState:
    """A (station, instant) state that counts only where `at_least` stations are in it.

    A station that is in it is not judged while those that are not `sound` could make up the number.
    """
    if at_least == 1:
        return state
    possible = state.active | (state.applies & ~(state.judged & sound))
    enough, could_be = state.active.sum(axis=0) >= at_least, possible.sum(axis=0) >= at_least
    return state._replace(active=state.active & enough, judged=state.judged & (enough | ~(state.active & could_be)))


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
