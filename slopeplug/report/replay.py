"""The replay report: a period's movement, alarms, onsets and data availability."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from slopeplug.report import panels
from slopeplug.report.events import mark_events, movement_after
from slopeplug.report.page import write_page
from slopeplug.report.panels import FAILURE_WASH, LEVEL_COLOURS, Stack
from slopeplug.site.site import Site
from slopeplug.warning import wording
from slopeplug.warning.levels.timeline import GREEN, LEVELS, Timeline
from slopeplug.warning.readings.health import HEALTH, OK
from slopeplug.warning.readings.record import step_days
from slopeplug.warning.status.station import FIRST_ALARM
from slopeplug.warning.triggers.settings import ALARMS

MOST_STATIONS = 500
MOST_FIGURES = 200
MOST_PRINTED = 12
MOST_SPELLS = 30


class Spell(NamedTuple):
    """An unbroken run of rows with an alarm, or with one onset."""

    start: np.datetime64
    end: np.datetime64
    level: str
    """The worst."""
    peak_mm_per_day: float
    onset: np.datetime64
    windows: int
    """How many of its rows gave a failure window."""


@dataclass(frozen=True, eq=False)
class StationReplay:
    """One station through the period."""

    station: str
    worst: str
    """The worst alarm; failing that, green if the station was ever known to be."""
    alarms: list[Spell]
    """Those that were not withdrawn as spikes."""
    spike_alarms: int
    """How many unconfirmed alarms were withdrawn as spikes. They count in nothing else."""
    onsets: list[Spell]
    days_at: dict[str, float]
    """By level."""
    healthy_share: float
    moved_mm: float
    """From the last reading before the period, or else its first, to its last."""
    peak_mm_per_day: float

    @classmethod
    def of(cls, site: Site, station: str, timeline: pd.DataFrame, point: bool = False) -> StationReplay:
        """From the station's rows of a `replay_table`.

        A `point` has its area's onset, whose date shifts as the area grows, so a new date is no new onset there.
        """
        times, onset, velocity = (timeline[name].to_numpy() for name in ("time", "onset", "velocity"))
        level, dated = timeline["level_without_spikes"].array.codes, ~np.isnat(timeline["failure_estimate"].to_numpy())
        withdrawn = timeline["level"].array.codes > level
        velocity = np.where(withdrawn, np.nan, velocity)

        def spells(labels: np.ndarray) -> list[Spell]:
            return [
                Spell(
                    times[a],
                    times[b - 1],
                    LEVELS[level[a:b].max()],
                    np.fmax.reduce(velocity[a:b]),
                    onset[a],
                    dated[a:b].sum(),
                )
                for a, b in zip(*panels.spells(labels), strict=True)
            ]

        standing = ~np.isnat(onset)
        counts = np.bincount(level, minlength=len(LEVELS))
        calm = level.max() < FIRST_ALARM and counts[LEVELS.index(GREEN)]
        return cls(
            station=station,
            worst=GREEN if calm else LEVELS[level.max()],
            alarms=spells(level >= FIRST_ALARM),
            spike_alarms=len(spells(withdrawn)),
            onsets=spells(standing if point else standing * (pd.factorize(onset)[0] + 1)),
            days_at=dict(zip(LEVELS, counts * step_days(site), strict=True)),
            healthy_share=float(np.mean(timeline["health"].array.codes == HEALTH.index(OK))),
            moved_mm=_moved_mm(site, station, times[0]),
            peak_mm_per_day=np.fmax.reduce(velocity),
        )


def write_replay_report(path: Path, source: Timeline, timeline: pd.DataFrame) -> list[StationReplay]:
    """Write the report of a `replay_table`, and return its worst stations, worst first."""
    site, names = source.site, source.names
    level, raised = (
        each.reshape(-1, len(names))
        for each in (timeline["level_without_spikes"].array.codes, timeline["onset"].notna().to_numpy())
    )
    alarm = np.where(level.max(axis=0) >= FIRST_ALARM, level.max(axis=0), 0)
    worst = np.sort(np.lexsort((-level.max(axis=0), -raised.sum(axis=0), -alarm))[:MOST_STATIONS])
    rows = {names[number]: timeline.iloc[number :: len(names)] for number in worst}
    stations = [StationReplay.of(site, names[number], rows[names[number]], source.points[number]) for number in worst]
    stations.sort(key=lambda each: (LEVELS.index(each.worst), len(each.onsets)), reverse=True)
    clock, start = source.clock, timeline["time"].iloc[0]
    totals = panels.summed_totals(site, start)
    write_page(
        path,
        "replay.html",
        site=site,
        start=start,
        stations=stations,
        figures={
            each.station: _figure(site, each, rows[each.station], clock, totals) for each in stations[:MOST_FIGURES]
        },
        unlisted=len(names) - len(stations),
        rules=source.settings.rules,
        notes=source.notes,
        totals={name: site.weather[name].loc[start:].sum(min_count=1) for name in site.totals},
        events=movement_after(site, start, rows),
        most_printed=MOST_PRINTED,
        most_spells=MOST_SPELLS,
        clock=clock,
        words=wording,
    )
    return stations


def _moved_mm(site: Site, station: str, start: np.datetime64) -> float:
    rows = site.observations.rows(station)
    before = max(int(np.searchsorted(site.observations.times[rows], start)) - 1, 0)
    axes = [values[np.isfinite(values)] for values in site.observations.mm[rows][before:].T]
    moved = [values[-1] - values[0] for values in axes if len(values) > 1]
    return float(np.linalg.norm(moved)) if moved else np.nan


def _figure(
    site: Site, station: StationReplay, timeline: pd.DataFrame, clock: wording.Clock, totals: dict[str, pd.Series]
) -> dict[str, Any]:
    stack, timeline = Stack(clock), timeline.set_index("time")
    start, end = timeline.index[[0, -1]]
    panels.add_displacement(stack, site.observations.table(station.station).loc[start - site.times.freq :])
    panels.add_velocity(stack, timeline["velocity"], "Velocity, mm/day")
    if station.alarms:
        heights = timeline["level_without_spikes"].array.codes - FIRST_ALARM + 1
        stack.panel("Level", 54, tickvals=[1, 2, 3], ticktext=ALARMS, range=[0, 3.1])
        for height, level in reversed(list(enumerate(ALARMS[: heights.max()], start=1))):
            colour = LEVEL_COLOURS[level]
            style = {"fill": "tozeroy", "fillcolor": colour, "line": {"color": colour, "width": 1, "shape": "hv"}}
            stack.plot(pd.Series((heights >= height) * height, timeline.index), level, hoverinfo="skip", **style)
    panels.add_time_left(stack, timeline)
    panels.add_totals(stack, totals)
    mark_events(stack, site, station.station, start)
    step = np.timedelta64(round(step_days(site) * 86400), "s")
    for number, spell in enumerate(station.onsets):
        stack.span(spell.start, spell.end + step, fillcolor=FAILURE_WASH, name="onset standing", showlegend=not number)
    return stack.figure(start, end + (end - start) / 100)
