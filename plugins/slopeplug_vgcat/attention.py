"""Weather cross-attention (equations 14-16). It gives the result of the torch layer that holds its weights."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, scaled_dot_product_attention

from slopeplug.forecasting import position_encoding
from slopeplug_vgcat.marginals import SoftmaxSums


def project(attention: nn.MultiheadAttention, part: int, inputs: Tensor, *, biased: bool = True) -> Tensor:
    """Queries (part 0), keys (1) or values (2), with the last axis split into (head, width)."""
    weight, bias = attention.in_proj_weight.chunk(3)[part], attention.in_proj_bias.chunk(3)[part]
    return linear(inputs, weight, bias if biased else None).unflatten(-1, (attention.num_heads, -1))


class WeatherAttention(nn.Module):
    """Cross-attention from each displacement state to the weather, with a token for every variable at every step:

        token = value * direction of the variable + identity of the variable + position of the step

    Tokens that mixed the variables would give weights by step alone.
    """

    undecayed = True
    """Weight decay would drive queries and keys to zero, where neither has a gradient and attention stays uniform."""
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
        if weather.is_cpu and queries.dtype == torch.float32 and not weather.requires_grad:
            scores = queries / queries.shape[-1] ** 0.5 @ self._parts(1).mT
            context = SoftmaxSums.apply(scores.flatten(1, 2), weather.mT).view_as(scores) @ self._parts(2)
        else:
            context = scaled_dot_product_attention(queries, self._tokens(1, weather), self._tokens(2, weather))
        return self.fusion(torch.cat([states, self.attention.out_proj(context.transpose(1, 2).flatten(2))], dim=-1))

    def weights(self, states: Tensor, weather: Tensor) -> Tensor:
        """What the newest state attends to, averaged over heads: (batch, time, variable), summing to 1."""
        query = project(self.attention, 0, states[:, -1])
        scores = torch.einsum("bhw,bhtw->bht", query, self._tokens(1, weather)) / query.shape[-1] ** 0.5
        return scores.softmax(dim=-1).mean(dim=1).view(weather.shape)

    def _parts(self, part: int) -> Tensor:
        """The projected positions, identities and directions, (head, steps + 2 * variables, width).

        Projecting a token's parts costs nothing for each window. The bias goes with the positions.
        """
        others = project(self.attention, part, torch.cat([self.identity, self.direction]), biased=False)
        return torch.cat([project(self.attention, part, self.positions[:, 0]), others]).transpose(0, 1)

    def _tokens(self, part: int, weather: Tensor) -> Tensor:
        """Keys or values, (batch, head, token, width)."""
        _, steps, variables = weather.shape
        positions, identities, directions = self._parts(part).split([steps, variables, variables], dim=1)
        fixed = positions[:, :, None] + identities[:, None]
        return torch.addcmul(fixed, weather[:, None, ..., None], directions[:, None]).flatten(2, 3)
