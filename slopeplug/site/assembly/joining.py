"""Joining tracks into one set of arrays, with the stations in order of name."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import chain

import numpy as np

from slopeplug.site.assembly.tracks import Track
from slopeplug.site.columns import spans
from slopeplug.site.measurements import GridReadings
from slopeplug.site.readings import READINGS_A_BLOCK

NUMBER = re.compile(r"\d+")
USUALLY = {"known": "times", "raw_mm": "mm", "grid_mm": "mm", "grid_known": "known"}
"""The arrays that are often the same as another, and are then held once."""


def name_order(names: Sequence[str]) -> np.ndarray:
    """The positions of the names in the order of stations.

    >>> name_order(["P10", "p2", "A"]).tolist()
    [2, 1, 0]
    """
    keys = [(NUMBER.sub(lambda digits: digits[0].zfill(20), name.casefold()), name) for name in names]
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), np.int64)


def join_tracks(tracks: Sequence[Track]) -> GridReadings:
    names = list(chain.from_iterable(track.stations for track in tracks))
    order = name_order(names)
    owners = np.repeat(np.arange(len(tracks)), [len(track.stations) for track in tracks])
    counts = np.concatenate([np.isfinite(t.raw_mm).sum(axis=0) if t.points else [len(t.times)] for t in tracks])
    bounds, numbers = np.append(0, counts[order].cumsum()), order.argsort()

    total, width = bounds[-1], max(len(track.components) for track in tracks)
    furthest_row = max(np.abs(track.rows).max(initial=0) for track in tracks)
    arrays = {
        "times": np.empty(total, "datetime64[us]"),
        "mm": np.full((total, width), np.nan),
        "rows": np.empty(total, np.int32 if furthest_row < 2**30 else np.int64),
    }
    for name, usual in USUALLY.items():
        pairs = ((own, _array(track, usual)) for track in tracks if (own := getattr(track, name)) is not None)
        if not all(own is other or (own == other).all() for own, other in pairs):
            arrays[name] = arrays.get(usual, arrays["times"]).copy()
    if any(track.unreferenced is not None for track in tracks):
        arrays["unreferenced"] = np.zeros(total, bool)
    for track, own in zip(tracks, np.split(numbers, np.flatnonzero(np.diff(owners)) + 1), strict=True):
        (_copy_points if track.points else _copy_station)(track, own, bounds, arrays)
    for name, usual in USUALLY.items():
        arrays.setdefault(name, arrays[usual])
    in_order = [tracks[owner] for owner in owners[order].tolist()]
    return GridReadings(
        stations=tuple(map(names.__getitem__, order.tolist())),
        components=tuple(track.components for track in in_order),
        aggregates=tuple(track.source.aggregate for track in in_order),
        bounds=bounds,
        grid_rows=arrays.pop("rows"),
        unreferenced=arrays.pop("unreferenced") if "unreferenced" in arrays else np.zeros(total, bool),
        **arrays,
    )


def _array(track: Track, name: str) -> np.ndarray:
    if (array := getattr(track, name)) is not None:
        return array
    return _array(track, USUALLY[name]) if name in USUALLY else np.zeros(len(track.times), bool)


def _copy_station(track: Track, numbers: np.ndarray, bounds: np.ndarray, arrays: dict[str, np.ndarray]) -> None:
    rows = slice(bounds[numbers[0]], bounds[numbers[0] + 1])
    for name, array in arrays.items():
        array[(rows, slice(len(track.components)))[: array.ndim]] = _array(track, name)


def _copy_points(track: Track, numbers: np.ndarray, bounds: np.ndarray, arrays: dict[str, np.ndarray]) -> None:
    at_once = READINGS_A_BLOCK // max(len(track.times), 1) + 1
    for first in range(0, len(numbers), at_once):
        block = slice(first, first + at_once)
        read, rows = np.isfinite(track.raw_mm[:, block].T), spans(bounds, numbers[block])[0]
        for name, array in arrays.items():
            if array.ndim == 2:
                array[rows, 0] = _array(track, name)[:, block].T[read]
            else:
                array[rows] = np.broadcast_to(_array(track, name), read.shape)[read]
