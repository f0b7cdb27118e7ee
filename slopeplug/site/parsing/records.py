"""A table's rows, placed in time, with its columns found by name and read as numbers."""

from __future__ import annotations

import difflib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

import numpy as np
import pandas as pd

from slopeplug.site.assembly.grid import EPOCH
from slopeplug.site.parsing import clock
from slopeplug.site.parsing.cells import MISSING_CODES, NUMBER_LIKE, holds_numbers, read_numbers
from slopeplug.site.parsing.clock import CellError
from slopeplug.site.parsing.headings import LABELS, folded, role, split_unit, stated_zone, tidy
from slopeplug.site.parsing.reader import DataFile, Table
from slopeplug.site.parsing.stamps import DATE_LIKE, Stamps, read_stamps
from slopeplug.spelling import listed

LONGEST_ELAPSED_MS = 3e14
LARGEST_READING = 1e15
VAGUE_LABELS = ("site", "name", "id")


@dataclass(eq=False)
class Records:
    """One table on its way into a site. `rows` narrows as rows are left out."""

    file: DataFile
    table: Table
    format: str
    site_zone: str = "UTC"
    notes: list[str] = field(default_factory=list)
    times: np.ndarray = field(init=False)
    zone: str = field(init=False)
    dated: bool = field(init=False)
    """Whether `times` are the midnights of dates, to which no zone applies."""

    def __post_init__(self) -> None:
        self.source = self.file.source
        self.rows = self.table.rows
        self.headings = [str(name) for name in self.rows.columns]
        self._counts = Counter(self.headings)
        for note in (*self.table.notes, *self.file.notes):
            self.note(note)
        for name, allowed in self.source.keep.items():
            self.rows = self.rows[self._among(name, allowed)]

    def _among(self, name: str, allowed: Sequence[str]) -> np.ndarray:
        cells, wanted = self.rows[self.column(name)], {folded(value) for value in allowed}
        kept = [cell for cell in cells.dropna().unique() if folded(str(cell).removesuffix(".0")) in wanted]
        return cells.isin(kept).to_numpy()

    def note(self, message: str) -> None:
        self.notes.append(f"{self.file.path.name}: {message}")

    def column(self, name: str) -> str:
        """The heading that the site file means by `name`: in any letter case, with or without its unit."""
        if self._counts[name] == 1:
            return name
        for same in (
            [heading for heading in self.headings if folded(heading) == folded(name)],
            [heading for heading in self.headings if folded(split_unit(heading)[0]) == folded(name)],
        ):
            if len(same) > 1:
                raise self.file.error(f"{len(same)} columns are named {name!r}. Give each its own heading.")
            if same:
                return same[0]
        close = difflib.get_close_matches(name, self.headings, 1)
        hint = f"Did you mean {close[0]!r}?" if close else f"It has {self.listing()}."
        raise self.file.error(f"there is no column {name!r}. {hint}")

    def listing(self, headings: Sequence[str] | None = None) -> str:
        return listed(map(repr, self.headings if headings is None else headings), most=20)

    def with_role(self, wanted: str) -> str | None:
        """The one column whose heading gives it this role."""
        found = [heading for heading, given in self.roles if given == wanted]
        if wanted == "station":
            if any(given in ("time", "date") for _, given in self.roles):  # an ID may only number the rows
                found = [name for name in found if folded(name) != "id" or not self.table.rows[name].is_unique]
            found = [name for name in found if folded(name) not in VAGUE_LABELS] or found
        else:
            found = [name for name in found if folded(split_unit(name)[0]) == wanted] or found
        if len(found) > 1:
            raise self.file.error(
                f"the {wanted} could be any of the columns {self.listing(found)}. Say which with the "
                "keys time, station_column or columns; two columns cannot share a heading."
            )
        return found[0] if found else None

    @cached_property
    def roles(self) -> list[tuple[str, str | None]]:
        """A datum is a date only in some languages, and an axis holds numbers."""
        roles = [(heading, role(heading)) for heading in self.headings]
        for at, (heading, given) in enumerate(roles):
            if (folded(heading) == "datum" and not self._holds_dates(heading)) or (
                given and given not in LABELS and not holds_numbers(self.table.rows.iloc[:, at], self._blanks)
            ):
                roles[at] = (heading, None)
        return roles

    @cached_property
    def station_column(self) -> str | None:
        named = self.source.station_column
        return self.column(named) if named else self.with_role("station")

    @cached_property
    def time_columns(self) -> list[str]:
        if self.source.time:
            return [self.column(name) for name in self.source.time]
        date, time = self.with_role("date"), self.with_role("time")
        by_name = {folded(heading): heading for heading in self.headings}
        if {"year", "month", "day"} <= by_name.keys() and not (time and self._holds_dates(time)):
            parts = ("year", "month", "day", "time", "hour", "minute", "second")
            return [by_name[part] for part in parts if part in by_name]
        if date and time and not self._holds_dates(time):
            return [date, time]
        found = [time or date] if time or date else [name for name in self.headings if self._holds_dates(name)]
        if len(found) != 1:
            raise self.file.error(
                f'which column is the time? Give this source time = "HEADING". It has {self.listing()}.'
            )
        column = str(found[0])
        if self._sample(column).str.contains(":").any():
            return [column]
        return [column, *islice(filter(self._holds_clock, self.headings), 1)]

    @cached_property
    def value_columns(self) -> list[str]:
        """The columns of numbers, other than those that label a row."""
        return [name for name in self._unlabelled if holds_numbers(self.rows[name], self._blanks)]

    @property
    def word_columns(self) -> list[str]:
        return [name for name in self._unlabelled if name not in self.value_columns]

    @cached_property
    def _unlabelled(self) -> list[str]:
        labels = {*self.time_columns, *map(self.column, self.source.keep)}
        labels |= {heading for heading, given in self.roles if given in LABELS}
        labels |= {self.column(self.source.station_column)} if self.source.station_column else set()
        return [self.column(name) for name in self.headings if name not in labels]

    def drop_repeated_headers(self, heading: str) -> None:
        self.rows = self.rows[self.rows[heading].astype(str) != heading]

    def numbers(self, heading: str, *, quietly: bool = False) -> np.ndarray:
        with self.located():
            values = read_numbers(self.rows[heading], self.table.decimal, self._blanks)
        declared = [float(code) for code in self.source.missing if _is_number(code)]
        coded = np.isin(values, [*MISSING_CODES, *declared]) | (np.abs(values) > LARGEST_READING)
        if coded.any() and not quietly:
            codes = ", ".join(f"{code:g}" for code in np.unique(values[coded]))
            self.note(f"{coded.sum():,} cells of {heading!r} hold {codes}, and were taken as no reading.")
        return np.where(coded, np.nan, values)

    def labels(self, heading: str) -> tuple[np.ndarray, list[str]]:
        """A column of names, as a code for each row and the names; a blank is the name ""."""
        codes, distinct = pd.factorize(self.rows[heading], use_na_sentinel=False)
        merged, names = pd.factorize(np.array(["" if pd.isna(name) else tidy(name) for name in distinct], object))
        return merged[codes], list(names)

    def stamps(self) -> Stamps:
        """Read the times, leaving out rows that hold neither a time nor a number, such as a footer."""
        with self.located():
            stamps = self._elapsed() if self.source.elapsed else read_stamps(self._time_text(), self.source.date_order)
        timeless = np.isnat(stamps.times)
        if not timeless.any():
            return stamps
        for line, *cells in self.rows[timeless].itertuples(name=None):
            texts = dict(zip(self.headings, ("" if pd.isna(cell) else str(cell) for cell in cells), strict=True))
            others = [text for name, text in texts.items() if name not in self.time_columns and text != name]
            kept = [folded(name).startswith(folded(text)) for name, text in texts.items() if text.strip()]
            if role(texts[self.time_columns[0]]) in ("time", "date") and not all(kept):
                raise self.file.error("the headings change here. Save each part as a file of its own.", line)
            if any(map(NUMBER_LIKE.fullmatch, others)):
                raise self.file.error(self._not_a_time(" ".join(texts[name] for name in self.time_columns)), line)
        self.rows = self.rows[~timeless]
        return Stamps(stamps.times[~timeless], stamps.zoned[~timeless], stamps.dates_only, stamps.date_order)

    def place_in_time(self, whole_days: bool, until: np.datetime64 | None) -> None:
        """Set `times` in UTC, and leave out the rows after `until`."""
        stamps = self.stamps()
        stated = self.table.timezone or stated_zone(" ".join(self.time_columns))
        self.zone = clock.zone_name(stated) if stated else self.source.timezone or self.site_zone
        self.dated = stamps.dates_only and whole_days
        times, local = stamps.times.copy(), ~stamps.zoned
        if stamps.dates_only and not whole_days:
            times = clock.nearest_utc(times + clock.LAST_INSTANT_OF_DAY.to_timedelta64(), self.zone)
        elif not self.dated and self.zone != "UTC" and local.any():
            named = [name for name, given in self.roles if given == "station" or name == self.source.station_column]
            series = self.rows.groupby(named, dropna=False).ngroup() if named else 0 * local
            with self.located(self.rows.index[local]):
                times[local] = clock.to_utc(times[local], self.zone, self.rows[local], np.asarray(series)[local])
        self.times = times.astype("datetime64[us]")
        if until is not None:
            self._narrow(self.times <= until)
        for name, allowed in self.table.keep.items():
            if folded(name) not in map(folded, self.source.keep) and (left := self._narrow(self._among(name, allowed))):
                self.note(f"{left:,} rows were left out, as {name} is not {' or '.join(allowed)}. 'keep' sets that.")

    def _narrow(self, kept: np.ndarray) -> int:
        if not kept.all():
            self.rows, self.times = self.rows[kept], self.times[kept]
        return int((~kept).sum())

    @contextmanager
    def located(self, lines: pd.Index | None = None) -> Iterator[None]:
        """Give a fault in a row its file and line."""
        try:
            yield
        except CellError as fault:
            raise self.file.error(str(fault), (self.rows.index if lines is None else lines)[fault.row]) from None

    @property
    def _blanks(self) -> list[str]:
        return [code for code in self.source.missing if isinstance(code, str)]

    def _sample(self, heading: str) -> pd.Series:
        return self.table.rows.iloc[:50, self.headings.index(heading)].dropna().astype(str)

    def _holds_dates(self, heading: str) -> bool:
        sample = self._sample(heading)
        return 2 * sum(bool(DATE_LIKE.search(cell)) for cell in sample) > len(sample)

    def _holds_clock(self, heading: str) -> bool:
        sample = self._sample(heading)
        return 2 * sum(bool(re.match(r"\d\d?:\d\d", cell)) for cell in sample) > len(sample)

    def _time_text(self) -> pd.Series:
        if len(self.time_columns) == 1:
            return self.rows[self.time_columns[0]]
        parts = [self.rows[name].astype(object).fillna("").astype(str) for name in self.time_columns]
        if len(parts) == 2:
            return parts[0].str.replace(r"[ T]00:00(:00)?$", "", regex=True) + " " + parts[1]
        parts = [part.str.removesuffix(".0").str.zfill(2) for part in parts]
        date = parts[0].str.cat(parts[1:3], sep="-")
        if len(parts) == 3:
            return date
        time = parts[3].str.cat(parts[4:], sep=":") if parts[4:] else parts[3]
        return date + " " + time.where(time.str.contains(":"), time + ":00")

    def _elapsed(self) -> Stamps:
        assert self.source.elapsed
        since, unit = self.source.elapsed.since, self.source.elapsed.unit
        ms = read_numbers(self.rows[self.time_columns[0]], self.table.decimal) * unit.total_seconds() * 1e3
        ms[np.abs(ms) > LONGEST_ELAPSED_MS] = np.nan
        offsets = np.round(ms).astype("timedelta64[ms]")
        if since.is_date and unit == pd.Timedelta(days=1):
            whole = bool((np.nan_to_num(ms) % 86_400_000 == 0).all())
            return Stamps(since.first("UTC") + offsets, np.zeros(len(ms), bool), whole)
        zone = "UTC" if since.first("UTC") == EPOCH else self.source.timezone or self.site_zone
        return Stamps(since.first(zone) + offsets, np.ones(len(ms), bool))

    def _not_a_time(self, text: str) -> str:
        if not text.strip():
            return "this row has a reading but no time."
        if _is_number(text.replace(",", ".")) and not self.source.elapsed:
            return (
                f"the time {text.strip()!r} is a number. Say what it counts, as in "
                'elapsed = { since = "1970-01-01", unit = "s" } for Unix time, or '
                'elapsed = { since = "1899-12-30", unit = "D" } for the serial dates of a spreadsheet.'
            )
        return (
            f"{text.strip()!r} is not a time. Correct it (2024-03-31 14:00 always reads), or check that the "
            "file keeps to one order of day and month, and that date_order, if given, is that order."
        )


def _is_number(code: float | str) -> bool:
    try:
        return bool(np.isfinite(float(code)))
    except ValueError:
        return False
