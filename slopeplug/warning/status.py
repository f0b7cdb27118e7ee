"""How a site stands at one time: each station's level, health and reasons, worst first."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from slopeplug.errors import SiteError
from slopeplug.site.parsing.headings import station_key
from slopeplug.site.site import Site
from slopeplug.spelling import iso_utc
from slopeplug.warning import health
from slopeplug.warning.advisories import Advisory, advise
from slopeplug.warning.history import FAILURE, GREEN, LEVELS, StationHistory, station_histories
from slopeplug.warning.record import DAY, latest
from slopeplug.warning.settings import ALARMS, Rule, WarningSettings, read_settings
from slopeplug.warning.wording import Clock, duration, finding, subject

STATUS_FORMAT = 1
MEASURES = ["velocity", "velocity_error", "acceleration", "acceleration_error", "tangent_angle", "onset"]


@dataclass(frozen=True, eq=False, kw_only=True)
class StationStatus:
    station: str
    level: str
    health: str
    state: pd.Series
    """The row of `StationHistory.at`."""
    age_days: float
    imminent: bool
    """Whether the estimated time of failure has come."""
    reasons: list[str]
    actions: list[str]
    rules: list[Rule]
    recent: pd.DataFrame
    """The measures of the span worth drawing, which reaches back past any onset."""
    spikes: pd.DatetimeIndex
    advisories: tuple[Advisory, ...] = ()

    @property
    def accelerating(self) -> bool:
        return pd.notna(self.state["onset"])

    @property
    def has_failure_window(self) -> bool:
        return pd.notna(self.state["failure_estimate"])

    @property
    def needs_attention(self) -> bool:
        faulty = self.health not in (health.OK, health.RELOCATED)
        return LEVELS.index(self.level) > LEVELS.index(GREEN) or self.accelerating or faulty or bool(self.advisories)

    @property
    def urgency(self) -> tuple[float, ...]:
        return (
            LEVELS.index(self.level) if self.level in ALARMS else 0,
            self.has_failure_window,
            self.accelerating,
            max((LEVELS.index(advisory.level) for advisory in self.advisories), default=0),
            self.needs_attention,
            np.nan_to_num(self.state["velocity"], nan=-1),
        )

    def to_dict(self) -> dict[str, Any]:
        facts = {
            "station": self.station,
            "level": self.level,
            "health": self.health,
            "reason": " ".join(self.reasons),
            "action": " ".join(self.actions),
            "last_reading": self.state["last_reading"],
            "age_hours": self.age_days * 24,
            "velocity_window_hours": self.state["window_days"] * 24,
            **self.state[MEASURES + FAILURE],
            "failure_imminent": self.imminent,
            "failure_withheld": self.state["withheld"] or None,
        }
        advisories = [{key: _plain(value) for key, value in vars(each).items()} for each in self.advisories]
        return {key: _plain(value) for key, value in facts.items()} | {"advisories": advisories}


@dataclass(frozen=True, eq=False)
class SiteStatus:
    site: Site
    as_of: pd.Timestamp
    settings: WarningSettings
    stations: list[StationStatus]

    def __post_init__(self) -> None:
        self.stations.sort(key=lambda station: station.urgency, reverse=True)

    @property
    def level(self) -> str:
        return max((station.level for station in self.stations), key=LEVELS.index)

    @property
    def notes(self) -> list[str]:
        """What a reader must know of the site as a whole."""
        notes = []
        if all(each.health in (health.STALE, health.NO_DATA, health.RELOCATED) for each in self.stations):
            last = self.site.times[-1]
            notes.append(
                f"The newest reading, {Clock.of(self.site)(last)}, is {duration((self.as_of - last) / DAY)} "
                f"old, so every station is stale. To see the site as it stood then, pass --as-of {iso_utc(last)}."
            )
        if self.site.postdated:
            notes.append(
                f"Readings stamped later than now were left out ({self.site.postdated:,}), so this may not be the "
                "newest movement. Check the timezone in the site file, and the logger's clock."
            )
        if not self.settings.rules:
            notes.append("The site file has no [[warnings.rules]], so no level is set.")
        named = {name for rule in self.settings.rules for name in rule.stations or ()}
        present = set(map(station_key, self.site.stations))
        if absent := sorted(name for name in named if station_key(name) not in present):
            notes.append(f"Rules name stations that have no readings; check the spelling: {', '.join(absent)}.")
        return notes

    def with_forecast(self, table: pd.DataFrame) -> SiteStatus:
        """The same status, with advisories from a table that has the columns of forecast.csv."""
        forecasts = dict(iter(table.groupby("station", observed=True)))
        stations = []
        for each in self.stations:
            if each.station in forecasts and each.health in (health.OK, health.SPARSE):
                higher = [rule for rule in each.rules if LEVELS.index(rule.level) > LEVELS.index(each.level)]
                readings = self.site.readings(each.station)
                found = advise(readings, forecasts[each.station], higher, self.settings, self.as_of)
                each = replace(each, advisories=tuple(found))
            stations.append(each)
        return replace(self, stations=stations)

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


def assess(site: Site, as_of: pd.Timestamp | str | None = None) -> SiteStatus:
    """The status at `as_of` (UTC unless it names a zone; by default now), from the rows up to that time.

    >>> from slopeplug import simulate_site
    >>> site = simulate_site(seed=0, stations=3, failure=True)
    >>> worst = assess(site, as_of=site.times[-1]).stations[0]
    >>> worst.station, worst.level, worst.health, worst.accelerating
    ('SIM01', 'not set', 'ok', True)
    """
    as_of = pd.to_datetime(as_of or "now", utc=True).tz_localize(None).as_unit("us")
    if as_of < site.times[0]:
        raise SiteError(f"{site.name} has no reading by {as_of} UTC. Its first is at {site.times[0]} UTC.")
    if as_of < site.times[-1]:
        site = site.head(site.times.searchsorted(as_of, side="right"))
    stations = [_station_status(site, history, as_of) for history in station_histories(site)]
    return SiteStatus(site, as_of, read_settings(site), stations)


def recent_start(site: Site) -> pd.Timestamp:
    """Where the span that is worth drawing begins."""
    return site.times[-min(len(site.times), max(4 * site.lookback, 8 * site.horizon))]


def _station_status(site: Site, history: StationHistory, as_of: pd.Timestamp) -> StationStatus:
    now = pd.DatetimeIndex([as_of])
    state = history.at(now).iloc[0]
    age_days = np.nan if pd.isna(state["last_reading"]) else (as_of - state["last_reading"]) / DAY
    standing = [t for t in history.traces if t.rule.level == state["level"] and t.active_at(now)[0]]
    reasons = [finding(trace.rule, latest(trace.value, trace.index_at(now))[0]) for trace in standing]
    if state["health"] != health.OK:
        reasons.append(_fault(state["health"], age_days, held=bool(standing)))
    else:
        unjudged = [t for t in history.traces if t.applies_at(now)[0] and not t.judged_at(now)[0]]
        reasons += dict.fromkeys(f"Too few readings for {subject(trace.rule)}." for trace in unjudged)
        if not all(trace.applies_at(now)[0] for trace in history.traces):
            reasons.append("No tangent angle: the steady creep is not yet measured, or is within noise of zero.")
    start = recent_start(site)
    if pd.notna(state["onset"]):
        start = min(start, state["onset"] - (site.times[-1] - state["onset"]) / 3)
    return StationStatus(
        station=history.station,
        level=state["level"],
        health=state["health"],
        state=state,
        age_days=age_days,
        imminent=bool(state["failure_estimate"] <= as_of),
        reasons=reasons or ["No rule is met." if history.traces else "No rule covers this station."],
        actions=list(dict.fromkeys(trace.rule.action for trace in standing if trace.rule.action)),
        rules=[trace.rule for trace in history.traces],
        recent=history.measures.loc[start:].copy(),
        spikes=history.record.times[(history.record.spike_known_at >= 0).any(axis=1)],
    )


def _fault(kind: str, age_days: float, *, held: bool) -> str:
    text = {
        health.RELOCATED: "The instrument was moved, and goes on under another name.",
        health.NO_DATA: "No reading yet.",
        health.STALE: f"No reading for {duration(np.nan_to_num(age_days))}.",
        health.FROZEN: "The instrument repeats one value, which its usual noise rules out.",
        health.SPARSE: "Too few recent readings.",
    }[kind]
    return f"{text} The last level is held." if held else text


def _plain(value: Any) -> Any:
    """As JSON has it: null for what is missing, and times in ISO 8601 UTC."""
    if pd.isna(value):
        return None
    if isinstance(value, pd.Timestamp):
        return iso_utc(value)
    return float(f"{value:.10g}") if isinstance(value, float) else value
