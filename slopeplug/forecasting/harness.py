"""Around a network: from raw millimetres with gaps to its input, and from its increments back to millimetres."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn

from slopeplug.errors import ModelError
from slopeplug.forecasting.levelling import Levelled, level_windows, scale_covariates
from slopeplug.forecasting.network import CALENDAR_FEATURES, Layout, NetworkInput
from slopeplug.forecasting.scaling import Scaling
from slopeplug.forecasting.transforms import WindowTransform, apply_transform


class RawBatch(NamedTuple):
    """Axes are (batch, time, column)."""

    readings_mm: Tensor
    covariates: Tensor
    """The weather, then the calendar."""
    known: Tensor | None = None
    labels_mm: Tensor | None = None


class Harness(nn.Module):
    """Levels are handled in the readings' own precision; the network runs in its own."""

    step_mm: Tensor
    centre: Tensor
    spread: Tensor

    def __init__(self, network: nn.Module, layout: Layout, transform: WindowTransform | None) -> None:
        super().__init__()
        self.network = network
        self.layout = layout
        self.transform = transform
        covariates = len(layout.weather) + len(layout.known)
        self.register_buffer("step_mm", torch.ones(()))
        self.register_buffer("centre", torch.zeros(covariates))
        self.register_buffer("spread", torch.ones(covariates))

    def rescale(self, scaling: Scaling) -> None:
        """Take new scales for the displacement and for as many covariates as `scaling` covers."""
        self.step_mm.fill_(float(scaling.step_mm))
        self.centre[: len(scaling.centre)] = torch.as_tensor(scaling.centre)
        self.spread[: len(scaling.spread)] = torch.as_tensor(scaling.spread)

    def prepare(self, batch: RawBatch) -> tuple[NetworkInput, Levelled]:
        dtype, count = self.step_mm.dtype, len(self.layout.weather)
        levelled = level_windows(batch.readings_mm, self.step_mm)

        def by_station(columns: Tensor) -> Tensor:
            return columns.to(dtype).unflatten(2, (len(self.layout.stations), -1))

        path = by_station(levelled.path)
        features = path[..., :0]
        if self.transform is not None:
            features = apply_transform(self.transform, path.movedim(1, -1)).movedim(-1, 1).flatten(3)
        weather = scale_covariates(batch.covariates[..., :count], self.centre[:count], self.spread[:count])
        known = path.new_zeros(len(path), self.layout.lookback + self.layout.horizon, 0)
        if batch.known is not None:
            known = scale_covariates(batch.known, self.centre[count:], self.spread[count:])
        labels = None
        if batch.labels_mm is not None:
            labels = by_station((batch.labels_mm - levelled.level_mm) / levelled.scale_mm)
        inputs = NetworkInput(
            path=path,
            observed=by_station(levelled.observed),
            activity=by_station(torch.log(levelled.scale_mm / self.step_mm)),
            features=features,
            weather=weather.to(dtype),
            calendar=batch.covariates[..., count : count + CALENDAR_FEATURES].to(dtype),
            known=known.to(dtype),
            labels=labels,
        )
        return inputs, levelled

    def forward(self, batch: RawBatch) -> tuple[Tensor, Levelled]:
        """Forecasts in mm, (batch, horizon, column, quantile), with the quantiles in order."""
        inputs, levelled = self.prepare(batch)
        increments = self.network(inputs)
        layout = self.layout
        expected = (len(inputs.path), layout.horizon, len(layout.stations), layout.outputs)
        if increments.shape != expected:
            raise ModelError(
                f"{type(self.network).__name__} returned the shape {tuple(increments.shape)}, "
                f"where (batch, horizon, station, outputs) is {expected}."
            )
        path = increments.cumsum(dim=1).reshape(*expected[:2], -1, layout.quantiles)
        if layout.quantiles > 1:
            path = path.sort(dim=-1, stable=True).values
        return levelled.level_mm[..., None] + levelled.scale_mm[..., None] * path, levelled
