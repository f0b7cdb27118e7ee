"""The cases that training looks at, and the rolling folds that they are cut into."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from slopeplug.forecasting import Record, Windows, shared_components
from slopeplug_auto.cases import Cases

MOST_CASES = 12_000
"""Origins are drawn at random down to this many cases, so that training time does not grow with the record."""
MOST_STATIONS, MANY_STATIONS = 128, 32
"""Training reads at most the first. From the second on it draws half as many cases, which then seldom overlap."""
CASES_AT_ONCE = 1024
FOLD_STARTS = (0.3, 0.55, 0.8)
FEWEST_CASES = 12


class Sample(NamedTuple):
    """The training cases, and where each lies in the records."""

    cases: Cases
    path_mm: np.ndarray
    """The movement from the origin's reading, (case, lead); NaN if unread."""
    knots: np.ndarray
    """The leads that are learned."""
    places: np.ndarray
    """The record, row and column of each case."""
    times: np.ndarray
    """Of each case's origin and last target."""

    @classmethod
    def draw(
        cls,
        records: Sequence[Record],
        knots: np.ndarray,
        length: int,
        describe: Callable[[Windows], Cases],
        rng: np.random.Generator,
    ) -> Sample | None:
        """Cases with a reading at the origin and at a knot, or None if there are too few to learn from."""
        usable = [_usable(record.readings_mm, knots) for record in records]
        total = sum(cells.sum() for cells in usable) * (2 if len(records) >= MANY_STATIONS else 1)
        parts = []
        for number, (record, cells) in enumerate(zip(records, usable, strict=True)):
            rows = np.flatnonzero(rng.random(len(cells)) * total < MOST_CASES)
            position, column = np.nonzero(cells[rows])
            row = rows[position]
            path_mm = record.labels_mm(rows, knots[-1])[position, :, column] - record.readings_mm[row, column, None]
            times = record.times.to_numpy().take(row[:, None] + [0, knots[-1]], mode="clip")
            parts.append((path_mm, np.column_stack([np.full_like(row, number), row, column]), times))
        path_mm, places, times = map(np.concatenate, zip(*parts, strict=True))
        if len(places) < FEWEST_CASES:
            return None
        return cls(Cases(*_gather(records, places, length, describe)), path_mm, knots, places, times)

    @property
    def moved_mm(self) -> np.ndarray:
        """The movement at the knots, (case, knot)."""
        return self.path_mm[:, self.knots - 1]

    def gather(
        self, records: Sequence[Record], length: int, describe: Callable[[Windows], Sequence[np.ndarray]]
    ) -> list[np.ndarray]:
        """More arrays about the same cases. `describe` gives them for every column of windows of this length."""
        return _gather(records, self.places, length, describe)

    def folds(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Masks of the cases to train on and to forecast. Every target of the first was read by the second's start."""
        origins, ends = self.times.T
        starts = np.unique(np.sort(origins)[(np.array(FOLD_STARTS) * len(origins)).astype(int)])
        fold = np.searchsorted(starts, origins, side="right") - 1
        for number, start in enumerate(starts):
            if (ends <= start).sum() >= FEWEST_CASES:
                yield ends <= start, fold == number


def some_stations(network: Record) -> Record:
    """At most `MOST_STATIONS` of a network, evenly spaced in rank from the one that moved most to the least."""
    axes = len(shared_components(network.columns))
    if not axes or len(network.columns) <= axes * MOST_STATIONS:
        return network
    range_mm = np.fmax.reduce(network.readings_mm) - np.fmin.reduce(network.readings_mm)
    range_mm = np.fmax.reduce(range_mm.reshape(-1, axes), axis=1)
    ranked = np.argsort(-range_mm, kind="stable")[: max(1, np.isfinite(range_mm).sum())]
    stations = np.unique(ranked[np.linspace(0, len(ranked) - 1, MOST_STATIONS).round().astype(int)])
    columns = (stations[:, None] * axes + np.arange(axes)).ravel()
    tables = {name: getattr(network, name) for name in network.ARRAYS["columns"]}
    taken = {name: table.take(columns, axis=1) for name, table in tables.items() if table is not None}
    return replace(network, columns=tuple(network.columns[at] for at in columns), **taken)


def _gather(
    records: Sequence[Record], places: np.ndarray, length: int, describe: Callable[[Windows], Sequence[np.ndarray]]
) -> list[np.ndarray]:
    """Describe the cases at these places, which are in order, in batches that run across the records."""
    origins, position = np.unique(places[:, :2], axis=0, return_inverse=True)
    width, parts = len(records[0].columns), []
    size = max(1, CASES_AT_ONCE // width)
    for start in range(0, len(origins), size):
        number, row = origins[start : start + size].T
        windows = Windows.joined([records[one].windows(row[number == one], length) for one in np.unique(number)])
        cases = ((position - start) * width + places[:, 2])[position // size == start // size]
        parts.append([array[cases] for array in describe(windows)])
    return list(map(np.concatenate, zip(*parts, strict=True)))


def _usable(readings_mm: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Mark the cases that training can use.

    Before its fourth reading, a column's noise and errors are unknown.
    """
    read = np.isfinite(readings_mm)
    followed = np.zeros_like(read)
    for lead in knots:
        followed[:-lead] |= read[lead:]
    return read & followed & (read.cumsum(axis=0) >= 4)
