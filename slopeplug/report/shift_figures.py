"""The shift report's figures: one for each station, and the plan."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from slopeplug.report import panels
from slopeplug.report.events import mark_events
from slopeplug.report.page import plot_label
from slopeplug.report.panels import FAILURE_INK, FAILURE_WASH, INK, LEVEL_COLOURS, Stack
from slopeplug.site.readings import Readings
from slopeplug.site.site import Site
from slopeplug.warning.record import DAY
from slopeplug.warning.status import SiteStatus, StationStatus
from slopeplug.warning.wording import amount, duration

LEVEL_SYMBOLS = {
    "red": "square",
    "orange": "diamond",
    "yellow": "triangle-up",
    "unknown": "x",
    "green": "circle",
    "not set": "circle",
}
CROWD = 25
LABELS_IN_A_CROWD = 3
LONGEST_ARROW_SHARE = 0.25


def recent_start(site: Site) -> pd.Timestamp:
    """Where the span that is worth drawing begins."""
    return site.times[-min(len(site.times), max(4 * site.lookback, 8 * site.horizon))]


def station_figure(
    status: SiteStatus,
    station: StationStatus,
    forecast: pd.DataFrame | None,
    totals: Callable[[pd.Timestamp], dict[str, pd.Series]],
) -> dict[str, Any] | None:
    """A station's recent span, which reaches back past any onset; None if it has no readings there.

    `totals` gives the site's `summed_totals` from a time on.
    """
    site, state, name = status.site, station.state, station.station
    start, last = recent_start(site), status.newest_reading
    if station.accelerating:
        start = min(start, state["onset"] - (last - state["onset"]) / 3)
    recent = status.timeline.history(name).table(name, start)
    if recent.empty:
        return None
    stack = Stack(status.clock)
    panels.add_displacement(stack, status.timeline.readings.table(name).loc[start:], forecast)
    _add_velocity(stack, station, recent)
    _add_inverse_velocity(stack, recent)
    panels.add_time_left(stack, recent)
    panels.add_totals(stack, totals(start))

    end = last + (last - start) / 50 if forecast is None else forecast["time"].max()
    mark_events(stack, site, name, start)
    stack.span(last, last, line={"color": "#8793a0", "width": 1})
    if station.accelerating:
        dashed = {"color": FAILURE_INK, "width": 1.5, "dash": "dash"}
        stack.span(state["onset"], state["onset"], line=dashed, name="onset", showlegend=True)
    if station.has_failure_window:
        earliest, latest = recent[["failure_earliest", "failure_latest"]].iloc[-1]
        stack.span(earliest, latest, fillcolor=FAILURE_WASH, name="failure window", showlegend=True)
        end = max(end, min(latest + (last - start) / 50, last + (last - start) / 2))
    return stack.figure(start, end)


def _add_velocity(stack: Stack, station: StationStatus, recent: pd.DataFrame) -> None:
    """With the thresholds of rules on this very window, if near enough to leave the curve readable."""
    velocity, window_days = recent["velocity"], recent["window_days"].iloc[-1]
    thresholds = {
        rule.enter * rule.scale: rule.level
        for rule in station.rules
        if rule.quantity == "velocity"
        and np.isclose(rule.window_days or 0, window_days)
        and rule.enter * rule.scale < 2 * velocity.max()
    }
    title = f"Velocity over {duration(window_days)}, mm/day"
    panels.add_velocity(stack, velocity, title, least_top=1.2 * max(thresholds, default=0))
    for threshold, level in thresholds.items():
        label = {"text": level, "textposition": "start", "yanchor": "bottom", "padding": 1, "font": {"size": 10}}
        line = {"color": LEVEL_COLOURS[level], "width": 1.5, "dash": "dot"}
        place = {"x0": 0, "x1": 1, "xref": "paper", "y0": threshold, "y1": threshold, "yref": stack.axis}
        stack.shapes.append({"type": "line", "line": line, "label": label, **place})


def _add_inverse_velocity(stack: Stack, recent: pd.DataFrame) -> None:
    """At the middle of each window, and only where the station is surely moving."""
    velocity, error, window_days = (recent[name].to_numpy() for name in ("velocity", "velocity_error", "window_days"))
    moving = velocity > 3 * error
    if moving.sum() > 1:
        inverse, middles = 1 / velocity[moving], recent.index.values[moving] - window_days[moving] / 2 * DAY
        top = float(min(inverse.max(), 2 * np.quantile(inverse, 0.75)))
        stack.panel("Inverse velocity, day/mm", 90, range=[0, 1.05 * top], exponentformat="power")
        stack.plot(pd.Series(inverse, middles), "inverse velocity", mode="markers", marker={"color": INK, "size": 3})


def plan_figure(status: SiteStatus) -> tuple[dict[str, Any], str] | None:
    """The stations from above with their recent horizontal movement, and a caption; None with no coordinates."""
    site = status.site
    if site.coordinates is None or (places := site.coordinates[["x", "y"]].dropna()).empty:
        return None
    placed = [each for each in status.stations if each.station in places.index]
    start, crowded = recent_start(site), len(placed) > CROWD
    size_px = 8 if crowded else 12
    moved_mm = pd.DataFrame([_moved_mm(status.timeline.readings, name, start) for name in places.index], places.index)
    longest_mm = np.linalg.norm(moved_mm, axis=1).max()
    data, caption = [], "Local coordinates, north up."
    if longest_mm > 0:
        extent_m = max(np.ptp(places.to_numpy(), axis=0).max(), 10.0)
        data.append(_arrows(places.to_numpy(), moved_mm.to_numpy() * LONGEST_ARROW_SHARE * extent_m / longest_mm))
        caption += (
            f" Arrows show horizontal movement in the last {duration((site.times[-1] - start) / DAY)} of "
            f"readings, to one scale; the longest is {amount(longest_mm)} mm."
        )

    def points(names: list[str], **style: Any) -> None:
        if names:
            data.append({**places.loc[names].round(2).to_dict("list"), "hoverinfo": "skip", **style})

    ring = {"symbol": "circle-open", "size": 2 * size_px, "color": FAILURE_INK, "line": {"width": 2}}
    points([each.station for each in placed if each.accelerating], name="onset", mode="markers", marker=ring)
    for level, symbol in reversed(LEVEL_SYMBOLS.items()):
        names = [each.station for each in placed if each.level == level]
        marker = {"symbol": symbol, "color": LEVEL_COLOURS[level], "size": size_px, "line": {"width": 1}}
        hover = {"hovertext": [plot_label(name) for name in names], "hoverinfo": "text+name"}
        points(names, name=level, mode="markers", marker=marker, **hover)
    names = [each.station for each in placed[: LABELS_IN_A_CROWD if crowded else None]]
    labels = {"text": [plot_label(name) for name in names], "textposition": [_free_side(places, n) for n in names]}
    clearance = {"size": 20, "opacity": 0}
    points(names, mode="markers+text", marker=clearance, showlegend=False, cliponaxis=False, **labels)
    layout = {
        "height": 620 if crowded else 420,
        "showlegend": True,
        "legend": {"traceorder": "reversed"},
        "xaxis": {"title": {"text": "East, m"}, "zeroline": False},
        "yaxis": {"title": {"text": "North, m"}, "zeroline": False, "scaleanchor": "x"},
    }
    return {"data": data, "layout": layout}, caption


def _free_side(places: pd.DataFrame, station: str) -> str:
    """Where a label is clear of the nearest station and of that station's own label."""
    others = (places.drop(station) - places.loc[station]).to_numpy()
    east, north = min(others, key=np.linalg.norm, default=(0, 0))
    if abs(north) > abs(east):
        return "middle right" if places.loc[station, "x"] <= places["x"].mean() else "middle left"
    return "top center" if (north or -east) <= 0 else "bottom center"


