"""Gaps filled from within one window."""

from __future__ import annotations

import numpy as np

from slopeplug.signal.compiling import compiled


def fill_gaps(windows: np.ndarray) -> np.ndarray:
    """Windows with their gaps interpolated, and their outermost readings held to their ends.

    Parameters
    ----------
    windows
        Values with NaN in gaps. Time is the second axis.

    Returns
    -------
    ndarray
        A filled copy. A window with no reading stays NaN.

    Examples
    --------
    >>> fill_gaps(np.array([[np.nan, 1.0, np.nan, 3.0, np.nan]]))
    array([[1., 1., 2., 3., 3.]])
    """
    filled = np.array(np.moveaxis(windows, 1, -1), float, order="C")
    _fill(filled.reshape(-1, windows.shape[1]))
    return np.moveaxis(filled, -1, 1)


@compiled()
def _fill(series: np.ndarray) -> None:
    for values in series:
        last = -1
        for at in range(len(values)):
            if not np.isnan(values[at]):
                for gap in range(last + 1, at):
                    slope = (values[at] - values[last]) / (at - last)
                    values[gap] = values[at] if last < 0 else slope * (gap - last) + values[last]
                last = at
        for gap in range(last + 1, len(values)):
            values[gap] = values[last]
