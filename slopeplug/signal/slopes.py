"""Least-squares lines through trailing windows of one series, in time that does not grow with the window."""

from __future__ import annotations

import numpy as np

from slopeplug.signal.compiling import compiled

SLOPE, SETTLED_SLOPE, SPREAD, MIDDLE, VARIANCE = range(5)
"""The rows of `trailing_lines`' result."""


@compiled()
def trailing_lines(
    times: np.ndarray,
    values: np.ndarray,
    spikes: np.ndarray,
    waits: np.ndarray,
    read: np.ndarray,
    first: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fit a line to the readings `first[i]` to i, for each row i that holds a reading.

    Parameters
    ----------
    times, values
        The series, with its spikes mended.
    spikes, waits
        What was taken off each value as a spike, and how many rows later (at most two) that became known.
    read
        Whether each row holds a reading. A row without one keeps the result of the row before.
    first
        Each window's first row.
    out
        Takes the result, (quantity, row), NaN where a window has too few readings.
        `SLOPE` uses the values as they were known at i. `SETTLED_SLOPE` has all spikes mended, and may be used only
        from row i + 2. `SPREAD` is sum((t - mean t)^2), `MIDDLE` is mean t, and `VARIANCE` is about the line.

    Examples
    --------
    >>> times, none, out = np.arange(4.0), np.zeros(4), np.empty((5, 4))
    >>> trailing_lines(times, times**2, none, none.astype("i4"), none == 0, np.array([0, 0, 0, 1]), out)
    >>> out[SLOPE]
    array([nan,  1.,  2.,  4.])
    """
    anchor, low, high = -1, 0, 0
    count = t = tt = x = tx = xx = 0.0
    for last in range(len(times)):
        if not read[last]:
            for quantity in range(len(out)):
                out[quantity, last] = out[quantity, last - 1] if last else np.nan
            continue
        # The sums are about an anchor that stays inside the window, so that no digits are lost.
        if anchor < first[last]:
            anchor, low, high = last, first[last], first[last]
            count = t = tt = x = tx = xx = 0.0
        while high <= last or low != first[last]:
            if high <= last:
                at, sign, high = np.uintp(high), 1.0, high + 1
            elif low < first[last]:
                at, sign, low = np.uintp(low), -1.0, low + 1
            else:
                at, sign, low = np.uintp(low - 1), 1.0, low - 1
            sign *= read[at]
            dt, dx = times[at] - times[anchor], values[at] - values[anchor]
            count, t, tt, x = count + sign, t + sign * dt, tt + sign * dt * dt, x + sign * dx
            tx, xx = tx + sign * dt * dx, xx + sign * dx * dx
        mean_t = t / count
        spread = tt - t * mean_t if count > 1 else np.nan
        moment, seen_x, seen_xx = tx - mean_t * x, x, xx
        out[SLOPE, last] = out[SETTLED_SLOPE, last] = moment / spread
        out[SPREAD, last] = spread
        if waits[last]:
            for pending in range(max(last - 1, low), last + 1):
                if read[pending] and pending + waits[pending] > last:
                    moment += spikes[pending] * (times[pending] - times[anchor] - mean_t)
                    seen_x += spikes[pending]
                    seen_xx += spikes[pending] * (spikes[pending] + 2 * (values[pending] - values[anchor]))
            out[SLOPE, last] = moment / spread
        unexplained = max(seen_xx - seen_x * seen_x / count - moment * out[SLOPE, last], 0.0)
        out[MIDDLE, last] = times[anchor] + mean_t
        out[VARIANCE, last] = unexplained / (count - 2) if count > 2 else np.nan
