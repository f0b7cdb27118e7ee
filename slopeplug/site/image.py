"""A picture of the site, for the report's map."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple


class SiteImage(NamedTuple):
    """A picture from above with north up, such as an orthophoto."""

    file: Path
    extent: tuple[float, float, float, float]
    """Its west, south, east and north edges: in degrees if the site has latitudes, and otherwise in its metres."""
