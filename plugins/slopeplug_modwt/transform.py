"""MODWT denoising as a window transform, and as a Darts data transformer."""

from __future__ import annotations

from torch import Tensor

from slopeplug.forecasting import TrailingTransformer, WindowTransform
from slopeplug_modwt.denoising import denoise_as_printed, denoise_windows
from slopeplug_modwt.wavelets import check_levels, filters


class MODWT(WindowTransform):
    """Denoises a window by weighting each level of its wavelet details by its kurtosis (equations 1 to 3).

    Parameters
    ----------
    wavelet : default "haar"
        Any orthogonal wavelet of PyWavelets.
    levels : default 4
        Levels of detail. The coarsest spans 2 ** levels steps.
    printed : default False
        Follow the paper to the letter: the window wraps round, and large coefficients are shrunk like the rest.
    """

    features = ("denoised",)

    def __init__(self, wavelet: str = "haar", levels: int = 4, printed: bool = False) -> None:
        filters(wavelet)
        check_levels(levels)
        self.wavelet, self.levels, self.printed = wavelet, levels, printed

    def __call__(self, windows: Tensor) -> Tensor:
        return (denoise_as_printed if self.printed else denoise_windows)(windows, self.wavelet, self.levels)[:, None]


class MODWTDenoiser(TrailingTransformer):
    """Replaces the value at each time t with the last denoised sample of the window that ends at t.

    Parameters
    ----------
    window : default 96
        Steps in each window.
    wavelet, levels
        As in `MODWT`.

    Examples
    --------
    >>> import numpy as np
    >>> from darts import TimeSeries
    >>> noise = TimeSeries.from_values(np.random.default_rng(0).normal(size=500))
    >>> round(float(MODWTDenoiser(window=96).transform(noise).values().std()), 1)
    0.5
    """

    def __init__(self, window: int = 96, wavelet: str = "haar", levels: int = 4) -> None:
        super().__init__(MODWT(wavelet, levels), window, replace=True)
