"""The readings that the warnings rest on: those of sound instruments, with spikes mended and the daily cycle known."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from slopeplug.signal.cadence import cadence
from slopeplug.signal.compiling import compiled
from slopeplug.signal.cycles import daily_cycles
from slopeplug.signal.noise import trailing_noise
from slopeplug.site.readings import Readings
from slopeplug.site.site import Site
from slopeplug.warning.batches import first_rows
from slopeplug.warning.readings.health import Health, in_steps, judge_health
from slopeplug.warning.readings.jumps import Jumps, find_jumps, spikes_of

DAY = np.timedelta64(86400, "s")
LONGEST_CYCLE_GAP_DAYS = 0.5
"""A batch with no two readings closer than this is not searched for daily cycles."""


class CleanRecord(NamedTuple):
    """The usable readings of a batch of stations.

    Arrays are (reading,) or (axis, reading). Apart from the spikes, no entry depends on a later reading.
    """

    bounds: np.ndarray
    rows: np.ndarray
    """Each reading's row in the `Readings` that it came from."""
    days: np.ndarray
    """Time since the station's first reading."""
    interval_days: np.ndarray
    """The usual time between readings, in whole steps of the site."""
    read: np.ndarray
    """Whether the reading has this axis. If not, the axis keeps its last value."""
    mm: np.ndarray
    """Movement since the first reading, less spikes and the daily cycle. Spikes are known up to two readings late."""
    cycle_mm: np.ndarray
    spike_mm: np.ndarray
    spike_waits: np.ndarray
    """How many readings later a spike was shown to be one; 0 for other readings."""
    unconfirmed: np.ndarray
    disproved: np.ndarray
    """These two are the `jumps`."""
    noise_mm: np.ndarray
    tail_noise_mm: np.ndarray
    """The noise as its larger errors show it."""
    doubtful: np.ndarray
    """Whether the reading may understate the movement."""
    uncorrected: np.ndarray
    """Whether it is doubtful only for want of a reference."""
    logged: np.ndarray
    """Whether the reading is the first after a logged step."""

    @property
    def jumps(self) -> Jumps:
        """The readings that may yet prove to be spikes, and those that show that earlier ones were."""
        return Jumps(self.unconfirmed, self.disproved)


def build_record(
    readings: Readings,
    step_days: float,
    steps: Sequence[int] | np.ndarray = (),
    stale_after_days: float | None = None,
) -> tuple[CleanRecord, Health]:
    """The record of a batch of stations, and the health of each of its `readings`.

    Parameters
    ----------
    step_days
        The site's step.
    steps
        The row of the first reading after each logged step.
    stale_after_days
        The age at which an axis is lost, if the site declares one.
    """
    bounds = readings.bounds.astype(np.int64)
    days = (readings.times - readings.times[first_rows(bounds)]) / DAY
    mm, raw_mm = (np.ascontiguousarray(values.T, float) for values in (readings.mm, readings.raw_mm))
    noise_mm, tail_noise_mm = trailing_noise(bounds, days, mm)
    logged = np.zeros(len(days), bool)
    logged[np.asarray(steps, np.int64)] = True
    health = judge_health(
        bounds,
        days,
        mm=mm,
        raw_mm=raw_mm,
        noise_mm=noise_mm,
        logged=logged,
        unreferenced=readings.unreferenced,
        step_days=step_days,
        declared_stale_days=stale_after_days,
    )

    rows = np.flatnonzero(health.usable.any(axis=0))
    bounds, days, read = np.searchsorted(rows, bounds), days[rows], health.usable.take(rows, axis=1)
    mm = _held(bounds, mm.take(rows, axis=1), read)
    spike_mm, waits = spikes_of(bounds, days, mm)
    mm -= spike_mm
    gaps_days = np.diff(days)
    subdaily = ((gaps_days > 0) & (gaps_days < LONGEST_CYCLE_GAP_DAYS)).any()
    cycle_mm = daily_cycles(bounds, days, mm, read) if subdaily else np.zeros(mm.shape)
    mm, noise_mm = mm - cycle_mm, noise_mm.take(rows, axis=1)
    jumps = find_jumps(bounds, days, mm, spike_mm, waits, noise_mm)
    record = CleanRecord(
        bounds=bounds,
        rows=rows,
        days=days,
        interval_days=in_steps(cadence(bounds, days, np.ones(len(days), bool))[0], step_days),
        read=read,
        mm=mm,
        cycle_mm=cycle_mm,
        spike_mm=spike_mm,
        spike_waits=waits,
        unconfirmed=jumps.unconfirmed,
        disproved=jumps.disproved,
        noise_mm=noise_mm,
        tail_noise_mm=tail_noise_mm.take(rows, axis=1),
        doubtful=health.doubtful[rows],
        uncorrected=health.uncorrected[rows],
        logged=np.diff(logged.cumsum()[rows], prepend=0) > 0,
    )
    return record, health


def step_days(site: Site) -> float:
    """The length of the grid's first step."""
    return (site.times[0] + site.times.freq - site.times[0]) / pd.Timedelta(days=1)


@compiled()
def _held(bounds: np.ndarray, mm: np.ndarray, read: np.ndarray) -> np.ndarray:
    """Movement from each axis' first value, held where the axis was not read."""
    held = np.empty(mm.shape)
    for axis in range(len(mm)):
        for station in range(len(bounds) - 1):
            origin, moved = np.nan, 0.0
            for at in range(bounds[station], bounds[station + 1]):
                if read[axis, at]:
                    origin = mm[axis, at] if np.isnan(origin) else origin
                    moved = mm[axis, at] - origin
                held[axis, at] = moved
    return held
