"""Reading numbers: decimal marks, digit groups, and the ways in which loggers write "no reading"."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pandas as pd

from slopeplug.site.parsing.clock import CellError

BLANKS = ("", "NaN", "nan", "NAN", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "-", "--", "–", "—")  # noqa: RUF001
NINES = (9999, 9999.9, 9999.99, 99999, 999999)
MISSING_CODES = (-999, -999.9, -999.99, -6999, -7999, *NINES, *(-code for code in NINES))
NUMBER_LIKE = re.compile(r"[-+−]?(?=[.,]?\d)[\d.,'’\s]*(e[-+]?\d+)?", re.IGNORECASE)  # noqa: RUF001
SPELLINGS = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{group}'’\s]\d{{3}})+)([{mark}]\d*)?(e[-+]?\d+)?",  # noqa: RUF001
        re.IGNORECASE,
    )
    for mark, group in (".,", ",.")
}


def is_data(cells: Sequence[str]) -> bool:
    """Whether a row has a number among several cells."""
    return sum(map(bool, cells)) > 1 and any(map(NUMBER_LIKE.fullmatch, cells))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most of these numbers can only be read with, or None if none of them tells.

    >>> decimal_mark(["1,250", "0,5"]), decimal_mark(["1,250", "7"])
    (',', None)
    """
    lean = sum(bool(SPELLINGS[","].fullmatch(cell)) - bool(SPELLINGS["."].fullmatch(cell)) for cell in cells)
    return None if lean == 0 else "," if lean > 0 else "."


def read_numbers(cells: pd.Series, decimal: str | None, blanks: Collection[str] = ()) -> np.ndarray:
    """A column as floats, NaN where it is blank, or infinite as loggers write an overflow."""
    if pd.api.types.is_numeric_dtype(cells) and not pd.api.types.is_bool_dtype(cells):
        values = cells.to_numpy(float, na_value=np.nan)
    else:
        codes, distinct = pd.factorize(cells)
        texts = [str(cell).strip().lstrip("'").replace("−", "-") for cell in distinct]  # noqa: RUF001
        empty = {blank.casefold() for blank in (*BLANKS, *blanks, "inf", "+inf", "-inf")}
        mark = decimal or decimal_mark(texts)
        numbers = np.full(len(texts) + 1, np.nan)
        for code, text in enumerate(texts):
            try:
                numbers[code] = np.nan if text.casefold() in empty else _number(text, mark)
            except ValueError as fault:
                raise CellError((codes == code).argmax(), f"{text!r} in column {cells.name!r} {fault}") from None
        values = numbers[codes]
    return np.where(np.isfinite(values), values, np.nan)


def _number(text: str, mark: str | None) -> float:
    if mark is None and "," in text and SPELLINGS["."].fullmatch(text):
        raise ValueError('is ambiguous. Give this source decimal = "," or decimal = ".".')
    if SPELLINGS[mark or "."].fullmatch(text):
        return float(re.sub(rf"[^-+\deE{mark or '.'}]", "", text).replace(",", "."))
    if NUMBER_LIKE.fullmatch(text):
        raise ValueError(f"is not a number with the decimal mark {mark or '.'!r} that the others have.")
    raise ValueError(f"is not a number. If it means no reading, give this source missing = [{text!r}].")


def holds_numbers(cells: pd.Series, blanks: Collection[str] = ()) -> bool:
    """False for a column of words, such as notes. A column of numbers with a few slips counts."""
    if pd.api.types.is_numeric_dtype(cells):
        return not pd.api.types.is_bool_dtype(cells)
    texts = cells.dropna().head(2000).astype(str).str.strip()
    texts = texts[~texts.isin([*BLANKS, *blanks])]
    return bool(texts.empty or texts.str.match(r"['<>]?[-+−]?[.,]?\d+(?![\d.]*[-/:]\d)").mean() >= 0.2)  # noqa: RUF001
