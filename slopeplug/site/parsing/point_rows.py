"""The rows of a table of points: where each point is, and which of them the site file asks for."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence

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
"""No site spreads over this many degrees, and none lies this near 0, 0, which is open sea."""
CLOSEST_METRES, CLOSEST_ROUND_METRES = 0.005, 0.1
"""No points are as close as the first, in metres. Those as far apart as the second are in metres if given to the mm."""
NEAR_OTHERS = 0.02
UNTOLD = "degrees or metres"


def plane_unit(records: TableRecords, plane: Sequence[str]) -> str:
    """Whether two columns such as x and y are in "degrees" or "metres"; or `UNTOLD`, if the values fit both."""
    xy = np.column_stack([records.numbers(heading, quietly=True) for heading in plane])
    xy = xy[np.isfinite(xy).all(axis=1)]
    if split_unit(plane[0])[1] or not len(xy) or (np.abs(xy) > (360, 90)).any() or np.abs(xy).max() < WIDEST_DEGREES:
        return "metres"
    if not 0 < (spread := np.ptp(xy, axis=0).max()) < WIDEST_DEGREES:
        return "metres"
    spacing = spread / np.sqrt(len(np.unique(xy, axis=0)))
    if spacing <= CLOSEST_METRES:
        return "degrees"
    to_the_mm = np.allclose(xy, xy.round(3), rtol=0, atol=1e-9)
    return "metres" if to_the_mm and spacing >= CLOSEST_ROUND_METRES else UNTOLD


def note_untold(records: TableRecords, plane: Sequence[str]) -> None:
    records.note(
        f"{records.listing(plane)} could be degrees or metres, so they were not used. Head them longitude and "
        "latitude, or 'x (m)' and 'y (m)'."
    )


def horizontal_columns(records: TableRecords) -> dict[str, tuple[str, str]]:
    """The headings of the eastward and northward coordinates, by their `plane_unit`. Degrees come first."""
    first = {given: heading for heading, given in reversed(records.roles) if given}
    found = {"degrees": (first["longitude"], first["latitude"])} if {"longitude", "latitude"} <= first.keys() else {}
    if plane := next(((first[east], first[north]) for east, north in PLANES if east in first and north in first), None):
        found.setdefault(plane_unit(records, plane), plane)
    return found


def height_column(records: TableRecords) -> str | None:
    heights = [heading for heading, given in records.roles if given in ("elevation", "z", "up")]
    heights += [heading for heading in records.headings if folded(split_unit(heading)[0]) in HEIGHTS]
    return next(iter(heights), None)


def coordinate(records: TableRecords, heading: str) -> np.ndarray:
    """A column of coordinates, with lengths in metres. A code such as 9999 is a gap unless others lie close by."""
    values, sure, coded = records.with_codes(heading)
    others = values[~sure & ~coded]
    for code in np.unique(values[coded]):
        sure |= (values == code) & ~(np.abs(others - code) <= NEAR_OTHERS * abs(code)).any()
    records.note_rows(np.flatnonzero(sure), lambda counted: f"{counted.sum():,} cells of {heading!r} give no place.")
    return np.where(sure, np.nan, values) * (MM_PER_UNIT[split_unit(heading)[1] or "m"] / 1000)


def narrow_points(records: TableRecords, masked: Mapping[str, pd.Series] | None = None) -> pd.Index:
    """Leave out the points outside the source's `area`, and then the poor ones, whose lines are returned.

    A point is poor if it fails `at_least` or `at_most`, or is `masked` by the file of that name.
    """
    source = records.source
    if not isinstance(source, DisplacementSource):
        return records.rows.index[:0]
    if source.area:
        _narrow(records, _in_area(records, source.area), "are outside the area")
    wanted = records.rows.index
    for name, mask in (masked or {}).items():
        _narrow(records, ~mask.loc[records.rows.index].to_numpy(), f"are masked by {name}", "Replace that file.")
    for bounds, passes, fails in ((source.at_least, operator.ge, "under"), (source.at_most, operator.le, "over")):
        for name, bound in bounds.items():
            values = records.numbers(records.column(name))
            _narrow(records, passes(values, bound), f"have a {name} that is {fails} {bound:g}, or none")
    return wanted.difference(records.rows.index)


def _narrow(
    records: TableRecords, kept: np.ndarray, reason: str, mend: str = "Correct that key in the site file."
) -> None:
    if len(kept) and not kept.any():
        raise records.file.error(f"all {len(kept):,} points {reason}. {mend}")
    if not kept.all():
        records.note(f"{(~kept).sum():,} of {len(kept):,} points {reason}, and were left out.")
        records.narrow(kept)


def _in_area(records: TableRecords, corners: Sequence[tuple[float, float]]) -> np.ndarray:
    if not (columns := horizontal_columns(records)):
        raise records.file.error(f"'area' needs the points' coordinates. It has {records.listing()}.")
    headings = columns["metres" if "metres" in columns and np.abs(corners).max() > 360 else next(iter(columns))]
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


def wanted_points(
    file: DataFile, points: pd.DataFrame, epochs: int, masked: Mapping[str, pd.Series] | None = None
) -> Table:
    """The points that a file's source asks for, so that a reader need load the readings of no others.

    Parameters
    ----------
    file
        The file. Its source may have `area`, `at_least`, `at_most` and `keep`.
    points
        A row a point, with its coordinates and figures of quality.
    epochs
        How many readings each point has. `SiteError` is raised if there are more in all than can be read.
    masked
        By the name of each of the format's own masks of quality: True for the points that it leaves out.

    Returns
    -------
    Table
        The wanted `rows`, `notes` on the others, and the count of `poor_points`.
    """
    records = TableRecords(file, Table(points), "", "UTC", log := LoadLog())
    poor = narrow_points(records, masked)
    log.settle(None)
    limits.check_points(len(records.rows), epochs, file)
    notes = tuple(note.removeprefix(f"{file.path.name}: ") for note in log.notes)
    return Table(records.rows, notes=notes, poor_points=len(poor))
