"""How a site stands at one time: its level, and its stations and groups, worst first."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from slopeplug.notebook import Viewable, status_view
from slopeplug.site.references import lack_of_reference, left_out_by, reference_notes
from slopeplug.site.site import Site
from slopeplug.spelling import iso_utc
from slopeplug.warning.areas.groups import Group
from slopeplug.warning.areas.networks import point_mask
from slopeplug.warning.batches import distinct
from slopeplug.warning.levels.advisories import Advisory, advise, advise_on_covariates, highest_first
from slopeplug.warning.levels.timeline import GREEN, LEVELS, NOT_SET, UNKNOWN, Timeline
from slopeplug.warning.motion.recent import Recent, recent_movement, recent_start
from slopeplug.warning.readings import health
from slopeplug.warning.readings.record import DAY
from slopeplug.warning.status.entries import group_entry, plain, station_lines
from slopeplug.warning.status.station import FIRST_ALARM, Stations, is_any, marks, objects, worst_first
from slopeplug.warning.triggers.settings import WarningSettings
from slopeplug.warning.wording import Clock, duration

STATUS_FORMAT = 1
TOLD = ["station", "level", "unconfirmed", "health", "group", "onset", "failure_estimate", "slip_mm", "offset_mm"]
"""The columns of the table in which a change is news."""


@dataclass(frozen=True, eq=False)
class SiteStatus(Viewable):
    """How a site stands at one time: its `level`, `stations`, `groups` and `notes`. `assess` makes it."""

    timeline: Timeline
    """What it was worked out from."""
    as_of: pd.Timestamp
    """The time, in UTC. On a site whose readings are dates, the end of a day is shown as its date."""
    table: pd.DataFrame
    """A row for each of `stations`, which are made from it. Its columns may change between releases."""
    groups: list[Group]
    """Neighbours that move together, worst first. A site of under 20 stations with coordinates has none."""
    _view = status_view

    @property
    def stations(self) -> Stations:
        """A sequence of `StationStatus`, worst first."""
        return Stations(self.table, self.timeline)

    @cached_property
    def marks(self) -> pd.DataFrame:
        """For each of `stations`: has_failure_window, accelerating, jumped, advised and needs_attention."""
        return marks(self.table)

    @property
    def site(self) -> Site:
        """The site as it was known at the time."""
        return self.timeline.site

    @property
    def settings(self) -> WarningSettings:
        """The site's rules and other settings of the warnings."""
        return self.timeline.settings

    @property
    def clock(self) -> Clock:
        """Shows times as this site's reports do."""
        return self.timeline.clock

    @cached_property
    def recent(self) -> Recent:
        """The movement over the report's recent span, by station number."""
        return recent_movement(self.timeline.readings, recent_start(self.site))

    @property
    def judged(self) -> bool:
        """Whether at least half of the stations are judged, and no unread file may hide more."""
        judged = is_any(self.table, "health", health.OK) & ~is_any(self.table, "level", NOT_SET, UNKNOWN)
        watched = ~is_any(self.table, "health", health.RELOCATED)
        return bool(2 * judged.sum() >= max(watched.sum(), 1)) and not any(f.hides_stations for f in self.site.faults)

    @property
    def silent(self) -> bool:
        """Whether no station is reporting."""
        return bool(is_any(self.table, "health", health.STALE, health.NO_DATA, health.RELOCATED).all())

    @cached_property
    def counted_levels(self) -> np.ndarray:
        """What each station counts for in the site's level, as a position in `LEVELS`.

        A point's own alarm counts through its group. Alone it counts as unknown: it may be chance, but is no green.
        """
        level, shared = self.table["level"].to_numpy(), self.table["covariate_level"].to_numpy()
        return np.where(self.table["point"], np.maximum(level.clip(max=LEVELS.index(UNKNOWN)), shared), level)

    @property
    def lone_alarms(self) -> np.ndarray:
        """Whether each station is a point at an alarm level that no neighbour or lasting movement bears out."""
        level = self.table["level"].to_numpy()
        return (level >= FIRST_ALARM) & (level > self.counted_levels) & (self.table["group"].to_numpy() == "")

    @cached_property
    def level(self) -> str:
        """That of the worst station or group; but unknown, not green, unless the site is `judged`."""
        worst = LEVELS[max([self.counted_levels.max(), *(LEVELS.index(group.level) for group in self.groups)])]
        return UNKNOWN if worst == GREEN and not self.judged else worst

    @cached_property
    def notes(self) -> list[str]:
        """What a reader must know of the site as a whole."""
        site, table, timeline, notes = self.site, self.table, self.timeline, self.timeline.notes
        if self.silent and (last := self.newest_reading) is not pd.NaT:
            notes.append(
                f"The newest reading, {self.clock(last)}, is {duration((self.as_of - last) / DAY)} "
                f"old, so every station is stale. To see the site as it stood then, pass --as-of {iso_utc(last)}."
            )
        if is_any(table, "health", health.NO_REFERENCE).any():
            lack = lack_of_reference(site.references, left_out_by(site.left_out, self.as_of))
            notes.append(f"{lack}, so the newest readings are not corrected.")
        notes += reference_notes(left_out_by(site.left_out, self.as_of), self.clock)
        if site.postdated:
            notes.append(
                f"Readings stamped later than now were left out ({site.postdated:,}), so this may not be the "
                "newest movement. Check the timezone in the site file, and the logger's clock."
            )
        if site.unwatched_points:
            notes.append(
                f"Points left out for their quality are not watched ({site.unwatched_points:,}). A point that "
                "accelerates often loses coherence, so check where they lie."
            )
        bare = (is_any(table, "health", health.OK) & is_any(table, "level", NOT_SET)).sum()
        if not self.settings.rules:
            notes.append("The site file has no [[warnings.rules]], so no level is set.")
        elif 2 * bare > len(table):
            notes.append(f"No rule covers {bare} of the {len(table)} stations, so the site cannot be green.")
        if unplaced := (point_mask(site, timeline.readings) & ~timeline.points).sum():
            notes.append(
                f"{unplaced:,} points are judged one by one, for want of coordinates or of neighbours that have them. "
                "Among many, chance raises onsets."
            )
        if timeline.cluster_error:
            notes.append(
                f"The cluster failed, so the warnings were worked out on this machine. {timeline.cluster_error}"
            )
        return notes

    @cached_property
    def newest_reading(self) -> pd.Timestamp:
        """When the newest reading of any station was taken; NaT if there is none."""
        times = self.timeline.readings.times
        return pd.Timestamp(times.max()) if len(times) else pd.NaT

    def with_forecast(self, table: pd.DataFrame | None = None, foreseeing: Site | None = None) -> SiteStatus:
        """The same status with advisories: the higher levels that a forecast would set.

        Parameters
        ----------
        table
            A forecast, with the columns of forecast.csv. By default only the covariates' plans and forecasts advise.
            In a point field it advises only for the points of a group.
        foreseeing
            The site with other plans, as under a scenario.

        Returns
        -------
        SiteStatus
        """
        site, rows, timeline = foreseeing or self.site, self.table, self.timeline
        number, level, grouped = rows["number"].to_numpy(), rows["level"].to_numpy(), rows["group"].to_numpy() != ""
        sound = is_any(rows, "health", health.OK, health.SPARSE) & (grouped | ~rows["point"].to_numpy())
        wanted = np.isin(np.arange(len(timeline.names)), number[sound & (level < len(LEVELS) - 1)])
        own = {} if table is None else advise(timeline, wanted, table, self.as_of, site)
        watched = (number >= 0) & ~is_any(rows, "health", health.RELOCATED)
        covers = {
            id(rule): covered[number] & watched
            for rule, covered in zip(self.settings.rules, timeline.covered, strict=True)
        }
        shared = [
            (covers[id(rule)], each) for rule, each in advise_on_covariates(site, self.settings.rules, self.as_of)
        ]
        first, kind = distinct([level, np.where(np.isin(number, list(own)), number, -1), *(mask for mask, _ in shared)])
        advisories = objects(
            [
                _higher([*own.get(number[at], ()), *(each for mask, each in shared if mask[at])], level[at])
                for at in first
            ]
        )[kind]
        of_group = pd.Series(advisories[grouped]).groupby(rows["group"].to_numpy()[grouped]).unique()
        groups = (
            replace(group, advisories=_higher(chain(*of_group.get(group.name, ())), LEVELS.index(group.level)))
            for group in self.groups
        )
        return ordered_status(timeline, self.as_of, rows.assign(advisories=advisories), groups)

    @property
    def digest(self) -> str:
        """A short text that changes when any warning or note does, and not when the time or a velocity does."""
        rows = int(pd.util.hash_pandas_object(self.table[TOLD], index=False).to_numpy().sum())
        return hashlib.sha256(repr((rows, self.level, self.notes)).encode()).hexdigest()[:16]

    def to_json(self, **more: Any) -> str:
        """The text of status.json, with a line for each station.

        Parameters
        ----------
        **more
            Further keys for the top level.

        Returns
        -------
        str
        """
        head = {
            "format": STATUS_FORMAT,
            "site": self.site.name,
            "simulated": self.site.simulated,
            "as_of": plain(self.as_of),
            "timezone": self.site.timezone,
            "level": self.level,
            "notes": self.notes,
            **more,
            "groups": [group_entry(group) for group in self.groups],
        }
        text = json.dumps(head, indent=2, ensure_ascii=False, allow_nan=False).removesuffix("\n}")
        return f'{text},\n  "stations": [\n{station_lines(self.table)}\n  ]\n}}\n'

    def to_dict(self) -> dict[str, Any]:
        """The content of status.json."""
        return dict(json.loads(self.to_json()))


def ordered_status(timeline: Timeline, as_of: pd.Timestamp, table: pd.DataFrame, groups: Iterable[Group]) -> SiteStatus:
    """The status with these rows and groups, put worst first."""
    return SiteStatus(timeline, as_of, worst_first(table), sorted(groups, key=lambda each: each.urgency, reverse=True))


def _higher(advisories: Iterable[Advisory], level: int) -> tuple[Advisory, ...]:
    """The earliest advisory of each level above a position in `LEVELS`."""
    return tuple(each for each in highest_first(advisories) if LEVELS.index(each.level) > level)
