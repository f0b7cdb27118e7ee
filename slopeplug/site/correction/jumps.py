"""Sudden changes from one round to the next: a reference that jumped, or an instrument that was knocked or tilted.

Two or three references can fit a jump of one of them, but only if the instrument moved too. So each explanation is
scored by what it leaves unexplained, and by how unusual a change of scale, rotation and refraction it needs. Scores
are sums of squares in units of the noise. Arrays are (line, reference), as in `lines`.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.site.correction.lines import AGREED, HEIGHT, HEIGHT_VALUE, MOST_GAIN, PLAN, Geometry, count_of

FEWEST_ROUNDS, REMEMBERED_ROUNDS = 12, 100
SETTLING_ROUNDS, PLACING_ROUNDS = 3, 12
LEARNT, STOOD = range(2)
LEAST_NOISE_MM2, LEAST_SWING = 0.1, 1.0
LEAST_JUMP_MM = 5.0
JUMP_SCORE, SCORE_PER_REFERENCE = 27.0, 9.0
TURN_SCORE, TILT_SCORE = 6.0, 12.0
"""What it costs to suppose that a knock also turned the instrument, or tilted it."""
CLEAR_RATIO, CLEAR_MARGIN = 1.5, 4.0
FEWEST_FOR_TILT = 4
TILT_SCORE_PER_REFERENCE = 3.0
"""The most that a tilt may leave unexplained."""
STANDING, SHIFTED = np.False_, np.True_
"""What is supposed of the instrument. As NumPy values they share one compiled kernel, which literals would not."""
UNBOUNDED = 1e12


class Changes(NamedTuple):
    """How the references have changed since the last round in which they agreed, and how they usually do."""

    mm: np.ndarray
    last: np.ndarray
    """That round's lines."""
    noise: np.ndarray
    """By line, the variance in mm² that a standing instrument leaves unexplained."""
    swings: np.ndarray
    """By line, the mean square of the change of the slope's real and imaginary parts."""
    rounds: np.ndarray
    """How many rounds have been `LEARNT` from, and in how many the instrument has `STOOD` where it is."""

    @classmethod
    def empty(cls, references: int) -> Changes:
        mm, last = np.zeros((2, references), complex), np.zeros((2, 2), complex)
        return cls(mm, last, np.zeros(2), np.zeros((2, 2)), np.zeros(2, np.int64))


@compiled()
def measure_changes(changes: Changes, geometry: Geometry, y: np.ndarray) -> None:
    for line in range(2):
        for at in range(y.shape[1]):
            changes.mm[line, at] = y[line, at] - changes.last[line, 0] - changes.last[line, 1] * geometry.x[line, at]


@compiled()
def _scores(changes: Changes, geometry: Geometry, used: np.ndarray, line: int, shifted: np.bool_) -> tuple[float, ...]:
    """How well a change of one line's slope explains the change, with the instrument standing or `shifted`.

    Returns the mm² that no slope explains; the score if an unusual slope costs; and that if rotation comes free.
    """
    count, origin, mean = 0, 0j, 0j
    for at in range(len(used)):
        if used[at]:
            count, origin, mean = count + 1, origin + geometry.x[line, at], mean + changes.mm[line, at]
    origin, mean = (origin / count, mean / count) if shifted else (geometry.instrument[line], 0j)
    total, spread, product = 0.0, 1 / UNBOUNDED, 0j
    for at in range(len(used)):
        if used[at]:
            arm, move = geometry.x[line, at] - origin, changes.mm[line, at] - mean
            total, spread, product = total + abs(move) ** 2, spread + abs(arm) ** 2, product + arm.conjugate() * move
    noise = max(changes.noise[line], LEAST_NOISE_MM2)
    scaled = total - product.real**2 / (spread + noise / max(changes.swings[line, 0], LEAST_SWING))
    usual = scaled - product.imag**2 / (spread + noise / max(changes.swings[line, 1], LEAST_SWING))
    return total - abs(product) ** 2 / spread, usual / noise, (scaled - product.imag**2 / spread) / noise


@compiled()
def has_jumped(changes: Changes, geometry: Geometry, used: np.ndarray) -> tuple[bool, bool]:
    """Whether no standing instrument explains the change; and whether none does with usual errors."""
    mm2, score, usual, count = 0.0, 0.0, 0.0, count_of(used)
    if changes.rounds[LEARNT] < FEWEST_ROUNDS or changes.rounds[STOOD] < SETTLING_ROUNDS:
        return False, False
    for line in range(2):
        left, line_score, _ = _scores(changes, geometry, used, line, STANDING)
        mm2, score, usual = mm2 + left, score + left / max(changes.noise[line], LEAST_NOISE_MM2), usual + line_score
    limit = JUMP_SCORE + SCORE_PER_REFERENCE * count
    jumped = mm2 > LEAST_JUMP_MM**2 and score > limit / 2 and usual > limit
    return jumped, jumped or usual > 2 * limit


