"""Campbell Scientific's TOA5 tables: a line about the logger, then field names, units and processing."""

from __future__ import annotations

from dataclasses import replace
from itertools import zip_longest

from slopeplug.site import DataFile, Reader, Table, read_table

FP2_OVERFLOW = 7999


class TOA5Reader(Reader):
    """The file names no zone, so the source's or the site's applies. Totalised fields are totals."""

    def recognises(self, file: DataFile) -> bool:
        return any("TOA5" in line for line in file.head[:20]) and bool(_header_lines(file))

    def read(self, file: DataFile) -> Table:
        lines = _header_lines(file)
        if len(lines) < 4:
            raise file.error('a TOA5 table starts with "TOA5", and has four lines of header.')
        logger, *columns = (file.cells[at] for at in lines)
        fields = list(zip_longest(*columns, fillvalue=""))
        names = [name if unit in ("", "TS", "RN") else f"{name} ({unit})" for name, unit, _ in fields]
        table = read_table(file, names, skip=lines[-1] + 1)
        rows = table.rows.drop(columns=[name for name, unit, _ in fields if unit == "RN"])
        return replace(
            table,
            rows=rows.mask(rows.isin([FP2_OVERFLOW])),
            station=logger[1] if len(logger) > 1 and logger[1] else None,
            totals=tuple(name for name, field in zip(names, fields, strict=True) if field[2] == "Tot"),
        )


def _header_lines(file: DataFile) -> list[int]:
    top = next((at for at, cells in enumerate(file.cells[:20]) if cells[:1] == ["TOA5"]), None)
    if top is None:
        return []
    below = [at for at in range(top + 1, len(file.cells)) if any(file.cells[at])]
    fields = next((n for n, at in enumerate(below) if "TIMESTAMP" in map(str.upper, file.cells[at])), 0)
    return [top, *below[fields : fields + 3]]
