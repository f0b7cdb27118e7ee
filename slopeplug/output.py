"""Writing result files: whole or not at all, with users' text kept as text."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from slopeplug.spelling import iso_utc

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft path beside `path`, and move the draft into place if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Replace `path` atomically with UTF-8 text."""
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Replace `path` atomically with the table's columns: times as ISO 8601 UTC, formulas defused."""
    cells = table.apply(_as_cells) if len(table) else table
    with replacing(path) as draft:
        cells.rename(columns=_defuse).to_csv(draft, index=False, float_format="%.10g", lineterminator="\n")


def _as_cells(column: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(column):
        return column
    codes, distinct = pd.factorize(column)
    spelled = [iso_utc(cell) if isinstance(cell, pd.Timestamp) else _defuse(cell) for cell in distinct]
    return pd.Series(np.array([*spelled, ""], dtype=object)[codes], index=column.index)


def _defuse(cell: object) -> object:
    """A spreadsheet runs a cell that starts like a formula; a leading apostrophe keeps it text."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell
