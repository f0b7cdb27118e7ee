"""The graph that a network is given at each origin."""

from __future__ import annotations

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from slopeplug_graph.kernels import best_spatial_kernel, correlation_kernel, fused_kernel
from slopeplug_graph.optimize import converge
from slopeplug_graph.signals import Signals
from slopeplug_graph.solver import FIRST_STEP_SIZE, Solver

STEPS_AT_ORIGIN = 3


class StationGraph(nn.Module):
    """Holds what the training span showed. With no solver, the graph is static."""

    prior: Tensor
    spatial: Tensor

    def __init__(self, stations: int, solver: Solver | None) -> None:
        super().__init__()
        self.solver = solver
        self.register_buffer("prior", torch.zeros(stations, stations))
        self.register_buffer("spatial", torch.zeros(stations, stations))

    def learn(self, windows: Iterable[Signals], distances: Tensor) -> None:
        """Run the chain over windows in order of time, each graph the next one's A_prev, and keep the last.

        A static graph is the spatial kernel or, without coordinates, the windows' mean correlation kernel.
        """
        prior, spatial = None, best_spatial_kernel(distances)
        if self.solver is not None:
            for signals in windows:
                prior, spatial, _ = converge(self.solver, signals, distances, prior)
        elif not distances.any():
            geology = torch.stack([correlation_kernel(one.values, one.seen) for one in windows])
            prior = fused_kernel(spatial, geology.mean(0))
        self.spatial.copy_(spatial)
        self.prior.copy_(fused_kernel(spatial) if prior is None else prior[0])

    @torch.no_grad()
    def forward(self, windows: Tensor, observed: Tensor) -> tuple[Tensor, Tensor]:
        """Each window's graph, (batch, station, station), and Z, from that window and the prior alone.

        Windows are (batch, time, station, component), in one unit for all stations. A station with under two
        readings in a window has no edges there.
        """
        present = (observed.sum(1).amax(-1, keepdim=True) > 1).to(windows.dtype)
        linked = present * present.mT
        adjacency = prior = self.prior * linked
        if self.solver is None:
            return adjacency, windows
        signals = Signals.of(windows, observed)
        kernel = fused_kernel(self.spatial, correlation_kernel(signals.values, signals.seen))
        adjacency = prior = prior.double()
        for _ in range(STEPS_AT_ORIGIN):
            adjacency = self.solver.step(signals, adjacency, kernel, prior, FIRST_STEP_SIZE) * linked
        correction = self.solver.smooth(signals, adjacency) - signals.values
        return adjacency.to(windows.dtype), windows + correction.transpose(1, 3).to(windows.dtype)
