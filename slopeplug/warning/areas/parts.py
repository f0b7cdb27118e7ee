"""Gains in speed that are too slight for single points to show: in a part of a large area, or in the whole field.

Both are only candidates. They count if the series that is made of them has an onset.
"""

from __future__ import annotations

import numpy as np

from slopeplug.warning.areas.joining import Areas, numbered
from slopeplug.warning.areas.movement import DRIFT, GAIN_DRIFT
from slopeplug.warning.areas.networks import Network

SPANS_SEARCHED = 5
PART_POINTS = 32
FEWEST_DIVIDED = 3 * PART_POINTS
"""An area needs so many points for one part of it to serve as ground for another."""
LEAST_GAIN = 1.0
"""In units of a point's noise. Less is not worth making a series for."""
WHOLE_SHARE = 0.5


def gaining_parts(network: Network, areas: Areas, scores: np.ndarray, wanted: np.ndarray) -> tuple[Areas, np.ndarray]:
    """The large areas among those `wanted` in which one part gains on the others, and their labels in `areas`.

    Each has that part as its core, and the third of its points that gain least as its `steady` ground.
    """
    label, (core, steady) = np.full_like(areas.label, -1), np.zeros((2, len(areas.label)), bool)
    large = np.flatnonzero(wanted & (areas.sizes >= FEWEST_DIVIDED))
    gains = _smoothed_gains(network, scores) if len(large) else scores
    for area in large:
        own = np.flatnonzero(areas.label == area)
        gain = gains[own] * np.sign(scores[own, DRIFT, :SPANS_SEARCHED, 0].sum(axis=0))
        ranked = np.sort(gain, axis=0)
        most, least = ranked[-PART_POINTS:].mean(axis=0), ranked[: len(own) // 3].mean(axis=0)
        span = (most - least).argmax()
        # A part that keeps its pace while the rest slows down gains on them, but is not speeding up.
        if most[span] - least[span] >= LEAST_GAIN and most[span] > -least[span]:
            order = own[np.argsort(gain[:, span], kind="stable")]
            label[own], core[order[-PART_POINTS:]], steady[order[: len(own) // 3]] = area, True, True
    return areas._replace(label=numbered(label), core=core, steady=steady), np.unique(label[label >= 0])


def whole_field(network: Network, areas: Areas, scores: np.ndarray, known: np.ndarray) -> Areas | None:
    """The field as one area with no ground, if even its quietest quarter gains in speed much as the rest does."""
    if not known.any():
        return None
    mean = scores[known, GAIN_DRIFT, :SPANS_SEARCHED, 0].mean(axis=0)
    if np.abs(mean).max() < LEAST_GAIN:
        return None
    quiet = np.quantile(_smoothed_gains(network, scores)[known] * np.sign(mean), 0.25, axis=0)
    if not (quiet >= np.maximum(LEAST_GAIN, WHOLE_SHARE * np.abs(mean))).any():
        return None
    return Areas(np.where(known, 0, -1), known, areas.score, np.zeros_like(known), np.zeros_like(known))


def _smoothed_gains(network: Network, scores: np.ndarray) -> np.ndarray:
    """(point, span): the `GAIN_DRIFT` around each point, averaged over its neighbours and theirs."""
    gains = scores[:, GAIN_DRIFT, :SPANS_SEARCHED, 0]
    for _ in range(2):
        gains = (gains + gains[network.neighbours].sum(axis=1)) / (1 + network.neighbours.shape[1])
    return gains
