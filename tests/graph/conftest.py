from typing import NamedTuple

import numpy as np
import pytest


class Planted(NamedTuple):
    readings: np.ndarray
    truth: np.ndarray
    coordinates: np.ndarray
    blocks: np.ndarray

    def contrast(self, adjacency):
        """The mean weight within blocks, and between them."""
        same = self.blocks[:, None] == self.blocks
        return adjacency[same & ~np.eye(len(same), dtype=bool)].mean(), adjacency[~same].mean()


@pytest.fixture(scope="session")
def plant():
    def plant(seed=0, stations=15, blocks=3, steps=1300, switch=False):
        """Random-walk blocks unrelated to position, with 2 mm noise. With `switch`, station 0 joins block 1."""
        rng = np.random.default_rng(seed)
        member, moves = np.arange(stations) % blocks, rng.normal(size=(blocks, steps))
        increments = moves[member]
        if switch:
            increments[0, steps // 2 :] = moves[1, steps // 2 :]
        truth = increments.cumsum(axis=1) + rng.uniform(-500, 500, (stations, 1))
        return Planted(truth + 2 * rng.normal(size=truth.shape), truth, rng.uniform(0, 500, (stations, 3)), member)

    return plant
