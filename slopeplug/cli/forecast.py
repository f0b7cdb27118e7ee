"""`slopeplug forecast`: the hourly job."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from slopeplug.cli.terminal import DEFAULT_OUT, OutFolder, SiteFile, complain, say, show_table
from slopeplug.errors import SlopeplugError

if TYPE_CHECKING:
    from slopeplug.report.shift import ForecastRun
    from slopeplug.warning.status import SiteStatus

LEVEL_REACHED, MODEL_FAILED, CANNOT_TELL = 3, 4, 5
CALM_STATIONS_SHOWN = 20


class Alarm(StrEnum):
    yellow = "yellow"
    orange = "orange"
    red = "red"


def forecast(
    site: SiteFile,
    model: Annotated[str, typer.Option(help="A model's name, or a folder from `slopeplug train`.")] = "auto",
    as_of: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Use nothing later; in the site's zone.", show_default="now"),
    ] = None,
    out: OutFolder = DEFAULT_OUT,
    fail_at: Annotated[
        Alarm | None, typer.Option(case_sensitive=False, help="Exit with 3 at this measured level or above.")
    ] = None,
) -> None:
    """Write the warnings, a forecast and the shift report.

    Exits with 3 if --fail-at is reached, 5 if it cannot be judged, and 4 if the model failed.
    """
    import pandas as pd

    from slopeplug.site import load_site
    from slopeplug.site.parsing.clock import Moment
    from slopeplug.warning import assess

    moment = Moment.parse(pd.Timestamp.now("UTC").floor("s") if as_of is None else as_of)
    loaded = load_site(site, as_of=as_of or "now")
    status = assess(loaded, pd.Timestamp(moment.first(loaded.timezone)))
    _show(status)
    run = _forecast_and_write(status, model, out)
    if code := _exit_code(status, run, fail_at):
        raise typer.Exit(code)


def _forecast_and_write(status: SiteStatus, model: str, out: Path) -> ForecastRun:
    """The measured warnings are written first, so that they survive even a model that kills the process."""
    from slopeplug.report.shift import ForecastRun, write_shift

    write_shift(out, status, ForecastRun(model))
    try:
        from slopeplug.evaluation.outlook import make_outlook

        outlook = make_outlook(status.site, model)
        status = status.with_forecast(outlook.table)
        run = ForecastRun(outlook.model, outlook.table, outlook.track_record, outlook.notes)
    except Exception as error:
        cause = str(error) if isinstance(error, SlopeplugError) else f"{type(error).__name__}: {error}"
        run = ForecastRun(model, error=cause)
        complain(f"The model {model} failed, so there is no forecast. The measured warnings stand.\n{cause}")
    write_shift(out, status, run)
    for station in status.stations:
        for advisory in station.advisories:
            say(f"{station.station}: {advisory.text}")
    for note in run.notes:
        say(note)
    say(f"Wrote forecast.csv, status.json and report.html in {out}")
    return run


def _show(status: SiteStatus) -> None:
    from slopeplug.report.shift import as_of_text, movement_text
    from slopeplug.warning.wording import Clock, amount

    pressing = sum(station.needs_attention for station in status.stations)
    shown = status.stations[: max(pressing, CALM_STATIONS_SHOWN)]
    say(f"{status.site.name}{' (simulated)' if status.site.simulated else ''}, as of {as_of_text(status)}")
    rows = [(each.station, each.level, each.health, amount(each.state["velocity"])) for each in shown]
    show_table("", ["station", "level", "health", "mm/day"], rows, text_columns=3)
    if len(shown) < len(status.stations):
        say(f"The other {len(status.stations) - len(shown)} stations need no attention.")
    for each in shown:
        reasons = each.reasons if each.actions or each.level in Alarm.__members__ else []
        if lines := [*reasons, *each.actions, *movement_text(each, Clock.of(status.site))]:
            say(f"{each.station}: {' '.join(lines)}")
    for note in status.notes:
        say(note)


def _exit_code(status: SiteStatus, run: ForecastRun, fail_at: Alarm | None) -> int:
    from slopeplug.warning.history import LEVELS, NOT_SET, UNKNOWN

    if fail_at is not None:
        if LEVELS.index(status.level) >= LEVELS.index(fail_at):
            complain(f"The site is at {status.level}.")
            return LEVEL_REACHED
        if not any(each.health == "ok" and each.level not in (NOT_SET, UNKNOWN) for each in status.stations):
            complain("--fail-at cannot be judged: no station has both rules and healthy readings.")
            return CANNOT_TELL
    return MODEL_FAILED if run.error else 0
