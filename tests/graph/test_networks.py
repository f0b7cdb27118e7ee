import numpy as np
import pytest
import torch
from torch.nn.functional import pad

from slopeplug.errors import ModelError
from slopeplug_graph import DCRNN, GraphWaveNet
from slopeplug_graph.diffusion import diffuse, powers, random_walks

# Edges 0->1 (3), 0->2 (1), 1->2 (2) and 2->0 (4). Station 3 is isolated.
DIRECTED = torch.tensor([[[0.0, 3, 1, 0], [0, 0, 2, 0], [4, 0, 0, 0], [0, 0, 0, 0]]]).double()


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def build(name, lookback, **settings):
    if name == "dcrnn":
        return DCRNN(2, 1, 5, hidden_size=4, **settings).double().eval()
    sizes = {"channels": 4, "skip_channels": 8, "end_channels": 16}
    return GraphWaveNet(2, 1, 5, stations=4, lookback=lookback, **sizes, **settings).double().eval()


def count(network):
    return sum(parameter.numel() for parameter in network.parameters())


def test_parameter_counts_are_those_of_the_original_networks():
    assert count(DCRNN(2, 1, 12)) == 372_352 + 1
    assert count(GraphWaveNet(2, 1, 12, stations=207, lookback=12)) == 300_952


def test_diffusion_matches_a_case_worked_by_hand():
    values = torch.tensor([1.0, 10, 100, 1000]).double().view(1, 4, 1)
    expected = [
        [1, 10, 100, 1000],
        [32.5, 100, 1, 0],
        [75.25, 1, 32.5, 0],
        [100, 1, 7, 0],
        [7, 100, 34, 0],
    ]
    np.testing.assert_allclose(diffuse(values, random_walks(DIRECTED, 2))[0].T, expected)


def test_dcrnn_matches_the_textbook_recurrence():
    network, inputs = build("dcrnn", 6), torch.randn(1, 6, 4, 2).double()
    along, against = (one / one.sum(1, keepdim=True).clamp(min=1) for one in (DIRECTED[0], DIRECTED[0].T))
    supports = [torch.eye(4).double(), along, along @ along, against, against @ against]

    def convolve(values, *weights):
        return sum(p @ values @ w for p, w in zip(supports, torch.cat(weights, dim=1), strict=True))

    def advance(cells, value, states):
        for layer, cell in enumerate(cells):
            state, own = states[layer], cell.from_input.weight
            gates = convolve(torch.cat([value, state], 1), own[..., :8], cell.to_gates.weight) + cell.bias[:8]
            reset, update = gates.sigmoid().chunk(2, dim=1)
            new = convolve(torch.cat([value, reset * state], 1), own[..., 8:], cell.to_candidate.weight)
            value = states[layer] = update * state + (1 - update) * (new + cell.bias[8:]).tanh()
        return value

    states, outputs = [torch.zeros(4, 4).double()] * 2, [torch.zeros(4, 1).double()]
    for value in inputs[0]:
        advance(network.encoder, value, states)
    for _ in range(5):
        outputs.append(network.head(advance(network.decoder, outputs[-1], states)))
    torch.testing.assert_close(network(inputs, DIRECTED)[0], torch.stack(outputs[1:]))


@pytest.mark.parametrize("settings", [{"layers": 1}, {"layers": 3, "leads_per_step": 2, "directed": False}])
def test_dcrnn_gradients_match_finite_differences_with_some_steps_taught(settings):
    network, inputs = build("dcrnn", 3, sampling_decay=1e12, **settings).train(), torch.randn(2, 3, 4, 2).double()
    labels = torch.randn(2, 5, 4, 1).double().where(torch.rand(2, 5, 4, 1) < 0.5, torch.nan)
    given = inputs, torch.cat([DIRECTED, DIRECTED.mT]), labels
    assert torch.autograd.gradcheck(lambda *_: network(*given), tuple(network.parameters()), fast_mode=True)


def test_dcrnn_gives_a_learned_graph_its_gradient():
    network, inputs = build("dcrnn", 3), torch.randn(1, 3, 4, 2).double()
    assert torch.autograd.gradcheck(lambda graph: network(inputs, graph), (DIRECTED + 1).requires_grad_())


@pytest.mark.parametrize("lookback", [1, 2, 13, 56, 96, 256])
def test_strided_wavenet_equals_dilated_convolutions_at_every_step(lookback):
    network, inputs = build("gwnet", lookback), torch.randn(1, lookback, 4, 2).double()
    walks = torch.cat([random_walks(DIRECTED, 2), powers(network.adaptive_adjacency(), 2)[None]], dim=-2)
    values, skipped = network.start(inputs), 0
    for layer, skip, dilation in zip(network.layers, network.skips, network.dilations, strict=True):
        values = layer(pad(values, (0, 0, 0, 0, dilation, 0))[:, :lookback], values, walks)
        skipped = skipped + skip(values)
    torch.testing.assert_close(network(inputs, DIRECTED)[..., 0], network.head(network.end(skipped))[:, -1].mT)


def test_too_few_layers_for_the_lookback_are_refused():
    with pytest.raises(ModelError, match="need 7 layers"):
        build("gwnet", 96, layers=4)


@pytest.mark.parametrize("name", ["dcrnn", "gwnet"])
class TestBothNetworks:
    def test_edge_weights_count_and_their_unit_does_not(self, name):
        network, inputs = build(name, 8), torch.randn(1, 8, 4, 2).double()
        # Two rings with the same edges and the same degrees.
        ring = torch.tensor([[[0.0, 1, 0, 9], [1, 0, 9, 0], [0, 9, 0, 1], [9, 0, 1, 0]]]).double()
        assert (network(inputs, ring) - network(inputs, (10 - ring) * (ring > 0))).abs().max() > 1e-4
        torch.testing.assert_close(network(inputs, ring), network(inputs, ring / 100))

    def test_the_oldest_step_and_every_parameter_count(self, name):
        network, inputs = build(name, 96), torch.randn(1, 96, 4, 2).double().requires_grad_()
        network(inputs, DIRECTED).square().sum().backward()
        assert inputs.grad.abs().sum((0, 2, 3)).all()
        assert all(parameter.grad.any() for parameter in network.parameters())

    def test_one_direction_serves_for_two_on_undirected_graphs(self, name):
        both, one, inputs = build(name, 8), build(name, 8, directed=False), torch.randn(1, 8, 4, 2).double()
        one.load_state_dict(both.state_dict())
        torch.testing.assert_close(one(inputs, DIRECTED + DIRECTED.mT), both(inputs, DIRECTED + DIRECTED.mT))


@pytest.mark.parametrize("leads_per_step", [1, 2])
def test_labels_teach_only_later_steps_in_early_training(leads_per_step):
    network, inputs = build("dcrnn", 6, leads_per_step=leads_per_step), torch.randn(1, 6, 4, 2).double()
    labels = torch.full((1, 5, 4, 1), torch.nan).double()
    labels[:, 1] = 5
    free = network(inputs, DIRECTED)
    assert torch.equal(network(inputs, DIRECTED, labels), free)
    taught = network.train()(inputs, DIRECTED, labels)
    assert (taught != free).flatten(2).any(2)[0].tolist() == [False, False, True, True, True]
    assert taught.isfinite().all()
    network.steps_trained.fill_(1e6)
    assert torch.equal(network(inputs, DIRECTED, labels), free)
