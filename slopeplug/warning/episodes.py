"""Episodes of acceleration and their failure windows, for a batch of stations."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.warning.failure import NO_ONSET, find_failure_windows
from slopeplug.warning.ladder import Ladder, empty_ladder, fill_ladder
from slopeplug.warning.onset import find_episodes
from slopeplug.warning.record import Record


class Episodes(NamedTuple):
    """What stands at each reading of a record."""

    onset: np.ndarray
    """The row at which the current acceleration began, or -1."""
    easing: np.ndarray
    """Whether its speed is past its peak."""
    days_left: np.ndarray
    """(3, reading): the time to the earliest, likeliest and latest failure, or NaN."""
    withheld: np.ndarray
    """The position in `WITHHELD` of the reason that there is no window."""


def follow_acceleration(record: Record) -> Episodes:
    """The onset and the failure window at each reading, from that reading and earlier ones."""
    length = len(record.days)
    episodes = Episodes(
        np.full(length, -1), np.zeros(length, bool), np.full((3, length), np.nan), np.full(length, NO_ONSET, np.int8)
    )
    _follow_stations(record, empty_ladder(record), episodes)
    return episodes


@compiled()
def _follow_stations(record: Record, ladder: Ladder, episodes: Episodes) -> None:
    survived = np.zeros(len(record.days))
    for station in range(len(record.bounds) - 1):
        rungs = fill_ladder(ladder, record, station)
        find_episodes(ladder, rungs, record, station, episodes.onset, episodes.easing, survived)
        found = (episodes.onset, episodes.easing, survived)
        find_failure_windows(ladder, rungs, record, station, found, episodes.days_left, episodes.withheld)
