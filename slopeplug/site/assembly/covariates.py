"""Weather, pore pressure and other drivers, from their rows to the grid."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from slopeplug.errors import SiteError
from slopeplug.site.assembly.grid import Grid
from slopeplug.site.assembly.merging import Batch, merge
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
        return {name: records.column(heading) for name, heading in source.columns.items()}
    headings = [heading for heading in records.value_columns if not heading.startswith("column ")]
    bare = Counter(folded(without_brackets(heading)) for heading in headings)
    names = {h: without_brackets(h) if bare[folded(without_brackets(h))] == 1 else h for h in headings}
    for name in (*source.totals, *source.running_totals):
        names[records.column(name)] = without_brackets(name) if "(" not in names.get(name, "") else name
    if not names:
        raise records.file.error(f"it has no column of numbers. It has {records.listing()}.")
    return {name: heading for heading, name in names.items()}


def read_drivers(records: Records, source: CovariateSource) -> Iterator[Driver]:
    columns = covariate_columns(records, source)
    if not source.columns and (words := records.word_columns):
        records.note(f"not numbers, and so not read: {records.listing(words)}.")
    by_name = {folded(name): heading for name, heading in columns.items()}
    kinds = dict.fromkeys(records.table.totals, "total")
    for kind, names in (("total", source.totals), ("running total", source.running_totals)):
        for name in names:
            heading = by_name.get(folded(name)) or records.column(name)
            if heading not in columns.values():
                raise records.file.error(f"the {kind} {name!r} is not among this source's columns.")
            kinds[heading] = kind
    for name, heading in columns.items():
        yield Driver(
            records.times,
            records.numbers(heading)[:, None],
            records.rows.index.to_numpy(),
            str(records.file),
            records.source,
            records.zone,
            records.dated,
            name=name,
            kind=kinds.get(heading, "level"),
        )


def grid_drivers(drivers: Sequence[Driver], grid: Grid, rows: range) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The covariates on the grid, and the names of those that were summed."""
    grouped: dict[str, list[Driver]] = defaultdict(list)
    for driver in drivers:
        grouped[folded(driver.name)].append(driver)
    columns, totals = {}, []
    for first, *others in grouped.values():
        if other := next((driver for driver in others if driver.kind != first.kind), None):
            raise SiteError(
                f"{first.name} is a {first.kind} in {first.file}, and a {other.kind} in {other.file}. "
                "Declare both alike, or rename one with 'columns'."
            )
        times, values = merge([first, *others], first.name)
        if first.kind == "running total":
            times, values = increments(times, values[:, 0], grid)
        columns[first.name] = grid.place(times, values, rows, "mean" if first.kind == "level" else "sum")[:, 0]
        totals += [first.name] * (first.kind != "level")
    return pd.DataFrame(columns, grid.index(rows)), tuple(totals)


def increments(times: np.ndarray, total: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """What a running total gained at each reading.

    A fall to under half is a reset, after which the total is the gain; a smaller fall is a dip, and gains
    nothing. The gain over an outage that spans grid rows belongs to no one of them, and is left unknown.
    """
    times, total = times[np.isfinite(total)], total[np.isfinite(total)]
    gain = np.where(total[1:] < total[:-1] / 2, total[1:], np.diff(total)).clip(min=0)
    intervals = pd.Series(np.diff(times).astype(np.int64))
    outage = (intervals > OUTAGE_INTERVALS * intervals.expanding().median()).to_numpy()
    gain[outage & (np.diff(grid.rows(times)) > 1)] = np.nan
    return times[1:], gain.round(9)[:, None]
