"""Random movements of one point, on a grid of steps and in units of its instrument's noise.

Each function draws its own sizes and time scales, over ranges wide enough to hold any slope that is monitored.
"""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from slopeplug.signal import compiled


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


@compiled()
def lagged(values: np.ndarray, steps: float) -> np.ndarray:
    """The response of a linear reservoir with this time constant, which starts empty."""
    kept, level, response = np.exp(-1 / steps), 0.0, np.empty(len(values))
    for row in range(len(values)):
        level = response[row] = kept * level + (1 - kept) * values[row]
    return response


def wandering(rng: Generator, length: int, steps: float, smoothing: float = 0.0) -> np.ndarray:
    """A stationary Ornstein-Uhlenbeck process of unit variance and this memory, lagged by `smoothing` steps."""
    kept = np.exp(-1 / steps)
    shocks = rng.standard_normal(length)
    shocks[1:] *= np.sqrt(1 - kept**2)
    values = lagged(shocks, steps) / (1 - kept)
    return values[0] + lagged(values - values[0], smoothing) if smoothing else values


def unsteadiness(rng: Generator, length: int) -> np.ndarray:
    """A factor near 1 by which a speed varies, both quickly and slowly."""
    quick = log_uniform(rng, 0.01, 0.6) * wandering(rng, length, log_uniform(rng, 1, 30), log_uniform(rng, 0.2, 6))
    return np.exp(quick + log_uniform(rng, 0.02, 1.0) * wandering(rng, length, log_uniform(rng, 20, 1000), 5.0))


def creep_speed(rng: Generator, length: int, period: float) -> np.ndarray:
    """Steady or unsteady creep, which may follow the cycle, and may switch from one speed to another."""
    speed = np.full(length, log_uniform(rng, 0.002, 2) if rng.random() < 0.7 else log_uniform(rng, 0.5, 100))
    if rng.random() < 0.8:
        speed *= unsteadiness(rng, length)
    if period and rng.random() < 0.4:
        speed *= np.exp(log_uniform(rng, 0.02, 1.5) * np.sin(2 * np.pi * (np.arange(length) / period + rng.random())))
    if rng.random() < 0.15:
        regime = np.cumsum(rng.random(length) < 1 / log_uniform(rng, 30, 600))
        speed *= np.exp(rng.normal(0, rng.uniform(0.3, 2), regime[-1] + 1))[regime]
    return speed


def surge_speed(rng: Generator, length: int) -> np.ndarray:
    """Surges that rise, may hold their speed, and die down. Those of one slope are alike in size and duration."""
    speed, rows = np.zeros(length), np.arange(length)
    usual_peak, usual_steps = log_uniform(rng, 0.2, 60), log_uniform(rng, 1, 60)
    for start in rng.uniform(0, length, 1 + rng.poisson(log_uniform(rng, 1, 14))):
        age = rows[int(start) + 1 :] - start
        rise, decay, held = usual_steps * np.exp(rng.normal([-0.9, 0, 0.7], [1.0, 0.6, 1.0]))
        rising = np.minimum(age / rise, 1) ** rng.uniform(0.5, 3)
        past = np.maximum(age - rise - held * (rng.random() < 0.35), 0) / decay
        falling = np.exp(-np.minimum(past, 50)) if rng.random() < 0.7 else (1 + past) ** -rng.uniform(1, 2.5)
        speed[int(start) + 1 :] += usual_peak * np.exp(rng.normal()) * rising * falling
    return speed * unsteadiness(rng, length) if rng.random() < 0.7 else speed


def rain_driven_speed(rng: Generator, length: int, period: float) -> np.ndarray:
    """Storms fill a leaking reservoir, and the slope slides by a power of the head above a threshold."""
    season = period if period > 30 and rng.random() < 0.7 else log_uniform(rng, 100, 2000)
    wet = rng.uniform(0, 1) * np.sin(2 * np.pi * (np.arange(length) / season + rng.random()))
    storms = wandering(rng, length, log_uniform(rng, 0.5, 8)) + wet - rng.uniform(0.3, 1.8)
    rain = np.maximum(storms, 0) * rng.exponential(size=length)
    head = lagged(rain, log_uniform(rng, 8, 150)) + log_uniform(rng, 0.02, 1) * lagged(rain, log_uniform(rng, 1, 8))
    head = lagged(head, log_uniform(rng, 0.2, 8))
    excess = np.maximum(head - np.quantile(head, rng.uniform(0.2, 0.95)), 0)
    return log_uniform(rng, 0.5, 300) * (excess / (excess.max() + 1e-12)) ** rng.uniform(1, 2.5)


