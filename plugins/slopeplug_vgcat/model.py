"""VGCAT-Net as a Darts model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from darts import TimeSeries

from slopeplug.errors import ModelError
from slopeplug.forecasting import Insight, Layout, NetworkModel, Record, State, Windows, WindowTransform
from slopeplug_vgcat.network import VGCATNet
from slopeplug_vgcat.screening import MEASURES, weather_relevance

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


class VGCATNetModel(NetworkModel):
    """Forecasts one station from its own window and the weather. Fit it on a list of stations to share weights.

    Parameters
    ----------
    use_vmd, use_cross_attention, use_transformer
        The paper's three ablations. Without cross-attention, the weather is not read at all.
    transform
        The decomposition: any window transform. `transform_settings={"modes": 3}` changes it.
    weather_variables
        How many covariates pass the screening on the training span.
    clock_days
        The time of day is a feature if training spans this many days. A daily cycle changes with the season, so
        one that was learned by the clock in summer misleads in autumn; the window itself shows the current one.

    Other keywords are those of `slopeplug.forecasting.NetworkModel`.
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
        weight_decay: float = 3e-3,
        weather_variables: int = 5,
        clock_days: float = 365,
        use_vmd: bool = True,
        use_cross_attention: bool = True,
        use_transformer: bool = True,
        transform: str | WindowTransform = "vmd",
        **kwargs: Any,
    ) -> None:
        kwargs |= {"transform": transform if use_vmd else None, "weight_decay": weight_decay}
        super().__init__(input_chunk_length, output_chunk_length, **kwargs)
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
        """The model with the settings of the paper's table 2, and `settings` over those."""
        return cls(**{**PAPER_SETTINGS, **settings})

    def build_network(self, layout: Layout) -> VGCATNet:
        return VGCATNet(layout, *self.sizes)

    def select_weather(self, records: Sequence[Record]) -> Sequence[str]:
        if self.weather_variables:
            self.screening = weather_relevance(records, self.output_chunk_length).T.to_dict("list")
        return list(self.screening)[: self.weather_variables]

    def weather_relevance(self) -> pd.DataFrame:
        """The three screening measures of each variable, best first, and whether it was selected."""
        table = pd.DataFrame.from_dict(self.screening, orient="index", columns=MEASURES).rename_axis("variable")
        return table.assign(selected=table.index.isin(self.fitted_layout.weather))

    def weather_attention(
        self,
        series: TimeSeries,
        past_covariates: TimeSeries | None = None,
        future_covariates: TimeSeries | None = None,
    ) -> pd.DataFrame:
        """The weight that the forecast from the end of `series` gives each time (rows) and variable (columns)."""
        weights = self._attention(self.newest_window(series, past_covariates, future_covariates))
        return weights.iloc[-len(series) :].set_axis(series.time_index[-len(weights) :])

    def insights(self, record: Record) -> list[Insight]:
        """The weather screening, and the attention of the record's newest forecast."""
        table = self.weather_relevance()
        names = [name + " (dropped)" * (not kept) for name, kept in table.pop("selected").items()]
        relevance = table.set_axis(names).set_axis(["|Pearson|", "|Spearman|", "Mutual information (nats)"], axis=1)
        attention = self._attention(record.windows(np.array([len(record.times) - 1]), self.window_length))
        screened = "Recent weather against the movement that followed, in the rows that the model was fitted on."
        looked = "Where it looked for its newest forecast of the first station. Attention is not proof of cause."
        return [
            Insight("relevance", "Weather relevance", relevance, "bars", screened),
            Insight("attention", "Weather attention", attention, "heatmap", looked),
        ]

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
