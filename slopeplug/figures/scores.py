"""Figures of a comparison's scores: by lead, by component and by station."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from slopeplug.figures.chart import Chart, Panel
from slopeplug.figures.drawing import AxesLike, draw
from slopeplug.figures.labels import HEADINGS, Names, metrics_of, model_styles, names_of

if TYPE_CHECKING:
    from slopeplug.evaluation import Comparison

PAPER_METRICS = ("r2", "mae", "rmse")
MOST_STATIONS = 15
WIDE_RATIO = 30
"""Errors that span more than this factor get a logarithmic axis."""


def plot_by_lead(
    comparison: Comparison, metrics: str | Sequence[str] = PAPER_METRICS, *, models: Names = None, axes: AxesLike = None
) -> np.ndarray:
    """Each metric against the lead, with a line a model: figure 8 of the VGCAT-Net paper.

    Parameters
    ----------
    comparison
        From `compare` or `transfer`.
    metrics
        Columns of `comparison.by("lead")`, a panel each. "avg_r2" and the like are the means of equation 22.
    models
        Labels; by default, all.
    axes
        One a panel; by default, a new figure.

    Returns
    -------
    numpy.ndarray
        The axes.
    """
    return draw(lead_chart(comparison, metrics, models), axes)


def plot_by_component(
    comparison: Comparison, metrics: str | Sequence[str] = PAPER_METRICS, *, models: Names = None, axes: AxesLike = None
) -> np.ndarray:
    """Bars of each metric by component and model: figure 9 of the VGCAT-Net paper, if the models are its ablations.

    Parameters
    ----------
    comparison, models, axes
        As in `plot_by_lead`.
    metrics
        Columns of `comparison.by("component")`, a panel each.

    Returns
    -------
    numpy.ndarray
        The axes.
    """
    return draw(component_chart(comparison, metrics, models), axes)


def plot_by_station(
    comparison: Comparison, metric: str = "rmse", *, stations: Names = None, models: Names = None, axes: AxesLike = None
) -> np.ndarray:
    """Bars of one metric by station and model, with a panel a component: figures 4 to 6 of the graph paper.

    Parameters
    ----------
    comparison, models, axes
        As in `plot_by_lead`.
    metric
        A column of `comparison.by("station", "component")`.
    stations
        By default all, or the 15 that moved most.

    Returns
    -------
    numpy.ndarray
        The axes.
    """
    return draw(station_chart(comparison, metric, stations, models), axes)


def plot_station_means(
    comparison: Comparison, *, stations: Names = None, models: Names = None, axes: AxesLike = None
) -> np.ndarray:
    """Bars of R2, MAE and RMSE by station, as means over its components: figure 10 of the VGCAT-Net paper.

    Parameters
    ----------
    comparison, stations, models, axes
        As in `plot_by_station`. The paper's comparison is a `transfer`. There are three panels.

    Returns
    -------
    numpy.ndarray
        The axes.
    """
    return draw(station_means_chart(comparison, stations, models), axes)


def plot_boxes(
    comparison: Comparison, metric: str = "rmse", *, models: Names = None, axes: AxesLike = None
) -> np.ndarray:
    """Boxes of one metric over the stations, by model, with a panel a component: figures 7 to 9 of the graph paper.

    A box spans the quartiles of the stations' scores, and its whiskers reach the best and the worst station.

    Parameters
    ----------
    comparison, metric, models, axes
        As in `plot_by_station`.

    Returns
    -------
    numpy.ndarray
        The axes.
    """
    return draw(box_chart(comparison, metric, models), axes)


def lead_chart(comparison: Comparison, metrics: str | Sequence[str] = PAPER_METRICS, models: Names = None) -> Chart:
    table, panels = comparison.by("lead"), []
    for metric in metrics_of(metrics, table.columns):
        panel = _panel(comparison, table, "lead", metric, models)._replace(kind="lines", x="Lead (steps)")
        wide = "mm" in panel.y and panel.table.max(axis=None) > WIDE_RATIO * panel.table.min(axis=None) > 0
        panels.append(panel._replace(log="y" * bool(wide)))
    return _chart(comparison, "Error by lead", panels, "Pooled over stations and components.")


def component_chart(
    comparison: Comparison, metrics: str | Sequence[str] = PAPER_METRICS, models: Names = None
) -> Chart:
    table = comparison.by("component")
    panels = [_panel(comparison, table, "component", one, models) for one in metrics_of(metrics, table.columns)]
    return _chart(comparison, "Scores by component", panels, "Pooled over stations and leads.")


def station_chart(comparison: Comparison, metric: str = "rmse", stations: Names = None, models: Names = None) -> Chart:
    table, which = _of_stations(comparison, comparison.by("station", "component"), stations)
    [metric] = metrics_of([metric], table.columns)
    components = table.groupby("component", sort=False)
    panels = [_panel(comparison, rows, "station", metric, models)._replace(title=name) for name, rows in components]
    return _chart(comparison, f"{HEADINGS[metric]} by station{which}", panels, "Pooled over leads.", across=1)


def station_means_chart(comparison: Comparison, stations: Names = None, models: Names = None) -> Chart:
    table, which = _of_stations(comparison, comparison.by("station"), stations)
    panels = [_panel(comparison, table, "station", f"avg_{metric}", models) for metric in PAPER_METRICS]
    across = 3 if len(panels[0].table) <= 4 else 1
    return _chart(comparison, f"Mean over components, by station{which}", panels, across=across)


def box_chart(comparison: Comparison, metric: str = "rmse", models: Names = None) -> Chart:
    table, panels = comparison.by("station", "component"), []
    [metric] = metrics_of([metric], table.columns)
    for name, rows in table.groupby("component", sort=False):
        panel = _panel(comparison, rows, "station", metric, models)
        panels.append(panel._replace(kind="boxes", title=name, table=panel.table.quantile([0, 0.25, 0.5, 0.75, 1])))
    caption = "Boxes span the quartiles of the stations' scores, and whiskers reach the best and the worst station."
    return _chart(comparison, f"{HEADINGS[metric]} over the stations", panels, caption)


def _panel(comparison: Comparison, table: pd.DataFrame, along: str, metric: str, models: Names) -> Panel:
    labels = comparison.chosen(models)
    wide = table.pivot(index=along, columns="model", values=metric).loc[table[along].unique(), labels]
    styles = model_styles(comparison, labels)
    return Panel("bars", wide.rename(columns=comparison.shown), y=HEADINGS[metric], styles=styles)


def _chart(comparison: Comparison, title: str, panels: list[Panel], caption: str = "", across: int = 3) -> Chart:
    return Chart(title, panels, caption, min(across, len(panels)), comparison.plan.site.simulated)


def _of_stations(comparison: Comparison, table: pd.DataFrame, stations: Names) -> tuple[pd.DataFrame, str]:
    """The table's rows of the stations to show, and words for the title if some were left out unasked."""
    site = comparison.plan.site
    if stations is not None:
        order = site.select(names_of(stations, "station")).stations
        return table.set_index("station").loc[order].reset_index(), ""
    if (count := len(site.stations)) <= MOST_STATIONS:
        return table, ""
    moved = comparison.moved_mm.index.unique("station")[:MOST_STATIONS]
    return table[table["station"].isin(moved)], f": the {len(moved)} of {count:,} that moved most"
