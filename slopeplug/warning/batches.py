"""Operations on batches: the rows of many stations in one array, station i having `bounds[i]:bounds[i + 1]`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from slopeplug.signal.compiling import compiled


def spread(bounds: np.ndarray, by_station: np.ndarray) -> np.ndarray:
    """Each station's value at each of its rows."""
    return np.repeat(by_station, np.diff(bounds), axis=-1)


def first_rows(bounds: np.ndarray) -> np.ndarray:
    """At each row, its station's first row."""
    return spread(bounds, bounds[:-1])


def take(values: ArrayLike, rows: np.ndarray, missing: object = np.nan) -> np.ndarray:
    """`values[rows]`, with `missing` where the row is -1.

    >>> take([5.0, 6.0], np.array([1, -1]))
    array([ 6., nan])
    """
    values = np.asarray(values)
    blank = np.array(missing, values.dtype)
    return np.where(rows < 0, blank, values[rows]) if len(values) else np.full(rows.shape, blank)


def distinct(columns: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The first row with each combination of the columns' values, and each row's position among those.

    >>> distinct([np.array([5, 5, 7, 5]), np.array([0.0, np.nan, 0.0, np.nan])])
    (array([0, 1, 2]), array([0, 1, 2, 1]))
    """
    kind: Any = 0
    for values in columns:
        codes, found = pd.factorize(values, use_na_sentinel=False)
        kind = pd.factorize(kind * len(found) + codes)[0]
    return np.unique(kind, return_index=True)[1], kind


def latest_rows(bounds: np.ndarray, times: np.ndarray, instants: np.ndarray) -> np.ndarray:
    """(station, instant): the station's last row whose time is at or before the instant, or -1. Both rise."""
    return _latest_rows(bounds, times.astype("datetime64[us]").view(np.int64), instants.astype("M8[us]").view(np.int64))


@compiled()
def _latest_rows(bounds: np.ndarray, times: np.ndarray, instants: np.ndarray) -> np.ndarray:
    rows = np.empty((len(bounds) - 1, len(instants)), np.int64)
    for station in range(len(rows)):
        after = bounds[station]
        for number, instant in enumerate(instants):
            while after < bounds[station + 1] and times[after] <= instant:
                after += 1
            rows[station, number] = after - 1 if after > bounds[station] else -1
    return rows


@compiled()
def forward_filled(bounds: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(series, row) values, with each NaN replaced by the station's last value before it."""
    filled = values.copy()
    for series in filled:
        for station in range(len(bounds) - 1):
            for at in range(bounds[station] + 1, bounds[station + 1]):
                if np.isnan(series[at]):
                    series[at] = series[at - 1]
    return filled
