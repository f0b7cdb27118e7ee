"""Everything that a comparison writes: tables, figures, the report and the manifest."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from os import PathLike
from pathlib import Path

import pandas as pd

from slopeplug.evaluation.breakdowns import BREAKDOWNS
from slopeplug.evaluation.layouts import direction_table, mean_error_table, station_table, variability_table
from slopeplug.evaluation.results import Comparison
from slopeplug.figures.labels import HEADINGS
from slopeplug.output import write_csv, write_text
from slopeplug.report.comparison.charts import METRICS, detail_charts, main_charts, model_charts, paper_charts
from slopeplug.report.comparison.network import network_figures
from slopeplug.report.comparison.traces import plotly_spec
from slopeplug.report.comparison.vector import SUFFIXES, write_vector
from slopeplug.report.page import write_page

LATEX_SCORES = ["mae", "rmse", "skill", "coverage", "width", "interval_score", "n"]
LAYOUTS: dict[str, Callable[[Comparison], pd.DataFrame]] = {
    "directions": direction_table,
    "variability": variability_table,
    "stations": station_table,
    "mean_errors": mean_error_table,
}


def write_comparison(
    comparison: Comparison, folder: str | PathLike, *, forecasts: bool = False, paper_figures: bool = False
) -> Path:
    """Write a comparison's tables as CSV and LaTeX, its main figures as SVG and PDF, its report and its manifest.

    Parameters
    ----------
    comparison
        From `compare` or `transfer`.
    folder
        Made if need be. An earlier comparison's files there are replaced or removed.
    forecasts
        Also write every forecast, as forecasts.csv.
    paper_figures
        Also draw the papers' other figures, those of R2 and sMAPE among them, and write all as SVG and PDF.

    Returns
    -------
    pathlib.Path
        That of report.html.
    """
    folder, site = Path(folder), comparison.plan.site
    breakdowns = {name: comparison.by(name) for name in BREAKDOWNS}
    write_csv(folder / "scores.csv", comparison.scores)
    write_csv(folder / "paired_tests.csv", comparison.pairs)
    write_csv(folder / "scores_by_station_and_component.csv", comparison.by("station", "component"))
    labels = ["model", *["note"] * bool(comparison.notes)]
    write_text(folder / "latex" / "scores.tex", _latex_scores(comparison.scores, labels, comparison.effort))
    for name, table in breakdowns.items():
        write_csv(folder / f"scores_by_{name}.csv", table)
        labels = ["model", name, *["note"] * ("note" in table)]
        write_text(folder / "latex" / f"scores_by_{name}.tex", _latex_scores(table, labels, []))
    for name, lay_out in LAYOUTS.items():
        write_text(folder / "latex" / f"{name}.tex", _latex(lay_out(comparison).reset_index()))
    if forecasts:
        write_csv(folder / "forecasts.csv", comparison.forecasts)

    main, own = main_charts(comparison), model_charts(comparison)
    details = detail_charts(comparison) | (paper_charts(comparison) if paper_figures else {})
    own = {name + "-own" * (name in main | details): chart for name, chart in own.items()}
    figures = main | own | (details if paper_figures else {})
    for name, chart in figures.items():
        write_vector(folder / "figures" / name, chart)
    optional = [f"figures/{name}{suffix}" for name in figures for suffix in SUFFIXES] + ["forecasts.csv"] * forecasts
    _remove_outdated(folder, optional)
    manifest = {**comparison.manifest, "optional_files": optional}
    write_text(folder / "manifest.json", json.dumps(manifest, indent=1, default=repr) + "\n")
    graph_model, graphs = _graphs(comparison)
    write_page(
        folder / "report.html",
        "comparison.html",
        site=site,
        comparison=comparison,
        manifest=comparison.manifest,
        scores=comparison.scores.dropna(subset="mae").sort_values("mae", kind="stable"),
        breakdowns=breakdowns,
        directions=direction_table(comparison, metrics=METRICS),
        charts=[(name, chart, plotly_spec(chart)) for name, chart in (main | details | own).items()],
        graph_model=comparison.shown(graph_model),
        network=network_figures(site, graphs),
    )
    return folder / "report.html"


def _remove_outdated(folder: Path, written: list[str]) -> None:
    """Remove the figures and forecasts that the folder's last comparison wrote and this one did not."""
    with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
        outdated = set(json.loads((folder / "manifest.json").read_bytes())["optional_files"]) - set(written)
        for path in (*folder.glob("forecasts.csv"), *folder.glob("figures/*")):
            if path.relative_to(folder).as_posix() in outdated:
                path.unlink()


def _graphs(comparison: Comparison) -> tuple[str, dict[pd.Timestamp, pd.DataFrame]]:
    """The graphs of the last model that has any, by time."""
    for label, insights in reversed(comparison.insights.items()):
        if graphs := {one.time or comparison.plan.site.times[-1]: one.table for one in insights if one.kind == "graph"}:
            return label, graphs
    return "", {}


def _latex_scores(table: pd.DataFrame, labels: list[str], more: list[str]) -> str:
    return _latex(table[[*labels, *LATEX_SCORES, *more]].rename(columns=HEADINGS))


def _latex(table: pd.DataFrame) -> str:
    """A booktabs table, with users' text escaped."""
    styled = table.style.hide().format(precision=3, na_rep="--", escape="latex").format_index(escape="latex", axis=1)
    return styled.to_latex(hrules=True, multicol_align="c")
