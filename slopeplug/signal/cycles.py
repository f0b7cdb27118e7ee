"""A station's daily cycle, learnt from its past.

At the end of each day a parabola and three daily harmonics are fitted to the last two days. The cycle of the next
day has the median harmonics of the latest fits, each kept only as far as it stands clear of its error.
"""

from __future__ import annotations

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.signal.medians import push, quantile

HARMONICS = 3
TREND_TERMS = 3
TERMS = TREND_TERMS + 2 * HARMONICS
FIT_DAYS = 2
FEWEST_READINGS = 8
LEAST_SPAN_DAYS = 1.25
FITS_KEPT = 7
FEWEST_FOR_MEDIAN = 5
"""A step spoils two fits. With fewer than this many, a harmonic must exceed the scatter, not just its own error."""
CLEAR_SIGMAS = 3.0
LEAK_SHARE = 0.3
"""A slope that is speeding up leaks into the harmonics, by up to this share of the parabola. Such a fit is not used."""
RIDGE = 0.02
"""Keeps a fit defined where readings come at only some hours of the day."""


@compiled()
def daily_cycles(bounds: np.ndarray, days: np.ndarray, mm: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """The daily cycle at each reading, learnt from readings at least two rows earlier, whose spikes are known.

    Parameters
    ----------
    bounds
        Station i has the readings `bounds[i]:bounds[i + 1]`.
    days
        (reading,): time in days.
    mm, usable
        (axis, reading): the values, and whether each may be learnt from.

    Returns
    -------
    (axis, reading) in mm; zero until a cycle is learnt, and for fewer than four readings a day.

    Examples
    --------
    >>> days = np.arange(120) / 24
    >>> cycle = 5 * np.sin(2 * np.pi * days)[None]
    >>> learnt = daily_cycles(np.array([0, 120]), days, 3 * days + cycle, np.ones((1, 120), bool))
    >>> bool(np.abs(learnt - cycle)[0, 50:].max() < 0.05)
    True
    """
    cycle = np.zeros(mm.shape)
    waves = _waves(days)
    windows, scatters = np.empty((2 * HARMONICS, 2, FITS_KEPT)), np.empty((2, FITS_KEPT))
    system, fit, learnt = np.empty((TERMS + 1, TERMS + 1)), np.empty(TERMS + 1), np.empty(2 * HARMONICS)
    for axis in range(len(mm)):
        for station in range(len(bounds) - 1):
            first, fits, day, count = bounds[station], 0, FIT_DAYS, 0
            learnt.fill(0.0)
            for at in range(bounds[station] + 2, bounds[station + 1]):
                if days[at - 1] - days[bounds[station]] >= day:
                    day = int(days[at - 1] - days[bounds[station]]) + 1
                    while days[first] < days[at - 2] - FIT_DAYS:
                        first += 1
                    used, scatter = _fit(days, mm[axis], usable[axis], waves, first, at - 1, system, fit)
                    if used:
                        for term in range(2 * HARMONICS):
                            push(windows[term], fits, fit[TREND_TERMS + term])
                        fits, count = push(scatters, fits, scatter), used
                        _learn(windows, scatters, fits, count, learnt)
                if fits:
                    for term in range(2 * HARMONICS):
                        cycle[axis, at] += learnt[term] * waves[at, term]
    return cycle


@compiled()
def _waves(days: np.ndarray) -> np.ndarray:
    """(reading, term): the cosine and sine of each harmonic."""
    waves = np.empty((len(days), 2 * HARMONICS))
    for at in range(len(days)):
        turn = wave = np.exp(2j * np.pi * (days[at] % 1))
        for harmonic in range(HARMONICS):
            waves[at, 2 * harmonic], waves[at, 2 * harmonic + 1] = wave.real, wave.imag
            wave *= turn
    return waves


@compiled(fastmath=True)
def _fit(
    days: np.ndarray,
    mm: np.ndarray,
    usable: np.ndarray,
    waves: np.ndarray,
    start: int,
    stop: int,
    system: np.ndarray,
    fit: np.ndarray,
) -> tuple[int, float]:
    """Fit the readings `start:stop` into `fit`. Returns their count, or 0 if the fit is not used, and their scatter."""
    if stop - start < FEWEST_READINGS or days[stop - 1] - days[start] < LEAST_SPAN_DAYS:
        return 0, 0.0
    count, middle = 0, (days[start] + days[stop - 1]) / 2
    terms = np.empty((TERMS + 1, stop - start))
    for at in range(start, stop):
        if usable[at]:
            time = days[at] - middle
            terms[0, count], terms[1, count], terms[2, count] = 1.0, time, time * time
            for term in range(2 * HARMONICS):
                terms[TREND_TERMS + term, count] = waves[at, term]
            terms[TERMS, count], count = mm[at] - mm[start], count + 1
    if count < max(FEWEST_READINGS, (stop - start) // 2):
        return 0, 0.0
    for row in range(TERMS + 1):
        for column in range(row, TERMS + 1):
            total = 0.0
            for at in range(count):
                total += terms[row, at] * terms[column, at]
            system[row, column] = total
    for term in range(TREND_TERMS, TERMS):
        system[term, term] += RIDGE
    _solve(system, fit)
    power = 0.0
    for term in range(TREND_TERMS, TERMS):
        power += fit[term] ** 2
    if power < (LEAK_SHARE * fit[2]) ** 2:
        return 0, 0.0
    return count, np.sqrt(max(system[TERMS, TERMS], 0.0) / max(count - TERMS, 1))


@compiled(inline="always")
def _solve(system: np.ndarray, fit: np.ndarray) -> None:
    """Solve the upper triangle of the normal equations by elimination. Its last entry becomes the squared misfit."""
    for pivot in range(TERMS):
        for row in range(pivot + 1, TERMS + 1):
            ratio = system[pivot, row] / system[pivot, pivot]
            for column in range(row, TERMS + 1):
                system[row, column] -= ratio * system[pivot, column]
    for term in range(TERMS - 1, -1, -1):
        fit[term] = system[term, TERMS]
        for later in range(term + 1, TERMS):
            fit[term] -= system[term, later] * fit[later]
        fit[term] /= system[term, term]


@compiled()
def _learn(windows: np.ndarray, scatters: np.ndarray, fits: int, count: int, learnt: np.ndarray) -> None:
    """Set each harmonic to the median of the fits, shrunk to zero where it is within `CLEAR_SIGMAS` errors of it."""
    error = quantile(scatters, fits, 0.5)
    if fits >= FEWEST_FOR_MEDIAN:
        error *= np.sqrt(2 / count * FIT_DAYS / min(fits, FITS_KEPT))
    for term in range(0, 2 * HARMONICS, 2):
        cosine, sine = quantile(windows[term], fits, 0.5), quantile(windows[term + 1], fits, 0.5)
        doubt = (CLEAR_SIGMAS * error) ** 2 / (cosine**2 + sine**2)
        kept = 1 - doubt**2 if doubt < 1 else 0.0
        learnt[term], learnt[term + 1] = kept * cosine, kept * sine
