import numpy as np
import pytest
import torch

from slopeplug.errors import ModelError
from slopeplug_graph import Solver, optimize_graph
from slopeplug_graph.kernels import best_spatial_kernel, correlation_kernel, spatial_kernel
from slopeplug_graph.optimize import station_distances
from slopeplug_graph.signals import Signals, correlations
from slopeplug_graph.solver import shrink


def rms(errors):
    return np.sqrt(np.nanmean(errors**2))


def as_signals(readings):
    values = torch.from_numpy(readings).T[None, ..., None]
    return Signals.of(values.nan_to_num(), ~values.isnan())


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("steps", [96, 1300])
@pytest.mark.parametrize("placed", [True, False])
def test_planted_blocks_are_found_and_denoised(plant, seed, steps, placed):
    site = plant(seed, steps=steps)
    graph = optimize_graph(site.readings, site.coordinates if placed else None)
    within, between = site.contrast(graph.adjacency)
    assert within > max(5 * between, 0.1)
    assert rms(graph.signals - site.truth) < 0.8 * rms(site.readings - site.truth)
    assert graph.adjacency.min() >= 0 and not graph.adjacency.diagonal().any()
    np.testing.assert_array_equal(graph.adjacency, graph.adjacency.T)


@pytest.mark.parametrize("stations", [15, 90], ids=["exact SVD", "randomised SVD and pruning"])
def test_the_chain_follows_a_station_that_changes_block(plant, stations):
    site, graph, ties = plant(stations=stations, steps=1200, switch=True), None, []
    for window in np.split(site.readings, 6, axis=1):
        graph = optimize_graph(window, site.coordinates, previous=graph)
        ties.append([graph.adjacency[0, 1:][site.blocks[1:] == block].mean() for block in (0, 1)])
    assert ties[2][0] > 5 * ties[2][1] and ties[-1][1] > 5 * ties[-1][0]


def test_lambda3_holds_the_graph_to_the_previous_one(plant):
    site = plant(switch=True)
    early, late = np.split(site.readings, 2, axis=1)
    before = optimize_graph(early).adjacency
    moved = [np.abs(optimize_graph(late, previous=before, lambda3=w).adjacency - before).sum() for w in (0, 2, 100)]
    assert moved[0] > moved[1] > moved[2] == 0


def test_without_smoothness_the_graph_is_the_product_of_equations_4_and_5():
    readings = np.random.default_rng(0).normal(size=(4, 200)).cumsum(axis=1)
    readings = readings[:3] + readings[3]
    graph = optimize_graph(readings, [[0, 0, 0], [30, 0, 0], [0, 40, 0]], lambda1=0)
    unlike = 1 - np.corrcoef(readings[:, 12:] - readings[:, :-12]).clip(0) ** 2
    distances = np.array([[np.inf, 30, 40], [30, np.inf, 50], [40, 50, np.inf]])
    product = np.exp(-(distances**2) / (2 * 40**2)) * np.exp(-unlike / (2 * unlike.mean()))
    np.testing.assert_allclose(graph.adjacency, product / product.max(axis=1).mean(), rtol=1e-8)
    np.testing.assert_array_equal(graph.signals, readings)


def test_the_signal_step_solves_line_17(plant):
    signals, weights = as_signals(plant(stations=4, steps=60).readings), 1.0 - np.eye(4)
    weights[0, 1] = weights[1, 0] = 0.2
    departure = signals.departure[0, 0].numpy()
    expected = np.linalg.solve(np.eye(4) + 0.7 * (np.diag(weights.sum(1)) - weights), departure)
    found = Solver(lambda1=0.7).smooth(signals, torch.from_numpy(weights)[None]) - signals.values + signals.departure
    np.testing.assert_allclose(found[0, 0], expected, atol=1e-10)


@pytest.mark.parametrize("stations", [15, 200])
def test_thresholding_keeps_the_three_largest_singular_values(stations):
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(stations, stations))).Q
    values = np.concatenate([[9, -7, 5, 2], np.full(stations - 4, 0.3)])
    found = shrink(torch.from_numpy(basis * values @ basis.T)[None], 1.0, 3)[0]
    np.testing.assert_allclose(found, basis[:, :3] * [8, -6, 4] @ basis[:, :3].T, atol=1e-3)


