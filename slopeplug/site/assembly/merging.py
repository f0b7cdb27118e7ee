"""Joining rows from any number of files into one series in order of time, with each stamp once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from slopeplug.errors import SiteError
from slopeplug.site.settings import Source


@dataclass(frozen=True, eq=False)
class Batch:
    """One file's readings of one series."""

    times: np.ndarray
    values: np.ndarray
    """(time, column)"""
    lines: np.ndarray
    file: str
    source: Source
    zone: str
    dated: bool

    def where(self, row: int | np.integer) -> str:
        return f"{self.file}, line {self.lines[row]}"


def merge(batches: Sequence[Batch], name: str) -> tuple[np.ndarray, np.ndarray]:
    """Times and values. Rows that repeat one another count once; `repeats` decides for those that differ."""
    times = np.concatenate([batch.times for batch in batches])
    order = np.argsort(times, kind="stable")
    times, values = times[order], np.concatenate([batch.values for batch in batches])[order]
    new = np.append(True, times[1:] != times[:-1])
    if new.all():
        return times, values
    groups = pd.DataFrame(values).groupby(times)
    repeats = batches[-1].source.repeats
    if repeats != "refuse":
        return times[new], groups.agg(repeats).to_numpy()
    differ = ~np.isclose(groups.min(), groups.max(), rtol=1e-13, atol=1e-9, equal_nan=True).all(axis=1)
    if differ.any():
        time = times[new][differ.argmax()]
        places = [batch.where(row) for batch in batches for row in np.flatnonzero(batch.times == time)]
        raise SiteError(
            f"{name} has different readings for {pd.Timestamp(time)} UTC: {' and '.join(places[:3])}. "
            "If they are of different stations or zones, say so with station_column, keep or timezone. "
            'If one corrects the other, give the source repeats = "last".'
        )
    return times[new], groups.first().to_numpy()
