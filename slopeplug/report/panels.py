"""A station's figure: panels stacked on one time axis. Figures are plain dicts, which are quick to build."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from slopeplug.output import significant
from slopeplug.report.page import plot_label
from slopeplug.site.site import Site
from slopeplug.warning.levels.history import FAILURE
from slopeplug.warning.readings.record import DAY, step_days
from slopeplug.warning.wording import Clock, duration, sentence

MOST_POINTS = 400
MOST_BARS = 150
BAND = ("lower", "forecast", "upper")
INK, FAILURE_INK, FAILURE_WASH = "#1c2530", "#7a1fa2", "rgba(122, 31, 162, 0.15)"
COMPONENT_COLOURS = ("0, 114, 178", "0, 140, 100", "120, 120, 120")
COMPONENT_SYMBOLS = ("circle", "square", "diamond")
LEVEL_COLOURS = {
    "red": "#c4161c",
    "orange": "#f28c1b",
    "yellow": "#f5d327",
    "unknown": "#66717e",
    "green": "#1b7f45",
    "not set": "#d9dee4",
}


@dataclass
class Stack:
    """Panels are added from the top. Traces and shapes go to the newest."""

    clock: Clock
    data: list[dict[str, Any]] = field(default_factory=list)
    shapes: list[dict[str, Any]] = field(default_factory=list)
    panels: list[tuple[str, int, dict[str, Any]]] = field(default_factory=list)

    @property
    def axis(self) -> str:
        return f"y{len(self.panels) if len(self.panels) > 1 else ''}"

    def panel(self, title: str, height_px: int, **axis: Any) -> None:
        """Start a panel below the others, with these settings of plotly's y axis."""
        self.panels.append((title, height_px, axis))

    def plot(self, series: pd.Series, name: str = "", **style: Any) -> None:
        """A series by time, thinned; by default as a line."""
        values = series.to_numpy(float)
        kept = thinned(values)
        common = {"name": plot_label(name), "yaxis": self.axis, "showlegend": False, "mode": "lines"}
        self.data.append({"x": self._x(series.index.values[kept]), "y": _y(values[kept]), **common, **style})

    def band(self, lower: pd.Series, upper: pd.Series, colour: str) -> None:
        """One closed outline for each unbroken stretch."""
        kept = thinned(upper.to_numpy(float))
        times, lows, highs = self._x(upper.index.values[kept]), _y(lower.to_numpy()[kept]), _y(upper.to_numpy()[kept])
        x, y = [], []
        for start, stop in zip(*spells(np.isfinite(lower.to_numpy() + upper.to_numpy())[kept]), strict=True):
            x += [*times[start:stop], *times[start:stop][::-1], None]
            y += [*lows[start:stop], *highs[start:stop][::-1], None]
        style = {"fill": "toself", "fillcolor": colour, "mode": "lines", "line": {"width": 1, "color": colour}}
        self.data.append({"x": x, "y": y, "yaxis": self.axis, "showlegend": False, "hoverinfo": "skip", **style})

    def span(self, start: pd.Timestamp, end: pd.Timestamp, **style: Any) -> None:
        """A line or a box through all panels."""
        x0, x1 = self._x(np.array([start, end], "datetime64[us]"))
        kind = {"type": "line"} if start == end else {"type": "rect", "line": {"width": 0}, "layer": "below"}
        self.shapes.append({"x0": x0, "x1": x1, "y0": 0, "y1": 1, "yref": "paper", **kind, **style})

    def figure(self, start: pd.Timestamp, end: pd.Timestamp) -> dict[str, Any]:
        """The plotly figure, showing the time from `start` to `end`."""
        heading_px = 30
        total_px = sum(height + heading_px for _, height, _ in self.panels)
        layout: dict[str, Any] = {
            "height": total_px + 76,
            "margin": {"l": 48, "r": 8, "t": 26, "b": 50},
            "xaxis": {"type": "date", "anchor": self.axis, "range": self._x(np.array([start, end], "datetime64[us]"))},
            "shapes": self.shapes,
            "annotations": [],
            "bargap": 0,
            "legend": {"itemsizing": "constant", "font": {"size": 11}},
        }
        top = 1.0
        for number, (title, height_px, axis) in enumerate(self.panels, start=1):
            top -= heading_px / total_px
            domain = [max(top - height_px / total_px, 0), top]
            layout[f"yaxis{number if number > 1 else ''}"] = {"domain": domain, "nticks": 5, **axis}
            place = {"x": 0, "y": top, "xref": "paper", "yref": "paper", "xanchor": "left", "yanchor": "bottom"}
            layout["annotations"].append({"text": f"<b>{plot_label(title)}</b>", "showarrow": False, **place})
            top = domain[0]
        return {"data": self.data, "layout": layout}

    def _x(self, times: np.ndarray) -> list[str]:
        return np.datetime_as_string(self.clock.local(times), "s").tolist()


