"""Attention layers: weather cross-attention (equations 14-16) and the Transformer encoder (equation 17).

Both hold their weights in torch's own layers, and get those layers' results with less arithmetic.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, linear, scaled_dot_product_attention


def position_encoding(steps: int, width: int) -> Tensor:
    """The sinusoids of Vaswani et al. (2017), (time, width)."""
    angles = torch.arange(steps)[:, None] / 10_000 ** (torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, :width]


def project(attention: nn.MultiheadAttention, part: int, inputs: Tensor, *, biased: bool = True) -> Tensor:
    """Queries (part 0), keys (1) or values (2), with the last axis split into (head, width)."""
    weight, bias = attention.in_proj_weight.chunk(3)[part], attention.in_proj_bias.chunk(3)[part]
    return linear(inputs, weight, bias if biased else None).unflatten(-1, (attention.num_heads, -1))


class WeatherAttention(nn.Module):
    """Each displacement state asks the weather, with one token for every variable at every step:

        token = value * direction of the variable + identity of the variable + position of the step

    Tokens that mixed the variables would give weights by step alone.
    """

    positions: Tensor

    def __init__(self, variables: int, steps: int, width: int, heads: int) -> None:
        super().__init__()
        self.direction = nn.Parameter(torch.randn(variables, width) / 2)
        self.identity = nn.Parameter(torch.randn(variables, width) / 2)
        self.register_buffer("positions", position_encoding(steps, width)[:, None], persistent=False)
        self.attention = nn.MultiheadAttention(width, heads, batch_first=True)
        self.fusion = nn.Sequential(nn.Linear(2 * width, width), nn.GELU())

    def forward(self, states: Tensor, weather: Tensor) -> Tensor:
        queries = project(self.attention, 0, states).transpose(1, 2)
        context = scaled_dot_product_attention(queries, self._projected(1, weather), self._projected(2, weather))
        return self.fusion(torch.cat([states, self.attention.out_proj(context.transpose(1, 2).flatten(2))], dim=-1))

    def weights(self, states: Tensor, weather: Tensor) -> Tensor:
        """What the newest state attends to, averaged over heads: (batch, time, variable), summing to 1."""
        query = project(self.attention, 0, states[:, -1])
        scores = torch.einsum("bhw,bhtw->bht", query, self._projected(1, weather)) / query.shape[-1] ** 0.5
        return scores.softmax(dim=-1).mean(dim=1).view(weather.shape)

    def _projected(self, part: int, weather: Tensor) -> Tensor:
        """(batch, head, token, width). Projecting a token's parts costs nothing for each window."""
        fixed = project(self.attention, part, self.identity + self.positions)
        direction = project(self.attention, part, self.direction, biased=False)
        return torch.addcmul(fixed, weather[..., None, None], direction).flatten(1, 2).transpose(1, 2)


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
        newest = states[:, -1] + layer.dropout1(self._attend_from_newest(layer.norm1(states)))
        hidden = layer.dropout(layer.activation(layer.linear1(layer.norm2(newest))))
        return newest + layer.dropout2(layer.linear2(hidden))

    def _attend_from_newest(self, states: Tensor) -> Tensor:
        """With one query, the key and value matrices can act on it and on its result, not on every position."""
        attention = self.last.self_attn
        _, to_keys, to_values = attention.in_proj_weight.unflatten(0, (3, attention.num_heads, -1))
        query = project(attention, 0, states[:, -1])
        scores = torch.einsum("bhw,hwi->bhi", query, to_keys) @ states.mT / query.shape[-1] ** 0.5
        weights = dropout(scores.softmax(dim=-1), attention.dropout, self.training)
        bias = attention.in_proj_bias.chunk(3)[2].view(attention.num_heads, -1) * weights.sum(dim=-1, keepdim=True)
        return attention.out_proj((torch.einsum("bhi,hwi->bhw", weights @ states, to_values) + bias).flatten(1))
