"""What the tables of displacement are read into: pieces of the stations' series, and mentions of stations."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from slopeplug.site.assembly.layout import PROJECTED
from slopeplug.site.assembly.merging import Batch, SeriesKey
from slopeplug.site.events import ALL_POINTS
from slopeplug.site.faults import ALWAYS
from slopeplug.site.parsing.headings import MM_PER_UNIT, ONE_AXIS, length_unit, odd_unit, split_unit
from slopeplug.site.parsing.reader import Location
from slopeplug.site.parsing.records import TableRecords
from slopeplug.site.sources import DisplacementSource


@dataclass(frozen=True, eq=False, kw_only=True)
class Piece(Batch):
    """One file's readings of one station."""

    source: DisplacementSource
    station: str
    turn: int
    axes: tuple[str, ...]
    """Those of `values`: Earth-centred metres for x, y, z, and otherwise millimetres."""
    location: Location | None = None
    height_datums: tuple[tuple[np.datetime64, str], ...] = ()
    """Each height datum, with the time from which it is used."""

    @property
    def series(self) -> list[SeriesKey]:
        return [(self.station.casefold(), self.turn, axis) for axis in self.axes]

    def without_codes(self) -> Self:
        """A position needs all three of its coordinates."""
        if self.coded is not None and self.axes == PROJECTED:
            self.coded[self.coded.any(axis=1)] = True
        return super().without_codes()


@dataclass(frozen=True, eq=False, kw_only=True)
class Points(Piece):
    """One file's readings of many one-axis stations that are read together. `values` is (time, point), NaN in gaps."""

    names: pd.Index
    places: pd.DataFrame | None = None
    """A `place_table`, by name."""
    station: str = ALL_POINTS
    turn: int = 0
    axes: tuple[str, ...] = ONE_AXIS

    @property
    def series(self) -> list[SeriesKey]:
        return [(name, 0, ONE_AXIS[0]) for name in self.names.tolist()]

    def only(self, kept: np.ndarray) -> Points:
        """The points that a mask marks."""
        return self if kept.all() else replace(self, names=self.names[kept], values=self.values[:, kept])

    def part(self, kept: np.ndarray) -> Points:
        rows = np.flatnonzero(kept)
        if not len(rows) or rows[-1] - rows[0] >= len(rows):
            return super().part(kept)
        return self.take(slice(rows[0], rows[-1] + 1))  # which copies nothing


class Mention(NamedTuple):
    """A station that a heading, a path, a row or the site file names, whether or not it has readings."""

    station: str
    source: DisplacementSource
    axes: tuple[str, ...] = ()
    since: np.datetime64 = ALWAYS


def mm_per_unit(
    records: TableRecords, heading: str, declared: str | None, usual: str | None = None
) -> float | np.ndarray:
    """Millimetres in a column's unit; for each row, if another column gives each row's unit."""

    def problem(unit: str | None) -> str | None:
        if unit is None:
            return (
                f'the unit of {heading!r} is not stated as a length. Give this source unit = "mm", or '
                f"whichever of {', '.join(MM_PER_UNIT)} it is."
            )
        return (
            None
            if declared in (None, unit)
            else f"{heading!r} is in {unit}, but the site file says unit = {declared!r}."
        )

    if odd := odd_unit(heading):
        raise records.file.error(f"{heading!r} is in {odd}. Movement must be in one of {', '.join(MM_PER_UNIT)}.")
    stated = split_unit(heading)[1]
    if stated or not (column := records.with_role("unit")):
        unit = stated or declared or usual
        if message := problem(unit):
            raise records.file.error(message)
        return MM_PER_UNIT[unit or ""]
    codes, names = records.labels(column)
    units = [length_unit(name) if name else declared for name in names]
    scales = np.array([np.nan if problem(unit) else MM_PER_UNIT[unit or ""] for unit in units])[codes]
    wrong = np.flatnonzero(np.isnan(scales) & records.rows[heading].notna().to_numpy())
    records.flag(wrong, lambda row: problem(units[codes[row]]) or "", heading)
    return scales
