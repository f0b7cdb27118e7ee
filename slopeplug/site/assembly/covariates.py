"""Weather, pore pressure and other drivers, from their rows to the grid."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from slopeplug.errors import SiteError
from slopeplug.site.assembly.grid import Aggregate, Grid
from slopeplug.site.assembly.merging import Batch, SeriesKey, merge
from slopeplug.site.faults import LoadLog
from slopeplug.site.measurements import Covariate
from slopeplug.site.parsing.clock import INSTANT
from slopeplug.site.parsing.headings import folded, length_unit, without_brackets
from slopeplug.site.parsing.quantities import is_direction, mm_per_amount, stated_unit, units_differ
from slopeplug.site.parsing.records import TableRecords
from slopeplug.site.sources import CovariateSource

OUTAGE_INTERVALS = 1.5
AGGREGATES: dict[str, Aggregate] = {"level": "mean", "direction": "direction", "total": "sum", "running total": "sum"}


@dataclass(frozen=True, eq=False, kw_only=True)
class Driver(Batch):
    """One file's values of one covariate."""

    name: str
    kind: str
    """One of `AGGREGATES`."""
    unit: str | None
    known_ahead: bool = False

    @property
    def series(self) -> list[SeriesKey]:
        return [(folded(self.name), 0, self.kind)]

    @property
    def may_rest(self) -> bool:
        """A full counter would pass for dry weather."""
        return self.kind == "level"


def covariate_columns(records: TableRecords, source: CovariateSource) -> dict[str, str]:
    """Headings by covariate name: those that the source maps, or else every column of numbers."""
    if source.columns:
        return {name: found for name, heading in source.columns.items() if (found := _column(records, heading))}
    headings = [heading for heading in records.value_columns if not heading.startswith("column ")]
    for name in records.repeated:
        records.log.fault(records.repeated_heading(name))
    bare = Counter(folded(without_brackets(heading)) for heading in headings)
    names = {h: without_brackets(h) if bare[folded(without_brackets(h))] == 1 else h for h in headings}
    for name in (*source.totals, *source.running_totals):
        if heading := _column(records, name):
            names[heading] = without_brackets(name) if "(" not in names.get(name, "") else name
    if not names:
        raise records.file.error(f"it has no column of numbers. It has {records.listing()}.")
    return {name: heading for heading, name in names.items()}


def _column(records: TableRecords, name: str) -> str | None:
    try:
        return records.column(name)
    except SiteError as error:
        records.log.fault(error)
        return None


def read_drivers(records: TableRecords, source: CovariateSource) -> Iterator[Driver]:
    """Each covariate of a table. Amounts and directions do not run on from value to value, so their codes are gaps."""
    columns = covariate_columns(records, source)
    if not source.columns and (words := records.word_columns):
        records.note(f"not numbers, and so not read: {records.listing(words)}.")
    by_name = {folded(name): heading for name, heading in columns.items()}

    def declared(what: str, name: str) -> str | None:
        heading = by_name.get(folded(name)) or _column(records, source.columns.get(name, name))
        if heading and heading not in columns.values():
            records.log.fault(records.file.error(f"the {what} {name!r} is not among this source's columns."))
        return heading

    kinds: dict[str | None, str] = {heading: "direction" for heading in columns.values() if is_direction(heading)}
    kinds |= dict.fromkeys(records.table.totals, "total")
    for kind, names in (
        ("direction", source.directions),
        ("total", source.totals),
        ("running total", source.running_totals),
    ):
        kinds |= {declared(kind, name): kind for name in names}
    units = {declared("covariate", name): length_unit(unit) or unit for name, unit in source.units.items()}
    planned = {declared("known_ahead column", name) for name in source.known_ahead}
    for name, heading in columns.items():
        values, coded = records.readings(heading)
        kind, stated = kinds.get(heading, "level"), stated_unit(heading)
        unit = units.get(heading, stated)
        if stated and mm_per_amount(stated) and mm_per_amount(stated) != mm_per_amount(unit):
            records.log.fault(records.file.error(f"{heading!r} is in {stated}, but the site file says {unit}."))
            unit = stated
        driver = Driver(
            records.times,
            records.known,
            values[:, None],
            records.lines,
            str(records.file),
            records.source,
            records.zone,
            records.repeats,
            name=name,
            kind=kind,
            unit=unit,
            known_ahead=heading in planned,
            coded=coded[:, None] if coded.any() else None,
        ).part(np.isfinite(values))
        yield driver.without_codes() if kind in ("total", "direction") else driver


