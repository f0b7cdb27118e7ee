"""What the network sees of a window, which has no datum, unit or direction of its own.

The shipped weights belong to exactly these numbers: any change here needs a new training run.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from slopeplug.signal import median
from slopeplug_pretrained.cycles import SHAPES, cycle_shapes, find_period, kernel, value_at

ROWS = 512
RECENT = 24
EDGES = np.array([0, 2, 4, 6, 9, 12, 16, 20, 25, 31, 38, 48, 60, 76, 96, 120, 152, 192, 240, 304, 384, ROWS])
"""The ages that bound the blocks into which a window is averaged."""
SPANS = np.array([2, 3, 5, 8, 13, 24, 48, 96, 200, ROWS])
"""The numbers of newest readings through which lines are fitted."""
LAGS = np.array([1, 2, 3, 5, 8, 14, 24, 48, 96])
MEDIAN_SPANS = np.array([3, 7, 21])
PHASES, CYCLE_AGES = 8, np.array([1, 2, 3, 5, 8, 12, 18])
LEVELS = 2 * len(SPANS) + len(MEDIAN_SPANS) - 1
SLOPES = len(SPANS) + len(MEDIAN_SPANS) + 3
CYCLE_FEATURES = 6 + 2 * PHASES + 2 * len(CYCLE_AGES) + 2 * SHAPES
FEATURES = 3 * RECENT + 4 * (len(EDGES) - 1) + 3 * len(LAGS) + LEVELS + 2 * SLOPES + CYCLE_FEATURES + 6


class Inputs(NamedTuple):
    """The network's inputs for a batch of windows.

    The first axis runs over windows. Movement is in units, from the newest reading.
    """

    features: np.ndarray
    levels: np.ndarray
    """Estimates of the true position at the newest reading."""
    slopes: np.ndarray
    """Estimates of the movement in a step."""
    shapes: np.ndarray
    """Estimates of the cycle's part of the movement, (window, lead, shape)."""
    unit_mm: np.ndarray
    """The usual roughness, signed by the direction of movement; 0 if the readings never change."""


def describe(paths_mm: np.ndarray, periods: np.ndarray, leads: np.ndarray) -> Inputs:
    """The inputs for windows (window, age), whose newest reading comes first, at these leads (window, lead)."""
    features, *others = _describe(np.ascontiguousarray(paths_mm, float), periods, np.ascontiguousarray(leads, float))
    return Inputs(np.arcsinh(features, out=features), *others)


