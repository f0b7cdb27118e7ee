"""The references' correction in the shift report."""

from __future__ import annotations

from typing import Any

import pandas as pd

from slopeplug.report.panels import COMPONENT_COLOURS, COMPONENT_SYMBOLS, INK, Stack
from slopeplug.site.site import Site
from slopeplug.warning.wording import Clock

PANEL_PIXELS, COUNT_PIXELS = 70, 44
PANELS = {
    "Shift, mm": {"north_mm": "north", "east_mm": "east", "up_mm": "up"},
    "Rotation, arcseconds clockwise": {"rotation_arcsec": "rotation"},
    "Scale, ppm": {"scale_ppm": "scale"},
    "Refraction, mm of height at 1 km": {"height_ppm": "refraction"},
    "Tilt, arcseconds": {"tilt_arcsec": "tilt"},
}


def correction_figure(site: Site, clock: Clock, start: pd.Timestamp) -> dict[str, Any] | None:
    """What was taken out of each round from `start` on, and how many references gave it; None if nothing was fitted."""
    rounds, stack = site.correction.set_index("time").loc[start:], Stack(clock)
    if len(rounds) < 2:
        return None
    for title, terms in PANELS.items():
        if rounds[list(terms)].notna().any(axis=None):
            stack.panel(title, PANEL_PIXELS, rangemode="tozero")
            for (column, name), colour, symbol in zip(
                terms.items(), COMPONENT_COLOURS, COMPONENT_SYMBOLS, strict=False
            ):
                marker = {"color": f"rgb({colour})" if len(terms) > 1 else INK, "size": 3, "symbol": symbol}
                stack.plot(rounds[column], name, mode="markers", marker=marker, showlegend=len(terms) > 1)
    stack.panel("References used", COUNT_PIXELS, range=[0, len(site.references) + 0.5], nticks=3)
    stack.plot(rounds["references"], "references", line={"color": INK, "width": 1.5, "shape": "hv"})
    return stack.figure(rounds.index[0], rounds.index[-1])
