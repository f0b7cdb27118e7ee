"""What a file reader is given and what it returns. It knows a format, and nothing of grids or events."""

from __future__ import annotations

import io
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import IO, Self

import numpy as np
import pandas as pd

from slopeplug.errors import SiteError
from slopeplug.site.parsing.cells import BLANKS, is_data, read_numbers
from slopeplug.site.parsing.splitting import UNDECODED, Splitter, split_line
from slopeplug.site.sources import Source

HEAD_CHARACTERS = 2**17
MOST_HEAD_CHARACTERS = 2**22
FEWEST_HEAD_LINES = 5
SAMPLE_LINES = 300
Location = tuple[float, float, float]
SEPARATORS = ("\t", ";", "|", ",", None)
FAR_MORE = 1.6


@dataclass(frozen=True, eq=False)
class Table:
    """A file's rows, under headings such as a plain table would have, and what the file says of itself."""

    rows: pd.DataFrame
    """`time`, then for instance `north (m)`, `east (m)`, `up (m)`; or `latitude`, `longitude`, `elevation`;
    or any covariates. Times are text or datetimes; a date as text is a daily value. Messages call the index
    the line number. A table of points has a row a point instead: any name, place and figures of quality, and then a
    column an epoch, such as `20200103 (mm)`."""
    timezone: str | None = None
    """Of times that carry none: a zone's name, an offset such as "UTC+09:00", or "GPS"."""
    station: str | None = None
    location: Location | Mapping[str, Location] | None = None
    """The latitude, longitude and elevation in metres of the station, or of each by name, if the rows lack them."""
    totals: tuple[str, ...] = ()
    """The columns that are amounts per interval."""
    decimal: str | None = None
    """The decimal mark of numbers that are still text."""
    keep: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The values of a quality column that mark a usable row, unless the source's `keep` names that column."""
    notes: tuple[str, ...] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    """Headings by axis, as the site file's key of this name gives them. This and the next three yield to those keys."""
    stations: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    repeats: str | None = None
    date_order: str | None = None
    """Used only while the dates fit more than one order."""
    codes: tuple[float, ...] = ()
    """The format's own codes for no reading. Like -9999, each is a gap unless it continues the readings before it."""
    midnights_are_dates: bool = False
    """Whether a midnight without a zone is a date, unless the table has other times of day around it."""
    dates: Collection[int] = ()
    """The lines whose times are dates, even though other times of day are around them."""
    height_datums: pd.Series | None = None
    """By line, the name of what the heights are measured from. The step at a change of it is taken out."""
    total_station: tuple[float, float] | None = None
    """The easting and northing in metres of the instrument that shot the rows."""
    poor_points: int = 0
    """How many points the reader left out for their quality."""


