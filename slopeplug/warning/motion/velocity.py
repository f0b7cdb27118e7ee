"""Velocity and acceleration over trailing windows of time, with their standard errors.

A window whose readings span under half of it reaches back to the reading before it. So movement across an outage, or
up to a late survey, is judged over the time that it really took. It does not reach back if that would dilute faster
movement since.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.signal.correlated import equivalent_variances
from slopeplug.signal.noise import FEWEST_FOR_NOISE
from slopeplug.signal.slopes import MIDDLE, SETTLED_SLOPE, SLOPE, SPREAD, VARIANCE, trailing_lines
from slopeplug.warning.batches import first_rows
from slopeplug.warning.readings.health import EDGE_DAYS, watched
from slopeplug.warning.readings.jumps import known_mm
from slopeplug.warning.readings.record import CleanRecord

LEAST_COVERAGE = 0.5
LONGEST_REACH = 2.0
"""A window that had to grow to more than this many times its length says too little about now."""
SURE_SIGMAS = 5.0
ROUGH_SIGMAS = 4.0
ACROSS_REACH = 1.5
"""The error across the movement counts in full while the squared speed is under this many total variances."""
MONTH_DAYS = 31


@dataclass(frozen=True, eq=False)
class Estimate:
    """A quantity at each reading, in mm and days."""

    value: np.ndarray
    error: np.ndarray
    covered: np.ndarray
    """Whether readings cover enough of the window, on every axis."""
    error_known: np.ndarray
    """Whether the station has readings enough for the error to mean something."""
    rough: np.ndarray
    """Whether the readings scatter far more than their noise, as around a jump."""

    def trusted(self, beyond: float | np.ndarray = 0.0) -> np.ndarray:
        """The value where the window is covered, or where it is surely `beyond` a threshold even so; else NaN."""
        surely = self.error_known & (self.value - SURE_SIGMAS * self.error >= beyond)
        return np.where(self.covered | surely, self.value, np.nan)

    @property
    def at_most(self) -> np.ndarray:
        """The value, or in a rough window the most that it may be: a jump one way can hide movement the other."""
        return np.where(self.rough, self.value + SURE_SIGMAS * self.error, self.value)


@dataclass(frozen=True, eq=False)
class Speed(Estimate):
    """The norm of the axes' least-squares slopes. It belongs to the middle of its window."""

    settled: np.ndarray
    """The value with all spikes mended, which may be used only from two readings later."""
    error_along: np.ndarray
    """The part of the error that lies along the movement."""
    middle_days: np.ndarray
    first: np.ndarray
    """The window's first reading."""


def default_window_days(interval_days: np.ndarray) -> np.ndarray:
    """24 intervals up to hourly readings; else 7, within a day to a week; else 4, within a month; else one."""
    usual = np.where(interval_days <= 1 / 24 + EDGE_DAYS, 24 * interval_days, np.clip(7 * interval_days, 1, 7))
    return np.maximum(np.maximum(usual, np.minimum(4 * interval_days, MONTH_DAYS)), interval_days)


def speed(record: CleanRecord, window_days: float | np.ndarray) -> Speed:
    """Speed in mm/day over a trailing window, which may differ from reading to reading.

    Each axis' error comes from its scatter in the window or its correlated noise, whichever gives more. The speed's is
    that along the movement and, near rest, that across it too, since noise in any direction adds to a norm.
    """
    first, covered = trailing_windows(record, np.full(len(record.days), window_days, float), False)
    value, settled, error, error_along, middle_days, rough = _speeds(record, first)
    known = error_known(record)
    return Speed(value, error, covered, known, rough, settled, error_along, middle_days, first.min(axis=0))


def acceleration(record: CleanRecord, half: Speed) -> Estimate:
    """(v2 - v1) / (t2 - t1) in mm/day^2, from the speed over each half of a window."""
    rows = np.arange(len(record.days))
    earlier = np.maximum(np.minimum(half.first, rows - 2), first_rows(record.bounds))
    with np.errstate(invalid="ignore", divide="ignore"):
        apart_days = half.middle_days - half.middle_days[earlier]
        gain = (half.value - half.settled[earlier]) / apart_days
        error = np.hypot(half.error, half.error[earlier]) / apart_days
    return Estimate(gain, error, half.covered & half.covered[earlier], half.error_known, np.zeros(len(rows), bool))


def tangent_angle_degrees(speed_mm_per_day: np.ndarray, creep_mm_per_day: float | np.ndarray) -> np.ndarray:
    """The improved tangent angle, atan(v / v0), in degrees.

    >>> tangent_angle_degrees(np.array([2.0, 11.34, 22.86]), creep_mm_per_day=2.0).round(1)
    array([45., 80., 85.])
    """
    return np.degrees(np.arctan(speed_mm_per_day / creep_mm_per_day))


def error_known(record: CleanRecord) -> np.ndarray:
    """`Estimate.error_known`, at each reading."""
    return np.arange(len(record.days)) - first_rows(record.bounds) >= FEWEST_FOR_NOISE


