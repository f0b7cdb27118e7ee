"""Darts' torch model, adapted to a harnessed network: every override of its methods is here."""

from __future__ import annotations

import contextlib
import os
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
import torch
from darts.models.forecasting.torch_forecasting_model import MixedCovariatesTorchModel
from darts.utils.data import TorchTrainingSample
from darts.utils.data.utils import _process_sample_weight
from darts.utils.serialization import add_safe_globals
from darts.utils.serialization.torch import load_ckpt_safely

from slopeplug.errors import ModelError, PluginError
from slopeplug.forecasting.contract import SlopeModel
from slopeplug.forecasting.darts_api.backtests import OutOfSample
from slopeplug.forecasting.darts_api.datasets import ForecastWindows, TrainingWindows
from slopeplug.forecasting.darts_api.explainers import mend_shap_times
from slopeplug.forecasting.darts_api.module import HarnessModule
from slopeplug.forecasting.darts_api.series import check_covariates, members, training_records
from slopeplug.forecasting.examples import Examples
from slopeplug.forecasting.harness import Harness
from slopeplug.forecasting.neural.inputs import Layout
from slopeplug.forecasting.records import Record
from slopeplug.forecasting.training import Recipe, trainer_settings
from slopeplug.notebook import Viewable, model_view
from slopeplug.plugin import Registry

add_safe_globals([Layout, Recipe])
NAMELESS = "These models match readings and covariates by name, which a Darts dataset lacks. Pass the series to {}()."


