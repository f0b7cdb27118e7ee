"""What velocity thresholds would have done on a site's own record."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from slopeplug.errors import SiteError
from slopeplug.signal.noise import MEDIAN_ABSOLUTE_NORMAL
from slopeplug.site.events import Event
from slopeplug.site.site import Site
from slopeplug.warning.batches import take
from slopeplug.warning.levels.history import History
from slopeplug.warning.levels.timeline import Timeline
from slopeplug.warning.readings.health import EDGE_DAYS
from slopeplug.warning.readings.record import DAY, step_days
from slopeplug.warning.triggers.rules import follow_station
from slopeplug.warning.triggers.settings import ALARMS, Condition, length_days

FLOOR_SIGMAS = 3.0
ROUND_NUMBERS = np.array([float(f"{digits}e{power}") for power in range(-3, 8) for digits in (1, 1.5, 2, 3, 5, 7)])
MOST_THRESHOLDS = 40
WINDOWS = ("10s", "1min", "10min", "1h", "6h", "24h", "7D", "28D", "91D", "365D", "1461D")
NUISANCE_A_YEAR = dict(zip(ALARMS, (12.0, 4.0, 1.0), strict=True))
"""The most alarms a year, other than before incidents, that the draft allows at each level."""
MOST_SHARE_IN_ALARM = 0.1
LEVEL_RATIO = 2.0
FEWEST_WINDOW_STEPS, DEFAULT_WINDOWS = 4, 3
HEADROOM = 6
"""Thresholds are tried up to this many times the highest speed."""
YEAR_DAYS = 365.25
SUMMARY = [
    "window", "threshold", "alarms", "alarms_a_year", "nuisance_a_year", "share_in_alarm", "stations_alarmed",
    "incidents_warned",
]  # fmt: skip


@dataclass(frozen=True, eq=False)
class ThresholdStudy:
    """Velocity thresholds tried on one record. Speeds are in mm/day."""

    noise: pd.DataFrame
    """window, station, noise_floor, median_velocity, highest_velocity."""
    thresholds: pd.DataFrame
    """window, threshold, alarms, alarms_a_year, nuisance_a_year, share_in_alarm, stations_alarmed, incidents_warned.

    An alarm lasts while any station is over the threshold. It is a nuisance unless it stands at an incident.
    """
    warnings: pd.DataFrame
    """window, threshold, incident (its time), warning_hours: how long its stations had been in alarm, or NaN."""
    persistence: tuple[int, int]
    years: float

    def draft(self) -> pd.DataFrame:
        """Rules to start from: rows of `thresholds`, each with a level.

        They are for the shortest window whose yellow is within `LEVEL_RATIO` of the lowest, among the windows whose
        highest level warns of the most incidents.
        """
        drafts = [self._draft(window, rows) for window, rows in self.thresholds.groupby("window", sort=False)]
        drafts = [rules for rules in drafts if len(rules)]
        most = max((rules["incidents_warned"].iloc[-1] for rules in drafts), default=0)
        drafts = [rules for rules in drafts if rules["incidents_warned"].iloc[-1] == most]
        lowest = min((rules["threshold"].iloc[0] for rules in drafts), default=0)
        return next((rules for rules in drafts if rules["threshold"].iloc[0] <= LEVEL_RATIO * lowest), pd.DataFrame())

    def _draft(self, window: str, rows: pd.DataFrame) -> pd.DataFrame:
        """Each level's lowest quiet threshold, lowered if need be so that red still warns of the incidents."""
        rows = rows[rows["threshold"] >= self.noise.loc[self.noise["window"] == window, "noise_floor"].max()]
        thresholds, warned = rows["threshold"].to_numpy(), rows["incidents_warned"]
        chosen, least = {}, 0.0
        for level, most in NUISANCE_A_YEAR.items():
            # A low threshold is seldom crossed too, by never being cleared; so all higher ones must be quiet as well.
            noisy = (rows["nuisance_a_year"] > most) | (rows["share_in_alarm"] > MOST_SHARE_IN_ALARM)
            quiet = thresholds[(thresholds >= least) & (thresholds > thresholds[noisy].max(initial=0))]
            chosen[level] = quiet.min(initial=np.inf)
            least = LEVEL_RATIO * chosen[level]
        highest = thresholds[warned == warned.max()].max() if warned.any() else np.inf
        for level in reversed(ALARMS):
            if chosen[level] > highest:
                chosen[level] = thresholds[thresholds <= highest].max(initial=0)
            highest = chosen[level] / LEVEL_RATIO
        return rows.merge(pd.DataFrame({"level": list(chosen), "threshold": list(chosen.values())}))


