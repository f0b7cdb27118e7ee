"""The spatial kernel, the correlation kernel and the choice of their bandwidths (equations 4 and 5)."""

from __future__ import annotations

import torch
from torch import Tensor

from slopeplug_graph.signals import correlations

BANDWIDTHS = (0.5, 0.71, 1.0, 1.41, 2.0)
"""The candidates for theta, in median distances between stations."""
LEAST_ALPHA_SQUARED = 0.05


def relative_distances(distances_m: Tensor) -> Tensor:
    """Distances between stations over their median. An unknown one is the median; all are 0 if none is known."""
    apart = distances_m[distances_m > 0]
    if not len(apart):
        return torch.zeros_like(distances_m)
    return (distances_m / apart.median()).nan_to_num(1).fill_diagonal_(0)


def spatial_kernel(distances: Tensor, theta: float) -> Tensor:
    """exp(-d^2 / 2 theta^2) (equation 4), with no self-loops."""
    return torch.exp(-distances.square() / (2 * theta**2)).fill_diagonal_(0)


def correlation_kernel(values: Tensor, seen: Tensor) -> Tensor:
    """`geology_kernel` of the correlations that these signals show."""
    return geology_kernel(correlations(values, seen))


def geology_kernel(r: Tensor) -> Tensor:
    """exp(-(1 - r^2) / 2 alpha^2) (equation 5), where alpha^2 is the mean of 1 - r^2.

    A negative r counts as 0: stations that move against each other are not on one block.
    """
    unlike = 1 - r.clamp(min=0).square()
    alpha_squared = unlike.mean((-2, -1), keepdim=True).clamp(min=LEAST_ALPHA_SQUARED)
    return torch.exp(-unlike / (2 * alpha_squared))


def fused_kernel(spatial: Tensor, geology: Tensor | float = 1.0) -> Tensor:
    """The product (equation 6), scaled so that a station's strongest edge averages 1 whatever the bandwidths."""
    kernel = spatial * geology
    return kernel / kernel.amax(-1, keepdim=True).mean(-2, keepdim=True).clamp(min=1e-12)


def best_spatial_kernel(distances: Tensor, geology: Tensor | float = 1.0) -> Tensor:
    """The spatial kernel whose product with `geology` falls most clearly into two or more clusters."""
    if len(distances) < 4 or not distances.any():
        return spatial_kernel(distances, 1.0)
    theta = max(BANDWIDTHS, key=lambda theta: eigengap(spatial_kernel(distances, theta) * geology))
    return spatial_kernel(distances, theta)


def eigengap(adjacency: Tensor) -> float:
    """The widest gap in the lower half of the normalised Laplacian's spectrum, after its second eigenvalue."""
    scale = adjacency.sum(-1).clamp(min=1e-12).rsqrt()
    spectrum = 1 - torch.linalg.eigvalsh(scale[:, None] * adjacency * scale).flip(0)
    return float(spectrum.diff()[1 : len(spectrum) // 2].max())
