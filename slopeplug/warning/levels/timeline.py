"""A whole site's levels and health at any times. Replay is this at every row, and live status at one instant."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from slopeplug.blocks import BlockRunner
from slopeplug.errors import described
from slopeplug.site.readings import Readings
from slopeplug.site.site import Site
from slopeplug.warning.areas.joining import Areas
from slopeplug.warning.areas.movement import spans_for
from slopeplug.warning.areas.networks import networks_of
from slopeplug.warning.areas.points import follow_areas
from slopeplug.warning.levels.history import FAILURE, Batch, History
from slopeplug.warning.levels.measured import Measured, Request, measure, measure_batch
from slopeplug.warning.readings.event_log import EventLog
from slopeplug.warning.readings.health import AXIS_LOST, FROZEN, HEALTH, OK, RELOCATED, STALE
from slopeplug.warning.readings.record import step_days
from slopeplug.warning.triggers.covariates import follow_covariate
from slopeplug.warning.triggers.rules import RuleState, joined, shared
from slopeplug.warning.triggers.settings import ALARMS, Condition, read_settings
from slopeplug.warning.wording import Clock

NOT_SET, UNKNOWN, GREEN = "not set", "unknown", "green"
LEVELS = (NOT_SET, GREEN, UNKNOWN, *ALARMS)
"""From the least to the most pressing."""
TIMELINE = ["time", "station", "level", "health", "velocity", "onset", *FAILURE, "unconfirmed"]
READINGS_A_BATCH = 2**16
BATCHES_KEPT, STATIONS_KEPT = 32, 200
"""A site within both keeps its batches, since the report draws all of its stations."""


class States(NamedTuple):
    """How each station stands at some instants. Every array is (station, instant)."""

    columns: dict[str, np.ndarray]
    """Those of `History.at`; and, as positions in `LEVELS`, the level, and the highest that a rule on the station's
    own readings sets (measured_level) and that one on covariates alone sets (covariate_level). Also `unconfirmed`, as
    in `RuleState`, of the level; and in hindsight the level_without_spikes."""
    rules: list[RuleState]
    """For each of the site's rules. At a station that it does not cover, a rule is never active and never applies."""
    conditions: list[list[RuleState]]
    """For each condition of each rule."""
    areas: list[Areas]
    """Those of each of `Timeline.networks` at the last instant, if they were asked for."""


