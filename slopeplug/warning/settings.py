"""The `[warnings]` table of a site file: the trigger action response plan, and data health."""

from __future__ import annotations

import difflib
import math
import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from slopeplug.errors import SiteError
from slopeplug.site.parsing.clock import Moment
from slopeplug.site.parsing.headings import station_key
from slopeplug.site.settings import Time
from slopeplug.site.site import Site
from slopeplug.spelling import listed
from slopeplug.warning.record import step_days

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
    "total": {"": 1},
    "onset": {"": 1},
}
NEEDS_WINDOW = ("velocity", "acceleration", "tangent_angle", "total")

EXAMPLE_RULES: dict[str, Any] = {
    "rules": [
        {
            "level": level,
            "quantity": "velocity",
            "window": "24h",
            "enter": enter_mm_per_day,
            "persistence": [3, 4],
            "action": f"Example only: {action}",
        }
        for level, enter_mm_per_day, action in [
            ("yellow", 15, "inspect the crest and benches every shift."),
            ("orange", 24, "call the geotechnical engineer, and restrict access below the wall."),
            ("red", 60, "withdraw people and plant from below the wall."),
        ]
    ]
    + [
        {
            "level": "red",
            "quantity": "time_to_failure",
            "enter": 12,
            "persistence": [3, 4],
            "action": "Example only: withdraw people and plant from below the wall.",
        }
    ]
}
"""Rules for the simulated pit. They suit no real slope: thresholds belong to the site."""


def _days(text: object) -> float:
    """A bare number is refused, and so is "m", which may mean minutes or months."""
    spelled = r"(\d+\.?\d*) *(s(?:ec(?:ond)?s?)?|min(?:ute)?s?|h(?:rs?|ours?)?|d(?:ays?)?|w(?:eeks?)?)"
    match = re.fullmatch(spelled, str(text).strip().lower())
    if not match or not float(match[1]):
        raise ValueError(f'{text!r} is not a length of time; write it like "30min", "24h" or "7D"')
    return float(match[1]) * DAYS_IN["min" if match[2][0] == "m" else match[2][0]]


def _word(text: object) -> object:
    return re.sub(r"[ -]", "_", text.strip().lower()) if isinstance(text, str) else text


Days = Annotated[float, BeforeValidator(_days)]
Threshold = Annotated[float, Field(gt=0, allow_inf_nan=False, strict=True)]
Quantity = Literal["displacement", "velocity", "acceleration", "tangent_angle", "time_to_failure", "total", "onset"]


