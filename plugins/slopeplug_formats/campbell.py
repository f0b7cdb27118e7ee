"""Campbell Scientific's TOA5 tables: a line about the logger, then field names, units and processing."""

from __future__ import annotations

from itertools import groupby, zip_longest

import pandas as pd

from slopeplug.site import DataFile, Reader, Table, read_table

NO_READING = (7999, -(2**31))
"""What a logger stores for an overflow in its two-byte format, and for NAN in a long integer."""
HEADER_LINES = 4


class TOA5Reader(Reader):
    """Reader of Campbell Scientific TOA5 tables.

    The file names no zone, so the source's or the site's applies. Totalised fields are totals.

    A file may hold several tables, each under its own header, as when downloads are appended.
    """

    def recognises(self, file: DataFile) -> bool:
        return any("TOA5" in line for line in file.head[:20]) and bool(_header_lines(file))

    def read(self, file: DataFile) -> Table:
        file = file.written_in("cp1252")
        if len(_header_lines(file)) < HEADER_LINES:
            raise file.error('a TOA5 table starts with "TOA5", and has four lines of header.')
        tables = [_read_part(part) for part in _parts(file) if len(_header_lines(part)) == HEADER_LINES]
        return Table(
            pd.concat([table.rows for table in tables]),
            station=tables[0].station,
            totals=tuple(dict.fromkeys(name for table in tables for name in table.totals)),
            decimal=tables[0].decimal,
            codes=NO_READING,
        )


def _parts(file: DataFile) -> list[DataFile]:
    """A part for each run of tables under the same logger line, without its repeated headers.

    That line has the program's signature, so the same line means the same fields. The field names are compared too.
    """
    tops = file.find("TOA5")
    if len(tops) < 2:
        return [file]
    fields = file.find("TIMESTAMP")
    runs = [list(run) for _, run in groupby(tops, lambda top: (tops[top], fields.get(top + 1)))]
    return [
        file.part(run[0], stop, {top + line for top in run[1:] for line in range(HEADER_LINES)})
        for run, stop in zip(runs, [*(run[0] for run in runs[1:]), None], strict=True)
    ]


def _read_part(file: DataFile) -> Table:
    lines = _header_lines(file)
    logger, *columns = (file.cells[at] for at in lines)
    fields = list(zip_longest(*columns, fillvalue=""))
    while not any(fields[-1]):  # a spreadsheet pads every line to the logger line's width
        fields.pop()
    names = [name if unit in ("", "TS", "RN") else f"{name} ({unit})" for name, unit, _ in fields]
    table = read_table(file, names, skip=lines[-1] + 1)
    return Table(
        table.rows.drop(columns=[name for name, unit, _ in fields if unit == "RN"]),
        station=logger[1] if len(logger) > 1 and logger[1] else None,
        totals=tuple(name for name, field in zip(names, fields, strict=True) if field[2] == "Tot"),
        decimal=table.decimal,
    )


def _header_lines(file: DataFile) -> list[int]:
    top = next((at for at, cells in enumerate(file.cells[:20]) if cells[:1] == ["TOA5"]), None)
    if top is None:
        return []
    below = [at for at in range(top + 1, len(file.cells)) if any(file.cells[at])]
    fields = next((n for n, at in enumerate(below[:4]) if "TIMESTAMP" in map(str.upper, file.cells[at])), 0)
    return [top, *below[fields : fields + 3]]
