"""A table's rows, placed in time, with its columns read as numbers. A bad cell or row is logged and left out."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from slopeplug.site.faults import ALWAYS, LoadLog
from slopeplug.site.parsing import clock
from slopeplug.site.parsing.cells import LARGEST_READING, MISSING_CODES, NUMBER_LIKE, equal_any, read_numbers
from slopeplug.site.parsing.columns import TableColumns
from slopeplug.site.parsing.headings import folded, role, stated_zone, tidy
from slopeplug.site.parsing.reader import DataFile, Table
from slopeplug.site.parsing.row_times import given_by_date, not_a_time, table_stamps
from slopeplug.site.parsing.splitting import UNFINISHED
from slopeplug.site.parsing.strays import eras, find_strays
from slopeplug.site.sources import DisplacementSource

PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
MOST_CODES_SHOWN = 10
STRAY = "{} is far from the times around it. Correct the year, or the logger's clock."
CHANGED_HEADINGS = "the headings change here. Save each part as a file of its own."


@dataclass
class Owners:
    """Whose readings a table of displacement holds, so that a fault can name the stations that lose by it."""

    by_heading: dict[str, str] = field(default_factory=dict)
    by_row: bool = False
    """Whether a column names each row's station."""
    by_line: pd.Series | None = None
    """In a table of points, the name of each line's."""

    def of(self, heading: str | None, labels: np.ndarray) -> list[str]:
        if self.by_row or self.by_line is not None:
            return list(pd.unique(labels))
        return [self.by_heading[heading]] if heading in self.by_heading else [*dict.fromkeys(self.by_heading.values())]


