"""Groups: the areas that move together at one time, and the patches of neighbours that meet a rule or have jumped."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from slopeplug.site.site import Site
from slopeplug.warning.areas.joining import SMALLEST_PATCH, Areas, Network, find_patches, numbered
from slopeplug.warning.areas.points import SHARED_COLUMNS, series_of
from slopeplug.warning.levels.history import COLUMNS, History
from slopeplug.warning.levels.timeline import LEVELS, UNKNOWN, Timeline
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
            max((LEVELS.index(advisory.level) for advisory in self.advisories), default=0),
            np.nan_to_num(abs(self.mean_velocity)) * np.sqrt(len(self.stations)),
        )


def size_text(count: int, points: bool) -> str:
    return f"{count:,} {'point' if points else 'station'}{'s' * (count != 1)}"


def find_groups(
    timeline: Timeline, found: Sequence[Areas], table: pd.DataFrame, instant: pd.Timestamp
) -> tuple[list[Group], np.ndarray]:
    """The groups of each network, and the name of each station's or "". `table` is in the site's order."""
    groups, names = [], np.full(len(table), "", object)
    for network, areas in zip(timeline.networks, found, strict=True):
        areas, moving = _with_patches(network, areas, table.iloc[network.numbers])
        if len(moving):
            own = list(_groups(timeline, network, areas, moving, table, instant))
            names[network.numbers] = np.array([*(group.name for group in own), ""], object)[areas.label]
            groups += own
    return groups, names


def _with_patches(network: Network, areas: Areas, table: pd.DataFrame) -> tuple[Areas, np.ndarray]:
    """The areas less lone points that only creep, and then the patches; and whether each is one of the former."""
    flags = marks(table)
    flagged = (table["measured_level"].to_numpy() >= FIRST_ALARM) | flags["jumped"].to_numpy()
    lone = np.bincount(areas.label + 1)[areas.label + 1] == 1
    label = numbered(np.where(lone & ~flagged & ~flags["accelerating"].to_numpy(), -1, areas.label))
    count, patches = label.max() + 1, find_patches(network, flagged & (label < 0))
    label = np.where(patches >= 0, count + patches, label)
    core = (areas.core & (label >= 0)) | (patches >= 0)
    return areas._replace(label=label, core=core), np.arange(label.max() + 1) < count


def _groups(
    timeline: Timeline, network: Network, areas: Areas, moving: np.ndarray, table: pd.DataFrame, instant: pd.Timestamp
) -> Iterator[Group]:
    columns = {name: table[name].to_numpy() for name in ("last_usable", "health")}
    series, anchors = series_of(timeline.readings, network, areas, columns)
    history = timeline.history_of(series, anchors)
    found = history.at(np.array([instant], "datetime64[us]"), list(COLUMNS))
    states = in_words(table_of({name: values[:, 0] for name, values in found.items()}).assign(level=0))

    inside = areas.label >= 0
    members = worst_first(table.iloc[network.numbers[inside]].assign(label=areas.label[inside]))
    members = members.sort_values("label", kind="stable")
    edges = np.searchsorted(members.pop("label"), np.arange(len(moving) + 1))
    numbers, level, health, names = (members[name].to_numpy() for name in ("number", "level", "health", "station"))
    measured, flags = members["measured_level"].to_numpy(), marks(members)
    # Of each group: the worst station, the one that would fail first or is speeding up, and the one that jumped most.
    soonest = members["failure_earliest"].fillna(pd.Timestamp.max.floor("D")).to_numpy()
    jump_mm, owner = (members["slip_mm"] + members["offset_mm"]).to_numpy(), np.repeat(edges[:-1], np.diff(edges))
    stations = Stations(members, timeline)
    worst, failing, jumping = (
        stations[np.lexsort((*keys, owner))[edges[:-1]]]
        for keys in ((), (~flags["accelerating"].to_numpy(), soonest), (-jump_mm,))
    )
    recent = recent_movement(timeline.readings.select(numbers), recent_start(timeline.site)).mean_velocity
    means = pd.Series(recent).groupby(owner).mean().to_numpy()
    for at, state in enumerate(states):
        rows, name = slice(edges[at], edges[at + 1]), series.stations[at]
        highest = level[rows].max()
        if not moving[at]:  # as in a patch, three must agree
            agreed = np.sort(measured[rows])[-SMALLEST_PATCH]
            highest = max(agreed, members["covariate_level"].iloc[rows].max(), min(highest, LEVELS.index(UNKNOWN)))
        lead = worst[at]
        if lead.level != LEVELS[highest] and len(alike := np.flatnonzero(level[rows] == highest)):
            lead = stations[int(edges[at] + alike[0])]
        faults = health[rows][~np.isin(health[rows], [HEALTH.index(OK), HEALTH.index(RELOCATED)])]
        fault = HEALTH[np.bincount(faults).argmax()] if 2 * len(faults) >= len(health[rows]) else OK
        state |= {key: failing[at].state[key] for key in SHARED_COLUMNS} | {"level": LEVELS[highest], "health": fault}
        state |= {key: jumping[at].state[key] for key in JUMPS}
        reasons = [_movement(timeline.site, len(level[rows]), network.is_field, moving[at], means[at])]
        if len(faults):
            reasons.append(f"{len(faults):,} of them cannot be relied on.")
        told = dict.fromkeys([lead] * int(highest >= LEVELS.index(UNKNOWN)) + [jumping[at]] * jumping[at].jumped)
        reasons += dict.fromkeys(f"At {each.station}: {' '.join(each.reasons)}" for each in told)
        yield Group(
            station=PREFIX + name,
            level=LEVELS[highest],
            health=fault,
            reasons=reasons,
            state=state,
            actions=lead.actions if lead.level == LEVELS[highest] else [],
            rules=lead.rules,
            point=network.is_field,
            stations=tuple(names[rows]),
            moving=bool(moving[at]),
            mean_velocity=float(means[at]),
            series=(history, name),
        )


def _movement(site: Site, count: int, points: bool, moving: bool, mm_per_day: float) -> str:
    if not moving:
        return f"{size_text(count, points)} side by side meet a rule or have jumped."
    who = "A lone point surely moves" if count == 1 else f"{size_text(count, points)} move together"
    span = duration((site.times[-1] - recent_start(site)) / DAY)
    return f"{who}, at {pace(mm_per_day)} over the last {span}." if np.isfinite(mm_per_day) else f"{who}."
