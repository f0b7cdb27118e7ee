"""RTKLIB solution files: geodetic, Earth-centred or baseline, by calendar time or GPS week."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pymap3d

from slopeplug.site import DataFile, Reader, Table, in_utc

DMS = ("degrees north", "minutes north", "seconds north", "degrees east", "minutes east", "seconds east")
FORMS = {
    "latitude(deg)": ("latitude", "longitude", "elevation (m)"),
    "latitude(d'": (*DMS, "elevation (m)"),
    "x-ecef(m)": ("x (m)", "y (m)", "z (m)"),
    "e-baseline(m)": ("easting (m)", "northing (m)", "elevation (m)"),
}
CLOCKS = {"GPST": "GPS", "UTC": "UTC", "JST": "UTC+09:00"}
GPS_EPOCH = pd.Timestamp("1980-01-06")
GEODETIC, ECEF, BASELINE = (FORMS[mark] for mark in ("latitude(deg)", "x-ecef(m)", "e-baseline(m)"))
HEIGHT_DATUMS = {"/ellipsoidal": "the ellipsoid", "/geodetic": "the geoid"}
WEEK_S = 604_800
ROUND_SECONDS = {1: "30s", 2: "5s"}
"""What the stamps of a receiver that logs every few seconds or less often fall on, by how many there are to judge."""
FIXED_OR_PPP = ("1", "6")
SOLUTION = re.compile(
    r"\s*(\d{4}[-/]\d\d[-/]\d\d \d\d:\d\d:[\d.]+|\d{3,4}[\s,;]+\d+(\.\d+)?)"
    r"(([\s,;]+-?\d+){0,2}[\s,;]+-?\d+\.\d{4,}){3}[\s,;]+[0-7][\s,;]+\d+([\s,;]+-?\d+\.\d+){6}"
)


class Header(NamedTuple):
    """What the comments above a run of solutions say. Any of it may be missing."""

    columns: str | None = None
    height_datum: str | None = None
    base: str | None = None


class RTKLIBReader(Reader):
    """Reader of RTKLIB solutions (.pos).

    Only fixed and PPP solutions are kept, unless the source's `keep` lists other values of Q.

    Runs that were appended to one file may each have another clock, form of position and height datum.
    """

    def recognises(self, file: DataFile) -> bool:
        return _heading(file) is not None or bool(SOLUTION.match(file.head[0]))

    def read(self, file: DataFile) -> Table:
        headers = _headers(file)
        parts = [file.part(*lines) for lines in zip(headers, [*list(headers)[1:], None], strict=True)]
        tables = [_read_run(part, header) for part, header in zip(parts, headers.values(), strict=True)]
        first, *others = [table for table in tables if len(table.rows)] or tables[:1]
        if not others:
            return first
        alike = [first]
        for table in others:
            if (BASELINE[0] in table.rows) == (BASELINE[0] in first.rows):
                alike.append(table)
            else:
                mixed = "baselines and positions are mixed in this file. Save each as a file of its own."
                file.damage.update(dict.fromkeys(table.rows.index, mixed))
                alike.append(replace(table, rows=table.rows[["time", "Q"]]))
        if len({tuple(table.rows) for table in alike}) > 1:
            alike = [replace(table, rows=_earth_centred(file, table.rows)) for table in alike]
        zone = file.source.timezone or "GPS"
        return replace(
            first,
            rows=pd.concat([t.rows.assign(time=in_utc(t.rows["time"], t.timezone or zone)) for t in alike]),
            height_datums=pd.concat([table.height_datums for table in alike]),
        )


def _headers(file: DataFile) -> dict[int, Header]:
    """Each header that differs from the one before, by the position of the line at which it takes over."""
    headers, header = {0: Header()}, Header()
    for at, line in file.find(r"%.*(ref pos|height=|latitude\(|x-ecef\(|e-baseline\()").items():
        if "ref pos" in line:
            header = header._replace(base=line.partition(":")[2])
        elif "height=" in line:
            header = header._replace(height_datum=next((d for mark, d in HEIGHT_DATUMS.items() if mark in line), None))
        else:
            if header._replace(columns=line)[:2] != headers[next(reversed(headers))][:2]:
                opening = len(headers) == 1 and all(above.strip()[:1] in "%" for above in file.head[:at])
                headers[0 if opening else at] = header._replace(columns=line)
            header = Header()
    return headers


def _read_run(file: DataFile, header: Header) -> Table:
    first = next((line for line in file.head if line.strip() and not line.startswith("%")), "")
    separator = next((mark for mark in ",;\t" if mark in first), None)
    cells = [cell.strip() for cell in first.split(separator)]
    one_cell = separator is not None and ":" in cells[0]
    time = ["time"] if one_cell else ["date", "time"]
    if header.columns:
        form = next(names for mark, names in FORMS.items() if mark in header.columns)
        zone = next((zone for mark, zone in CLOCKS.items() if mark in header.columns), None)
    else:
        form, zone = _form_of(file, cells[len(time) :]), None

    names = [*time, *form, "Q"]
    names += [f"field {at}" for at in range(len(names), len(cells))]
    rows = file.rows(names, separator=separator, text=[*time, DMS[0], DMS[3]], comment="%")
    if one_cell:
        stamps = rows["time"]
    elif ":" in first or not first:
        stamps = rows["date"].astype(str) + " " + rows["time"].astype(str)
    else:
        seconds = WEEK_S * file.numbers(rows["date"]) + file.numbers(rows["time"])
        stamps = GPS_EPOCH + pd.to_timedelta(np.round(seconds * 1000), unit="ms")
    notes: tuple[str, ...] = ()
    if zone is None and file.source.timezone is None:
        zone, why = _unnamed_clock(stamps)
        notes = (f"it names no clock, and is read in {why}. The source's timezone sets another.",)
    table = rows[[*form, "Q"]].assign(time=stamps)
    if DMS[0] in form:
        parts = [file.numbers(rows[name]) for name in DMS]
        table = table.drop(columns=list(DMS)).assign(latitude=_degrees(*parts[:3]), longitude=_degrees(*parts[3:]))
    return Table(
        table,
        timezone=zone,
        keep={"Q": FIXED_OR_PPP},
        notes=notes,
        location=_rover(file, table, header.base) if form == BASELINE and header.base else None,
        height_datums=pd.Series(HEIGHT_DATUMS["/ellipsoidal"] if form == ECEF else header.height_datum, rows.index),
    )


def _unnamed_clock(stamps: pd.Series) -> tuple[str, str]:
    """The clock, and why. Receivers log on round seconds of GPS time, which leap seconds put off in UTC."""
    first = pd.Series(stamps).head(max(ROUND_SECONDS))
    as_written, if_gps = in_utc(first, "UTC").dropna(), in_utc(first, "GPS").dropna()
    if step := ROUND_SECONDS.get(len(as_written)):
        if_utc = as_written + (as_written - if_gps)
        if (if_utc == if_utc.dt.floor(step)).all() and (as_written != as_written.dt.floor(step)).all():
            return "UTC", "UTC, as its stamps miss round times by the leap seconds"
    return "GPS", "GPS time, RTKLIB's default"


def _rover(file: DataFile, rows: pd.DataFrame, base: str) -> tuple[float, float, float] | None:
    """Where the first baseline ends. The base is in degrees, or in degrees, minutes and seconds."""
    numbers = np.array(re.findall(r"-?\d+\.?\d*", base), float)
    baselines = pd.DataFrame({name: file.numbers(rows[name]) for name in BASELINE}).dropna()
    if len(numbers) == len(DMS) + 1:
        numbers = np.array([_degrees(*numbers[:3]), _degrees(*numbers[3:6]), numbers[6]])
    if len(numbers) != 3 or abs(numbers[0]) > 90 or baselines.empty:
        return None
    latitude, longitude, height = map(float, pymap3d.enu2geodetic(*baselines.iloc[0], *numbers))
    return latitude, longitude, height


def _earth_centred(file: DataFile, rows: pd.DataFrame) -> pd.DataFrame:
    if GEODETIC[0] not in rows:
        return rows
    xyz = pymap3d.geodetic2ecef(*(file.numbers(rows[name]) for name in GEODETIC))
    return rows.drop(columns=list(GEODETIC)).assign(**dict(zip(ECEF, xyz, strict=True)))


def _heading(file: DataFile) -> str | None:
    return next((line for line in file.head[:2000] if line[:1] == "%" and any(m in line for m in FORMS)), None)


def _form_of(file: DataFile, cells: list[str]) -> tuple[str, ...]:
    """The form of position in a file without a header: nine decimals mean degrees, and four metres."""
    decimals = [len(cell.partition(".")[2]) for cell in cells[:3]]
    if decimals[:2] == [0, 0]:
        return FORMS["latitude(d'"]
    if len(decimals) == 3 and max(decimals[:2]) >= 7:
        return FORMS["latitude(deg)"]
    if decimals == [4, 4, 4]:
        return FORMS["x-ecef(m)" if np.linalg.norm([float(cell) for cell in cells[:3]]) > 6e6 else "e-baseline(m)"]
    raise file.error("it has no header, and its coordinates cannot be told. Write it with the header on.")


def _degrees(degrees: np.ndarray, minutes: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Decimal degrees from degrees, minutes and seconds. The sign is the degrees', even if they are written -0."""
    return np.copysign(np.abs(degrees) + minutes / 60 + seconds / 3600, degrees)
