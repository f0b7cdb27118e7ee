"""Rounds of readings: which readings of the references belong together, and which round corrects each other reading."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.site.assembly.tracks import Track
from slopeplug.site.correction.single import LONGEST_ROUND

ROUND_SHARE = 0.75
"""How much of the time from one round to the next a round may take."""
RECENT_INTERVALS = 24
OUTAGES = 2
"""So many of a reference's recent intervals may be outages. The next longest is the time between rounds."""
AWAITED_ROUNDS = 3
REPEAT_US = 10 * 60 * 10**6
"""A reference that is shot again within this time, or within the length of a round, has only been repeated."""


@dataclass(frozen=True, eq=False)
class Rounds:
    """The references' readings by round. Times are those from which the readings are known."""

    starts: np.ndarray
    middles: np.ndarray
    closes: np.ndarray
    """When every reference of the last few rounds had been read, or the time for that ran out."""
    cycles: np.ndarray
    """The usual time from one round to the next, as it was known at each one's start."""
    mm: np.ndarray
    """(round, reference, component); NaN where a reference was not read."""

    @classmethod
    def of(cls, references: Sequence[Track], step: np.timedelta64) -> Rounds:
        """The rounds of references that have the same components. A reading that lacks one of them is passed over."""
        tracks = [(n, t.part(np.isfinite(t.mm).all(axis=1))) for n, t in enumerate(references) if len(t.times)]
        known, times, mm = (np.concatenate([getattr(t, name) for _, t in tracks]) for name in ("known", "times", "mm"))
        numbers, order = np.concatenate([np.full(len(t.times), n) for n, t in tracks]), np.argsort(known, kind="stable")
        lengths = (int(length / np.timedelta64(1, "us")) for length in (step, LONGEST_ROUND))
        instants, numbers = known[order].view(np.int64), numbers[order]
        rounds, bounds = _gather(instants, numbers, (known != times)[order], len(references), *lengths)
        taken, (starts, closes, cycles) = rounds >= 0, bounds
        sums, counts = (
            np.zeros((len(starts), len(references), mm.shape[1])),
            np.zeros((len(starts), len(references), 1)),
        )
        np.add.at(sums, (rounds[taken], numbers[taken]), mm[order][taken])
        np.add.at(counts, (rounds[taken], numbers[taken]), 1)
        delays = np.bincount(rounds[taken], instants[taken] - starts[rounds[taken]]) / np.bincount(rounds[taken])
        clock = (each.astype("datetime64[us]") for each in (starts, starts + delays.astype(np.int64), closes))
        return cls(*clock, cycles.astype("timedelta64[us]"), sums / np.where(counts, counts, np.nan))  # type: ignore[call-arg]

    def match(self, track: Track, step: np.timedelta64) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each reading, the round that corrects it, whether that is its own, and from when the result is known.

        A reading belongs to the last round that began, if that is under half a cycle old. Otherwise it waits for the
        next, unless the station's reading before had no round either. Failing both, the last round stands in, or -1.
        """
        last = self.starts.searchsorted(track.known, "right") - 1
        following = np.minimum(last + 1, len(self.starts) - 1)
        cycle = np.where(last >= 0, self.cycles[last], step)
        recent = track.known - self.middles[last] <= np.minimum(cycle // 2, max(LONGEST_ROUND, step // 2))
        own = (last >= 0) & (recent | (track.known <= self.closes[last]))
        deadline = track.known + np.minimum(ROUND_SHARE * cycle, LONGEST_ROUND)
        comes = ~own & (following > last) & (self.starts[following] <= deadline)
        waits = ~own & np.append(True, (own | comes)[:-1]) & (track.known == track.times)
        rounds, matched = np.where(waits & comes, following, last), own | (waits & comes)
        known = np.where(matched, np.maximum(track.known, self.closes[rounds]), np.where(waits, deadline, track.known))
        return rounds, matched, np.maximum.accumulate(known)


@compiled()
def _gather(
    instants: np.ndarray, numbers: np.ndarray, dated: np.ndarray, references: int, step: int, longest: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each reading's round, or -1 if it came after that had closed; and the rounds' starts, closes and cycles."""
    rounds, bounds = np.full(len(instants), -1), np.empty((3, len(instants)), np.int64)
    intervals, counts = np.zeros((references, RECENT_INTERVALS), np.int64), np.zeros(references, np.int64)
    last_read, last_round = np.zeros(references, np.int64), np.full(references, -1)
    # `length` is that of the last complete round, and `together` whether the references share their time stamps.
    at, number, together, length = 0, 0, False, 0
    while at < len(instants):
        start, cycle, awaited, quickest = instants[at], _cycle(intervals, counts, step), 0, 0
        for reference in range(references):
            if _is_awaited(last_round[reference], number):
                awaited += 1
                quickest = max(quickest, _shortest_over(intervals[reference], max(length, REPEAT_US), 2 * longest))
        # Where all references have lately been read again sooner than usual, the next round may come as soon.
        allowed = min(int(ROUND_SHARE * cycle), (length + quickest) // 2 if quickest else longest, longest)
        end = start + (1 if dated[at] else max(allowed, 1))
        close, heard = start if together or dated[at] else end, 0
        while at < len(instants) and instants[at] < end:
            reference = numbers[at]
            if last_round[reference] < number:
                awaited -= _is_awaited(last_round[reference], number)
                heard += 1
            close = close if awaited else min(close, instants[at])
            rounds[at] = number if instants[at] <= close else -1
            intervals[reference, counts[reference] % RECENT_INTERVALS] = instants[at] - last_read[reference]
            counts[reference] += 1
            last_read[reference], last_round[reference] = instants[at], number
            at += 1
        together = instants[at - 1] == start and (heard > 1 or together)
        length = close - start if close < end else length
        bounds[0, number], bounds[1, number], bounds[2, number] = start, close, cycle
        number += 1
    return rounds, bounds[:, :number]


@compiled()
def _cycle(intervals: np.ndarray, counts: np.ndarray, step: int) -> int:
    """The usual time between rounds, or the step until a reference has a history.

    It is that of the most often read reference; of three or more, the next, since one may be shot twice a round.
    """
    shortest, second, known = np.iinfo(np.int64).max, np.iinfo(np.int64).max, 0
    for reference in range(len(counts)):
        if counts[reference] > RECENT_INTERVALS:
            usual = _longest_usual(intervals[reference])
            shortest, second, known = min(shortest, usual), min(second, max(shortest, usual)), known + 1
    if np.count_nonzero(counts) < 3:
        return shortest if known else step
    return second if known > 1 else step


@compiled(inline="always")
def _is_awaited(last_round: int, number: int) -> bool:
    return number == 0 or last_round >= max(number - AWAITED_ROUNDS, 0)


@compiled()
def _shortest_over(intervals: np.ndarray, least: int, shortest: int) -> int:
    """The shortest interval that is over `least`, or `shortest` if none is under that."""
    for interval in intervals:
        shortest = interval if least < interval < shortest else shortest
    return shortest


@compiled()
def _longest_usual(intervals: np.ndarray) -> int:
    """The longest interval that is not taken for an outage."""
    usual = 0
    for interval in intervals:
        if interval > usual:
            as_long = 0
            for other in intervals:
                as_long += other >= interval
            usual = interval if as_long > OUTAGES else usual
    return usual
