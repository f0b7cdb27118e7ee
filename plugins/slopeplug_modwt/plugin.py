"""Registers the window transforms `modwt` and `modwt-printed`."""

from slopeplug.plugin import Register, hookimpl


@hookimpl
def register_transforms(register: Register) -> None:
    register("modwt", "slopeplug_modwt:MODWT", "Kurtosis-weighted wavelet denoising of each window")
    register(
        "modwt-printed", "slopeplug_modwt:MODWT", "The same as the paper prints it, without our mends", printed=True
    )
