"""What surrounds each network: its inputs, its graph if it has one, and the linear forecast that it corrects."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from slopeplug.forecasting import Layout, NetworkInput, TwoStageNetwork, extent
from slopeplug_graph.features import SERIES_FEATURES, LinearForecast, NodeFeatures, series_features
from slopeplug_graph.printed import PrintedGraph
from slopeplug_graph.station_graph import StationGraph


class CorrectingNetwork(TwoStageNetwork):
    """A network, `core`, whose output corrects a linear forecast. All of the graph paper's networks get this alike.

    Both start at zero, so the untrained whole is persistence. `cleaned` counts the denoised forms of each path.
    """

    replayable = True

    def __init__(self, layout: Layout, cleaned: int, core: Any) -> None:
        super().__init__()
        self.layout, self.linear, self.core = layout, LinearForecast(layout, cleaned), core
        nn.init.zeros_(core.head.weight)
        nn.init.zeros_(core.head.bias)
        ahead = torch.zeros(layout.horizon * len(layout.known), layout.horizon * layout.outputs)
        self.from_known = nn.Parameter(ahead) if layout.known else None

    def correction(self, inputs: list[Tensor], labels: Tensor | None) -> Tensor:
        """The core's output, (batch, horizon, station, output), from what `prepare` gave before `linear_inputs`."""
        return self.core(*inputs, labels)

    def linear_inputs(self, inputs: NetworkInput, cleaned: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The linear forecast's terms, the unit of the correction, and the covariates that are known ahead."""
        layout = self.layout
        steadiness = (2 * extent(inputs.path) / layout.lookback).clamp(max=1)
        # The core's outputs stay near 1 whether the path is noise or runs a mean step further with each lead.
        leads = torch.arange(layout.horizon, device=inputs.path.device)[:, None, None]
        unit = 1 + leads * steadiness.repeat_interleave(layout.quantiles, dim=-1) / 4
        return self.linear.terms(inputs.path, cleaned, steadiness), unit, inputs.known[:, -layout.horizon :].flatten(1)

    def increments(self, prepared: tuple[Tensor, ...], labels: Tensor | None) -> Tensor:
        *inputs, terms, unit, ahead = prepared
        path = self.linear(terms)
        if labels is not None:
            labels = (labels.repeat_interleave(self.layout.quantiles, dim=-1) - path.detach()) / unit
        correction = self.correction(inputs, labels)
        if self.from_known is not None:
            correction = correction + (ahead @ self.from_known).view(len(ahead), self.layout.horizon, 1, -1)
        path = path + unit * correction
        return path.diff(dim=1, prepend=torch.zeros_like(path[:, :1]))


class GraphNetwork(CorrectingNetwork):
    """The paper's pipeline: denoised windows, their graph, node features, and the core that `build_core` gives."""

    def __init__(
        self,
        layout: Layout,
        graph: StationGraph | PrintedGraph,
        group_steps: int,
        build_core: Callable[[NodeFeatures], nn.Module],
    ) -> None:
        cleaned = layout.features + (graph.solver is not None)
        features = NodeFeatures(layout, group_steps, cleaned)
        super().__init__(layout, cleaned, build_core(features))
        self.graph, self.features = graph, features
        self.loop_weight = graph.given.loop_weight if graph.solver is None else 1.0

    def graph_and_signals(self, inputs: NetworkInput) -> tuple[Tensor, Tensor]:
        """Each window's graph, and its cleaned paths (batch, time, station, component, kind): the transform's, and Z.

        The graph is found on the transform's output if that is one signal, and otherwise on the readings.
        """
        cleaned = inputs.features.unflatten(-1, (self.layout.components, self.layout.features))
        signals = cleaned[..., 0] if self.layout.features == 1 else inputs.path
        if isinstance(self.graph, PrintedGraph):
            adjacency, smoothed_mm = self.graph(signals.double() * inputs.scale_mm + inputs.offset_mm, inputs.observed)
            # The printed Z mixes the stations' levels. Like the readings, it is taken from its own last value.
            smoothed = (smoothed_mm - smoothed_mm[:, -1:]).to(signals.dtype) / inputs.scale_mm
        else:
            scale = inputs.activity.exp()
            adjacency, smoothed = self.graph(signals * scale, inputs.observed)
            smoothed = smoothed / scale
        return adjacency, cleaned if self.graph.solver is None else torch.cat([cleaned, smoothed[..., None]], dim=-1)

    def prepare(self, inputs: NetworkInput) -> tuple[Tensor, ...]:
        adjacency, cleaned = self.graph_and_signals(inputs)
        # With a self-loop, normalising the rows cannot turn a faint edge into a station's whole input.
        loops = torch.diag_embed(self.loop_weight * (adjacency.diagonal(dim1=-2, dim2=-1) == 0))
        return self.features(inputs, cleaned), adjacency + loops, *self.linear_inputs(inputs, cleaned)


class SeriesNetwork(CorrectingNetwork):
    """The pipeline around a core that takes no graph.

    Each component of each station, and each covariate, is one series to it.

    `build_core(inputs, series)` is told the features of a series, and their number.
    """

    def __init__(self, layout: Layout, build_core: Callable[[int, int], nn.Module]) -> None:
        series = len(layout.columns) + len(layout.weather) + len(layout.known)
        super().__init__(layout, layout.features, build_core(SERIES_FEATURES + layout.features, series))

    def prepare(self, inputs: NetworkInput) -> tuple[Tensor, ...]:
        cleaned = inputs.features.unflatten(-1, (self.layout.components, self.layout.features))
        return series_features(inputs, cleaned), *self.linear_inputs(inputs, cleaned)

    def correction(self, inputs: list[Tensor], labels: Tensor | None) -> Tensor:
        by_column = self.core(*inputs)[:, :, : len(self.layout.columns)]
        return by_column.unflatten(2, (len(self.layout.stations), -1)).flatten(3)
