"""The stations' frame: the shift, turn, stretch, tilt and bend that most stations show together in each round.

It is a robust fit (Tukey's biweight) to each station's reading less its long-term mean residual, so stations that move
on their own have no say. It corrects nothing itself, since ground that moves as a whole would be part of it.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.signal.medians import ranked
from slopeplug.site.correction.lines import HEIGHT, PLAN
from slopeplug.site.correction.memory import RECENT_ROUNDS
from slopeplug.site.references import FEWEST_WITNESSES

TERMS = 4
SHIFT, SLOPE, LEAN = range(3)
"""The terms in plan: a shift; scale + i rotation; and a movement that grows with height."""
EAST, NORTH, BEND = range(1, 4)
"""The terms in height, after the shift: a plane, and a bend that grows with the square of the distance."""
RIDGE_KM2 = 1e-4
"""Keeps a term at zero where the stations' places cannot fix it."""
REWEIGHTINGS = 3
BIWEIGHT_SCATTERS = 4.0
"""A station has no weight if it lies this many times the scatter from the fit."""
RMS_PER_MEDIAN = 1.4
LEAST_SCATTER_MM = 0.1


class Shots(NamedTuple):
    """The stations' readings in order of round."""

    firsts: np.ndarray
    """By round, its first reading; and lastly their number."""
    stations: np.ndarray
    mm: np.ndarray
    """(reading, line)"""


class Frame(NamedTuple):
    """By round and line. It is NaN where too few stations were read."""

    terms: np.ndarray
    cofactors: np.ndarray
    """The terms' covariance, for stations with a variance of one."""
    scatter_mm: np.ndarray
    """How far a usual station lies from the frame, as a root mean square."""
    slow_scatter_mm: np.ndarray
    """The same for the mean of its recent rounds."""

    @property
    def middle(self) -> np.ndarray:
        """By round, the place at which the frame is best known in plan."""
        return -self.cofactors[:, PLAN, SHIFT, SLOPE] * (1 / self.cofactors[:, PLAN, SLOPE, SLOPE].real)

    def at(self, places_km: np.ndarray) -> np.ndarray:
        """The frame's movement in mm at places given as (place, x y z), as (round, line, place)."""
        mm = np.einsum("rlt,plt->rlp", self.terms, design(places_km))
        mm[:, HEIGHT] += self.terms[:, PLAN, SLOPE, None].real * places_km[:, 2]
        return mm

    def gain(self, places_km: np.ndarray) -> np.ndarray:
        """How many times a usual station's noise a prism's movement against the frame has, at those places."""
        rows = design(places_km)
        products = rows[..., :, None] * rows[..., None, :].conj()
        return np.sqrt(1 + np.einsum("rlst,plst->rlp", self.cofactors, products).real)


def design(places_km: np.ndarray) -> np.ndarray:
    """What a unit of each term does at each place, as (place, line, term)."""
    x, y, z = places_km.T
    ones = np.ones(len(x))
    return np.array([[ones, x + 1j * y, z, 0 * x], [ones, x, y, x**2 + y**2]]).transpose(2, 0, 1).copy()


def fit_frame(shots: Shots, places_km: np.ndarray, long_rounds: np.ndarray) -> Frame:
    """The frame of each round, from that round and earlier ones."""
    shape = (len(long_rounds), 2)
    terms, cofactors = np.full((*shape, TERMS), np.nan, complex), np.full((*shape, TERMS, TERMS), np.nan, complex)
    frame = Frame(terms, cofactors, np.full(shape, np.nan), np.full(shape, np.nan))
    stations, most = len(places_km), np.diff(shots.firsts).max()
    baselines, recent = np.zeros((2, stations, 2), complex)
    history = _History(baselines, recent, np.zeros(stations, np.int64), np.ones(stations))
    _fit_rounds(frame, shots, design(places_km), long_rounds, history, np.zeros((most, 2), complex))
    return frame


class _History(NamedTuple):
    """By station."""

    baselines: np.ndarray
    """The long-term mean of its readings less the frame."""
    recent: np.ndarray
    """The recent mean of what that leaves."""
    readings: np.ndarray
    weights: np.ndarray


