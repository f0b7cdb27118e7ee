"""Registers DCRNN and Graph WaveNet, the paper's static baselines, and both at the paper's size."""

from slopeplug.plugin import Register, hookimpl

MODELS = {"dcrnn": ("DCRNNModel", "DCRNN"), "gwnet": ("GraphWaveNetModel", "Graph WaveNet")}


@hookimpl
def register_models(register: Register) -> None:
    for name, (model, title) in MODELS.items():
        target = f"slopeplug_graph:{model}"
        register(name, target, f"{title} on all stations, with MODWT and the optimised graph")
        register(
            f"{name}-static", target, f"{title} on raw readings and a fixed graph", dynamic_graph=False, transform=None
        )
        register(f"{name}-paper", f"{target}.paper", f"{title} at the paper's size; slow on a CPU")
