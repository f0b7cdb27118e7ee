"""Ordinary tables: finding the header under any title rows, and the decimal mark."""

from __future__ import annotations

import re
import statistics
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from slopeplug.site import limits
from slopeplug.site.parsing.cells import BLANKS, NUMBER_LIKE, decimal_mark, is_data
from slopeplug.site.parsing.clock import CellError
from slopeplug.site.parsing.epochs import name_column, point_header
from slopeplug.site.parsing.headings import (
    BRACKETED,
    LABELS,
    folded,
    role,
    split_unit,
    station_and_role,
    tidy,
    without_brackets,
)
from slopeplug.site.parsing.reader import DataFile, Table
from slopeplug.site.parsing.splitting import UNDECODED, not_text
from slopeplug.site.parsing.stamps import DATE_LIKE, read_stamps


def read_table(file: DataFile, names: Sequence[str] | None = None, skip: int = 0) -> Table:
    """Read a table as people save it: find its header, separator and decimal mark.

    Parameters
    ----------
    file
        The file.
    names, skip
        The headings, and how many lines precede the first row, if the reader knows them.

    Returns
    -------
    Table
        Its rows, indexed by line number.
    """
    source, sample = file.source, file.cells
    if any("\0" in line for line in file.head[:1]):
        raise file.error('it is not text in UTF-8. If it is "Unicode text", give it encoding = "utf-16".')
    if not any(map(any, sample)):
        raise file.error("it is empty.")
    declared = {folded(name) for name in (*source.time, source.station_column or "", *source.keep) if name}

    if names is None and source.header:
        names, skip = source.header, next((at for at, cells in enumerate(sample) if is_data(cells)), 0)
    elif names is None and not source.time and (top := point_header(sample)) is not None:
        names, skip = _headings(sample, top)
        declared.add(folded(name_column(names) or ""))
        declared.discard("")
        if not any(getattr(source, key, None) for key in ("area", "at_least", "at_most", "keep")):
            limits.check_points(file.read_bytes().count(b"\n") - skip if file.sheet is None else 0, 1, file)
    elif names is None:
        names, skip = _headings(sample, _header_row(file, declared))
    _check_headings(file, names)
    body = [cells for cells in sample[skip:] if is_data(cells)]
    if file.separator is None and body:
        names = _with_date(names, body[0])
    text = [name for name in names if _is_label(name, declared)]
    columns = [[cells[at] for cells in body if at < len(cells)] for at, name in enumerate(names) if name not in text]
    decimal = source.decimal or _decimal(file, columns)
    unnamed = [f"column {at}" for at, name in enumerate(names, 1) if not name]
    rows = file.rows(
        [name or f"column {at}" for at, name in enumerate(names, 1)],
        skip=skip,
        separator=file.separator,
        text=text,
        decimal=decimal or ".",
        comment="#" if role(names[0]) in ("time", "date") else None,
    )
    rows = rows.drop(columns=[name for name in unnamed if rows[name].isna().all()])
    return Table(_stacked(rows, source.date_order), decimal=decimal, midnights_are_dates=file.sheet is not None)


def _is_label(heading: str, declared: Collection[str]) -> bool:
    """Whether a column tells a row's time, station or unit. `declared` are the folded headings in the site file."""
    return role(heading) in LABELS or folded(heading) in declared or folded(without_brackets(heading)) == "year"


def _header_row(file: DataFile, declared: Collection[str]) -> int:
    """The position of the likeliest row of headings: one that names a label, is as wide as the data, and is fullest."""
    width = statistics.mode([len(cells) for cells in file.cells if is_data(cells)] or [0])
    ranks = {
        at: (any(_is_label(cell, declared) for cell in cells), len(cells) >= width, _filled(cells))
        for at, cells in enumerate(file.cells)
        if _could_head(cells)
    }
    if ranks:
        return max(ranks, key=ranks.__getitem__)
    if UNDECODED in "".join(file.head):
        raise file.error(not_text(file.source.encoding))
    raise file.error(
        "no row of column headings was found. If the file has none, name its columns in the site "
        'file, as in header = ["time", "north", "east", "up"].'
    )


