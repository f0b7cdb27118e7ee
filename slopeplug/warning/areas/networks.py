"""Networks: the stations of one kind that have coordinates, their neighbours, and how many tries they give chance."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from slopeplug.site.assembly.point_kinds import are_points
from slopeplug.site.readings import Readings
from slopeplug.site.site import ONE_AXIS, Site

NEIGHBOURS = 8
FEWEST_INSTRUMENTS, FEWEST_POINTS = 20, NEIGHBOURS + 1
"""So many of one kind, with coordinates, are grouped."""
SURE_SCORE = 4.5
LEAST_SCORE, MOST_SCORE = 1.5, 9.0
FREE_TRIES, SCORE_PER_LOG_TRY = 30, 2.0


@dataclass(frozen=True, eq=False)
class Network:
    """The stations of one kind that have coordinates."""

    numbers: np.ndarray
    """Their positions among the site's stations."""
    places_m: np.ndarray
    axes: int
    is_field: bool
    """Whether they are radar or InSAR points, whose onsets are raised by area."""

    @cached_property
    def neighbours(self) -> np.ndarray:
        """(station, `NEIGHBOURS`): the nearest others, as positions in `numbers`."""
        found = nearest(self.places_m, self.places_m, NEIGHBOURS + 1)
        itself_last = np.argsort(found == np.arange(len(found))[:, None], axis=1, kind="stable")
        return np.ascontiguousarray(np.take_along_axis(found, itself_last, axis=1)[:, :-1])

    def score_beyond_chance(self, size: Any) -> Any:
        """The score that a group of `size` stations must reach, for a number or an array of them.

        Chance has as many tries as such groups fit in the network. Real noise has tails that fall off about
        exponentially, so the score grows with the logarithm of the tries. Chance makes no large group, so for one of
        those it stops near `SURE_SCORE`.
        """
        score = SCORE_PER_LOG_TRY * np.log(len(self.numbers) / size / FREE_TRIES)
        return np.clip(score, LEAST_SCORE, np.minimum(SURE_SCORE + MOST_SCORE / np.sqrt(size), MOST_SCORE))


def point_mask(site: Site, readings: Readings) -> np.ndarray:
    """Whether each station is a radar or InSAR point."""
    one_axis = np.fromiter((axes == ONE_AXIS for axes in readings.components), bool, len(readings.stations))
    if site.points is not None:
        return one_axis & pd.Index(readings.stations, object).isin(site.points)
    most_read = np.argmax(np.diff(readings.bounds) * one_axis)
    return one_axis & are_points(one_axis.sum(), readings.times[slice(*readings.bounds[most_read : most_read + 2])])


def networks_of(site: Site, readings: Readings) -> list[Network]:
    """The site's networks that are large enough to be grouped."""
    if site.coordinates is None or len(readings.stations) < FEWEST_POINTS:
        return []
    places = site.coordinates.reindex(pd.Index(readings.stations, object)).to_numpy(float)
    placed, points = np.isfinite(places[:, :2]).all(axis=1), point_mask(site, readings)
    places = places if np.isfinite(places[placed]).all() else places[:, :2]
    kinds, components = pd.factorize(np.fromiter(readings.components, object, len(placed)))
    return [
        Network(numbers, places[numbers], len(axes), is_field)
        for kind, axes in enumerate(components)
        for is_field, fewest in ((True, FEWEST_POINTS), (False, FEWEST_INSTRUMENTS))
        if len(numbers := np.flatnonzero(placed & (kinds == kind) & (points == is_field))) >= fewest
    ]


def nearest(places_m: np.ndarray, to_m: np.ndarray, count: int) -> np.ndarray:
    """(row of `to_m`, count): the nearest rows of `places_m`."""
    from scipy.spatial import KDTree

    return KDTree(places_m, balanced_tree=False).query(to_m, range(1, count + 1))[1]
