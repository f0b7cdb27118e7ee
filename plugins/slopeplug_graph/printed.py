"""Equations 4, 5 and 7 and Algorithm 1 exactly as the paper prints them, for comparison with the mended solver."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from slopeplug_graph.given import GivenGraph
from slopeplug_graph.optimize import DECAY_EVERY, TOLERANCE
from slopeplug_graph.solver import Solver

FIRST_STEP_SIZE = 0.1
MOST_ITERATIONS = 30
"""The paper leaves it open. By then the step has decayed to under a thousandth of the first."""


def first_graph(distances: Tensor) -> Tensor:
    """Lines 11 and 13: the Gaussian kernel, with the median distance between two stations as its bandwidth."""
    apart = distances[~torch.eye(len(distances), dtype=torch.bool)].numpy()
    theta = float(np.median(apart)) if apart.any() else 1.0
    return torch.exp(-distances.square() / (2 * theta**2 or 1.0))


def geological_similarity(correlations: Tensor) -> Tensor:
    """Equation 5, with the bandwidth of section 2.4: alpha = mean(1 - r^2) ** -1/2."""
    unlike = 1 - correlations.square()
    return torch.exp(-unlike * unlike.mean((-2, -1), keepdim=True) / 2)


def pearson(signals_mm: Tensor) -> Tensor:
    """r between stations, from (batch, station, component, time) with components pooled. A flat station has 0."""
    centred = (signals_mm - signals_mm.mean(-1, keepdim=True)).flatten(2)
    unit = centred / centred.norm(dim=-1, keepdim=True).clamp(min=1e-6)
    found = unit @ unit.mT
    found.diagonal(dim1=-2, dim2=-1).fill_(1)
    return found


def algorithm_1(
    signals_mm: Tensor, first: Tensor, geology: Tensor, previous: Tensor, solver: Solver
) -> tuple[Tensor, Tensor]:
    """Lines 12 to 36 for each window of a batch, which stops on its own test.

    Parameters
    ----------
    signals_mm
        X, (batch, station, sample), in float64.
    first, geology, previous
        A(0), D_geo and A_prev: symmetric, (station, station), with or without the batch axis.
    solver
        Gives the three lambdas.

    Returns
    -------
    A*, (batch, station, station), and Z* in mm, shaped like X.
    """
    # What all stations share passes through line 17 unchanged and cancels in line 19, so it is set aside.
    common = signals_mm.mean(1, keepdim=True)
    centred = signals_mm - common
    products, size = centred @ centred.mT, FIRST_STEP_SIZE
    adjacency = used = first.expand_as(products)
    running = torch.ones_like(products[:, :1, :1], dtype=torch.bool)
    for iteration in range(1, MOST_ITERATIONS + 1):
        smoother = _smoother(adjacency, solver.lambda1)
        gram = smoother @ products @ smoother
        squares = gram.diagonal(dim1=-2, dim2=-1)
        delta = squares[:, :, None] + squares[:, None] - 2 * gram
        gradient = solver.lambda1 / 2 * delta + 2 * solver.lambda2 * adjacency / geology.square()
        # The change is symmetric, so its singular values are the sizes of its eigenvalues.
        values, vectors = torch.linalg.eigh(adjacency - size * gradient - previous)
        kept = values.sign() * (values.abs() - solver.lambda3 * size).clamp(min=0)
        weights = (previous + (vectors * kept[:, None]) @ vectors.mT).abs()
        used, adjacency = adjacency.where(running, used), ((weights + weights.mT) / 2).where(running, adjacency)
        running = running & (torch.linalg.matrix_norm(adjacency - used, keepdim=True) >= TOLERANCE)
        if iteration % DECAY_EVERY == 0:
            size /= math.sqrt(iteration)
    return adjacency, common + _smoother(used, solver.lambda1) @ centred


def _smoother(adjacency: Tensor, lambda1: float) -> Tensor:
    """(I + lambda1 L)^-1, by eigenvalues: the printed weights can grow until a Cholesky factorisation fails."""
    values, vectors = torch.linalg.eigh(torch.diag_embed(adjacency.sum(-1)) - adjacency)
    return (vectors / (1 + lambda1 * values.clamp(min=0))[:, None]) @ vectors.mT


class PrintedGraph(nn.Module):
    """The graph at each origin by Algorithm 1 as printed. A_prev is the last graph of the training span."""

    prior: Tensor
    spatial: Tensor
    correlations: Tensor | None

    def __init__(self, stations: int, solver: Solver, given: GivenGraph) -> None:
        super().__init__()
        self.solver, self.given = solver, given
        self.register_buffer("prior", torch.zeros(stations, stations))
        self.register_buffer("spatial", torch.zeros(stations, stations))
        correlations = None if given.correlations is None else given.correlations.float()
        self.register_buffer("correlations", correlations, persistent=False)

    def learn(self, windows: Iterable[tuple[Tensor, Tensor]], distances: Tensor) -> None:
        """Run the chain over windows in order of time, each graph the next one's A_prev. The first has A(0) as that."""
        self.spatial.copy_(first_graph(distances) if self.given.adjacency is None else self.given.adjacency)
        self.prior.copy_(self.spatial)
        for window_mm, observed in windows:
            read = observed.any(1, keepdim=True)
            mean_mm = (window_mm[:, -1:] * read).sum(2, keepdim=True) / read.sum(2, keepdim=True).clamp(min=1)
            self.prior.copy_(self(window_mm.where(read, mean_mm), observed)[0][0])

    @torch.no_grad()
    def forward(self, windows_mm: Tensor, observed: Tensor) -> tuple[Tensor, Tensor]:
        """Each window's graph and Z, from (batch, time, station, component) in mm, with the stations' levels."""
        signals_mm = windows_mm.double().permute(0, 2, 3, 1)
        geology = geological_similarity(
            pearson(signals_mm) if self.correlations is None else self.correlations.double()
        )
        first, previous = self.spatial.double(), self.prior.double()
        adjacency, smoothed_mm = algorithm_1(signals_mm.flatten(2), first, geology, previous, self.solver)
        return adjacency.to(self.prior.dtype), smoothed_mm.view(signals_mm.shape).permute(0, 3, 1, 2)
