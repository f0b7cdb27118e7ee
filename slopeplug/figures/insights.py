"""Figures of what a fitted model shows of itself, through the model contract."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from slopeplug.errors import SlopeplugError
from slopeplug.figures.chart import COLOURS, Chart, Panel, Style
from slopeplug.figures.drawing import AxesLike, draw
from slopeplug.spelling import iso_utc, listed

if TYPE_CHECKING:
    from slopeplug.evaluation import Comparison
    from slopeplug.forecasting import Insight


def plot_insight(comparison: Comparison, name: str, model: str | None = None, *, axes: AxesLike = None) -> np.ndarray:
    """One of the figures that a model offers of itself, such as its weather attention. See `SlopeModel.insights`.

    Parameters
    ----------
    comparison
        From `compare` or `transfer`. `comparison.insights` holds the tables.
    name
        The insight's name. Of several with that name, the last is drawn.
    model
        A label; by default, the last model that offers the insight.
    axes
        One a panel; by default, a new figure. An insight of lines has a panel a column, and any other has one.

    Returns
    -------
    numpy.ndarray
        The axes.
    """
    offered = {
        one.name: (label, one)
        for label in comparison.chosen(model)
        for one in comparison.insights[label]
        if one.kind != "table"
    }
    if name not in offered:
        raise SlopeplugError(
            f"There is no figure '{name}' from {model or 'these models'}. On offer: {listed(offered) or 'none'}."
        )
    return draw(insight_chart(comparison, *offered[name]), axes)


def insight_chart(comparison: Comparison, label: str, insight: Insight) -> Chart:
    table, x = insight.table, str(insight.table.index.name or "")
    if insight.kind == "lines":
        panels = [Panel("lines", values.to_frame(), y=str(name)) for name, values in table.items()]
        panels[-1] = panels[-1]._replace(x=x)
    elif insight.kind == "bars":
        panels = [Panel("bars", table, x=x, styles=[Style(COLOURS[0])] * (table.shape[1] == 1))]
    else:
        lowest, largest = table.min(axis=None), table.abs().max(axis=None) or 1
        limits = -largest if lowest < 0 else 0, largest
        graph = insight.kind == "graph"
        panels = [Panel("heatmap", table.T if graph else table, "", x, "Edge weight" * graph, limits=limits)]
    title = f"{insight.title} of {comparison.shown(label)}" + (f" at {iso_utc(insight.time)}" if insight.time else "")
    return Chart(title, panels, insight.caption, simulated=comparison.plan.site.simulated)
