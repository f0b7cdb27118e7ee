"""`slopeplug compare`."""

from functools import partial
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


def compare(
    site: SiteFile,
    models: Annotated[str, typer.Option(help="Model names, with commas. By default, those of the preset.")] = "",
    preset: Annotated[
        str, typer.Option(help="default (auto), ablation, ablation-paper, vgcat-paper or graph-paper.")
    ] = "default",
    out: OutFolder = DEFAULT_OUT / "compare",
    save_forecasts: SaveForecasts = False,
    paper_figures: PaperFigures = False,
    refit_every: Annotated[
        int | None, typer.Option(min=1, metavar="STEPS", help="Fit anew this often over the test span.")
    ] = None,
    seeds: Seeds = 1,
    jobs: Jobs = None,
    threads: Threads = 1,
    device: Device = "auto",
    scheduler: Scheduler = None,
) -> None:
    """Train models, and score them on the last part of the record beside persistence and drift."""
    loaded = slopeplug.load_site(site)
    options: Any = {"seeds": seeds, "jobs": jobs, "threads": threads, "device": device, "scheduler": scheduler}
    run = partial(slopeplug.compare, loaded, names(models) or None, preset=preset, refit_every=refit_every, **options)
    hold_contest(run, out, save_forecasts=save_forecasts, paper_figures=paper_figures)
