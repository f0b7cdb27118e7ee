"""What is carried over from the last run: the alarms of stations that have lost readings, and the groups' names."""

from __future__ import annotations

from dataclasses import replace
from itertools import chain, count

import numpy as np
import pandas as pd

from slopeplug.monitoring.last_status import GroupEntry, LastStatus
from slopeplug.site.parsing.headings import station_key
from slopeplug.warning.areas.groups import Group
from slopeplug.warning.batches import distinct
from slopeplug.warning.levels.timeline import GREEN, LEVELS, NOT_SET, UNKNOWN
from slopeplug.warning.readings.health import HEALTH, NO_DATA, OK, RELOCATED, STALE
from slopeplug.warning.readings.record import DAY
from slopeplug.warning.status.site import SiteStatus, ordered_status
from slopeplug.warning.status.station import FIRST_ALARM, Stations, objects, with_absent
from slopeplug.warning.triggers.settings import ALARMS

GONE = "It has gone from the files. If it was removed or renamed on purpose, delete status.json."
HELD = " The last level is held."


def recall(status: SiteStatus, previous: LastStatus | None) -> SiteStatus:
    """The status, in the light of the one before.

    A station that has lost readings is held at its alarm level, or is unknown; and so is its group. A group keeps
    the name of the earlier one with which it shares most stations.
    """
    if not previous or previous.site != status.site.name or previous.as_of > status.as_of:
        return status
    before = previous.stations.assign(row=_rows(status.table["station"], previous.stations["station"]))
    table, groups = _renamed(status, before)
    lost = before[_have_lost(status, before)].drop_duplicates("station")
    gone = lost["row"].to_numpy() < 0
    lost = lost.assign(row=np.where(gone, len(table) + gone.cumsum() - 1, lost["row"]))
    table = with_absent(table, dict.fromkeys(lost["station"][gone], GONE))
    if len(lost):
        table = _held(status, table, lost, gone)
        groups = _held_groups(status, table, groups, lost, previous)
    return ordered_status(status.timeline, status.as_of, table, groups)


def unconfirmed(level: str) -> str:
    """A level that can no longer be checked: an alarm holds, and green becomes unknown."""
    return UNKNOWN if level == GREEN else level


def _rows(names: pd.Series, earlier: pd.Series) -> np.ndarray:
    """Each earlier station's row among `names`, in any letter case; or -1."""
    rows = pd.Index(names).get_indexer(earlier)
    if (missing := rows < 0).any():
        spare = {station_key(names[row]): row for row in np.setdiff1d(np.arange(len(names)), rows)}
        rows[missing] = [spare.get(station_key(name), -1) for name in earlier[missing]] if spare else -1
    return rows


def _have_lost(status: SiteStatus, before: pd.DataFrame) -> np.ndarray:
    """Mark the stations that have lost readings since the last run.

    Readings that the site file says to ignore, or gives to a new station, are not lost.
    """
    row, last = before["row"].to_numpy(), before["last_reading"].to_numpy()
    kept, names = status.table["last_reading"].to_numpy()[row] >= last, status.table["station"].iloc[row]
    for event in status.site.events:
        if event.kind in ("ignore", "relocation"):
            inside = (last >= event.time) & (last <= (event.end or last))
            kept |= inside & names.isin(event.stations).to_numpy()
    return ~np.isnat(last) & (before["health"].to_numpy() != RELOCATED) & ~(kept & (row >= 0))


