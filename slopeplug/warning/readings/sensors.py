"""Faults of an instrument that go on giving numbers: stuck, pinned at the end of its range, or in another unit.

Each axis is judged on its own, from what the instrument showed and against its own past.
"""

from __future__ import annotations

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.signal.noise import FEWEST_FOR_NOISE, NEGLIGIBLE_MM, off_chord
from slopeplug.signal.spikes import LONGEST_SPIKE, RETURN_SHARE

SOUND, SUSPECT, FROZEN = range(3)
COARSE_INSTRUMENT = 0.25
"""From this chance of a repeat on, repeats are not independent: the instrument is resting between two marks."""
SUSPECT_CHANCE, FROZEN_CHANCE = 1e-2, 1e-9
FEWEST_FROZEN_REPEATS = 4
MOVING_MARKS, MOVING_SIGMAS = 8, 16
"""An instrument is surely moving over a *stretch* of this many marks of its resolution, and of its noise."""
SUSPECT_MARKS, FROZEN_STRETCHES = 2, 4
"""How far an instrument that stopped dead should have moved since."""
FROZEN_WAITS = 3
"""It must also have repeated itself for this many times as long as it ever did in that stretch."""
FEWEST_CHANGES = 3
LARGEST_CHANGE_SHARE = 0.75
"""A stretch with more than this share in one change is a slip, and gives no speed."""
LEAST_LATE_SHARE = 0.4
"""A slope that is slowing down has under this share of a stretch in the later half of its time."""
CUT_CHANGES, CUT_MARKS, CUT_EVENNESS = 4, 2, 1.5
"""Movement was cut short after this many changes of this many marks, whose intervals are within this factor."""
LEG_STRETCHES, EARLIER_STRETCHES = 0.2, 16
"""A slope that slowed to rest is told by legs of the first length, over the second."""
SLOWED_SHARE, RESTING_MARKS = 0.5, 1.2
MOST_SETTLING_CHANGES, MOST_EARLIER_CHANGES = 60, 512
FEWEST_RESTS, LONGEST_REST_MULTIPLE = 30, 10

DROP_SIGMAS, DROP_MULTIPLE = 10, 3
SHRUNK_SHARE, SHRUNK_READINGS = 0.2, 48
QUIET_SHARE, QUIET_CHANGES = 0.01, 6
NOISY_SIGMAS, NOISY_READINGS, NOISY_AMONG = 0.5, 4, 8
"""The old noise is back once so many of the latest readings zigzag by this share of it."""


@compiled()
def find_repeats(bounds: np.ndarray, days: np.ndarray, raw_mm: np.ndarray, noise_mm: np.ndarray) -> np.ndarray:
    """Grade each (axis, reading) as `SOUND`, or as a `SUSPECT` or `FROZEN` repeat of the value before.

    A run of repeats is suspect, and then frozen, when any of these holds:

    - The instrument's noise makes it unlikely. Its reversals and repeats so far give the chance p of a repeat, and
      p^n of n in a row.
    - The instrument stopped dead while it was clearly moving, as one does at the end of its range.
    - It is many times longer than any of the instrument's many earlier rests.

    The last two do not count against a slope that was seen to slow down to rest.

    >>> noisy = np.random.default_rng(0).normal(size=(1, 300))
    >>> noisy[0, 280:] = noisy[0, 279]
    >>> rest = np.array([0, 300]), np.arange(300.0)
    >>> [int(find_repeats(*rest, mm, np.ones((1, 300)))[0, -1]) for mm in (noisy, (noisy / 3).round())]
    [2, 0]
    """
    grades = np.zeros(raw_mm.shape, np.int8)
    changes = np.empty(len(days), np.int64)
    for axis in range(len(raw_mm)):
        values = raw_mm[axis]
        for station in range(len(bounds) - 1):
            count = run = rests = longest_rest = reversals = longest_wait = 0
            mark, last_change, chance, pace, moving_mm = np.inf, 0.0, 1.0, 0.0, np.inf
            fine_mark = np.inf  # on a fast instrument, only the differences between changes show the resolution
            judged = slowed = False
            for at in range(bounds[station], bounds[station + 1]):
                if np.isnan(values[at]):
                    continue
                change = values[at] - values[changes[count - 1]] if count else np.inf
                if abs(change) >= NEGLIGIBLE_MM:
                    reversals += change * last_change < 0 and run == 0
                    if abs(change - last_change) >= NEGLIGIBLE_MM:
                        fine_mark = min(fine_mark, mark, abs(change - last_change))
                    mark, last_change = min(mark, abs(change)), change if count else 0.0
                    changes[count], count, longest_rest, run = at, count + 1, max(longest_rest, run), 0
                    continue
                if run == 0:
                    chance, rests = (rests + 1) / (rests + reversals + 2), rests + 1
                    moving_mm = max(MOVING_MARKS * mark, MOVING_SIGMAS * noise_mm[axis, at])
                    pace, longest_wait = _pace_before_stop(days, values, changes[: count - 1], moving_mm)
                    if not pace:
                        pace, longest_wait = _pace_cut_short(days, values, changes[: count - 1], fine_mark), 1
                    judged = slowed = False
                run += 1
                run_chance = chance**run if chance < COARSE_INSTRUMENT else 1.0
                missed_mm = pace * (days[at] - days[changes[count - 1]]) if run >= longest_wait else 0.0
                overdue = rests > FEWEST_RESTS and run > LONGEST_REST_MULTIPLE * longest_rest
                if not judged and (overdue or missed_mm):  # once a run, and only if it matters
                    judged, slowed = True, _slowed_to_rest(days, values, changes[:count], mark, moving_mm)
                if slowed:
                    missed_mm, overdue = 0.0, False
                stopped = missed_mm >= FROZEN_STRETCHES * moving_mm and run >= FROZEN_WAITS * longest_wait
                if run >= FEWEST_FROZEN_REPEATS and (run_chance < FROZEN_CHANCE or stopped or overdue):
                    grades[axis, at] = FROZEN
                elif run_chance < SUSPECT_CHANCE or missed_mm >= SUSPECT_MARKS * mark:
                    grades[axis, at] = SUSPECT
    return grades


