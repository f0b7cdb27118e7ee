"""How a site stands at one time: each station's level, health and reasons, worst first."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from slopeplug.errors import SiteError
from slopeplug.site.site import Site
from slopeplug.spelling import iso_utc
from slopeplug.warning import health
from slopeplug.warning.advisories import Advisory, advise, advise_on_covariates, highest_first
from slopeplug.warning.failure import NO_ONSET, WITHHELD
from slopeplug.warning.history import COLUMNS, FAILURE
from slopeplug.warning.reasons import explain
from slopeplug.warning.record import DAY
from slopeplug.warning.settings import ALARMS, Rule, WarningSettings
from slopeplug.warning.timeline import GREEN, LEVELS, NOT_SET, UNKNOWN, Timeline, file_notes
from slopeplug.warning.wording import Clock, duration

STATUS_FORMAT = 1
MEASURES = ["velocity", "velocity_error", "acceleration", "acceleration_error", "tangent_angle", "onset"]
NOTHING_MEASURED = {
    **dict.fromkeys([*COLUMNS, "age_days"], np.nan),
    **dict.fromkeys(["last_reading", "onset", *FAILURE], pd.NaT),
    **dict.fromkeys(["easing", "imminent", "slip_mm", "offset_mm"], False),
    "withheld": WITHHELD[NO_ONSET],
}


@dataclass(frozen=True, eq=False, kw_only=True)
class StationStatus:
    """One station at one time."""

    station: str
    level: str
    """One of `LEVELS`."""
    health: str
    """One of `HEALTH`."""
    reasons: list[str]
    state: Mapping[str, Any]
    """What was measured, in mm and days: the `history.COLUMNS`, last_reading, age_days and imminent."""
    actions: list[str] = field(default_factory=list)
    """Those of the rules that set the level."""
    rules: tuple[Rule, ...] = ()
    """The rules that cover the station."""
    advisories: tuple[Advisory, ...] = ()

    @classmethod
    def absent(cls, station: str, level: str, reason: str) -> Self:
        """A station that ought to be in the files, and is not."""
        return cls(station=station, level=level, health=health.NO_DATA, reasons=[reason], state=NOTHING_MEASURED)

    @property
    def accelerating(self) -> bool:
        return self.state["onset"] is not pd.NaT

    @property
    def has_failure_window(self) -> bool:
        return self.state["failure_estimate"] is not pd.NaT

    @property
    def imminent(self) -> bool:
        """Whether the estimated time of failure has come."""
        return self.state["imminent"]

    @property
    def jumped(self) -> bool:
        """Whether a slip stands, or an estimated offset that may hold one."""
        return bool(self.state["slip_mm"] or self.state["offset_mm"])

    @property
    def judged(self) -> bool:
        """Whether the level rests on rules and on healthy readings."""
        return self.health == health.OK and self.level not in (NOT_SET, UNKNOWN)

    @property
    def needs_attention(self) -> bool:
        faulty = self.health not in (health.OK, health.RELOCATED)
        moving = self.accelerating or self.jumped or bool(self.advisories)
        return LEVELS.index(self.level) > LEVELS.index(GREEN) or moving or faulty

    @property
    def urgency(self) -> tuple[float, ...]:
        return (
            LEVELS.index(self.level) if self.level in ALARMS else 0,
            self.has_failure_window,
            self.accelerating,
            self.jumped,
            max((LEVELS.index(advisory.level) for advisory in self.advisories), default=0),
            self.needs_attention,
            self.state["velocity"] if self.state["velocity"] >= 0 else -1,
        )

    def to_dict(self) -> dict[str, Any]:
        """The station's entry in status.json."""
        state = self.state
        facts = {
            "station": self.station,
            "level": self.level,
            "health": self.health,
            "reason": " ".join(self.reasons),
            "action": " ".join(self.actions),
            "last_reading": state["last_reading"],
            "age_hours": state["age_days"] * 24,
            "velocity_window_hours": state["window_days"] * 24,
            **{name: state[name] for name in MEASURES + FAILURE},
            "failure_imminent": self.imminent,
            "failure_withheld": state["withheld"] or None,
            "slip_mm": state["slip_mm"] or None,
            "offset_mm": state["offset_mm"] or None,
        }
        advisories = [{key: _plain(value) for key, value in vars(each).items()} for each in self.advisories]
        return {key: _plain(value) for key, value in facts.items()} | {"advisories": advisories}


