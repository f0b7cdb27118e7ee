"""The outline of a group of stations."""

from __future__ import annotations

import numpy as np


def outline(places: np.ndarray) -> np.ndarray:
    """The corners of the convex hull of (station, 2) places, anticlockwise; or the two ends, if they lie on a line.

    >>> outline(np.array([[0, 0], [2, 0], [1, 0.5], [1, 2]])).tolist()
    [[0.0, 0.0], [2.0, 0.0], [1.0, 2.0]]
    """
    from scipy.spatial import ConvexHull, QhullError

    try:
        return places[ConvexHull(places - places[0]).vertices]
    except QhullError:
        return np.unique(places, axis=0)[[0, -1]]
