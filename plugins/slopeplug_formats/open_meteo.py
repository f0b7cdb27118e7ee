"""Open-Meteo's CSV export: the location, then a block of rows for each time step that was asked for."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import takewhile

import pandas as pd

from slopeplug.site import DataFile, Reader, Table, read_table

OFFSET = re.compile(r"utc.offset.seconds", re.IGNORECASE)
HEADING = re.compile(r"(^|[,;\t])\W*(\w+_)?time\b", re.IGNORECASE)
TOTAL = re.compile(
    r"(precipitation|rain|showers|snowfall|et0.fao.evapotranspiration)(.sum|.water.equivalent)?(?![ _]?\w)",
    re.IGNORECASE,
)
EARLIEST_UNIX_TIME = 10**8


class OpenMeteoReader(Reader):
    """Times keep to the one offset in the header, whatever the named zone's clocks did."""

    def recognises(self, file: DataFile) -> bool:
        return any(map(OFFSET.search, file.head[:20]))

    def read(self, file: DataFile) -> Table:
        offset_s = _offset_seconds(file)
        with file.open() as stream:
            lines = stream.readlines()
        starts = [at for at, line in enumerate(lines) if HEADING.search(line)]
        if not starts:
            raise file.error("it has no block of rows with a time column.")
        start, stop = max(zip(starts, [*starts[1:], len(lines)], strict=True), key=lambda at: at[1] - at[0])
        table = read_table(replace(file, text="\n" * start + "".join(lines[start:stop])))
        rows = table.rows
        if "location_id" in rows and not file.source.keep:
            if rows["location_id"].nunique() > 1:
                raise file.error("it holds several locations. Choose one, as in keep = { location_id = 0 }.")
            rows = rows.drop(columns="location_id")

        seconds = pd.to_numeric(rows["time"], errors="coerce") if "time" in rows else pd.Series()
        if len(seconds) and (seconds.abs() > EARLIEST_UNIX_TIME).any() and seconds.notna().all():
            times = pd.to_datetime(seconds + offset_s, unit="s")
            daily = (times.diff() == pd.Timedelta(days=1)).any()
            rows["time"] = times.dt.strftime("%Y-%m-%d") if daily else times
        hours, minutes = divmod(abs(offset_s) // 60, 60)
        return replace(
            table,
            rows=rows,
            timezone=f"UTC{'-' if offset_s < 0 else '+'}{hours:02}:{minutes:02}",
            totals=tuple(filter(TOTAL.match, rows.columns)),
            notes=("only its longest block of rows was read.",) * (len(starts) > 1),
        )


def _offset_seconds(file: DataFile) -> int:
    for top, cells in enumerate(file.cells):
        for column in (at for at, cell in enumerate(cells) if OFFSET.search(cell)):
            places = takewhile(lambda row: not HEADING.search(",".join(row)), file.cells[top + 1 :])
            offsets = {row[column] for row in places if len(row) > column and row[column]}
            if len(offsets) == 1:
                return int(offsets.pop())
    raise file.error("it must give one utc_offset_seconds. Export one location at a time, or in GMT.")
