"""A status in a few sentences, for the terminal, the report and messages."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import pandas as pd

from slopeplug.site.references import left_out_by
from slopeplug.spelling import listed
from slopeplug.warning.areas.groups import Group
from slopeplug.warning.levels.timeline import LEVELS, UNKNOWN
from slopeplug.warning.readings.health import OK, RELOCATED
from slopeplug.warning.readings.record import DAY
from slopeplug.warning.status.reasons import TOO_NEW
from slopeplug.warning.status.site import SiteStatus
from slopeplug.warning.status.station import FIRST_ALARM, StationStatus, is_any
from slopeplug.warning.triggers.settings import ALARMS
from slopeplug.warning.wording import Clock, duration


def as_of_text(status: SiteStatus) -> str:
    """The status' time in the site's zone, or its date where the readings are dates."""
    zone, clock = status.site.timezone, status.clock
    if status.site.dated and status.as_of == status.as_of.normalize():
        return clock(status.as_of)
    pattern = "%Y-%m-%d %H:%M:%S" if "%S" in clock.pattern else "%Y-%m-%d %H:%M"
    return f"{Clock(zone, pattern)(status.as_of)} {zone}"


def movement_text(station: StationStatus, clock: Clock) -> list[str]:
    """The onset and the failure window, or why there is none. Empty unless the station is accelerating."""
    if not station.accelerating:
        return []
    state = station.state
    since = f"since {clock(state['onset'])}"
    onset = f"Sped up {since}, now easing." if state["easing"] else f"Accelerating {since}."
    if not station.has_failure_window:
        onset += " It is slight enough to be drift in the instrument's noise." * state["faint"]
        onset += f" {TOO_NEW}" * (state["lacks_cycle"] and TOO_NEW not in station.reasons)
        return [onset, f"No failure window: {state['withheld']}."]
    if station.imminent:
        return [onset, "Treat failure as imminent: its estimated time has passed with no newer sound reading."]
    left = duration((state["failure_estimate"] - state["last_reading"]) / DAY)
    window = f"between {clock(state['failure_earliest'])} and {clock(state['failure_latest'])}"
    forecast = f"If this goes on, failure {window}; most likely {left} after the last reading."
    return [onset, f"{forecast} It may yet slow down, and fail later or not at all."]


def named(status: SiteStatus, rows: np.ndarray) -> str:
    """The first few of the stations that a mask marks, and a count of the rest."""
    return listed(status.table["station"].to_numpy()[rows])


def advisory_lines(status: SiteStatus) -> list[str]:
    """Each advisory once, after the groups and stations that it is for."""
    table, names = status.table, defaultdict(list)
    for group in (group for group in status.groups if group.point):
        for advisory in group.advisories:
            names[advisory.text].append(group.name)
    own = table[(status.marks["advised"] > 0) & ~(table["point"] & (table["group"] != ""))]
    kinds, distinct = pd.factorize(own["advisories"].to_numpy())
    for kind, stations in own["station"].groupby(kinds):
        for advisory in distinct[kind]:
            names[advisory.text] += stations.tolist()
    return [f"{listed(stations)}: {text}" for text, stations in names.items()]


def headline(status: SiteStatus) -> dict[str, str]:
    """The few facts that a reader with no time must see, each with the stations that it is true of.

    The points of a field are spoken of by their groups.
    """
    table, marks, clock = status.table, status.marks, status.clock
    areas = [group for group in status.groups if group.point]
    point, free = table["point"].to_numpy(), table["group"].to_numpy() == ""
    lines = {}

    def add(what: str, rows: pd.Series | np.ndarray, holds: Callable[[Group], object] = lambda _: False) -> None:
        own = [f"{group.name} ({group.size})" for group in areas if holds(group)]
        if names := listed([*own, *table["station"].to_numpy()[np.asarray(rows) & (free | ~point)]]):
            lines[what] = names

    for level in reversed(ALARMS):
        add(f"At {level}", status.counted_levels == LEVELS.index(level), lambda group, at=level: group.level == at)  # type: ignore[misc]
    counted = (table["unconfirmed"] > 0) & (status.counted_levels >= FIRST_ALARM)
    add("Unconfirmed, as the newest readings may be a spike", counted, lambda group: group.unconfirmed)
    rising, easing = marks["accelerating"] & ~table["easing"], marks["accelerating"] & table["easing"]
    add("Accelerating", rising, lambda group: group.accelerating and not group.state["easing"])
    add("Sped up, now easing", easing, lambda group: group.accelerating and group.state["easing"])
    windows = [table["failure_earliest"].min(), *(group.state["failure_earliest"] for group in areas)]
    if windows := [each for each in windows if each is not pd.NaT]:
        when = "now" if min(windows) <= status.as_of else clock(min(windows))
        add(f"Could fail from {when}", marks["has_failure_window"], lambda group: group.has_failure_window)
    add("Lone points that meet a rule, maybe by chance", status.lone_alarms)
    add("Jumped, and may have slipped", table["slip_mm"] != 0, lambda group: group.state["slip_mm"])
    add("An estimated offset may hide a slip", table["offset_mm"] != 0, lambda group: group.state["offset_mm"])
    add("Forecast to reach a higher level", marks["advised"] > 0, lambda group: group.advisories)
    add("Data not to be relied on", ~is_any(table, "health", OK, RELOCATED), lambda group: group.health != OK)
    unknown = is_any(table, "level", UNKNOWN) & is_any(table, "health", OK)
    add("Level unknown", unknown, lambda group: group.level == UNKNOWN and group.health == OK)
    if out := [span.station for span in left_out_by(status.site.left_out, status.as_of) if span.until is None]:
        lines["References left out"] = listed(out)
    if status.site.faults:
        lines["Left out of the files"] = "see the notes below"
    if status.level == UNKNOWN and not lines:
        lines["Level unknown"] = "most of the site cannot be judged"
    lines = lines or {"Nothing to report": "no acceleration or slip is detected, and every station is reporting"}
    moving = [f"{group.name} ({group.size})" for group in status.groups if group.moving and len(group.stations) > 1]
    return lines | ({"Moving together": listed(moving, most=5)} if moving else {})