class Rule(BaseModel):
    """One trigger. It is set by k of the last n readings at `enter`, and cleared by as many short of `exit`."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    level: Annotated[Literal["yellow", "orange", "red"], BeforeValidator(_word)]
    quantity: Annotated[Quantity, BeforeValidator(_word)]
    window_days: Days | None = Field(None, alias="window")
    enter: Threshold = math.nan
    exit: Threshold = math.nan
    unit: str = ""
    persistence: tuple[int, int] = (1, 1)
    action: str = ""
    covariate: str | None = None
    stations: tuple[str, ...] | None = Field(None, min_length=1)

    @property
    def scale(self) -> float:
        """Multiplies a threshold into millimetres and days."""
        return UNITS[self.quantity][self.unit]

    @property
    def sense(self) -> int:
        """1 where more is worse, -1 where less is."""
        return -1 if self.quantity == "time_to_failure" else 1

    def covers(self, stations: Sequence[str]) -> np.ndarray:
        """Whether the rule is for each of these stations."""
        if self.stations is None:
            return np.ones(len(stations), bool)
        named = set(map(station_key, self.stations))
        return np.array([station_key(station) in named for station in stations], bool)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        units = UNITS[self.quantity]
        self.unit = self.unit or next(iter(units))
        if self.unit not in units:
            raise ValueError(f"the unit of {self.quantity} must be {' or '.join(units) or 'left out'}")
        if self.window_days is None and self.quantity in NEEDS_WINDOW:
            raise ValueError(f'a {self.quantity} rule needs a window, such as window = "24h"')
        if self.window_days is not None and self.quantity in ("time_to_failure", "onset"):
            raise ValueError(f"{self.quantity} chooses its own windows; remove window")
        if (self.covariate is None) == (self.quantity == "total"):
            raise ValueError('quantity = "total" and covariate, such as covariate = "rain", go together')
        if not 1 <= self.persistence[0] <= self.persistence[1]:
            raise ValueError("persistence is [k, n], for k of the last n readings, with 1 <= k <= n")
        self._complete_thresholds()
        return self

    def _complete_thresholds(self) -> None:
        if self.quantity == "onset":
            if self.model_fields_set & {"enter", "exit"}:
                raise ValueError("an onset rule has no thresholds; remove enter and exit")
            self.enter = self.exit = 1.0
        if math.isnan(self.enter):
            raise ValueError("enter, the threshold that sets the rule, is missing")
        if self.quantity == "tangent_angle" and self.enter >= 90:
            raise ValueError("a tangent angle is always below 90 degrees; lower enter")
        if math.isnan(self.exit) and self.quantity == "tangent_angle":
            self.exit = math.degrees(math.atan(EXIT_SHARE * math.tan(math.radians(self.enter))))
        elif math.isnan(self.exit):
            self.exit = self.enter * EXIT_SHARE**self.sense
        if self.sense * (self.enter - self.exit) < 0:
            raise ValueError(f"exit must not be {'above' if self.sense > 0 else 'below'} enter")


class WarningSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    rules: tuple[Rule, ...] = ()
    velocity_window_days: Days | None = Field(None, alias="velocity_window")
    stale_after_days: Days | None = Field(None, alias="stale_after")
    steady_creep: tuple[Time, Time] | None = None
    """The span that gives v0 for the tangent angle. `read_settings` turns it into UTC."""

    def absent_stations(self, site: Site) -> dict[str, str]:
        """The stations that rules name and the site lacks, each with a sentence that says so."""
        present = {station_key(name): name for name in site.stations}
        absent: dict[str, str] = {}
        for number, rule in enumerate(self.rules, start=1):
            for name in rule.stations or ():
                if station_key(name) not in present:
                    close = difflib.get_close_matches(station_key(name), present, 1, cutoff=0.5)
                    hint = f"Did you mean {present[close[0]]!r}?" if close else f"There are: {listed(site.stations)}."
                    absent.setdefault(name, f"Rule {number} names the station {name!r}, which no file has. {hint}")
        return absent


def read_settings(site: Site, *, strict: bool = True) -> WarningSettings:
    """The site's warning settings, checked against the site.

    Unless `strict`, a rule may name a station that the site lacks, so that the others can still be judged.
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
        if problem := _misfit(rule, settings, site):
            raise SiteError(f"{site.name}: in [[warnings.rules]] number {number}, {problem}.")
    if strict and (absent := settings.absent_stations(site)):
        raise SiteError(f"{site.name}: {' '.join(absent.values())}")
    return settings


def _misfit(rule: Rule, settings: WarningSettings, site: Site) -> str | None:
    steps = 2 if rule.quantity == "acceleration" else 1
    if rule.window_days is not None and rule.window_days < steps * step_days(site) * (1 - 1e-9):
        return f"the window must be at least {steps} of the site's steps ({site.times.freqstr}) long"
    if rule.quantity == "tangent_angle" and settings.steady_creep is None:
        return "a tangent angle needs steady_creep = [start, end] under [warnings]"
    if rule.covariate is not None and rule.covariate not in site.totals:
        return f"'{rule.covariate}' is not among the site's totals ({', '.join(site.totals) or 'none'})"
    return None


def _explain(problem: Any) -> str:
    place = list(problem["loc"])
    where = "[warnings]"
    if place[:1] == ["rules"] and len(place) > 1:
        where, place = f"[[warnings.rules]] number {place[1] + 1}", place[2:]
    message = "is not a known key" if problem["type"] == "extra_forbidden" else problem["msg"]
    return f"in {where}, {f'{place[0]}: ' if place else ''}{message.removeprefix('Value error, ')}"
