"""Trailing least-squares velocity and acceleration, with their standard errors."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numba import njit

from slopeplug.warning.record import Record

# Keeps a reading that lies exactly on the edge of a window inside it: a tenth of a millisecond.
EDGE_DAYS = 1e-9
MINIMUM_COVERAGE = 0.5
SURE_SIGMAS = 5.0
FEWEST_FOR_NOISE = 8


@dataclass(frozen=True)
class Trend:
    """The line through each window of readings. It belongs to the window's middle, not to its end."""

    velocity_mm_per_day: np.ndarray
    """(window, component); NaN where the window has fewer than two readings."""
    scatter_mm: np.ndarray
    middle_days: np.ndarray
    leverage_days: np.ndarray
    """sqrt(sum((t - mean t)^2)): the velocity's error is the readings' noise over this."""

    @property
    def speed_mm_per_day(self) -> np.ndarray:
        return np.linalg.norm(self.velocity_mm_per_day, axis=1)

    def speed_error_mm_per_day(self, noise_mm: np.ndarray) -> np.ndarray:
        """The standard error along the movement, from the scatter or the noise, whichever is larger."""
        weight = self.velocity_mm_per_day**2 + 1e-24
        variance = (weight * np.fmax(self.scatter_mm, noise_mm) ** 2).sum(axis=1) / weight.sum(axis=1)
        return np.sqrt(variance) / self.leverage_days


def trend(record: Record, first: np.ndarray, *, hindsight: bool = False) -> Trend:
    """For each reading i, the line through readings first[i] to i, as they were known at i.

    With `hindsight` all spikes are mended, and row i may be used only from reading i + 2.
    """
    raw = record.clean_mm if hindsight else record.raw_mm
    return Trend(*_slide(record.days, record.clean_mm, raw, record.spike_known_at, first))


def window_start(record: Record, window_days: float | np.ndarray) -> np.ndarray:
    """The first reading of the window that ends at each reading. Both ends belong to a window."""
    return np.searchsorted(record.days, record.days - window_days - EDGE_DAYS)


def covered(record: Record, first: np.ndarray, window_days: float | np.ndarray) -> np.ndarray:
    """Whether each window holds at least half of the readings that the station usually gives."""
    intervals = np.arange(len(record)) - first
    return intervals * record.interval_days >= MINIMUM_COVERAGE * window_days - EDGE_DAYS


@dataclass(frozen=True)
class Estimate:
    """A quantity at each reading, its standard error, and whether its window was well covered."""

    value: np.ndarray
    error: np.ndarray
    covered: np.ndarray

    def trusted(self, beyond: float = 0.0) -> np.ndarray:
        """The value where the window is covered, or where it is surely `beyond` a threshold even so."""
        error_known = (np.arange(len(self.value)) >= FEWEST_FOR_NOISE) | (self.error == 0)
        surely = error_known & (self.value - SURE_SIGMAS * self.error >= beyond)
        return np.where(self.covered | surely, self.value, np.nan)


def default_window_days(interval_days: np.ndarray) -> np.ndarray:
    """24 readings where they come at least hourly; else 7, within a day to a week; never fewer than 4."""
    usual = np.where(interval_days <= 1 / 24 + EDGE_DAYS, 24 * interval_days, np.clip(7 * interval_days, 1, 7))
    return np.nan_to_num(np.maximum(usual, 4 * interval_days))


def displacement(record: Record, window_days: float | None = None) -> Estimate:
    """The distance in mm from the window's first reading to its last; with no window, from the record's."""
    index = np.arange(len(record))
    first = np.zeros_like(index) if window_days is None else window_start(record, window_days)
    distance = np.linalg.norm(record.raw_mm - record.known_mm(first, index), axis=1)
    spanned = record.days - record.days[first] >= MINIMUM_COVERAGE * (window_days or 0) - EDGE_DAYS
    return Estimate(distance, np.sqrt(2) * record.noise_mm.max(axis=1), spanned & (index > first))


