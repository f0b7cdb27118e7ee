"""One round's least-squares fit, and the test that finds a reference which does not fit it.

The errors that the stations share are two straight lines in complex numbers, y = intercept + slope x:

- In plan, x is the place (east + i north, in km) and y the movement (in mm). The intercept is the shift, and the slope
  is the error of scale + i rotation, in ppm: a Helmert transformation.
- In height, x is the square of the range from the instrument, and y the movement up. The slope is that of refraction.

Arrays are (line, reference). The test is Baarda's data snooping.
"""

from __future__ import annotations

from typing import NamedTuple, cast

import numpy as np

from slopeplug.signal.compiling import compiled

PLAN, HEIGHT = range(2)
HEIGHT_VALUE = cast(int, np.int64(HEIGHT))
"""`HEIGHT` as an argument of a kernel, which numba would compile afresh for the plain constant."""
HELD, ANCHORED, FREE = range(3)
"""How a slope was found: it was not; with the instrument taken to stand still; or from the references alone."""
MOST_GAIN = 5.0
"""A slope is fitted if its error at the furthest station is at most this many times a reference's noise."""
MOST_ANCHORED_GAIN = 12.0
"""The same in plan, with the instrument as a fixed point. Its errors of rotation far outweigh that much noise."""
LOW_GAIN = 2.0
"""Over this, the instrument is taken to keep its height if that gives a smaller error."""
AGREED, DISPUTED = -1, -2
"""The verdicts that blame no reference. Any other is a reference's number."""
USUAL = -1
"""The column of the variances that holds those of a usual reference."""
LEAST_MOVE_MM = 3.0
DISPUTE_MULTIPLE = 3.0
MOST_LEVERAGE = 0.98
RIVAL_SHARE, RIVAL_MARGIN = 0.15, 2.0
"""A reference is a suspect if it explains as much as the best, less this share or this many variances."""
WINNING_RATIO, WINNING_MARGIN = 4.0, 4.0
"""A suspect is named if the next leaves this many times as much unexplained, and this many variances more."""
MOST_LEFT_SHARE = 0.2
"""Without the suspect, at most this share of the misfit may be left, beyond noise."""


class Geometry(NamedTuple):
    """Where the references, the instrument and the stations lie along each line."""

    x: np.ndarray
    heights: np.ndarray
    """Of the references, in km."""
    instrument: np.ndarray
    """By line, the instrument's x; NaN while it has not been located."""
    middle: np.ndarray
    radius: np.ndarray
    """By line, how far the stations' x lies from `middle`; infinite where no slope may be fitted."""

    @classmethod
    def empty(cls, references: int) -> Geometry:
        instrument, middle = np.zeros((2, 2), complex)
        return cls(np.zeros((2, references), complex), np.zeros(references), instrument, middle, np.zeros(2))


class Fit(NamedTuple):
    """The two lines of one round."""

    y: np.ndarray
    """What is fitted, in mm."""
    lines: np.ndarray
    """By line, the intercept and the slope."""
    change: np.ndarray
    """How far the lines are from the usual ones."""
    kinds: np.ndarray
    centres: np.ndarray
    spreads: np.ndarray
    """By line, the sum of squared distances from the centre; infinite unless the slope is `FREE`."""
    residuals: np.ndarray
    leverages: np.ndarray

    @classmethod
    def empty(cls, references: int) -> Fit:
        (y, residuals), (lines, change) = np.zeros((2, 2, references), complex), np.zeros((2, 2, 2), complex)
        kinds, centres, spreads = np.zeros(2, np.int64), np.zeros(2, complex), np.zeros(2)
        return cls(y, lines, change, kinds, centres, spreads, residuals, np.zeros((2, references)))


@compiled()
def count_of(marks: np.ndarray) -> int:
    """The sum of a short array. It compiles much faster than NumPy's."""
    count = 0
    for mark in marks:
        count += mark
    return count


