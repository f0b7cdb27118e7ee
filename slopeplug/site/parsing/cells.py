"""Reading numbers: decimal marks, digit groups, and the ways in which loggers write "no reading"."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

BLANKS = ("", "NaN", "nan", "NAN", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "-", "--", "–", "—")  # noqa: RUF001
NINES = (9999, 9999.9, 9999.99, 99999, 999999)
MISSING_CODES = (-999, -999.9, -999.99, -6999, -7999, *NINES, *(-code for code in NINES))
LARGEST_READING = 1e15
NUMBER_LIKE = re.compile(r"[-+−]?(?=[.,]?\d)[\d.,'’\s]*(e[-+]?\d+)?", re.IGNORECASE)  # noqa: RUF001
STARTS_AS_NUMBER = re.compile(r"['<>]?[-+−]?[.,]?\d+(?![\d.]*[-/:]\d)")  # noqa: RUF001
SAMPLE_CELLS = 2000
LONGEST_QUOTE = 60
SPELLINGS = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{group}'’\s]\d{{3}})+)([{mark}]\d*)?(e[-+]?\d+)?",  # noqa: RUF001
        re.IGNORECASE,
    )
    for mark, group in (".,", ",.")
}


def equal_any(values: np.ndarray, codes: Sequence[float]) -> np.ndarray:
    """Mark the values that equal a code, also after it was stored in single precision.

    >>> equal_any(np.array([-999.9, np.float32(-999.9), -999.8]), [-999.9]).tolist()
    [True, True, False]
    """
    with np.errstate(over="ignore"):
        return np.isin(values, [*codes, *np.array(codes, np.float32).tolist()])


def is_data(cells: Sequence[str]) -> bool:
    """Whether a row has a number among several cells."""
    return len(cells) - cells.count("") > 1 and any(map(NUMBER_LIKE.fullmatch, cells))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most of these numbers can only be read with, or None if none of them tells.

    >>> decimal_mark(["1,250", "0,5"]), decimal_mark(["1,250", "7"])
    (',', None)
    """
    cells = list(cells)
    if not any("," in cell for cell in cells):
        return "." if any(SPELLINGS["."].fullmatch(c) and not SPELLINGS[","].fullmatch(c) for c in cells) else None
    lean = sum(bool(SPELLINGS[","].fullmatch(cell)) - bool(SPELLINGS["."].fullmatch(cell)) for cell in cells)
    return None if lean == 0 else "," if lean > 0 else "."


@dataclass(frozen=True, eq=False)
class Numbers:
    """A column of cells read as numbers."""

    values: np.ndarray
    """NaN where the cell is blank, unread, or infinite as loggers write an overflow."""
    unread: np.ndarray
    """The positions of the cells that are neither blank nor a number."""
    cells: pd.Series
    mark: str | None

    def reason(self, row: int) -> str:
        """Why one of the `unread` cells is no number, and the mend."""
        text = str(self.cells.iloc[row]).strip()
        if self.mark is None and SPELLINGS["."].fullmatch(text):
            cause = 'is ambiguous. Give this source decimal = "," or decimal = ".".'
        elif NUMBER_LIKE.fullmatch(text):
            cause = f"is not a number with the decimal mark {self.mark or '.'!r} that the others have."
        else:
            cause = f"is not a number. If it means no reading, give this source missing = [{text[:LONGEST_QUOTE]!r}]."
        return f"{text[:LONGEST_QUOTE]!r} in column {self.cells.name!r} {cause}"


def read_numbers(cells: pd.Series, decimal: str | None, blanks: Collection[str] = ()) -> Numbers:
    """A column as floats. Without `decimal`, the mark is told from the cells."""
    unread = np.zeros(len(cells), bool)
    if pd.api.types.is_numeric_dtype(cells) and not pd.api.types.is_bool_dtype(cells):
        values = cells.to_numpy(float, na_value=np.nan)
    else:
        texts = cells.astype(str).fillna("").str.strip().str.lstrip("'").str.replace("−", "-")  # noqa: RUF001
        decimal = decimal or decimal_mark(texts[texts.str.contains("[.,]")].unique()[:SAMPLE_CELLS])
        plain = texts.str.fullmatch(rf"-?[0-9]+([{decimal or '.'}][0-9]+)?([eE][-+]?[0-9]+)?").to_numpy(bool)
        values = np.empty(len(cells))
        values[plain] = texts[plain].str.replace(",", ".").astype("float64[pyarrow]").to_numpy(float)
        codes, others = pd.factorize(texts[~plain])
        empty = {blank.casefold() for blank in (*BLANKS, *blanks, "inf", "+inf", "-inf")}
        numbers = [np.nan if text.casefold() in empty else _number(text, decimal) for text in others]
        values[~plain] = np.array(numbers, float)[codes]
        unread[~plain] = np.array([number is None for number in numbers], bool)[codes]
    return Numbers(np.where(np.isfinite(values), values, np.nan), np.flatnonzero(unread), cells, decimal)


def _number(text: str, mark: str | None) -> float | None:
    if (mark is None and "," in text) or not SPELLINGS[mark or "."].fullmatch(text):
        return None
    return float(re.sub(rf"[^-+\deE{mark or '.'}]", "", text).replace(",", "."))


def holds_numbers(cells: pd.Series, blanks: Collection[str] = ()) -> bool:
    """False for a column of words, such as notes. One that starts with numbers counts, whatever follows."""
    if pd.api.types.is_numeric_dtype(cells):
        return not pd.api.types.is_bool_dtype(cells)
    texts = cells.dropna().head(SAMPLE_CELLS).astype(str).str.strip()
    numeric = np.array([bool(STARTS_AS_NUMBER.match(text)) for text in texts[~texts.isin([*BLANKS, *blanks])]])
    return bool(numeric[:3].all() or numeric.mean() >= 0.2)