@dataclass(frozen=True, eq=False)
class DataFile:
    """One file, or one sheet of a workbook, with its entry in the site file."""

    path: Path
    """For a file in an archive, the archive's path followed by its own name."""
    source: Source
    """The keys of its entry in the site file."""
    sheet: str | None = None
    """The name of the sheet, in a workbook."""
    text: str | None = None
    """What stands in for the file's own text: a part of the file."""
    content: bytes | None = field(default=None, repr=False)
    """What stands in for the bytes at `path`: a file in an archive."""
    lines_before: int = 0
    """In a `part`, how many of the file's lines precede it."""
    damage: dict[int, str] = field(default_factory=dict)
    """What is wrong with each line that `rows` or `numbers` could not read. The load reports these."""

    def __str__(self) -> str:
        return f"{self.path}" if self.sheet is None else f"{self.path}, sheet {self.sheet!r}"

    def error(self, message: str, line: int | None = None) -> SiteError:
        """An error that names the file, for a reader to raise.

        Parameters
        ----------
        message
            What is wrong, and the mend.
        line
            The line number, if one line is at fault.
        """
        return SiteError(f"{self}{'' if line is None else f', line {line}'}: {message}")

    def open(self, errors: str = "strict") -> IO[str]:
        """The file as text, in its source's encoding.

        Parameters
        ----------
        errors
            As in Python's own `open`.
        """
        if self.text is not None:
            return io.StringIO(self.text)
        if self.content is not None:
            return io.TextIOWrapper(io.BytesIO(self.content), self.source.encoding, errors)
        return self.path.open(encoding=self.source.encoding, errors=errors)

    def read_bytes(self) -> bytes:
        """The whole file, also if it lies in an archive."""
        return self.path.read_bytes() if self.content is None else self.content

    def written_in(self, encoding: str) -> Self:
        """The file in its format's own encoding, if it is not UTF-8 and its source names no other.

        Parameters
        ----------
        encoding
            Such as "cp1252".
        """
        if "encoding" in self.source.model_fields_set or not any(UNDECODED in line for line in self.head):
            return self
        return replace(self, source=self.source.model_copy(update={"encoding": encoding}))

    def find(self, pattern: str) -> dict[int, str]:
        """The lines of the whole file that hold a match, by their position from 0.

        Parameters
        ----------
        pattern
            A regular expression.
        """
        content, found, position, start = self._utf8(), {}, 0, 0
        for match in re.finditer(pattern.encode(), content, re.MULTILINE):
            position += content.count(b"\n", start, start := content.rfind(b"\n", 0, match.start()) + 1)
            end = content.find(b"\n", start)
            found[position] = content[start : None if end < 0 else end].decode()
        return found

    def part(self, start: int, stop: int | None = None, without: Collection[int] = ()) -> Self:
        """Some of the lines as a file of their own. They keep their line numbers.

        Parameters
        ----------
        start, stop
            Their positions from 0, as in a slice.
        without
            The positions of lines to leave blank.
        """
        if not start and stop is None and not without:
            return self
        content = self._utf8()
        starts = np.concatenate([[0], np.flatnonzero(np.frombuffer(content, np.uint8) == ord("\n")) + 1])
        text = content[starts[start] : None if stop is None else starts[stop]].decode()
        if without:
            text = "\n".join("" if at in without else line for at, line in enumerate(text.split("\n"), start))
        return replace(self, text=text, lines_before=self.lines_before + start)

    @property
    def blanks(self) -> list[str]:
        """The words that mean no reading."""
        return [*BLANKS, *(code for code in self.source.missing if isinstance(code, str))]

    @cached_property
    def head(self) -> list[str]:
        """The first lines: enough for any header."""
        with self.open("replace") as text:
            head = text.read(HEAD_CHARACTERS)
            while head.count("\n") < FEWEST_HEAD_LINES and len(head) < MOST_HEAD_CHARACTERS:
                head += (more := text.read(len(head)))
                if not more:
                    break
            lines = head.split("\n")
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
                cells = [split_line(line, separator) for line in lines]
                if (score := sum(map(is_data, cells))) > to_beat:
                    to_beat, best = FAR_MORE * score, (separator, cells)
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
        """The lines split into columns, indexed by line number.

        Blank lines are left out. A line that cannot be split loses its numbers, and is listed in `damage`.

        Parameters
        ----------
        names
            The headings to give the columns.
        skip
            How many lines precede the first row.
        separator
            What sets the cells apart; by default runs of spaces.
        text
            The columns that stay as written.
        decimal
            The decimal mark.
        comment
            What starts a line that is left out.
        """
        splitter = Splitter(
            width=len(names),
            separator=separator,
            text=[at for at, name in enumerate(names) if name in text],
            decimal=decimal,
            blanks=self.blanks,
            encoding=self.source.encoding,
            damage=self.damage,
        )
        *skipped, body = self._utf8().split(b"\n", skip)
        rows = splitter.split(body if len(skipped) == skip else b"", self.lines_before + skip + 1, comment)
        return rows.set_axis(list(names), axis="columns")

    def numbers(self, column: pd.Series, decimal: str | None = ".") -> np.ndarray:
        """A column as floats, for a reader that has arithmetic to do. A bad cell is listed in `damage`.

        Parameters
        ----------
        column
            One column of `rows`.
        decimal
            The decimal mark; None to tell it from the cells.
        """
        numbers = read_numbers(column, decimal)
        for row in numbers.unread:
            self.damage.setdefault(column.index[row], numbers.reason(row))
        return numbers.values

    def _utf8(self) -> bytes:
        """The whole text as UTF-8, with Unix line ends."""
        content = self.read_bytes() if self.text is None else self.text.encode()
        if self.text is None and not (self.source.encoding == "utf-8-sig" and content.isascii()):
            content = content.decode(self.source.encoding, "replace").encode()
        if b"\r" in content:
            content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        return content


class Reader(ABC):
    """A file format. Offer a subclass through the `register_readers` hook."""

    @abstractmethod
    def recognises(self, file: DataFile) -> bool:
        """Whether a file is surely of this format.

        Parameters
        ----------
        file
            Judge it by its `head` or `path`, since every file is offered to every reader.
        """

    @abstractmethod
    def read(self, file: DataFile) -> Table:
        """The file's rows, and what it says of itself.

        Parameters
        ----------
        file
            Raise `file.error(...)` if it cannot be read at all.
        """
