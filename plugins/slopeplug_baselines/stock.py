"""Any stock Darts model, given the same cleaned, normalised windows as our own networks."""

from __future__ import annotations

import copy
import inspect
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from darts import TimeSeries
from darts.models.forecasting.forecasting_model import ForecastingModel, GlobalForecastingModel
from darts.models.forecasting.torch_forecasting_model import TorchForecastingModel
from darts.utils.serialization import add_safe_globals
from darts.utils.ts_utils import series2seq

from slopeplug.errors import ModelError
from slopeplug.forecasting import (
    Examples,
    Recipe,
    Record,
    Scaling,
    State,
    WindowModel,
    Windows,
    record_of,
    trainer_settings,
)
from slopeplug.spelling import listed
from slopeplug_baselines.catalogue import build_stock, check_settings
from slopeplug_baselines.normalised import Normaliser

add_safe_globals([Normaliser, Scaling])
SAMPLES = 101
"""A probabilistic model's forecast is the median of this many draws."""


class Reach(NamedTuple):
    """The steps that a global model reads before the origin, forecasts at once, and skips between the two."""

    back: int
    ahead: int
    shift: int


class StockModel(WindowModel):
    """A wrapper that lets a stock Darts model take raw millimetres with gaps.

    A local model, such as ARIMA, is fitted on every window.

    Parameters
    ----------
    input_chunk_length, output_chunk_length
        The lookback and the horizon, in steps.
    model
        A class name in `darts.models`, or an instance. An instance keeps its own settings and is refitted.
    arguments, **settings
        Passed to the class; `arguments` is for the names that this constructor takes itself.
    context
        The steps that a model built by name reads in place of the lookback, or as many as the training record has.
    training_windows : default 20,000
        The most windows to fit on, spread evenly over the record.
    random_state
        The seed of a model built by name.
    known_covariates
        The covariates that are known over the horizon. They go to a global model that takes future covariates.
    """

    savable = False
    fills_horizon = True
    normaliser: Normaliser
    """Turns windows into the series that the stock model is given. It is set by fitting."""

    def __init__(
        self,
        input_chunk_length: int,
        output_chunk_length: int,
        model: str | ForecastingModel,
        *,
        arguments: Mapping[str, Any] | None = None,
        context: int | None = None,
        training_windows: int = 20_000,
        random_state: int | None = None,
        known_covariates: Sequence[str] = (),
        **settings: Any,
    ) -> None:
        super().__init__(input_chunk_length, output_chunk_length, random_state)
        self.model, self.settings = model, {**(arguments or {}), **settings}
        if isinstance(model, str):
            check_settings(model, self.settings)
        elif unused := [*self.settings, *["context"] * bool(context)]:
            raise ModelError(f"A Darts instance keeps its own settings, so it takes no {listed(unused)}. Build it so.")
        self.context, self.training_windows = context, training_windows
        self.known_covariates = [known_covariates] if isinstance(known_covariates, str) else list(known_covariates)
        self.stock: Any = None

    @property
    def window_length(self) -> int:
        return self.normaliser.lookback

    def fit(self, series: Any, past_covariates: Any = None, future_covariates: Any = None, verbose: Any = None) -> Self:
        """As in Darts. Static covariates that tell the series apart are refused, if the stock model would read them.

        A window does not say which series it is from. Those that all series share could teach a model nothing.
        """
        tables = [one.static_covariates for one in series2seq(series) if one.has_static_covariates]
        if any(not np.array_equal(table, tables[0]) and not table.equals(tables[0]) for table in tables):
            stock, _ = self._untrained([record_of(self, series2seq(series)[0])])
            if stock.supports_static_covariates and stock.considers_static_covariates:
                raise ModelError(
                    "The series differ in their static covariates, which a stock model is not given. Build it with "
                    "use_static_covariates=False, or fit one model to each series."
                )
        return super().fit(series, past_covariates, future_covariates, verbose)

    def fit_records(self, records: Sequence[Record], validation: Sequence[Record] = ()) -> None:
        super().fit_records(records)
        self.stock, recipe = self._untrained(records)
        if not self._is_local and self.stock.supports_past_covariates:
            self.variables, self._uses_past_covariates = list(records[0].variables), bool(records[0].variables)
        if self._is_local or not self.stock.supports_future_covariates:
            self.known_variables, self._uses_future_covariates = [], False
        records, validation = ([record.arranged(self) for record in span] for span in (records, validation))
        lookback = self.input_chunk_length if self._is_local else self._reach.back
        self.normaliser = Normaliser(lookback, Scaling.of(records), bool(self.variables), bool(self.stock.add_encoders))
        if not self._is_local:
            self._fit_stock(records, validation, recipe)

    def _fit_stock(self, records: Sequence[Record], validation: Sequence[Record], recipe: Recipe) -> None:
        """Fit a global model on a short series for each window."""
        lookback, chunk, shift = self._reach
        if shift:
            raise ModelError("A model with an output_chunk_shift skips the first leads, so it cannot be scored.")
        packed = "stride" in inspect.signature(self.stock.fit).parameters and not self.normaliser.dated
        # RNNModel learns from stretches of its own length, a step at a time.
        least = getattr(self.stock, "training_length", 0) + 1 if packed else self.stock.min_train_series_length
        ahead = max(chunk, least - lookback)
        spans = {"": Examples.of(records, lookback, ahead)}
        if isinstance(self.stock, TorchForecastingModel):
            given = Examples.of(validation, lookback, ahead) if validation else None
            spans[""], spans["val_"] = spans[""].split(given, recipe.holdout, ahead)
        arguments: dict[str, Any] = {
            prefix + name: series
            for prefix, examples in spans.items()
            for name, series in self.normaliser.examples(examples.at_most(self.training_windows), ahead, packed).items()
            if name != "sample_weight" or self.stock.supports_sample_weight
        }
        self.stock.fit(**arguments, **({"stride": lookback + ahead} if packed else {}))
        if isinstance(self.stock, TorchForecastingModel):
            self.training_steps = self.stock.trainer.global_step if self.stock.trainer else 0

    @property
    def trainable_parameters(self) -> int | None:
        if not isinstance(self.stock, TorchForecastingModel) or self.stock.model is None:
            return None
        return sum(one.numel() for one in self.stock.model.parameters() if one.requires_grad)

    def forecast_windows(self, windows: Windows) -> np.ndarray:
        """Forecasts in mm, (window, lead, column).

        A short output chunk is rolled forward here, so that each pass is normalised as in training.

        Darts' own rolling would also read the weather from after the origin. Here it is a gap.
        """
        forecasts = self._forecast_chunk(windows)
        while forecasts.shape[1] < self.output_chunk_length:
            forecasts = np.hstack([forecasts, self._forecast_chunk(self.normaliser.continued(windows, forecasts))])
        return forecasts[:, : self.output_chunk_length]

    def rescale(self, records: Sequence[Record]) -> None:
        scaling = Scaling.of([record.arranged(self) for record in records])
        self.normaliser = replace(self.normaliser, scaling=scaling)

    def export_state(self) -> State:
        raise ModelError("A stock Darts model cannot be saved without a pickle. Give its name to refit it each time.")

    def save(self, path: str | os.PathLike, clean: bool = False) -> None:
        """Pickle the model, as in Darts. The stock model goes in a file of its own, which torch weights need.

        Parameters
        ----------
        path
            The file. That of the stock model adds `.stock` to its name.
        clean
            Leave out the training series.
        """
        self.stock.save(f"{os.fspath(path)}.stock", clean=True)
        shell = copy.copy(self)
        shell.stock = None
        WindowModel.save(shell, path, clean)

    @staticmethod
    def load(path: str | os.PathLike, trusted: bool = False) -> StockModel:
        """Open what `save` wrote, onto the CPU.

        Parameters
        ----------
        path
            As it was given to `save`.
        trusted
            Allow any class in the pickle, which can then run code.
        """
        model, stock = WindowModel.load(path, trusted), f"{os.fspath(path)}.stock"
        if Path(f"{stock}.ckpt").exists():
            model.stock = TorchForecastingModel.load(stock, trainer_settings({}), trusted, map_location="cpu")
        else:
            model.stock = ForecastingModel.load(stock, trusted)
        return model

    @property
    def _is_local(self) -> bool:
        return not (isinstance(self.stock, GlobalForecastingModel) and getattr(self.stock, "is_global_ensemble", True))

    @property
    def _reach(self) -> Reach:
        first_target, last_target, first_past, _, first_future, _, shift, *_ = self.stock.extreme_lags
        return Reach(-min(lag or -1 for lag in (first_target, first_past, first_future)), last_target + 1, shift)

    def _untrained(self, records: Sequence[Record]) -> tuple[Any, Recipe]:
        if isinstance(self.model, str):
            lookback, horizon = self.input_chunk_length, self.output_chunk_length
            if self.context:
                lookback = max(1, min(self.context, max(len(record.times) for record in records) - horizon))
            options: Any = {"weather": bool(records[0].variables), "seed": self.random_state, "settings": self.settings}
            known = bool(records[0].known_variables)
            stock, recipe = build_stock(self.model, lookback, horizon, known=known, **options)
        else:
            stock, recipe = self.model.untrained_model(), Recipe()
        if isinstance(stock, TorchForecastingModel):
            stock.trainer_params = trainer_settings(stock.trainer_params)
        return stock, recipe

    def _forecast_chunk(self, windows: Windows) -> np.ndarray:
        steps = self.output_chunk_length if self._is_local else self._reach.ahead
        inputs = self.normaliser.inputs(windows, steps)
        if not self._is_local:
            samples = 1 if self.stock.likelihood is None else SAMPLES
            drawn = self.stock.predict(steps, **inputs.series, num_samples=samples, random_state=0)
            forecasts = np.median([forecast.all_values(copy=False) for forecast in drawn], axis=-1)
        else:
            forecasts = np.array([self._forecast_locally(series) for series in inputs.series["series"]])
        return inputs.last_mm + inputs.unit_mm * forecasts

    def _forecast_locally(self, series: TimeSeries) -> np.ndarray:
        parts = [series] if self.stock.supports_multivariate else [series[name] for name in series.components]
        fitted = [self.stock.untrained_model().fit(part) for part in parts]
        return np.hstack([model.predict(self.output_chunk_length).values() for model in fitted])