@compiled()
def find_jumper(changes: Changes, geometry: Geometry, used: np.ndarray, misfits: np.ndarray) -> tuple[int, bool]:
    """The reference that best explains a jump, or `AGREED` if a knock does or there is none; and if that is in doubt.

    One that has `misfits` from the last rounds stays the suspect, unless a knock is clearly the better explanation.
    """
    if not has_jumped(changes, geometry, used)[0]:
        return AGREED, False
    suspect, best, second = AGREED, 0.0, np.inf
    for line in range(2):
        _, usual, turned = _scores(changes, geometry, used, line, SHIFTED)
        best += min(usual, turned + TURN_SCORE if line == PLAN else TILT_SCORE)
    for at in range(len(used)):
        if used[at]:
            used[at], score = False, 0.0
            for line in range(2):
                score += _scores(changes, geometry, used, line, STANDING)[1]
            used[at] = True
            suspect, best, second = (at, score, best) if score < best else (suspect, best, min(second, score))
    clear = second > CLEAR_RATIO * best + CLEAR_MARGIN
    for at in range(len(used)):
        if used[at] and misfits[at] and not (clear and suspect == AGREED):
            return at, False
    return suspect, not clear


@compiled()
def find_tilt(changes: Changes, geometry: Geometry, used: np.ndarray) -> complex:
    """The new tilt, as the rise in mm per km east + i north; zero unless only a tilt explains the change in height."""
    count, centre, middle, mean = 0, 0j, 0.0, 0.0
    for at in range(len(used)):
        if used[at]:
            count, centre = count + 1, centre + geometry.x[PLAN, at]
            middle, mean = middle + geometry.x[HEIGHT, at].real, mean + changes.mm[HEIGHT, at].real
    if count < FEWEST_FOR_TILT:
        return 0j
    # The normal equations of east, north, refraction and the change. Refraction is eliminated first.
    noise, sums = max(changes.noise[HEIGHT], LEAST_NOISE_MM2), np.zeros((4, 4))
    sums[2, 2], rival = noise / max(changes.swings[HEIGHT, 0], LEAST_SWING), np.inf
    for at in range(len(used)):
        if used[at]:
            arm, rise = geometry.x[PLAN, at] - centre / count, changes.mm[HEIGHT, at].real - mean / count
            terms = (arm.real, arm.imag, geometry.x[HEIGHT, at].real - middle / count, rise)
            for row in range(4):
                for column in range(4):
                    sums[row, column] += terms[row] * terms[column]
            used[at] = False
            rival = min(rival, _scores(changes, geometry, used, HEIGHT_VALUE, SHIFTED)[1])
            used[at] = True
    for row in (0, 1, 3):
        for column in (0, 1, 3):
            sums[row, column] -= sums[row, 2] * sums[2, column] / sums[2, 2]
    east, north, both = sums[0, 0], sums[1, 1], sums[0, 1]
    weakest = (east + north) / 2 - np.sqrt((east - north) ** 2 / 4 + both**2)
    if not (abs(geometry.middle[PLAN] - centre / count) + geometry.radius[PLAN]) ** 2 < MOST_GAIN**2 * weakest:
        return 0j
    tilt = complex(north * sums[0, 3] - both * sums[1, 3], east * sums[1, 3] - both * sums[0, 3])
    tilt /= east * north - both**2
    score = (sums[3, 3] - tilt.real * sums[0, 3] - tilt.imag * sums[1, 3]) / noise
    return tilt if score < TILT_SCORE_PER_REFERENCE * count and score + TILT_SCORE < rival else 0j


@compiled()
def learn_changes(changes: Changes, geometry: Geometry, used: np.ndarray, lines: np.ndarray, usual: bool) -> None:
    """Take a round in which the references agree as the last; and if it is `usual`, learn from it.

    One round places the instrument poorly, above all if it lacks a reference. So that is a mean since the last knock.
    """
    count = count_of(used)
    knocked = changes.rounds[LEARNT] == 0 or has_jumped(changes, geometry, used)[0]
    changes.rounds[STOOD] = 1 if knocked else min(changes.rounds[STOOD] + 1, PLACING_ROUNDS)
    changes.rounds[LEARNT] += usual and count > 1
    for line in range(2):
        instrument, last = geometry.instrument[line], changes.last[line]
        shift = (lines[line, 0] - last[0] + (lines[line, 1] - last[1]) * instrument) / changes.rounds[STOOD]
        spread, product = 1 / UNBOUNDED, 0j
        for at in range(len(used)):
            if used[at]:
                arm = geometry.x[line, at] - instrument
                spread, product = spread + abs(arm) ** 2, product + arm.conjugate() * (changes.mm[line, at] - shift)
        swing = product / spread
        if usual and count > 1:
            share = 1 / min(changes.rounds[LEARNT], REMEMBERED_ROUNDS)
            noise = _scores(changes, geometry, used, line, STANDING)[0] / ((count - 1) * (2 - line))
            changes.noise[line] += share * (noise - changes.noise[line])
            changes.swings[line, 0] += share * (swing.real**2 - changes.swings[line, 0])
            changes.swings[line, 1] += share * (swing.imag**2 - changes.swings[line, 1])
        last[0], last[1] = last[0] + shift - swing * instrument, last[1] + swing
