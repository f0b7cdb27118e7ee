"""Registers the graph paper's networks: as mended, static, as printed and at the paper's size, and their rivals."""

from slopeplug.plugin import Register, hookimpl

MODELS = {"dcrnn": ("DCRNNModel", "DCRNN"), "gwnet": ("GraphWaveNetModel", "Graph WaveNet")}
RIVALS = {
    "crossformer": ("CrossformerModel", "Crossformer: attention across time and across all stations' series"),
    "d2stgnn": ("D2STGNNModel", "D2STGNN: what diffuses between stations, apart from each one's own movement"),
}


@hookimpl
def register_models(register: Register) -> None:
    for name, (model, title) in MODELS.items():
        target = f"slopeplug_graph:{model}"
        register(name, target, f"{title} on all stations, with MODWT and the optimised graph")
        register(
            f"{name}-static", target, f"{title} on raw readings and a static graph", dynamic_graph=False, transform=None
        )
        register(
            f"{name}-printed",
            target,
            f"{title} with the paper's equations as printed, for comparison",
            printed=True,
            transform="modwt-printed",
        )
        register(f"{name}-paper", f"{target}.paper", f"{title} at the paper's size; slow on a CPU")
    for name, (model, summary) in RIVALS.items():
        register(name, f"slopeplug_graph:{model}", summary)
