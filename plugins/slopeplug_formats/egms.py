"""The European Ground Motion Service's tables: a row a point, and a column of millimetres for each date."""

from __future__ import annotations

import re
from dataclasses import replace

from slopeplug.site import DataFile, Reader, Table, read_table


class EGMSReader(Reader):
    """Reader of the basic, calibrated and ortho products, zipped as delivered or unpacked."""

    def recognises(self, file: DataFile) -> bool:
        words = set(re.findall(r"\w+", "".join(file.head[:5]).lower()))
        return {"pid", "easting", "northing", "mean_velocity", "seasonality"} <= words

    def read(self, file: DataFile) -> Table:
        table = read_table(file)
        rows = table.rows.rename(columns=lambda name: f"{name} (mm)" if re.fullmatch(r"\D?\d{8}(\.0)?", name) else name)
        return replace(table, rows=rows, timezone="UTC")
