"""Station time series of the Plate Boundary Observatory and EarthScope: a solution a day."""

from __future__ import annotations

import re

from slopeplug.site import DataFile, Reader, Table

TITLE = re.compile(r"\W*(PBO|GAGE|NOTA|EarthScope) Station Position Time Series", re.IGNORECASE)
NUMBER = r"(-?\d+\.?\d*)"


class PBOPosReader(Reader):
    """Reader of PBO and EarthScope positions (.pos).

    It reads X, Y and Z. A daily solution is stamped at the middle of its data, and is that day's reading.
    """

    def recognises(self, file: DataFile) -> bool:
        return bool(TITLE.match(file.head[0])) and _line(file, r"\*YYYYMMDD") is not None

    def read(self, file: DataFile) -> Table:
        at = _line(file, r"\*YYYYMMDD")
        if at is None:
            raise file.error("it has no line of headings that starts *YYYYMMDD.")
        names = file.head[at].split()
        rows = file.rows(names, skip=at + 1, text=names[:2])
        time = rows[names[0]].astype(str)
        if time.iloc[:3].duplicated().any():
            time += " " + rows["HHMMSS"].astype(str)
        table = rows[["X", "Y", "Z"]].add_suffix(" (m)").assign(time=time)
        return Table(table, timezone="UTC", station=_station(file))


class PBOCSVReader(Reader):
    """Reader of PBO and EarthScope displacements (.csv), with the station's name and place."""

    def recognises(self, file: DataFile) -> bool:
        return bool(TITLE.match(file.head[0])) and _line(file, r"Date *,") is not None

    def read(self, file: DataFile) -> Table:
        at = _line(file, r"Date *,")
        if at is None:
            raise file.error("it has no line of headings that starts with Date.")
        names = [name.strip() for name in file.head[at].rstrip(", ").split(",")]
        found = re.search(
            rf"{NUMBER} North Latitude, *{NUMBER} East Longitude, *{NUMBER} meters", "\n".join(file.head[:at])
        )
        return Table(
            file.rows(names, skip=at + 1, separator=",", text=["Date"]),
            timezone="UTC",
            station=_station(file),
            location=found and (float(found[1]), float(found[2]), float(found[3])),
        )


def _line(file: DataFile, start: str) -> int | None:
    return next((at for at, line in enumerate(file.head[:100]) if re.match(start, line)), None)


def _station(file: DataFile) -> str | None:
    found = re.search(r"4-character ID *[:,] *(\w+)", "\n".join(file.head[:20]))
    return found and found[1]
