"""From the pieces that hold points to their tracks: one for each that the site file names, one for the rest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from slopeplug.site import limits
from slopeplug.site.assembly.grid import Grid
from slopeplug.site.assembly.series import Piece, Points
from slopeplug.site.assembly.tracks import Track
from slopeplug.site.faults import LoadLog
from slopeplug.site.parsing.headings import ONE_AXIS, tidy
from slopeplug.site.settings import Settings

SAME_POINT_M = 100.0
FEWEST_TURNS = 6
"""Two files are of different tracks once their epochs have taken turns this often."""


def merge_points(pieces: Sequence[Piece], log: LoadLog) -> tuple[Points | None, list[Piece]]:
    """All the points that have a reading as one piece, and the pieces of other stations.

    A station that has a point's name is that point.
    """
    tables = [piece for piece in pieces if isinstance(piece, Points)]
    others = [piece for piece in pieces if not isinstance(piece, Points)]
    if not tables:
        return None, others
    names = tables[0].names.append([table.names for table in tables[1:]]).unique()
    shared = names.get_indexer(pd.Index([piece.station for piece in others], dtype=str)) >= 0
    for piece in (piece for piece, is_point in zip(others, shared, strict=True) if is_point):
        if piece.axes == ONE_AXIS:
            tables.append(Points(**{**vars(piece), "names": pd.Index([piece.station])}))
        else:
            log.fault(f"{piece.station} in {piece.file} has the name of a point. Rename it.", since=piece.known.min())
    points = tables[0]
    if len(tables) > 1 or len(names) < len(points.names) or (np.diff(points.times) <= np.timedelta64(0)).any():
        points = _merged(tables, names, log)
    read = np.isfinite(points.values).any(axis=0)
    if unread := int((~read & (points.names != "")).sum()):
        log.notes.append(f"{unread:,} points have no reading, and were left out.")
    return points.only(read), [piece for piece, is_point in zip(others, shared, strict=True) if not is_point]


def _merged(tables: list[Points], names: pd.Index, log: LoadLog) -> Points:
    """Readings that repeat one another count once; the last table's `repeats` decides for those that differ."""
    times, number = np.unique(np.concatenate([table.times for table in tables]), return_inverse=True)
    limits.check_points(len(names), len(times), tables[-1].file)
    known = times.copy()
    np.maximum.at(known, number, np.concatenate([table.known for table in tables]))
    values, repeats = np.full((len(times), len(names)), np.nan), tables[-1].repeats
    counts = np.zeros(values.shape, np.uint16) if repeats == "mean" else None
    places = _merged_places(tables, log)
    _set_other_tracks_aside(tables, log)
    for table in tables:
        columns, rows = names.get_indexer(table.names), times.searchsorted(table.times)
        turns = pd.Series(columns).groupby(columns).cumcount().to_numpy()
        differing, first = np.zeros(len(names), bool), None
        for own in (np.flatnonzero(turns == turn) for turn in np.unique(turns[table.names != ""])):
            at = columns[own]
            for row, given in zip(rows, table.values, strict=True):
                old, new = values[row, at], given[own]
                differ = np.abs(new - old) > 1e-9
                if counts is not None:
                    counts[row, at] += np.isfinite(new)
                    new = np.where(differ, old + (new - old) / np.maximum(counts[row, at], 1), new)
                elif repeats == "refuse" and differ.any():
                    differing[at[differ]] = True
                    first = row if first is None else first
                    new = np.where(differ, old, new)
                values[row, at] = np.where(np.isnan(new), old, new)
        if first is not None:
            log.fault(
                f"{table.file} gives other readings than an earlier row or file for {differing.sum():,} points, such "
                f"as {names[differing][0]}, from {pd.Timestamp(times[first])} on. If they are other points, set their "
                'names apart with a source of their own that has station = "PREFIX". If it replaces the earlier, give '
                'the source repeats = "last".',
                names[differing],
                since=known[first],
            )
    lines = np.zeros(len(times), np.int64)
    return replace(tables[0], times=times, known=known, values=values, lines=lines, names=names, places=places)


def _merged_places(tables: list[Points], log: LoadLog) -> pd.DataFrame | None:
    """The first place of each name. A later row far from there is another point, and loses its readings."""
    places = None
    for at, table in enumerate(tables):
        if table.places is None:
            continue
        places = pd.concat([places, table.places])
        places = places[~places.index.duplicated()]
        apart_m = np.linalg.norm((places.loc[table.names] - table.places.to_numpy())[["x", "y", "z"]], axis=1)
        if (far := (apart_m > SAME_POINT_M) & (table.names != "")).any():
            log.fault(
                f"{table.file} gives the names of earlier points, such as {table.names[far][0]}, to {far.sum():,} "
                "points at other places. Name another station_column, or give each file a source of its own with "
                'station = "PREFIX".',
                hides_stations=True,
                since=table.known.min(),
            )
            tables[at] = table.only(~far)
    return places


def _set_other_tracks_aside(tables: list[Points], log: LoadLog) -> None:
    """Files that share names and whose epochs take turns are of two lines of sight, which make no one series.

    The later file's points lose their readings.
    """
    starts, ends = (np.array([table.times[edge] for table in tables]) for edge in (0, -1))
    lasting = np.array([len(table.times) > FEWEST_TURNS // 2 for table in tables])
    for at in np.flatnonzero(lasting):
        table, overlapping = tables[at], lasting & (starts < ends[at]) & (ends > starts[at])
        for earlier in (tables[number] for number in np.flatnonzero(overlapping[:at])):
            apart = np.setxor1d(earlier.times, table.times)
            turns = np.diff(np.isin(apart, table.times)).sum()
            if turns < max(FEWEST_TURNS, len(np.intersect1d(earlier.times, table.times))):
                continue
            if (shared := table.names.isin(earlier.names) & (table.names != "")).any():
                log.fault(
                    f"{table.file} and {earlier.file} give {shared.sum():,} points the same names, such as "
                    f"{table.names[shared][0]}, at epochs that take turns, as an ascending and a descending track do. "
                    'Give each file a source of its own with station = "PREFIX". If they share one line of sight and '
                    "one zero, join them in one table.",
                    hides_stations=True,
                    since=table.known.min(),
                )
                tables[at] = table.only(~shared)
                break


def point_tracks(points: Points | None, settings: Settings, grid: Grid) -> list[list[Track]]:
    """A track of its own for each point that has a correction of its own, and one for all the others."""
    if points is None:
        return []
    named = [tidy(name) for name in (*settings.reference, *(s for event in settings.events for s in event.station))]
    every = points.source.resets or any(e.kind in ("offset", "reset") and not e.station for e in settings.events)
    apart = points.names.isin(named) | bool(every)
    rest = points.only(~apart)
    whole = Track(
        station=rest.station,
        points=tuple(rest.names.tolist()),
        is_point=True,
        components=ONE_AXIS,
        source=points.source,
        times=points.times,
        known=np.maximum.accumulate(points.known),
        rows=grid.assign(points.times, points.known),
        mm=rest.values,
        raw_mm=rest.values,
        zone=points.zone,
        dated=bool(points.dated[0]),
    )
    tracks = [whole] if whole.points else []
    for name, values in zip(points.names[apart], points.values[:, apart].T[:, :, None], strict=True):
        tracks.append(replace(whole, station=name, points=(), mm=values, raw_mm=values).part(np.isfinite(values[:, 0])))
    return [[track] for track in tracks]
