"""One station's velocity over windows of 2, 4, 8, ... readings, with its baseline and scatter for each.

The set of window lengths is the *ladder*, and each length a *rung*. Some rung suits any step and any pace.
For each, the record is cut into *tiles*, which are windows that do not overlap. What is usual comes from the tiles
that ended at least two windows ago.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.signal.medians import push, quantile
from slopeplug.warning.readings.health import watched
from slopeplug.warning.readings.record import CleanRecord

MOST_RUNGS = 14
SPARSE_DAYS = 1.5
"""Readings further apart than this are sparse: there is no time to wait for more of them."""
SCHEDULE_DAYS = 0.75
"""In a window at least this long, a pause that comes every day is part of the schedule, and no outage."""
PAUSE_SLACK = 1.5
"""It comes within this many days of the last, and is at most this many times as long."""
PAUSE_CREDIT = 0.6
"""The share of it that counts. Readings in bunches share their errors, so they are worth less than even ones."""
LAG_TILES = 2
"""The newest tiles, which are judged against what is usual and so take no part in it."""
BASELINE_WINDOWS = 16
FEWEST_BASELINE_WINDOWS = 2
NOISE_WINDOWS = 256
FEWEST_NOISE_WINDOWS = 8
AMPLE_NOISE_WINDOWS = 32
ONE_SIGMA_TAIL = 0.159
FLICKER_GROWTH = np.sqrt(2)
"""How noise is taken to grow from one rung to the next, until a rung has tiles enough to show it."""
MONTH_DAYS, REMEMBERED_MONTHS = 30, 37

BASELINE, NOISE, FASTEST_UP, FASTEST_DOWN = range(4)


class Ladder(NamedTuple):
    """One station's velocities, and what is usual for them, at every window length.

    Rung r has windows of 2^(r + 1) readings. Readings and tiles count from the station's first.
    """

    velocity: np.ndarray
    """(rung, axis, reading): the least-squares slope in mm/day of the window that ends there; NaN until it is full."""
    settled: np.ndarray
    """The same with all spikes mended, which may be used only from two readings later."""
    noise_mm: np.ndarray
    """(rung, axis, reading): the `NOISE` that the rung has shown, and no less than that of the rung below."""
    leverage_days: np.ndarray
    """(rung, reading): noise divided by this is the velocity's error."""
    usual: np.ndarray
    """(rung, axis, quantity, tile), for the window that ends in that tile. `BASELINE` is the median velocity. `NOISE`
    is the white noise in mm that would make velocity stray from it as it does. `FASTEST_UP` and `FASTEST_DOWN` are
    the highest speeds that the axis has kept up, each way, for two windows, in the last three years.
    After the first two months a speed must have been reached in two of them, so that one bad spell does not count."""


