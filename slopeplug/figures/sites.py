"""Figures of a site: its readings, its plan, and which stations move together."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from slopeplug.errors import SiteError
from slopeplug.figures.chart import Chart, Panel, palette
from slopeplug.figures.drawing import MOST_TICKS, AxesLike, draw, plain
from slopeplug.figures.labels import DISPLACEMENT, TIME, Names, names_of

if TYPE_CHECKING:
    from slopeplug.site import Site

MEDIAN_STEPS = 5
LEAST_SHARED_READINGS = 10
MOST_LINES = 15
MOST_CORRELATED = 500
"""The pairs grow as the square of the stations."""


def plot_displacement(site: Site, stations: Names = None, *, axes: AxesLike = None) -> np.ndarray:
    """Displacement against time: figure 1 of the VGCAT-Net paper, and figure 2 of the graph paper.

    Parameters
    ----------
    site
        Its grid is drawn, with the gaps left open.
    stations
        A line each. By default all, or the 15 whose readings span the most.
    axes
        One for each component; by default, a new figure.

    Returns
    -------
    numpy.ndarray
        The axes.
    """
    site, which = with_stations_to_draw(site, stations, MOST_LINES)
    styles, panels = dict(zip(site.stations, palette(), strict=False)), []
    for component in site.displacement.columns.unique("component"):
        table = site.displacement.xs(component, axis=1, level="component")
        panels.append(Panel("lines", table, component, "", DISPLACEMENT, [styles[name] for name in table]))
    panels[-1] = panels[-1]._replace(x=TIME)
    return draw(Chart(site.name + which, panels, simulated=site.simulated), axes)


def plot_stations(site: Site, *, axes: AxesLike = None) -> np.ndarray:
    """A plan of the stations in local metres, named if there are at most 40: figure 1 of the graph paper.

    Parameters
    ----------
    site
        It must have `coordinates`. Stations without any are left out.
    axes
        One; by default, a new figure.

    Returns
    -------
    numpy.ndarray
        The axes.
    """
    if site.coordinates is None or (places := site.coordinates[["x", "y"]].dropna()).empty:
        raise SiteError(f"{site.name} has no coordinates. Give them with `stations` in the site file.")
    dots = [next(palette())._replace(dash="points")]
    panel = Panel("lines", places.set_index("x").set_axis(["stations"], axis=1), "", "East (m)", "North (m)", dots)
    drawn = draw(Chart(site.name, [panel], simulated=site.simulated, legend=False), axes)
    drawn[0].set_aspect("equal", "datalim")
    drawn[0].margins(0.1)
    for name, x, y in places.itertuples() if len(places) <= MOST_TICKS else ():
        drawn[0].annotate(plain(name), (x, y), (0, 4), textcoords="offset points", ha="center", fontsize="small")
    return drawn


def plot_correlation(
    site: Site, stations: Names = None, *, positions: bool = False, axes: AxesLike = None
) -> np.ndarray:
    """A heat map of `movement_correlation`: figure 3 of the graph paper.

    Parameters
    ----------
    site, positions
        As in `movement_correlation`.
    stations
        By default all, or the 500 whose readings span the most.
    axes
        One; by default, a new figure.

    Returns
    -------
    numpy.ndarray
        The axes.
    """
    site, which = with_stations_to_draw(site, stations, MOST_CORRELATED)
    panel = Panel("heatmap", movement_correlation(site, positions=positions), y="Pearson's r", limits=(-1, 1))
    what = "positions" if positions else f"movement over {site.lookback} steps"
    return draw(Chart(f"Correlation of the stations' {what}{which}", [panel], simulated=site.simulated), axes)


def movement_correlation(site: Site, *, positions: bool = False) -> pd.DataFrame:
    """Pearson's r between stations of their movement over one lookback, with components pooled.

    Parameters
    ----------
    site
        A running median of five readings keeps its spikes out.
    positions
        Correlate positions instead, as the graph paper does. Any two drifting stations are then near 1 or -1.

    Returns
    -------
    pandas.DataFrame
        Station by station; NaN where two share fewer than ten readings.
    """
    readings = site.displacement
    steady = readings.rolling(MEDIAN_STEPS, min_periods=1).median().where(readings.notna())
    moved = steady if positions else steady.diff(site.lookback)
    pooled = (moved - moved.mean()).stack(level=1, future_stack=True)
    return pooled[site.stations].corr(min_periods=LEAST_SHARED_READINGS)


def with_stations_to_draw(site: Site, stations: Names, most: int) -> tuple[Site, str]:
    """The site with the stations to draw, and words for the title if some were left out unasked."""
    if stations is not None:
        return site.select(names_of(stations, "station")), ""
    if (count := len(site.stations)) <= most:
        return site, ""
    spans_mm = (site.displacement.max() - site.displacement.min()).groupby("station", sort=False).max()
    widest = list(spans_mm.fillna(0).nlargest(most).index)
    return site.select(widest), f": the {most} of {count:,} stations that span most"
