"""One station's velocity over windows of 2, 4, 8, ... readings, each with what is usual for a window of that length.

Some length suits any step and any pace. A record is cut into tiles, which are windows that do not overlap. What is
usual comes from the tiles that ended at least two windows ago.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.signal.medians import push, quantile
from slopeplug.signal.slopes import SETTLED_SLOPE, SLOPE, SPREAD, trailing_lines
from slopeplug.warning.health import watched
from slopeplug.warning.record import Record

MOST_RUNGS = 14
SPARSE_DAYS = 1.5
"""Readings further apart than this are sparse: there is no time to wait for more of them."""
BASELINE_WINDOWS = 16
FEWEST_BASELINE_WINDOWS = 2
NOISE_WINDOWS = 256
FEWEST_NOISE_WINDOWS = 8
AMPLE_NOISE_WINDOWS = 32
ONE_SIGMA_TAIL = 0.159
FLICKER_GROWTH = np.sqrt(2)
"""How noise is taken to grow from one rung to the next, until a rung has tiles enough to show it."""
MONTH_DAYS, REMEMBERED_MONTHS = 30, 37

VELOCITY, SETTLED, LEVERAGE = SLOPE, SETTLED_SLOPE, SPREAD
BASELINE, NOISE, FASTEST_UP, FASTEST_DOWN = range(4)


class Ladder(NamedTuple):
    """Rung r has windows of 2^(r + 1) readings. Readings and tiles count from the station's first."""

    lines: np.ndarray
    """(rung, axis, quantity, reading): `VELOCITY` in mm/day; the same `SETTLED`, with spikes mended that are known two
    readings later; and the `LEVERAGE` in days, by which noise is divided to give its error."""
    usual: np.ndarray
    """(rung, axis, quantity, tile), for the window that ends in that tile. `BASELINE` is the median velocity. `NOISE`
    is the white noise in mm that would make velocity stray from it as it does. `FASTEST_UP` and `FASTEST_DOWN` are
    the highest speeds that the axis has kept up, each way, for two windows (one, if sparse), in the last three years.
    After the first two months a speed must have been reached in two of them, so that one bad spell does not count."""


