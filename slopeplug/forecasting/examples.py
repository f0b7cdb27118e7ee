"""The windows that a model is trained on, and those that are set aside to stop its training."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from slopeplug.errors import ModelError
from slopeplug.forecasting.records import Record, Windows

MOST_BLOCKS = 5
MOST_VALIDATION_WINDOWS = 1024


@dataclass(frozen=True, eq=False)
class Examples:
    """A set of training examples, each an origin in one of some records."""

    records: Sequence[Record]
    """The records that the windows are cut from."""
    owners: np.ndarray
    """The position in `records` of each example's record, rising."""
    origins: np.ndarray
    """Each example's last input row in its record."""

    @classmethod
    def of(
        cls, records: Sequence[Record], lookback: int, horizon: int, stride: int = 1, most: int | None = None
    ) -> Examples:
        """Every origin with a whole lookback and horizon in its record, and a reading in each.

        Parameters
        ----------
        records
            The training records.
        lookback, horizon
            The rows of input and of labels.
        stride
            The rows between origins, counted back from a record's end as in Darts.
        most
            Keep only this many of the latest origins of each record.
        """
        found = []
        for record in records:
            origins = np.arange(len(record.times) - 1 - horizon, lookback - 2, -stride)[:most][::-1]
            count = np.pad(np.isfinite(record.readings_mm).cumsum(axis=0), ((1, 0), (0, 0)))
            before = count[origins + 1] > count[origins + 1 - lookback]
            found.append(origins[(before & (count[origins + 1 + horizon] > count[origins + 1])).any(axis=1)])
        if not any(map(len, found)):
            raise ModelError(
                f"A lookback and a horizon take {lookback + horizon} rows, with readings in both. "
                "No stretch has that, so there is nothing to fit."
            )
        return cls(records, np.repeat(np.arange(len(found)), list(map(len, found))), np.concatenate(found))

    def __len__(self) -> int:
        return len(self.origins)

    def __getitem__(self, chosen: np.ndarray) -> Examples:
        return Examples(self.records, self.owners[chosen], self.origins[chosen])

    def at_most(self, count: int) -> Examples:
        """An evenly spread subset.

        Parameters
        ----------
        count
            Its greatest size.
        """
        return self[np.linspace(0, len(self) - 1, min(len(self), count)).round().astype(int)]

    def split(self, validation: Examples | None, holdout: float, horizon: int) -> tuple[Examples, Examples]:
        """The examples to train on, and those that decide when training stops.

        Parameters
        ----------
        validation
            Given examples to stop on, if there are any.
        holdout
            Otherwise, the share of these to set aside.
        horizon
            The rows of labels, which the two sets must not share.
        """
        if validation:
            return self, validation.at_most(MOST_VALIDATION_WINDOWS)
        ends = np.array([len(record.times) for record in self.records])
        kept, held = hold_out(self.origins - ends[self.owners], holdout, horizon)
        return self[kept], self[held].at_most(MOST_VALIDATION_WINDOWS)

    def windows(self, length: int) -> Windows:
        """The examples' inputs.

        Parameters
        ----------
        length
            The rows in a window.
        """
        return Windows.joined(self.gather(lambda record, origins: record.windows(origins, length)))

    def labels_mm(self, horizon: int) -> np.ndarray:
        """The readings that followed, in mm, (example, lead, column).

        Parameters
        ----------
        horizon
            The number of leads.
        """
        return np.concatenate(self.gather(lambda record, origins: record.labels_mm(origins, horizon)))

    def gather(self, cut: Callable) -> list:
        """A function's result on each record that has examples.

        Parameters
        ----------
        cut
            Is called with the record and its origins.
        """
        return [cut(self.records[owner], self.origins[self.owners == owner]) for owner in np.unique(self.owners)]


def hold_out(origins: np.ndarray, share: float, horizon: int) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the training and the validation origins, which have no label in common.

    Validation takes blocks spread over the record, since its last stretch alone may be all rest. A record too
    short to spare them is all used for training.
    """
    span = np.ptp(origins) + 1
    if blocks := min(MOST_BLOCKS, int(span * share / (2 * horizon))):
        period = span / blocks
        from_middle = np.abs((origins - origins.min()) % period - period / 2)
        training, validation = from_middle >= share * period / 2 + horizon, from_middle < share * period / 2
        if training.any() and validation.any():
            return training, validation
    return np.ones(len(origins), bool), np.zeros(len(origins), bool)
