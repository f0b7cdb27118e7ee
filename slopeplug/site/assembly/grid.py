"""The grid: regular UTC stamps, each closing the interval since the one before."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

Aggregate = Literal["last", "mean", "median", "sum"]
DAY = np.timedelta64(1, "D")
EPOCH = np.datetime64(0, "us")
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
        """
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

    def __str__(self) -> str:
        return f"{self.count}{self.unit}"


@dataclass(frozen=True)
class Grid:
    """Rows are numbered from `anchor`, which no later reading can move."""

    step: Step
    anchor: np.datetime64

    @classmethod
    def starting(cls, step: Step, first: np.datetime64) -> Grid:
        """Steps under a day count from midnight UTC; longer ones from the first day or month on record."""
        if not step.whole_days:
            return cls(step, EPOCH)
        single = cls(Step(1, step.unit), EPOCH)
        return cls(step, single.stamps(single.rows(first)))

    def rows(self, times: Any) -> Any:
        """The row that holds a time, or each in an array: the first whose stamp is at or after it."""
        if self.step.unit not in ("MS", "ME"):
            return -((self.anchor - times) // self._length)
        months = (times.astype("datetime64[M]") - self.anchor.astype("datetime64[M]")).astype(np.int64)
        rows = months // self.step.count
        return rows + (self.stamps(rows) < times)

    def stamps(self, rows: Any) -> Any:
        """The stamp of a row, or of each in an array."""
        if self.step.unit not in ("MS", "ME"):
            return self.anchor + rows * self._length
        months = self.anchor.astype("datetime64[M]") + rows * self.step.count
        return (months if self.step.unit == "MS" else months + 1 - DAY).astype("datetime64[us]")

    def closing(self, time: np.datetime64) -> pd.Timestamp:
        """The stamp of the row that holds this time."""
        return pd.Timestamp(self.stamps(self.rows(time)))

    def completed(self, time: np.datetime64) -> np.datetime64:
        """The last stamp at or before this time."""
        return np.datetime64(self.stamps(self.rows(time + np.timedelta64(1, "us")) - 1))

    def index(self, rows: range) -> pd.DatetimeIndex:
        first = self.stamps(rows.start)
        return pd.date_range(first, periods=len(rows), freq=str(self.step), name="time", unit="us")

    def place(self, times: np.ndarray, values: np.ndarray, rows: range, how: Aggregate) -> np.ndarray:
        """Put readings (time, column), in order of time, on `rows`. A row without one is NaN."""
        at = self.rows(times) - rows.start
        inside = (at >= 0) & (at < len(rows))
        at, values = at[inside], values[inside]
        if (at[1:] == at[:-1]).any():
            groups = pd.DataFrame(values).groupby(at)
            merged = groups.sum(min_count=1) if how == "sum" else groups.agg(how)
            at, values = merged.index.to_numpy(), merged.to_numpy()
        placed = np.full((len(rows), values.shape[1]), np.nan)
        placed[at] = values
        return placed

    @property
    def _length(self) -> np.timedelta64:
        return pd.Timedelta(self.step.count, self.step.unit).as_unit("us").to_timedelta64()