def test_the_bandwidth_is_narrow_when_clusters_are_places_and_wide_when_they_are_not():
    places = torch.tensor([[x + d, 0.0, 0.0] for x in (0, 300, 600) for d in (0, 5, 10)])
    distances = station_distances(places.numpy(), 9)
    kernel = best_spatial_kernel(distances)
    assert kernel[0, 1] > 0.99 and kernel[0, 3] < 0.2
    geology = torch.eye(3).repeat(3, 3)
    assert best_spatial_kernel(distances, geology)[0, 3] > spatial_kernel(distances, 1.0)[0, 3]


def test_correlations_use_shared_readings_and_opposite_movement_is_no_tie():
    walk = np.random.default_rng(0).normal(size=400).cumsum()
    readings = np.array([walk, 2 * walk, -walk])
    readings[0, :100] = readings[1, 300:] = np.nan
    signals = as_signals(readings)
    np.testing.assert_allclose(correlations(signals.values, signals.seen)[0, 0], [1, 1, -1], atol=1e-9)
    kernel = correlation_kernel(signals.values, signals.seen)[0]
    assert kernel[0, 1] == pytest.approx(1) and kernel[0, 2] < 0.4


def test_units_levels_and_order_change_nothing(plant):
    site, order = plant(steps=200), np.random.default_rng(0).permutation(15)
    graph = optimize_graph(site.readings, site.coordinates)
    other = optimize_graph(site.readings[order] / 1000 + 4.6e3, site.coordinates[order] + 5e6)
    np.testing.assert_allclose(other.adjacency, graph.adjacency[np.ix_(order, order)], atol=1e-5)


def test_late_silent_motionless_and_lone_stations(plant):
    site = plant()
    readings = site.readings.copy()
    readings[0, :700] = readings[1, 900:] = readings[2] = np.nan
    readings[3] = 7.0
    readings[4] = 0.002 * np.arange(1300) ** 2
    graph = optimize_graph(readings, site.coordinates)
    np.testing.assert_array_equal(np.isnan(graph.signals), np.isnan(readings))
    assert graph.adjacency[0, 6::3].sum() > 0 and graph.adjacency[0, 7::3].sum() == 0
    assert not graph.adjacency[2].any()
    np.testing.assert_allclose(graph.signals[3:5], readings[3:5])
    assert rms((graph.signals - site.truth)[[0, 1, *range(5, 15)]]) < 2


@pytest.mark.parametrize("shape", [(1, 50), (2, 1), (3, 2), (4, 3, 50)])
def test_tiny_and_flat_networks_are_left_as_they_are(shape):
    graph = optimize_graph(np.ones(shape), np.zeros((shape[0], 3)))
    assert np.isfinite(graph.adjacency).all()
    np.testing.assert_array_equal(graph.signals, np.ones(shape))


def test_pruning_bounds_the_edges(plant):
    adjacency = optimize_graph(plant(stations=90, steps=200).readings, neighbours=4).adjacency
    assert 90 * 2 < np.count_nonzero(adjacency) <= 90 * 4 * 2


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_edges_drive_a_pytorch_geometric_layer(plant):
    layer = pytest.importorskip("torch_geometric.nn").GraphConv(2, 3)
    graph, nodes = optimize_graph(plant(steps=200).readings), torch.arange(30.0).view(15, 2)
    expected = layer.lin_root(nodes) + layer.lin_rel(torch.from_numpy(graph.adjacency).float() @ nodes)
    torch.testing.assert_close(layer(nodes, graph.edge_index, graph.edge_weight), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"signals": np.zeros(9)}, "station, time"),
        ({"signals": np.zeros((6000, 2))}, "at most 5000"),
        ({"coordinates": np.zeros((2, 3))}, "Coordinates"),
        ({"previous": -np.ones((3, 3))}, "previous graph"),
        ({"lambda2": 0}, "lambda2 above 0"),
        ({"rank": 0}, "rank"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(ModelError, match=message):
        optimize_graph(**{"signals": np.zeros((3, 9)), **arguments})


@pytest.mark.parametrize(
    ("rates", "linked"), [((1, -1), False), ((1, 0), False), ((1, 1.3), True), ((0, 0), True)], ids=str
)
def test_a_lone_pair_is_linked_only_if_it_moves_alike(rates, linked):
    readings = np.outer(rates, np.linspace(0, 20, 120)) + np.random.default_rng(7).normal(size=(2, 120))
    assert optimize_graph(readings).adjacency[0, 1] == pytest.approx(2 / 3 * linked, abs=0.01)