def empty_ladder(record: Record) -> Ladder:
    """Room for the ladder of any one station of a record."""
    longest = int(np.diff(record.bounds).max())
    shape = (min(max(longest.bit_length() - 1, 0), MOST_RUNGS), len(record.mm))
    return Ladder(np.empty((*shape, 3, longest)), np.empty((*shape, 4, longest // 2 + 1)))


@compiled(inline="always")
def window_of(rung: int) -> int:
    return 2 << rung


@compiled(inline="always")
def tile_of(rung: int, reading: int) -> int:
    """How many tiles are complete at a reading."""
    return (reading + 1) >> (rung + 1)


@compiled(inline="always")
def noise_step(shown_mm: float, finer_mm: float, rung: int, tile: int, interval_days: float) -> float:
    """A rung's noise in mm: what it has shown, and no less than that of the rung below, or of the readings."""
    unproven = np.isnan(shown_mm) if interval_days > SPARSE_DAYS else tile - 3 < AMPLE_NOISE_WINDOWS
    return np.fmax(shown_mm, finer_mm * (FLICKER_GROWTH if rung and unproven else 1.0))


@compiled(inline="always")
def noise_of(ladder: Ladder, record: Record, start: int, rung: int, axis: int, reading: int) -> float:
    """A rung's noise in mm, at the station whose first row is `start`. Rung -1 is that of the readings."""
    noise_mm, interval_days = record.noise_mm[axis, start + reading], record.interval_days[start + reading]
    for finer in range(rung + 1):
        tile = tile_of(finer, reading)
        noise_mm = noise_step(ladder.usual[finer, axis, NOISE, tile], noise_mm, finer, tile, interval_days)
    return noise_mm


@compiled()
def fill_ladder(ladder: Ladder, record: Record, station: int) -> int:
    """Work out one station's ladder, and return how many rungs it has."""
    rows = slice(record.bounds[station], record.bounds[station + 1])
    days, interval_days = record.days[rows], record.interval_days[rows]
    first, every = np.empty(len(days), np.int64), np.ones(len(days), np.bool_)
    # A window that spans an outage is long, but is given no more credit than a regular one.
    watched_days = np.zeros(len(days))
    for at in range(1, len(days)):
        watched_days[at] = watched_days[at - 1] + watched(days[at] - days[at - 1], interval_days[at])
    rung = 0
    while rung < len(ladder.lines) and window_of(rung) <= len(days):
        window = window_of(rung)
        for at in range(len(days)):
            first[at] = max(at - window + 1, 0)
        regular = np.sqrt(window * (window**2 - 1) / 12) / (window - 1)
        for axis in range(len(record.mm)):
            lines = ladder.lines[rung, axis]
            mm, spikes, waits = record.mm[axis][rows], record.spike_mm[axis][rows], record.spike_waits[axis][rows]
            trailing_lines(days, mm, spikes, waits, every, first, lines)
            for at in range(len(days)):
                lines[LEVERAGE, at] = min(
                    np.sqrt(lines[SPREAD, at]), regular * (watched_days[at] - watched_days[first[at]])
                )
            _learn(days, interval_days, lines, window, ladder.usual[rung, axis])
        rung += 1
    return rung


@compiled()
def _learn(days: np.ndarray, interval_days: np.ndarray, lines: np.ndarray, window: int, usual: np.ndarray) -> None:
    """Fill `usual`. Noise strays both ways from the baseline and acceleration one way, so the smaller side is used."""
    tiles = len(days) // window + 1
    velocities, strays = np.empty((2, BASELINE_WINDOWS)), np.empty((2, NOISE_WINDOWS))
    monthly, month = np.zeros((2, REMEMBERED_MONTHS)), 0
    seen = strayed = 0
    baseline = noise = previous = np.nan
    up = down = 0.0
    for tile in range(tiles):
        if tile >= 3:
            end = (tile - 2) * window - 1
            velocity = lines[SETTLED, end]
            stray = (velocity - usual[BASELINE, tile - 2]) * lines[LEVERAGE, end]
            if np.isfinite(stray):
                strayed = push(strays, strayed, stray)
            if strayed >= FEWEST_NOISE_WINDOWS:
                noise = min(-quantile(strays, strayed, ONE_SIGMA_TAIL), quantile(strays, strayed, 1 - ONE_SIGMA_TAIL))
            seen = push(velocities, seen, velocity)
            if seen >= FEWEST_BASELINE_WINDOWS:
                baseline = quantile(velocities, seen, 0.5)
            changed = month < days[end] // MONTH_DAYS
            while month < days[end] // MONTH_DAYS:
                month += 1
                monthly[0, month % REMEMBERED_MONTHS] = monthly[1, month % REMEMBERED_MONTHS] = 0.0
            previous = velocity if interval_days[end] > SPARSE_DAYS and month >= 2 else previous
            side, slot, kept_up = int(velocity < 0), month % REMEMBERED_MONTHS, min(abs(velocity), abs(previous))
            if velocity * previous > 0 and kept_up > monthly[side, slot]:
                monthly[side, slot], changed = kept_up, True
            if changed:
                up, down = _highest(monthly[0], month >= 2), _highest(monthly[1], month >= 2)
            previous = velocity
        usual[BASELINE, tile], usual[NOISE, tile] = baseline, noise
        usual[FASTEST_UP, tile], usual[FASTEST_DOWN, tile] = up, down


@compiled()
def _highest(values: np.ndarray, but_one: bool) -> float:
    first = second = 0.0
    for value in values:
        first, second = max(first, value), max(second, min(first, value))
    return second if but_one else first
