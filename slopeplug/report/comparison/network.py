"""Figures of the network as a whole: which stations move together, and the graph that a model used."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from slopeplug.figures.sites import MOST_CORRELATED, movement_correlation, with_stations_to_draw
from slopeplug.report.page import plot_label
from slopeplug.site import Site

MOST_EDGES = 1500
MOST_LABELS = 40
WEIGHT_CLASSES = 4
FAINTEST_SHARE = 0.02
"""Edges below this share of the strongest are not drawn."""


def network_figures(site: Site, graphs: Mapping[pd.Timestamp, pd.DataFrame]) -> dict[str, go.Figure]:
    """The correlation heat map, then each graph (station by station weights) on a plan of the site, by title.

    The plans share one scale of weights. A site of one station has no figures.
    """
    if len(site.stations) < 2:
        return {}
    shown, which = with_stations_to_draw(site, None, MOST_CORRELATED)
    title = f"Correlation of the stations' movement over {site.lookback} steps{which}"
    figures = {title: _heat_map(movement_correlation(shown))}
    strongest = max((weights.to_numpy().max() for weights in graphs.values()), default=0) or 1.0
    for origin, weights in sorted(graphs.items()):
        local = origin.tz_localize("UTC").tz_convert(site.timezone).isoformat(sep=" ").removesuffix("+00:00")
        figures[f"Station graph at {local} ({site.timezone})"] = _plan(site, weights, strongest)
    return figures


def _heat_map(correlation: pd.DataFrame) -> go.Figure:
    names = [plot_label(name) for name in correlation.index]
    cells = go.Heatmap(
        z=correlation.round(2).to_numpy(),
        x=names,
        y=names,
        zmin=-1,
        zmax=1,
        colorscale="RdBu_r",
        colorbar={"title": {"text": "r"}, "thickness": 12},
        texttemplate="%{z:.2f}" if len(names) <= 8 else None,
        hovertemplate="%{y} and %{x}: r = %{z:.2f}<extra></extra>",
        hoverongaps=False,
    )
    axis = {"type": "category", "constrain": "domain", "showgrid": False}
    rows = {**axis, "autorange": "reversed", "scaleanchor": "x"}
    return go.Figure(cells, {"xaxis": axis, "yaxis": rows, "height": min(300 + 14 * len(names), 720)})


def _plan(site: Site, weights: pd.DataFrame, strongest: float) -> go.Figure:
    places, surveyed = _places(site, weights.index)
    matrix = weights.loc[places.index, places.index].to_numpy()
    stations = go.Scatter(
        x=places["x"],
        y=places["y"],
        text=[plot_label(name) for name in places.index],
        customdata=matrix.sum(axis=1),
        mode="markers+text" if len(places) <= MOST_LABELS else "markers",
        textposition="top center",
        marker={"size": 9, "color": "#1c2530", "line": {"color": "white", "width": 1}},
        hovertemplate="%{text}: total weight %{customdata:.2f}<extra></extra>",
        cliponaxis=False,
        showlegend=False,
    )
    bare = {"showticklabels": False, "showgrid": False} if not surveyed else {}
    east = "East (m)" if surveyed else "Drawn on a circle: not every station has coordinates"
    layout = {
        "xaxis": {"title": {"text": east}, "zeroline": False, **bare},
        "yaxis": {"title": {"text": "North (m)" * surveyed}, "zeroline": False, "scaleanchor": "x", **bare},
        "legend": {"title": {"text": "Edge weight"}},
        "showlegend": True,
        "height": 480,
    }
    return go.Figure([*_edges(places.to_numpy(), matrix, strongest), stations], layout)


def _places(site: Site, stations: pd.Index) -> tuple[pd.DataFrame, bool]:
    if site.coordinates is not None:
        places = site.coordinates.reindex(stations)[["x", "y"]]
        if places.notna().all(axis=None):
            return places, True
    angles = 2 * np.pi * np.arange(len(stations)) / len(stations)
    return pd.DataFrame({"x": np.sin(angles), "y": np.cos(angles)}, stations), False


def _edges(places: np.ndarray, weights: np.ndarray, strongest: float) -> list[go.Scatter]:
    """One trace for each class of weight, since a plotly line has a single width."""
    shares = np.triu(np.maximum(weights, weights.T), 1) / strongest
    pairs = np.argwhere(shares >= FAINTEST_SHARE)
    pairs = pairs[np.argsort(shares[*pairs.T])[-MOST_EDGES:]]
    grades = np.ceil(shares[*pairs.T] * WEIGHT_CLASSES)
    traces = []
    for grade in np.unique(grades):
        ends = np.pad(places[pairs[grades == grade]].astype(float), ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)
        low, high = strongest * np.array([grade - 1, grade]) / WEIGHT_CLASSES
        traces.append(
            go.Scatter(
                x=ends[..., 0].ravel(),
                y=ends[..., 1].ravel(),
                mode="lines",
                name=f"{low:.2f} to {high:.2f}",
                line={"width": grade, "color": f"rgba(0, 114, 178, {0.2 + 0.7 * grade / WEIGHT_CLASSES:.2f})"},
                hoverinfo="skip",
            )
        )
    return traces
