"""`slopeplug forecast`: the hourly job."""

from __future__ import annotations

import time
from datetime import timedelta
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from slopeplug.cli.contest import Scheduler
from slopeplug.cli.terminal import DEFAULT_OUT, OutFolder, SiteFile, complain, progress_bar, say

if TYPE_CHECKING:
    from slopeplug.monitoring.outputs import Outputs
    from slopeplug.report.shift.report import ForecastRun
    from slopeplug.warning.status.site import SiteStatus

NEEDS_MENDING, LEVEL_REACHED, MODEL_FAILED, CANNOT_TELL = 1, 3, 4, 5
FRESH_STEPS = 3
"""After this many steps, or hours if that is longer, the report says that it is old."""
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
    from slopeplug.cli.printout import show_forecast, show_status
    from slopeplug.monitoring.job import add_forecast, judge
    from slopeplug.monitoring.outputs import Outputs
    from slopeplug.report.shift.report import ForecastRun, Upkeep
    from slopeplug.warning.readings.record import step_days

    outputs = Outputs(out, started_ns)
    with progress_bar() as advance:
        status = judge(site, outputs, as_of, BlockRunner(scheduler, advance))
    if not as_of:
        step = max(timedelta(days=step_days(status.site)), timedelta(hours=1))
        outputs.upkeep = Upkeep(fresh_seconds=FRESH_STEPS * step.total_seconds())
    outputs.publish(status, ForecastRun(model))
    show_status(status)
    with progress_bar() as advance:
        status, run = add_forecast(status, outputs, model, lambda _: model, BlockRunner(scheduler, advance))
    show_forecast(status, run, outputs)
    scenario_failed = scenario is not None and not _add_scenario(status, run, model, scenario, out)
    if code := _exit_code(status, run, outputs, fail_at):
        raise typer.Exit(code)
    if scenario_failed:
        raise typer.Exit(NEEDS_MENDING)


def _add_scenario(status: SiteStatus, run: ForecastRun, model: str, file: Path, out: Path) -> bool:
    """Write and print the what-if, once the plain outputs stand. Returns whether it could be made."""
    from slopeplug.cli.printout import show_scenario
    from slopeplug.errors import described
    from slopeplug.monitoring.scenario import FILE, run_scenario

    try:
        found = run_scenario(status, run.table, model, file, out)
    except Exception as error:
        complain(f"The scenario could not be run. The plain outputs stand.\n{described(error)}")
        return False
    show_scenario(file.name, found, run)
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
