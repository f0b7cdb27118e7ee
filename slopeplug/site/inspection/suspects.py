"""Steps, frozen spells and interpolation in many series at once.

Time is the last axis. Each series has its readings at the front, without gaps, and NaN after them.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter, minimum_filter1d

from slopeplug.signal.medians import median_of_numbers

STEP_NOISE_MULTIPLE = 10
STEP_NEIGHBOURS = 5
STEP_LEAD = 2.5
"""A step is this many times the largest jump among its neighbours."""
FROZEN_REPEATS = 5
FROZEN_HISTORY = 200
SELDOM = 0.1
"""An instrument seldom repeats itself if under this share of its readings do: lately, and in the whole record."""
STRAIGHT_READINGS = 4
STRAIGHT_SHARE = 0.3
COARSEST_MM = 0.1
"""Readings that are rounded further than this lie on straight lines by chance."""
SMOOTH_RATIO = 0.02
"""A curve has no noise if its fourth differences are under this share of its first."""


def at_front(values: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The marked values of each series at its front, and NaN after them."""
    counts = kept.sum(axis=-1, keepdims=True)
    packed = np.full((*kept.shape[:-1], counts.max(initial=0)), np.nan)
    packed[np.arange(packed.shape[-1]) < counts] = values[kept]
    return packed


def find_steps(rows: np.ndarray, mm: np.ndarray) -> np.ndarray:
    """The size of each jump that stands alone and stays, at its first reading; elsewhere 0.

    >>> mm = np.random.default_rng(0).normal(size=60) + 0.5 * np.arange(60) + 40 * (np.arange(60) >= 30)
    >>> np.flatnonzero(find_steps(np.arange(60), mm))
    array([30])
    """
    change, apart, reach = np.diff(mm), np.diff(rows), STEP_NEIGHBOURS
    length, last = change.shape[-1], np.isfinite(change).sum(axis=-1, keepdims=True) - 1
    mirrored = np.abs(last - np.abs(last - np.abs(np.arange(-reach, length + reach)))).clip(max=last)
    rates = np.take_along_axis(change / apart, mirrored, axis=-1)
    jump = change - apart * median_filter(rates.ravel(), 2 * reach + 1).reshape(rates.shape)[..., reach:-reach]
    size, moving = np.nan_to_num(np.abs(jump)), np.abs(change) > 0
    noise = median_of_numbers(np.where(moving, size, np.nan))[..., None]
    padded = np.pad(size, [*[(0, 0)] * (size.ndim - 1), (reach, reach)])
    largest = maximum_filter1d(padded, reach, origin=-(reach // 2))
    around = np.maximum(largest[..., :length], largest[..., reach + 1 :][..., :length])
    alone = (size > noise * (STEP_NOISE_MULTIPLE + apart - 1)) & (size > STEP_LEAD * around) & (size > 1e-6)
    alone &= (np.arange(length) < last) & (moving.sum(axis=-1, keepdims=True) >= reach)
    return np.insert(np.where(alone, jump, 0), 0, 0, axis=-1)


def find_frozen(mm: np.ndarray) -> Iterator[tuple[int, int, int]]:
    """The station, first reading and repeats of each spell that the instrument's noise rules out.

    `mm` is (station, axis, reading). An instrument that often repeats itself is merely at rest.
    """
    change = np.diff(mm)
    same, counts = (change == 0).all(axis=1), np.isfinite(change[:, 0]).sum(axis=1)
    stations, edges = np.nonzero(np.diff(same, prepend=False, append=False))
    stations, starts, lengths = stations[::2], edges[::2], edges[1::2] - edges[::2]
    so_far, since = np.insert(same.cumsum(axis=1), 0, 0, axis=1), np.maximum(starts - FROZEN_HISTORY, 0)
    chance = (so_far[stations, starts] - so_far[stations, since] + 1) / (starts - since + 2)
    others = (so_far[stations, -1] - lengths) / counts[stations]
    frozen = (lengths == counts[stations]) | ((lengths >= FROZEN_REPEATS) & (chance < SELDOM) & (others < SELDOM))
    return zip(stations[frozen].tolist(), starts[frozen].tolist(), lengths[frozen].tolist(), strict=True)


def find_interpolated(mm: np.ndarray) -> dict[int, str]:
    """By position, how each (station, reading) series lacks noise: it is straight, smooth, or held between changes."""
    change = np.diff(mm)
    size, counts = np.abs(change), np.isfinite(change).sum(axis=1)
    moving, rounding = size > 0, _resolution(change)
    straight = (np.abs(np.diff(change)) <= 1.01 * rounding[:, None]) & moving[:, 1:] & moving[:, :-1]
    starts = minimum_filter1d(straight, STRAIGHT_READINGS, mode="constant")
    on_lines = maximum_filter1d(starts, STRAIGHT_READINGS, mode="constant", origin=-1).sum(axis=1) / (counts - 1)
    smooth = (moving.sum(axis=1) > 0.5 * counts) & (
        median_of_numbers(np.abs(np.diff(change, 3))) < SMOOTH_RATIO * median_of_numbers(size)
    )

    found = _held(change)
    found |= dict.fromkeys(np.flatnonzero(smooth), "The readings lie on a curve with no noise")
    for at in np.flatnonzero((rounding <= COARSEST_MM) & (on_lines > STRAIGHT_SHARE)).tolist():
        found[at] = f"{on_lines[at]:.0%} of the readings lie on straight lines"
    return found


def _held(change: np.ndarray) -> dict[int, str]:
    """The series that change at regular intervals of three readings or more, and by more than one digit's flicker."""
    moving, counts = np.abs(change) > 0, np.isfinite(change).sum(axis=1)
    if not len(resting := np.flatnonzero((moving.sum(axis=1) > 5) & (moving.sum(axis=1) < 0.6 * counts))):
        return {}
    held = np.diff(at_front(np.indices(moving[resting].shape)[1], moving[resting]))
    usual = median_of_numbers(held)
    near_usual = np.abs(held / usual[:, None] - 1) <= 0.11  # as months differ in length
    regular = near_usual.sum(axis=1) > 0.8 * np.isfinite(held).sum(axis=1)
    varied = (np.diff(np.sort(at_front(change[resting], moving[resting]).round(6))) > 0).sum(axis=1) >= 3
    found = np.flatnonzero((usual >= 3) & regular & varied)
    return {resting[at]: f"Each reading is repeated about {usual[at]:.0f} times" for at in found}


def _resolution(change: np.ndarray) -> np.ndarray:
    """The power of ten to which each series is rounded."""
    resolution, open_series = np.full(len(change), 1e-8), np.arange(len(change))
    for decimals in range(8):
        rest = change[open_series]
        finer = (np.abs(rest - rest.round(decimals)) > 1e-9).any(axis=1)
        resolution[open_series[~finer]], open_series = 10.0**-decimals, open_series[finer]
    return resolution
