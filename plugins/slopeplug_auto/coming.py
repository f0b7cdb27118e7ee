"""Corrections to the blend for what is known to be coming, such as forecast rain or a planned reservoir level.

They are learned from what was known at each origin, so a poor forecast earns little weight. Where nothing is known
of the horizon, the blend stands as it is.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from slopeplug.forecasting import Record, Windows
from slopeplug_auto.blend import STATES, blended_mm, member_weights, state_shares
from slopeplug_auto.cases import Cases
from slopeplug_auto.members import case_weights, least_absolute
from slopeplug_auto.sample import FEWEST_CASES, Sample
from slopeplug_auto.trees import Forest

MEMORIES = np.array([1.0, 3.0, 10.0, 40.0, 120.0])
"""The time constants, in steps, of the fading means by which a variable acts."""
LOG_PRIOR = np.array([2.0, 0.0, 0.0, 0.0])
"""The log of the prior odds on the plain blend, the foreseen response, the regression and the trees."""
RIDGE = 10.0
TREES, PRIOR_CASES = 100, 40.0
SPEED_SHARE = 0.25
"""Rain multiplies a speed, so this share of the forecast movement is added to the unit of a correction."""
LARGEST_OUTPUT = 4.5
"""Of the trees, whose correction is its hyperbolic sine: 45 times the expected error."""
REPEATS = 2
"""A split chooses among a random share of the features. Repeated, those of the horizon are nearly always on offer."""
PREFIX = "coming_"


class Coming(NamedTuple):
    """The learned corrections for coming covariates, and their weights."""

    weights: np.ndarray
    """(state, knot, member)"""
    coefficients: np.ndarray
    splits: np.ndarray
    thresholds: np.ndarray
    leaves: np.ndarray

    def as_arrays(self) -> dict[str, np.ndarray]:
        return {PREFIX + name: array for name, array in self._asdict().items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Coming | None:
        return cls(*(arrays[PREFIX + name] for name in cls._fields)) if PREFIX + "weights" in arrays else None


def known_climate(records: Sequence[Record]) -> np.ndarray:
    """Each known variable's mean, and then its standard deviation."""
    known = pd.DataFrame(np.concatenate([record.known for record in records]))
    return np.array([known.mean().fillna(0), known.std().where(known.std() > 0, 1)], float)


def coming_changes(windows: Windows, leads: np.ndarray, climate: np.ndarray) -> np.ndarray:
    """(case, lead, term): how each known variable's fading means will differ from today's, on average up to each lead.

    The second half of the terms are those means themselves, since a slope answers to a level beyond a threshold.
    They are in units of the variable's spread, and NaN if nothing is known of the horizon. A coming value that is not
    known changes no mean.
    """
    length, columns = windows.readings_mm.shape[1:]
    past, ahead = np.split((windows.known[:, : length + leads[-1]] - climate[0]) / climate[1], [length], axis=1)
    taken = 1 - np.exp(-1 / MEMORIES[:, None])
    now = (taken * (1 - taken) ** np.arange(length)[::-1]) @ np.nan_to_num(past)
    means, changes = now, np.empty((len(past), leads[-1], *now.shape[1:]))
    for lead in range(leads[-1]):
        means = means + taken * np.nan_to_num(ahead[:, lead, None] - means)
        changes[:, lead] = means - now
    changes = changes.cumsum(axis=1)[:, leads - 1] / leads[:, None, None]
    changes = np.concatenate([changes, changes + now[:, None]], axis=2) * np.tile(np.sqrt(MEMORIES), 2)[:, None]
    changes[~np.isfinite(ahead).any(axis=(1, 2))] = np.nan
    return np.arcsinh(changes).reshape(len(past), len(leads), changes[0, 0].size).repeat(columns, axis=0)


