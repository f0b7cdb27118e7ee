"""DCRNN and Graph WaveNet as Darts models on a whole network of stations."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from darts import TimeSeries
from darts.utils.serialization import add_safe_globals

from slopeplug.errors import ModelError
from slopeplug.forecasting import (
    Layout,
    NetworkModel,
    Record,
    WindowTransform,
    apply_transform,
    arranged,
    column_positions,
    create_transform,
    fill_gaps,
    station_of,
)
from slopeplug_graph.dcrnn import DCRNN
from slopeplug_graph.network import GraphNetwork
from slopeplug_graph.optimize import check_size, station_distances
from slopeplug_graph.presets import LAMBDA_GRID, PAPER_DCRNN, PAPER_WAVENET
from slopeplug_graph.signals import Signals
from slopeplug_graph.solver import Solver
from slopeplug_graph.wavenet import GraphWaveNet

add_safe_globals([Solver])
MOST_CHAIN_WINDOWS = 16
MOST_RECURRENT_STEPS = 16


class GraphModel(NetworkModel):
    """What both models share. Fit one on `site.network()`, whose static covariates x, y, z place the stations.

    Parameters
    ----------
    dynamic_graph
        Whether the graph is optimised at each origin, or is the fixed spatial kernel.
    transform
        The denoiser: any window transform. None or false turns it off.
    lambda1, lambda2, lambda3, rank, neighbours
        The settings of `Solver`.
    group_steps
        How many time steps make one step of the network. By default, enough to keep it short.

    Other keywords are those of `slopeplug.forecasting.NetworkModel`.
    """

    joint = True
    paper_settings: ClassVar[Mapping[str, Any]]

    def __init__(
        self,
        input_chunk_length: int,
        output_chunk_length: int,
        *,
        dynamic_graph: bool = True,
        transform: str | WindowTransform | None = "modwt",
        lambda1: float = Solver.lambda1,
        lambda2: float = Solver.lambda2,
        lambda3: float = Solver.lambda3,
        rank: int = Solver.rank,
        neighbours: int = Solver.neighbours,
        group_steps: int | None = None,
        weight_decay: float = 5e-3,
        batch_size: int = 32,
        **kwargs: Any,
    ) -> None:
        kwargs |= {"transform": transform or None, "weight_decay": weight_decay, "batch_size": batch_size}
        super().__init__(input_chunk_length, output_chunk_length, **kwargs)
        self.solver = Solver(lambda1, lambda2, lambda3, rank, neighbours) if dynamic_graph else None
        self.group_steps = group_steps
        _check_counts(group_steps=1 if group_steps is None else group_steps)

    @classmethod
    def paper(cls, **settings: Any) -> Self:
        """The model with the settings of the paper's tables 1 and 2, and `settings` over those."""
        return cls(**{**cls.paper_settings, **settings})

    @property
    def search_space(self) -> Mapping[str, Sequence[float]]:
        """What `slopeplug search` tries by default."""
        return {} if self.solver is None else LAMBDA_GRID

    @property
    @abstractmethod
    def most_steps(self) -> int:
        """The most steps that the network takes over the lookback, unless `group_steps` says otherwise."""

    @abstractmethod
    def build_core(self, layout: Layout, inputs: int, steps: int) -> DCRNN | GraphWaveNet:
        """The network proper, for `steps` steps of `inputs` features at each station."""

    def steps_in_group(self, layout: Layout) -> int:
        return self.group_steps or math.ceil(layout.lookback / self.most_steps)

    def build_network(self, layout: Layout) -> GraphNetwork:
        check_size(len(layout.stations))
        return GraphNetwork(
            layout, self.solver, self.steps_in_group(layout), lambda *sizes: self.build_core(layout, *sizes)
        )

    def prime_network(self, network: Any, series: Sequence[TimeSeries]) -> None:
        layout = network.layout
        distances = station_distances(_coordinates_m(series[0], layout.stations), len(layout.stations))
        network.graph.learn((window for one in series for window in self._chain(one, layout)), distances)

    def graph_at(self, series: TimeSeries) -> pd.DataFrame:
        """The weights, station by station, of the graph that a forecast from the end of `series` uses."""
        layout = self.fitted_layout

        def blank(names: Sequence[str]) -> TimeSeries | None:
            rows = series.append_values(np.zeros((layout.horizon, series.width))).time_index
            return TimeSeries(rows, np.zeros((len(rows), len(names))), components=names) if names else None

        inputs = self.network_input(series, blank(list(layout.weather)), blank(list(layout.known)))
        weights = self.network.graph_and_signals(inputs)[0][0].numpy(force=True)
        stations = pd.Index(layout.stations, name="station")
        return pd.DataFrame(weights.astype(float), stations, stations)

    def _chain(self, series: TimeSeries, layout: Layout) -> Iterator[Signals]:
        """Windows spread over the training span, the last at its end, cleaned and denoised as at an origin."""
        record = Record.of(series, None)
        origins = np.arange(len(series) - 1, min(len(series), layout.lookback) - 2, -layout.lookback)
        origins = origins[:: math.ceil(len(origins) / MOST_CHAIN_WINDOWS)][::-1]
        positions = column_positions(record.columns, layout.columns, joint=True)
        readings_mm = arranged(record.windows(origins, layout.lookback).cleaned_mm(), positions, len(layout.columns))
        windows = torch.from_numpy(readings_mm).unflatten(2, (len(layout.stations), -1))
        filled = fill_gaps(windows).nan_to_num()
        if self.transform is not None and layout.features == 1:
            transform = create_transform(self.transform, **self.transform_settings)
            filled = apply_transform(transform, filled.movedim(1, -1))[..., 0, :].movedim(-1, 1)
        return map(Signals.of, filled.split(1), (~windows.isnan()).split(1))


