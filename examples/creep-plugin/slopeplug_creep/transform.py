"""A window transform maps (window, time) to (window, feature, time), each window on its own."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d, pad

from slopeplug.forecasting import WindowTransform


class Bands(WindowTransform):
    """Splits a window into bands, fast to slow, that sum to it: the differences of ever longer trailing means."""

    def __init__(self, spans: Sequence[int] = (3, 12)) -> None:
        self.spans = spans
        self.features = (*(f"under{span}" for span in spans), "trend")

    def __call__(self, windows: Tensor) -> Tensor:
        signal = windows[:, None]
        means = [avg_pool1d(pad(signal, (span - 1, 0), mode="replicate"), span, stride=1) for span in self.spans]
        smoother = torch.cat([signal, *means, torch.zeros_like(signal)], dim=1)
        return -smoother.diff(dim=1)
