"""Splitting lines of text into columns. A damaged line costs only itself."""

from __future__ import annotations

import csv
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc
from pyarrow import csv as arrow_csv

from slopeplug.site.parsing.cells import NUMBER_LIKE, is_data
from slopeplug.site.parsing.stamps import DATE_LIKE
from slopeplug.site.parsing.unfinished import TAIL_BYTES, is_cut

UNDECODED = "\ufffd"
LONG_TABLE_ROWS = 10_000
BLOCK_BYTES = 2**22
MOST_LINES_IN_A_CELL = 50
UNFINISHED = "its last line stops short, as if still being written, and was left out."
TOO_MANY = (
    "it has more than the {width} values that the header names. A decimal comma, or a separator inside a name, "
    "needs quotes around its cell."
)


def not_text(encoding: str) -> str:
    """The message for bytes that are not text in a source's encoding."""
    return (
        f"it is not text in {encoding.removesuffix('-sig')}. Save it as CSV UTF-8, or give its encoding, such as "
        'encoding = "cp1252", "utf-16" or "gb18030".'
    )


def split_line(line: str, separator: str | None) -> list[str]:
    """One line's cells, split at `separator` or else at runs of spaces."""
    line = line if separator else line.replace("\t", " ").strip()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator or " ", skipinitialspace=True))]


def comment_pattern(mark: str) -> str:
    """What starts a comment. A spreadsheet's error in the first cell, such as #REF! or ####, does not."""
    return rf"{re.escape(mark)}(?![A-Z/0]+[!?]|N/A|#+[,;\t]\W?\w)"


