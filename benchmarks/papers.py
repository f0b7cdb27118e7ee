"""Each paper's contest on a simulated pit, under the paper's protocol and with the same training for every network.

`vgcat` is VGCAT-Net with its rivals and its ablation, `graph` the graph paper's eight models, and `mends` that paper's
methods as printed against ours. By default the networks are small enough for two cores. `--size paper` runs the
presets as they are, and wants a GPU. No intervals are calibrated, so each model is fitted once.
"""

import argparse
import sys
import time
from dataclasses import replace
from importlib.util import find_spec

import slopeplug
from slopeplug.evaluation.comparison import run_plan
from slopeplug.evaluation.presets import ABLATIONS, PRESETS
from slopeplug.evaluation.protocol import Split
from slopeplug.evaluation.significance import corrected
from slopeplug.evaluation.trial import Plan
from slopeplug.evaluation.workers import Workers

PITS = {"vgcat-paper": {"stations": 1, "blocks": 1, "days": 300}, "graph-paper": {"stations": 15, "days": 91}}
SMALL_SIZES = {
    "lstm": {"hidden_dim": 64},
    "gru": {"hidden_dim": 72},
    "mtgnn": {"channels": 4},
    **{name: {"hidden_size": 24} for name in ("dcrnn", "dcrnn-static", "dcrnn-printed")},
}
"""Every other model has its default size, which is of the same order as these."""
SMALL_TRAINING = {
    "vgcat-paper": {"n_epochs": 10, "batches_per_epoch": 50, "learning_rate": 3e-3},
    "graph-paper": {"n_epochs": 8},
}
MENDS = {
    "static": ("-static", {}),
    "static, mended denoiser": ("-static", {"transform": "modwt"}),
    "both mended": ("", {}),
    "printed denoiser": ("", {"transform": "modwt-printed"}),
    "printed graph": ("-printed", {"transform": "modwt"}),
    "both printed": ("-printed", {}),
}
COLUMNS = ["model", "mae", "mae_sd", "rmse", "parameters", "training_steps", "fit_seconds", "p"]


def contests():
    """By name: the preset, its models as (name, settings) by label, and whom the others are tested against."""
    vgcat = [*PRESETS["vgcat-paper"].entrants[:-1], *ABLATIONS]
    graph = [name for name in PRESETS["graph-paper"].entrants if name != "informer" or find_spec("neuralforecast")]
    mends = {
        f"{network}: {label}": (network + form, settings)
        for network in ("dcrnn", "gwnet")
        for label, (form, settings) in MENDS.items()
    }
    return {
        "vgcat": ("vgcat-paper", {name: (name, {}) for name in vgcat}, "vgcat"),
        "graph": ("graph-paper", {name: (name, {}) for name in graph}, "dcrnn"),
        "mends": ("graph-paper", mends, ": both mended"),
    }


def hold(name, models, arguments):
    preset, pit = PRESETS[name], PITS[name]
    if arguments.size == "small":
        preset = replace(preset, sizes=SMALL_SIZES, training={**preset.training, **SMALL_TRAINING[name]})
    if arguments.epochs:
        preset = replace(preset, training={**preset.training, "n_epochs": arguments.epochs})
    if arguments.quick:
        models = dict(list(models.items())[-2:])
        shape, pit = {"lookback": 8, "horizon": 2}, {"stations": 2, "days": 3}
        preset = replace(
            preset, site_changes=shape, training={**preset.training, "n_epochs": 1, "batches_per_epoch": 1}
        )
    site = preset.applied_to(slopeplug.simulate_site(0, **pit), [model for model, _ in models.values()])
    split = Split.of(site)
    plan = Plan(site, site.head(split.validation_end), split.training_end, calibrated=False)
    return run_plan(plan, models, arguments.seeds, Workers(arguments.jobs, arguments.device), None, None)


def p_values(comparison, against):
    """Of each model's paired test against one label or, if `against` is a label's end, against its own network's.

    They are corrected for the number of these tests.
    """
    pairs = {frozenset((row.model, row.rival)): row.p_uncorrected for row in comparison.pairs.itertuples()}
    labels = comparison.scores["model"]
    rivals = [label.partition(":")[0] + against if against.startswith(":") else against for label in labels]
    return corrected([pairs.get(frozenset(pair)) for pair in zip(labels, rivals, strict=True)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=["vgcat", "graph", "mends"], default=["vgcat", "graph", "mends"])
    parser.add_argument("--size", choices=["small", "paper"], default="small")
    parser.add_argument("--epochs", type=int, help="The most epochs, for every network alike.")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--quick", action="store_true", help="A tiny pit, two models a part and one step.")
    arguments, failures = parser.parse_args(), {}
    for part, (name, models, against) in contests().items():
        if part in arguments.parts:
            started = time.process_time()
            comparison = hold(name, models, arguments)
            scores = comparison.scores.assign(p=p_values(comparison, against)).reindex(columns=COLUMNS)
            print(f"\n{part}: simulated data, test errors in mm; p is against '{against.lstrip(': ')}'")
            print(scores.to_string(index=False, float_format="%.3f"))
            print(f"{time.process_time() - started:.0f} s of CPU in this process", flush=True)
            failures |= comparison.failures
    if not find_spec("neuralforecast"):
        print("Informer was left out: it needs the extra 'informer'.")
    sys.exit("\n".join(f"{model} failed: {reason}" for model, reason in failures.items()) or None)
