"""Data health: whether a station's readings can be relied on. It is kept apart from the alarm level."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from slopeplug.signal.cadence import cadence
from slopeplug.signal.compiling import compiled
from slopeplug.warning.batches import forward_filled
from slopeplug.warning.readings import sensors

HEALTH = ("relocated", "no data", "stale", "frozen", "axis lost", "rescaled", "no reference", "sparse", "ok")
"""The first that holds is the one reported."""
RELOCATED, NO_DATA, STALE, FROZEN, AXIS_LOST, RESCALED, NO_REFERENCE, SPARSE, OK = HEALTH

MISSED_READINGS = 3
SHORTEST_STALE_DAYS = 1 / 1440
LATE_INTERVALS = 1.5
EDGE_DAYS = 1e-9
"""Keeps a time that lies exactly on the edge of a window inside it: a tenth of a millisecond."""


@dataclass(frozen=True, eq=False)
class Health:
    """What each reading tells of its instrument."""

    usable: np.ndarray
    """(axis, reading): whether the axis was read, and is no suspect repeat or missed shot."""
    fault: np.ndarray
    """The position in `HEALTH` of the first fault that the reading shows, or of `OK`."""
    axes: np.ndarray
    """(axis, reading): the axes that have that fault."""
    doubtful: np.ndarray
    """Whether the reading may understate the movement. It can then set a rule, but not clear one."""
    uncorrected: np.ndarray
    """Whether it is doubtful only for want of a reference."""
    stale_after_days: np.ndarray


@compiled(inline="always")
def watched(interval_days: float, usual_days: float) -> float:
    """How much of an interval between two readings counts as watched: all of it or, of an outage, the usual length."""
    return usual_days if interval_days > MISSED_READINGS * usual_days + EDGE_DAYS else interval_days


def in_steps(interval_days: np.ndarray, step_days: float) -> np.ndarray:
    """Intervals rounded to whole steps of the site, and at least one: files may arrive only once a step."""
    return np.fmax(np.rint(interval_days / step_days), 1) * step_days


def stale_after_days(interval_days: np.ndarray, declared_days: float | None = None) -> np.ndarray:
    """The age at which data are stale: as declared, or else three usual intervals and at least a minute."""
    usual = np.fmax(MISSED_READINGS * interval_days, SHORTEST_STALE_DAYS)
    return usual if declared_days is None else np.full_like(usual, declared_days)


def judge_health(
    bounds: np.ndarray,
    days: np.ndarray,
    *,
    mm: np.ndarray,
    raw_mm: np.ndarray,
    noise_mm: np.ndarray,
    logged: np.ndarray,
    unreferenced: np.ndarray,
    step_days: float,
    declared_stale_days: float | None,
) -> Health:
    """The health of a batch of stations at each reading, from that reading and earlier ones.

    `mm`, `raw_mm` and `noise_mm` are (axis, reading). `logged` marks the first reading after each logged step.
    """
    repeats = sensors.find_repeats(bounds, days, raw_mm, noise_mm)
    rescaled = sensors.find_rescaling(bounds, days, raw_mm, mm, noise_mm, logged)
    missed_shot = rescaled & (raw_mm == 0)
    read = np.isfinite(mm) & ~missed_shot

    interval_days = in_steps(cadence(bounds, days, np.ones(len(days), bool))[0], step_days)
    late, lost = np.zeros((2, *mm.shape), bool)
    for axis in np.flatnonzero(~read.all(axis=1)):
        usual_days, age_days = cadence(bounds, days, read[axis])
        usual_days = in_steps(usual_days, step_days)
        late[axis] = age_days > LATE_INTERVALS * usual_days
        lost[axis] = age_days > stale_after_days(usual_days, declared_stale_days) + EDGE_DAYS

    def standing(flags: np.ndarray) -> np.ndarray:
        """Each axis' state, carried over the readings that lack that axis."""
        return forward_filled(bounds, np.where(np.isnan(mm), np.nan, flags)) == 1 if flags.any() else flags

    frozen, rescaled = standing(repeats == sensors.FROZEN), standing(rescaled)
    faults = {FROZEN: frozen, AXIS_LOST: lost, RESCALED: rescaled, NO_REFERENCE: unreferenced[None]}
    fault, axes = np.full(len(days), HEALTH.index(OK), np.int8), np.zeros(mm.shape, bool)
    for name, flags in reversed(faults.items()):
        rows = np.flatnonzero(flags.any(axis=0))
        fault[rows], axes[:, rows] = HEALTH.index(name), flags[:, rows]
    suspect = (late | (repeats != sensors.SOUND)).any(axis=0)
    doubtful, uncorrected = (fault != HEALTH.index(OK)) | suspect, (fault == HEALTH.index(NO_REFERENCE)) & ~suspect
    usable = read & (repeats == sensors.SOUND)
    return Health(usable, fault, axes, doubtful, uncorrected, stale_after_days(interval_days, declared_stale_days))
