"""Joining rows from any number of files into one series in order of time, with each stamp once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from slopeplug.site.faults import LoadLog
from slopeplug.site.sources import Source


@dataclass(frozen=True, eq=False)
class Batch:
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

    @property
    def dated(self) -> np.ndarray:
        return self.known != self.times

    def where(self, row: int | np.integer) -> str:
        return f"{self.file}, line {self.lines[row]}"

    def part(self, kept: np.ndarray) -> Self:
        if kept.all():
            return self
        return replace(
            self, times=self.times[kept], known=self.known[kept], values=self.values[kept], lines=self.lines[kept]
        )


def merge(
    batches: Sequence[Batch], name: str, log: LoadLog, stations: Sequence[str] = ()
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Times, known times and values. Rows that repeat one another count once; `repeats` decides for those that differ.

    Where it refuses them, the first stands and the others are a fault of these `stations`.
    """
    times, known, values = (
        np.concatenate([getattr(batch, name) for batch in batches]) for name in ("times", "known", "values")
    )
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
