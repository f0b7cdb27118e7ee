"""Episodes of acceleration and their failure windows, for a batch of stations."""

from __future__ import annotations

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.warning.episodes import Episodes, find_episodes
from slopeplug.warning.failure import NO_ONSET, find_failure_windows
from slopeplug.warning.ladder import Ladder, empty_ladder, fill_ladder
from slopeplug.warning.record import Record


def follow_acceleration(record: Record) -> Episodes:
    """The onset and the failure window at each reading, from that reading and earlier ones."""
    length = len(record.days)
    found = Episodes(
        onset=np.full(length, -1),
        fitted_from=np.full(length, -1),
        easing=np.zeros(length, bool),
        survived_mm_per_day=np.zeros(length),
        days_left=np.full((3, length), np.nan),
        withheld=np.full(length, NO_ONSET, np.int8),
    )
    _follow_stations(record, empty_ladder(record), found)
    return found


@compiled()
def _follow_stations(record: Record, ladder: Ladder, found: Episodes) -> None:
    for station in range(len(record.bounds) - 1):
        rungs = fill_ladder(ladder, record, station)
        find_episodes(ladder, rungs, record, station, found)
        find_failure_windows(ladder, rungs, record, station, found)