def speed(record: Record, window_days: float | np.ndarray) -> Estimate:
    """The norm of the components' least-squares slopes over a trailing window, in mm/day.

    >>> import pandas as pd
    >>> hours = np.arange(48.0)
    >>> times = pd.date_range("2024-01-01", periods=48, freq="h")
    >>> record = Record.from_readings(pd.DataFrame({"north": 0.3 * hours, "east": 0.4 * hours}, times))
    >>> round(float(speed(record, window_days=1).value[-1]), 6)
    12.0
    """
    first = window_start(record, window_days)
    line = trend(record, first)
    error = line.speed_error_mm_per_day(record.noise_mm)
    return Estimate(line.speed_mm_per_day, error, covered(record, first, window_days))


def acceleration(record: Record, window_days: float | np.ndarray) -> Estimate:
    """(v2 - v1) / (t2 - t1) in mm/day^2, from the speeds and middles of the window's two halves."""
    half = window_start(record, window_days / 2)
    full = covered(record, half, window_days / 2)
    newer, settled = trend(record, half), trend(record, half, hindsight=True)
    earlier = np.maximum(np.minimum(half, np.arange(len(record)) - 2), 0)
    apart_days = newer.middle_days - settled.middle_days[earlier]
    with np.errstate(invalid="ignore", divide="ignore"):
        gain = (newer.speed_mm_per_day - settled.speed_mm_per_day[earlier]) / apart_days
    errors = (newer.speed_error_mm_per_day(record.noise_mm), settled.speed_error_mm_per_day(record.noise_mm))
    return Estimate(gain, np.hypot(errors[0], errors[1][earlier]) / apart_days, full & full[earlier])


def tangent_angle_degrees(speed_mm_per_day: np.ndarray, creep_mm_per_day: float | np.ndarray) -> np.ndarray:
    """The improved tangent angle, atan(v / v0).

    >>> tangent_angle_degrees(np.array([2.0, 11.34, 22.86]), creep_mm_per_day=2.0).round(1)
    array([45., 80., 85.])
    """
    return np.degrees(np.arctan(speed_mm_per_day / creep_mm_per_day))


@njit(cache=True)
def _slide(
    days: np.ndarray, clean: np.ndarray, raw: np.ndarray, known_at: np.ndarray, first: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Running sums about an anchor, which moves whenever it leaves the window so that no digits are lost."""
    velocity, scatter = np.full(clean.shape, np.nan), np.full(clean.shape, np.nan)
    middle, leverage = np.full(len(days), np.nan), np.full(len(days), np.nan)
    for axis in range(clean.shape[1]):
        anchor, low, high = -1, 0, 0
        t = tt = x = tx = xx = 0.0
        for last in range(len(days)):
            if anchor < first[last]:
                anchor, low, high = last, first[last], first[last]
                t = tt = x = tx = xx = 0.0
            while high <= last or low != first[last]:
                if high <= last:
                    at, sign, high = high, 1.0, high + 1
                elif low < first[last]:
                    at, sign, low = low, -1.0, low + 1
                else:
                    at, sign, low = low - 1, 1.0, low - 1
                dt, dx = days[at] - days[anchor], clean[at, axis] - raw[anchor, axis]
                t, tt, x = t + sign * dt, tt + sign * dt * dt, x + sign * dx
                tx, xx = tx + sign * dt * dx, xx + sign * dx * dx
            count = high - low
            if count < 2:
                continue
            seen_x, seen_tx, seen_xx = x, tx, xx
            for at in range(last - 1, last + 1):
                if known_at[at, axis] > last:
                    spike, dx = raw[at, axis] - clean[at, axis], clean[at, axis] - raw[anchor, axis]
                    seen_x += spike
                    seen_tx += spike * (days[at] - days[anchor])
                    seen_xx += spike * (spike + 2 * dx)
            spread, moment = tt - t * t / count, seen_tx - t * seen_x / count
            velocity[last, axis] = moment / spread
            middle[last], leverage[last] = days[anchor] + t / count, np.sqrt(spread)
            if count > 2:
                unexplained = seen_xx - seen_x * seen_x / count - moment * moment / spread
                scatter[last, axis] = np.sqrt(max(unexplained, 0.0) / (count - 2))
    return velocity, scatter, middle, leverage
