"""Station signals with gaps, and how alike two of them are. Axes are (batch, component, station, time)."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d

MEAN_STEPS = 15
"""The width of the running mean about which a station is smoothed."""
MOST_INCREMENT_STEPS = 12
MATCH_SHARE = 0.25
"""Beyond its noise, a station's match may differ from it by this share of its variance: half of its movement."""
TINY = 1e-30


class Signals(NamedTuple):
    """A batch of windows as the graph solver reads them."""

    values: Tensor
    """With gaps filled."""
    seen: Tensor
    """1 where a station was read and 0 in a gap. Its component axis has length 1."""
    departure: Tensor
    """Each reading less its station's running mean: the part that neighbours may correct."""

    @classmethod
    def of(cls, filled: Tensor, seen: Tensor) -> Signals:
        """From (batch, time, station, component). The solver works in float64, so batch size changes nothing."""
        values, seen = (part.transpose(1, 3).double().contiguous() for part in (filled, seen.amax(-1, keepdim=True)))
        values = values - values.mean(-1, keepdim=True)
        padding = MEAN_STEPS // 2
        mean = avg_pool1d(values.flatten(0, 1), MEAN_STEPS, 1, padding, count_include_pad=False)
        return cls(values, seen, (values - mean.view_as(values)) * seen)

    @property
    def noise(self) -> Tensor:
        """Each station's variance about its running mean, summed over components, (batch, station)."""
        return self.departure.square().sum((1, 3)) / self.seen.sum((1, 3)).clamp(min=1)


def correlations(values: Tensor, seen: Tensor) -> Tensor:
    """Pearson's r of the stations' increments over several steps, as (batch, station, station).

    Components are pooled as a vector. A pair with too few shared readings, or a motionless station, has 0.
    """
    steps = max(1, min(values.shape[-1] // 8, MOST_INCREMENT_STEPS))
    increments, both_ends = values[..., steps:] - values[..., :-steps], seen[..., steps:] * seen[..., :-steps]
    variance, covariance, enough = _shared_moments(increments, both_ends)
    rounding = 1e-12 * (increments * both_ends).square().mean(-1, keepdim=True).sum(1) + TINY
    variance = variance + rounding
    return (covariance / (variance * variance.mT).sqrt()).clamp(-1, 1).where(enough, 0)


def separations(values: Tensor, seen: Tensor, noise: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Delta of Algorithm 1, free of units, and which pairs share enough readings to have one.

    It is the variance of two stations' difference, over the geometric mean of that to each one's closest match.
    Stations that move together score near 1, however noisy the site and however long the window.

    A station may move like no other. Given the stations' `noise`, a closest match therefore counts as no further
    than a true one can be: the noise of two stations, and `MATCH_SHARE` of the station's own variance.
    """
    variance, covariance, enough = _shared_moments(values, seen)
    distance = (variance + variance.mT - 2 * covariance).clamp(min=0)
    enough = enough & ~torch.eye(distance.shape[-1], dtype=torch.bool, device=distance.device)
    closest = distance.where(enough, torch.inf).amin(-1, keepdim=True).nan_to_num(posinf=0)
    if noise is not None:
        closest = closest.minimum((2 * noise + MATCH_SHARE * variance.diagonal(dim1=-2, dim2=-1))[..., None])
    closest = closest + 1e-6 * variance.amax(-1, keepdim=True) + TINY
    return distance / (closest * closest.mT).sqrt(), enough


def _shared_moments(values: Tensor, seen: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Over the times that stations i and j were both read: i's variance, their covariance, and if those suffice."""
    masked, read = values * seen, seen[:, 0]
    shared = read @ read.mT
    count = shared.clamp(min=1)
    sums = (masked.flatten(1, 2) @ read.mT).unflatten(1, masked.shape[1:3])
    variance = masked.square().sum(1) @ read.mT - sums.square().sum(1) / count
    covariance = (masked @ masked.mT).sum(1) - (sums * sums.mT.contiguous()).sum(1) / count
    needed = max(3, min(values.shape[-1] // 4, 24))
    return (variance / count).clamp(min=0), covariance / count, shared >= needed
