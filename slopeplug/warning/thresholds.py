"""What velocity thresholds would have done on a site's own record."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from slopeplug.errors import SiteError
from slopeplug.signal.noise import MEDIAN_ABSOLUTE_NORMAL
from slopeplug.site.site import Site
from slopeplug.warning.batches import take
from slopeplug.warning.levels.history import History
from slopeplug.warning.levels.timeline import Timeline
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
    """
    step = step_days(site)
    windows = [*dict.fromkeys(windows)] or [each for each in WINDOWS if length_days(each) >= 4 * step - 1e-9][:3]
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
    # Whether any station is in alarm; and then whether any of each incident's is.
    alarmed, stations = np.zeros((len(tried), 1 + len(incidents), len(instants)), bool), np.zeros(len(tried), int)
    for history in timeline.batches():
        rows, names = history.rows_at(instants), history.readings.stations
        groups = [np.ones(len(names), bool), *(np.isin(names, event.stations) for event in incidents)]
        for number, (window, threshold) in enumerate(tried):
            keys = {"quantity": "velocity", "window": window, "enter": threshold, "persistence": persistence}
            active = take(follow_station(Condition.model_validate(keys), history.measures).active, rows, False)
            alarmed[number] |= [active[group].any(axis=0) for group in groups]
            stations[number] += active.any(axis=1).sum()

    years = ((instants[-1] - instants[0]) / DAY + step) / 365.25
    last_rows = np.searchsorted(instants, np.array([event.time for event in incidents], instants.dtype)) - 1
    summaries, warnings = [], []
    for (window, threshold), spans, count in zip(tried, alarmed, stations, strict=True):
        starts, useful, warned = np.flatnonzero(np.diff(spans[0], prepend=False) & spans[0]), set(), 0
        for event, own, row in zip(incidents, spans[1:], last_rows, strict=True):
            hours = np.nan
            if row >= 0 and own[row]:
                began = np.flatnonzero(np.diff(own[: row + 1], prepend=False))[-1]
                hours, warned = (event.time - pd.Timestamp(instants[began])) / pd.Timedelta(hours=1), warned + 1
                useful.add(np.searchsorted(starts, row, side="right"))
            warnings.append((window, threshold, event.time, hours))
        rates = len(starts) / years, (len(starts) - len(useful)) / years
        summaries.append((window, threshold, len(starts), *rates, spans[0].mean(), count, warned))
    columns = "alarms alarms_a_year nuisance_a_year share_in_alarm stations_alarmed incidents_warned".split()  # noqa: SIM905
    return ThresholdStudy(
        noise=noise.reset_index(drop=True),
        thresholds=pd.DataFrame(summaries, columns=["window", "threshold", *columns]),
        warnings=pd.DataFrame(warnings, columns=["window", "threshold", "incident", "warning_hours"]),
        persistence=persistence,
        years=float(years),
    )


def _noise(history: History, window: str) -> pd.DataFrame:
    """Each station's noise floor, median and highest velocity for one window.

    A floor is `FLOOR_SIGMAS` times the velocity's error along its direction, or its scatter between windows if more.
    """
    speed, bounds = history.measures.speed(length_days(window)), history.measures.record.bounds
    values = np.where(speed.covered, speed.value, np.nan)
    table = pd.DataFrame(
        {"value": values, "error": speed.error_along + 0 * values, "change": abs(values - values[speed.first])}
    )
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
    first, last = np.searchsorted(ROUND_NUMBERS, [min(lowest, highest), 6 * max(lowest, highest)])
    found = ROUND_NUMBERS[max(first - 1, 0) : last + 1]
    return found[:: -(-len(found) // MOST_THRESHOLDS)].tolist()