class Timeline:
    """A site's stations in batches, which are worked out when asked for, so that memory follows the batch."""

    def __init__(self, site: Site, batches_kept: int = BATCHES_KEPT, runner: BlockRunner | None = None) -> None:
        self.site, self.readings, self.runner = site, site.observations, runner or BlockRunner()
        self.settings = read_settings(site, strict=False)
        self.names = pd.Index(self.readings.stations, object)
        self.covered = [rule.covers(self.names) for rule in self.settings.rules]
        self.networks = networks_of(site, self.readings)
        self.points = np.zeros(len(self.names), bool)
        """The stations of a point field, whose onsets are their area's."""
        for network in self.networks:
            self.points[network.numbers] = network.is_field
        self._log, self._step_days = EventLog.of(site, self.names), step_days(site)
        self.blocks = self.in_batches(np.arange(len(self.names)))
        """The numbers of each batch's stations."""
        kept = len(self.blocks) <= batches_kept and len(self.names) <= STATIONS_KEPT
        self.batch = lru_cache(batches_kept * kept)(self._batch)
        self.cluster_error: str | None = None

    @cached_property
    def clock(self) -> Clock:
        """Shows times as this site's reports do."""
        return Clock.of(self.site)

    @cached_property
    def _absent(self) -> dict[str, tuple[str, list[str]]]:
        return self.settings.absent_stations(self.site)

    @property
    def absent_stations(self) -> dict[str, str]:
        """The stations that sectors and rules name and the site lacks, each with a sentence that says so."""
        return {name: why for name, (why, _) in self._absent.items()}

    @cached_property
    def maybe_meant(self) -> np.ndarray:
        """For each station, a name in a rule that no file has and that may be meant for it; or "".

        That rule does not watch it, so it cannot be green. A name that is like no station's may be meant for any.
        """
        meant = np.full(len(self.names), "", object)
        for rule, covered in zip(self.settings.rules, self.covered, strict=True):
            absent = [name for name in rule.stations or () if name in self._absent]
            for name in [each for each in absent if not self._absent[each][1]][:1]:
                meant[~covered] = name
            for name in absent:
                close = self.names.get_indexer(self._absent[name][1])
                meant[close[~covered[close]]] = name
        return meant

    @property
    def notes(self) -> list[str]:
        """What the warnings had to do without: stations that rules name in vain, and what was left out of the files."""
        return [*self.absent_stations.values(), *(f"Left out: {fault.message}" for fault in self.site.faults)]

    def in_batches(self, numbers: np.ndarray) -> list[np.ndarray]:
        """Station numbers, cut into runs of about `READINGS_A_BATCH` readings."""
        counts = np.diff(self.readings.bounds)[numbers]
        return np.split(numbers, np.unique((counts.cumsum() - counts) // READINGS_A_BATCH, return_index=True)[1])[1:]

    def batches(self) -> Iterator[History]:
        """Each batch in turn."""
        return map(self.batch, range(len(self.blocks)))

    def histories(self, numbers: np.ndarray) -> Iterator[tuple[np.ndarray, History]]:
        """Batches that hold the stations with these rising numbers, and maybe others; each with its own numbers."""
        if not self.batch.cache_info().currsize:
            return ((block, History.of(self._cut(block))) for block in self.in_batches(numbers))
        wanted = np.unique(np.searchsorted([block[-1] for block in self.blocks], numbers)).tolist()
        return ((self.blocks[number], self.batch(number)) for number in wanted)

    def history_of(self, series: Readings, numbers: np.ndarray) -> History:
        """The history of series that stand for areas, with the events of the stations that they are named after."""
        return History.of(Batch(series, self._log.select(numbers), self._step_days, self.settings))

    def at(self, instants: np.ndarray, names: Sequence[str], *, grouped: bool = False) -> States:
        """The states at rising instants in UTC, with the named `history.COLUMNS` and, if `grouped`, the areas."""
        rules, networks = self.settings.rules, [each for each in self.networks if grouped or each.is_field]
        conditions = [each for rule in rules for each in rule.conditions if not each.covariate]
        names = [*dict.fromkeys([*names, *FAILURE, "offset_unseen", *["last_usable"] * bool(networks)])]
        spans = spans_for(int(np.diff(self.readings.bounds).max())) if networks else 0
        request = Request(instants, names, conditions, spans)
        measured = self._measured(request)
        areas = [follow_areas(network, self.readings, self.history_of, request, measured) for network in networks]
        columns, followed = measured.columns, dict(zip(map(id, conditions), measured.conditions, strict=True))
        health = columns["health"]

        def state_of(condition: Condition) -> RuleState:
            if condition.covariate:
                state = follow_covariate(condition, self.site, instants)
                return RuleState(*(np.broadcast_to(values, health.shape) for values in state))
            state = followed[id(condition)]
            if condition.quantity != "lost":
                return state
            lost = np.isin(health, [HEALTH.index(name) for name in (STALE, FROZEN, AXIS_LOST)])
            return state._replace(active=state.active & lost, judged=state.judged | ~lost)

        found, by_condition = [], [[state_of(each) for each in rule.conditions] for rule in rules]
        for rule, states, covered in zip(rules, by_condition, self.covered, strict=True):
            state, watched = joined(states), covered[:, None] & (health != HEALTH.index(RELOCATED))
            state = state._replace(active=state.active & watched, applies=state.applies & watched)
            found.append(shared(state, health == HEALTH.index(OK), rule.at_least))
        return States(columns | self._levels(columns, found), found, by_condition, areas)

    def _measured(self, request: Request) -> Measured:
        """The requested measurements of all stations, here or on the cluster.

        A cluster that fails costs only time: the batches are then worked out here.
        """
        count, stations = len(self.blocks), len(self.names)
        if self.runner.scheduler:
            try:
                work, cut = partial(measure_batch, request), lambda number: self._cut(self.blocks[number])
                return Measured.joined(self.runner.map(work, cut, count, "warnings"), stations)
            except Exception as error:
                self.cluster_error = described(error)
        here = BlockRunner(progress=self.runner.progress)
        return Measured.joined(here.map(partial(measure, request), self.batch, count, "warnings"), stations)

    def _levels(self, columns: dict[str, np.ndarray], states: Sequence[RuleState]) -> dict[str, np.ndarray]:
        """The highest rule that is set. Green needs healthy data, and every rule that applies judged."""
        health = columns["health"]
        measured, of_covariates, confirmed, lasting, unconfirmed = np.zeros((5, *health.shape), np.int8)
        watched = np.zeros(health.shape, bool)
        green = (health == HEALTH.index(OK)) & ~columns["offset_unseen"] & (self.maybe_meant == "")[:, None]
        for rule, state in zip(self.settings.rules, states, strict=True):
            alarm = state.active * np.int8(LEVELS.index(rule.level))
            highest = of_covariates if all(each.covariate for each in rule.conditions) else measured
            np.maximum(highest, alarm, out=highest)
            np.maximum(confirmed, alarm * (state.unconfirmed == 0), out=confirmed)
            np.maximum(lasting, alarm * ~state.spurious, out=lasting)
            np.maximum(unconfirmed, state.unconfirmed * state.active, out=unconfirmed)
            green &= state.judged | ~state.applies
            watched |= state.applies
        covered = np.any([np.zeros(len(health), bool), *self.covered], axis=0)[:, None]
        calm = np.where(green & watched, np.int8(LEVELS.index(GREEN)), np.int8(LEVELS.index(UNKNOWN)))
        # Where an instrument was moved the spot is no longer watched, and the station that follows it starts afresh.
        calm = np.where(covered & (health != HEALTH.index(RELOCATED)), calm, LEVELS.index(NOT_SET))
        alarm = np.maximum(measured, of_covariates)
        return {
            "level": np.maximum(alarm, calm),
            "measured_level": measured,
            "covariate_level": of_covariates,
            "unconfirmed": unconfirmed * (alarm > confirmed),
            "level_without_spikes": np.maximum(lasting, calm),
        }

    def _cut(self, numbers: np.ndarray) -> Batch:
        log, followed = self._log.select(numbers), ~self.points[numbers]
        return Batch(self.readings.select(numbers), log, self._step_days, self.settings, followed)

    def _batch(self, number: int) -> History:
        return History.of(self._cut(self.blocks[number]))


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
    failure_earliest, failure_estimate, failure_latest and unconfirmed (whether the level rests on a jump that may yet
    prove to be a spike). Times are UTC.

    Examples
    --------
    >>> from slopeplug import simulate_site
    >>> site = simulate_site(seed=0, stations=1, failure=True)
    >>> last = replay(site).iloc[-1]
    >>> bool(last["failure_earliest"] < site.failure_time < last["failure_latest"])
    True
    """
    return replay_table(Timeline(site, batches_kept=0), start)[TIMELINE]


def replay_table(timeline: Timeline, start: pd.Timestamp | None) -> pd.DataFrame:
    """The table of `replay`, with one more column that is hindsight: level_without_spikes."""
    site = timeline.site
    rows = slice(None if start is None else site.times.searchsorted(start), None)
    times, found = site.times[rows], timeline.at(site.row_ends[rows].to_numpy("datetime64[us]"), TIMELINE[4:]).columns
    columns = {name: found.pop(name).T.ravel() for name in (*TIMELINE[2:], "level_without_spikes")}
    stations = timeline.readings.stations
    return pd.DataFrame(
        {
            "time": times.repeat(len(stations)),
            "station": pd.Categorical.from_codes(np.tile(np.arange(len(stations)), len(times)), stations),
            **columns,
            "unconfirmed": columns["unconfirmed"] > 0,
            **{
                name: pd.Categorical.from_codes(columns[name], LEVELS, ordered=True)
                for name in ("level", "level_without_spikes")
            },
            "health": pd.Categorical.from_codes(columns["health"], HEALTH),
        },
        copy=False,
    )
