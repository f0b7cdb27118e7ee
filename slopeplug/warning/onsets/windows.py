"""The failure window of the warnings, for windows of readings on a grid, so that a forecast can agree with it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from slopeplug.site.readings import Readings
from slopeplug.warning.onsets.acceleration import follow_acceleration
from slopeplug.warning.onsets.episodes import Episodes
from slopeplug.warning.onsets.failure import FEWEST_BINS, find_failure_windows
from slopeplug.warning.onsets.ladder import empty_ladder, fill_ladder
from slopeplug.warning.readings.record import DAY, CleanRecord, build_record


class FailureFits(NamedTuple):
    """Fukuzono's curve at the end of each window; NaN where no failure window stands."""

    steps_left: np.ndarray
    """(window, 3): the steps from the last reading to the earliest, likeliest and latest failure."""
    mm_per_step: np.ndarray
    """(window, axis): the curve's velocity at the last reading."""


def fit_failures(readings_mm: np.ndarray, step_days: float, survived_mm_per_day: float = 0.0) -> FailureFits:
    """Find the failure windows that the warnings would give, if each window were a station's whole record.

    Parameters
    ----------
    readings_mm
        (window, time, axis), raw, with NaN in gaps.
    step_days
        The time from one row to the next.
    survived_mm_per_day
        A speed that the stations are known to have reached before the windows, without failing.

    Returns
    -------
    FailureFits

    Examples
    --------
    >>> hours = np.arange(480.0)
    >>> readings = -100 * np.log(500 - hours) + np.random.default_rng(0).normal(0, 0.1, 480)
    >>> fit = fit_failures(readings[None, :, None], 1 / 24)
    >>> round(fit.steps_left[0, 1]), round(fit.mm_per_step[0, 0])
    (21, 5)
    """
    count, _, axes = readings_mm.shape
    fits = FailureFits(np.full((count, 3), np.nan), np.full((count, axes), np.nan))
    record = _record(readings_mm, step_days)
    episodes = _episodes(record, survived_mm_per_day)
    for window in np.flatnonzero(np.diff(record.bounds)):
        last = record.bounds[window + 1] - 1
        if (left_days := episodes.days_left[1, last]) > 0:
            rows = slice(min(episodes.fitted_from[last], last - 1), last + 1)
            age_days = record.days[last] - record.days[rows]
            near = age_days <= max(2 * left_days, age_days[-FEWEST_BINS:][0])
            gain_mm = np.polyfit(-np.log1p(age_days[near] / left_days), record.mm[:, rows].T[near], 1)[0]
            fits.steps_left[window] = episodes.days_left[:, last] / step_days
            fits.mm_per_step[window] = gain_mm / fits.steps_left[window, 1]
    return fits


def survived_speed(readings_mm: np.ndarray, step_days: float) -> float:
    """The highest speed that one station has reached without failing: that of its episodes before the latest.

    Parameters
    ----------
    readings_mm
        (time, axis), raw, with NaN in gaps.
    step_days
        The time from one row to the next.

    Returns
    -------
    float
        In mm/day; 0 if it has had no such episode.
    """
    return float(follow_acceleration(_record(readings_mm[None], step_days)).survived_mm_per_day.max(initial=0))


def _record(readings_mm: np.ndarray, step_days: float) -> CleanRecord:
    count, length, axes = readings_mm.shape
    times = np.datetime64(0, "us") + np.arange(length) * (step_days * DAY.astype("timedelta64[us]"))
    columns = pd.MultiIndex.from_product([range(count), range(axes)])
    table = pd.DataFrame(readings_mm.swapaxes(0, 1).reshape(length, -1), times, columns)
    return build_record(Readings.from_grid(table), step_days)[0]


def _episodes(record: CleanRecord, survived_mm_per_day: float) -> Episodes:
    """The episodes of acceleration in a batch of windows.

    A station that ends with a failure window is judged again, in the light of what it has survived.
    """
    found, ladder = follow_acceleration(record), empty_ladder(record)
    np.maximum(found.survived_mm_per_day, survived_mm_per_day, out=found.survived_mm_per_day)
    for station in np.flatnonzero(np.diff(record.bounds)).tolist() if survived_mm_per_day else ():
        if found.days_left[1, record.bounds[station + 1] - 1] > 0:
            found.days_left[:, record.bounds[station] : record.bounds[station + 1]] = np.nan
            find_failure_windows(ladder, fill_ladder(ladder, record, station), record, station, found)
    return found
