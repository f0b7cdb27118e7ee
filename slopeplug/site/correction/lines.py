"""One round's least-squares fit, and the test that finds a reference which does not fit it.

The errors that the stations share are two straight lines in complex numbers, y = intercept + slope x:

- In plan, x is the place (east + i north, in km) and y the movement (in mm). The intercept is the shift, and the slope
  is the error of scale + i rotation, in ppm: a Helmert transformation.
- In height, x is the square of the range from the instrument, and y the movement up. The slope is that of refraction.

Arrays are (line, reference). The test is Baarda's data snooping.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from slopeplug.signal.compiling import compiled

PLAN, HEIGHT = range(2)
HELD, ANCHORED, FREE = range(3)
"""How a slope was found: it was not; with the instrument taken to stand still; or from the references alone."""
MOST_GAIN = 5.0
"""A slope is fitted if its error at the furthest station is at most this many times a reference's noise."""
LOW_GAIN = 2.0
"""Over this, the instrument is taken to keep its height if that gives a smaller error."""
AGREED, DISPUTED = -1, -2
LEAST_MOVE_MM = 3.0
DISPUTE_MULTIPLE = 3.0
MOST_LEVERAGE = 0.98


class Geometry(NamedTuple):
    """Where the references, the instrument and the stations lie along each line."""

    x: np.ndarray
    instrument: np.ndarray
    """By line, the instrument's x; NaN while it has not been located."""
    middle: np.ndarray
    radius: np.ndarray
    """By line, how far the stations' x lies from `middle`; infinite where no slope may be fitted."""


class Fit(NamedTuple):
    """The two lines of one round."""

    lines: np.ndarray
    """By line, the intercept and the slope."""
    kinds: np.ndarray
    centres: np.ndarray
    spreads: np.ndarray
    """By line, the sum of squared distances from the centre; infinite unless the slope is `FREE`."""
    residuals: np.ndarray
    leverages: np.ndarray


@compiled()
def new_fit(references: int) -> Fit:
    lines, residuals = np.zeros((2, 2), np.complex128), np.zeros((2, references), np.complex128)
    return Fit(
        lines, np.zeros(2, np.int64), np.zeros(2, np.complex128), np.zeros(2), residuals, np.zeros((2, references))
    )


@compiled()
def fit_line(fit: Fit, line: int, geometry: Geometry, y: np.ndarray, used: np.ndarray, usual: np.ndarray) -> None:
    """Fit one line to the `used` references, and give all their residuals. What they cannot tell is as is `usual`."""
    x, count, centre, mean = geometry.x[line], 0, 0j, 0j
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
    elif anchored_gain < MOST_GAIN:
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
def find_misfit(
    fit: Fit, geometry: Geometry, used: np.ndarray, variances: np.ndarray, sigmas: float, change: np.ndarray
) -> int:
    """The one reference that lies `sigmas` from the others. Otherwise `AGREED` or, far beyond that, `DISPUTED`.

    Where several explain the misfit as well, it is the one that accounts for the lines' `change` at the instrument.
    The last of the `variances` is that of a usual reference.
    """
    explained, excess, total = np.zeros(len(used)), np.zeros(len(used)), 0.0
    most, worst = 0.0, 0.0
    for at in range(len(used)):
        for line in range(2 * used[at]):
            move, share = abs(own_move(fit, line, at)), max(1 - fit.leverages[line, at], 1 - MOST_LEVERAGE)
            noise = np.sqrt(max(variances[line, at], variances[line, -1]) / share)
            excess[at] = max(excess[at], move / max(sigmas * noise, LEAST_MOVE_MM))
            explained[at] += move**2 * share / variances[line, -1]
            total += abs(fit.residuals[line, at]) ** 2 / variances[line, -1]
        most, worst = max(most, explained[at]), max(worst, excess[at])
    if worst < 1:
        return AGREED
    suspect, best, second = 0, np.inf, np.inf
    for at in range(len(used)):
        if used[at] and explained[at] >= most - max(2.0, 0.15 * most):
            score = _unexplained(fit, geometry, at, variances, change)
            suspect, best, second = (at, score, best) if score < best else (suspect, best, min(second, score))
    if second > 4 * best + 4 and total - explained[suspect] < 0.2 * total + len(used):
        return suspect if excess[suspect] >= 1 else AGREED
    return DISPUTED if worst > DISPUTE_MULTIPLE else AGREED


@compiled()
def _unexplained(fit: Fit, geometry: Geometry, at: int, variances: np.ndarray, change: np.ndarray) -> float:
    """How much the instrument must have moved if this reference did; or, where there is none, the network deformed."""
    score = 0.0
    for line in range(2):
        if fit.kinds[line] == FREE:
            move, arm, instrument = (
                own_move(fit, line, at),
                geometry.x[line, at] - fit.centres[line],
                geometry.instrument[line],
            )
            tilt = move * arm.conjugate() / fit.spreads[line]
            left = (change[line, 1] - tilt) * np.sqrt(fit.spreads[line])
            if instrument == instrument:
                lift = move * (fit.leverages[line, at] - abs(arm) ** 2 / fit.spreads[line])
                left = change[line, 0] + change[line, 1] * instrument - lift - tilt * (instrument - fit.centres[line])
            score += abs(left) ** 2 / variances[line, -1]
    return score
