"""Areas: neighbours that surely move the same way at one instant. docs/areas.md gives the method."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from slopeplug.signal.compiling import compiled
from slopeplug.signal.noise import NEGLIGIBLE_MM
from slopeplug.site.readings import Readings
from slopeplug.site.site import Site
from slopeplug.warning.areas.movement import DRIFT, GAINING, MOVING

FEWEST_GROUPED = 20
"""Stations of one kind, with coordinates, are grouped if there are this many."""
FEWEST_POINTS = 500
"""So many with one axis are a point field, in which chance would raise onsets at single points."""
NEIGHBOURS = 8
SMALLEST_PATCH = 3
MEMBER_SCORE, SEED_SCORE, LONE_SCORE = 2.0, 4.5, 9.0
LEAST_COSINE = 0.5
LOWER_QUARTILE_ABSOLUTE_NORMAL = 0.3186
WIDEST_SPREAD = 2.0
"""Times the root of a block's length: if the whole site strays further than this, it is the ground that moves."""
WHOLE_SITE_SCORE = 3.0
"""If the median station is speeding up this surely, the site lies on the slope, and has no quiet ground to judge by."""


@dataclass(frozen=True, eq=False)
class Network:
    """The stations of one kind of instrument that have coordinates."""

    numbers: np.ndarray
    """Their positions among the site's stations."""
    places_m: np.ndarray
    axes: int
    instruments: bool = False
    """Whether they are of `Site.instruments`."""

    @property
    def is_field(self) -> bool:
        """Whether its stations are points, whose onsets are raised by area."""
        return self.axes == 1 and not self.instruments and len(self.numbers) >= FEWEST_POINTS

    @cached_property
    def neighbours(self) -> np.ndarray:
        """(station, `NEIGHBOURS`): the nearest others, as positions in `numbers`."""
        found = nearest(self.places_m, self.places_m, NEIGHBOURS + 1)
        itself_last = np.argsort(found == np.arange(len(found))[:, None], axis=1, kind="stable")
        return np.ascontiguousarray(np.take_along_axis(found, itself_last, axis=1)[:, :-1])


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


def networks_of(site: Site, readings: Readings, stations: pd.Index) -> list[Network]:
    """The site's networks that are large enough to be grouped."""
    if site.coordinates is None or len(stations) < FEWEST_GROUPED:
        return []
    places = site.coordinates.reindex(stations).to_numpy(float)
    placed = np.isfinite(places[:, :2]).all(axis=1)
    places = places if np.isfinite(places[placed]).all() else places[:, :2]
    kinds, components = pd.factorize(np.fromiter(readings.components, object, len(stations)))
    instruments = stations.isin(site.instruments)
    return [
        Network(numbers, places[numbers], len(axes), own)
        for kind, axes in enumerate(components)
        for own in (False, True)
        if len(numbers := np.flatnonzero(placed & (kinds == kind) & (instruments == own))) >= FEWEST_GROUPED
    ]


def nearest(places_m: np.ndarray, to_m: np.ndarray, count: int) -> np.ndarray:
    """(row of `to_m`, count): the nearest rows of `places_m`."""
    from scipy.spatial import KDTree

    return KDTree(places_m, balanced_tree=False).query(to_m, range(1, count + 1))[1]


def find_areas(network: Network, scores_mm: np.ndarray, noise_mm: np.ndarray) -> Areas:
    """Group a network by its `movement_scores` of one instant: (station, score, span, axis) and (station, axis).

    In a point field, a point that moves beyond all doubt with no neighbour is an area of its own.
    """
    scores = _standardised(scores_mm[..., : network.axes], noise_mm[:, : network.axes])
    moving, gaining = np.ascontiguousarray(scores[:, MOVING]), np.ascontiguousarray(scores[:, GAINING])
    score, gain = (np.sqrt(np.square(each).sum(axis=2).max(axis=1)) for each in (moving, gaining))
    label, cores = _join(np.hstack([moving, gaining]), network.neighbours), _join(gaining, network.neighbours)
    if network.is_field:
        label = np.where((label < 0) & (score >= LONE_SCORE), np.arange(len(label)), label)
    label = numbered(label)

    # Of several parts that are speeding up, the surest stands for the area.
    surest = np.flatnonzero(cores >= 0)
    surest = surest[np.argsort(gain[surest], kind="stable")]
    chosen = np.full(label.max() + 2, -1)
    chosen[label[surest]] = cores[surest]
    core = (label >= 0) & ((chosen[label] < 0) | (cores == chosen[label]))
    still = (label < 0) & (label[network.neighbours] < 0).all(axis=1) & np.isfinite(noise_mm[:, 0])
    return Areas(label, core, score, still)


def find_patches(network: Network, flagged: np.ndarray) -> np.ndarray:
    """Each station's patch of at least `SMALLEST_PATCH` flagged neighbours, counted from 0; or -1."""
    return numbered(_join(flagged.astype(np.float32)[:, None, None] * np.float32(SEED_SCORE), network.neighbours))


def numbered(labels: np.ndarray) -> np.ndarray:
    """Labels counted from 0, with -1 kept.

    >>> numbered(np.array([7, -1, 3, 7]))
    array([ 1, -1,  0,  1])
    """
    return np.unique(np.append(labels, -1), return_inverse=True)[1][:-1] - 1


def _standardised(scores_mm: np.ndarray, noise_mm: np.ndarray) -> np.ndarray:
    """Scores in units of each station's noise, widened by how far the quieter stations stray over each span."""
    known = np.isfinite(noise_mm).all(axis=1)
    if not known.any():
        return np.zeros_like(scores_mm)
    least_mm = np.maximum(np.median(noise_mm[known], axis=0), NEGLIGIBLE_MM)
    scores = scores_mm / np.fmax(noise_mm, least_mm)[:, None, None]
    for span in range(scores.shape[2]):
        if span and np.linalg.norm(np.median(scores[known, GAINING, span], axis=0)) >= WHOLE_SITE_SCORE:
            continue
        drift = np.abs(scores[:, DRIFT, span])
        if len(drift := drift[drift.any(axis=1)]) >= FEWEST_GROUPED // 2:
            spread = np.quantile(drift, 0.25, axis=0) / LOWER_QUARTILE_ABSOLUTE_NORMAL
            scores[:, :, span] /= spread.clip(1, WIDEST_SPREAD * 2 ** (span / 2)).astype(scores.dtype)
    return scores


@compiled()
def _join(scores: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Each station's group, as the number of one of its stations; or -1. `scores` is (station, span, axis).

    Over any one span, a station that scores `MEMBER_SCORE` joins the neighbours that agree with it, if they make a
    patch. A group is kept if, somewhere in it, a patch scores `SEED_SCORE`.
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
                    agreeing[found], found, sure = other, found + 1, sure + (sizes[other] >= SEED_SCORE)
            if found >= SMALLEST_PATCH - 1:
                seeded[station] |= sizes[station] >= SEED_SCORE and sure >= SMALLEST_PATCH - 1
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
