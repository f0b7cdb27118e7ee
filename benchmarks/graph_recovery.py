"""How well MODWT and the graph solver recover a planted truth. All data are simulated."""

import argparse

import numpy as np

from slopeplug_graph import optimize_graph
from slopeplug_modwt import denoise

STEP = np.arange(96)
SHAPES_MM = {
    "ramp to 50 mm": np.linspace(0, 50, 96),
    "parabola to 50 mm": 50 * (STEP / 95) ** 2,
    "50 mm in the last 20 steps": 50 * (np.maximum(STEP - 75, 0) / 20) ** 2,
    "20 mm slip, three steps old": 20.0 * (STEP >= 93),
}


def last_sample(draws: int) -> None:
    noise_mm = np.random.default_rng(0).normal(size=(draws, 96))
    for name, truth_mm in SHAPES_MM.items():
        errors_mm = (denoise(truth_mm + noise_mm) - truth_mm)[:, -1]
        print(f"{name}: bias {errors_mm.mean():.2f} mm, RMS {np.sqrt(np.mean(errors_mm**2)):.2f} mm")


def planted_blocks(steps: int, sites: int) -> None:
    """Fifteen stations at random places on three random-walk blocks, with 2 mm of noise."""
    block, results = np.arange(15) % 3, []
    same = block[:, None] == block
    for rng in map(np.random.default_rng, range(sites)):
        truth_mm = rng.normal(size=(3, steps)).cumsum(axis=1)[block]
        graph = optimize_graph(truth_mm + rng.normal(0, 2, truth_mm.shape), rng.uniform(0, 500, (15, 3)))
        within = graph.adjacency[same & ~np.eye(15, dtype=bool)].mean()
        results.append([within, graph.adjacency[~same].mean(), np.sqrt(np.mean((graph.signals - truth_mm) ** 2))])
    within, between, error_mm = np.transpose(results)
    print(
        f"{steps} steps: weight within {within.mean():.3f}, between {between.mean():.4f}, "
        f"5x or more on {np.sum(within >= 5 * between)} of {sites} sites; error of Z {error_mm.mean():.2f} mm"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="Few draws: only shows that it runs.")
    quick = parser.parse_args().quick
    last_sample(20 if quick else 2000)
    for length in (96, 1300):
        planted_blocks(length, 2 if quick else 50)
