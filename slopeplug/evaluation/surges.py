"""Surge against rest: the label by which scores and coverage are reported apart."""

from __future__ import annotations

import numpy as np
import pandas as pd

SURGE_MULTIPLE = 5.0


def surging(readings_mm: np.ndarray, origins: np.ndarray, horizon: int) -> np.ndarray:
    """Whether each (origin, column) is in a surge. It looks ahead, so it may label scores and nothing else.

    A column surges when its net movement, from one horizon before the origin to one after, is over five times
    the usual: the median of that movement over the record, or the median step if that is larger. A running
    median of five readings keeps spikes from counting.

    >>> readings = np.random.default_rng(0).normal(size=(300, 1))
    >>> readings[200:, 0] += np.minimum(np.arange(100), 20) * 10
    >>> surging(readings, np.array([100, 210, 280]), horizon=7).ravel()
    array([False,  True, False])
    """
    rows = np.arange(len(readings_mm))
    labels = np.zeros(readings_mm.shape, bool)
    for column, readings in enumerate(readings_mm.T):
        read = pd.Series(readings).dropna()
        steps_mm = np.abs(np.diff(read))
        if steps_mm.any():
            smooth_mm = read.rolling(5, center=True, min_periods=1).median()
            before, after = (np.interp(rows + shift, read.index, smooth_mm) for shift in (-horizon, horizon))
            moved_mm = np.abs(after - before)
            usual_mm = max(np.median(moved_mm[read.index]), np.median(steps_mm[steps_mm > 0]))
            labels[:, column] = moved_mm > SURGE_MULTIPLE * usual_mm
    return labels[origins]
