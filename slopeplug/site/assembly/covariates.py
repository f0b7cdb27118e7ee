"""Weather, pore pressure and other drivers, from their rows to the grid."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from slopeplug.errors import SiteError
from slopeplug.site.assembly.grid import Aggregate, Grid
from slopeplug.site.assembly.merging import Batch, merge
from slopeplug.site.faults import LoadLog
from slopeplug.site.measurements import Covariate
from slopeplug.site.parsing.clock import INSTANT
from slopeplug.site.parsing.headings import folded, without_brackets
from slopeplug.site.parsing.records import Records
from slopeplug.site.settings import CovariateSource

OUTAGE_INTERVALS = 1.5


@dataclass(frozen=True, eq=False, kw_only=True)
class Driver(Batch):
    name: str
    kind: str
    """One of "level", "total" and "running total"."""


def covariate_columns(records: Records, source: CovariateSource) -> dict[str, str]:
    """Headings by covariate name: those that the source maps, or else every column of numbers."""
    if source.columns:
        return {name: found for name, heading in source.columns.items() if (found := _column(records, heading))}
    headings = [heading for heading in records.value_columns if not heading.startswith("column ")]
    bare = Counter(folded(without_brackets(heading)) for heading in headings)
    names = {h: without_brackets(h) if bare[folded(without_brackets(h))] == 1 else h for h in headings}
    for name in (*source.totals, *source.running_totals):
        if heading := _column(records, name):
            names[heading] = without_brackets(name) if "(" not in names.get(name, "") else name
    if not names:
        raise records.file.error(f"it has no column of numbers. It has {records.listing()}.")
    return {name: heading for heading, name in names.items()}


def _column(records: Records, name: str) -> str | None:
    try:
        return records.column(name)
    except SiteError as error:
        records.log.fault(error)
        return None


def read_drivers(records: Records, source: CovariateSource) -> Iterator[Driver]:
    columns = covariate_columns(records, source)
    if not source.columns and (words := records.word_columns):
        records.note(f"not numbers, and so not read: {records.listing(words)}.")
    by_name = {folded(name): heading for name, heading in columns.items()}
    kinds = dict.fromkeys(records.table.totals, "total")
    for kind, names in (("total", source.totals), ("running total", source.running_totals)):
        for name in names:
            declared = by_name.get(folded(name)) or _column(records, source.columns.get(name, name))
            if declared and declared in columns.values():
                kinds[declared] = kind
            elif declared:
                records.log.fault(records.file.error(f"the {kind} {name!r} is not among this source's columns."))
    for name, heading in columns.items():
        yield Driver(
            records.times,
            records.known,
            records.numbers(heading)[:, None],
            records.lines,
            str(records.file),
            records.source,
            records.zone,
            name=name,
            kind=kinds.get(heading, "level"),
        )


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
        times, known, table = merge([first, *(each for each in others if each.kind == first.kind)], first.name, log)
        read = np.isfinite(table[:, 0])
        times, known, values = times[read], known[read], table[read, 0]
        rows = grid.assign(times, known)
        if grid.date_zone:  # a value stamped at midnight is known at the end of the day that it closes
            known = np.where(known - INSTANT == grid.ends(rows), known - INSTANT, known)
        if first.kind == "running total":
            values = increments(times, values, rows)
        covariate = Covariate(np.maximum.accumulate(known), rows, values, "mean" if first.kind == "level" else "sum")
        covariates[first.name] = covariate.where(np.isfinite(values))
    return covariates


def unread_covariates(sources: Sequence[CovariateSource], read: Collection[str]) -> dict[str, Covariate]:
    """An empty covariate for each that the site file names and that is not among those `read`."""
    unread, seen = {}, set(map(folded, read))
    for source in sources:
        totals = [*source.totals, *source.running_totals]
        summed = set(map(folded, totals))
        for name, heading in (source.columns or {without_brackets(name): name for name in totals}).items():
            if not seen & {folded(name), folded(heading)} or (source.columns and folded(name) not in seen):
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
