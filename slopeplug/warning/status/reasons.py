"""Why a station stands as it does, in sentences."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from slopeplug.site.references import lack_of_reference, left_out_by
from slopeplug.spelling import listed
from slopeplug.warning.batches import distinct
from slopeplug.warning.levels.timeline import States, Timeline
from slopeplug.warning.readings import health
from slopeplug.warning.status.station import in_words
from slopeplug.warning.triggers.rules import MOVEMENT
from slopeplug.warning.triggers.settings import Condition
from slopeplug.warning.wording import Clock, amount, duration, finding, subject

AXIS_FAULTS = (health.FROZEN, health.AXIS_LOST, health.RESCALED)
SPOKEN_OF = (
    "level", "health", "unconfirmed", "lacks_cycle", "odd_start_days", "slip_mm", "slip_time", "slip_unconfirmed",
    "offset_mm", "offset_time", "offset_unseen",
)  # fmt: skip
"""The columns that the sentences depend on."""
TOO_NEW = "The station is too new for its daily cycle to be told from movement."
UNCONFIRMED = {
    1: "This rests on one unconfirmed reading, which may be real or a spike.",
    2: "This rests on two unconfirmed readings, which may be real or a spike.",
}


def explain_all(timeline: Timeline, states: States, table: pd.DataFrame, clock: Clock) -> tuple[np.ndarray, np.ndarray]:
    """Each station's reasons and actions as tuples, given the `states` of one instant and their `table`.

    Stations of which the same is to be said share one tuple, so the words cost nothing for the many that are calm.
    """
    fault = table["health"].to_numpy()
    own = np.isin(fault, [health.HEALTH.index(name) for name in (health.NO_REFERENCE, *AXIS_FAULTS)])
    facts = [table[name].to_numpy() for name in SPOKEN_OF]
    facts += [timeline.maybe_meant, np.where(own, np.arange(len(own)), -1), *timeline.covered]
    facts += [np.where(fault == health.HEALTH.index(health.STALE), table["age_days"], 0)]
    for now, parts in zip(states.rules, states.conditions, strict=True):
        facts += [now.active[:, 0], now.applies[:, 0], now.judged[:, 0]]
        facts += [each[:, 0] for part in parts for each in (part.judged, np.where(now.active, part.value, 0))]
    first, kind = distinct(facts)
    reasons, actions = np.empty((2, len(first)), object)
    rules = list(zip(timeline.settings.rules, states.rules, strict=True))
    for at, (number, state) in enumerate(zip(first.tolist(), in_words(table.iloc[first]), strict=True)):
        reasons[at] = tuple(explain(timeline, states, number, state, clock))
        due = (rule.action for rule, now in rules if now.active[number, 0] and rule.level == state["level"])
        actions[at] = tuple(dict.fromkeys(filter(None, due)))
    return reasons[kind], actions[kind]


def explain(timeline: Timeline, states: States, number: int, state: Mapping[str, Any], clock: Clock) -> list[str]:
    """The sentences for the station at a position, given the `states` of one instant and its own row of them."""
    at, station = (number, 0), timeline.readings.stations[number]
    reasons, provisos, doubts, held = [], [], [], False
    for rule, now, parts, covered in zip(
        timeline.settings.rules, states.rules, states.conditions, timeline.covered, strict=True
    ):
        if not covered[number]:
            continue
        conditions = list(zip(rule.conditions, parts, strict=True))
        if now.active[at] and rule.level == state["level"]:
            reasons += [finding(each, rule.level, float(part.value[at])) for each, part in conditions]
            provisos += [text for each in rule.conditions for text in _provisos(each, state)]
            held |= rule.quantity != "lost"
            if rule.at_least > 1:
                reasons.append(f"This holds at {now.active.sum()} stations of {rule.sector or 'the rule'}.")
        elif not now.applies[at]:
            doubts.append("No tangent angle: the steady creep is not yet measured, or is within noise of zero.")
        elif not now.judged[at]:
            thin = [f"Too few readings for {subject(each)}." for each, part in conditions if not part.judged[at]]
            doubts += thin or [
                f"It meets a rule for {rule.level} that needs {rule.at_least} stations, and others are not judged."
            ]
    if state["unconfirmed"]:
        reasons.append(UNCONFIRMED[state["unconfirmed"]])
    if meant := timeline.maybe_meant[number]:
        doubts.append(f"A rule names {meant!r}, which no file has, and may be meant for this station.")
    if state["health"] != health.OK:
        doubts = [_fault(timeline, station, state, clock) + " The last level is held." * held]
    calm = "No rule is met." if any(covered[number] for covered in timeline.covered) else "No rule covers this station."
    reasons = [*dict.fromkeys(reasons + doubts + provisos)] or [calm]
    return reasons + _jumps(state, clock)


def _provisos(condition: Condition, state: Mapping[str, Any]) -> Iterator[str]:
    """What else may have set a condition on a station's movement, and cannot be told from it."""
    if condition.quantity in MOVEMENT and state["odd_start_days"] <= (condition.window_days or np.inf):
        yield "Its first reading stands apart from the next ones. If that was a spike, log it as an event to ignore."
    if condition.quantity in MOVEMENT and state["lacks_cycle"]:
        yield TOO_NEW