@dataclass(frozen=True, eq=False)
class SiteStatus:
    """A site at one time. `stations` are worst first."""

    timeline: Timeline
    as_of: pd.Timestamp
    """In UTC. On a site whose readings are dates, the end of a day is shown as its date."""
    stations: list[StationStatus]

    def __post_init__(self) -> None:
        self.stations.sort(key=lambda station: station.urgency, reverse=True)

    @property
    def site(self) -> Site:
        """The site as it was known at the time."""
        return self.timeline.site

    @property
    def settings(self) -> WarningSettings:
        return self.timeline.settings

    @cached_property
    def clock(self) -> Clock:
        """Shows times as this site's reports do."""
        return Clock.of(self.site)

    @property
    def judged(self) -> bool:
        """Whether at least half of the stations are judged, and no unread file may hide more."""
        verdicts = [each.judged for each in self.stations if each.health != health.RELOCATED]
        return 2 * sum(verdicts) >= max(len(verdicts), 1) and not any(f.hides_stations for f in self.site.faults)

    @property
    def level(self) -> str:
        """That of the worst station; but unknown, not green, unless the site is `judged`."""
        worst = max((station.level for station in self.stations), key=LEVELS.index)
        return UNKNOWN if worst == GREEN and not self.judged else worst

    @property
    def notes(self) -> list[str]:
        """What a reader must know of the site as a whole."""
        site, notes = self.site, file_notes(self.site, self.settings)
        silent = all(each.health in (health.STALE, health.NO_DATA, health.RELOCATED) for each in self.stations)
        if silent and (last := self.newest_reading) is not pd.NaT:
            notes.append(
                f"The newest reading, {self.clock(last)}, is {duration((self.as_of - last) / DAY)} "
                f"old, so every station is stale. To see the site as it stood then, pass --as-of {iso_utc(last)}."
            )
        if any(each.health == health.NO_REFERENCE for each in self.stations):
            names = ", ".join(site.references)
            notes.append(f"The reference {names} is silent, so the newest readings are not corrected by it.")
        if site.postdated:
            notes.append(
                f"Readings stamped later than now were left out ({site.postdated:,}), so this may not be the "
                "newest movement. Check the timezone in the site file, and the logger's clock."
            )
        if not self.settings.rules:
            notes.append("The site file has no [[warnings.rules]], so no level is set.")
        elif 2 * (bare := sum(not each.rules and each.health == health.OK for each in self.stations)) > len(
            self.stations
        ):
            notes.append(f"No rule covers {bare} of the {len(self.stations)} stations, so the site cannot be green.")
        return notes

    @cached_property
    def newest_reading(self) -> pd.Timestamp:
        """When the newest reading of any station was taken; NaT if there is none."""
        times = self.timeline.readings.times
        return pd.Timestamp(times.max()) if len(times) else pd.NaT

    def with_forecast(self, table: pd.DataFrame | None = None, foreseeing: Site | None = None) -> SiteStatus:
        """The same status, with advisories from the covariates' plans and forecasts, and from any `table`.

        That has the columns of forecast.csv. `foreseeing` is the site with other plans, as under a scenario.
        """
        site = foreseeing or self.site
        found: dict[str, list[Advisory]] = {}
        if table is not None and self.settings.rules:
            sound = {each.station for each in self.stations if each.health in (health.OK, health.SPARSE)}
            table = table[table["station"].isin(sound)]
            paths = table.pivot(index=["station", "time"], columns="component", values="forecast")
            for history in self.timeline.batches():
                found |= advise(history, paths, self.as_of, site)
        shared = advise_on_covariates(site, self.settings.rules, self.as_of)

        def advised(each: StationStatus) -> StationStatus:
            own = [advisory for rule, advisory in shared if rule in each.rules and each.health != health.RELOCATED]
            every = highest_first([*found.get(each.station, ()), *own])
            higher = tuple(a for a in every if LEVELS.index(a.level) > LEVELS.index(each.level))
            return each if higher == each.advisories else replace(each, advisories=higher)

        return replace(self, stations=[advised(each) for each in self.stations])

    def to_dict(self) -> dict[str, Any]:
        """The content of status.json."""
        return {
            "format": STATUS_FORMAT,
            "site": self.site.name,
            "simulated": self.site.simulated,
            "as_of": _plain(self.as_of),
            "timezone": self.site.timezone,
            "level": self.level,
            "notes": self.notes,
            "stations": [station.to_dict() for station in self.stations],
        }


