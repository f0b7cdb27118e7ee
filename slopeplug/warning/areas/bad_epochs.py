"""The levels that a point field's groups keep once single bad epochs are taken out of their points' readings.

A storm cell, or a fault in one image, moves neighbours together for one epoch. Once they have come back, that is
plain. In the newest epoch a slip can look the same, so the jump is doubted only if the atmosphere could have made it.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from slopeplug.signal.compiling import compiled
from slopeplug.signal.noise import FEWEST_FOR_NOISE, MEDIAN_ABSOLUTE_NORMAL, trailing_noise
from slopeplug.site.readings import Readings
from slopeplug.warning.areas.networks import Network
from slopeplug.warning.batches import first_rows, take
from slopeplug.warning.levels.timeline import LEVELS, States, Timeline
from slopeplug.warning.readings.record import DAY
from slopeplug.warning.status.station import FIRST_ALARM
from slopeplug.warning.triggers.rules import MOVEMENT, follow_station

EXCURSION_SIGMAS = 3.0
PACE_READINGS = 7
STEPS_COMPARED = 24
SUDDEN_SIGMAS = 3.0
MOST_SPEED_UP = 2.0
"""A step of up to this many times the one before goes on from it, and is not sudden."""
MOST_ATMOSPHERE_MM = 150.0
SHARP_EDGE = 0.25
"""The atmosphere is smooth: next to the points that it has moved most, others have more than this share of that."""
FEWEST_INTERVALS = 1.75
"""A rule with a shorter window cannot wait for the next epoch, by when a slip would have left the window."""
TRIED_FIRST = 16


def lasting_levels(
    timeline: Timeline, states: States, network: Network, label: np.ndarray, needed: np.ndarray, instant: pd.Timestamp
) -> np.ndarray:
    """For each of a field's points, its measured level as far as that counts for its group.

    Parameters
    ----------
    states
        Those of `instant` alone.
    label
        Each point's group, or -1.
    needed
        By group, how many of its points must reach a level.
    """
    level = states.columns["measured_level"][network.numbers, 0]
    alarmed = np.flatnonzero((level >= FIRST_ALARM) & (label >= 0))
    if not len(alarmed):
        return level
    highest = group_levels(level, label, needed)
    leading = alarmed[level[alarmed] >= highest[label[alarmed]]]
    stormy = _is_like_a_storm(timeline.readings, network, label, leading, len(needed))
    stormy[label[alarmed][~np.isnat(states.columns["onset"][network.numbers[alarmed], 0])]] = False

    # A few points bear out most groups, and then the rest need not be judged again.
    lasting = np.where(level >= FIRST_ALARM, 0, level)
    first = leading[pd.Series(leading).groupby(label[leading]).cumcount().to_numpy() < TRIED_FIRST]
    lasting[first] = _judged_again(timeline, states, network.numbers[first], stormy[label[first]], instant)
    doubted = np.append(group_levels(lasting, label, needed) < highest, False)[label]
    rest = np.setdiff1d(alarmed[doubted[alarmed]], first)
    lasting[rest] = _judged_again(timeline, states, network.numbers[rest], stormy[label[rest]], instant)
    return np.where(doubted, lasting, level)


def group_levels(level: np.ndarray, label: np.ndarray, needed: np.ndarray) -> np.ndarray:
    """By group, the highest level that the `needed` number of its stations reach.

    >>> group_levels(np.array([5, 3, 4, 5, 3]), np.array([0, 0, 0, 1, -1]), np.array([3, 1]))
    array([3, 5])
    """
    order = np.lexsort((level, label))
    return level[order][np.searchsorted(label[order], np.arange(len(needed)), side="right") - needed]


def _is_like_a_storm(
    readings: Readings, network: Network, label: np.ndarray, leading: np.ndarray, groups: int
) -> np.ndarray:
    """By group: whether the newest step of its `leading` points is sudden, and one that the atmosphere could make."""

    def median_steps_mm(points: np.ndarray, owners: np.ndarray, count: int) -> pd.DataFrame:
        """(group, step), newest first."""
        numbers = network.numbers[points, None]
        rows = readings.bounds[numbers + 1] - 1 - np.arange(count + 1)
        mm = take(readings.mm[:, 0], np.where(rows >= readings.bounds[numbers], rows, -1))
        return pd.DataFrame(-np.diff(mm)).groupby(owners).median().reindex(range(groups))

    steps_mm = median_steps_mm(leading, label[leading], STEPS_COMPARED)
    newest_mm, earlier_mm = steps_mm[0], steps_mm.iloc[:, 1:]
    usual_mm = earlier_mm.median(axis=1)
    scatter_mm = earlier_mm.sub(usual_mm, axis=0).abs().median(axis=1) / MEDIAN_ABSOLUTE_NORMAL
    way = np.sign(newest_mm - usual_mm)
    expected_mm = np.maximum(way * usual_mm, MOST_SPEED_UP * way * steps_mm[1])
    sudden = way * newest_mm - expected_mm > SUDDEN_SIGMAS * scatter_mm

    around = network.neighbours[leading]
    beside = ~np.isin(around, leading)
    beside_mm = median_steps_mm(around[beside], label[leading].repeat(beside.sum(axis=1)), 1)[0]
    sharp = beside_mm / newest_mm < SHARP_EDGE
    return (sudden & ~sharp & (newest_mm.abs() <= MOST_ATMOSPHERE_MM)).to_numpy(copy=True)


def _judged_again(
    timeline: Timeline, states: States, numbers: np.ndarray, stormy: np.ndarray, instant: pd.Timestamp
) -> np.ndarray:
    """The level of each of these points, from the rules that are set and that stay so without its excursions."""
    level, done = np.zeros(len(numbers), np.int8), 0
    for batch in timeline.in_batches(numbers):
        own, done = slice(done, done + len(batch)), done + len(batch)
        history = timeline.history_of(_mended(timeline.readings.select(batch), stormy[own]), batch)
        rows = history.rows_at(np.array([instant], "datetime64[us]"))[:, 0]
        shortest_days = FEWEST_INTERVALS * take(history.measures.record.interval_days, rows)
        for rule, state in zip(timeline.settings.rules, states.rules, strict=True):
            stays = state.active[batch, 0]
            for condition in (each for each in rule.conditions if each.quantity in MOVEMENT and stays.any()):
                again = take(follow_station(condition, history.measures).active, rows, False)
                stays = stays & (again | ((condition.window_days or np.inf) < shortest_days))
            level[own] = np.maximum(level[own], stays * LEVELS.index(rule.level))
    return level


def _mended(readings: Readings, stormy: np.ndarray) -> Readings:
    """The readings without their excursions. The newest counts as one at the points that are `stormy`."""
    bounds, mm = readings.bounds.astype(np.int64), readings.mm.copy()
    days, values = (readings.times - readings.times[first_rows(bounds)]) / DAY, mm[:, 0].astype(float)
    _take_out_excursions(bounds, days, values, trailing_noise(bounds, days, values[None])[0][0], stormy)
    mm[:, 0] = values
    return replace(readings, mm=mm)


@compiled()
def _take_out_excursions(
    bounds: np.ndarray, days: np.ndarray, mm: np.ndarray, noise_mm: np.ndarray, stormy: np.ndarray
) -> None:
    """Move back each reading that leaves its point's pace by far more than the noise, as far as the next returns.

    The newest has no next. At a `stormy` point it is put back on the pace.
    """
    paces = np.empty(PACE_READINGS)
    for point in range(len(bounds) - 1):
        last = bounds[point + 1] - 1
        for at in range(bounds[point] + FEWEST_FOR_NOISE, last + 1):
            for back in range(PACE_READINGS):
                row = at - 1 - back
                paces[back] = (mm[row] - mm[row - 1]) / (days[row] - days[row - 1])
            pace, elapsed = np.sort(paces)[PACE_READINGS // 2], days[at] - days[at - 1]
            out_mm = mm[at] - mm[at - 1] - pace * elapsed
            if at == last:
                mm[at] -= out_mm * stormy[point]
                continue
            way, back_mm = np.sign(out_mm), mm[at + 1] - mm[at] - pace * (days[at + 1] - days[at])
            excursion_mm = min(abs(out_mm), -way * back_mm)
            if excursion_mm > EXCURSION_SIGMAS * noise_mm[last]:
                mm[at] -= way * excursion_mm
