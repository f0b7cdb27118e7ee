"""A chart as vector files for a paper."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from slopeplug.figures.chart import Chart
from slopeplug.figures.drawing import fill_figure
from slopeplug.output import replacing

SUFFIXES = (".svg", ".pdf")
STYLE: Any = {"svg.fonttype": "none", "font.size": 9, "savefig.dpi": 200}


def write_vector(stem: Path, chart: Chart) -> None:
    """Write `stem`.svg and `stem`.pdf."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure: Any = Figure()
        fill_figure(figure, chart)
        figure.get_layout_engine().execute(figure)
        figure.set_layout_engine(None)  # or each file would be laid out, and so drawn, once more
        for suffix in SUFFIXES:
            with replacing(stem.with_suffix(suffix)) as draft:
                figure.savefig(draft)