@compiled()
def _fit_rounds(
    frame: Frame, shots: Shots, rows: np.ndarray, long_rounds: np.ndarray, history: _History, residuals: np.ndarray
) -> None:
    """A station has a say once it has a baseline, or from the start if it is in the first round that is fitted."""
    started = False
    for now in range(len(long_rounds)):
        first, last = shots.firsts[now], shots.firsts[now + 1]
        stations, mm, known = shots.stations[first:last], shots.mm[first:last], 0
        for station in stations:
            has_say = history.readings[station] > 0 or not started
            history.weights[station] *= has_say
            known += has_say
        if known < FEWEST_WITNESSES:
            continue
        started = True
        for _ in range(REWEIGHTINGS):
            for line in range(2):
                _fit_terms(frame, now, line, stations, mm, rows, history, residuals)
                frame.scatter_mm[now, line] = _scatter(residuals, np.arange(len(stations)), line)
            _reweigh(history, stations, residuals, frame.scatter_mm[now])
        _learn(history, stations, residuals, long_rounds[now])
        for line in range(2):
            frame.slow_scatter_mm[now, line] = _scatter(history.recent, stations, line)


@compiled()
def _fit_terms(
    frame: Frame,
    now: int,
    line: int,
    stations: np.ndarray,
    mm: np.ndarray,
    rows: np.ndarray,
    history: _History,
    residuals: np.ndarray,
) -> None:
    """Weighted least squares for one line. An error of scale acts on heights too, so the plan comes first."""
    normal, terms, sums = frame.cofactors[now, line], frame.terms[now, line], np.zeros(TERMS, np.complex128)
    scale = frame.terms[now, PLAN, SLOPE].real if line == HEIGHT else 0.0
    for one in range(TERMS):
        for other in range(TERMS):
            normal[one, other] = RIDGE_KM2 * (one == other)
    for shot, station in enumerate(stations):
        residuals[shot, line] = mm[shot, line] - history.baselines[station, line] - scale * rows[station, PLAN, LEAN]
        for one in range(TERMS):
            weighted = history.weights[station] * rows[station, line, one].conjugate()
            sums[one] += weighted * residuals[shot, line]
            for other in range(TERMS):
                normal[one, other] += weighted * rows[station, line, other]
    _invert(normal)
    for one in range(TERMS):
        terms[one] = 0
        for other in range(TERMS):
            terms[one] += normal[one, other] * sums[other]
        for shot, station in enumerate(stations):
            residuals[shot, line] -= terms[one] * rows[station, line, one]


@compiled()
def _invert(matrix: np.ndarray) -> None:
    """Gauss-Jordan elimination in place, for a positive definite matrix. LAPACK's takes seconds to compile."""
    for pivot in range(TERMS):
        factor, matrix[pivot, pivot] = 1 / matrix[pivot, pivot].real, 1
        for column in range(TERMS):
            matrix[pivot, column] *= factor
        for row in range(TERMS):
            if row != pivot:
                multiple, matrix[row, pivot] = matrix[row, pivot], 0
                for column in range(TERMS):
                    matrix[row, column] -= multiple * matrix[pivot, column]


@compiled()
def _scatter(mm: np.ndarray, rows: np.ndarray, line: int) -> float:
    """The root mean square of these rows of one line, estimated from their median."""
    squares = np.empty(len(rows))
    for at, row in enumerate(rows):
        squares[at] = mm[row, line].real ** 2 + mm[row, line].imag ** 2
    return max(RMS_PER_MEDIAN * np.sqrt(ranked(squares, len(rows), len(rows) // 2)), LEAST_SCATTER_MM)


@compiled()
def _reweigh(history: _History, stations: np.ndarray, residuals: np.ndarray, scatter_mm: np.ndarray) -> None:
    for shot, station in enumerate(stations):
        if history.readings[station]:
            plan, up = residuals[shot, PLAN] / scatter_mm[PLAN], residuals[shot, HEIGHT].real / scatter_mm[HEIGHT]
            distance = (plan.real**2 + plan.imag**2 + up**2) / BIWEIGHT_SCATTERS**2
            history.weights[station] = max(1 - distance, 0) ** 2


@compiled()
def _learn(history: _History, stations: np.ndarray, residuals: np.ndarray, long_rounds: int) -> None:
    for shot, station in enumerate(stations):
        history.readings[station] += 1
        readings = history.readings[station]
        for line in range(2):
            history.baselines[station, line] += residuals[shot, line] / min(readings, long_rounds)
            if readings > 1:
                change = residuals[shot, line] - history.recent[station, line]
                history.recent[station, line] += change / min(readings - 1, RECENT_ROUNDS)
