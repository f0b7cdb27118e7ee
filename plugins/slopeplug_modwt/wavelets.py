"""The maximal overlap discrete wavelet transform and its inverse, by the pyramid algorithm. Time is last."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
import pywt
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from slopeplug.errors import ModelError

MOST_LEVELS = 30


def modwt(signals: ArrayLike, wavelet: str = "haar", levels: int = 4) -> np.ndarray:
    """The maximal overlap discrete wavelet transform, which splits a signal by time scale.

    W[j, t] = sum_k h[j, k] X[(t - k) mod T] (equation 1), for any length T. The record is taken as periodic, so a
    coefficient near its start mixes in its end.

    Parameters
    ----------
    signals
        (..., time), with no gaps.
    wavelet : default "haar"
        Any orthogonal wavelet of PyWavelets.
    levels : default 4
        Levels of detail. The coarsest spans 2 ** levels steps.

    Returns
    -------
    (..., levels + 1, time), in the signals' unit: the details from the finest on, then the smooth.

    Examples
    --------
    >>> modwt([1, 3, 2, 5, 4, 8, 7, 9], levels=1)[0].round(6).tolist()
    [-4.0, 1.0, -0.5, 1.5, -0.5, 2.0, -0.5, 1.0]
    """
    return torch.stack(analyse(as_signals(signals), wavelet, levels), dim=-2).numpy()


def imodwt(coefficients: ArrayLike, wavelet: str = "haar") -> np.ndarray:
    """The inverse of `modwt`.

    Parameters
    ----------
    coefficients
        (..., levels + 1, time), as `modwt` returns them.
    wavelet : default "haar"
        The wavelet that made them.

    Returns
    -------
    The signals, (..., time).
    """
    bands = as_signals(coefficients)
    if bands.dim() < 2:
        raise ModelError("The coefficients must have the shape (..., levels + 1, time), as modwt returns.")
    return synthesise(bands.unbind(-2), wavelet).numpy()


def analyse(signals: Tensor, wavelet: str, levels: int) -> list[Tensor]:
    check_levels(levels)
    low, high = filters(wavelet)
    smooth, details = signals, []
    for level in range(levels):
        delayed = [smooth, *(smooth.roll(tap << level, -1) for tap in range(1, len(low)))]
        details.append(_weighted_sum(high, delayed))
        smooth = _weighted_sum(low, delayed)
    return [*details, smooth]


def synthesise(bands: Sequence[Tensor], wavelet: str) -> Tensor:
    *details, smooth = bands
    for level, detail in reversed(list(enumerate(details))):
        terms = [_weighted_sum(taps, (smooth, detail)) for taps in zip(*filters(wavelet), strict=True)]
        smooth = sum((term.roll(-tap << level, -1) for tap, term in enumerate(terms) if tap), terms[0])
    return smooth


@cache
def filters(wavelet: str) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The scaling and the wavelet filter: those of PyWavelets over the square root of two."""
    if wavelet not in pywt.wavelist(kind="discrete") or not pywt.Wavelet(wavelet).orthogonal:
        raise ModelError(f"'{wavelet}' is not an orthogonal wavelet of PyWavelets, such as haar, db4 or sym8.")
    low, high = (tuple(tap / math.sqrt(2) for tap in taps) for taps in pywt.Wavelet(wavelet).filter_bank[2:])
    return low, high


def check_levels(levels: int) -> None:
    if not isinstance(levels, int | np.integer) or not 1 <= levels <= MOST_LEVELS:
        raise ModelError(f"levels must be a whole number from 1 to {MOST_LEVELS}, not {levels!r}.")


def as_signals(values: ArrayLike) -> Tensor:
    signals = np.array(values, dtype=float)
    if not signals.ndim or not signals.shape[-1]:
        raise ModelError("A window needs at least one sample on its last axis, which is time.")
    if not np.isfinite(signals).all():
        raise ModelError("A window holds NaN or infinity. Fill its gaps, or use MODWTDenoiser, which does.")
    return torch.from_numpy(signals)


def _weighted_sum(weights: Sequence[float], terms: Sequence[Tensor]) -> Tensor:
    total = weights[0] * terms[0]
    for weight, term in zip(weights[1:], terms[1:], strict=True):
        total.add_(term, alpha=weight)
    return total