def _y(values: np.ndarray) -> list[float | None]:
    return [None if math.isnan(value) else value for value in significant(values, 6).tolist()]


def thinned(values: np.ndarray) -> np.ndarray:
    """The positions to draw, about `MOST_POINTS` at most: the lowest and highest of each stretch, and the last."""
    if len(values) <= MOST_POINTS:
        return np.arange(len(values))
    width = math.ceil(2 * len(values) / MOST_POINTS)
    rows = np.append(values, np.full(-len(values) % width, np.nan)).reshape(-1, width)
    extremes = [np.fmin(sign * rows, np.inf).argmin(axis=1) for sign in (1, -1)]
    return np.union1d(extremes + np.arange(len(rows)) * width, len(values) - 1)


def spells(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each run of one label other than zero starts, and where it stops.

    >>> spells(np.array([0, 7, 7, 8, 0]))
    (array([1, 3]), array([3, 4]))
    """
    edges = np.flatnonzero(np.append(labels, 0) != np.append(0, labels))
    kept = labels[edges[:-1]] != 0
    return edges[:-1][kept], edges[1:][kept]


def add_displacement(stack: Stack, readings: pd.DataFrame, forecast: pd.DataFrame | None = None) -> None:
    """The readings as they were taken, from zero at the start of the span, and the forecast with its band."""
    stack.panel("Displacement, mm", 170)
    _plot_readings(stack, readings, forecast)


def add_uncorrected(stack: Stack, readings: pd.DataFrame) -> None:
    """The readings before the references corrected them, since a correction can hide a real movement."""
    stack.panel("Before the correction, mm", 90)
    _plot_readings(stack, readings, None)


def _plot_readings(stack: Stack, readings: pd.DataFrame, forecast: pd.DataFrame | None) -> None:
    columns = {} if forecast is None else {name: forecast[name].to_numpy() for name in ("component", "time", *BAND)}
    for (component, read), colour, symbol in zip(readings.items(), COMPONENT_COLOURS, COMPONENT_SYMBOLS, strict=False):
        values = read.to_numpy()
        first = values[np.isfinite(values)][:3]
        zero_mm = np.median(first) if len(first) else np.nan
        marker = {"color": f"rgb({colour})", "size": 3, "symbol": symbol}
        stack.plot(read - zero_mm, component, mode="markers", marker=marker, showlegend=len(stack.panels) == 1)
        if forecast is not None:
            own = columns["component"] == component
            times = pd.DatetimeIndex(columns["time"][own])
            lower, middle, upper = (pd.Series(columns[name][own] - zero_mm, times) for name in BAND)
            stack.band(lower, upper, f"rgba({colour}, 0.22)")
            stack.plot(middle, f"{component} forecast", line={"color": marker["color"]})


def add_velocity(stack: Stack, velocity: pd.Series, title: str, least_top: float = 0) -> None:
    stack.panel(title, 100, rangemode="tozero", autorangeoptions={"include": least_top})
    stack.plot(velocity, "velocity", line={"color": INK, "width": 1.5})


def add_time_left(stack: Stack, measures: pd.DataFrame) -> None:
    """The history of the failure window: a real approach to failure narrows as it runs down to zero."""
    if not measures["failure_estimate"].count():
        return
    left_days = {
        edge: pd.Series((measures[edge].values - measures.index.values) / DAY, measures.index) for edge in FAILURE
    }
    typical_days = left_days["failure_estimate"].median()
    unit, per_day = ("days", 1) if typical_days > 2 else ("h", 24) if typical_days > 0.1 else ("min", 1440)
    earliest, estimate, latest = (left_days[edge] * per_day for edge in FAILURE)
    top = float(min(latest.max(), 3 * estimate.quantile(0.9)))
    stack.panel(f"Time left as estimated then, {unit}", 80, range=[0, 1.05 * top])
    stack.band(earliest, latest, FAILURE_WASH)
    stack.plot(estimate, "time left", mode="markers", marker={"color": FAILURE_INK, "size": 3})


def summed_totals(site: Site, start: pd.Timestamp) -> dict[str, pd.Series]:
    """Rain and the like by the title of its panel, summed over as many steps as keeps the bars visible."""
    found = {}
    for name in site.totals:
        amounts = site.weather[name].loc[start:]
        steps = math.ceil(len(amounts) / MOST_BARS)
        groups = (np.arange(len(amounts)) - len(amounts)) // steps
        sums = amounts.groupby(groups).sum(min_count=1).set_axis(amounts.index.to_series().groupby(groups).max())
        found[f"{sentence(name)} per {duration(steps * step_days(site))}"] = sums
    return found


def add_totals(stack: Stack, totals: Mapping[str, pd.Series]) -> None:
    for title, sums in totals.items():
        stack.panel(title, 50, rangemode="tozero", nticks=3)
        stack.plot(sums, str(sums.name), type="bar", marker={"color": "#5b9bd0"})
