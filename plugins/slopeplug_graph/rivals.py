"""Crossformer and D2STGNN, two of the graph paper's rivals, as Darts models on a whole network of stations."""

from __future__ import annotations

import math
from typing import Any

from slopeplug.errors import ModelError
from slopeplug.forecasting import Layout, NetworkModel, WindowTransform
from slopeplug_graph.base import GraphModel, check_counts, check_dropout
from slopeplug_graph.crossformer import Crossformer
from slopeplug_graph.d2stgnn import D2STGNN
from slopeplug_graph.features import NodeFeatures
from slopeplug_graph.given import Matrix
from slopeplug_graph.network import SeriesNetwork

MOST_SEGMENTS = 4
GROUPS_PER_STEP = 3
"""Each of D2STGNN's autoregressive states forecasts this many of the network's steps, as in its authors' code."""


class CrossformerModel(NetworkModel):
    """Crossformer (Zhang and Yan, ICLR 2023): a Transformer that attends across time and across series.

    Each component of each station is a series, and so is each covariate. It takes no graph. Like the graph models,
    it corrects a linear forecast. Fit it on `site.network()`.

    Parameters
    ----------
    input_chunk_length, output_chunk_length
        The lookback and the horizon, in steps.
    segment_steps
        Time steps to a token. By default, a quarter of the lookback.
    hidden_size, feedforward_size, heads : default 16, 32, 2
        The width of a token and of the perceptrons, and the heads of each attention.
    layers : default 2
        Encoder layers, each on segments twice as long as the last. The decoder has one more.
    routers : default 4
        Vectors through which the series exchange information, for each segment.
    dropout : default 0.1
        The share of each residual branch that training drops.
    weight_decay, batch_size : default 0.005, 32
        Adam's weight decay, and the windows in a training step.
    **kwargs
        The other training settings of `slopeplug.forecasting.NetworkModel`.
    """

    joint = True

    def __init__(
        self,
        input_chunk_length: int,
        output_chunk_length: int,
        *,
        segment_steps: int | None = None,
        hidden_size: int = 16,
        feedforward_size: int = 32,
        heads: int = 2,
        layers: int = 2,
        routers: int = 4,
        dropout: float = 0.1,
        weight_decay: float = 5e-3,
        batch_size: int = 32,
        **kwargs: Any,
    ) -> None:
        kwargs |= {"weight_decay": weight_decay, "batch_size": batch_size}
        super().__init__(input_chunk_length, output_chunk_length, **kwargs)
        sizes = check_counts(
            segment_steps=math.ceil(input_chunk_length / MOST_SEGMENTS) if segment_steps is None else segment_steps,
            hidden_size=hidden_size,
            feedforward_size=feedforward_size,
            heads=heads,
            layers=layers,
            routers=routers,
        )
        _check_heads(hidden_size, heads)
        self.core_settings: dict[str, Any] = {**sizes, "dropout": check_dropout(dropout)}

    def build_network(self, layout: Layout) -> SeriesNetwork:
        def build_core(inputs: int, series: int) -> Crossformer:
            shape: dict[str, Any] = {"series": series, "lookback": layout.lookback}
            return Crossformer(inputs, layout.quantiles, layout.horizon, **shape, **self.core_settings)

        return SeriesNetwork(layout, build_core)


class D2STGNNModel(GraphModel):
    """The decoupled dynamic spatial-temporal graph network (D2STGNN; Shao et al., VLDB 2022).

    It splits each station's signal into what diffuses from the others and what is its own, and forecasts each. It
    reweights the station graph by attention in every window, and learns a second graph as weights. As the graph
    paper's rival, it gets raw readings and the static graph.

    Parameters
    ----------
    input_chunk_length, output_chunk_length
        The lookback and the horizon, in steps.
    hidden_size, forecast_size : default 16, 32
        The width of a state, and of the forecast branches.
    layers, heads : default 2, 2
        Decoupled layers, and the heads of their attention.
    diffusion_steps, lags : default 2, 3
        The reach of the diffusion: hops on the graph, and the network's steps in time.
    dropout : default 0.1
        The share of each block's states that training drops.
    adjacency, distances, correlations
        Your own graph, or the distances or geological correlations to make it from, labelled by station.
    dynamic_graph, transform : default False, None
        True and "modwt" give it the optimised graph and the denoiser. See `GraphModel`.
    group_steps
        Time steps to one step of the network. By default, enough to leave at most 8.
    **kwargs
        The other settings of `GraphModel`, and the training settings of `slopeplug.forecasting.NetworkModel`.
    """

    learned_graph = True
    most_steps = 8

    def __init__(
        self,
        input_chunk_length: int,
        output_chunk_length: int,
        *,
        hidden_size: int = 16,
        forecast_size: int = 32,
        layers: int = 2,
        heads: int = 2,
        diffusion_steps: int = 2,
        lags: int = 3,
        dropout: float = 0.1,
        adjacency: Matrix | None = None,
        distances: Matrix | None = None,
        correlations: Matrix | None = None,
        dynamic_graph: bool = False,
        transform: str | WindowTransform | None = None,
        group_steps: int | None = None,
        **kwargs: Any,
    ) -> None:
        kwargs |= {"adjacency": adjacency, "distances": distances, "correlations": correlations}
        kwargs |= {"dynamic_graph": dynamic_graph, "transform": transform, "group_steps": group_steps}
        super().__init__(input_chunk_length, output_chunk_length, **kwargs)
        sizes = check_counts(
            hidden_size=hidden_size,
            forecast_size=forecast_size,
            layers=layers,
            heads=heads,
            diffusion_steps=diffusion_steps,
            lags=lags,
        )
        _check_heads(hidden_size, heads)
        self.core_settings: dict[str, Any] = {**sizes, "dropout": check_dropout(dropout)}

    def build_core(self, layout: Layout, features: NodeFeatures, directed: bool) -> D2STGNN:
        return D2STGNN(
            features.width,
            layout.outputs,
            layout.horizon,
            stations=len(layout.stations),
            lookback=features.groups,
            signals=layout.components,
            calendar_at=features.calendar_at,
            leads_per_step=min(GROUPS_PER_STEP * features.group_steps, layout.horizon),
            **self.core_settings,
        )


def _check_heads(hidden_size: int, heads: int) -> None:
    if hidden_size % heads:
        raise ModelError(f"hidden_size ({hidden_size}) must be a multiple of heads ({heads}).")
