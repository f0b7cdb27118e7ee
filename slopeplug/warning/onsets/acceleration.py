"""Episodes of acceleration and their failure windows, for a batch of stations."""

from __future__ import annotations

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.warning.onsets.episodes import Episodes, find_episodes
from slopeplug.warning.onsets.failure import NO_ONSET, find_failure_windows
from slopeplug.warning.onsets.ladder import Ladder, empty_ladder, fill_ladder
from slopeplug.warning.readings.record import CleanRecord


def follow_acceleration(record: CleanRecord, followed: np.ndarray | None = None) -> Episodes:
    """The onset and the failure window at each reading, from that reading and earlier ones.

    `followed` marks the stations to follow, by default all. The others never have an onset.
    """
    length = len(record.days)
    found = Episodes(
        onset=np.full(length, -1),
        fitted_from=np.full(length, -1),
        easing=np.zeros(length, bool),
        faint=np.zeros(length, bool),
        survived_mm_per_day=np.zeros(length),
        days_left=np.full((3, length), np.nan),
        withheld=np.full(length, NO_ONSET, np.int8),
    )
    stations = np.arange(len(record.bounds) - 1) if followed is None else np.flatnonzero(followed)
    _follow_stations(record, stations, empty_ladder(record), found)
    return found


@compiled()
def _follow_stations(record: CleanRecord, stations: np.ndarray, ladder: Ladder, found: Episodes) -> None:
    for station in stations:
        rungs = fill_ladder(ladder, record, station)
        find_episodes(ladder, rungs, record, station, found)
        find_failure_windows(ladder, rungs, record, station, found)
