"""Trailing slopes and means of a window with no gaps, as matrices that a network can apply."""

from collections.abc import Sequence

import numpy as np


def trailing_filters(length: int, spans: Sequence[int]) -> np.ndarray:
    """Matrices that give the least-squares slope, and the mean, over trailing spans of a window.

    Parameters
    ----------
    length
        The rows in the window.
    spans
        The rows in each span.

    Returns
    -------
    ndarray
        (2, span, time, time): the slopes per row, and then the means.

    Examples
    --------
    >>> trailing_filters(4, [3])[:, 0, -1] @ [9, 1, 3, 5]
    array([2., 3.])
    """
    age = np.arange(length)[:, None] - np.arange(length)
    inside = (age >= 0) & (age < np.array(spans)[:, None, None])
    means = inside / inside.sum(-1, keepdims=True)
    centred = inside * ((means * age).sum(-1, keepdims=True) - age)
    return np.array([centred / np.square(centred).sum(-1, keepdims=True).clip(0.5), means])
