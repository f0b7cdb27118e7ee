"""Telling a table of points, which has a row a point and a column an epoch, by its headings."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

from slopeplug.site.parsing.cells import NUMBER_LIKE, is_data
from slopeplug.site.parsing.headings import folded, role, split_unit, tidy
from slopeplug.site.parsing.stamps import MONTH_NAME

YEAR, MONTH, DAY = r"(?:19|20)\d\d", "(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
EPOCH = re.compile(
    rf"(?P<prefix>[^\W\d]{{0,12}}?)[ _.-]?(?:"
    rf"(?P<compact>{YEAR}{MONTH}{DAY}(?:[T_ ]?\d{{4}}(?:\d\d)?Z?)?)(?:\.0)?"
    rf"|(?P<date>{YEAR}[-/._]\d\d?[-/._]\d\d?|\d\d?[-/._]\d\d?[-/._](?:{YEAR}|\d\d)"
    rf"|\d\d?[- ]{MONTH_NAME}[- ](?:{YEAR}|\d\d))(?P<clock>[T ]\d\d?:\d\d.*)?)",
    re.IGNORECASE,
)
POINT_NAMES = ("pid", "code", "psid", "pscode", "pointcode", "pixelid")
ROW_NUMBERS = ("id", "fid", "objectid")


@lru_cache(maxsize=2**15)
def epoch_of(heading: str) -> tuple[str, str] | None:
    """The letters before the date or time in a heading, and that time; None if the heading has none.

    >>> epoch_of("D20200103"), epoch_of("2020_01_03 (mm)"), epoch_of("P20201303")
    (('d', '20200103'), ('', '2020-01-03'), None)
    """
    if not (found := EPOCH.fullmatch(split_unit(tidy(heading))[0].lstrip("'"))):
        return None
    time = found["compact"].upper() if found["compact"] else found["date"].replace("_", "-") + (found["clock"] or "")
    return folded(found["prefix"]), time


def heads_points(headings: Sequence[str]) -> bool:
    """Whether these are the headings of a table of points: epochs, and no column of times."""
    if any(role(heading) in ("time", "date") for heading in headings[:50]):
        return False
    epochs = sum(bool(epoch_of(heading)) for heading in headings[:200])
    return epochs > 1 or (epochs == 1 and any(role(heading) in ("latitude", "easting", "x") for heading in headings))


def point_header(sample: Sequence[Sequence[str]]) -> int | None:
    """The position of the row that heads a table of points, among a file's first rows; None in any other table."""
    for at, cells in enumerate(sample[:-1]):
        if any(role(cell) in ("time", "date") for cell in cells[:50]) and len(cells) >= len(sample[-1]):
            return None
        if heads_points(cells):
            last = max(column for column, cell in enumerate(cells) if epoch_of(cell))
            rows = [row for row in sample[at + 1 : at + 21] if is_data(row)]
            under = [row[last] for row in rows if last < len(row) and any(map(str.isdigit, row[last]))]
            if rows and len(rows[0]) <= len(cells) + 1 and _are_readings(under):
                return at
        if sum(bool(NUMBER_LIKE.fullmatch(cell)) for cell in cells[:10]) > 2:
            return None
    return None


def _are_readings(cells: Sequence[str]) -> bool:
    return 2 * sum(bool(epoch_of(cell)) for cell in cells) <= len(cells)


def name_column(headings: Sequence[str]) -> str | None:
    """The heading of the points' names. A column that may only number the rows is the last choice."""
    words = [re.sub(r"\W", "", folded(heading)) for heading in headings]
    ranks = {
        heading: ROW_NUMBERS.index(word) if word in ROW_NUMBERS else -1 - (word in POINT_NAMES)
        for heading, word in zip(headings, words, strict=True)
        if word in (*POINT_NAMES, *ROW_NUMBERS) or (role(heading) == "station" and word not in ("site", "sensor"))
    }
    return min(ranks, key=ranks.__getitem__, default=None)
