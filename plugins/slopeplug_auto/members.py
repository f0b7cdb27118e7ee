"""The members of the blend: the filters' forecast, and three corrections to it, in units of its expected error.

"rest" says no change, unless the filters see movement well beyond that error. The other two learn from the site.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from slopeplug_auto.cases import Cases
from slopeplug_auto.trees import Forest

NAMES = ("rest", "filters", "regression", "boosted")
PLAIN_MOVEMENT = 1.5
RIDGE = 200.0
REWEIGHTINGS = 6
WEIGHT_POWER = 0.5
"""Exponent of the sample weight: weight = error scale ** this, so that a few surges do not dominate the loss."""


class Members(NamedTuple):
    coefficients: np.ndarray
    """(knot, term)"""
    forest: Forest
    fastest: np.ndarray
    """The highest pace that training saw."""

    @classmethod
    def fit(cls, cases: Cases, moved_mm: np.ndarray, knots: np.ndarray, rng: np.random.Generator) -> Members:
        """Learn from the movement that followed each case, (case, knot), at the leads `knots`."""
        weights = case_weights(cases)
        missed = (moved_mm - cases.tracked_mm) / cases.unit_mm
        coefficients = [
            least_absolute(cases.terms[:, at], missed[:, at], weights, RIDGE * np.sqrt(lead) * np.mean(weights**2))
            for at, lead in enumerate(knots)
        ]
        forest = Forest.grow(cases.features, missed * cases.direction[:, None], weights, rng)
        return cls(np.array(coefficients), forest, np.quantile(cases.pace, 0.995, keepdims=True))

    def forecasts_mm(self, cases: Cases, spread: np.ndarray) -> np.ndarray:
        """Each member's movement, (case, lead, member). `spread` carries knots to leads.

        Past the pace that training saw, all give way to the filters: on a site whose surges have always died
        down, the others have learned to expect that, and a failure would be the first exception.
        """
        linear = np.einsum("clt,lt->cl", cases.terms, spread.T @ self.coefficients)
        boosted = self.forest.predict(cases.features) @ spread * cases.direction[:, None]
        tracked = cases.tracked_mm / cases.unit_mm
        rest = -tracked / (1 + (tracked / PLAIN_MOVEMENT) ** 4)
        changes = np.dstack([rest, np.zeros_like(rest), linear, boosted])
        return cases.tracked_mm[..., None] + (familiarity(cases, self.fastest) * cases.unit_mm)[..., None] * changes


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
