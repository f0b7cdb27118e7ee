"""The table of where the stations are."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from slopeplug.site.assembly.positions import NOT_A_PLACE, earth_centred, is_place, looks_earth_centred, place_table
from slopeplug.site.parsing.point_rows import UNTOLD, coordinate, note_untold, plane_unit
from slopeplug.site.parsing.records import TableRecords

HORIZONTALS = (("latitude", "longitude"), ("easting", "northing"), ("east", "north"), ("x", "y"))
SAME_PLACE_M = 1.0
LISTED_TWICE = (
    "is listed twice, at different places. Keep one row; a station that was moved takes a new name through a "
    "relocation event."
)


def coordinate_columns(records: TableRecords) -> list[str] | None:
    """The two horizontal columns and, if there is one, the vertical."""
    vertical = records.with_role("elevation") or records.with_role("z") or records.with_role("up")
    for pair in HORIZONTALS:
        if all(headings := [records.with_role(axis) for axis in pair]):
            return [heading for heading in (*headings, vertical) if heading]
    return None


def read_places(records: TableRecords, stations: Sequence[str]) -> pd.DataFrame:
    """A `place_table` in the table's order, with the names spelt as among `stations`.

    Lengths are metres unless a heading says otherwise, or x and y can only be degrees.
    """
    headings = coordinate_columns(records)
    if not headings or not records.station_column:
        raise records.file.error(
            "a table of stations needs the columns station, x, y, z (in metres) or station, latitude, "
            f"longitude, elevation. It has {records.listing()}."
        )
    records.drop_damaged()
    records.narrow((records.rows[records.station_column].astype(str) != records.station_column).to_numpy())
    codes, names = records.labels(records.station_column)
    geodetic = headings[0] == records.with_role("latitude")
    unit = "degrees" if geodetic else plane_unit(records, headings[:2])
    if unit == "degrees" and not geodetic:
        headings, geodetic = [headings[1], headings[0], *headings[2:]], True
    xyz = np.zeros((len(codes), 3))
    for axis, heading in enumerate(headings):
        xyz[:, axis] = coordinate(records, heading)
    if unit == UNTOLD:
        note_untold(records, headings[:2])
        xyz[:] = np.nan
    if geodetic:
        wrong = np.isfinite(xyz).all(axis=1) & ~is_place(xyz)
        records.flag(np.flatnonzero(wrong), lambda row: NOT_A_PLACE.format(*xyz[row]))
        xyz = earth_centred(np.where(wrong[:, None], np.nan, xyz))
    given = pd.Index(names, dtype=str)
    spellings = pd.Series([*stations, *names], dtype=str)
    spelt = spellings.groupby(spellings.str.casefold().to_numpy()).transform("first").iloc[len(stations) :]
    labels = given.where(given.isin(stations), spelt.to_numpy()).take(codes)
    rows = np.flatnonzero((labels != "") & np.isfinite(xyz).all(axis=1))
    places = place_table(xyz[rows], geodetic | looks_earth_centred(xyz[rows]), labels[rows])
    first = places[~places.index.duplicated()]
    twice = np.linalg.norm(first.loc[places.index].to_numpy() - places.to_numpy(), axis=1) > SAME_PLACE_M
    records.flag(rows[twice], lambda row: f"{labels[row]} {LISTED_TWICE}")
    return first
