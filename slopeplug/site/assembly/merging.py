"""Joining rows from any number of files into one series in order of time, with each stamp once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from slopeplug.site.faults import LoadLog
from slopeplug.site.sources import Source

SeriesKey = tuple[str, int, str]
"""What the columns of one series share, in any file: its name, its instrument's turn, and its axis."""


@dataclass(frozen=True, eq=False)
class Batch(ABC):
    """One file's readings of one series."""

    times: np.ndarray
    known: np.ndarray
    """The same as `times`, except for a date."""
    values: np.ndarray
    """(time, column)"""
    lines: np.ndarray
    file: str
    source: Source
    zone: str
    repeats: str
    coded: np.ndarray | None = field(default=None, kw_only=True)
    """Marks the `values` that are codes for no reading, unless they prove to continue their series."""

    @property
    @abstractmethod
    def series(self) -> Sequence[SeriesKey]:
        """By column, the series that it is part of."""

    @property
    def may_rest(self) -> bool:
        """Whether a code that is repeated can still be a reading."""
        return True

    @property
    def dated(self) -> np.ndarray:
        return self.known != self.times

    def where(self, row: int | np.integer) -> str:
        return f"{self.file}, line {self.lines[row]}"

    def part(self, kept: np.ndarray) -> Self:
        """The rows that a mask marks."""
        return self if kept.all() else self.take(np.flatnonzero(kept))

    def take(self, rows: np.ndarray | slice, **changes: Any) -> Self:
        """The rows at these positions, with any other fields changed."""
        return replace(
            self,
            times=self.times[rows],
            known=self.known[rows],
            values=self.values[rows] if isinstance(rows, slice) else self.values.take(rows, axis=0),
            lines=self.lines[rows],
            coded=None if self.coded is None else self.coded[rows],
            **changes,
        )

    @property
    def sure_values(self) -> np.ndarray:
        return self.values if self.coded is None else np.where(self.coded, np.nan, self.values)

    def coded_in(self, column: int) -> np.ndarray:
        return np.zeros(len(self.times), bool) if self.coded is None else self.coded[:, column]

    def without_codes(self) -> Self:
        """The batch with gaps for its `coded` cells, and without the rows that this empties. It takes over `values`."""
        if self.coded is None:
            return self
        self.values[self.coded] = np.nan
        return replace(self, coded=None).part(np.asarray(np.isfinite(self.values).any(axis=1)))


def merge(
    batches: Sequence[Batch], name: str, log: LoadLog, stations: Sequence[str] = ()
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Times, known times and values. Rows that repeat one another count once; `repeats` decides for those that differ.

    Where it refuses them, the first stands and the others are a fault of these `stations`.
    """
    parts = [(batch.times, batch.known, batch.values) for batch in batches]
    times, known, values = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    if (times[1:] > times[:-1]).all():
        return times, known, values
    order = np.argsort(times, kind="stable")
    times, known, values = times[order], known[order], values[order]
    new = np.append(True, times[1:] != times[:-1])
    if new.all():
        return times, known, values
    groups = pd.DataFrame(values).groupby(times)
    times, known = times[new], np.maximum.reduceat(known, np.flatnonzero(new))
    repeats = batches[-1].repeats
    if repeats != "refuse":
        return times, known, groups.agg(repeats).to_numpy()
    differ = ~np.isclose(groups.min(), groups.max(), rtol=1e-13, atol=1e-9, equal_nan=True).all(axis=1)
    if differ.any():
        first = differ.argmax()
        places = [batch.where(row) for batch in batches for row in np.flatnonzero(batch.times == times[first])[:3]]
        log.fault(
            f"{name} has different readings for {pd.Timestamp(times[first])} UTC: {' and '.join(places[:3])}. "
            "If they are of different stations or zones, say so with station_column, keep or timezone. "
            'If one corrects the other, give the source repeats = "last".'
            + f" The same goes for {differ.sum() - 1:,} more times."
            * bool(differ.sum() > 1),
            stations,
            since=known[first],
        )
    return times, known, groups.first().to_numpy()
