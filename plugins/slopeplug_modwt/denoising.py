"""Kurtosis-weighted wavelet denoising that keeps the newest sample, a fresh slip and an accelerating tail."""

from __future__ import annotations

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from slopeplug_modwt.wavelets import analyse, as_signals, check_levels, synthesise

NOISE_UP_TO, MOVEMENT_FROM = 2.5, 4.0
"""In standard deviations of a level's noise. Between the two, a coefficient's gain rises from its weight to 1."""
CELLS_AT_ONCE = 2**17
"""The transform takes thirty times its input, which this keeps near the cache."""
MAD_OF_NORMAL = 0.6745
FLAT_SHARE = 1e-5
"""Detail below this share of the window's range is rounding."""


def denoise(windows: ArrayLike, wavelet: str = "haar", levels: int = 4) -> np.ndarray:
    """Denoise each window of (..., time) on its own, in its own units.

    Every sample but the last is smoothed with later ones, so pass input windows, never a whole record.

    Parameters
    ----------
    windows
        (..., time), with no gaps.
    wavelet, levels : default "haar", 4
        As in `modwt`, less the levels that are longer than the window. A lone level has the weight 1, and is kept.

    Returns
    -------
    The denoised windows, in the same shape.

    Examples
    --------
    >>> ramp = np.linspace(0, 50, 96)
    >>> noisy = ramp + np.random.default_rng(0).normal(size=(200, 96))
    >>> round(float((denoise(noisy) - ramp)[:, -1].std()), 1)
    0.4
    """
    check_levels(levels)
    signals = as_signals(windows)
    flat = torch.atleast_2d(signals).flatten(end_dim=-2)
    batches = flat.split(max(1, CELLS_AT_ONCE // max(1, flat.shape[1])))
    return torch.cat([denoise_windows(batch, wavelet, levels) for batch in batches]).view(signals.shape).numpy()


def denoise_windows(windows: Tensor, wavelet: str, levels: int) -> Tensor:
    """Detrend, reflect, weight each detail level (equation 3), invert, and put the trend back."""
    length = windows.shape[-1]
    levels = min(levels, length.bit_length() - 1)
    if levels < 2 or not windows.numel():
        return windows
    trend = _robust_trend(windows)
    residual = windows - trend
    *details, smooth = analyse(torch.cat([residual, residual.flip(-1)], dim=-1), wavelet, levels)
    flat = _rounding(windows)
    noise = _median(details[0][..., 1:length].abs()) / MAD_OF_NORMAL + flat
    kept = []
    for level, (detail, weight) in enumerate(zip(details, level_weights(details, flat), strict=True)):
        # White noise loses half its variance with each level.
        sigmas = detail.abs().mul_(2 ** (level / 2) / noise)
        movement = sigmas.sub_(NOISE_UP_TO).div_(MOVEMENT_FROM - NOISE_UP_TO).clamp_(0, 1)
        kept.append(movement.mul_(1 - weight).add_(weight).mul_(detail))
    return synthesise([*kept, smooth], wavelet)[..., :length] + trend


def denoise_as_printed(windows: Tensor, wavelet: str, levels: int) -> Tensor:
    """Equations 1 to 3 as printed: the periodic transform, each detail level times its weight, and the inverse."""
    *details, smooth = analyse(windows, wavelet, levels)
    return synthesise([*(level_weights(details, _rounding(windows)) * torch.stack(details)), smooth], wavelet)


def level_weights(details: list[Tensor], flat: Tensor | float) -> Tensor:
    """The softmax over levels of the excess kurtosis (equations 2 and 3), as (level, ..., 1).

    A level whose spread is below `flat` has no kurtosis, and counts as the least there can be.
    """
    kurtoses = []
    for detail in details:
        squares = (detail - detail.mean(-1, keepdim=True)).square_()
        squares /= squares.mean(-1, keepdim=True) + flat**2
        kurtoses.append(squares.square_().mean(-1, keepdim=True) - 3)
    return torch.stack(kurtoses).softmax(dim=0)


def _rounding(windows: Tensor) -> Tensor:
    """The size below which a window's detail counts as flat."""
    return FLAT_SHARE * (windows.amax(-1, keepdim=True) - windows.amin(-1, keepdim=True)) + 1e-12


def _robust_trend(windows: Tensor) -> Tensor:
    """The line through the last sample whose slope is the median over pairs half a window apart."""
    length = windows.shape[-1]
    apart = length // 2
    slope = _median(windows[..., apart:] - windows[..., :-apart]) / apart
    return windows[..., -1:] + slope * torch.arange(1 - length, 1, device=windows.device)


def _median(values: Tensor) -> Tensor:
    """The median of the newest odd number of values. Of an even number torch takes the lower, which is biased."""
    odd = values[..., 1 - values.shape[-1] % 2 :]
    return odd.kthvalue(odd.shape[-1] // 2 + 1, keepdim=True).values
