"""Each column's own response to its drivers, such as a reservoir's level, heat or rain, fitted within each window.

The response is a sum of terms in each driver: a cubic, three lagged copies, and two running totals, by which a driver
sets the speed and not the position. It is fitted by ridge regression to movements over a few readings.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from slopeplug.forecasting import Record, Windows
from slopeplug.signal import fill_gaps, median
from slopeplug_auto.filters import interpolation
from slopeplug_auto.kalman import kernel

MOST_DRIVERS = 4
LAG_STEPS = np.array([1.5, 6.0, 24.0])
TAKEN = 1 - np.exp(-1 / LAG_STEPS)
"""The share of its distance from the driver that each lagged copy makes up in a step."""
VALUE, SQUARE, CUBE, TOTAL, EXCESS_TOTAL, FIRST_LAG = range(6)
"""The terms of one driver. The second running total is of the middle lagged copy, where that is above its mean."""
TERMS = FIRST_LAG + len(LAG_STEPS)
RIDGE = 3.0
FURTHEST_REACH = 1.5
"""A coming value counts as no further from the mean than this many times the furthest in the window."""
LARGEST_WEIGHED = 3.0
"""A movement of more than this many times the usual counts for less, so that a slip or a spike bends no response."""


class Response(NamedTuple):
    """The part of each column's movement that its drivers explain."""

    remainder: Windows
    """The windows less the response."""
    expected_mm: np.ndarray
    """The response's movement from the last reading, (case, lead), if each driver settles back to its usual course."""
    foreseen_mm: np.ndarray
    """The same, with the drivers' coming values where those are known."""


def choose_drivers(records: Sequence[Record]) -> list[str]:
    """The known variables, and then the weather whose values or changes go most with the movement."""
    first, strength = records[0], np.zeros(len(records[0].variables))
    for record in records[:20]:
        steps = np.nan_to_num(np.sign(np.diff(record.readings_mm, axis=0)))
        weather = np.nan_to_num(fill_gaps(record.weather[None])[0])
        for values in (weather[1:], np.diff(weather, axis=0)) if len(steps) else ():
            values = values - values.mean(axis=0)
            strength += np.abs(steps.T @ values).sum(axis=0) / (values.std(axis=0) + 1e-12)
    ranked = (first.variables[at] for at in np.argsort(-strength, kind="stable"))
    return list(dict.fromkeys([*first.known_variables, *ranked]))[:MOST_DRIVERS]


def driver_values(windows: Windows, names: Sequence[str], horizon: int) -> np.ndarray:
    """(window, time and then lead, driver). What is coming is NaN unless it is known."""
    length = windows.readings_mm.shape[1]
    values = np.full((len(windows), length + horizon, len(names)), np.nan)
    for at, name in enumerate(names):
        if name in windows.known_variables:
            values[..., at] = windows.known[:, : length + horizon, windows.known_variables.index(name)]
        else:
            values[:, :length, at] = windows.weather[..., windows.variables.index(name)]
    return values


