"""Trailing slopes and means of a window with no gaps, as matrices that a network can apply."""

from collections.abc import Sequence

import numpy as np


def trailing_filters(length: int, spans: Sequence[int]) -> np.ndarray:
    """Matrices (2, span, time, time) that give the least-squares slope, and the mean, over each trailing span.

    >>> trailing_filters(4, [3])[:, 0, -1] @ [9, 1, 3, 5]
    array([2., 3.])
    """
    age = np.arange(length)[:, None] - np.arange(length)
    inside = (age >= 0) & (age < np.array(spans)[:, None, None])
    means = inside / inside.sum(-1, keepdims=True)
    centred = inside * ((means * age).sum(-1, keepdims=True) - age)
    return np.array([centred / np.square(centred).sum(-1, keepdims=True).clip(0.5), means])
