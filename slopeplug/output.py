"""Writing result files: whole or not at all, with users' text kept as text."""

from __future__ import annotations

import csv
import io
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from slopeplug.spelling import iso_utc

SIGNIFICANT_DIGITS = 10
ROWS_AT_ONCE = 2**18
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft path beside `path`, and if the block succeeds sync the draft to disk and move it into place."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
        if os.name == "posix":  # Windows cannot open a folder
            folder = os.open(path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Replace `path` atomically with UTF-8 text."""
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Replace `path` atomically with the table's columns: times as ISO 8601 UTC, formulas defused."""
    with replacing(path) as draft, draft.open("wb") as file:
        file.write(f"{','.join(map(_cell, table.columns))}\n".encode())
        for start in range(0, len(table), ROWS_AT_ONCE):
            columns = [_cells(column) for _, column in table.iloc[start : start + ROWS_AT_ONCE].items()]
            lines = pc.binary_join_element_wise(*columns, ",", null_handling="replace")
            file.write(pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_buffer())
            file.write(b"\n")


def significant(values: np.ndarray, digits: int = SIGNIFICANT_DIGITS) -> np.ndarray:
    """Values rounded to a number of significant digits, though never to tens or more.

    >>> significant(np.array([0.123456, 98765.4, 0.0]), 3).tolist()
    [0.123, 98765.0, 0.0]
    """
    with np.errstate(all="ignore"):
        decimals = np.maximum(digits - 1 - np.floor(np.log10(np.abs(values))), 0)
        scale = 10.0**decimals
        return np.where(decimals <= 22, np.rint(values * scale) / scale, values)


def _cells(column: pd.Series) -> pa.Array:
    if pd.api.types.is_float_dtype(column):
        return pa.array(significant(column.to_numpy(float, na_value=np.nan)), from_pandas=True).cast(pa.string())
    codes, distinct = pd.factorize(column)
    if isinstance(distinct, pd.DatetimeIndex) and (distinct == distinct.floor("s")).all():
        spelled = np.datetime_as_string(distinct.values, "s", "UTC").tolist()
    else:
        spelled = [_cell(value) for value in distinct]
    return pa.array(spelled, pa.string()).take(pa.array(codes, mask=codes < 0))


def _cell(value: object) -> str:
    if isinstance(value, pd.Timestamp):
        return iso_utc(value)
    line = io.StringIO()
    csv.writer(line).writerow([_defuse(value), ""])
    return line.getvalue().removesuffix(",\r\n")


def _defuse(cell: object) -> object:
    """Text with a leading apostrophe where a spreadsheet would run it as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell
