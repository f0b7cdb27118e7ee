"""Following the references round by round: the fit of each round, and which references can be trusted in it.

Each reference has an offset, the recent mean of its residuals, which is taken from its readings before the fit. So any
subset of the references gives the same correction, and one can drop out without a jump. A reference has moved when its
offset has drifted from its own long-term mean, or it has misfitted several rounds running.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.site.correction.jumps import (
    find_jumper,
    find_tilt,
    has_jumped,
    learn_changes,
    measure_changes,
    new_changes,
)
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
)
from slopeplug.site.correction.memory import (
    RECENT_ROUNDS,
    Memory,
    add_tilt,
    forget_refraction,
    learn_lines,
    learn_reference,
    new_memory,
)

OUTLIER_SIGMAS = 5.0
DRIFT_SIGMAS = 3.0
MOST_MISFITS = 3
FEW = 3
"""So few references cannot always show within one round which of them has jumped."""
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
    tilts: np.ndarray
    """The instrument's, as the rise in mm per km east + i north."""
    shaken: np.ndarray
    """Whether this is the first round to show a sudden change, so that the instrument may have been knocked in it."""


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
        np.zeros(rounds, np.complex128),
        np.zeros(rounds, np.bool_),
    )
    by_line = np.zeros((2, 2), np.complex128)
    geometry = Geometry(np.zeros((2, references), np.complex128), by_line[0], by_line[1], np.zeros(2))
    fit, drifts, memory = new_fit(references), new_fit(references), new_memory(references)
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
    changes, tilt, lift, held = new_changes(references), 0j, 0.0, 0
    contested, guess, was_sudden = False, AGREED, False
    for now in range(rounds):
        read, count, trusted = mm[now], 0, 0
        just_located = instrument == instrument and geometry.instrument[PLAN] != geometry.instrument[PLAN]
        _lay_out(geometry, places, instrument, extents[now, 0], extents[now, 1].real)
        if just_located:
            forget_refraction(memory, drifts, geometry, used, still)
        for at in range(references):
            used[at] = read[PLAN, at] == read[PLAN, at] and not moved[at] and (memory.readings[at] > 0 or fitted == 0)
            count, trusted = count + used[at], trusted + (not moved[at])
        verdict, jumped, sudden, new_tilt = DISPUTED, False, False, 0j
        if count and instrument == instrument:
            _fit_round(fit, geometry, read, heights, used, memory, y)
            measure_changes(changes, geometry, y)
            jumped, sudden = has_jumped(changes, geometry, used)
            new_tilt = find_tilt(changes, geometry, used) if jumped and not contested else 0j
            add_tilt(memory, geometry, heights, new_tilt)
            # The first round of a dispute may have been split by a knock, so the second is judged afresh.
            unseen = count == 1 or (guess >= 0 and not used[guess])
            contested &= unseen or (jumped and out.disputed[now - 2])
        while count:
            _fit_round(fit, geometry, read, heights, used, memory, y)
            _difference(change, fit.lines, memory.recent, still)
            tested = fitted > RECENT_ROUNDS
            verdict = find_misfit(fit, geometry, used, memory.variances, OUTLIER_SIGMAS, change) if tested else AGREED
            if new_tilt and verdict != AGREED:
                add_tilt(memory, geometry, heights, -new_tilt)
                new_tilt = 0j
                continue
            if jumped and verdict < 0 and count <= FEW and not (new_tilt or contested or (held and not misfits.any())):
                guess, contested = find_jumper(changes, geometry, used, misfits)
                verdict = guess if guess >= 0 else verdict
            if contested:
                verdict = guess if guess >= 0 and used[guess] and count > 1 else DISPUTED
            if verdict < 0:
                break
            used[verdict], count = False, count - 1
        if new_tilt:
            tilt, lift = tilt + new_tilt, lift - (new_tilt.conjugate() * instrument).real
        out.tilts[now], out.shaken[now], was_sudden = tilt, sudden and not was_sudden, sudden
        out.disputed[now] = count > 0 and verdict == DISPUTED
        if verdict == AGREED:
            fitted += 1
            # A tilt in mid-round shows only in a later round that reads enough references, against the one before it.
            held = held + 1 if jumped and not new_tilt and trusted > FEW and held < MOST_MISFITS - 1 else 0
            if geometry.instrument[PLAN] == geometry.instrument[PLAN] and not held:
                measure_changes(changes, geometry, y)
                learn_changes(changes, geometry, used, fit.lines, not (jumped or just_located))
            for at in range(references):
                if read[PLAN, at] == read[PLAN, at]:
                    misfits[at] = 0 if used[at] or moved[at] or not memory.readings[at] else misfits[at] + 1
                    moved[at] |= misfits[at] >= MOST_MISFITS
                    if misfits[at] == 0 or moved[at]:
                        learn_reference(memory, fit, at, used[at], misfits[at] > 0, long_rounds[now])
            if fitted > RECENT_ROUNDS and fit.kinds[PLAN] == FREE and count > 2 and surveyed != surveyed:
                instrument = _locate(sums, fit, memory, instrument)
            learn_lines(memory, fit, used, fitted, long_rounds[now])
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
        out.lines[now, HEIGHT, 0] += lift
        for at in range(references):
            out.moved[now, at] = moved[at]
        out.centres[now], out.spreads[now] = fit.centres[PLAN], fit.spreads[PLAN]
        out.instrument[now], out.counts[now] = geometry.instrument[PLAN], count
    return out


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
