"""The Transformer encoder (equation 17). It gives the result of the torch layers that hold its weights."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from slopeplug.forecasting import position_encoding
from slopeplug_vgcat.attention import project


class Dropout(nn.Dropout):
    """Dropout that takes four decisions from each random draw. On a CPU, torch's spends most of its time drawing."""

    def forward(self, values: Tensor) -> Tensor:
        if not (values.is_cpu and self.training and self.p):
            return super().forward(values)
        draws = torch.empty(-(-values.numel() // 4), dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
        kept = draws[: values.numel()].view(values.shape) >= round(self.p * 2**16) - 2**15
        return values * kept.to(values.dtype).div_(1 - self.p)


class Encoder(nn.Module):
    """A pre-norm Transformer encoder that returns only the newest position, which is all that the head reads."""

    positions: Tensor

    def __init__(self, steps: int, width: int, heads: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.drop = Dropout(dropout)
        self.register_buffer("positions", position_encoding(steps, width), persistent=False)
        *early, self.last = (
            nn.TransformerEncoderLayer(width, heads, 2 * width, dropout, "gelu", batch_first=True, norm_first=True)
            for _ in range(layers)
        )
        self.early: Any = nn.Sequential(*early)

    def forward(self, states: Tensor) -> Tensor:
        states = states + self.positions
        for layer in self.early:
            states = self._feed_forward(layer, states + self.drop(self._attend(layer.self_attn, layer.norm1(states))))
        attended = self._attend_from_newest(self.last.self_attn, self.last.norm1(states))
        return self._feed_forward(self.last, states[:, -1] + self.drop(attended))

    def _feed_forward(self, layer: Any, states: Tensor) -> Tensor:
        return states + self.drop(layer.linear2(self.drop(layer.activation(layer.linear1(layer.norm2(states))))))

    def _attend(self, attention: Any, states: Tensor) -> Tensor:
        query, key, value = (project(attention, part, states).transpose(1, 2) for part in range(3))
        if states.is_cpu and self.drop.training and self.drop.p:
            context = self.drop((query / query.shape[-1] ** 0.5 @ key.mT).softmax(dim=-1)) @ value
        else:
            context = scaled_dot_product_attention(query, key, value, dropout_p=self.drop.p * self.drop.training)
        return attention.out_proj(context.transpose(1, 2).flatten(2))

    def _attend_from_newest(self, attention: Any, states: Tensor) -> Tensor:
        """Self-attention of the newest position alone.

        With one query, the key and value matrices can act on it and on its result, not on every position.
        """
        _, to_keys, to_values = attention.in_proj_weight.unflatten(0, (3, attention.num_heads, -1))
        query = project(attention, 0, states[:, -1])
        scores = torch.einsum("bhw,hwi->bhi", query, to_keys) @ states.mT / query.shape[-1] ** 0.5
        weights = self.drop(scores.softmax(dim=-1))
        bias = attention.in_proj_bias.chunk(3)[2].view(attention.num_heads, -1) * weights.sum(dim=-1, keepdim=True)
        return attention.out_proj((torch.einsum("bhi,hwi->bhw", weights @ states, to_values) + bias).flatten(1))
