"""`slopeplug forecast`: the hourly job."""

from __future__ import annotations

import time
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from slopeplug.cli.contest import Scheduler
from slopeplug.cli.terminal import DEFAULT_OUT, OutFolder, SiteFile, complain, progress_bar, say, show_table

if TYPE_CHECKING:
    from slopeplug.monitoring.outputs import Outputs
    from slopeplug.report.shift.report import ForecastRun
    from slopeplug.warning.status.site import SiteStatus

NEEDS_MENDING, LEVEL_REACHED, MODEL_FAILED, CANNOT_TELL = 1, 3, 4, 5
CALM_STATIONS_SHOWN, MOST_STATIONS_SHOWN = 20, 100
Model = Annotated[str, typer.Option(help="A model's name, or a folder from `slopeplug train`.")]
AsOf = Annotated[
    str | None, typer.Option(metavar="TIME", help="Use nothing later; in the site's zone.", show_default="now")
]


class Alarm(StrEnum):
    yellow = "yellow"
    orange = "orange"
    red = "red"


def forecast(
    site: SiteFile,
    model: Model = "auto",
    as_of: AsOf = None,
    out: OutFolder = DEFAULT_OUT,
    fail_at: Annotated[
        Alarm | None,
        typer.Option(case_sensitive=False, help="Exit with 3 at this measured level or above: yellow, orange or red."),
    ] = None,
    scenario: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also forecast with these coming covariates, to scenario.csv.")
    ] = None,
    scheduler: Scheduler = None,
) -> None:
    """Write the warnings, a forecast and the shift report.

    Exits with 3 if --fail-at is reached, 5 if it cannot be judged, and 4 if the model failed.
    """
    started_ns = time.time_ns()
    from slopeplug.blocks import BlockRunner
    from slopeplug.monitoring.job import add_forecast, judge
    from slopeplug.monitoring.outputs import Outputs
    from slopeplug.report.shift.report import ForecastRun, Upkeep
    from slopeplug.warning.readings.record import step_days

    outputs = Outputs(out, started_ns)
    with progress_bar() as advance:
        status = judge(site, outputs, as_of, BlockRunner(scheduler, advance))
    if not as_of:
        outputs.upkeep = Upkeep(fresh_seconds=3 * 86400 * max(step_days(status.site), 1 / 24))
    outputs.publish(status, ForecastRun(model))
    _show(status)
    with progress_bar() as advance:
        status, run = add_forecast(status, outputs, model, lambda _: model, BlockRunner(scheduler, advance))
    _show_forecast(status, run, outputs)
    supposed = scenario is None or _show_scenario(status, run, model, scenario, out)
    if code := _exit_code(status, run, outputs, fail_at) or NEEDS_MENDING * (not supposed):
        raise typer.Exit(code)


def _show(status: SiteStatus) -> None:
    from slopeplug.warning.status.summary import as_of_text, movement_text
    from slopeplug.warning.wording import amount, pace

    label = " (simulated)" if status.site.simulated else ""
    say(f"{status.site.name}{label}, as of {as_of_text(status)}: {status.level}")
    if groups := status.groups[:CALM_STATIONS_SHOWN]:
        rows = [(each.name, each.level, each.health, each.size, pace(each.mean_velocity)) for each in groups]
        show_table("", ["group", "level", "health", "size", "mean velocity"], rows, text_columns=3)
    if more := len(status.groups) - len(groups):
        say(f"The other {more:,} groups are in the report.")
    # The points of a group are spoken of as one.
    free = ~(status.table["point"] & (status.table["group"] != ""))
    pressing = int(status.marks["needs_attention"][free].sum())
    least, most = (
        (0, CALM_STATIONS_SHOWN) if status.timeline.points.any() else (CALM_STATIONS_SHOWN, MOST_STATIONS_SHOWN)
    )
    if shown := status.stations[free.to_numpy().nonzero()[0][: min(max(pressing, least), most)]]:
        stations = [(each.station, each.level, each.health, amount(each.state["velocity"])) for each in shown]
        show_table("", ["station", "level", "health", "mm/day"], stations, text_columns=3)
    if more := int(free.sum()) - len(shown):
        unseen = pressing - len(shown)
        say(
            f"Of the other {more:,} stations, {unseen:,} need attention: see the report."
            if unseen > 0
            else f"The other {more:,} stations need no attention."
        )
    for each in (*(group for group in groups if group.point), *shown):
        calm = each.level in ("green", "not set") and each.health == "ok" and not each.jumped
        if lines := [*([] if calm else each.reasons), *each.actions, *movement_text(each, status.clock)]:
            say(f"{each.station}: {' '.join(lines)}")
    for note in status.notes:
        say(note)


def _show_forecast(status: SiteStatus, run: ForecastRun, outputs: Outputs) -> None:
    from slopeplug.warning.status.summary import advisory_lines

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


def _show_scenario(status: SiteStatus, run: ForecastRun, model: str, file: Path, out: Path) -> bool:
    """Write and print the what-if, once the plain outputs stand. Returns whether it could be made."""
    from slopeplug.errors import described
    from slopeplug.monitoring.scenario import FILE, run_scenario

    try:
        found = run_scenario(status, run.table, model, file, out)
    except Exception as error:
        complain(f"The scenario could not be run. The plain outputs stand.\n{described(error)}")
        return False
    rows = [
        (row.station, row.component, *(f"{mm:+.1f}".replace("+nan", "-") for mm in row[2:]))
        for row in found.movement.head(CALM_STATIONS_SHOWN).itertuples(index=False)
    ]
    header = ["station", "component", "plain", "scenario", "lower", "upper"]
    show_table(f"Scenario {file.name}: movement over the horizon, in mm", header, rows, text_columns=2)
    for line in (*found.advisories, *(note for note in found.notes if note not in run.notes)):
        say(f"In the scenario: {line}")
    say(f"Wrote {out / FILE}")
    return True


def _exit_code(status: SiteStatus, run: ForecastRun, outputs: Outputs, fail_at: Alarm | None) -> int:
    from slopeplug.warning import LEVELS
    from slopeplug.warning.status.summary import named

    if fail_at and LEVELS.index(status.level) >= LEVELS.index(fail_at):
        complain(f"The site is at {status.level}.")
        return LEVEL_REACHED
    if outputs.problems or status.timeline.absent_stations:
        return NEEDS_MENDING
    if fail_at and not status.judged:
        complain("--fail-at cannot be judged: most stations lack rules or healthy readings, or a file was not read.")
        return CANNOT_TELL
    if fail_at and (doubted := status.table["level"].to_numpy() >= LEVELS.index(fail_at)).any():
        complain(f"--fail-at cannot be judged: no neighbour bears out the level of {named(status, doubted)}.")
        return CANNOT_TELL
    return MODEL_FAILED if run.error else 0
