"""What was logged at a site, and what was done to its readings."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import pandas as pd

ALL_POINTS = "all points"
"""Stands for the station in an edit of a whole table of points."""
WORKS = ("blast", "excavation")
MARKED: tuple[Literal["blast", "excavation", "incident"], ...] = ("blast", "excavation", "incident")
"""The kinds of event that change no reading."""


@dataclass(frozen=True)
class Event:
    """One entry of the event list. Times are UTC, without a zone."""

    kind: Literal["offset", "relocation", "ignore", "blast", "excavation", "incident"]
    """A reset, and a change of instrument, count as an offset."""
    stations: tuple[str, ...]
    """The stations that it concerns."""
    time: pd.Timestamp
    """When it happened, or began."""
    end: pd.Timestamp | None = None
    """Where a span to ignore ends; None if it is still open."""
    note: str = ""
    """The site file's remark on it."""


class Edit(NamedTuple):
    """One change to the readings. `time` is the grid row at which it was made."""

    time: pd.Timestamp
    station: str
    kind: str
    detail: str
    known: pd.Timestamp
    """When the first reading that it changed became known."""


def edit_table(edits: Iterable[Edit] = ()) -> pd.DataFrame:
    """The edits in order of time, with the columns time, station, kind and detail."""
    table = pd.DataFrame(sorted(edit[:-1] for edit in edits), columns=list(Edit._fields[:-1]))
    return table.astype({"time": "datetime64[us]", "station": str, "kind": str, "detail": str})
