"""What can be told about a file from the file alone, for a draft of the site file."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from slopeplug.errors import SiteError
from slopeplug.site.assembly.covariates import covariate_columns
from slopeplug.site.assembly.layout import ECEF, GEODETIC, Channel
from slopeplug.site.assembly.points import epoch_records, holds_points, point_names
from slopeplug.site.assembly.stations import coordinate_columns
from slopeplug.site.faults import LoadLog
from slopeplug.site.inspection.findings import SHORT_INTERVALS, looks_cumulative
from slopeplug.site.inspection.triage import Triage, other_sensors, triage_columns
from slopeplug.site.parsing.files import PLAIN, Formats, sheets
from slopeplug.site.parsing.headings import ONE_AXIS, axis_of, role, split_unit, stated_zone
from slopeplug.site.parsing.point_rows import horizontal_columns, narrow_points
from slopeplug.site.parsing.quantities import is_housekeeping, is_rain_amount, names_other_quantity
from slopeplug.site.parsing.reader import DataFile
from slopeplug.site.parsing.records import TableRecords
from slopeplug.site.parsing.workbook import EVERY_SHEET
from slopeplug.site.sources import CovariateSource, DisplacementSource

COHERENCE = re.compile(r"(?<![a-z])coh", re.IGNORECASE)
ANSWERS = {"date_order = ": 'date_order = "dmy"', "year_fraction = ": 'year_fraction = "month"'}
"""An example of the answer, by the key that an error asks for."""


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
    doubts: list[str] = field(default_factory=list)
    """The headings that may be stations too."""
    points: int = 0
    """How many there are, in a table of points. `stations` then holds only the first."""
    epochs: tuple[np.datetime64, ...] = ()
    hints: list[str] = field(default_factory=list)
    """Lines that the user may wish to take into use."""

    def copy(self, table: str) -> Entry:
        """Another source from the same table, which is read in the same way."""
        return replace(self, table=table, keys=dict(self.keys), questions=list(self.questions), remarks=[], hints=[])


def survey(path: Path, formats: Formats, given: dict[str, Any]) -> list[Entry]:
    """The sources that this file makes. `given` holds the keys that the user has answered."""
    source = DisplacementSource.model_validate({"file": path.name, "sheet": EVERY_SHEET, **given})
    entries: list[Entry] = []

    @contextmanager
    def costing_only_itself() -> Iterator[None]:
        try:
            yield
        except SiteError as error:
            entries.append(Entry("", path, questions=[(str(error), "")]))

    members: list[DataFile] = []
    with costing_only_itself():
        members = formats.unpacked(DataFile(path, source))
    for member in members:
        files: list[DataFile] = []
        with costing_only_itself():
            files = sheets(member)
        for file in files:
            with costing_only_itself():
                name, table = formats.table(file)
                keys = {key: value for key, value in given.items() if key not in ("unit", "area")}
                keys |= {"format": name} if name != PLAIN else {}
                keys |= {"member": member.path.relative_to(path).as_posix()} if len(members) > 1 else {}
                keys |= {"sheet": file.sheet} if file.sheet else {}
                records = TableRecords(file, table, name, "UTC", LoadLog())
                entries += list(_entries(records, source, Entry("", path, keys), len(files) > 1))
    return entries


def _entries(records: TableRecords, source: DisplacementSource, common: Entry, among_sheets: bool) -> Iterator[Entry]:
    if holds_points(records):
        yield _points(common.copy("displacement"), records, source)
        return
    timeless = not any(given in ("time", "date") for _, given in records.roles)
    if timeless and records.station_column and coordinate_columns(records):
        names = records.rows[records.station_column]
        if 2 * names.nunique() > len(names):
            yield Entry("stations", common.path, common.keys)
            return
    _times(records, common)
    found = triage_columns(records, source)
    sensors = other_sensors(records, found.channels[0]) if found.channels else {}
    if found.channels:
        entry = _displacement(common.copy("displacement"), records, source, found, among_sheets)
        if sensors:
            entry.stations = [name for name in entry.stations if name not in sensors]
            entry.keys["keep"] = {records.station_column: entry.stations}
            entry.remarks.append("The table has other sensors too. Add any new station to 'keep'.")
        yield from [entry] * bool(entry.stations)
        yield from _sensors(common, records, found.channels[0], sensors)
    elif found.problems:
        unsure = common.copy("displacement")
        unsure.questions.append((str(found.problems[0]), 'columns = { north = "...", east = "...", up = "..." }'))
        yield unsure
    used = {heading for channel in found.channels for heading in channel.columns.values()}
    rest = [name for name in records.value_columns if name not in used and not is_housekeeping(name)]
    rest = [name for name in rest if not (axis_of(name) and found.drivers) or name in found.doubts]
    moving = found.channels or found.problems
    several = records.station_column and records.rows[records.station_column].nunique() > 1
    if rest and (not moving or ((found.drivers or found.doubts) and not several and not records.table.columns)):
        entry = _covariates(common.copy("covariates"), records, rest)
        if found.doubts and not found.channels:
            entry.questions.append((_doubt(records, found.doubts, "give it a [[displacement]] source"), ""))
        yield entry


def _points(entry: Entry, records: TableRecords, source: DisplacementSource) -> Entry:
    """Fill in a table of points. Its `interval` is a short revisit, so that nearly every epoch gets its own row."""
    if source.area:
        narrow_points(records)
        entry.keys["area"] = [edge for corner in source.area for edge in corner]
    names = point_names(records, None)
    entry.stations, entry.points = names[:1].tolist(), len(names)
    try:
        epochs = epoch_records(records)
        epochs.place_in_time()
    except SiteError as error:
        entry.questions.append((str(error), _example_answer(error)))
        return entry
    if epochs.stamps.date_order:
        entry.keys["date_order"] = epochs.stamps.date_order
    entry.needs_zone = not (records.table.timezone or (epochs.stamps.zoned | (epochs.known != epochs.times)).all())
    if len(times := np.unique(epochs.times)) > 1:
        entry.interval = pd.Series(np.diff(times)).quantile(SHORT_INTERVALS, "lower")
        entry.span = pd.Timedelta(times[-1] - times[0])
    entry.epochs = tuple(times)
    _unit(entry, records, source, epochs.rows["heading"].tolist())
    if not (columns := horizontal_columns(records)):
        entry.remarks.append("The points have no coordinates. A table of them can be named with 'stations'.")
    elif not source.area:
        east, north = (pd.Series(records.numbers(h, quietly=True)) for h in next(iter(columns.values())))
        box = ", ".join(f"{edge:.10g}" for edge in (east.min(), north.min(), east.max(), north.max()))
        entry.hints.append(f"area = [{box}]  # west, south, east, north: narrow it to your slope")
    for heading in [heading for heading in records.headings if COHERENCE.search(heading)][:1]:
        entry.hints.append(f"at_least = {{ {json.dumps(heading)} = 0.7 }}  # noisier points are then not watched")
    entry.remarks += records.table.notes
    return entry


def _example_answer(error: SiteError) -> str:
    return next((answer for key, answer in ANSWERS.items() if key in str(error)), "")


def _unit(entry: Entry, records: TableRecords, source: DisplacementSource, lengths: list[str]) -> None:
    if not records.with_role("unit") and (bare := [h for h in lengths if not split_unit(h)[1]]):
        if source.unit:
            entry.keys["unit"] = source.unit
        else:
            entry.questions.append((f"The unit of {bare[0]!r} is not stated: mm, cm, m, in or ft?", 'unit = "mm"'))


def _doubt(records: TableRecords, headings: list[str], mend: str) -> str:
    return (
        f"Is any of {records.listing(headings)} a station? The headings do not tell, so they are read as covariates. "
        f"For one that is, {mend}."
    )


def _sensors(common: Entry, records: TableRecords, channel: Channel, sensors: dict[str, str | None]) -> Iterator[Entry]:
    """A covariate for each of a long table's sensors that is no station."""
    for name, unit in sensors.items():
        if is_housekeeping(name):
            continue
        entry = common.copy("covariates")
        entry.keys |= {"keep": {records.station_column: name}, "columns": {name: channel.columns[ONE_AXIS[0]]}}
        entry.keys |= ({"units": {name: unit}} if unit else {}) | ({"totals": [name]} if is_rain_amount(name) else {})
        if not names_other_quantity(f"{name} ({unit})"):
            entry.questions.append((_doubt(records, [name], "add it to the displacement's 'keep'"), ""))
        yield entry


