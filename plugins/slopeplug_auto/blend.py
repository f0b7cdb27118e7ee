"""Weights for the members, from their errors on cases that they were not trained on.

Every split of the weight on a coarse grid is scored. The splits are then averaged, each in proportion to its
likelihood under Laplace errors, (MAE / best MAE) ^ -n, where n counts the independent errors. So much evidence
picks the best split, and little keeps to a mix that leans on no change at rest, and on the filters in movement.
"""

from __future__ import annotations

from itertools import product

import numpy as np
from scipy.special import softmax

from slopeplug_auto.cases import Cases
from slopeplug_auto.members import NAMES, Members, case_weights
from slopeplug_auto.sample import Sample

STATES = ("rest", "moving")
MOVING_PACE = 2.0
"""The `Cases.pace` at which a case belongs half to each state."""
LOG_PRIORS = np.array([[3.5, 1.5, 0.0, 0.0], [-1.0, 1.5, 0.0, 0.0]])
"""In each state, the log of the prior odds on giving each of `NAMES` the whole weight."""
PARTS = 6
"""The weight is split in sixths."""
POOLED = 0.5
"""The share of a lead's evidence that is the mean over all leads."""
RECENCY_WEIGHT = 8
"""The newest case counts this many times as much as the oldest."""
LARGEST_MISS = 8.0
"""In expected errors. A spike costs every split alike, and would only blur the differences between them."""


def state_shares(cases: Cases) -> np.ndarray:
    """How far each case belongs to each of `STATES`, (case, state)."""
    moving = cases.pace**2 / (cases.pace**2 + MOVING_PACE**2)
    return np.column_stack([1 - moving, moving])


def blended_mm(forecasts_mm: np.ndarray, cases: Cases, weights: np.ndarray) -> np.ndarray:
    """Weigh forecasts (case, lead, member) by weights (state, lead, member)."""
    return (np.tensordot(state_shares(cases), weights, 1) * forecasts_mm).sum(axis=-1)


def held_out_mm(sample: Sample, knots: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each member's forecasts (case, knot, member), when trained on earlier cases alone; NaN for the earliest."""
    forecasts_mm = np.full((*sample.moved_mm.shape, len(NAMES)), np.nan)
    for earlier, later in sample.folds():
        members = Members.fit(sample.cases.take(earlier), sample.moved_mm[earlier], knots, rng)
        forecasts_mm[later] = members.forecasts_mm(sample.cases.take(later), np.eye(len(knots)))
    return forecasts_mm


def member_weights(
    sample: Sample, forecasts_mm: np.ndarray, knots: np.ndarray, log_priors: np.ndarray = LOG_PRIORS
) -> np.ndarray:
    """The members' weights at rest and in movement, (state, knot, member)."""
    states = zip(log_priors, state_shares(sample.cases).T, strict=True)
    return np.array([weigh(sample, forecasts_mm, knots, log_prior, share) for log_prior, share in states])


def weigh(
    sample: Sample, forecasts_mm: np.ndarray, knots: np.ndarray, log_prior: np.ndarray, share: np.ndarray | float = 1.0
) -> np.ndarray:
    """Weights (knot, member) that add up to 1. A case counts by its `share`, and a recent one more than an old."""
    grid = product(range(PARTS + 1), repeat=len(log_prior))
    splits = np.array([split for split in grid if sum(split) == PARTS]) / PARTS
    origins = sample.times[:, 0]
    recency = np.searchsorted(np.sort(origins), origins) / len(origins)
    worth = case_weights(sample.cases) * RECENCY_WEIGHT**recency
    evidence = []
    for at, lead in enumerate(knots):
        base_mm, unit_mm = sample.cases.base_mm[:, at, None], sample.cases.unit_mm[:, at, None]
        truth = ((sample.moved_mm[:, at, None] - base_mm) / unit_mm).clip(-LARGEST_MISS, LARGEST_MISS)
        misses = (forecasts_mm[:, at] - base_mm) / unit_mm - truth
        scored = np.isfinite(misses).all(axis=1)
        counted = (worth * share)[scored]
        losses = counted @ np.abs(misses[scored] @ splits.T) + 1e-12
        # Kish's effective count, less the overlap: about (lead + 1) / 2 neighbouring forecasts share one error.
        independent = counted.sum() ** 2 / (counted @ worth[scored] + 1e-12) / ((lead + 1) / 2)
        evidence.append(-independent * np.log(losses / losses.min()))
    log_odds = splits @ log_prior + (1 - POOLED) * np.array(evidence) + POOLED * np.mean(evidence, axis=0)
    return softmax(log_odds, axis=1) @ splits
