"""The cases that training looks at, and the rolling folds that they are cut into."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from slopeplug.forecasting import Record
from slopeplug_auto.cases import Cases

MOST_CASES = 24_000
"""Origins are drawn at random down to this many cases, so that training time does not grow with the site."""
CASES_AT_ONCE = 1024
FOLD_STARTS = (0.3, 0.55, 0.8)
FEWEST_CASES = 12


class Sample(NamedTuple):
    cases: Cases
    moved_mm: np.ndarray
    """From the origin's reading to those at the knots, (case, knot); NaN if unread."""
    places: np.ndarray
    """The record, row and column of each case."""
    times: np.ndarray
    """Of each case's origin and last target."""

    @classmethod
    def draw(
        cls,
        records: Sequence[Record],
        knots: np.ndarray,
        describe: Callable[[Record, np.ndarray], Cases],
        rng: np.random.Generator,
    ) -> Sample | None:
        """Cases with a reading at the origin and at a knot, or None if there are too few to learn from."""
        usable = [_usable(record.readings_mm, knots) for record in records]
        total = sum(cells.sum() for cells in usable)
        parts = []
        for number, (record, cells) in enumerate(zip(records, usable, strict=True)):
            rows = np.flatnonzero(cells.any(axis=1) & (rng.random(len(cells)) * total < MOST_CASES))
            size = max(1, CASES_AT_ONCE // cells.shape[1])
            for origins in (rows[start : start + size] for start in range(0, len(rows), size)):
                position, column = np.nonzero(cells[origins])
                row = origins[position]
                cases = describe(record, origins).take(cells[origins].ravel())
                ahead_mm = record.labels_mm(origins, knots[-1])[position[:, None], knots - 1, column[:, None]]
                places = np.column_stack([np.full_like(row, number), row, column])
                times = record.times.to_numpy().take(row[:, None] + [0, knots[-1]], mode="clip")
                parts.append((cases, ahead_mm - cases.level_mm[:, None], places, times))
        if sum(len(part[1]) for part in parts) < FEWEST_CASES:
            return None
        every_case, *others = zip(*parts, strict=True)
        return cls(Cases.joined(every_case), *map(np.concatenate, others))

    def gather(
        self, records: Sequence[Record], describe: Callable[[Record, np.ndarray], Sequence[np.ndarray]]
    ) -> list[np.ndarray]:
        """More arrays about the same cases. `describe` gives them for every column at some rows of a record."""
        parts = []
        for number, record in enumerate(records):
            _, row, column = self.places[self.places[:, 0] == number].T
            rows, position = np.unique(row, return_inverse=True)
            size = max(1, CASES_AT_ONCE // len(record.columns))
            for start in range(0, len(rows), size):
                cases = ((position - start) * len(record.columns) + column)[position // size == start // size]
                parts.append([array[cases] for array in describe(record, rows[start : start + size])])
        return list(map(np.concatenate, zip(*parts, strict=True)))

    def folds(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Masks of the cases to train on and to forecast. Every target of the first was read by the second's start."""
        origins, ends = self.times.T
        starts = np.unique(np.sort(origins)[(np.array(FOLD_STARTS) * len(origins)).astype(int)])
        fold = np.searchsorted(starts, origins, side="right") - 1
        for number, start in enumerate(starts):
            if (ends <= start).sum() >= FEWEST_CASES:
                yield ends <= start, fold == number


def _usable(readings_mm: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Before its fourth reading, a column's noise and errors are unknown."""
    read = np.isfinite(readings_mm)
    followed = np.zeros_like(read)
    for lead in knots:
        followed[:-lead] |= read[lead:]
    return read & followed & (read.cumsum(axis=0) >= 4)
