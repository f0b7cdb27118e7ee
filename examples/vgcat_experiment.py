"""The VGCAT-Net paper's experiments on a small simulated pit: rivals, the ablation ladder and transfer."""

import slopeplug

site = slopeplug.simulate_site(seed=0, stations=3, days=40, lookback=48, horizon=12)
reference, others = site.select(["SIM01"]), site.select(["SIM02", "SIM03"])

rivals = ["rf", "lstm", "gru", "transformer"]
ladder = ["vgcat-g", "vgcat-gv", "vgcat-gvc", "vgcat"]
comparison = slopeplug.compare(reference, rivals + ladder)
print("Simulated data", comparison.scores[["model", "mae", "rmse", "skill", "verdict"]], sep="\n")
slopeplug.write_comparison(comparison, "slopeplug-out/vgcat")

transferred = slopeplug.transfer(reference, others, ["vgcat"])
print(transferred.by("station")[["model", "station", "mae", "skill"]])
