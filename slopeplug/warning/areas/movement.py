"""How surely each station is moving, and speeding up, over spans of 4, 8, 16, ... of its latest readings.

A span is cut into four blocks of b readings, and the block means give three increments. A station counts as moving
only as far as successive increments agree, so one bad reading scores nothing, and a step is never a gain in speed.
Scores are in mm, scaled so that white noise of 1 mm exceeds a score less often than a standard normal does.
"""

from __future__ import annotations

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.warning.readings.record import CleanRecord

STEADY, MOVING, DRIFT, GAINING, GAIN_DRIFT = SCORES = range(5)
"""`STEADY` is movement that successive increments all show. `MOVING` also takes uneven movement, and so a step.
`DRIFT` is the plain change from the first block to the last, which is the most sensitive but which one bad reading
can make. `GAINING` and `GAIN_DRIFT` are `STEADY` and `DRIFT` beyond the earlier pace."""
SPANS = 10
FEWEST_READINGS = 12
LONG_BLOCK = 4
"""From this many readings on, a block dilutes a bad epoch."""
EARLIER_SPANS = 4
"""The earlier pace is that of up to this many spans before."""
NOISE_DOUBT_READINGS = 8
"""Noise that was learnt from n readings is taken to be 1 + this / n times as large."""


def movement_scores(record: CleanRecord, rows: np.ndarray, spans: int) -> tuple[np.ndarray, np.ndarray]:
    """The scores at some readings of a batch, each from that reading and earlier ones.

    Parameters
    ----------
    rows
        (station, instant): the reading that stands, or -1.
    spans
        How many spans to score. Span s has blocks of 2^s readings, or of a quarter of the record if that is less.

    Returns
    -------
    The scores in mm as (station, instant, score, span, axis), 0 where a span is not there; and the noise in mm as
    (station, instant, axis), NaN where there are too few readings.
    """
    scores = np.zeros((len(record.mm), *rows.shape, len(SCORES), spans), np.float32)
    noise_mm = np.full((*rows.shape, len(record.mm)), np.nan, np.float32)
    for axis, mm in enumerate(record.mm):
        spikes = record.spike_mm[axis], record.spike_waits[axis]
        _score(record.bounds, record.days, mm, *spikes, rows, scores[axis])
    count = rows - record.bounds[:-1, None] + 1
    if (enough := (rows >= 0) & (count >= FEWEST_READINGS)).any():
        noise = np.maximum(record.noise_mm[:, rows[enough]], record.tail_noise_mm[:, rows[enough]])
        noise_mm[enough] = (noise * (1 + NOISE_DOUBT_READINGS / count[enough])).T
    return np.moveaxis(scores, 0, -1), noise_mm


def spans_for(readings: int) -> int:
    """How many spans a record of so many readings has.

    >>> [spans_for(readings) for readings in (4, 8, 12, 16, 20, 10**6)]
    [1, 2, 3, 3, 4, 10]
    """
    return min(max(readings // 4 - 1, 0).bit_length() + 1, SPANS)


@compiled()
def _score(
    bounds: np.ndarray,
    days: np.ndarray,
    mm: np.ndarray,
    spikes: np.ndarray,
    waits: np.ndarray,
    rows: np.ndarray,
    scores: np.ndarray,
) -> None:
    sums, clock = np.zeros(len(days) + 1), np.zeros(len(days) + 1)
    means, middles = np.empty(4), np.empty(4)
    for station in range(len(rows)):
        start = bounds[station]
        for at in range(bounds[station + 1] - start):
            sums[at + 1], clock[at + 1] = sums[at] + mm[start + at], clock[at] + days[start + at]
        for instant in range(rows.shape[1]):
            now = rows[station, instant]
            count = now - start + 1
            if now < 0 or count < FEWEST_READINGS:
                continue
            for span in range(scores.shape[3]):
                if span and 1 << (span - 1) >= count // 4:
                    break
                size = min(1 << span, count // 4)
                for block in range(4):
                    end = count - (3 - block) * size
                    means[block] = (sums[end] - sums[end - size]) / size
                    middles[block] = (clock[end] - clock[end - size]) / size
                for back in range(2):
                    if waits[now - back] > back:  # a spike that is not yet known to be one
                        means[3 - back // size] += spikes[now - back] / size
                pace = _earlier_pace(sums, clock, count - 3 * size, size)
                _score_span(means, middles, pace, size, scores[station, instant, :, span])


@compiled(inline="always")
def _earlier_pace(sums: np.ndarray, clock: np.ndarray, end: int, size: int) -> float:
    """The velocity in mm/day before the reading `end`, from running sums of the readings and their times; or NaN."""
    half = min(end // 2, 2 * EARLIER_SPANS * size)
    if half < 2 * size:
        return np.nan
    moved = sums[end] - 2 * sums[end - half] + sums[end - 2 * half]
    return moved / (clock[end] - 2 * clock[end - half] + clock[end - 2 * half])


@compiled(inline="always")
def _score_span(means: np.ndarray, middles: np.ndarray, pace: float, size: int, scores: np.ndarray) -> None:
    """Set the `SCORES` of four blocks of `size` readings, from their mean positions and times."""
    steady, uneven = _agreed(means, middles, 0.0, size), _uneven(means) if size >= LONG_BLOCK else 0.0
    scores[STEADY] = steady * np.sqrt(size)
    scores[MOVING] = (uneven if abs(uneven) > abs(steady) else steady) * np.sqrt(size)
    scores[DRIFT] = (means[3] - means[0]) * np.sqrt(size / 2)
    if np.isnan(pace):
        return
    scores[GAIN_DRIFT] = (means[3] - means[0] - pace * (middles[3] - middles[0])) * np.sqrt(size / 2)
    gain, moved = _agreed(means, middles, pace, size), means[3] - means[1]
    if gain * moved > 0 and abs(moved) > abs(pace) * (middles[3] - middles[1]):  # faster, and not merely different
        scores[GAINING] = gain * np.sqrt(size)


@compiled(inline="always")
def _agreed(means: np.ndarray, middles: np.ndarray, pace: float, size: int) -> float:
    """The movement beyond a pace that all three increments show or, at half the weight, that the last two do.

    Two are enough only for blocks of one reading, since a step inside a longer block makes two.
    """
    first = means[1] - means[0] - pace * (middles[1] - middles[0])
    second = means[2] - means[1] - pace * (middles[2] - middles[1])
    third = means[3] - means[2] - pace * (middles[3] - middles[2])
    way = np.sign(third)
    two = min(way * second, way * third)
    return way * max(min(way * first, two) * np.sqrt(2), two / np.sqrt(2) * (size == 1), 0.0)


@compiled(inline="always")
def _uneven(means: np.ndarray) -> float:
    """The change from the first block to the last, but no more than three times the median increment."""
    way = np.sign(means[3] - means[0])
    first, second, third = way * (means[1] - means[0]), way * (means[2] - means[1]), way * (means[3] - means[2])
    median = max(min(first, second), min(max(first, second), third))
    return way * max(min(first + second + third, 3 * median), 0.0) / np.sqrt(2)
