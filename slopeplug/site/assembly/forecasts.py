"""Forecasts of covariates, from rows of issued, time and values to the grid."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from slopeplug.site.assembly.covariates import AGGREGATES, Driver, in_unit, read_drivers
from slopeplug.site.assembly.grid import Aggregate, Grid, aggregated
from slopeplug.site.faults import LoadLog
from slopeplug.site.foresight import Foresight, Issues
from slopeplug.site.measurements import Covariate
from slopeplug.site.parsing.clock import DAY, to_wall
from slopeplug.site.parsing.files import PLAIN
from slopeplug.site.parsing.headings import folded
from slopeplug.site.parsing.records import TableRecords
from slopeplug.site.sources import ForecastSource

LONGEST_SPREAD_ROWS = 1440
"""A value that stands for more rows than this is taken to stand for one."""
FULL_ROW = 0.9
"""An issue covers its last row if that has this share of the values of the row before."""


@dataclass(frozen=True, eq=False)
class Forecast:
    """One file's forecasts of one covariate."""

    driver: Driver
    issued: np.ndarray
    """From when each value is known. An issue given by date is known at the end of that day."""


def read_forecasts(records: TableRecords, source: ForecastSource, grid: Grid, site_zone: str) -> Iterator[Forecast]:
    """A table's forecasts. A fault in a row counts from its time of issue."""
    heading, table = records.column(source.issued), records.table

    def part(rows: pd.DataFrame, time: list[str]) -> TableRecords:
        one = TableRecords(records.file, replace(table, rows=rows), records.format, site_zone, records.log)
        one.source = source.model_copy(update={"time": time})
        return one

    issues, values = part(table.rows, [heading]), part(table.rows.drop(columns=heading), source.time)
    issues.place_in_time()
    values.place_in_time(midnights_are_dates=bool(grid.date_zone) and records.format == PLAIN)
    values.narrow(np.isin(values.lines, issues.lines))
    measured = pd.Series(values.known, values.lines)
    values.known = pd.Series(issues.known, issues.lines)[values.lines].to_numpy()
    for driver in map(Driver.without_codes, read_drivers(values, source)):
        yield Forecast(replace(driver, known=measured[driver.lines].to_numpy()), driver.known)


def join_forecasts(
    forecasts: Sequence[Forecast],
    covariates: Mapping[str, Covariate],
    grid: Grid,
    log: LoadLog,
    until: np.datetime64 | None,
) -> dict[str, Foresight]:
    """Each covariate's forecasts that were issued by `until`, with the name, unit and kind of its measurements."""
    names, grouped = {folded(name): name for name in covariates}, defaultdict(list)
    for one in forecasts:
        grouped[names.setdefault(folded(one.driver.name), one.driver.name)].append(one)
    joined = {}
    for name, group in grouped.items():
        first = group[0].driver
        measured = covariates.get(name)
        unit, how = (measured.unit, measured.aggregate) if measured else (first.unit, AGGREGATES[first.kind])
        tables = [
            pd.DataFrame({"issued": one.issued, "time": d.times, "known": d.known, "value": d.values[:, 0]})
            for one in group
            if len((d := in_unit(one.driver, unit, log)).times) == len(one.issued)
        ]
        table = pd.concat(tables) if tables else None
        if table is not None and until is not None:
            table = table[table["issued"] <= until]
        empty = table is None or table.empty
        joined[name] = Foresight.empty() if empty else on_grid(_once_each(table, name, first, log), how, grid)
    return joined


def _once_each(table: pd.DataFrame, name: str, first: Driver, log: LoadLog) -> pd.DataFrame:
    """In order of issue and time. Rows that repeat one another count once; `repeats` decides for those that differ."""
    groups = table.groupby(["issued", "time"])
    if first.repeats == "refuse" and (differ := groups["value"].max() > groups["value"].min()).any():
        issued, time = differ.idxmax()
        log.fault(
            f"The forecast of {name} issued at {issued} UTC has different values for {time} UTC, in "
            f'{first.source.file}. Choose among them with keep, or give the source repeats = "last" or "mean".',
            since=issued.to_datetime64(),
        )
    return groups.agg({"known": "first", "value": first.repeats.replace("refuse", "first")}).reset_index()


def on_grid(table: pd.DataFrame, how: Aggregate, grid: Grid, *, regular: bool = True) -> Foresight:
    """A table of issued, time, known and value, in that order, as given and on the grid.

    A value stands for all the rows of its date or, in a `regular` series, for those since the value before. A total
    is shared among them, and left out of a last row that its issue covers only in part.
    """
    issued, times, known = (table[name].to_numpy("datetime64[us]") for name in ("issued", "time", "known"))
    values, dated = table["value"].to_numpy(float), times != known
    rows = grid.rows(np.where(dated, times, to_wall(times, grid.date_zone) - DAY) if grid.date_zone else known)
    new = np.append(True, issued[1:] != issued[:-1])
    steps = np.where(new, np.nan, np.diff(rows, prepend=0))
    spans = np.nan_to_num(np.fmin(steps, np.roll(steps, -1))) * regular
    spans = np.where(dated, DAY // grid.step.length, spans).astype(int)
    spans[(spans < 1) | (spans > LONGEST_SPREAD_ROWS)] = 1
    source = np.arange(len(rows)).repeat(spans)
    rows = rows[source] - (spans.cumsum()[source] - 1 - np.arange(len(source)))
    shares = values[source] / (spans[source] if how == "sum" else 1)

    number, width = new.cumsum()[source] - 1, np.ptp(rows) + 1
    order = np.argsort(keys := number * width + rows - rows.min(), kind="stable")
    keys, merged = aggregated(keys[order], shares[order, None], how)
    gridded = Issues(issued[new][keys // width], grid.stamps(keys % width + rows.min()), merged[:, 0])
    if how == "sum" and regular:
        counts = np.unique(number * width + rows, return_counts=True)[1]
        last = np.append(np.diff(keys // width) > 0, True) & np.append(False, np.diff(keys // width) == 0)
        gridded = gridded.where(~(last & (counts < FULL_ROW * np.roll(counts, 1))))
    return Foresight(Issues(issued, known, values), gridded)


def plan_of(covariate: Covariate, grid: Grid) -> Foresight:
    """All of a covariate's values as a plan, on the rows that its measurements would take."""
    rows, merged = aggregated(covariate.grid_rows, covariate.values[:, None], covariate.aggregate)
    return Foresight(Issues.plan(covariate.known, covariate.values), Issues.plan(grid.stamps(rows), merged[:, 0]))
