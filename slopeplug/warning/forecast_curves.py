"""The failure windows of a site as curves that a forecast can follow, so that the two agree."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from slopeplug.forecasting.failing import LIKELIEST, FailureCurves
from slopeplug.site.site import Site
from slopeplug.warning.levels.history import FAILURE, History
from slopeplug.warning.levels.timeline import Timeline
from slopeplug.warning.readings.record import DAY, step_days

if TYPE_CHECKING:
    from slopeplug.warning.status.site import SiteStatus

NARROW_WINDOW = 5.3
"""A window is narrow if its latest time is at most this many times as far off as its earliest."""
FEWEST_FITTED = 6
FITTED_SPANS = 2.0
"""The velocity is fitted to the readings of this many times the time left."""

_of_fields: WeakKeyDictionary[Site, tuple[np.ndarray, FailureCurves]] = WeakKeyDictionary()
"""The latest answer for each site with a point field. All its points are judged at once, even if one is asked for."""


def failure_curves(
    site: Site, origins: np.ndarray, stations: Sequence[str] | None = None, status: SiteStatus | None = None
) -> FailureCurves:
    """Fukuzono's curves towards the failure windows that stood as some grid rows closed.

    The windows are those of `replay`, so each rests on all the readings and logged events that were known by then. A
    model follows them if its `find_failures` is this function.

    Parameters
    ----------
    site
        The site.
    origins
        Rising row numbers of its grid.
    stations
        Those whose curves are needed; by default, all. Others may be given too.
    status
        What `assess` made of this site, or of one that it was selected from. It only saves time.

    Returns
    -------
    FailureCurves
        For each origin and column with a window, the steps left and the velocity in mm a step.

    Examples
    --------
    >>> from slopeplug import simulate_site
    >>> site = simulate_site(seed=0, stations=3, failure=True)
    >>> failure_curves(site, np.array([len(site.times) - 1])).columns[:3].tolist()
    ['SIM01/north', 'SIM01/east', 'SIM01/up']
    """
    instants = site.row_ends[origins].to_numpy("datetime64[us]")
    if status and status.site.displacement is site.displacement and origins[0] == len(site.times) - 1:
        table = status.table[status.table["number"] >= 0].sort_values("number")
        windows = {name: table[name].to_numpy()[:, None] for name in ("onset", *FAILURE)}
        return _fitted(status.timeline, origins, instants, windows)

    timeline = Timeline(site)
    if timeline.points.any():
        if site not in _of_fields or not np.array_equal(_of_fields[site][0], origins):
            _of_fields[site] = origins.copy(), _replayed(timeline, origins, instants)
        return _of_fields[site][1]
    wanted = timeline.names if stations is None else timeline.names.intersection(stations)
    if status:
        lately = status.table["failure_estimate"].notna() | (status.table["last_failure_window"] >= instants[0])
        wanted = wanted.intersection(status.table["station"][lately])
    if wanted.empty:
        return FailureCurves.joined([])
    return _replayed(
        timeline if len(wanted) == len(timeline.names) else Timeline(site.select(wanted)), origins, instants
    )


def _replayed(timeline: Timeline, origins: np.ndarray, instants: np.ndarray) -> FailureCurves:
    return _fitted(timeline, origins, instants, timeline.at(instants, ["onset"]).columns)


def _fitted(
    timeline: Timeline, origins: np.ndarray, instants: np.ndarray, windows: Mapping[str, np.ndarray]
) -> FailureCurves:
    """The curves of the windows whose onset and `FAILURE` times are given, each as (station, origin)."""
    site, parts = timeline.site, []
    standing = ~np.isnat(windows["failure_estimate"])
    origin_times, days = site.times[origins].to_numpy("datetime64[us]"), step_days(site)
    for numbers, history in timeline.histories(np.flatnonzero(standing.any(axis=1))):
        rows = history.rows_at(instants)
        for station, origin in np.argwhere(standing[numbers] & (rows >= 0)):
            number, row = numbers[station], rows[station, origin]
            onset, *failures = (windows[name][number, origin] for name in ("onset", *FAILURE))
            read_at = history.measures.times[row]
            left_days = _times_left((np.array(failures) - read_at) / DAY)
            mm_per_day = _velocities(history, station, row, (read_at - onset) / DAY, left_days)
            names = [f"{timeline.names[number]}/{axis}" for axis in timeline.readings.components[number]]
            count, age_days = len(names), max((origin_times[origin] - read_at) / DAY, 0.0)
            parts.append(
                FailureCurves(
                    origin_times=origin_times[origin].repeat(count),
                    columns=np.array(names, object),
                    age_steps=np.full(count, age_days / days),
                    steps_left=np.tile(left_days / days, (count, 1)),
                    mm_per_step=mm_per_day[:count] * days,
                )
            )
    return FailureCurves.joined(parts)


def _times_left(window_days: np.ndarray) -> np.ndarray:
    """The time that the median heads for, and then the window's earliest, likeliest and latest.

    The likeliest time of a wide window has come far too early on real records, so there the median heads for a later.
    """
    earliest, likeliest, latest = window_days = np.maximum(window_days, np.timedelta64(1, "s") / DAY)
    delay = np.clip((latest / earliest / NARROW_WINDOW) ** 2, 1, max(1, latest / likeliest))
    return np.append(likeliest * delay, window_days)


def _velocities(history: History, station: int, row: int, since_onset_days: float, left_days: np.ndarray) -> np.ndarray:
    """(axis, curve): the velocity in mm/day at a reading, of each curve as fitted to the readings up to it."""
    record = history.measures.record
    start, today = record.bounds[station], record.days[row]
    span_days = min(since_onset_days, FITTED_SPANS * left_days[LIKELIEST])
    first = start + np.searchsorted(record.days[start:row], today - span_days)
    rows = np.arange(max(start, min(first, row + 1 - FEWEST_FITTED)), row + 1)
    unproved = rows + record.spike_waits[:, rows] > row  # spikes that only a later reading shows
    moved_mm = record.mm[:, rows] + unproved * record.spike_mm[:, rows]
    shapes = -left_days * np.log1p((today - record.days[rows, None]) / left_days)
    shapes -= shapes.mean(axis=0)
    return moved_mm @ shapes / np.maximum((shapes**2).sum(axis=0), np.finfo(float).tiny)
