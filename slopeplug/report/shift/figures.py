"""The shift report's figure of a station or a group."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from slopeplug.report import panels
from slopeplug.report.events import mark_events
from slopeplug.report.panels import FAILURE_INK, FAILURE_WASH, INK, LEVEL_COLOURS, Stack
from slopeplug.warning.areas.groups import Group
from slopeplug.warning.levels.history import History
from slopeplug.warning.motion.recent import recent_start
from slopeplug.warning.readings.record import DAY
from slopeplug.warning.status.site import SiteStatus
from slopeplug.warning.status.station import StationStatus
from slopeplug.warning.wording import duration

MOVING_SIGMAS = 3
MARGIN = 1 / 50
"""Of the span that is drawn: the room left after the last reading, or after a failure window."""


def station_figure(
    status: SiteStatus,
    station: StationStatus,
    series: tuple[History, str],
    forecast: pd.DataFrame | None,
    totals: Callable[[pd.Timestamp], dict[str, pd.Series]],
) -> dict[str, Any] | None:
    """The recent span of a station or a group, which reaches back past any onset; None if it has no readings there.

    `series` is the history that holds its readings, and its name there. `totals` gives the site's `summed_totals`
    from a time on.
    """
    site, state, (history, name) = status.site, station.state, series
    start, last = recent_start(site), status.newest_reading
    if station.accelerating:
        start = min(start, state["onset"] - (last - state["onset"]) / 3)
    recent = history.table(name, start)
    if recent.empty:
        return None
    stack, readings = Stack(status.clock), history.readings.table(name)
    panels.add_displacement(stack, readings.loc[start:], forecast)
    if site.references and not isinstance(station, Group):
        raw = history.readings.raw_mm[history.readings.rows(name), : readings.shape[1]]
        panels.add_uncorrected(stack, pd.DataFrame(raw, readings.index, readings.columns).loc[start:])
    _add_velocity(stack, station, recent)
    _add_inverse_velocity(stack, recent)
    if station.accelerating or not isinstance(station, Group):
        panels.add_time_left(stack, recent)
    panels.add_totals(stack, totals(start))

    margin = MARGIN * (last - start)
    end = last + margin if forecast is None else forecast["time"].max()
    mark_events(stack, site, name, start)
    stack.span(last, last, line={"color": "#8793a0", "width": 1})
    if station.accelerating:
        dashed = {"color": FAILURE_INK, "width": 1.5, "dash": "dash"}
        stack.span(state["onset"], state["onset"], line=dashed, name="onset", showlegend=True)
    if station.has_failure_window:
        edges = ["failure_earliest", "failure_latest"]
        earliest, latest = (
            map(state.get, edges) if station.point or isinstance(station, Group) else recent[edges].iloc[-1]
        )
        stack.span(earliest, latest, fillcolor=FAILURE_WASH, name="failure window", showlegend=True)
        end = max(end, min(latest + margin, last + (last - start) / 2))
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
    moving = velocity > MOVING_SIGMAS * error
    if moving.sum() > 1:
        inverse, middles = 1 / velocity[moving], recent.index.values[moving] - window_days[moving] / 2 * DAY
        top = float(min(inverse.max(), 2 * np.quantile(inverse, 0.75)))
        stack.panel("Inverse velocity, day/mm", 90, range=[0, 1.05 * top], exponentformat="power")
        stack.plot(pd.Series(inverse, middles), "inverse velocity", mode="markers", marker={"color": INK, "size": 3})
