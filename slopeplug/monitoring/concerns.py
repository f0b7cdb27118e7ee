"""Concerns: the things about a station or the site that someone may need to be told."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from slopeplug.site.references import left_out_by, reference_notes
from slopeplug.warning.areas.groups import PREFIX
from slopeplug.warning.levels.timeline import LEVELS, NOT_SET, UNKNOWN
from slopeplug.warning.readings import health
from slopeplug.warning.status.site import SiteStatus
from slopeplug.warning.status.station import StationStatus, is_any
from slopeplug.warning.status.summary import movement_text, named
from slopeplug.warning.triggers.settings import ALARMS

SITE = ""
"""Stands in the place of a station's name."""
LEVEL, CONFIRMATION, FAILURE, ONSET, SLIP, DATA, REFERENCES, FILES, JOB, MODEL = KINDS = (
    "level", "confirmation", "failure window", "onset", "slip", "data", "references", "files", "job", "model",
)  # fmt: skip
CLEAR, LOST_MOVING = "clear", "lost while moving"
YELLOW, ORANGE, RED = ALARMS
ENDED = (CLEAR, NOT_SET)
SILENT = (health.STALE, health.NO_DATA)


class Concern(NamedTuple):
    """How one kind of concern stands for one station, or for the `SITE`."""

    station: str
    kind: str
    state: str
    """A change of this is news."""
    severity: str = ""
    """Who hears of it: those of this level or a lower one. It is empty if there is nothing to tell."""
    why: str = ""
    action: str = ""
    insistent: bool = False
    """Whether it is repeated until someone acknowledges it."""


def site_concern(kind: str, trouble: str | None, severity: str = YELLOW) -> Concern:
    """A concern of the whole site: clear, or with a `trouble` in words. A red one is insistent."""
    if not trouble:
        return Concern(SITE, kind, CLEAR)
    return Concern(SITE, kind, "failing", severity, trouble, insistent=severity == RED)


def concerns_of(status: SiteStatus, before: Mapping[tuple[str, str], str]) -> Iterator[Concern]:
    """Every concern that a status shows, given the state that each (station, kind) was in."""
    newest = f"No station is reporting. The newest reading is of {status.clock(status.newest_reading)}."
    yield site_concern(DATA, newest * status.silent, RED)
    yield site_concern(FILES, " ".join(file_trouble(status)))
    if (references := _reference_concern(status)).state != CLEAR or (SITE, REFERENCES) in before:
        yield references
    table, areas = status.table, [group for group in status.groups if group.point]
    own = ~table["point"].to_numpy()
    if not own.all() or (SITE, LEVEL) in before:
        yield _field_concern(status)
    # A station that is calm, and is known to be, has nothing new.
    stirred = {station for (station, kind), state in before.items() if kind != LEVEL and state != CLEAR}
    known = table["station"].map({station: state for (station, kind), state in before.items() if kind == LEVEL})
    news = (
        (known != np.array(LEVELS)[table["level"]]) | table["station"].isin(stirred) | status.marks["needs_attention"]
    )
    # Instruments that moved together and are lost together, while others report, may have fallen.
    fallen = [group for group in status.groups if group.moving and not group.point and group.health in SILENT]
    fallen_stations = {name for group in fallen if not status.silent for name in group.stations}
    for station in (*areas, *status.stations[np.flatnonzero(own & news)]):
        yield from _station_concerns(station, status, before, station.station in fallen_stations)
    present = {SITE, *table["station"][own], *(group.name for group in areas)}
    yield from (_ended(*key) for key, state in before.items() if key[0] not in present and state not in ENDED)


def _ended(station: str, kind: str) -> Concern:
    """The cleared concern of a station that is no longer watched, or of a group that is gone.

    Whoever followed it hears so.
    """
    why = "Its points are no longer a group." if station.startswith(PREFIX) else "It is no longer watched."
    return Concern(station, kind, NOT_SET if kind == LEVEL else CLEAR, why=why)


