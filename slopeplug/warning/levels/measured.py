"""What is measured of each station on its own, batch by batch, here or on a cluster."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from slopeplug.warning.areas.movement import movement_scores
from slopeplug.warning.levels.history import Batch, History
from slopeplug.warning.triggers.rules import RuleState, follow_station
from slopeplug.warning.triggers.settings import Condition


class Request(NamedTuple):
    """What is to be measured of every batch, and at which instants."""

    instants: np.ndarray
    names: Sequence[str]
    """Of `History.at`."""
    conditions: Sequence[Condition]
    spans: int = 0
    """Of `movement_scores`; 0 if the stations are not to be grouped."""


class Measured(NamedTuple):
    """The measurements for a `Request`. Every array starts with the axes (station, instant)."""

    columns: dict[str, np.ndarray]
    conditions: list[RuleState]
    movement: tuple[np.ndarray, ...]
    """The result of `movement_scores`, or nothing."""

    @classmethod
    def joined(cls, parts: Iterable[Measured], stations: int) -> Measured:
        """The batches one after another. Each is copied into place as it comes, and is then let go."""

        def room(part: np.ndarray) -> np.ndarray:
            return np.empty((stations, *part.shape[1:]), part.dtype)

        whole, start = cls({}, [], ()), 0
        for part in parts:
            if not whole.columns:
                columns = {name: room(values) for name, values in part.columns.items()}
                conditions = [RuleState(*map(room, state)) for state in part.conditions]
                whole = cls(columns, conditions, tuple(map(room, part.movement)))
            for target, values in zip(whole.arrays(), part.arrays(), strict=True):
                target[start : start + len(values)] = values
            start += len(part.columns["health"])
        return whole

    def arrays(self) -> list[np.ndarray]:
        return [*self.columns.values(), *(values for state in self.conditions for values in state), *self.movement]


def measure(request: Request, history: History) -> Measured:
    """The requested measurements of a batch whose history has been worked out."""
    rows = history.rows_at(request.instants)
    return Measured(
        history.at(request.instants, request.names),
        [follow_station(each, history.measures).at(rows) for each in request.conditions],
        movement_scores(history.measures.record, rows, request.spans) if request.spans else (),
    )


def measure_batch(request: Request, batch: Batch) -> Measured:
    """`measure`, from the batch's readings."""
    return measure(request, History.of(batch))
