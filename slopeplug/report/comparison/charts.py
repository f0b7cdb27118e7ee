"""Which figures a comparison's report holds. Their names, which name their files, never hold users' text."""

from __future__ import annotations

import contextlib
import re

import numpy as np

from slopeplug.errors import SiteError
from slopeplug.evaluation.results import Comparison
from slopeplug.figures.chart import Chart
from slopeplug.figures.errors import error_chart, variability_chart
from slopeplug.figures.forecasts import forecast_chart, waveform_chart
from slopeplug.figures.insights import insight_chart
from slopeplug.figures.scores import box_chart, component_chart, lead_chart, station_chart, station_means_chart
from slopeplug.figures.spectra import spectral_chart

MOST_STATIONS_SHOWN = 4
MOST_MODELS_SHOWN = 3
FEWEST_FOR_BOXES = 3
METRICS = ("mae", "rmse", "skill")
"""What the report shows. Unlike R2 and sMAPE, none of these is improved by a trend or by moving the datum."""


def main_charts(comparison: Comparison) -> dict[str, Chart]:
    """Error by lead, its spread, and the best models on the series that moved most, one a station."""
    charts = {"lead": lead_chart(comparison, METRICS), "errors": error_chart(comparison)}
    columns = comparison.moved_mm.groupby("station", sort=False).head(1).index[:MOST_STATIONS_SHOWN]
    for number, (station, component) in enumerate(columns, start=1):
        chart = waveform_chart(comparison, station, component, models=_best(comparison))
        title, panel = f"Forecast against readings: {station}, {component}", chart.panels[0]._replace(title="")
        charts[f"forecast-{number}"] = chart._replace(title=title, panels=[panel])
    return charts


def detail_charts(comparison: Comparison) -> dict[str, Chart]:
    """Spectra, and scores by component and by station, as far as the site has the readings for them."""
    charts = {}
    with contextlib.suppress(SiteError):
        charts["spectra"] = spectral_chart(comparison, models=_best(comparison))
    if _has_directions(comparison):
        charts["components"] = component_chart(comparison, METRICS)
    return charts | _station_charts(comparison, "mae")


def paper_charts(comparison: Comparison) -> dict[str, Chart]:
    """The papers' other figures, drawn only on request: most make even persistence look good on a moving slope."""
    charts = {"agreement": forecast_chart(comparison), "station-means": station_means_chart(comparison)}
    charts["lead-r2"] = lead_chart(comparison)._replace(title="R2 and error by lead")
    if _has_directions(comparison):
        charts["components-r2"] = component_chart(comparison)._replace(title="R2 and error by component")
        charts["variability"] = variability_chart(comparison)
    return charts | _station_charts(comparison, "rmse") | _station_charts(comparison, "smape")


def model_charts(comparison: Comparison) -> dict[str, Chart]:
    """What the models show of themselves: the last of each name. Of graphs, only those that are directed."""
    drawn = {
        re.sub(r"\W+", "-", one.name, flags=re.ASCII): (label, one)
        for label, insights in comparison.insights.items()
        for one in insights
        if one.kind != "table" and not (one.kind == "graph" and np.allclose(one.table, one.table.T, atol=1e-6))
    }
    return {name: insight_chart(comparison, *latest) for name, latest in drawn.items()}


def _best(comparison: Comparison) -> list[str]:
    best = {"persistence", *comparison.scores.nsmallest(MOST_MODELS_SHOWN, "mae")["model"]}
    return [label for label in comparison.chosen() if label in best]


def _station_charts(comparison: Comparison, metric: str) -> dict[str, Chart]:
    charts, stations = {}, len(comparison.plan.site.stations)
    if stations > 1:
        charts[f"stations-{metric}"] = station_chart(comparison, metric)
    if stations >= FEWEST_FOR_BOXES:
        charts[f"boxes-{metric}"] = box_chart(comparison, metric)
    return charts


def _has_directions(comparison: Comparison) -> bool:
    return len(comparison.plan.site.displacement.columns.unique("component")) > 1
