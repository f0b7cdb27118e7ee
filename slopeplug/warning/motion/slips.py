"""Slips: jumps from one reading to the next that neither noise nor the station's own speed explains."""

from __future__ import annotations

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.signal.noise import FEWEST_FOR_NOISE
from slopeplug.warning.readings.jumps import known_mm
from slopeplug.warning.readings.record import CleanRecord

JUMP_SIGMAS = 10 * np.sqrt(2)
"""Ten standard errors of the difference between two readings."""
SPEED_MULTIPLE = 2.0
SPEED_SIGMAS = 3.0


@compiled()
def find_slips(
    record: CleanRecord, speed_mm_per_day: np.ndarray, error_mm_per_day: np.ndarray, stand_days: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """At each reading, the size in mm of the slips of the last `stand_days` together, and the newest one's row or -1.

    A jump counts from the reading that shows it, until a later one shows it to be a spike.
    """
    bounds, days = record.bounds, record.days
    total_mm, newest = np.zeros(len(days)), np.full(len(days), -1)
    rows, sums_mm = np.empty(len(days), np.int64), np.zeros(len(days) + 1)
    settled_mm, fresh_mm = _jumps(record, speed_mm_per_day, error_mm_per_day)
    for station in range(len(bounds) - 1):
        count = low = 0
        for at in range(bounds[station] + 2, bounds[station + 1]):
            if settled_mm[at - 2]:
                rows[count], sums_mm[count + 1], count = at - 2, sums_mm[count] + settled_mm[at - 2], count + 1
            while low < count and days[rows[low]] < days[at] - stand_days[at]:
                low += 1
            total_mm[at], newest[at] = sums_mm[count] - sums_mm[low], rows[count - 1] if low < count else -1
            for age in (1, 0):
                if fresh_mm[age, at - age] and days[at - age] >= days[at] - stand_days[at]:
                    total_mm[at], newest[at] = total_mm[at] + fresh_mm[age, at - age], at - age
    return total_mm, newest


@compiled()
def _jumps(record: CleanRecord, speed: np.ndarray, error: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each reading's jump in mm, or 0: as known two readings later, and as known 0 and 1 readings later."""
    days = record.days
    squares = np.zeros((3, len(days)))
    for axis, read in enumerate(record.read):
        mm, spikes, waits = record.mm[axis], record.spike_mm[axis], record.spike_waits[axis]
        noise_mm, tail_mm = record.noise_mm[axis], record.tail_noise_mm[axis]
        for station in range(len(record.bounds) - 1):
            before, count = -1, 0
            for at in range(record.bounds[station], record.bounds[station + 1]):
                if not read[at]:
                    continue
                if count >= FEWEST_FOR_NOISE:
                    pace = np.fmax(SPEED_MULTIPLE * speed[before] + SPEED_SIGMAS * error[before], 0.0)
                    limit = JUMP_SIGMAS * max(noise_mm[before], tail_mm[before]) + pace * (days[at] - days[before])
                    if not (waits[at] or waits[before] or abs(mm[at] - mm[before]) > limit):
                        before, count = at, count + 1
                        continue
                    for age in range(3):
                        now = at + age
                        jump = known_mm(mm, spikes, waits, at, now) - known_mm(mm, spikes, waits, before, now)
                        squares[age, at] += jump**2 if abs(jump) > limit else 0.0
                before, count = at, count + 1
    sizes = np.sqrt(squares)
    return sizes[2], sizes[:2]
