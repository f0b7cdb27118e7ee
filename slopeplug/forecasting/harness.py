"""Around a network: from raw millimetres with gaps to its input, and from its increments back to millimetres."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from slopeplug.errors import ModelError
from slopeplug.forecasting.device import full_precision
from slopeplug.forecasting.neural.inputs import Layout, NetworkInput, TwoStageNetwork, calendar_features
from slopeplug.forecasting.neural.transforms import WindowTransform, apply_transform
from slopeplug.forecasting.records import Windows
from slopeplug.forecasting.scaling import Normalised, Scaling, level_windows


class Harness(nn.Module):
    """A network with the scales of its training span. Millimetres are in float64, and the network in its own type."""

    step_mm: Tensor
    centre: Tensor
    spread: Tensor

    def __init__(self, network: nn.Module, layout: Layout, transform: WindowTransform | None) -> None:
        super().__init__()
        self.network, self.layout, self.transform = network, layout, transform
        covariates = len(layout.weather) + len(layout.known)
        self.register_buffer("step_mm", torch.ones(()))
        self.register_buffer("centre", torch.zeros(covariates))
        self.register_buffer("spread", torch.ones(covariates))

    def rescale(self, scaling: Scaling) -> None:
        for name, values in scaling._asdict().items():
            self.get_buffer(name).copy_(torch.as_tensor(values))

    def tensor(self, values: np.ndarray) -> Tensor:
        """An array on the network's device, and in its precision."""
        return torch.as_tensor(values).to(self.step_mm).contiguous()

    def inputs(self, windows: Windows) -> tuple[NetworkInput, Normalised]:
        """What the network is given for windows that have the fitted columns."""
        layout = self.layout
        scaling = Scaling(*(self.get_buffer(name).double().numpy(force=True) for name in Scaling._fields))
        normalised = level_windows(windows.cleaned_mm(), scaling.step_mm)
        parts = normalised.path, normalised.observed, np.log(normalised.scale_mm / scaling.step_mm)
        path, observed, activity = (self.tensor(part).unflatten(2, (len(layout.stations), -1)) for part in parts)
        features = path[..., :0]
        if self.transform is not None:
            features = apply_transform(self.transform, path.movedim(1, -1)).movedim(-1, 1).flatten(3)
        known = scaling.covariates(windows.known[:, : layout.lookback + layout.horizon], len(layout.weather))
        shared = scaling.covariates(windows.weather), calendar_features(windows, layout.cycles), known
        last_mm, scale_mm = (part.reshape(activity.shape) for part in (normalised.last_mm, normalised.scale_mm))
        mean_mm = np.nansum(last_mm, 2, keepdims=True) / np.isfinite(last_mm).sum(2, keepdims=True).clip(1)
        rest = map(self.tensor, (*shared, scale_mm, np.nan_to_num(last_mm - mean_mm)))
        return NetworkInput(path, observed, activity, features, *rest), normalised

    @torch.no_grad()
    @full_precision()
    def prepare(self, windows: Windows) -> tuple[Any, Normalised]:
        """All that can be done before any weight acts: the input, through a `TwoStageNetwork`'s first stage."""
        inputs, normalised = self.inputs(windows)
        return self.network.prepare(inputs) if isinstance(self.network, TwoStageNetwork) else inputs, normalised

    def forward(self, inputs: Any, labels: Tensor | None = None) -> Tensor:
        """The path ahead, (batch, horizon, column, quantile), in the windows' scales, with the quantiles in order."""
        layout = self.layout
        labels = None if labels is None else labels.unflatten(2, (len(layout.stations), -1))
        if isinstance(self.network, TwoStageNetwork):
            increments = self.network.increments(inputs, labels)
        else:
            increments = self.network(inputs._replace(labels=labels))
        if increments.shape != (expected := (len(inputs[0]), layout.horizon, len(layout.stations), layout.outputs)):
            raise ModelError(
                f"{type(self.network).__name__} returned the shape {tuple(increments.shape)}, "
                f"where (batch, horizon, station, outputs) is {expected}."
            )
        path = increments.cumsum(dim=1).reshape(*expected[:2], -1, layout.quantiles)
        return path.sort(dim=-1, stable=True).values if layout.quantiles > 1 else path

    @torch.no_grad()
    @full_precision()
    def forecast_mm(self, windows: Windows, *, dropout: bool = False) -> np.ndarray:
        """Forecasts (window, lead, column, quantile), in the weights' own precision. `dropout` leaves that on."""
        training = self.training
        for module in self.eval().dropouts():
            module.train(dropout)
        inputs, normalised = self.prepare(windows)
        path = self(inputs).numpy(force=True)
        self.train(training)
        return normalised.last_mm[..., None] + normalised.scale_mm[..., None] * path

    def dropouts(self) -> list[nn.Module]:
        return [module for module in self.modules() if isinstance(module, nn.modules.dropout._DropoutNd) and module.p]
