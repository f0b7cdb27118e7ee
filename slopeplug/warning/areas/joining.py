"""Areas: neighbours that surely move the same way at one instant. docs/areas.md gives the method."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.signal.noise import NEGLIGIBLE_MM
from slopeplug.warning.areas.movement import DRIFT, GAIN_DRIFT, GAINING, MOVING, STEADY
from slopeplug.warning.areas.networks import SURE_SCORE, Network

SMALLEST_PATCH = 3
MEMBER_SCORE = 2.0
LEAST_COSINE = 0.5
LEAST_SHARE = 1 / 3
"""A member that is not sure of itself must score this share of what its neighbours in the area do."""
FEWEST_FOR_SPREAD = 10
LOWER_QUARTILE_ABSOLUTE_NORMAL = 0.3186
WIDEST_SPREAD = 2.0
"""Times the root of a block's length: if the whole site strays further than this, it is the ground that moves."""
WHOLE_SITE_SCORE = 3.0
"""If the median station is speeding up this surely, the site lies on the slope, and has no quiet ground to judge by."""


class Areas(NamedTuple):
    """A network's areas at one instant. Arrays have an entry for each of its stations."""

    label: np.ndarray
    """The station's area, counted from 0; or -1."""
    core: np.ndarray
    """Whether the area's series is taken from it: the part that is surely speeding up, if any is, or else all."""
    score: np.ndarray
    """How surely it moves, in units of its noise."""
    still: np.ndarray
    """Whether neither it nor any neighbour is in an area, so that it can serve as stable ground."""
    steady: np.ndarray
    """Whether it is in an area and keeps its pace, and serves as ground for that area's core instead."""

    @property
    def sizes(self) -> np.ndarray:
        """By area, how many stations it has."""
        return np.bincount(self.label[self.label >= 0])


def in_noise_units(scores_mm: np.ndarray, noise_mm: np.ndarray) -> np.ndarray:
    """A network's `movement_scores` of one instant over each station's noise, which is at least the median one.

    `scores_mm` and the result are (station, score, span, axis), and `noise_mm` is (station, axis).
    """
    known = np.isfinite(noise_mm).all(axis=1)
    if not known.any():
        return np.zeros_like(scores_mm)
    least_mm = np.maximum(np.median(noise_mm[known], axis=0), NEGLIGIBLE_MM)
    return scores_mm / np.fmax(noise_mm, least_mm)[:, None, None]


def find_areas(network: Network, scores: np.ndarray, known: np.ndarray) -> Areas:
    """Group a network by its scores `in_noise_units`. `known` marks the stations that have readings enough for them.

    In a point field, a point whose steady movement is beyond chance is an area even with no neighbour.
    """
    moving_spread, gain_spread = _spreads(scores[known])
    moving, gaining = scores[:, MOVING] / moving_spread, scores[:, GAINING] / gain_spread
    score, gain = _best(moving), _best(gaining)
    label, cores = _join(np.hstack([moving, gaining]), network.neighbours), _join(gaining, network.neighbours)
    if network.is_field:
        label = numbered(_without_fringe(label, np.maximum(score, gain), network.neighbours))
        steady = np.maximum(_best(scores[:, STEADY] / moving_spread), gain)
        sure = (label < 0) & (steady >= network.score_beyond_chance(1))
        patches, count = find_patches(network, sure), len(label)
        label = np.where(sure, np.where(patches >= 0, count + patches, 2 * count + np.arange(count)), label)
    label, cores = numbered(label), np.where(label >= 0, cores, -1)

    # Of several parts that are speeding up, the surest stands for the area.
    surest = np.flatnonzero(cores >= 0)
    surest = surest[np.argsort(gain[surest], kind="stable")]
    chosen = np.full(label.max() + 2, -1)
    chosen[label[surest]] = cores[surest]
    core = (label >= 0) & ((chosen[label] < 0) | (cores == chosen[label]))
    still = (label < 0) & (label[network.neighbours] < 0).all(axis=1) & known
    return Areas(label, core, score, still, np.zeros_like(still))


def find_patches(network: Network, flagged: np.ndarray) -> np.ndarray:
    """Each station's patch of at least `SMALLEST_PATCH` flagged neighbours, counted from 0; or -1."""
    scores = flagged.astype(np.float32)[:, None, None] * np.float32(SURE_SCORE)
    return numbered(_join(scores, network.neighbours))