def _jumps(state: Mapping[str, Any], clock: Clock) -> list[str]:
    """The slips and the estimated offset that stand."""
    reasons = []
    if state["slip_mm"]:
        unless = "it proves to be a spike" if state["slip_unconfirmed"] else "the instrument was disturbed"
        reasons.append(
            f"Jumped by {amount(state['slip_mm'])} mm in all, last at {clock(state['slip_time'])}: a slip, unless "
            f"{unless}."
        )
    if state["offset_mm"]:
        where = " across an outage" if state["offset_unseen"] else ""
        reasons.append(
            f"An offset of {amount(state['offset_mm'])} mm was estimated{where} and taken out at "
            f"{clock(state['offset_time'])}. Some of it may be a slip: survey it, and give the event its size_mm."
        )
    return reasons


def _fault(timeline: Timeline, station: str, state: Mapping[str, Any], clock: Clock) -> str:
    kind = state["health"]
    if kind == health.NO_REFERENCE:
        return _without_reference(timeline, station, clock)
    if kind in AXIS_FAULTS:
        components = timeline.readings.components[timeline.readings.numbers[station]]
        axes = listed(axis for bit, axis in enumerate(components) if state["faulty_axes"] >> bit & 1)
        return {
            health.FROZEN: f"The instrument repeats one value ({axes}): it is stuck, or at the end of its range, "
            "unless the slope has stopped dead. Check it.",
            health.AXIS_LOST: f"An axis is no longer read ({axes}).",
            health.RESCALED: f"The readings have shrunk ({axes}): the unit has changed, or the instrument was zeroed "
            "or replaced. Correct the file, or log the event.",
        }[kind]
    return {
        health.RELOCATED: "The instrument was moved, and goes on under another name.",
        health.NO_DATA: "The files hold no reading of it.",
        health.STALE: f"No reading for {duration(np.nan_to_num(state['age_days']))}.",
        health.SPARSE: "Too few recent readings.",
    }[kind]


def _without_reference(timeline: Timeline, station: str, clock: Clock) -> str:
    readings = timeline.readings.table(station)
    corrected = np.flatnonzero(~timeline.readings.unreferenced[timeline.readings.rows(station)])
    since = readings.iloc[corrected[-1] if len(corrected) else 0 :]
    moved_mm = float(np.linalg.norm((since.ffill().iloc[-1] - since.bfill().iloc[0]).fillna(0)))
    lack = lack_of_reference(timeline.site.references, left_out_by(timeline.site.left_out, readings.index[-1]))
    return (
        f"{lack}. This station was read until {clock(since.index[-1])}, and "
        f"has moved {amount(moved_mm)} mm, uncorrected, since {clock(since.index[0])}."
    )
