"""Open-Meteo's CSV and XLSX exports: the location, then a block of rows for each time step that was asked for."""

from __future__ import annotations

import re
from itertools import takewhile

import pandas as pd

from slopeplug.site import DataFile, Reader, Table, read_table

OFFSET = re.compile(r"utc.offset.seconds", re.IGNORECASE)
HEADING = re.compile(r"(?i)^[^\w\n]*(location.id[^\w\n]+)?(\w+_)?time\b")
TOTAL = re.compile(
    r"(precipitation|rain|showers|snowfall|runoff|(et0.fao.)?evapotranspiration)(?![a-z])"
    r"(?!.*(probability|hours|height|type|spread))",
    re.IGNORECASE,
)
"""A variable's name may go on with that of a weather model or an ensemble member."""
DAILY_NAME = re.compile(r"_(sum|max|min|mean|dominant|hours)(?![a-z])")
EARLIEST_UNIX_TIME = 10**8


class OpenMeteoReader(Reader):
    """Reader of Open-Meteo's weather exports.

    Times keep to the one offset in the header, whatever the named zone's clocks did.

    Every block is read, except the current conditions. A variable that is in several comes from the longest.
    """

    def recognises(self, file: DataFile) -> bool:
        return any(map(OFFSET.search, file.head[:20]))

    def read(self, file: DataFile) -> Table:
        offset_s = _offset_seconds(file)
        starts = list(file.find(HEADING.pattern))
        if not starts:
            raise file.error("it has no block of rows with a time column.")
        tables = [read_table(file.part(*lines)) for lines in zip(starts, [*starts[1:], None], strict=True)]
        blocks: list[pd.DataFrame] = []
        dates: list[int] = []
        notes, seen = [], set[str]()
        for table in sorted(tables, key=lambda table: -len(table.rows)):
            rows, daily = _in_time(_one_location(file, table.rows), offset_s)
            if blocks and not daily and rows["time"].nunique() == 1:
                notes.append("its current conditions were not read.")
                continue
            repeated = [name for name in rows if name in seen - {"time", "location_id"}]
            notes += [f"{name} was read from its longest block only." for name in repeated]
            blocks.append(rows.drop(columns=repeated))
            seen |= set(rows)
            dates += list(rows.index) if daily else []
        rows = pd.concat(blocks).sort_index()
        hours, minutes = divmod(abs(offset_s) // 60, 60)
        return Table(
            rows,
            timezone=f"UTC{'-' if offset_s < 0 else '+'}{hours:02}:{minutes:02}",
            totals=tuple(filter(TOTAL.match, rows.columns)),
            decimal=next(filter(None, (table.decimal for table in tables)), None),
            notes=tuple(notes),
            dates=dates,
        )


def _one_location(file: DataFile, rows: pd.DataFrame) -> pd.DataFrame:
    if "location_id" not in rows or file.source.keep:
        return rows
    if rows["location_id"].nunique() > 1:
        raise file.error("it holds several locations. Choose one, as in keep = { location_id = 0 }.")
    return rows.drop(columns="location_id")


def _in_time(rows: pd.DataFrame, offset_s: int) -> tuple[pd.DataFrame, bool]:
    """A block with its local times as text, and whether they are dates."""
    rows = rows.rename(columns={next(name for name in rows if HEADING.match(name)): "time"})
    times = rows["time"].astype(str)
    seconds = pd.to_numeric(times, errors="coerce")
    if (seconds.abs() > EARLIEST_UNIX_TIME).any():
        times = pd.to_datetime(seconds + offset_s, unit="s").astype(str)
    timed = times.str.contains(r"\d:\d") & ~times.str.contains(r"[ T]0?0:00(?::00)?$")
    daily = not timed.any() and (times.nunique() > 1 or any(map(DAILY_NAME.search, rows.columns)))
    return rows.assign(time=times), bool(daily)


def _offset_seconds(file: DataFile) -> int:
    for top, cells in enumerate(file.cells):
        for column in (at for at, cell in enumerate(cells) if OFFSET.search(cell)):
            places = takewhile(lambda row: not HEADING.search(",".join(row)), file.cells[top + 1 :])
            offsets = {row[column] for row in places if len(row) > column and row[column]}
            if len(offsets) == 1:
                return int(offsets.pop())
    raise file.error("it must give one utc_offset_seconds. Export one location at a time, or in GMT.")
