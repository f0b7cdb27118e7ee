"""Boosted oblivious trees, which forecast all leads at once and are nothing but arrays.

An oblivious tree makes the same split throughout a level, so it is a few thresholds and a table of leaves. Each
tree takes a step down the gradient of the absolute error, which no outlier can make large.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from slopeplug_auto.kalman import kernel

TREES = 50
DEPTH = 5
BINS = 16
LEARNING_RATE = 0.15
FEATURE_SHARE = 0.25
CASES_A_TREE = 6000
"""Its splits are chosen on half of the cases, or on this many."""
PRIOR_CASES = 70.0
"""Each leaf is held towards zero as if by this many cases that need no correction."""


class Forest(NamedTuple):
    """Fitted oblivious trees, as arrays."""

    splits: np.ndarray
    """The feature that each (tree, level) splits on."""
    thresholds: np.ndarray
    leaves: np.ndarray
    """(tree, leaf, lead). The sides taken, first to last, are the binary digits of the leaf."""

    @classmethod
    def grow(
        cls,
        features: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        rng: np.random.Generator,
        trees: int = TREES,
        prior_cases: float = PRIOR_CASES,
    ) -> Forest:
        """Fit targets (case, lead) of about unit size, NaN where unread, with a weight a case."""
        shares = 0.5 - 0.5 * np.cos(np.pi * np.arange(1, BINS) / BINS)  # finer in the tails, where surges are
        # Set just above a quantile, an edge keeps the cases that tie there on one side, whatever the rounding.
        edges = np.quantile(features, shares, axis=0).T + 1e-6
        bins = np.array([np.searchsorted(*pair) for pair in zip(edges, features.T, strict=True)], np.uint8)
        offered = rng.random((trees, DEPTH, len(bins))).argsort()[..., : max(1, round(FEATURE_SHARE * len(bins)))]
        sampled = rng.random((trees, len(targets)), np.float32) < min(0.5, CASES_A_TREE / len(targets))
        prior = prior_cases * np.mean(weights**2)
        splits, cuts, leaves = _boost(bins, targets.copy(), weights, offered, sampled, prior, LEARNING_RATE)
        return cls(splits, edges[splits, cuts], leaves.astype(np.float32))

    def predict(self, features: np.ndarray) -> np.ndarray:
        total = np.zeros((len(features), self.leaves.shape[2]))
        for splits, thresholds, leaves in zip(*self, strict=True):
            total += leaves[(features[:, splits] > thresholds) @ (1 << np.arange(len(splits))[::-1])]
        return total


@kernel
def _boost(
    bins: np.ndarray,
    residuals: np.ndarray,
    weights: np.ndarray,
    offered: np.ndarray,
    sampled: np.ndarray,
    prior: float,
    rate: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    trees, depth, _ = offered.shape
    count, leads = residuals.shape
    splits, cuts = np.zeros((trees, depth), np.int64), np.zeros((trees, depth), np.int64)
    leaves, gradients = np.zeros((trees, 1 << depth, leads)), np.empty((count, leads + 1))
    leaf, chosen = np.zeros(count, np.int64), np.zeros(count, np.int64)
    for tree in range(trees):
        taken = 0
        for case in range(count):
            leaf[case], chosen[taken] = 0, case
            taken += sampled[tree, case]
            gradients[case, leads] = weights[case]
            for lead in range(leads):
                residual = residuals[case, lead]
                gradients[case, lead] = (
                    0.0 if np.isnan(residual) else weights[case] * residual / max(abs(residual), 0.2)
                )
        for level in range(depth):
            best = -1.0
            for feature in offered[tree, level]:
                gain, cut = _best_cut(bins[feature], leaf, 1 << level, chosen[:taken], gradients, prior)
                if gain > best:
                    best, splits[tree, level], cuts[tree, level] = gain, feature, cut
            for case in range(count):
                leaf[case] = 2 * leaf[case] + (bins[splits[tree, level], case] > cuts[tree, level])
        mass = np.zeros(1 << depth)
        for case in range(count):
            mass[leaf[case]] += weights[case]
        for case in range(count):
            share = rate / (prior + mass[leaf[case]])
            for lead in range(leads):
                leaves[tree, leaf[case], lead] += share * gradients[case, lead]
        for case in range(count):
            for lead in range(leads):
                residuals[case, lead] -= leaves[tree, leaf[case], lead]
    return splits, cuts, leaves


@kernel
def _best_cut(
    bins: np.ndarray, leaf: np.ndarray, leaves: int, chosen: np.ndarray, gradients: np.ndarray, prior: float
) -> tuple[float, int]:
    """The bin after which cutting every leaf gains most. The last column of `gradients` is the weight."""
    leads = gradients.shape[1] - 1
    sums, gains = np.zeros((leaves, BINS, leads + 1)), np.zeros(BINS - 1)
    for case in chosen:
        for lead in range(leads + 1):
            sums[leaf[case], bins[case], lead] += gradients[case, lead]
    for below in sums:
        for cut in range(1, BINS):
            for lead in range(leads + 1):
                below[cut, lead] += below[cut - 1, lead]
        for cut in range(BINS - 1):
            for lead in range(leads):
                gains[cut] += below[cut, lead] ** 2 / (below[cut, leads] + prior)
                gains[cut] += (below[-1, lead] - below[cut, lead]) ** 2 / (below[-1, leads] - below[cut, leads] + prior)
    best = 0
    for cut in range(BINS - 1):
        best = cut if gains[cut] > gains[best] else best
    return gains[best], best
