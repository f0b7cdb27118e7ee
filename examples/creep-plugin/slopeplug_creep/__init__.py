"""The hooks. They name their targets as text, so listing plugins imports none of them."""

from slopeplug.plugin import Register, hookimpl


@hookimpl
def register_models(register: Register) -> None:
    register("creep", "slopeplug_creep.model:CreepModel", "A small dense network (example)")


@hookimpl
def register_transforms(register: Register) -> None:
    register("bands", "slopeplug_creep.transform:Bands", "Differences of trailing means (example)")


@hookimpl
def register_readers(register: Register) -> None:
    register("crackmeter", "slopeplug_creep.reader:CrackmeterReader", "Crackmeter logs in JSON lines (example)")
