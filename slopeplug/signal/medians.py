"""Medians and rolling quantiles, most of them for use in kernels. NumPy's own take numba seconds to compile.

A rolling window is a (2, size) array: its values in order of arrival, and the same values sorted.
"""

from __future__ import annotations

import numpy as np

from slopeplug.signal.compiling import compiled


@compiled(inline="always")
def push(window: np.ndarray, seen: int, value: float) -> int:
    """Add a value to a window that has been given `seen` so far, dropping the oldest if it is full. Returns `seen + 1`.

    >>> window, seen = np.empty((2, 3)), 0
    >>> for value in (9.0, 1.0, 5.0, 2.0):
    ...     seen = push(window, seen, value)
    >>> float(quantile(window, seen, 0.5))
    2.0
    """
    size = window.shape[1]
    slot = seen % size
    old = _rank(window, size, window[0, slot]) if seen >= size else seen
    new = _rank(window, min(seen, size), value)
    window[0, slot] = value
    one = np.uintp(1)  # unsigned positions spare the check for negative ones, and let the shifts be vectorised
    if new > old:
        new -= 1
        for at in range(np.uintp(old), np.uintp(new)):
            window[1, at] = window[1, at + one]
    else:
        for moved in range(np.uintp(old - new)):
            window[1, np.uintp(old) - moved] = window[1, np.uintp(old) - moved - one]
    window[1, new] = value
    return seen + 1


@compiled(inline="always")
def _rank(window: np.ndarray, count: int, value: float) -> int:
    """How many of a window's `count` values are less than this one."""
    at, width = 0, count
    while width > 1:
        half = width >> 1
        at += half * (window[1, np.uintp(at + half - 1)] < value)
        width -= half
    return at + (width > 0 and window[1, np.uintp(at)] < value)


@compiled(inline="always")
def quantile(window: np.ndarray, seen: int, share: float) -> float:
    """A quantile of a window that has been given at least one value, interpolated as NumPy does."""
    last = min(seen, window.shape[1]) - 1
    below = int(share * last)
    low, high = window[1, below], window[1, min(below + 1, last)]
    return low + (share * last - below) * (high - low)


@compiled()
def ranked(values: np.ndarray, count: int, rank: int) -> float:
    """The value of this rank, from 0, among the first `count`. They are reordered, with no greater one before it."""
    low, high = 0, count - 1
    while low < high:
        pivot, left, right = values[rank], low, high
        while left <= right:
            while values[left] < pivot:
                left += 1
            while values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right], left, right = values[right], values[left], left + 1, right - 1
        low, high = left if right < rank else low, right if rank < left else high
    return values[rank]


@compiled()
def median(values: np.ndarray, count: int) -> float:
    """The median of the start of an array, for use inside a numba kernel.

    Parameters
    ----------
    values
        Without NaN. They are reordered.
    count
        How many of them count; at least one.

    Returns
    -------
    float
        The median.

    Examples
    --------
    >>> median(np.array([9.0, 1.0, 5.0, 2.0, 70.0]), 4)
    3.5
    """
    lower, upper = values[0], ranked(values, count, count // 2)
    for at in range(count // 2):
        lower = max(lower, values[at]) if at else values[0]
    return upper if count % 2 else (lower + upper) / 2


def median_of_numbers(values: np.ndarray) -> np.ndarray:
    """The median of the numbers along the last axis; NaN, with no warning, where there are none."""
    ordered, counts = np.sort(values), np.isfinite(values).sum(axis=-1, keepdims=True)
    return np.take_along_axis(ordered, np.concatenate([(counts - 1) // 2, counts // 2], axis=-1), axis=-1).mean(axis=-1)
