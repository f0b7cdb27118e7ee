"""The decoupled dynamic spatial-temporal graph network (D2STGNN, Shao et al. 2022) as a plain torch module.

Each layer explains a station's signal first by what diffuses from the others, and then by the station's own past. Each
of the two blocks forecasts its part, and hands on what it could not explain. Axes are (batch, time, station, feature).
"""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

from slopeplug.forecasting import CALENDAR_FEATURES, position_encoding
from slopeplug_graph.crossformer import Attention
from slopeplug_graph.diffusion import diffuse, powers, random_walks

GATE_SIZE = 64
GRAPHS = 3
"""The dynamic graph along the edges, that against them, and the learned one."""


class Residual(nn.Module):
    """What is left of a signal once a block's backcast of it is taken away."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.backcast, self.norm = nn.Linear(hidden, hidden), nn.LayerNorm(hidden)

    def forward(self, signal: Tensor, states: Tensor) -> Tensor:
        return self.norm(signal - self.backcast(states).relu())


class DiffusionBlock(nn.Module):
    """A convolution that is local in time and on the graph: a state reads its neighbours' last `lags` steps."""

    def __init__(self, hidden: int, lags: int, hops: int, dropout: float) -> None:
        super().__init__()
        self.lags = lags
        self.over_time = nn.Linear(lags * hidden, lags * hidden, bias=False)
        self.over_graph = nn.Linear((1 + GRAPHS * hops) * hidden, hidden)
        self.dropout = nn.Dropout(dropout)

    def convolve(self, signal: Tensor, walks: Tensor) -> Tensor:
        """A state for each run of `lags` steps: from the mean over its own lags, and the sum over other stations'."""
        runs = signal.unfold(1, self.lags, 1).transpose(-1, -2).flatten(3)
        mixed = self.over_time(runs).relu().unflatten(-1, (self.lags, -1)).mean(-2)
        return self.dropout(self.over_graph(diffuse(mixed, self.lags * walks)))

    def forward(self, signal: Tensor, walks: Tensor, steps: int) -> tuple[Tensor, Tensor]:
        """The states over the lookback, and `steps` states from the origin on, each made from those before it."""
        signal = nn.functional.pad(signal, (0, 0, 0, 0, self.lags - 1, 0))
        states = self.convolve(signal, walks)
        recent, ahead = signal[:, -self.lags :], [states[:, -1:]]
        for _ in range(steps - 1):
            recent = torch.cat([recent[:, 1:], ahead[-1]], dim=1)
            ahead.append(self.convolve(recent, walks))
        return states, torch.cat(ahead, dim=1)


