"""The one way in which kernels are compiled."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numba

Kernel = TypeVar("Kernel", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[Kernel], Kernel]:
    """A decorator that compiles a function with numba, releasing the GIL and dividing by zero as NumPy does.

    The machine code is cached on disk. On a read-only install with no writable home it is compiled in each process.

    Parameters
    ----------
    **options
        Further options of `numba.njit`.

    Returns
    -------
    callable
        The decorator.
    """
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}

    def decorate(function: Kernel) -> Kernel:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # numba found no folder to cache in
            return numba.njit(**options)(function)

    return decorate
