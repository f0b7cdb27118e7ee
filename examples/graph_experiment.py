"""The graph paper's experiment on a small simulated pit: each network with its static and its optimised graph."""

import slopeplug

site = slopeplug.simulate_site(seed=0, stations=6, days=40, lookback=48, horizon=12)

comparison = slopeplug.compare(site, ["dcrnn-static", "dcrnn", "gwnet-static", "gwnet"])
print("Simulated data", comparison.by("component")[["model", "component", "mae", "rmse", "skill"]], sep="\n")
print(comparison.pairs)
slopeplug.write_comparison(comparison, "slopeplug-out/graph")
