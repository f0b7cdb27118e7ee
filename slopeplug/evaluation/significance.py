"""Whether one model's errors really are smaller than another's."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import fft, stats
from statsmodels.stats.multitest import multipletests

from slopeplug.evaluation.protocol import NAIVE_MODELS

FEWEST_TERMS = 2
SIGNIFICANCE = 0.05
"""A gap counts as more than luck if its corrected p-value is below this."""
BETTER, WORSE, UNPROVEN = "better", "worse", "unproven"


def paired_p_value(differences: np.ndarray, horizon: int, by_seed: Iterable[np.ndarray] = ()) -> float:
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
    by_seed
        For each model whose loss is a mean over seeds, its mean loss with each seed. Their spread adds to the
        variance, with Welch and Satterthwaite's degrees of freedom.

    Returns
    -------
    float
        The p-value of this one pair, with no correction for any others.
    """
    count = len(differences)
    terms = int(min(count / (2 * horizon), 0.4 * count ** (2 / 3)))
    if terms < FEWEST_TERMS:
        return np.nan
    if not differences.any():
        return 1.0
    over_time = np.mean(fft.dct(differences, norm="ortho")[1 : terms + 1] ** 2) / count
    over_seeds = [(np.var(losses, ddof=1) / len(losses), len(losses) - 1) for losses in by_seed if len(losses) > 1]
    variances, freedoms = np.transpose([(over_time, terms), *over_seeds])
    if not (variance := variances.sum()):
        return 0.0
    freedom = 1 / np.sum((variances / variance) ** 2 / freedoms)
    return float(2 * stats.t.sf(abs(differences.mean()) / np.sqrt(variance), freedom))


def corrected(p_values: ArrayLike) -> np.ndarray:
    """The p-values of several tests, corrected for their number by the Holm-Sidak method. NaN is no test, and stays."""
    found = np.array(p_values, float)
    if (tested := np.isfinite(found)).sum() > 1:
        # Plain "holm" gives nearly the same, but runs the garbage collector: a third of a second once torch is loaded.
        with np.errstate(divide="ignore"):
            found[tested] = multipletests(found[tested], method="holm-sidak")[1]
    return found


class PairedTests:
    """The paired tests of a comparison, from each model's absolute error in mm, (seed, origin), by its label."""

    def __init__(self, losses_mm: Mapping[str, np.ndarray], horizon: int) -> None:
        self.horizon = horizon
        self.by_origin = {label: losses.mean(axis=0) for label, losses in losses_mm.items()}
        self.by_seed = {label: losses.mean(axis=1) for label, losses in losses_mm.items()}

    def p_values(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        """Those of the pairs of labels, uncorrected. A model has none against itself."""
        return np.array([np.nan if model == rival else self._p_value(model, rival) for model, rival in pairs])

    def against_references(self) -> pd.DataFrame:
        """By label, the corrected `p_persistence` and `p_drift`, and the `verdict` that rests on them.

        A model is better if it beats both references by more than luck, and worse if it so loses to either.
        """
        table, gains = pd.DataFrame(index=list(self.by_origin)), []
        mean_mm = np.array([losses.mean() for losses in self.by_origin.values()])
        for reference in NAIVE_MODELS:
            table[f"p_{reference}"] = p_values = corrected(self.p_values([(one, reference) for one in table.index]))
            gains.append(np.sign(self.by_origin[reference].mean() - mean_mm) * (p_values < SIGNIFICANCE))
        least_gain = np.min(gains, axis=0)
        table["verdict"] = np.select([least_gain > 0, least_gain < 0], [BETTER, WORSE], UNPROVEN)
        table.loc[list(NAIVE_MODELS), "verdict"] = ""
        return table

    def _p_value(self, model: str, rival: str) -> float:
        differences = self.by_origin[model] - self.by_origin[rival]
        return paired_p_value(differences, self.horizon, (self.by_seed[model], self.by_seed[rival]))