@dataclass
class Splitter:
    """Splits one file's lines. `damage` gains a message for each line whose numbers were left out."""

    width: int
    separator: str | None
    text: Collection[int]
    """The columns that stay as written."""
    decimal: str
    blanks: Sequence[str]
    encoding: str
    damage: dict[int, str]

    def split(self, content: bytes, first_line: int, comment: str | None) -> pd.DataFrame:
        """Columns in order and rows by line number, from UTF-8 with Unix line ends. Blank lines are left out."""
        if comment and comment.encode() in content:
            content = re.sub(f"(?m)^{comment_pattern(comment)}.*".encode(), b"", content)
        content = self._finished(content if self.separator else _single_spaced(content), first_line)
        columns = self.width + content[: content.find(b"\n")].endswith(self._delimiter.encode())
        table = self._whole(content, columns)
        if table is None:
            content = self._mended(content, first_line, trust_quotes=True)
            table = self._whole(content, self.width)
        if table is None:
            table = self._parsed(self._mended(content, first_line, trust_quotes=False), self.width)
        rows = table.select(range(self.width)).to_pandas(use_threads=False, split_blocks=len(table) > LONG_TABLE_ROWS)
        rows.index += first_line
        return rows.dropna(how="all") if all(column.null_count for column in table.columns) else rows

    @property
    def _delimiter(self) -> str:
        return self.separator or " "

    def _whole(self, content: bytes, columns: int) -> pa.Table | None:
        """The table, if every line is sound as it stands. A column beyond the header's must be empty."""
        quoted = b'"' in content
        if b"\0" in content or (b"\xef" in content and UNDECODED.encode() in content):
            return None
        if quoted and self.separator and f'{self.separator} "'.encode() in content:
            return None
        try:
            table = self._parsed(content, columns)
        except pa.ArrowInvalid:
            return None
        overfull = any(column.null_count < len(table) for column in table.columns[self.width :])
        return None if overfull or (quoted and len(table) != content.count(b"\n")) else table

    def _parsed(self, content: bytes, columns: int) -> pa.Table:
        def read(types: dict[str, pa.DataType]) -> pa.Table:
            return arrow_csv.read_csv(
                pa.py_buffer(content or b"\n"),
                arrow_csv.ReadOptions(use_threads=False, block_size=BLOCK_BYTES, column_names=names),
                arrow_csv.ParseOptions(delimiter=self._delimiter, ignore_empty_lines=False),
                arrow_csv.ConvertOptions(
                    column_types=types,
                    null_values=self.blanks,
                    true_values=[],
                    false_values=[],
                    decimal_point=self.decimal,
                ),
            )

        names = [str(at) for at in range(columns)]
        types = {names[at]: pa.string() for at in self.text}
        table = read(types)
        if times := [field.name for field in table.schema if pa.types.is_temporal(field.type)]:
            table = read(types | dict.fromkeys(times, pa.string()))
        return pa.table([self._with_gaps(at, column) for at, column in enumerate(table.columns)], names)

    def _with_gaps(self, at: int, column: pa.ChunkedArray) -> pa.ChunkedArray:
        if not pa.types.is_string(column.type):
            return column.cast(pa.float64()) if pa.types.is_null(column.type) else column
        cells = pc.ascii_ltrim(column, " ")
        gaps = pc.equal(cells, "") if at in self.text else pc.is_in(cells, pa.array(self.blanks))
        return pc.if_else(gaps, None, cells) if pc.any(gaps).as_py() else cells

    def _finished(self, content: bytes, first_line: int) -> bytes:
        """The content with a line end, and without the numbers of a last line that is still being written."""
        if content.endswith(b"\n"):
            return content
        content = content.rstrip(b"\0")
        start = content.rfind(b"\n") + 1
        last = content[start:].decode()
        tail = content[max(0, start - TAIL_BYTES) : start].decode(errors="replace").split("\n")[start > TAIL_BYTES :]
        cells = self._cells(last)
        earlier = [row for line in tail if len(row := split_line(line, self.separator)) >= self.width]
        if not last.strip() or not (
            len(cells) < self.width
            or cells[-1].endswith("\n")
            or (len(cells) == self.width and is_cut([cell.strip() for cell in cells], earlier, self.text))
        ):
            return content + b"\n"
        self.damage[first_line + content.count(b"\n")] = UNFINISHED
        return content[:start] + self._line(_labels(cells[:-1])).encode() + b"\n"

    def _mended(self, content: bytes, first_line: int, *, trust_quotes: bool) -> bytes:
        """Every line with the header's number of cells. A damaged one keeps only its time and names.

        With `trust_quotes`, a line with paired quotes and the right count of separators is not split to make sure.
        """
        codes = np.frombuffer(content, np.uint8)
        ends = np.flatnonzero(codes == ord("\n"))
        separators, quotes = (
            np.diff(np.flatnonzero(codes == ord(mark)).searchsorted(ends), prepend=0) for mark in (self._delimiter, '"')
        )
        suspect = (separators != self.width - 1) | ((quotes % 2 if trust_quotes else quotes) > 0)
        for garbage in filter(content.__contains__, (b"\0", UNDECODED.encode())):
            suspect[ends.searchsorted([found.start() for found in re.finditer(garbage, content)])] = True
        lines = content.decode().split("\n")
        for at in map(int, np.flatnonzero(suspect)):
            if not (line := lines[at]):
                continue
            cells = self._cells(line)
            if cells[-1].endswith("\n"):
                cells = self._continued(lines, at) or cells
            if fault := self._fault(line, cells):
                self.damage.setdefault(first_line + at, fault)
            lines[at] = self._line(_labels(cells) if fault else cells)
        return "\n".join(lines).encode()

    def _continued(self, lines: list[str], at: int) -> list[str] | None:
        """The cells of a row whose quoted cell runs over several lines; those lines are emptied."""
        full = len(self._cells(lines[at])) >= self.width
        for end in range(at + 1, min(at + MOST_LINES_IN_A_CELL, len(lines))):
            own = split_line(lines[end], self.separator)
            if len(own) >= self.width and is_data(own) and (full or lines[end].count('"') % 2 == 0):
                break
            if not (cells := self._cells(" ".join(lines[at : end + 1])))[-1].endswith("\n"):
                lines[at + 1 : end + 1] = [""] * (end - at)
                return cells
        return None

    def _fault(self, line: str, cells: list[str]) -> str | None:
        if UNDECODED in line or "\0" in line:
            return not_text(self.encoding)
        if cells[-1].endswith("\n"):
            return "it cannot be split into cells: a quote is never closed."
        if any(cell.strip() not in self.blanks for cell in cells[self.width :]):
            return TOO_MANY.format(width=self.width)
        if self.separator is None and len(cells) < self.width:
            return f"it has fewer than the {self.width} values that the header names."
        return None

    def _cells(self, line: str) -> list[str]:
        """A cell whose quote is not closed ends in a line break."""
        if '"' not in line:
            return line.split(self._delimiter)
        return next(csv.reader([line + "\n"], delimiter=self._delimiter, skipinitialspace=True))

    def _line(self, cells: list[str]) -> str:
        quoted = ('"' + c.replace('"', '""') + '"' if '"' in c or self._delimiter in c else c for c in cells)
        return self._delimiter.join([*quoted, *[""] * self.width][: self.width])


def _labels(cells: list[str]) -> list[str]:
    """The cells of a damaged line that may tell its time and station."""
    kept = (cell.strip(" \0\n") for cell in cells)
    return ["" if NUMBER_LIKE.fullmatch(cell) and not DATE_LIKE.search(cell) else cell for cell in kept]


def _single_spaced(content: bytes) -> bytes:
    codes = np.frombuffer(b"\n" + content.replace(b"\t", b" "), np.uint8)
    space = codes == ord(" ")
    needless = space[1:] & (space[:-1] | (codes[:-1] == ord("\n")))
    return codes[1:][~needless].tobytes().replace(b" \n", b"\n").removesuffix(b" ")