def study_thresholds(site: Site, windows: Sequence[str] = ()) -> ThresholdStudy:
    """Try round velocity thresholds on a site's whole record, with the code that judges its rules.

    Parameters
    ----------
    site
        The site. Its events of the kind "incident" are what there was to warn of.
    windows
        Lengths of time such as "24h". By default, the three shortest round ones of at least four steps.

    Returns
    -------
    ThresholdStudy
        Each station's noise, and each threshold's alarms and warning times.
    """
    step = step_days(site)
    long_enough = [each for each in WINDOWS if length_days(each) >= FEWEST_WINDOW_STEPS * step - EDGE_DAYS]
    windows = [*dict.fromkeys(windows)] or long_enough[:DEFAULT_WINDOWS]
    if short := [each for each in windows if length_days(each) < step * (1 - 1e-9)]:
        raise SiteError(f"The window {short[0]} is shorter than the site's step, {site.times.freqstr}.")
    timeline, persistence = Timeline(site), (3, 4) if step < 1 else (1, 1)
    noise = pd.concat([_noise(history, window) for history in timeline.batches() for window in windows])
    if noise["noise_floor"].isna().all():
        raise SiteError(f"{site.name} has too few readings for a velocity over {', '.join(windows)}.")
    tried = [
        (window, threshold)
        for window, rows in noise.dropna().groupby("window", sort=False)
        for threshold in _candidates(rows["noise_floor"].min(), rows["highest_velocity"].max())
    ]
    instants = site.row_ends.to_numpy("datetime64[us]")
    incidents = [event for event in site.events if event.kind == "incident"]
    conditions = [
        Condition.model_validate({"quantity": "velocity", "window": window, "enter": enter, "persistence": persistence})
        for window, enter in tried
    ]
    alarmed, stations = _try_conditions(timeline, conditions, incidents, instants)
    years = ((instants[-1] - instants[0]) / DAY + step) / YEAR_DAYS
    summaries, warnings = [], []
    for (window, threshold), spans, count in zip(tried, alarmed, stations, strict=True):
        alarms, nuisances, hours = _judge_alarms(spans, incidents, instants)
        warned = int(np.isfinite(hours).sum())
        summaries.append((window, threshold, alarms, alarms / years, nuisances / years, spans[0].mean(), count, warned))
        warnings += [(window, threshold, event.time, lead) for event, lead in zip(incidents, hours, strict=True)]
    return ThresholdStudy(
        noise=noise.reset_index(drop=True),
        thresholds=pd.DataFrame(summaries, columns=SUMMARY),
        warnings=pd.DataFrame(warnings, columns=["window", "threshold", "incident", "warning_hours"]),
        persistence=persistence,
        years=float(years),
    )


def _try_conditions(
    timeline: Timeline, conditions: Sequence[Condition], incidents: Sequence[Event], instants: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """When each condition would have been set, and at how many stations it ever would.

    The first is (condition, 1 + incident, instant): at any station, and then at any of each incident's.
    """
    alarmed = np.zeros((len(conditions), 1 + len(incidents), len(instants)), bool)
    stations = np.zeros(len(conditions), int)
    for history in timeline.batches():
        rows, names = history.rows_at(instants), history.readings.stations
        groups = [np.ones(len(names), bool), *(np.isin(names, event.stations) for event in incidents)]
        for number, condition in enumerate(conditions):
            active = take(follow_station(condition, history.measures).active, rows, False)
            alarmed[number] |= [active[group].any(axis=0) for group in groups]
            stations[number] += active.any(axis=1).sum()
    return alarmed, stations


def _judge_alarms(alarmed: np.ndarray, incidents: Sequence[Event], instants: np.ndarray) -> tuple[int, int, np.ndarray]:
    """From one condition's times in alarm: its alarms, its nuisances, and each incident's hours of warning or NaN."""
    starts = np.flatnonzero(np.diff(alarmed[0], prepend=False) & alarmed[0])
    last_rows = np.searchsorted(instants, np.array([event.time for event in incidents], instants.dtype)) - 1
    hours, useful = np.full(len(incidents), np.nan), set()
    for number, (event, own, row) in enumerate(zip(incidents, alarmed[1:], last_rows, strict=True)):
        if row >= 0 and own[row]:
            began = np.flatnonzero(np.diff(own[: row + 1], prepend=False))[-1]
            hours[number] = (event.time - pd.Timestamp(instants[began])) / pd.Timedelta(hours=1)
            useful.add(np.searchsorted(starts, row, side="right"))
    return len(starts), len(starts) - len(useful), hours


def _noise(history: History, window: str) -> pd.DataFrame:
    """Each station's noise floor, median and highest velocity for one window.

    A floor is `FLOOR_SIGMAS` times the velocity's error along its direction, or its scatter between windows if more.
    """
    speed, bounds = history.measures.speed(length_days(window)), history.measures.record.bounds
    values, errors = np.where(speed.covered, [speed.value, speed.error_along], np.nan)
    table = pd.DataFrame({"value": values, "error": errors, "change": abs(values - values[speed.first])})
    groups = table.groupby(np.repeat(np.arange(len(bounds) - 1), np.diff(bounds)))
    medians = groups.median()
    sigma = np.fmax(medians["error"], medians["change"] / MEDIAN_ABSOLUTE_NORMAL / np.sqrt(2))
    found = {
        "noise_floor": FLOOR_SIGMAS * sigma,
        "median_velocity": medians["value"],
        "highest_velocity": groups["value"].max(),
    }
    names = history.readings.stations
    return pd.DataFrame({"window": window, "station": names, **found}, range(len(names)))


def _candidates(lowest: float, highest: float) -> list[float]:
    """Round numbers from about the lowest noise floor to well past the highest speed."""
    first, last = np.searchsorted(ROUND_NUMBERS, [min(lowest, highest), HEADROOM * max(lowest, highest)])
    found = ROUND_NUMBERS[max(first - 1, 0) : last + 1]
    return found[:: -(-len(found) // MOST_THRESHOLDS)].tolist()
