"""The printed methods against the paper's equations, worked one line at a time in NumPy."""

import itertools

import numpy as np
import pandas as pd
import pytest
import torch
from darts import TimeSeries

import slopeplug
from slopeplug.forecasting import create_transform
from slopeplug_graph import Solver
from slopeplug_graph.printed import algorithm_1


def denoised(x, levels=4):
    """Equations 1 to 3 with Haar's filters as circulant matrices. The inverse transform is their transpose."""
    length = len(x)

    def circulant(taps):
        return sum(tap * np.roll(np.eye(length), -k, axis=1) for k, tap in enumerate(taps))

    details = [circulant(np.repeat([1, -1], 2 ** (j - 1)) / 2**j) for j in range(1, levels + 1)]
    smooth = circulant(np.ones(2**levels) / 2**levels)
    kurtosis = np.array([np.mean(((w - w.mean()) / w.std()) ** 4) - 3 for w in (one @ x for one in details)])
    alphas = np.exp(kurtosis) / np.exp(kurtosis).sum()
    return smooth.T @ smooth @ x + sum(alpha * one.T @ one @ x for alpha, one in zip(alphas, details, strict=True))


def kernels(x, places):
    distances = np.linalg.norm(places[:, None] - places, axis=-1)
    theta = np.median([distances[pair] for pair in itertools.combinations(range(len(x)), 2)])
    unlike = 1 - np.corrcoef(x) ** 2
    alpha = unlike.mean() ** -0.5
    return np.exp(-(distances**2) / (2 * theta**2)), np.exp(-unlike / (2 * alpha**2))


def by_the_book(x, a, geology, previous, lambda1, lambda2, lambda3):
    alpha = 0.1
    for k in range(1, 31):
        z = np.linalg.solve(np.eye(len(x)) + lambda1 * (np.diag(a.sum(1)) - a), x)
        delta = ((z[:, None] - z) ** 2).sum(-1)
        gradient = lambda1 / 2 * delta + 2 * lambda2 * a * geology**-2.0
        u, sigma, vt = np.linalg.svd(a - alpha * gradient - previous)
        new = previous + u @ np.diag(np.maximum(sigma - lambda3 * alpha, 0)) @ vt
        a, before = np.maximum(0, (abs(new) + abs(new.T)) / 2), a
        if np.linalg.norm(a - before) < 1e-4:
            break
        if k % 5 == 0:
            alpha /= np.sqrt(k)
    return a, z, k


@pytest.mark.parametrize("length", [11, 96])
def test_equations_1_to_3(length):
    windows = np.random.default_rng(0).standard_t(4, size=(3, length)).cumsum(axis=1) + 50
    found = create_transform("modwt-printed")(torch.from_numpy(windows))[:, 0]
    np.testing.assert_allclose(found, [denoised(one) for one in windows], atol=1e-5)


@pytest.mark.parametrize(("lambdas", "stops_early"), [((1, 0.75, 0.1), False), ((0.01, 0.2, 3), True)])
def test_algorithm_1_stops_each_window_on_its_own_test(plant, lambdas, stops_early):
    site = plant(stations=6, steps=40)
    windows = np.stack([site.readings, site.readings / 1e4])
    first, geology = kernels(site.readings, site.coordinates)
    expected = [by_the_book(one, first, geology, 0.9 * first, *lambdas) for one in windows]
    graphs, signals = algorithm_1(*map(torch.from_numpy, (windows, first, geology, 0.9 * first)), Solver(*lambdas))
    np.testing.assert_allclose(graphs, [one[0] for one in expected], rtol=1e-6, atol=1e-9)
    np.testing.assert_allclose(signals, [one[1] for one in expected], rtol=1e-6)
    assert [one[2] < 30 for one in expected] == [False, stops_early]


@pytest.mark.parametrize("name", ["dcrnn-printed", "gwnet-printed"])
def test_a_model_runs_the_printed_chain_on_millimetres_with_their_levels(name):
    rng, stations = np.random.default_rng(1), list("ABCD")
    readings = np.sin(np.arange(80)[:, None] / [3, 4, 5, 6]) * 2 + rng.uniform(-0.3, 0.3, (80, 4)) + [0, 3, -5, 9]
    places = rng.uniform(0, 500, (4, 3))
    series = TimeSeries.from_values(readings, stations, static_covariates=pd.DataFrame(places, stations, list("xyz")))
    model = slopeplug.create_model(name, input_chunk_length=24, output_chunk_length=2, n_epochs=1).fit(series[:48])
    graph = None
    for end in (24, 48, 80):
        x = np.array([denoised(one) for one in readings[end - 24 : end].T])
        first, geology = kernels(x, places)
        graph = by_the_book(x, first, geology, first if graph is None else graph, 1, 0.75, 0.1)[0]
    np.testing.assert_allclose(model.graph_at(series), graph, rtol=1e-3, atol=1e-4)  # the model keeps float32
