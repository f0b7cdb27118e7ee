import numpy as np
import pytest
import torch

from slopeplug.forecasting.neural import batches


@pytest.mark.parametrize("room", [0, 30, 100])
def test_each_draw_is_right_and_what_fits_is_prepared_once(room, monkeypatch):
    monkeypatch.setattr(batches, "KEPT_BYTES", room * 16)
    prepared = []

    def prepare(positions):
        prepared.extend(positions)
        return (torch.tensor(positions), None), torch.tensor(positions)[:, None] / torch.ones(2)

    windows, rng = batches.PreparedWindows(prepare, 100), np.random.default_rng(0)
    for _ in range(200):
        drawn = rng.integers(100, size=8)
        (found, nothing), pairs = windows(drawn)
        assert found.tolist() == pairs[:, 1].tolist() == drawn.tolist() and nothing is None
    assert len(windows.store[0]) == room + 8
    assert room - 8 <= (np.bincount(prepared) == 1).sum() <= room
