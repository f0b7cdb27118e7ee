"""What `compare`, `transfer` and `demo` share: options, the progress bar and the table of scores."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from slopeplug.cli.terminal import complain, console, say, show_table

if TYPE_CHECKING:
    from slopeplug.evaluation import Comparison

Seeds = Annotated[int, typer.Option(min=1, help="Train each model with this many seeds.")]
SaveForecasts = Annotated[bool, typer.Option("--save-forecasts", help="Also write forecasts.csv.")]
PaperFigures = Annotated[bool, typer.Option("--paper-figures", help="Write every figure as SVG and PDF.")]
Jobs = Annotated[int | None, typer.Option(min=1, help="Local processes. By default, one a core.")]
Threads = Annotated[int, typer.Option(min=1, help="Threads of each process. More change a network's rounding.")]
Device = Annotated[str, typer.Option(help="auto (a GPU if there is one), cpu, cuda or cuda:N.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
COLUMNS = {"mae": ".3f", "rmse": ".3f", "skill": ".3f", "coverage": ".1%", "n": "d"}
SHORT = {"parameters": "params", "training_steps": "steps"}
"""Headings that keep the table within 80 columns."""


def names(listed: str) -> list[str]:
    return [name.strip() for name in listed.split(",") if name.strip()]


def hold_contest(
    run: Callable[..., "Comparison"], out: Path, *, save_forecasts: bool = False, paper_figures: bool = False
) -> None:
    """Run, write and print a comparison. Exit with 1, once all is written, if a model failed."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    from slopeplug.report.comparison.files import write_comparison

    out.mkdir(parents=True, exist_ok=True)
    text = TextColumn("{task.description}", markup=False)
    columns = (SpinnerColumn(), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), text)
    with Progress(*columns, console=console(stderr=True)) as bar:
        row = bar.add_task("starting", total=None)

        def advance(done: int, total: int, label: str) -> None:
            bar.update(row, completed=done, total=total, description=f"finished {label}")

        comparison = run(cache=out / "trials", progress=advance)
    report = write_comparison(comparison, out, forecasts=save_forecasts, paper_figures=paper_figures)
    _print_scores(comparison)
    if reused := sum(task["reused"] for task in comparison.manifest["tasks"]):
        say(f"Reused {reused} finished trial{'s' * (reused > 1)} from {out / 'trials'}.")
    say(f"Wrote {out / 'scores.csv'} and {report}")
    for model, reason in comparison.failures.items():
        complain(f"{model} failed: {reason}")
    if comparison.failures:
        raise typer.Exit(1)


def _print_scores(comparison: "Comparison") -> None:
    from slopeplug.report.page import number

    site, scores = comparison.plan.site, comparison.scores.dropna(subset="mae").sort_values("mae", kind="stable")
    shown = COLUMNS | dict.fromkeys(comparison.effort, ",d")
    rows = [
        [comparison.shown(row["model"]), row["verdict"], *(number(row[name], spec) for name, spec in shown.items())]
        for _, row in scores.iterrows()
    ]
    header = ["model", "verdict", *(SHORT.get(name, name) for name in shown)]
    show_table(f"{site.name}{' (simulated data)' * site.simulated}: test scores, in mm", header, rows, text_columns=2)
    say(f"A verdict is against both persistence and drift. {comparison.conclusion}")
    scored, skipped = comparison.origin_counts.sum()
    say(f"Gaps left {skipped:,} of {scored + skipped:,} origins unscored, counting each station's apart.")
    if refits := comparison.manifest["refits"]:
        say(f"Each model was fitted anew {refits:,} time{'s' * (refits > 1)} over the test span.")
    for model, note in comparison.notes.items():
        say(f"{model}: {note}")
