"""The paper's pipeline around either network: denoised windows, their graph, node features, the forecast."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor, nn

from slopeplug.forecasting import Layout, NetworkInput, TwoStageNetwork, extent
from slopeplug_graph.dcrnn import DCRNN
from slopeplug_graph.features import LinearForecast, NodeFeatures
from slopeplug_graph.solver import Solver
from slopeplug_graph.station_graph import StationGraph
from slopeplug_graph.wavenet import GraphWaveNet


class GraphNetwork(TwoStageNetwork):
    """`build_core(inputs, steps)` gives the network proper, whose output corrects a linear forecast.

    Both start at zero, so the untrained whole is persistence.
    """

    replayable = True

    def __init__(
        self,
        layout: Layout,
        solver: Solver | None,
        group_steps: int,
        build_core: Callable[[int, int], DCRNN | GraphWaveNet],
    ) -> None:
        super().__init__()
        self.layout = layout
        cleaned = layout.features + (solver is not None)
        self.graph = StationGraph(len(layout.stations), solver)
        self.features = NodeFeatures(layout, group_steps, cleaned)
        self.linear = LinearForecast(layout, cleaned)
        self.core = build_core(self.features.width, self.features.groups)
        nn.init.zeros_(self.core.head.weight)
        nn.init.zeros_(self.core.head.bias)
        ahead = torch.zeros(layout.horizon * len(layout.known), layout.horizon * layout.outputs)
        self.from_known = nn.Parameter(ahead) if layout.known else None

    def graph_and_signals(self, inputs: NetworkInput) -> tuple[Tensor, Tensor]:
        """Each window's graph, and its cleaned paths (batch, time, station, component, kind): the transform's, and Z.

        The graph is found on the transform's output if that is one signal, and otherwise on the readings.
        """
        cleaned = inputs.features.unflatten(-1, (self.layout.components, self.layout.features))
        scale = inputs.activity.exp()
        signals = cleaned[..., 0] if self.layout.features == 1 else inputs.path
        adjacency, smoothed = self.graph(signals * scale, inputs.observed)
        if self.graph.solver is not None:
            cleaned = torch.cat([cleaned, (smoothed / scale)[..., None]], dim=-1)
        return adjacency, cleaned

    def prepare(self, inputs: NetworkInput) -> tuple[Tensor, ...]:
        layout, device = self.layout, inputs.path.device
        adjacency, cleaned = self.graph_and_signals(inputs)
        steadiness = (2 * extent(inputs.path) / layout.lookback).clamp(max=1)
        # The core's outputs stay near 1 whether the path is noise or runs a mean step further with each lead.
        leads = torch.arange(layout.horizon, device=device)[:, None, None]
        unit = 1 + leads * steadiness.repeat_interleave(layout.quantiles, dim=-1) / 4
        # With a self-loop, normalising the rows cannot turn a faint edge into a station's whole input.
        looped = adjacency + torch.eye(len(layout.stations), device=device)
        terms, ahead = self.linear.terms(inputs.path, cleaned, steadiness), inputs.known[:, -layout.horizon :]
        return self.features(inputs, cleaned), looped, terms, unit, ahead.flatten(1)

    def increments(self, prepared: tuple[Tensor, ...], labels: Tensor | None) -> Tensor:
        features, adjacency, terms, unit, ahead = prepared
        path = self.linear(terms)
        if labels is not None:
            labels = (labels.repeat_interleave(self.layout.quantiles, dim=-1) - path.detach()) / unit
        correction = self.core(features, adjacency, labels)
        if self.from_known is not None:
            correction = correction + (ahead @ self.from_known).view(len(ahead), self.layout.horizon, 1, -1)
        path = path + unit * correction
        return path.diff(dim=1, prepend=torch.zeros_like(path[:, :1]))
