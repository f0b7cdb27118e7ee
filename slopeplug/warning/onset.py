"""The onset and end of acceleration, with nothing to configure.

Velocity is taken over windows of 2, 4, 8, ... readings, so that some window suits any grid step and any pace.
In each, the baseline is the median of the windows before, and the noise is learnt from how far the station
has strayed from its baseline. Noise and daily cycles stray both ways and acceleration only one way, so the
smaller side is used. An onset needs two windows in a row above the baseline, which no step or spike can give.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from slopeplug.warning.record import Record, latest
from slopeplug.warning.velocity import trend

LONGEST_WINDOW = 2**14
ALWAYS_USED_WINDOW = 8
SEASON_DAYS = 92
"""Longer windows would take the seasons for acceleration; only sparse surveys need them."""
BASELINE_WINDOWS = 16
FEWEST_BASELINE_WINDOWS = 2
NOISE_WINDOWS = 256
FEWEST_NOISE_WINDOWS = 8
AMPLE_NOISE_WINDOWS = 32
ONE_SIGMA_TAIL = 0.159

NEWER_SIGMAS = 4.5
OLDER_SIGMAS = 2.5
SLOWING_SIGMAS = 2.0
EASING_SIGMAS = 3.0
PART_SIGMAS = 1.0
SPEED_UP = 1.5
"""The least ratio to the baseline that counts as acceleration, however precise the instrument."""
FURTHER_GAIN = 1.2
ONSET_WINDOWS = 8


@dataclass(frozen=True)
class Scale:
    """Velocity over windows of one length. Arrays are (reading, component), and use nothing later."""

    readings: int
    velocity: np.ndarray
    previous: np.ndarray
    """The velocity of the window before."""
    baseline: np.ndarray
    error: np.ndarray
    noise_mm: np.ndarray
    """The white noise that would make the velocity stray as much as it does."""

    def projection(self, reading: int | slice) -> np.ndarray:
        """Weights that turn a vector into its part along the gain in velocity, trusting quiet axes most."""
        return along(self.velocity[reading] - self.baseline[reading], self.error[reading])

    def speed(self, reading: int, weights: np.ndarray) -> tuple[float, float]:
        """The velocity's part along a projection, and its error."""
        error = self.error[reading] * weights
        return self.velocity[reading] @ weights, math.sqrt(error @ error)


@dataclass(frozen=True)
class Acceleration:
    """At each reading: the reading at which the current acceleration began, or -1, and if it is easing."""

    onset: np.ndarray
    easing: np.ndarray
    noise_mm: dict[int, np.ndarray]
    """`Scale.noise_mm` by window length."""


def along(direction: np.ndarray, error: np.ndarray) -> np.ndarray:
    """The least-squares weights that measure movement along `direction`, given each component's error."""
    weights = direction / error**2
    length = np.linalg.norm(direction, axis=-1, keepdims=True)
    return weights * length / np.fmax((weights * direction).sum(axis=-1, keepdims=True), 1e-300)


def find_acceleration(record: Record) -> Acceleration:
    """Follow every episode of acceleration from the reading that revealed it to the one that ended it.

    >>> days = np.arange(200.0)
    >>> moved = 0.5 * days + 0.1 * np.maximum(days - 150, 0) ** 2 + np.random.default_rng(0).normal(size=200)
    >>> record = Record.from_readings(pd.DataFrame(moved, pd.date_range("2024-01-01", periods=200)))
    >>> onset = find_acceleration(record).onset
    >>> bool((onset[:150] < 0).all()), bool(145 <= onset[-1] <= 160)
    (True, True)
    """
    scales = _ladder(record)
    onset, easing = np.full(len(record), -1), np.zeros(len(record), dtype=bool)
    firing, rising = np.zeros((2, len(record), len(scales)), dtype=bool)
    for rung, scale in enumerate(scales):
        firing[:, rung], rising[:, rung] = _speeding_up(scale, scales[max(rung - 2, 0) : rung])
        if scale.readings > ALWAYS_USED_WINDOW:
            firing[:, rung] &= scale.readings * record.interval_days <= SEASON_DAYS
    ended, final_speed = 0, 0.0
    for raised, rung in np.argwhere(firing).tolist():
        if _is_new(scales[rung], raised, ended, final_speed):
            began = _turning_point(record, scales[rung], raised, ended)
            ended, final_speed = _follow(scales, rising, rung, began, raised, easing)
            onset[raised:ended] = began
    return Acceleration(onset, easing, {scale.readings: scale.noise_mm for scale in scales})


def _ladder(record: Record) -> list[Scale]:
    scales: list[Scale] = []
    readings, noise_mm = 2, record.noise_mm
    while readings <= min(len(record), LONGEST_WINDOW):
        scales.append(_scale(record, readings, noise_mm))
        readings, noise_mm = 2 * readings, scales[-1].noise_mm
    return scales


