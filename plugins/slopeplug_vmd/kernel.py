"""Variational mode decomposition (Dragomiretskiy and Zosso 2014) of many windows at once."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from slopeplug.errors import ModelError
from slopeplug.signal import compiled
from slopeplug.threads import in_slices

MOST_ITERATIONS = 498
"""Where vmdpy gives up too, so that windows which never settle still agree with it."""
CELLS_A_TASK = 2**14


def vmd(windows: ArrayLike, modes: int = 5, alpha: float = 2000, tol: float = 1e-7) -> np.ndarray:
    """Split each window (..., time) into band-limited modes (..., modes, time), in the window's own unit.

    Each mode's spectrum is updated in turn, and then its centre frequency:

        u_k(f) = (x(f) - sum of the other modes) / (1 + alpha (f - f_k)^2),   f_k = sum f u_k^2 / sum u_k^2

    The centres start evenly spread from zero, and there is no dual ascent (tau = 0), so the modes leave
    out what lies between their bands. A window stops when its own update falls under `tol`, measured as
    if it had unit variance. Float32 windows are worked in float32, and all others in float64.

    Parameters
    ----------
    windows
        Samples (..., time), without NaN.
    modes
        How many modes.
    alpha
        The penalty on a mode's bandwidth: the larger, the narrower.
    tol
        The change in one iteration at which a window of unit variance has converged.

    Returns
    -------
    ndarray
        The modes (..., modes, time), in the windows' unit.

    Examples
    --------
    >>> t = np.arange(200)
    >>> slow, fast = np.cos(0.1 * (t + 0.5)), 0.5 * np.cos(1.5 * (t + 0.5))
    >>> found = vmd(slow + fast, modes=2)
    >>> bool(np.abs(found - [slow, fast])[:, 40:-40].max() < 0.03)
    True
    """
    windows = np.asarray(windows)
    if windows.dtype != np.float32:
        windows = windows.astype(float, copy=False)
    if modes < 1 or not alpha > 0 or not windows.ndim or not windows.shape[-1]:
        raise ModelError("VMD needs at least one mode, a positive alpha and windows of at least one sample.")
    if not np.isfinite(windows).all():
        raise ModelError("VMD cannot take NaN or infinite samples. Fill each window's gaps, or use CausalVMD.")
    length = windows.shape[-1]
    flat = windows.reshape(-1, length)
    result = np.empty((len(flat), modes, length), windows.dtype)

    def decompose(rows: slice) -> None:
        # A mirrored window's spectrum is its DCT-II times a phase, and the updates are real filters.
        spectra = result[rows]
        _iterate(fft.dct(flat[rows]), spectra, alpha, tol)
        spectra[:] = fft.idct(spectra, overwrite_x=True)

    in_slices(decompose, len(flat), CELLS_A_TASK // length)
    return result.reshape(*windows.shape[:-1], modes, length)


@compiled(fastmath=True)
def _iterate(signals: np.ndarray, spectra: np.ndarray, alpha: float, tol: float) -> None:
    """Fill spectra (window, mode, frequency) from signals (window, frequency), which are used up."""
    real = signals.dtype.type
    count, modes, length = spectra.shape
    # Frequencies are multiplied by sqrt(alpha), which takes one product out of the inner loop.
    frequency = (np.arange(length) * (np.sqrt(alpha) / (2 * length))).astype(signals.dtype)
    centres = np.empty(modes, signals.dtype)
    for window in range(count):
        residual = signals[window]
        spectra[window] = 0
        deviation = np.sqrt(np.sum(residual[1:].astype(np.float64) ** 2) / 2) / length
        if deviation <= 4 * np.finfo(signals.dtype).eps * abs(residual[0]) / length:
            spectra[window, 0] = residual
            continue
        residual /= real(deviation)
        for k in range(modes):
            centres[k] = np.sqrt(alpha) * k / (2 * modes)
        for _ in range(MOST_ITERATIONS):
            change = real(0)
            for k in range(modes):
                centre = centres[k]
                power = moment = real(0)
                for j in range(length):
                    old = spectra[window, k, j]
                    wanted = residual[j] + old
                    offset = frequency[j] - centre
                    new = wanted / (real(1) + offset * offset)
                    spectra[window, k, j] = new
                    residual[j] = wanted - new
                    power += new * new
                    moment += frequency[j] * (new * new)
                    change += (new - old) * (new - old)
                if power > 0:
                    centres[k] = moment / power
            if change <= tol * 2 * length:
                break
        spectra[window] *= real(deviation)
