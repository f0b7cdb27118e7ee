"""Registers the window transforms `vmd` and `vmdpy`."""

from slopeplug.plugin import Register, hookimpl


@hookimpl
def register_transforms(register: Register) -> None:
    register("vmd", "slopeplug_vmd:VMD", "Variational mode decomposition of each window")
    register("vmdpy", "slopeplug_vmd:ReferenceVMD", "The same from vmdpy, the slow reference")