class TorchModel(Viewable, OutOfSample, MixedCovariatesTorchModel, SlopeModel):
    """A `SlopeModel` that is a Darts `TorchForecastingModel`.

    Darts and Lightning train the network; Darts' forecasts come back through `SlopeModel.forecast`.
    """

    sees_labels = False
    """Whether training steps pass the true continuation to the network, as scheduled sampling needs."""
    saw_weather = True
    layout: Layout | None = None
    recipe: Recipe
    trainer: Any
    _learned: Harness | None = None
    _view = model_view

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        add_safe_globals([cls])

    @abstractmethod
    def _learn(self, records: Sequence[Record]) -> Harness:
        """Set the layout, and return a new harness with all that the records say before any gradient step."""

    @abstractmethod
    def _harness(self) -> Harness:
        """A new harness for the layout, to be filled with saved weights."""

    def _windows(self, records: Sequence[Record], stride: int = 1, most: int | None = None) -> TrainingWindows:
        lengths = self.input_chunk_length, self.output_chunk_length
        return TrainingWindows(Examples.of(records, *lengths, stride, most), *lengths)

    def _build_train_dataset(
        self,
        series: Any,
        past_covariates: Any,
        future_covariates: Any,
        sample_weight: Any,
        max_samples_per_ts: int | None,
        stride: int = 1,
    ) -> TrainingWindows:
        if self.model is None:
            self.layout = None
        weights = _process_sample_weight(sample_weight, series)
        records = training_records(self, series, past_covariates, future_covariates, weights)
        windows = self._windows(records, stride, max_samples_per_ts)
        return windows if self.model is None else windows.arranged(self)

    def _setup_for_fit_from_dataset(self, *args: Any, **kwargs: Any) -> Any:
        given, arguments = super()._setup_for_fit_from_dataset(*args, **kwargs)
        return given, self._training_arguments(**arguments)

    def _training_arguments(self, train_dataset: Any, val_dataset: Any = None, **others: Any) -> dict[str, Any]:
        """Those of `fit_from_dataset`. What needs no gradient is learned here, from the training windows alone."""
        if self.model is None:
            self._learned = self._learn(train_dataset.examples.records)
        self._note_training(train_dataset.examples.records)
        given = val_dataset and val_dataset.arranged(self).examples
        split = train_dataset.arranged(self).examples.split(given, self.recipe.holdout, self.output_chunk_length)
        training, validation = (replace(train_dataset, examples=examples) or None for examples in split)
        loading = {"collate_fn": np.asarray, "pin_memory": False, **(others.get("dataloader_kwargs") or {})}
        return others | {"train_dataset": training, "val_dataset": validation, "dataloader_kwargs": loading}

    def fit_from_dataset(self, train_dataset: Any, *args: Any, **kwargs: Any) -> Any:
        collate = (kwargs.get("dataloader_kwargs") or {}).get("collate_fn")
        if not isinstance(train_dataset, TrainingWindows) or collate is not np.asarray:
            raise ModelError(NAMELESS.format("fit"))
        super().fit_from_dataset(train_dataset, *args, **kwargs)
        self.training_steps = self.trainer.global_step
        return self

    @property
    def trainable_parameters(self) -> int | None:
        return None if self.model is None else sum(one.numel() for one in self.model.parameters() if one.requires_grad)

    def _build_inference_dataset(
        self, n: int, series: Any, past_covariates: Any, future_covariates: Any, stride: int = 0, bounds: Any = None
    ) -> ForecastWindows:
        if n > self.output_chunk_length and self.variables:
            raise ModelError(
                f"Forecasting {n} steps with an output chunk of {self.output_chunk_length} would read weather from "
                f"after the origin. Fit a model with output_chunk_length={n}."
            )
        mend_shap_times()
        check_covariates(self, past_covariates, future_covariates)
        ends = [(len(one), len(one)) for one in series] if bounds is None else bounds
        rows = [np.arange(first - 1, last, stride or 1) for first, last in ends]
        found = members(self, series, past_covariates, future_covariates, horizon=n)
        self.model.request = ForecastWindows(self, found, rows)
        return self.model.request

    def _historical_forecasts_sanity_checks(self, *args: Any, **kwargs: Any) -> None:
        """Refuse a backtest whose loop would hand a joint model its stations one at a time."""
        super()._historical_forecasts_sanity_checks(*args, **kwargs)
        optimised = kwargs["enable_optimization"] and self._check_optimizable_historical_forecasts(kwargs["retrain"])
        if self.joint and not (optimised or kwargs["apply_globally"]):
            found = members(self, args[0], None, None)
            if len(found) > 1 and found[0].record is found[1].record:
                raise ModelError("This backtest would take one station at a time. Pass apply_globally=True.")

    def predict_from_dataset(self, n: int, dataset: Any, trainer: Any = None, **kwargs: Any) -> Any:
        """As in Darts, on one device: spread over several, each process would return only its share."""
        if not isinstance(dataset, ForecastWindows):
            raise ModelError(NAMELESS.format("predict"))
        trainer = trainer or self._lone_trainer(kwargs.get("verbose"))
        return super().predict_from_dataset(n, dataset, trainer, **kwargs)

    def _lone_trainer(self, verbose: bool | None = None) -> Any:
        settings = self.trainer_params | ({} if verbose is None else {"enable_progress_bar": verbose})
        if "devices" in settings:
            settings["devices"] = settings["devices"][:1] if isinstance(settings["devices"], list) else 1
        return self._init_trainer(settings | {"strategy": "auto", "num_nodes": 1})

    def _init_trainer(self, trainer_params: dict[str, Any], max_epochs: int | None = None) -> Any:
        """The Lightning trainer. Its defaults are added at each use, so that no device stays with a saved model."""
        settings = trainer_settings(trainer_params, quiet=not self.model_params.get("show_warnings"))
        return super()._init_trainer(settings, max_epochs)

    def _validate_predict_ds_output(self, train_sample: Any, inference_sample: Any) -> None:
        """Skip Darts' count of the columns, since they are matched by name."""

    def _create_model(self, train_sample: TorchTrainingSample) -> HarnessModule:
        module = HarnessModule(**self.pl_module_params)
        module.harness, self._learned = self._learned or self._harness(), None
        module.recipe, module.sees_labels = self.recipe, self.sees_labels
        return module

    def _revive(self, weights: dict[str, torch.Tensor]) -> None:
        """Become a fitted model from saved state, without a trainer or a pickle."""
        lookback, horizon = self.input_chunk_length, self.output_chunk_length
        shapes = {
            "past_target": (lookback, len(self.columns)),
            "past_covariates": (lookback, len(self.variables)),
            "historic_future_covariates": (lookback, len(self.known_variables)),
            "future_covariates": (horizon, len(self.known_variables)),
            "future_target": (horizon, len(self.columns)),
        }
        blanks = {name: np.zeros(shape, np.float32) for name, shape in shapes.items() if shape[1]}
        self.train_sample = TorchTrainingSample(**blanks)
        self.model, self._fit_called = self._init_model(), True
        self.model.harness.load_state_dict(weights)
        self._update_covariates_use()

    def _load_from_checkpoint(self, file_path: str, trusted: bool = False, **kwargs: Any) -> HarnessModule:
        saved = load_ckpt_safely(load_fn=torch.load, path=file_path, trusted=trusted, map_location="cpu")
        module = self._create_model(self.train_sample)
        module.on_load_checkpoint(saved)
        module.load_state_dict(saved["state_dict"])
        return module

    @property
    def _ckpt_skipped_params(self) -> list[str]:
        return [*super()._ckpt_skipped_params, *(field.name for field in fields(Recipe))]

    def _check_ckpt_parameters(self, tfm_save: TorchModel) -> None:
        """Take over a saved model's layout.

        `load_weights` passes the saved model through here, the one place where its layout can be had.
        """
        super()._check_ckpt_parameters(tfm_save)
        self.layout = tfm_save.layout

    def save(self, path: str | os.PathLike | None = None, clean: bool = False) -> None:
        """As in Darts, and it keeps the weights of a model that was just loaded."""
        if self.trainer is None and self.model is not None:
            self.trainer = self._lone_trainer()
            self.trainer.strategy.connect(self.model)
        super().save(None if path is None else os.fspath(path), clean)

    @staticmethod
    def load(path: str | os.PathLike, *args: Any, **kwargs: Any) -> Any:
        """As in Darts, onto the CPU unless `map_location` says otherwise."""
        for entry in Registry.installed().entries("transform"):
            with contextlib.suppress(PluginError):
                entry.load()  # Darts trusts a transform's class once it has been imported
        return MixedCovariatesTorchModel.load(os.fspath(path), *args, **{"map_location": "cpu", **kwargs})

    def to_onnx(self, path: str | None = None, **kwargs: Any) -> None:
        raise ModelError("Windows are cleaned and normalised outside torch, so these models cannot go to ONNX.")

    def reset_model(self) -> None:
        """As in Darts, without making a log folder that nothing will use."""
        if self.save_checkpoints:
            super().reset_model()
        self.model = self.train_sample = self.layout = self.trained_until = None
