"""The (station, component) columns of a site's grid, and where each station's are."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import chain

import numpy as np
import pandas as pd

LEVELS = ["station", "component"]


class StationColumns:
    """An index of station-major columns. Station i has the columns `bounds[i]:bounds[i + 1]`."""

    def __init__(self, columns: pd.MultiIndex) -> None:
        self.columns = columns
        self.bounds = np.flatnonzero(np.diff(columns.codes[0], prepend=-1, append=-1))
        self.names = columns.levels[0].take(columns.codes[0][self.bounds[:-1]])

    @cached_property
    def stations(self) -> list[str]:
        return self.names.tolist()

    @cached_property
    def numbers(self) -> dict[str, int]:
        return dict(zip(self.stations, range(len(self.stations)), strict=True))

    def of(self, numbers: np.ndarray) -> tuple[np.ndarray, pd.MultiIndex]:
        """The positions of these stations' columns, and an index of them that holds no other station's name."""
        at, bounds = spans(self.bounds, numbers)
        codes = [np.repeat(np.arange(len(numbers)), np.diff(bounds)), self.columns.codes[1][at]]
        return at, _index([self.names.take(numbers), self.columns.levels[1]], codes)


def spans(bounds: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions in each span `bounds[n]:bounds[n + 1]` of `numbers`, in turn; and the bounds among those.

    >>> spans(np.array([0, 2, 3, 6]), np.array([2, 0]))
    (array([3, 4, 5, 0, 1]), array([0, 3, 5]))
    """
    counts = bounds[numbers + 1] - bounds[numbers]
    own = np.append(0, counts.cumsum())
    return np.repeat(bounds[numbers] - own[:-1], counts) + np.arange(own[-1]), own


def column_index(stations: Sequence[str], components: Sequence[tuple[str, ...]]) -> pd.MultiIndex:
    """The columns of stations that have these components."""
    axes, names = pd.factorize(pd.Index(list(chain.from_iterable(components))))
    numbers = np.repeat(np.arange(len(stations)), list(map(len, components)))
    return _index([pd.Index(list(stations)), names], [numbers, axes])


def _index(levels: list[pd.Index], codes: list[np.ndarray]) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([level.take(at) for level, at in zip(levels, codes, strict=True)], names=LEVELS)
