"""Rolling medians and quantiles, for use inside other kernels.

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
    slot, at = seen % size, seen
    if seen >= size:
        at, width = 0, size
        while width > 1:
            half = width // 2
            at += half * (window[1, at + half] <= window[0, slot])
            width -= half
    window[0, slot] = value
    last = min(seen, size - 1)
    while at > 0 and window[1, np.uintp(at - 1)] > value:
        window[1, np.uintp(at)] = window[1, np.uintp(at - 1)]
        at -= 1
    while at < last and window[1, np.uintp(at + 1)] < value:
        window[1, np.uintp(at)] = window[1, np.uintp(at + 1)]
        at += 1
    window[1, at] = value
    return seen + 1


@compiled(inline="always")
def quantile(window: np.ndarray, seen: int, share: float) -> float:
    """A quantile of a window that has been given at least one value, interpolated as NumPy does."""
    last = min(seen, window.shape[1]) - 1
    below = int(share * last)
    low, high = window[1, below], window[1, min(below + 1, last)]
    return low + (share * last - below) * (high - low)