def _moved_mm(readings: Readings, station: str, start: pd.Timestamp) -> np.ndarray:
    """East and north, between medians of three so that a spike draws no arrow. One axis has no bearing."""
    components, rows = readings.components[readings.numbers[station]], readings.rows(station)
    if not {"east", "north"} <= set(components):
        return np.zeros(2)
    level = readings.mm[rows][np.searchsorted(readings.times[rows], start.to_datetime64()) :]
    level = level[:, [components.index("east"), components.index("north")]]
    level = level[np.isfinite(level).all(axis=1)]
    return np.median(level[-3:], axis=0) - np.median(level[:3], axis=0) if len(level) else np.zeros(2)


def _arrows(tails_m: np.ndarray, lengths_m: np.ndarray) -> dict[str, Any]:
    points = np.stack([tails_m, tails_m + lengths_m, np.full_like(tails_m, np.nan)], axis=1).reshape(-1, 2)
    length_m = np.linalg.norm(lengths_m, axis=1)
    heads = np.outer(np.clip(60 * length_m / length_m.max(), 0, 11), [0, 1, 0]).ravel()
    marker = {"symbol": "arrow", "angleref": "previous", "size": heads, "color": INK, "opacity": 1}
    style = {"mode": "lines+markers", "line": {"color": INK, "width": 1.5}, "marker": marker}
    return {"x": points[:, 0], "y": points[:, 1], "showlegend": False, "hoverinfo": "skip", **style}
