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
from slopeplug.forecasting.levelling import fill_gaps
from slopeplug.forecasting.transforms import WindowTransform, apply_transform, create_transform

CELLS_AT_ONCE = 2**20


class TrailingTransformer(FittableDataTransformer, InvertibleDataTransformer):
    """The value at t is the last of the transform of the `window` rows that end at t (fewer at the start).

    The result holds the original components, then each one's features, named "north_mode1". With
    `replace`, a one-feature transform takes the originals' place instead. Gaps are filled from earlier
    readings only, so NaN remains only before the first reading.

    It learns nothing, and its inverse only drops the features. It is fittable and invertible because Darts
    backtests fail on an unfittable pipeline, and skip every inverse in one that has a step without.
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
    def ts_transform(series: TimeSeries, params: Mapping[str, Any], **kwargs: Any) -> TimeSeries:
        transform, window = params["fixed"]["window_transform"], params["fixed"]["window"]
        readings = series.values().astype(float)
        held = pd.DataFrame(readings).ffill().to_numpy()
        features = _trailing(transform, readings, held, window)
        if params["fixed"]["replace"]:
            return series.with_values(features[..., 0].astype(series.dtype))
        names = [f"{component}_{feature}" for component in series.components for feature in transform.features]
        values = np.hstack([held, features.reshape(len(series), -1)]).astype(series.dtype)
        return TimeSeries(series.time_index, values, components=[*series.components, *names])

    @staticmethod
    def ts_inverse_transform(series: TimeSeries, params: Mapping[str, Any], *args: Any, **kwargs: Any) -> TimeSeries:
        if params["fixed"]["replace"]:
            return series
        originals = series.n_components // (1 + len(params["fixed"]["window_transform"].features))
        return series[list(series.components[:originals])]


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
        filled = fill_gaps(torch.from_numpy(windows)).nan_to_num()
        result[ends] = apply_transform(transform, filled.movedim(1, -1))[..., -1].numpy()
    result[np.isnan(held)] = np.nan
    return result
