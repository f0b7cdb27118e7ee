"""A whole site's levels and health at any times. Replay is this at every row, and live status at one instant."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from slopeplug.site.site import Site
from slopeplug.warning.covariates import follow_covariate
from slopeplug.warning.health import AXIS_LOST, FROZEN, HEALTH, OK, RELOCATED, STALE
from slopeplug.warning.history import FAILURE, History
from slopeplug.warning.rules import RuleState, follow_station, joined, shared
from slopeplug.warning.settings import ALARMS, Condition, WarningSettings, read_settings

NOT_SET, UNKNOWN, GREEN = "not set", "unknown", "green"
LEVELS = (NOT_SET, GREEN, UNKNOWN, *ALARMS)
"""From the least to the most pressing."""
TIMELINE = ["time", "station", "level", "health", "velocity", "onset", *FAILURE]
READINGS_A_BATCH = 2**16
BATCHES_KEPT = 32


class States(NamedTuple):
    """How each station stands at some instants. Every array is (station, instant)."""

    columns: dict[str, np.ndarray]
    """Those of `History.at`, and the level as its position in `LEVELS`."""
    rules: list[RuleState]
    """For each of the site's rules. At a station that it does not cover, a rule is never active and never applies."""
    conditions: list[list[RuleState]]
    """For each condition of each rule."""


class Timeline:
    """A site's stations in batches, which are worked out when asked for, so that memory follows the batch."""

    def __init__(self, site: Site, batches_kept: int = BATCHES_KEPT) -> None:
        self.site, self.readings = site, site.observations
        self.settings = read_settings(site, strict=False)
        self.covered = [rule.covers(self.readings.stations) for rule in self.settings.rules]
        starts = np.unique(self.readings.bounds[:-1] // READINGS_A_BATCH, return_index=True)[1]
        self.edges = np.append(starts, len(self.readings.stations))
        """Batch i has the stations `edges[i]:edges[i + 1]`."""
        self.batch = lru_cache(batches_kept)(self._batch)

    def batches(self) -> Iterator[History]:
        """Each batch in turn."""
        return map(self.batch, range(len(self.edges) - 1))

    def history(self, station: str) -> History:
        """The batch that holds a station."""
        return self.batch(int(np.searchsorted(self.edges, self.readings.numbers[station], side="right")) - 1)

    def at(self, instants: np.ndarray, names: Sequence[str]) -> States:
        """The states at rising instants in UTC, with the named columns of `history.COLUMNS`."""
        rules, names = self.settings.rules, [*dict.fromkeys([*names, *FAILURE, "offset_unseen"])]
        conditions = [condition for rule in rules for condition in rule.conditions]
        followed: dict[int, list[RuleState]] = {id(each): [] for each in conditions}
        parts = []
        for history in self.batches():
            parts.append(history.at(instants, names))
            rows = history.rows_at(instants)
            for each in conditions:
                if not each.covariate:
                    followed[id(each)].append(follow_station(each, history.measures).at(rows))
        columns = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
        health = columns["health"]

        def state_of(condition: Condition) -> RuleState:
            if condition.covariate:
                state = follow_covariate(condition, self.site, instants)
                return RuleState(*(np.broadcast_to(values, health.shape) for values in state))
            state = RuleState(*map(np.concatenate, zip(*followed.pop(id(condition)), strict=True)))
            if condition.quantity != "lost":
                return state
            lost = np.isin(health, [HEALTH.index(name) for name in (STALE, FROZEN, AXIS_LOST)])
            return state._replace(active=state.active & lost, judged=state.judged | ~lost)

        found, by_condition = [], [[state_of(each) for each in rule.conditions] for rule in rules]
        for rule, states, covered in zip(rules, by_condition, self.covered, strict=True):
            state, watched = joined(states), covered[:, None] & (health != HEALTH.index(RELOCATED))
            state = state._replace(active=state.active & watched, applies=state.applies & watched)
            found.append(shared(state, health == HEALTH.index(OK), rule.at_least))
        return States(columns | {"level": self._levels(columns, found)}, found, by_condition)

    def _levels(self, columns: dict[str, np.ndarray], states: Sequence[RuleState]) -> np.ndarray:
        """The highest rule that is set. Green needs healthy data, and every rule that applies judged."""
        health = columns["health"]
        alarm, watched = np.zeros(health.shape, np.int8), np.zeros(health.shape, bool)
        green = (health == HEALTH.index(OK)) & ~columns["offset_unseen"]
        for rule, state in zip(self.settings.rules, states, strict=True):
            alarm = np.maximum(alarm, state.active * np.int8(LEVELS.index(rule.level)))
            green &= state.judged | ~state.applies
            watched |= state.applies
        covered = np.any([np.zeros(len(health), bool), *self.covered], axis=0)[:, None]
        calm = np.where(green & watched, np.int8(LEVELS.index(GREEN)), np.int8(LEVELS.index(UNKNOWN)))
        # Where an instrument was moved the spot is no longer watched, and the station that follows it starts afresh.
        return np.maximum(alarm, np.where(covered & (health != HEALTH.index(RELOCATED)), calm, LEVELS.index(NOT_SET)))

    def _batch(self, number: int) -> History:
        readings = self.readings.select(np.arange(self.edges[number], self.edges[number + 1]))
        return History.of(self.site, readings, self.settings)


def file_notes(site: Site, settings: WarningSettings) -> list[str]:
    """What the warnings had to do without: stations that rules name in vain, and what was left out of the files."""
    return [*settings.absent_stations(site).values(), *(f"Left out: {fault.message}" for fault in site.faults)]


def replay(site: Site, start: pd.Timestamp | None = None) -> pd.DataFrame:
    """The warnings that stood as each grid row closed, each from the readings known by then.

    Parameters
    ----------
    site
        The site, with its rules in `warning_settings`.
    start
        The first row to give, in UTC. Earlier readings still count.

    Returns
    -------
    A row for each time and station, with the columns time, station, level, health, velocity (mm/day), onset,
    failure_earliest, failure_estimate and failure_latest. Times are UTC.

    Examples
    --------
    >>> from slopeplug import simulate_site
    >>> site = simulate_site(seed=0, stations=1, failure=True)
    >>> last = replay(site).iloc[-1]
    >>> bool(last["failure_earliest"] < site.failure_time < last["failure_latest"])
    True
    """
    timeline = Timeline(site, batches_kept=0)
    rows = slice(None if start is None else site.times.searchsorted(start), None)
    times, found = site.times[rows], timeline.at(site.row_ends[rows].to_numpy("datetime64[us]"), TIMELINE[4:]).columns
    columns = {name: found.pop(name).T.ravel() for name in TIMELINE[2:]}
    stations = timeline.readings.stations
    return pd.DataFrame(
        {
            "time": times.repeat(len(stations)),
            "station": pd.Categorical.from_codes(np.tile(np.arange(len(stations)), len(times)), stations),
            **columns,
            "level": pd.Categorical.from_codes(columns["level"], LEVELS, ordered=True),
            "health": pd.Categorical.from_codes(columns["health"], HEALTH),
        },
        copy=False,
    )
