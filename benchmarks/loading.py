"""CPU time and memory of `load_site` on simulated sites, beside a bare pandas read and pivot of the same file.

python benchmarks/loading.py [--stations 10 100] [--days 730] [--points 10000 100000] [--epochs 200]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import apart, peak_mb

from slopeplug.simulation import simulate_points, simulate_site
from slopeplug.site import find_spikes, load_site, trailing_spikes, write_site


def bare_pandas(site_file):
    """The least that would do for a clean file: no checks, no zones, no events."""
    table = pd.read_csv(site_file.with_name("displacement.csv"))
    codes, stamps = pd.factorize(table["time"])
    table["time"] = pd.to_datetime(stamps, format="ISO8601")[codes]
    return table.pivot(index="time", columns="station").asfreq("h")


def bare_pandas_points(site_file):
    table = pd.read_csv(site_file.with_name("displacement.csv"), index_col=0).filter(regex="^D").T
    return table.set_axis(pd.to_datetime(table.index, format="D%Y%m%d")).asfreq("12D")


def write_points(points, epochs, folder):
    return write_site(
        simulate_points(points=points, epochs=epochs, missed_share=0), folder, points=True
    ), points * epochs


def write(stations, days, folder):
    site = simulate_site(stations=stations, days=days)
    readings = int(site.displacement.notna().sum().sum()) // 3
    return write_site(site, folder), readings


def measure(work, site_file):
    """CPU seconds, and the megabytes by which the process's peak grew."""
    before_mb, start = peak_mb(), time.process_time()
    work(site_file)
    return time.process_time() - start, peak_mb() - before_mb


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stations", type=int, nargs="*", default=[10, 100])
    parser.add_argument("--points", type=int, nargs="*", default=[10_000, 100_000])
    parser.add_argument("--epochs", type=int, default=200)
    parser.add_argument("--days", type=int, default=730)
    parser.add_argument("--quick", action="store_true", help="one tiny site, to see that it runs")
    options = parser.parse_args()
    if options.quick:
        options.stations, options.days, options.points = [2], 10, []
    print("stations   readings  load s  load MB  pandas s  pandas MB  time ratio")
    sites = [("loading:write", count, options.days, bare_pandas) for count in options.stations]
    sites += [("loading:write_points", count, options.epochs, bare_pandas_points) for count in options.points]
    for writer, stations, length, baseline in sites:
        with tempfile.TemporaryDirectory() as folder:
            site_file, readings = apart(writer, stations, length, Path(folder))
            ours, bare = (apart("loading:measure", work, site_file) for work in (load_site, baseline))
        print(
            f"{stations:8} {readings:10,} {ours[0]:7.2f} {ours[1]:8.0f} {bare[0]:9.2f} {bare[1]:10.0f} "
            f"{ours[0] / bare[0]:11.2f}"
        )
    windows = np.random.default_rng(0).normal(size=(20_000, 100))
    for test, readings in ((find_spikes, windows), (trailing_spikes, windows.ravel())):
        test(windows[:1])
        start = time.process_time()
        test(readings)
        print(f"{test.__name__}: {(time.process_time() - start) / len(windows) * 1e6:.1f} µs per 100 readings")


if __name__ == "__main__":
    main()
