"""The `[warnings]` table of a site file: the trigger action response plan, and data health."""

from __future__ import annotations

import math
import re
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PrivateAttr, ValidationError, model_validator

from slopeplug.errors import SiteError
from slopeplug.site.keys import Listed, Time
from slopeplug.site.parsing.clock import Moment
from slopeplug.site.parsing.headings import station_key
from slopeplug.site.parsing.quantities import mm_per_amount
from slopeplug.site.site import Site
from slopeplug.spelling import listed
from slopeplug.warning.readings.record import step_days
from slopeplug.warning.triggers.absent import absent_stations

ALARMS = ("yellow", "orange", "red")
EXIT_SHARE = 0.8
DAYS_IN = {"s": 1 / 86400, "min": 1 / 1440, "h": 1 / 24, "d": 1.0, "w": 7.0}
UNITS: dict[str, dict[str, float]] = {
    # What one of each unit is in millimetres and days. A quantity's first unit is its default.
    "displacement": {"mm": 1},
    "velocity": {"mm/day": 1, "mm/h": 24, "mm/min": 1440},
    "acceleration": {"mm/day2": 1, "mm/h2": 24**2},
    "tangent_angle": {"degrees": 1},
    "time_to_failure": {"h": 1 / 24, "min": 1 / 1440, "days": 1},
    "onset": {"": 1},
    "lost": {"mm/day": 1, "mm/h": 24, "mm/min": 1440},
    "sustained_velocity": {"mm/day": 1, "mm/h": 24, "mm/min": 1440},
    "total": {"": 1, "mm": 1, "cm": 10, "in": 25.4},
    "value": {"": 1},
    "rate": {"per day": 1, "per h": 24},
}
NEEDS_WINDOW = ("velocity", "acceleration", "tangent_angle", "sustained_velocity", "total", "rate")
OF_COVARIATES = ("total", "value", "rate")
SIGNED = ("value", "rate")


def length_days(text: object) -> float:
    """A time such as "24h", in days. A bare number is refused, and so is "m", which may be minutes or months."""
    spelled = r"(\d+\.?\d*) *(s(?:ec(?:ond)?s?)?|min(?:ute)?s?|h(?:rs?|ours?)?|d(?:ays?)?|w(?:eeks?)?)"
    match = re.fullmatch(spelled, str(text).strip().lower())
    if not match or not float(match[1]):
        raise ValueError(f'{text!r} is not a length of time; write it like "30min", "24h" or "7D"')
    return float(match[1]) * DAYS_IN["min" if match[2][0] == "m" else match[2][0]]


def _word(text: object) -> object:
    return re.sub(r"[ -]", "_", text.strip().lower()) if isinstance(text, str) else text


Days = Annotated[float, BeforeValidator(length_days)]
Threshold = Annotated[float, Field(allow_inf_nan=False, strict=True)]
Level = Annotated[Literal["yellow", "orange", "red"], BeforeValidator(_word)]
Quantity = Literal[
    "displacement", "velocity", "acceleration", "tangent_angle", "time_to_failure", "onset", "lost",
    "sustained_velocity", "total", "value", "rate",
]  # fmt: skip


