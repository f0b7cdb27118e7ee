"""A GPU against the CPU. `make gpu-check` runs these; without a GPU they skip."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from darts.metrics import mae

import slopeplug
from slopeplug.forecasting import create_transform
from slopeplug.forecasting.device import using_device

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
GPU = "cuda"
SITE = slopeplug.simulate_site(stations=3, days=8, lookback=16, horizon=4)
UNDRAWN = {"vgcat": {"dropout": 0}, "dcrnn": {"sampling_decay": 1e9}, "gwnet": {"dropout": 0}}
"""Settings with which training draws no random number on the device."""
LOADED_ON_A_CPU = """
import numpy
from {0.__module__} import {0.__name__} as Model
numpy.save("forecast", Model.load("model.pt").predict(4).values())
"""


@pytest.fixture(params=["0", "1"], ids=["plain", "fast"])
def paths(request, monkeypatch):
    monkeypatch.setenv("SLOPEPLUG_GPU_FAST", request.param)


def forecast_and_error(name, device, **trainer):
    settings = {"input_chunk_length": 16, "output_chunk_length": 4, "n_epochs": 2, "random_state": 0}
    model = slopeplug.create_model(name, **settings, **UNDRAWN[name], pl_trainer_kwargs=trainer)
    series = SITE.network() if model.joint else SITE.series("SIM01")
    with using_device(device):
        model.fit(series, past_covariates=SITE.covariates)
        assert model.trainer.strategy.root_device.type == device
        error_mm = model.backtest(series, start=170, forecast_horizon=4, retrain=False, metric=mae)
        return model, np.append(model.predict(4).values(), error_mm)


@pytest.mark.parametrize("length", [1, 48, 168, 1000])
def test_vmd_matches_the_cpu_kernel_even_under_autocast(length, paths):
    windows = torch.randn(64, length, generator=torch.Generator().manual_seed(0)).cumsum(dim=1) / length**0.5
    with torch.autocast(GPU):
        found = create_transform("vmd")(windows.to(GPU))
    torch.testing.assert_close(found.cpu(), create_transform("vmd")(windows), atol=2e-3, rtol=0)


@pytest.mark.parametrize("trainer", [{}, {"accumulate_grad_batches": 2}, {"precision": "bf16-mixed"}], ids=str)
@pytest.mark.parametrize("name", UNDRAWN)
def test_a_darts_backtest_gives_the_cpu_result(name, trainer, paths):
    found, expected = (forecast_and_error(name, device, **trainer)[1] for device in (GPU, "cpu"))
    np.testing.assert_allclose(found, expected, atol=0.1 if "precision" in trainer else 0.05)


def test_compare_gives_the_cpu_scores(paths):
    models = [(name, {"n_epochs": 2, **settings}) for name, settings in UNDRAWN.items()]
    found, expected = (slopeplug.compare(SITE, models, device=device, jobs=1) for device in (GPU, "cpu"))
    assert not found.failures
    np.testing.assert_allclose(found.scores["mae"], expected.scores["mae"], rtol=0.01)


@pytest.mark.parametrize("name", UNDRAWN)
def test_a_model_trained_on_a_gpu_runs_on_the_cpu(name, tmp_path):
    model, expected = forecast_and_error(name, GPU)
    model.save(tmp_path / "model.pt")
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    subprocess.run([sys.executable, "-c", LOADED_ON_A_CPU.format(type(model))], cwd=tmp_path, env=hidden, check=True)
    model.to_cpu()
    for found in (np.load(tmp_path / "forecast.npy"), model.predict(4).values()):
        np.testing.assert_allclose(found.ravel(), expected[:-1], atol=0.01)
