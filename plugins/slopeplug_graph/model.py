"""DCRNN and Graph WaveNet as Darts models on a whole network of stations."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from darts import TimeSeries
from darts.utils.serialization import add_safe_globals

from slopeplug.errors import ModelError
from slopeplug.forecasting import Insight, Layout, NetworkModel, Record, Windows, WindowTransform, apply_transform
from slopeplug.signal import fill_gaps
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
    """What both models share. Fit one on `site.network()`, or on any series that names its stations and axes.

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

    def prime_network(self, network: Any, records: Sequence[Record]) -> None:
        layout, places = network.layout, records[0].coordinates_m
        if places is not None:
            by_station = pd.DataFrame(places.T).groupby(np.arange(places.shape[1]) // layout.components).first()
            places = by_station.fillna({2: np.nan_to_num(by_station[2].mean())}).to_numpy()
        windows = (window for record in records for window in self._chain(record, layout))
        network.graph.learn(windows, station_distances(places, len(layout.stations)))

    def graph_at(self, series: TimeSeries | Sequence[TimeSeries]) -> pd.DataFrame:
        """The weights, station by station, of the graph that a forecast from the end of `series` uses."""
        return self._graph(self.newest_window(series))

    def insights(self, record: Record) -> list[Insight]:
        """The graph near the start of the record, and at its end."""
        rows = np.unique([min(2 * self.input_chunk_length, len(record.times)) - 1, len(record.times) - 1])
        graphs = {record.times[row]: self._graph(record.windows(row[None], self.window_length)) for row in rows}
        return [Insight("graph", "Station graph", weights, "graph", time=time) for time, weights in graphs.items()]

    def _graph(self, window: Windows) -> pd.DataFrame:
        """No covariate has a say in it, so blank ones will do."""
        layout = self.fitted_layout
        weather, known = (np.zeros((1, window.known.shape[1], len(names))) for names in (layout.weather, layout.known))
        blank = replace(window, variables=layout.weather, weather=weather, known_variables=layout.known, known=known)
        weights = self.network.graph_and_signals(self.network_input(blank))[0][0].numpy(force=True)
        stations = pd.Index(layout.stations, name="station")
        return pd.DataFrame(weights.astype(float), stations, stations)

    def _chain(self, record: Record, layout: Layout) -> Iterator[Signals]:
        """Windows spread over the training span, the last at its end, cleaned and denoised as at an origin."""
        rows, transform = len(record.times), self.window_transform()
        origins = np.arange(rows - 1, min(rows, layout.lookback) - 2, -layout.lookback)
        origins = origins[:: math.ceil(len(origins) / MOST_CHAIN_WINDOWS)][::-1]
        readings_mm = record.windows(origins, layout.lookback).cleaned_mm()
        windows = readings_mm.reshape(len(origins), layout.lookback, len(layout.stations), -1)
        filled = torch.from_numpy(fill_gaps(windows)).nan_to_num()
        if transform is not None and layout.features == 1:
            filled = apply_transform(transform, filled.movedim(1, -1))[..., 0, :].movedim(-1, 1)
        return map(Signals.of, filled.split(1), torch.from_numpy(~np.isnan(windows)).split(1))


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


def _check_counts(**counts: int) -> dict[str, int]:
    for name, count in counts.items():
        if not isinstance(count, int | np.integer) or count < 1:
            raise ModelError(f"{name} must be a whole number of at least 1, not {count!r}.")
    return counts