def _times(records: TableRecords, entry: Entry) -> None:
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
        if answer := _example_answer(error):
            entry.questions.append((str(error), answer))
        elif len(columns) == 1 and "elapsed = " in str(error):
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
    zoned = (stamps.zoned | np.isnat(stamps.times)).all()
    entry.needs_zone = not (stated or zoned or (records.known != records.times).all())
    _pace(entry, records, records.times)


def _pace(entry: Entry, records: TableRecords, times: np.ndarray) -> None:
    station = records.labels(records.station_column)[0] if records.station_column else 0
    readings = pd.DataFrame({"station": station, "time": times}).dropna().drop_duplicates().sort_values("time")
    intervals = readings.groupby("station")["time"].diff().dropna()
    if len(intervals):
        entry.interval, entry.span = intervals.median(), readings["time"].iloc[-1] - readings["time"].iloc[0]


def _displacement(
    entry: Entry, records: TableRecords, source: DisplacementSource, found: Triage, among_sheets: bool
) -> Entry:
    channels = found.channels
    entry.stations = [channel.station for channel in channels if channel.station]
    if entry.stations and (not found.as_loaded or found.doubts or all(len(c.columns) == 1 for c in channels)):
        entry.keys["stations"] = {c.station: c.columns.get(ONE_AXIS[0]) or dict(c.columns) for c in channels}
        entry.remarks.append(
            "Each line below is a station. Rename or delete lines to suit; instruments that replaced one another go "
            'in one list, as in E5 = ["first", "second"].'
        )
        entry.doubts = found.doubts
        if found.doubts:
            entry.questions.append((_doubt(records, found.doubts, "remove the # from its line below"), ""))
        if found.assumed:
            question = f"Is each of {records.listing(found.assumed)} a station? If not, delete its line below."
            entry.questions.append((question, ""))
        entry.questions += [(str(problem), "") for problem in found.problems]
    elif not entry.stations and records.station_column:
        entry.stations = [name for name in records.labels(records.station_column)[1] if name]
    elif not entry.stations:
        entry.stations = [records.table.station or (among_sheets and records.file.sheet) or records.file.path.stem]
        if not records.table.station:
            entry.keys["station"] = entry.stations[0]
    lengths = [h for c in channels if tuple(c.columns) not in (GEODETIC, ECEF) for h in c.columns.values()]
    _unit(entry, records, source, lengths)
    entry.remarks += records.table.notes
    return entry


