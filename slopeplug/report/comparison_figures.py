"""The figures of a comparison, as plotly's plain dicts. The page and the vector files both draw from these."""

from __future__ import annotations

import itertools
import re
from typing import Any, NamedTuple

import numpy as np

from slopeplug.evaluation.results import Comparison
from slopeplug.forecasting.contract import Insight
from slopeplug.report.page import plot_label

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"]
DASHES = ["solid", "dash", "dashdot"]
REFERENCE_LINES = {"persistence": {"color": "#555555", "dash": "dot"}, "drift": {"color": "#a0a0a0", "dash": "dash"}}
MOST_STATIONS_SHOWN = 4
MOST_MODELS_SHOWN = 3
MOST_POINTS = 2000


class Chart(NamedTuple):
    name: str
    """Its file name, which never holds users' text."""
    title: str
    caption: str
    spec: dict[str, Any]


def comparison_charts(comparison: Comparison) -> list[Chart]:
    lines = _line_styles([task.label for task in comparison.first_seeds])
    charts = [_by_lead(comparison, lines), _error_boxes(comparison, lines), *_against_observed(comparison, lines)]
    drawn = {
        re.sub(r"\W+", "-", one.name, flags=re.ASCII): (label, one)
        for label, insights in comparison.insights.items()
        for one in insights
        if one.kind in ("bars", "heatmap")
    }
    return charts + [_insight(name, *latest) for name, latest in drawn.items()]


def _line_styles(labels: list[str]) -> dict[str, dict[str, str]]:
    styles = ({"color": colour, "dash": dash} for dash in itertools.cycle(DASHES) for colour in COLOURS)
    return {label: REFERENCE_LINES.get(label) or next(styles) for label in labels}


def _spec(data: list[dict[str, Any]], x: str, y: str, **axes: dict[str, Any]) -> dict[str, Any]:
    titles = {"xaxis": x, "yaxis": y}
    return {"data": data, "layout": {axis: {"title": {"text": titles[axis]}, **axes.get(axis, {})} for axis in titles}}


def _line(name: str, x: Any, y: Any, style: dict[str, str]) -> dict[str, Any]:
    mode = "lines" if len(x) > 1 else "markers"
    return {"type": "scatter", "mode": mode, "name": plot_label(name), "x": list(x), "y": list(y), "line": style}


def _by_lead(comparison: Comparison, lines: dict[str, dict[str, str]]) -> Chart:
    table = comparison.by("lead")
    models = table.groupby("model", sort=False)
    data = [_line(comparison.shown(label), rows["lead"], rows["mae"], lines[label]) for label, rows in models]
    wide = table["mae"].max() > 30 * table["mae"].min() > 0
    spec = _spec(data, "Lead (steps)", "MAE (mm)", yaxis={"type": "log"} if wide else {"rangemode": "tozero"})
    return Chart("lead", "Error by lead", "Pooled over stations and components.", spec)


def _error_boxes(comparison: Comparison, lines: dict[str, dict[str, str]]) -> Chart:
    scored = ~np.isnan(comparison.observed)
    data = []
    for task in comparison.first_seeds:
        errors = (comparison.bands[task].forecast - comparison.observed)[scored]
        parts = zip(
            ("lowerfence", "q1", "median", "q3", "upperfence"), np.percentile(errors, [5, 25, 50, 75, 95]), strict=True
        )
        name = plot_label(comparison.shown(task.label))
        box = {"type": "box", "x": [name], "line": {"color": lines[task.label]["color"]}}
        data.append({**box, "name": name, "showlegend": False, **{key: [mm] for key, mm in parts}})
    caption = "Boxes span the quartiles, and whiskers the 5th to 95th percentiles, for each model's first seed."
    return Chart(
        "errors", "Spread of errors", caption, _spec(data, "", "Forecast less reading (mm)", xaxis={"type": "category"})
    )


def _against_observed(comparison: Comparison, lines: dict[str, dict[str, str]]) -> list[Chart]:
    """The longest lead of the best models and persistence, on the stations that moved most, as they moved most."""
    site, origins = comparison.plan.site, comparison.plan.test_origins
    step = 1 + len(origins) // MOST_POINTS
    readings = site.displacement.iloc[origins[::step] + site.horizon]
    smooth_mm = readings.rolling(1 + len(readings) // 4, min_periods=1 + len(readings) // 10).median()
    moved_mm = (smooth_mm.max() - smooth_mm.min()).dropna().sort_values(ascending=False)
    columns = moved_mm.groupby("station", sort=False).head(1).index[:MOST_STATIONS_SHOWN]
    shown = {"persistence", *comparison.scores.nsmallest(MOST_MODELS_SHOWN, "mae")["model"]}
    forecasts_mm = {
        task.label: np.where(np.isnan(comparison.observed), np.nan, comparison.bands[task].forecast)[::step, -1]
        for task in comparison.first_seeds
        if task.label in shown
    }
    charts = []
    for number, (station, component) in enumerate(columns, start=1):
        column = site.displacement.columns.get_loc((station, component))
        data = [
            _line(comparison.shown(label), readings.index, mm[:, column], lines[label])
            for label, mm in forecasts_mm.items()
        ]
        dots = {"mode": "markers", "marker": {"color": "#000000", "size": 3}}
        data.append(_line("readings", readings.index, readings.iloc[:, column], {}) | dots)
        caption = f"Scored forecasts of the best models, each made {site.horizon} steps before it is drawn."
        spec = _spec(data, "Time (UTC)", "Displacement (mm)")
        charts.append(Chart(f"forecast-{number}", f"Forecast against readings: {station}, {component}", caption, spec))
    return charts


def _insight(name: str, label: str, insight: Insight) -> Chart:
    """A model's own table as bars or as a heat map, along its index."""
    table, names = insight.table, [plot_label(str(column)) for column in insight.table.columns]
    along = list(table.index) if table.index.dtype.kind in "if" else [plot_label(str(row)) for row in table.index]
    if insight.kind == "bars":
        data: list[dict[str, Any]] = [
            {"type": "bar", "name": title, "x": list(map(str, along)), "y": list(values), "marker": {"color": colour}}
            for title, values, colour in zip(names, table.T.to_numpy().tolist(), itertools.cycle(COLOURS))
        ]
    else:
        span = {"zmin": min(0.0, float(table.min(axis=None))), "zmax": float(table.max(axis=None))}
        heat = {"type": "heatmap", "x": along, "y": names, "z": table.T.to_numpy().tolist(), "colorscale": "Viridis"}
        data = [heat | span]
    categories = {"xaxis" if insight.kind == "bars" else "yaxis": {"type": "category"}}
    spec = _spec(data, plot_label(str(table.index.name or "")), "", **categories)
    return Chart(name, insight.title, f"From {label}. {insight.caption}", spec)
