"""RTKLIB solution files: geodetic, Earth-centred or baseline, by calendar time or GPS week."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from slopeplug.site import DataFile, Reader, Table

DMS = ("degrees north", "minutes north", "seconds north", "degrees east", "minutes east", "seconds east")
FORMS = {
    "latitude(deg)": ("latitude", "longitude", "elevation (m)"),
    "latitude(d'": (*DMS, "elevation (m)"),
    "x-ecef(m)": ("x (m)", "y (m)", "z (m)"),
    "e-baseline(m)": ("easting (m)", "northing (m)", "elevation (m)"),
}
CLOCKS = {"GPST": "GPS", "UTC": "UTC", "JST": "UTC+09:00"}
GPS_EPOCH = pd.Timestamp("1980-01-06")
FIXED_OR_PPP = ("1", "6")
SOLUTION = re.compile(
    r"\s*(\d{4}[-/]\d\d[-/]\d\d \d\d:\d\d:[\d.]+|\d{3,4}[\s,;]+\d+\.\d+)"
    r"(([\s,;]+-?\d+){0,2}[\s,;]+-?\d+\.\d{4,}){3}[\s,;]+[0-7][\s,;]+\d+([\s,;]+-?\d+\.\d+){6}"
)


class RTKLIBReader(Reader):
    """Only fixed and PPP solutions are kept, unless the source's `keep` lists other values of Q."""

    def recognises(self, file: DataFile) -> bool:
        return _heading(file) is not None or bool(SOLUTION.match(file.head[0]))

    def read(self, file: DataFile) -> Table:
        heading = _heading(file)
        first = next((line for line in file.head if line.strip() and not line.startswith("%")), "")
        separator = next((mark for mark in ",;\t" if mark in first), None)
        cells = [cell.strip() for cell in first.split(separator)]
        notes: tuple[str, ...] = ()
        one_cell = separator is not None and ":" in cells[0]
        time = ["time"] if one_cell else ["date", "time"]
        if heading:
            form = next(names for mark, names in FORMS.items() if mark in heading)
            zone = next((zone for mark, zone in CLOCKS.items() if mark in heading), None)
        else:
            form, zone = _form_of(file, cells[len(time) :]), None
        if zone is None and file.source.timezone is None:
            zone, notes = "GPS", ("it names no clock, so RTKLIB's default, GPS time, is assumed.",)

        names = [*time, *form, "Q"]
        names += [f"field {at}" for at in range(len(names), len(cells))]
        rows = file.rows(names, separator=separator, text=[*time, DMS[0], DMS[3]], comment="%")
        if one_cell:
            stamps = rows["time"]
        elif ":" in first or not first:
            stamps = rows["date"].astype(str) + " " + rows["time"].astype(str)
        else:
            seconds = 604_800 * file.numbers(rows["date"]) + file.numbers(rows["time"])
            stamps = GPS_EPOCH + pd.to_timedelta(np.round(seconds * 1000), unit="ms")
        table = rows[[*form, "Q"]].assign(time=stamps)
        if DMS[0] in form:
            parts = [file.numbers(rows[name]) for name in DMS]
            table = table.drop(columns=list(DMS)).assign(latitude=_degrees(*parts[:3]), longitude=_degrees(*parts[3:]))
        return Table(table, timezone=zone, keep={"Q": FIXED_OR_PPP}, notes=notes)


def _heading(file: DataFile) -> str | None:
    return next((line for line in file.head[:2000] if line[:1] == "%" and any(m in line for m in FORMS)), None)


def _form_of(file: DataFile, cells: list[str]) -> tuple[str, ...]:
    """Without a header, the writer's precision tells: nine decimals for degrees, four for metres."""
    decimals = [len(cell.partition(".")[2]) for cell in cells[:3]]
    if decimals[:2] == [0, 0]:
        return FORMS["latitude(d'"]
    if len(decimals) == 3 and max(decimals[:2]) >= 7:
        return FORMS["latitude(deg)"]
    if decimals == [4, 4, 4]:
        return FORMS["x-ecef(m)" if np.linalg.norm([float(cell) for cell in cells[:3]]) > 6e6 else "e-baseline(m)"]
    raise file.error("it has no header, and its coordinates cannot be told. Write it with the header on.")


def _degrees(degrees: np.ndarray, minutes: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """The sign is the degrees', even when they are written -0."""
    return np.copysign(np.abs(degrees) + minutes / 60 + seconds / 3600, degrees)