class DCRNNModel(GraphModel):
    """The diffusion convolutional recurrent network, with `layers` in the encoder and as many in the decoder.

    `sampling_decay` sets how long training feeds the decoder the truth. See `GraphModel` for the rest.
    """

    sees_labels = True
    paper_settings = PAPER_DCRNN
    most_steps = MOST_RECURRENT_STEPS

    def __init__(
        self,
        input_chunk_length: int,
        output_chunk_length: int,
        *,
        hidden_size: int = 16,
        layers: int = 1,
        diffusion_steps: int = 2,
        sampling_decay: float = 20,
        **kwargs: Any,
    ) -> None:
        super().__init__(input_chunk_length, output_chunk_length, **kwargs)
        sizes = _check_counts(hidden_size=hidden_size, layers=layers, diffusion_steps=diffusion_steps)
        if not sampling_decay > 0:
            raise ModelError(f"sampling_decay must be above 0, not {sampling_decay}.")
        self.core_settings: dict[str, Any] = {**sizes, "sampling_decay": sampling_decay, "directed": False}

    def build_core(self, layout: Layout, inputs: int, steps: int) -> DCRNN:
        leads = min(self.steps_in_group(layout), layout.horizon)
        return DCRNN(inputs, layout.outputs, layout.horizon, leads_per_step=leads, **self.core_settings)


class GraphWaveNetModel(GraphModel):
    """Graph WaveNet, with dilations that cover the lookback. See `GraphModel` for the other settings."""

    paper_settings = PAPER_WAVENET

    def __init__(
        self,
        input_chunk_length: int,
        output_chunk_length: int,
        *,
        channels: int = 16,
        skip_channels: int = 32,
        end_channels: int = 64,
        layers: int = 4,
        diffusion_steps: int = 2,
        dropout: float = 0.3,
        **kwargs: Any,
    ) -> None:
        super().__init__(input_chunk_length, output_chunk_length, **kwargs)
        sizes = _check_counts(
            channels=channels,
            skip_channels=skip_channels,
            end_channels=end_channels,
            layers=layers,
            diffusion_steps=diffusion_steps,
        )
        self.core_settings: dict[str, Any] = {**sizes, "dropout": dropout, "directed": False}

    @property
    def most_steps(self) -> int:
        return 2 ** self.core_settings["layers"]

    def build_core(self, layout: Layout, inputs: int, steps: int) -> GraphWaveNet:
        shape: dict[str, Any] = {"stations": len(layout.stations), "lookback": steps}
        return GraphWaveNet(inputs, layout.outputs, layout.horizon, **shape, **self.core_settings)


def _coordinates_m(series: TimeSeries, stations: Sequence[str]) -> np.ndarray | None:
    places = series.static_covariates
    if places is None or len(places) != series.width or not {"x", "y"} <= set(places):
        return None
    owners = [station_of(name) for name in series.components]
    by_station = places.reindex(columns=["x", "y", "z"]).groupby(np.array(owners)).first()
    return by_station.reindex(stations).fillna({"z": np.nan_to_num(by_station["z"].mean())}).to_numpy(float)


def _check_counts(**counts: int) -> dict[str, int]:
    for name, count in counts.items():
        if not isinstance(count, int | np.integer) or count < 1:
            raise ModelError(f"{name} must be a whole number of at least 1, not {count!r}.")
    return counts
