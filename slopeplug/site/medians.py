"""The median of many short series with gaps."""

from __future__ import annotations

import numpy as np


def median_of_numbers(values: np.ndarray) -> np.ndarray:
    """The median of the numbers along the last axis; NaN, with no warning, where there are none."""
    ordered, counts = np.sort(values), np.isfinite(values).sum(axis=-1, keepdims=True)
    return np.take_along_axis(ordered, np.concatenate([(counts - 1) // 2, counts // 2], axis=-1), axis=-1).mean(axis=-1)
