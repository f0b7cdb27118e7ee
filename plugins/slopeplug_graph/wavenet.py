"""Graph WaveNet (Wu et al. 2019) as a plain torch module.

The head reads only the origin, so a layer of dilation d is needed only at every d-th step back from it. On
those steps, doubling the dilation is a stride of two, and the whole stack costs about two layers' worth.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

from slopeplug.errors import ModelError
from slopeplug_graph.diffusion import DiffusionWeights, diffuse, powers, random_walks

EMBEDDING_SIZE = 10


def covering_dilations(lookback: int, layers: int) -> list[int]:
    """1, 2, 4, ... until the layers see the whole lookback; any further layers repeat the widest.

    >>> covering_dilations(96, 8)
    [1, 2, 4, 8, 16, 32, 64, 64]
    """
    needed = max(1, (lookback - 1).bit_length())
    if layers < needed:
        raise ModelError(f"{layers} layers see {2**layers} steps, and {lookback} steps need {needed} layers.")
    return [2 ** min(layer, needed - 1) for layer in range(layers)]


class WaveNetLayer(nn.Module):
    """A gated causal convolution of width two, a diffusion convolution, and the residual."""

    def __init__(self, channels: int, diffusion_steps: int, dropout: float, learned_graph: bool) -> None:
        super().__init__()
        self.temporal = nn.Linear(2 * channels, 2 * channels)
        self.spatial = DiffusionWeights(channels, channels, diffusion_steps, extra=diffusion_steps * learned_graph)
        self.bias = nn.Parameter(torch.zeros(channels))
        self.dropout = nn.Dropout(dropout)
        self.norm = nn.LayerNorm(channels)

    def forward(self, earlier: Tensor, now: Tensor, walks: Tensor) -> Tensor:
        signal, gate = self.temporal(torch.cat([earlier, now], dim=-1)).chunk(2, dim=-1)
        mixed = diffuse(signal.tanh() * gate.sigmoid(), walks) @ self.spatial(walks) + self.bias
        return self.norm(now + self.dropout(mixed))


class GraphWaveNet(nn.Module):
    """Gated dilated convolutions in time, each followed by diffusion over graphs (Wu et al., IJCAI 2019).

    It diffuses both ways over the given graph, and over a learned one, softmax(relu(E1 E2)). The defaults are the
    authors'.

    Parameters
    ----------
    inputs, outputs
        Features of a station at each step, and values to forecast for it at each lead.
    horizon, stations, lookback
        Leads, stations and input steps.
    channels, skip_channels, end_channels, layers, diffusion_steps, dropout, learned_graph
        As in `GraphWaveNetModel`.
    directed
        False saves one direction's work, and is right only for a symmetric graph.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        horizon: int,
        *,
        stations: int,
        lookback: int,
        channels: int = 32,
        skip_channels: int = 256,
        end_channels: int = 512,
        layers: int = 8,
        diffusion_steps: int = 2,
        dropout: float = 0.3,
        learned_graph: bool = True,
        directed: bool = True,
    ) -> None:
        super().__init__()
        self.horizon, self.diffusion_steps, self.directed = horizon, diffusion_steps, directed
        self.dilations = covering_dilations(lookback, layers)
        self.learned_graph = learned_graph
        if learned_graph:
            self.sources = nn.Parameter(torch.randn(stations, EMBEDDING_SIZE))
            self.targets = nn.Parameter(torch.randn(EMBEDDING_SIZE, stations))
        self.start = nn.Linear(inputs, channels)
        self.layers = nn.ModuleList(
            WaveNetLayer(channels, diffusion_steps, dropout, learned_graph) for _ in range(layers)
        )
        self.skips = nn.ModuleList(nn.Linear(channels, skip_channels) for _ in range(layers))
        self.end = nn.Sequential(nn.ReLU(), nn.Linear(skip_channels, end_channels), nn.ReLU())
        self.head = nn.Linear(end_channels, horizon * outputs)

    def adaptive_adjacency(self) -> Tensor:
        """The learned graph, (station, station). Each row sums to 1."""
        return (self.sources @ self.targets).relu().softmax(dim=-1)

    def forward(self, inputs: Tensor, adjacency: Tensor, labels: Tensor | None = None) -> Tensor:
        """Forecast a batch of windows.

        Parameters
        ----------
        inputs
            (batch, time, station, input).
        adjacency
            A graph for each window, (batch, station, station).
        labels
            Not read. Every graph network takes it.

        Returns
        -------
        (batch, horizon, station, output).
        """
        walks = random_walks(adjacency, self.diffusion_steps, directed=self.directed)
        if self.learned_graph:
            learned = powers(self.adaptive_adjacency(), self.diffusion_steps).expand(len(walks), -1, -1, -1)
            walks = torch.cat([walks, learned], dim=-2)
        values, skipped = self.start(inputs), []
        repeats = [this == following for this, following in zip(self.dilations, self.dilations[1:], strict=False)]
        for layer, skip, repeat in zip(self.layers, self.skips, [*repeats, False], strict=True):
            if repeat:
                earlier, now = _zeros_before(values, 1)[:, :-1], values
            else:
                earlier, now = _zeros_before(values, values.shape[1] % 2).unflatten(1, (-1, 2)).unbind(2)
            values = layer(earlier, now, walks)
            skipped.append(skip(values[:, -1]))
        forecast = self.head(self.end(torch.stack(skipped).sum(0)))
        return forecast.unflatten(-1, (self.horizon, -1)).transpose(1, 2)


def _zeros_before(values: Tensor, steps: int) -> Tensor:
    return nn.functional.pad(values, (0, 0, 0, 0, steps, 0)) if steps else values