def empty_ladder(record: CleanRecord) -> Ladder:
    """Room for the ladder of any one station of a record."""
    longest = int(np.diff(record.bounds).max())
    rungs, axes = min(max(longest.bit_length() - 1, 0), MOST_RUNGS), len(record.mm)
    velocity, settled, noise_mm = np.empty((3, rungs, axes, longest))
    return Ladder(velocity, settled, noise_mm, np.empty((rungs, longest)), np.empty((rungs, axes, 4, longest // 2 + 1)))


@compiled(inline="always")
def window_of(rung: int) -> int:
    """The readings in a rung's window."""
    return 2 << rung


@compiled(inline="always")
def tile_of(rung: int, reading: int) -> int:
    """How many tiles are complete at a reading."""
    return (reading + 1) >> (rung + 1)


@compiled()
def fill_ladder(ladder: Ladder, record: CleanRecord, station: int) -> int:
    """Work out one station's ladder, and return how many rungs it has."""
    start, stop = record.bounds[station], record.bounds[station + 1]
    days, interval_days, length = record.days[start:stop], record.interval_days[start:stop], stop - start
    watched_days, scheduled_days = _watched_days(days, interval_days)
    # Each window's means, and its sums of products about them: of time, and then of each axis. Row 0 is time.
    means, moments = np.empty((2, len(record.mm) + 1, length)), np.zeros((2, len(record.mm) + 1, length))
    for series in range(len(record.mm) + 1):
        values = record.mm[series - 1][start:stop] if series else days
        for at in range(length):
            means[0, series, at] = values[at]
    rung = 0
    while rung < len(ladder.velocity) and window_of(rung) <= length:
        window, old, new = window_of(rung), rung % 2, 1 - rung % 2
        for series in range(len(record.mm) + 1):
            _join(
                means[old, 0],
                means[old, series],
                moments[old, series],
                window // 2,
                means[new, series],
                moments[new, series],
            )
        spread, leverage_days = moments[new, 0], ladder.leverage_days[rung]
        regular = np.sqrt(window * (window**2 - 1) / 12) / (window - 1)
        # A window that spans an outage is long, but is given no more credit than a regular one.
        for at in range(length):
            first = max(at - window + 1, 0)
            credited_days = scheduled_days[at] - scheduled_days[first]
            if credited_days < SCHEDULE_DAYS:
                credited_days = watched_days[at] - watched_days[first]
            leverage_days[at] = min(np.sqrt(spread[at]), regular * credited_days)
        for axis in range(len(record.mm)):
            velocity, settled, moment = ladder.velocity[rung, axis], ladder.settled[rung, axis], moments[new, axis + 1]
            spikes, waits = record.spike_mm[axis][start:stop], record.spike_waits[axis][start:stop]
            for at in range(length):
                velocity[at] = settled[at] = moment[at] / spread[at]
            for spike in np.flatnonzero(waits):
                for now in range(spike, spike + waits[spike]):
                    velocity[now] += spikes[spike] * (days[spike] - means[new, 0, now]) / spread[now]
            _learn_baseline(interval_days, settled, leverage_days, window, ladder.usual[rung, axis])
            _learn_fastest(days, interval_days, settled, window, ladder.usual[rung, axis])
            finer_mm = ladder.noise_mm[rung - 1, axis] if rung else record.noise_mm[axis][start:stop]
            _set_noise(ladder.usual[rung, axis, NOISE], finer_mm, interval_days, rung, ladder.noise_mm[rung, axis])
        rung += 1
    return rung


@compiled()
def _watched_days(days: np.ndarray, interval_days: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The running total of time `watched`; and the same with credit for daily pauses.

    A daily pause, as of a prism that is read only by night, lasts under a day and is like one of the day before.
    """
    watched_days, scheduled_days = np.zeros(len(days)), np.zeros(len(days))
    paused, pause_days = -np.inf, 0.0
    for at in range(1, len(days)):
        gap_days = days[at] - days[at - 1]
        seen_days = counted_days = watched(gap_days, interval_days[at])
        if seen_days < gap_days < 1:
            recent = days[at] - paused < PAUSE_SLACK
            if recent and gap_days < PAUSE_SLACK * pause_days:
                counted_days = max(PAUSE_CREDIT * gap_days, seen_days)
            if not recent or gap_days * PAUSE_SLACK > pause_days:
                paused, pause_days = days[at], gap_days
        watched_days[at], scheduled_days[at] = watched_days[at - 1] + seen_days, scheduled_days[at - 1] + counted_days
    return watched_days, scheduled_days


@compiled()
def _join(
    times: np.ndarray,
    means: np.ndarray,
    moments: np.ndarray,
    half: int,
    joint_means: np.ndarray,
    joint_moments: np.ndarray,
) -> None:
    """Join each window of `half` readings to the one before it, by Chan's formula for pooled covariance."""
    for at in range(half):
        joint_means[at] = joint_moments[at] = np.nan
    for older in range(np.uintp(len(means) - half)):
        new = older + np.uintp(half)
        joint_means[new] = (means[new] + means[older]) / 2
        joint_moments[new] = (
            moments[new] + moments[older] + half / 2 * (times[new] - times[older]) * (means[new] - means[older])
        )


@compiled()
def _set_noise(
    shown_mm: np.ndarray, finer_mm: np.ndarray, interval_days: np.ndarray, rung: int, noise_mm: np.ndarray
) -> None:
    """Fill one rung's `noise_mm`, from what its tiles have shown and from the rung below."""
    for at in range(len(interval_days)):
        tile = np.uintp(tile_of(rung, at))
        few_tiles = tile <= AMPLE_NOISE_WINDOWS + LAG_TILES
        unproven = np.isnan(shown_mm[tile]) if interval_days[at] > SPARSE_DAYS else few_tiles
        least_mm = finer_mm[at] * (FLICKER_GROWTH if rung and unproven else 1.0)
        noise_mm[at] = shown_mm[tile] if shown_mm[tile] > least_mm else least_mm


@compiled()
def _learn_baseline(
    interval_days: np.ndarray, settled: np.ndarray, leverage_days: np.ndarray, window: int, usual: np.ndarray
) -> None:
    """Fill `BASELINE` and `NOISE` in `usual`.

    Noise strays both ways from the baseline and acceleration one way, so the smaller side is used.
    """
    velocities, strays = np.empty((2, BASELINE_WINDOWS)), np.empty((2, NOISE_WINDOWS))
    seen = strayed = 0
    baseline = noise = np.nan
    for tile in range(len(interval_days) // window + 1):
        if tile > LAG_TILES:
            end = (tile - LAG_TILES) * window - 1
            stray = (settled[end] - usual[BASELINE, tile - LAG_TILES]) * leverage_days[end]
            if np.isfinite(stray):
                strayed = push(strays, strayed, stray)
            if strayed >= FEWEST_NOISE_WINDOWS:
                noise = min(-quantile(strays, strayed, ONE_SIGMA_TAIL), quantile(strays, strayed, 1 - ONE_SIGMA_TAIL))
            seen = push(velocities, seen, settled[end])
            if seen >= FEWEST_BASELINE_WINDOWS:
                baseline = quantile(velocities, seen, 0.5)
        usual[BASELINE, tile], usual[NOISE, tile] = baseline, noise
        if np.isnan(baseline) and tile >= 2 and window >= 4 and interval_days[tile * window - 1] > SPARSE_DAYS:
            usual[BASELINE, tile] = settled[(tile - 1) * window - 1]  # sparse surveys would take years to give more


@compiled()
def _learn_fastest(
    days: np.ndarray, interval_days: np.ndarray, settled: np.ndarray, window: int, usual: np.ndarray
) -> None:
    """Fill `FASTEST_UP` and `FASTEST_DOWN` in `usual`."""
    monthly, month = np.zeros((2, REMEMBERED_MONTHS)), 0
    up = down = 0.0
    for tile in range(len(days) // window + 1):
        if tile > LAG_TILES:
            end = (tile - LAG_TILES) * window - 1
            changed = days[end] >= (month + 1) * MONTH_DAYS
            while days[end] >= (month + 1) * MONTH_DAYS:
                month += 1
                monthly[0, month % REMEMBERED_MONTHS] = monthly[1, month % REMEMBERED_MONTHS] = 0.0
            velocity, previous = settled[end], settled[end - window] if end >= window else np.nan
            if interval_days[end] > SPARSE_DAYS:  # half as fast will do, in the window on either side
                sign, before, after = np.sign(velocity), settled[max(end - window + 1, 0)], settled[end + window - 1]
                previous = 2 * sign * np.fmax(sign * before, sign * after)
            side, slot, kept_up = int(velocity < 0), month % REMEMBERED_MONTHS, min(abs(velocity), abs(previous))
            if velocity * previous > 0 and kept_up > monthly[side, slot]:
                monthly[side, slot], changed = kept_up, True
            if changed:
                up, down = _highest(monthly[0], month >= 2), _highest(monthly[1], month >= 2)
        usual[FASTEST_UP, tile], usual[FASTEST_DOWN, tile] = up, down


@compiled()
def _highest(values: np.ndarray, but_one: bool) -> float:
    """The highest of some speeds, or the highest `but_one`."""
    first = second = 0.0
    for value in values:
        first, second = max(first, value), max(second, min(first, value))
    return second if but_one else first