def _check_headings(file: DataFile, names: Sequence[str]) -> None:
    for name in names:
        unit, bare = split_unit(name)[1], without_brackets(name)
        if unit and re.search(BRACKETED, bare) and split_unit(bare)[1] not in (None, unit):
            raise file.error(f"the heading {bare!r} and the unit {unit!r} under it disagree. Correct one.")
    if any(UNDECODED in name for name in names):
        raise file.error(not_text(file.source.encoding))


def _stacked(rows: pd.DataFrame, date_order: str | None) -> pd.DataFrame:
    """Tables that stand side by side, each with its own time column, as one.

    They stay as they are if they share a column and a period, since that column is then of two things.
    """
    time = next((name for name in rows.columns if role(name) in ("time", "date")), None)
    starts = np.flatnonzero(rows.columns == time)
    if len(starts) < 2 or starts[0]:
        return rows
    blocks = [
        rows.iloc[:, start:stop].dropna(how="all") for start, stop in zip(starts, [*starts[1:], None], strict=True)
    ]
    if any(block.columns.has_duplicates for block in blocks):
        return rows
    periods: dict[str, list[tuple]] = {}
    for block in blocks:
        try:
            times = pd.Series(read_stamps(block[time], date_order).times)
        except CellError:
            return rows
        for name in (name for name in block.columns if role(name) not in ("time", "date")):
            if any(times.min() <= last and first <= times.max() for first, last in periods.setdefault(name, [])):
                return rows
            periods[name].append((times.min(), times.max()))
    return pd.concat(blocks)


def _decimal(file: DataFile, columns: list[list[str]]) -> str | None:
    """The mark that the numbers show. Between semicolons, 1,250 is a fraction unless a 987 stands beside it."""
    decimal = decimal_mark(cell for column in columns for cell in column)
    if decimal or file.separator != ";":
        return decimal
    for column in columns:
        marked = next((cell for cell in column if re.fullmatch(r"-?\d+[.,]\d{3}", cell)), None)
        if marked and any(re.fullmatch(r"-?\d{3}", cell) for cell in column):
            raise file.error(f'{marked!r} is ambiguous. Give this source decimal = "," or decimal = ".".')
        decimal = decimal or (marked and marked[-4])
    return decimal


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))


def _could_head(cells: list[str]) -> bool:
    words = [cell for cell in cells if cell and not NUMBER_LIKE.fullmatch(cell)]
    return _filled(cells) > 1 and bool(words) and not any(map(DATE_LIKE.search, words))


def _with_date(names: Sequence[str], cells: list[str]) -> Sequence[str]:
    """Split at spaces, a date and a time under one heading are two cells."""
    clock = next((at for at, cell in enumerate(cells) if re.match(r"\d+:\d\d", cell)), 0)
    if clock and len(cells) == len(names) + 1:
        return [*names[: clock - 1], "date", "time", *names[clock:]]
    return names


def _headings(sample: list[list[str]], top: int) -> tuple[list[str], int]:
    """The headings of row `top`, joined with a row of units or axes under it; and where the data start."""
    names = [tidy(cell) for cell in sample[top]]
    names[0] = names[0].lstrip("#% ")
    below = [tidy(cell) for cell in sample[top + 1]] if top + 1 < len(sample) else []
    if not any(below[1:]) or is_data(below) or any(map(DATE_LIKE.search, below)) or below[0].startswith("#"):
        return names, top + 1
    if list(map(folded, below)) == list(map(folded, names)):
        return names, top + 1
    joined, over = [], ""
    for at, name in enumerate(names + [""] * (len(below) - len(names))):
        under = below[at] if at < len(below) and below[at].strip("()[]") not in BLANKS else ""
        over = name or over
        if role(under) and station_and_role(f"{over} {under}"):
            joined.append(f"{over} {under}")
        elif name and under and not name.rstrip(")]").endswith(under.strip("()[]")):
            joined.append(f"{name} ({under.strip('()[]')})")
        else:
            joined.append(name or under)
    return joined, top + 2
