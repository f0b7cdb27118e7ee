"""The table of where the stations are."""

from __future__ import annotations

import numpy as np

from slopeplug.site.assembly.positions import NOT_A_PLACE, Place, earth_centred, is_place, looks_earth_centred
from slopeplug.site.parsing.headings import MM_PER_UNIT, split_unit
from slopeplug.site.parsing.records import Records

HORIZONTALS = (("latitude", "longitude"), ("easting", "northing"), ("east", "north"), ("x", "y"))
SAME_PLACE_M = 1.0
LISTED_TWICE = (
    "is listed twice, at different places. Keep one row; a station that was moved takes a new name through a "
    "relocation event."
)


def coordinate_columns(records: Records) -> list[str] | None:
    """The two horizontal columns and, if there is one, the vertical."""
    vertical = records.with_role("elevation") or records.with_role("z") or records.with_role("up")
    for pair in HORIZONTALS:
        if all(headings := [records.with_role(axis) for axis in pair]):
            return [heading for heading in (*headings, vertical) if heading]
    return None


def read_places(records: Records) -> dict[str, Place]:
    """Places by station, in the table's order. Lengths are metres unless a heading says otherwise."""
    headings = coordinate_columns(records)
    if not headings or not records.station_column:
        raise records.file.error(
            "a table of stations needs the columns station, x, y, z (in metres) or station, latitude, "
            f"longitude, elevation. It has {records.listing()}."
        )
    records.drop_damaged()
    records.narrow((records.rows[records.station_column].astype(str) != records.station_column).to_numpy())
    codes, names = records.labels(records.station_column)
    xyz = np.zeros((len(codes), 3))
    for axis, heading in enumerate(headings):
        xyz[:, axis] = records.numbers(heading) * MM_PER_UNIT[split_unit(heading)[1] or "m"] / 1000
    if geodetic := headings[0] == records.with_role("latitude"):
        wrong = np.isfinite(xyz).all(axis=1) & ~is_place(xyz)
        records.flag(np.flatnonzero(wrong), lambda row: NOT_A_PLACE.format(*xyz[row]))
        xyz = earth_centred(np.where(wrong[:, None], np.nan, xyz))
    spelling: dict[str, str] = {}
    names = [spelling.setdefault(name.casefold(), name) for name in names]
    places: dict[str, Place] = {}
    twice = []
    for row, (code, position) in enumerate(zip(codes, xyz, strict=True)):
        if names[code] and np.isfinite(position).all():
            place = places.setdefault(names[code], Place(position, geodetic or looks_earth_centred(position)))
            if np.linalg.norm(place.xyz - position) > SAME_PLACE_M:
                twice.append(row)
    records.flag(np.array(twice, int), lambda row: f"{names[codes[row]]} {LISTED_TWICE}")
    return places
