"""Single series of every kind that a slope and an instrument can make, for training a model that has seen no site."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from slopeplug.simulation import movements
from slopeplug.simulation.movements import log_uniform, wandering

CALENDAR_PERIODS = (24, 24, 24, 24, 365.25, 365.25, 365.25, 52.18, 12, 48, 96, 144, 30.44, 60.9, 4, 6, 8, 288)
"""The steps in a day or a year at common reading intervals, the commonest more than once."""


class SimulatedSeries(NamedTuple):
    """One component of one station, in units of its instrument's noise."""

    readings: np.ndarray
    """NaN in gaps, and after a failure."""
    speed: np.ndarray
    """The true, irreversible movement in each step."""
    period: float
    """The steps in a day or a year, or 0 if the grid resolves neither. The readings may or may not follow it."""


def simulate_series(rng: Generator, length: int = 2048) -> SimulatedSeries:
    """Draw a slope's behaviour, an instrument and a schedule of readings, and simulate the record.

    Parameters
    ----------
    rng
        The source of every random choice.
    length
        The number of steps.

    Returns
    -------
    SimulatedSeries
        A mix of creep, surges, movement after rain, slips, cycles and runs to failure, as a noisy instrument reads it.

    Examples
    --------
    >>> simulate_series(np.random.default_rng(0), 500).readings.shape
    (500,)
    """
    period = float(rng.choice(CALENDAR_PERIODS)) if rng.random() < 0.75 else log_uniform(rng, 3, 400)
    period *= rng.random() < 0.88
    if rng.random() < 0.05:
        walk = np.cumsum(rng.standard_normal(length) if rng.random() < 0.7 else rng.standard_t(4, length))
        return SimulatedSeries(_scheduled(rng, walk, period), np.zeros(length), period)
    speed, end = np.zeros(length), length
    if rng.random() < 0.7:
        speed += movements.creep_speed(rng, length, period)
    if rng.random() < 0.25:
        speed += movements.surge_speed(rng, length)
    if rng.random() < 0.25:
        speed += movements.rain_driven_speed(rng, length, period)
    if rng.random() < 0.1:
        peak = int(rng.integers(length // 3, length))
        failing, fails = movements.failing_speed(rng, length, peak)
        speed, end = speed * rng.choice([0, 0.1, 1]) + failing, peak + 1 if fails else length
    position = speed.cumsum()
    if rng.random() < 0.2:
        position += movements.slips(rng, length)
    if period and rng.random() < 0.5:
        position += movements.cycle(rng, length, period)
    if rng.random() < 0.07:
        position += movements.cycle(rng, length, log_uniform(rng, 4, 200))
    if rng.random() < 0.2:
        position += movements.elastic_response(rng, length)
    readings = _scheduled(rng, _recorded(rng, position + _noise(rng, length, period)), period)
    readings[end:] = np.nan
    return SimulatedSeries(readings, speed, period)


def _noise(rng: Generator, length: int, period: float) -> np.ndarray:
    """White or heavy-tailed noise, with correlated, flicker and random-walk parts, of changing strength."""
    noise = rng.standard_normal(length) if rng.random() < 0.5 else 0.8 * rng.standard_t(rng.uniform(2.5, 8), length)
    if rng.random() < 0.3:
        memory = log_uniform(rng, 0.5, 8)
        noise = movements.lagged(noise, memory) * np.sqrt(1 + 2 * memory)
    if rng.random() < 0.5:
        noise += log_uniform(rng, 0.15, 1.5) * sum(wandering(rng, length, steps) for steps in (2.0, 12.0, 80.0))
    if rng.random() < 0.5:
        noise *= np.exp(rng.uniform(0.1, 0.7) * wandering(rng, length, log_uniform(rng, 5, 300)))
    if period and rng.random() < 0.15:
        noise *= np.exp(rng.uniform(0.1, 0.7) * np.sin(2 * np.pi * (np.arange(length) / period + rng.random())))
    if rng.random() < 0.35:
        noise += log_uniform(rng, 0.03, 2) * rng.standard_t(rng.uniform(3, 12), length).cumsum()
    return noise


def _recorded(rng: Generator, values: np.ndarray) -> np.ndarray:
    """What a logger or a processing chain does to readings: smoothing, spikes and rounding."""
    if rng.random() < 0.08:
        width = int(rng.integers(2, 13))
        values = np.convolve(np.pad(values, (width - 1, 0), "edge"), np.full(width, 1 / width), "valid")
    if rng.random() < 0.3:
        size = log_uniform(rng, 4, 100)
        for row in rng.integers(len(values), size=rng.poisson(len(values) * log_uniform(rng, 0.0005, 0.02))):
            values[row : row + rng.choice([1, 1, 1, 2, 3])] += size * rng.standard_t(3)
    if rng.random() < 0.2:
        resolution = log_uniform(rng, 0.3, 6)
        values = resolution * np.round(values / resolution)
    return values


def _scheduled(rng: Generator, values: np.ndarray, period: float) -> np.ndarray:
    """Leave out readings: between sparse surveys, at random, at one time of day or year, and in outages."""
    length = len(values)
    missing = np.zeros(length, bool)
    if rng.random() < 0.08:
        interval = log_uniform(rng, 1.5, 30)
        surveys = np.cumsum(interval * np.exp(rng.normal(0, rng.choice([0, 0.2, 0.6]), length))).astype(int)
        missing[:] = True
        missing[surveys[surveys < length]] = False
    if rng.random() < 0.35:
        missing |= rng.random(length) < log_uniform(rng, 0.005, 0.4)
    if period and rng.random() < 0.04:
        missing |= (np.arange(length) / period + rng.random()) % 1 < rng.uniform(0.1, 0.6)
    if rng.random() < 0.4:
        for row in rng.integers(length, size=rng.integers(1, 12)):
            missing[row : row + int(log_uniform(rng, 2, 450 if rng.random() < 0.4 else 40))] = True
    return np.where(missing, np.nan, values)
