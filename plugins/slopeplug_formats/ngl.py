"""The Nevada Geodetic Laboratory's tenv3 files: a position a day, in whole metres and a remainder."""

from __future__ import annotations

import math
import re

import pandas as pd
from pymap3d.latitude import rectifying2geodetic
from pymap3d.rcurve import parallel
from pymap3d.rsphere import rectifying

from slopeplug.site import DataFile, Reader, Table

FIELDS = "station day year mjd week weekday meridian east0 east north0 north up0 up".split()  # noqa: SIM905
SOLUTION = re.compile(r"\S+\s+\d\d[A-Z]{3}\d\d\s+\d{4}\.\d+\s+\d{5}\s+\d+\s+\d\s+-?\d+\.\d\s+-?\d+\s")
MJD_EPOCH = pd.Timestamp("1858-11-17")


class Tenv3Reader(Reader):
    def recognises(self, file: DataFile) -> bool:
        return any(map(SOLUTION.match, file.head[:2]))

    def read(self, file: DataFile) -> Table:
        first = next(filter(SOLUTION.match, file.head), "").split()
        if not first:
            raise file.error("it has no line of a tenv3 file.")
        names = [*FIELDS, *(f"field {at}" for at in range(len(FIELDS), len(first)))]
        rows = file.rows(names, text=["station"], comment="site ")
        if (moved := rows.groupby("station")["meridian"].transform("nunique") > 1).any():
            raise file.error("its reference meridian changes, so its eastings do not compare.", moved.idxmax())
        days = MJD_EPOCH + pd.to_timedelta(file.numbers(rows["mjd"]), unit="D")
        table = rows[["station"]].assign(time=days.strftime("%Y-%m-%d"))
        for axis, name in (("north", "northing (m)"), ("east", "easting (m)"), ("up", "elevation (m)")):
            table[name] = file.numbers(rows[f"{axis}0"]) + file.numbers(rows[axis])
        alone = rows["station"].nunique() == 1
        latitude, longitude, height = map(float, first[20:23]) if len(first) >= 23 else (None,) * 3
        if latitude is None or longitude is None or height is None:
            northing, easting = table["northing (m)"].iloc[0], table["easting (m)"].iloc[0]
            latitude, longitude = _near(northing, easting, float(first[6]))
            height = table["elevation (m)"].iloc[0]
        return Table(table, location=(latitude, longitude, height) if alone else None)


def _near(northing_m: float, easting_m: float, meridian_deg: float) -> tuple[float, float]:
    """Latitude and longitude, for the older files that lack them: northings run from the equator."""

    latitude = float(rectifying2geodetic(math.degrees(northing_m / rectifying())))
    return latitude, meridian_deg + math.degrees(easting_m / parallel(latitude))
