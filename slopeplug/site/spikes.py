"""The spikes of readings on a grid. `slopeplug.signal.spikes` defines a spike."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from slopeplug.signal.spikes import FEWEST_CHANGES, TRAILING_READINGS, mark_spikes
from slopeplug.threads import in_slices

CELLS_A_TASK = 2**16


def find_spikes(windows: ArrayLike) -> np.ndarray:
    """Mark the spikes of each window, judged from that window alone.

    Parameters
    ----------
    windows
        Readings in mm. Time is the last axis, and NaN is a gap.

    Returns
    -------
    numpy.ndarray
        True at each spike, in the shape of `windows`.

    Examples
    --------
    >>> readings = np.random.default_rng(0).normal(size=40)
    >>> readings[[10, 39]] += 30  # a spike, and a newest reading that may be a slip
    >>> readings[20:] += 50  # a slip
    >>> np.flatnonzero(find_spikes(readings))
    array([10])
    """
    return _waits(windows, 0) > 0


def trailing_spikes(record: ArrayLike, window: int = TRAILING_READINGS) -> np.ndarray:
    """Find the spikes of a record as they become known. No verdict is ever revised.

    Parameters
    ----------
    record
        Readings in mm. Time is the last axis, and NaN is a gap.
    window
        From how many readings the noise is judged, up to the one that comes back.

    Returns
    -------
    numpy.ndarray
        For each cell, the row at which it became known to be a spike, or -1.

    Examples
    --------
    >>> readings = np.random.default_rng(0).normal(size=40)
    >>> readings[30:32] += 30
    >>> trailing_spikes(readings)[29:33]
    array([-1, 32, 32, -1])
    """
    waits = _waits(record, max(window, FEWEST_CHANGES + 2))
    return np.where(waits > 0, waits + np.arange(waits.shape[-1]), -1)


def _waits(readings: ArrayLike, trailing: int) -> np.ndarray:
    values = np.ascontiguousarray(readings, dtype=np.float64)
    waits = np.zeros(values.shape, dtype=np.int32)
    if values.size:
        length = values.shape[-1]
        series, found = values.reshape(-1, length), waits.reshape(-1, length)
        bounds, times = np.array([0, length]), np.arange(length, dtype=float)

        def mark(rows: slice) -> None:
            mark_spikes(bounds, times, series[rows], trailing, found[rows])

        in_slices(mark, len(series), CELLS_A_TASK // length)
    return waits
