"""The shift report: how the site stands now, on one page."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from slopeplug.report.events import movement_after
from slopeplug.report.maps.site_map import site_map
from slopeplug.report.page import render_page
from slopeplug.report.panels import summed_totals
from slopeplug.report.shift.correction import correction_figure
from slopeplug.report.shift.figures import station_figure
from slopeplug.site.inspection.findings import Finding
from slopeplug.spelling import iso_utc, listed
from slopeplug.warning import wording
from slopeplug.warning.levels.timeline import LEVELS
from slopeplug.warning.motion.recent import recent_start
from slopeplug.warning.status.site import SiteStatus
from slopeplug.warning.status.station import FIRST_ALARM, StationStatus
from slopeplug.warning.status.summary import as_of_text, headline, movement_text

FORECAST_COLUMNS = ["model", "origin", "station", "component", "lead", "time", "forecast", "lower", "upper"]
MOST_LISTED = 500
MOST_FIGURES = 200
FEWEST_FIGURES, MOST_IN_A_CROWD = 24, 60
"""How many are drawn of a site that has more stations than `MOST_FIGURES`."""
MOST_GROUPS, MOST_GROUP_FIGURES = 200, 24
FEWEST_PRINTED = 6
MOST_EDITS = 100
MOST_FINDINGS = 8


@dataclass(frozen=True, eq=False)
class ForecastRun:
    """How the forecast went. With neither a table nor an error, the model is still at work."""

    model: str
    table: pd.DataFrame | None = None
    """With the columns of forecast.csv."""
    track_record: pd.DataFrame | None = None
    """Recent scores: model, mae, rmse, skill, coverage, n."""
    notes: Sequence[str] = ()
    findings: Sequence[Finding] = ()
    """What `check` finds in the record that the scores come from."""
    error: str | None = None

    @property
    def state(self) -> str:
        return "failed" if self.error else "pending" if self.table is None else "ok"


@dataclass(frozen=True)
class Upkeep:
    """What `watch` adds to the report: how often it reloads, and what the alarm log knows of each station."""

    fresh_seconds: float
    """The age after which it says that it is old."""
    reload_seconds: float | None = None
    levels: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By station, from the alarm log: previous, since, unanswered_since, person and note."""
    undelivered: Sequence[str] = ()
    """The recipients whom a message has not reached."""


def shift_report(status: SiteStatus, run: ForecastRun, upkeep: Upkeep | None = None) -> str:
    """The whole page, as HTML."""
    site, clock, timeline = status.site, status.clock, status.timeline
    stations, drawn = _chosen(status)
    totals, forecasts = cache(partial(summed_totals, site)), {}
    if run.table is not None:
        forecasts = dict(iter(run.table[run.table["station"].isin(list(drawn))].groupby("station", observed=True)))
    figures, spikes = {}, {}
    for _, history in timeline.histories(np.sort(timeline.names.get_indexer(list(drawn)))):
        for name in filter(drawn.__contains__, history.readings.stations):
            figures[name] = station_figure(status, drawn[name], (history, name), forecasts.get(name), totals)
            spikes[name] = pd.DatetimeIndex(history.spikes(name))
    groups = status.groups[:MOST_GROUPS]
    group_figures = {
        group.name: station_figure(status, group, group.series, None, totals)
        for group in groups[:MOST_GROUP_FIGURES]
        if group.series
    }
    counts = np.bincount(status.table["level"], minlength=len(LEVELS))
    return render_page(
        "shift.html",
        site=site,
        status=status,
        run=run,
        as_of=as_of_text(status),
        as_of_utc=iso_utc(status.as_of),
        upkeep=upkeep,
        moment=lambda text: wording.Clock(site.timezone, "%Y-%m-%d %H:%M")(pd.Timestamp(text.removesuffix("Z"))),
        events=movement_after(site, recent_start(site), (each.station for each in stations)),
        headline=headline(status),
        counts={level: count for level, count in zip(LEVELS[::-1], counts[::-1], strict=True) if count},
        stations=stations,
        unfolded=max([FEWEST_FIGURES, *(at for at, each in enumerate(stations, 1) if each.needs_attention)]),
        groups=groups,
        movement=lambda each: " ".join(movement_text(each, clock)),
        map=site_map(status),
        group_figures={name: figure for name, figure in group_figures.items() if figure},
        correction=correction_figure(site, clock, recent_start(site)),
        listed=listed,
        figures={name: figure for name, figure in figures.items() if figure},
        spikes={name: times for name, times in spikes.items() if len(times)},
        findings=sorted(run.findings, key=lambda finding: finding.kind != "interpolated"),
        most_findings=MOST_FINDINGS,
        fewest_printed=FEWEST_PRINTED,
        verdict=_verdict(run),
        edits=site.edits.tail(MOST_EDITS),
        clock=clock,
        words=wording,
    )


def _chosen(status: SiteStatus) -> tuple[list[StationStatus], dict[str, StationStatus]]:
    """The stations to list, and those of them to draw.

    Of a point field, they are the worst point of each of the first groups, and the worst others that need attention.
    """
    table, pressing = status.table, status.marks["needs_attention"]
    first_groups = [group.name for group in status.groups[:FEWEST_PRINTED]]
    leaders = table["group"].isin(first_groups) & ~table["group"].duplicated()
    others = table["point"] & (table["group"] == "") & pressing
    chosen = ~table["point"] | leaders | (others & (others.cumsum() <= FEWEST_FIGURES))
    stations = status.stations[np.flatnonzero(chosen)[:MOST_LISTED] if chosen.any() else np.arange(FEWEST_PRINTED)]
    moving = status.marks.drop(columns="needs_attention").any(axis=1) | (table["level"] >= FIRST_ALARM)
    count = np.clip(moving[chosen].sum(), FEWEST_FIGURES, MOST_IN_A_CROWD) if len(table) > MOST_FIGURES else len(table)
    return stations, {each.station: each for each in stations[:count] if each.station in status.timeline.names}


def notice(status: Mapping[str, Any], cause: str) -> str:
    """A small page that stands in for the report: why there is none, and the levels in the content of status.json."""
    return render_page(
        "notice.html", status=status, cause=cause, most=MOST_LISTED, site={"simulated": status.get("simulated")}
    )


def _verdict(run: ForecastRun) -> str:
    """How the model did against assuming no further movement, in a sentence."""
    scores = run.track_record
    skill = [] if scores is None or scores.empty else scores.loc[scores["model"] == run.model, "skill"].dropna()
    if not len(skill):
        return "This model has no track record here yet."
    share = float(next(iter(skill)))
    how = f"{abs(share):.0%} {'smaller' if share > 0 else 'larger'} than" if abs(share) >= 0.005 else "the same as"
    flattered = any(finding.kind == "interpolated" for finding in run.findings)
    caveat = " But the readings look interpolated, which makes any model look better than it is." * flattered
    return f"On recent readings that it had not seen, its error was {how} that of assuming no further movement.{caveat}"
