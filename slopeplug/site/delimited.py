"""Ordinary tables: finding the separator, the header under any title rows, and the decimal mark."""

from __future__ import annotations

import csv
import re
import statistics

from slopeplug.site.cells import NUMBER_LIKE, decimal_mark
from slopeplug.site.headings import LABELS, folded, role, station_and_role, tidy
from slopeplug.site.reader import DataFile, Table
from slopeplug.site.stamps import DATE_LIKE

SEPARATORS = ("\t", ";", "|", ",", None)
SAMPLE_LINES = 400


def read_delimited(file: DataFile) -> Table:
    source = file.source
    if any("\0" in line for line in file.head[:3]):
        raise file.error('it is not text in UTF-8. If it is "Unicode text", give it encoding = "utf-16".')
    separator, sample = _split(file)
    declared = {folded(name) for name in (*source.time, source.station_column or "", *source.keep) if name}

    def is_label(heading: str) -> bool:
        return role(heading) in LABELS or folded(heading) in declared

    if source.header:
        names = source.header
        skip = next((at for at, cells in enumerate(sample) if _is_data(cells)), 0)
    else:
        candidates = [at for at, cells in enumerate(sample) if _could_head(cells)]
        if not candidates:
            raise file.error(
                "no row of column headings was found. If the file has none, name its columns in the site "
                'file, as in header = ["time", "north", "east", "up"].'
            )
        width = statistics.mode([len(cells) for cells in sample if _is_data(cells)] or [0])
        top = max(
            candidates,
            key=lambda at: (any(map(is_label, sample[at])), len(sample[at]) >= width, _filled(sample[at])),
        )
        names, skip = _headings(sample, top)
    body = [cells for cells in sample[skip:] if _is_data(cells)]
    if separator is None and body and len(body[0]) == len(names) + 1:
        clock = next((at for at, cell in enumerate(body[0]) if re.match(r"\d+:\d\d", cell)), 0)
        if clock:
            names = [*names[: clock - 1], "date", names[clock - 1], *names[clock:]]
    text = [name for name in names if is_label(name)]
    numbers = [c for cells in body for name, c in zip(names, cells, strict=False) if name not in text]
    decimal = source.decimal or decimal_mark(numbers)
    if decimal is None and separator == ";" and any("," in cell for cell in numbers):
        decimal = ","
    names = [name or f"column {at}" for at, name in enumerate(names, 1)]
    comment = "#" if any(line.startswith("# ") for line in file.head[skip:]) and not any(
        cells[0].startswith("#") and cells[0][1:2] != " " for cells in body
    ) else None  # fmt: skip
    rows = file.rows(
        names, skip=skip, separator=separator, text=text, decimal=decimal or ".", comment=comment
    )
    unnamed = [name for name in names if re.fullmatch(r"column \d+", name) and rows[name].isna().all()]
    return Table(rows.drop(columns=unnamed), decimal=decimal)


def _split(file: DataFile) -> tuple[str | None, list[list[str]]]:
    """The first separator that sets numbers apart on most of the lines where any does, and the cells."""
    lines = file.head[:SAMPLE_LINES]
    if not any(line.strip() for line in lines):
        raise file.error("it is empty.")
    best: tuple[float, str | None, list[list[str]]] = (-1, None, [])
    for separator in SEPARATORS if file.sheet is None else (",",):
        if separator and not any(separator in line for line in lines):
            continue
        sample = [_cells(line, separator) for line in lines]
        score = sum(len(cells) > 1 and any(map(NUMBER_LIKE.fullmatch, cells)) for cells in sample)
        if score > 1.6 * best[0]:
            best = (score, separator, sample)
        if 1.6 * best[0] >= len(lines):
            break
    return best[1:]


def _cells(line: str, separator: str | None) -> list[str]:
    line = line if separator else line.replace("\t", " ")
    cells = [
        cell.strip() for cell in next(csv.reader([line], delimiter=separator or " ", skipinitialspace=True))
    ]
    while cells and not cells[-1] and separator is None:
        cells.pop()
    return cells


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _is_data(cells: list[str]) -> bool:
    return _filled(cells) > 1 and any(map(NUMBER_LIKE.fullmatch, cells))


def _could_head(cells: list[str]) -> bool:
    words = [cell for cell in cells if cell and not NUMBER_LIKE.fullmatch(cell)]
    return _filled(cells) > 1 and bool(words) and not any(map(DATE_LIKE.search, words))


def _headings(sample: list[list[str]], top: int) -> tuple[list[str], int]:
    """The headings of row `top`, joined with a row of units or axes under it; and where the data start."""
    names = [tidy(cell) for cell in sample[top]]
    names[0] = names[0].lstrip("#% ")
    below = [tidy(cell) for cell in sample[top + 1]] if top + 1 < len(sample) else []
    if not _filled(below) or _is_data(below) or any(map(DATE_LIKE.search, below)) or below[0].startswith("#"):
        return names, top + 1
    if list(map(folded, below)) == list(map(folded, names)) or (_filled(below) == 1 and below[0]):
        return names, top + 1
    joined, over = [], ""
    for at, name in enumerate(names):
        under = below[at] if at < len(below) else ""
        over = name or over
        if role(under) and station_and_role(f"{over} {under}"):
            joined.append(f"{over} {under}")
        else:
            joined.append(f"{name} ({under.strip('()[]')})" if name and under else name or under)
    return joined, top + 2
