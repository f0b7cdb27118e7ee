"""StaMPS time series, as MATLAB writes the matrix of longitude, latitude, velocity and displacement in mm."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np

from slopeplug.site import DataFile, Reader, Table, read_table

DAY_NUMBER = re.compile(r"7[2-6]\d{4}([.,]0*)?|7[.,][2-6]\d*e\+?0*5", re.IGNORECASE)
DAY_NUMBER_OF_1970 = 719_528
"""As R counts, from day 0. StaMPS-Visualizer's export script takes 1 from MATLAB's day numbers to suit it."""
EXPORTER_UNKNOWN = (
    "it lacks the heading of StaMPS-Visualizer's export, whose day numbers are one less than MATLAB's, and is read as "
    "that export. If they are MATLAB's own, each date is a day late."
)
LEADING = ("longitude", "latitude", "velocity")


class StaMPSReader(Reader):
    """Reader of a matrix whose first row has the reference's place, a blank, and each epoch's day number.

    A matrix that does not name its exporter gets the later of the two possible dates, so that no replay sees it early.
    """

    def recognises(self, file: DataFile) -> bool:
        return "export_res" in file.head[0] or self._row_of_days(file) is not None

    def read(self, file: DataFile) -> Table:
        if (top := self._row_of_days(file)) is None:
            raise file.error("its first row of numbers must give day numbers, from the fourth column on.")
        cells = file.cells[top][len(LEADING) :]
        while not cells[-1]:
            cells.pop()
        if odd := [cell for cell in cells if not DAY_NUMBER.fullmatch(cell)]:
            raise file.error(f"{odd[0]!r} stands among the day numbers, and is none.", top + 1)
        days = [round(float(cell.replace(",", "."))) for cell in cells]
        dates = (np.array(days) - DAY_NUMBER_OF_1970).astype("datetime64[D]")
        table = read_table(file, [*LEADING, *(f"{date} (mm)" for date in dates)], skip=top + 1)
        return replace(table, timezone="UTC", notes=() if "export_res" in file.head[0] else (EXPORTER_UNKNOWN,))

    def _row_of_days(self, file: DataFile) -> int | None:
        for at, cells in enumerate(file.cells[:10]):
            days = [cell for cell in cells[len(LEADING) :] if DAY_NUMBER.fullmatch(cell)]
            if len(days) > max(1, 0.7 * (len(cells) - len(LEADING))):
                placed = all(re.fullmatch(r"[-+]?\d{1,3}([.,]\d*)?(e[-+]?\d+)?|nan|n/?a|", c, re.I) for c in cells[:3])
                return at if placed else None
        return None
