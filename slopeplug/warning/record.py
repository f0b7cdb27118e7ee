"""One station's readings, as the warnings see them: in order, without gaps, and with their noise."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from slopeplug.site.site import Site
from slopeplug.site.spikes import trailing_spikes

DAY = pd.Timedelta(days=1)
NEGLIGIBLE_MM = 1e-6
NOISE_MEMORY = 256
INTERVAL_MEMORY = 25
MEDIAN_ABSOLUTE_NORMAL = 0.6745


@dataclass(frozen=True, eq=False)
class Record:
    """Arrays are (reading,) or (reading, component). A spike is known at most two readings after it."""

    times: pd.DatetimeIndex
    raw_mm: np.ndarray
    clean_mm: np.ndarray
    """With spikes mended. A row may be used only from two readings later; until then see `known_mm`."""
    spike_known_at: np.ndarray
    """The reading that showed this one to be a spike, or -1."""

    @classmethod
    def from_readings(cls, readings: pd.DataFrame) -> Record:
        """From a table in mm with gaps. A component missing from a reading keeps its last value."""
        present = readings.dropna(how="all").ffill()
        start = present.bfill().head(1).to_numpy(float)
        raw = np.ascontiguousarray(np.nan_to_num(present.to_numpy(float) - start))
        known_at = trailing_spikes(raw.T).T
        mended = pd.DataFrame(np.where(known_at < 0, raw, np.nan)).interpolate()
        return cls(present.index, raw, np.array(mended, order="C"), np.ascontiguousarray(known_at))

    def __len__(self) -> int:
        return len(self.times)

    @cached_property
    def days(self) -> np.ndarray:
        """Time since the first reading."""
        return np.array((self.times - self.times.min()) / DAY, dtype=float)

    @cached_property
    def interval_days(self) -> np.ndarray:
        """The usual time between readings."""
        return usual_interval_days(self.times)

    @cached_property
    def noise_mm(self) -> np.ndarray:
        """The standard deviation of one reading, from the median miss of the chord through its neighbours.

        Exact hits are left out, so a coarse instrument at rest has the noise of its resolution and not zero.
        """
        share = (np.diff(self.days)[:-1] / (self.days[2:] - self.days[:-2]))[:, None]
        chord = (1 - share) * self.raw_mm[:-2] + share * self.raw_mm[2:]
        miss = np.abs(self.raw_mm[1:-1] - chord) / np.sqrt(1 + share**2 + (1 - share) ** 2)
        typical = pd.DataFrame(miss, range(2, len(self))).apply(
            lambda column: column[column > NEGLIGIBLE_MM].rolling(NOISE_MEMORY, min_periods=1).median()
        )
        noise = typical.reindex(range(len(self))).ffill().to_numpy(float) / MEDIAN_ABSOLUTE_NORMAL
        return np.fmax(noise, NEGLIGIBLE_MM)

    def known_mm(self, reading: np.ndarray, seen_from: np.ndarray) -> np.ndarray:
        """Readings as they were known at later ones: a spike stands until it has been shown to be one."""
        pending = self.spike_known_at[reading] > seen_from[..., None]
        return np.where(pending, self.raw_mm[reading], self.clean_mm[reading])


def step_days(site: Site) -> float:
    """The length of the grid's first step."""
    return (site.times[0] + site.times.freq - site.times[0]) / DAY


def usual_interval_days(times: pd.DatetimeIndex) -> np.ndarray:
    """At each time, the median of the latest intervals. It is NaN at the first."""
    intervals = pd.Series(times).diff() / DAY
    return intervals.rolling(INTERVAL_MEMORY, min_periods=1).quantile(0.5, interpolation="lower").to_numpy()


def latest(values: ArrayLike, index: np.ndarray, missing: object = np.nan) -> np.ndarray:
    """`values[index]` along the first axis, with `missing` where the index is negative: nothing yet."""
    values = np.asarray(values)
    padded = np.concatenate([values, np.full((1, *values.shape[1:]), missing, dtype=values.dtype)])
    return padded[np.maximum(index, -1)]
