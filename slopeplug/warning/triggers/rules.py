"""Trigger rules, followed through a record with hysteresis and persistence."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.warning.batches import forward_filled, take
from slopeplug.warning.motion import velocity
from slopeplug.warning.motion.displacement import displacement
from slopeplug.warning.motion.measures import Measures
from slopeplug.warning.readings.jumps import Jumps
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
    unconfirmed: np.ndarray
    """While it is active: how many of the newest readings, 1 or 2, set it and may yet prove to be a spike; or 0."""
    spurious: np.ndarray
    """Whether it is active only through a spike. This alone is hindsight, known up to two readings later."""

    def at(self, rows: np.ndarray) -> RuleState:
        """The state at these readings; -1 stands for a time before the first."""
        before_first = (np.nan, False, False, True, 0, False)
        return RuleState(*(take(values, rows, blank) for values, blank in zip(self, before_first, strict=True)))


def follow(
    rule: Condition, bounds: np.ndarray, value: np.ndarray, jumps: Jumps, at_most: np.ndarray | None = None
) -> RuleState:
    """Set and clear a rule on a batch's values, in millimetres and days.

    A NaN value changes nothing: the state holds. Clearing goes by `at_most`, the worst that each value may be.

    >>> rule = Condition(quantity="displacement", enter=10, exit=5, persistence=(2, 3))
    >>> value = np.array([12, 0, 0, 12, 12, 7, 7, np.nan, 4, 4])
    >>> follow(rule, np.array([0, 10]), value, Jumps.none(10)).active.astype(int)
    array([0, 0, 0, 0, 1, 1, 1, 1, 1, 0])
    """
    value = value / rule.scale
    # Rounded, so that a value that is exactly on a threshold counts as there.
    met = rule.sense * value.round(9) >= rule.sense * rule.enter
    short = rule.sense * (value if at_most is None else at_most / rule.scale).round(9) < rule.sense * rule.exit
    judged = ~np.isnan(value)
    active, unconfirmed, lasting = _latch(bounds, judged, met, short, jumps, *rule.persistence)
    return RuleState(value, active, judged, np.ones(len(value), bool), unconfirmed, active & ~lasting)


def follow_station(rule: Condition, measures: Measures) -> RuleState:
    """A rule on the stations' own readings, at each reading. A doubtful reading can set it, but not clear it."""
    record = measures.record

    def followed(value: np.ndarray, at_most: np.ndarray) -> RuleState:
        return follow(rule, record.bounds, value, record.jumps, np.where(measures.doubtful, np.nan, at_most))

    if rule.quantity == "sustained_velocity":
        value = measures.sustained_mm_per_day(rule.window_days or 0)
        return followed(value, value)._replace(judged=np.ones(len(value), bool))
    if rule.quantity == "lost":
        # The speed that the station would be lost at; `Timeline` knows whether it is.
        value = forward_filled(record.bounds, measures.speed().trusted()[None])[0]
        return follow(rule.model_copy(update={"exit": rule.enter}), record.bounds, value, record.jumps)
    if rule.quantity not in MOVEMENT:
        accelerating = measures.episodes.onset >= 0
        value = accelerating * 1.0
        if rule.quantity == "time_to_failure":
            # While an onset stands, a withheld window leaves the rule as it was; only the onset's end clears it.
            value = np.where(accelerating, measures.episodes.days_left[0], np.inf)
        return followed(value, value)._replace(judged=measures.speed().error_known)

    if rule.quantity == "displacement":
        estimate = displacement(record, rule.window_days)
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
    _, active, judged, applies, unconfirmed, spurious = zip(*states, strict=True)
    return RuleState(
        value=states[0].value,
        active=np.all(active, axis=0),
        judged=np.all(judged, axis=0) | clear,
        applies=np.all(applies, axis=0),
        unconfirmed=np.max(unconfirmed, axis=0),
        spurious=np.any(spurious, axis=0),
    )


def shared(state: RuleState, sound: np.ndarray, at_least: int) -> RuleState:
    """A (station, instant) state that counts only where `at_least` stations are in it.

    A station that is in it is not judged while those that are not `sound` could make up the number. If
    the number is reached only with unconfirmed stations, all are unconfirmed; and likewise spurious.
    """
    if at_least == 1:
        return state

    def enough(stations: np.ndarray) -> np.ndarray:
        return stations.sum(axis=0) >= at_least

    active, unconfirmed = state.active, state.unconfirmed * state.active
    could_be = enough(active | (state.applies & ~(state.judged & sound)))
    return state._replace(
        active=active & enough(active),
        judged=state.judged & (enough(active) | ~(active & could_be)),
        unconfirmed=np.where(enough(active & (unconfirmed == 0)), unconfirmed, unconfirmed.max(axis=0)),
        spurious=state.spurious | ~enough(active & ~state.spurious),
    )


@compiled()
def _latch(
    bounds: np.ndarray, seen: np.ndarray, met: np.ndarray, short: np.ndarray, jumps: Jumps, needed: int, among: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Set at a `met` reading if `needed` of the last `among` that were `seen` are; clear likewise by `short`.

    An unconfirmed jump can set, but cannot clear. Once a spike is shown, its readings count as `met` or `short` only if
    those on both sides are, and the state is worked out again from before it. `met` and `short` are changed to match.

    Returns the state as it stood at each reading, `RuleState.unconfirmed`, and the state without the spikes.
    """
    active, lasting = np.zeros(len(seen), np.bool_), np.zeros(len(seen), np.bool_)
    unconfirmed = np.zeros(len(seen), np.int8)
    # Running totals, by the number of readings seen.
    setting, clearing = np.zeros(len(seen) + 1, np.int32), np.zeros(len(seen) + 1, np.int32)
    for station in range(len(bounds) - 1):
        state, count = False, 0
        for at in range(bounds[station], bounds[station + 1]):
            first, before_jump = at - jumps.disproved[at], at - jumps.unconfirmed[at]
            short[at] &= short[before_jump]
            for spike in range(first, at):
                met[spike], short[spike] = met[first - 1] and met[at], short[first - 1] and short[at]
                state, count = lasting[first - 1], count - seen[spike]
            for row in range(first, at + 1):
                if seen[row]:
                    setting[count + 1], clearing[count + 1] = setting[count] + met[row], clearing[count] + short[row]
                    count += 1
                    oldest = max(count - among, 0)
                    if met[row] and setting[count] - setting[oldest] >= needed:
                        state = True
                    elif short[row] and clearing[count] - clearing[oldest] >= needed:
                        state = False
                lasting[row] = state
            active[at] = state
            if state and not (lasting[before_jump] or met[before_jump]):
                unconfirmed[at] = jumps.unconfirmed[at]
    return active, unconfirmed, lasting