def join_drivers(drivers: Sequence[Driver], grid: Grid, log: LoadLog) -> dict[str, Covariate]:
    """Each covariate's values from all of its files, by name. A running total becomes amounts."""
    grouped: dict[str, list[Driver]] = defaultdict(list)
    for driver in drivers:
        grouped[folded(driver.name)].append(driver)
    covariates = {}
    for first, *others in grouped.values():
        if other := next((driver for driver in others if driver.kind != first.kind), None):
            log.fault(
                f"{first.name} is a {first.kind} in {first.file}, and a {other.kind} in {other.file}. "
                "Declare both alike, or rename one with 'columns'."
            )
        alike = [first, *(each for each in others if each.kind == first.kind)]
        unit = next((each.unit for each in alike if each.unit), None)
        times, known, table = merge([in_unit(each, unit, log) for each in alike], first.name, log)
        values = table[:, 0]
        rows = grid.assign(times, known)
        if grid.date_zone:  # a value stamped at midnight is known at the end of the day that it closes
            known = np.where(known - INSTANT == grid.ends(rows), known - INSTANT, known)
        if first.kind == "running total":
            values = increments(times, values, rows)
        covariate = Covariate(np.maximum.accumulate(known), rows, values, AGGREGATES[first.kind], unit)
        covariates[first.name] = covariate.where(np.isfinite(values))
    return covariates


def in_unit(driver: Driver, unit: str | None, log: LoadLog) -> Driver:
    """The driver in the covariate's unit. Only lengths are converted."""
    own, wanted = mm_per_amount(driver.unit), mm_per_amount(unit)
    if own and wanted:
        return driver if own == wanted else replace(driver, values=driver.values * own / wanted)
    if units_differ(driver.unit, unit):
        log.fault(f"{driver.name} is in {driver.unit} in {driver.file}, and in {unit} elsewhere. Export both alike.")
        return driver.part(np.zeros(len(driver.times), bool))
    return driver


def unread_covariates(sources: Sequence[CovariateSource], read: Collection[str]) -> dict[str, Covariate]:
    """An empty covariate for each that the site file names and that is not among those `read`."""
    unread, seen = {}, set(map(folded, read))
    for source in sources:
        totals = [*source.totals, *source.running_totals]
        summed = set(map(folded, totals))
        for name, heading in (source.columns or {without_brackets(name): name for name in totals}).items():
            if folded(name) not in seen and (source.columns or folded(heading) not in seen):
                how: Aggregate = "sum" if summed & {folded(name), folded(heading)} else "mean"
                unread[name] = Covariate(np.empty(0, "datetime64[us]"), np.empty(0, np.int64), np.empty(0), how)
    return unread


def increments(times: np.ndarray, total: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """What a running total gained at each reading.

    A fall to under half is a reset, after which the total is the gain; a smaller fall is a dip, and gains
    nothing. The gain over an outage that spans grid rows belongs to no one of them, and is left unknown.
    """
    gain = np.where(total[1:] < total[:-1] / 2, total[1:], np.diff(total)).clip(min=0)
    intervals = pd.Series(np.diff(times).astype(np.int64))
    outage = (intervals > OUTAGE_INTERVALS * intervals.expanding().median()).to_numpy()
    gain[outage & (np.diff(rows) > 1)] = np.nan
    return np.append(np.nan, gain.round(9))[: len(total)]
