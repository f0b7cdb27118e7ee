"""Test MAE of both graph networks as MODWT and then the optimised graph are added to the static baseline.

Give site files, or none for a simulated pit of 15 stations in three blocks, read hourly for 60 days.
"""

import argparse
import time

import slopeplug

RUNGS = {"static": ("-static", {}), "+ MODWT": ("-static", {"transform": "modwt"}), "+ optimised graph": ("", {})}


def ablate(site: slopeplug.Site, seeds: int, jobs: int, training: dict[str, int]) -> None:
    models = {
        f"{network} {rung}": (network + suffix, settings | training)
        for network in ("dcrnn", "gwnet")
        for rung, (suffix, settings) in RUNGS.items()
    }
    started = time.process_time()
    comparison = slopeplug.compare(site, {"median": "median", **models}, seeds=seeds, jobs=jobs)
    print(f"\n{site.name}: {len(site.stations)} stations, {len(site.times)} rows, {seeds} seeds")
    columns = ["model", "mae", "mae_sd", "rmse", "fit_seconds", "failure"]
    print(comparison.scores[columns].to_string(index=False, float_format="%.3f"))
    pairs = comparison.pairs
    same_network = pairs["model"].str.split().str[0] == pairs["rival"].str.split().str[0]
    print(pairs[same_network].to_string(index=False, float_format="%.3f"))
    print(f"{time.process_time() - started:.0f} s of CPU in this process", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sites", nargs="*")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--quick", action="store_true", help="One seed and one step: only shows that it runs.")
    arguments = parser.parse_args()
    days, seeds, training = (60, arguments.seeds, {})
    if arguments.quick:
        days, seeds, training = 10, 1, {"n_epochs": 1, "batches_per_epoch": 1}
    for site in [*map(slopeplug.load_site, arguments.sites)] or [slopeplug.simulate_site(0, stations=15, days=days)]:
        ablate(site, seeds, arguments.jobs, training)
