"""Telling a last line that a logger is still writing from one that merely lacks its line end."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

import numpy as np

from slopeplug.site.parsing.stamps import DATE_LIKE

TAIL_BYTES = 2**18
RECENT_ROWS = 20
FEWEST_ROWS_OF_A_FORMAT = 8
NUMBER = re.compile(r"([-+]?\d+)(?:[.,](\d+))?")
BROKEN_OFF = re.compile(r"[-+]?\d+(?:[.,]|(?:[.,]\d+)?[eE][-+]?)")


def is_cut(cells: Sequence[str], earlier: Sequence[Sequence[str]], labels: Collection[int]) -> bool:
    """Whether the last of a row's `cells` is only the start of a value, judged by the `earlier` rows of its station.

    `labels` are the positions of the columns that hold times and names.

    >>> earlier = [["150.1"], ["150.4"], ["150.2"]]
    >>> [is_cut([cell], earlier, []) for cell in ("15", "150.", "150", "151.25", "900")]
    [True, True, False, False, False]
    """
    at, last = len(cells) - 1, cells[-1]
    if not last:
        return len(earlier) >= FEWEST_ROWS_OF_A_FORMAT and all(row[at] for row in earlier)
    if at in labels:
        return bool(earlier) and len(last) < min(len(row[at]) for row in earlier)
    if not (number := NUMBER.fullmatch(last)):
        return bool(BROKEN_OFF.fullmatch(last))
    names = [n for n in labels if not (DATE_LIKE.search(cells[n]) or ":" in cells[n])]
    own = [row for row in earlier if all(row[n] == cells[n] for n in names)] or earlier
    recent = [found for row in own[-RECENT_ROWS:] if (found := NUMBER.fullmatch(row[at]))]
    return bool(recent) and (_lacks_digits(number, recent) or _lacks_decimals(number, recent))


def _lacks_digits(number: re.Match[str], recent: list[re.Match[str]]) -> bool:
    """Far below the last three values, and near them once it is given more digits."""
    value, last = _value(number), np.array([_value(found) for found in recent[-3:]])
    if number[2] or value == 0 or len(last) < 2:
        return False
    completed = (value + np.sign(value) / 2) * 10.0 ** np.arange(1, 10)[:, None]
    return bool(((np.abs(completed - last) < 0.5 * np.abs(last)) & (abs(value) < np.abs(last) / 4)).all(axis=1).any())


def _lacks_decimals(number: re.Match[str], recent: list[re.Match[str]]) -> bool:
    """Shorter than a machine's format. A jump is kept, since its last digits matter less than its alarm."""
    decimals, usual = len(number[2] or ""), [len(found[2] or "") for found in recent]
    if len(recent) < FEWEST_ROWS_OF_A_FORMAT or decimals > min(usual) - (1 if len(set(usual)) == 1 else 3):
        return False
    if min(usual) < 3:
        return min(usual) == 2 and recent[-1][0].startswith(number[0])
    values = np.array([_value(found) for found in recent])
    return bool(abs(_value(number) - values[-1]) <= 2 * 10.0**-decimals + 5 * np.abs(np.diff(values)).max())


def _value(number: re.Match[str]) -> float:
    return float(number[0].replace(",", "."))
