"""What the hourly job leaves behind: status.json, forecast.csv and the shift report."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from slopeplug.output import write_csv, write_text
from slopeplug.report.page import write_page
from slopeplug.report.shift_figures import plan_figure, station_figure
from slopeplug.spelling import listed
from slopeplug.warning import wording
from slopeplug.warning.health import OK, RELOCATED
from slopeplug.warning.history import LEVELS
from slopeplug.warning.record import DAY
from slopeplug.warning.settings import ALARMS
from slopeplug.warning.status import SiteStatus, StationStatus
from slopeplug.warning.wording import Clock, duration

FORECAST_COLUMNS = ["model", "origin", "station", "component", "lead", "time", "forecast", "lower", "upper"]
MOST_FIGURES = 200
FEWEST_PRINTED = 6
MOST_EDITS = 100


@dataclass(frozen=True, eq=False)
class ForecastRun:
    """How the forecast went. With neither a table nor an error, the model is still at work."""

    model: str
    table: pd.DataFrame | None = None
    """With the columns of forecast.csv."""
    track_record: pd.DataFrame | None = None
    """Recent scores: model, mae, rmse, skill, coverage, n."""
    notes: Sequence[str] = ()
    error: str | None = None

    @property
    def state(self) -> str:
        return "failed" if self.error else "pending" if self.table is None else "ok"


def write_shift(folder: Path, status: SiteStatus, run: ForecastRun) -> None:
    """Replace each output atomically. A failed run empties forecast.csv, so an old one cannot pass for new."""
    if run.state != "pending":
        table = pd.DataFrame(columns=FORECAST_COLUMNS) if run.table is None else run.table
        write_csv(folder / "forecast.csv", table)
    outcome = {"state": run.state, "model": run.model, "error": run.error, "notes": list(run.notes)}
    content = json.dumps(status.to_dict() | {"forecast": outcome}, indent=2, ensure_ascii=False, allow_nan=False)
    write_text(folder / "status.json", content + "\n")
    write_shift_report(folder / "report.html", status, run)


def write_shift_report(path: Path, status: SiteStatus, run: ForecastRun) -> None:
    site, clock = status.site, Clock.of(status.site)
    forecasts = {} if run.table is None else dict(iter(run.table.groupby("station", observed=True)))
    figures = {
        each.station: station_figure(status, each, forecasts.get(each.station))
        for each in status.stations[:MOST_FIGURES]
        if len(each.recent)
    }
    counts = Counter(each.level for each in status.stations)
    write_page(
        path,
        "shift.html",
        site=site,
        status=status,
        run=run,
        as_of=as_of_text(status),
        headline=_headline(status, clock),
        counts={level: counts[level] for level in reversed(LEVELS) if counts[level]},
        movement={each.station: movement_text(each, clock) for each in status.stations},
        plan=plan_figure(status),
        figures=figures,
        fewest_printed=FEWEST_PRINTED,
        verdict=_verdict(run),
        edits=site.edits.tail(MOST_EDITS),
        clock=clock,
        words=wording,
    )


def as_of_text(status: SiteStatus) -> str:
    zone = status.site.timezone
    pattern = "%Y-%m-%d %H:%M:%S" if "%S" in Clock.of(status.site).pattern else "%Y-%m-%d %H:%M"
    return f"{Clock(zone, pattern)(status.as_of)} {zone}"


def movement_text(station: StationStatus, clock: Clock) -> list[str]:
    """The onset and the failure window, or why there is none. Empty unless the station is accelerating."""
    if not station.accelerating:
        return []
    state = station.state
    since = f"since {clock(state['onset'])}"
    onset = f"Sped up {since}, now easing." if state["easing"] else f"Accelerating {since}."
    if not station.has_failure_window:
        return [onset, f"No failure window: {state['withheld']}."]
    if station.imminent:
        expected = station.recent["failure_estimate"].dropna().tail(1)
        when = "".join(f", {clock(time)}," for time in expected)
        return [onset, f"Treat failure as imminent: its estimated time{when} has passed with no newer reading."]
    left = duration((state["failure_estimate"] - state["last_reading"]) / DAY)
    window = f"between {clock(state['failure_earliest'])} and {clock(state['failure_latest'])}"
    return [onset, f"If this goes on, failure {window}; most likely {left} after the last reading."]


def _headline(status: SiteStatus, clock: Clock) -> dict[str, str]:
    """The few facts that a reader with no time must see."""
    stations = status.stations
    groups = {f"At {level}": [each for each in stations if each.level == level] for level in reversed(ALARMS)}
    groups["Accelerating"] = [each for each in stations if each.accelerating and not each.state["easing"]]
    groups["Sped up, now easing"] = [each for each in stations if each.accelerating and each.state["easing"]]
    if failing := [each for each in stations if each.has_failure_window]:
        earliest = min(each.state["failure_earliest"] for each in failing)
        groups[f"Could fail from {'now' if earliest <= status.as_of else clock(earliest)}"] = failing
    groups["Forecast to reach a higher level"] = [each for each in stations if each.advisories]
    groups["Data not to be relied on"] = [each for each in stations if each.health not in (OK, RELOCATED)]
    lines = {what: listed(each.station for each in members) for what, members in groups.items() if members}
    return lines or {"Nothing to report": "no acceleration is detected, and every station is reporting"}


def _verdict(run: ForecastRun) -> str:
    """How the model did against assuming no further movement, in a sentence."""
    scores = run.track_record
    skill = [] if scores is None or scores.empty else scores.loc[scores["model"] == run.model, "skill"].dropna()
    if not len(skill):
        return "This model has no track record here yet."
    share = float(next(iter(skill)))
    how = f"{abs(share):.0%} {'smaller' if share > 0 else 'larger'} than" if abs(share) >= 0.005 else "the same as"
    return f"On recent readings that it had not seen, its error was {how} that of assuming no further movement."