@compiled()
def _pace_before_stop(days: np.ndarray, mm: np.ndarray, changes: np.ndarray, moving_mm: float) -> tuple[float, int]:
    """The speed in mm/day up to the last of the rows `changes`, and the most readings between two of them.

    The speed is 0 unless the last `moving_mm` of movement came in several changes, and without slowing down.
    """
    back, tried = FEWEST_CHANGES, 0
    while back < len(changes) and tried < 2:
        first, last = changes[-1 - back], changes[-1]
        moved = mm[last] - mm[first]
        if abs(moved) >= moving_mm:
            tried += 1
            half_day, at_half, largest, wait = (days[first] + days[last]) / 2, mm[first], 0.0, 0
            for at in range(len(changes) - back, len(changes)):
                old, new = changes[at - 1], changes[at]
                largest, wait = max(largest, abs(mm[new] - mm[old])), max(wait, new - old)
                if days[old] <= half_day:
                    at_half = mm[old] + (mm[new] - mm[old]) * min((half_day - days[old]) / (days[new] - days[old]), 1)
            if (mm[last] - at_half) / moved >= LEAST_LATE_SHARE and largest <= LARGEST_CHANGE_SHARE * abs(moved):
                return abs(moved) / (days[last] - days[first]), wait
        back *= 2
    return 0.0, 0


@compiled()
def _pace_cut_short(days: np.ndarray, mm: np.ndarray, changes: np.ndarray, mark: float) -> float:
    """The speed in mm/day at which uneven or slowing movement was cut short after the rows `changes`, or 0.

    The last few readings must all have moved one way by several marks. Even if the movement went on dying away as
    fast as it lately has, it must then have had a mark left for the first repeat.
    """
    if len(changes) <= CUT_CHANGES:
        return 0.0
    steps_mm = np.diff(mm[changes[-1 - CUT_CHANGES :]]) * np.sign(mm[changes[-1]] - mm[changes[-2]])
    intervals_days = np.diff(days[changes[-1 - CUT_CHANGES :]])
    if steps_mm.min() < CUT_MARKS * mark - NEGLIGIBLE_MM or intervals_days.max() > CUT_EVENNESS * intervals_days.min():
        return 0.0
    decay = min((steps_mm[-1] / steps_mm[0]) ** (1 / (CUT_CHANGES - 1)), 1.0)
    return steps_mm[-1] / intervals_days[-1] if steps_mm[-1] * decay**2 >= mark else 0.0


