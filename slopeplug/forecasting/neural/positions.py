"""The position of a time step, as features for attention layers."""

from __future__ import annotations

import torch
from torch import Tensor


def position_encoding(steps: int, width: int) -> Tensor:
    """The sinusoidal position encoding of Vaswani et al. (2017).

    Parameters
    ----------
    steps
        The number of positions.
    width
        The features of each.

    Returns
    -------
    Tensor
        (step, width), with sines in the even columns and cosines in the odd ones.
    """
    angles = torch.arange(steps)[:, None] / 10_000 ** (torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, :width]
