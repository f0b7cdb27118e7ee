"""The GPU paths. What can run without a GPU does; the rest compares a GPU with the CPU, and skips without one."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from darts.metrics import mae

import slopeplug
from slopeplug.forecasting import CALENDAR_FEATURES, create_transform
from slopeplug.forecasting.bridge import lightning, torch_adapter
from slopeplug.forecasting.device import using_device
from slopeplug.forecasting.harness import RawBatch
from slopeplug.forecasting.replaying import Replay
from slopeplug_vmd import vmd

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
SITE = slopeplug.simulate_site(stations=3, days=8, lookback=16, horizon=4)
NETWORKS = ["vgcat", "dcrnn", "gwnet"]


def fitted(name, **settings):
    shape = {"input_chunk_length": 16, "output_chunk_length": 4, "n_epochs": 2, "random_state": 0}
    model = slopeplug.create_model(name, **shape, **settings)
    return model.fit(SITE.network() if model.joint else SITE.series("SIM01"), past_covariates=SITE.covariates)


def run_python(script, folder, **variables):
    (folder / "script.py").write_text(script)
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


INTERPRETED = """
import numpy as np, torch
from slopeplug_vmd.gpu_kernel import vmd_on_device

for name, windows in np.load("windows.npz").items():
    np.save(name, vmd_on_device(torch.from_numpy(windows), int(name), 2000, 1e-7))
"""


def test_the_triton_kernel_matches_the_cpu_kernel_in_its_interpreter(tmp_path):
    pytest.importorskip("triton")
    rng = np.random.default_rng(0)
    walks = rng.normal(size=(2, 168)).cumsum(axis=1)
    cases = {
        "5": np.vstack([walks / walks.std(), np.zeros(168), np.full(168, 7)]),
        "6": walks[:1, :37],
        "1": walks[:, :1],
    }
    np.savez(tmp_path / "windows.npz", **{modes: windows.astype(np.float32) for modes, windows in cases.items()})
    run_python(INTERPRETED, tmp_path, TRITON_INTERPRET="1")
    for modes, windows in cases.items():
        np.testing.assert_allclose(np.load(tmp_path / f"{modes}.npy"), vmd(windows, int(modes)), atol=1e-3)


@pytest.mark.parametrize("name", NETWORKS)
def test_staged_batches_and_replay_routing_train_the_same_weights(name, monkeypatch):
    """The recording is stood in for by one that warms up as CUDA's does, and then takes only its own shapes."""
    replays = []

    def capture(module, samples, allow_unused_input):
        with torch.random.fork_rng():
            module(*samples)

        def replay(*tensors):
            assert [tensor.shape for tensor in tensors] == [sample.shape for sample in samples]
            replays.append(1)
            return module(*tensors)

        return replay

    with using_device("cpu"):
        plain = fitted(name)
        for module in (lightning, torch_adapter):
            monkeypatch.setattr(module, "fast_paths", lambda device_type: True)
        monkeypatch.setattr(lightning, "Replay", lambda module: Replay(module, capture))
        fast = fitted(name)
    assert len(replays) == fast.trainer.global_step - 2, "every batch but the short last one of each epoch"
    torch.testing.assert_close(fast.network.state_dict(), plain.network.state_dict())


@pytest.mark.parametrize("name", NETWORKS)
def test_a_training_step_off_the_cpu_reads_no_value_and_mixes_no_devices(name):
    """Torch's meta device holds no values and refuses CPU tensors, and it takes the branches that a GPU does."""
    harness = fitted(name, **({"use_vmd": False} if name == "vgcat" else {})).model.harness.to("meta").train()
    columns, covariates = len(harness.layout.columns), len(harness.layout.weather) + CALENDAR_FEATURES
    with torch.device("meta"):
        batch = RawBatch(torch.empty(5, 16, columns), torch.empty(5, 16, covariates), None, torch.empty(5, 4, columns))
    harness(batch)[0].sum().backward()
    assert all(parameter.grad.is_meta for parameter in harness.parameters())


