"""The iteration of `kernel.py` in Triton: one program a window, with every mode held in registers."""

from functools import lru_cache

import numpy as np
import torch
import triton
import triton.language as tl
from scipy import fft
from torch import Tensor

from slopeplug.forecasting import full_precision
from slopeplug_vmd.kernel import MOST_ITERATIONS

MOST_MODES = 6
MOST_SAMPLES = 1024
"""Registers bound the modes, and the cosine transform is a dense product."""


def fits(windows: Tensor, modes: int) -> bool:
    return windows.dtype == torch.float32 and windows.shape[-1] <= MOST_SAMPLES and modes <= MOST_MODES


@full_precision()
def vmd_on_device(windows: Tensor, modes: int, alpha: float, tol: float) -> Tensor:
    """(window, time) to (window, mode, time), without leaving the windows' device."""
    count, length = windows.shape
    forward, inverse = _cosine_transforms(length, windows.device)
    # Taking the level out first keeps its rounding out of the other frequencies.
    level = windows[:, :1]
    signals = (windows - level) @ forward
    signals[:, :1] += 2 * length * level
    spectra = windows.new_empty(count, modes, length)
    block = triton.next_power_of_2(length)
    settings = (length, float(alpha) ** 0.5, float(tol), MOST_ITERATIONS, modes, block)
    _iterate[(count,)](signals, spectra, *settings, num_warps=max(1, block // 256))
    return spectra @ inverse


@lru_cache(maxsize=8)
def _cosine_transforms(length: int, device: torch.device) -> tuple[Tensor, Tensor]:
    with torch.inference_mode(False):
        forward, inverse = (torch.tensor(way(np.eye(length)), dtype=torch.float32) for way in (fft.dct, fft.idct))
        return forward.to(device), inverse.to(device)


@triton.jit
def _update(residual, mode, centre, change, frequency):  # type: ignore[no-untyped-def]
    wanted = residual + mode
    new = wanted / (1 + (frequency - centre) * (frequency - centre))
    power = tl.sum(new * new)
    centre = tl.where(power > 0, tl.sum(frequency * new * new) / tl.maximum(power, 1e-37), centre)
    return wanted - new, new, centre, change + (new - mode) * (new - mode)


@triton.jit
def _iterate(  # type: ignore[no-untyped-def]
    signals, spectra, length: tl.constexpr, root_alpha, tol, most, modes: tl.constexpr, block: tl.constexpr
):
    """VMD's iteration for one window.

    Triton cannot index registers, so the modes are spelled out; those past `modes` compile to nothing.
    """
    window, j = tl.program_id(0).to(tl.int64), tl.arange(0, block)
    signal = tl.load(signals + window * length + j, mask=j < length, other=0.0)
    deviation = tl.sqrt(tl.sum(tl.where(j > 0, signal * signal, 0.0)) / 2) / length
    flat = deviation <= 4.8e-7 * tl.sum(tl.where(j == 0, tl.abs(signal), 0.0)) / length  # 4 float32 epsilons
    deviation = tl.where(flat, 1.0, deviation)
    frequency = j * (root_alpha / (2 * length))
    residual = signal / deviation
    u0, u1, u2 = tl.zeros_like(signal), tl.zeros_like(signal), tl.zeros_like(signal)
    u3, u4, u5 = tl.zeros_like(signal), tl.zeros_like(signal), tl.zeros_like(signal)
    spacing = tl.zeros_like(deviation) + root_alpha / (2 * modes)
    c0, c1, c2, c3, c4, c5 = 0 * spacing, spacing, 2 * spacing, 3 * spacing, 4 * spacing, 5 * spacing
    left = tl.where(flat, 0, most)
    while left > 0:
        residual, u0, c0, change = _update(residual, u0, c0, tl.zeros_like(signal), frequency)
        if modes > 1:
            residual, u1, c1, change = _update(residual, u1, c1, change, frequency)
        if modes > 2:
            residual, u2, c2, change = _update(residual, u2, c2, change, frequency)
        if modes > 3:
            residual, u3, c3, change = _update(residual, u3, c3, change, frequency)
        if modes > 4:
            residual, u4, c4, change = _update(residual, u4, c4, change, frequency)
        if modes > 5:
            residual, u5, c5, change = _update(residual, u5, c5, change, frequency)
        left = tl.where(tl.sum(change) <= tol * 2 * length, 0, left - 1)
    flattened = tl.where(flat, signal, u0)
    for k in tl.static_range(modes):  # Triton 3.2 cannot index a tuple either
        mode = flattened if k == 0 else u1 if k == 1 else u2 if k == 2 else u3 if k == 3 else u4 if k == 4 else u5
        tl.store(spectra + (window * modes + k) * length + j, mode * deviation, mask=j < length)
