"""Each fast network gives the outputs and gradients of the plain one that the benchmark times it against."""

import copy
import runpy
from pathlib import Path

import pytest
import torch

import slopeplug

make_plain = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "plain.py"))["make_plain"]
SITE = slopeplug.simulate_site(stations=4, days=4)


@pytest.mark.parametrize("name", ["vgcat-paper", "dcrnn-paper", "gwnet-paper"])
def test_fast_equals_plain(name):
    model = slopeplug.create_model(name, input_chunk_length=21, output_chunk_length=3, n_epochs=1, random_state=0)
    series = SITE.network() if model.joint else SITE.series("SIM01")
    model.fit(series, past_covariates=SITE.covariates)
    fast = model.network.double().eval()
    torch.manual_seed(0)
    for parameter in fast.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    plain = make_plain(copy.deepcopy(fast))
    assert any(type(module).__name__.startswith("Plain") for module in plain.modules())
    given = model.network_input(model.newest_window(series, SITE.covariates))
    inputs = type(given)(*(part if part is None else part.double() for part in given))
    results = [network(inputs) for network in (fast, plain)]
    torch.testing.assert_close(*results)
    gradients = [
        torch.autograd.grad(result.square().sum(), list(network.parameters()), materialize_grads=True)
        for result, network in zip(results, (fast, plain), strict=True)
    ]
    torch.testing.assert_close(*gradients)