def _field_concern(status: SiteStatus) -> Concern:
    """The level of all the points that are in no group, as one."""
    table = status.table
    free = table["point"].to_numpy() & (table["group"].to_numpy() == "")
    level = LEVELS[status.counted_levels[free].max(initial=0)]
    why, action = ["This is the level of the points that are in no group."], ""
    if level in ALARMS:
        for each in status.stations[np.flatnonzero(free & is_any(table, "level", level))[:1]]:
            why, action = why + each.reasons, " ".join(each.actions)
    if (lone := status.lone_alarms).any():
        why.append(f"These meet a rule on their own, maybe by chance: {named(status, lone)}.")
    if (unjudged := free & is_any(table, "level", UNKNOWN)).any():
        why.append(f"These cannot be judged: {named(status, unjudged)}.")
    severity = level if level in ALARMS else YELLOW * (level == UNKNOWN)
    return Concern(SITE, LEVEL, level, severity, " ".join(why), action, level in ALARMS)


def _reference_concern(status: SiteStatus) -> Concern:
    """The references that are left out. Its state names them, so that one more is news."""
    spans = [span for span in left_out_by(status.site.left_out, status.as_of) if span.until is None]
    state = ", ".join(sorted(f"{span.station} {span.reason}" for span in spans))
    concern = site_concern(REFERENCES, " ".join(reference_notes(spans, status.clock)))
    return concern._replace(state=state or CLEAR)


def file_trouble(status: SiteStatus) -> list[str]:
    """What was left out of the files, or lies in the future."""
    postdated = ["Readings are stamped later than now: check the zone and the logger's clock."]
    return [*(f"Left out: {fault.message}" for fault in status.site.faults), *postdated * bool(status.site.postdated)]


def _station_concerns(
    station: StationStatus, status: SiteStatus, before: Mapping[tuple[str, str], str], fallen: bool
) -> Iterator[Concern]:
    name, alarmed = station.station, station.level in ALARMS
    why, action = " ".join([*station.reasons, *movement_text(station, status.clock)]), " ".join(station.actions)

    def concern(kind: str, state: str | None, least: str, insistent: bool = False) -> Concern:
        severity = max(least, station.level, key=LEVELS.index) if state else ""
        return Concern(name, kind, state or CLEAR, severity, why, action, insistent and bool(state))

    def stood(kind: str) -> str | None:
        return None if before.get((name, kind), CLEAR) == CLEAR else before[name, kind]

    severity = station.level if alarmed else YELLOW * (station.level == UNKNOWN)
    yield Concern(name, LEVEL, station.level, severity, why, action, alarmed)

    # Whoever was told that an alarm is unconfirmed is told when later readings bear it out.
    held = alarmed and LEVELS.index(station.level) >= LEVELS.index(before.get((name, LEVEL), NOT_SET))
    confirmed = "confirmed" if held and stood(CONFIRMATION) else None
    yield concern(CONFIRMATION, "unconfirmed" if station.unconfirmed else confirmed, YELLOW)

    # What cannot be measured any more has not ended.
    blind = station.health in (health.NO_DATA, health.STALE)
    # A window that is withheld for a reading or two has not gone away, so it stands as long as the onset.
    dated = station.has_failure_window or (stood(FAILURE) and (station.accelerating or blind))
    yield concern(FAILURE, "given" if dated else None, ORANGE, insistent=True)
    yield concern(ONSET, "raised" if station.accelerating or (blind and stood(ONSET)) else None, YELLOW)

    # A jump of the newest reading is most often a spike, so it waits for one more reading, or for an hour.
    state = station.state
    lasting = state["slip_mm"] and (state["slip_time"] < state["last_reading"] or state["age_days"] >= 1 / 24)
    yield concern(SLIP, "jumped" if lasting or state["offset_mm"] or (station.jumped and stood(SLIP)) else None, YELLOW)

    if station.health in (health.OK, health.RELOCATED) or (station.health == health.SPARSE and not stood(DATA)):
        yield concern(DATA, None, YELLOW)
    elif alarmed or station.accelerating or station.jumped or (fallen and blind) or stood(DATA) == LOST_MOVING:
        yield concern(DATA, LOST_MOVING, ORANGE, insistent=True)
    else:
        yield concern(DATA, stood(DATA) if station.health == health.SPARSE else station.health, YELLOW)
