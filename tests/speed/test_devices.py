"""What can be shown of the GPU paths without a GPU. test_gpu.py has the rest."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

import slopeplug
from slopeplug.forecasting import create_transform, training
from slopeplug.forecasting.darts_api import module as lightning
from slopeplug.forecasting.neural.batches import PreparedWindows
from slopeplug.forecasting.neural.replaying import Replay
from slopeplug_vmd import transform, vmd

SITE = slopeplug.simulate_site(stations=3, days=8, lookback=16, horizon=4)
NETWORKS = ["vgcat", "dcrnn", "gwnet"]
RIVALS = ["crossformer", "d2stgnn"]


def fitted(name, **settings):
    shape = {"input_chunk_length": 16, "output_chunk_length": 4, "n_epochs": 2, "random_state": 0}
    model = slopeplug.create_model(name, **shape | settings)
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
    with torch.autocast("cpu"):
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


@pytest.mark.parametrize(("name", "accumulated"), [*((name, 1) for name in NETWORKS), ("gwnet", 2)])
def test_replay_trains_the_same_weights_and_is_not_used_to_accumulate_gradients(name, accumulated, monkeypatch):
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

    trainer = {"accelerator": "cpu", "accumulate_grad_batches": accumulated}
    plain = fitted(name, pl_trainer_kwargs=trainer)
    monkeypatch.setattr(lightning, "fast_paths", lambda device_type: True)
    monkeypatch.setattr(lightning, "Replay", lambda module: Replay(module, capture))
    fast = fitted(name, pl_trainer_kwargs=trainer)
    assert len(replays) == (fast.trainer.global_step - 2) * (accumulated == 1), "all but each epoch's short last batch"
    torch.testing.assert_close(fast.network.state_dict(), plain.network.state_dict())


@pytest.mark.parametrize("name", [*NETWORKS, *RIVALS])
def test_off_the_cpu_no_value_is_read_and_no_devices_are_mixed(name):
    """Torch's meta device holds no values and refuses CPU tensors, and it takes the branches that a GPU does."""
    model = fitted(name, **({"use_vmd": False} if name == "vgcat" else {}))
    given = model.network_input(model.newest_window(model.training_series, SITE.covariates))
    inputs = type(given)(*(part.to("meta") for part in given[:-1]))
    harness = model.model.harness.to("meta").train()
    batch = PreparedWindows(lambda positions: harness.network.prepare(inputs), 9)(np.array([3]))
    harness(batch, torch.empty(1, 4, len(model.columns), device="meta")).sum().backward()
    assert all(parameter.grad.is_meta for parameter in harness.parameters())


def test_a_training_step_on_a_prepared_window_runs_no_graph_solver(monkeypatch):
    calls, eigh = [], torch.linalg.eigh
    monkeypatch.setattr(torch.linalg, "eigh", lambda matrix: calls.append(1) or eigh(matrix))
    counts = []
    for epochs in (2, 6):
        calls.clear()
        fitted("dcrnn", n_epochs=epochs)
        counts.append(len(calls))
    assert 0 < counts[0] == counts[1]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, ("cuda", [1])),
        ({"accelerator": "gpu"}, ("gpu", [1])),
        ({"accelerator": "cpu"}, ("cpu", 1)),
        ({"devices": 2}, ("cuda", 2)),
    ],
)
def test_the_chosen_gpu_is_named_only_to_a_trainer_that_uses_one(given, expected, monkeypatch):
    monkeypatch.setattr(training, "current_device", lambda: "cuda:1")
    settings = training.trainer_settings(given)
    assert (settings["accelerator"], settings["devices"]) == expected


def test_on_a_machine_with_a_gpu_the_cpu_can_be_chosen(monkeypatch):
    model = fitted("vgcat")
    expected = model.predict(4).values()
    monkeypatch.setattr(training, "current_device", lambda: "cuda:0")
    model.to_cpu()
    np.testing.assert_allclose(model.predict(4).values(), expected, atol=1e-3)
    for name in ("vgcat", "tide"):
        assert np.isfinite(fitted(name, pl_trainer_kwargs={"accelerator": "cpu"}).predict(4).values()).all()


def test_without_triton_vmd_falls_back_to_the_cpu_kernel(monkeypatch):
    monkeypatch.setattr(transform, "fast_paths", lambda device_type: True)
    monkeypatch.setitem(sys.modules, "triton", None)
    windows = torch.randn(3, 20, generator=torch.Generator().manual_seed(0))
    np.testing.assert_array_equal(create_transform("vmd")(windows), vmd(windows.numpy()))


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