@compiled()
def trailing_windows(record: CleanRecord, window_days: np.ndarray, whole: bool) -> tuple[np.ndarray, np.ndarray]:
    """The first reading of each (axis, reading)'s window, and whether each reading's window is covered on all axes.

    Both ends belong to a window. An interval between readings covers its own length, unless it is an outage.
    `whole` says that the movement over the whole window is wanted, and not its rate.
    """
    bounds, days, interval_days = record.bounds, record.days, record.interval_days
    first, covered = np.empty(record.mm.shape, np.int64), np.ones(len(days), np.bool_)
    rows, covered_days = np.empty(len(days), np.int64), np.empty(len(days))
    for axis, read in enumerate(record.read):
        for station in range(len(bounds) - 1):
            count, low, start, enough = 0, 0, -1, True
            for at in range(bounds[station], bounds[station + 1]):
                if read[at]:
                    window, rows[count], covered_days[count] = window_days[at], at, 0.0
                    if count:
                        before = rows[count - 1]
                        usual = interval_days[at] * (at - before)
                        covered_days[count] = covered_days[count - 1] + watched(days[at] - days[before], usual)
                    while days[rows[low]] < days[at] - window - EDGE_DAYS:
                        low += 1
                    while low and days[rows[low - 1]] >= days[at] - window - EDGE_DAYS:
                        low -= 1
                    least = LEAST_COVERAGE * window - EDGE_DAYS
                    back = low
                    if low and days[at] - days[rows[low]] < least:
                        back -= not _shows_more(record, axis, rows[low - 1], rows[low], at, window if whole else 0.0)
                    start = rows[back]
                    enough = covered_days[count] - covered_days[back] >= least
                    enough &= days[at] - days[start] <= LONGEST_REACH * window + EDGE_DAYS
                    count += 1
                first[axis, at] = start if count else at
                covered[at] &= enough
    return first, covered


@compiled()
def _shows_more(record: CleanRecord, axis: int, outer: int, inner: int, at: int, least_days: float) -> bool:
    """Whether the few readings inside a window surely show faster movement than reaching back would."""
    mm, spikes, waits, days = record.mm[axis], record.spike_mm[axis], record.spike_waits[axis], record.days
    inner_mm = abs(mm[at] + spikes[at] - known_mm(mm, spikes, waits, inner, at))
    outer_mm = abs(mm[at] + spikes[at] - known_mm(mm, spikes, waits, outer, at))
    surely_mm = inner_mm - SURE_SIGMAS * np.sqrt(2) * record.noise_mm[axis, inner]
    return surely_mm * (days[at] - days[outer]) > outer_mm * max(days[at] - days[inner], least_days)


@compiled()
def _speeds(record: CleanRecord, first: np.ndarray) -> tuple[np.ndarray, ...]:
    """`Speed`'s value, settled value, error, error along the movement, middle and roughness."""
    length = len(record.days)
    lines, sums, rough = np.empty((5, length)), np.zeros((7, length)), np.zeros(length, np.bool_)
    squares, settled, weights, along, total, middle, axes = sums
    for axis in range(len(first)):
        read, noise_mm = record.read[axis], record.noise_mm[axis]
        trailing_lines(
            record.days, record.mm[axis], record.spike_mm[axis], record.spike_waits[axis], read, first[axis], lines
        )
        variance = _slope_variances(record, axis, first[axis], lines)
        for station in range(len(record.bounds) - 1):
            begun = False
            for at in range(record.bounds[station], record.bounds[station + 1]):
                begun |= read[at]
                if begun and np.isfinite(lines[SLOPE, at]):
                    weight = lines[SLOPE, at] ** 2 + 1e-24  # so that axes at perfect rest weigh alike
                    squares[at] += lines[SLOPE, at] ** 2
                    settled[at] += lines[SETTLED_SLOPE, at] ** 2
                    weights[at] += weight
                    along[at] += weight * variance[at]
                    total[at] += variance[at]
                    middle[at] += lines[MIDDLE, at]
                    axes[at] += 1
                    rough[at] |= lines[VARIANCE, at] > (ROUGH_SIGMAS * noise_mm[at]) ** 2
    value, error = np.empty(length), np.empty(length)
    for at in range(length):
        known = 1.0 if axes[at] else np.nan
        value[at], settled[at] = known * np.sqrt(squares[at]), known * np.sqrt(settled[at])
        along[at], middle[at] = along[at] / weights[at], middle[at] / axes[at]
        error[at] = np.sqrt(along[at] + (total[at] - along[at]) * min(ACROSS_REACH * total[at] / weights[at], 1.0))
    return value, settled, error, np.sqrt(along), middle, rough


@compiled()
def _slope_variances(record: CleanRecord, axis: int, first: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """The variance of one axis' slope at each reading, given its windows and their `trailing_lines`.

    White noise counts by the readings that a window has. Correlated noise goes on through an outage, so it counts by
    the window's length, as if that were read throughout.
    """
    days, interval_days, noise_mm = record.days, record.interval_days, record.noise_mm[axis]
    lengths = np.empty(len(days))
    for at in range(len(days)):
        lengths[at] = max(at - first[at], np.rint((days[at] - days[first[at]]) / interval_days[at]), 1.0) + 1
    variances = equivalent_variances(record.bounds, days, record.mm[axis], record.read[axis], noise_mm, lengths)
    for at, count in enumerate(lengths):
        white = noise_mm[at] ** 2
        even_spread = (days[at] - days[first[at]]) ** 2 * count * (count + 1) / (12 * (count - 1))
        correlated = max(variances[at] - white, 0.0) / even_spread
        variances[at] = np.fmax(lines[VARIANCE, at] / lines[SPREAD, at], white / lines[SPREAD, at] + correlated)
    return variances
