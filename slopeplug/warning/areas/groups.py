"""Groups: the areas that move together at one time, and the patches of neighbours that meet a rule or have jumped."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from slopeplug.site.site import Site
from slopeplug.warning.areas.bad_epochs import group_levels, lasting_levels
from slopeplug.warning.areas.evidence import may_be_seasonal
from slopeplug.warning.areas.joining import SMALLEST_PATCH, Areas, find_patches, numbered
from slopeplug.warning.areas.networks import Network
from slopeplug.warning.areas.points import SHARED_COLUMNS, series_of
from slopeplug.warning.levels.history import COLUMNS, History
from slopeplug.warning.levels.timeline import LEVELS, UNKNOWN, States, Timeline
from slopeplug.warning.motion.recent import recent_movement, recent_start
from slopeplug.warning.readings.health import HEALTH, OK, RELOCATED
from slopeplug.warning.readings.record import DAY
from slopeplug.warning.status.station import (
    FIRST_ALARM,
    Stations,
    StationStatus,
    in_words,
    marks,
    table_of,
    worst_first,
)
from slopeplug.warning.triggers.settings import ALARMS
from slopeplug.warning.wording import duration, pace

PREFIX = "Area "
JUMPS = ("slip_mm", "slip_time", "offset_mm", "offset_time")
MOST_WANDERING = 8
"""So many points can be echoes of one object, such as a building or a boulder."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Group(StationStatus):
    """Neighbours that move together, as one status. `station` holds its name, such as "Area P107".

    Its velocity is that of its mean series. Its actions, onset and failure window are those of its worst stations.
    """

    stations: tuple[str, ...]
    """The names of its stations, worst first."""
    moving: bool = True
    """Whether they surely move the same way. If not, they are neighbours that meet a rule or have jumped."""
    mean_velocity: float = np.nan
    """Their mean velocity over the span that the report draws, in mm/day. With one axis it has a sign."""
    series: tuple[History, str] | None = None
    """The history that holds its mean series, and its name there; None if it is only remembered from an earlier run."""

    @property
    def name(self) -> str:
        """Such as "Area P107"."""
        return self.station

    @property
    def size(self) -> str:
        """Such as "61 points"."""
        return size_text(len(self.stations), self.point)

    @property
    def urgency(self) -> tuple[float, ...]:
        """Greater is worse. Of groups that only creep, the faster and larger is worse."""
        return (
            LEVELS.index(self.level) if self.level in ALARMS else 0,
            self.has_failure_window,
            self.accelerating,
            self.jumped,
            self.level == UNKNOWN and self.health == OK,
            max((LEVELS.index(advisory.level) for advisory in self.advisories), default=0),
            np.nan_to_num(abs(self.mean_velocity)) * np.sqrt(len(self.stations)),
        )


def size_text(count: int, points: bool) -> str:
    return f"{count:,} {'point' if points else 'station'}{'s' * (count != 1)}"


def find_groups(
    timeline: Timeline, states: States, table: pd.DataFrame, instant: pd.Timestamp
) -> tuple[list[Group], np.ndarray]:
    """The groups of each network, and the name of each station's or "". `table` is in the site's order."""
    groups, names = [], np.full(len(table), "", object)
    for network, areas in zip(timeline.networks, states.areas, strict=True):
        areas, moving = _with_patches(network, areas, table.iloc[network.numbers])
        if len(moving):
            own = list(_groups(timeline, states, network, areas, moving, table, instant))
            names[network.numbers] = np.array([*(group.name for group in own), ""], object)[areas.label]
            groups += own
    return groups, names


def _with_patches(network: Network, areas: Areas, table: pd.DataFrame) -> tuple[Areas, np.ndarray]:
    """The areas less lone points that only creep, and then the patches; and by group whether it is an area."""
    flags = marks(table)
    flagged = (table["measured_level"].to_numpy() >= FIRST_ALARM) | flags["jumped"].to_numpy()
    lone = np.append(areas.sizes, 0)[areas.label] == 1
    label = numbered(np.where(lone & ~flagged & ~flags["accelerating"].to_numpy(), -1, areas.label))
    count, patches = label.max() + 1, find_patches(network, flagged & (label < 0))
    label = np.where(patches >= 0, count + patches, label)
    core = (areas.core & (label >= 0)) | (patches >= 0)
    still = areas.still & (patches < 0) & (patches[network.neighbours] < 0).all(axis=1)
    return areas._replace(label=label, core=core, still=still), np.arange(label.max() + 1) < count


class _Members(NamedTuple):
    """The stations of one group, worst first, and what the group takes from them."""

    names: np.ndarray
    health: np.ndarray
    level: int
    """The group's, as a position in `LEVELS`."""
    level_as_read: int
    """The same, if bad epochs counted."""
    unconfirmed: int
    lead: StationStatus
    """The worst station at the group's level, or else the worst."""
    failing: StationStatus
    """The one that would fail first, or else is speeding up."""
    jumping: StationStatus
    """The one that jumped most."""
    mean_velocity: float


