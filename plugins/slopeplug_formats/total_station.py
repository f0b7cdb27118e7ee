"""A robotic total station's export of prism shots: a row a shot, with the target's and the instrument's coordinates."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from slopeplug.site import DataFile, Reader, Table, read_table

TARGET = {
    axis: re.compile(rf"Target[ _]{word}\b", re.IGNORECASE)
    for axis, word in (("northing", "Northing"), ("easting", "Easting"), ("elevation", "(Elevation|Height)"))
}
INSTRUMENT = [re.compile(rf"Station[ _]{word}( ?[(\[]m[)\]])?", re.IGNORECASE) for word in ("Easting", "Northing")]
SAMPLE_SHOTS = 100
WORDS = r"[^\W\d_]{2}"


class TotalStationReader(Reader):
    """Reader of a total station's export.

    Only the target's coordinates are the prism's. Shots of one prism with the same stamp are averaged.

    A shot with words in place of its coordinates is a missed shot, like one of 0, 0, 0.
    """

    def recognises(self, file: DataFile) -> bool:
        return any(all(pattern.search(line) for pattern in TARGET.values()) for line in file.head[:20])

    def read(self, file: DataFile) -> Table:
        table = read_table(file.written_in("cp1252"))
        rows, columns = table.rows, {}
        for axis, pattern in TARGET.items():
            if not (heading := next(filter(pattern.match, rows.columns), None)):
                raise file.error(f"it has no column for the target's {axis}.")
            columns[axis] = heading
        missed = np.zeros(len(rows), bool)
        for heading in columns.values():
            if rows[heading].dtype.kind not in "if":
                words = rows[heading].str.contains(WORDS)
                missed |= (words & (rows[heading] != heading)).to_numpy()
                rows[heading] = file.numbers(rows[heading].mask(words), table.decimal)
        rows[list(columns.values())] = rows[list(columns.values())].astype(float)
        rows.loc[missed, list(columns.values())] = 0.0
        if not file.source.model_fields_set & {"unit", "columns"}:
            in_metres = {name: f"{name} (m)" for name in columns.values() if name[-1].isalpha() and " " not in name[7:]}
            rows, columns = rows.rename(columns=in_metres), {a: in_metres.get(h, h) for a, h in columns.items()}
        twelve_hours = any(re.search(r"\d ?[AP]M\b", line) for line in file.head[:20])
        table = replace(table, total_station=_instrument(table))
        return replace(table, rows=rows, columns=columns, repeats="mean", date_order=None if twelve_hours else "dmy")


def _instrument(table: Table) -> tuple[float, float] | None:
    """Its easting and northing at the first shot that gives them."""
    headings = [next(filter(pattern.fullmatch, table.rows.columns), None) for pattern in INSTRUMENT]
    if None in headings:
        return None
    places = table.rows[headings].head(SAMPLE_SHOTS).astype(str).replace(",", ".", regex=True)
    places = places.apply(pd.to_numeric, errors="coerce").dropna().to_numpy()
    return (float(places[0, 0]), float(places[0, 1])) if len(places) else None
