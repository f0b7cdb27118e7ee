"""Crossformer and D2STGNN against their authors' parameter counts, and against their equations worked in loops."""

import math

import numpy as np
import pytest
import torch
from torch.nn.functional import layer_norm

import slopeplug
from slopeplug.errors import ModelError
from slopeplug_graph import D2STGNN, Crossformer


def size(module):
    return sum(parameter.numel() for parameter in module.parameters())


def shaken(network):
    torch.manual_seed(0)
    for parameter in network.double().eval().requires_grad_(False).parameters():
        parameter += 0.3 * torch.randn_like(parameter)
    return network


def attend(module, queries, memory):
    """Multi-head attention, a head at a time, on (token, hidden)."""
    weights, biases = module.in_proj_weight.chunk(3), module.in_proj_bias.chunk(3)
    q, k, v = (
        (x @ w.T + b).chunk(module.num_heads, -1)
        for x, w, b in zip((queries, memory, memory), weights, biases, strict=True)
    )
    heads = [(a @ b.T / math.sqrt(a.shape[1])).softmax(-1) @ c for a, b, c in zip(q, k, v, strict=True)]
    return module.out_proj(torch.cat(heads, -1))


def normed(module, values):
    return layer_norm(values, module.normalized_shape, module.weight, module.bias)


def test_crossformer_has_its_authors_size():
    """Their model of ETTh1 has 11,301,656. Its four output maps have a bias each, where our one map has one."""
    with torch.device("meta"):
        assert size(Crossformer(1, 1, 24, series=7, lookback=168)) == 11_301_656 - 3 * 6


def test_d2stgnn_has_its_authors_size():
    """Their model of METR-LA has 391,962."""
    never_used = 5 * 64 + (10 * 32 + 32) + (32 * 32 + 32 + 64)  # batch norms, a time map, the last backcast
    merged_biases, time_tables, calendar_map = 9 * 256, (288 + 7) * 10, 4 * 20
    expected = 391_962 - never_used - merged_biases - time_tables + calendar_map
    assert size(D2STGNN(1, 1, 12, stations=207, lookback=12)) == expected


def test_crossformer_follows_its_equations():
    sizes = {"segment_steps": 3, "hidden_size": 4, "feedforward_size": 5, "heads": 2, "layers": 2, "routers": 2}
    net = shaken(Crossformer(1, 1, 5, series=3, lookback=8, **sizes))
    x = torch.randn(2, 8, 3, 1, dtype=torch.float64)

    def absorb(block, z, attended):
        z = normed(block.first_norm, z + attended)
        return normed(block.second_norm, z + block.perceptron[2](block.perceptron[0](z).relu()))

    def two_stage(layer, z):
        z = torch.stack([absorb(layer.after_time, one, attend(layer.across_time, one, one)) for one in z])
        gathered = [attend(layer.gather, layer.routers[i], z[:, i]) for i in range(z.shape[1])]
        back = [attend(layer.hand_back, z[:, i], routed) for i, routed in enumerate(gathered)]
        return absorb(layer.after_series, z, torch.stack(back, 1))

    padded = x[1, [0, *range(8)], :, 0]
    embedded = torch.stack([net.embedding(padded[:, d].reshape(3, 3)) for d in range(3)])
    scales = [normed(net.norm, embedded + net.past_positions)]
    scales.append(fine := two_stage(net.encoder[0][1], scales[0]))
    merge, coarse = net.encoder[1]
    pairs = torch.cat([fine[:, [0, 2]], fine[:, [1, 2]]], -1)
    scales.append(two_stage(coarse, merge.linear(normed(merge.norm, pairs))))
    z, forecast = net.ahead_positions, net.head.bias
    for layer, encoded, weight in zip(net.decoder, scales, net.head.weight.chunk(3, 1), strict=True):
        z = two_stage(layer.among, z)
        z = absorb(layer.after, z, torch.stack([attend(layer.to_encoder, z[d], encoded[d]) for d in range(3)]))
        forecast = forecast + z @ weight.T
    torch.testing.assert_close(net(x)[1, ..., 0], forecast.reshape(3, 6).T[:5])


