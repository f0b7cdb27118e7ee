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
SAMPLE_STAMPS = 20_000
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
        table = replace(table, total_station=_instrument(table))
        return replace(table, rows=rows, columns=columns, repeats="mean", date_order=_date_order(rows))


def _date_order(rows: pd.DataFrame) -> str | None:
    """The order of day and month, as far as the export tells it when the dates fit both.

    No locale puts the month first between dots or dashes. Between slashes, the day is the number that goes up by one
    as the shots run through midnight.
    """
    column = next((rows[name] for name in rows.columns if re.match("time|date", name, re.IGNORECASE)), pd.Series())
    stamps = pd.Series(column.dropna().unique()[:SAMPLE_STAMPS], dtype=str)
    if not stamps.str.contains(r"/|[AP]M").any():
        return "dmy"
    parts = stamps[~stamps.str.contains("[AP]M")].str.extract(r"(\d\d?)/(\d\d?)/(\d+) (\d\d?):").astype(float)
    steps = parts.diff()
    overnight = set(map(tuple, steps.loc[steps[3] < -12, [0, 1, 2]].to_numpy()))
    orders = [order for order, step in (("dmy", (1, 0, 0)), ("mdy", (0, 1, 0))) if step in overnight]
    return orders[0] if len(orders) == 1 else None


def _instrument(table: Table) -> tuple[float, float] | None:
    """Its easting and northing at the first shot that gives them."""
    headings = [next(filter(pattern.fullmatch, table.rows.columns), None) for pattern in INSTRUMENT]
    if None in headings:
        return None
    places = table.rows[headings].head(SAMPLE_SHOTS).astype(str).replace(",", ".", regex=True)
    places = places.apply(pd.to_numeric, errors="coerce").dropna().to_numpy()
    return (float(places[0, 0]), float(places[0, 1])) if len(places) else None
