"""The Nevada Geodetic Laboratory's tenv3 files: a position a day, in whole metres and a remainder."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd
from pymap3d.latitude import rectifying2geodetic
from pymap3d.rcurve import parallel
from pymap3d.rsphere import rectifying

from slopeplug.site import DataFile, Reader, Table

FIELDS = "station day year mjd week weekday meridian east0 east north0 north up0 up".split()  # noqa: SIM905
SOLUTION = re.compile(r"\S+\s+\d\d[A-Z]{3}\d\d\s+\d{4}\.\d+\s+\d{5}\s+\d+\s+\d\s+-?\d+\.\d\s+-?\d+\s")
MJD_EPOCH = pd.Timestamp("1858-11-17")


class Tenv3Reader(Reader):
    """Reader of the Nevada Geodetic Laboratory's daily positions (.tenv3).

    Northings run from the equator, and eastings along the parallel from a reference meridian.

    Those give each station's place, since the columns after the twentieth differ between NGL's products. Where a
    station's meridian changes, its eastings are carried back to the first.
    """

    def recognises(self, file: DataFile) -> bool:
        return any(map(SOLUTION.match, file.head[:2]))

    def read(self, file: DataFile) -> Table:
        first = next(filter(SOLUTION.match, file.head), "").split()
        if not first:
            raise file.error("it has no line of a tenv3 file.")
        names = [*FIELDS, *(f"field {at}" for at in range(len(FIELDS), len(first)))]
        rows = file.rows(names, text=["station"], comment="site ")
        days = MJD_EPOCH + pd.to_timedelta(file.numbers(rows["mjd"]), unit="D")
        northing_m, easting_m, height_m = (
            file.numbers(rows[f"{axis}0"]) + file.numbers(rows[axis]) for axis in ("north", "east", "up")
        )
        meridian = pd.Series(file.numbers(rows["meridian"]), rows.index)
        latitude = rectifying2geodetic(np.degrees(np.nan_to_num(northing_m) / rectifying()))
        metres_a_degree = np.radians(parallel(latitude))
        places = rows[["station"]].assign(
            latitude=latitude, longitude=meridian + easting_m / metres_a_degree, height=height_m
        )
        turned = (meridian - meridian.groupby(rows["station"]).transform("first") + 180) % 360 - 180
        table = rows[["station"]].assign(time=days.strftime("%Y-%m-%d"))
        table["northing (m)"], table["elevation (m)"] = northing_m, height_m
        table["easting (m)"] = easting_m + turned.round(6) * metres_a_degree
        firsts = places.dropna().drop_duplicates("station").itertuples(index=False)
        return Table(table, timezone="UTC", location={station: (*place,) for station, *place in firsts})
