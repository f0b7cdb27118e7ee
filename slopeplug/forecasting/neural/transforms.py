"""Window transforms: features of an input window that depend on nothing outside it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import lru_cache
from typing import Any

import joblib
import numpy as np
import torch
from darts.utils.serialization import add_safe_globals
from torch import Tensor

from slopeplug.errors import PluginError
from slopeplug.plugin import Registry


class WindowTransform(ABC):
    """Features of a window. Networks call it on each batch, and `TrailingTransformer` offers it to Darts."""

    features: tuple[str, ...]
    """A name for each output."""
    cached_windows: int = 0
    """A slow transform may have this many windows' results kept."""

    def __init_subclass__(cls) -> None:
        add_safe_globals([cls])  # so that Darts loads a model that holds one

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and joblib.hash(vars(other)) == joblib.hash(vars(self))

    def __hash__(self) -> int:
        return hash(type(self))

    @abstractmethod
    def __call__(self, windows: Tensor) -> Tensor:
        """Map (window, time), of any length and with no NaN, to (window, feature, time).

        A window's result must not depend on the others: in a backtest, they are its future.
        """


def create_transform(transform: str | WindowTransform, /, **settings: Any) -> WindowTransform:
    """A window transform, with its cache if it asks for one.

    Parameters
    ----------
    transform
        A registered name, or a ready transform.
    **settings
        Of a named transform.

    Returns
    -------
    WindowTransform
        The transform.
    """
    built = transform
    if isinstance(built, str):
        built = Registry.installed().find("transform", built).create(**settings)
    elif settings:
        raise PluginError(f"A ready-made transform takes no settings, and got {', '.join(settings)}.")
    if not isinstance(built, WindowTransform):
        raise PluginError(f"The transform '{transform}' is not a slopeplug.forecasting.WindowTransform.")
    return _Cached(built) if built.cached_windows else built


def apply_transform(transform: WindowTransform, windows: Tensor) -> Tensor:
    """A window transform's features of windows with any leading axes.

    Parameters
    ----------
    transform
        The transform.
    windows
        A tensor (..., time), without NaN.

    Returns
    -------
    Tensor
        (..., feature, time), on the windows' device and in their precision.
    """
    flat = windows.reshape(-1, windows.shape[-1])
    result = torch.as_tensor(transform(flat)).to(flat)
    expected = (len(flat), len(transform.features), flat.shape[1])
    if result.shape != expected:
        raise PluginError(
            f"{type(transform).__name__} returned the shape {tuple(result.shape)}, "
            f"where (window, feature, time) is {expected}."
        )
    return result.reshape(*windows.shape[:-1], *expected[1:])


class _Cached(WindowTransform):
    """Keyed by the window's content, since backtests cut the same readings at different positions."""

    def __init__(self, transform: WindowTransform) -> None:
        self.features = transform.features

        @lru_cache(maxsize=transform.cached_windows)
        def one(content: bytes) -> Tensor:
            return apply_transform(transform, torch.tensor(np.frombuffer(content))).float()

        self._one = one

    def __call__(self, windows: Tensor) -> Tensor:
        return torch.stack([self._one(window.tobytes()) for window in windows.double().numpy(force=True)])
