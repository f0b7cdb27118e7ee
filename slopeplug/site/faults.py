"""Faults in a site's files, which a load that is not strict sets aside."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Fault:
    """A cell, row or file that could not be read, and was left out."""

    message: str
    """Names the file, the line and the mend."""
    stations: tuple[str, ...] = ()
    """The stations that lost readings by it, where that is known."""
    hides_stations: bool = False
    """Whether it may have held stations that the site now lacks altogether, as an unreadable table of several may."""
