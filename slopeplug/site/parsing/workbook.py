"""Excel sheets, spelled out as text so that they are read like any other table."""

from __future__ import annotations

import csv
import datetime as dt
import io
import zipfile
from pathlib import Path
from typing import Any

from slopeplug.site import limits
from slopeplug.site.parsing.cells import is_data
from slopeplug.site.parsing.headings import folded
from slopeplug.site.parsing.reader import DataFile
from slopeplug.site.settings import Source

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
EVERY_SHEET = "*"


def read_sheets(path: Path, source: Source) -> list[DataFile]:
    """The sheet that the source names, every sheet for "*", or else the only one with numbers in it."""
    import openpyxl

    whole = DataFile(path, source)
    try:
        with zipfile.ZipFile(path) as archive:
            limits.check_workbook(path, sum(part.file_size for part in archive.infolist()))
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
        wanted = None if source.sheet in (None, EVERY_SHEET) else folded(source.sheet or "")
        sheets = {s.title: _as_text(s) for s in book.worksheets if wanted in (None, folded(s.title))}
    except (zipfile.BadZipFile, KeyError, SyntaxError, OSError) as error:
        raise whole.error(f"it does not open as a workbook ({error}). Save it as .xlsx or .csv.") from None
    files = [DataFile(path, source, title, text) for title, text in sheets.items()]
    files = [file for file in files if any(map(is_data, file.cells))]
    if len(files) == 1 or (files and source.sheet):
        return files
    raise whole.error(
        f"its sheets are {', '.join(map(repr, book.sheetnames))}. Name one that holds readings, as in "
        f'sheet = {book.sheetnames[0]!r}; or set sheet = "*" to read them all.'
    )


def _as_text(sheet: Any) -> str:
    sheet.reset_dimensions()
    rows = [[_spelled(cell) for cell in row] for row in sheet.iter_rows()]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _spelled(cell: Any) -> str:
    value = cell.value
    if isinstance(value, dt.datetime) and value.time() == dt.time() and "h" not in cell.number_format.lower():
        value = value.date()
    return "" if value is None else str(value).replace("\n", " ")
