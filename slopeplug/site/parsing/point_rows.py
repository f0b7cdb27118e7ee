"""The rows of a table of points: where each point is, and which of them the site file asks for."""

from __future__ import annotations

import operator
from collections.abc import Sequence

import numpy as np
import pandas as pd

from slopeplug.site import limits
from slopeplug.site.faults import LoadLog
from slopeplug.site.parsing.headings import MM_PER_UNIT, folded, split_unit
from slopeplug.site.parsing.reader import DataFile, Table
from slopeplug.site.parsing.records import TableRecords
from slopeplug.site.sources import DisplacementSource

PLANES = (("easting", "northing"), ("east", "north"), ("x", "y"))
HEIGHTS = ("heightortho", "heightellipse", "heightwgs84", "hgt", "dem")
WIDEST_DEGREES = 5
"""x and y that fit longitude and latitude, and spread less than this, are degrees: no field of points is so small."""


def horizontal_columns(records: TableRecords) -> dict[str, tuple[str, str]]:
    """The headings of the eastward and northward coordinates, in "degrees" and in "metres", as far as there are any."""
    first = {given: heading for heading, given in reversed(records.roles) if given}
    found = {"degrees": (first["longitude"], first["latitude"])} if {"longitude", "latitude"} <= first.keys() else {}
    if plane := next(((first[east], first[north]) for east, north in PLANES if east in first and north in first), None):
        x, y = (pd.Series(records.numbers(heading, quietly=True)) for heading in plane)
        small = max(x.max() - x.min(), y.max() - y.min()) < WIDEST_DEGREES and not split_unit(plane[0])[1]
        fractions = len(x) > 1 and (x.dropna().round(3) != x.dropna()).any()
        found.setdefault(
            "degrees" if small and fractions and x.abs().max() <= 360 and y.abs().max() <= 90 else "metres", plane
        )
    return found


def height_column(records: TableRecords) -> str | None:
    heights = [heading for heading, given in records.roles if given in ("elevation", "z", "up")]
    heights += [heading for heading in records.headings if folded(split_unit(heading)[0]) in HEIGHTS]
    return next(iter(heights), None)


def coordinate(records: TableRecords, heading: str) -> np.ndarray:
    """A column of coordinates. A length is in metres."""
    return records.numbers(heading) * (MM_PER_UNIT[split_unit(heading)[1] or "m"] / 1000)


def narrow_points(records: TableRecords) -> None:
    """Leave out the points that lie outside the source's `area`, or fail its `at_least` or `at_most`."""
    source = records.source
    if isinstance(source, DisplacementSource):
        if source.area:
            _narrow(records, _in_area(records, source.area), "are outside the area")
        for bounds, passes, fails in ((source.at_least, operator.ge, "under"), (source.at_most, operator.le, "over")):
            for name, bound in bounds.items():
                values = records.numbers(records.column(name))
                _narrow(records, passes(values, bound), f"have a {name} that is {fails} {bound:g}, or none")


def _narrow(records: TableRecords, kept: np.ndarray, reason: str) -> None:
    if len(kept) and not kept.any():
        raise records.file.error(f"all {len(kept):,} points {reason}. Correct that key in the site file.")
    if not kept.all():
        records.note(f"{(~kept).sum():,} of {len(kept):,} points {reason}, and were left out.")
        records.narrow(kept)


def _in_area(records: TableRecords, corners: Sequence[tuple[float, float]]) -> np.ndarray:
    if not (columns := horizontal_columns(records)):
        raise records.file.error(f"'area' needs the points' coordinates. It has {records.listing()}.")
    in_degrees = "degrees" in columns and (np.abs(corners).max() <= 360 or "metres" not in columns)
    headings = columns["degrees" if in_degrees else "metres"]
    x, y = (coordinate(records, heading) for heading in headings)
    if not (kept := inside(np.array(corners), x, y)).any() and np.isfinite(x + y).any():
        extent = ", ".join(f"{value:.10g}" for value in (np.nanmin(x), np.nanmin(y), np.nanmax(x), np.nanmax(y)))
        raise records.file.error(
            f"no point is inside the area, which gives {headings[0]} first and {headings[1]} second. "
            f"The points lie within area = [{extent}]."
        )
    return kept


def inside(corners: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Mark the points in a polygon, by the even-odd rule; or in or on a box, if there are two corners.

    >>> inside(np.array([[0, 0], [4, 0], [0, 4]]), np.array([1, 3]), np.array([1, 3])).tolist()
    [True, False]
    """
    (west, south), (east, north) = corners.min(axis=0), corners.max(axis=0)
    boxed = (west <= x) & (x <= east) & (south <= y) & (y <= north)
    if len(corners) > 2:
        x, y, odd = x[boxed], y[boxed], np.zeros(boxed.sum(), bool)
        for (x0, y0), (x1, y1) in zip(corners, np.roll(corners, 1, axis=0), strict=True):
            if y0 != y1:
                odd ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
        boxed[boxed] = odd
    return boxed


def wanted_points(file: DataFile, points: pd.DataFrame, epochs: int) -> Table:
    """The points that a file's source asks for, so that a reader need load the readings of no others.

    Parameters
    ----------
    file
        The file. Its source may have `area`, `at_least`, `at_most` and `keep`.
    points
        A row a point, with its coordinates and figures of quality.
    epochs
        How many readings each point has. `SiteError` is raised if there are more in all than can be read.

    Returns
    -------
    Table
        The wanted `rows`, and `notes` on the others.
    """
    records = TableRecords(file, Table(points), "", "UTC", log := LoadLog())
    narrow_points(records)
    limits.check_points(len(records.rows), epochs, file)
    return Table(records.rows, notes=tuple(note.removeprefix(f"{file.path.name}: ") for note in log.notes))
