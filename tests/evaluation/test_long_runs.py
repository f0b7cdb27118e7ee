import json
import os
import queue
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pandas as pd
import pytest
from distributed import LocalCluster

from slopeplug import compare, simulate_site
from slopeplug.errors import ModelError
from slopeplug.evaluation import provenance, workers
from slopeplug.evaluation.trial import Plan, Task
from slopeplug.forecasting import device
from slopeplug.site import write_site
from slopeplug_baselines import PersistenceModel

SITE = simulate_site(stations=2, days=14, lookback=24, horizon=4)
HERE = {"jobs": 1, "device": "cpu"}


def reused(comparison):
    return [task["model"] for task in comparison.manifest["tasks"] if task["reused"]]


def test_a_dask_cluster_of_two_processes_gives_the_local_scores():
    models = {"median": "median", "linear": "linear", "net": ("vgcat-g", {"n_epochs": 1, "batches_per_epoch": 3})}
    local = compare(SITE, models, seeds=2, **HERE)
    with LocalCluster(
        n_workers=2, threads_per_worker=1, processes=True, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        remote = compare(SITE, models, seeds=2, scheduler=cluster.scheduler_address, device="cpu")
        assert cluster.scheduler.n_tasks >= 6
    assert not remote.failures
    pd.testing.assert_frame_equal(
        *(one.by("seed")[["model", "seed", "mae", "rmse"]] for one in (remote, local)), rtol=1e-4
    )


STALLING = """
    import os, pathlib, time
    import slopeplug
    from slopeplug_baselines import PersistenceModel

    class Stalling(PersistenceModel):
        def learn(self, records):
            if "STALL" in os.environ:
                pathlib.Path(os.environ["STALL"]).touch()
                time.sleep(300)

    @slopeplug.hookimpl
    def register_models(register):
        register("stalling", Stalling)
"""


def test_a_killed_run_resumes(install, run, tmp_path, monkeypatch):
    monkeypatch.setattr("slopeplug.report.comparison.files.write_vector", lambda *_: None)
    install("stalling", STALLING)
    words = [
        "compare",
        write_site(SITE, tmp_path),
        "--models",
        "median,stalling",
        "--jobs",
        "1",
        "--out",
        tmp_path / "out",
    ]
    command = [sys.executable, "-c", "from slopeplug.cli.app import app; app()", *words]
    with subprocess.Popen(command, env={**os.environ, "STALL": str(tmp_path / "stalled")}) as process:
        while process.poll() is None and not (tmp_path / "stalled").exists():
            time.sleep(0.1)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert not (tmp_path / "out" / "scores.csv").exists()

    assert run(*words).exit_code == 0
    tasks = json.loads((tmp_path / "out" / "manifest.json").read_text())["tasks"]
    assert {task["model"]: task["reused"] for task in tasks[2:]} == {"median": True, "stalling": False}
    expected = compare(SITE, ["median"], **HERE).scores["mae"]
    assert pd.read_csv(tmp_path / "out" / "scores.csv")["mae"][:3].tolist() == pytest.approx(expected, abs=1e-3)


def test_a_trial_is_reused_only_if_data_settings_seed_and_code_match(tmp_path, monkeypatch):
    def again(site=SITE, models=("median",), **options):
        return reused(compare(site, models, cache=tmp_path, **HERE, **options))

    assert (again(), again()) == ([], ["median"])
    for kept in tmp_path.iterdir():
        kept.write_bytes(kept.read_bytes()[:100])
    assert (again(), again()) == ([], ["median"])
    edited = SITE.displacement.copy()
    edited.iloc[0, 0] += 0.001
    changes = [{"displacement": edited}, {"weather": SITE.weather + 1}, {"horizon": 3}, {"split": (0.7, 0.8)}]
    for change in [*changes, {"model_settings": {"median": {"span": 3}}}]:
        assert again(replace(SITE, **change)) == []
    assert again(seeds=[1]) == again(refit_every=30) == []
    monkeypatch.setattr(provenance, "_source_hash", lambda package: "edited")
    assert again() == []


def test_a_model_that_kills_its_process_is_reported_and_the_rest_finish():
    class Crashes(PersistenceModel):
        def learn(self, records):
            os._exit(1)

    comparison = compare(SITE, [Crashes(24, 4), "median"], jobs=2, device="cpu")
    assert comparison.failures == {"Crashes": "Its process died: it crashed, or ran out of memory."}
    assert comparison.scores["mae"].notna().sum() == 3


def test_a_task_holds_one_gpu_and_hands_it_back(monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    assert device.devices_for("auto") == ["cuda:0", "cuda:1"]
    free = queue.Queue()
    free.put("cuda:1")
    monkeypatch.setattr(workers, "run_trial", lambda plan, task: (device.current_device(), free.empty()))
    assert workers._work(Plan(SITE, SITE), 0, Task("drift", "drift"), free) == (0, ("cuda:1", True))
    assert free.get_nowait() == "cuda:1"
    with pytest.raises(ModelError, match="sees 2 GPUs"):
        device.devices_for("cuda:2")
