"""An area's displacement as one series: the mean of its core, less that of ground that shares its errors."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.site.readings import Readings
from slopeplug.warning.areas.joining import Areas
from slopeplug.warning.areas.networks import Network, nearest
from slopeplug.warning.readings.record import DAY

YEAR_DAYS = 365.25
MOST_AVERAGED = 64
FEWEST_GROUND, MOST_GROUND = 8, 128
NEAREST_GROUND = 32
"""No point of a core takes more stations as its ground."""
FEWEST_FOR_OUTLIERS = 5
USUAL_DEVIATIONS, OUTLIER_DEVIATIONS = 2.0, 9.0
"""An increment this many mean deviations from the usual ones, as from a phase-unwrapping error, is left out."""


def area_readings(
    readings: Readings, network: Network, areas: Areas, last_rows: np.ndarray, sound: np.ndarray
) -> tuple[Readings, np.ndarray]:
    """A series for each area, named after the station of its core that moves most surely.

    Parameters
    ----------
    readings
        Those of the whole site.
    last_rows
        For each station of the network, the row of its newest reading that is known and usable; or -1.
    sound
        For each of them, whether it is healthy now. Only those serve as ground.

    Returns
    -------
    The series, and the position among the site's stations of the one that each is named after.
    """
    count = areas.label.max() + 1
    core = np.flatnonzero(areas.core)
    core = core[np.lexsort((-areas.score[core], areas.label[core]))]
    edges = np.searchsorted(areas.label[core], np.arange(count + 1))
    anchors = network.numbers[core[edges[:-1]]]
    # A sample in the site's order, since choosing by score would choose the noise too.
    core, edges = _sampled(areas.core, areas.label, count, MOST_AVERAGED)
    steady, steady_edges = _sampled(areas.steady & sound, areas.label, count, MOST_GROUND)
    on_still = core[np.diff(steady_edges)[areas.label[core]] == 0]
    ground, ground_edges = _nearest_ground(network, areas, on_still, np.flatnonzero(areas.still & sound))

    starts = readings.bounds[network.numbers].astype(np.int64)
    spans = np.column_stack([starts, np.maximum(last_rows + 1, starts)])
    times = readings.times.astype("datetime64[us]", copy=False).view(np.int64)
    bounds, rows = _epochs(times, spans[core], edges)
    mm = np.full((len(rows), network.axes), np.nan)
    for axis in range(network.axes):
        mm[:, axis] = _mean_path(times, readings.mm, axis, spans[core], edges, bounds, rows)
        mm[:, axis] -= _mean_path(times, readings.mm, axis, spans[ground], ground_edges, bounds, rows)
        if len(steady):
            path = _mean_path(times, readings.mm, axis, spans[steady], steady_edges, bounds, rows)
            mm[:, axis] -= _less_creep(path, readings.times[rows], bounds)
    series = Readings(
        stations=tuple(readings.stations[number] for number in anchors),
        components=tuple(readings.components[number] for number in anchors),
        bounds=bounds,
        times=readings.times[rows],
        known=readings.known[rows],
        mm=mm,
        raw_mm=mm,
        unreferenced=readings.unreferenced[rows],
    )
    return series, anchors


def _sampled(marked: np.ndarray, label: np.ndarray, count: int, most: int) -> tuple[np.ndarray, np.ndarray]:
    """An even sample of each area's marked stations, one area after another; and where each area's start."""
    stations = np.flatnonzero(marked)
    stations = stations[np.argsort(label[stations], kind="stable")]
    owner = label[stations]
    edges = np.searchsorted(owner, np.arange(count + 1))
    stride = np.ceil(np.diff(edges) / most).astype(int)
    stations = stations[(np.arange(len(stations)) - edges[owner]) % stride[owner] == 0]
    return stations, np.searchsorted(label[stations], np.arange(count + 1))


def _nearest_ground(
    network: Network, areas: Areas, core: np.ndarray, still: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The `still` stations nearest to each area's `core`, one area after another; and where each area's start."""
    count, stations, owner = areas.label.max() + 1, len(areas.label), areas.label[core]
    if not (len(core) and network.is_field and len(still) >= FEWEST_GROUND):
        return still[:0], np.zeros(count + 1, np.int64)
    near = still[nearest(network.places_m[still], network.places_m[core], min(NEAREST_GROUND, len(still)))]
    wanted = np.arange(near.shape[1]) < np.ceil(MOST_GROUND / np.bincount(owner)[owner])[:, None]
    owner, ground = np.divmod(np.unique((owner[:, None] * stations + near)[wanted]), stations)
    return ground, np.searchsorted(owner, np.arange(count + 1))