@compiled()
def subtract(result: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
    for line in range(2):
        for at in range(result.shape[1]):
            result[line, at] = first[line, at] - second[line, at]


@compiled()
def lay_out(
    geometry: Geometry, places: np.ndarray, heights: np.ndarray, instrument: complex, middle: complex, radius: float
) -> None:
    """Set the geometry from places in plan. Until the instrument is located, no slope can be fitted in height."""
    located = not np.isnan(instrument)
    for at in range(len(places)):
        geometry.x[PLAN, at], geometry.x[HEIGHT, at] = places[at], abs(places[at] - instrument) ** 2 if located else 0
        geometry.heights[at] = heights[at]
    geometry.instrument[PLAN], geometry.instrument[HEIGHT] = instrument, 0 if located else np.nan
    half = (abs(middle - instrument) + radius) ** 2 / 2 if located else np.inf
    geometry.middle[PLAN], geometry.middle[HEIGHT] = middle, half
    geometry.radius[PLAN], geometry.radius[HEIGHT] = radius, half


@compiled()
def fit_line(fit: Fit, line: int, geometry: Geometry, used: np.ndarray, usual: np.ndarray) -> None:
    """Fit one line to the `used` references, and give all their residuals. What they cannot tell is as is `usual`."""
    x, y, count, centre, mean = geometry.x[line], fit.y, 0, 0j, 0j
    for at in range(len(x)):
        if used[at]:
            count, centre, mean = count + 1, centre + x[at], mean + y[line, at]
    centre, mean, spread, product = centre / count, mean / count, 0.0, 0j
    for at in range(len(x)):
        if used[at]:
            spread += abs(x[at] - centre) ** 2
            product += (x[at] - centre).conjugate() * y[line, at]
    instrument, middle, radius = geometry.instrument[line], geometry.middle[line], geometry.radius[line]
    free_gain = (abs(middle - centre) + radius) / np.sqrt(spread) if count > 1 + line else np.inf
    anchored_gain = (abs(middle - instrument) + radius) / abs(centre - instrument)
    if free_gain < MOST_GAIN and not (line == HEIGHT and max(anchored_gain, LOW_GAIN) < free_gain):
        kind, slope = FREE, product / spread
    elif anchored_gain < (MOST_ANCHORED_GAIN if line == PLAN else MOST_GAIN):
        kind, slope = ANCHORED, (mean - usual[line, 0] - usual[line, 1] * instrument) / (centre - instrument)
    else:
        kind, slope = HELD, usual[line, 1]
    fit.lines[line, 0], fit.lines[line, 1], fit.kinds[line] = mean - slope * centre, slope, kind
    fit.centres[line], fit.spreads[line] = centre, spread if kind == FREE else np.inf
    for at in range(len(x)):
        fit.residuals[line, at] = y[line, at] - mean - slope * (x[at] - centre)
        fit.leverages[line, at] = 1 / count + abs(x[at] - centre) ** 2 / fit.spreads[line]


@compiled()
def own_move(fit: Fit, line: int, at: int) -> complex:
    """How far a reference of the fit lies from the line through the others; zero if they give none."""
    return fit.residuals[line, at] / (1 - fit.leverages[line, at]) if fit.leverages[line, at] < MOST_LEVERAGE else 0j


@compiled()
def find_misfit(fit: Fit, geometry: Geometry, used: np.ndarray, variances: np.ndarray, sigmas: float) -> int:
    """The one reference that lies `sigmas` from the others. Otherwise `AGREED` or, far beyond that, `DISPUTED`.

    Where several explain the misfit as well, it is the one that accounts for the lines' `change` at the instrument.
    """
    explained, excess, total = np.zeros(len(used)), np.zeros(len(used)), 0.0
    most, worst = 0.0, 0.0
    for at in range(len(used)):
        for line in range(2 * used[at]):
            move, share = abs(own_move(fit, line, at)), max(1 - fit.leverages[line, at], 1 - MOST_LEVERAGE)
            noise = np.sqrt(max(variances[line, at], variances[line, USUAL]) / share)
            excess[at] = max(excess[at], move / max(sigmas * noise, LEAST_MOVE_MM))
            explained[at] += move**2 * share / variances[line, USUAL]
            total += abs(fit.residuals[line, at]) ** 2 / variances[line, USUAL]
        most, worst = max(most, explained[at]), max(worst, excess[at])
    if worst < 1:
        return AGREED
    suspect, best, second = 0, np.inf, np.inf
    for at in range(len(used)):
        if used[at] and explained[at] >= most - max(RIVAL_MARGIN, RIVAL_SHARE * most):
            score = _unexplained(fit, geometry, at, variances)
            suspect, best, second = (at, score, best) if score < best else (suspect, best, min(second, score))
    wins = second > WINNING_RATIO * best + WINNING_MARGIN
    if wins and total - explained[suspect] < MOST_LEFT_SHARE * total + len(used):
        return suspect if excess[suspect] >= 1 else AGREED
    return DISPUTED if worst > DISPUTE_MULTIPLE else AGREED


@compiled()
def _unexplained(fit: Fit, geometry: Geometry, at: int, variances: np.ndarray) -> float:
    """How much the instrument must have moved if this reference did; or, where there is none, the network deformed."""
    score = 0.0
    for line in range(2):
        if fit.kinds[line] != FREE:
            continue
        move, arm = own_move(fit, line, at), geometry.x[line, at] - fit.centres[line]
        instrument, change = geometry.instrument[line], fit.change[line]
        own_slope = move * arm.conjugate() / fit.spreads[line]
        if np.isnan(instrument):
            left = (change[1] - own_slope) * np.sqrt(fit.spreads[line])
        else:
            own_shift = move * (fit.leverages[line, at] - abs(arm) ** 2 / fit.spreads[line])
            left = change[0] + change[1] * instrument - own_shift - own_slope * (instrument - fit.centres[line])
        score += abs(left) ** 2 / variances[line, USUAL]
    return score