@pytest.mark.parametrize("precision", ["bf16-mixed", "64-true"])
@pytest.mark.parametrize("name", NETWORKS)
def test_other_precisions_train_much_the_same_model(name, precision):
    expected, found = (fitted(name, pl_trainer_kwargs={"precision": one}).predict(4) for one in ("32-true", precision))
    np.testing.assert_allclose(found.values(), expected.values(), atol=0.1)


DISTRIBUTED = """
import numpy as np, slopeplug

site = slopeplug.simulate_site(stations=3, days=8)
trainer = {"accelerator": "cpu", "devices": 2, "strategy": "ddp"}
for name in ("vgcat", "dcrnn", "gwnet"):
    model = slopeplug.create_model(
        name, input_chunk_length=16, output_chunk_length=4, n_epochs=2, random_state=0, pl_trainer_kwargs=trainer
    )
    series = site.network() if model.joint else site.series("SIM01")
    model.fit(series, past_covariates=site.covariates)
    assert model.trainer.world_size == 2
    rank = model.trainer.global_rank
    forecasts = model.historical_forecasts(series, site.covariates, start=180, retrain=False)
    np.save(f"{name}{rank}", forecasts.values() - series[179:-1].values())
"""


def test_two_processes_train_one_model_and_each_forecasts_every_origin(tmp_path):
    run_python(
        DISTRIBUTED, tmp_path, GLOO_SOCKET_IFNAME="lo0" if sys.platform == "darwin" else "lo", OMP_NUM_THREADS="1"
    )
    for name in NETWORKS:
        first, second = (np.load(tmp_path / f"{name}{rank}.npy") for rank in (0, 1))
        assert len(first) == 12
        assert np.nanmax(np.abs(first)) > 1e-3, "it moved off persistence"
        np.testing.assert_allclose(first, second, atol=1e-6)


@needs_gpu
@pytest.mark.parametrize("length", [1, 48, 168, 1000])
def test_the_triton_kernel_matches_the_cpu_kernel(length, monkeypatch):
    monkeypatch.setenv("SLOPEPLUG_GPU_FAST", "1")
    windows = torch.randn(64, length, generator=torch.Generator().manual_seed(0)).cumsum(dim=1) / length**0.5
    found = create_transform("vmd")(windows.cuda())
    assert found.is_cuda
    torch.testing.assert_close(found.cpu(), create_transform("vmd")(windows), atol=2e-3, rtol=0)


@needs_gpu
@pytest.mark.parametrize("fast", ["0", "1"])
@pytest.mark.parametrize(
    ("name", "undrawn"), [("vgcat", {"dropout": 0}), ("dcrnn", {"sampling_decay": 1e9}), ("gwnet", {"dropout": 0})]
)
def test_a_gpu_trains_what_a_cpu_does_and_the_model_loads_on_one(name, undrawn, fast, monkeypatch, tmp_path):
    monkeypatch.setenv("SLOPEPLUG_GPU_FAST", fast)
    with using_device("cpu"):
        expected = fitted(name, **undrawn).predict(4).values()
    model = fitted(name, **undrawn)
    assert model.trainer.strategy.root_device.type == "cuda"
    np.testing.assert_allclose(model.predict(4).values(), expected, atol=0.05)
    assert model.backtest(model.training_series, start=180, retrain=False, metric=mae) < 10
    model.save(tmp_path / "model.pt")
    script = """
import numpy, slopeplug_graph, slopeplug_vgcat
numpy.save("forecast", slopeplug_vgcat.VGCATNetModel.load("model.pt").predict(4).values())"""
    run_python(script, tmp_path, CUDA_VISIBLE_DEVICES="")
    np.testing.assert_allclose(np.load(tmp_path / "forecast.npy"), expected, atol=0.05)


@needs_gpu
@pytest.mark.parametrize("fast", ["0", "1"])
def test_compare_runs_every_network_on_a_gpu(fast, monkeypatch):
    monkeypatch.setenv("SLOPEPLUG_GPU_FAST", fast)
    comparison = slopeplug.compare(SITE, [(name, {"n_epochs": 2}) for name in NETWORKS], device="cuda", jobs=1)
    assert not comparison.failures
