"""A figure as data, for any library to draw."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import pandas as pd

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f3c8d", "#8c6d31"]
Dash = Literal["solid", "dash", "dashdot", "dot", "points"]
DASHES: list[Dash] = ["solid", "dash", "dashdot"]
BOX_PERCENTILES = [5, 25, 50, 75, 95]


class Style(NamedTuple):
    """How one column of a panel is drawn."""

    colour: str
    """Such as "#0072b2"."""
    dash: Dash = "solid"
    """The value "points" draws a dot at each row, and no line."""


READINGS, GUIDE = Style("#000000", "points"), Style("#000000", "dash")


def palette() -> Iterator[Style]:
    """Styles without end: each colour, and then each with another dash."""
    return (Style(colour, dash) for dash in itertools.cycle(DASHES) for colour in COLOURS)


class Panel(NamedTuple):
    """One pair of axes. The table's index runs along x, and each column is a line, a set of bars or a row of cells."""

    kind: Literal["lines", "bars", "boxes", "heatmap"]
    """How the table is drawn."""
    table: pd.DataFrame
    """For boxes, a column a box, and the rows are its lower whisker, three quartiles and upper whisker."""
    title: str = ""
    """Above the panel."""
    x: str = ""
    """The label of the horizontal axis."""
    y: str = ""
    """The label of the vertical axis, or of a heat map's colours."""
    styles: Sequence[Style] = ()
    """One a column; by default, those of the palette."""
    log: str = ""
    """The axes that are logarithmic: "x", "y" or "xy"."""
    limits: tuple[float, float] | None = None
    """Of y, or of a heat map's colours. Those of a heat map that reach below zero get a diverging scale."""

    def columns(self) -> Iterator[tuple[str, pd.Series, Style]]:
        """Each column's name, values and style."""
        for (name, values), style in zip(self.table.items(), self.styles or palette(), strict=False):
            yield str(name), values, style


class Chart(NamedTuple):
    """A figure: panels in rows, with one legend."""

    title: str
    """Above the whole figure."""
    panels: Sequence[Panel]
    """In reading order."""
    caption: str = ""
    """A sentence or two, which only the report shows."""
    across: int = 1
    """The panels in a row."""
    simulated: bool = False
    """Whether the data are simulated, which the drawn title then says."""
    legend: bool = True
    """False leaves the legend out."""

    @property
    def rows(self) -> int:
        """The rows of panels."""
        return -(-len(self.panels) // self.across)

    @property
    def has_legend(self) -> bool:
        """False if each panel's labels already say what it shows."""
        named = (one.kind in ("lines", "bars") and (one.styles or one.table.shape[1] > 1) for one in self.panels)
        return self.legend and any(named)
