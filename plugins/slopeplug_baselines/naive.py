"""Forecasts that learn nothing, from raw readings. Every other model has to beat them."""

from __future__ import annotations

import numpy as np

from slopeplug.errors import ModelError
from slopeplug.forecasting import WindowModel, Windows


class PersistenceModel(WindowModel):
    """Forecasts no change: the last reading stands at every lead.

    Parameters
    ----------
    input_chunk_length, output_chunk_length
        The lookback and the horizon, in steps.
    random_state
        Has no effect. Every model takes it.
    """

    @property
    def window_length(self) -> int:
        return 1

    def forecast_windows(self, windows: Windows) -> np.ndarray:
        return windows.held_mm.repeat(self.output_chunk_length, axis=1)


class DriftModel(WindowModel):
    """Forecasts a steady speed: the line through the first and last values of the forward-filled lookback.

    Parameters
    ----------
    input_chunk_length, output_chunk_length
        The lookback and the horizon, in steps.
    random_state
        Has no effect. Every model takes it.

    Examples
    --------
    >>> from darts import TimeSeries
    >>> series = TimeSeries.from_values(np.array([0.0, 9.0, np.nan, 6.0]))
    >>> DriftModel(4, 2).fit(series).predict(2).values().ravel()
    array([ 8., 10.])
    """

    def forecast_windows(self, windows: Windows) -> np.ndarray:
        held = windows.held_mm
        first_row = np.isfinite(held).argmax(axis=1, keepdims=True)
        rise_mm = held[:, -1:] - np.take_along_axis(held, first_row, axis=1)
        mm_per_step = rise_mm / np.maximum(held.shape[1] - 1 - first_row, 1)
        return held[:, -1:] + mm_per_step * np.arange(1, self.output_chunk_length + 1)[:, None]


class MedianModel(WindowModel):
    """Forecasts the median of the latest readings at every lead, or the last reading if they are all missing.

    Parameters
    ----------
    input_chunk_length, output_chunk_length
        The lookback and the horizon, in steps.
    span : default 10
        The steps that the median is taken over, up to the lookback.
    random_state
        Has no effect. Every model takes it.
    """

    def __init__(
        self,
        input_chunk_length: int,
        output_chunk_length: int,
        span: int = 10,
        random_state: int | None = None,
    ) -> None:
        super().__init__(input_chunk_length, output_chunk_length, random_state)
        if span < 1:
            raise ModelError(f"The median's span must be at least one step, not {span}.")
        self.span = span

    @property
    def window_length(self) -> int:
        return min(self.span, self.input_chunk_length)

    def forecast_windows(self, windows: Windows) -> np.ndarray:
        unread = np.isnan(windows.readings_mm).all(axis=1, keepdims=True)
        medians = np.nanmedian(np.where(unread, 0, windows.readings_mm), axis=1, keepdims=True)
        return np.where(unread, windows.held_mm[:, -1:], medians).repeat(self.output_chunk_length, axis=1)
