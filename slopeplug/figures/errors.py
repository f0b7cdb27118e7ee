"""Figures of how large a model's errors are: their spread, and their size beside that of the movement."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from slopeplug.figures.chart import BOX_PERCENTILES, COLOURS, Chart, Panel, Style
from slopeplug.figures.drawing import AxesLike, draw
from slopeplug.figures.labels import Names, model_styles

if TYPE_CHECKING:
    from slopeplug.evaluation import Comparison


def plot_errors(comparison: Comparison, *, models: Names = None, axes: AxesLike = None) -> np.ndarray:
    """A box for each model of its signed errors over all scored cells, with whiskers at 5 and 95%.

    Parameters
    ----------
    comparison, models, axes
        As in `plot_by_lead`. There is one panel.

    Returns
    -------
    numpy.ndarray
        The axes.
    """
    return draw(error_chart(comparison, models), axes)


def plot_variability(
    comparison: Comparison, model: str | None = None, station: str | None = None, *, axes: AxesLike = None
) -> np.ndarray:
    """One model's errors beside the spread of the readings, by component: figure 7 of the VGCAT-Net paper.

    Parameters
    ----------
    comparison, axes
        As in `plot_by_lead`. There are two panels.
    model
        A label; by default, `comparison.leader`.
    station
        By default all are pooled, each about its own mean.

    Returns
    -------
    numpy.ndarray
        The axes.
    """
    return draw(variability_chart(comparison, model, station), axes)


def error_chart(comparison: Comparison, models: Names = None) -> Chart:
    labels, scored = comparison.chosen(models), ~np.isnan(comparison.observed)
    forecasts = {task.label: comparison.bands[task].forecast for task in comparison.first_seeds}
    boxes = {
        comparison.shown(label): np.percentile((forecasts[label] - comparison.observed)[scored], BOX_PERCENTILES)
        for label in labels
    }
    panel = Panel("boxes", pd.DataFrame(boxes), y="Forecast less reading (mm)", styles=model_styles(comparison, labels))
    caption = "Boxes span the quartiles, and whiskers the 5th to 95th percentiles, for each model's first seed."
    return Chart("Spread of errors", [panel], caption, simulated=comparison.plan.site.simulated)


def variability_chart(comparison: Comparison, model: str | None = None, station: str | None = None) -> Chart:
    [label], site = comparison.chosen(model or comparison.leader), comparison.plan.site
    if station is None:
        table = comparison.by("component")
    else:
        site.readings(station)
        table = comparison.by("station", "component").query("station == @station")
    table = table[table["model"] == label].set_index("component")
    sizes = pd.DataFrame({"MAE": table["mae"], "RMSE": table["rmse"], "Observed SD": table["observed_sd"]})
    ratios = pd.DataFrame({"R2": table["r2"], "MAE / SD": table["mae_over_sd"] / 100})
    panels = [Panel("bars", sizes, y="mm"), Panel("bars", ratios, y="Ratio", styles=[Style(c) for c in COLOURS[3:5]])]
    title = f"Errors of {comparison.shown(label)} beside the spread of the readings" + f" at {station}" * bool(station)
    return Chart(title, panels, "The same error gives a lower R2 where the readings vary less.", 2, site.simulated)
