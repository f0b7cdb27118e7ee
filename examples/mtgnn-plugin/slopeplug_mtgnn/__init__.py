from slopeplug.plugin import Register, hookimpl


@hookimpl
def register_models(register: Register) -> None:
    register("mtgnn", "slopeplug_mtgnn.model:MTGNNModel", "MTGNN from torch-geometric-temporal (example)")
