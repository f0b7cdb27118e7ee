"""Time every feature through Python and the command line, small and large, and against the best alternatives.

It prints the tables of docs/speed.md. Run it on an idle machine.
"""

import argparse
import tempfile
from pathlib import Path

from measuring import apart, command_cost

SIZES = {"Small": (3, 30), "Large": (30, 365)}
"""Stations and hourly days."""
PARTS = ("rivals", "python", "commands", "memory")
NETWORKS = ("vgcat-paper", "gwnet-paper", "dcrnn-paper")


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def heading(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def rivals(options):
    lengths = [(168, 200, 20), (168, 1, 1), (48, 200, 20), (1000, 20, 20), (15_000, 2, 2)]
    cases = [
        (f"VMD, {n:,} samples, {'batched' if copies > 1 else 'one window'}", "rivals:decomposition", n, count, copies)
        for n, count, copies in ([(48, 2, 2)] if options.quick else lengths)
    ]
    origins = 20 if options.quick else 2000
    cases.append((f"Scoring {origins:,} origins", "rivals:scoring", origins))
    for name in NETWORKS[: 1 if options.quick else None]:
        for compiled in (False, True)[: 1 if options.quick else None]:
            cases.append((f"`{name}`, a training step", "training:against_plain", name, 4, options.quick, compiled))
    if options.site and not options.quick:
        cases.append(("`auto`, fit and backtest (CPU time)", "rivals:default_model", options.site))
    race(cases, options)


def gpu(options):
    """It leaves out torch.compile, which takes minutes on the unrolled DCRNN."""
    cases = [("VMD, 168 samples, on the GPU", "rivals:decomposition_on_gpu", 168, 100_000)]
    race(
        cases + [(f"`{name}`, a training step", "training:against_plain", name, 20, False) for name in NETWORKS],
        options,
    )


def race(cases, options):
    heading("Work", "slopeplug", "Alternative", "Its time", "Ratio")
    for what, *call in cases:
        if options.only in what:
            ours, rival, theirs = apart(*call)
            row(what, duration(ours), rival, duration(theirs), f"{theirs / ours:.3g}")


def python(options):
    heading("In Python", *(part for size in options.sizes for part in (size, "MB")))
    for name in apart("features:names")[:: 7 if options.quick else 1]:
        if options.only in name:
            costs = [apart("features:cost", name, size) for size in options.sizes.values()]
            row(name, *(cell for seconds, mb in costs for cell in (duration(seconds), f"{mb:.0f}")))


def commands(options):
    heading("Command", *(part for size in options.sizes for part in (size, "MB")))
    lines = [
        "--help",
        "plugins",
        "check {site}",
        "replay {site} --out {out}",
        "train {site} --out {out}/model",
        "forecast {site} --model {out}/model --as-of {as_of} --out {out}",
        "forecast {site} --as-of {as_of} --out {out}",
        "compare {site} --out {out}",
    ]
    with tempfile.TemporaryDirectory() as folder:
        places = []
        for name, size in options.sizes.items():
            site, as_of = apart("features:written", size, Path(folder, name))
            places.append({"site": site, "as_of": as_of, "out": Path(folder, name, "out")})
        for line in lines[: 3 if options.quick else None]:
            costs = [command_cost(*(word.format(**place) for word in line.split())) for place in places]
            name = f"`{line.split()[0]}`" + ", saved model" * ("--model" in line)
            row(name, *(cell for seconds, _, mb in costs for cell in (duration(seconds), f"{mb:.0f}")))


def memory(options):
    origins = 100 if options.quick else 10_000
    heading(f"Backtest of {origins:,} origins", f"MB above one of {origins // 10:,}", "Its output, MB")
    for name in ("auto", "vgcat", "dcrnn", "gwnet")[: 1 if options.quick else None]:
        row(f"`{name}`", *(f"{mb:.0f}" for mb in apart("features:backtest_growth_mb", name, origins)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=(*PARTS, "gpu"), default=PARTS)
    parser.add_argument("--only", default="", help="of the first two parts, the rows whose name holds this")
    parser.add_argument("--site", type=Path, help="also race auto against chronos-2 on this site file")
    parser.add_argument("--quick", action="store_true", help="a few tiny cases, to see that it runs")
    chosen = parser.parse_args()
    chosen.sizes = {"Tiny": (2, 20)} if chosen.quick else SIZES
    for part in chosen.parts:
        globals()[part](chosen)
