"""VGCAT-Net as a plain torch module."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from slopeplug.forecasting import Layout, NetworkInput, TwoStageNetwork
from slopeplug_vgcat.attention import WeatherAttention
from slopeplug_vgcat.encoder import Encoder
from slopeplug_vgcat.features import StepFeatures
from slopeplug_vgcat.gru import GRU


class VGCATNet(TwoStageNetwork):
    """Features, GRU (equation 12), weather cross-attention, Transformer and the increment head (equation 18).

    The head's increments are in units of the window's roughness, and add to a linear map of the newest lag features
    that all components share. Cross-attention is left out if the layout has no weather, and the Transformer if it
    has no layers.

    Parameters
    ----------
    layout
        The shapes of its inputs and outputs.
    hidden_size, gru_layers, transformer_layers, heads, dropout
        As in `VGCATNetModel`.
    """

    replayable = True
    """Its training step may be replayed as a CUDA graph."""

    def __init__(
        self,
        layout: Layout,
        hidden_size: int,
        gru_layers: int,
        transformer_layers: int,
        heads: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.horizon, steps, variables = layout.horizon, layout.lookback, len(layout.weather)
        self.features = StepFeatures(layout)
        self.gru = GRU(self.features.width, hidden_size, gru_layers, dropout)
        self.weather = WeatherAttention(variables, steps, hidden_size, heads) if variables else None
        self.encoder = Encoder(steps, hidden_size, heads, transformer_layers, dropout) if transformer_layers else None
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Linear(hidden_size + layout.horizon * len(layout.known), layout.horizon * layout.outputs)
        self.direct = nn.Linear(self.features.newest_width, layout.horizon * layout.quantiles, bias=False)
        for parameter in (self.head.weight, self.head.bias, self.direct.weight):
            nn.init.zeros_(parameter)

    def prepare(self, inputs: NetworkInput) -> tuple[Tensor, ...]:
        return *self.features(inputs), inputs.weather, inputs.known[:, -self.horizon :].flatten(1)

    def increments(self, prepared: tuple[Tensor, ...], labels: Tensor | None) -> Tensor:
        steps, newest, roughness, weather, ahead = prepared
        states = self.gru(steps)
        if self.weather is not None:
            states = self.weather(states if self.encoder is not None else states[:, -1:], weather)
        summary = states[:, -1] if self.encoder is None else self.encoder(states)
        direct = self.direct(newest).unflatten(-1, (self.horizon, -1)).transpose(1, 2)
        learned = self.head(torch.cat([self.dropout(summary), ahead], dim=-1)).view(direct.shape)
        return (direct + roughness[..., None] * learned).flatten(2)[:, :, None]

    def attention(self, inputs: NetworkInput) -> Tensor:
        """The weather attention of the forecast origin, (batch, time, variable).

        Parameters
        ----------
        inputs
            From `VGCATNetModel.network_input`.
        """
        if self.weather is None:
            return inputs.weather
        return self.weather.weights(self.gru(self.features(inputs).steps), inputs.weather)
