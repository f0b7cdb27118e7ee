"""Registers the window transform `modwt`."""

from slopeplug.plugin import Register, hookimpl


@hookimpl
def register_transforms(register: Register) -> None:
    register("modwt", "slopeplug_modwt:MODWT", "Kurtosis-weighted wavelet denoising of each window")