@compiled()
def _slowed_to_rest(days: np.ndarray, mm: np.ndarray, changes: np.ndarray, mark: float, stretch_mm: float) -> bool:
    """Whether the rows `changes` end in movement that died away.

    They are cut into legs of equal distance, from the end. The last leg must be down to about a mark a reading, the
    slowest of all, and far slower than the fastest. An instrument that has long flickered at rest has no last leg.
    """
    end, last_speed, fastest = len(changes) - 1, np.nan, 0.0
    for begin in range(end - 1, max(end - MOST_EARLIER_CHANGES, -1), -1):
        older, newer = changes[begin], changes[end]
        moved_mm = abs(mm[newer] - mm[older])
        if moved_mm < LEG_STRETCHES * stretch_mm:
            continue
        speed = moved_mm / (days[newer] - days[older])
        if np.isnan(last_speed):
            if end - begin > MOST_SETTLING_CHANGES or moved_mm > RESTING_MARKS * mark * (newer - older):
                return False
            last_speed = speed
        if speed < last_speed:
            return False
        end, fastest = begin, max(fastest, speed)
        if abs(mm[changes[-1]] - mm[older]) >= EARLIER_STRETCHES * stretch_mm:
            break
    return last_speed < SLOWED_SHARE * fastest


@compiled()
def find_rescaling(
    bounds: np.ndarray, days: np.ndarray, raw_mm: np.ndarray, mm: np.ndarray, noise_mm: np.ndarray, logged: np.ndarray
) -> np.ndarray:
    """Whether each (axis, reading) may be in a larger unit than those before it.

    That is suspected when the value drops to a small share of itself in one jump, or when it changes by far less than
    the instrument's noise has ever been. It stands until the old noise is back, or a reading is `logged` as a step.
    A drop that proves to be a spike ends with it.
    """
    rescaled, noisy = np.zeros(mm.shape, np.bool_), np.zeros(NOISY_AMONG, np.bool_)
    for axis in range(len(mm)):
        values = mm[axis]
        for station in range(len(bounds) - 1):
            before = middle = -1
            count = quiet = 0
            old_noise, least_noise, last_miss = 0.0, np.inf, 0.0
            dropped, old_mm, drop_mm = 0, np.nan, np.nan
            for at in range(bounds[station], bounds[station + 1]):
                if logged[at]:
                    count, quiet, old_noise, least_noise = 0, 0, 0.0, np.inf
                if np.isnan(values[at]):
                    continue
                count += 1
                if old_noise and count <= dropped + LONGEST_SPIKE and abs(values[at] - old_mm) < RETURN_SHARE * drop_mm:
                    old_noise, quiet = 0.0, 0
                elif old_noise:
                    miss = off_chord(days, values, before, middle, at)
                    # Noise changes sign, which a slope that is speeding up does not.
                    noisy[count % NOISY_AMONG] = abs(miss) > NOISY_SIGMAS * old_noise and miss * last_miss < 0
                    last_miss = miss
                    if noisy.sum() >= NOISY_READINGS:
                        old_noise, quiet = 0.0, 0
                elif count > FEWEST_FOR_NOISE:
                    noise, change = noise_mm[axis, middle], abs(values[at] - values[middle])
                    least_noise = min(least_noise, noise)
                    if change >= NEGLIGIBLE_MM:
                        quiet = quiet + 1 if change < QUIET_SHARE * least_noise else 0
                    jumped = change > DROP_SIGMAS * noise
                    if quiet >= QUIET_CHANGES or (jumped and _shrunk(raw_mm[axis], bounds[station], at)):
                        old_noise, noisy[:], last_miss = least_noise, False, 0.0
                        dropped, old_mm, drop_mm = count, values[middle], change * jumped
                rescaled[axis, at] = old_noise > 0
                before, middle = middle, at
    return rescaled


@compiled()
def _shrunk(raw_mm: np.ndarray, start: int, at: int) -> bool:
    """Whether a value is far nearer to zero than any just before it, by a jump far larger than any between those."""
    previous, largest = np.nan, 0.0
    for value in raw_mm[max(start + 1, at - SHRUNK_READINGS) : at]:
        if abs(raw_mm[at]) >= SHRUNK_SHARE * abs(value):
            return False
        if not np.isnan(value):
            previous, largest = value, np.fmax(largest, abs(value - previous))
    return abs(raw_mm[at] - previous) > DROP_MULTIPLE * largest
