"""Crossformer (Zhang and Yan 2023) as a plain torch module.

Each series is cut into segments, which become tokens on a grid of series by time. Attention runs along one axis of
that grid and then along the other. Inside, axes are (batch, series, segment, hidden).
"""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn


class Attention(nn.MultiheadAttention):
    """Multi-head attention along the last axis but one, with any number of axes before it."""

    def __init__(self, hidden: int, heads: int) -> None:
        super().__init__(hidden, heads, batch_first=True)

    def attend(self, queries: Tensor, memory: Tensor) -> Tensor:
        """What each of `queries` draws from `memory`, which gives both keys and values."""
        flat, remembered = queries.flatten(end_dim=-3), memory.flatten(end_dim=-3)
        return self(flat, remembered, remembered, need_weights=False)[0].view(queries.shape)


class FeedForwardBlock(nn.Module):
    """The block after each attention: add and normalise, then a two-layer perceptron, added and normalised."""

    def __init__(self, hidden: int, width: int, dropout: float) -> None:
        super().__init__()
        self.first_norm, self.second_norm = nn.LayerNorm(hidden), nn.LayerNorm(hidden)
        self.perceptron = nn.Sequential(nn.Linear(hidden, width), nn.ReLU(), nn.Linear(width, hidden))
        self.dropout = nn.Dropout(dropout)

    def forward(self, tokens: Tensor, attended: Tensor) -> Tensor:
        tokens = self.first_norm(tokens + self.dropout(attended))
        return self.second_norm(tokens + self.dropout(self.perceptron(tokens)))


class TwoStageAttention(nn.Module):
    """Attention across time within each series, then across series through a few routers for each segment.

    The routers gather from all series and hand back to each, so the cost is linear in the number of series.
    """

    def __init__(self, segments: int, hidden: int, heads: int, width: int, routers: int, dropout: float) -> None:
        super().__init__()
        self.across_time, self.gather, self.hand_back = (Attention(hidden, heads) for _ in range(3))
        self.after_time, self.after_series = (FeedForwardBlock(hidden, width, dropout) for _ in range(2))
        self.routers = nn.Parameter(torch.randn(segments, routers, hidden))

    def forward(self, tokens: Tensor) -> Tensor:
        by_segment = self.after_time(tokens, self.across_time.attend(tokens, tokens)).transpose(1, 2).contiguous()
        gathered = self.gather.attend(self.routers.expand(len(tokens), -1, -1, -1), by_segment)
        return self.after_series(by_segment, self.hand_back.attend(by_segment, gathered)).transpose(1, 2).contiguous()


class MergePairs(nn.Module):
    """Joins neighbouring segments, which halves their number. With an odd number, the newest is repeated."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.norm, self.linear = nn.LayerNorm(2 * hidden), nn.Linear(2 * hidden, hidden)

    def forward(self, tokens: Tensor) -> Tensor:
        if tokens.shape[2] % 2:
            tokens = torch.cat([tokens, tokens[:, :, -1:]], dim=2)
        return self.linear(self.norm(tokens.unflatten(2, (-1, 2)).flatten(3)))


class DecoderLayer(nn.Module):
    """Two-stage attention among the horizon's segments, which then attend to their series' encoding at one scale."""

    def __init__(self, segments: int, hidden: int, heads: int, width: int, routers: int, dropout: float) -> None:
        super().__init__()
        self.among = TwoStageAttention(segments, hidden, heads, width, routers, dropout)
        self.to_encoder, self.after = Attention(hidden, heads), FeedForwardBlock(hidden, hidden, dropout)

    def forward(self, tokens: Tensor, encoded: Tensor) -> Tensor:
        tokens = self.among(tokens)
        return self.after(tokens, self.to_encoder.attend(tokens, encoded))


class Crossformer(nn.Module):
    """A hierarchical Transformer that attends across time and across series (Zhang and Yan, ICLR 2023).

    Each encoder layer after the first works on segments twice as long. The decoder has a layer for the embedding and
    one for each encoder layer, and the forecast is the sum of a linear map of each. The defaults are the authors'.

    Parameters
    ----------
    inputs, outputs
        Features of a series at each step, and values to forecast for it at each lead.
    horizon, series, lookback
        Leads, series and input steps.
    segment_steps
        Time steps to a token.
    hidden_size, feedforward_size, heads
        The width of a token and of the perceptrons, and the heads of each attention.
    layers
        Encoder layers.
    routers
        Vectors through which the series exchange information, for each segment.
    dropout
        The share of each residual branch that training drops.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        horizon: int,
        *,
        series: int,
        lookback: int,
        segment_steps: int = 6,
        hidden_size: int = 256,
        feedforward_size: int = 512,
        heads: int = 4,
        layers: int = 3,
        routers: int = 10,
        dropout: float = 0.2,
    ) -> None:
        super().__init__()
        self.horizon, self.segment_steps = horizon, segment_steps
        past, ahead = math.ceil(lookback / segment_steps), math.ceil(horizon / segment_steps)
        sizes = hidden_size, heads, feedforward_size, routers, dropout
        self.embedding, self.norm = nn.Linear(segment_steps * inputs, hidden_size), nn.LayerNorm(hidden_size)
        self.past_positions = nn.Parameter(torch.randn(series, past, hidden_size))
        self.ahead_positions = nn.Parameter(torch.randn(series, ahead, hidden_size))
        self.encoder = nn.ModuleList(
            nn.Sequential(
                MergePairs(hidden_size) if layer else nn.Identity(),
                TwoStageAttention(math.ceil(past / 2**layer), *sizes),
            )
            for layer in range(layers)
        )
        self.decoder = nn.ModuleList(DecoderLayer(ahead, *sizes) for _ in range(layers + 1))
        self.head = nn.Linear((layers + 1) * hidden_size, segment_steps * outputs)

    def forward(self, inputs: Tensor) -> Tensor:
        """Forecast a batch of windows.

        Parameters
        ----------
        inputs
            (batch, time, series, input). The oldest step fills a short segment.

        Returns
        -------
        (batch, horizon, series, output).
        """
        oldest = inputs[:, :1].expand(-1, -inputs.shape[1] % self.segment_steps, -1, -1)
        segments = torch.cat([oldest, inputs], dim=1).transpose(1, 2).unflatten(2, (-1, self.segment_steps)).flatten(3)
        scales = [self.norm(self.embedding(segments) + self.past_positions)]
        for layer in self.encoder:
            scales.append(layer(scales[-1]))
        tokens, decoded = self.ahead_positions.expand(len(inputs), -1, -1, -1), []
        for layer, encoded in zip(self.decoder, scales, strict=True):
            decoded.append(tokens := layer(tokens, encoded))
        by_lead = self.head(torch.cat(decoded, dim=-1)).unflatten(-1, (self.segment_steps, -1)).flatten(2, 3)
        return by_lead.transpose(1, 2)[:, : self.horizon]