def test_d2stgnn_follows_its_equations_on_a_directed_graph():
    sizes = {"hidden_size": 4, "forecast_size": 3, "embedding_size": 2, "layers": 2, "heads": 2, "lags": 2}
    net = shaken(D2STGNN(5, 1, 5, stations=3, lookback=4, calendar_at=1, leads_per_step=2, **sizes))
    inputs = torch.randn(2, 4, 3, 5, dtype=torch.float64)
    graph = torch.tensor([[1, 2, 0], [0, 1, 0.5], [0.1, 0, 1]], dtype=torch.float64)
    x, time = inputs[1], net.time(inputs[1, ..., 1:])

    transitions = []
    for weights, embedding in ((graph, net.sources), (graph.T, net.targets)):
        features = torch.cat([net.edges.summary(x[..., 0].T), time[-1], embedding], -1)
        queries, keys = (features @ weight.T for weight in net.edges.queries_and_keys.weight.chunk(2))
        dynamic = weights * (queries @ keys.T / 2).softmax(-1)
        transitions.append(dynamic / dynamic.sum(1, keepdim=True))
    transitions.append((net.targets @ net.sources.T).relu().softmax(-1))
    local = [(one.matrix_power(hops) * (1 - torch.eye(3))).repeat(1, 2) for one in transitions for hops in (1, 2)]

    def convolve(block, older, newer):
        lagged = block.over_time(torch.cat([older, newer], -1)).relu().chunk(2, -1)
        return block.over_graph(torch.cat([sum(lagged) / 2, *(one @ torch.cat(lagged) for one in local)], -1))

    def rest(block, signal, states):
        return normed(block.norm, signal - block.backcast(states).relu())

    angles = torch.arange(6.0)[:, None] / torch.tensor([1, 100])
    positions = torch.stack([angles.sin(), angles.cos()], -1).flatten(1)
    signal, branches = net.start(x), []
    for layer in net.layers:
        gated = [signal[t] * layer.gate(torch.cat([time[t], net.sources, net.targets], -1)) for t in range(4)]
        states = [convolve(layer.diffusion, gated[t - 1] * (t > 0), gated[t]) for t in range(4)]
        second = convolve(layer.diffusion, gated[-1], states[-1])
        branches.append(torch.stack([states[-1], second, convolve(layer.diffusion, states[-1], second)]))
        signal, past, ahead = rest(layer.after_diffusion, signal, torch.stack(states)), [], []
        for own in signal.unbind(1):
            hidden = [torch.zeros(4, dtype=torch.float64)]
            for fed in own:
                hidden.append(layer.inherent.cell(fed, hidden[-1]))
            for length in (4, 5, 6):
                memory = torch.stack(hidden[1:]) + positions[:length]
                found = attend(layer.inherent.attention, memory, memory)
                hidden.append(layer.inherent.cell(found[-1], hidden[-1]))
                past, ahead = past + [found] * (length == 4), [*ahead, found[-1]]
        branches.append(torch.stack(ahead).view(3, 3, 4).transpose(0, 1))
        signal = layer.after_inherent and rest(layer.after_inherent, signal, torch.stack(past, 1))
    summed = sum(one @ weight.T for one, weight in zip(branches, net.branches.weight.chunk(4, 1), strict=True))
    forecast = net.head(net.end(summed + net.branches.bias)).transpose(1, 2).reshape(6, 3)[:5]
    torch.testing.assert_close(net(inputs, graph.expand(2, -1, -1))[1, ..., 0], forecast, atol=1e-6, rtol=1e-6)


@pytest.mark.parametrize("name", ["crossformer", "d2stgnn"])
def test_a_rival_reads_other_stations_and_a_rain_forecast(name):
    pit = slopeplug.simulate_site(0, stations=2, days=3)
    brief = {"n_epochs": 1, "batches_per_epoch": 2, "random_state": 0, "known_covariates": ["rain"]}
    model = slopeplug.create_model(name, input_chunk_length=9, output_chunk_length=5, **brief)
    series, rain = pit.network()[:60], pit.covariates["rain"]
    rain = rain.with_values(np.random.default_rng(0).exponential(size=(72, 1)))
    plain = model.fit(series, future_covariates=rain).predict(5).values()[:, :3]
    moved = series.with_values(series.values() + np.outer(np.arange(60), [0, 0, 0, 1, 1, 1]))
    storm = rain.with_values(rain.values() + 5 * (np.arange(72) >= 60)[:, None])
    for changed in ((moved, None, rain), (series, None, storm)):
        assert not np.array_equal(model.predict(5, *changed).values()[:, :3], plain)


@pytest.mark.parametrize("name", ["crossformer", "d2stgnn"])
@pytest.mark.parametrize("settings", [{"heads": 3}, {"layers": 0}, {"dropout": 1}])
def test_bad_settings_are_named(name, settings):
    with pytest.raises(ModelError, match=next(iter(settings))):
        slopeplug.create_model(name, input_chunk_length=8, output_chunk_length=2, **settings)