def _groups(
    timeline: Timeline,
    states: States,
    network: Network,
    areas: Areas,
    moving: np.ndarray,
    table: pd.DataFrame,
    instant: pd.Timestamp,
) -> Iterator[Group]:
    columns = {name: table[name].to_numpy() for name in ("last_usable", "health")}
    history = timeline.history_of(*series_of(timeline.readings, network, areas, columns))
    found = history.at(np.array([instant], "datetime64[us]"), list(COLUMNS))
    series_states = in_words(table_of({name: values[:, 0] for name, values in found.items()}).assign(level=0))
    seasonal = may_be_seasonal(history)

    own, needed = table.iloc[network.numbers].assign(label=areas.label), np.where(moving, 1, SMALLEST_PATCH)
    lasting = lasting_levels(timeline, states, network, areas.label, needed, instant) if network.is_field else None
    own = own.assign(lasting_level=own["measured_level"] if lasting is None else lasting)
    for at, members in enumerate(_members(timeline, own[areas.label >= 0], needed)):
        name, level, lead = history.readings.stations[at], LEVELS[members.level], members.lead
        faults = members.health[~np.isin(members.health, [HEALTH.index(OK), HEALTH.index(RELOCATED)])]
        health = HEALTH[np.bincount(faults).argmax()] if 2 * len(faults) >= len(members.health) else OK
        state = series_states[at] | {"level": level, "health": health, "unconfirmed": members.unconfirmed}
        state |= {key: members.failing.state[key] for key in SHARED_COLUMNS}
        state |= {key: members.jumping.state[key] for key in JUMPS}
        movement = _movement(timeline.site, len(members.names), network.is_field, moving[at], members.mean_velocity)
        yield Group(
            station=PREFIX + name,
            level=level,
            health=health,
            reasons=[movement, *_doubts(members, len(faults), seasonal[at]), *_from_stations(members)],
            state=state,
            actions=lead.actions if lead.level == level else [],
            rules=lead.rules,
            point=network.is_field,
            stations=tuple(members.names),
            moving=bool(moving[at]),
            mean_velocity=members.mean_velocity,
            series=(history, name),
        )


def _members(timeline: Timeline, table: pd.DataFrame, needed: np.ndarray) -> Iterator[_Members]:
    """Those of each group, from the table of their stations with the further columns label and lasting_level."""
    table = worst_first(table).sort_values("label", kind="stable")
    label, lasting = table.pop("label").to_numpy(), table.pop("lasting_level").to_numpy()
    edges, stations = np.searchsorted(label, np.arange(len(needed) + 1)), Stations(table, timeline)
    level, measured, unconfirmed, names, health = (
        table[name].to_numpy() for name in ("level", "measured_level", "unconfirmed", "station", "health")
    )

    def first_by(*keys: np.ndarray | pd.Series) -> list[StationStatus]:
        """Of each group, the station with the least of the last key, then of the one before; and then the worst."""
        return stations[np.lexsort((*keys, label))[edges[:-1]]]

    # A station at an alarm level that does not count still keeps its group from green.
    least = np.maximum(level.clip(max=LEVELS.index(UNKNOWN)), table["covariate_level"].to_numpy())
    least = np.maximum.reduceat(least, edges[:-1])
    levels, as_read = (np.maximum(least, group_levels(each, label, needed)) for each in (lasting, measured))
    settled = np.maximum(least, group_levels(np.where(unconfirmed, 0, lasting), label, needed))
    waiting = np.where(settled < levels, np.maximum.reduceat(unconfirmed, edges[:-1]), 0)
    leads = first_by((level != levels[label]) & (levels >= FIRST_ALARM)[label])
    failing = first_by(table["onset"].isna(), table["failure_earliest"].fillna(pd.Timestamp.max.floor("D")))
    jumping = first_by(-(table["slip_mm"] + table["offset_mm"]))
    recent = recent_movement(timeline.readings.select(table["number"].to_numpy()), recent_start(timeline.site))
    means = pd.Series(recent.mean_velocity).groupby(label).mean()
    for at, (start, stop) in enumerate(pairwise(edges)):
        yield _Members(
            names=names[start:stop],
            health=health[start:stop],
            level=int(levels[at]),
            level_as_read=int(as_read[at]),
            unconfirmed=int(waiting[at]),
            lead=leads[at],
            failing=failing[at],
            jumping=jumping[at],
            mean_velocity=float(means[at]),
        )


def _doubts(members: _Members, faults: int, seasonal: bool) -> Iterator[str]:
    if members.level_as_read > members.level:
        yield (
            f"Unconfirmed: they reach {LEVELS[members.level_as_read]} only through single epochs, as a storm or a bad "
            "image would make them. If the newest is a slip, the next epoch will confirm it."
        )
    if members.failing.point and members.failing.accelerating and not members.failing.has_failure_window:
        if seasonal:
            yield "With under a year of readings before it, the onset cannot be told from a seasonal swing."
        if len(members.names) <= MOST_WANDERING:
            yield "So few points can also seem to speed up when they lose coherence."
    if faults:
        yield f"{faults:,} of them cannot be relied on."


def _from_stations(members: _Members) -> list[str]:
    """The reasons of the station that sets a level other than green, and of one that has jumped."""
    told = [members.lead] if members.level >= LEVELS.index(UNKNOWN) else []
    told += [members.jumping] if members.jumping.jumped else []
    return list(dict.fromkeys(f"At {each.station}: {' '.join(each.reasons)}" for each in told))


def _movement(site: Site, count: int, points: bool, moving: bool, mm_per_day: float) -> str:
    if not moving:
        return f"{size_text(count, points)} side by side meet a rule or have jumped."
    who = "A lone point surely moves" if count == 1 else f"{size_text(count, points)} move together"
    span = duration((site.times[-1] - recent_start(site)) / DAY)
    return f"{who}, at {pace(mm_per_day)} over the last {span}." if np.isfinite(mm_per_day) else f"{who}."
