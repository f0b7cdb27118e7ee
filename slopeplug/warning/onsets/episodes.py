"""Episodes of acceleration: where each began, and when it ends."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.signal.spikes import LONGEST_SPIKE
from slopeplug.warning.onsets.ladder import BASELINE_WINDOWS, Ladder, window_of
from slopeplug.warning.onsets.onset import (
    FIRING,
    FURTHER_GAIN,
    OLDER_SIGMAS,
    RISING,
    aim,
    along,
    is_sparse,
    rung_states,
)
from slopeplug.warning.readings.record import CleanRecord

SLOWING_SIGMAS = 2.0
EASING_SIGMAS = 3.0
ONSET_WINDOWS = 8
"""An onset is traced back by at most this many windows."""
TURNING_SHARE = 0.25
"""It lies where the station first outran its baseline by this share of the gain in speed."""
DRIFTING_RATIO = 3.0
"""Noise drifts if a rung has shown this many times as much of it as the shortest has."""
PLAIN_SIGMAS = 9.0
WINDOWS_AN_EPISODE = 4
LEVEL_SPELL_MULTIPLE = 2


class Episodes(NamedTuple):
    """The episode that stands at each reading of a record, and its failure window."""

    onset: np.ndarray
    """The row at which it began, as judged when it was raised; or -1."""
    fitted_from: np.ndarray
    """The same, as judged once two windows have been fast."""
    easing: np.ndarray
    """Whether its speed is past its peak."""
    faint: np.ndarray
    """Whether the instrument's correlated noise could still be all that there is to it."""
    survived_mm_per_day: np.ndarray
    """The highest speed of the station's earlier episodes."""
    days_left: np.ndarray
    """(3, reading): the time to the earliest, likeliest and latest failure, or NaN."""
    withheld: np.ndarray
    """The position in `failure.WITHHELD` of the reason that there is no window."""


@compiled()
def find_episodes(ladder: Ladder, rungs: int, record: CleanRecord, station: int, found: Episodes) -> None:
    """Follow each of a station's episodes from the reading that revealed it to the one that ended it.

    One that a spike revealed ends when the spike is shown, and leaves no trace.
    """
    start, stop = record.bounds[station], record.bounds[station + 1]
    weights = np.empty(len(record.mm))
    states = rung_states(ladder, rungs, record, start, stop, weights)
    ended, final_speed, fastest = 0, 0.0, 0.0
    withdrawn = 0
    for raised in range(stop - start):
        for rung in range(rungs):
            if states[raised, rung] < FIRING or raised < max(ended + window_of(rung), withdrawn):
                continue
            if not _is_new(ladder, rung, raised, ended, final_speed, weights):
                continue
            began, rough = _turning_point(ladder, record, start, rung, raised, ended, weights)
            wait = _spike_wait(record, start + raised, stop)
            followed = states[: raised + wait] if wait else states
            end, speed, peak = _follow(ladder, record, start, followed, rung, began, raised, weights, found.easing)
            fitted_from, faint = began, True
            for at in range(raised, end):
                for other in range(rungs if rough else 0):
                    if rough and states[at, other] >= FIRING:
                        better, rough = _turning_point(ladder, record, start, other, at, ended, weights)
                        fitted_from = fitted_from if rough else min(began, better)
                found.onset[start + at], found.fitted_from[start + at] = start + began, start + fitted_from
                faint = faint and (record.unconfirmed[start + at] > 0 or not _is_plain(ladder, states, at, weights))
                found.faint[start + at], found.survived_mm_per_day[start + at] = faint, fastest
            if wait and end == raised + wait:
                withdrawn = end
            else:
                ended, final_speed, fastest = end, speed, max(fastest, peak)


@compiled(inline="always")
def _spike_wait(record: CleanRecord, row: int, stop: int) -> int:
    """How many readings later an unconfirmed reading is shown to be a spike; 0 if it is not."""
    for wait in range(1, min(LONGEST_SPIKE + 1, stop - row)):
        if record.unconfirmed[row] and record.disproved[row + wait] >= wait:
            return wait
    return 0


