"""Data health: whether a station's readings can be relied on. It is kept apart from the alarm level."""

from __future__ import annotations

import numpy as np

from slopeplug.warning.record import NEGLIGIBLE_MM

HEALTH = ("relocated", "no data", "stale", "frozen", "sparse", "ok")
"""The first that holds is the one reported."""
RELOCATED, NO_DATA, STALE, FROZEN, SPARSE, OK = HEALTH

MISSED_READINGS = 3
SHORTEST_STALE_DAYS = 1 / 1440
COARSE_INSTRUMENT = 0.25
SUSPECT_CHANCE = 1e-2
FROZEN_CHANCE = 1e-9
FEWEST_FROZEN_REPEATS = 4


def stale_after_days(interval_days: np.ndarray) -> np.ndarray:
    """Three usual intervals, and at least a minute."""
    return np.fmax(MISSED_READINGS * interval_days, SHORTEST_STALE_DAYS)


def repeated_readings(readings_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of the (reading, component) rows are suspect repeats, and which belong to a frozen instrument.

    Noise shows as changes of direction, and a coarse resolution as repeats. Their counts so far give the chance
    p of a repeat, and p^n of n in a row. An instrument that often repeats itself may do so for weeks at rest,
    and is never called frozen.

    >>> noisy = np.random.default_rng(0).normal(size=(300, 1))
    >>> noisy[280:] = noisy[279]
    >>> [bool(repeated_readings(readings)[1][-1]) for readings in (noisy, (noisy / 3).round())]
    [True, False]
    """
    change = np.nan_to_num(np.diff(readings_mm, axis=0, prepend=readings_mm[:1]))
    repeat = (np.abs(change) < NEGLIGIBLE_MM).all(axis=1)
    repeat[:1] = False
    index = np.arange(len(repeat))
    run = index - np.maximum.accumulate(np.where(repeat, 0, index))
    reversals = np.cumsum((change * np.roll(change, 1, axis=0) < 0).any(axis=1))
    runs_before = np.cumsum(run == 1) - repeat
    chance = (runs_before + 1) / (runs_before + reversals + 2)
    run_chance = np.where(chance < COARSE_INSTRUMENT, chance**run, 1.0)
    return run_chance < SUSPECT_CHANCE, (run_chance < FROZEN_CHANCE) & (run >= FEWEST_FROZEN_REPEATS)