def numbered(labels: np.ndarray) -> np.ndarray:
    """Labels counted from 0, with -1 kept.

    >>> numbered(np.array([7, -1, 3, 7]))
    array([ 1, -1,  0,  1])
    """
    return np.unique(np.append(labels, -1), return_inverse=True)[1][:-1] - 1


def _best(scores: np.ndarray) -> np.ndarray:
    """Each station's highest score over the spans, as the length of the vector of its axes."""
    return np.sqrt(np.square(scores).sum(axis=2).max(axis=1))


def _spreads(scores: np.ndarray) -> np.ndarray:
    """How far the quieter stations stray, in units of their noise: (from rest and from their pace, span, axis).

    It measures the errors that the whole site shares, which no station's own noise shows.
    """
    spans = np.arange(scores.shape[2])
    drifts = np.abs(np.moveaxis(scores[:, [DRIFT, GAIN_DRIFT]], 0, -1), order="C")
    drifts[drifts == 0] = np.inf  # a span that the station does not have
    drifts.sort()
    counts = np.isfinite(drifts).sum(axis=-1, keepdims=True)
    if not (enough := counts[..., 0] >= FEWEST_FOR_SPREAD).any():
        return np.ones(enough.shape, scores.dtype)
    spreads = np.take_along_axis(drifts, counts // 4, -1)[..., 0] / LOWER_QUARTILE_ABSOLUTE_NORMAL
    median_gain = np.linalg.norm(np.median(scores[:, GAINING], axis=0), axis=1)
    on_slope = (spans > 0) & (median_gain >= WHOLE_SITE_SCORE)
    widest = np.where(on_slope, 1, WIDEST_SPREAD * 2 ** (spans / 2))[:, None]
    return np.where(enough, spreads.clip(1, widest), 1).astype(scores.dtype)


@compiled()
def _without_fringe(label: np.ndarray, score: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """The labels less the members that chance has joined to an area's edge: those far weaker than the ones beside."""
    for _ in range(2):  # the second round takes those that only such a member joined
        kept = label.copy()
        for station in np.flatnonzero((label >= 0) & (score < SURE_SCORE)):
            total, count = 0.0, 0
            for other in neighbours[station]:
                if label[other] == label[station]:
                    total, count = total + score[other], count + 1
            if count < SMALLEST_PATCH - 1 or score[station] < LEAST_SHARE * total / count:
                kept[station] = -1
        label = kept
    return label


@compiled()
def _join(scores: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Each station's group, as the number of one of its stations; or -1. `scores` is (station, span, axis).

    Over any one span, a station that scores `MEMBER_SCORE` joins the neighbours that agree with it, if they make a
    patch. A group is kept if, somewhere in it, a patch scores `SURE_SCORE`.
    """
    count, spans, axes = scores.shape
    parent, seeded = np.arange(count), np.zeros(count, np.bool_)
    sizes, agreeing = np.empty(count), np.empty(neighbours.shape[1], np.int64)
    for span in range(spans):
        sizes[:] = 0.0
        for station in range(count):
            for axis in range(axes):
                sizes[station] += scores[station, span, axis] ** 2
            sizes[station] = np.sqrt(sizes[station])
        for station in range(count):
            if sizes[station] < MEMBER_SCORE:
                continue
            found = sure = 0
            for other in neighbours[station]:
                product = 0.0
                for axis in range(axes):
                    product += scores[station, span, axis] * scores[other, span, axis]
                if sizes[other] >= MEMBER_SCORE and product >= LEAST_COSINE * sizes[station] * sizes[other]:
                    agreeing[found], found, sure = other, found + 1, sure + (sizes[other] >= SURE_SCORE)
            if found >= SMALLEST_PATCH - 1:
                seeded[station] |= sizes[station] >= SURE_SCORE and sure >= SMALLEST_PATCH - 1
                for other in agreeing[:found]:
                    parent[_root(parent, other)] = _root(parent, station)
    kept = np.zeros(count, np.bool_)
    for station in range(count):
        kept[_root(parent, station)] |= seeded[station]
    return np.array([_root(parent, station) if kept[_root(parent, station)] else -1 for station in range(count)])


@compiled(inline="always")
def _root(parent: np.ndarray, station: int) -> int:
    while parent[station] != station:
        parent[station] = parent[parent[station]]
        station = parent[station]
    return station
