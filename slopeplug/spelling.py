"""How times, names and lists of names are written, in every message and file."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime


def iso_utc(time: datetime) -> str:
    """A time that is in UTC, and carries no zone, as ISO 8601.

    >>> iso_utc(datetime(2024, 3, 31, 14))
    '2024-03-31T14:00:00Z'
    """
    return f"{time.isoformat()}Z"


def labelled(name: str, simulated: bool) -> str:
    """A name or a title, marked if its data are simulated.

    >>> labelled("East wall", simulated=True)
    'East wall (simulated)'
    """
    return f"{name} (simulated)" if simulated else name


def listed(names: Iterable[str], most: int = 12) -> str:
    """The first `most` names, and a count of the rest.

    >>> listed(["P1", "P2", "P3", "P4"], most=2)
    'P1, P2 and 2 more'
    """
    every = list(names)
    return ", ".join(every[:most]) + (f" and {len(every) - most} more" if len(every) > most else "")
