"""Onsets and failure windows in a point field: each area's series is followed, and its points share the result."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from slopeplug.site.readings import Readings
from slopeplug.warning.areas.evidence import onset_times, onsets_that_count
from slopeplug.warning.areas.joining import Areas, find_areas, in_noise_units
from slopeplug.warning.areas.networks import SURE_SCORE, Network
from slopeplug.warning.areas.parts import gaining_parts, whole_field
from slopeplug.warning.areas.series import area_readings
from slopeplug.warning.levels.history import FAILURE, History
from slopeplug.warning.levels.measured import Measured, Request, measure
from slopeplug.warning.readings.health import HEALTH, OK, RELOCATED

SHARED_COLUMNS = ("onset", "easing", "faint", *FAILURE, "withheld", "imminent")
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
    for instant in range(len(request.instants)):
        own_noise_mm = noise_mm[network.numbers, instant, : network.axes]
        scores = in_noise_units(scores_mm[network.numbers, instant, ..., : network.axes], own_noise_mm)
        known = np.isfinite(own_noise_mm).all(axis=1)
        areas = find_areas(network, scores, known)
        if network.is_field:
            areas = _Follower(network, readings, history_of, request, measured, instant).follow(areas, scores, known)
    return areas


@dataclass(frozen=True)
class _Follower:
    """Follows the areas of a point field at one of the requested instants, and writes their onsets to `measured`."""

    network: Network
    readings: Readings
    history_of: HistoryOf
    request: Request
    measured: Measured
    instant: int

    def follow(self, areas: Areas, scores: np.ndarray, known: np.ndarray) -> Areas:
        """The areas, each with the core that its onset rests on.

        One that shows no onset as a whole may have a part that does. If none has, the whole field may.
        """
        raised = self._raise(areas, self.network.score_beyond_chance(areas.sizes))
        parts, owners = gaining_parts(self.network, areas, scores, ~raised)
        if len(owners):
            raised[owners] = self._raise(parts, np.full(len(owners), SURE_SCORE))
            through_part = np.isin(areas.label, owners[raised[owners]])
            core = np.where(through_part, parts.core, areas.core)
            areas = areas._replace(core=core, steady=through_part & parts.steady)
        if not raised.any() and (whole := whole_field(self.network, areas, scores, known)):
            return whole if self._raise(whole, self.network.score_beyond_chance(whole.sizes)).any() else areas
        return areas

    def _raise(self, areas: Areas, least_scores: np.ndarray) -> np.ndarray:
        """Give each area's points its onset and failure window, if those count; and return by area whether they do."""
        if not len(least_scores):
            return np.zeros(0, bool)
        measured, instant, numbers = self.measured, self.instant, self.network.numbers
        columns = {name: measured.columns[name][:, instant] for name in ("last_usable", "health")}
        history = self.history_of(*series_of(self.readings, self.network, areas, columns))
        if not (raised := onsets_that_count(history, least_scores)).any():
            return raised

        shared = {at: each for at, each in enumerate(self.request.conditions) if each.quantity in SHARED_QUANTITIES}
        names = [name for name in SHARED_COLUMNS if name in measured.columns]
        found = measure(Request(self.request.instants[instant : instant + 1], names, list(shared.values())), history)
        found.columns["onset"] = onset_times(history, raised)[:, None]
        members = np.append(raised, False)[areas.label] & (columns["health"][numbers] != HEALTH.index(RELOCATED))
        rows, labels = numbers[members], areas.label[members]
        for name in names:
            measured.columns[name][rows, instant] = found.columns[name][labels, 0]
        for at, state in zip(shared, found.conditions, strict=True):
            measured.conditions[at].value[rows, instant] = state.value[labels, 0]
            measured.conditions[at].active[rows, instant] = state.active[labels, 0]
        return raised


def series_of(
    readings: Readings, network: Network, areas: Areas, columns: dict[str, np.ndarray]
) -> tuple[Readings, np.ndarray]:
    """`area_readings`, given the site's columns last_usable and health at one instant."""
    last_rows = readings.bounds[network.numbers] + columns["last_usable"][network.numbers] - 1
    return area_readings(readings, network, areas, last_rows, columns["health"][network.numbers] == HEALTH.index(OK))
