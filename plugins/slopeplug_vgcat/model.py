"""VGCAT-Net as a Darts model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from darts import TimeSeries
from darts.utils.likelihood_models.torch import QuantileRegression

from slopeplug.errors import ModelError
from slopeplug.forecasting import (
    Insight,
    Layout,
    NetworkModel,
    Recipe,
    Record,
    State,
    Windows,
    WindowTransform,
    apply_transform,
)
from slopeplug.signal import fill_gaps
from slopeplug_vgcat.network import VGCATNet
from slopeplug_vgcat.screening import MEASURES, SIGNED, weather_relevance

PAPER_SETTINGS: dict[str, Any] = {
    "input_chunk_length": 168,
    "output_chunk_length": 24,
    "weather_variables": 5,
    "gru_layers": 2,
    "hidden_size": 128,
    "batch_size": 32,
    "learning_rate": 3e-4,
    "patience": 30,
    "clock_days": 3,
    # The paper leaves the rest open.
    "weight_decay": 0,
    "transformer_layers": 2,
    "heads": 4,
    "n_epochs": 200,
    "batches_per_epoch": None,
}
"""The settings of the paper's table 2, and our choices where it is silent."""


class VGCATNetModel(NetworkModel):
    """VGCAT-Net: a GRU over a window and its VMD modes, cross-attention to the weather, and a Transformer encoder.

    From "Causality-Preserving Multiscale and Meteorological-Aware Transformer for Three-Dimensional Open-Pit Slope
    Displacement Forecasting". It forecasts one station at a time: fit it on a list of stations to share weights.

    Parameters
    ----------
    input_chunk_length, output_chunk_length
        The lookback and the horizon, in steps.
    hidden_size, gru_layers, transformer_layers, heads, dropout : default 32, 1, 1, 2, 0.1
        The network's size. `hidden_size` must be a multiple of `heads`. `paper()` gives the paper's.
    weather_variables : default 5
        How many covariates pass the screening on the training span.
    clock_days : default 365
        The time of day is a feature if training spans this many days. A daily cycle changes with the season, so
        one that was learned by the clock in summer misleads in autumn; the window itself shows the current one.
    use_vmd, use_cross_attention, use_transformer : default True
        The paper's three ablations. Without cross-attention, past weather is not read; `known_covariates` still are.
    transform, transform_settings : default "vmd"
        The decomposition: any window transform, with settings such as `{"modes": 3}`.
    known_covariates
        The future covariates that really are known at the origin, such as a rain forecast.
    likelihood
        `QuantileRegression([...])` gives quantiles. By default there is one forecast, the median.
    learning_rate, weight_decay : default 0.003, 0.003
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

    def __init__(
        self,
        input_chunk_length: int,
        output_chunk_length: int,
        *,
        hidden_size: int = 32,
        gru_layers: int = 1,
        transformer_layers: int = 1,
        heads: int = 2,
        dropout: float = 0.1,
        weather_variables: int = 5,
        clock_days: float = 365,
        use_vmd: bool = True,
        use_cross_attention: bool = True,
        use_transformer: bool = True,
        transform: str | WindowTransform = "vmd",
        transform_settings: Mapping[str, Any] | None = None,
        known_covariates: Sequence[str] = (),
        likelihood: QuantileRegression | None = None,
        learning_rate: float = Recipe.learning_rate,
        weight_decay: float = 3e-3,
        batch_size: int = Recipe.batch_size,
        n_epochs: int = Recipe.n_epochs,
        batches_per_epoch: int | None = Recipe.batches_per_epoch,
        holdout: float = Recipe.holdout,
        patience: int = Recipe.patience,
        random_state: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            input_chunk_length,
            output_chunk_length,
            transform=transform if use_vmd else None,
            transform_settings=transform_settings,
            known_covariates=known_covariates,
            likelihood=likelihood,
            learning_rate=learning_rate,
            weight_decay=weight_decay,
            batch_size=batch_size,
            n_epochs=n_epochs,
            batches_per_epoch=batches_per_epoch,
            holdout=holdout,
            patience=patience,
            random_state=random_state,
            **kwargs,
        )
        if min(hidden_size, heads) < 1 or hidden_size % heads:
            raise ModelError(f"hidden_size ({hidden_size}) must be a multiple of heads ({heads}).")
        if not 0 <= dropout < 0.99:
            raise ModelError(f"dropout is a share from 0 to under 0.99, not {dropout}.")
        self.sizes = (hidden_size, gru_layers, transformer_layers if use_transformer else 0, heads, dropout)
        self.weather_variables = weather_variables if use_cross_attention else 0
        self.clock_days = clock_days
        self.screening: dict[str, list[float]] = {}

    @classmethod
    def paper(cls, **settings: Any) -> Self:
        """The model with the settings of the paper's table 2, and `settings` over those.

        Parameters
        ----------
        **settings
            Any of the constructor's.
        """
        return cls(**{**PAPER_SETTINGS, **settings})

    def build_network(self, layout: Layout) -> VGCATNet:
        return VGCATNet(layout, *self.sizes)

    def prime_network(self, network: torch.nn.Module, records: Sequence[Record]) -> None:
        """Refuse settings that an ablation would ignore. A model that was saved with them still opens."""
        asked = self.model_params.get("transform", "vmd")
        if self.transform is None and (asked not in ("vmd", None) or self.transform_settings):
            raise ModelError("Without use_vmd there is no transform. Leave out transform and transform_settings.")

    def select_weather(self, records: Sequence[Record]) -> Sequence[str]:
        if self.weather_variables < 0:
            raise ModelError(f"weather_variables must be 0 or more, not {self.weather_variables}.")
        if self.weather_variables:
            self.screening = weather_relevance(records, self.output_chunk_length).T.to_dict("list")
        return list(self.screening)[: self.weather_variables]

    def weather_relevance(self) -> pd.DataFrame:
        """The screening of `slopeplug_vgcat.weather_relevance`: a row a variable, best first, with `selected` added."""
        rows = [dict(zip([*MEASURES, *SIGNED], values, strict=False)) for values in self.screening.values()]
        table = pd.DataFrame(rows, pd.Index(list(self.screening), name="variable"), [*MEASURES, *SIGNED], float)
        return table.assign(selected=table.index.isin(self.fitted_layout.weather))

    def weather_attention(
        self,
        series: TimeSeries,
        past_covariates: TimeSeries | None = None,
        future_covariates: TimeSeries | None = None,
    ) -> pd.DataFrame:
        """The weight that the forecast from the end of `series` gives each time (rows) and variable (columns).

        Parameters
        ----------
        series, past_covariates, future_covariates
            As in `predict`.
        """
        weights = self._attention(self.newest_window(series, past_covariates, future_covariates))
        return weights.iloc[-len(series) :].set_axis(series.time_index[-len(weights) :])

    def insights(self, record: Record) -> list[Insight]:
        """The weather screening, and the modes and the attention of the record's newest window."""
        table, window = self.weather_relevance(), record.windows(np.array([len(record.times) - 1]), self.window_length)
        names = [name + " (dropped)" * (not kept) for name, kept in table["selected"].items()]
        relevance = table[[*SIGNED, "mutual_information"]].set_axis(names)
        relevance.columns = ["Pearson's r", "Spearman's rho", "Mutual information (nats)"]
        screened = (
            "Recent weather against the movement that followed, in the rows that the model was fitted on. Above zero, "
            "more of it came before faster movement along each component's own trend. Variables are kept by the size "
            "of each component's correlation, whatever its sign."
        )
        split = f"The newest window of the first station, {record.columns[0]}, in mm from its last reading."
        looked = "Where it looked for its newest forecast of the first station. Attention is not proof of cause."
        return [
            Insight("relevance", "Weather relevance", relevance, "bars", screened),
            Insight("modes", "Window modes", self._modes(window), "lines", split),
            Insight("attention", "Weather attention", self._attention(window), "heatmap", looked),
        ]

    def _modes(self, window: Windows) -> pd.DataFrame:
        """The first column's cleaned window, and what the transform makes of it."""
        path_mm, transform = fill_gaps(window.cleaned_mm())[0, :, 0], self.window_transform()
        if transform is None or np.isnan(path_mm).any():
            return pd.DataFrame()
        path_mm = path_mm - path_mm[-1]
        modes_mm = apply_transform(transform, torch.from_numpy(path_mm).float()).numpy()
        steps = pd.RangeIndex(1 - len(path_mm), 1, name="Steps from the origin")
        return pd.DataFrame(np.vstack([path_mm, modes_mm]).T, steps, ["window", *transform.features])

    def _attention(self, window: Windows) -> pd.DataFrame:
        with torch.no_grad():
            weights = self.network.eval().attention(self.network_input(window))[0].numpy(force=True)
        self.network.train()
        return pd.DataFrame(weights, pd.RangeIndex(1 - len(weights), 1, name="Steps from the origin"), self.variables)

    def export_state(self) -> State:
        facts, arrays = super().export_state()
        return State({**facts, "screening": self.screening}, arrays)

    def restore_state(self, state: State) -> None:
        super().restore_state(state)
        self.screening = state.facts["screening"]
