"""Spikes, and jumps in the newest readings: those may be slips or spikes, which only later readings can tell apart."""

from __future__ import annotations

from typing import NamedTuple, Self

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.signal.noise import off_chord
from slopeplug.signal.spikes import TRAILING_READINGS, mark_spikes

DEPARTURE_SIGMAS = 4.0
"""Less than a spike needs, so that whatever is later shown to be a spike was unconfirmed first."""
TREND_READINGS = 4
TREND_MULTIPLE = 2.0
"""The trend explains any change between none and this many times what the last `TREND_READINGS` would give."""


class Jumps(NamedTuple):
    """What is known of jumps at each reading. Both counts are 0, 1 or 2, since a spike lasts up to two readings."""

    unconfirmed: np.ndarray
    """How many readings, up to this one, have left the trend and may yet prove to be a spike."""
    disproved: np.ndarray
    """How many readings, just before this one, it shows to be a spike."""

    @classmethod
    def none(cls, readings: int) -> Self:
        """For a series in which every reading is taken as it is."""
        return cls(*np.zeros((2, readings), np.int8))


def spikes_of(bounds: np.ndarray, days: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For (series, reading) values: each spike's size, and how many readings later it was shown to be one; else 0."""
    waits = np.zeros(values.shape, np.int32)
    mark_spikes(bounds, days, values, TRAILING_READINGS, waits, True)
    return _spike_sizes(days, values, waits), waits


@compiled(inline="always")
def known_mm(mm: np.ndarray, spike_mm: np.ndarray, waits: np.ndarray, at: int, now: int) -> float:
    """One axis' value at a reading, as it was known at a later one: a spike stands until it is shown to be one."""
    return mm[at] + spike_mm[at] if at + waits[at] > now else mm[at]


@compiled()
def find_jumps(
    bounds: np.ndarray,
    days: np.ndarray,
    mended: np.ndarray,
    spike_sizes: np.ndarray,
    spike_waits: np.ndarray,
    noise: np.ndarray,
) -> Jumps:
    """The jumps on any axis of a batch. The last four arrays are (axis, reading), as in a `CleanRecord`."""
    unconfirmed, disproved = np.zeros(len(days), np.int8), np.zeros(len(days), np.int8)
    for axis in range(len(mended)):
        values, spikes, waits = mended[axis], spike_sizes[axis], spike_waits[axis]
        for station in range(len(bounds) - 1):
            start, departed = bounds[station], False
            for at in range(start + 1, bounds[station + 1]):
                if waits[at - 1] == 1:
                    disproved[at] = max(disproved[at], 1 + (waits[at - 2] == 2))
                elif departed:
                    unconfirmed[at] = 2
                previous = known_mm(values, spikes, waits, at - 1, at)
                change, limit = values[at] + spikes[at] - previous, DEPARTURE_SIGMAS * noise[axis, at - 1]
                departed = abs(change) > limit
                if departed and at > start + 1:
                    older = max(at - 1 - TREND_READINGS, start)
                    rate = (previous - known_mm(values, spikes, waits, older, at)) / (days[at - 1] - days[older])
                    most = TREND_MULTIPLE * rate * (days[at] - days[at - 1])
                    departed = not min(most, 0.0) - limit <= change <= max(most, 0.0) + limit
                if departed:
                    unconfirmed[at] = max(unconfirmed[at], 1)
    return Jumps(unconfirmed, disproved)


@compiled()
def _spike_sizes(days: np.ndarray, mm: np.ndarray, waits: np.ndarray) -> np.ndarray:
    """How far each spike lies off the line between the good readings on either side."""
    sizes = np.zeros(mm.shape)
    for axis in range(len(mm)):
        for at in range(len(days)):
            if waits[axis, at]:
                before = at - 1 - (waits[axis, at - 1] > 0)
                sizes[axis, at] = off_chord(days, mm[axis], before, at, at + waits[axis, at])
    return sizes
