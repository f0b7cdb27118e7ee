"""Telling a code for no reading, such as -9999 or 0, 0, 0, from a true reading of the same value.

A value that continues the readings before it is a reading, and a jump to it is a code. Later readings play no part.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from slopeplug.signal.medians import median_of_numbers
from slopeplug.site.assembly.merging import Batch, SeriesKey
from slopeplug.site.faults import LoadLog

RECENT_CHANGES = 12
FEWEST_CHANGES = 4
"""Fewer do not show a station's noise."""
CODE_NOISES, ZERO_NOISES = 5, 3
"""How far a true reading may lie from where the series leads, in multiples of its noise: on one axis, and on three."""
NEAR_CODE = 0.02
"""However noisy a series is, it must lead to within this share of a code."""
NEAR_ZERO_MM = 5.0
COARSE_STEPS = 7
"""An instrument whose noise is under this many steps of its resolution often repeats a reading."""
ROUNDING = 1e-7
KEPT = "Of the cells that hold a code for no reading, {:,} continue the readings before them, and were kept."

AnyBatch = TypeVar("AnyBatch", bound=Batch)


class Approach(NamedTuple):
    """For each run of equal, doubtful readings, how the sound readings before it came up to it."""

    starts: np.ndarray
    lengths: np.ndarray
    distance: np.ndarray
    """From the last sound reading or, if that is nearer, from where their median rate leads."""
    noise: np.ndarray
    """The median departure of a recent change from that rate."""
    changes: np.ndarray
    """How many recent changes there are."""
    resolution: np.ndarray
    """The smallest recent change, or difference between two changes."""
    longest_rest: np.ndarray
    """The most equal readings in a row, among the recent ones."""

    def first_rows(self, counts: np.ndarray, total: int) -> np.ndarray:
        """A mask over `total` rows that marks the first `counts` of each run."""
        edges = np.bincount(self.starts, minlength=total + 1)
        edges -= np.bincount(self.starts + np.minimum(counts, self.lengths), minlength=total + 1)
        return edges.cumsum()[:-1] > 0


def approach(times: np.ndarray, values: np.ndarray, doubtful: np.ndarray) -> Approach:
    """`times` rise, `values` is (reading, axis) without gaps, and the first reading is not `doubtful`."""
    starts = np.flatnonzero(np.append(True, (values[1:] != values[:-1]).any(axis=1)))
    lengths, doubted = np.diff(starts, append=len(values)), doubtful[starts]
    sound_before = (~doubted).cumsum()[doubted]
    recent = np.flatnonzero(~doubted)[(sound_before[:, None] + np.arange(-RECENT_CHANGES - 1, 0)).clip(min=0)]
    seconds = (times[starts[recent]] - times[starts[doubted], None]) / np.timedelta64(1, "s")
    earlier, value = values[starts[recent]], values[starts[doubted]]
    intervals, changes = np.diff(seconds)[..., None], np.diff(earlier, axis=1)
    intervals[intervals == 0] = np.nan
    rate = median_of_numbers((changes / intervals).swapaxes(1, 2))
    ahead_s = np.minimum(-seconds[:, -1], seconds[:, -1] - seconds[:, 0])
    last, led = earlier[:, -1], earlier[:, -1] + rate * ahead_s[:, None]
    steps = np.abs(np.concatenate([changes, np.diff(changes, axis=1)], axis=1))
    return Approach(
        starts=starts[doubted],
        lengths=lengths[doubted],
        distance=np.fmin(np.linalg.norm(value - last, axis=1), np.linalg.norm(value - led, axis=1)),
        noise=median_of_numbers(np.linalg.norm(changes - rate[:, None] * intervals, axis=2)),
        changes=np.minimum(sound_before - 1, RECENT_CHANGES),
        resolution=np.fmin.reduce(np.where(steps > ROUNDING, steps, np.nan), axis=(1, 2)),
        longest_rest=lengths[recent].max(axis=1),
    )


