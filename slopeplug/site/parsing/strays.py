"""Rows stamped by a clock that was reset, or with a mistyped year."""

from __future__ import annotations

import numpy as np
import pandas as pd

SHORTEST_WRONG_YEAR = np.timedelta64(300, "D")
VOID_INTERVALS = 50
MOST_MISTYPED = 3
ORDERED_SHARE = 0.8


def tomorrow() -> np.datetime64:
    """A time that no true reading has reached, in any zone."""
    return np.datetime64("now", "us") + np.timedelta64(1, "D")


def eras(times: np.ndarray) -> np.ndarray | None:
    """The first time of each stretch of readings that a long void sets apart, or None if there is one stretch."""
    distinct = np.sort(pd.unique(times))
    gaps = np.diff(distinct)
    if len(gaps) < 2:
        return None
    void = (gaps > SHORTEST_WRONG_YEAR) & (gaps / VOID_INTERVALS > np.sort(gaps)[(len(gaps) - 1) // 2])
    return distinct[np.append(True, void)] if void.any() else None


def find_strays(times: np.ndarray, starts: np.ndarray, series: np.ndarray) -> np.ndarray:
    """Mark the rows of an era that lies in the future, or that breaks the order of their station's rows.

    `times` are in the file's order, `starts` is from `eras`, and `series` numbers each row's station.
    """
    era = np.searchsorted(starts, times, side="right") - 1
    stray = (starts > max(tomorrow(), starts[0]))[era]
    stamps = np.bincount(np.searchsorted(starts, pd.unique(times), side="right") - 1)
    few = (stamps <= MOST_MISTYPED) & (stamps < stamps.max())
    for rows in pd.Series(series).groupby(series).indices.values():
        rows = rows[~stray[rows]]
        steps = np.sign(np.diff(times[rows]).astype(np.int64))
        if max((steps > 0).sum(), (steps < 0).sum()) < ORDERED_SHARE * np.count_nonzero(steps) - 1:
            continue
        rows = rows[:: -1 if steps.sum() < 0 else 1]
        ahead = few[era[rows]] & (era[rows] > np.minimum.accumulate(era[rows][::-1])[::-1])
        stray[rows[ahead]] = True
        rows = rows[~ahead]
        stray[rows] = era[rows] < np.maximum.accumulate(era[rows])
    return stray
