"""The replay report: when each level and each onset would have stood."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from slopeplug.report import panels
from slopeplug.report.page import write_page
from slopeplug.report.panels import FAILURE_WASH, LEVEL_COLOURS, Stack
from slopeplug.site.site import Site
from slopeplug.warning import wording
from slopeplug.warning.health import OK
from slopeplug.warning.settings import ALARMS, read_settings
from slopeplug.warning.timeline import GREEN, LEVELS, file_notes

MOST_FIGURES = 200
MOST_PRINTED = 12
MOST_SPELLS = 30


@dataclass(frozen=True, eq=False)
class StationReplay:
    station: str
    timeline: pd.DataFrame
    """Indexed by time."""
    alarms: pd.DataFrame
    """A row for each spell at yellow or above: start, end, level (its worst), peak (velocity)."""
    onsets: pd.DataFrame
    """A row for each onset: start, end, onset, peak, windows (the rows that gave a failure window)."""

    @classmethod
    def of(cls, station: str, timeline: pd.DataFrame) -> StationReplay:
        alarmed = timeline["level"].isin(ALARMS)
        rows = timeline.set_index("time", drop=False)
        spell = {"start": ("time", "min"), "end": ("time", "max"), "peak": ("velocity", "max")}
        alarms = timeline[alarmed].groupby((~alarmed).cumsum()).agg(**spell, level=("level", "max"))
        onsets = timeline.groupby("onset").agg(**spell, windows=("failure_estimate", "count")).reset_index()
        return cls(station, rows, alarms, onsets)

    @property
    def worst(self) -> str:
        """The worst alarm; failing that, green if the station was ever known to be."""
        levels = self.timeline["level"]
        return GREEN if self.alarms.empty and (levels == GREEN).any() else levels.max()

    @property
    def healthy_share(self) -> float:
        return float((self.timeline["health"] == OK).mean())

    def days_at(self, level: str) -> float:
        step_days = self.timeline["time"].diff().fillna(pd.Timedelta(0)).median() / pd.Timedelta(days=1)
        return float((self.timeline["level"] == level).sum() * step_days)


def write_replay_report(path: Path, site: Site, timeline: pd.DataFrame) -> list[StationReplay]:
    """Write the report of a `slopeplug.warning.replay` table, and return its stations, worst first."""
    stations = [StationReplay.of(name, rows) for name, rows in timeline.groupby("station", observed=True)]
    stations.sort(key=lambda each: (LEVELS.index(each.worst), len(each.onsets)), reverse=True)
    settings = read_settings(site, strict=False)
    write_page(
        path,
        "replay.html",
        site=site,
        stations=stations,
        figures={each.station: _figure(site, each) for each in stations[:MOST_FIGURES]},
        rules=settings.rules,
        notes=file_notes(site, settings),
        most_printed=MOST_PRINTED,
        most_spells=MOST_SPELLS,
        clock=wording.Clock.of(site),
        words=wording,
    )
    return stations


def _figure(site: Site, station: StationReplay) -> dict[str, Any]:
    stack, timeline = Stack(wording.Clock.of(site)), station.timeline
    panels.add_displacement(stack, site.observations.table(station.station))
    panels.add_velocity(stack, timeline["velocity"], "Velocity, mm/day")
    if len(station.alarms):
        heights = pd.Series(timeline["level"].cat.codes - LEVELS.index(ALARMS[0]) + 1).clip(lower=0)
        stack.panel("Level", 54, tickvals=np.arange(1, 4), ticktext=ALARMS, range=[0, 3.1])
        for height, level in reversed(list(enumerate(ALARMS, start=1))):
            colour = LEVEL_COLOURS[level]
            style = {"fill": "tozeroy", "fillcolor": colour, "line": {"color": colour, "width": 1, "shape": "hv"}}
            if (heights >= height).any():
                stack.plot((heights >= height) * height, level, hoverinfo="skip", **style)
    panels.add_time_left(stack, timeline)
    panels.add_totals(stack, site, site.times[0])
    for number, spell in enumerate(station.onsets.itertuples()):
        end = spell.end + site.times.freq
        stack.span(spell.start, end, fillcolor=FAILURE_WASH, name="onset standing", showlegend=not number)
    return stack.figure(site.times[0], site.times[-1] + (site.times[-1] - site.times[0]) / 100)
