"""The default model."""

from __future__ import annotations

import numpy as np

from slopeplug.forecasting import WindowModel, Windows


class AutoModel(WindowModel):
    """A first member: the median level carried on at the median rate."""

    def forecast_windows(self, windows: Windows) -> np.ndarray:
        held, span = windows.held_mm, max(1, self.input_chunk_length // 4)
        rises = np.ma.masked_invalid(held[:, span:] - held[:, :-span])[:, -span:]
        rate = np.ma.median(rises, axis=1, keepdims=True).filled(0) / span
        return held[:, -1:] + rate * np.arange(1, self.output_chunk_length + 1)[:, None]
