"""Which device networks train on. Apple's GPUs lack the float64 that positions need, so it is CUDA or the CPU."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from slopeplug.errors import ModelError

_chosen: ContextVar[str] = ContextVar("device", default="auto")


def devices_for(choice: str) -> list[str]:
    """The devices that "auto", "cpu", "cuda" or "cuda:N" stands for on this machine."""
    if choice == "cpu":
        return ["cpu"]
    if not re.fullmatch(r"auto|cuda(:\d+)?", choice):
        raise ModelError(f"The device '{choice}' is not one of auto, cpu, cuda and cuda:N.")
    import torch

    gpus = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    found = [gpu for gpu in gpus if choice in ("auto", "cuda", gpu)]
    if not found and choice != "auto":
        raise ModelError(f"The device '{choice}' was asked for, but torch sees {len(gpus)} GPUs.")
    return found or ["cpu"]


def fast_paths(device_type: str) -> bool:
    """Whether to use the Triton kernel and CUDA graphs. Neither has run on a GPU, so they are opt-in.

    Parameters
    ----------
    device_type
        Such as "cuda" or "cpu".

    Returns
    -------
    bool
        True on a GPU, if `SLOPEPLUG_GPU_FAST` is 1.
    """
    return device_type == "cuda" and os.environ.get("SLOPEPLUG_GPU_FAST") == "1"


def current_device() -> str:
    return devices_for(_chosen.get())[0]


@contextmanager
def using_device(choice: str) -> Iterator[None]:
    """Models train and forecast on that device inside this block, unless their own settings name another."""
    token = _chosen.set(choice)
    try:
        yield
    finally:
        _chosen.reset(token)


@contextmanager
def full_precision() -> Iterator[None]:
    """A context, or a decorator, that turns off the autocast of mixed-precision training."""
    import torch

    with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
        yield
