"""The graph that a network is given at each origin."""

from __future__ import annotations

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from slopeplug_graph.given import GivenGraph
from slopeplug_graph.kernels import best_spatial_kernel, correlation_kernel, fused_kernel, geology_kernel
from slopeplug_graph.optimize import converge
from slopeplug_graph.signals import Signals
from slopeplug_graph.solver import FIRST_STEP_SIZE, Solver

STEPS_AT_ORIGIN = 3


class StationGraph(nn.Module):
    """The module that gives each window's graph.

    Holds what the training span showed, and what the user gave. With no solver, the graph is static.

    A given adjacency is the static graph or, with a solver, stands for the whole kernel of equation 6.
    """

    prior: Tensor
    spatial: Tensor
    geology: Tensor | None

    def __init__(self, stations: int, solver: Solver | None, given: GivenGraph) -> None:
        super().__init__()
        self.solver, self.given = solver, given
        self.register_buffer("prior", torch.zeros(stations, stations))
        self.register_buffer("spatial", torch.zeros(stations, stations))
        geology = None if given.correlations is None else geology_kernel(given.correlations).float()
        geology = geology if given.adjacency is None else torch.ones(stations, stations)
        self.register_buffer("geology", geology, persistent=False)

    def learn(self, windows: Iterable[tuple[Tensor, Tensor]], distances: Tensor) -> None:
        """Run the chain over windows in order of time, each graph the next one's A_prev, and keep the last.

        Each window comes with its mask of readings. A static graph is the spatial kernel, times that of any given
        correlations. With neither distances nor those, it is the windows' mean correlation kernel.
        """
        chain, own = (Signals.of(*window) for window in windows), self.given.adjacency
        geology = None if self.geology is None else self.geology.double()[None]
        fixed = None if own is None else own.clone().fill_diagonal_(0)
        prior, spatial = None, best_spatial_kernel(distances, 1.0 if geology is None else geology[0])
        if self.solver is not None:
            for signals in chain:
                prior, spatial, _ = converge(self.solver, signals, distances, prior, fixed, geology)
        elif own is not None:
            prior = own[None]
        elif geology is not None:
            prior = fused_kernel(spatial, geology)
        elif not distances.any():
            prior = fused_kernel(
                spatial, torch.stack([correlation_kernel(one.values, one.seen) for one in chain]).mean(0)
            )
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
        if self.solver is None:
            return self.prior * linked, windows
        if self.given.adjacency is not None:
            linked = linked * (self.spatial > 0)
        signals = Signals.of(windows, observed)
        geology = correlation_kernel(signals.values, signals.seen) if self.geology is None else self.geology.double()
        kernel = fused_kernel(self.spatial, geology)
        adjacency = prior = (self.prior * linked).double()
        for _ in range(STEPS_AT_ORIGIN):
            adjacency = self.solver.step(signals, adjacency, kernel, prior, FIRST_STEP_SIZE) * linked
        correction = self.solver.smooth(signals, adjacency) - signals.values
        return adjacency.to(windows.dtype), windows + correction.transpose(1, 3).to(windows.dtype)
