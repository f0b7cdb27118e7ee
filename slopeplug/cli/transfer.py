"""`slopeplug transfer`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import slopeplug
from slopeplug.cli.contest import (
    Device,
    Jobs,
    PaperFigures,
    SaveForecasts,
    Scheduler,
    Seeds,
    Threads,
    hold_contest,
    names,
)
from slopeplug.cli.terminal import DEFAULT_OUT, OutFolder, SiteFile
from slopeplug.errors import SiteError


def transfer(
    site: SiteFile,
    target: Annotated[Path | None, typer.Argument(help="The site file to score on. By default, SITE.")] = None,
    stations: Annotated[str, typer.Option(help="The stations of SITE to train on, with commas.")] = "",
    models: Annotated[str, typer.Option(help="Model names, with commas.")] = "vgcat",
    calibration_steps: Annotated[int | None, typer.Option(help="Rows that set the target's scales.")] = None,
    out: OutFolder = DEFAULT_OUT / "transfer",
    save_forecasts: SaveForecasts = False,
    paper_figures: PaperFigures = False,
    seeds: Seeds = 1,
    jobs: Jobs = None,
    threads: Threads = 1,
    device: Device = "auto",
    scheduler: Scheduler = None,
) -> None:
    """Train on one site or some stations, and score on another or the rest, with the weights frozen."""
    whole = slopeplug.load_site(site)
    source = whole.select(names(stations)) if stations else whole
    others = [station for station in whole.stations if station not in source.stations]
    if target is None and not others:
        raise SiteError("Name a second site file to score on, or leave some stations out of --stations.")
    scored = whole.select(others) if target is None else slopeplug.load_site(target)
    options: Any = {"seeds": seeds, "jobs": jobs, "threads": threads, "device": device, "scheduler": scheduler}
    run = partial(slopeplug.transfer, source, scored, names(models), calibration_steps=calibration_steps, **options)
    hold_contest(run, out, save_forecasts=save_forecasts, paper_figures=paper_figures)
