"""A chart on matplotlib axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from slopeplug.errors import SlopeplugError
from slopeplug.figures.chart import Chart, Panel
from slopeplug.spelling import labelled

AxesLike = Axes | Sequence[Any] | np.ndarray | None
DASHES = {"solid": "-", "dash": "--", "dashdot": "-.", "dot": ":", "points": "."}
MOST_TICKS = 40
MOST_VECTOR_POINTS = 5000
"""A larger cloud of points, or heat map, is an image within a vector file."""


def draw(chart: Chart, axes: AxesLike = None) -> np.ndarray:
    """Draw a chart with matplotlib. Every `plot_` function ends here, and a plugin's own figures may too.

    Parameters
    ----------
    chart
        The panels to draw.
    axes
        One for each panel, in reading order. By default, a new pyplot figure is made.

    Returns
    -------
    numpy.ndarray
        The axes, flat, one for each panel. `axes[0].figure.savefig(path)` saves them.
    """
    if axes is None:
        from matplotlib import pyplot

        return fill_figure(pyplot.figure(), chart)
    given = np.array(axes, object).ravel()
    if len(given) != len(chart.panels):
        raise SlopeplugError(f"This figure needs {len(chart.panels)} axes, one a panel, and got {len(given)}.")
    if legend := _draw_panels(chart, given):
        given[0].legend(list(legend.values()), list(legend), fontsize="small")
    title = given[0].get_title() or (plain(chart.title) if len(given) == 1 else "")
    given[0].set_title(labelled(title, chart.simulated).strip(), fontsize="medium")
    return given


def fill_figure(figure: Figure, chart: Chart) -> np.ndarray:
    """Size an empty figure for a chart, and draw it there with one title and one legend."""
    row_inches = 3.4 if chart.rows == 1 else 2.2 if chart.rows < 5 else 1.3
    figure.set_size_inches(7.5 if chart.across == 1 else 10, 0.8 + row_inches * chart.rows)
    figure.set_layout_engine("constrained")
    axes = np.array([figure.add_subplot(chart.rows, chart.across, at + 1) for at in range(len(chart.panels))])
    if legend := _draw_panels(chart, axes):
        across = max(1, int(11 * figure.get_figwidth()) // (8 + max(map(len, legend))))
        figure.legend(list(legend.values()), list(legend), loc="outside lower center", ncols=across, frameon=False)
    figure.suptitle(labelled(plain(chart.title), chart.simulated))
    return axes


def plain(text: object) -> str:
    """Users' text, escaped: matplotlib would read what lies between two dollar signs as mathematics."""
    return "".join(one if one.isprintable() else " " for one in str(text)).replace("$", r"\$")


def _draw_panels(chart: Chart, axes: np.ndarray) -> dict[str, Any]:
    """Draw each panel on its axes, and return the legend's handles by name."""
    legend: dict[str, Any] = {}
    for one, panel in zip(axes, chart.panels, strict=True):
        legend |= {"lines": _lines, "bars": _bars, "boxes": _boxes, "heatmap": _heatmap}[panel.kind](one, panel)
        one.set_title(plain(panel.title), fontsize="medium")
        one.set_xlabel(plain(panel.x))
        for name in panel.log:
            one.set(**{f"{name}scale": "log"})
            getattr(one, f"{name}axis").set_major_formatter("{x:g}")
            getattr(one, f"{name}axis").set_minor_formatter(ticker.NullFormatter())
        if panel.kind != "heatmap":
            one.set(ylabel=plain(panel.y), axisbelow=True, **({"ylim": panel.limits} if panel.limits else {}))
            one.grid(axis="both" if panel.kind == "lines" else "y", color="#e8ecf0")
    return legend if chart.has_legend else {}


def _lines(axes: Axes, panel: Panel) -> dict[str, Any]:
    index, handles = panel.table.index, {}
    for name, values, style in panel.columns():
        read = np.pad(values.notna().to_numpy(), 1)
        alone = read[1:-1] & ~read[:-2] & ~read[2:]  # a line would not show these
        look: Any = {"color": style.colour, "linewidth": 1.1, "markersize": 3 if len(values) > 30 else 6}
        if style.dash == "points":
            look["rasterized"] = len(values) > MOST_VECTOR_POINTS
        elif alone.any():
            look |= {"marker": ".", "markevery": alone}
        [handles[plain(name)]] = axes.plot(index, values.to_numpy(float), DASHES[style.dash], **look)
    if isinstance(index, pd.DatetimeIndex):
        axes.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=7))
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    elif index.dtype.kind == "i":
        axes.xaxis.set_major_locator(ticker.MaxNLocator("auto", integer=True, min_n_ticks=1))
    return handles


def _bars(axes: Axes, panel: Panel) -> dict[str, Any]:
    count, handles = panel.table.shape[1], {}
    for number, (name, values, style) in enumerate(panel.columns()):
        places = np.arange(len(values)) + 0.8 * (number - (count - 1) / 2) / count
        handles[plain(name)] = axes.bar(places, values.to_numpy(float), 0.8 / count, color=style.colour)
    axes.axhline(0, color="black", linewidth=0.6)
    _name_ticks(axes.xaxis, panel.table.index)
    return handles


def _boxes(axes: Axes, panel: Panel) -> dict[str, Any]:
    parts = ["whislo", "q1", "med", "q3", "whishi"]
    boxes = [dict(zip(parts, values, strict=True)) for _, values, _ in panel.columns()]
    look: Any = {"showfliers": False, "patch_artist": True, "medianprops": {"color": "black"}, "widths": 0.6}
    for box, (_, _, style) in zip(axes.bxp(boxes, range(len(boxes)), **look)["boxes"], panel.columns(), strict=True):
        box.set_facecolor((style.colour, 0.7))
    _name_ticks(axes.xaxis, panel.table.columns)
    return {}


def _heatmap(axes: Axes, panel: Panel) -> dict[str, Any]:
    table, (low, high) = panel.table, panel.limits or (0, None)
    numeric = table.index.dtype.kind in "if"
    places = table.index if numeric else np.arange(len(table)), np.arange(table.shape[1])
    colours: Any = {"vmin": low, "vmax": high, "cmap": "RdBu_r" if low < 0 else "viridis"}
    values, large = table.to_numpy(float).T, table.size > MOST_VECTOR_POINTS
    cells = axes.pcolormesh(*places, values, shading="nearest", rasterized=large, **colours)
    axes.figure.colorbar(cells, ax=axes, label=plain(panel.y))
    axes.invert_yaxis()
    _name_ticks(axes.yaxis, table.columns)
    if not numeric:
        _name_ticks(axes.xaxis, table.index)
    return {}


def _name_ticks(axis: Any, names: pd.Index) -> None:
    step = -(-len(names) // MOST_TICKS)
    labels = [plain(name) for name in names[::step]]
    room = 12 * axis.axes.bbox.width / axis.axes.figure.dpi
    slanted = axis.axis_name == "x" and len(labels) * (1 + max(map(len, labels))) > room
    look = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    axis.set_ticks(range(0, len(names), step), labels, **look)
