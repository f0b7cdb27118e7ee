"""The three networks as one would first write them in eager PyTorch: the baseline for their training speed.

`make_plain` swaps the arithmetic of a built network and leaves its weights, so the two can be held to one result.
"""

import torch
from torch import nn

from slopeplug_graph.dcrnn import DCRNN, DiffusionGRUCell
from slopeplug_graph.wavenet import GraphWaveNet
from slopeplug_vgcat.attention import WeatherAttention
from slopeplug_vgcat.encoder import Encoder
from slopeplug_vgcat.gru import GRU


class PlainGRU(GRU):
    def forward(self, steps):
        return nn.GRU.forward(self, steps)[0]


class PlainWeatherAttention(WeatherAttention):
    def forward(self, states, weather):
        tokens = (weather[..., None] * self.direction + self.identity + self.positions).flatten(1, 2)
        context, _ = self.attention(states, tokens, tokens, need_weights=False)
        return self.fusion(torch.cat([states, context], dim=-1))


class PlainEncoder(Encoder):
    def forward(self, states):
        return self.last(self.early(states + self.positions))[:, -1]


def transitions(adjacency):
    return [one / one.sum(-1, keepdim=True).clamp(min=1e-30) for one in (adjacency, adjacency.mT)]


def diffusion_terms(values, supports, steps):
    """The values, then each support applied to them once, twice, and so on."""
    terms = [values]
    for support in supports:
        walked = values
        for _ in range(steps):
            walked = torch.einsum("bij,b...jf->b...if", support, walked)
            terms.append(walked)
    return torch.cat(terms, dim=-1)


class PlainDCRNN(DCRNN):
    def forward(self, inputs, adjacency, labels=None):
        supports = transitions(adjacency)
        encoder, decoder = ([self._matrices(cell) for cell in cells] for cells in (self.encoder, self.decoder))
        states = [inputs.new_zeros(len(inputs), inputs.shape[2], self.head.in_features) for _ in encoder]
        for fed in inputs.unbind(1):
            self._advance(encoder, fed, states, supports)
        taught = self._teacher_forcing(labels, self.horizon) if self.training and labels is not None else None
        fed, outputs = inputs.new_zeros(*states[0].shape[:2], self.head.out_features), []
        for step in range(self.horizon):
            outputs.append(self.head(self._advance(decoder, fed, states, supports)))
            fed = outputs[-1] if taught is None else torch.where(taught[:, step].isnan(), outputs[-1], taught[:, step])
        return torch.stack(outputs, dim=1)

    def _matrices(self, cell: DiffusionGRUCell):
        sizes = [2 * self.head.in_features, self.head.in_features]
        parts = zip(cell.from_input.weight.split(sizes, -1), (cell.to_gates, cell.to_candidate), strict=True)
        weights = [torch.cat([own, recurrent.weight], dim=1).flatten(0, 1) for own, recurrent in parts]
        return list(zip(weights, cell.bias.split(sizes), strict=True))

    def _advance(self, cells, fed, states, supports):
        def convolve(state, weight, bias):
            return diffusion_terms(torch.cat([fed, state], dim=-1), supports, self.diffusion_steps) @ weight + bias

        for layer, (gates, candidate) in enumerate(cells):
            reset, update = convolve(states[layer], *gates).sigmoid().chunk(2, dim=-1)
            fed = states[layer] = (
                update * states[layer] + (1 - update) * convolve(reset * states[layer], *candidate).tanh()
            )
        return fed


class PlainGraphWaveNet(GraphWaveNet):
    def forward(self, inputs, adjacency, labels=None):
        supports = [*transitions(adjacency), self.adaptive_adjacency().expand_as(adjacency)]
        values, skipped = self.start(inputs), 0
        for layer, skip, dilation in zip(self.layers, self.skips, self.dilations, strict=True):
            earlier = nn.functional.pad(values, (0, 0, 0, 0, dilation, 0))[:, :-dilation]
            signal, gate = layer.temporal(torch.cat([earlier, values], dim=-1)).chunk(2, dim=-1)
            terms = diffusion_terms(signal.tanh() * gate.sigmoid(), supports, self.diffusion_steps)
            values = layer.norm(values + layer.dropout(terms @ layer.spatial.weight.flatten(0, 1) + layer.bias))
            skipped = skipped + skip(values[:, -1])
        return self.head(self.end(skipped)).unflatten(-1, (self.horizon, -1)).transpose(1, 2)


PLAIN = {
    GRU: PlainGRU,
    WeatherAttention: PlainWeatherAttention,
    Encoder: PlainEncoder,
    DCRNN: PlainDCRNN,
    GraphWaveNet: PlainGraphWaveNet,
}


def make_plain(network, compiled=False):
    """With `compiled`, a recurrence is compiled a time step at a time: unrolled, it takes too long to compile."""
    for module in network.modules():
        module.__class__ = PLAIN.get(type(module), type(module))
    network.replayable = False
    if compiled and isinstance(core := getattr(network, "core", None), DCRNN):
        core._advance = torch.compile(core._advance)
    elif compiled:
        network.increments = torch.compile(network.increments)
    return network
