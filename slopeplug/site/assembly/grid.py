"""The grid: regular UTC stamps, each closing the interval since the one before."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from slopeplug.site.parsing.clock import DAY, EPOCH, INSTANT, day_ends, to_wall

Aggregate = Literal["last", "mean", "median", "sum", "direction"]
LONGEST_JITTER = np.timedelta64(120_000_000, "us")
JITTERS_IN_AN_INTERVAL = 6
STEP_UNITS = {
    "s": "s|secs?|seconds?",
    "min": "mins?|minutes?",
    "h": "h|hrs?|hours?",
    "D": "d|days?",
    "W": "w|weeks?",
    "MS": "(?-i:M|MS)|mo|months?",
    "ME": "(?-i:ME)",
    "Y": "y|years?",
}


@dataclass(frozen=True)
class Step:
    """A whole number of seconds, minutes, hours, days, or months that start (MS) or end (ME) on the stamp."""

    count: int
    unit: str

    @classmethod
    def parse(cls, text: str) -> Step:
        """The step that a text such as "1h" or "2 weeks" names.

        >>> Step.parse("2 weeks"), Step.parse("24h")
        (Step(count=14, unit='D'), Step(count=1, unit='D'))
        """
        for unit, spellings in STEP_UNITS.items():
            if found := re.fullmatch(rf"([1-9]\d{{0,4}})? *(?:{spellings})", text.strip(), re.IGNORECASE):
                count = int(found[1] or 1)
                if unit == "h" and count % 24 == 0:
                    return cls(count // 24, "D")
                return {"W": cls(7 * count, "D"), "Y": cls(12 * count, "MS")}.get(unit, cls(count, unit))
        raise ValueError(f"{text!r} is not a step. Write one such as 1s, 15min, 1h, 1D, 1W or 1month")

    @property
    def whole_days(self) -> bool:
        return self.unit in ("D", "MS", "ME")

    @cached_property
    def length(self) -> np.timedelta64:
        """A month counts as 30 days."""
        count, unit = (30 * self.count, "D") if self.unit in ("MS", "ME") else (self.count, self.unit)
        return pd.Timedelta(count, unit).as_unit("us").to_timedelta64()

    def __str__(self) -> str:
        return f"{self.count}{self.unit}"


@dataclass(frozen=True)
class Grid:
    """Rows are numbered from `anchor`, which no later reading can move."""

    step: Step
    anchor: np.datetime64
    date_zone: str | None = None
    """If the rows are dates, the zone in which they end."""

    @classmethod
    def starting(cls, step: Step, time: np.datetime64, known: np.datetime64, zone: str) -> Grid:
        """The grid of a site whose first reading has this time. Its rows are dates if that is one.

        Steps under a day count from midnight UTC; longer ones from the first day or month on record.
        """
        if not step.whole_days:
            return cls(step, EPOCH)
        single = cls(Step(1, step.unit), EPOCH, zone if known != time else None)
        return cls(step, single.stamps(single.assign(np.array([time]), np.array([known]))[0]), single.date_zone)

    @cached_property
    def jitter(self) -> np.timedelta64:
        """How long after its stamp a row can still take a reading."""
        return min(LONGEST_JITTER, self.step.length // JITTERS_IN_AN_INTERVAL)

    def assign(self, times: np.ndarray, known: np.ndarray) -> np.ndarray:
        """The row of each reading of one series, in order of time. A reading is dated where `known` differs.

        A reading just after a stamp goes to that stamp's row, if the delay is under `jitter` and under a sixth of the
        time since the reading before. From half of `jitter` on, it does so only if the one before is not in that row,
        so that a series which runs near the limit keeps to one side of it. Later readings change nothing.
        """
        at = known
        if self.date_zone:
            dated = known != times
            at = times if dated.all() else np.where(dated, times, to_wall(times, self.date_zone) - DAY)
        rows = self.rows(at)
        delay = at - self.stamps(rows - 1)
        late = delay < self.jitter
        if late.any():
            late[1:] &= delay[1:] * JITTERS_IN_AN_INTERVAL < np.diff(at)
            follows = late & (2 * delay >= self.jitter) & np.append(False, np.diff(rows) == 1)
            rows = rows - late[np.maximum.accumulate(np.where(follows, 0, np.arange(len(rows))))]
        return np.maximum.accumulate(rows)

    def ends(self, rows: np.ndarray) -> np.ndarray:
        """When each row closes, jitter aside: at its stamp, or at the end of its date."""
        return day_ends(self.stamps(rows), self.date_zone) if self.date_zone else self.stamps(rows)

    def rows(self, times: Any) -> Any:
        """The row that holds a time, or each in an array: the first whose stamp is at or after it."""
        if self.step.unit not in ("MS", "ME"):
            return -((self.anchor - times) // self.step.length)
        months = (times.astype("datetime64[M]") - self.anchor.astype("datetime64[M]")).astype(np.int64)
        rows = months // self.step.count
        return rows + (self.stamps(rows) < times)

    def stamps(self, rows: Any) -> Any:
        """The stamp of a row, or of each in an array."""
        if self.step.unit not in ("MS", "ME"):
            return self.anchor + rows * self.step.length
        months = self.anchor.astype("datetime64[M]") + rows * self.step.count
        return (months if self.step.unit == "MS" else months + 1 - DAY).astype("datetime64[us]")

    def completed(self, time: np.datetime64) -> int:
        """The last row whose stamp is at or before this time."""
        return int(self.rows(time + INSTANT) - 1)

    def index(self, rows: range) -> pd.DatetimeIndex:
        first = self.stamps(rows.start)
        return pd.date_range(first, periods=len(rows), freq=str(self.step), name="time", unit="us")


def aggregated(keys: np.ndarray, values: np.ndarray, how: Aggregate) -> tuple[np.ndarray, np.ndarray]:
    """Each of the rising `keys` once, with one row of `values` (reading, column) made from all that share it.

    A "direction" is the mean of angles in degrees.
    """
    if (keys[1:] != keys[:-1]).all():
        return keys, values
    if how == "direction":
        distinct, sines = aggregated(keys, np.sin(np.radians(values)), "mean")
        cosines = aggregated(keys, np.cos(np.radians(values)), "mean")[1]
        degrees = np.degrees(np.arctan2(sines, cosines)).round(9) % 360
        alone = np.unique(keys, return_counts=True)[1] == 1
        return distinct, np.where(alone[:, None], values[keys.searchsorted(distinct)], degrees)
    groups = pd.DataFrame(values).groupby(keys)
    merged = groups.sum(min_count=1) if how == "sum" else groups.agg(how)
    return merged.index.to_numpy(), merged.to_numpy()