def _held(status: SiteStatus, table: pd.DataFrame, lost: pd.DataFrame, gone: np.ndarray) -> pd.DataFrame:
    """The table with the `lost` stations at no less than their earlier level."""
    rows, last = lost["row"].to_numpy(), lost["last_reading"].to_numpy()
    names = ("level", "health", "reasons", "actions", "last_reading", "age_days", "point")
    columns = {name: table[name].to_numpy().copy() for name in names}
    earlier, healthy = pd.Index(LEVELS).get_indexer(lost["level"]), columns["health"][rows] == HEALTH.index(OK)
    level = np.maximum(earlier, np.where(gone, 0, columns["level"][rows]))
    level[level == LEVELS.index(GREEN)] = LEVELS.index(UNKNOWN)
    held, reasons = (level >= FIRST_ALARM) & (level == earlier), columns["reasons"][rows]
    first, kind = distinct([last, held, healthy, reasons])
    missing = (f"Its readings up to {status.clock(last[at])} are missing.{HELD * int(held[at])}" for at in first)
    said = [(text, *(() if healthy[at] else reasons[at])) for text, at in zip(missing, first, strict=True)]
    columns["level"][rows], columns["reasons"][rows] = level, objects(said)[kind]
    columns["health"][rows[healthy]], columns["point"][rows[gone]] = HEALTH.index(STALE), lost["point"][gone]
    columns["actions"][rows[held]] = objects([(action,) if action else () for action in lost["action"][held]])
    columns["last_reading"][rows], columns["age_days"][rows] = last, (status.as_of.to_datetime64() - last) / DAY
    return table.assign(**columns)


def _renamed(status: SiteStatus, before: pd.DataFrame) -> tuple[pd.DataFrame, list[Group]]:
    """The status' table and groups, with each earlier name given to the group that has most of its stations."""
    before = before[(before["row"] >= 0) & (before["group"] != "")]
    pairs = pd.DataFrame({"old": before["group"].to_numpy(), "new": status.table["group"].to_numpy()[before["row"]]})
    names, taken = {"": ""}, {""}
    for old, new in pairs[pairs["new"] != ""].value_counts().index:
        if new not in names and old not in taken:
            names[new] = old
            taken.add(old)
    for name in (group.name for group in status.groups if group.name not in names):
        numbered = (f"{name} ({number})" for number in count(2))
        names[name] = next(each for each in chain([name], numbered) if each not in taken)
        taken.add(names[name])
    table = status.table.assign(group=status.table["group"].map(names).astype(object))
    return table, [replace(group, station=names[group.name]) for group in status.groups]


def _held_groups(
    status: SiteStatus, table: pd.DataFrame, groups: list[Group], lost: pd.DataFrame, previous: LastStatus
) -> list[Group]:
    """Each earlier group that has lost readings keeps its alarm and its onset, even if it is no longer found."""
    found, names = {group.name: group for group in groups}, table["group"].to_numpy().copy()
    for key, own in lost[lost["group"].isin(list(previous.groups))].groupby("group"):
        name, rows = str(key), own["row"].to_numpy()
        before, ungrouped = previous.groups[name], rows[names[rows] == ""]
        if name not in found:
            if not len(ungrouped) or not (before["level"] in ALARMS or before["onset"]):
                continue
            one = Stations(table, status.timeline)[int(ungrouped[0])]
            found[name] = Group(
                station=name, level=NOT_SET, health=NO_DATA, reasons=[], state=one.state, point=one.point, stations=()
            )
        group = _held_group(found[name], before, len(rows))
        found[name] = replace(group, stations=(*group.stations, *table["station"].iloc[ungrouped]))
        names[ungrouped] = name
    table["group"] = pd.Series(names, dtype=object)
    return list(found.values())


def _held_group(now: Group, before: GroupEntry, lost_count: int) -> Group:
    """A group at no less than its earlier level. With half of its stations lost it is stale, and keeps its onset."""
    level = max(unconfirmed(before["level"]), unconfirmed(now.level), key=LEVELS.index)
    held, blind = level in ALARMS and level != now.level, 2 * lost_count >= len(now.stations)
    onset = pd.Timestamp(before["onset"]) if blind and not now.accelerating else now.state["onset"]
    return replace(
        now,
        level=level,
        health=STALE if now.health == OK and blind else now.health,
        state={**now.state, "onset": onset},
        reasons=[f"The newest readings of {lost_count:,} of its stations are missing.{HELD * held}", *now.reasons],
        actions=[before["action"]] if held and before["action"] else now.actions,
    )
