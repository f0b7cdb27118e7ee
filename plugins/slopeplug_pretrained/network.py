"""The network, written once for NumPy arrays and for the torch tensors that train it.

A residual perceptron weighs simple estimates of the level, the speed and the cycle, corrects their sum, and sets the
quantiles around it. It does so at a few leads, and those in between are interpolated.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from slopeplug_pretrained.cycles import SHAPES
from slopeplug_pretrained.inputs import FEATURES, LEVELS, SLOPES

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
KNOTS = np.array([1, 2, 4, 7, 12, 24, 48, 96, 192])
WIDTH, BLOCKS = 256, 4
OUTPUTS = LEVELS + SLOPES + SHAPES + 7
LAYERS = {
    "first": (FEATURES, WIDTH),
    **{f"{part}{block}": (WIDTH, WIDTH) for block in range(BLOCKS) for part in ("inner", "outer")},
    "last": (WIDTH, len(KNOTS) * OUTPUTS),
}
"""The inputs and outputs of each layer. Its arrays are named "first.weight", "first.bias" and so on."""


def perceptron(weights: Mapping[str, Any], features: Any) -> Any:
    """Outputs (window, knot, output)."""

    def layer(name: str, values: Any) -> Any:
        found = values @ weights[f"{name}.weight"]
        found += weights[f"{name}.bias"]
        return found

    hidden = layer("first", features)
    for block in range(BLOCKS):
        hidden = hidden + layer(f"outer{block}", layer(f"inner{block}", hidden).clip(min=0))
    return layer("last", hidden).reshape(len(features), len(KNOTS), OUTPUTS)


def knot_shares(leads: np.ndarray) -> np.ndarray:
    """(window, lead, knot): the weights that interpolate between the knots, in the logarithm of the lead."""
    place = np.interp(np.log(leads), np.log(KNOTS), np.arange(len(KNOTS))).astype(np.float32)
    return np.maximum(1 - np.abs(place[..., None] - np.arange(len(KNOTS), dtype=np.float32)), 0)


def quantile_moves(xp: Any, outputs: Any, levels: Any, slopes: Any, shapes: Any, leads: Any, shares: Any) -> Any:
    """Movement in units, (window, lead, quantile). `xp` is the module of the arrays: numpy or torch."""

    def weighed(logits: Any, estimates: Any) -> Any:
        odds = xp.exp(logits.clip(-30, 30))
        return (odds @ estimates[..., None]) / odds.sum(-1)[..., None]

    level = weighed(outputs[..., :LEVELS], levels)
    slope = weighed(outputs[..., LEVELS : LEVELS + SLOPES], slopes)
    found = shares @ xp.concatenate([level, slope, outputs[..., LEVELS + SLOPES :]], axis=-1)
    level, slope, gain, correction, spread = (found[..., at] for at in range(5))
    spread = xp.exp(spread.clip(-9, 14)) * leads**0.5
    cycle = (found[..., -SHAPES:] * shapes).sum(-1) / 4
    median = level + slope * leads * xp.exp(gain.clip(-20, 12) / 4) + cycle + spread * correction / 2
    gaps = spread[..., None] * xp.exp(found[..., 5:9].clip(-8, 8))
    low, high = median - gaps[..., 0], median + gaps[..., 1]
    return xp.stack([low - 2 * gaps[..., 2], low, median, high, high + 2 * gaps[..., 3]], axis=-1)
