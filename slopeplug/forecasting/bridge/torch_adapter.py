"""Darts' torch model, adapted to train a harnessed network on raw readings."""

from __future__ import annotations

import os
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from darts import TimeSeries
from darts.models.forecasting.torch_forecasting_model import MixedCovariatesTorchModel
from darts.utils.data import TorchTrainingSample
from darts.utils.likelihood_models.torch import QuantileRegression
from darts.utils.serialization import add_safe_globals
from darts.utils.serialization.torch import load_ckpt_safely
from darts.utils.timeseries_generation import _build_forecast_series_from_schema

from slopeplug.errors import ModelError
from slopeplug.forecasting.bridge.collecting import collect_forecasts
from slopeplug.forecasting.bridge.datasets import (
    ArrangedInference,
    ChosenWindows,
    in_fitted_order,
    past_inputs,
)
from slopeplug.forecasting.bridge.lightning import HarnessModule, Regime
from slopeplug.forecasting.bridge.staging import StagedBatches
from slopeplug.forecasting.columns import column_positions
from slopeplug.forecasting.device import fast_paths
from slopeplug.forecasting.harness import Harness
from slopeplug.forecasting.holdout import MOST_VALIDATION_WINDOWS, hold_out, thinned
from slopeplug.forecasting.network import CALENDAR_FEATURES, Layout
from slopeplug.forecasting.records import Record, paired
from slopeplug.forecasting.training import quieten_lightning, trainer_defaults

add_safe_globals([Layout, Regime])
Many = Sequence[TimeSeries]


