"""Registers the pretrained model."""

from slopeplug.plugin import Register, hookimpl


@hookimpl
def register_models(register: Register) -> None:
    register(
        "pretrained", "slopeplug_pretrained:PretrainedModel", "A small network trained on simulations; no training"
    )
