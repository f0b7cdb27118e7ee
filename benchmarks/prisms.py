"""False alarms and warning time in simulated total-station pits, with no reference, one, two and all of them.

python benchmarks/prisms.py [--seeds 400 401 ...] [--prisms 300] [--references 5] [--acceleration-days 12]

The first reference starts to move in mid-record. It is one of the two; the single one is the second.
With --total-station the site is given the instrument's place, as by a total station's export.
"""

import argparse
from dataclasses import replace

import pandas as pd

from slopeplug.simulation import simulate_prisms
from slopeplug.warning import replay

HOUR = pd.Timedelta(hours=1)


def orange_rule(mm_per_day):
    rule = {"level": "orange", "quantity": "velocity", "window": "24h", "enter": mm_per_day, "persistence": [3, 4]}
    return {"rules": [rule]}


def measure(pit, references, thresholds, keys):
    site = pit.site(reference=list(references), **keys)
    found = {}
    for mm_per_day in thresholds:
        timeline = replay(replace(site, warning_settings=orange_rule(mm_per_day)))
        stable = timeline[timeline["station"].isin(pit.stable)]
        found[f"orange at {mm_per_day:g}"] = stable.loc[stable["level"] == "orange", "station"].nunique()
    found["false onsets"] = stable.loc[stable["onset"].notna(), "station"].nunique()
    failing = timeline[timeline["station"].isin(pit.failing)]
    unwarned_until = failing[failing["onset"].isna()].groupby("station", observed=True)["time"].max()
    lead_hours = (pit.failure_time - unwarned_until) / HOUR - 1
    found |= {"failing": len(pit.failing), "20 h ahead": (lead_hours >= 20).sum(), "least lead h": lead_hours.min()}
    moved = [span for span in site.left_out if span.reason != "silent"]
    named = [span.since for span in moved if (span.station, span.reason, span.until) == ("R1", "moved", None)]
    found["named after h"] = (named[0] - pit.reference_moves) / HOUR if named else float("nan")
    return found | {"other verdicts": len(moved) - len(named)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(400, 440))
    parser.add_argument("--prisms", type=int, default=300)
    parser.add_argument("--references", type=int, default=5)
    parser.add_argument("--acceleration-days", type=float, default=12, help="from the onset to the failure")
    parser.add_argument("--orange", type=float, nargs="+", default=[24, 10], help="mm/day over 24 hours")
    parser.add_argument("--total-station", action="store_true", help="give the site the instrument's place")
    parser.add_argument("--quick", action="store_true", help="one tiny pit, to see that it runs")
    options = parser.parse_args()
    size = {"prisms": options.prisms, "failing": max(1, options.prisms // 25), "references": options.references}
    if options.quick:
        options.seeds, options.orange, size = [0], [24], {"prisms": 3, "failing": 1, "days": 5}
    rows = []
    for seed in options.seeds:
        pit = simulate_prisms(seed, acceleration_days=options.acceleration_days, **size)
        keys = {"total_station": pit.total_station} if options.total_station else {}
        for references in ((), pit.references[1:2], pit.references[:2], pit.references):
            known = {"references": len(references), "seed": seed, "stable": len(pit.stable)}
            rows.append(known | measure(pit, references, options.orange, keys))
    table = pd.DataFrame(rows).set_index(["references", "seed"]).sort_index()
    print(table.round(1).to_string(), end="\n\n")
    totals = dict.fromkeys(table, "sum") | {"least lead h": "min", "named after h": "max"}
    print(table.groupby("references").agg(totals).round(1).to_string())


if __name__ == "__main__":
    main()
