"""Everything that a comparison writes: tables, figures, the report and the manifest."""

from __future__ import annotations

import json
from os import PathLike
from pathlib import Path

import pandas as pd

from slopeplug.evaluation.results import BREAKDOWNS, Comparison
from slopeplug.output import write_csv, write_text
from slopeplug.report.comparison_figures import comparison_charts
from slopeplug.report.network import network_figures
from slopeplug.report.page import write_page
from slopeplug.report.vector import write_vector

HEADINGS = {
    "mae": "MAE (mm)",
    "rmse": "RMSE (mm)",
    "r2": "R2",
    "smape": "sMAPE (%)",
    "skill": "Skill",
    "coverage": "Coverage",
    "width": "Width (mm)",
    "interval_score": "Interval score (mm)",
    "n": "Cells",
}


def write_comparison(comparison: Comparison, folder: str | PathLike, *, forecasts: bool = False) -> Path:
    """Write the tables and the report into `folder`, with forecasts.csv if asked, and return the report's path."""
    folder, site = Path(folder), comparison.plan.site
    breakdowns = {name: comparison.by(name) for name in BREAKDOWNS}
    write_csv(folder / "scores.csv", comparison.scores)
    write_csv(folder / "paired_tests.csv", comparison.pairs)
    labels = ["model", "note"] if comparison.notes else ["model"]
    write_text(folder / "latex" / "scores.tex", _latex(comparison.scores, labels))
    for name, table in breakdowns.items():
        write_csv(folder / f"scores_by_{name}.csv", table)
        write_text(
            folder / "latex" / f"scores_by_{name}.tex", _latex(table, ["model", name, *["note"] * ("note" in table)])
        )
    if forecasts:
        write_csv(folder / "forecasts.csv", comparison.forecasts)
    write_text(folder / "manifest.json", json.dumps(comparison.manifest, indent=1, default=repr) + "\n")

    charts = comparison_charts(comparison)
    for chart in charts:
        write_vector(folder / "figures" / chart.name, chart.title + " (simulated)" * site.simulated, chart.spec)
    graph_model, graphs = _graphs(comparison)
    write_page(
        folder / "report.html",
        "comparison.html",
        site=site,
        comparison=comparison,
        manifest=comparison.manifest,
        scores=comparison.scores.dropna(subset="mae").sort_values("mae", kind="stable"),
        breakdowns=breakdowns,
        charts=charts,
        graph_model=graph_model,
        network=network_figures(site, graphs),
    )
    return folder / "report.html"


def _graphs(comparison: Comparison) -> tuple[str, dict[pd.Timestamp, pd.DataFrame]]:
    """The graphs of the last model that has any, by time."""
    for label, insights in reversed(comparison.insights.items()):
        if graphs := {one.time or comparison.plan.site.times[-1]: one.table for one in insights if one.kind == "graph"}:
            return label, graphs
    return "", {}


def _latex(table: pd.DataFrame, labels: list[str]) -> str:
    """A booktabs table, with users' text escaped."""
    shown = table[[*labels, *HEADINGS]].rename(columns=HEADINGS)
    styled = shown.style.hide().format(precision=3, na_rep="--", escape="latex").format_index(escape="latex", axis=1)
    return styled.to_latex(hrules=True)
