"""Workbooks (xlsx, xls and ods): each sheet is a `DataFile` whose cells keep their types."""

from __future__ import annotations

import csv
import datetime as dt
import io
import re
import zipfile
import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import IO, Any, Self

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from slopeplug.site import limits
from slopeplug.site.parsing.cells import is_data
from slopeplug.site.parsing.headings import folded, role
from slopeplug.site.parsing.reader import SAMPLE_LINES, DataFile
from slopeplug.site.parsing.splitting import TOO_MANY, comment_pattern
from slopeplug.site.parsing.stamps import DATE_LIKE

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
EVERY_SHEET = "*"
ROUNDING = pd.Timedelta(milliseconds=5)
"""How far a spreadsheet's sums of fractions of a day may leave a time from its whole second."""
DIMENSION = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')


@dataclass(frozen=True, eq=False)
class Sheet(DataFile):
    """One sheet. Its lines are its rows; a reader that asks for them as text gets comma-separated cells."""

    values: Sequence[Sequence[Any]] = field(default=(), repr=False)

    def open(self, errors: str = "strict") -> IO[str]:
        return io.StringIO(_as_text(self.values) if self.text is None else self.text)

    @cached_property
    def head(self) -> list[str]:
        return super().head if self.text is not None else _as_text(self.values[:SAMPLE_LINES]).split("\n")

    @cached_property
    def _sample(self) -> tuple[str | None, list[list[str]]]:
        if self.text is not None:
            return super()._sample
        return ",", [[_spelled(cell) for cell in row] for row in self.values[:SAMPLE_LINES]]

    def part(self, start: int, stop: int | None = None, without: Collection[int] = ()) -> Self:
        values = [[""] * len(row) if at in without else row for at, row in enumerate(self.values[start:stop], start)]
        return replace(self, values=values, lines_before=self.lines_before + start)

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
        if self.text is not None:
            return super().rows(names, skip=skip, separator=separator, text=text, decimal=decimal, comment=comment)
        first = self.lines_before + skip + 1
        cells = pd.DataFrame(self.values[skip:], dtype=object)
        cells = cells.set_axis(cells.index + first).reindex(columns=range(max(len(names), cells.shape[1])))
        if comment:
            cells = cells.loc[[not re.match(comment_pattern(comment), str(cell)) for cell in cells[0]]]
        cells = cells.mask(cells == "").dropna(how="all")
        overfull = cells.index[cells.iloc[:, len(names) :].notna().any(axis=1)]
        self.damage.update(dict.fromkeys(overfull, TOO_MANY.format(width=len(names))))
        columns = [_typed(cells[at], name in text, decimal, self.blanks) for at, name in enumerate(names)]
        return pd.concat(columns, axis="columns").set_axis(list(names), axis="columns")

    def _utf8(self) -> bytes:
        return self.open().read().encode()

    @property
    def has_numbers(self) -> bool:
        return any(map(is_data, self.cells))

    @property
    def is_table(self) -> bool:
        """Whether it has the times or stations of a table of readings, as a scratch sheet has not."""
        named = {folded(name) for name in self.source.time}
        words = {cell for row in self.cells for cell in row if cell and not cell[-1].isdigit()}
        headed = any(role(word) in ("time", "date") or folded(word) in (*named, "year") for word in words)
        if not self.has_numbers:
            return headed and sum(map(any, self.cells)) == 1
        dated = any(DATE_LIKE.search(cell) for row in self.cells if is_data(row) for cell in row)
        return headed or dated or bool(self.source.header) or any(role(word) == "station" for word in words)


def read_sheets(file: DataFile) -> list[DataFile]:
    """The sheet that the source names, every table for "*", or else the only sheet with readings in it."""
    source, content = file.source, file.read_bytes()
    wanted = None if source.sheet in (None, EVERY_SHEET) else folded(source.sheet or "")
    try:
        _check_size(file, content)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        titles = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        sheets = [
            Sheet(file.path, source, title, values=_values(book, title))
            for title in titles
            if wanted in (None, folded(title))
        ]
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise file.error(f"it does not open as a workbook ({error}). Save it again, as .xlsx or .csv.") from None
    if source.sheet == EVERY_SHEET:
        sheets = [sheet for sheet in sheets if sheet.is_table]
    elif len(sheets) > 1:
        sheets = [sheet for sheet in sheets if sheet.has_numbers]
        sheets = [sheet for sheet in sheets if sheet.is_table] or sheets
    if len(sheets) == 1 or (sheets and source.sheet):
        return list(sheets)
    raise file.error(
        f"its sheets are {', '.join(map(repr, titles))}. Name one that holds readings, as in "
        f'sheet = {next(iter(titles), "")!r}; or set sheet = "*" to read them all.'
    )


def _values(book: CalamineWorkbook, title: str) -> list[list[Any]]:
    """The sheet's rows from its first. An empty cell, or one that shows an error, is an empty string."""
    return book.get_sheet_by_name(title, load_merged_cells=False).to_python(skip_empty_area=False)


def _check_size(file: DataFile, content: bytes) -> None:
    """A sheet is held as a full rectangle, so one stray cell far away could take all the memory."""
    if not content.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        limits.check_workbook(file.path, sum(part.file_size for part in archive.infolist()))
        for name in archive.namelist():
            if "worksheets/" in name and (corner := DIMENSION.search(archive.open(name).read(4096))):
                columns = sum((letter - 64) * 26**at for at, letter in enumerate(reversed(corner[1])))
                limits.check_sheet(file.path, int(corner[2]), columns)


def _typed(cells: pd.Series, as_text: bool, decimal: str, blanks: Sequence[str]) -> pd.Series:
    """Numbers or times if every cell is one, and otherwise text."""
    kinds = set(map(type, cells.dropna()))
    if kinds <= {int, float} and not as_text:
        return cells.astype(float)
    if kinds and kinds <= {dt.date, dt.datetime}:
        times = pd.Series(pd.to_datetime(cells.to_numpy()), cells.index).dt.as_unit("us")
        return times.mask((times - times.dt.round("s")).abs() <= ROUNDING, times.dt.round("s"))
    texts = cells.map(lambda cell: _spelled(cell, "." if as_text else decimal), na_action="ignore").astype("str")
    return texts if as_text else texts.mask(texts.isin(blanks))


def _spelled(cell: Any, decimal: str = ".") -> str:
    if isinstance(cell, float):
        return np.format_float_positional(cell, trim="-").replace(".", decimal)
    if isinstance(cell, dt.timedelta):
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return " ".join(str(cell).splitlines()).strip()


def _as_text(values: Sequence[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_spelled, row) for row in values)
    return text.getvalue()