def fit_coming(
    sample: Sample,
    knots: np.ndarray,
    base_mm: np.ndarray,
    foreseen_mm: np.ndarray,
    changes: np.ndarray,
    rng: np.random.Generator,
) -> tuple[Coming, np.ndarray]:
    """Learn the corrections and their weights. Also returns the corrected movement (case, knot), held out."""
    cases, known = _widened(sample.cases, base_mm), np.isfinite(changes[:, 0, 0])
    terms, features = _describe(cases, base_mm, np.nan_to_num(changes))
    missed, weights = (sample.moved_mm - base_mm) / cases.unit_mm, case_weights(cases)
    # A storm can set off many times the expected error. A median is the same on any rising scale.
    onward = np.arcsinh(missed * cases.direction[:, None])

    def fit(chosen: np.ndarray) -> tuple[np.ndarray, Forest]:
        penalty = RIDGE * np.mean(weights[chosen] ** 2)
        coefficients = [
            least_absolute(terms[chosen, at], missed[chosen, at], weights[chosen], penalty * np.sqrt(lead))
            for at, lead in enumerate(knots)
        ]
        return np.array(coefficients), Forest.grow(
            features[chosen], onward[chosen], weights[chosen], rng, TREES, PRIOR_CASES
        )

    members_mm = np.full((*base_mm.shape, len(LOG_PRIOR)), np.nan)
    for earlier, later in sample.folds():
        if (earlier & known).sum() >= FEWEST_CASES:
            found_mm = _members_mm(
                *fit(earlier & known), cases, np.eye(len(knots)), base_mm, foreseen_mm, terms, features
            )
            members_mm[later & known] = found_mm[later & known]
    shares = member_weights(sample, members_mm, knots, np.tile(LOG_PRIOR, (len(STATES), 1)))
    corrected_mm = blended_mm(members_mm, cases, shares)
    coefficients, forest = fit(known)
    return Coming(shares, coefficients, *forest), np.where(np.isnan(corrected_mm), base_mm, corrected_mm)


def correct(
    coming: Coming, cases: Cases, spread: np.ndarray, base_mm: np.ndarray, foreseen_mm: np.ndarray, changes: np.ndarray
) -> np.ndarray:
    """The blend's movement (case, lead), corrected wherever something is known. `spread` carries knots to leads."""
    cases = _widened(cases, base_mm)
    described = _describe(cases, base_mm, np.nan_to_num(changes))
    members_mm = _members_mm(coming.coefficients, Forest(*coming[2:]), cases, spread, base_mm, foreseen_mm, *described)
    return np.where(np.isnan(changes[..., 0]), base_mm, blended_mm(members_mm, cases, spread.T @ coming.weights))


def _widened(cases: Cases, base_mm: np.ndarray) -> Cases:
    return cases._replace(unit_mm=cases.unit_mm + SPEED_SHARE * np.abs(base_mm))


def _describe(cases: Cases, base_mm: np.ndarray, changes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The regression's terms (case, lead, term), in which a change acts on the speed, and the trees' features."""
    speed = base_mm / cases.unit_mm
    moving = (cases.direction * state_shares(cases)[:, 1])[:, None, None]
    rises = changes[..., : changes.shape[2] // 2]
    parts = np.dstack([rises, np.maximum(rises, 0), np.ones_like(speed)])
    terms = np.dstack([parts * np.arcsinh(speed)[..., None], parts * moving])
    own = np.column_stack([speed[:, -1] * cases.direction, cases.pace])
    return terms, np.hstack([cases.context, rises[:, 0], *[changes[:, -1], own] * REPEATS])


def _members_mm(
    coefficients: np.ndarray,
    forest: Forest,
    cases: Cases,
    spread: np.ndarray,
    base_mm: np.ndarray,
    foreseen_mm: np.ndarray,
    terms: np.ndarray,
    features: np.ndarray,
) -> np.ndarray:
    linear = np.einsum("clt,lt->cl", terms, spread.T @ coefficients)
    onward = np.sinh(forest.predict(features).clip(-LARGEST_OUTPUT, LARGEST_OUTPUT))
    boosted = onward @ spread * cases.direction[:, None]
    return np.dstack([base_mm, foreseen_mm, base_mm + linear * cases.unit_mm, base_mm + boosted * cases.unit_mm])
