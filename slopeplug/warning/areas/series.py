"""An area's displacement as one series: the mean of its core, less that of the stable ground around it."""

from __future__ import annotations

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.site.readings import Readings
from slopeplug.warning.areas.joining import Areas, Network, nearest

MOST_AVERAGED = 64
GROUND_STATIONS = 32
OUTLIER_DEVIATIONS = 9.0
"""An increment this many median deviations from the others', as from a phase-unwrapping error, is left out."""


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
        For each of them, whether it is healthy now. Only those serve as stable ground.

    Returns
    -------
    The series, and the position among the site's stations of the one that each is named after.
    """
    count = areas.label.max() + 1
    core = np.flatnonzero(areas.core)
    core = core[np.lexsort((-areas.score[core], areas.label[core]))]
    edges = np.searchsorted(areas.label[core], np.arange(count + 1))
    anchors = network.numbers[core[edges[:-1]]]
    # An even sample of a large core, in the site's order: choosing by score would choose the noise too.
    core = core[np.lexsort((core, areas.label[core]))]
    sizes, label = np.diff(edges), areas.label[core]
    core = core[(np.arange(len(core)) - edges[label]) % -(-sizes // MOST_AVERAGED)[label] == 0]
    label = areas.label[core]
    edges = np.searchsorted(label, np.arange(count + 1))

    still = np.flatnonzero(areas.still & sound)
    ground, ground_edges = still[:0], np.zeros(count + 1, np.int64)
    if count and network.is_field and len(still) >= GROUND_STATIONS:
        near = still[nearest(network.places_m[still], network.places_m[core], GROUND_STATIONS)]
        wanted = np.arange(GROUND_STATIONS) < -(-4 * GROUND_STATIONS // np.diff(edges))[label, None]
        owner, ground = np.divmod(np.unique((label[:, None] * len(areas.label) + near)[wanted]), len(areas.label))
        ground_edges = np.searchsorted(owner, np.arange(count + 1))

    starts = readings.bounds[network.numbers].astype(np.int64)
    spans = np.column_stack([starts, np.maximum(last_rows + 1, starts)])
    times = readings.times.astype("datetime64[us]", copy=False).view(np.int64)
    bounds, rows = _epochs(times, spans[core], edges)
    mm = np.full((len(rows), network.axes), np.nan)
    for axis in range(network.axes):
        mm[:, axis] = _mean_path(times, readings.mm, axis, spans[core], edges, bounds, rows)
        mm[:, axis] -= _mean_path(times, readings.mm, axis, spans[ground], ground_edges, bounds, rows)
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


@compiled()
def _epochs(times: np.ndarray, spans: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bounds and rows of each area's times: those of its most read station, and then of the one read last."""
    pieces, bounds = np.zeros((len(edges) - 1, 4), np.int64), np.zeros(len(edges), np.int64)
    for area in range(len(pieces)):
        start = stop = later = last = 0
        for low, high in spans[edges[area] : edges[area + 1]]:
            if high - low > stop - start:
                start, stop = low, high
            if high > low and (not last or times[high - 1] > times[last - 1]):
                later, last = low, high
        if last:
            later += np.searchsorted(times[later:last], times[stop - 1], side="right")
        pieces[area, 0], pieces[area, 1], pieces[area, 2], pieces[area, 3] = start, stop, later, last
        bounds[area + 1] = bounds[area] + stop - start + last - later
    rows = np.empty(bounds[-1], np.int64)
    for area in range(len(pieces)):
        start, stop, later, _ = pieces[area]
        for at in range(bounds[area + 1] - bounds[area]):
            rows[bounds[area] + at] = start + at if at < stop - start else later + at - (stop - start)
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
        epochs, own = rows[bounds[area] : bounds[area + 1]], spans[edges[area] : edges[area + 1]]
        values, increments = np.full((len(epochs), len(own)), np.nan), np.empty(len(own))
        for station, (start, stop) in enumerate(own):
            _interpolate(times, mm[:, axis], start, stop, epochs, values[:, station])
        for at in range(1, len(epochs)):
            count = 0
            for station in range(len(own)):
                increments[count] = values[at, station] - values[at - 1, station]
                count += np.isfinite(increments[count])
            path[bounds[area] + at] = path[bounds[area] + at - 1] + _mean_without_outliers(increments[:count])
    return path


@compiled()
def _interpolate(times: np.ndarray, mm: np.ndarray, start: int, stop: int, epochs: np.ndarray, out: np.ndarray) -> None:
    """One station's value at the times of the rows `epochs`, as far as these lie within its record."""
    before, after = -1, start
    for at, row in enumerate(epochs):
        while after < stop and (times[after] < times[row] or np.isnan(mm[after])):
            before, after = before if np.isnan(mm[after]) else after, after + 1
        if after < stop and times[after] == times[row]:
            out[at] = mm[after]
        elif after < stop and before >= 0:
            share = (times[row] - times[before]) / (times[after] - times[before])
            out[at] = mm[before] + share * (mm[after] - mm[before])


@compiled()
def _mean_without_outliers(values: np.ndarray) -> float:
    if len(values) < 5:
        return values.mean() if len(values) else 0.0
    deviations = np.abs(values - np.sort(values)[len(values) // 2])
    limit, total, count = OUTLIER_DEVIATIONS * np.sort(deviations)[len(values) // 2], 0.0, 0
    for at, value in enumerate(values):
        if deviations[at] <= limit or not limit:
            total, count = total + value, count + 1
    return total / count
