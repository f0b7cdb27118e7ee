"""The diffusion convolutional recurrent network (Li et al. 2018) as a plain torch module."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn

from slopeplug_graph.diffusion import DiffusionWeights, diffuse, random_walks


class BoundCell(NamedTuple):
    """A cell's matrices on one batch's graphs, gathered once for all its time steps."""

    walks: Tensor
    from_input: Tensor
    bias: Tensor
    to_gates: Tensor
    to_candidate: Tensor

    def drive(self, inputs: Tensor) -> Tensor:
        """The inputs' part in both gates and the candidate, for one time step or for all at once."""
        return nn.functional.linear(diffuse(inputs, self.walks), self.from_input.T, self.bias)

    def advance(self, drive: Tensor, state: Tensor) -> Tensor:
        into_gates, into_candidate = drive.split(2 * state.shape[-1], dim=-1)
        reset, update = (into_gates + diffuse(state, self.walks) @ self.to_gates).sigmoid().chunk(2, dim=-1)
        candidate = (into_candidate + diffuse(reset * state, self.walks) @ self.to_candidate).tanh()
        return torch.lerp(candidate, state, update)


class DiffusionGRUCell(nn.Module):
    """A GRU cell whose matrix products are diffusion convolutions."""

    def __init__(self, inputs: int, hidden: int, steps: int) -> None:
        super().__init__()
        self.from_input = DiffusionWeights(inputs, 3 * hidden, steps)
        self.to_gates = DiffusionWeights(hidden, 2 * hidden, steps)
        self.to_candidate = DiffusionWeights(hidden, hidden, steps)
        self.bias = nn.Parameter(torch.cat([torch.ones(2 * hidden), torch.zeros(hidden)]))

    def forward(self, walks: Tensor) -> BoundCell:
        return BoundCell(walks, self.from_input(walks), self.bias, self.to_gates(walks), self.to_candidate(walks))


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
        states = self._encode(inputs, walks)
        cells = [cell(walks) for cell in self.decoder]
        steps = -(-self.horizon // self.leads_per_step)
        taught = self._lessons(labels, steps) if self.training and labels is not None else None
        fed, outputs = inputs.new_zeros(*states[0].shape[:2], self.head.out_features), []
        for step in range(steps):
            for layer, cell in enumerate(cells):
                fed = states[layer] = cell.advance(cell.drive(fed), states[layer])
            fed = self.head(fed)
            outputs.append(fed)
            if taught is not None:
                fed = torch.where(taught[:, step].isnan(), fed, taught[:, step])
        by_lead = torch.stack(outputs, dim=1).unflatten(-1, (self.leads_per_step, -1)).transpose(2, 3)
        return by_lead.flatten(1, 2)[:, : self.horizon]

    def _encode(self, inputs: Tensor, walks: Tensor) -> list[Tensor]:
        """Each layer's last state. A layer runs through the whole window before the next, to batch its inputs."""
        states = [inputs.new_zeros(len(inputs), inputs.shape[2], self.head.in_features)] * len(self.encoder)
        for layer, unbound in enumerate(self.encoder):
            cell, history = unbound(walks), []
            for drive in cell.drive(inputs).unbind(1):
                states[layer] = cell.advance(drive, states[layer])
                history.append(states[layer])
            if layer + 1 < len(states):
                inputs = torch.stack(history, dim=1)
        return states

    def _lessons(self, labels: Tensor, steps: int) -> Tensor:
        """The truth for each decoder step, NaN where the decoder is left to its own output."""
        chance = self.sampling_decay / (self.sampling_decay + (self.steps_trained / self.sampling_decay).exp())
        self.steps_trained += 1
        padding = (0, 0, 0, 0, 0, steps * self.leads_per_step - self.horizon)
        padded = nn.functional.pad(labels, padding, value=torch.nan)
        by_step = padded.unflatten(1, (steps, -1)).transpose(2, 3).flatten(3)
        return by_step.where(torch.rand(steps, 1, 1, device=labels.device) < chance, torch.nan)