@compiled()
def _is_plain(ladder: Ladder, states: np.ndarray, at: int, weights: np.ndarray) -> bool:
    """Whether some rung shows a gain in speed that no drift of the noise could give.

    Noise that drifts is known only roughly over long windows, and has far larger excursions than white noise has.
    """
    for rung in range(states.shape[1]):
        if states[at, rung] >= FIRING:
            baseline = aim(ladder, rung, at, weights)
            speed, _, sigma = along(ladder, rung, at, weights)
            own_mm = along(ladder, 0, at, weights)[2] * ladder.leverage_days[0, at]
            drifts = sigma * ladder.leverage_days[rung, at] > DRIFTING_RATIO * own_mm
            if not drifts or speed - baseline > PLAIN_SIGMAS * sigma:
                return True
    return False


@compiled()
def _is_new(ladder: Ladder, rung: int, raised: int, ended: int, slowest: float, weights: np.ndarray) -> bool:
    """Whether a fast window starts a new episode.

    While the baseline still includes the time before the last episode, that takes a further rise in speed.
    """
    window = window_of(rung)
    if raised > ended + BASELINE_WINDOWS * window:
        return True
    aim(ladder, rung, raised, weights)
    for at in range(ended + window, raised, window):
        speed, _, sigma = along(ladder, rung, at, weights)
        slowest = min(slowest, speed + SLOWING_SIGMAS * sigma)
    return along(ladder, rung, raised, weights)[0] > FURTHER_GAIN * slowest


@compiled()
def _turning_point(
    ladder: Ladder,
    record: CleanRecord,
    start: int,
    rung: int,
    raised: int,
    earliest: int,
    weights: np.ndarray,
) -> tuple[int, bool]:
    """The last reading before the station outran a pace between its baseline and that of its first fast window.

    Also whether only one window is fast, which places it less well.
    """
    baseline = aim(ladder, rung, raised, weights)
    newer, older, sigma = along(ladder, rung, raised, weights)
    window = window_of(rung)
    single = is_sparse(record, start, rung, raised) or not older - baseline > OLDER_SIGMAS * sigma
    pace = baseline + TURNING_SHARE * ((newer if single else older) - baseline)
    began, least = earliest, np.inf
    for at in range(max(raised - ONSET_WINDOWS * window, earliest), raised + 1 - (2 if single else window)):
        lead = -pace * record.days[start + at]
        for axis, weight in enumerate(weights):
            lead += weight * record.mm[axis, start + at]
        if lead < least:
            began, least = at, lead
    return began, single


@compiled()
def _follow(
    ladder: Ladder,
    record: CleanRecord,
    start: int,
    states: np.ndarray,
    rung: int,
    began: int,
    raised: int,
    weights: np.ndarray,
    easing: np.ndarray,
) -> tuple[int, float, float]:
    """The reading at which an episode ends, the most that the speed then is, and its highest speed.

    It ends when the speed has fallen to the geometric mean of its highest and the baseline, or has not gained for
    twice as long as it took to rise. The window grows with the episode, so that a long one is not ended by a short
    pause. A reading that may understate the movement neither ends nor eases it, nor does one that may be a spike,
    which sets no peak either.
    """
    baseline = aim(ladder, rung, raised, weights)
    peak = highest = mark = 0.0
    gained = raised
    for at in range(raised, len(states)):
        while rung + 1 < states.shape[1] and WINDOWS_AN_EPISODE * window_of(rung + 1) <= at - began:
            rung, peak = rung + 1, 0.0
        speed, _, sigma = along(ladder, rung, at, weights)
        confirmed = not record.unconfirmed[start + at]
        if confirmed:
            peak, highest = max(peak, speed), max(highest, speed)
            if speed > FURTHER_GAIN * mark:
                mark, gained = speed, at
        rising = record.doubtful[start + at]
        for finer in range(rung):
            rising |= states[at, finer] == RISING
        if rising:
            continue
        at_most = speed + SLOWING_SIGMAS * sigma
        slowed = at_most < np.sqrt(mark * max(baseline, sigma))
        if confirmed and (slowed or at - gained > LEVEL_SPELL_MULTIPLE * (gained - began)):
            return at, at_most, highest
        if confirmed or (at > raised and easing[start + at - 1]):
            for finer in range(max(rung - 2, 0), rung + 1):
                speed, _, sigma = along(ladder, finer, at, weights)
                easing[start + at] |= speed + EASING_SIGMAS * sigma < peak
    return len(states), np.inf, highest
