"""What has been learnt of the references over the rounds: their offsets and noise, and the usual lines."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.site.correction.lines import HEIGHT, PLAN, Fit, Geometry, fit_line, own_move

RECENT_ROUNDS = 6
LEAST_VARIANCE_MM2 = 0.01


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
def new_memory(references: int) -> Memory:
    means, lines = np.zeros((3, 2, references), np.complex128), np.zeros((2, 2, 2), np.complex128)
    variances = np.full((2, references + 1), LEAST_VARIANCE_MM2)
    return Memory(means[0], means[1], means[2], variances, np.zeros(references, np.int64), lines[0], lines[1])


@compiled()
def add_tilt(memory: Memory, geometry: Geometry, heights: np.ndarray, tilt: complex) -> None:
    """Take a new tilt into the offsets. It lifts one side, and leans what is above the other way."""
    for means in (memory.offsets, memory.baselines):
        for at in range(len(heights)):
            means[PLAN, at] -= tilt * heights[at]
            means[HEIGHT, at] += (tilt.conjugate() * (geometry.x[PLAN, at] - geometry.instrument[PLAN])).real


@compiled()
def learn_reference(memory: Memory, fit: Fit, at: int, used: bool, stepped: bool, long_rounds: int) -> None:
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
def learn_lines(memory: Memory, fit: Fit, used: np.ndarray, fitted: int, long_rounds: int) -> None:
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
def forget_refraction(memory: Memory, fit: Fit, geometry: Geometry, used: np.ndarray, still: np.ndarray) -> None:
    """Take out of the offsets the refraction that they took up while its line could not be fitted."""
    for means in (memory.offsets, memory.baselines, memory.lags):
        for line in range(HEIGHT, 2):  # numba would compile fit_line again for a constant
            fit_line(fit, line, geometry, means, used, still)
        for at in range(len(used)):
            means[HEIGHT, at] = fit.residuals[HEIGHT, at] * (memory.readings[at] > 0)