def failing_speed(rng: Generator, length: int, end: int) -> tuple[np.ndarray, bool]:
    """Acceleration up to the row `end`, by Voight's law or an exponential, and whether it then fails or is arrested."""
    duration, first_speed = log_uniform(rng, 20, 1500), log_uniform(rng, 0.01, 10)
    fails, rows = rng.random() < 0.75, np.arange(length)
    left = np.maximum(end - rows, 0) + (rng.uniform(0.5, 1.5) if fails else duration * log_uniform(rng, 0.02, 0.3))
    if (law := rng.random()) < 0.8:
        gain = (duration / left) ** (1 if law < 0.45 else log_uniform(rng, 0.5, 2.2))
    else:
        gain = np.exp(rng.uniform(2, 7) * (1 - left / duration))
    speed = first_speed * (np.maximum(gain - 1, 0) if rng.random() < 0.4 else np.maximum(gain, rng.integers(2)))
    speed *= np.exp(-np.minimum(np.maximum(rows - end, 0) / (duration * log_uniform(rng, 0.01, 0.3)), 50))
    return speed * unsteadiness(rng, length) ** rng.choice([0, 0.3, 1]), fails


def slips(rng: Generator, length: int) -> np.ndarray:
    """Sudden steps: forwards, as in stick and slip, or either way, as when a mark is knocked. Some have afterslip."""
    jumps, count = np.zeros(length), 1 + rng.poisson(log_uniform(rng, 0.5, 30))
    signs = rng.choice([-1, 1], count) if rng.random() < 0.5 else 1
    sizes = log_uniform(rng, 2, 300 / np.sqrt(count)) * np.exp(rng.normal(0, 0.8, count))
    jumps[rng.integers(length, size=count)] = signs * sizes
    if rng.random() < 0.3:
        jumps += rng.uniform(0.1, 1.5) * lagged(jumps, log_uniform(rng, 1, 30))
    return jumps.cumsum()


def cycle(rng: Generator, length: int, period: float) -> np.ndarray:
    """A reversible cycle whose size changes, such as the sun's heat on rock, with the weather that comes with it."""
    phase = np.arange(length) / period + rng.random()
    phase += log_uniform(rng, 0.002, 0.08) * wandering(rng, length, period, period / 4)
    angle = 2 * np.pi * phase
    if rng.random() < 0.5:
        shape = np.maximum(np.sin(angle) + rng.uniform(-0.4, 0.6), 0) ** rng.uniform(1, 2)
    else:
        shape = np.sin(angle)
        for harmonic in range(2, rng.integers(2, 6)):
            shape += rng.normal(0, 0.7 / harmonic) * np.sin(harmonic * angle + rng.uniform(0, 7))
    memory = period * log_uniform(rng, 0.5, 10)
    shape *= np.exp(log_uniform(rng, 0.05, 0.8) * wandering(rng, length, memory, period / 8))
    shape = lagged(shape, period * log_uniform(rng, 0.01, 0.3))
    shape += rng.uniform(0, 2) * (rng.random() < 0.4) * lagged(shape - shape.mean(), period * log_uniform(rng, 0.5, 4))
    weather = wandering(rng, length, period * log_uniform(rng, 0.15, 8), period * log_uniform(rng, 0.005, 0.3))
    values = (shape - shape.mean()) / (shape.std() + 1e-9) + log_uniform(rng, 0.05, 2) * weather
    return rng.choice([-1, 1]) * log_uniform(rng, 0.2, 60) * _bent(rng, values)


def elastic_response(rng: Generator, length: int) -> np.ndarray:
    """Reversible movement under a load that comes and goes, such as a reservoir."""
    load = wandering(rng, length, log_uniform(rng, 4, 300), log_uniform(rng, 0.3, 20))
    return rng.choice([-1, 1]) * log_uniform(rng, 0.5, 60) * _bent(rng, load)


def _bent(rng: Generator, values: np.ndarray) -> np.ndarray:
    """A response that is at times one-sided, as of a crack that can close only so far."""
    return np.logaddexp(0, 3 * (values + rng.normal(0, 0.5))) / 2 if rng.random() < 0.25 else values
