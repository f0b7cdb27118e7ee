"""Attention layers: weather cross-attention (equations 14-16) and the Transformer encoder (equation 17)."""

from __future__ import annotations

import torch
from torch import Tensor, nn


def position_encoding(steps: int, width: int) -> Tensor:
    """The sinusoids of Vaswani et al. (2017), (time, width)."""
    angles = torch.arange(steps)[:, None] / 10_000 ** (torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, :width]


class WeatherAttention(nn.Module):
    """Each displacement state asks the weather, with one key for every variable at every step.

    Keys that mixed the variables would give weights by step alone.
    """

    positions: Tensor

    def __init__(self, variables: int, steps: int, width: int, heads: int) -> None:
        super().__init__()
        self.direction = nn.Parameter(torch.randn(variables, width) / 2)
        self.identity = nn.Parameter(torch.randn(variables, width) / 2)
        self.register_buffer("positions", position_encoding(steps, width)[:, None], persistent=False)
        self.attention = nn.MultiheadAttention(width, heads, batch_first=True)
        self.fusion = nn.Sequential(nn.Linear(2 * width, width), nn.GELU())

    def tokens(self, weather: Tensor) -> Tensor:
        """(batch, time, variable) to (batch, time * variable, width)."""
        return (weather[..., None] * self.direction + (self.identity + self.positions)).flatten(1, 2)

    def forward(self, states: Tensor, weather: Tensor) -> Tensor:
        tokens = self.tokens(weather)
        context, _ = self.attention(states, tokens, tokens, need_weights=False)
        return self.fusion(torch.cat([states, context], dim=-1))

    def weights(self, states: Tensor, weather: Tensor) -> Tensor:
        """What the newest state attends to, averaged over heads: (batch, time, variable), summing to 1."""
        tokens = self.tokens(weather)
        return self.attention(states[:, -1:], tokens, tokens)[1].reshape(weather.shape)


class Encoder(nn.Module):
    """A pre-norm Transformer encoder that returns only the newest position, which is all that the head reads."""

    positions: Tensor

    def __init__(self, steps: int, width: int, heads: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.register_buffer("positions", position_encoding(steps, width), persistent=False)
        *early, self.last = (
            nn.TransformerEncoderLayer(width, heads, 2 * width, dropout, "gelu", batch_first=True, norm_first=True)
            for _ in range(layers)
        )
        self.early = nn.Sequential(*early)

    def forward(self, states: Tensor) -> Tensor:
        states, layer = self.early(states + self.positions), self.last
        keys = layer.norm1(states)
        newest = states[:, -1:] + layer.dropout1(layer.self_attn(keys[:, -1:], keys, keys, need_weights=False)[0])
        hidden = layer.dropout(layer.activation(layer.linear1(layer.norm2(newest))))
        return (newest + layer.dropout2(layer.linear2(hidden)))[:, 0]