class TorchAdapter(MixedCovariatesTorchModel):
    """Every override of a private Darts method that `NetworkModel` rests on."""

    joint = False
    savable = True
    trainer: Any

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        add_safe_globals([cls])

    def __init__(self, regime: Regime, holdout: float, **darts_settings: Any) -> None:
        super().__init__(**self._extract_torch_model_params(**darts_settings))
        self.pl_module_params = self._extract_pl_module_params(**darts_settings)
        if self.pl_module_params.get("use_reversible_instance_norm") or darts_settings.get("output_chunk_shift"):
            raise ModelError("These models level each window themselves: drop the instance norm or output shift.")
        if not isinstance(self.pl_module_params.get("likelihood"), QuantileRegression | None):
            raise ModelError("The only likelihood that these models take is QuantileRegression.")
        self.regime, self.holdout = regime, holdout
        self.layout: Layout | None = None
        self.given_weather = False
        self._learned: Harness | None = None

    @abstractmethod
    def _learn(self, series: Many, past_covariates: Many | None, future_covariates: Many | None) -> Harness:
        """A new harness, holding all that the training span says before any gradient step."""

    @abstractmethod
    def _harness(self, layout: Layout) -> Harness:
        """A new harness, to be filled with saved weights."""

    @property
    def fitted_layout(self) -> Layout:
        if self.layout is None:
            raise ModelError(f"This {type(self).__name__} has not been fitted. Call fit() first.")
        return self.layout

    def _setup_for_fit_from_dataset(self, *args: Any, **kwargs: Any) -> Any:
        if self.model is None:
            self.layout = None
        given, params = super()._setup_for_fit_from_dataset(*args, **kwargs)
        training, validation = params["train_dataset"], params["val_dataset"]
        if validation is None:
            kept, held = hold_out(training.origins, self.holdout, self.output_chunk_length)
            training, validation = training.where(kept), training.where(held)
        validation = validation.where(thinned(len(validation), MOST_VALIDATION_WINDOWS)) or None
        return given, {**params, "train_dataset": training, "val_dataset": validation}

    def _setup_for_train(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        params = super()._setup_for_train(*args, **kwargs)
        trainer, data = params["trainer"], params["datamodule"]
        if fast_paths(trainer.strategy.root_device.type) and trainer.world_size == 1:
            staged = StagedBatches(data.train_dataloader(), params["model"])
            data.train_dataloader = lambda: staged
        return params

    def _setup_for_predict(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Forecast on one device: spread over several, each process would return only its share of the origins."""
        if kwargs.get("trainer") is None:
            settings = self._trainer_settings()
            if not isinstance(settings["devices"], list) or len(settings["devices"]) > 1:
                settings |= {"devices": 1, "strategy": "auto", "num_nodes": 1}
            if kwargs.get("verbose"):
                settings["enable_progress_bar"] = True
            kwargs["trainer"] = self._init_trainer(settings)
        return super()._setup_for_predict(*args, **kwargs)

    def _predict(  # type: ignore[override]
        self,
        trainer: Any,
        model: Any,
        datamodule: Any,
        values_only: bool,
        predict_likelihood_parameters: bool,
        **_: Any,
    ) -> Any:
        """Darts asks for the bare values of the windows that it had built only to take their last points."""
        last_only = values_only and isinstance(datamodule.predict_dataset, ArrangedInference)
        forecasts = collect_forecasts(trainer, model, datamodule, slice(-1 if last_only else 0, None))
        if values_only:
            return forecasts
        names = self.likelihood.component_names if self.likelihood else None
        return [
            _build_forecast_series_from_schema(*forecast, predict_likelihood_parameters, names)
            for forecast in zip(*forecasts, strict=True)
        ]

    def _build_train_dataset(
        self,
        series: Many,
        past_covariates: Many | None,
        future_covariates: Many | None,
        sample_weight: Any,
        max_samples_per_ts: int | None,
        stride: int = 1,
    ) -> ChosenWindows:
        """Darts builds the training set first, so the validation set never has a say in what is learned."""
        needed = self.input_chunk_length + self.output_chunk_length
        if max(map(len, series)) < needed:
            raise ModelError(f"A lookback and a horizon take {needed} rows, and got {max(map(len, series))}.")
        if self.layout is None:
            self._learned = self._learn(series, past_covariates, future_covariates)
            self.layout, self.given_weather = self._learned.layout, past_covariates is not None
        layout = self.layout
        records = self._records(series, past_covariates)
        source = super()._build_train_dataset(
            [TimeSeries(record.times, record.readings_mm, copy=False) for record in records],
            [past_inputs(record, layout) for record in records],
            self._known(series, future_covariates),
            sample_weight,
            max_samples_per_ts,
            stride,
        )
        windows = ChosenWindows.with_readings(source, records, layout)
        if not len(windows):
            raise ModelError("No window has readings both before and after its origin, so there is nothing to fit.")
        return windows

    def _build_inference_dataset(
        self,
        n: int,
        series: Many,
        past_covariates: Many | None,
        future_covariates: Many | None,
        stride: int = 0,
        bounds: np.ndarray | None = None,
    ) -> ArrangedInference:
        layout = self.fitted_layout
        if n > layout.horizon and layout.weather:
            raise ModelError(
                f"Forecasting {n} steps with an output chunk of {layout.horizon} would read weather from after "
                f"the origin. Fit a model with output_chunk_length={n}."
            )
        orders = [column_positions(list(one.components), layout.columns, joint=self.joint) for one in series]
        if any(not np.array_equal(order, orders[0]) for order in orders):
            raise ModelError("Series forecast in one call must have the same components in the same order.")
        return ArrangedInference(
            orders[0],
            len(layout.columns),
            series=series,
            past_covariates=[past_inputs(one, layout, n) for one in self._records(series, past_covariates)],
            future_covariates=self._known(series, future_covariates),
            n=n,
            stride=stride,
            bounds=bounds,
            input_chunk_length=layout.lookback,
            output_chunk_length=layout.horizon,
            use_static_covariates=False,
        )

    def _records(self, series: Many, past_covariates: Many | None) -> list[Record]:
        records = Record.many(series, past_covariates, self.fitted_layout.weather)
        return [in_fitted_order(record, self.fitted_layout, joint=self.joint) for record in records]

    def _known(self, series: Many, future_covariates: Many | None) -> Many | None:
        names = list(self.fitted_layout.known)
        if not names:
            return None
        given = [known for _, known in paired(series, future_covariates)]
        if any(known is None or not set(names) <= set(known.components) for known in given):
            raise ModelError(f"The model needs these future covariates: {', '.join(names)}.")
        return [known[names] for known in given if known is not None]

    def _create_model(self, train_sample: TorchTrainingSample) -> HarnessModule:
        module = HarnessModule(**self.pl_module_params)
        module.harness = self._learned or self._harness(self.fitted_layout)
        module.regime = self.regime
        self._learned = None
        return module

    def _revive(self, layout: Layout, weights: dict[str, torch.Tensor]) -> None:
        """Become a fitted model without a trainer or a pickle."""
        self.layout, self.given_weather = layout, bool(layout.weather)
        columns, known = len(layout.columns), len(layout.known)
        self.train_sample = TorchTrainingSample(
            past_target=np.zeros((layout.lookback, columns)),
            past_covariates=np.zeros((layout.lookback, len(layout.weather) + CALENDAR_FEATURES + columns)),
            historic_future_covariates=np.zeros((layout.lookback, known)) if known else None,
            future_covariates=np.zeros((layout.horizon, known)) if known else None,
            future_target=np.zeros((layout.horizon, columns)),
        )
        self.model = self._init_model()
        self.model.harness.load_state_dict(weights)
        self._fit_called = True
        self._update_covariates_use()

    def _update_covariates_use(self) -> None:
        """The calendar travels as a past covariate, which the caller does not have to supply."""
        super()._update_covariates_use()
        self._uses_past_covariates = self.given_weather
        self._expect_past_covariates &= self.given_weather

    def _verify_dtypes(self, ds_output: Any) -> None:
        """Any mix of float types will do."""

    def _load_from_checkpoint(self, file_path: str, trusted: bool = False, **kwargs: Any) -> HarnessModule:
        saved = load_ckpt_safely(load_fn=torch.load, path=file_path, trusted=trusted, map_location="cpu")
        module = self._create_model(self.train_sample)
        module.on_load_checkpoint(saved)
        module.load_state_dict(saved["state_dict"])
        return module

    def _check_ckpt_parameters(self, tfm_save: TorchAdapter) -> None:
        """`load_weights` passes the saved model through here, the one place where its layout can be had."""
        super()._check_ckpt_parameters(tfm_save)
        self.layout, self.given_weather = tfm_save.layout, tfm_save.given_weather

    def _setup_trainer(self, trainer: Any, model: Any, verbose: bool | None = None, epochs: int = 0) -> Any:
        self.trainer_params = self._trainer_settings()
        return super()._setup_trainer(trainer, model, verbose, epochs)

    def _trainer_settings(self) -> dict[str, Any]:
        """The defaults are laid in at each use, because Darts forgets all settings in a clean save."""
        if not self.model_params.get("show_warnings"):
            quieten_lightning()
        settings = {**trainer_defaults(), **self.trainer_params}
        if settings["accelerator"] == "cuda" and not torch.cuda.is_available():
            settings |= {"accelerator": "cpu", "devices": 1}
        return settings

    def _init_model(self, trainer: Any = None) -> Any:
        """The network stays in float32 when the readings are float64."""
        self.trainer_params.setdefault("precision", "32-true")
        return super()._init_model(trainer)

    def save(self, path: str | os.PathLike | None = None, clean: bool = False) -> None:
        """As in Darts, and it keeps the weights of a model that was just loaded."""
        if self.trainer is None and self.model is not None:
            self.trainer = self._setup_trainer(None, self.model)
            self.trainer.strategy.connect(self.model)
        super().save(None if path is None else os.fspath(path), clean)

    @staticmethod
    def load(path: str | os.PathLike, *args: Any, **kwargs: Any) -> Any:
        return MixedCovariatesTorchModel.load(os.fspath(path), *args, **{"map_location": "cpu", **kwargs})

    def reset_model(self) -> None:
        """As in Darts, without making a log folder that nothing will use."""
        if self.save_checkpoints:
            super().reset_model()
        self.model = self.train_sample = None
