"""Series by round, along their first axis: their recent level, their drift, and runs of rounds."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from slopeplug.signal.compiling import compiled
from slopeplug.site.correction.frame import RMS_PER_MEDIAN

SMOOTHING_ROUNDS = 9
FEWEST_NOISE_ROUNDS, NOISE_ROUNDS = 18, 100
SIGMAS = 4.5
MEDIAN_GAIN = 1.5
"""The noise of a median as a multiple of that of a mean, with a margin for the error of the noise itself."""


class Drift(NamedTuple):
    """A noisy series, and how far it has lately moved from its long-term mean."""

    newest: np.ndarray
    median: np.ndarray
    """Of its recent values."""
    jumped: np.ndarray
    """Whether the newest value is too far from that median for noise."""
    mean: np.ndarray
    """The long-term mean of the earlier values."""
    limit: np.ndarray
    """The largest `size` that noise explains."""

    @classmethod
    def of(
        cls,
        series: np.ndarray,
        noise: np.ndarray,
        slow_noise: np.ndarray,
        long_rounds: np.ndarray,
        rounds: int = SMOOTHING_ROUNDS,
    ) -> Drift:
        """`noise` and `slow_noise` are the least that a value and a median of `rounds` have. Its own may be more."""
        series = np.where(np.isnan(series), complex(np.nan, np.nan), series)
        median = recent_median(series, rounds)
        surprise = abs(series - _before(median))
        own_noise = RMS_PER_MEDIAN * np.nan_to_num(recent_median(surprise, NOISE_ROUNDS, FEWEST_NOISE_ROUNDS))
        values = np.isfinite(series).cumsum(axis=0)
        values[rounds:] -= values[:-rounds].copy()
        limit = SIGMAS * np.maximum(slow_noise, MEDIAN_GAIN * own_noise / np.sqrt(np.maximum(values, 1)))
        jumped = abs(series - median) > SIGMAS * np.maximum(noise, own_noise)
        return cls(series, median, jumped, _before(mean_so_far(series, long_rounds)), limit)

    @property
    def level(self) -> np.ndarray:
        """The recent median, or the newest value just after a jump."""
        return np.where(self.jumped, self.newest, self.median)

    @property
    def size(self) -> np.ndarray:
        return self.level - self.mean

    def in_step_with(self, other: Drift) -> Drift:
        """This drift, taken from its newest value wherever the other is. One value is noisier than a median."""
        widening = np.where(other.jumped, np.sqrt(SMOOTHING_ROUNDS) / MEDIAN_GAIN, 1)
        return self._replace(jumped=other.jumped, limit=widening * self.limit)

    def size_as_of(self, newest: np.ndarray) -> np.ndarray:
        """The size by the newest value in the marked rounds, and by the median in the others."""
        return np.where(newest.reshape(-1, *[1] * (self.mean.ndim - 1)), self.newest, self.median) - self.mean


def _before(series: np.ndarray) -> np.ndarray:
    """Each round's value of the round before; the first has its own."""
    return np.concatenate([series[:1], series[:-1]])


def between(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Mark the rounds from each of `starts` up to the next of `ends`."""
    rounds = np.arange(1, len(starts) + 1).reshape(-1, *[1] * (starts.ndim - 1))
    return np.maximum.accumulate(rounds * starts) > np.maximum.accumulate(rounds * ends)


def recent_median(series: np.ndarray, rounds: int, fewest: int = 1) -> np.ndarray:
    """The median of the values that the last so many rounds have; of complex ones, part by part."""
    parts = np.ascontiguousarray(series).reshape(len(series), -1).view(float)
    medians = pd.DataFrame(parts).rolling(rounds, fewest).median().to_numpy()
    return np.ascontiguousarray(medians).view(series.dtype).reshape(series.shape)


def mean_so_far(series: np.ndarray, remembered: np.ndarray) -> np.ndarray:
    """The mean of the values so far, which forgets at the rate of one in `remembered` rounds."""
    columns = np.ascontiguousarray(series, complex).reshape(len(series), -1)
    return _running_means(columns, remembered).reshape(series.shape)


@compiled()
def _running_means(columns: np.ndarray, remembered: np.ndarray) -> np.ndarray:
    means = np.empty_like(columns)
    for column in range(columns.shape[1]):
        mean, count = 0j, 0
        for now in range(len(columns)):
            if not np.isnan(columns[now, column]):
                count += 1
                mean += (columns[now, column] - mean) / min(count, remembered[now])
            means[now, column] = mean if count else np.nan
    return means
