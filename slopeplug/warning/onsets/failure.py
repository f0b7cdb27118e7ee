"""The time of failure by Fukuzono's inverse velocity, as a window.

If 1/v falls on a line to zero at t_f, then d(t) = c - ln(t_f - t) / A. Fitting that curve to the readings is
the same model as fitting the line to 1/v, but it never divides by a noisy velocity, and it cannot give a time
before the newest reading. It is fitted over the last 16, 32, 64, ... readings since the onset.

Any acceleration can be given a date in this way, and most end without failure. So a date also needs evidence: see
`_verdict`.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.warning.onsets.curves import compare_curves, fit_fukuzono
from slopeplug.warning.onsets.episodes import Episodes
from slopeplug.warning.onsets.ladder import Ladder
from slopeplug.warning.readings.record import CleanRecord

BINS = 16
FEWEST_BINS = 6
WINDOW_SIGMAS = 2.5
LEAST_RELATIVE_ERROR = 0.1

SOME_EVIDENCE, CLEAR_EVIDENCE, OVERWHELMING_EVIDENCE = 1.0, 4.0, 25.0
"""Of a failing curve against an exponential: the square of a number of standard errors."""
BEYOND_SURVIVED = 1.2
CREEP_MM_PER_DAY = 0.5
ADVANCED_SPEED_UP, FAR_ADVANCED_SPEED_UP = 3.5, 10.0
QUICK_DAYS = 3.0
"""A time left that is too short for a season, and too short to wait for evidence."""

WITHHELD = (
    "",
    "no onset of acceleration",
    "too few readings since the onset",
    "too few readings since a logged step",
    "inverse velocity is not clearly falling",
    "the station has been as fast before without failing",
    "the acceleration is not clearly of the failing kind",
    "the newest readings cannot be relied on",
)
"""Why there is no window."""
GIVEN, NO_ONSET, TOO_FEW, LOGGED_STEP, NOT_FALLING, SURVIVED, NOT_FAILING, DOUBTFUL = range(len(WITHHELD))


class Fits(NamedTuple):
    """What the fits over all spans say at one reading. Times are days left, and `left_days` is NaN if no fit counts."""

    earliest: float
    left_days: float
    latest: float
    mm_per_day: float
    speed_up: float
    """The ratio of the speed to that at the start of the fits."""
    best_evidence: float
    longest_evidence: float
    """The evidence of failure in the best fit, and in the longest."""


@compiled()
def find_failure_windows(
    ladder: Ladder,
    rungs: int,
    record: CleanRecord,
    station: int,
    found: Episodes,
) -> None:
    """At each reading of a station's episodes, set the (earliest, likeliest, latest) `days_left`, or why `withheld`.

    No fit reaches back past a logged step. A window stands unchanged through readings that cannot be relied on.
    Those that only lack a reference can give a new one, but cannot withdraw one.
    """
    onset, days_left, withheld = found.fitted_from, found.days_left, found.withheld
    start, stop = record.bounds[station], record.bounds[station + 1]
    sums = _running_sums(record, start, stop)
    step = start
    for at in range(start, stop):
        step = at if record.logged[at] else step
        if onset[at] < 0:
            continue
        count = at - max(onset[at], step) + 1
        if record.doubtful[at]:
            withheld[at] = GIVEN if withheld[at - 1] == GIVEN else DOUBTFUL
            for edge in range(3):
                days_left[edge, at] = days_left[edge, at - 1] - (record.days[at] - record.days[at - 1])
            if not record.uncorrected[at]:
                continue
        else:
            withheld[at] = NOT_FALLING if count >= FEWEST_BINS else LOGGED_STEP if step > onset[at] else TOO_FEW
        if count < FEWEST_BINS or found.easing[at]:
            continue
        fits = _fit_spans(ladder, rungs, record, start, at, count, sums)
        if not np.isnan(fits.left_days):
            verdict = _verdict(fits, found.survived_mm_per_day[at])
            withheld[at] = withheld[at] if record.doubtful[at] and verdict != GIVEN else verdict
            if verdict == GIVEN:
                days_left[0, at], days_left[1, at], days_left[2, at] = fits.earliest, fits.left_days, fits.latest


@compiled()
def _fit_spans(
    ladder: Ladder, rungs: int, record: CleanRecord, start: int, now: int, count: int, sums: np.ndarray
) -> Fits:
    """Fit the last `BINS` readings, then as many means of 2, 4, 8, ... readings, as far back as `count` allows."""
    bins, weights = np.empty((2, BINS)), np.empty(len(record.mm))
    earliest, latest, total, log_left, speed = np.inf, 0.0, 0.0, 0.0, 0.0
    best_evidence, evidence, speed_up = -np.inf, 0.0, 0.0
    for rung in range(-1, rungs):
        size = 1 << (rung + 1)
        used = min(count // size, BINS)
        if used < FEWEST_BINS:
            break
        age_days, mm = bins[0, :used], bins[1, :used]
        noise_mm = _bin(ladder, record, start, now, rung, sums, age_days, mm, weights)
        blur = (size**2 - 1) / 24 * ((age_days[1] - age_days[0]) / size) ** 2  # half the variance of a bin's times
        left, error, gain_mm, misfit = fit_fukuzono(age_days, mm, blur, noise_mm)
        if np.isnan(left):
            continue
        evidence, later_left = compare_curves(age_days, mm, blur, noise_mm, left, misfit)
        margin, weight = WINDOW_SIGMAS * max(error, LEAST_RELATIVE_ERROR), error**-2
        earliest, latest = min(earliest, left / (1 + margin)), max(latest, left / (1 - margin), later_left)
        total, log_left, speed = total + weight, log_left + weight * np.log(left), speed + weight * gain_mm / left
        best_evidence, speed_up = max(best_evidence, evidence), max(speed_up, 1 + age_days[-1] / left)
    return Fits(earliest, np.exp(log_left / total), latest, speed / total, speed_up, best_evidence, evidence)


@compiled()
def _verdict(fits: Fits, survived_mm_per_day: float) -> int:
    """Whether an acceleration is of the failing kind: `GIVEN`, or why not."""
    best, longest = fits.best_evidence, fits.longest_evidence
    if fits.mm_per_day < BEYOND_SURVIVED * survived_mm_per_day:
        return GIVEN if longest >= OVERWHELMING_EVIDENCE and fits.speed_up >= FAR_ADVANCED_SPEED_UP else SURVIVED
    if fits.mm_per_day < CREEP_MM_PER_DAY:
        return GIVEN if best >= OVERWHELMING_EVIDENCE else NOT_FAILING
    quick = fits.left_days <= QUICK_DAYS and best >= -CLEAR_EVIDENCE
    advanced = fits.speed_up >= ADVANCED_SPEED_UP and best >= SOME_EVIDENCE and longest >= 0
    return GIVEN if quick or advanced or best >= CLEAR_EVIDENCE else NOT_FAILING


@compiled()
def _running_sums(record: CleanRecord, start: int, stop: int) -> np.ndarray:
    """(axis and then time, reading + 1): the sum of the station's values before each reading."""
    sums = np.zeros((len(record.mm) + 1, stop - start + 1))
    for series in range(len(sums)):
        values = record.mm[series] if series < len(record.mm) else record.days
        for at in range(stop - start):
            sums[series, at + 1] = sums[series, at] + values[start + at]
    return sums


