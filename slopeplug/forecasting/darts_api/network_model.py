"""The base class for models that are a torch network."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch
from darts.utils.likelihood_models.torch import QuantileRegression
from darts.utils.torch import random_method
from torch import nn

from slopeplug.errors import ModelError
from slopeplug.forecasting.columns import station_grid
from slopeplug.forecasting.contract import State
from slopeplug.forecasting.darts_api.encoders import with_encodings
from slopeplug.forecasting.darts_api.series import record_of
from slopeplug.forecasting.darts_api.torch_model import TorchModel
from slopeplug.forecasting.harness import Harness
from slopeplug.forecasting.neural.inputs import Layout, NetworkInput, visible_cycles
from slopeplug.forecasting.neural.transforms import WindowTransform, create_transform
from slopeplug.forecasting.records import Record, Windows
from slopeplug.forecasting.scaling import Scaling
from slopeplug.forecasting.training import Recipe


class NetworkModel(TorchModel):
    """A Darts `TorchForecastingModel` that takes raw millimetres with gaps. A subclass writes `build_network`.

    It cleans, fills and normalises each window, runs the window transform, sums the network's increments, and takes
    the absolute error over real readings.

    Parameters
    ----------
    input_chunk_length, output_chunk_length
        The lookback and the horizon, in steps.
    transform, transform_settings
        A window transform, by name or as an object, whose outputs reach the network as `features`.
    known_covariates
        The future covariates that really are known at the origin, such as a rain forecast. Others are refused.
    likelihood
        `QuantileRegression([...])` gives quantiles. By default there is one forecast, the median.
    learning_rate, weight_decay : default 0.003, 0
        Adam's. The rate is the peak of a brief warm-up and a cosine decay, unless `lr_scheduler_cls` is given.
    batch_size, n_epochs, batches_per_epoch : default 64, 20, 50
        The training budget. With `batches_per_epoch=None`, an epoch takes every window.
    holdout, patience : default 0.15, 10
        The share of windows held out if no validation series is given, and the epochs without gain that end training.
    random_state
        The seed of the first weights and of the batches' order.
    **kwargs
        The other settings of Darts' torch models, such as `add_encoders` and `pl_trainer_kwargs`.
    """

    clock_days: float = 3
    """The least training span, in days, on which the network is told the time of day."""

    fills_horizon = True

    def __init__(
        self,
        input_chunk_length: int,
        output_chunk_length: int,
        *,
        transform: str | WindowTransform | None = None,
        transform_settings: Mapping[str, Any] | None = None,
        known_covariates: Sequence[str] = (),
        likelihood: QuantileRegression | None = None,
        learning_rate: float = Recipe.learning_rate,
        weight_decay: float = Recipe.weight_decay,
        batch_size: int = Recipe.batch_size,
        n_epochs: int = Recipe.n_epochs,
        batches_per_epoch: int | None = Recipe.batches_per_epoch,
        holdout: float = Recipe.holdout,
        patience: int = Recipe.patience,
        random_state: int | None = None,
        **kwargs: Any,
    ) -> None:
        if min(input_chunk_length, output_chunk_length) < 1:
            raise ModelError("Chunk lengths must be at least 1.")
        if kwargs.get("use_reversible_instance_norm") or kwargs.get("output_chunk_shift"):
            raise ModelError("These models normalise each window themselves: drop the instance norm or output shift.")
        if not isinstance(likelihood, QuantileRegression | None):
            raise ModelError("The only likelihood that these models take is QuantileRegression.")
        lengths = {"input_chunk_length": input_chunk_length, "output_chunk_length": output_chunk_length}
        recipe = Recipe(learning_rate, weight_decay, batch_size, n_epochs, batches_per_epoch, holdout, patience)
        kwargs |= {"likelihood": likelihood, "random_state": random_state}
        self.recipe, settings = Recipe.split({**lengths, "output_chunk_shift": 0, **asdict(recipe), **kwargs})
        super().__init__(**self._extract_torch_model_params(**settings))
        self.pl_module_params = self._extract_pl_module_params(**settings)
        self.quantiles = (0.5,) if self.likelihood is None else tuple(self.likelihood.quantiles)
        self.transform, self.transform_settings = transform, dict(transform_settings or {})
        self.known_covariates = [known_covariates] if isinstance(known_covariates, str) else list(known_covariates)
        self.window_transform()

    @abstractmethod
    def build_network(self, layout: Layout) -> nn.Module:
        """A new network. It is also called on loading, so it may depend only on `layout` and the settings.

        Parameters
        ----------
        layout
            The names and sizes to build for.
        """

    def select_weather(self, records: Sequence[Record]) -> Sequence[str]:
        """The covariates to use, judged on the training records. By default, all.

        Parameters
        ----------
        records
            The training records: one a station, or one network for a joint model.
        """
        return records[0].variables

    def prime_network(self, network: nn.Module, records: Sequence[Record]) -> None:
        """Fill the network's buffers from the training records, once, before the first step.

        Parameters
        ----------
        network
            The new network.
        records
            The training records: one a station, or one network for a joint model.
        """

    def window_transform(self) -> WindowTransform | None:
        """A new instance of the model's window transform, if it has one."""
        return None if self.transform is None else create_transform(self.transform, **self.transform_settings)

    @property
    def fitted_layout(self) -> Layout:
        """The names and sizes that the fitted network was built for."""
        if self.layout is None:
            raise ModelError(f"This {type(self).__name__} has not been fitted, nor loaded without skip_checks.")
        return self.layout

    columns = property(lambda self: self.layout.columns if self.layout else ())  # type: ignore[assignment]
    variables = property(lambda self: self.fitted_layout.weather)  # type: ignore[assignment]
    known_variables = property(lambda self: self.fitted_layout.known)  # type: ignore[assignment]

    @property
    def network(self) -> Any:
        """The fitted network."""
        return self.fitted_layout and self.model.harness.network

    def newest_window(self, series: Any, past_covariates: Any = None, future_covariates: Any = None) -> Windows:
        """The window that ends with `series`, as a batch of one.

        Parameters
        ----------
        series
            Displacement in mm.
        past_covariates, future_covariates
            As in `predict`.
        """
        record = record_of(self, series, past_covariates, future_covariates)
        return record.windows(np.array([len(record.times) - 1]), self.window_length)

    def network_input(self, windows: Windows) -> NetworkInput:
        """What the network is given for these windows: for looking inside it.

        Parameters
        ----------
        windows
            A batch of windows.
        """
        arranged = with_encodings(self, windows).arranged(self)
        return self.model.harness.inputs(arranged)[0]

    @random_method
    def fit_records(self, records: Sequence[Record], validation: Sequence[Record] = ()) -> None:
        self.encoders = self.initialize_encoders()
        spans = ([with_encodings(self, record) for record in span] for span in (records, validation) if span)
        self.fit_from_dataset(**self._training_arguments(*map(self._windows, spans)))

    def forecast(self, windows: Windows) -> np.ndarray:
        return super().forecast(with_encodings(self, windows))

    def forecast_quantiles(self, record: Record, origins: np.ndarray) -> np.ndarray:
        if self.model is not None:
            self.model.to(self._lone_trainer().strategy.root_device)
        return super().forecast_quantiles(record, origins)

    def forecast_windows(self, windows: Windows) -> np.ndarray:
        module, size = self.model, 4 * self.batch_size
        batches = (windows[first : first + size] for first in range(0, len(windows), size))
        found = np.concatenate([module.harness.forecast_mm(batch, dropout=module.mc_dropout) for batch in batches])
        return found if len(self.quantiles) > 1 else found[..., 0]

    def rescale(self, records: Sequence[Record]) -> None:
        self.model.harness.rescale(Scaling.of([with_encodings(self, record).arranged(self) for record in records]))

    def export_state(self) -> State:
        facts, weights = {"layout": asdict(self.fitted_layout)}, self.model.harness.state_dict()
        return State(facts, {name: tensor.numpy(force=True).copy() for name, tensor in weights.items()})

    def restore_state(self, state: State) -> None:
        fields: Any = {name: tuple(it) if isinstance(it, list) else it for name, it in state.facts["layout"].items()}
        self.layout, self.encoders = Layout(**fields), self.initialize_encoders()
        self._revive({name: torch.tensor(array) for name, array in state.arrays.items()})

    def _harness(self) -> Harness:
        return Harness(self.build_network(self.fitted_layout), self.fitted_layout, self.window_transform())

    def _learn(self, records: Sequence[Record]) -> Harness:
        first, transform = records[0], self.window_transform()
        stations, columns = station_grid(first.columns) if self.joint else (("",), first.columns)
        self.saw_weather = bool(first.variables)
        self.layout = Layout(
            lookback=self.input_chunk_length,
            horizon=self.output_chunk_length,
            columns=columns,
            stations=stations,
            weather=first.variables,
            known=first.known_variables,
            cycles=visible_cycles(max((record.times for record in records), key=len), self.clock_days),
            features=0 if transform is None else len(transform.features),
            quantiles=len(self.quantiles),
        )
        weather = self.select_weather([record.arranged(self) for record in records])
        self.layout = replace(self.layout, weather=tuple(weather))
        records, harness = [record.arranged(self) for record in records], self._harness()
        harness.rescale(Scaling.of(records))
        self.prime_network(harness.network, records)
        return harness
