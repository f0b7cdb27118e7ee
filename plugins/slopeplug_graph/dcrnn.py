"""The diffusion convolutional recurrent network (Li et al. 2018) as a plain torch module."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from slopeplug_graph.diffusion import DiffusionWeights, random_walks
from slopeplug_graph.recurrence import Cell, Product, Recurrence, Weights


class DiffusionGRUCell(nn.Module):
    """A GRU cell whose matrix products are diffusion convolutions."""

    def __init__(self, inputs: int, hidden: int, steps: int) -> None:
        super().__init__()
        self.from_input = DiffusionWeights(inputs, 3 * hidden, steps)
        self.to_gates = DiffusionWeights(hidden, 2 * hidden, steps)
        self.to_candidate = DiffusionWeights(hidden, hidden, steps)
        self.bias = nn.Parameter(torch.cat([torch.ones(2 * hidden), torch.zeros(hidden)]))

    def forward(self, walks: Tensor) -> Cell:
        """The matrices that act on these walks, gathered once for all time steps."""
        gates = 2 * len(self.bias) // 3
        from_input = (part.contiguous() for part in self.from_input(walks).split(gates, dim=1))
        from_state = self.to_gates(walks), self.to_candidate(walks)
        return Cell(*map(Product, self.bias.split(gates), from_input, from_state))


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
        batch, _, stations, _ = inputs.shape
        steps = -(-self.horizon // self.leads_per_step)
        walks = random_walks(adjacency, self.diffusion_steps, directed=self.directed)
        itself = torch.eye(stations, device=walks.device, dtype=walks.dtype)[:, None].expand(batch, -1, -1, -1)
        if self.training and labels is not None:
            lessons = self._lessons(labels, steps)
        else:
            lessons = inputs.new_full((batch, steps, stations, self.head.out_features), torch.nan)
        by_row = (part.transpose(0, 1).flatten(1, 2).to(self.head.weight).contiguous() for part in (inputs, lessons))
        recurrence = Recurrence(torch.cat([itself, walks], dim=2).flatten(1, 2).to(self.head.weight), *by_row)
        encoder, decoder = ([cell(walks) for cell in cells] for cells in (self.encoder, self.decoder))
        outputs = recurrence.run(Weights(encoder, decoder, self.head.weight, self.head.bias))
        by_lead = outputs.view(steps, batch, stations, self.leads_per_step, -1).permute(1, 0, 3, 2, 4)
        return by_lead.flatten(1, 2)[:, : self.horizon]

    def _lessons(self, labels: Tensor, steps: int) -> Tensor:
        """The truth for each decoder step, NaN where the decoder is left to its own output."""
        chance = self.sampling_decay / (self.sampling_decay + (self.steps_trained / self.sampling_decay).exp())
        self.steps_trained += 1
        padding = (0, 0, 0, 0, 0, steps * self.leads_per_step - self.horizon)
        padded = nn.functional.pad(labels, padding, value=torch.nan)
        by_step = padded.unflatten(1, (steps, -1)).transpose(2, 3).flatten(3)
        return by_step.where(torch.rand(steps, 1, 1, device=labels.device) < chance, torch.nan)
