"""The GRU's input at each step: displacement, VMD modes, lags and the calendar (equations 1, 7 and 11)."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn

from slopeplug.forecasting import CALENDAR_FEATURES, Layout, NetworkInput, extent
from slopeplug.signal import trailing_filters

LEAST_ROUGHNESS = 0.02
TREND_GAIN = 8
"""Lets the trend's weight get from zero to one within a short training."""


class Features(NamedTuple):
    """What VGCAT-Net reads of a batch of windows."""

    steps: Tensor
    """(batch, time, width), for the GRU."""
    newest: Tensor
    """(batch, component, width): the trend, and the lag features about it at the origin."""
    roughness: Tensor
    """(batch, 1, component): the mean departure of a step from the trend. About 1 for noise, and 0 for a ramp."""


class StepFeatures(nn.Module):
    """The features of a one-station batch."""

    slopes: Tensor
    means: Tensor

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        lags = sorted({min(lag, layout.lookback - 1) for lag in (1, 3, 8, 24, layout.lookback)})
        slopes, means = torch.tensor(trailing_filters(layout.lookback, [lag + 1 for lag in lags])).float()
        self.register_buffer("slopes", slopes, persistent=False)
        self.register_buffer("means", means - torch.eye(layout.lookback), persistent=False)
        self.newest_width = 2 * len(lags)
        each_component = 6 + layout.features + self.newest_width
        self.width = layout.components * each_component + CALENDAR_FEATURES + len(layout.known)

    def forward(self, inputs: NetworkInput) -> Features:
        path, steps = inputs.path[:, :, 0], inputs.path.shape[1]
        reach = 1 + extent(path)
        trend = self.slopes[-1, -1:] @ path
        detrended = path - trend * torch.arange(1 - steps, 1, device=path.device)[:, None]
        departures = detrended.diff(dim=1, prepend=detrended[:, :1])
        roughness = departures.abs().mean(dim=1, keepdim=True) + LEAST_ROUGHNESS
        modes = inputs.features[:, :, 0].unflatten(-1, (path.shape[-1], -1))
        slopes, means = (torch.einsum("kts,bsc->btck", lag, path).flatten(2) for lag in (self.slopes, self.means))
        window_wide = torch.cat([inputs.activity[:, :, 0], reach.log()], dim=-1).expand(-1, steps, -1)
        parts = [
            path / reach,
            (detrended / roughness / 4).asinh(),
            (departures / roughness).asinh(),
            inputs.observed[:, :, 0] - 1,
            (modes / reach[..., None]).flatten(2),
            slopes,
            means.asinh(),
            window_wide / 2,
            inputs.calendar,
            inputs.known[:, :steps],
        ]
        newest = [TREND_GAIN * trend, self.slopes[:-1, -1] @ detrended, (self.means[:, -1] @ detrended).asinh()]
        return Features(torch.cat(parts, dim=-1), torch.cat(newest, dim=1).mT, roughness)
