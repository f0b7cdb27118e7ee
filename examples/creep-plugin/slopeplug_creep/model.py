"""A model is a torch network and one method. Gaps, levels, scales, early stopping and saving come with the base."""

import torch
from torch import Tensor, nn

from slopeplug.forecasting import Layout, NetworkInput, NetworkModel


class CreepNet(nn.Module):
    """Each component's recent steps and the latest weather, through one hidden layer."""

    def __init__(self, layout: Layout, hidden_size: int) -> None:
        super().__init__()
        self.horizon = layout.horizon
        self.hidden = nn.Linear(layout.lookback - 1 + len(layout.weather), hidden_size)
        self.head = nn.Linear(hidden_size, layout.horizon * layout.quantiles)
        nn.init.zeros_(self.head.weight)  # so that training starts from persistence
        nn.init.zeros_(self.head.bias)

    def forward(self, inputs: NetworkInput) -> Tensor:
        steps = inputs.path.diff(dim=1).movedim(1, -1)  # (batch, station, component, time)
        weather = inputs.weather[:, -1, None, None].expand(*steps.shape[:3], -1)
        increments = self.head(self.hidden(torch.cat([steps, weather], dim=-1)).tanh())
        return increments.unflatten(-1, (self.horizon, -1)).movedim(-2, 1).flatten(3)


class CreepModel(NetworkModel):
    def __init__(self, input_chunk_length: int, output_chunk_length: int, hidden_size: int = 32, **kwargs) -> None:
        super().__init__(input_chunk_length, output_chunk_length, **kwargs)
        self.hidden_size = hidden_size

    def build_network(self, layout: Layout) -> nn.Module:
        return CreepNet(layout, self.hidden_size)
