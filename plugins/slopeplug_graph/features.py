"""What the graph networks read at each node, and the linear forecast that they correct."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from slopeplug.forecasting import CALENDAR_FEATURES, Layout, NetworkInput, extent
from slopeplug.signal import trailing_filters

SPAN_SHARES = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)
SERIES_FEATURES = 5


def series_features(inputs: NetworkInput, cleaned: Tensor) -> Tensor:
    """(batch, time, series, feature): each column of readings and then each covariate, which fills one feature."""
    path, reach = inputs.path, 1 + extent(inputs.path)
    sizes = (part.expand_as(path) / 2 for part in (inputs.activity, reach.log()))
    own = torch.stack([path / reach, path.asinh(), inputs.observed - 1, *sizes], dim=-1)
    readings = torch.cat([own, cleaned.asinh()], dim=-1).flatten(2, 3)
    drivers = torch.cat([inputs.weather, inputs.known[:, : path.shape[1]]], dim=-1)
    return torch.cat([readings, nn.functional.pad(drivers[..., None], (0, readings.shape[-1] - 1))], dim=2)


class NodeFeatures(nn.Module):
    """(batch, group, station, width): the window in groups of `group_steps`, the last of which ends at the origin."""

    averages: Tensor
    ends: Tensor

    def __init__(self, layout: Layout, group_steps: int, cleaned: int) -> None:
        super().__init__()
        ends = torch.arange(layout.lookback - 1, -1, -group_steps).flip(0)
        age = ends[:, None] - torch.arange(layout.lookback)
        inside = ((age >= 0) & (age < group_steps)).float()
        self.register_buffer("averages", inside / inside.sum(-1, keepdim=True), persistent=False)
        self.register_buffer("ends", ends, persistent=False)
        self.groups, self.group_steps = len(ends), group_steps
        self.calendar_at = layout.components * (6 + cleaned) + len(layout.weather)
        self.width = self.calendar_at + CALENDAR_FEATURES + len(layout.known)

    def forward(self, inputs: NetworkInput, cleaned: Tensor) -> Tensor:
        drivers = torch.cat([inputs.weather, inputs.calendar, inputs.known[:, : inputs.path.shape[1]]], dim=-1)
        path, observed = (self._grouped(part) for part in (inputs.path, inputs.observed))
        reach = 1 + extent(inputs.path)
        parts = [
            path / reach,
            (path - path[:, -1:]).asinh(),
            path.diff(dim=1, prepend=path[:, :1]) / self.group_steps**0.5,
            observed - 1,
            (cleaned[:, self.ends] - path[..., None]).flatten(3).asinh(),
            torch.cat([inputs.activity, reach.log()], dim=-1).expand(-1, self.groups, -1, -1) / 2,
            (self.averages @ drivers)[:, :, None].expand(-1, -1, path.shape[2], -1),
        ]
        return torch.cat(parts, dim=-1)

    def _grouped(self, values: Tensor) -> Tensor:
        return (self.averages @ values.flatten(2)).unflatten(2, values.shape[2:])


class LinearForecast(nn.Module):
    """A path, (batch, horizon, station, output), from each component's own trailing levels and slopes.

    Every station and component shares the weights. They start at zero, and shift with the window's steadiness.
    """

    filters: Tensor
    gains: Tensor

    def __init__(self, layout: Layout, cleaned: int) -> None:
        super().__init__()
        spans = [max(2, round(share * layout.lookback)) for share in SPAN_SHARES]
        slopes, means = torch.tensor(trailing_filters(layout.lookback, spans)[:, :, -1]).float()
        slopes, mean_age = slopes[2:], means @ torch.arange(layout.lookback - 1.0, -1, -1)[:, None]
        self.register_buffer("filters", torch.cat([slopes, means + mean_age * slopes[-1]]), persistent=False)
        gains = torch.ones(len(self.filters) + cleaned, layout.horizon, 1)
        gains[: len(slopes)] = torch.arange(1.0, layout.horizon + 1)[:, None]
        self.register_buffer("gains", gains, persistent=False)
        self.weight = nn.Parameter(torch.zeros(2, len(gains), layout.horizon, layout.quantiles))

    def terms(self, path: Tensor, cleaned: Tensor, steadiness: Tensor) -> Tensor:
        """What the weights act on, (batch, station, component, term)."""
        terms = torch.cat([path.movedim(1, -1) @ self.filters.T, cleaned[:, -1]], dim=-1)
        blend = steadiness[:, 0, ..., None].sqrt()
        return torch.cat([terms * (1 - blend), terms * blend], dim=-1)

    def forward(self, terms: Tensor) -> Tensor:
        return torch.einsum("bsck,khq->bhscq", terms, (self.weight * self.gains).flatten(0, 1)).flatten(3)
