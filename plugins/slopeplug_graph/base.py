"""What the models on a graph of stations share: the graph's settings, its training, and how it is shown."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from darts import TimeSeries
from darts.utils.serialization import add_safe_globals
from torch import Tensor, nn

from slopeplug.errors import ModelError
from slopeplug.forecasting import (
    Insight,
    Layout,
    NetworkModel,
    Record,
    State,
    Windows,
    WindowTransform,
    apply_transform,
)
from slopeplug.signal import fill_gaps
from slopeplug.spelling import listed
from slopeplug_graph.features import NodeFeatures
from slopeplug_graph.given import GivenGraph, Matrix, StationMatrix
from slopeplug_graph.kernels import relative_distances
from slopeplug_graph.network import GraphNetwork
from slopeplug_graph.optimize import check_size, station_distances
from slopeplug_graph.presets import LAMBDA_GRID
from slopeplug_graph.printed import PrintedGraph
from slopeplug_graph.solver import Solver
from slopeplug_graph.station_graph import StationGraph

add_safe_globals([Solver, StationMatrix])
MOST_CHAIN_WINDOWS = 16


class GraphModel(NetworkModel):
    """The base of the models that pass information between stations along a graph.

    Fit one on `site.network()`, or on any series that names its stations and axes. The method is that of "Enhanced
    Spatiotemporal Landslide Displacement Prediction Using Dynamic Graph-Optimized GNSS Monitoring".

    Parameters
    ----------
    input_chunk_length, output_chunk_length
        The lookback and the horizon, in steps.
    adjacency
        Your own graph: weights of 0 or more, station by station, in any unit. It may be directed. This and the next
        two take a DataFrame labelled by station, a mapping of rows, or an array in the training series' order.
    distances
        Distances between stations, in any one unit, in place of those between their coordinates (equation 4).
    correlations
        Geological correlations from -1 to 1, in place of those measured on the readings (equation 5).
    dynamic_graph
        Whether the graph is optimised at each origin. By default it is, unless `adjacency` is given. With True, a
        symmetric `adjacency` is the kernel that the optimisation starts from (equation 6).
    printed : default False
        Optimise by Algorithm 1 exactly as printed, without our mends. It has no `rank` or `neighbours`.
    transform : default "modwt"
        The denoiser: any window transform. None or false turns it off.
    lambda1, lambda2, lambda3 : default 1, 0.75, 0.1
        The weights of smoothness over the graph, of nearness to the kernel, and of continuity in time (equation 7).
    rank, neighbours : default 3, 16
        The most singular values of a change of graph, and how many of a station's strongest edges stay.
    group_steps
        Time steps to one step of the network. By default, enough to keep it short.
    weight_decay, batch_size : default 0.005, 32
        Adam's weight decay, and the windows in a training step.
    **kwargs
        The other training settings of `slopeplug.forecasting.NetworkModel`.
    """

    joint = True
    learned_graph = False
    """Whether the network also learns a graph as weights."""

    def __init__(
        self,
        input_chunk_length: int,
        output_chunk_length: int,
        *,
        adjacency: Matrix | None = None,
        distances: Matrix | None = None,
        correlations: Matrix | None = None,
        dynamic_graph: bool | None = None,
        printed: bool = False,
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
        given = {"adjacency": adjacency, "distances": distances, "correlations": correlations}
        self.matrices = {name: StationMatrix.of(name, one) for name, one in given.items() if one is not None}
        # Darts compares, copies and pickles these, and a comparison's manifest lists them.
        self.model_params.update({name: matrix.plain() for name, matrix in self.matrices.items()})
        if dynamic_graph is None:
            dynamic_graph = printed or adjacency is None
        self.solver = Solver(lambda1, lambda2, lambda3, rank, neighbours) if dynamic_graph else None
        self.printed, self.group_steps = printed, group_steps
        check_counts(group_steps=1 if group_steps is None else group_steps)
        if adjacency is not None and len(self.matrices) > 1:
            raise ModelError("adjacency is the whole graph, so distances and correlations cannot go with it.")
        if dynamic_graph and adjacency is not None and self.matrices["adjacency"].directed:
            raise ModelError("Only an undirected graph can be optimised. Make adjacency symmetric, or leave it static.")
        if printed and (not dynamic_graph or (rank, neighbours) != (Solver.rank, Solver.neighbours)):
            raise ModelError("The printed algorithm always optimises the graph, and has no rank or neighbours.")

    @property
    def search_space(self) -> Mapping[str, Sequence[float]]:
        return {} if self.solver is None else LAMBDA_GRID

    @property
    @abstractmethod
    def most_steps(self) -> int:
        """The most steps that the network takes over the lookback, unless `group_steps` says otherwise."""

    @abstractmethod
    def build_core(self, layout: Layout, features: NodeFeatures, directed: bool) -> nn.Module:
        """A new network proper, which maps node features and a graph to a correction, and ends in a linear `head`.

        Parameters
        ----------
        layout
            The stations, leads and outputs.
        features
            Tells the `width` and the number of `groups` of the input.
        directed
            Whether the graph may be asymmetric.
        """

    def build_network(self, layout: Layout) -> GraphNetwork:
        check_size(stations := len(layout.stations))
        given = GivenGraph(**{name: matrix.arranged(layout.stations) for name, matrix in self.matrices.items()})
        graph: StationGraph | PrintedGraph = (
            PrintedGraph(stations, self.solver, given)
            if self.printed and self.solver
            else StationGraph(stations, self.solver, given)
        )
        group_steps = self.group_steps or math.ceil(layout.lookback / self.most_steps)
        return GraphNetwork(
            layout, graph, group_steps, lambda features: self.build_core(layout, features, given.directed)
        )

    def prime_network(self, network: Any, records: Sequence[Record]) -> None:
        tuned = [name for name, default in vars(Solver()).items() if self.model_params.get(name, default) != default]
        if tuned and self.solver is None:  # not in the constructor, since a saved model must open with its settings
            raise ModelError(f"A static graph has no use for {listed(tuned)}. Leave it out, or set dynamic_graph=True.")
        layout, places, given = network.layout, records[0].coordinates_m, network.graph.given.distances
        if places is not None:
            by_station = pd.DataFrame(places.T).groupby(np.arange(places.shape[1]) // layout.components).first()
            places = by_station.fillna({2: np.nan_to_num(by_station[2].mean())}).to_numpy()
        distances = station_distances(places, len(layout.stations)) if given is None else relative_distances(given)
        network.graph.learn((window for record in records for window in self._chain(record, layout)), distances)

    def graph_at(self, series: TimeSeries | Sequence[TimeSeries]) -> pd.DataFrame:
        """The graph behind a forecast.

        Parameters
        ----------
        series
            The network, up to the forecast's origin.

        Returns
        -------
        Weights, station by station, without the self-loops that the network adds.
        """
        return self._graph(self.newest_window(series))

    def learned_adjacency(self) -> pd.DataFrame:
        """The second graph, which Graph WaveNet and D2STGNN learn as weights.

        Returns
        -------
        Station by station. A row is what that station reads of each other one, and sums to 1.
        """
        if not self.learned_graph:
            raise ModelError(f"This {type(self).__name__} learns no adjacency. `graph_at` gives its only graph.")
        return self._labelled(self.network.core.adaptive_adjacency())

    def insights(self, record: Record) -> list[Insight]:
        """The graph near the start of the record and at its end, and any learned one."""
        rows = np.unique([min(2 * self.input_chunk_length, len(record.times)) - 1, len(record.times) - 1])
        graphs = {record.times[row]: self._graph(record.windows(row[None], self.window_length)) for row in rows}
        found = [Insight("graph", "Station graph", weights, "graph", time=time) for time, weights in graphs.items()]
        if self.learned_graph:
            # A heat map runs along its table's index, so the transpose keeps each station's row a row.
            learned = self.learned_adjacency().T.rename_axis("Station that is read")
            caption = "Learned as weights in training, and used beside the station graph at every origin."
            found.append(Insight("learned-graph", "Learned adjacency", learned, "heatmap", caption))
        return found

    def export_state(self) -> State:
        facts, arrays = super().export_state()
        return State({**facts, "always_matched": bool(self.solver and self.solver.always_matched)}, arrays)

    def restore_state(self, state: State) -> None:
        if self.solver is not None:
            self.solver = replace(self.solver, always_matched=state.facts.get("always_matched", True))
        super().restore_state(state)

    def _graph(self, window: Windows) -> pd.DataFrame:
        """The station graph of a window. Covariates do not affect it, so blank ones are passed."""
        layout = self.fitted_layout
        weather, known = (np.zeros((1, window.known.shape[1], len(names))) for names in (layout.weather, layout.known))
        blank = replace(window, variables=layout.weather, weather=weather, known_variables=layout.known, known=known)
        return self._labelled(self.network.graph_and_signals(self.network_input(blank))[0][0])

    def _labelled(self, weights: Tensor) -> pd.DataFrame:
        stations = pd.Index(self.fitted_layout.stations, name="station")
        return pd.DataFrame(weights.numpy(force=True).astype(float), stations, stations)

    def _chain(self, record: Record, layout: Layout) -> Iterator[tuple[Tensor, Tensor]]:
        """Windows in mm spread over the training span, denoised as at an origin, each with its mask of readings."""
        rows, transform = len(record.times), self.window_transform()
        origins = np.arange(rows - 1, min(rows, layout.lookback) - 2, -layout.lookback)
        origins = origins[:: math.ceil(len(origins) / MOST_CHAIN_WINDOWS)][::-1]
        readings_mm = record.windows(origins, layout.lookback).cleaned_mm()
        windows = readings_mm.reshape(len(origins), layout.lookback, len(layout.stations), -1)
        filled = torch.from_numpy(fill_gaps(windows)).nan_to_num()
        if transform is not None and layout.features == 1:
            filled = apply_transform(transform, filled.movedim(1, -1))[..., 0, :].movedim(-1, 1)
        return zip(filled.split(1), torch.from_numpy(~np.isnan(windows)).split(1), strict=True)


def check_counts(**counts: int) -> dict[str, int]:
    """These settings, if each is a whole number of at least 1."""
    for name, count in counts.items():
        if not isinstance(count, int | np.integer) or count < 1:
            raise ModelError(f"{name} must be a whole number of at least 1, not {count!r}.")
    return counts


def check_dropout(dropout: float) -> float:
    """The setting, if it is a share below 1."""
    if not 0 <= dropout < 1:
        raise ModelError(f"dropout is a share from 0 to below 1, not {dropout}.")
    return dropout
