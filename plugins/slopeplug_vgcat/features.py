"""The GRU's input at each step: displacement, VMD modes, lags and the calendar (equations 1, 7 and 11)."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from slopeplug.forecasting import Layout, NetworkInput
from slopeplug.forecasting.network import CALENDAR_FEATURES


def lag_filters(lookback: int, lags: list[int]) -> tuple[Tensor, Tensor]:
    """Matrices (lag, time, time) that give the slope, and the mean less the value, over each trailing span."""
    step = torch.arange(lookback)
    age = step[:, None] - step
    inside = ((age >= 0) & (age <= torch.tensor(lags)[:, None, None])).float()
    means = inside / inside.sum(-1, keepdim=True)
    centred = inside * (step - (means * step).sum(-1, keepdim=True))
    slopes = centred / centred.square().sum(-1, keepdim=True).clamp(min=0.5)
    return slopes, means - torch.eye(lookback)


class StepFeatures(nn.Module):
    """(batch, time, width) from a one-station batch."""

    slopes: Tensor
    means: Tensor

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        lags = sorted({min(lag, layout.lookback - 1) for lag in (1, 3, 8, 24, layout.lookback)})
        slopes, means = lag_filters(layout.lookback, lags)
        self.register_buffer("slopes", slopes, persistent=False)
        self.register_buffer("means", means, persistent=False)
        each_component = 4 + layout.features + 2 * len(lags)
        self.width = layout.components * each_component + CALENDAR_FEATURES + len(layout.known)

    def forward(self, inputs: NetworkInput) -> Tensor:
        path, steps = inputs.path[:, :, 0], inputs.path.shape[1]
        # A steady trend spans as many mean steps as the window is long; noise spans one or two.
        reach = 1 + path.abs().mean(dim=1, keepdim=True)
        modes = inputs.features[:, :, 0].unflatten(-1, (path.shape[-1], -1))
        slopes, means = (torch.einsum("kts,bsc->btck", lag, path).flatten(2) for lag in (self.slopes, self.means))
        window_wide = torch.cat([inputs.activity[:, :, 0], reach.log()], dim=-1).expand(-1, steps, -1)
        parts = [
            path / reach,
            inputs.observed[:, :, 0] - 1,
            (modes / reach[..., None]).flatten(2),
            slopes,
            means.asinh(),
            window_wide / 2,
            inputs.calendar,
            inputs.known[:, :steps],
        ]
        return torch.cat(parts, dim=-1)
