"""`slopeplug forecast`: the hourly job."""

from __future__ import annotations

import time
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from slopeplug.cli.terminal import DEFAULT_OUT, OutFolder, SiteFile, complain, say, show_table

if TYPE_CHECKING:
    from slopeplug.monitoring.outputs import Outputs
    from slopeplug.report.shift import ForecastRun
    from slopeplug.warning.status import SiteStatus

NEEDS_MENDING, LEVEL_REACHED, MODEL_FAILED, CANNOT_TELL = 1, 3, 4, 5
CALM_STATIONS_SHOWN = 20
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
) -> None:
    """Write the warnings, a forecast and the shift report.

    Exits with 3 if --fail-at is reached, 5 if it cannot be judged, and 4 if the model failed.
    """
    started_ns = time.time_ns()
    from slopeplug.monitoring.job import add_forecast, judge
    from slopeplug.monitoring.outputs import Outputs
    from slopeplug.report.shift import ForecastRun, Upkeep
    from slopeplug.warning.record import step_days

    outputs = Outputs(out, started_ns)
    status = judge(site, outputs, as_of)
    if not as_of:
        outputs.upkeep = Upkeep(fresh_seconds=3 * 86400 * max(step_days(status.site), 1 / 24))
    outputs.publish(status, ForecastRun(model))
    _show(status)
    status, run = add_forecast(status, outputs, model, lambda _: model)
    _show_forecast(status, run, outputs)
    supposed = scenario is None or _show_scenario(status, run, model, scenario, out)
    if code := _exit_code(status, run, outputs, fail_at) or NEEDS_MENDING * (not supposed):
        raise typer.Exit(code)


def _show(status: SiteStatus) -> None:
    from slopeplug.warning.summary import as_of_text, movement_text
    from slopeplug.warning.wording import amount

    pressing = sum(station.needs_attention for station in status.stations)
    shown = status.stations[: max(pressing, CALM_STATIONS_SHOWN)]
    label = " (simulated)" if status.site.simulated else ""
    say(f"{status.site.name}{label}, as of {as_of_text(status)}: {status.level}")
    rows = [(each.station, each.level, each.health, amount(each.state["velocity"])) for each in shown]
    show_table("", ["station", "level", "health", "mm/day"], rows, text_columns=3)
    if len(shown) < len(status.stations):
        say(f"The other {len(status.stations) - len(shown)} stations need no attention.")
    for each in shown:
        calm = each.level in ("green", "not set") and each.health == "ok" and not each.jumped
        if lines := [*([] if calm else each.reasons), *each.actions, *movement_text(each, status.clock)]:
            say(f"{each.station}: {' '.join(lines)}")
    for note in status.notes:
        say(note)


def _show_forecast(status: SiteStatus, run: ForecastRun, outputs: Outputs) -> None:
    if run.error:
        complain(f"The model {run.model} failed, so there is no forecast. The measured warnings stand.\n{run.error}")
    for station in status.stations:
        for advisory in station.advisories:
            say(f"{station.station}: {advisory.text}")
    for note in run.notes:
        say(note)
    for name, cause in outputs.problems.items():
        complain(f"Could not write {outputs.folder / name}: {cause}")
    if outputs.overtaken:
        say(f"A run that started later has written to {outputs.folder}, so its outputs were kept.")
    elif not outputs.problems:
        say(f"Wrote forecast.csv, status.json and report.html in {outputs.folder}")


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

    if fail_at and LEVELS.index(status.level) >= LEVELS.index(fail_at):
        complain(f"The site is at {status.level}.")
        return LEVEL_REACHED
    if outputs.problems or status.settings.absent_stations(status.site):
        return NEEDS_MENDING
    if fail_at and not status.judged:
        complain("--fail-at cannot be judged: most stations lack rules or healthy readings, or a file was not read.")
        return CANNOT_TELL
    return MODEL_FAILED if run.error else 0
