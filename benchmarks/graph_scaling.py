"""CPU time and memory of the graph solver and both networks as the stations grow, on simulated pits.

Each case runs in a new process. Memory is how far the case raises that process's peak resident size.
"""

import argparse
import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import torch
from measuring import peak_mb

import slopeplug
from slopeplug.forecasting import record_of
from slopeplug_graph import optimize_graph

TRAINING_STEPS, ORIGINS = 20, 100


def solver(stations: int) -> dict[str, Callable[[], object]]:
    site = slopeplug.simulate_site(0, stations=stations, days=8)
    early, late = np.split(site.displacement.to_numpy().T.reshape(stations, 3, -1), 2, axis=-1)
    graphs = []
    return {
        "first graph": lambda: graphs.append(optimize_graph(early, site.coordinates)),
        "next graph": lambda: optimize_graph(late, site.coordinates, previous=graphs[0]),
    }


def network(name: str, stations: int) -> dict[str, Callable[[], object]]:
    site = slopeplug.simulate_site(0, stations=stations, days=35)
    series, rows = site.network(), len(site.times)
    steps = {"n_epochs": 1, "batches_per_epoch": TRAINING_STEPS, "holdout": 0}
    model = slopeplug.create_model(name, input_chunk_length=96, output_chunk_length=24, random_state=0, **steps)
    # Loads the compiled spike test and Lightning, which would otherwise be timed.
    model.untrained_model().fit(site.select(site.stations[:1]).network()[:130])
    origins = np.arange(rows - ORIGINS, rows)
    return {
        f"fit, {TRAINING_STEPS} steps": partial(model.fit, series, past_covariates=site.covariates),
        f"{ORIGINS} forecasts": partial(model.forecast_origins, record_of(model, series, site.covariates), origins),
    }


def measure(subject: str, stations: int) -> str:
    torch.set_num_threads(1)
    jobs = solver(stations) if subject == "solver" else network(subject, stations)
    before_mb, timings = peak_mb(), []
    for label, job in jobs.items():
        started = time.process_time()
        job()
        timings.append(f"{label} {time.process_time() - started:.2f} s")
    return f"{subject:7}{stations:5} stations: {'; '.join(timings)}; +{peak_mb() - before_mb:.0f} MB"


if __name__ == "__main__":
    cases = [("solver", n) for n in (15, 100, 1000)] + [(name, n) for name in ("dcrnn", "gwnet") for n in (15, 100)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="Three stations: only shows that it runs.")
    if parser.parse_args().quick:
        cases = [("solver", 3), ("gwnet", 3)]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for case in cases:
            print(pool.submit(measure, *case).result(), flush=True)
