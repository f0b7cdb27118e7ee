"""The time of failure by Fukuzono's inverse velocity, as a window.

If 1/v falls on a line to zero at t_f, then d(t) = c - ln(t_f - t) / A. Fitting that curve to the readings is
the same model as fitting the line to 1/v, but it never divides by a noisy velocity, and it cannot give a time
before the newest reading. It is fitted over the last 16, 32, 64, ... readings since the onset.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from slopeplug.warning.onset import Acceleration, along
from slopeplug.warning.record import Record

BINS = 16
FEWEST_BINS = 6
ITERATIONS = 8
LARGEST_RELATIVE_ERROR = 0.25
"""A fit counts when 1/v is falling at four standard errors."""
WINDOW_SIGMAS = 2.5
LEAST_RELATIVE_ERROR = 0.1
FURTHEST_REACH = 5.0
"""No failure is placed further ahead than this many times the span that was fitted."""
READINGS_AT_ONCE = 4096

NO_ONSET = "no onset of acceleration"
TOO_FEW = "too few readings since the onset"
LOGGED_STEP = "too few readings since a logged step"
NOT_FALLING = "inverse velocity is not clearly falling"


@dataclass(frozen=True)
class FailureWindow:
    """At each reading: the days from it to the earliest, likeliest and latest failure, or why not."""

    days_left: np.ndarray
    """(reading, 3), NaN where withheld."""
    withheld: np.ndarray


def failure_window(record: Record, acceleration: Acceleration, after_step: np.ndarray) -> FailureWindow:
    """The failure window at each reading. No fit reaches back past the readings in `after_step`.

    >>> import pandas as pd
    >>> from slopeplug.warning.onset import find_acceleration
    >>> moved = -50 * np.log(1 - np.arange(90) / 100)  # fails on day 100
    >>> record = Record.from_readings(pd.DataFrame(moved, pd.date_range("2024-01-01", periods=90)))
    >>> window = failure_window(record, find_acceleration(record), after_step=np.array([], dtype=int))
    >>> round(89 + float(window.days_left[-1, 1]), 1)
    100.0
    """
    index = np.arange(len(record))
    steps = np.append(0, np.sort(after_step))
    start = np.maximum(acceleration.onset, steps[np.searchsorted(steps, index, side="right") - 1])
    withheld = np.full(len(record), NOT_FALLING, dtype=object)
    too_few = index - start + 1 < FEWEST_BINS
    withheld[too_few] = TOO_FEW
    withheld[too_few & (start > acceleration.onset)] = LOGGED_STEP
    withheld[acceleration.onset < 0] = NO_ONSET

    days_left = np.full((len(record), 3), np.nan)
    wanted = np.flatnonzero((withheld == NOT_FALLING) & ~acceleration.easing)
    noises = {1: record.noise_mm, **acceleration.noise_mm}
    totals = np.cumsum(np.pad(np.c_[record.days, record.clean_mm], ((1, 0), (0, 0))), axis=0)
    for chunk in range(0, len(wanted), READINGS_AT_ONCE):
        now = wanted[chunk : chunk + READINGS_AT_ONCE]
        fits = np.full((2, len(noises), len(now)), np.nan)
        for rung, (size, noise_mm) in enumerate(noises.items()):
            able = now - start[now] + 1 >= FEWEST_BINS * size
            if able.any():
                fits[:, rung, able] = _fit_span(record, totals, now[able], start[now[able]], size, noise_mm)
        days_left[now] = _combine(*fits)
    withheld[np.isfinite(days_left[:, 1])] = ""
    return FailureWindow(days_left, withheld)


def _fit_span(
    record: Record, totals: np.ndarray, now: np.ndarray, start: np.ndarray, size: int, noise_mm: np.ndarray
) -> np.ndarray:
    """The days left and their relative error, from the means of the latest bins of `size` readings."""
    edges = now[:, None] + 1 - size * np.arange(BINS + 1)
    used = edges[:, 1:] >= start[:, None]
    means = -np.diff(totals[np.maximum(edges, 0)], axis=1) / size
    positions = means[..., 1:]
    for back in (0, 1):
        pending = record.known_mm(now - back, now) - record.clean_mm[now - back]
        positions[:, back // size] += pending / size
    age_days = np.where(used, np.maximum(record.days[now, None] - means[..., 0], 0), 0)
    oldest = positions[np.arange(len(now)), used.sum(axis=1) - 1]
    weights = along(positions[:, 0] - oldest, noise_mm[now])
    moved_mm = np.einsum("rbc,rc->rb", positions - positions[:, :1], weights)
    bin_noise_mm = np.linalg.norm(noise_mm[now] * weights, axis=1) / np.sqrt(size)
    blur = (size**2 - 1) / 24 * record.interval_days[now, None] ** 2
    return _fit_curve(age_days, moved_mm, used, blur, bin_noise_mm)


def _fit_curve(
    age_days: np.ndarray, moved_mm: np.ndarray, used: np.ndarray, blur: np.ndarray, noise_mm: np.ndarray
) -> np.ndarray:
    """Gauss-Newton on ln(days left), a row a fit. `blur` is half the variance of the times within a bin."""
    count = used.sum(axis=1, keepdims=True)

    def centred(values: np.ndarray) -> np.ndarray:
        return (values - (values * used).sum(axis=1, keepdims=True) / count) * used

    def dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.einsum("rb,rb->r", left, right)[:, None]

    moved_mm = centred(moved_mm)
    span_days = age_days.max(axis=1, keepdims=True)
    left_days = span_days / 2
    with np.errstate(divide="ignore", invalid="ignore"):
        for _ in range(ITERATIONS):
            to_go = left_days + age_days
            curve, change = centred(blur / to_go**2 - np.log(to_go)), centred(-left_days / to_go)
            change -= curve * dot(curve, change) / dot(curve, curve)
            gain_mm = dot(curve, moved_mm) / dot(curve, curve)
            step = dot(change, moved_mm) / dot(change, change) / gain_mm
            left_days = np.clip(left_days * np.exp(np.clip(step, -1, 1)), 1e-3 * span_days, 1e2 * span_days)
        misfit = moved_mm - gain_mm * curve
        scatter_mm = np.maximum(np.sqrt(dot(misfit, misfit) / (count - 3)), noise_mm[:, None])
        error = scatter_mm / np.sqrt(dot(change, change)) / gain_mm
    sound = (error > 0) & (error < LARGEST_RELATIVE_ERROR) & (np.abs(step) < 0.05)
    sound &= left_days < FURTHEST_REACH * span_days
    return np.where(sound, [left_days, error], np.nan)[..., 0]


def _combine(left_days: np.ndarray, error: np.ndarray) -> np.ndarray:
    """The window holds every span's own; the estimate is their geometric mean, weighted by precision."""
    weight = np.nan_to_num(error**-2)
    with np.errstate(invalid="ignore"):
        estimate = np.exp(np.nansum(weight * np.log(left_days), axis=0) / weight.sum(axis=0))
    margin = WINDOW_SIGMAS * np.maximum(error, LEAST_RELATIVE_ERROR)
    earliest, latest = np.fmin.reduce(left_days / (1 + margin)), np.fmax.reduce(left_days / (1 - margin))
    return np.c_[earliest, estimate, latest]