@compiled()
def _bin(
    ladder: Ladder,
    record: CleanRecord,
    start: int,
    now: int,
    rung: int,
    sums: np.ndarray,
    age_days: np.ndarray,
    mm: np.ndarray,
    weights: np.ndarray,
) -> float:
    """Set the age and the mean position of each of the latest windows of a rung, newest first.

    Rung -1 has single readings. Position is along the movement, trusting quiet axes most. Returns a bin's noise in mm.
    """
    size, end, used = 1 << (rung + 1), now - start + 1, len(mm)
    length = scale = variance = 0.0
    means = np.empty((len(weights), used))
    for axis in range(len(weights)):
        for number in range(used):
            means[axis, number] = (sums[axis, end - number * size] - sums[axis, end - (number + 1) * size]) / size
        for back in range(2):
            if record.spike_waits[axis, now - back] > back:  # a spike that is not yet known to be one
                means[axis, back // size] += record.spike_mm[axis, now - back] / size
        noise_mm = ladder.noise_mm[rung, axis, end - 1] if rung >= 0 else record.noise_mm[axis, now]
        moved = means[axis, 0] - means[axis, -1]
        weights[axis] = moved / noise_mm**2
        length, scale, variance = length + moved**2, scale + weights[axis] * moved, variance + (moved / noise_mm) ** 2
    factor, today = np.sqrt(length) / max(scale, 1e-300), record.days[now]
    for number in range(used):
        age_days[number] = max(
            today - (sums[-1, end - number * size] - sums[-1, end - (number + 1) * size]) / size, 0.0
        )
        mm[number] = 0.0
        for axis in range(len(weights)):
            mm[number] += factor * weights[axis] * means[axis, number]
    return factor * np.sqrt(variance / size)
