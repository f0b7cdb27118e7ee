"""How far each reading of one series misses the chord through its neighbours: the raw material of a noise estimate."""

from __future__ import annotations

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.signal.noise import off_chord


@compiled()
def chord_misses(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The distance of each reading from the straight line through its two neighbours.

    Parameters
    ----------
    times
        Rising, in any unit.
    values
        Readings, without NaN.

    Returns
    -------
    ndarray
        The absolute distance of all but the first and the last, in the unit of `values`.

    Examples
    --------
    >>> chord_misses(np.array([0, 1, 3, 4]), np.array([0.0, 2.0, 3.0, 3.5]))
    array([1., 0.])
    """
    misses = np.empty(max(0, len(values) - 2))
    for at in range(len(misses)):
        misses[at] = abs(off_chord(times, values, at, at + 1, at + 2))
    return misses
