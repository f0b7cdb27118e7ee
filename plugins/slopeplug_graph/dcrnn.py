"""The diffusion convolutional recurrent network (Li et al. 2018) as a plain torch module."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from slopeplug_graph.diffusion import DiffusionWeights, random_walks


class LayerState(NamedTuple):
    """A layer's state is diffused once, for its own next gates and for the layer above."""

    values: Tensor
    spread: Tensor


class BoundCell(NamedTuple):
    """A cell's matrices on one batch's graphs, gathered once for all its time steps. Rows are (batch * station)."""

    operator: Tensor
    """Each station itself and its walks, (batch, station * term, station)."""
    from_input: tuple[Tensor, ...]
    biases: tuple[Tensor, ...]
    to_gates: Tensor
    to_candidate: Tensor

    def spread(self, values: Tensor) -> Tensor:
        """What `diffuse` gives, in one product."""
        return torch.bmm(self.operator, values.view(len(self.operator), -1, values.shape[-1])).view(len(values), -1)

    def drives(self, spread_inputs: Tensor) -> list[Tensor]:
        """The inputs' part in the gates and in the candidate, for one time step or for all at once."""
        return [linear(spread_inputs, weight, bias) for weight, bias in zip(self.from_input, self.biases, strict=True)]

    def advance(self, drives: Sequence[Tensor], state: LayerState) -> LayerState:
        reset, update = torch.addmm(drives[0], state.spread, self.to_gates).sigmoid_().chunk(2, dim=-1)
        candidate = torch.addmm(drives[1], self.spread(reset * state.values), self.to_candidate).tanh_()
        values = torch.lerp(candidate, state.values, update)
        return LayerState(values, self.spread(values))


class DiffusionGRUCell(nn.Module):
    """A GRU cell whose matrix products are diffusion convolutions."""

    def __init__(self, inputs: int, hidden: int, steps: int) -> None:
        super().__init__()
        self.from_input = DiffusionWeights(inputs, 3 * hidden, steps)
        self.to_gates = DiffusionWeights(hidden, 2 * hidden, steps)
        self.to_candidate = DiffusionWeights(hidden, hidden, steps)
        self.bias = nn.Parameter(torch.cat([torch.ones(2 * hidden), torch.zeros(hidden)]))

    def forward(self, walks: Tensor) -> BoundCell:
        itself = torch.eye(walks.shape[1], device=walks.device, dtype=walks.dtype)[:, None].expand(
            len(walks), -1, -1, -1
        )
        operator, gates = torch.cat([itself, walks], dim=2).flatten(1, 2), 2 * len(self.bias) // 3
        from_input = self.from_input(walks).T.contiguous().split(gates)
        return BoundCell(operator, from_input, self.bias.split(gates), self.to_gates(walks), self.to_candidate(walks))


class DCRNN(nn.Module):
    """An encoder and a decoder of diffusion GRUs. The decoder feeds on its last output, `leads_per_step` at a time.

    In training, each decoder step is fed the truth instead with the chance k / (k + exp(i / k)), where i
    counts training steps and k is `sampling_decay`.
    """

    replayable = True
    steps_trained: Tensor

    def __init__(
        self,
        inputs: int,
        outputs: int,
        horizon: int,
        *,
        hidden_size: int = 64,
        layers: int = 2,
        diffusion_steps: int = 2,
        sampling_decay: float = 2000,
        leads_per_step: int = 1,
        directed: bool = True,
    ) -> None:
        super().__init__()
        self.horizon, self.leads_per_step = horizon, leads_per_step
        self.diffusion_steps, self.directed, self.sampling_decay = diffusion_steps, directed, sampling_decay
        self.encoder, self.decoder = (
            nn.ModuleList(
                DiffusionGRUCell(hidden_size if layer else width, hidden_size, diffusion_steps)
                for layer in range(layers)
            )
            for width in (inputs, outputs * leads_per_step)
        )
        self.head = nn.Linear(hidden_size, outputs * leads_per_step)
        self.register_buffer("steps_trained", torch.zeros(()))

    def forward(self, inputs: Tensor, adjacency: Tensor, labels: Tensor | None = None) -> Tensor:
        """(batch, time, station, input) to (batch, horizon, station, output). Labels may hold NaN."""
        walks = random_walks(adjacency, self.diffusion_steps, directed=self.directed)
        batch, _, stations, _ = inputs.shape
        states = self._encode(inputs, [cell(walks) for cell in self.encoder])
        cells = [cell(walks) for cell in self.decoder]
        steps = -(-self.horizon // self.leads_per_step)
        lessons = self._lessons(labels, steps) if self.training and labels is not None else None
        fed, outputs = inputs.new_zeros(batch * stations, self.head.out_features), []
        for step in range(steps):
            self._advance(cells, cells[0].drives(cells[0].spread(fed)), states)
            fed = self.head(states[-1].values)
            outputs.append(fed.view(batch, stations, -1))
            if lessons is not None:
                taught = lessons[:, step].flatten(0, 1)
                fed = torch.where(taught.isnan(), fed, taught)
        by_lead = torch.stack(outputs, dim=1).unflatten(-1, (self.leads_per_step, -1)).transpose(2, 3)
        return by_lead.flatten(1, 2)[:, : self.horizon]

    def _encode(self, inputs: Tensor, cells: list[BoundCell]) -> list[LayerState]:
        """Each layer's last state. The first layer's inputs are projected for all time steps at once."""
        batch, steps, stations, _ = inputs.shape
        zeros = inputs.new_zeros(batch * stations, self.head.in_features)
        states = [LayerState(zeros, cells[0].spread(zeros))] * len(cells)
        spread = (cells[0].operator @ inputs.transpose(0, 1)).view(steps, batch * stations, -1)
        for drives in zip(*(part.unbind() for part in cells[0].drives(spread)), strict=True):
            self._advance(cells, drives, states)
        return states

    def _advance(self, cells: list[BoundCell], drives: Sequence[Tensor], states: list[LayerState]) -> None:
        for layer, cell in enumerate(cells):
            states[layer] = cell.advance(cell.drives(states[layer - 1].spread) if layer else drives, states[layer])

    def _lessons(self, labels: Tensor, steps: int) -> Tensor:
        """The truth for each decoder step, NaN where the decoder is left to its own output."""
        chance = self.sampling_decay / (self.sampling_decay + (self.steps_trained / self.sampling_decay).exp())
        self.steps_trained += 1
        padding = (0, 0, 0, 0, 0, steps * self.leads_per_step - self.horizon)
        padded = nn.functional.pad(labels, padding, value=torch.nan)
        by_step = padded.unflatten(1, (steps, -1)).transpose(2, 3).flatten(3)
        return by_step.where(torch.rand(steps, 1, 1, device=labels.device) < chance, torch.nan)
