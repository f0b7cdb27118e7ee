"""Each station's movement over the recent span: what the map shows, and what ranks areas that only creep."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from slopeplug.signal.compiling import compiled
from slopeplug.site.readings import Readings
from slopeplug.site.site import Site

MICROSECONDS_A_DAY = 86400e6


class Recent(NamedTuple):
    """Each station's movement over the recent span.

    Arrays are (station, axis), NaN where there are under two readings.
    """

    mm_per_day: np.ndarray
    """The least-squares slope."""
    moved_mm: np.ndarray
    """From the median of the first three readings to that of the last three, so that a spike does not count."""

    @property
    def mean_velocity(self) -> np.ndarray:
        """In mm/day: the slope, with its sign, of a station that has one axis, and otherwise the slopes' norm."""
        others = np.isfinite(self.mm_per_day[:, 1:]).any(axis=1)
        return np.where(others, np.sqrt(np.nansum(self.mm_per_day**2, axis=1)), self.mm_per_day[:, 0])


def recent_start(site: Site) -> pd.Timestamp:
    """The start of the recent span: four lookbacks or eight horizons ago, whichever is longer."""
    return site.times[-min(len(site.times), max(4 * site.lookback, 8 * site.horizon))]


def recent_movement(readings: Readings, start: pd.Timestamp) -> Recent:
    """The movement of every station from `start` on."""
    times = readings.times.astype("datetime64[us]", copy=False).view(np.int64)
    first = int(start.to_datetime64().astype("datetime64[us]").view(np.int64))
    return Recent(*_movement(readings.bounds.astype(np.int64), times, readings.mm, first))


@compiled()
def _movement(bounds: np.ndarray, times: np.ndarray, mm: np.ndarray, start: int) -> tuple[np.ndarray, np.ndarray]:
    slopes, moved = np.full((2, len(bounds) - 1, mm.shape[1]), np.nan)
    values = np.empty(np.diff(bounds).max() if len(bounds) > 1 else 0)
    for station in range(len(slopes)):
        for axis in range(mm.shape[1]):
            count, t, tt, x, tx = 0, 0.0, 0.0, 0.0, 0.0
            for at in range(bounds[station], bounds[station + 1]):
                if times[at] >= start and np.isfinite(mm[at, axis]):
                    values[count], days = mm[at, axis], (times[at] - start) / MICROSECONDS_A_DAY
                    change = values[count] - values[0]
                    count, t, tt, x, tx = count + 1, t + days, tt + days**2, x + change, tx + days * change
            if count > 1:
                slopes[station, axis] = (tx - t * x / count) / (tt - t * t / count)
                moved[station, axis] = values[count - 1] - values[0]
            if count > 5:
                moved[station, axis] = _middle(values, count - 3) - _middle(values, 0)
    return slopes, moved


@compiled(inline="always")
def _middle(values: np.ndarray, first: int) -> float:
    """The median of three values in a row."""
    low, high = min(values[first], values[first + 1]), max(values[first], values[first + 1])
    return max(low, min(high, values[first + 2]))