def _covariates(entry: Entry, records: TableRecords, headings: list[str]) -> Entry:
    records.log = LoadLog(strict=False)
    every = covariate_columns(records, CovariateSource(file=entry.path.name))
    entry.questions += [(fault.message, "") for fault in records.log.found]
    columns = {name: heading for name, heading in every.items() if heading in headings}
    sparse = [name for name, heading in columns.items() if records.rows[heading].notna().mean() < 0.5]
    sparse = [name for name in sparse if not names_other_quantity(columns[name])]
    if sparse and len(sparse) < len(columns):
        columns = {name: heading for name, heading in columns.items() if name not in sparse}
        entry.remarks.append(f"Left out, as mostly empty: {records.listing(sparse)}.")
    if list(map(axis_of, headings)) == list(ONE_AXIS):  # bare values, in a file that is named for what they are
        entry.keys["columns"] = columns = {records.file.path.stem: headings[0]}
    elif len(columns) < len(every) or records.repeated:
        plain = all(split_unit(heading)[0] == name or heading == name for name, heading in columns.items())
        entry.keys["columns"] = list(columns) if plain else columns
    order = (
        np.argsort(records.times, kind="stable")
        if entry.interval and len(records.times) == len(records.rows)
        else slice(None)
    )
    for name, heading in columns.items():
        if heading in records.table.totals or is_rain_amount(f"{name} {heading}"):
            running = heading not in records.table.totals and looks_cumulative(
                records.numbers(heading, quietly=True)[order]
            )
            entry.keys.setdefault("running_totals" if running else "totals", []).append(name)
    entry.remarks.append("Totals are summed onto the grid, and other columns are averaged.")
    return entry
