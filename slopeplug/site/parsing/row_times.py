"""The time of each row of a table, from one column, several, or a count."""

from __future__ import annotations

import numpy as np
import pandas as pd

from slopeplug.site.parsing.calendars import day_of_year, holds_years, read_years
from slopeplug.site.parsing.cells import LONGEST_QUOTE, NUMBER_LIKE, read_numbers
from slopeplug.site.parsing.clock import DAY, EPOCH, CellError
from slopeplug.site.parsing.columns import DAY_OF_YEAR, TableColumns
from slopeplug.site.parsing.headings import folded, without_brackets
from slopeplug.site.parsing.stamps import Stamps, read_stamps
from slopeplug.site.sources import Elapsed, Source

LONGEST_ELAPSED_MS = 3e14


def table_stamps(table: TableColumns, zone: str) -> Stamps:
    """The stamps of the table's rows. `zone` is that of the start of an elapsed time."""
    columns = [table.rows[table.column(name)] for name in table.time_columns]
    if table.source.elapsed:
        return _elapsed(read_numbers(columns[0], table.table.decimal).values, table.source.elapsed, zone)
    try:
        if len(columns) == 1 and (table.source.year_fraction or holds_years(columns[0])):
            return read_years(columns[0], table.source.year_fraction)
        return read_stamps(_joined(columns, table.table.decimal), table.source.date_order, table.table.date_order)
    except CellError as fault:
        raise table.file.error(str(fault), table.rows.index[fault.row]) from None


def given_by_date(stamps: Stamps, sound: np.ndarray, midnights_are_dates: bool) -> np.ndarray:
    """Mark the stamps that are dates. One within a day of a `sound` time of day is a midnight, written short."""
    bare = ~stamps.timed & ~np.isnat(stamps.times)
    if midnights_are_dates:
        bare |= ~stamps.zoned & (stamps.times == stamps.times.astype("datetime64[D]"))
    if bare.any() and (timed := sound & ~bare).any():
        days, dates = pd.unique(stamps.times[timed].astype("datetime64[D]")), stamps.times[bare]
        bare[bare] = ~np.isin(dates, days) & ~np.isin(dates - DAY, days)
    return bare


def not_a_time(text: str, source: Source) -> str:
    """Why the text of a time cell cannot be read, and the mend."""
    text = text.strip()[:LONGEST_QUOTE]
    if not text:
        return "this row has a reading but no time."
    if NUMBER_LIKE.fullmatch(text) and text.count(".") < 2 and not source.elapsed:
        return (
            f"the time {text!r} is a number. Say what it counts, as in "
            'elapsed = { since = "1970-01-01", unit = "s" } for Unix time, or '
            'elapsed = { since = "1899-12-30", unit = "D" } for the serial dates of a spreadsheet.'
        )
    return (
        f"{text!r} is not a time. Correct it (2024-03-31 14:00 always reads), or check that the "
        "file keeps to one order of day and month, and that date_order, if given, is that order."
    )


def _joined(columns: list[pd.Series], decimal: str | None) -> pd.Series:
    """One column of times from several: a date and a time, or a year and its further parts."""
    if len(columns) == 1:
        return columns[0]
    parts = [column.astype(str).fillna("").str.strip() for column in columns]
    if len(parts) == 2 and parts[0].iloc[:200].str.fullmatch(r"\d{4}(\.0)?").mean() < 0.5:
        return parts[0].str.replace(r"[ T]00:00(:00)?$", "", regex=True) + " " + parts[1]
    parts = [part.str.removesuffix(".0").str.zfill(2) for part in parts]
    second = folded(without_brackets(str(columns[1].name)))
    if second in (*DAY_OF_YEAR, "day") or (second != "month" and (read_numbers(columns[1], decimal).values > 12).any()):
        days = day_of_year(*(read_numbers(column, decimal).values for column in columns[:2]))
        date, clock = pd.Series(days, parts[0].index).astype(str).str.removesuffix(" 00:00:00"), parts[2:]
    else:
        date, clock = parts[0].str.cat(parts[1:3], sep="-"), parts[3:]
    if not clock:
        return date
    time = clock[0].str.cat(clock[1:], sep=":") if clock[1:] else clock[0]
    if len(clock) == 1 and time.str.fullmatch(r"\d{3,4}").any():  # hours and minutes run together, as in 930
        time = time.str.zfill(4).str.replace(r"^(\d\d)(\d\d)$", r"\1:\2", regex=True)
    return date + " " + time.where(time.str.contains(":"), time + ":00")


def _elapsed(counts: np.ndarray, elapsed: Elapsed, zone: str) -> Stamps:
    since, every = elapsed.since, np.ones(len(counts), bool)
    ms = counts * elapsed.unit.total_seconds() * 1e3
    ms[np.abs(ms) > LONGEST_ELAPSED_MS] = np.nan
    offsets = np.round(ms).astype("timedelta64[ms]")
    if since.is_date and elapsed.unit == pd.Timedelta(days=1):
        return Stamps(since.first("UTC") + offsets, ~every, ms % 86_400_000 != 0)
    return Stamps(since.first("UTC" if since.first("UTC") == EPOCH else zone) + offsets, every, every)
