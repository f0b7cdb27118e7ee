"""Someone else's graph network as a slopeplug model: MTGNN (Wu et al. 2020), which learns its own graph."""

import torch
from torch import Tensor, nn
from torch_geometric_temporal.nn.attention import MTGNN

from slopeplug.forecasting import Layout, NetworkInput, NetworkModel


class Adapter(nn.Module):
    """Turns (batch, time, station, feature) into MTGNN's (batch, feature, station, time), and back."""

    def __init__(self, layout: Layout, channels: int) -> None:
        super().__init__()
        self.horizon, stations = layout.horizon, len(layout.stations)
        self.mtgnn = MTGNN(
            gcn_true=True,
            build_adj=True,
            gcn_depth=2,
            num_nodes=stations,
            kernel_set=[2, 3, 6, 7],
            kernel_size=7,
            dropout=0.1,
            subgraph_size=min(stations, 20),
            node_dim=16,
            dilation_exponential=2,
            conv_channels=channels,
            residual_channels=channels,
            skip_channels=2 * channels,
            end_channels=4 * channels,
            seq_length=layout.lookback,
            in_dim=3 * layout.components,
            out_dim=layout.horizon * layout.outputs,
            layers=3,
            propalpha=0.05,
            tanhalpha=3,
            layer_norm_affline=True,
        )
        self.gain = nn.Parameter(torch.zeros(layout.horizon, 1, 1))  # so that training starts from persistence

    def forward(self, inputs: NetworkInput) -> Tensor:
        steps = inputs.path.diff(dim=1, prepend=inputs.path[:, :1])
        features = torch.cat([inputs.path.asinh(), steps, inputs.observed], dim=-1)
        output = self.mtgnn(features.permute(0, 3, 2, 1))[..., -1]
        return self.gain * output.unflatten(1, (self.horizon, -1)).transpose(2, 3)


class MTGNNModel(NetworkModel):
    joint = True  # it takes site.network(), with stations matched by name

    def __init__(self, input_chunk_length: int, output_chunk_length: int, channels: int = 16, **kwargs) -> None:
        super().__init__(input_chunk_length, output_chunk_length, **kwargs)
        self.channels = channels

    def select_weather(self, records: object) -> list[str]:
        return []

    def build_network(self, layout: Layout) -> nn.Module:
        return Adapter(layout, self.channels)
