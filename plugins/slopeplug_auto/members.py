"""The members of the blend: the filters' forecast, and three corrections to it, in units of its expected error.

"rest" says no change, unless the filters see movement well beyond that error. The other two learn from the site,
and can correct the pretrained network's forecast in the same way.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from slopeplug_auto.cases import Cases
from slopeplug_auto.trees import Forest

NAMES = ("rest", "filters", "regression", "boosted")
ARRAYS = ("coefficients", "questions", "thresholds", "leaves", "fastest")
"""The names under which saved models hold the fields of `Members`."""
PLAIN_MOVEMENT = 1.5
"""In expected errors: the movement of which "rest" keeps half."""
FASTEST_QUANTILE = 0.995
RIDGE = 200.0
REWEIGHTINGS = 6
PRIOR_CASES_A_LEAD = 15.0
"""Neighbouring cases share more of their error under a longer horizon, so a leaf needs more of them."""
WEIGHT_POWER = 0.5
"""Exponent of the sample weight: weight = error scale ** this, so that a few surges do not dominate the loss."""


class Members(NamedTuple):
    """A regression and a forest that correct the base forecast of some cases."""

    coefficients: np.ndarray
    """(knot, term)"""
    forest: Forest
    fastest: np.ndarray
    """The highest pace that training saw, but for a few outliers."""

    @classmethod
    def fit(cls, cases: Cases, moved_mm: np.ndarray, knots: np.ndarray, rng: np.random.Generator) -> Members:
        """Learn from the movement that followed each case, (case, knot), at the leads `knots`."""
        weights = case_weights(cases)
        missed = (moved_mm - cases.base_mm) / cases.unit_mm
        coefficients = [
            least_absolute(_regressors(cases, at), missed[:, at], weights, RIDGE * np.sqrt(lead) * np.mean(weights**2))
            for at, lead in enumerate(knots)
        ]
        onward, prior = missed * cases.direction[:, None], PRIOR_CASES_A_LEAD * (knots[-1] + 1)
        forest = Forest.grow(cases.features, onward, weights, rng, prior_cases=prior)
        return cls(np.array(coefficients), forest, np.quantile(cases.pace, FASTEST_QUANTILE, keepdims=True))

    def as_arrays(self, prefix: str = "") -> dict[str, np.ndarray]:
        arrays = self.coefficients, *self.forest, self.fastest
        return {prefix + name: array for name, array in zip(ARRAYS, arrays, strict=True)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], prefix: str = "") -> Members | None:
        if prefix + ARRAYS[0] not in arrays:
            return None
        coefficients, splits, thresholds, leaves, fastest = (arrays[prefix + name] for name in ARRAYS)
        return cls(coefficients, Forest(splits, thresholds, leaves), fastest)

    def corrections(self, cases: Cases, spread: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The regression's and the trees', in expected errors, (case, lead). `spread` carries knots to leads."""
        count = cases.terms.shape[2]
        plain, noisier, drive = np.split(spread.T @ self.coefficients, [count, 2 * count], axis=1)
        found = cases.terms.swapaxes(0, 1) @ np.dstack([plain, noisier])
        linear = found[..., 0].T + found[..., 1].T * _noisier(cases) + cases.drive @ drive.T
        return linear, self.forest.predict(cases.features) @ spread * cases.direction[:, None]

    def forecasts_mm(self, cases: Cases, spread: np.ndarray) -> np.ndarray:
        """Each member's movement, (case, lead, member). `spread` carries knots to leads.

        Past the pace that training saw, all give way to the filters: on a site whose surges have always died
        down, the others have learned to expect that, and a failure would be the first exception.
        """
        linear, boosted = self.corrections(cases, spread)
        tracked = cases.base_mm / cases.unit_mm
        rest = -tracked / (1 + (tracked / PLAIN_MOVEMENT) ** 4)
        changes = np.dstack([rest, np.zeros_like(rest), linear, boosted])
        return cases.base_mm[..., None] + (familiarity(cases, self.fastest) * cases.unit_mm)[..., None] * changes


def _regressors(cases: Cases, at: int) -> np.ndarray:
    return np.hstack([cases.terms[:, at], cases.terms[:, at] * _noisier(cases), cases.drive])


def _noisier(cases: Cases) -> np.ndarray:
    """(case, 1): from -1 to 1, how much noisier the component is than its station's others."""
    return np.tanh(2 * cases.state[:, :1])


def familiarity(cases: Cases, fastest: np.ndarray) -> np.ndarray:
    """(case, 1): 1 up to the highest pace that training saw, and 0 from twice that."""
    return np.interp(cases.pace, max(fastest[0], 1.0) * np.array([1, 2]), [1, 0])[:, None]


def case_weights(cases: Cases) -> np.ndarray:
    weights = cases.unit_mm[:, -1] ** WEIGHT_POWER
    return weights / weights.mean()


def least_absolute(terms: np.ndarray, targets: np.ndarray, weights: np.ndarray, ridge: float) -> np.ndarray:
    """Approach the least sum(w |y - X c|) + ridge |c|^2 / 2 by a few reweighted least squares. NaN y is left out.

    >>> x = np.linspace(1, 2, 50)[:, None]
    >>> least_absolute(x, 3 * x[:, 0] + 100 * (np.arange(50) % 10 == 0), np.ones(50), 0.0).round(1)
    array([3.])
    """
    read = np.isfinite(targets)
    terms, targets, weights = terms[read].astype(float), targets[read], weights[read]
    coefficients = np.zeros(terms.shape[1])
    for _ in range(REWEIGHTINGS):
        root = np.sqrt(weights / np.maximum(np.abs(targets - terms @ coefficients), 0.1))
        scaled = terms * root[:, None]
        coefficients = np.linalg.solve(scaled.T @ scaled + ridge * np.eye(len(scaled.T)), (targets * root) @ scaled)
    return coefficients
