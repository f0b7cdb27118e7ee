"""How well MODWT and the graph solver recover a planted truth, mended and as printed. All data are simulated."""

import argparse

import numpy as np
import torch

from slopeplug_graph import Solver, optimize_graph, printed
from slopeplug_graph.optimize import station_distances
from slopeplug_modwt import MODWT

STEP = np.arange(96)
SHAPES_MM = {
    "ramp to 50 mm": np.linspace(0, 50, 96),
    "parabola to 50 mm": 50 * (STEP / 95) ** 2,
    "50 mm in the last 20 steps": 50 * (np.maximum(STEP - 75, 0) / 20) ** 2,
    "20 mm slip, three steps old": 20.0 * (STEP >= 93),
}


def last_sample(draws: int, form: str) -> None:
    noise_mm, denoise = np.random.default_rng(0).normal(size=(draws, 96)), MODWT(printed=form == "printed")
    for name, truth_mm in SHAPES_MM.items():
        errors_mm = denoise(torch.from_numpy(truth_mm + noise_mm))[:, 0, -1].numpy() - truth_mm[-1]
        print(f"{form}, {name}: bias {errors_mm.mean():.2f} mm, RMS {np.sqrt(np.mean(errors_mm**2)):.2f} mm")


def solve(readings_mm: np.ndarray, places_m: np.ndarray, form: str) -> tuple[np.ndarray, np.ndarray]:
    """The first graph of a chain, and Z."""
    if form == "mended":
        graph = optimize_graph(readings_mm, places_m)
        return graph.adjacency, graph.signals
    signals_mm, first = torch.from_numpy(readings_mm)[None], printed.first_graph(station_distances(places_m, 15))
    geology = printed.geological_similarity(printed.pearson(signals_mm[:, :, None]))
    adjacency, smoothed_mm = printed.algorithm_1(signals_mm, first, geology, first, Solver())
    return adjacency[0].numpy(), smoothed_mm[0].numpy()


def planted_blocks(steps: int, sites: int, form: str) -> None:
    """Fifteen stations at random places on three random-walk blocks, with 2 mm of noise."""
    block, results = np.arange(15) % 3, []
    same = block[:, None] == block
    for rng in map(np.random.default_rng, range(sites)):
        truth_mm = rng.normal(size=(3, steps)).cumsum(axis=1)[block]
        weights, signals_mm = solve(truth_mm + rng.normal(0, 2, truth_mm.shape), rng.uniform(0, 500, (15, 3)), form)
        within = weights[same & ~np.eye(15, dtype=bool)].mean()
        results.append([within, weights[~same].mean(), np.sqrt(np.mean((signals_mm - truth_mm) ** 2))])
    within, between, error_mm = np.transpose(results)
    print(
        f"{form}, {steps} steps: weight within {within.mean():.3f}, between {between.mean():.4f}, "
        f"5x or more on {np.sum(within >= 5 * between)} of {sites} sites; error of Z {error_mm.mean():.2f} mm"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="Few draws: only shows that it runs.")
    quick = parser.parse_args().quick
    for form in ("mended", "printed"):
        last_sample(20 if quick else 2000, form)
        for length in (96, 1300):
            planted_blocks(length, 2 if quick else 50, form)
