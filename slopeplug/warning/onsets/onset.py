"""The onset of acceleration, with nothing to configure.

An onset is a velocity well above its baseline, on any rung of the station's `Ladder`, that no step, spike or cycle can
have brought about. A step is ruled out by a second fast window before the first or, where readings are too few to
wait for that, by a fit that allows for one. A cycle is ruled out by how fast the station has moved the other way.
"""

from __future__ import annotations

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.warning.onsets.ladder import (
    BASELINE,
    FASTEST_DOWN,
    FASTEST_UP,
    SPARSE_DAYS,
    Ladder,
    tile_of,
    window_of,
)
from slopeplug.warning.readings.jumps import known_mm
from slopeplug.warning.readings.record import CleanRecord

ALWAYS_USED_WINDOW = 8
SEASON_DAYS = 92
"""Longer windows would take the seasons for acceleration; only sparse surveys need them."""
LONGEST_STEP_TEST = 32

NEWER_SIGMAS = 4.5
OLDER_SIGMAS = 2.5
ALONE_SIGMAS = 5.5
"""For one window of daily readings, with no fast one before it."""
SPARSE_SIGMAS = 3.5
"""Sparse readings give chance far fewer tries a year."""
STEPLESS_SIGMAS = 3.0
PART_SIGMAS = 1.0
SPEED_UP = 1.5
"""The least ratio to the baseline that counts as acceleration, however precise the instrument."""
BEYOND_REVERSIBLE = 2.0
"""The least ratio to the speed at which the station has moved the other way, as it does with heat and cold."""
BEYOND_RETRACING = 6.0
"""The same, while the station is only going back to where it has been before."""
RETRACING_DAYS, RETRACING_SAMPLES = 3 * 365, 256
FURTHER_GAIN = 1.2

CLEAR, FIRING, RISING = 1, 2, 3
"""A rung stands clear of its baseline; does so surely; and is also clearly faster than a window ago."""


@compiled(inline="always")
def is_sparse(record: CleanRecord, start: int, rung: int, at: int) -> bool:
    """Whether a window holds sparse readings, and few enough of them to be tested for a step."""
    window, days = window_of(rung), record.days
    if not 2 < window <= min(LONGEST_STEP_TEST, at + 1) or record.interval_days[start + at] <= SPARSE_DAYS:
        return False
    return days[start + at] - days[start + at - window + 1] > SPARSE_DAYS * (window - 1)


@compiled()
def aim(ladder: Ladder, rung: int, at: int, weights: np.ndarray) -> float:
    """Set the least-squares weights that measure movement along the gain in velocity, trusting quiet axes most.

    Returns the baseline's part along it, or 0 if that is against it.
    """
    length = scale = baseline = 0.0
    for axis in range(len(weights)):
        usual = ladder.usual[rung, axis, BASELINE, tile_of(rung, at)]
        gain = ladder.velocity[rung, axis, at] - usual
        weights[axis] = gain / ladder.noise_mm[rung, axis, at] ** 2
        length, scale, baseline = length + gain**2, scale + weights[axis] * gain, baseline + weights[axis] * usual
    factor = np.sqrt(length) / max(scale, 1e-300)
    for axis in range(len(weights)):
        weights[axis] *= factor
    return max(baseline * factor, 0.0)


@compiled()
def along(ladder: Ladder, rung: int, at: int, weights: np.ndarray) -> tuple[float, float, float]:
    """Along `weights`: the velocity of the window that ends at a reading, that of the window before, and the error."""
    newer = older = variance = 0.0
    for axis, weight in enumerate(weights):
        newer += weight * ladder.velocity[rung, axis, at]
        older += weight * ladder.settled[rung, axis, at - window_of(rung)] if at >= window_of(rung) else np.nan
        variance += (weight * ladder.noise_mm[rung, axis, at]) ** 2
    return newer, older, np.sqrt(variance) / ladder.leverage_days[rung, at]


@compiled()
def rung_states(
    ladder: Ladder, rungs: int, record: CleanRecord, start: int, stop: int, weights: np.ndarray
) -> np.ndarray:
    """(reading, rung): 0, `CLEAR`, `FIRING` or `RISING`."""
    states = np.zeros((stop - start, rungs), np.int8)
    days, interval_days = record.days, record.interval_days[start:stop]
    bounds = np.empty((3, stop - start))
    gain, older_gain, excess = bounds[0], bounds[1], bounds[2]
    for rung in range(rungs):
        window = window_of(rung)
        bounds.fill(0.0)
        for axis in range(len(weights)):
            _add_bounds(ladder, rung, axis, bounds)
        for at in range(window, stop - start):
            if not (gain[at] > SPARSE_SIGMAS**2 and excess[at] > 0):
                continue
            if interval_days[at] < 1 and not (gain[at] > NEWER_SIGMAS**2 and older_gain[at] > OLDER_SIGMAS**2):
                continue
            span_days = min(window * interval_days[at], days[start + at] - days[start + at - window])
            if window <= ALWAYS_USED_WINDOW or span_days <= SEASON_DAYS:
                states[at, rung] = _state(ladder, record, start, rung, at, states[at - 1, rung] > 0, weights)
    return states


