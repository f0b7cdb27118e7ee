"""The base class for models that work on arrays of windows, with no torch."""

from __future__ import annotations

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
from slopeplug.forecasting.columns import station_grid
from slopeplug.forecasting.contract import SlopeModel, State
from slopeplug.forecasting.darts_api.backtests import OutOfSample
from slopeplug.forecasting.darts_api.series import Member, check_covariates, members, training_records
from slopeplug.forecasting.records import Record
from slopeplug.notebook import Viewable, model_view

NAMES = ("columns", "variables", "known_variables")


class WindowModel(Viewable, OutOfSample, GlobalForecastingModel, SlopeModel):
    """A global Darts model that is written on arrays: `forecast_windows`, and `learn` if there is anything to learn.

    A forecast is handed only the rows up to its origin. To be saved without a pickle, a model keeps what it
    learns in `facts` (JSON values) and `arrays`.

    Parameters
    ----------
    input_chunk_length, output_chunk_length
        The lookback and the horizon, in rows.
    random_state
        The seed of any random draws.
    """

    saw_weather = True
    """Whether it was given past covariates to fit on."""
    _view = model_view

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        add_safe_globals([cls])

    def __init__(self, input_chunk_length: int, output_chunk_length: int, random_state: int | None = None) -> None:
        super().__init__(add_encoders=None)
        if min(input_chunk_length, output_chunk_length) < 1:
            raise ModelError("Chunk lengths must be at least 1.")
        self.input_chunk_length, self._horizon = input_chunk_length, output_chunk_length
        self.random_state = random_state
        self.facts: dict[str, Any] = {}
        self.arrays: dict[str, np.ndarray] = {}

    def learn(self, records: Sequence[Record]) -> None:
        """Fit on the training records. Set `self.variables` to the covariates that forecasts will need.

        Parameters
        ----------
        records
            The training records: one a station, or one network for a joint model.
        """

    def fit_records(self, records: Sequence[Record], validation: Sequence[Record] = ()) -> None:
        first = records[0]
        self.columns = list(station_grid(first.columns)[1] if self.joint else first.columns)
        self.variables, self.known_variables = first.variables, list(first.known_variables)
        arranged = [record.arranged(self) for record in records]
        self.variables, self.facts, self.arrays, self.saw_weather = [], {}, {}, bool(first.variables)
        self.learn(arranged)
        if (type(self).learn, type(self).fit_records) != (WindowModel.learn, WindowModel.fit_records):  # it learns
            self._note_training(records)
        self._now_fitted()

    def export_state(self) -> State:
        return State({**{names: list(getattr(self, names)) for names in NAMES}, "learned": self.facts}, self.arrays)

    def restore_state(self, state: State) -> None:
        self.columns, self.variables, self.known_variables = (state.facts.get(names, []) for names in NAMES)
        self.facts, self.arrays = state.facts["learned"], dict(state.arrays)
        self._now_fitted()

    def fit(self, series: Any, past_covariates: Any = None, future_covariates: Any = None, verbose: Any = None) -> Self:
        """As in Darts."""
        self.columns = ()
        self.fit_records(training_records(self, series, past_covariates, future_covariates))
        return super().fit(series, past_covariates if self.variables else None, future_covariates)

    def predict(
        self,
        n: int,
        series: Any = None,
        past_covariates: Any = None,
        future_covariates: Any = None,
        num_samples: int = 1,
        verbose: bool | None = None,
        predict_likelihood_parameters: bool = False,
        show_warnings: bool = True,
        random_state: int | None = None,
    ) -> Any:
        """As in Darts, up to the output chunk."""
        series = self.training_series if series is None else series
        asked = {"num_samples": num_samples, "predict_likelihood_parameters": predict_likelihood_parameters}
        found = self._members(n, series, past_covariates, future_covariates, **asked)
        forecasts = [self._as_series(member, [len(member.series) - 1], n)[0] for member in found]
        return forecasts[0] if isinstance(series, TimeSeries) else forecasts

    def _now_fitted(self) -> None:
        self.training_series = self.past_covariate_series = self.future_covariate_series = None
        self._fit_called, self._uses_past_covariates = True, bool(self.variables)
        self._uses_future_covariates = bool(self.known_variables)

    def _members(self, n: int, series: Any, past: Any, future: Any, **asked: Any) -> list[Member]:
        """The series of a request that Darts' own checks, and ours, let through."""
        if series is None:
            raise ModelError("Pass the series to forecast: the model is not fitted, or was fitted on several.")
        if not 1 <= n <= self._horizon:
            raise ModelError(f"The model forecasts 1 to {self._horizon} steps. Fit one with output_chunk_length={n}.")
        past = self.past_covariate_series if past is None else past
        future = self.future_covariate_series if future is None else future
        super().predict(n, series, past, future, **asked)
        check_covariates(self, past, future)
        return members(self, series, past, future)

    def _values(self, member: Member, rows: Any) -> np.ndarray:
        record = member.record
        if self.find_failures:
            record = replace(record, failures=member.failures(self.find_failures, rows))
        forecasts_mm = self.forecast_origins(record, member.origins(self, rows))
        return forecasts_mm[..., member.columns].astype(member.series.dtype, copy=False)

    def _as_series(self, member: Member, rows: Any, n: int) -> list[TimeSeries]:
        series = member.series
        times = generate_index(series.start_time(), length=len(series) + n, freq=series.freq, name=series.time_dim)
        return [
            series.with_times_and_values(times[row + 1 : row + 1 + n], forecast[:n])
            for row, forecast in zip(rows, self._values(member, rows), strict=True)
        ]

    def _check_optimizable_historical_forecasts(self, retrain: Any) -> bool:
        return not callable(retrain) and not retrain

    def _optimized_historical_forecasts(
        self, series: Sequence[TimeSeries], past_covariates: Any = None, future_covariates: Any = None, **asked: Any
    ) -> list[Any]:
        n, stride = asked["forecast_horizon"], asked["stride"]
        request = {key: asked[key] for key in ("num_samples", "predict_likelihood_parameters")}
        span = {key: asked[key] for key in ("start", "start_format", "stride", "overlap_end", "show_warnings")}
        results: list[Any] = []
        for member in self._members(n, series, past_covariates, future_covariates, **request | asked["predict_kwargs"]):
            one, given = member.series, (None if part is None else [part] for part in member[:3])
            bounds, _ = _create_dataset_bounds(self, *given, forecast_horizon=n, **span)
            rows = np.arange(bounds[0, 0] - 1, bounds[0, 1], stride)
            if asked["last_points_only"]:
                ends = generate_index(one.time_index[rows[0]] + n * one.freq, length=len(rows), freq=one.freq * stride)
                results.append(one.with_times_and_values(ends, self._values(member, rows)[:, n - 1]))
            else:
                results.append(self._as_series(member, rows, n))
        return results

    supports_multivariate = supports_past_covariates = True
    supports_sample_weight = False
    min_train_samples = 1

    @property
    def supports_future_covariates(self) -> bool:
        return bool(self.known_covariates)

    @property
    def output_chunk_length(self) -> int:  # type: ignore[override]
        return self._horizon

    @property
    def extreme_lags(self) -> tuple[int | None, ...]:
        first, last = -self.input_chunk_length, self._horizon - 1
        return first, last, first, -1, *((first, last) if self.known_covariates else (None, None)), 0

    @property
    def _target_window_lengths(self) -> tuple[int, int]:
        return self.input_chunk_length, self._horizon

    @property
    def _model_encoder_settings(self) -> tuple[int, int, bool, bool, None, None]:
        return self.input_chunk_length, self._horizon, False, False, None, None
