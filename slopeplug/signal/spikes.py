"""Spikes: one or two readings that leave the record, as shown by a later reading that comes back.

With p the last good reading before a run and q the first after it, the run is a spike when

- each of its readings lies beyond both p and q, on one side, so movement in one direction is never a spike;
- each lies more than `NOISE_MULTIPLE` times the noise from the chord through p and q; and
- q is back: its distance from p, at rest or carried on at its last rate, is under `RETURN_SHARE` of that.

In the trailing test, which the warnings use, a rate is carried on for at most `RATE_REACH` times the interval that gave
it: across an outage, its noise explains anything. The test within a window is part of every saved model,
and has no such limit.

The noise is the median distance of a reading from the chord through its neighbours. Stretches that do not
change at all are left out of it, so the noise of a quantised instrument at rest is its own flicker.

A new instrument, or one that has stood quite still, has too few changes to give a noise. The warnings judge those too:
the first against its largest change so far, and the second against its resolution.
"""

from __future__ import annotations

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.signal.medians import ranked
from slopeplug.signal.noise import NEGLIGIBLE_MM, off_chord

# Neither is a ratio of small counts, so that rounding cannot tip the verdict on quantised readings.
NOISE_MULTIPLE = 6.93
RETURN_SHARE = 0.473
RATE_REACH = 5.5
LONGEST_SPIKE = 2
FEWEST_CHANGES = 8
TRAILING_READINGS = 96


@compiled()
def mark_spikes(
    bounds: np.ndarray,
    row_times: np.ndarray,
    series: np.ndarray,
    trailing: int,
    waits: np.ndarray,
    without_noise: bool = False,
) -> None:
    """Judge every run of readings once the next reading is in.

    Parameters
    ----------
    bounds
        Station i has the rows `bounds[i]:bounds[i + 1]` of each series.
    row_times
        (row,), in any unit.
    series
        (series, row), NaN in gaps.
    trailing
        How many readings, up to the one that comes back, give the noise; or 0 for all of the station's.
    waits
        Zeros shaped as `series`. Each spike is given the number of rows after which it was known to be one.
    without_noise
        Whether to judge new and still instruments too.
    """
    length = len(row_times)
    rows, times, values = np.empty(length, np.int64), np.empty(length), np.empty(length)
    roughness, scratch = np.empty(length), np.empty(length)
    for number in range(len(series)):
        for station in range(len(bounds) - 1):
            count = 0
            for row in range(bounds[station], bounds[station + 1]):
                if np.isfinite(series[number, row]):
                    rows[count], times[count], values[count] = row, row_times[row], series[number, row]
                    count += 1
            for at in range(1, count - 1):
                still = values[at - 1] == values[at] == values[at + 1]
                roughness[at] = -1.0 if still else abs(off_chord(times, values, at - 1, at, at + 1))
            limit = 0.0 if trailing else NOISE_MULTIPLE * _noise(roughness[1 : max(1, count - 1)], scratch)
            last_return, resolution = 0, np.inf
            for after in range(2, count):
                settled = after - 1 - LONGEST_SPIKE
                if settled > 0 and not (waits[number, rows[settled]] or waits[number, rows[settled - 1]]):
                    change = abs(values[settled] - values[settled - 1])
                    resolution = change if NEGLIGIBLE_MM < change < resolution else resolution
                for before in range(after - 2, max(after - 1 - LONGEST_SPIKE, last_return) - 1, -1):
                    size = _excursion(times, values, before, after, limit, RATE_REACH if trailing else np.inf)
                    if size > 0 and (
                        not trailing
                        or _stands_out(size, roughness[max(1, after - trailing + 2) : after])
                        or (
                            without_noise and size > NOISE_MULTIPLE * _stand_in_noise(values, before, after, resolution)
                        )
                    ):
                        for at in range(before + 1, after):
                            waits[number, rows[at]] = rows[after] - rows[at]
                        last_return = after
                        break


@compiled(inline="always")
def _excursion(times: np.ndarray, values: np.ndarray, before: int, after: int, limit: float, furthest: float) -> float:
    """How far the readings between two others went out and back; 0 if they did not, or not past `limit`."""
    first, last = before + 1, after - 1
    size = min(abs(off_chord(times, values, before, first, after)), abs(off_chord(times, values, before, last, after)))
    if size <= limit:
        return 0.0
    above = min(values[first], values[last]) > max(values[before], values[after])
    below = max(values[first], values[last]) < min(values[before], values[after])
    moved = values[after] - values[before]
    earlier = before - 1
    reach = (times[after] - times[before]) / (times[before] - times[earlier]) if before else np.inf
    carried = reach * (values[before] - values[earlier]) if reach < furthest else 0.0
    missed = min(abs(moved), abs(moved - carried))
    return size if (above or below) and missed < RETURN_SHARE * size else 0.0


@compiled(inline="always")
def _stand_in_noise(values: np.ndarray, before: int, after: int, resolution: float) -> float:
    """What a run is judged against on a new or still instrument; infinite on any other."""
    if before >= 2 and values[before] == values[before - 1] == values[before - 2]:
        return resolution if resolution < np.inf else 0.0
    if before >= FEWEST_CHANGES:
        return np.inf
    largest = abs(values[after] - values[before])
    for at in range(before):
        largest = max(largest, abs(values[at + 1] - values[at]))
    return largest


@compiled()
def _noise(roughness: np.ndarray, scratch: np.ndarray) -> float:
    """The median, or the upper of the middle two, of the roughness where the readings change."""
    count = 0
    for value in roughness:
        if value >= 0:
            scratch[count] = value
            count += 1
    return ranked(scratch, count, count // 2) if count >= FEWEST_CHANGES else np.inf


@compiled()
def _stands_out(size: float, roughness: np.ndarray) -> bool:
    """Whether `size` is over `NOISE_MULTIPLE` times `_noise`, told by counting, which needs no sort."""
    changes = dwarfed = 0
    for at in range(len(roughness)):
        changes += roughness[at] >= 0
        dwarfed += (roughness[at] >= 0) & (NOISE_MULTIPLE * roughness[at] < size)
    return changes >= FEWEST_CHANGES and dwarfed > changes // 2
