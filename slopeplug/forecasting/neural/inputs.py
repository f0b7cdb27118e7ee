"""What a network is told and what it is given. A network is a plain `torch.nn.Module`:

    forward(inputs: NetworkInput) -> increments (batch, horizon, station, component * quantile)

The increments are in the units of `inputs.path`. Their running sum is added to the last reading, so a
network that returns zeros is persistence. One that sets `replayable = True` may be replayed as a CUDA graph in
training, so it must read no value on the host.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from torch import Tensor, nn

from slopeplug.forecasting.records import Windows

CALENDAR_FEATURES = 4
"""The width of `NetworkInput.calendar`."""


@dataclass(frozen=True)
class Layout:
    """The names and sizes that a network is built for."""

    lookback: int
    """The rows in an input window."""
    horizon: int
    """The leads that are forecast."""
    columns: tuple[str, ...]
    """The training series' components, station-major."""
    stations: tuple[str, ...]
    """One empty name for a model that takes a station at a time."""
    weather: tuple[str, ...]
    """The covariates that are read up to the origin."""
    known: tuple[str, ...]
    """Covariates that are known ahead, such as a rain forecast."""
    cycles: tuple[bool, bool]
    """Whether the training span showed the daily and the yearly cycle often enough to learn them."""
    features: int
    """Outputs of the window transform for each component; 0 without one."""
    quantiles: int
    """1 for a point forecast."""

    @property
    def components(self) -> int:
        """The components of each station."""
        return len(self.columns) // len(self.stations)

    @property
    def outputs(self) -> int:
        """The size of the last axis of the increments."""
        return self.components * self.quantiles


class NetworkInput(NamedTuple):
    """One batch, free of NaN. Axes are (batch, time, station, feature); what stations share has no station axis."""

    path: Tensor
    """(reading - last reading) / scale, with gaps filled. The scale is the window's mean absolute step."""
    observed: Tensor
    """1 where `path` is a reading, 0 where it was filled."""
    activity: Tensor
    """log(scale / the training span's typical step); its time axis has length 1."""
    features: Tensor
    """The window transform of `path`, component-major: `components * features` wide."""
    weather: Tensor
    """Scaled by median and interquartile range, with gaps filled."""
    calendar: Tensor
    """Sine and cosine of the time of day and of year; zero for a cycle that cannot be learned."""
    known: Tensor
    """Scaled like the weather, over the lookback and then the horizon."""
    scale_mm: Tensor
    """The unit of `path`; its time axis has length 1."""
    offset_mm: Tensor
    """The last reading less the mean of all stations' last readings, shaped like `scale_mm`. 0 if there is none."""
    labels: Tensor | None = None
    """The true continuation of `path`, NaN in gaps. Only in training steps, for models that set `sees_labels`."""


class TwoStageNetwork(nn.Module, ABC):
    """A network whose first stage has no weights. Training runs that stage once a window, and keeps the result."""

    @abstractmethod
    def prepare(self, inputs: NetworkInput) -> Any:
        """The first stage: a tuple of tensors, each with the batch as its first axis.

        Parameters
        ----------
        inputs
            A batch, without labels.
        """

    @abstractmethod
    def increments(self, prepared: Any, labels: Tensor | None) -> Tensor:
        """The second stage: increments (batch, horizon, station, component * quantile).

        Parameters
        ----------
        prepared
            What `prepare` gave.
        labels
            As `NetworkInput.labels`.
        """

    def forward(self, inputs: NetworkInput) -> Tensor:
        """Both stages in turn.

        Parameters
        ----------
        inputs
            A batch.
        """
        return self.increments(self.prepare(inputs), inputs.labels)


def visible_cycles(times: pd.Index, clock_days: float) -> tuple[bool, bool]:
    """Whether the daily and the yearly cycle can be learned. It takes three years to tell the latter from a trend."""
    if not isinstance(times, pd.DatetimeIndex) or len(times) < 2:
        return False, False
    days = (times[-1] - times[0]) / pd.Timedelta(days=1)
    return bool(clock_days <= days < (len(times) - 1) / 2), bool(days >= 3 * 365)


def calendar_features(windows: Windows, cycles: tuple[bool, bool]) -> np.ndarray:
    """The sines, then the cosines, of the time of day and of year, (window, time, feature)."""
    ages, origins = np.arange(windows.readings_mm.shape[1])[::-1], windows.origin_times
    if not isinstance(origins, pd.DatetimeIndex) or not any(cycles):
        return np.zeros((len(windows), len(ages), CALENDAR_FEATURES))
    if isinstance(windows.step, pd.offsets.Tick | pd.offsets.Day):
        times = origins.to_numpy()[:, None] - ages * np.timedelta64(windows.step.nanos, "ns")
    else:
        times = np.column_stack([origins - age * windows.step for age in ages])
    days = (times - np.datetime64("2000-01-01")) / np.timedelta64(1, "D")
    angles = 2 * np.pi * days[..., None] / [1, 365.2425]
    return np.dstack([np.sin(angles) * cycles, np.cos(angles) * cycles])
