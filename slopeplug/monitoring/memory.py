"""What the last run's status.json adds to the files: that a station, or its newest readings, used to be in them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from slopeplug.site.parsing.headings import station_key
from slopeplug.warning.health import OK, RELOCATED, STALE
from slopeplug.warning.settings import ALARMS
from slopeplug.warning.status import SiteStatus, StationStatus
from slopeplug.warning.timeline import GREEN, LEVELS, UNKNOWN

GONE = "It has gone from the files. If it was removed or renamed on purpose, delete status.json."


def recall(status: SiteStatus, previous: Mapping[str, Any] | None) -> SiteStatus:
    """The status, with each station that has lost readings since `previous` held at its alarm level, or unknown."""
    if not previous or previous["site"] != status.site.name or _time(previous["as_of"]) > status.as_of:
        return status
    stations = {station_key(each.station): each for each in status.stations}
    for before in previous["stations"]:
        key, last = station_key(before["station"]), _time(before["last_reading"])
        now = stations.get(key)
        if last is pd.NaT or before["health"] == RELOCATED or (now and not _has_lost(status, now, last)):
            continue
        now = now or StationStatus.absent(before["station"], unconfirmed(before["level"]), GONE)
        level = max(unconfirmed(before["level"]), unconfirmed(now.level), key=LEVELS.index)
        held = level in ALARMS and level == before["level"]
        lost = f"Its readings up to {status.clock(last)} are missing." + " The last level is held." * held
        stations[key] = replace(
            now,
            level=level,
            health=STALE if now.health == OK else now.health,
            reasons=[lost, *(now.reasons if now.health != OK else ())],
            actions=list(filter(None, [before["action"]])) if held else now.actions,
            state={**now.state, "last_reading": last, "age_days": (status.as_of - last) / pd.Timedelta(days=1)},
        )
    return replace(status, stations=list(stations.values()))


def unconfirmed(level: str) -> str:
    """A level that can no longer be checked: an alarm holds, and green becomes unknown."""
    return UNKNOWN if level == GREEN else level


def _has_lost(status: SiteStatus, station: StationStatus, last: pd.Timestamp) -> bool:
    """Readings that the site file says to ignore, or gives to a new station, are not lost."""
    if station.state["last_reading"] >= last:
        return False
    return not any(
        event.kind in ("ignore", "relocation")
        and station.station in event.stations
        and event.time <= last <= (event.end or last)
        for event in status.site.events
    )


def _time(text: str | None) -> pd.Timestamp:
    return pd.Timestamp(text.removesuffix("Z")) if text else pd.NaT
