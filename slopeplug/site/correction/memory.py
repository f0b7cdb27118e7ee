"""What has been learnt of the references over the rounds: their biases and noise, and the usual lines."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.site.correction.lines import HEIGHT, HEIGHT_VALUE, PLAN, USUAL, Fit, Geometry, fit_line, own_move

RECENT_ROUNDS, ORIGIN_ROUNDS = 6, 24
LEAST_VARIANCE_MM2 = 0.01


class Memory(NamedTuple):
    """What has been learnt of each reference, as (line, reference), and of the lines."""

    biases: np.ndarray
    """The recent mean of its readings less the fit."""
    baselines: np.ndarray
    """The long-term mean of its bias."""
    origins: np.ndarray
    """Its bias when it was new, or was last taken back."""
    lags: np.ndarray
    """The recent mean residual: how far the bias trails a reference that is moving."""
    variances: np.ndarray
    readings: np.ndarray
    recent: np.ndarray
    settled: np.ndarray
    """The long-term mean of the lines, as `recent` is their recent mean."""
    no_lines: np.ndarray
    """Lines that are zero."""

    @classmethod
    def empty(cls, references: int) -> Memory:
        biases, baselines, origins, lags = np.zeros((4, 2, references), complex)
        variances = np.full((2, references + 1), LEAST_VARIANCE_MM2)
        lines = np.zeros((3, 2, 2), complex)
        return cls(biases, baselines, origins, lags, variances, np.zeros(references, np.int64), *lines)


@compiled()
def add_tilt(memory: Memory, geometry: Geometry, tilt: complex) -> None:
    """Take a new tilt into the biases. It lifts one side, and leans what is above the other way."""
    if not tilt:
        return
    for means in (memory.biases, memory.baselines, memory.origins):
        for at in range(len(geometry.heights)):
            means[PLAN, at] -= tilt * geometry.heights[at]
            means[HEIGHT, at] += (tilt.conjugate() * (geometry.x[PLAN, at] - geometry.instrument[PLAN])).real


@compiled()
def learn_reference(memory: Memory, fit: Fit, at: int, used: bool, stepped: bool, long_rounds: int) -> None:
    """Update a reference's means from its residual. If it has `stepped`, its bias takes the whole residual at once."""
    memory.readings[at] += 1
    recent, settled = min(memory.readings[at], RECENT_ROUNDS), min(memory.readings[at], long_rounds)
    for line in range(2):
        residual = fit.residuals[line, at]
        memory.biases[line, at] += residual if stepped else residual / recent
        memory.baselines[line, at] += (memory.biases[line, at] - memory.baselines[line, at]) / settled
        if memory.readings[at] <= ORIGIN_ROUNDS:
            memory.origins[line, at] = memory.baselines[line, at]
        if used and own_move(fit, line, at):
            variance = abs(residual - memory.lags[line, at]) ** 2 / (1 - fit.leverages[line, at])
            memory.variances[line, at] += (variance - memory.variances[line, at]) / settled
        memory.lags[line, at] += (residual * used - memory.lags[line, at]) / RECENT_ROUNDS


@compiled()
def learn_lines(memory: Memory, fit: Fit, used: np.ndarray, rounds: int, long_rounds: int) -> None:
    """Update the means of the lines, and the variance of a usual reference, with the last of so many `rounds`."""
    recent, settled = min(rounds, RECENT_ROUNDS), min(rounds, long_rounds)
    for line in range(2):
        for term in range(2):
            memory.recent[line, term] += (fit.lines[line, term] - memory.recent[line, term]) / recent
            memory.settled[line, term] += (memory.recent[line, term] - memory.settled[line, term]) / settled
        total, count = 0.0, 0
        for at in range(len(used)):
            total, count = total + memory.variances[line, at] * used[at], count + used[at]
        memory.variances[line, USUAL] = max(total / count, LEAST_VARIANCE_MM2)


@compiled()
def forget_unfitted(memory: Memory, fit: Fit, geometry: Geometry, used: np.ndarray, only_shifted: bool) -> None:
    """Forget the errors that were learnt as something else while the instrument's place was unknown.

    The biases took up refraction. If the plan was `only_shifted`, the usual shift took up scale and rotation.
    """
    if only_shifted:
        for line in range(2):
            memory.recent[line, 0], memory.settled[line, 0] = 0, 0
    for means in (memory.biases, memory.baselines, memory.origins, memory.lags):
        for at in range(len(used)):
            fit.y[HEIGHT, at] = means[HEIGHT, at]
        fit_line(fit, HEIGHT_VALUE, geometry, used, memory.no_lines)
        for at in range(len(used)):
            means[HEIGHT, at] = fit.residuals[HEIGHT, at] * (memory.readings[at] > 0)
