"""What a file reader is given and what it returns. It knows a format, and nothing of grids or events."""

from __future__ import annotations

import csv
import io
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from slopeplug.errors import SiteError
from slopeplug.site.parsing.cells import BLANKS, is_data, read_numbers
from slopeplug.site.parsing.clock import CellError
from slopeplug.site.settings import Source

HEAD_CHARACTERS = 2**17
SAMPLE_LINES = 300
SEPARATORS = ("\t", ";", "|", ",", None)


@dataclass(frozen=True, eq=False)
class Table:
    """A file's rows, under headings such as a plain table would have, and what the file says of itself."""

    rows: pd.DataFrame
    """`time`, then for instance `north (m)`, `east (m)`, `up (m)`; or `latitude`, `longitude`, `elevation`;
    or any covariates. Times are text or datetimes; a date as text is a daily value. Messages call the index
    the line number."""
    timezone: str | None = None
    """Of times that carry none: a zone's name, an offset such as "UTC+09:00", or "GPS"."""
    station: str | None = None
    location: tuple[float, float, float] | None = None
    """The station's latitude, longitude and elevation in metres, if the rows are not positions."""
    totals: tuple[str, ...] = ()
    """The columns that are amounts per interval."""
    decimal: str | None = None
    """The decimal mark of numbers that are still text."""
    keep: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The values of a quality column that mark a usable row, unless the source's `keep` names that column."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class DataFile:
    """One file, or one sheet of a workbook, with its entry in the site file."""

    path: Path
    source: Source
    sheet: str | None = None
    text: str | None = None
    """What stands in for the file's own text: a sheet as CSV, or a part of the file."""
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.path}" if self.sheet is None else f"{self.path}, sheet {self.sheet!r}"

    def error(self, message: str, line: int | None = None) -> SiteError:
        return SiteError(f"{self}{'' if line is None else f', line {line}'}: {message}")

    def open(self) -> IO[str]:
        if self.text is not None:
            return io.StringIO(self.text)
        return self.path.open(encoding=self.source.encoding)

    @cached_property
    def head(self) -> list[str]:
        """The first lines: enough for any header."""
        with self.open() as text:
            lines = text.read(HEAD_CHARACTERS).split("\n")
            return lines[:-1] if text.read(1) else lines

    @property
    def separator(self) -> str | None:
        """What sets the cells apart; None for runs of spaces."""
        return self._sample[0]

    @property
    def cells(self) -> list[list[str]]:
        """The first lines, split into cells."""
        return self._sample[1]

    @cached_property
    def _sample(self) -> tuple[str | None, list[list[str]]]:
        """A separator gives way to a later one only if that sets numbers apart on far more lines."""
        lines = self.head[:SAMPLE_LINES]
        best: tuple[str | None, list[list[str]]] = (None, [])
        to_beat = -1.0
        for separator in SEPARATORS if self.sheet is None else (",",):
            if to_beat < len(lines) and (separator is None or any(separator in line for line in lines)):
                cells = [_split(line, separator) for line in lines]
                if (score := sum(map(is_data, cells))) > to_beat:
                    to_beat, best = 1.6 * score, (separator, cells)
        return best

    def rows(
        self,
        names: Sequence[str],
        *,
        skip: int = 0,
        separator: str | None = None,
        text: Collection[str] = (),
        decimal: str = ".",
        comment: str | None = None,
    ) -> pd.DataFrame:
        """The lines after the first `skip`, by line number, split at `separator` or else at spaces.

        The columns in `text` stay as written. Blank lines, and lines that start with `comment`, are left out.
        """
        spare = len(names)
        as_text = [at for at, name in enumerate(names) if name in text]
        blanks = [*BLANKS, *(code for code in self.source.missing if isinstance(code, str))]
        with self.open() as stream:
            for _ in range(skip):
                stream.readline()
            try:
                rows = pd.read_csv(
                    _Uncommented(stream, comment) if comment else stream,
                    sep=separator or r"\s+",
                    names=range(spare + 1),
                    dtype=dict.fromkeys(as_text, object),
                    na_values={at: [""] if at in as_text or not separator else blanks for at in range(spare + 1)},
                    keep_default_na=False,
                    skip_blank_lines=False,
                    skipinitialspace=True,
                    decimal=decimal,
                    low_memory=False,
                )
            except pd.errors.ParserError as error:
                raise self._malformed(str(error), skip, spare) from None
        if not isinstance(rows.index, pd.RangeIndex):
            raise self._too_many(skip + 1, spare)
        rows.index += skip + 1
        if (extra := rows.pop(spare).notna()).any():
            raise self._too_many(extra.idxmax(), spare)
        rows = rows.dropna(how="all")
        short = rows[spare - 1].isna()
        if len(rows) and short.iloc[-1] and self._cut_short(separator, spare):
            self.notes.append("its last line stops short, as if still being written, and was left out.")
            rows, short = rows.iloc[:-1], short.iloc[:-1]
        if separator is None and short.any():
            raise self.error(f"it has fewer than the {spare} values that the header names.", short.idxmax())
        return rows.set_axis(list(names), axis="columns")

    def numbers(self, column: pd.Series) -> np.ndarray:
        """A column of `rows` as floats, for a reader that has arithmetic to do."""
        try:
            return read_numbers(column, ".")
        except CellError as fault:
            raise self.error(str(fault), column.index[fault.row]) from None

    def _cut_short(self, separator: str | None, width: int) -> bool:
        """Whether the file stops in the middle of a row, as it does while a logger is writing."""
        if self.text is not None:
            return False
        with self.path.open("rb") as stream:
            stream.seek(max(0, self.path.stat().st_size - HEAD_CHARACTERS))
            last = stream.read().replace(b"\r", b"\n").rpartition(b"\n")[2].strip(b"\0")
        return bool(last.strip()) and len(last.split(separator.encode() if separator else None)) < width

    def _too_many(self, line: int, width: int) -> SiteError:
        return self.error(
            f"it has more than the {width} values that the header names. A decimal comma, or a separator "
            "inside a name, needs quotes around its cell.",
            line,
        )

    def _malformed(self, reason: str, skip: int, width: int) -> SiteError:
        _, found, rest = reason.partition(" fields in line ")
        if found:
            return self._too_many(skip + int(rest.partition(",")[0]), width)
        return self.error(f"it cannot be split into cells; look for a quote that is never closed. ({reason})")


def _split(line: str, separator: str | None) -> list[str]:
    line = line if separator else line.replace("\t", " ").strip()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator or " ", skipinitialspace=True))]


class _Uncommented(io.TextIOBase):
    """A text stream with its comment lines emptied, so that the others keep their numbers."""

    def __init__(self, stream: IO[str], mark: str) -> None:
        self.stream, self.mark = stream, mark

    def read(self, size: int | None = -1) -> str:
        lines = self.stream.read(size or -1) + self.stream.readline()
        return re.sub(rf"(?m)^{re.escape(self.mark)}.*", "", lines) if self.mark in lines else lines


class Reader(ABC):
    """A file format. Offer a subclass through the `register_readers` hook."""

    @abstractmethod
    def recognises(self, file: DataFile) -> bool:
        """Whether the file is surely of this format, judged by `file.head` or `file.path`."""

    @abstractmethod
    def read(self, file: DataFile) -> Table:
        """Read it, or raise `file.error(...)`."""