class Condition(BaseModel):
    """A quantity and its threshold: set by k of the last n readings at `enter`, and cleared by k short of `exit`."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    quantity: Annotated[Quantity, BeforeValidator(_word)]
    """What is [measured](warnings.md#rules)."""
    window_days: Days | None = Field(None, alias="window")
    """A number with `s`, `min`, `h`, `D` or `w`; at least one grid step, or two for `acceleration`."""
    enter: Threshold = math.nan
    """The rule is set at this value or beyond. Required, except for `onset`."""
    exit: Threshold = math.nan
    """It clears short of this value. By default 0.8 times `enter`; for a time, 1.25 times; for an angle, 0.8 times its
    tangent; for a `value`, `enter` itself."""
    unit: str = ""
    """Of `enter` and `exit`. By default, the quantity's first."""
    persistence: tuple[int, int] = (1, 1)
    """`[k, n]`: setting the rule takes k of the last n readings, and so does clearing it. By default a single
    reading sets it, as [unconfirmed](warnings.md#jumps-and-spikes) if that may be a spike."""
    covariate: str | None = None
    """Of a `total`, `value` or `rate`."""
    when: Annotated[Literal["above", "below"], BeforeValidator(_word)] = "above"
    """Which side of `enter` sets a rule on a `value` or a `rate`. For a negative rate it is `below`."""
    _covariate_unit: str = PrivateAttr("")

    @property
    def shown_unit(self) -> str:
        """The unit of the thresholds in words, with the covariate's own where they are in that."""
        if self.quantity == "total" and not self.unit:
            return self._covariate_unit or "in the file's unit"
        return f"{self._covariate_unit} {self.unit}".strip() if self.quantity in SIGNED else self.unit

    @property
    def scale(self) -> float:
        """Multiplies a threshold into millimetres and days."""
        return UNITS[self.quantity][self.unit]

    @property
    def sense(self) -> int:
        """1 where more is worse, -1 where less is."""
        return -1 if self.when == "below" else 1

    @model_validator(mode="after")
    def _complete(self) -> Self:
        units, given = UNITS[self.quantity], set(self.model_fields_set)
        self.unit = self.unit or next(iter(units))
        if self.unit not in units:
            raise ValueError(f"the unit of {self.quantity} must be {' or '.join(filter(None, units)) or 'left out'}")
        if self.window_days is None and self.quantity in NEEDS_WINDOW:
            raise ValueError(f'a {self.quantity} rule needs a window, such as window = "24h"')
        if self.window_days is not None and self.quantity not in (*NEEDS_WINDOW, "displacement"):
            raise ValueError(f"{self.quantity} takes no window; remove it")
        if (self.covariate is None) == (self.quantity in OF_COVARIATES):
            raise ValueError('a total, value or rate and its covariate, such as covariate = "rain", go together')
        if not 1 <= self.persistence[0] <= self.persistence[1]:
            raise ValueError("persistence is [k, n], for k of the last n readings, with 1 <= k <= n")
        if self.quantity == "lost" and given & {"exit", "persistence"}:
            raise ValueError("a lost station has no readings to persist or clear; remove exit and persistence")
        if "when" in given and self.quantity not in SIGNED:
            raise ValueError("only a value or a rate can be watched from above or below; remove when")
        if "when" not in given and (self.quantity == "time_to_failure" or (self.quantity == "rate" and self.enter < 0)):
            self.when = "below"
        self._complete_thresholds(given)
        return self

    def _complete_thresholds(self, given: set[str]) -> None:
        if self.quantity == "onset":
            if given & {"enter", "exit"}:
                raise ValueError("an onset rule has no thresholds; remove enter and exit")
            self.enter = self.exit = 1.0
        if math.isnan(self.enter):
            raise ValueError("enter, the threshold that sets the rule, is missing")
        if self.quantity not in SIGNED and (self.enter <= 0 or self.exit <= 0):
            raise ValueError("enter and exit must be greater than 0")
        if self.quantity == "rate" and self.sense * self.enter < 0:
            raise ValueError("a fall is a negative rate: give enter its sign, and remove when")
        if self.quantity == "tangent_angle" and self.enter >= 90:
            raise ValueError("a tangent angle is always below 90 degrees; lower enter")
        if math.isnan(self.exit) and self.quantity == "tangent_angle":
            self.exit = math.degrees(math.atan(EXIT_SHARE * math.tan(math.radians(self.enter))))
        elif math.isnan(self.exit):
            # A value has no natural zero: four fifths of a reservoir's level would never be reached.
            self.exit = self.enter * {"value": 1.0, "time_to_failure": 1 / EXIT_SHARE}.get(self.quantity, EXIT_SHARE)
        if self.sense * (self.enter - self.exit) < 0:
            raise ValueError(f"exit must not be {self.when} enter")


class Rule(Condition):
    """One trigger: a condition, any more that must hold with it, and the level and action that follow."""

    level: Level
    """The level that it sets."""
    action: str = ""
    """Shown while the rule sets the station's level."""
    also: Annotated[tuple[Condition, ...], Listed] = Field((), alias="and")
    """Further conditions that must hold too, each with its own quantity, window, thresholds and persistence."""
    stations: tuple[str, ...] | None = Field(None, min_length=1)
    """The stations that it covers; by default, all. A name that no file has is an error: `check` refuses it, and
    `forecast` shows it as `unknown`."""
    sector: str | None = None
    """In place of `stations`: a name from `[sectors]`."""
    at_least: int = Field(1, ge=1, strict=True)
    """How many of its stations must meet the rule before any of them takes the level."""

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return (self, *self.also)

    def covers(self, stations: pd.Index) -> np.ndarray:
        """Whether the rule is for each station. A name that none has exactly matches in any letter case."""
        if self.stations is None:
            return np.ones(len(stations), bool)
        covered, others = (
            stations.isin(self.stations),
            [station_key(name) for name in self.stations if name not in stations],
        )
        return covered | stations.map(station_key).isin(others) if others else covered


class WarningSettings(BaseModel):
    """The settings of the warnings."""

    model_config = ConfigDict(extra="forbid")

    rules: tuple[Rule, ...] = ()
    """Tables of the trigger action response plan."""
    velocity_window_days: Days | None = Field(None, alias="velocity_window")
    """The window of the reported velocity. By default 24 usual intervals for hourly or faster readings; otherwise 7,
    kept between a day and a week; for sparser ones 4, but at most a month or one interval."""
    stale_after_days: Days | None = Field(None, alias="stale_after")
    """The age at which a station is stale. By default 3 usual intervals, and at least a minute."""
    steady_creep: tuple[Time, Time] | None = None
    """`["2024-01-01", "2024-02-15"]`: the span whose velocity is v0 in the tangent angle."""

    def absent_stations(self, site: Site) -> dict[str, tuple[str, list[str]]]:
        """The stations that sectors and rules name and the site lacks: why each is absent, and what may be meant."""
        lists = {f"The sector {sector!r}": names for sector, names in site.sectors.items()}
        lists |= {f"Rule {number}": rule.stations or () for number, rule in enumerate(self.rules, start=1)}
        return absent_stations(site.observations.stations, lists)


def read_settings(site: Site, *, strict: bool = True) -> WarningSettings:
    """The site's warning settings, checked against the site.

    Unless `strict`, a rule may name a station that the site lacks, or a covariate while a file is faulty, so that the
    rest can still be judged.
    """
    try:
        settings = WarningSettings.model_validate(site.warning_settings)
    except ValidationError as error:
        raise SiteError(f"{site.name}: {'; '.join(map(_explain, error.errors()))}.") from None
    if settings.steady_creep:
        start, end = settings.steady_creep[0].first(site.timezone), settings.steady_creep[1].last(site.timezone)
        if start >= end:
            raise SiteError(f"{site.name}: in [warnings], steady_creep must be [start, end], in that order.")
        settings.steady_creep = (Moment(pd.Timestamp(start), False), Moment(pd.Timestamp(end), False))
    for number, rule in enumerate(settings.rules, start=1):
        misfits = (_misfit(each, settings, site, strict) for each in rule.conditions)
        if problem := _place(rule, site) or next(filter(None, misfits), None):
            raise SiteError(f"{site.name}: in [[warnings.rules]] number {number}, {problem}.")
    if strict and (absent := settings.absent_stations(site)):
        raise SiteError(f"{site.name}: {' '.join(why for why, _ in absent.values())}")
    return settings


def _place(rule: Rule, site: Site) -> str | None:
    """Give a rule its sector's stations. Returns what is wrong, if anything is."""
    if rule.sector is not None:
        if rule.stations:
            return "give either sector or stations"
        rule.stations = {station_key(name): tuple(of) for name, of in site.sectors.items()}.get(
            station_key(rule.sector)
        )
        if not rule.stations:
            return f"there is no sector {rule.sector!r}. [sectors] has: {listed(site.sectors) or 'none'}"
    if rule.stations and rule.at_least > (count := len(set(map(station_key, rule.stations)))):
        return f"at_least is {rule.at_least}, but the rule covers only {count}"
    return None


def _misfit(condition: Condition, settings: WarningSettings, site: Site, strict: bool) -> str | None:
    steps, name = 2 if condition.quantity == "acceleration" else 1, condition.covariate
    if condition.window_days is not None and condition.window_days < steps * step_days(site) * (1 - 1e-9):
        return f"the window must be at least {steps} of the site's steps ({site.times.freqstr}) long"
    if condition.quantity == "tangent_angle" and settings.steady_creep is None:
        return "a tangent angle needs steady_creep = [start, end] under [warnings]"
    if name is None or (name not in site.weather and site.faults and not strict):
        return None
    condition._covariate_unit = site.units.get(name, "")
    if condition.quantity != "total":
        known = f"'{name}' is not among the site's covariates ({', '.join(site.weather) or 'none'})"
        return None if name in site.weather else known
    if name not in site.totals:
        return f"'{name}' is not among the site's totals ({', '.join(site.totals) or 'none'})"
    if mm_per_amount(site.units.get(name)):
        condition.unit = condition.unit or "mm"
    elif condition.scale != 1 and site.weather[name].notna().any():
        return f"the unit of '{name}' is not known to be a length. Give its source units = {{ {name} = \"in\" }}, say"
    return None


def _explain(problem: Any) -> str:
    place = list(problem["loc"])
    where = "[warnings]"
    if place[:1] == ["rules"] and len(place) > 1:
        where, place = f"[[warnings.rules]] number {place[1] + 1}", place[2:]
    if place[:1] == ["and"] and len(place) > 1:
        where, place = f"{where}, further condition {place[1] + 1}", place[2:]
    message = "is not a known key" if problem["type"] == "extra_forbidden" else problem["msg"]
    return f"in {where}, {f'{place[0]}: ' if place else ''}{message.removeprefix('Value error, ')}"
