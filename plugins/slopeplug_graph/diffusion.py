"""Diffusion convolution (Li et al. 2018) on dense graphs, one for each window of a batch."""

from __future__ import annotations

import torch
from torch import Tensor, nn


def random_walks(adjacency: Tensor, steps: int, *, directed: bool = True) -> Tensor:
    """P, P^2, ... for P = D^-1 A, then the same against the edges: (batch, station, term, station).

    A station with no edges receives nothing. On an undirected graph the two directions are equal, and
    `directed=False` returns one.
    """
    directions = (adjacency, adjacency.mT) if directed else (adjacency,)
    return torch.cat([powers(one / one.sum(-1, keepdim=True).clamp(min=1e-30), steps) for one in directions], -2)


def powers(transition: Tensor, steps: int) -> Tensor:
    terms = [transition]
    for _ in range(steps - 1):
        terms.append(terms[-1] @ transition)
    return torch.stack(terms, dim=-2)


def diffuse(values: Tensor, walks: Tensor) -> Tensor:
    """Values (batch, [time,] station, feature), and beside them each term of `walks` applied to them."""
    operator = walks.flatten(1, 2)
    spread = (operator if values.dim() == 3 else operator[:, None]) @ values
    return torch.cat([values, spread.view(*values.shape[:-1], -1)], dim=-1)


class DiffusionWeights(nn.Module):
    """A matrix for the station itself, for each step in each direction, and for each of `extra` further terms."""

    def __init__(self, inputs: int, outputs: int, steps: int, extra: int = 0) -> None:
        super().__init__()
        self.steps, terms = steps, 1 + 2 * steps + extra
        bound = (6 / (terms * inputs + outputs)) ** 0.5
        self.weight = nn.Parameter(torch.empty(terms, inputs, outputs).uniform_(-bound, bound))

    def forward(self, walks: Tensor) -> Tensor:
        """The matrix that `diffuse(values, walks)` is multiplied by.

        If `walks` has one direction only, both directions' weights act on it, which saves diffusing twice.
        """
        if walks.shape[-2] + 1 == len(self.weight):
            return self.weight.flatten(0, 1)
        own, along, against, extra = self.weight.tensor_split([1, 1 + self.steps, 1 + 2 * self.steps])
        return torch.cat([own, along + against, extra]).flatten(0, 1)