def _scale(record: Record, readings: int, finer_noise_mm: np.ndarray) -> Scale:
    index = np.arange(len(record))
    first = np.maximum(index - readings + 1, 0)
    live, settled = trend(record, first), trend(record, first, hindsight=True)
    # A window that spans an outage is long, but is given no more credit than a regular one.
    regular_days = record.interval_days * np.sqrt(readings * (readings**2 - 1) / 12)
    leverage_days = np.minimum(live.leverage_days, regular_days)[:, None]

    tiles = slice(readings - 1, None, readings)
    past = pd.DataFrame(settled.velocity_mm_per_day[tiles])
    baselines = past.rolling(BASELINE_WINDOWS, min_periods=FEWEST_BASELINE_WINDOWS).median()
    strays = ((past - baselines.shift(2)) * leverage_days[tiles]).rolling(NOISE_WINDOWS, FEWEST_NOISE_WINDOWS)
    stray_mm = np.minimum(-strays.quantile(ONE_SIGMA_TAIL), strays.quantile(1 - ONE_SIGMA_TAIL))

    tile = (index + 1) // readings - 3
    # Until a scale has a history of its own, assume flicker noise, as is usual for GNSS, rather than white.
    least_mm = finer_noise_mm * np.where((tile < AMPLE_NOISE_WINDOWS) & (readings > 2), np.sqrt(2), 1)[:, None]
    noise_mm = np.fmax(latest(stray_mm, tile), least_mm)
    previous = latest(settled.velocity_mm_per_day, index - readings)
    baseline = latest(baselines, tile)
    return Scale(readings, live.velocity_mm_per_day, previous, baseline, noise_mm / leverage_days, noise_mm)


def _speeding_up(scale: Scale, finer: list[Scale]) -> tuple[np.ndarray, np.ndarray]:
    """Where both windows stand clear of the baseline, twice running; and where the newer is clearly faster too."""
    weights = scale.projection(slice(None))

    def part(vectors: np.ndarray) -> np.ndarray:
        return np.einsum("rc,rc->r", vectors, weights)

    def error(of: Scale) -> np.ndarray:
        return np.linalg.norm(of.error * weights, axis=1)

    newer, older, baseline = part(scale.velocity), part(scale.previous), np.maximum(part(scale.baseline), 0)
    sigma = error(scale)
    clear = (newer - baseline > NEWER_SIGMAS * sigma) & (older - baseline > OLDER_SIGMAS * sigma)
    clear &= np.linalg.norm(scale.velocity, axis=1) > SPEED_UP * np.linalg.norm(scale.baseline, axis=1)
    # Two steps, or a surge that is over, can tilt both windows; but then their parts are not all moving.
    for shorter in finer:
        allowance = PART_SIGMAS * error(shorter)
        clear &= part(shorter.velocity) + allowance > (newer + baseline) / 2
        clear &= part(shorter.previous) + allowance > (older + baseline) / 2
    clear &= np.append(False, clear[:-1])
    return clear, clear & (newer - older > NEWER_SIGMAS * sigma) & (newer > FURTHER_GAIN * older)


def _is_new(scale: Scale, raised: int, ended: int, final_speed: float) -> bool:
    """While the baseline still remembers the time before the last episode, only a further rise is news."""
    if raised < ended + scale.readings:
        return False
    if raised > ended + BASELINE_WINDOWS * scale.readings:
        return True
    weights = scale.projection(raised)
    since = [scale.speed(at, weights) for at in range(ended + scale.readings, raised, scale.readings)]
    slowest = min([final_speed, *(speed + SLOWING_SIGMAS * sigma for speed, sigma in since)])
    return scale.speed(raised, weights)[0] > FURTHER_GAIN * slowest


def _turning_point(record: Record, scale: Scale, raised: int, earliest: int) -> int:
    """The last reading before the station outran a pace between its baseline and the older window's."""
    weights = scale.projection(raised)
    pace = 0.75 * max(scale.baseline[raised] @ weights, 0) + 0.25 * scale.previous[raised] @ weights
    start = max(raised - ONSET_WINDOWS * scale.readings, earliest)
    span = slice(start, raised - scale.readings + 1)
    return start + int(np.argmin(record.clean_mm[span] @ weights - pace * record.days[span]))


def _follow(
    scales: list[Scale], rising: np.ndarray, rung: int, began: int, raised: int, easing: np.ndarray
) -> tuple[int, float]:
    """The reading at which the episode ends and the most that the speed then is, marking `easing` on the way.

    It ends when the speed is halfway back to the baseline, as a ratio, or has stood level for twice as long as it rose.
    The window grows with the episode, so that a long one is not ended by a short pause.
    """
    weights = scales[rung].projection(raised)
    baseline = max(scales[rung].baseline[raised] @ weights, 0)
    peak, mark, gained = 0.0, 0.0, raised
    for reading in range(raised, len(rising)):
        while rung + 1 < len(scales) and 4 * scales[rung + 1].readings <= reading - began:
            rung, peak = rung + 1, 0.0
        speed, sigma = scales[rung].speed(reading, weights)
        peak = max(peak, speed)
        if speed > FURTHER_GAIN * mark:
            mark, gained = speed, reading
        if rising[reading, :rung].any():
            continue
        at_most = speed + SLOWING_SIGMAS * sigma
        if at_most < math.sqrt(mark * max(baseline, sigma)) or reading - gained > 2 * (gained - began):
            return reading, at_most
        easing[reading] = _slowing(scales[max(rung - 2, 0) : rung + 1], reading, weights, peak)
    return len(rising), math.inf


def _slowing(scales: list[Scale], reading: int, weights: np.ndarray, reference: float) -> bool:
    speeds = (scale.speed(reading, weights) for scale in scales)
    return any(speed + EASING_SIGMAS * sigma < reference for speed, sigma in speeds)
