"""The report's figures as vector files for a paper, drawn with matplotlib from the same plotly dicts."""

from __future__ import annotations

import html
import warnings
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from slopeplug.output import replacing

DASHES = {"solid": "-", "dash": "--", "dashdot": "-.", "dot": ":"}
STYLE: Any = {"text.parse_math": False, "svg.fonttype": "none", "font.size": 8, "date.converter": "concise"}
BOX_PARTS = {"whislo": "lowerfence", "q1": "q1", "med": "median", "q3": "q3", "whishi": "upperfence"}


def write_vector(stem: Path, title: str, spec: dict[str, Any]) -> None:
    """Write `stem`.svg and `stem`.pdf. The traces must be of one kind: scatter, box, bar or heatmap."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(figsize=(6.5, 3.4), layout="constrained")
        axes, layout, traces = figure.subplots(), spec["layout"], spec["data"]
        {"scatter": _lines, "box": _boxes, "bar": _bars, "heatmap": _heat}[traces[0]["type"]](axes, traces)
        axes.set(title=title, xlabel=layout["xaxis"]["title"]["text"], ylabel=layout["yaxis"]["title"]["text"])
        if layout["yaxis"].get("type") == "log":
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter("{x:g}")
        for suffix in (".svg", ".pdf"):
            with replacing(stem.with_suffix(suffix)) as draft:
                figure.savefig(draft)


def _plain(labels: list[str]) -> list[str]:
    return [html.unescape(label) for label in labels]


def _lines(axes: Axes, traces: list[dict[str, Any]]) -> None:
    for trace in traces:
        style = trace.get("marker") or trace["line"]
        marks = DASHES[style["dash"]] if trace["mode"] == "lines" else "."
        axes.plot(trace["x"], trace["y"], marks, color=style["color"], linewidth=1, markersize=2)
    axes.legend(axes.lines, _plain([trace["name"] for trace in traces]), loc="upper left", bbox_to_anchor=(1, 1))


def _boxes(axes: Axes, traces: list[dict[str, Any]]) -> None:
    axes.bxp([{ours: trace[theirs][0] for ours, theirs in BOX_PARTS.items()} for trace in traces], showfliers=False)
    axes.set_xticklabels(_plain([trace["name"] for trace in traces]), rotation=30, ha="right")


def _bars(axes: Axes, traces: list[dict[str, Any]]) -> None:
    places, width = np.arange(len(traces[0]["x"])), 0.8 / len(traces)
    for number, trace in enumerate(traces):
        offset = (number - (len(traces) - 1) / 2) * width
        axes.bar(places + offset, trace["y"], width, color=trace["marker"]["color"], label=trace["name"])
    axes.set_xticks(places, _plain(traces[0]["x"]), rotation=30, ha="right")
    axes.legend()


def _heat(axes: Axes, traces: list[dict[str, Any]]) -> None:
    (trace,) = traces
    rows = np.arange(len(trace["y"]))
    axes.figure.colorbar(axes.pcolormesh(trace["x"], rows, trace["z"], shading="nearest", vmin=trace["zmin"]))
    axes.set_yticks(rows, _plain(trace["y"]))
