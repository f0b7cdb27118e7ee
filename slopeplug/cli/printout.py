"""What `slopeplug forecast` prints: the warnings, how the forecast went, and a scenario."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from slopeplug.cli.terminal import MOST_STATIONS_SHOWN, complain, say, show_table
from slopeplug.monitoring.outputs import Outputs
from slopeplug.report.shift.report import ForecastRun
from slopeplug.warning.levels.timeline import GREEN, NOT_SET
from slopeplug.warning.readings.health import OK
from slopeplug.warning.status.site import SiteStatus
from slopeplug.warning.status.station import StationStatus
from slopeplug.warning.status.summary import advisory_lines, as_of_text, movement_text
from slopeplug.warning.wording import amount, pace

if TYPE_CHECKING:
    from slopeplug.monitoring.scenario import ScenarioRun

SHORT_LIST = 20
"""The rows of a table that is not limited to what needs attention."""


def show_status(status: SiteStatus) -> None:
    """The site's level, its worst groups and stations, and why each is not calm."""
    say(f"{status.site.label}, as of {as_of_text(status)}: {status.level}")
    if groups := status.groups[:SHORT_LIST]:
        rows = [(each.name, each.level, each.health, each.size, pace(each.mean_velocity)) for each in groups]
        show_table("", ["group", "level", "health", "size", "mean velocity"], rows, text_columns=3)
    if more := len(status.groups) - len(groups):
        say(f"The other {more:,} groups are in the report.")
    stations = _show_stations(status)
    for each in (*(group for group in groups if group.point), *stations):
        calm = each.level in (GREEN, NOT_SET) and each.health == OK and not each.jumped
        if lines := [*([] if calm else each.reasons), *each.actions, *movement_text(each, status.clock)]:
            say(f"{each.station}: {' '.join(lines)}")
    for note in status.notes:
        say(note)


def _show_stations(status: SiteStatus) -> Sequence[StationStatus]:
    """Print the worst stations, and return them. The points of a group are spoken of as one, and so are left out."""
    own = ~(status.table["point"] & (status.table["group"] != ""))
    pressing = int(status.marks["needs_attention"][own].sum())
    least, most = (0, SHORT_LIST) if status.timeline.points.any() else (SHORT_LIST, MOST_STATIONS_SHOWN)
    if shown := status.stations[own.to_numpy().nonzero()[0][: min(max(pressing, least), most)]]:
        rows = [(each.station, each.level, each.health, amount(each.state["velocity"])) for each in shown]
        show_table("", ["station", "level", "health", "mm/day"], rows, text_columns=3)
    more = int(own.sum()) - len(shown)
    if pressing > len(shown):
        say(f"Of the other {more:,} stations, {pressing - len(shown):,} need attention: see the report.")
    elif more:
        say(f"The other {more:,} stations need no attention.")
    return shown


def show_forecast(status: SiteStatus, run: ForecastRun, outputs: Outputs) -> None:
    """The advisories and the model's notes, and which files were written."""
    if run.error:
        complain(f"The model {run.model} failed, so there is no forecast. The measured warnings stand.\n{run.error}")
    for line in advisory_lines(status)[:MOST_STATIONS_SHOWN]:
        say(line)
    for note in run.notes:
        say(note)
    for name, cause in outputs.problems.items():
        complain(f"Could not write {outputs.folder / name}: {cause}")
    if outputs.overtaken:
        say(f"A run that started later has written to {outputs.folder}, so its outputs were kept.")
    elif not outputs.problems:
        layers = "points.geojson, groups.geojson, " * (status.site.geographic is not None)
        say(f"Wrote forecast.csv, {layers}status.json and report.html in {outputs.folder}")


def show_scenario(name: str, found: ScenarioRun, plain: ForecastRun) -> None:
    """The largest movements under a scenario, with its advisories and the notes that the plain forecast lacks."""
    rows = [
        (row.station, row.component, *(f"{mm:+.1f}".replace("+nan", "-") for mm in row[2:]))
        for row in found.movement.head(SHORT_LIST).itertuples(index=False)
    ]
    header = ["station", "component", "plain", "scenario", "lower", "upper"]
    show_table(f"Scenario {name}: movement over the horizon, in mm", header, rows, text_columns=2)
    for line in (*found.advisories, *(note for note in found.notes if note not in plain.notes)):
        say(f"In the scenario: {line}")
