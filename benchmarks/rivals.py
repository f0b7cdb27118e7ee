"""Ours against the best alternative, in one run. Each function returns (our seconds, the rival, its seconds)."""

import os
import sys
import time
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import torch
from darts import metrics
from measuring import best_seconds, in_turns

import slopeplug
from slopeplug.evaluation import pooled_scores
from slopeplug.evaluation.protocol import scored_readings
from slopeplug.forecasting import SiteForecaster, create_transform, record_of
from slopeplug_vmd import vmd

PEERS = {"vmdrs-py": "vmdrs_py", "fast-vmdpy": "fast_vmdpy", "vmdpy": "vmdpy"}


def unit_windows(length, count):
    readings = slopeplug.simulate_site(seed=1, days=max(120, length / 12), gap_share=0).displacement.to_numpy()
    every = np.lib.stride_tricks.sliding_window_view(readings, length, axis=0)
    rng = np.random.default_rng(0)
    windows = every[rng.integers(len(every), size=count), rng.integers(every.shape[1], size=count)]
    return (windows - windows.mean(axis=1, keepdims=True)) / windows.std(axis=1, keepdims=True)


def decomposition(length, count, copies):
    """A window's time, on float64 windows of unit variance. Our batch holds `copies` of the peers' windows.

    The rival is the faster of the two packages in the `bench` extra or, without them, vmdpy.
    """
    windows = unit_windows(length, count)

    def one_by_one(peer):
        return [peer.VMD(window, 2000, 0, 5, 0, 1, 1e-7) for window in windows]

    installed = [name for name, module in PEERS.items() if find_spec(module)]
    peers = {name: partial(one_by_one, import_module(PEERS[name])) for name in installed[:-1] or installed}
    timed = [partial(best_seconds, work) for work in (partial(vmd, np.tile(windows, (copies, 1))), *peers.values())]
    ours, *theirs = in_turns(timed)
    return ours / copies / count, list(peers)[np.argmin(theirs)], min(theirs) / count


def decomposition_on_gpu(length, count):
    """A float32 window's time, from and to the GPU's memory."""
    windows, transform = torch.tensor(unit_windows(length, count), dtype=torch.float32), create_transform("vmd")
    on_gpu = windows.cuda()
    os.environ["SLOPEPLUG_GPU_FAST"] = "1"
    ours = best_seconds(lambda: (transform(on_gpu), torch.cuda.synchronize()))
    return ours / count, "our CPU kernel", best_seconds(partial(transform, windows)) / count


def scoring(origins):
    """Darts gives MAE, RMSE, R2 and sMAPE for each forecast; ours pools those and five more."""
    site = slopeplug.simulate_site(stations=1, days=(origins + 200) / 24, gap_share=0)
    series, rows = site.series("SIM01"), np.arange(100, 100 + origins)
    model = slopeplug.create_model("drift", input_chunk_length=96, output_chunk_length=24).fit(series)
    forecasts = model.forecast_origins(record_of(model, series), rows)
    rolling = {"start": 101, "forecast_horizon": 24, "retrain": False, "last_points_only": False}
    as_series = model.historical_forecasts(series, **rolling)[:origins]
    four = [metrics.mae, metrics.rmse, metrics.r2_score, metrics.smape]
    theirs = partial(model.backtest, series, historical_forecasts=as_series, last_points_only=False, metric=four)
    held = site.displacement.to_numpy()[rows, None]
    ours = best_seconds(lambda: pooled_scores(forecasts, scored_readings(site, rows), held))
    return ours, "Darts' metrics", best_seconds(theirs)


def default_model(site_file):
    """CPU time to fit and backtest under the scoring protocol. Chronos-2 is downloaded beforehand."""
    site, seconds = slopeplug.load_site(site_file), {}
    SiteForecaster.fit(site, "chronos-2")
    for name in ("auto", "chronos-2"):
        started = time.process_time()
        comparison = slopeplug.compare(site, [name], jobs=1, device="cpu")
        seconds[name] = time.process_time() - started
        print(comparison.scores.iloc[-1:, :8].to_string(), file=sys.stderr)
    return seconds["auto"], "chronos-2", seconds["chronos-2"]
