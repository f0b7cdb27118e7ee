"""The distance that a station has moved over a trailing window, less its daily cycle."""

from __future__ import annotations

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.signal.cycles import FITS_KEPT
from slopeplug.warning.batches import first_rows
from slopeplug.warning.motion.velocity import Estimate, error_known, trailing_windows
from slopeplug.warning.readings.health import EDGE_DAYS
from slopeplug.warning.readings.jumps import known_mm
from slopeplug.warning.readings.record import CleanRecord

CYCLE_GAP_DAYS = 0.26
"""The daily cycle is interpolated between readings up to this far apart: four a day, with some jitter."""


def displacement(record: CleanRecord, window_days: float | None = None) -> Estimate:
    """The distance in mm from the window's first reading to its last; with no window, from the station's first.

    The daily cycle is taken out of both, or of neither until it has been learnt for the hours of both.
    Where the window had to reach back, it is that distance's share for the window's own length.
    """
    if window_days is None:
        first = np.tile(first_rows(record.bounds), (len(record.mm), 1))
        covered = first[0] < np.arange(len(record.days))
    else:
        first, covered = trailing_windows(record, np.full(len(record.days), window_days, float), True)
    distance, error = _distances(record, first, window_days or np.inf)
    return Estimate(distance, error, covered, error_known(record), np.zeros(len(distance), bool))


@compiled()
def _distances(record: CleanRecord, first: np.ndarray, window_days: float) -> tuple[np.ndarray, np.ndarray]:
    """`displacement`'s value and error."""
    days = record.days
    squares, error = np.zeros(len(days)), np.zeros(len(days))
    for axis in range(len(first)):
        mm, cycle = record.mm[axis], record.cycle_mm[axis]
        spikes, waits = record.spike_mm[axis], record.spike_waits[axis]
        for station in range(len(record.bounds) - 1):
            moved, share, learnt_from = 0.0, 1.0, record.bounds[station]
            for at in range(record.bounds[station], record.bounds[station + 1]):
                if record.read[axis, at]:
                    start = first[axis, at]
                    share = min(window_days / (days[at] - days[start]), 1.0)
                    moved = mm[at] + spikes[at] - known_mm(mm, spikes, waits, start, at)
                    # `mm` lacks the cycle as it was known at each time, so it may still be in the first reading.
                    if not cycle[at]:
                        moved, learnt_from = moved - cycle[start], at + 1
                    elif start < learnt_from:
                        learnt = slice(learnt_from, at + 1)
                        then_mm = _same_hour(days[learnt], cycle[learnt], days[start])
                        moved += cycle[at] - cycle[start] if np.isnan(then_mm) else then_mm - cycle[start]
                squares[at] += (share * moved) ** 2
                error[at] = max(error[at], share * np.sqrt(2) * record.noise_mm[axis, at])
    return np.sqrt(squares), error


@compiled()
def _same_hour(days: np.ndarray, cycle_mm: np.ndarray, earlier_day: float) -> float:
    """The daily cycle at the hour of an earlier time, from the latest of some readings near that hour; or NaN."""
    most_days = int(days[-1] - earlier_day + EDGE_DAYS)
    for whole_days in range(most_days, max(most_days - FITS_KEPT, 0), -1):
        wanted = earlier_day + whole_days
        after = np.searchsorted(days[:-1], wanted - EDGE_DAYS)
        if days[after] <= wanted + EDGE_DAYS:
            return cycle_mm[after]
        if not after:
            break
        gap_days = days[after] - days[after - 1]
        if gap_days <= CYCLE_GAP_DAYS:
            return cycle_mm[after] - (days[after] - wanted) / gap_days * (cycle_mm[after] - cycle_mm[after - 1])
    return np.nan