def assess(site: Site, as_of: pd.Timestamp | str | None = None, *, timezone: str = "UTC") -> SiteStatus:
    """How a site stands at one time, from the readings known by then.

    Parameters
    ----------
    site
        The site, with its rules in `warning_settings`.
    as_of
        The time; by default now.
    timezone
        The zone of `as_of`, if it names none.

    Examples
    --------
    >>> from slopeplug import simulate_site
    >>> site = simulate_site(seed=0, stations=3, failure=True)
    >>> worst = assess(site, as_of=site.times[-1]).stations[0]
    >>> worst.station, worst.level, worst.health, worst.accelerating
    ('SIM01', 'not set', 'ok', True)
    """
    instant = site.instant(as_of or "now", timezone)
    if len(known := site.observations.known) and instant < known.min():
        raise SiteError(
            f"{site.name} has no reading by {instant} UTC. Its first is at {pd.Timestamp(known.min())} UTC."
        )
    timeline = Timeline(site.known_by(instant))
    states = timeline.at(np.array([instant], "datetime64[us]"), list(COLUMNS))
    table = pd.DataFrame({name: values[:, 0] for name, values in states.columns.items()})
    for name, words in (("level", LEVELS), ("health", health.HEALTH), ("withheld", WITHHELD)):
        table[name] = np.array(words, object)[table[name]]
    rules, clock, stations = timeline.settings.rules, Clock.of(site), []
    for number, (name, state) in enumerate(zip(timeline.readings.stations, table.to_dict("records"), strict=True)):
        own = [each for each in zip(rules, states.rules, timeline.covered, strict=True) if each[2][number]]
        actions = (rule.action for rule, now, _ in own if now.active[number, 0] and rule.level == state["level"])
        stations.append(
            StationStatus(
                station=name,
                level=state["level"],
                health=state["health"],
                reasons=explain(timeline, states, number, state, clock),
                state=state,
                actions=list(dict.fromkeys(filter(None, actions))),
                rules=tuple(rule for rule, _, _ in own),
            )
        )
    stations += [
        StationStatus.absent(name, UNKNOWN, why) for name, why in timeline.settings.absent_stations(site).items()
    ]
    return SiteStatus(timeline, _shown(site, instant), stations)


def _shown(site: Site, instant: pd.Timestamp) -> pd.Timestamp:
    local = instant.tz_localize("UTC").tz_convert(site.timezone).tz_localize(None)
    day_ends = local.ceil("s") == local.ceil("D") != local
    return local.normalize() if site.dated and day_ends else instant.floor("s") if day_ends else instant


def _plain(value: Any) -> Any:
    """As JSON has it: null for what is missing, and times in ISO 8601 UTC."""
    if isinstance(value, float):
        return None if value != value else float(f"{value:.10g}")
    return None if value is pd.NaT else iso_utc(value) if isinstance(value, pd.Timestamp) else value
