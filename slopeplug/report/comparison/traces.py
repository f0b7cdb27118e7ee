"""A chart as plotly's plain dicts, for the comparison report."""

from __future__ import annotations

from typing import Any

import numpy as np

from slopeplug.figures.chart import Chart, Panel
from slopeplug.report.page import plot_label

MOST_POINTS = 2000
BOX_PARTS = ("lowerfence", "q1", "median", "q3", "upperfence")


def plotly_spec(chart: Chart) -> dict[str, Any]:
    """The chart's panels on a grid, with one legend."""
    row_px = 340 if chart.rows == 1 else 260 if chart.rows < 5 else 120
    grid = {"rows": chart.rows, "columns": chart.across, "pattern": "independent", "xgap": 0.22, "ygap": 0.36}
    layout: dict[str, Any] = {"grid": grid, "height": 60 + row_px * chart.rows, "annotations": []}
    layout |= {"showlegend": chart.has_legend, "legend": {"yref": "container", "y": 1, "yanchor": "top"}}
    layout["margin"] = {"t": 64 if chart.has_legend and chart.panels[0].title else 32}
    data, named = [], set()
    for position, panel in enumerate(chart.panels):
        number = str(position + 1) * bool(position)
        x, y = f"x{number}", f"y{number}"
        for trace in _traces(panel):
            listed = panel.kind in ("lines", "bars") and trace["name"] not in named
            data.append(trace | {"xaxis": x, "yaxis": y, "legendgroup": trace["name"], "showlegend": listed})
            named.add(trace["name"])
        layout[f"xaxis{number}"], layout[f"yaxis{number}"] = _axes(panel)
        if panel.title:
            place = {"xref": f"{x} domain", "yref": f"{y} domain", "x": 0.5, "y": 1, "yanchor": "bottom"}
            layout["annotations"].append({"text": f"<b>{plot_label(panel.title)}</b>", "showarrow": False, **place})
    return {"data": data, "layout": layout}


def _axes(panel: Panel) -> list[dict[str, Any]]:
    heat = panel.kind == "heatmap"
    x: dict[str, Any] = {"title": {"text": plot_label(panel.x)}}
    y: dict[str, Any] = {"title": {"text": "" if heat else plot_label(panel.y)}}
    if panel.kind in ("bars", "boxes") or (heat and panel.table.index.dtype.kind not in "if"):
        x["type"] = "category"
    if panel.kind == "boxes":
        x["autotickangles"] = [0, -35]
    if heat:
        y |= {"type": "category", "autorange": "reversed"}
    elif panel.limits:
        y["range"] = panel.limits
    return [axis | ({"type": "log", "dtick": 1} if name in panel.log else {}) for name, axis in (("x", x), ("y", y))]


def _traces(panel: Panel) -> list[dict[str, Any]]:
    if panel.kind == "lines":
        panel = panel._replace(table=panel.table.iloc[:: 1 + len(panel.table) // MOST_POINTS])
    index = panel.table.index
    along = list(index) if index.dtype.kind in "ifM" else [plot_label(row) for row in index]
    if panel.kind == "heatmap":
        low, high = panel.limits or (0, panel.table.max(axis=None))
        colours = {"zmin": low, "zmax": high, "colorscale": "RdBu" if low < 0 else "Viridis"}
        cells = {"x": along, "y": list(map(plot_label, panel.table)), "z": panel.table.T.to_numpy().tolist()}
        return [{"type": "heatmap", "name": "", "colorbar": {"title": {"text": plot_label(panel.y)}}} | colours | cells]
    traces = []
    for name, values, (colour, dash) in panel.columns():
        y = values.to_numpy(np.float64).tolist()
        trace: dict[str, Any] = {"name": plot_label(name), "x": along, "y": y, "marker": {"color": colour}}
        if panel.kind == "boxes":
            del trace["y"]
            trace |= {
                "type": "box",
                "x": [trace["name"]],
                **{part: [mm] for part, mm in zip(BOX_PARTS, y, strict=True)},
            }
        elif panel.kind == "bars":
            trace["type"] = "bar"
        elif dash == "points" or len(y) == 1:
            trace |= {"mode": "markers", "marker": {"color": colour, "size": 3.5 if len(y) > 30 else 6}}
        else:
            trace |= {"mode": "lines", "line": {"color": colour, "dash": dash, "width": 1.6}}
        traces.append(trace)
    return traces
