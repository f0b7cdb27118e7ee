"""The cost of the whole `slopeplug forecast` command, with the default model, on large simulated sites.

With `--against FOLDER`, the pit is also run by the checkout in that folder.
"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

from measuring import command_cost

FIELD_RULES = {"rules": [{"level": "yellow", "quantity": "velocity", "window": "96D", "enter": 0.3}]}


def written(kind, size, folder):
    """The site file of a pit of 30 hourly days, or of a field of 200 epochs; and the time of its last readings."""
    from slopeplug.simulation import simulate_points, simulate_site
    from slopeplug.site import write_site
    from slopeplug.warning import EXAMPLE_RULES

    if kind == "stations":
        pit = simulate_site(stations=size, days=30, failure=True)
        site = replace(pit, warning_settings=EXAMPLE_RULES, units={})  # 0.1.0 has no key for units
    else:
        field = simulate_points(points=size, epochs=200, creeping=3, failing=1, missed_share=0)
        site = replace(field, warning_settings=FIELD_RULES)
    return write_site(site, folder, points=kind == "points"), f"{site.row_ends[-1].isoformat()}Z"


def measure(kind, size, checkouts):
    """The site is simulated in a process of its own, since a child's peak memory starts from its parent's."""
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as pool:
        site_file, as_of = pool.submit(written, kind, size, folder).result()
        for number, checkout in enumerate(checkouts):
            out = Path(folder, f"out-{number}")
            seconds, cpu, mb = command_cost("forecast", site_file, "--as-of", as_of, "--out", out, checkout=checkout)
            page_mb = (out / "report.html").stat().st_size / 1e6
            yield f"| {size:,} {kind} | {checkout or 'here'} | {seconds:.1f} | {cpu:.1f} | {mb:.0f} | {page_mb:.1f} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stations", type=int, nargs="*", default=[1000])
    parser.add_argument("--points", type=int, nargs="*", default=[10_000, 100_000])
    parser.add_argument("--against", type=Path, metavar="FOLDER")
    parser.add_argument("--quick", action="store_true", help="one tiny pit, to see that it runs")
    options = parser.parse_args()
    checkouts = [None, options.against] if options.against else [None]
    jobs = [("stations", size, checkouts) for size in options.stations] + [
        ("points", n, [None]) for n in options.points
    ]
    if options.quick:
        jobs = [("stations", 1, [None])]
    else:  # compiles the kernels, of which some serve large sites alone
        for job in (("stations", 3, checkouts), ("stations", 200, [None]), ("points", 2000, [None])):
            list(measure(*job))
    print("| Site | Code | Seconds | CPU seconds | Peak MiB | Page, MB |\n|---|---|---|---|---|---|")
    for job in jobs:
        print(*measure(*job), sep="\n", flush=True)
