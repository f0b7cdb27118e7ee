"""Registers the default model."""

from slopeplug.plugin import Register, hookimpl


@hookimpl
def register_models(register: Register) -> None:
    register("auto", "slopeplug_auto:AutoModel", "The default: a blend of filters, a network and regressions")
