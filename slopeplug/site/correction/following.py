"""Following the references round by round: the fit of each round, and which references can be trusted in it.

Each reference has an offset, the recent mean of its residuals, which is taken from its readings before the fit. So any
subset of the references gives the same correction, and one can drop out without a jump. A reference has moved when its
offset has drifted from its own long-term mean, or it has misfitted several rounds running.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.site.correction.lines import (
    AGREED,
    DISPUTED,
    FREE,
    HEIGHT,
    LEAST_MOVE_MM,
    PLAN,
    Fit,
    Geometry,
    find_misfit,
    fit_line,
    new_fit,
    own_move,
)

RECENT_ROUNDS = 6
OUTLIER_SIGMAS = 5.0
DRIFT_SIGMAS = 3.0
MOST_MISFITS = 3
LEAST_VARIANCE_MM2 = 0.01
RETURN_SHARE = 1 / 3
"""A reference is taken back when its drift is under this share of the limit."""
LOCATING_RATIO = 3.0
"""The instrument is located once the changes of scale and rotation have this many times the power of their noise."""


class Followed(NamedTuple):
    """By round."""

    lines: np.ndarray
    """(round, line, intercept and slope)"""
    kinds: np.ndarray
    centres: np.ndarray
    spreads: np.ndarray
    """Of the references in plan, as in `Fit`."""
    instrument: np.ndarray
    """Its place, as east + i north in km; NaN until it is located."""
    counts: np.ndarray
    moved: np.ndarray
    """(round, reference)"""
    disputed: np.ndarray
    """Whether the references disagree, with no one of them to blame."""


class Memory(NamedTuple):
    """What has been learnt of each reference, as (line, reference), and of the lines."""

    offsets: np.ndarray
    baselines: np.ndarray
    lags: np.ndarray
    """The recent mean residual: how far the offset trails a reference that is moving."""
    variances: np.ndarray
    readings: np.ndarray
    recent: np.ndarray
    settled: np.ndarray
    """The long-term mean of the lines, as `recent` is their recent mean."""


@compiled()
def follow(
    mm: np.ndarray,
    places: np.ndarray,
    heights: np.ndarray,
    extents: np.ndarray,
    long_rounds: np.ndarray,
    surveyed: complex,
) -> Followed:
    """Fit every round from that round and earlier ones.

    Parameters
    ----------
    mm
        (round, line, reference): the movement in plan and in height, NaN where a reference was not read.
    places, heights
        Of the references, in km from their centre.
    extents
        By round, the middle of the stations and their radius, in km; infinite if only a shift can be fitted.
    long_rounds
        By round, how many rounds the long-term means remember.
    surveyed
        The place of the instrument; NaN to locate it from the readings.
    """
    rounds, references = len(mm), len(places)
    out = Followed(
        np.zeros((rounds, 2, 2), np.complex128),
        np.zeros((rounds, 2), np.int64),
        np.zeros(rounds, np.complex128),
        np.zeros(rounds),
        np.zeros(rounds, np.complex128),
        np.zeros(rounds, np.int64),
        np.zeros((rounds, references), np.bool_),
        np.zeros(rounds, np.bool_),
    )
    by_line = np.zeros((2, 2), np.complex128)
    geometry = Geometry(np.zeros((2, references), np.complex128), by_line[0], by_line[1], np.zeros(2))
    fit, drifts, memory = new_fit(references), new_fit(references), _new_memory(references)
    y, change, still = (
        np.zeros((2, references), np.complex128),
        np.zeros((2, 2), np.complex128),
        np.zeros((2, 2), np.complex128),
    )
    used, moved, misfits = (
        np.zeros(references, np.bool_),
        np.zeros(references, np.bool_),
        np.zeros(references, np.int64),
    )
    instrument, sums, fitted = surveyed, np.zeros(3, np.complex128), 0
    for now in range(rounds):
        read, count = mm[now], 0
        just_located = instrument == instrument and geometry.instrument[PLAN] != geometry.instrument[PLAN]
        _lay_out(geometry, places, instrument, extents[now, 0], extents[now, 1].real)
        if just_located:
            _forget_refraction(memory, drifts, geometry, used, still)
        for at in range(references):
            used[at] = read[PLAN, at] == read[PLAN, at] and not moved[at] and (memory.readings[at] > 0 or fitted == 0)
            count += used[at]
        verdict = DISPUTED
        while count:
            _fit_round(fit, geometry, read, heights, used, memory, y)
            _difference(change, fit.lines, memory.recent, still)
            tested = fitted > RECENT_ROUNDS
            verdict = find_misfit(fit, geometry, used, memory.variances, OUTLIER_SIGMAS, change) if tested else AGREED
            if verdict < 0:
                break
            used[verdict], count = False, count - 1
        out.disputed[now] = count > 0 and verdict == DISPUTED
        if verdict == AGREED:
            fitted += 1
            for at in range(references):
                if read[PLAN, at] == read[PLAN, at]:
                    misfits[at] = 0 if used[at] or moved[at] or not memory.readings[at] else misfits[at] + 1
                    moved[at] |= misfits[at] >= MOST_MISFITS
                    if misfits[at] == 0 or moved[at]:
                        _learn(memory, fit, at, used[at], misfits[at] > 0, long_rounds[now])
            if fitted > RECENT_ROUNDS and fit.kinds[PLAN] == FREE and count > 2 and surveyed != surveyed:
                instrument = _locate(sums, fit, memory, instrument)
            _learn_lines(memory, fit, used, fitted, long_rounds[now])
            _difference(y, memory.offsets, memory.baselines, y * 0)
            for line in range(2):
                fit_line(drifts, line, geometry, y, used, still)
            _difference(change, memory.recent, memory.settled, drifts.lines)
            drifter = find_misfit(drifts, geometry, used, memory.variances, DRIFT_SIGMAS, change)
            out.disputed[now] = drifter == DISPUTED
            _judge(memory, drifts, drifter, used, moved)
        for line in range(2):
            out.lines[now, line, 0], out.lines[now, line, 1] = fit.lines[line, 0], fit.lines[line, 1]
            out.kinds[now, line] = fit.kinds[line]
        for at in range(references):
            out.moved[now, at] = moved[at]
        out.centres[now], out.spreads[now] = fit.centres[PLAN], fit.spreads[PLAN]
        out.instrument[now], out.counts[now] = geometry.instrument[PLAN], count
    return out


@compiled()
def _new_memory(references: int) -> Memory:
    means, lines = np.zeros((3, 2, references), np.complex128), np.zeros((2, 2, 2), np.complex128)
    variances = np.full((2, references + 1), LEAST_VARIANCE_MM2)
    return Memory(means[0], means[1], means[2], variances, np.zeros(references, np.int64), lines[0], lines[1])


@compiled()
def _difference(result: np.ndarray, first: np.ndarray, second: np.ndarray, added: np.ndarray) -> None:
    for line in range(2):
        for at in range(result.shape[1]):
            result[line, at] = first[line, at] - second[line, at] + added[line, at]


@compiled()
def _lay_out(geometry: Geometry, places: np.ndarray, instrument: complex, middle: complex, radius: float) -> None:
    located = instrument == instrument
    for at in range(len(places)):
        geometry.x[PLAN, at], geometry.x[HEIGHT, at] = places[at], abs(places[at] - instrument) ** 2 if located else 0
    geometry.instrument[PLAN], geometry.instrument[HEIGHT] = instrument, 0 if located else np.nan
    half = (abs(middle - instrument) + radius) ** 2 / 2 if located else np.inf
    geometry.middle[PLAN], geometry.middle[HEIGHT] = middle, half
    geometry.radius[PLAN], geometry.radius[HEIGHT] = radius, half


@compiled()
def _fit_round(
    fit: Fit, geometry: Geometry, mm: np.ndarray, heights: np.ndarray, used: np.ndarray, memory: Memory, y: np.ndarray
) -> None:
    """An error of scale acts along the line of sight, and so on heights too."""
    for line in range(2):
        for at in range(len(used)):
            y[line, at] = mm[line, at] - memory.offsets[line, at] - line * fit.lines[PLAN, 1].real * heights[at]
        fit_line(fit, line, geometry, y, used, memory.recent)


@compiled()
def _learn(memory: Memory, fit: Fit, at: int, used: bool, stepped: bool, long_rounds: int) -> None:
    memory.readings[at] += 1
    recent, settled = min(memory.readings[at], RECENT_ROUNDS), min(memory.readings[at], long_rounds)
    for line in range(2):
        residual = fit.residuals[line, at]
        memory.offsets[line, at] += residual if stepped else residual / recent
        memory.baselines[line, at] += (memory.offsets[line, at] - memory.baselines[line, at]) / settled
        if used and own_move(fit, line, at):
            variance = abs(residual - memory.lags[line, at]) ** 2 / (1 - fit.leverages[line, at])
            memory.variances[line, at] += (variance - memory.variances[line, at]) / settled
        memory.lags[line, at] += (residual * used - memory.lags[line, at]) / RECENT_ROUNDS


@compiled()
def _learn_lines(memory: Memory, fit: Fit, used: np.ndarray, fitted: int, long_rounds: int) -> None:
    for line in range(2):
        for term in range(2):
            memory.recent[line, term] += (fit.lines[line, term] - memory.recent[line, term]) / min(
                fitted, RECENT_ROUNDS
            )
            memory.settled[line, term] += (memory.recent[line, term] - memory.settled[line, term]) / min(
                fitted, long_rounds
            )
        total, count = 0.0, 0
        for at in range(len(used)):
            total, count = total + memory.variances[line, at] * used[at], count + used[at]
        memory.variances[line, -1] = max(total / count, LEAST_VARIANCE_MM2)


@compiled()
def _locate(sums: np.ndarray, fit: Fit, memory: Memory, instrument: complex) -> complex:
    """The place that stays put while scale and rotation change, by least squares over the rounds so far.

    The slope's own noise is taken out of the sums, since it would pull the place towards the references.
    """
    shift, slope = fit.lines[PLAN, 0] - memory.recent[PLAN, 0], fit.lines[PLAN, 1] - memory.recent[PLAN, 1]
    noise = memory.variances[PLAN, -1] / fit.spreads[PLAN]
    sums[0] += slope.conjugate() * shift + noise * fit.centres[PLAN]
    sums[1] += abs(slope) ** 2 - noise
    sums[2] += noise
    return -sums[0] / sums[1] if sums[1].real > LOCATING_RATIO * sums[2].real else instrument


@compiled()
def _forget_refraction(memory: Memory, fit: Fit, geometry: Geometry, used: np.ndarray, still: np.ndarray) -> None:
    """Take out of the offsets the refraction that they took up while its line could not be fitted."""
    for means in (memory.offsets, memory.baselines, memory.lags):
        for line in range(HEIGHT, 2):  # numba would compile fit_line again for a constant
            fit_line(fit, line, geometry, means, used, still)
        for at in range(len(used)):
            means[HEIGHT, at] = fit.residuals[HEIGHT, at] * (memory.readings[at] > 0)


@compiled()
def _judge(memory: Memory, drifts: Fit, drifter: int, used: np.ndarray, moved: np.ndarray) -> None:
    """Leave out the reference that has drifted, and take back any that has come to rest."""
    for at in range(len(used)):
        still = drifter == AGREED
        for line in range(2):
            limit = max(
                DRIFT_SIGMAS * np.sqrt(max(memory.variances[line, at], memory.variances[line, -1])), LEAST_MOVE_MM
            )
            still &= abs(drifts.residuals[line, at]) < RETURN_SHARE * limit
            if drifter >= 0 and used[at]:
                memory.offsets[line, at] += memory.lags[line, at]
                memory.lags[line, at] = 0
        moved[at] = at == drifter or (moved[at] and not still)
