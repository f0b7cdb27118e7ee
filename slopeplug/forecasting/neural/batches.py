"""Training batches whose gradient-free preparation is done once a window, within a bounded memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_flatten, tree_unflatten

KEPT_BYTES = 2**28


class PreparedWindows:
    """Keeps what `prepare` gives for each of `count` windows, on its device, until `KEPT_BYTES` are taken.

    `prepare` maps rising positions to nested tuples of tensors, whose first axis runs over those positions. Windows
    past the limit are prepared whenever they are drawn, in a few spare rows of the store.
    """

    def __init__(self, prepare: Callable[[np.ndarray], Any], count: int) -> None:
        self.prepare, self.rows = prepare, np.full(count, -1)
        self.store: list[Any] = []
        self.used = self.capacity = 0

    def __call__(self, positions: np.ndarray) -> Any:
        """The batch of these windows. No batch may be larger than the first."""
        fresh = np.unique(positions[self.rows[positions] < 0])
        if len(fresh):
            if self.used + len(positions) <= self.capacity:  # a full batch costs little more than a few windows
                others = np.setdiff1d(np.flatnonzero(self.rows < 0)[: len(positions)], fresh)
                fresh = np.union1d(fresh, others[: len(positions) - len(fresh)])
            self._write(self.prepare(fresh), spare=len(positions))
            self.rows[fresh] = self.used + np.arange(len(fresh))
        rows = torch.from_numpy(self.rows[positions]).to(self.store[0].device, non_blocking=True)
        if self.used + len(fresh) <= self.capacity:
            self.used += len(fresh)
        else:
            self.rows[fresh] = -1
        return tree_unflatten([kept if kept is None else kept.index_select(0, rows) for kept in self.store], self.nest)

    def _write(self, batch: Any, spare: int) -> None:
        leaves, self.nest = tree_flatten(batch)
        if not self.store:
            size = sum(leaf[0].nbytes for leaf in leaves if leaf is not None)
            self.capacity = min(len(self.rows), KEPT_BYTES // size)
            rows = self.capacity + spare
            self.store = [leaf if leaf is None else leaf.new_empty(rows, *leaf.shape[1:]) for leaf in leaves]
        for kept, leaf in zip(self.store, leaves, strict=True):
            if leaf is not None:
                kept[self.used : self.used + len(leaf)] = leaf
