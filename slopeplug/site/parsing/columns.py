"""A table's columns: which one a name means, and which hold the time, the station and numbers."""

from __future__ import annotations

import difflib
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import islice

import pandas as pd

from slopeplug.errors import SiteError
from slopeplug.site.parsing.cells import holds_numbers
from slopeplug.site.parsing.headings import LABELS, folded, role, split_unit, without_brackets
from slopeplug.site.parsing.reader import DataFile, Table
from slopeplug.site.parsing.stamps import DATE_LIKE
from slopeplug.spelling import listed

DAY_OF_YEAR = ("doy", "dayofyear", "yday", "yearday", "julianday", "jday", "julian", "dayno")
SERIAL_DATE = re.compile(r"[345]\d{4}(\.\d+)?")
VAGUE_LABELS = ("site", "name", "id")


class TableColumns:
    """The columns of one table, found by name or by role."""

    def __init__(self, file: DataFile, table: Table) -> None:
        self.file, self.table, self.source = file, table, file.source
        self.rows = table.rows
        self.headings = [str(name) for name in self.rows.columns]
        self._counts = Counter(self.headings)

    def column(self, name: str) -> str:
        """The heading that the site file means by `name`: in any letter case, with or without its unit."""
        if self._counts[name] == 1:
            return name
        for same in (
            [heading for heading in self.headings if folded(heading) == folded(name)],
            [heading for heading in self.headings if folded(split_unit(heading)[0]) == folded(name)],
        ):
            if len(same) > 1:
                raise self.repeated_heading(name)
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
                found = [name for name in found if folded(name) != "id" or self._repeats_itself(name)]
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
        """Each heading with its role. "Datum" is a date only if it holds dates, and an axis must hold numbers."""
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
        """The headings that together give a row's time, largest part first."""
        if self.source.time:
            return [self.column(name) for name in self.source.time]
        date, time = self.with_role("date"), self.with_role("time")
        if parts := self._year_and_parts(date, time):
            return parts
        if date and time and not self._holds_dates(time):
            return [date, time]
        found = [time or date] if time or date else [name for name in self.headings if self._holds_dates(name)]
        if not found and sum(map(bool, map(SERIAL_DATE.fullmatch, self.headings))) > 1:
            raise self.file.error("its headings seem to be a spreadsheet's serial dates. Format them as dates.")
        if len(found) != 1:
            raise self.file.error(
                f'which column is the time? Give this source time = "HEADING". It has {self.listing()}.'
            )
        column = self.column(str(found[0]))
        if any(":" in cell for cell in self._sample(column)):
            return [column]
        return [column, *islice(filter(self._holds_clock, self.headings), 1)]

    def _year_and_parts(self, date: str | None, time: str | None) -> list[str]:
        """A `year` column and the smaller parts beside it; none if the `date` or `time` column has whole dates."""
        by_name = {folded(without_brackets(heading)): heading for heading in self.headings}
        if "year" not in by_name or (time and self._holds_dates(time)):
            return []
        clock = [by_name[part] for part in ("time", "hhmm", "hour", "minute", "second") if part in by_name]
        if {"month", "day"} <= by_name.keys():
            return [by_name["year"], by_name["month"], by_name["day"], *clock]
        day = next((by_name[name] for name in (*DAY_OF_YEAR, "day") if name in by_name), None)
        if day and not (date and self._holds_dates(date)):
            return [by_name["year"], day, *clock]
        if date or time or any(map(self._holds_dates, self.headings)):
            return []
        return [by_name[part] for part in ("year", "month") if part in by_name]

    @cached_property
    def value_columns(self) -> list[str]:
        """The columns of numbers, other than those that label a row."""
        return [name for name in self._unlabelled if holds_numbers(self.rows[name], self._blanks)]

    @property
    def word_columns(self) -> list[str]:
        numeric = set(self.value_columns)
        return [name for name in self._unlabelled if name not in numeric]

    @cached_property
    def _unlabelled(self) -> list[str]:
        labels = {*self.time_columns, *map(self.column, self.source.keep)}
        labels |= {heading for heading, given in self.roles if given in LABELS}
        labels |= {self.column(self.source.station_column)} if self.source.station_column else set()
        repeated = set(self.repeated)
        return [name for name in self.headings if name not in labels and name not in repeated]

    @cached_property
    def repeated(self) -> list[str]:
        """The headings that several columns have. Those columns are never read."""
        return [name for name, count in self._counts.items() if count > 1]

    def repeated_heading(self, name: str) -> SiteError:
        return self.file.error(f"several columns are named {name!r}. Give each its own heading.")

    @property
    def _blanks(self) -> list[str]:
        return [code for code in self.source.missing if isinstance(code, str)]

    def _repeats_itself(self, heading: str) -> bool:
        return not self.table.rows.iloc[:, self.headings.index(heading)].is_unique

    def _sample(self, heading: str) -> list[str]:
        cells = self.table.rows.iloc[:50, self.headings.index(heading)]
        texts = cells.astype(str) if cells.dtype.kind == "M" else cells  # which leaves out a midnight that all share
        return [str(cell) for cell in texts.tolist() if not pd.isna(cell)]

    def _holds_dates(self, heading: str) -> bool:
        sample = self._sample(heading)
        return 2 * sum(bool(DATE_LIKE.search(cell)) for cell in sample) > len(sample)

    def _holds_clock(self, heading: str) -> bool:
        sample = self._sample(heading)
        return 2 * sum(bool(re.match(r"\d\d?:\d\d", cell)) for cell in sample) > len(sample)
