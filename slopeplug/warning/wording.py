"""Times, durations and rules in words, for the terminal, status.json and the reports."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from slopeplug.site.site import Site
from slopeplug.warning.readings.record import step_days
from slopeplug.warning.triggers.settings import Condition


@dataclass(frozen=True)
class Clock:
    """Shows UTC times in the site's zone, as finely as its grid deserves."""

    zone: str
    pattern: str

    @classmethod
    def of(cls, site: Site) -> Clock:
        """The clock of a site: dates, minutes or seconds."""
        if site.dated or (
            step_days(site) >= 1 and not (site.observations.times.view(np.int64) % (86400 * 10**6)).any()
        ):
            return cls("UTC", "%Y-%m-%d")  # A row that is a date is that date in every zone.
        pattern = "%Y-%m-%d %H:%M:%S" if step_days(site) < 1 / 1440 else "%Y-%m-%d %H:%M"
        return cls(site.timezone, pattern)

    def local(self, times: np.ndarray) -> np.ndarray:
        """UTC times as the site's clocks show them."""
        if self.zone == "UTC":
            return times
        return pd.DatetimeIndex(times, tz="UTC").tz_convert(self.zone).tz_localize(None).to_numpy()

    def __call__(self, time: pd.Timestamp) -> str:
        if pd.isna(time):
            return "\N{EN DASH}"
        return pd.Timestamp(time, tz="UTC").tz_convert(self.zone).strftime(self.pattern)


def duration(days: float) -> str:
    """A length of time in the unit that suits it.

    >>> [duration(days) for days in (0.0005, 0.05, 1, 3.52, 40, 1000)]
    ['43 s', '72 min', '24 h', '3.5 days', '40 days', '2.7 years']
    """
    units = ((2 / 1440, 86400, "s"), (2 / 24, 1440, "min"), (3, 24, "h"), (730, 1, "days"))
    per_day, unit = next(((n, unit) for limit, n, unit in units if days < limit), (1 / 365.25, "years"))
    return f"{round(days * per_day, 1 if days * per_day < 10 else 0):g} {unit}"


def amount(value: float) -> str:
    """About three figures, and never an exponent.

    >>> amount(0.0412), amount(7.04), amount(12345.6)
    ('0.04', '7.0', '12,346')
    """
    return "\N{EN DASH}" if pd.isna(value) else f"{value:,.{2 if abs(value) < 1 else int(abs(value) < 100)}f}"


def pace(mm_per_day: float) -> str:
    """A velocity in mm/day or, if it is slow, in mm/year.

    >>> pace(12.34), pace(-0.05)
    ('12.3 mm/day', '-18.3 mm/year')
    """
    return f"{amount(mm_per_day)} mm/day" if abs(mm_per_day) >= 0.5 else f"{amount(365.25 * mm_per_day)} mm/year"


def subject(condition: Condition) -> str:
    """What a condition watches, such as "velocity over 24 h"."""
    names = {
        "time_to_failure": "time to the earliest failure",
        "onset": "onset of acceleration",
        "lost": "last velocity of a lost station",
        "sustained_velocity": "undecayed velocity after a blast or excavation",
        "rate": f"rate of {condition.covariate}",
    }
    name = names.get(condition.quantity) or condition.covariate or condition.quantity.replace("_", " ")
    return f"{name} over {duration(condition.window_days)}" if condition.window_days else name


def finding(condition: Condition, level: str, value: float) -> str:
    """Why a condition that is set is set."""
    if condition.quantity == "onset":
        return f"Onset of acceleration sets {level}."
    limits = f"{level} at {condition.enter:g}"
    if condition.sense * value < condition.sense * condition.enter:
        limits += f", until {'below' if condition.sense > 0 else 'above'} {condition.exit:.6g}"
    shown = f"{value:.6g}" if condition.quantity == "value" else amount(value)
    now = f"is {shown} {condition.shown_unit}".strip() if abs(value) < float("inf") else "has no new value"
    return f"{sentence(subject(condition))} {now} ({limits})."


def sentence(text: str) -> str:
    """The text with a capital at its start."""
    return text[:1].upper() + text[1:]
