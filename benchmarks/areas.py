"""What the grouping finds, on simulated fields or on site files; and what the warnings and the report cost.

python benchmarks/areas.py [SITE...] [--cost] [--quick]
"""

from __future__ import annotations

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from large_sites import FIELD_RULES

from slopeplug import Site, load_site, simulate_site
from slopeplug.monitoring.memory import recall
from slopeplug.monitoring.outputs import Outputs
from slopeplug.report.shift.report import ForecastRun
from slopeplug.simulation import SimulatedPoints, simulate_points
from slopeplug.warning import EXAMPLE_RULES, assess, replay


def spoilt(site: SimulatedPoints, seed: int) -> SimulatedPoints:
    """The field with three storm cells of 40 mm, each in one epoch, and a 28 mm unwrapping error at 1% of points."""
    rng, mm = np.random.default_rng(seed), site.displacement.to_numpy(copy=True)
    places = site.coordinates[["x", "y"]].to_numpy()
    for epoch in rng.choice(len(mm), 3):
        mm[epoch] += 40 * np.exp(-np.square(places - rng.choice(places)).sum(axis=1) / 2 / 80**2)
    for point in rng.choice(mm.shape[1], mm.shape[1] // 100):
        mm[rng.integers(len(mm)) :, point] += rng.choice([-28, 28])
    return replace(site, displacement=pd.DataFrame(mm, site.times, site.displacement.columns))


def raised(site: Site) -> tuple[np.ndarray, np.ndarray]:
    """(row, station): whether an onset stands, and whether a failure window does."""
    table = replay(site)
    onsets, dates = (table[name].notna().to_numpy() for name in ("onset", "failure_estimate"))
    return onsets.reshape(len(site.times), -1), dates.reshape(len(site.times), -1)


def simulated(seeds: int, points: int, epochs: int) -> None:
    for label, creeping in (("stable", 0), ("8 creeping patches", 8)):
        fields = (simulate_points(seed, points=points, epochs=epochs, creeping=creeping) for seed in range(seeds))
        counts = [[each.any(axis=1).sum() for each in raised(spoilt(site, seed))] for seed, site in enumerate(fields)]
        onsets, dates = np.sum(counts, axis=0)
        print(f"{label}: of {seeds * epochs} epochs, {onsets} with an onset and {dates} with a failure window")
    rows = []
    for seed in range(100, 100 + 4 * seeds):
        site = simulate_points(seed, points=max(points // 5, 500), epochs=epochs, failing=1)
        site, planted = spoilt(site, seed), set(site.patches.index[site.patches != ""])
        onsets, dates = (each.any(axis=1) for each in raised(site))
        groups = assess(site, site.row_ends[-1]).groups
        found, state = (set(groups[0].stations), groups[0].state) if groups else (set(), {})
        window = state.get("failure_earliest", pd.NaT), state.get("failure_latest", pd.NaT)
        rows.append(
            {
                "overlap": len(found & planted) / len(found | planted),
                "onset stands for epochs": np.argmin(np.append(onsets[::-1], False)),
                "ever dated": dates.any(),
                "dated at the end": dates[-1],
                "window holds the truth": window[0] <= site.failure_time <= window[1],
            }
        )
    print(pd.DataFrame(rows).astype(float).agg(["min", "median", "mean"]).round(2).to_string())


def recorded(site: Site) -> None:
    status, (onsets, dates) = assess(site, site.row_ends[-1]), raised(site)
    print(f"{site.name}: {len(status.groups)} groups; a failure window in {dates.any(axis=1).sum()} rows")
    print("Rows with an onset:", *(f"{each:%Y-%m-%d}" for each in site.times[onsets.any(axis=1)]))
    for group in status.groups[:5]:
        print(group.name, *group.reasons, f"Onset: {group.state['onset']}; {group.state['withheld']}.")


def cost(label: str, site: Site) -> None:
    """All of the hourly job but loading and the model, in a folder that has been written to before."""
    last = site.displacement.ffill().iloc[-1].rename("forecast").reset_index()
    times = pd.DataFrame({"time": pd.date_range(site.times[-1], periods=site.horizon + 1, freq=site.times.freq)[1:]})
    table = last.merge(times, how="cross").eval("lower = forecast").eval("upper = forecast")
    with tempfile.TemporaryDirectory() as folder:
        Outputs(Path(folder), 0).publish(assess(site, site.row_ends[-1]), ForecastRun("persistence"))
        outputs, started = Outputs(Path(folder), 0), time.process_time()
        status = recall(assess(site, site.row_ends[-1]), outputs.previous)
        judged = time.process_time()
        outputs.publish(status, ForecastRun("persistence"))
        status = status.with_forecast(table)
        outputs.publish_status(status, ForecastRun("persistence"))
        outputs.publish_report(status, ForecastRun("persistence", table))
        seconds, size = time.process_time() - started, (Path(folder) / "report.html").stat().st_size
    print(f"{label}: {judged - started:.1f} CPU-s to the status, {seconds:.1f} in all; page {size / 1e6:.1f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sites", nargs="*", type=Path)
    parser.add_argument("--cost", action="store_true")
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    for path in options.sites:
        recorded(load_site(path))
    if options.cost:
        pit = simulate_site(stations=30 if options.quick else 1000, days=30)
        cost("1,000 stations", replace(pit, warning_settings=EXAMPLE_RULES))
        for points in (600,) if options.quick else (10_000, 100_000):
            field = simulate_points(points=points, epochs=200, creeping=3, failing=1, missed_share=0)
            cost(f"{points:,} points", replace(field, warning_settings=FIELD_RULES))
    elif not options.sites:
        simulated(*((1, 500, 30) if options.quick else (5, 10_000, 120)))


if __name__ == "__main__":
    main()
