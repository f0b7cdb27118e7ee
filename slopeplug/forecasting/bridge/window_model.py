"""The base class for models that work on arrays of windows, with no torch."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from darts import TimeSeries
from darts.models.forecasting.forecasting_model import GlobalForecastingModel
from darts.utils.historical_forecasts.optimized_historical_forecasts_torch import _create_dataset_bounds
from darts.utils.serialization import add_safe_globals
from darts.utils.utils import generate_index

from slopeplug.errors import ModelError
from slopeplug.forecasting.columns import arranged, column_positions
from slopeplug.forecasting.contract import State
from slopeplug.forecasting.records import Record, Windows, paired

CELLS_AT_ONCE = 2**20


class WindowModel(GlobalForecastingModel):
    """Write `forecast_windows`, and `learn` if there is anything to learn, and get a global Darts model.

    A forecast is handed only the rows up to its origin. To be saved without a pickle, a model keeps what it
    learns in `facts` (JSON values) and `arrays`.
    """

    joint = False
    savable = True

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        add_safe_globals([cls])

    def __init__(self, input_chunk_length: int, output_chunk_length: int, random_state: int | None = None) -> None:
        super().__init__(add_encoders=None)
        if min(input_chunk_length, output_chunk_length) < 1:
            raise ModelError("Chunk lengths must be at least 1.")
        self.input_chunk_length, self._horizon = input_chunk_length, output_chunk_length
        self.random_state = random_state
        self.columns: list[str] = []
        self.variables: list[str] = []
        self.facts: dict[str, Any] = {}
        self.arrays: dict[str, np.ndarray] = {}

    def learn(self, records: Sequence[Record]) -> None:
        """Fit on the training records. Set `self.variables` to the covariates that forecasts will need."""

    @abstractmethod
    def forecast_windows(self, windows: Windows) -> np.ndarray:
        """Forecasts in mm, (origin, lead, column). Each must depend on its own window alone."""

    @property
    def window_length(self) -> int:
        """The rows in a window. It may exceed the lookback: rows before the record's start are NaN."""
        return self.input_chunk_length

    def fit(self, series: Any, past_covariates: Any = None, future_covariates: Any = None, verbose: Any = None) -> Self:
        if future_covariates is not None:
            raise ModelError(f"{type(self).__name__} takes no future covariates.")
        records = Record.many(series, past_covariates)
        self.columns, self.variables, self.facts, self.arrays = list(records[0].columns), [], {}, {}
        self.learn([self._in_fitted_order(record)[0] for record in records])
        self.training_series = self.past_covariate_series = None
        self._uses_past_covariates = False
        return super().fit(series, past_covariates if self.variables else None)

    def forecast_origins(
        self, series: TimeSeries, origins: np.ndarray, past_covariates: TimeSeries | None = None
    ) -> np.ndarray:
        """Forecasts in mm, (origin, lead, column), each from the rows of `series` up to and with its origin."""
        if not self._fit_called:
            raise ModelError(f"This {type(self).__name__} has not been fitted. Call fit() first.")
        covariates = self.past_covariate_series if past_covariates is None else past_covariates
        record, positions = self._in_fitted_order(Record.of(series, covariates, self.variables))
        size = max(1, CELLS_AT_ONCE // (self.window_length * (len(self.columns) + len(self.variables))))
        forecasts = np.empty((len(origins), self._horizon, len(positions)))
        for first in range(0, len(origins), size):
            batch = origins[first : first + size]
            found = self.forecast_windows(record.windows(batch, self.window_length))
            if found.shape != (expected := (len(batch), self._horizon, len(self.columns))):
                raise ModelError(
                    f"{type(self).__name__} returned the shape {found.shape}, "
                    f"where (origin, lead, column) is {expected}."
                )
            forecasts[first : first + size] = found[..., positions]
        return forecasts

    def predict(
        self,
        n: int,
        series: Any = None,
        past_covariates: Any = None,
        future_covariates: Any = None,
        num_samples: int = 1,
        **kwargs: Any,
    ) -> Any:
        series = self.training_series if series is None else series
        if series is None:
            raise ModelError("Pass the series to forecast: the model is not fitted, or was fitted on several.")
        self._check_request(n, num_samples, future_covariates)
        forecasts = [
            self._as_series(one, np.array([len(one) - 1]), covariates, n)[0]
            for one, covariates in paired(series, past_covariates)
        ]
        return forecasts[0] if isinstance(series, TimeSeries) else forecasts

    def recalibrate(self, series: Any, past_covariates: Any = None) -> None:
        """Take scales from another site's readings. A model that keeps none has nothing to do."""

    def export_state(self) -> State:
        return State({"columns": self.columns, "variables": self.variables, "learned": self.facts}, self.arrays)

    def restore_state(self, state: State) -> None:
        self.columns, self.variables = state.facts["columns"], state.facts["variables"]
        self.facts, self.arrays = state.facts["learned"], dict(state.arrays)
        self._fit_called, self._uses_past_covariates = True, bool(self.variables)

    def _in_fitted_order(self, record: Record) -> tuple[Record, np.ndarray]:
        positions = column_positions(record.columns, self.columns, joint=self.joint)
        readings_mm = arranged(record.readings_mm, positions, len(self.columns))
        return replace(record, columns=tuple(self.columns), readings_mm=readings_mm), positions

    def _check_request(self, n: int, num_samples: int, future_covariates: Any) -> None:
        if not 1 <= n <= self._horizon:
            raise ModelError(f"The model forecasts 1 to {self._horizon} steps. Fit one with output_chunk_length={n}.")
        if num_samples != 1 or future_covariates is not None:
            raise ModelError(f"{type(self).__name__} draws no samples and takes no future covariates.")

    def _as_series(
        self, series: TimeSeries, origins: np.ndarray, covariates: TimeSeries | None, n: int
    ) -> list[TimeSeries]:
        forecasts = self.forecast_origins(series, origins, covariates)[:, :n].astype(series.dtype, copy=False)
        times = generate_index(series.start_time(), length=len(series) + n, freq=series.freq, name=series.time_dim)
        return [
            series.with_times_and_values(times[origin + 1 : origin + 1 + n], forecast)
            for origin, forecast in zip(origins, forecasts, strict=True)
        ]

    def _check_optimizable_historical_forecasts(self, retrain: Any) -> bool:
        return not callable(retrain) and not retrain

    def _optimized_historical_forecasts(
        self,
        series: Sequence[TimeSeries],
        past_covariates: Any = None,
        future_covariates: Any = None,
        **asked: Any,
    ) -> list[Any]:
        n, stride = asked["forecast_horizon"], asked["stride"]
        self._check_request(n, asked["num_samples"], future_covariates)
        span = ("start", "start_format", "forecast_horizon", "stride", "overlap_end", "show_warnings")
        results: list[Any] = []
        for one, covariates in paired(series, past_covariates):
            bounds, _ = _create_dataset_bounds(self, [one], covariates and [covariates], **{k: asked[k] for k in span})
            origins = np.arange(bounds[0, 0] - 1, bounds[0, 1], stride)
            if asked["last_points_only"]:
                first = one.time_index[origins[0]] + n * one.freq
                ends = generate_index(first, length=len(origins), freq=one.freq * stride)
                last = self.forecast_origins(one, origins, covariates)[:, n - 1].astype(one.dtype)
                results.append(one.with_times_and_values(ends, last))
            else:
                results.append(self._as_series(one, origins, covariates, n))
        return results

    @property
    def output_chunk_length(self) -> int:
        return self._horizon

    @property
    def supports_multivariate(self) -> bool:
        return True

    @property
    def supports_past_covariates(self) -> bool:
        return True

    @property
    def supports_sample_weight(self) -> bool:
        return False

    @property
    def min_train_samples(self) -> int:
        return 1

    @property
    def extreme_lags(self) -> tuple[int, int, int, int, None, None, int]:
        return -self.input_chunk_length, self._horizon - 1, -self.input_chunk_length, -1, None, None, 0

    @property
    def _target_window_lengths(self) -> tuple[int, int]:
        return self.input_chunk_length, self._horizon

    @property
    def _model_encoder_settings(self) -> tuple[int, int, bool, bool, None, None]:
        return self.input_chunk_length, self._horizon, False, False, None, None
