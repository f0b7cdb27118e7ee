"""Algorithm 1 run to convergence, on one span of readings."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from slopeplug.errors import ModelError
from slopeplug.signal import fill_gaps
from slopeplug_graph.kernels import best_spatial_kernel, correlation_kernel, fused_kernel, relative_distances
from slopeplug_graph.signals import Signals, separations
from slopeplug_graph.solver import FIRST_STEP_SIZE, Solver

MOST_STATIONS = 5000
MOST_ITERATIONS = 20
"""By then the step has decayed to under a hundredth of the first."""
TOLERANCE = 1e-4
BANDWIDTH_EVERY, DECAY_EVERY = 10, 5


@dataclass(frozen=True, eq=False)
class OptimizedGraph:
    """The result of `optimize_graph`: the graph, the signals denoised over it, and the iterations that it took."""

    adjacency: np.ndarray
    """Symmetric weights, (station, station), with a zero diagonal."""
    signals: np.ndarray
    """Z: the signals smoothed over the graph, in their own shape and units, with their gaps."""
    iterations: int
    """How many iterations the solver took."""

    @property
    def edge_index(self) -> Tensor:
        """The pairs of stations with an edge, (2, edge), for PyTorch Geometric."""
        return to_edges(self.adjacency)[0]

    @property
    def edge_weight(self) -> Tensor:
        """The weight of each edge of `edge_index`."""
        return to_edges(self.adjacency)[1]


def to_edges(adjacency: ArrayLike) -> tuple[Tensor, Tensor]:
    """A graph in PyTorch Geometric's form.

    Parameters
    ----------
    adjacency
        Weights, (station, station).

    Returns
    -------
    `edge_index`, (2, edge), and `edge_weight`, (edge,), of the weights that are not zero.
    """
    weights = torch.from_numpy(np.array(adjacency, dtype=np.float32))
    return weights.nonzero().T.contiguous(), weights[weights != 0]


def optimize_graph(
    signals: ArrayLike,
    coordinates: ArrayLike | None = None,
    *,
    previous: OptimizedGraph | ArrayLike | None = None,
    **settings: Any,
) -> OptimizedGraph:
    """Find which stations move together, and denoise each with those that it moves with.

    Parameters
    ----------
    signals
        Displacement as (station, time) or (station, component, time), with NaN in gaps.
    coordinates
        Local metres, (station, 3), NaN where unknown. Without them, correlation alone gives the kernel.
    previous
        The graph of the span before: the warm start, and what lambda3 and `rank` hold the new graph to.
    settings
        `lambda1`, `lambda2`, `lambda3`, `rank` and `neighbours`, as in `Solver`.

    Returns
    -------
    OptimizedGraph

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> blocks = rng.normal(size=(2, 300)).cumsum(axis=1)
    >>> graph = optimize_graph(blocks[[0, 1, 0, 1]] + rng.normal(size=(4, 300)))
    >>> graph.edge_index.T.tolist()
    [[0, 2], [1, 3], [2, 0], [3, 1]]
    """
    solver, given = Solver(**settings), np.array(signals, dtype=float)
    if given.ndim not in (2, 3) or not given.size or np.isinf(given).any():
        raise ModelError(
            "Signals must be (station, time) or (station, component, time), finite or NaN, and not empty. "
            f"Got the shape {given.shape}."
        )
    stations = len(given)
    distances = station_distances(coordinates, stations)
    start = None if previous is None else _previous_graph(previous, stations)
    readings = given.reshape(stations, -1, given.shape[-1]).transpose(2, 0, 1)[None]
    prepared = Signals.of(torch.from_numpy(fill_gaps(readings)).nan_to_num(), torch.from_numpy(~np.isnan(readings)))
    adjacency, _, iterations = converge(solver, prepared, distances, start)
    correction = (solver.smooth(prepared, adjacency) - prepared.values)[0].transpose(0, 1)
    return OptimizedGraph(adjacency[0].numpy(), given + correction.reshape(given.shape).numpy(), iterations)


def converge(
    solver: Solver,
    signals: Signals,
    distances: Tensor,
    previous: Tensor | None,
    given_spatial: Tensor | None = None,
    given_geology: Tensor | None = None,
) -> tuple[Tensor, Tensor, int]:
    """For a batch of one: the graph, the spatial kernel last chosen, and the number of iterations.

    A kernel that is given is used in place of the estimated one.
    """

    def kernels(values: Tensor) -> tuple[Tensor, Tensor]:
        geology = correlation_kernel(values, signals.seen) if given_geology is None else given_geology
        spatial = best_spatial_kernel(distances, geology[0]) if given_spatial is None else given_spatial
        return spatial, fused_kernel(spatial, geology)

    spatial, kernel = kernels(signals.values)
    _, informed = separations(signals.values, signals.seen)
    adjacency, size = solver.project(kernel * informed) if previous is None else previous, FIRST_STEP_SIZE
    for iteration in range(1, MOST_ITERATIONS + 1):
        before, adjacency = adjacency, solver.step(signals, adjacency, kernel, previous, size)
        if (adjacency - before).norm() < TOLERANCE:
            break
        if iteration % BANDWIDTH_EVERY == 0 and iteration < MOST_ITERATIONS:
            spatial, kernel = kernels(solver.smooth(signals, adjacency))
        if iteration % DECAY_EVERY == 0:
            size /= math.sqrt(iteration)
    return adjacency, spatial, iteration


def station_distances(coordinates_m: ArrayLike | None, stations: int) -> Tensor:
    check_size(stations)
    places = np.zeros((stations, 3)) if coordinates_m is None else np.array(coordinates_m, dtype=float)
    if places.shape not in ((stations, 2), (stations, 3)) or np.isinf(places).any():
        raise ModelError(
            f"Coordinates must be local metres, finite or NaN, of shape ({stations}, 3). Got {places.shape}."
        )
    return relative_distances(torch.from_numpy(places[:, None] - places).norm(dim=-1))


def check_size(stations: int) -> None:
    if stations > MOST_STATIONS:
        raise ModelError(
            f"A graph holds at most {MOST_STATIONS} stations, and got {stations}. Split the site into areas; "
            "in an array, stations come first and time last."
        )


def _previous_graph(previous: OptimizedGraph | ArrayLike, stations: int) -> Tensor:
    weights = np.array(previous.adjacency if isinstance(previous, OptimizedGraph) else previous, dtype=float)
    square = weights.shape == (stations, stations)
    if not (square and np.isfinite(weights).all() and weights.min() >= 0 and np.allclose(weights, weights.T)):
        raise ModelError(f"The previous graph must be {stations} x {stations}, symmetric and not negative.")
    return torch.from_numpy(weights).fill_diagonal_(0)[None]
