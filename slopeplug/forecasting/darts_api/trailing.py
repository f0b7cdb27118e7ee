"""A window transform as a Darts data transformer that cannot see the future."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch
from darts import TimeSeries
from darts.dataprocessing.transformers import FittableDataTransformer, InvertibleDataTransformer

from slopeplug.errors import ModelError
from slopeplug.forecasting.neural.transforms import WindowTransform, apply_transform, create_transform
from slopeplug.signal import fill_gaps

CELLS_AT_ONCE = 2**20


class TrailingTransformer(FittableDataTransformer, InvertibleDataTransformer):
    """A Darts data transformer that applies a window transform without seeing the future.

    Its value at t is the last of the transform of the window that ends at t. The result holds the original
    components, then each one's features, named as in "north_mode1". Gaps are filled from earlier readings only, so
    NaN remains only before the first reading. Components outside a `component_mask` are untouched.

    It learns nothing, and its inverse only drops the features. It is fittable and invertible because Darts backtests
    fail on an unfittable pipeline, and skip every inverse in one that has a step without.

    Parameters
    ----------
    transform
        A registered name, or a `WindowTransform`.
    window
        The rows in a window. There are fewer at the start.
    replace
        Whether a transform of one feature takes the originals' place.
    **settings
        Of a named transform.
    """

    def __init__(
        self, transform: str | WindowTransform, window: int, *, replace: bool = False, **settings: Any
    ) -> None:
        self.window_transform = create_transform(transform, **settings)
        self.window = window
        self.replace = replace
        if window < 1:
            raise ModelError(f"The window must be at least one step long, not {window}.")
        if replace and len(self.window_transform.features) != 1:
            raise ModelError("Only a transform with one feature can replace the readings.")
        super().__init__(name=type(self).__name__, global_fit=True, mask_components=False)
        self.fit(TimeSeries.from_values(np.zeros(1)))

    @staticmethod
    def ts_fit(series: Any, params: Mapping[str, Any], *args: Any, **kwargs: Any) -> None:
        return None

    @staticmethod
    def ts_transform(series: TimeSeries, params: Mapping[str, Any], component_mask: Any = None) -> TimeSeries:
        transform, window = params["fixed"]["window_transform"], params["fixed"]["window"]
        chosen = np.ones(series.width, bool) if component_mask is None else np.asarray(component_mask)
        if chosen.dtype != bool or chosen.shape != (series.width,) or not chosen.any():
            raise ModelError(f"component_mask must be {series.width} booleans, one a component, and choose some.")
        readings = series.values().astype(float)
        held = pd.DataFrame(readings).ffill().to_numpy()
        features = _trailing(transform, readings[:, chosen], held[:, chosen], window)
        readings[:, chosen] = features[..., 0] if params["fixed"]["replace"] else held[:, chosen]
        if params["fixed"]["replace"]:
            return series.with_values(readings.astype(series.dtype))
        names = [f"{name}_{feature}" for name in series.components[chosen] for feature in transform.features]
        values = np.hstack([readings, features.reshape(len(series), -1)]).astype(series.dtype)
        return TimeSeries(series.time_index, values, components=[*series.components, *names])

    @staticmethod
    def ts_inverse_transform(series: TimeSeries, params: Mapping[str, Any], *args: Any, **kwargs: Any) -> TimeSeries:
        features = () if params["fixed"]["replace"] else params["fixed"]["window_transform"].features
        added = {f"{name}_{feature}" for name in series.components for feature in features}
        return series[[name for name in series.components if name not in added]]


def _trailing(transform: WindowTransform, readings: np.ndarray, held: np.ndarray, window: int) -> np.ndarray:
    """Features (time, column, feature) of readings (time, column)."""
    count, columns = readings.shape
    result = np.empty((count, columns, len(transform.features)))
    batch = max(1, CELLS_AT_ONCE // (window * columns))
    short = [np.array([end]) for end in range(min(window - 1, count))]
    full = [np.arange(start, min(start + batch, count)) for start in range(window - 1, count, batch)]
    for ends in short + full:
        rows = ends[:, None] + np.arange(-min(window - 1, ends[0]), 1)
        windows = readings[rows]
        windows[:, 0] = held[rows[:, 0]]
        filled = torch.from_numpy(fill_gaps(windows)).nan_to_num()
        result[ends] = apply_transform(transform, filled.movedim(1, -1))[..., -1].numpy()
    result[np.isnan(held)] = np.nan
    return result
