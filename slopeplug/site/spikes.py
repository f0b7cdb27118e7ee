"""Spikes: one or two readings that leave the record, as shown by a later reading that comes back.

With p the last good reading before a run and q the first after it, the run is a spike when

- each of its readings lies beyond both p and q, on one side, so movement in one direction is never a spike;
- each lies more than `NOISE_MULTIPLE` times the noise from the chord through p and q; and
- q is back: its distance from p, at rest or carried on at its last rate, is under `RETURN_SHARE` of that.

The noise is the median distance of a reading from the chord through its neighbours. Stretches that do not
change at all are left out of it, so the noise of a quantised instrument at rest is its own flicker.
"""

from __future__ import annotations

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from slopeplug.threads import in_slices

# Neither is a ratio of small counts, so that rounding cannot tip the verdict on quantised readings.
NOISE_MULTIPLE = 6.93
RETURN_SHARE = 0.473
FEWEST_CHANGES = 8
CELLS_A_TASK = 2**16


def find_spikes(windows: ArrayLike) -> np.ndarray:
    """Mark the spikes of each window, judged from that window alone. Time is the last axis; NaN is a gap.

    >>> readings = np.random.default_rng(0).normal(size=40)
    >>> readings[[10, 39]] += 30  # a spike, and a newest reading that may be a slip
    >>> readings[20:] += 50  # a slip
    >>> np.flatnonzero(find_spikes(readings))
    array([10])
    """
    return _confirmed_at(windows, 0) >= 0


def trailing_spikes(record: ArrayLike, window: int = 96) -> np.ndarray:
    """For each cell, the row at which it became known to be a spike, or -1. Time is the last axis.

    The test is that of `find_spikes`, with the noise of the `window` readings up to the one that comes back.
    No verdict is ever revised: the spikes known at row r are `(0 <= known_at) & (known_at <= r)`.

    >>> readings = np.random.default_rng(0).normal(size=40)
    >>> readings[30:32] += 30
    >>> trailing_spikes(readings)[29:33]
    array([-1, 32, 32, -1])
    """
    return _confirmed_at(record, max(window, FEWEST_CHANGES + 2))


def _confirmed_at(readings: ArrayLike, trailing: int) -> np.ndarray:
    values = np.ascontiguousarray(readings, dtype=np.float64)
    known_at = np.full(values.shape, -1, dtype=np.int64)
    if values.size:
        series, found = (table.reshape(-1, values.shape[-1]) for table in (values, known_at))
        in_slices(lambda rows: _scan(series[rows], trailing, found[rows]), len(series), CELLS_A_TASK // len(series[0]))
    return known_at


@njit(cache=True, nogil=True)
def _scan(series: np.ndarray, trailing: int, known_at: np.ndarray) -> None:
    """Judge every run once its next reading is in. With `trailing` = 0 the noise is the whole series'."""
    length = series.shape[1]
    rows, values = np.empty(length, np.int64), np.empty(length)
    roughness, scratch = np.empty(length), np.empty(length)
    for number in range(len(series)):
        count = 0
        for row in range(length):
            if np.isfinite(series[number, row]):
                rows[count], values[count] = row, series[number, row]
                count += 1
        for at in range(1, count - 1):
            still = values[at - 1] == values[at] == values[at + 1]
            roughness[at] = -1.0 if still else abs(_off_chord(rows, values, at - 1, at, at + 1))
        limit = 0.0 if trailing else NOISE_MULTIPLE * _noise(roughness[1 : max(1, count - 1)], scratch)
        last_return = 0
        for after in range(2, count):
            for before in range(after - 2, max(after - 3, last_return) - 1, -1):
                size = _excursion(rows, values, before, after, limit)
                if size > 0 and (not trailing or _stands_out(size, roughness[max(1, after - trailing + 2) : after])):
                    for at in range(before + 1, after):
                        known_at[number, rows[at]] = rows[after]
                    last_return = after
                    break


@njit(cache=True, inline="always")
def _off_chord(rows: np.ndarray, values: np.ndarray, before: int, at: int, after: int) -> float:
    share = (rows[at] - rows[before]) / (rows[after] - rows[before])
    return (values[at] - values[before]) - share * (values[after] - values[before])


@njit(cache=True, inline="always")
def _excursion(rows: np.ndarray, values: np.ndarray, before: int, after: int, limit: float) -> float:
    """How far the readings between two others went out and back; 0 if they did not, or not past `limit`."""
    first, last = before + 1, after - 1
    size = min(abs(_off_chord(rows, values, before, first, after)), abs(_off_chord(rows, values, before, last, after)))
    if size <= limit:
        return 0.0
    above = min(values[first], values[last]) > max(values[before], values[after])
    below = max(values[first], values[last]) < min(values[before], values[after])
    moved = values[after] - values[before]
    earlier = max(before - 1, 0)
    rate = (values[before] - values[earlier]) / max(rows[before] - rows[earlier], 1)
    missed = min(abs(moved), abs(moved - rate * (rows[after] - rows[before])))
    return size if (above or below) and missed < RETURN_SHARE * size else 0.0


@njit(cache=True)
def _noise(roughness: np.ndarray, scratch: np.ndarray) -> float:
    """The median, or the upper of the middle two, of the roughness where the readings change."""
    count = 0
    for value in roughness:
        if value >= 0:
            scratch[count] = value
            count += 1
    return np.partition(scratch[:count], count // 2)[count // 2] if count >= FEWEST_CHANGES else np.inf


@njit(cache=True)
def _stands_out(size: float, roughness: np.ndarray) -> bool:
    """Whether `size` is over `NOISE_MULTIPLE` times `_noise`, told by counting, which needs no sort."""
    changes = dwarfed = 0
    for at in range(len(roughness)):
        changes += roughness[at] >= 0
        dwarfed += (roughness[at] >= 0) & (NOISE_MULTIPLE * roughness[at] < size)
    return changes >= FEWEST_CHANGES and dwarfed > changes // 2
