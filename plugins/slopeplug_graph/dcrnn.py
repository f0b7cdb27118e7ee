"""The diffusion convolutional recurrent network (Li et al. 2018) as a plain torch module."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor, nn

from slopeplug.forecasting import full_precision
from slopeplug_graph.diffusion import DiffusionWeights, random_walks


class DiffusionGRUCell(nn.Module):
    """A GRU cell whose matrix products are diffusion convolutions."""

    def __init__(self, inputs: int, hidden: int, steps: int) -> None:
        super().__init__()
        self.from_input = DiffusionWeights(inputs, 3 * hidden, steps)
        self.to_gates = DiffusionWeights(hidden, 2 * hidden, steps)
        self.to_candidate = DiffusionWeights(hidden, hidden, steps)
        self.bias = nn.Parameter(torch.cat([torch.ones(2 * hidden), torch.zeros(hidden)]))

    def forward(self, walks: Tensor, spread: Callable[[Tensor], Tensor]) -> Callable[..., tuple[Tensor, Tensor]]:
        """One time step on these walks, with its matrices gathered once. Rows are (batch * station).

        The step takes the diffused input, the state and the diffused state, and gives the next two. So a state is
        diffused once, for its own next gates and for the layer above.
        """
        gates = 2 * len(self.bias) // 3
        gate_bias, candidate_bias = self.bias.split(gates)
        input_to_gates, input_to_candidate = (part.contiguous() for part in self.from_input(walks).split(gates, dim=1))
        to_gates, to_candidate = self.to_gates(walks), self.to_candidate(walks)

        def step(fed: Tensor, state: Tensor, spread_state: Tensor) -> tuple[Tensor, Tensor]:
            sums = torch.addmm(gate_bias, fed, input_to_gates).addmm_(spread_state, to_gates)
            reset, update = sums.sigmoid_().chunk(2, dim=1)
            sums = torch.addmm(candidate_bias, fed, input_to_candidate).addmm_(spread(reset * state), to_candidate)
            state = torch.lerp(sums.tanh_(), state, update)
            return state, spread(state)

        return step


class DCRNN(nn.Module):
    """An encoder and a decoder of GRUs that diffuse their states over a graph (Li et al., ICLR 2018).

    The decoder feeds on its last output. The defaults are the authors'.

    Parameters
    ----------
    inputs, outputs
        Features of a station at each step, and values to forecast for it at each lead.
    horizon, leads_per_step
        Leads in all, and those that one step of the decoder forecasts.
    hidden_size, layers, diffusion_steps
        As in `DCRNNModel`.
    sampling_decay
        k in k / (k + exp(i / k)): the chance that a decoder step is fed the truth in training step i.
    directed
        False saves one direction's work, and is right only for a symmetric graph.
    """

    steps_trained: Tensor
    """The training steps so far, which set the chance of teacher forcing."""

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

    @full_precision()  # its sums are added in place
    def forward(self, inputs: Tensor, adjacency: Tensor, labels: Tensor | None = None) -> Tensor:
        """Forecast a batch of windows.

        Parameters
        ----------
        inputs
            (batch, time, station, input).
        adjacency
            A graph for each window, (batch, station, station).
        labels
            The true output, NaN in gaps, for teacher forcing. It is read in training only.

        Returns
        -------
        (batch, horizon, station, output).
        """
        inputs, adjacency = inputs.to(self.head.weight), adjacency.to(self.head.weight)
        batch, _, stations, _ = inputs.shape
        steps = -(-self.horizon // self.leads_per_step)
        walks = random_walks(adjacency, self.diffusion_steps, directed=self.directed)
        itself = torch.eye(stations, device=walks.device, dtype=walks.dtype)[:, None].expand(batch, -1, -1, -1)
        operator = torch.cat([itself, walks], dim=2).flatten(1, 2)

        def spread(values: Tensor) -> Tensor:
            return torch.bmm(operator, values.view(batch, stations, -1)).view(batch * stations, -1)

        def advance(cells: list, fed: Tensor) -> Tensor:
            fed = spread(fed)
            for layer, cell in enumerate(cells):
                states[layer] = _, fed = cell(fed, *states[layer])
            return states[-1][0]

        zeros = inputs.new_zeros(batch * stations, self.head.in_features)
        states = [(zeros, spread(zeros))] * len(self.encoder)
        encoder, decoder = ([cell(walks, spread) for cell in cells] for cells in (self.encoder, self.decoder))
        for fed in inputs.transpose(0, 1).flatten(1, 2).contiguous():
            advance(encoder, fed)
        forced = self._teacher_forcing(labels.to(inputs), steps) if self.training and labels is not None else None
        fed, outputs = inputs.new_zeros(batch * stations, self.head.out_features), []
        for step in range(steps):
            outputs.append(fed := self.head(advance(decoder, fed)))
            if forced is not None:
                truth = forced[:, step].flatten(0, 1)
                fed = fed.where(truth.isnan(), truth)
        by_lead = torch.stack(outputs).view(steps, batch, stations, self.leads_per_step, -1).permute(1, 0, 3, 2, 4)
        return by_lead.flatten(1, 2)[:, : self.horizon]

    def _teacher_forcing(self, labels: Tensor, steps: int) -> Tensor:
        """The truth for each decoder step, NaN where the decoder is left to its own output."""
        chance = self.sampling_decay / (self.sampling_decay + (self.steps_trained / self.sampling_decay).exp())
        self.steps_trained += 1
        padding = (0, 0, 0, 0, 0, steps * self.leads_per_step - self.horizon)
        padded = nn.functional.pad(labels, padding, value=torch.nan)
        by_step = padded.unflatten(1, (steps, -1)).transpose(2, 3).flatten(3)
        return by_step.where(torch.rand(steps, 1, 1, device=labels.device) < chance, torch.nan)
