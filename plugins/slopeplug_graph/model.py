"""DCRNN and Graph WaveNet as Darts models on a whole network of stations."""

from __future__ import annotations

from typing import Any, Self

from slopeplug.errors import ModelError
from slopeplug.forecasting import Layout, WindowTransform
from slopeplug_graph.base import GraphModel, check_counts, check_dropout
from slopeplug_graph.dcrnn import DCRNN
from slopeplug_graph.features import NodeFeatures
from slopeplug_graph.given import Matrix
from slopeplug_graph.presets import PAPER_DCRNN, PAPER_WAVENET
from slopeplug_graph.solver import Solver
from slopeplug_graph.wavenet import GraphWaveNet


class DCRNNModel(GraphModel):
    """The diffusion convolutional recurrent network (Li et al., ICLR 2018), on denoised windows and their graph.

    An encoder and a decoder of GRUs run at every station, and mix each state with its neighbours' at every step.

    Parameters
    ----------
    input_chunk_length, output_chunk_length
        The lookback and the horizon, in steps.
    hidden_size, layers : default 16, 1
        The width of a state, and the layers of the encoder. The decoder has as many.
    diffusion_steps : default 2
        Hops on the graph, in each direction.
    sampling_decay : default 20
        Roughly how many training steps feed the decoder the truth in place of its own output.
    adjacency, distances, correlations
        Your own graph, or the distances or geological correlations to make it from, labelled by station.
    dynamic_graph, printed, transform, lambda1, lambda2, lambda3
        Whether and how the graph is optimised at each origin, and the denoiser. See `GraphModel`.
    group_steps
        Time steps to one step of the network. By default, enough to leave at most 16.
    **kwargs
        The other settings of `GraphModel`, and the training settings of `slopeplug.forecasting.NetworkModel`.
    """

    sees_labels = True
    most_steps = 16

    def __init__(
        self,
        input_chunk_length: int,
        output_chunk_length: int,
        *,
        hidden_size: int = 16,
        layers: int = 1,
        diffusion_steps: int = 2,
        sampling_decay: float = 20,
        adjacency: Matrix | None = None,
        distances: Matrix | None = None,
        correlations: Matrix | None = None,
        dynamic_graph: bool | None = None,
        printed: bool = False,
        transform: str | WindowTransform | None = "modwt",
        lambda1: float = Solver.lambda1,
        lambda2: float = Solver.lambda2,
        lambda3: float = Solver.lambda3,
        group_steps: int | None = None,
        **kwargs: Any,
    ) -> None:
        kwargs |= {"adjacency": adjacency, "distances": distances, "correlations": correlations}
        kwargs |= {"dynamic_graph": dynamic_graph, "printed": printed, "transform": transform}
        kwargs |= {"lambda1": lambda1, "lambda2": lambda2, "lambda3": lambda3, "group_steps": group_steps}
        super().__init__(input_chunk_length, output_chunk_length, **kwargs)
        sizes = check_counts(hidden_size=hidden_size, layers=layers, diffusion_steps=diffusion_steps)
        if not sampling_decay > 0:
            raise ModelError(f"sampling_decay must be above 0, not {sampling_decay}.")
        self.core_settings: dict[str, Any] = {**sizes, "sampling_decay": sampling_decay}

    @classmethod
    def paper(cls, **settings: Any) -> Self:
        """The model at the size, and with the training, of the paper's tables 1 and 2.

        Parameters
        ----------
        **settings
            Any of the constructor's, which overrule the paper's.
        """
        return cls(**PAPER_DCRNN | settings)

    def build_core(self, layout: Layout, features: NodeFeatures, directed: bool) -> DCRNN:
        shape: dict[str, Any] = {"leads_per_step": min(features.group_steps, layout.horizon), "directed": directed}
        return DCRNN(features.width, layout.outputs, layout.horizon, **shape, **self.core_settings)


class GraphWaveNetModel(GraphModel):
    """Graph WaveNet (Wu et al., IJCAI 2019), on denoised windows and their graph.

    Dilated convolutions that cover the lookback alternate with diffusion over the station graph, and over a second
    graph that is learned as weights. `graph_at` and `learned_adjacency` give the two.

    Parameters
    ----------
    input_chunk_length, output_chunk_length
        The lookback and the horizon, in steps.
    channels, skip_channels, end_channels : default 16, 32, 64
        The width of a layer, of the skip connections, and of the head.
    layers : default 4
        Each doubles the steps that the network sees.
    diffusion_steps : default 2
        Hops on each graph, in each direction.
    dropout : default 0.3
        The share of each layer's output that training drops.
    learned_graph : default True
        False leaves out the learned adjacency, so that stations exchange information along the station graph alone.
    adjacency, distances, correlations
        Your own graph, or the distances or geological correlations to make it from, labelled by station.
    dynamic_graph, printed, transform, lambda1, lambda2, lambda3
        Whether and how the graph is optimised at each origin, and the denoiser. See `GraphModel`.
    group_steps
        Time steps to one step of the network. By default, enough to leave at most 2 ** layers.
    **kwargs
        The other settings of `GraphModel`, and the training settings of `slopeplug.forecasting.NetworkModel`.
    """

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
        learned_graph: bool = True,
        adjacency: Matrix | None = None,
        distances: Matrix | None = None,
        correlations: Matrix | None = None,
        dynamic_graph: bool | None = None,
        printed: bool = False,
        transform: str | WindowTransform | None = "modwt",
        lambda1: float = Solver.lambda1,
        lambda2: float = Solver.lambda2,
        lambda3: float = Solver.lambda3,
        group_steps: int | None = None,
        **kwargs: Any,
    ) -> None:
        kwargs |= {"adjacency": adjacency, "distances": distances, "correlations": correlations}
        kwargs |= {"dynamic_graph": dynamic_graph, "printed": printed, "transform": transform}
        kwargs |= {"lambda1": lambda1, "lambda2": lambda2, "lambda3": lambda3, "group_steps": group_steps}
        super().__init__(input_chunk_length, output_chunk_length, **kwargs)
        sizes = check_counts(
            channels=channels,
            skip_channels=skip_channels,
            end_channels=end_channels,
            layers=layers,
            diffusion_steps=diffusion_steps,
        )
        self.learned_graph = bool(learned_graph)
        self.core_settings: dict[str, Any] = {
            **sizes,
            "dropout": check_dropout(dropout),
            "learned_graph": self.learned_graph,
        }

    @classmethod
    def paper(cls, **settings: Any) -> Self:
        """The model at the size, and with the training, of the paper's tables 1 and 2.

        Parameters
        ----------
        **settings
            Any of the constructor's, which overrule the paper's.
        """
        return cls(**PAPER_WAVENET | settings)

    @property
    def most_steps(self) -> int:
        return 2 ** self.core_settings["layers"]

    def build_core(self, layout: Layout, features: NodeFeatures, directed: bool) -> GraphWaveNet:
        shape: dict[str, Any] = {"stations": len(layout.stations), "lookback": features.groups, "directed": directed}
        return GraphWaveNet(features.width, layout.outputs, layout.horizon, **shape, **self.core_settings)
