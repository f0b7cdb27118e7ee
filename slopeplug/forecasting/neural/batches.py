"""Training batches whose gradient-free preparation is done once a window, within a bounded memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

KEPT_BYTES = 2**28


class PreparedWindows:
    """Keeps what `prepare` gives for each of `count` windows, on its device, until `KEPT_BYTES` are taken.

    `prepare` maps rising positions to nested tuples of tensors, whose first axis runs over those positions. Windows
    past the limit are prepared whenever they are drawn, in a few spare rows of the store.
    """

    def __init__(self, prepare: Callable[[np.ndarray], Any], count: int) -> None:
        self.prepare, self.rows = prepare, np.full(count, -1)
        self.store: Any = None
        self.used = self.capacity = 0

    def __call__(self, positions: np.ndarray) -> Any:
        """The batch of these windows. No batch may be larger than the first."""
        fresh = np.unique(positions[self.rows[positions] < 0])
        if len(fresh):
            if self.used + len(positions) <= self.capacity:  # a full batch costs little more than a few windows
                others = np.setdiff1d(np.flatnonzero(self.rows < 0)[: len(positions)], fresh)
                fresh = np.union1d(fresh, others[: len(positions) - len(fresh)])
            self._write(self.prepare(fresh), len(fresh), spare=len(positions))
            self.rows[fresh] = self.used + np.arange(len(fresh))
        rows = torch.from_numpy(self.rows[positions])
        if self.used + len(fresh) <= self.capacity:
            self.used += len(fresh)
        else:
            self.rows[fresh] = -1
        return tree_map_only(torch.Tensor, lambda kept: kept[rows], self.store)

    def _write(self, batch: Any, count: int, spare: int) -> None:
        if self.store is None:
            size = sum(tensor.nbytes for tensor in _tensors(batch)) / count
            self.capacity = min(len(self.rows), int(KEPT_BYTES / size))
            rows = self.capacity + spare
            self.store = tree_map_only(torch.Tensor, lambda tensor: tensor.new_empty(rows, *tensor.shape[1:]), batch)
        for kept, tensor in zip(_tensors(self.store), _tensors(batch), strict=True):
            kept[self.used : self.used + count] = tensor


def _tensors(batch: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(batch) if leaf is not None]
