"""What each recipient is told in one cycle: the concerns that differ from what they last heard, and reminders."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from slopeplug.monitoring import concerns
from slopeplug.monitoring.alarm_log import AlarmLog, Message, Standing
from slopeplug.monitoring.concerns import CLEAR, KINDS, SITE
from slopeplug.monitoring.plan import Plan, Subscription
from slopeplug.spelling import listed
from slopeplug.warning.levels.timeline import LEVELS
from slopeplug.warning.triggers.settings import ALARMS
from slopeplug.warning.wording import duration

MOST_PARAGRAPHS = 20
EARLY_SHARE = 0.05
"""A cycle may come this much of a wait too early, so that an hourly job does not miss an hourly reminder."""
PHRASES = {
    # While it stands, and once it is clear.
    concerns.FAILURE: ("failure window", "failure window withdrawn"),
    concerns.ONSET: ("onset of acceleration", "acceleration ended"),
    concerns.SLIP: ("jumped", "no further jump"),
    concerns.DATA: ("data stopped", "data back"),
    concerns.REFERENCES: ("references left out", "all references in use again"),
    concerns.FILES: ("faults in the files", "files sound again"),
    concerns.JOB: ("the job is failing", "the job works again"),
    concerns.MODEL: ("no forecast", "forecasts are back"),
}


class Item(NamedTuple):
    """One concern in one message."""

    concern: Standing
    heard: str | None
    """The state that the recipient last heard of, if they follow it."""
    followed: bool
    """Whether they will hear of it from now on."""
    escalated: bool

    @property
    def is_reminder(self) -> bool:
        return self.heard == self.concern.state


def post_messages(log: AlarmLog, plan: Plan, time: str, footer: str, members: Mapping[str, Sequence[str]]) -> None:
    """Record at most one new message for each recipient. Nobody with a message still waiting gets a mere reminder.

    `members` gives the stations of each group. Whoever follows one of them hears of the group.
    """
    standing, waiting = log.standing(), log.undelivered()
    for recipient in plan.addresses:
        subscriptions = [each for each in plan.subscriptions if each.recipient == recipient]
        items = _items(standing, log.told(recipient), plan, subscriptions, time, members)
        if any(not item.is_reminder or recipient not in waiting for item in items):
            told = {item.concern[:2]: item.concern.state if item.followed else None for item in items}
            log.post(recipient, _compose(items, plan, time, footer), time, told)


def _items(
    standing: Mapping[tuple[str, str], Standing],
    told: Mapping[tuple[str, str], tuple[str, str]],
    plan: Plan,
    subscriptions: Sequence[Subscription],
    time: str,
    members: Mapping[str, Sequence[str]],
) -> list[Item]:
    items = []
    for key, concern in standing.items():
        heard, when = told.get(key, (None, time))
        if not (concern.severity or heard):
            continue
        stations = members.get(concern.station, [concern.station])
        waits = [
            each.escalate_after or 0
            for each in subscriptions
            if concern.severity in ALARMS[ALARMS.index(each.level) :]
            and any(plan.covers(each, station) for station in stations)
        ]
        overdue = [wait for wait in waits if concern.unanswered_since and _is_due(concern.unanswered_since, wait, time)]
        followed = 0 in waits or bool(overdue) or bool(waits and heard)
        news = heard != concern.state and (followed or heard)
        if news or (followed and concern.unanswered_since and _is_due(when, plan.watch.repeat, time)):
            items.append(Item(concern, heard, followed, escalated=bool(overdue) and 0 not in waits))
    return items


def _days(since: str, time: str) -> float:
    """How far apart two times are: a clock that was set back must not hold up a reminder."""
    return abs(pd.Timestamp(time) - pd.Timestamp(since)) / pd.Timedelta(days=1)


def _is_due(since: str, wait_days: float, time: str) -> bool:
    return _days(since, time) >= (1 - EARLY_SHARE) * wait_days


def _compose(items: Sequence[Item], plan: Plan, time: str, footer: str) -> Message:
    """A paragraph for each station, worst first. Stations of which the same is said share one."""

    def urgency(item: Item) -> tuple[int, bool, int]:
        concern = item.concern
        return -LEVELS.index(concern.severity or LEVELS[0]), item.is_reminder, KINDS.index(concern.kind)

    by_station: dict[str, list[Item]] = defaultdict(list)
    for item in sorted(items, key=urgency):
        by_station[item.concern.station].append(item)
    paragraphs: dict[tuple[str, str, bool], list[str]] = defaultdict(list)
    for station, own in by_station.items():
        own.sort(key=lambda item: (item.is_reminder, KINDS.index(item.concern.kind)))
        said = [each.concern.why for each in own] + [
            f"Action: {each.concern.action}" for each in own if each.concern.action
        ]
        if waiting := [each.concern.unanswered_since for each in own if each.concern.unanswered_since]:
            days = _days(min(waiting), time)
            said.append(f"Not acknowledged for {duration(days)}." if days else "Please acknowledge.")
        lines = "\n".join(filter(None, dict.fromkeys(said)))
        paragraphs[", ".join(filter(None, map(_phrase, own))), lines, station == SITE].append(station or "Site")

    headings = [f"{listed(names, most=5)}: {phrases}" for (phrases, _, _), names in paragraphs.items()]
    body = [
        f"{listed(names, most=50)}: {phrases}.\n{lines}".strip() for (phrases, lines, _), names in paragraphs.items()
    ]
    if len(body) > MOST_PARAGRAPHS:
        body[MOST_PARAGRAPHS:] = [f"Also: {listed(headings[MOST_PARAGRAPHS:], most=100)}. See the report."]
    prefix = (
        "Escalated. " if any(item.escalated for item in items) else "Reminder. " * all(i.is_reminder for i in items)
    )
    more = f" (and {len(headings) - 1} more)" * (len(headings) > 1)
    title = " ".join(f"{prefix}{plan.site}. {headings[0]}{more}".split())
    return Message(min(items, key=urgency).concern.severity, title, "\n\n".join([*body, footer]))


def _phrase(item: Item) -> str:
    concern = item.concern
    if concern.kind == concerns.LEVEL:
        before = item.heard or concern.previous
        if item.is_reminder or not before:
            return "still " * item.is_reminder + concern.state.upper()
        rose = concern.state in ALARMS and LEVELS.index(concern.state) > LEVELS.index(before)
        return f"{concern.state.upper()} ({'up from' if rose else 'down from' if before in ALARMS else 'was'} {before})"
    if concern.kind == concerns.CONFIRMATION:
        return concern.state if concern.state != CLEAR else "not borne out" * (item.heard == "unconfirmed")
    if concern.kind == concerns.DATA and concern.station != SITE and concern.state not in (CLEAR, *concerns.SILENT):
        return concern.state
    return PHRASES[concern.kind][concern.state == CLEAR]