def _less_creep(path: np.ndarray, times: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Each area's path less its usual pace: the errors of ground that creeps, without the creep.

    The pace is the median over a year, which the seasons do not change, or else over half of the record.
    """
    errors = path.copy()
    for start, stop in pairwise(bounds):
        if stop - start > 1:
            days, mm = (times[start:stop] - times[start]) / DAY, path[start:stop]
            span_days = YEAR_DAYS if days[-1] > YEAR_DAYS else days[-1] / 2
            moved_mm = mm - np.interp(days - span_days, days, mm)
            errors[start:stop] -= np.median(moved_mm[days >= span_days]) / span_days * days
    return errors


@compiled()
def _epochs(times: np.ndarray, spans: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bounds and rows of each area's times: those of its most read station, and then of the one read last."""
    bounds, runs = np.zeros(len(edges), np.int64), np.zeros((len(edges) - 1, 4), np.int64)
    for area in range(len(runs)):
        start = stop = newest_start = newest_stop = 0
        for low, high in spans[edges[area] : edges[area + 1]]:
            if high - low > stop - start:
                start, stop = low, high
            if high > low and (not newest_stop or times[high - 1] > times[newest_stop - 1]):
                newest_start, newest_stop = low, high
        if newest_stop:
            newest_start += np.searchsorted(times[newest_start:newest_stop], times[stop - 1], side="right")
        runs[area, 0], runs[area, 1], runs[area, 2], runs[area, 3] = start, stop, newest_start, newest_stop
        bounds[area + 1] = bounds[area] + stop - start + newest_stop - newest_start
    rows = np.empty(bounds[-1], np.int64)
    for area in range(len(runs)):
        start, stop, newest_start, _ = runs[area]
        for at in range(bounds[area + 1] - bounds[area]):
            rows[bounds[area] + at] = start + at if at < stop - start else newest_start + at - (stop - start)
    return bounds, rows


@compiled()
def _mean_path(
    times: np.ndarray,
    mm: np.ndarray,
    axis: int,
    spans: np.ndarray,
    edges: np.ndarray,
    bounds: np.ndarray,
    rows: np.ndarray,
) -> np.ndarray:
    """The running sum of the stations' mean increment, so that one which starts or stops makes no step."""
    path = np.zeros(len(rows))
    for area in range(len(edges) - 1):
        epochs, own = times[rows[bounds[area] : bounds[area + 1]]], spans[edges[area] : edges[area + 1]]
        if len(epochs) and len(own):
            values = np.full((len(own), len(epochs)), np.nan)
            for station, (start, stop) in enumerate(own):
                _interpolate(times[start:stop], mm[start:stop, axis], epochs, values[station])
                for at in range(len(epochs) - 1):
                    values[station, at] = values[station, at + 1] - values[station, at]
                values[station, -1] = np.nan
            increments = _means_without_outliers(values)
            for at in range(len(epochs) - 1):
                path[bounds[area] + at + 1] = path[bounds[area] + at] + increments[at]
    return path


@compiled()
def _interpolate(times: np.ndarray, mm: np.ndarray, epochs: np.ndarray, out: np.ndarray) -> None:
    """One station's value at each of the `epochs` that lies within its record."""
    before, at = -1, 0
    for after in range(len(times)):
        if np.isnan(mm[after]):
            continue
        while at < len(epochs) and epochs[at] <= times[after]:
            if epochs[at] == times[after]:
                out[at] = mm[after]
            elif before >= 0:
                share = (epochs[at] - times[before]) / (times[after] - times[before])
                out[at] = mm[before] + share * (mm[after] - mm[before])
            at += 1
        before = after


@compiled()
def _means_without_outliers(values: np.ndarray) -> np.ndarray:
    """The mean over the stations of (station, epoch) values, without NaN and outliers; 0 where there is no value.

    The usual values are those within `USUAL_DEVIATIONS` of the plain mean, and their scatter says what an outlier is.
    A median would serve too, but a replay takes this mean at every epoch for every row, and sorting is slow.
    """
    mean, limit = np.zeros(values.shape[1]), np.full(values.shape[1], np.inf)
    for deviations in (USUAL_DEVIATIONS, OUTLIER_DEVIATIONS, 0.0):
        centre, total, count, scatter = mean.copy(), np.zeros_like(mean), np.zeros_like(mean), np.zeros_like(mean)
        for row in values:
            for at in range(len(mean)):
                kept = abs(row[at] - centre[at]) <= limit[at]
                total[at], count[at] = total[at] + (row[at] if kept else 0.0), count[at] + (1.0 if kept else 0.0)
        for at in range(len(mean)):
            mean[at] = total[at] / count[at] if count[at] else centre[at]
        if not deviations or len(values) < FEWEST_FOR_OUTLIERS:
            break
        for row in values:
            for at in range(len(mean)):
                scatter[at] += abs(row[at] - mean[at]) if abs(row[at] - centre[at]) <= limit[at] else 0.0
        for at in range(len(mean)):
            limit[at] = deviations * scatter[at] / count[at] if scatter[at] else np.inf
    return mean
