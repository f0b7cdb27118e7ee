"""What the grouping finds, on simulated fields or on site files; and what the warnings and the report cost.

python benchmarks/areas.py [SITE...] [--hard] [--cost] [--commands] [--quick]
"""

from __future__ import annotations

import argparse
import os
import subprocess
import tempfile
import time
from collections import Counter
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
from slopeplug.site import write_site
from slopeplug.warning import EXAMPLE_RULES, assess, replay


def with_added(site: SimulatedPoints, mm: np.ndarray) -> SimulatedPoints:
    return replace(site, displacement=site.displacement + np.broadcast_to(mm, site.displacement.shape))


def standing_epochs(onsets: np.ndarray) -> int:
    """For how many of the last rows an onset has stood."""
    return int(np.argmin(np.append(onsets[::-1], False)))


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
                "onset stands for epochs": standing_epochs(onsets),
                "ever dated": dates.any(),
                "dated at the end": dates[-1],
                "window holds the truth": window[0] <= site.failure_time <= window[1],
            }
        )
    print(pd.DataFrame(rows).astype(float).agg(["min", "median", "mean"]).round(2).to_string())


def small_fields(seeds: range) -> None:
    """As points, and as the same number of instruments, each with its own onset."""
    failing_mm = 2 * failing_path(70)
    for count in (10, 97, 400):
        for label, keys in (("points", {}), ("instruments", {"points": ()})):
            fields = [replace(simulate_points(seed, points=count, epochs=70), **keys) for seed in seeds]
            creeping = [raised(with_added(site, np.arange(70)[:, None]))[0].any(axis=1) for site in fields]
            lone = [raised(with_added(site, failing_mm * (np.arange(count) == 0)))[0][:, 0] for site in fields]
            print(
                f"{count} {label}: an onset in {np.mean([raised(site)[0].any(axis=1) for site in fields]):.1%} of "
                f"epochs at rest and {np.mean(creeping):.1%} in steady creep; "
                f"that of one failing point stands for {np.mean([standing_epochs(each) for each in lone]):.1f}"
            )


def failing_path(epochs: int) -> np.ndarray:
    """(epoch, 1): the movement of a simulated failing patch that creeps at 1 mm an epoch."""
    path = simulate_points(points=1, epochs=epochs, failing=1).patch_mm.to_numpy()
    return path / path[1]


def without_ground(seeds: range) -> None:
    failing_mm, creep_mm = failing_path(70), np.arange(70)[:, None]
    shapes = {
        "a part, on stable ground": lambda out: failing_mm * (out < 0.3),
        "a part, on creeping ground": lambda out: np.where(out < 0.3, failing_mm, creep_mm),
        "the whole field": lambda out: failing_mm,
        "the whole field, less to its edge": lambda out: failing_mm * (1 - 0.7 * out**2),
    }
    fields = [simulate_points(seed, points=600, epochs=70) for seed in seeds]
    for label, shape in shapes.items():
        sites = (with_added(site, shape(from_centre_m(site) / from_centre_m(site).max())) for site in fields)
        stood = [standing_epochs(raised(site)[0].any(axis=1)) for site in sites]
        print(f"Failure of {label}: the onset stands for {np.mean(stood):.1f} epochs")


def from_centre_m(site: Site) -> np.ndarray:
    return np.hypot(site.coordinates["x"], site.coordinates["y"]).to_numpy()


def seasons(seeds: range) -> None:
    counts = np.zeros(3, int)
    for seed in seeds:
        site, rng = simulate_points(seed, points=600, epochs=110), np.random.default_rng(seed)
        years = np.arange(110) * 12 / 365.25
        swing_mm = 15 * np.interp(years, range(5), rng.uniform(0.7, 1.3, 5)) * np.sin(2 * np.pi * years + seed)
        valley = np.exp(-np.square(site.coordinates["x"].to_numpy() / (75, 500)[seed % 2]))
        table = replay(with_added(site, swing_mm[:, None] * valley)).dropna(subset="onset")
        late = table["onset"] >= site.times[0] + pd.Timedelta(days=365)
        counts += [
            each["time"].nunique() for each in (table[~late], table[late], table.dropna(subset="failure_estimate"))
        ]
    print(
        f"Seasonal swings, {110 * len(seeds)} epochs: {counts[0]} with an onset that began in the first year, "
        f"{counts[1]} with a later one, and {counts[2]} with a failure window"
    )


def storms(seeds: range) -> None:
    epoch, rules = np.arange(60)[:, None], {"rules": [FIELD_RULES["rules"][0] | {"window": "48D", "enter": 0.5}]}
    fields = [simulate_points(seed, points=600, epochs=60, missed_share=0) for seed in seeds]
    for label, width_m, lasts in (("storm cell", 80, False), ("bad epoch", 5000, False), ("smooth slip", 80, True)):
        levels = []
        for site in fields:
            mm = 45 * np.exp(-np.square(from_centre_m(site) / width_m) / 2) * (epoch >= 50 if lasts else epoch == 50)
            site = replace(with_added(site, mm), warning_settings=rules)
            levels.append([assess(site, site.row_ends[row]).level for row in range(50, 55)])
        print(
            f"A {label}, the site's level by epoch since:", *(dict(Counter(each)) for each in zip(*levels, strict=True))
        )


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


def commands(points: int, epochs: int) -> None:
    """Whole commands, each in a process of its own. The second watch finds the first one's folder and model."""
    field = simulate_points(points=points, epochs=epochs, creeping=points // 500, failing=1)
    with tempfile.TemporaryDirectory() as folder:
        site_file = str(write_site(replace(field, warning_settings=FIELD_RULES), folder, points=True))
        watch = ["watch", site_file, "--once", "--model", "drift", "--out", f"{folder}/watch", "--as-of"]
        for label, arguments in (
            ("first watch", [*watch, f"{field.times[-2]:%Y-%m-%d}"]),
            ("next watch", [*watch, f"{field.times[-1]:%Y-%m-%d}"]),
            ("replay", ["replay", site_file, "--out", f"{folder}/replay"]),
        ):
            process = subprocess.Popen(["slopeplug", *arguments], stdout=subprocess.DEVNULL)
            _, status, used = os.wait4(process.pid, 0)
            if status:
                raise SystemExit(f"slopeplug {arguments[0]} failed.")
            seconds, mebibytes = used.ru_utime + used.ru_stime, used.ru_maxrss / 1024
            print(f"{points:,} points, {epochs} epochs, {label}: {seconds:.1f} CPU-s, {mebibytes:,.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sites", nargs="*", type=Path)
    for flag in ("--hard", "--cost", "--commands", "--quick"):
        parser.add_argument(flag, action="store_true")
    options = parser.parse_args()
    for path in options.sites:
        recorded(load_site(path))
    if options.hard:
        for trial in (storms,) if options.quick else (small_fields, without_ground, seasons, storms):
            trial(range(200, 201 if options.quick else 210))
    elif options.commands:
        for size in () if options.quick else ((2_000, 200), (10_000, 200), (2_000, 800)):
            commands(*size)
    elif options.cost:
        pit = simulate_site(stations=30 if options.quick else 1000, days=30)
        cost("1,000 stations", replace(pit, warning_settings=EXAMPLE_RULES))
        for points in (600,) if options.quick else (10_000, 100_000):
            field = simulate_points(points=points, epochs=200, creeping=3, failing=1, missed_share=0)
            cost(f"{points:,} points", replace(field, warning_settings=FIELD_RULES))
    elif not options.sites:
        simulated(*((1, 500, 30) if options.quick else (5, 10_000, 120)))


if __name__ == "__main__":
    main()
