"""An autoregression fitted within each window, for records that were smoothed or interpolated before they came.

Their last few steps say much about the next, in a way that differs from one processing chain to another.
"""

from __future__ import annotations

import numpy as np

ORDER = 6
FITTED_ROWS = 200
FEWEST_EXAMPLES = 4 * ORDER
RIDGE = 1e-3
"""As a share of a step's own sum of squares."""


def autoregression_mm(paths_mm: np.ndarray, horizon: int) -> np.ndarray:
    """The movement (case, lead) of paths (case, time); NaN after a recent gap, or with too few readings in a row.

    >>> wave = np.sin(np.arange(63) / 2)
    >>> np.allclose(autoregression_mm(wave[None, :60], 3), wave[60:] - wave[59], atol=0.05)
    True
    """
    steps_mm = np.diff(paths_mm[:, -FITTED_ROWS:])
    read = np.isfinite(steps_mm)
    creep_mm = np.where(read, steps_mm, 0).sum(axis=1, keepdims=True) / np.maximum(read.sum(axis=1, keepdims=True), 1)
    steps_mm -= creep_mm
    examples = np.lib.stride_tricks.sliding_window_view(steps_mm, ORDER + 1, axis=1)
    whole = np.isfinite(examples).all(axis=2, keepdims=True)
    examples = np.where(whole, examples, 0)
    gram = examples.swapaxes(1, 2) @ examples
    penalty = (RIDGE * gram[:, :1, :1] + np.finfo(float).eps) * np.eye(ORDER)
    coefficients = np.linalg.solve(gram[:, :-1, :-1] + penalty, gram[:, :-1, -1:])[..., 0]
    coefficients[whole.sum(axis=(1, 2)) < FEWEST_EXAMPLES] = np.nan
    coming_mm = np.hstack([steps_mm[:, -ORDER:], np.empty((len(paths_mm), horizon))])
    largest_mm = np.fmax.reduce(np.abs(steps_mm), axis=1)  # an unstable fit would overflow at a long horizon
    for lead in range(horizon):
        step_mm = (coefficients * coming_mm[:, lead : ORDER + lead]).sum(axis=1)
        coming_mm[:, ORDER + lead] = step_mm.clip(-largest_mm, largest_mm)
    return (coming_mm[:, ORDER:] + creep_mm).cumsum(axis=1)
