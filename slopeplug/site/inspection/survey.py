"""What can be told about a file from the file alone, for a draft of the site file."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from slopeplug.errors import SiteError
from slopeplug.site.assembly.covariates import covariate_columns
from slopeplug.site.assembly.layout import ECEF, GEODETIC, Channel, find_channels
from slopeplug.site.assembly.stations import coordinate_columns
from slopeplug.site.faults import LoadLog
from slopeplug.site.inspection.findings import looks_cumulative
from slopeplug.site.parsing import workbook
from slopeplug.site.parsing.cells import NUMBER_LIKE
from slopeplug.site.parsing.files import PLAIN, Formats
from slopeplug.site.parsing.headings import RAIN, names_other_quantity, role, split_unit, stated_zone, without_brackets
from slopeplug.site.parsing.records import Records
from slopeplug.site.settings import CovariateSource, DisplacementSource

MOVEMENT = re.compile(r"ext(?![a-z])|extens|disp|crack|prism|gnss|gps|lvdt|settle", re.IGNORECASE)
HOUSEKEEPING = re.compile(r"sigma|std|^sd|_sd$|rms|quality|batt|volt|veloc|satel|dop$|^id$", re.IGNORECASE)


@dataclass
class Entry:
    """One source of the draft. A key whose value is unknown is a question, with an example for an answer."""

    table: str
    """displacement, covariates or stations; or "" for a file that cannot be used."""
    path: Path
    keys: dict[str, Any] = field(default_factory=dict)
    questions: list[tuple[str, str]] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    stations: list[str] = field(default_factory=list)
    interval: pd.Timedelta | None = None
    """The usual time between one station's readings."""
    span: pd.Timedelta | None = None
    needs_zone: bool = False


def survey(path: Path, formats: Formats, given: dict[str, str]) -> Iterator[Entry]:
    """The sources that this file makes. `given` holds the keys that the user has answered."""
    sheet = workbook.EVERY_SHEET if path.suffix.lower() in workbook.SUFFIXES else None
    source = DisplacementSource.model_validate({"file": path.name, "sheet": sheet, **given})
    try:
        tables = list(formats.read(path, source))
    except SiteError as error:
        yield Entry("", path, questions=[(str(error), "")])
        return
    for file, name, table in tables:
        keys = {key: value for key, value in given.items() if key != "unit"}
        keys |= ({"format": name} if name != PLAIN else {}) | ({"sheet": file.sheet} if file.sheet else {})
        try:
            yield from _entries(
                Records(file, table, name, "UTC", LoadLog()), source, Entry("", path, keys), len(tables) > 1
            )
        except SiteError as error:
            yield Entry("", path, questions=[(str(error), "")])


def _entries(records: Records, source: DisplacementSource, common: Entry, among_sheets: bool) -> Iterator[Entry]:
    timeless = not any(given in ("time", "date") for _, given in records.roles)
    if timeless and records.station_column and coordinate_columns(records):
        names = records.rows[records.station_column]
        if 2 * names.nunique() > len(names):
            yield Entry("stations", common.path, common.keys)
            return
    _times(records, common)

    def entry(table: str) -> Entry:
        copied = {"keys": dict(common.keys), "questions": list(common.questions), "remarks": []}
        return Entry(**{**vars(common), "table": table, **copied})

    drivers = [heading for heading in records.value_columns if names_other_quantity(heading)]
    drivers = [heading for heading in drivers if not HOUSEKEEPING.search(heading)]
    try:
        channels = _plausible(find_channels(records, source), drivers)
    except SiteError as error:
        channels = []
        if not drivers:
            unsure = entry("displacement")
            unsure.questions.append((str(error), 'columns = { north = "...", east = "...", up = "..." }'))
            yield unsure
            return
    if channels:
        yield _displacement(entry("displacement"), records, source, channels, among_sheets)
    used = {heading for channel in channels for heading in channel.columns.values()}
    rest = [name for name in records.value_columns if name not in used and not HOUSEKEEPING.search(name)]
    several = records.station_column and records.rows[records.station_column].nunique() > 1
    if rest and (drivers or not channels) and not (channels and several):
        yield _covariates(entry("covariates"), records, rest)