def true_codes(times: np.ndarray, values: np.ndarray, coded: np.ndarray, *, may_rest: bool = True) -> np.ndarray:
    """Mark the `coded` values of one series that are true readings. `times` rise, and `values` has no gaps.

    A sensor at the end of its range stays at the code. So a run of it is read only while it is under twice as long as
    the series has lately rested elsewhere; or, unless it `may_rest`, only at its start.

    >>> mm = np.array([-996.0, -997, -998, -999, -999, -1001, -9999])
    >>> np.flatnonzero(true_codes(np.arange(7).astype("datetime64[h]"), mm, np.isin(mm, [-999, -9999])))
    array([3])
    """
    true, first = np.zeros(len(values), bool), int(coded.argmin())
    if coded[first] or not coded[first:].any():
        return true
    near = approach(times[first:], values[first:, None], coded[first:])
    tolerance = np.maximum(CODE_NOISES * near.noise, 2 * near.resolution)
    continues = near.distance <= np.minimum(tolerance, NEAR_CODE * np.abs(values[first:][near.starts]))
    true[first:] = near.first_rows(continues * (2 * near.longest_rest - 1 if may_rest else 1), len(values) - first)
    return true


def missed_shots(times: np.ndarray, mm: np.ndarray) -> np.ndarray:
    """Mark the readings of 0, 0, 0 that do not continue a station's earlier ones. Those at its start are its zero.

    Only a coarse instrument reads 0, 0, 0 twice running.
    """
    zero = (mm[:, 0] == 0) & (mm[:, 1] == 0) & (mm[:, 2] == 0)
    if not (doubtful := zero & np.logical_or.accumulate(~zero)).any():
        return doubtful
    near = approach(times, pd.DataFrame(mm).ffill().fillna(0).to_numpy() if np.isnan(mm).any() else mm, doubtful)
    flicker_mm = np.fmin(2 * near.resolution, NEAR_ZERO_MM)
    tolerance_mm = np.where(near.changes < FEWEST_CHANGES, NEAR_ZERO_MM, np.fmax(ZERO_NOISES * near.noise, flicker_mm))
    fine = near.noise > COARSE_STEPS * near.resolution
    return doubtful & ~near.first_rows((near.distance <= tolerance_mm) * np.where(fine, 1, near.lengths), len(mm))


def without_codes(batches: Sequence[AnyBatch], log: LoadLog) -> list[AnyBatch]:
    """The batches with gaps for their `coded` cells, but for those that continue their series, in whichever file."""
    if not any(batch.coded is not None for batch in batches):
        return list(batches)
    kept = [known for columns in _near_codes(batches) for known in _unmark_readings(columns)]
    log.defer(np.array(kept, "datetime64[us]"), lambda counted: log.notes.append(KEPT.format(counted.sum())))
    return [batch.without_codes() for batch in batches]


def _near_codes(batches: Sequence[Batch]) -> list[list[tuple[Batch, int]]]:
    """The columns of each series that holds a code, and also a reading of half a code's size. Few series do."""
    least = min(np.abs(b.values[b.coded]).min(initial=np.inf) for b in batches if b.coded is not None)
    large: set[SeriesKey] = set()
    for batch in batches:
        beyond = (batch.values > least / 2) | (batch.values < -least / 2)
        if (marked := (beyond if batch.coded is None else beyond & ~batch.coded).any(axis=0)).any():
            large.update(compress(batch.series, marked))
    columns = defaultdict(list)
    for batch in batches if large else ():
        for at, series in enumerate(batch.series):
            if series in large:
                columns[series].append((batch, at))
    return [each for each in columns.values() if any(batch.coded_in(at).any() for batch, at in each)]


def _unmark_readings(columns: list[tuple[Batch, int]]) -> np.ndarray:
    """Clear `coded` at the true readings of one series, and return the times from which those are known."""
    parts = [(batch.times, batch.known, batch.values[:, at], batch.coded_in(at)) for batch, at in columns]
    times, known, values, coded = map(np.concatenate, zip(*parts, strict=True))
    order = np.lexsort((coded, times))
    order = order[np.isfinite(values[order])]
    order = order[np.append(True, np.diff(times[order]) > np.timedelta64(0))]
    true = order[true_codes(times[order], values[order], coded[order], may_rest=columns[0][0].may_rest)]
    for batch, at in columns:
        if batch.coded is not None:
            batch.coded[np.isin(batch.times, times[true]) & np.isin(batch.values[:, at], values[true]), at] = False
    return known[true]