@kernel
def _describe(
    paths_mm: np.ndarray, periods: np.ndarray, leads: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    count = len(paths_mm)
    features, unit_mm = np.zeros((count, FEATURES), np.float32), np.zeros(count)
    levels, slopes = np.zeros((count, LEVELS), np.float32), np.zeros((count, SLOPES), np.float32)
    shapes = np.zeros((count, leads.shape[1], SHAPES), np.float32)
    all_ages, all_values = np.empty(ROWS, np.int64), np.empty(ROWS)
    filled, coverage, rough = np.empty(ROWS), np.empty(ROWS + 1), np.empty(ROWS)
    for window in range(count):
        read = 0
        for age in range(min(ROWS, paths_mm.shape[1])):
            all_ages[read], all_values[read] = age, paths_mm[window, age] - paths_mm[window, 0]
            read += not np.isnan(all_values[read])
        if read < 2:
            continue
        ages, values = all_ages[:read], all_values[:read]
        unit_mm[window] = unit = _unit_mm(ages, values, rough)
        if unit == 0:
            continue
        for at in range(read):
            values[at], rough[at] = values[at] / unit, rough[at] / abs(unit)
        path = _fill(ages, values, filled, coverage)
        trend = _lines(ages, values, levels[window], slopes[window])
        period = find_period(path, periods[window])
        row = features[window]
        if period:
            found = cycle_shapes(path, coverage, period)
            _cycle_features(path, found, period, periods[window], trend, row)
            slopes[window, -1] = -value_at(path, period) / period
            slopes[window, -2] = -value_at(path, period * min(3, int((len(path) - 2) / period)))
            slopes[window, -2] /= period * min(3, int((len(path) - 2) / period))
            for at in range(leads.shape[1]):
                for shape in range(SHAPES):
                    shapes[window, at, shape] = value_at(found[shape], leads[window, at] % period)
        at = CYCLE_FEATURES
        for level in levels[window]:
            row[at], at = level, at + 1
        for slope in slopes[window]:
            row[at], row[at + 1], at = 8 * slope, 8 * (slope - trend), at + 2
        at += _history_features(ages, values, rough, path, coverage, trend, row[at:])
        _variogram_features(path, trend, row[at:])
    return features, levels, slopes, shapes, unit_mm


@kernel
def _unit_mm(ages: np.ndarray, values: np.ndarray, rough: np.ndarray) -> float:
    """Set each reading's distance from its neighbours' chord, and return their signed, fading mean."""
    read, weight, total, weights, moved, place = len(ages), 1.0, 0.0, 1e-9, 0.0, 0.0
    rough[0] = rough[read - 1] = 0.0
    for at in range(1, read - 1):
        share = (ages[at] - ages[at - 1]) / (ages[at + 1] - ages[at - 1])
        rough[at] = abs(values[at] - values[at - 1] - share * (values[at + 1] - values[at - 1]))
        weight *= 0.97
        total, weights = total + (weight + 0.01) * np.sqrt(rough[at]), weights + weight + 0.01
    for at in range(1, read):
        moved, place = moved + abs(values[at] - values[at - 1]), place + values[at] * (1 + 0.1 / np.sqrt(at))
    unit = (total / weights) ** 2 + moved / (read - 1) * (0.002 + 1 / read**2)
    return -unit if place > 0 else unit


@kernel
def _fill(ages: np.ndarray, values: np.ndarray, filled: np.ndarray, coverage: np.ndarray) -> np.ndarray:
    """The path, interpolated back to its oldest reading. Sets the count of readings newer than each age."""
    for at in range(len(ages) - 1):
        slope = (values[at + 1] - values[at]) / (ages[at + 1] - ages[at])
        for age in range(ages[at], ages[at + 1]):
            filled[age], coverage[age + 1] = values[at] + slope * (age - ages[at]), at + 1
    filled[ages[-1]], coverage[0] = values[-1], 0
    coverage[ages[-1] + 1 :] = len(ages)
    return filled[: ages[-1] + 1]


@kernel
def _lines(ages: np.ndarray, values: np.ndarray, levels: np.ndarray, slopes: np.ndarray) -> float:
    """Set means, least-squares lines and medians of the newest readings. Returns a robust recent slope."""
    x = y = xx = xy = 0.0
    used = 0
    for number, span in enumerate(SPANS):
        while used < min(span, len(ages)):
            x, y, xx, xy = x + ages[used], y + values[used], xx + ages[used] ** 2, xy + ages[used] * values[used]
            used += 1
        slope = -(xy - x * y / used) / (xx - x * x / used)
        slopes[number], levels[2 * number], levels[2 * number + 1] = slope, (y + slope * x) / used, y / used
    scratch = np.empty(MEDIAN_SPANS[-1])
    for number, span in enumerate(MEDIAN_SPANS):
        used = min(span, len(ages) - 1)
        for at in range(used):
            scratch[at] = (values[at] - values[at + 1]) / (ages[at + 1] - ages[at])
        slopes[len(SPANS) + number] = median(scratch, used)
    first, second, third = slopes[5], slopes[6], slopes[len(SPANS) + 2]
    trend = np.float64(max(min(first, second), min(max(first, second), third)))
    for number, span in enumerate(MEDIAN_SPANS[:-1]):
        used = min(span, len(ages))
        for at in range(used):
            scratch[at] = values[at] + trend * ages[at]
        levels[2 * len(SPANS) + number] = median(scratch, used)
    return trend


@kernel
def _history_features(
    ages: np.ndarray,
    values: np.ndarray,
    rough: np.ndarray,
    path: np.ndarray,
    coverage: np.ndarray,
    trend: float,
    row: np.ndarray,
) -> int:
    """The newest readings one by one, and then all of them in blocks. Returns the number of features."""
    for at in range(min(RECENT, len(ages) - 1)):
        interval = ages[at + 1] - ages[at]
        row[3 * at] = (values[at + 1] + trend * ages[at + 1]) / 2
        row[3 * at + 1], row[3 * at + 2] = (values[at] - values[at + 1]) / interval, interval - 1
    at, newer, newer_age = 3 * RECENT, 0.0, 0.0
    for block in range(len(EDGES) - 1):
        low, high = EDGES[block], min(EDGES[block + 1], len(path))
        if low < high:
            mean, age = path[low:high].mean(), (low + high - 1) / 2
            first, last = int(coverage[low]), int(coverage[high])
            row[at], row[at + 1] = mean / 4, (newer - mean) / (age - newer_age) * np.sqrt(high - low)
            row[at + 2] = rough[first:last].mean() if last > first else 0.0
            newer, newer_age = mean, age
        row[at + 3], at = 1 - (coverage[EDGES[block + 1]] - coverage[low]) / (EDGES[block + 1] - low), at + 4
    still = backwards = largest = 0.0
    for reading in range(len(ages) - 1):
        step = values[reading] - values[reading + 1]
        still, backwards, largest = still + (abs(step) < 1e-5), backwards + (step < -1e-5), max(largest, abs(step))
    row[at], row[at + 1], row[at + 2] = 3 * still / len(ages), 3 * backwards / len(ages), largest / 8
    row[at + 3], row[at + 4], row[at + 5] = 16 / len(ages), path.max() / 4, path.min() / 16
    return at + 6


@kernel
def _variogram_features(path: np.ndarray, trend: float, row: np.ndarray) -> None:
    """At each lag, the log of how far no change missed, and a steady speed missed, lately and over the window."""
    for number, lag in enumerate(LAGS):
        if len(path) > 2 * lag + 1:
            middle, older = path[lag:], path[2 * lag :]
            lately, mean = min(len(older), 24 + 2 * lag), (path[0] - path[-1]) / (len(path) - 1) * lag
            bent = moved = recent = 0.0
            for age in range(len(older)):
                bent += abs(path[age] - 2 * middle[age] + older[age])
                moved += abs(path[age] - middle[age] - mean)
            for age in range(lately):
                recent += abs(path[age] - middle[age] - trend * lag)
            row[3 * number], row[3 * number + 1] = np.log(bent / len(older) + 0.05), np.log(moved / len(older) + 0.05)
            row[3 * number + 2] = np.log(recent / lately + 0.05)


@kernel
def _cycle_features(
    path: np.ndarray, shapes: np.ndarray, period: float, calendar: float, trend: float, row: np.ndarray
) -> None:
    """The period, the cycle's shape, how the newest readings depart from it, and how well it has repeated."""
    cycles = (len(path) - 2) / period
    row[0], row[1], row[2], row[3] = 1.0, period == calendar, np.log(period / 24), 2 / cycles
    at = 6
    for phase in range(PHASES):
        for shape in (0, 2):
            row[at], at = value_at(shapes[shape], (phase + 0.5) * period / PHASES) / 2, at + 1
    for age in CYCLE_AGES:
        if age < len(path):
            row[at] = (path[age] + trend * age - value_at(shapes[2], -age % period)) / 2
        if age + period < len(path) - 1:
            row[at + 1] = (path[age] - value_at(path, age + period) + value_at(path, period)) / 2
        at += 2
    whole = round(period)
    for number, lag in enumerate((1, max(2, whole // 8), max(2, whole // 3), max(2, whole // 2))):
        rows = len(path) - whole - lag
        if rows > 3:
            mean = (path[0] - path[-1]) / (len(path) - 1) * lag
            for kind, used in enumerate((min(rows, 2 * whole), rows)):
                repeated = plain = 0.05 * used
                newer, old, older = path[lag:], path[whole:], path[whole + lag :]
                for age in range(used):
                    repeated += abs(path[age] - newer[age] - old[age] + older[age])
                    plain += abs(path[age] - newer[age] - mean)
                row[at + 2 * number + kind] = 2 * np.log(repeated / plain)
    row[4], row[5] = shapes[0].std(), shapes[2].std()