@compiled()
def _add_bounds(ladder: Ladder, rung: int, axis: int, bounds: np.ndarray) -> None:
    """Add one axis' part to three quick bounds on the tests of `_state`, which few readings pass.

    The first two are at least the squared gains of the newer and the older window, in units of their error. The third
    is positive where `SPEED_UP` is met.
    """
    velocity, settled, usual = ladder.velocity[rung, axis], ladder.settled[rung, axis], ladder.usual[rung, axis]
    window, leverage_days, noise_mm = window_of(rung), ladder.leverage_days[rung], ladder.noise_mm[rung, axis]
    for tile in range(1, bounds.shape[1] // window + 1):
        baseline = usual[BASELINE, tile]
        for at in range(
            np.uintp(max(tile * window - 1, window)), np.uintp(min((tile + 1) * window - 1, bounds.shape[1]))
        ):
            precision = leverage_days[at] / noise_mm[at]
            bounds[0, at] += ((velocity[at] - baseline) * precision) ** 2
            bounds[1, at] += ((settled[at - np.uintp(window)] - baseline) * precision) ** 2
            bounds[2, at] += velocity[at] ** 2 - (SPEED_UP * baseline) ** 2


@compiled()
def _state(
    ladder: Ladder, record: CleanRecord, start: int, rung: int, at: int, was_clear: bool, weights: np.ndarray
) -> int:
    """One entry of `rung_states`, given whether the rung was `CLEAR` or more at the reading before."""
    baseline = aim(ladder, rung, at, weights)
    newer, older, sigma = along(ladder, rung, at, weights)
    window, sparse = window_of(rung), is_sparse(record, start, rung, at)
    if not (newer - baseline > (SPARSE_SIGMAS if sparse else NEWER_SIGMAS) * sigma and _has_sped_up(ladder, rung, at)):
        return 0
    beyond = (newer - baseline) / _fastest_against(ladder, rung - 1 if sparse else rung, at, weights)
    if beyond <= BEYOND_REVERSIBLE or (beyond <= BEYOND_RETRACING and _is_retracing(record, start, rung, at, weights)):
        return 0
    # Two steps, or a surge that is over, can tilt a window; but then its parts are not all moving.
    sustained = older - baseline > OLDER_SIGMAS * sigma
    for finer in range(max(rung - 2, 0), rung):
        part, part_before, part_sigma = along(ladder, finer, at, weights)
        if not part + PART_SIGMAS * part_sigma > (newer + baseline) / 2:
            return 0
        sustained &= part_before + PART_SIGMAS * part_sigma > (older + baseline) / 2
    daily = record.interval_days[start + at] >= 1 and window >= ALWAYS_USED_WINDOW
    alone = sparse or (daily and newer - baseline > ALONE_SIGMAS * sigma)
    if alone and not sustained and window <= LONGEST_STEP_TEST:
        sustained = _is_no_step(record, start + at, window, baseline, weights)
    if sustained and (was_clear or sparse):
        return RISING if newer - older > NEWER_SIGMAS * sigma and newer > FURTHER_GAIN * older else FIRING
    return CLEAR if sustained else 0


@compiled(inline="always")
def _has_sped_up(ladder: Ladder, rung: int, at: int) -> bool:
    """Whether the speed, in whatever direction, is `SPEED_UP` times that of the baseline."""
    squares = usual_squares = 0.0
    for axis in range(ladder.velocity.shape[1]):
        squares += ladder.velocity[rung, axis, at] ** 2
        usual_squares += ladder.usual[rung, axis, BASELINE, tile_of(rung, at)] ** 2
    return squares > SPEED_UP**2 * usual_squares


@compiled(inline="always")
def _fastest_against(ladder: Ladder, rung: int, at: int, weights: np.ndarray) -> float:
    """The highest speed at which the station has moved against `weights`."""
    squares = 0.0
    for axis, weight in enumerate(weights):
        way = FASTEST_DOWN if weight > 0 else FASTEST_UP
        squares += (weight * ladder.usual[rung, axis, way, tile_of(rung, at)]) ** 2
    return np.sqrt(squares)


@compiled()
def _is_retracing(record: CleanRecord, start: int, rung: int, at: int, weights: np.ndarray) -> bool:
    """Whether the station was further along `weights` than it is now, at some time before the last two windows."""
    now = start + at
    for then in range(now - 2 * window_of(rung), start - 1, -max(at // RETRACING_SAMPLES, 1)):
        ahead = 0.0
        for axis, weight in enumerate(weights):
            ahead += weight * (record.mm[axis, then] - record.mm[axis, now] - record.spike_mm[axis, now])
        if ahead > 0 and record.days[now] - record.days[then] <= RETRACING_DAYS:
            return True
    return False


@compiled()
def _is_no_step(record: CleanRecord, last: int, window: int, baseline: float, weights: np.ndarray) -> bool:
    """Whether a window is still clearly faster than the baseline with one step allowed anywhere in it."""
    days, moved, variance = record.days[last - window + 1 : last + 1], np.zeros(window), 0.0
    for axis, weight in enumerate(weights):
        variance += (weight * record.noise_mm[axis, last]) ** 2
        for at in range(window):
            row = last - window + 1 + at
            moved[at] += weight * known_mm(record.mm[axis], record.spike_mm[axis], record.spike_waits[axis], row, last)
    for cut in range(1, window):
        spread = moment = 0.0
        for low, high in ((0, cut), (cut, window)):
            middle = days[low:high].mean()
            for at in range(low, high):
                spread, moment = spread + (days[at] - middle) ** 2, moment + (days[at] - middle) * moved[at]
        if not moment / spread - baseline > max(
            STEPLESS_SIGMAS * np.sqrt(variance / spread), (SPEED_UP - 1) * baseline
        ):
            return False
    return True