class InherentBlock(nn.Module):
    """A GRU and then self-attention, over each station's own past."""

    def __init__(self, hidden: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.cell, self.attention = nn.GRUCell(hidden, hidden), Attention(hidden, heads)
        self.dropout = nn.Dropout(dropout)

    def forward(self, signal: Tensor, positions: Tensor, steps: int) -> tuple[Tensor, Tensor]:
        """As `DiffusionBlock`. `positions` encode the lookback's steps, and then those ahead."""
        batch, length, stations, hidden = signal.shape
        state, history = signal.new_zeros(batch * stations, hidden), []
        for fed in signal.transpose(0, 1).flatten(1, 2):
            history.append(state := self.cell(fed, state))
        memory = torch.stack(history, dim=1) + positions[:length]
        states = self.dropout(self.attention.attend(memory, memory))
        ahead = [states[:, -1:]]
        for step in range(length, length + steps - 1):
            state = self.cell(ahead[-1][:, 0], state)
            memory = torch.cat([memory, (state + positions[step])[:, None]], dim=1)
            ahead.append(self.dropout(self.attention.attend(memory[:, -1:], memory)))
        past, future = (part.unflatten(0, (batch, stations)).transpose(1, 2) for part in (states, torch.cat(ahead, 1)))
        return past, future


class DecoupledLayer(nn.Module):
    """A gate that estimates the diffused share of the signal, then both blocks. The last layer hands nothing on."""

    def __init__(self, hidden: int, context: int, lags: int, hops: int, heads: int, dropout: float, last: bool) -> None:
        super().__init__()
        self.gate = nn.Sequential(nn.Linear(context, GATE_SIZE), nn.ReLU(), nn.Linear(GATE_SIZE, 1), nn.Sigmoid())
        self.diffusion, self.after_diffusion = DiffusionBlock(hidden, lags, hops, dropout), Residual(hidden)
        self.inherent, self.after_inherent = InherentBlock(hidden, heads, dropout), None if last else Residual(hidden)

    def forward(
        self, signal: Tensor, context: Tensor, walks: Tensor, positions: Tensor, steps: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The signal for the next layer, and each block's states ahead."""
        states, diffused = self.diffusion(signal * self.gate(context), walks, steps)
        signal = self.after_diffusion(signal, states)
        states, inherent = self.inherent(signal, positions, steps)
        return signal if self.after_inherent is None else self.after_inherent(signal, states), diffused, inherent


class EdgeAttention(nn.Module):
    """How much each station attends to each other in this window, from its history, the time and its embedding."""

    def __init__(self, history: int, hidden: int, embedding: int, dropout: float) -> None:
        super().__init__()
        self.summary = nn.Sequential(
            nn.Linear(history, 2 * hidden),
            nn.ReLU(),
            nn.LayerNorm(2 * hidden),
            nn.Dropout(dropout),
            nn.Linear(2 * hidden, hidden),
        )
        self.queries_and_keys = nn.Linear(hidden + 3 * embedding, 2 * hidden, bias=False)

    def forward(self, history: Tensor, time: Tensor, embeddings: tuple[Tensor, Tensor]) -> list[Tensor]:
        """A matrix, (batch, station, station), for each of the two embeddings."""
        summary, found = self.summary(history.transpose(1, 2).flatten(2)), []
        for embedding in embeddings:
            queries, keys = self.queries_and_keys(torch.cat([summary, time, embedding], dim=-1)).chunk(2, dim=-1)
            found.append((queries @ keys.mT / math.sqrt(keys.shape[-1])).softmax(dim=-1))
        return found


class D2STGNN(nn.Module):
    """The decoupled dynamic spatial-temporal graph network (Shao et al., VLDB 2022), with the authors' defaults.

    Parameters
    ----------
    inputs, outputs
        Features of a station at each step, and values to forecast for it at each lead.
    horizon, stations, lookback
        Leads, stations and input steps.
    signals
        How many of the first features are the station's readings, from which the dynamic graph is learned.
    calendar_at
        Where the four calendar features start among the inputs. None if there are none.
    hidden_size, forecast_size, embedding_size
        The width of a state, of the forecast branches, and of a station's or a time's embedding.
    layers, heads
        Decoupled layers, and the heads of their attention.
    diffusion_steps, lags
        The reach of the diffusion: hops on the graph, and steps in time.
    leads_per_step
        Leads that each autoregressive state forecasts.
    dropout
        The share of each block's states that training drops.
    """

    positions: Tensor
    """The positional encoding of the steps back and ahead."""
    others: Tensor
    """0 for a station paired with itself, and otherwise 1."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        horizon: int,
        *,
        stations: int,
        lookback: int,
        signals: int = 1,
        calendar_at: int | None = None,
        hidden_size: int = 32,
        forecast_size: int = 256,
        embedding_size: int = 10,
        layers: int = 5,
        heads: int = 4,
        diffusion_steps: int = 2,
        lags: int = 3,
        leads_per_step: int = 3,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        self.horizon, self.leads_per_step, self.steps = horizon, leads_per_step, math.ceil(horizon / leads_per_step)
        self.signals, self.calendar_at, self.diffusion_steps = signals, calendar_at, diffusion_steps
        self.start = nn.Linear(inputs, hidden_size)
        self.time = nn.Linear(CALENDAR_FEATURES, 2 * embedding_size, bias=False)
        self.sources, self.targets = (
            nn.Parameter(nn.init.xavier_uniform_(torch.empty(stations, embedding_size))) for _ in range(2)
        )
        self.edges = EdgeAttention(lookback * signals, hidden_size, embedding_size, dropout)
        self.layers = nn.ModuleList(
            DecoupledLayer(hidden_size, 4 * embedding_size, lags, diffusion_steps, heads, dropout, layer == layers - 1)
            for layer in range(layers)
        )
        # The sum of every block's forecast branch is one linear map of their states side by side.
        self.branches = nn.Linear(2 * layers * hidden_size, forecast_size)
        self.end = nn.Sequential(nn.ReLU(), nn.Linear(forecast_size, 2 * forecast_size), nn.ReLU())
        self.head = nn.Linear(2 * forecast_size, leads_per_step * outputs)
        self.register_buffer("positions", position_encoding(lookback + self.steps, hidden_size), persistent=False)
        self.register_buffer("others", 1 - torch.eye(stations)[:, None], persistent=False)

    def adaptive_adjacency(self) -> Tensor:
        """The learned graph, (station, station). Each row sums to 1."""
        return (self.targets @ self.sources.T).relu().softmax(dim=-1)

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
        grid, at = inputs.shape[:3], self.calendar_at
        calendar = (
            inputs.new_zeros(*grid, CALENDAR_FEATURES) if at is None else inputs.narrow(-1, at, CALENDAR_FEATURES)
        )
        time, sources, targets = self.time(calendar), self.sources.expand(*grid, -1), self.targets.expand(*grid, -1)
        along, against = self.edges(inputs[..., : self.signals], time[:, -1], (sources[:, -1], targets[:, -1]))
        dynamic = (adjacency * along, adjacency.mT * against)
        learned = powers(self.adaptive_adjacency(), self.diffusion_steps).expand(len(inputs), -1, -1, -1)
        walks = [*(random_walks(one, self.diffusion_steps, directed=False) for one in dynamic), learned]
        # A station's own past is the inherent block's to explain, so no walk may return to its start.
        shared = torch.cat([time, sources, targets], dim=-1), torch.cat(walks, dim=-2) * self.others
        signal, ahead = self.start(inputs), []
        for layer in self.layers:
            signal, *states = layer(signal, *shared, self.positions, self.steps)
            ahead += states
        by_step = self.head(self.end(self.branches(torch.cat(ahead, dim=-1))))
        return by_step.unflatten(-1, (self.leads_per_step, -1)).transpose(2, 3).flatten(1, 2)[:, : self.horizon]