def expected_values(past: np.ndarray, horizon: int, period: float) -> np.ndarray:
    """Each driver (..., time) over the horizon: its usual cycle, plus the last departure from that as it fades."""
    length, read = past.shape[-1], np.isfinite(past)
    angles = np.outer(np.arange(length + horizon), 2 * np.pi * np.array([1, 2]) / (period or np.inf))
    waves = np.column_stack([np.ones(len(angles)), np.sin(angles), np.cos(angles)])[:, : 5 if period else 1]
    count, known = waves.shape[1], waves[:length]
    gram = (read @ (known[:, :, None] * known[:, None]).reshape(length, -1)).reshape(*past.shape[:-1], count, count)
    gram += np.diag([1e-9, 1, 1, 3, 3][:count])
    usual = np.linalg.solve(gram, (np.where(read, past, 0) @ known)[..., None])[..., 0] @ waves.T
    departures = np.where(read, past - usual[..., :length], 0)
    lags = np.unique([1, max(1, horizon // 3), min(horizon, length - 1)])
    kept = np.stack([np.einsum("...t,...t", departures[..., lag:], departures[..., :-lag]) for lag in lags], -1)
    kept /= np.einsum("...t,...t", departures, departures)[..., None] + 1e-300
    return usual[..., length:] + departures[..., -1:] * (kept @ interpolation(lags, np.arange(1, horizon + 1)))


def respond(windows: Windows, names: Sequence[str], horizon: int, period: float) -> Response:
    """Fit every column of every window to the named drivers, whose cycle is `period` steps, or 0 if none."""
    values = driver_values(windows, names, horizon).swapaxes(1, 2)
    past = values[..., :-horizon]
    values = np.concatenate([past, expected_values(past, horizon, period), values[..., -horizon:]], axis=2)
    paths_mm = np.ascontiguousarray(windows.readings_mm.swapaxes(1, 2))
    past_mm, ahead_mm = np.zeros(paths_mm.shape), np.zeros((2, *paths_mm.shape[:2], horizon))
    _set_responses(paths_mm, np.ascontiguousarray(values), max(2, horizon // 2), past_mm, ahead_mm)
    remainder = replace(windows, readings_mm=(paths_mm - past_mm).swapaxes(1, 2))
    return Response(remainder, *ahead_mm.reshape(2, -1, horizon))


@kernel
def _set_responses(
    paths_mm: np.ndarray, values: np.ndarray, span: int, past_mm: np.ndarray, ahead_mm: np.ndarray
) -> None:
    """The responses over the windows and, expected and foreseen, over the horizon. Each is 0 at the last reading."""
    count, columns, length = paths_mm.shape
    horizon, rows = (values.shape[2] - length) // 2, np.zeros(length, np.int64)
    terms = np.empty((length + 2 * horizon, TERMS * values.shape[1]))
    for window in range(count):
        for driver in range(values.shape[1]):
            _set_terms(values[window, driver], length, terms[:, TERMS * driver : TERMS * (driver + 1)])
        for column in range(columns):
            read = 0
            for row in range(length):
                rows[read] = row
                read += not np.isnan(paths_mm[window, column, row])
            if read > 4 * span:
                response_mm = np.dot(terms, _coefficients(paths_mm[window, column], rows[:read], terms, span))
                for row in range(length):
                    past_mm[window, column, row] = response_mm[row] - response_mm[rows[read - 1]]
                for ahead in range(2 * horizon):
                    moved_mm = response_mm[length + ahead] - response_mm[rows[read - 1]]
                    ahead_mm[ahead // horizon, window, column, ahead % horizon] = moved_mm


@kernel
def _set_terms(values: np.ndarray, length: int, terms: np.ndarray) -> None:
    """One driver's terms over the window, the expected horizon and the foreseen one. A gap settles back to the mean."""
    horizon, read, total, squares, pairs, changes = (len(values) - length) // 2, 1e-9, 0.0, 0.0, 1e-9, 0.0
    for row in range(length):
        if not np.isnan(values[row]):
            read, total = read + 1, total + values[row]
    mean, furthest = total / read, 0.0
    for row in range(length):
        if not np.isnan(values[row]):
            squares, furthest = squares + (values[row] - mean) ** 2, max(furthest, abs(values[row] - mean))
            if row and not np.isnan(values[row - 1]):
                pairs, changes = pairs + 1, changes + (values[row] - values[row - 1]) ** 2
    spread = np.sqrt(squares / read)
    if not spread > 1e-7 * abs(mean):
        terms[:] = 0.0
        return
    kept, reach = max(1 - changes / pairs / (2 * spread**2), 0.0), FURTHEST_REACH * furthest / spread
    for row in range(len(terms)):
        before = length - 1 if row == length + horizon else row - 1
        value = values[row - horizon] if row >= length + horizon and np.isnan(values[row]) else values[row]
        if not row:
            terms[0, :] = 0.0
            before = 0
        now = kept * terms[before, VALUE] if np.isnan(value) else min(max((value - mean) / spread, -reach), reach)
        bounded = min(max(now, -3.0), 3.0)
        terms[row, VALUE], terms[row, SQUARE], terms[row, CUBE] = now, bounded**2, bounded**3
        for lag in range(FIRST_LAG, TERMS):
            terms[row, lag] = terms[before, lag] + TAKEN[lag - FIRST_LAG] * (now - terms[before, lag])
        terms[row, TOTAL] = terms[before, TOTAL] + now
        terms[row, EXCESS_TOTAL] = terms[before, EXCESS_TOTAL] + max(terms[row, FIRST_LAG + 1], 0.0)


@kernel
def _coefficients(path_mm: np.ndarray, rows: np.ndarray, terms: np.ndarray, span: int) -> np.ndarray:
    """Ridge regression of the movement over `span` readings on the terms' changes and a steady speed."""
    stride, width = (span + 1) // 2, terms.shape[1]
    count = (len(rows) - 1 - span) // stride + 1
    table, speeds = np.empty((count, width + 2)), np.empty(count)
    for at in range(count):
        end, start = rows[-1 - at * stride], rows[-1 - at * stride - span]
        for term in range(width):
            table[at, term] = terms[end, term] - terms[start, term]
        table[at, width], table[at, width + 1] = end - start, path_mm[end] - path_mm[start]
        speeds[at] = table[at, width + 1] / table[at, width]
    speed, usual_mm = median(speeds, count), 1e-12
    for at in range(count):
        table[at, width + 1] -= speed * table[at, width]
        usual_mm += abs(table[at, width + 1]) / count
    for at in range(count):
        weight = span / table[at, width] / max(abs(table[at, width + 1]) / (LARGEST_WEIGHED * usual_mm), 1.0)
        weight = np.sqrt(weight * np.exp(-1.5 * at / count))
        for term in range(width + 2):
            table[at, term] *= weight
    gram = np.dot(table.T, table)
    for term in range(width):
        gram[term, term] = gram[term, term] * (1 + RIDGE * span / stride / count) + 1e-9
    return _solve(gram)[:width]


@kernel
def _solve(gram: np.ndarray) -> np.ndarray:
    """Solve the normal equations whose right-hand side is the last column. `np.linalg` takes seconds to compile."""
    size = len(gram) - 1
    for pivot in range(size):
        for row in range(pivot + 1, size):
            share = gram[pivot, row] / gram[pivot, pivot]
            for column in range(row, size + 1):
                gram[row, column] -= share * gram[pivot, column]
    found = np.zeros(size)
    for row in range(size - 1, -1, -1):
        for column in range(row + 1, size):
            gram[row, size] -= gram[row, column] * found[column]
        found[row] = gram[row, size] / gram[row, row]
    return found
