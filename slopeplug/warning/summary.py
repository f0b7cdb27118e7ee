"""A status in a few sentences, for the terminal, the report and messages."""

from __future__ import annotations

from slopeplug.spelling import listed
from slopeplug.warning.health import OK, RELOCATED
from slopeplug.warning.record import DAY
from slopeplug.warning.settings import ALARMS
from slopeplug.warning.status import SiteStatus, StationStatus
from slopeplug.warning.timeline import UNKNOWN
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
        return [onset, f"No failure window: {state['withheld']}."]
    if station.imminent:
        return [onset, "Treat failure as imminent: its estimated time has passed with no newer sound reading."]
    left = duration((state["failure_estimate"] - state["last_reading"]) / DAY)
    window = f"between {clock(state['failure_earliest'])} and {clock(state['failure_latest'])}"
    return [onset, f"If this goes on, failure {window}; most likely {left} after the last reading."]


def headline(status: SiteStatus) -> dict[str, str]:
    """The few facts that a reader with no time must see, each with the stations that it is true of."""
    stations, clock = status.stations, status.clock
    groups = {f"At {level}": [each for each in stations if each.level == level] for level in reversed(ALARMS)}
    groups["Accelerating"] = [each for each in stations if each.accelerating and not each.state["easing"]]
    groups["Sped up, now easing"] = [each for each in stations if each.accelerating and each.state["easing"]]
    if failing := [each for each in stations if each.has_failure_window]:
        earliest = min(each.state["failure_earliest"] for each in failing)
        groups[f"Could fail from {'now' if earliest <= status.as_of else clock(earliest)}"] = failing
    groups["Jumped, and may have slipped"] = [each for each in stations if each.state["slip_mm"]]
    groups["An estimated offset may hide a slip"] = [each for each in stations if each.state["offset_mm"]]
    groups["Forecast to reach a higher level"] = [each for each in stations if each.advisories]
    groups["Data not to be relied on"] = [each for each in stations if each.health not in (OK, RELOCATED)]
    groups["Level unknown"] = [each for each in stations if each.level == UNKNOWN and each.health == OK]
    lines = {what: listed(each.station for each in members) for what, members in groups.items() if members}
    if status.site.faults:
        lines["Left out of the files"] = "see the notes below"
    if status.level == UNKNOWN and not lines:
        lines["Level unknown"] = "most of the site cannot be judged"
    return lines or {"Nothing to report": "no acceleration or slip is detected, and every station is reporting"}
