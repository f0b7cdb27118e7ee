"""Station-by-station tables, such as a user's own graph, which a model's settings may name as files."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from slopeplug.errors import SiteError
from slopeplug.site import limits
from slopeplug.site.keys import described
from slopeplug.site.parsing import workbook
from slopeplug.site.parsing.cells import read_numbers
from slopeplug.site.parsing.headings import tidy
from slopeplug.site.parsing.reader import DataFile
from slopeplug.site.parsing.splitting import UNDECODED, not_text, split_line
from slopeplug.site.sources import Source

MATRIX_SETTINGS = ("adjacency", "distances", "correlations")
SOURCE_KEYS = ("file", "sheet", "encoding", "decimal", "missing")


def matrix_files(models: Mapping[str, Mapping[str, Any]]) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """The model, the setting and the source's keys of each table that is given as "NAME" or {file = "NAME", ...}."""
    for model, settings in models.items():
        for setting in MATRIX_SETTINGS:
            given = settings.get(setting)
            keys = {"file": given} if isinstance(given, str) else given
            if isinstance(keys, dict) and isinstance(keys.get("file"), str):
                yield model, setting, keys


def read_matrix(folder: Path, keys: Mapping[str, Any]) -> dict[str, dict[str, float]]:
    """A table with stations along its first row and down its first column, as a mapping of rows. A blank is NaN."""
    file = _opened(folder, keys)
    with file.open("replace") as text:
        split = ((number, split_line(line, file.separator)) for number, line in enumerate(text, 1) if line.strip())
        lines = {number: cells for number, cells in split if any(cells)}
    if len(lines) < 2:
        raise file.error("it needs a row of stations' names, and then a row for each station.")
    heading = lines.pop(min(lines))
    limits.check_stations(len(lines), file)
    rows = [tidy(cells[0]) for cells in lines.values()]
    if UNDECODED in "".join(heading + rows) or "\0" in "".join(heading):
        raise file.error(not_text(file.source.encoding))
    columns = [tidy(name) for name in heading]
    while not columns[-1]:
        columns.pop()
    # The corner cell may be left out altogether, as R does.
    columns = columns if sorted(columns) == sorted(rows) else columns[1:]
    if sorted(columns) != sorted(set(rows)) or len(rows) != len(columns):
        odd = sorted(set(rows) ^ set(columns)) or [name for name in rows + columns if (rows + columns).count(name) > 2]
        raise file.error(
            f"its first row and its first column must each name every station once, and differ at {odd[0]!r}."
        )
    cells = []
    for number, line in lines.items():
        if any(line[1 + len(columns) :]):
            raise file.error(f"it has more than the {len(columns)} values that the first row names.", number)
        cells += (line[1:] + [""] * len(columns))[: len(columns)]
    numbers = read_numbers(pd.Series(cells), file.source.decimal, file.blanks)
    for at in numbers.unread[:1]:
        row, column = divmod(at, len(columns))
        raise file.error(replace(numbers, cells=numbers.cells.rename(columns[column])).reason(at), list(lines)[row])
    return pd.DataFrame(numbers.values.reshape(len(rows), -1), rows, columns).to_dict("index")


def _opened(folder: Path, keys: Mapping[str, Any]) -> DataFile:
    path = folder / keys["file"]
    if unknown := [key for key in keys if key not in SOURCE_KEYS]:
        raise SiteError(f"{path}: the key {unknown[0]!r} is unknown here. Known: {', '.join(SOURCE_KEYS)}.")
    if not path.is_file():
        raise SiteError(f"There is no file {path}. A name is relative to the site file.")
    try:
        file = DataFile(path, Source.model_validate(dict(keys)))
    except ValidationError as error:
        raise SiteError(f"{path}: {described(error.errors()[0])}") from None
    return workbook.read_sheets(file)[0] if path.suffix.lower() in workbook.SUFFIXES else file
