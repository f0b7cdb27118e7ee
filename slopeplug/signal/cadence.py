"""How often an instrument is usually read."""

from __future__ import annotations

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.signal.medians import push

INTERVAL_MEMORY = 9


@compiled()
def cadence(bounds: np.ndarray, times: np.ndarray, read: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At each row, the usual interval between readings so far, and the time since the last one.

    The usual interval is the lower median of the latest `INTERVAL_MEMORY`, so it follows a change of schedule within
    five readings, and no outage moves it.

    Parameters
    ----------
    bounds
        Station i has the rows `bounds[i]:bounds[i + 1]`.
    times
        (row,), in any unit.
    read
        (row,): whether the row holds a reading.

    Returns
    -------
    Two (row,) arrays in the unit of `times`, NaN before the second reading and the first.

    Examples
    --------
    >>> cadence(np.array([0, 5]), np.array([0.0, 1, 2, 9, 10]), np.array([1, 1, 1, 1, 0], bool))
    (array([nan,  1.,  1.,  1.,  1.]), array([0., 0., 0., 0., 1.]))
    """
    usual, age = np.empty(len(times)), np.empty(len(times))
    window = np.empty((2, INTERVAL_MEMORY))
    for station in range(len(bounds) - 1):
        last, interval, seen = np.nan, np.nan, 0
        for at in range(bounds[station], bounds[station + 1]):
            if read[at]:
                if not np.isnan(last):
                    seen = push(window, seen, times[at] - last)
                    interval = window[1, (min(seen, INTERVAL_MEMORY) - 1) // 2]
                last = times[at]
            usual[at], age[at] = interval, times[at] - last
    return usual, age
