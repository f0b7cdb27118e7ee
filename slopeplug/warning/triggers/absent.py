"""Stations that rules and sectors name and no file has, and the stations that may have been meant."""

from __future__ import annotations

import difflib
from collections.abc import Mapping, Sequence

from slopeplug.site.parsing.headings import station_key
from slopeplug.spelling import listed

LEAST_LIKENESS = 0.5
LIKENESS_MARGIN = 0.15
"""A station may be the one meant if its name is within this of being the most alike."""
MOST_COMPARISONS = 200_000


def absent_stations(stations: Sequence[str], lists: Mapping[str, Sequence[str]]) -> dict[str, tuple[str, list[str]]]:
    """Each name in the `lists` that is none of the `stations`: a sentence that says so, and the likeliest stations.

    >>> absent_stations(["P1", "P2", "Crest"], {"Rule 1": ["p2", "Crset"]})
    {'Crset': ("Rule 1 names the station 'Crset', which no file has. Did you mean 'Crest'?", ['Crest'])}
    """
    if set(stations).issuperset(name for names in lists.values() for name in names):
        return {}
    present = {station_key(name): name for name in stations}
    absent: dict[str, tuple[str, list[str]]] = {}
    otherwise = f"There are: {listed(stations)}."
    for owner, names in lists.items():
        for name in names:
            if (key := station_key(name)) not in present and name not in absent:
                affordable = len(absent) * len(present) < MOST_COMPARISONS
                close = [present[each] for each in _closest(key, list(present))] if affordable else []
                hint = f"Did you mean {close[0]!r}?" if close else otherwise
                absent[name] = f"{owner} names the station {name!r}, which no file has. {hint}", close
    return absent


def _closest(key: str, keys: list[str]) -> list[str]:
    close = difflib.get_close_matches(key, keys, max(len(keys), 1), LEAST_LIKENESS)
    likeness = (difflib.SequenceMatcher(None, each, key).ratio() for each in close)
    best = next(likeness, 0.0)
    count = 1 + next((at for at, each in enumerate(likeness) if each < best - LIKENESS_MARGIN), len(close))
    return close[:count]
