"""The pretrained network, adapted to the site: its forecast, plus the mean of three corrections learned there."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from slopeplug_auto.cases import Cases
from slopeplug_auto.lags import fit_lags
from slopeplug_auto.members import Members, case_weights, familiarity

SHARES = (0.25, 0.5, 0.25)
"""Of the regression, the trees and the lags. Fixed shares did better on new spans than shares that were learned."""
PREFIX = "adapted_"


class Adapted(NamedTuple):
    """The learned corrections to the pretrained network."""

    members: Members
    lag_coefficients: np.ndarray

    @classmethod
    def fit(
        cls,
        cases: Cases,
        moved_mm: np.ndarray,
        lag_terms: np.ndarray,
        lag_missed: np.ndarray,
        knots: np.ndarray,
        rng: np.random.Generator,
    ) -> Adapted:
        """Learn from cases around the network, their movement at the knots, and its errors at every lead."""
        return cls(Members.fit(cases, moved_mm, knots, rng), fit_lags(lag_terms, lag_missed, case_weights(cases)))

    def as_arrays(self) -> dict[str, np.ndarray]:
        return self.members.as_arrays(PREFIX) | {PREFIX + "lags": self.lag_coefficients}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Adapted | None:
        members = Members.from_arrays(arrays, PREFIX)
        return cls(members, arrays[PREFIX + "lags"]) if members else None

    def forecast_mm(self, cases: Cases, spread: np.ndarray, lags_mm: np.ndarray) -> np.ndarray:
        """The movement (case, lead), given the lags' correction. Far past training's pace, it is the network's."""
        linear, boosted = self.members.corrections(cases, spread)
        change_mm = (SHARES[0] * linear + SHARES[1] * boosted) * cases.unit_mm + SHARES[2] * lags_mm
        return cases.base_mm + familiarity(cases, self.members.fastest) * change_mm
