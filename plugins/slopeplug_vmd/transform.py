"""VMD as a window transform, and as a Darts data transformer."""

from __future__ import annotations

from importlib.util import find_spec

import numpy as np
import torch
from torch import Tensor

from slopeplug.forecasting import TrailingTransformer, WindowTransform, fast_paths
from slopeplug_vmd.kernel import vmd


class VMD(WindowTransform):
    """Variational mode decomposition as a window transform, with a feature for each mode. See `vmd`.

    Parameters
    ----------
    modes
        How many modes.
    alpha
        The penalty on a mode's bandwidth: the larger, the narrower.
    tol
        The change in one iteration at which a window of unit variance has converged.
    """

    def __init__(self, modes: int = 5, alpha: float = 2000, tol: float = 1e-7) -> None:
        self.modes, self.alpha, self.tol = modes, alpha, tol
        self.features = tuple(f"mode{number}" for number in range(1, modes + 1))

    def __call__(self, windows: Tensor) -> Tensor:
        if fast_paths(windows.device.type) and find_spec("triton"):
            from slopeplug_vmd import gpu_kernel

            if gpu_kernel.fits(windows, self.modes):
                return gpu_kernel.vmd_on_device(windows, self.modes, self.alpha, self.tol)
        return torch.from_numpy(vmd(windows.numpy(force=True), self.modes, self.alpha, self.tol))


class ReferenceVMD(VMD):
    """vmdpy, given each window at unit variance, and at an even length so that it keeps the newest sample."""

    cached_windows = 50_000

    def __call__(self, windows: Tensor) -> Tensor:
        return torch.from_numpy(np.stack([self._one(window) for window in windows.double().numpy(force=True)]))

    def _one(self, window: np.ndarray) -> np.ndarray:
        import vmdpy

        if not np.ptp(window):
            return np.pad(window[None], ((0, self.modes - 1), (0, 0)))
        even = np.pad(window, (len(window) % 2, 0), mode="edge") / window.std()
        modes, _, _ = vmdpy.VMD(even, self.alpha, 0, self.modes, 0, 1, self.tol)
        return modes[:, -len(window) :] * window.std()


class CausalVMD(TrailingTransformer):
    """Adds each component's modes to a series: at time t, the last values of the window that ends at t.

    Parameters
    ----------
    window
        The rows in a window.
    modes
        How many modes.
    alpha
        The penalty on a mode's bandwidth: the larger, the narrower.
    tol
        The change in one iteration at which a window of unit variance has converged.

    Examples
    --------
    >>> from darts import TimeSeries
    >>> series = TimeSeries.from_values(np.sin(np.arange(60.0)), columns=["up"])
    >>> list(CausalVMD(window=24, modes=2).transform(series).components)
    ['up', 'up_mode1', 'up_mode2']
    """

    def __init__(self, window: int = 168, modes: int = 5, alpha: float = 2000, tol: float = 1e-7) -> None:
        super().__init__(VMD(modes, alpha, tol), window)
