"""Whether the onset of an area's series counts: it must be beyond chance, and beyond what the seasons do."""

from __future__ import annotations

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.signal.noise import off_chord
from slopeplug.warning.areas.movement import GAINING, movement_scores, spans_for
from slopeplug.warning.areas.networks import SURE_SCORE
from slopeplug.warning.areas.series import YEAR_DAYS
from slopeplug.warning.batches import take
from slopeplug.warning.levels.history import NO_TIME, History
from slopeplug.warning.onsets.failure import GIVEN, NO_ONSET
from slopeplug.warning.onsets.onset import SPEED_UP

LEAST_SEASONAL_DAYS, MOST_SEASONAL_DAYS = 14, 240
"""How long a season can move the ground one way."""
BEYOND_LAST_YEAR = 2.0
LEAST_RETREAT = 0.5
FEWEST_STEADY = 10
BEND_SIGMAS = 4.0
BEND_SPEED_UP = 2.5
"""More than the smooth curve of one acceleration to failure gains about any one reading."""
RECENT_READINGS = 10
TRIMMED_MISS = 0.735
"""The mean of the eight smallest among ten misses of the chord, in white noise of 1."""


def onsets_that_count(history: History, least_scores: np.ndarray) -> np.ndarray:
    """By series: whether it has an onset that counts.

    At some reading since the onset it must have had a failure window, or have reached its least score for speeding
    up, which one bad epoch cannot make. In the second case it must not be repeating last year's swing; and with
    no earlier year to show the swings, it must reach `SURE_SCORE`.
    """
    record, (onsets, last) = history.measures.record, _standing_onsets(history)
    if not (standing := onsets >= 0).any():
        return standing
    rows = last[:, None] - np.arange((last - onsets)[standing].max() + 1)
    rows[(rows < onsets[:, None]) | ~standing[:, None]] = -1
    scores_mm, noise_mm = movement_scores(record, rows, spans_for(int(np.diff(record.bounds).max())))
    noise_mm = np.maximum(noise_mm[..., 0], _recent_noise_mm(record.bounds, record.days, record.mm[0], rows))
    gain = np.nan_to_num(np.abs(scores_mm[:, :, GAINING, :, 0]).max(axis=2) / noise_mm).max(axis=1)
    early = _days_of_early_onset(history) >= LEAST_SEASONAL_DAYS
    sure = standing & (gain >= np.maximum(least_scores, SURE_SCORE * early))
    for series in np.flatnonzero(sure):
        own = slice(record.bounds[series], last[series] + 1)
        sure[series] = not _repeats_swing(record.days[own], record.mm[0, own], onsets[series] - own.start)
    return sure | (take(history.measures.episodes.withheld, rows, NO_ONSET) == GIVEN).any(axis=1)


def onset_times(history: History, raised: np.ndarray) -> np.ndarray:
    """By series: when the acceleration that stands began, if it is `raised`; else NaT.

    An episode can hold a start, long steady creep, and a new acceleration. The last is then the one that is dated.
    """
    record, (onsets, last) = history.measures.record, _standing_onsets(history)
    for series in np.flatnonzero(raised):
        own = slice(onsets[series], last[series] + 1)
        onsets[series] += _end_of_steady_creep(record.days[own], record.mm[0, own], record.noise_mm[0, last[series]])
    return take(history.measures.times, np.where(raised, onsets, -1), NO_TIME)


def may_be_seasonal(history: History) -> np.ndarray:
    """By series: whether it has an onset that a seasonal swing could explain, with no earlier year to tell by."""
    lasted_days = _days_of_early_onset(history)
    return (lasted_days >= LEAST_SEASONAL_DAYS) & (lasted_days <= MOST_SEASONAL_DAYS)


def _days_of_early_onset(history: History) -> np.ndarray:
    """By series: how long ago an onset began, if that was in the first year of readings; else 0."""
    days, (onsets, last) = history.measures.record.days, _standing_onsets(history)
    began_days = take(days, onsets)
    return np.where(began_days < YEAR_DAYS, take(days, last) - began_days, 0)


def _standing_onsets(history: History) -> tuple[np.ndarray, np.ndarray]:
    """By series: the reading at which the onset that stands began, and its last reading. Either may be -1."""
    bounds = history.measures.record.bounds
    last = np.where(np.diff(bounds) > 0, bounds[1:] - 1, -1)
    return take(history.measures.episodes.onset, last, -1), last


@compiled()
def _recent_noise_mm(bounds: np.ndarray, days: np.ndarray, mm: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """At (series, instant) rows: the noise of the last `RECENT_READINGS`, less their two worst misses of the chord.

    Points that lose coherence wander, and also turn rough, long before their usual noise shows it. A slope that speeds
    up stays smooth, but for the bend at which it starts.
    """
    noise_mm, misses = np.zeros(rows.shape), np.empty(RECENT_READINGS)
    for series in range(len(rows)):
        for instant, now in enumerate(rows[series]):
            if now - RECENT_READINGS > bounds[series]:
                for back in range(RECENT_READINGS):
                    at = now - back - 1
                    misses[back] = abs(off_chord(days, mm, at - 1, at, at + 1))
                noise_mm[series, instant] = np.sort(misses)[:-2].mean() / TRIMMED_MISS
    return noise_mm


def _end_of_steady_creep(days: np.ndarray, mm: np.ndarray, noise_mm: float) -> int:
    """The reading at which a series that has crept steadily for most of its length turns clearly faster; or 0."""
    moved_mm = (mm - mm[0]) * np.sign(mm[-1] - mm[0])
    lag_mm = np.interp(days, days[[0, -1]], moved_mm[[0, -1]]) - moved_mm
    bend = int(lag_mm.argmax())
    if not max(FEWEST_STEADY, len(days) / 2) <= bend < len(days) - 2 or lag_mm[bend] < BEND_SIGMAS * noise_mm:
        return 0
    halves = slice(bend // 2 + 1), slice(bend // 2, bend + 1)
    earlier, later = (np.polyfit(days[half], moved_mm[half], 1)[0] for half in halves)
    since = np.quantile(np.diff(moved_mm[bend:]) / np.diff(days[bend:]), 0.5, method="lower")
    error = noise_mm * np.sqrt(sum(1 / (len(days[half]) * days[half].var()) for half in halves))
    steady = later + error < SPEED_UP * earlier
    return bend if steady and since > BEND_SPEED_UP * max(earlier, later) else 0


def _repeats_swing(days: np.ndarray, mm: np.ndarray, onset: int) -> bool:
    """Whether a series moved much as it has since the onset on the same dates a year ago, and then went back.

    Both movements are taken beyond the year's trend. A slope that surges each wet season does not go back.
    """
    first = max(onset, int(np.searchsorted(days, YEAR_DAYS)))
    if first >= len(days) or days[-1] - days[first] < LEAST_SEASONAL_DAYS:
        return False
    year_ago_mm = np.interp(days[first:] - YEAR_DAYS, days, mm)
    trend_mm = (mm[first] - year_ago_mm[0]) * (days[first:] - days[first]) / YEAR_DAYS
    way = np.sign(mm[-1] - mm[onset])
    now_mm, then_mm = ((way * (path - path[0] - trend_mm)).max() for path in (mm[first:], year_ago_mm))
    year_mm = way * mm[np.searchsorted(days, days[first] - YEAR_DAYS) : first + 1]
    retreat_mm = (np.maximum.accumulate(year_mm) - year_mm).max()
    return bool(now_mm < BEYOND_LAST_YEAR * then_mm and retreat_mm > LEAST_RETREAT * then_mm)
