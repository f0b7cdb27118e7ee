"""Any stock Darts model, given the same cleaned, levelled windows as our own networks."""

from __future__ import annotations

import copy
import inspect
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from darts import TimeSeries
from darts.models.forecasting.forecasting_model import ForecastingModel, GlobalForecastingModel
from darts.models.forecasting.torch_forecasting_model import TorchForecastingModel
from darts.utils.serialization import add_safe_globals

from slopeplug.errors import ModelError
from slopeplug.forecasting import (
    HOLDOUT,
    MOST_VALIDATION_WINDOWS,
    Record,
    Scaling,
    State,
    WindowModel,
    Windows,
    hold_out,
    quieten_lightning,
    trainer_defaults,
)
from slopeplug_baselines.catalogue import build_stock, check_settings
from slopeplug_baselines.levelled import Leveller, Origins

add_safe_globals([Leveller, Scaling])
SAMPLES = 101
"""A probabilistic model's forecast is the median of this many draws."""


class StockModel(WindowModel):
    """Makes a stock model take raw millimetres with gaps. A local one, such as ARIMA, is fitted on every window.

    Parameters
    ----------
    model
        A class name in `darts.models`, or an instance. An instance keeps its own settings and is refitted.
    arguments, **settings
        Passed to the class; `arguments` is for the names that this constructor takes itself.
    training_windows
        The most windows to fit on, spread evenly over the record.
    """

    savable = False
    leveller: Leveller

    def __init__(
        self,
        input_chunk_length: int,
        output_chunk_length: int,
        model: str | ForecastingModel,
        *,
        arguments: Mapping[str, Any] | None = None,
        training_windows: int = 20_000,
        random_state: int | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(input_chunk_length, output_chunk_length, random_state)
        self.model, self.settings = model, {**(arguments or {}), **settings}
        if isinstance(model, str):
            check_settings(model, self.settings)
        self.training_windows = training_windows
        self.stock: Any = None
        self._validation: list[Record] = []

    @property
    def window_length(self) -> int:
        return self.leveller.lookback

    def fit(
        self,
        series: Any,
        past_covariates: Any = None,
        future_covariates: Any = None,
        verbose: Any = None,
        val_series: Any = None,
        val_past_covariates: Any = None,
    ) -> Self:
        self._validation = [] if val_series is None else Record.many(val_series, val_past_covariates)
        return super().fit(series, past_covariates, future_covariates, verbose)

    def learn(self, records: Sequence[Record]) -> None:
        variables, times = list(records[0].variables), records[0].times
        self.stock = self._untrained(weather=bool(variables))
        step = (getattr(times, "freq", None) or times.step) if self.stock.add_encoders else None
        if self._is_local:
            self.leveller = Leveller(self.input_chunk_length, Scaling.of(records), False, step)
            return
        lags = self.stock.extreme_lags
        lookback, chunk = -min(lag or -1 for lag in lags[:5:2]), lags[1] + 1
        if lags[6]:
            raise ModelError("A model with an output_chunk_shift skips the first leads, so it cannot be scored.")
        self.variables = variables if self.stock.supports_past_covariates else []
        self.leveller = Leveller(lookback, Scaling.of(records), bool(self.variables), step)
        packed = "stride" in inspect.signature(self.stock.fit).parameters and not step
        # RNNModel learns from stretches of its own length, a step at a time.
        least = getattr(self.stock, "training_length", 0) + 1 if packed else self.stock.min_train_series_length
        self._fit_stock(records, lookback, max(chunk, least - lookback), packed)

    def forecast_windows(self, windows: Windows) -> np.ndarray:
        """A short output chunk is rolled forward here, so that each pass is levelled as in training.

        Darts' own rolling would also read the weather from after the origin. Here it is a gap.
        """
        forecasts = self._forecast_chunk(windows)
        while forecasts.shape[1] < self.output_chunk_length:
            forecasts = np.hstack([forecasts, self._forecast_chunk(self.leveller.continued(windows, forecasts))])
        return forecasts[:, : self.output_chunk_length]

    def recalibrate(self, series: Any, past_covariates: Any = None) -> None:
        scaling = Scaling.of(Record.many(series, past_covariates, self.variables))
        self.leveller = replace(self.leveller, scaling=scaling)

    def export_state(self) -> State:
        raise ModelError("A stock Darts model cannot be saved without a pickle. Give its name to refit it each time.")

    def save(self, path: str | os.PathLike, clean: bool = False) -> None:
        """As in Darts. The stock model goes in a file of its own, since torch weights do not pickle with it."""
        self.stock.save(f"{os.fspath(path)}.stock", clean=True)
        shell = copy.copy(self)
        shell.stock = None
        WindowModel.save(shell, path, clean)

    @staticmethod
    def load(path: str | os.PathLike, trusted: bool = False) -> StockModel:
        model, stock = WindowModel.load(path, trusted), f"{os.fspath(path)}.stock"
        if Path(f"{stock}.ckpt").exists():
            model.stock = TorchForecastingModel.load(stock, trainer_defaults(), trusted, map_location="cpu")
        else:
            model.stock = ForecastingModel.load(stock, trusted)
        return model

    @property
    def _is_local(self) -> bool:
        return not (isinstance(self.stock, GlobalForecastingModel) and getattr(self.stock, "is_global_ensemble", True))

    def _untrained(self, *, weather: bool) -> Any:
        if isinstance(self.model, str):
            lengths = (self.input_chunk_length, self.output_chunk_length)
            stock = build_stock(self.model, *lengths, weather=weather, seed=self.random_state, settings=self.settings)
        else:
            stock = self.model.untrained_model()
        if isinstance(stock, TorchForecastingModel):
            quieten_lightning()
            stock.trainer_params = {**trainer_defaults(), **stock.trainer_params}
        return stock

    def _fit_stock(self, records: Sequence[Record], lookback: int, ahead: int, packed: bool) -> None:
        stops_early = isinstance(self.stock, TorchForecastingModel)
        training = Origins.of(records, lookback, ahead)
        validation = Origins.of(self._validation if stops_early else [], lookback, ahead)
        self._validation = []
        if not len(training.rows):
            raise ModelError(f"No stretch of {lookback + ahead} rows has enough readings to fit on.")
        if stops_early and not len(validation.rows):
            training, validation = (training.where(mask) for mask in hold_out(training.rows, HOLDOUT, ahead))
        arguments: dict[str, Any] = self.leveller.examples(training.at_most(self.training_windows), ahead, packed)
        few = validation.at_most(min(MOST_VALIDATION_WINDOWS, self.training_windows))
        arguments |= {f"val_{name}": series for name, series in self.leveller.examples(few, ahead, packed).items()}
        if not self.stock.supports_sample_weight:
            del arguments["sample_weight"]
        self.stock.fit(**arguments, **({"stride": lookback + ahead} if packed else {}))

    def _forecast_chunk(self, windows: Windows) -> np.ndarray:
        inputs = self.leveller.inputs(windows)
        if not self._is_local:
            steps, samples = self.stock.extreme_lags[1] + 1, 1 if self.stock.likelihood is None else SAMPLES
            drawn = self.stock.predict(steps, **inputs.series, num_samples=samples, random_state=0)
            forecasts = np.median([forecast.all_values(copy=False) for forecast in drawn], axis=-1)
        else:
            forecasts = np.array([self._forecast_locally(series) for series in inputs.series["series"]])
        return inputs.level_mm + inputs.unit_mm * forecasts

    def _forecast_locally(self, series: TimeSeries) -> np.ndarray:
        parts = [series] if self.stock.supports_multivariate else [series[name] for name in series.components]
        fitted = [self.stock.untrained_model().fit(part) for part in parts]
        return np.hstack([model.predict(self.output_chunk_length).values() for model in fitted])
