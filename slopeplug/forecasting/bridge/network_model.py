"""The base class for models that are a torch network."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from darts import TimeSeries
from torch import nn

from slopeplug.errors import ModelError
from slopeplug.forecasting.bridge.datasets import ChosenOrigins, past_inputs
from slopeplug.forecasting.bridge.lightning import Regime
from slopeplug.forecasting.bridge.torch_adapter import Many, TorchAdapter
from slopeplug.forecasting.columns import station_grid
from slopeplug.forecasting.contract import State
from slopeplug.forecasting.harness import Harness, RawBatch
from slopeplug.forecasting.holdout import HOLDOUT
from slopeplug.forecasting.network import Layout, NetworkInput, visible_cycles
from slopeplug.forecasting.records import Record, aligned, clean_windows, paired
from slopeplug.forecasting.scaling import Scaling
from slopeplug.forecasting.transforms import WindowTransform, create_transform


class NetworkModel(TorchAdapter):
    """Write `build_network`, and get a Darts `TorchForecastingModel` that takes raw millimetres with gaps.

    It cleans, fills, levels and scales each window, runs the window transform, sums the network's increments,
    and takes the absolute error over real readings. Other keywords are those of Darts' torch models;
    `likelihood=QuantileRegression(...)` gives quantiles.

    Parameters
    ----------
    transform, transform_settings
        A window transform, by name or as an object, whose outputs reach the network as `features`.
    known_covariates
        The future covariates that really are known at the origin, such as a rain forecast. Others are refused.
    holdout, patience
        Without a `val_series`, this share of the windows is held out. Training stops after `patience` epochs
        with no gain on them, and the best epoch is kept.
    batches_per_epoch
        Bounds an epoch, so that training time does not grow with the record. None uses every window.
    """

    clock_days: float = 3
    """The least training span, in days, on which the network is told the time of day."""
    sees_labels = False
    """Whether training steps pass the true continuation to the network, as scheduled sampling needs."""

    def __init__(
        self,
        input_chunk_length: int,
        output_chunk_length: int,
        *,
        transform: str | WindowTransform | None = None,
        transform_settings: Mapping[str, Any] | None = None,
        known_covariates: Sequence[str] = (),
        learning_rate: float = 3e-3,
        weight_decay: float = 0,
        batch_size: int = 64,
        n_epochs: int = 20,
        batches_per_epoch: int | None = 50,
        holdout: float = HOLDOUT,
        patience: int = 10,
        **kwargs: Any,
    ) -> None:
        if min(input_chunk_length, output_chunk_length) < 1 or not 0 <= holdout < 1:
            raise ModelError("Chunk lengths must be at least 1, and holdout from 0 to below 1.")
        trainer = {"limit_train_batches": batches_per_epoch, "gradient_clip_val": 1.0}
        darts_settings = {
            "input_chunk_length": input_chunk_length,
            "output_chunk_length": output_chunk_length,
            "output_chunk_shift": 0,
            "batch_size": batch_size,
            "n_epochs": n_epochs,
            "loss_fn": nn.L1Loss(),
            **kwargs,
            "optimizer_kwargs": {
                "lr": learning_rate,
                "weight_decay": weight_decay,
                **(kwargs.get("optimizer_kwargs") or {}),
            },
            "pl_trainer_kwargs": {**trainer, **(kwargs.get("pl_trainer_kwargs") or {})},
        }
        super().__init__(Regime(patience, self.sees_labels, self.joint), holdout, **darts_settings)
        self.transform, self.transform_settings = transform, dict(transform_settings or {})
        self.known_covariates = [known_covariates] if isinstance(known_covariates, str) else list(known_covariates)
        self._transform()

    @abstractmethod
    def build_network(self, layout: Layout) -> nn.Module:
        """A new network. It is also called on loading, so it may depend only on `layout` and the settings."""

    def select_weather(self, records: Sequence[Record]) -> Sequence[str]:
        """The covariates to use, judged on the training records. By default, all."""
        return records[0].variables

    def prime_network(self, network: nn.Module, series: Many) -> None:
        """Fill the network's buffers from the training series, once, before the first step."""

    @property
    def network(self) -> Any:
        """The fitted network."""
        _ = self.fitted_layout
        return self.model.harness.network

    def network_input(
        self,
        series: TimeSeries,
        past_covariates: TimeSeries | None = None,
        future_covariates: TimeSeries | None = None,
    ) -> NetworkInput:
        """What the network is given at the end of `series`, as a batch of one: for looking inside it."""
        layout = self.fitted_layout
        (record,) = self._records([series], None if past_covariates is None else [past_covariates])
        window = record.windows(np.array([len(series) - 1]), layout.lookback)
        covariates = past_inputs(record, layout).values()[None, -layout.lookback :]
        parts = [clean_windows(window.readings_mm, window.held_mm), covariates]
        if layout.known:
            span = series[-layout.lookback :].append_values(np.zeros((layout.horizon, series.width)))
            parts.append(aligned(future_covariates, layout.known, span)[None])
        batch = RawBatch(*(torch.as_tensor(part, device=self.model.device) for part in parts))
        return self.model.harness.eval().prepare(batch)[0]

    def forecast_origins(
        self, series: TimeSeries, origins: np.ndarray, past_covariates: TimeSeries | None = None
    ) -> np.ndarray:
        """Forecasts in mm, (origin, lead, column), each from the rows of `series` up to and with its origin."""
        layout = self.fitted_layout
        padding = max(0, layout.lookback - 1 - origins.min())
        if padding:
            series = series.prepend_values(np.full((padding, series.width), np.nan))
        bounds = np.array([[origins.min(), origins.max()]]) + padding + 1
        covariates = None if past_covariates is None else [past_covariates]
        windows = self._build_inference_dataset(layout.horizon, [series], covariates, None, 1, bounds)
        chosen = ChosenOrigins(windows, origins - origins.min())
        return self.predict_from_dataset(layout.horizon, chosen, values_only=True)[0][..., 0]

    def recalibrate(self, series: Any, past_covariates: Any = None) -> None:
        """Take scales from another site's readings, and leave the weights as they are."""
        scaling = Scaling.of(Record.many(series, past_covariates, self.fitted_layout.weather))
        self.model.harness.rescale(scaling)

    def export_state(self) -> State:
        facts = {"layout": asdict(self.fitted_layout)}
        weights = self.model.harness.state_dict()
        return State(facts, {name: tensor.numpy(force=True).copy() for name, tensor in weights.items()})

    def restore_state(self, state: State) -> None:
        fields: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in state.facts["layout"].items()
        }
        self._revive(Layout(**fields), {name: torch.tensor(array) for name, array in state.arrays.items()})

    def _transform(self) -> WindowTransform | None:
        return None if self.transform is None else create_transform(self.transform, **self.transform_settings)

    def _harness(self, layout: Layout) -> Harness:
        return Harness(self.build_network(layout), layout, self._transform())

    def _learn(self, series: Many, past_covariates: Many | None, future_covariates: Many | None) -> Harness:
        weather = tuple(self.select_weather(Record.many(series, past_covariates)))
        records = Record.many(series, past_covariates, weather)
        known = () if future_covariates is None else tuple(future_covariates[0].components)
        undeclared = [name for name in known if name not in self.known_covariates and "darts_enc_" not in name]
        if undeclared:
            raise ModelError(
                f"Future covariates reach past the origin, where observed weather would be a leak. If these are "
                f"forecasts issued in time, build the model with known_covariates={undeclared}."
            )
        stations, columns = station_grid(records[0].columns) if self.joint else (("",), records[0].columns)
        transform = self._transform()
        layout = Layout(
            lookback=self.input_chunk_length,
            horizon=self.output_chunk_length,
            columns=columns,
            stations=stations,
            weather=weather,
            known=known,
            cycles=visible_cycles(max((record.times for record in records), key=len), self.clock_days),
            features=0 if transform is None else len(transform.features),
            quantiles=1 if self.likelihood is None else self.likelihood.num_parameters,
        )
        ahead = [aligned(forecast, known, one) for one, forecast in paired(series, future_covariates)]
        covariates = np.hstack([np.concatenate([record.weather for record in records]), np.concatenate(ahead)])
        harness = self._harness(layout)
        harness.rescale(Scaling.of(records, covariates))
        self.prime_network(harness.network, series)
        return harness
