"""Which one-axis stations are radar or InSAR points, and which are instruments such as extensometers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from slopeplug.site.assembly.series import Piece, Points
from slopeplug.site.parsing.headings import ONE_AXIS

REVISIT_DAYS = (4, 6, 8, 11, 12, 16, 24, 35, 46)
"""Of radar satellites. 14 days is left out, since surveys by hand are made fortnightly too."""
SHORTEST_SURVEY_DAYS = 7
FEWEST_BY_SIGNS = (500, 20, 9)
"""How many stations a file needs to hold points, if it shows none, one or both of the signs of a radar."""


def are_points(count: int, times: np.ndarray, by_epoch: bool = False) -> bool:
    """Whether `count` one-axis stations that are read at these times are radar or InSAR points.

    One sign is that the usual interval is a satellite's revisit time. The other is the layout `by_epoch`, with a row
    a point, unless the intervals are those of a survey by hand.

    >>> times = np.datetime64("2020-01-01") + np.arange(30) * np.timedelta64(12, "D")
    >>> are_points(97, times), are_points(97, times[::5]), are_points(6, times, by_epoch=True)
    (True, False, False)
    """
    intervals_days = np.diff(np.unique(times)) / np.timedelta64(1, "D")
    days, counts = np.unique(intervals_days.round(), return_counts=True)
    usual_days = days[counts.argmax()] if len(days) else 0
    satellite = usual_days in REVISIT_DAYS
    radar_table = by_epoch and (satellite or usual_days < SHORTEST_SURVEY_DAYS)
    return count >= FEWEST_BY_SIGNS[int(satellite) + int(radar_table)]


def points_among(stations: Sequence[str], pieces: Sequence[Piece]) -> tuple[str, ...]:
    """The stations that are points, judged file by file."""
    points: set[str] = set()
    by_file = defaultdict(list)
    for piece in pieces:
        if isinstance(piece, Points):
            if are_points(len(piece.names), piece.times, by_epoch=True):
                points.update(piece.names.tolist())
        elif piece.axes == ONE_AXIS:
            by_file[piece.file].append(piece)
    for own in by_file.values():
        names = {piece.station for piece in own}
        if len(names) >= min(FEWEST_BY_SIGNS) and are_points(len(names), max((each.times for each in own), key=len)):
            points |= names
    return tuple(name for name in stations if name in points)