class TableRecords(TableColumns):
    """One table on its way into a site. `rows` narrows as rows are left out, and `times` and `known` with it.

    `times` are in UTC, or the midnight of a date. `known` is the same, or the end of that date.
    """

    def __init__(self, file: DataFile, table: Table, format: str, site_zone: str, log: LoadLog) -> None:
        super().__init__(file, table)
        self.format, self.log, self.owners = format, log, Owners()
        self.zone = self.source.timezone or site_zone
        self.span: tuple[np.datetime64, np.datetime64] | None = None
        """Faults in rows outside these times do not count."""
        self.first_known: np.datetime64 | None = None
        """Of all its rows that have a sound time, even those after the as-of time."""
        for note in table.notes:
            self.note(note)
        for name, allowed in self.source.keep.items():
            self.rows = self.rows[self._among(name, allowed) | self.rows.index.isin(file.damage)]
        self.times = self.known = np.full(len(self.rows), ALWAYS)

    @property
    def lines(self) -> np.ndarray:
        return self.rows.index.to_numpy()

    @property
    def repeats(self) -> str:
        given = "repeats" in self.source.model_fields_set
        return self.source.repeats if given else self.table.repeats or self.source.repeats

    def note(self, message: str) -> None:
        self.log.notes.append(f"{self.file.path.name}: {message}")

    def note_rows(self, rows: np.ndarray, message: Callable[[np.ndarray], str]) -> None:
        """Note something of the rows at these positions. `message` is given a mask of those known in time."""
        name, notes = self.file.path.name, self.log.notes
        self.log.defer(self.known[rows], lambda counted: notes.append(f"{name}: {message(counted)}"))

    def flag(self, rows: np.ndarray, reason: Callable[[int], str], heading: str | None = None) -> None:
        """Log one fault for the rows at these positions, with the `reason` for the earliest."""
        if self.span:
            times = self.times[rows]
            rows = rows[np.isnat(times) | ((self.span[0] <= times) & (times <= self.span[1]))]
        if not len(rows):
            return
        known, log, owners = self.known[rows], self.log, self.owners
        first = int(rows[known.argmin()])
        message = str(self.file.error(reason(first), self.rows.index[first]))
        labels = self._station_names(rows)

        def report(counted: np.ndarray) -> None:
            more = f" The same goes for {counted.sum() - 1:,} more of its rows." * bool(counted.sum() > 1)
            log.fault(message + more, owners.of(heading, labels[counted]), since=known.min())

        log.defer(known, report)

    def with_codes(self, heading: str, *, quietly: bool = False) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A column as floats, NaN where it is blank or no number; and two masks of its codes for no reading.

        The first marks those that are sure: the source's `missing`, and impossible sizes. The second marks the usual
        codes, which can be true readings too.
        """
        numbers = read_numbers(self.rows[heading], self.table.decimal, self._blanks)
        if not quietly:
            self.flag(numbers.unread, numbers.reason, heading)
        declared = [float(code) for code in self.source.missing if PLAIN_NUMBER.fullmatch(str(code))]
        usual, values = (*MISSING_CODES, *self.table.codes), numbers.values
        large = np.flatnonzero(np.abs(values) >= min(map(abs, [*usual, *declared])) / 2)
        sure, coded = np.zeros((2, len(values)), bool)
        sure[large] = equal_any(values[large], declared) | (np.abs(values[large]) > LARGEST_READING)
        coded[large] = equal_any(values[large], usual) & ~sure[large]
        return values, sure, coded

    def readings(self, heading: str, *, quietly: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """A column as floats with NaN in gaps, and a mask of the values that may yet be codes for no reading."""
        values, sure, coded = self.with_codes(heading, quietly=quietly)
        codes = values[rows := np.flatnonzero(sure | coded)]

        def counted_codes(counted: np.ndarray) -> str:
            spelt = ", ".join(f"{code:.10g}" for code in np.unique(codes[counted])[:MOST_CODES_SHOWN])
            return f"{counted.sum():,} cells of {heading!r} hold a code for no reading: {spelt}."

        if not quietly:
            self.note_rows(rows, counted_codes)
        values[sure] = np.nan
        return values, coded

    def numbers(self, heading: str, *, quietly: bool = False) -> np.ndarray:
        """A column that is no series as floats: NaN where it is blank, is no number, or holds any code."""
        values, coded = self.readings(heading, quietly=quietly)
        values[coded] = np.nan
        return values

    def labels(self, heading: str, rows: np.ndarray | slice = slice(None)) -> tuple[np.ndarray, list[str]]:
        """A column of names, as a code for each row and the names; a blank is the name ""."""
        codes, distinct = pd.factorize(self.rows[heading].iloc[rows], use_na_sentinel=False)
        merged, names = pd.factorize(np.array(["" if pd.isna(name) else tidy(name) for name in distinct], object))
        return merged[codes], list(names)

    def narrow(self, kept: np.ndarray) -> None:
        if not kept.all():
            self.rows, self.times, self.known = self.rows[kept], self.times[kept], self.known[kept]

    def drop_damaged(self) -> None:
        """Log and leave out the lines that the reader could not split."""
        damage, lines = self.file.damage, self.rows.index
        if not damage:
            return
        damaged = lines.isin(damage)
        unfinished = lines.isin([line for line, fault in damage.items() if fault == UNFINISHED])
        self.note_rows(np.flatnonzero(unfinished), lambda _: UNFINISHED)
        self.flag(np.flatnonzero(damaged & ~unfinished), lambda row: damage[lines[row]])
        self.narrow(~damaged)

    def place_in_time(
        self, until: np.datetime64 | None = None, *, midnights_are_dates: bool = False, month_ends: bool = False
    ) -> None:
        """Set `times` and `known`, and leave out the rows that have no sound time or one after `until`.

        With `month_ends`, a value given by month is dated on that month's last day, and otherwise on its first.
        """
        self._restore_damaged()
        stamps = table_stamps(self, self.zone)
        if month_ends and stamps.months:
            stamps = replace(stamps, times=(stamps.times.astype("M8[M]") + 1).astype("M8[us]") - clock.DAY)
        self.stamps = stamps
        stated = self.table.timezone or stated_zone(" ".join(self.time_columns))
        self.zone = clock.zone_name(stated) if stated else self.zone
        damaged, timeless = self._among_lines(self.file.damage), np.isnat(stamps.times)
        stray = self._strays(stamps.times, ~timeless & ~damaged)
        sound = ~(timeless | stray | damaged)
        dates = self._among_lines(self.table.dates) & ~timeless
        dated = dates | given_by_date(stamps, sound, midnights_are_dates or self.table.midnights_are_dates)
        guessed = self._to_utc(stamps.times, ~(stamps.zoned | dated | timeless | stray))
        self.known = self.times.copy() if dated.any() or not sound.all() else self.times
        if dated.any():
            self.known[dated] = clock.day_ends(stamps.times[dated], self.zone)
        if not sound.all():
            self._date_by_position(timeless | stray, sound)
            self.flag(np.flatnonzero(stray), lambda row: STRAY.format(pd.Timestamp(stamps.times[row])))
            sound &= ~self._flag_timeless(np.flatnonzero(timeless & ~damaged))
        for reason, rows in guessed.items():
            self._flag_stamps(np.flatnonzero(rows & sound), reason)
            sound &= ~rows
        self.narrow(sound | damaged)
        self.drop_damaged()
        self.first_known = self.known.min() if len(self.known) else None
        if until is not None:
            self.narrow(self.times <= until)
        for name, allowed in self.table.keep.items():
            if folded(name) not in map(folded, self.source.keep):
                self._keep_usable(name, allowed)

    def _keep_usable(self, name: str, allowed: Sequence[str]) -> None:
        usable = self._among(name, allowed)
        cause = f"rows were left out, as {name} is not {' or '.join(allowed)}. 'keep' sets that."
        self.note_rows(np.flatnonzero(~usable), lambda counted: f"{counted.sum():,} {cause}")
        self.narrow(usable)

    def _among(self, name: str, allowed: Sequence[str]) -> np.ndarray:
        cells, wanted = self.rows[self.column(name)], {folded(value) for value in allowed}
        kept = [cell for cell in cells.dropna().unique() if folded(str(cell).removesuffix(".0")) in wanted]
        return cells.isin(kept).to_numpy()

    def _among_lines(self, lines: Collection[int]) -> np.ndarray:
        return self.rows.index.isin(lines) if len(lines) else np.zeros(len(self.rows), bool)

    def _restore_damaged(self) -> None:
        """Give a blank row to each damaged line that has none, so that it is reported in its place."""
        if self.file.damage and len(lost := pd.Index(list(self.file.damage)).difference(self.rows.index)):
            self.rows = pd.concat([self.rows, self.rows.iloc[:0].reindex(lost)]).sort_index(kind="stable")

    def _station_names(self, rows: np.ndarray) -> np.ndarray:
        if self.owners.by_line is not None:
            return self.owners.by_line.loc[self.lines[rows]].to_numpy(object)
        if not (isinstance(self.source, DisplacementSource) and not self.source.stations and self.station_column):
            return np.full(len(rows), "", object)
        codes, names = self.labels(self.station_column, rows)
        return np.array(names, object)[codes]

    def _series(self) -> np.ndarray:
        """A number for each row's station."""
        named = [name for name, given in self.roles if given == "station" or name == self.source.station_column]
        return self.rows.groupby(named, dropna=False).ngroup().to_numpy() if named else np.zeros(len(self.rows), int)

    def _strays(self, times: np.ndarray, told: np.ndarray) -> np.ndarray:
        """Mark the rows with a reset clock or a mistyped year. A strict load leaves them to `without_void`."""
        stray = np.zeros(len(times), bool)
        if not self.log.strict and (starts := eras(times[told])) is not None:
            stray[told] = find_strays(times[told], starts, self._series()[told])
        return stray

    def _to_utc(self, wall: np.ndarray, local: np.ndarray) -> dict[str, np.ndarray]:
        """Set `times`, and return for each reason a mask of the rows whose time is only a guess."""
        self.times = wall.astype("datetime64[us]")
        if self.zone == "UTC" or not local.any():
            return {}
        rows = self.rows if local.all() else self.rows[local]
        self.times[local], guessed = clock.to_utc(wall[local], self.zone, rows, self._series()[local])
        masks = {reason: local.copy() for reason in guessed}
        for reason, mask in masks.items():
            mask[local] = guessed[reason]
        return masks

    def _date_by_position(self, untold: np.ndarray, sound: np.ndarray) -> None:
        """In a file that is in order, a row without a sound time was written after the row before it."""
        known = self.known[sound]
        before = np.append(ALWAYS, known)[sound.cumsum()[untold]]
        self.known[untold] = before if (known[1:] >= known[:-1]).all() else ALWAYS

    def _flag_stamps(self, rows: np.ndarray, reason: str) -> None:
        self.flag(rows, lambda row: f"{pd.Timestamp(self.stamps.times[row])} {reason}")

    def _flag_timeless(self, rows: np.ndarray) -> np.ndarray:
        """Log the rows that hold a number and no time; a footer holds neither. Mask any under other headings."""
        unread, under_others = {}, np.zeros(len(self.rows), bool)
        for row, cells in zip(rows, self.rows.iloc[rows].to_numpy(object), strict=True):
            texts = dict(zip(self.headings, ("" if pd.isna(cell) else str(cell) for cell in cells), strict=True))
            if role(texts[self.time_columns[0]]) in ("time", "date"):
                same = all(folded(name).startswith(folded(text)) for name, text in texts.items() if text.strip())
                if same == under_others[row]:
                    under_others[row:] = not same
            others = (text for name, text in texts.items() if name not in self.time_columns and text != name)
            if not under_others[row] and any(map(NUMBER_LIKE.fullmatch, others)):
                unread[row] = " ".join(texts[name] for name in self.time_columns)
        self.flag(np.array(list(unread), int), lambda row: not_a_time(unread[row], self.source))
        self.flag(np.flatnonzero(under_others), lambda _: CHANGED_HEADINGS)
        return under_others