def _times(records: Records, entry: Entry) -> None:
    """Fill in how the time is read, and how often there is a reading."""
    try:
        columns = records.time_columns
    except SiteError:
        columns = [name for name in records.headings[:1] if re.search("time|sec|elapsed", name, re.IGNORECASE)]
        if not columns:
            raise
        records.time_columns = columns
    if any(role(name) not in ("time", "date") for name in columns):
        entry.keys["time"] = columns if len(columns) > 1 else columns[0]
    try:
        records.place_in_time()
        records.log.settle(None)
    except SiteError as error:
        records.rows = records.table.rows
        first = records.rows[columns[0]].dropna().astype(str).head(1).tolist()
        if "date_order = " in str(error):
            entry.questions.append((str(error), 'date_order = "dmy"'))
        elif len(columns) == 1 and first and NUMBER_LIKE.fullmatch(first[0].strip()):
            question = f"{columns[0]!r} is a count. Say when it starts, and what it counts (s, min, h or D)."
            entry.questions.append((question, 'elapsed = { since = "2024-01-01 00:00", unit = "s" }'))
            if re.search(r"sec|\(s\)", columns[0], re.IGNORECASE):
                seconds = records.numbers(columns[0], quietly=True)
                _pace(entry, records, (1e6 * seconds).astype("timedelta64[us]") + np.datetime64(0, "us"))
        else:
            entry.questions.append((str(error), ""))
        return
    stamps = records.stamps
    if stamps.date_order:
        entry.keys["date_order"] = stamps.date_order
    stated = records.table.timezone or stated_zone(" ".join(columns))
    entry.needs_zone = not (stated or (stamps.zoned | ~stamps.timed).all())
    _pace(entry, records, records.times)


def _pace(entry: Entry, records: Records, times: np.ndarray) -> None:
    station = records.labels(records.station_column)[0] if records.station_column else 0
    readings = pd.DataFrame({"station": station, "time": times}).dropna().drop_duplicates().sort_values("time")
    intervals = readings.groupby("station")["time"].diff().dropna()
    if len(intervals):
        entry.interval, entry.span = intervals.median(), readings["time"].iloc[-1] - readings["time"].iloc[0]


def _plausible(channels: list[Channel], drivers: list[str]) -> list[Channel]:
    """In a table that is mostly weather, a lone column is movement only if its heading says so."""
    lone = [channel for channel in channels if channel.station and tuple(channel.columns) == ("displacement",)]
    if len(lone) < len(channels) or len(lone) > len(drivers):
        return channels
    return [channel for channel in lone if MOVEMENT.search(channel.columns["displacement"])]


def _displacement(
    entry: Entry, records: Records, source: DisplacementSource, channels: list[Channel], among_sheets: bool
) -> Entry:
    entry.stations = [channel.station for channel in channels if channel.station]
    if entry.stations and all(len(channel.columns) == 1 for channel in channels):
        entry.keys["stations"] = {channel.station: channel.columns["displacement"] for channel in channels}
        entry.remarks.append(
            "Each column below is read as a station. Rename or delete lines to suit; instruments that "
            'replaced one another go in one list, as in E5 = ["first", "second"].'
        )
    elif not entry.stations and records.station_column:
        entry.stations = [name for name in records.labels(records.station_column)[1] if name]
    elif not entry.stations:
        entry.stations = [records.table.station or (among_sheets and records.file.sheet) or entry.path.stem]
        if not records.table.station:
            entry.keys["station"] = entry.stations[0]
    lengths = [h for c in channels if tuple(c.columns) not in (GEODETIC, ECEF) for h in c.columns.values()]
    if not records.with_role("unit") and (bare := [h for h in lengths if not split_unit(h)[1]]):
        if source.unit:
            entry.keys["unit"] = source.unit
        else:
            entry.questions.append((f"The unit of {bare[0]!r} is not stated: mm, cm, m, in or ft?", 'unit = "mm"'))
    entry.remarks += records.table.notes
    return entry


def _covariates(entry: Entry, records: Records, headings: list[str]) -> Entry:
    every = covariate_columns(records, CovariateSource(file=entry.path.name))
    columns = {name: heading for name, heading in every.items() if heading in headings}
    sparse = [name for name, heading in columns.items() if records.rows[heading].notna().mean() < 0.5]
    if sparse and len(sparse) < len(columns):
        columns = {name: heading for name, heading in columns.items() if name not in sparse}
        entry.remarks.append(f"Left out, as mostly empty: {records.listing(sparse)}.")
    if len(columns) < len(every):
        entry.keys["columns"] = list(columns)
    order = np.argsort(records.times, kind="stable") if not entry.questions else slice(None)
    for name, heading in columns.items():
        if heading in records.table.totals or RAIN.search(without_brackets(heading)):
            running = heading not in records.table.totals and looks_cumulative(
                records.numbers(heading, quietly=True)[order]
            )
            entry.keys.setdefault("running_totals" if running else "totals", []).append(name)
    entry.remarks.append("Totals are summed onto the grid, and other columns are averaged.")
    return entry
