"""What the readings of a batch of stations show: speed, acceleration, onsets and slips, each worked out once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from slopeplug.signal.cycles import FIT_DAYS
from slopeplug.warning.batches import latest_rows, spread, take
from slopeplug.warning.motion import velocity
from slopeplug.warning.motion.displacement import CYCLE_GAP_DAYS
from slopeplug.warning.motion.slips import JUMP_SIGMAS, SPEED_MULTIPLE, find_slips
from slopeplug.warning.onsets.acceleration import follow_acceleration
from slopeplug.warning.onsets.episodes import Episodes
from slopeplug.warning.readings.health import EDGE_DAYS, LATE_INTERVALS
from slopeplug.warning.readings.record import CleanRecord
from slopeplug.warning.triggers.settings import WarningSettings

CREEP_SIGMAS = 4.0
DECAYED_SHARE = 0.5
LEAST_STANDING_DAYS = 1.0
FEWEST_FOR_ODD_START = 4


@dataclass(frozen=True, eq=False)
class Measures:
    """The speed, acceleration, onsets and slips of a batch of stations.

    Arrays have an entry for each reading of `record`, from that reading and earlier ones.
    """

    record: CleanRecord
    times: np.ndarray
    """When each reading was taken."""
    settings: WarningSettings
    offsets: Sequence[tuple[int, float]] = ()
    """Each offset that was estimated and taken out: the first reading after it, and its size in mm."""
    disturbances: Sequence[int] = ()
    """The first reading after each blast or excavation, in rising order."""
    followed: np.ndarray | None = None
    """The stations that have onsets of their own, if not all do."""
    _speeds: dict[float | None, velocity.Speed] = field(default_factory=dict)

    @cached_property
    def window_days(self) -> np.ndarray:
        """The window of the reported velocity."""
        usual = velocity.default_window_days(self.record.interval_days)
        return np.full_like(usual, self.settings.velocity_window_days or usual)

    @cached_property
    def standing_days(self) -> np.ndarray:
        """How long a slip or an estimated offset is reported."""
        return np.maximum(self.window_days, LEAST_STANDING_DAYS)

    def speed(self, window_days: float | None = None) -> velocity.Speed:
        """The speed over a window; by default the reported one."""
        if window_days is not None and (self.window_days == window_days).all():
            window_days = None
        if window_days not in self._speeds:
            self._speeds[window_days] = velocity.speed(self.record, window_days or self.window_days)
        return self._speeds[window_days]

    def sustained_mm_per_day(self, window_days: float) -> np.ndarray:
        """The speed, where it has not decayed since the last disturbance; 0 where it has, and NaN while it is too soon.

        It has decayed once it is under `DECAYED_SHARE` of that over the first window. That is judged from the second.
        """
        record, speed = self.record, self.speed(window_days).trusted()
        sustained = np.zeros(len(speed))
        for first, following in pairwise([*self.disturbances, len(speed)]):
            stop = min(following, record.bounds[np.searchsorted(record.bounds, first, side="right")])
            since_days, after = record.days[first:stop] - record.days[first] + EDGE_DAYS, speed[first:stop]
            confirmed = np.isfinite(after) & (record.unconfirmed[first:stop] == 0)
            initial = after[confirmed & (since_days >= window_days)][:1].sum()
            due = since_days >= 2 * window_days
            decayed = np.logical_or.accumulate(confirmed & due & (after < DECAYED_SHARE * initial))
            sustained[first:stop] = np.where(decayed, 0, np.where(due, after, np.nan))
        return sustained

    @cached_property
    def acceleration(self) -> velocity.Estimate:
        """Over twice the window of the reported velocity."""
        return velocity.acceleration(self.record, self.speed())

    @cached_property
    def episodes(self) -> Episodes:
        """The episodes of acceleration, with their failure windows."""
        return follow_acceleration(self.record._replace(doubtful=self.doubtful), self.followed)

    @cached_property
    def slips(self) -> tuple[np.ndarray, np.ndarray]:
        """The size in mm of the slips that stand, and the newest one's reading or -1."""
        return find_slips(self.record, self.speed().value, self.speed().error, self.standing_days)

    @cached_property
    def estimated_offsets(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of an estimated offset that stands: its size in mm or 0, its reading or -1, and if it spans an outage.

        Only those count that are far beyond the noise. The station's own speed is already allowed for in their size.
        """
        record, days = self.record, self.record.days
        size_mm, rows, unseen = np.zeros(len(days)), np.full(len(days), -1), np.zeros(len(days), bool)
        for row, mm in sorted(self.offsets):
            if mm > JUMP_SIGMAS * record.noise_mm[:, row - 1].max():
                own = days[row : record.bounds[np.searchsorted(record.bounds, row, side="right")]]
                standing = slice(row, row + np.searchsorted(own, days[row] + self.standing_days[row], side="right"))
                size_mm[standing], rows[standing] = mm, row
                unseen[standing] |= days[row] - days[row - 1] > LATE_INTERVALS * record.interval_days[row - 1]
        return size_mm, rows, unseen

    def lacks_cycle(self, rows: np.ndarray) -> np.ndarray:
        """Whether a station is read often enough to show a daily cycle, but is too new at these rows to know it."""
        often = take(self.record.interval_days, rows) <= CYCLE_GAP_DAYS
        return often & (take(self.record.days, rows) < FIT_DAYS + 1)

    def days_since_odd_start(self, rows: np.ndarray) -> np.ndarray:
        """At (station, instant) rows: the time since a first reading that stands apart from the next ones; else NaN.

        Nothing came before it, so it may be a spike, or a slip may have followed it.
        """
        record, odd = self.record, np.zeros(rows.shape, bool)
        first = np.where(rows >= record.bounds[:-1, None] + FEWEST_FOR_ODD_START, record.bounds[:-1, None], -1)
        for mm, noise_mm in zip(record.mm, record.noise_mm, strict=True):
            jump_mm, next_mm = (abs(take(mm[at + 1 :], first) - take(mm[at:], first)) for at in (0, 1))
            odd |= jump_mm > JUMP_SIGMAS * take(noise_mm, rows) + SPEED_MULTIPLE * next_mm
        return np.where(odd, take(record.days, rows), np.nan)

    @cached_property
    def doubtful(self) -> np.ndarray:
        """Whether a reading may understate the movement: by its health, or as an offset may have swallowed a slip."""
        return self.record.doubtful | self.estimated_offsets[2]

    @cached_property
    def creep_mm_per_day(self) -> np.ndarray:
        """v0: NaN until the declared span of steady creep is over, and where it is within noise of zero."""
        record = self.record
        if not self.settings.steady_creep:
            return np.full(len(record.days), np.nan)
        start, end = (moment.stamp for moment in self.settings.steady_creep)
        edges = pd.DatetimeIndex([start - pd.Timedelta(1, "us"), end]).to_numpy()
        before, last = latest_rows(record.bounds, self.times, edges).T
        last = last - take(record.unconfirmed, last, 0)  # a spike at the end would stay in v0 for good
        first = np.maximum(before + 1, record.bounds[:-1])
        span_days = np.where(last - first >= 2, take(record.days, last) - take(record.days, np.minimum(first, last)), 0)
        line = velocity.speed(record, spread(record.bounds, span_days))
        speed, error = take(line.value, last), take(line.error, last)
        creep = np.where((span_days > 0) & (speed > CREEP_SIGMAS * error), speed, np.nan)
        return np.where(self.times >= end.to_datetime64(), spread(record.bounds, creep), np.nan)
