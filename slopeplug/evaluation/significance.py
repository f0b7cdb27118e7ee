"""Whether one model's errors really are smaller than another's."""

from __future__ import annotations

import numpy as np
from scipy import fft, stats

FEWEST_TERMS = 2


def paired_p_value(differences: np.ndarray, horizon: int) -> float:
    """A two-sided Diebold-Mariano test that the loss differences, one an origin, have mean zero.

    Neighbouring origins share most of their horizon, so their differences are far from independent. The variance
    of the mean comes from the lowest few cosine terms alone, those slower than four horizons a cycle, and the
    statistic is then Student's t with one degree of freedom a term. NaN if the test span is too short for two.

    Parameters
    ----------
    differences
        One model's loss less the other's at each origin, in order of time.
    horizon
        In steps.

    Returns
    -------
    float
        The p-value.
    """
    count = len(differences)
    terms = int(min(count / (2 * horizon), 0.4 * count ** (2 / 3)))
    if terms < FEWEST_TERMS:
        return np.nan
    if not differences.any():
        return 1.0
    variance = np.mean(fft.dct(differences, norm="ortho")[1 : terms + 1] ** 2) / count
    with np.errstate(divide="ignore"):
        return float(2 * stats.t.sf(abs(differences.mean()) / np.sqrt(variance), terms))
