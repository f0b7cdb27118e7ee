"""Onsets and failure windows in a point field: each area's series is followed, and its points share the result."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from slopeplug.site.readings import Readings
from slopeplug.warning.areas.joining import LONE_SCORE, Areas, Network, find_areas
from slopeplug.warning.areas.movement import GAINING, movement_scores, spans_for
from slopeplug.warning.areas.series import area_readings
from slopeplug.warning.batches import take
from slopeplug.warning.levels.history import FAILURE, History
from slopeplug.warning.levels.measured import Measured, Request, measure
from slopeplug.warning.onsets.failure import GIVEN, NO_ONSET
from slopeplug.warning.readings.health import HEALTH, OK, RELOCATED

ONSET_SCORE = 4.5
SHARED_COLUMNS = ("onset", "easing", *FAILURE, "withheld", "imminent")
SHARED_QUANTITIES = ("onset", "time_to_failure")
HistoryOf = Callable[[Readings, np.ndarray], History]


def follow_areas(
    network: Network, readings: Readings, history_of: HistoryOf, request: Request, measured: Measured
) -> Areas:
    """Find a network's areas at each instant, from what was known then, and return those of the last.

    In a point field, each area's onset and failure window, and the conditions on them, are written to its points in
    `measured`.
    """
    scores_mm, noise_mm = measured.movement
    shared = [at for at, each in enumerate(request.conditions) if each.quantity in SHARED_QUANTITIES]
    names = [name for name in SHARED_COLUMNS if name in measured.columns]
    for instant in range(len(request.instants)):
        areas = find_areas(network, scores_mm[network.numbers, instant], noise_mm[network.numbers, instant])
        if not network.is_field or areas.label.max() < 0:
            continue
        columns = {name: measured.columns[name][:, instant] for name in ("last_usable", "health")}
        history = history_of(*series_of(readings, network, areas, columns))
        now = Request(request.instants[instant : instant + 1], names, [request.conditions[at] for at in shared])
        found = measure(now, history)
        members = np.flatnonzero(np.append(_may_raise(areas, history), False)[areas.label])
        members = members[columns["health"][network.numbers[members]] != HEALTH.index(RELOCATED)]
        rows, labels = network.numbers[members], areas.label[members]
        for name in names:
            measured.columns[name][rows, instant] = found.columns[name][labels, 0]
        for at, state in zip(shared, found.conditions, strict=True):
            measured.conditions[at].value[rows, instant] = state.value[labels, 0]
            measured.conditions[at].active[rows, instant] = state.active[labels, 0]
    return areas


def series_of(
    readings: Readings, network: Network, areas: Areas, columns: dict[str, np.ndarray]
) -> tuple[Readings, np.ndarray]:
    """`area_readings`, given the site's columns last_usable and health at one instant."""
    last_rows = readings.bounds[network.numbers] + columns["last_usable"][network.numbers] - 1
    return area_readings(readings, network, areas, last_rows, columns["health"][network.numbers] == HEALTH.index(OK))


def _may_raise(areas: Areas, history: History) -> np.ndarray:
    """By area: whether the onset of its series counts.

    Many areas give chance many tries. So at some reading since the onset the series must have been surely speeding
    up, by a score that one bad epoch cannot make, or have had a failure window. A lone point must be surer still.
    """
    record, episodes = history.measures.record, history.measures.episodes
    last, length = record.bounds[1:] - 1, np.diff(record.bounds)
    onsets = np.where(length > 0, np.append(episodes.onset, -1)[last], -1)
    if (onsets < 0).all():
        return onsets >= 0
    rows = last[:, None] - np.arange((last - onsets)[onsets >= 0].max() + 1)
    rows[(rows < onsets[:, None]) | (onsets[:, None] < 0)] = -1
    scores_mm, noise_mm = movement_scores(record, rows, spans_for(int(length.max())))
    gain = np.nan_to_num(np.abs(scores_mm[:, :, GAINING, :, 0]) / noise_mm).max(axis=(1, 2))
    lone = np.bincount(areas.label[areas.label >= 0]) == 1
    dated = (take(episodes.withheld, rows, NO_ONSET) == GIVEN).any(axis=1)
    return dated | (gain >= np.where(lone, LONE_SCORE, ONSET_SCORE))
