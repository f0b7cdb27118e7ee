"""The steps of Algorithm 1, batched, with no branch on the data. They descend

    |X - Z|^2 + lambda1 tr(Z' L Z) + lambda2 sum((A - K)^2 / K) + lambda3 |A - A_prev|_*

over Z and over graphs A with no negative weight and no self-loop, where K is the kernel of equation 6.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor

from slopeplug.errors import ModelError
from slopeplug_graph.signals import Signals, separations

FIRST_STEP_SIZE = 0.5
EXACT_SVD_STATIONS = 64
OVERSAMPLING, POWER_ITERATIONS = 8, 4
"""Of the randomised SVD: its test vectors beyond the rank, and its passes."""
TIE_TAPER = 10
"""A singular value is kept up to this many times its distance from the largest one dropped."""


@dataclass(frozen=True)
class Solver:
    """The settings and the steps of the mended Algorithm 1, which finds a graph and the signals smoothed over it.

    With lambda3 = 0, an edge settles at K max(0, 1 - lambda1 Delta / 4 lambda2).
    """

    lambda1: float = 1.0
    """Graph smoothness."""
    lambda2: float = 0.75
    """Geological consistency."""
    lambda3: float = 0.1
    """Continuity with the previous graph."""
    rank: int = 3
    """The most singular values that a change from the previous graph keeps."""
    neighbours: int = 16
    """An edge stays if it is among this many strongest of either of its stations."""
    always_matched: bool = False
    """Whether each station keeps an edge to its closest match, however unlike. Saved models may be from such a fit."""

    def __post_init__(self) -> None:
        lambdas, counts = (self.lambda1, self.lambda2, self.lambda3), (self.rank, self.neighbours)
        if not all(0 <= weight < math.inf for weight in lambdas) or not self.lambda2:
            raise ModelError(f"lambda1 and lambda3 must be 0 or more, and lambda2 above 0. Got {lambdas}.")
        if not all(count == int(count) >= 1 for count in counts):
            raise ModelError(f"rank and neighbours must be whole numbers of at least 1. Got {counts}.")

    def smooth(self, signals: Signals, adjacency: Tensor) -> Tensor:
        """Z = (I + lambda1 L)^-1 X by Cholesky (line 17), about each station's running mean.

        It is computed as X - (I + lambda1 L)^-1 lambda1 L X, so that L X can leave out the gaps.

        Parameters
        ----------
        signals
            The windows X.
        adjacency
            Their graphs, (batch, station, station).
        """
        weights = self.lambda1 * adjacency[:, None]
        roughness = signals.departure * (weights @ signals.seen) - signals.seen * (weights @ signals.departure)
        factor = torch.linalg.cholesky_ex(torch.diag_embed(1 + weights.sum(-1)) - weights).L
        return signals.values - torch.cholesky_inverse(factor) @ roughness

    def step(self, signals: Signals, adjacency: Tensor, kernel: Tensor, previous: Tensor | None, size: float) -> Tensor:
        """The next graph (lines 17 to 26). A pair without shared readings feels no gradient.

        Parameters
        ----------
        signals
            The windows X.
        adjacency, kernel, previous
            A, K and A_prev, each (batch, station, station). Without A_prev there is no continuity term.
        size
            The step size.
        """
        noise = None if self.always_matched else signals.noise
        delta, informed = separations(self.smooth(signals, adjacency), signals.seen, noise)
        # The lambda2 term is stepped implicitly: its curvature, 1 / K, has no bound.
        stiffness = 2 * size * self.lambda2
        descended = (adjacency + stiffness - size * self.lambda1 * delta / 2) * kernel / (kernel + stiffness)
        proposal = self.project(descended.where(informed, adjacency))
        if previous is None:
            return proposal
        return self.project(previous + shrink(proposal - previous, size * self.lambda3, int(self.rank)))

    def project(self, adjacency: Tensor) -> Tensor:
        """Make symmetric, clip at zero, drop self-loops and prune to the nearest neighbours.

        Parameters
        ----------
        adjacency
            Weights of any sign, (batch, station, station).
        """
        weights = ((adjacency + adjacency.mT) / 2).clamp(min=0)
        weights.diagonal(dim1=-2, dim2=-1).zero_()
        if weights.shape[-1] <= self.neighbours + 1:
            return weights
        strong = weights >= weights.topk(int(self.neighbours), sorted=False).values.amin(-1, keepdim=True)
        return weights * (strong | strong.mT)


def shrink(change: Tensor, threshold: float, rank: int) -> Tensor:
    """Singular-value thresholding of a symmetric matrix, to at most `rank` values (lines 24 and 25).

    A value fades out as it nears the largest one dropped. Otherwise rounding would decide a tie between them.
    """
    stations = change.shape[-1]
    if stations <= max(EXACT_SVD_STATIONS, rank + OVERSAMPLING):
        values, vectors = torch.linalg.eigh(change)
    else:
        basis = _probes(stations, rank + OVERSAMPLING, change.device)
        for _ in range(POWER_ITERATIONS):
            basis = torch.linalg.qr(change @ basis).Q
        values, vectors = torch.linalg.eigh(basis.mT @ change @ basis)
        vectors = basis @ vectors
    sizes = values.abs()
    dropped = sizes.topk(rank + 1).values[..., -1:] if stations > rank else 0
    kept = torch.minimum(sizes - threshold, TIE_TAPER * (sizes - dropped)).clamp(min=0)
    return (vectors * (kept * values.sign())[..., None, :]) @ vectors.mT


@lru_cache(maxsize=8)
def _probes(stations: int, count: int, device: torch.device) -> Tensor:
    """The randomised SVD's test vectors, the same at every call so that a graph depends on its window alone."""
    generator = torch.Generator().manual_seed(0)
    return torch.randn(stations, count, generator=generator, dtype=torch.float64).to(device)
