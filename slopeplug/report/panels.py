"""A station's figure: panels stacked on one time axis. Figures are plain dicts, which are quick to build."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from slopeplug.report.page import plot_label
from slopeplug.site.site import Site
from slopeplug.warning.history import FAILURE
from slopeplug.warning.record import DAY, step_days
from slopeplug.warning.wording import Clock, duration, sentence

MOST_POINTS = 400
MOST_BARS = 150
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
        self.panels.append((title, height_px, axis))

    def plot(self, series: pd.Series, name: str = "", **style: Any) -> None:
        series = thinned(series)
        values = [float(f"{value:.6g}") for value in series.to_numpy(float)]
        common = {"name": plot_label(name), "yaxis": self.axis, "showlegend": False, "mode": "lines"}
        self.data.append({"x": self._x(series.index), "y": values, **common, **style})

    def band(self, lower: pd.Series, upper: pd.Series, colour: str) -> None:
        """One closed outline for each unbroken stretch."""
        edges = pd.DataFrame({"lower": lower, "upper": upper}).loc[thinned(upper).index]
        x, y = [], []
        for _, part in edges.dropna().groupby(edges.isna().any(axis=1).cumsum()):
            x += [*self._x(part.index), *self._x(part.index[::-1]), None]
            y += [*part["lower"].round(4), *part["upper"].round(4)[::-1], None]
        style = {"fill": "toself", "fillcolor": colour, "mode": "lines", "line": {"width": 1, "color": colour}}
        self.data.append({"x": x, "y": y, "yaxis": self.axis, "showlegend": False, "hoverinfo": "skip", **style})

    def span(self, start: pd.Timestamp, end: pd.Timestamp, **style: Any) -> None:
        """A line or a box through all panels."""
        x0, x1 = self._x(pd.DatetimeIndex([start, end]))
        kind = {"type": "line"} if start == end else {"type": "rect", "line": {"width": 0}, "layer": "below"}
        self.shapes.append({"x0": x0, "x1": x1, "y0": 0, "y1": 1, "yref": "paper", **kind, **style})

    def figure(self, start: pd.Timestamp, end: pd.Timestamp) -> dict[str, Any]:
        heading_px = 30
        total_px = sum(height + heading_px for _, height, _ in self.panels)
        layout: dict[str, Any] = {
            "height": total_px + 76,
            "margin": {"l": 48, "r": 8, "t": 26, "b": 50},
            "xaxis": {"type": "date", "anchor": self.axis, "range": self._x(pd.DatetimeIndex([start, end]))},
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

    def _x(self, times: pd.DatetimeIndex) -> list[str]:
        return np.datetime_as_string(self.clock.local(times).to_numpy(), "s").tolist()


def thinned(series: pd.Series) -> pd.Series:
    """At most about `MOST_POINTS`: the lowest and highest of each stretch, so no peak is lost, and the last."""
    if len(series) <= MOST_POINTS:
        return series
    width = -(-2 * len(series) // MOST_POINTS)
    rows = np.pad(series.to_numpy(float), (0, -len(series) % width), constant_values=np.nan).reshape(-1, width)
    extremes = [np.nan_to_num(sign * rows, nan=np.inf).argmin(axis=1) for sign in (1, -1)]
    kept = np.concatenate(extremes) + np.tile(np.arange(len(rows)) * width, 2)
    return series.iloc[np.union1d(kept, len(series) - 1)]


def add_displacement(stack: Stack, readings: pd.DataFrame, forecast: pd.DataFrame | None = None) -> None:
    """The readings as they were taken, from zero at the start of the span, and the forecast with its band."""
    stack.panel("Displacement, mm", 170)
    for component, colour, symbol in zip(readings, COMPONENT_COLOURS, COMPONENT_SYMBOLS, strict=False):
        read = readings[component].dropna()
        zero_mm = read.head(3).median()
        marker = {"color": f"rgb({colour})", "size": 3, "symbol": symbol}
        stack.plot(read - zero_mm, component, mode="markers", marker=marker, showlegend=True)
        if forecast is not None:
            own = forecast[forecast["component"] == component].set_index("time")
            stack.band(own["lower"] - zero_mm, own["upper"] - zero_mm, f"rgba({colour}, 0.22)")
            stack.plot(own["forecast"] - zero_mm, f"{component} forecast", line={"color": marker["color"]})


def add_velocity(stack: Stack, velocity: pd.Series, title: str, least_top: float = 0) -> None:
    stack.panel(title, 100, rangemode="tozero", autorangeoptions={"include": least_top})
    stack.plot(velocity, "velocity", line={"color": INK, "width": 1.5})


def add_time_left(stack: Stack, measures: pd.DataFrame) -> None:
    """The history of the failure window: a real approach to failure narrows as it runs down to zero."""
    left_days = measures[FAILURE].apply(lambda edge: (edge - measures.index) / DAY)
    typical_days = left_days["failure_estimate"].median()
    if np.isnan(typical_days):
        return
    unit, per_day = ("days", 1) if typical_days > 2 else ("h", 24) if typical_days > 0.1 else ("min", 1440)
    earliest, estimate, latest = (left_days[edge] * per_day for edge in FAILURE)
    top = float(min(latest.max(), 3 * estimate.quantile(0.9)))
    stack.panel(f"Time left as estimated then, {unit}", 80, range=[0, 1.05 * top])
    stack.band(earliest, latest, FAILURE_WASH)
    stack.plot(estimate, "time left", mode="markers", marker={"color": FAILURE_INK, "size": 3})


def add_totals(stack: Stack, site: Site, start: pd.Timestamp) -> None:
    """Rain and the like, summed over as many steps as keeps the bars visible."""
    for name in site.totals:
        amounts = site.weather[name].loc[start:]
        steps = -(-len(amounts) // MOST_BARS)
        groups = (np.arange(len(amounts)) - len(amounts)) // steps
        sums = amounts.groupby(groups).sum(min_count=1).set_axis(amounts.index.to_series().groupby(groups).max())
        stack.panel(f"{sentence(name)} per {duration(steps * step_days(site))}", 50, rangemode="tozero", nticks=3)
        stack.plot(sums, name, type="bar", marker={"color": "#5b9bd0"})
