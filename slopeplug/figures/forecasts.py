"""Figures of forecasts against the readings."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from slopeplug.figures.chart import GUIDE, READINGS, Chart, Panel
from slopeplug.figures.drawing import AxesLike, draw
from slopeplug.figures.labels import DISPLACEMENT, TIME, Names, model_styles, names_of

if TYPE_CHECKING:
    from slopeplug.evaluation import Comparison, Waveforms


def plot_forecast(
    comparison: Comparison,
    model: str | None = None,
    station: str | None = None,
    *,
    lead: int | None = None,
    axes: AxesLike = None,
) -> np.ndarray:
    """One model's scored forecasts against the readings of one station: figure 6 of the VGCAT-Net paper.

    Each component has two panels: both against time, and one against the other with the line y = x.

    Parameters
    ----------
    comparison, axes
        As in `plot_by_lead`.
    model
        A label; by default, `comparison.leader`.
    station
        By default, the one that moved most over the test span.
    lead
        How many steps before its time each forecast was made; by default, the horizon.

    Returns
    -------
    numpy.ndarray
        The axes.
    """
    return draw(forecast_chart(comparison, model, station, lead), axes)


def plot_waveforms(
    comparison: Comparison,
    stations: Names = None,
    *,
    components: Names = None,
    lead: int | None = None,
    models: Names = None,
    axes: AxesLike = None,
) -> np.ndarray:
    """Every model's scored forecasts and the readings against time: figures 10 to 12 of the graph paper.

    Parameters
    ----------
    comparison, models, axes
        As in `plot_by_lead`. There is a panel for each station and component.
    stations
        By default, the one that moved most over the test span.
    components
        By default, all that were scored.
    lead
        How many steps before its time each forecast was made; by default, the horizon.

    Returns
    -------
    numpy.ndarray
        The axes.
    """
    return draw(waveform_chart(comparison, stations, components, lead, models), axes)


def forecast_chart(
    comparison: Comparison, model: str | None = None, station: str | None = None, lead: int | None = None
) -> Chart:
    labels, panels = comparison.chosen(model or comparison.leader), []
    dots = model_styles(comparison, labels)[0]._replace(dash="points")
    series = _series(comparison, station, None, lead, labels)
    for one in series:
        pairs = one.forecasts.set_axis(one.readings.to_numpy())[one.scored].sort_index()
        pairs.insert(1, "y = x", pairs.index, allow_duplicates=True)
        scatter = Panel("lines", pairs, one.component, "Reading (mm)", "Forecast (mm)", [dots, GUIDE])
        panels += [_against_time(comparison, one, labels)._replace(title=one.component), scatter]
    title = f"Forecasts of {comparison.shown(labels[0])} against {series[0].station}, at lead {series[0].lead}"
    caption = f"{_caption(series[0])} On a moving slope, even persistence lies close to the line y = x."
    return Chart(title, panels, caption, 2, comparison.plan.site.simulated)


def waveform_chart(
    comparison: Comparison,
    stations: Names = None,
    components: Names = None,
    lead: int | None = None,
    models: Names = None,
) -> Chart:
    labels = comparison.chosen(models)
    chosen: list[str] | list[None] = [None] if stations is None else names_of(stations, "station")
    groups = [_series(comparison, station, components, lead, labels) for station in chosen]
    panels = [_against_time(comparison, one, labels) for group in groups for one in group]
    across = len(groups[0]) if len(groups) > 1 and len({len(group) for group in groups}) == 1 else 1
    title = f"Forecast against readings, at lead {groups[0][0].lead}"
    return Chart(title, panels, _caption(groups[0][0]), across, comparison.plan.site.simulated)


def _series(
    comparison: Comparison, station: str | None, components: Names, lead: int | None, labels: list[str]
) -> list[Waveforms]:
    station = comparison.waveforms(station, models=labels).station
    if components is None:
        components = [one for one in comparison.plan.site.readings(station) if (station, one) in comparison.moved_mm]
    return [comparison.waveforms(station, one, lead=lead, models=labels) for one in names_of(components, "component")]


def _against_time(comparison: Comparison, series: Waveforms, labels: list[str]) -> Panel:
    forecasts = series.forecasts.where(pd.Series(series.scored, series.forecasts.index), axis=0)
    table = pd.concat([forecasts, series.readings.rename("readings")], axis=1)
    styles = [*model_styles(comparison, labels), READINGS]
    return Panel("lines", table, f"{series.station}, {series.component}", TIME, DISPLACEMENT, styles)


def _caption(series: Waveforms) -> str:
    return (
        f"Scored forecasts, each made {series.lead} step{'s' * (series.lead > 1)} before the time at which it is drawn."
    )
