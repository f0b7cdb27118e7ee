"""The contract between a model and everything that uses one: arrays in, arrays out."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from slopeplug.errors import ModelError
from slopeplug.forecasting.columns import shared_components
from slopeplug.forecasting.failing import FindFailures, curves_of_grid, follow_failures
from slopeplug.forecasting.intervals import median_of
from slopeplug.forecasting.records import Record, Windows
from slopeplug.notebook import full_signature

CELLS_AT_ONCE = 2**20


class State(NamedTuple):
    """All that a model learned, as plain data."""

    facts: dict[str, Any]
    """Anything that JSON can hold."""
    arrays: dict[str, np.ndarray]
    """Named arrays, such as weights."""

    @classmethod
    def nested(cls, states: Sequence[State]) -> State:
        """Several models' states as one. Each array's name is prefixed with its model's position: "0/weights".

        Parameters
        ----------
        states
            Those of the models.
        """
        arrays = {f"{at}/{name}": array for at, state in enumerate(states) for name, array in state.arrays.items()}
        return cls({"parts": [state.facts for state in states]}, arrays)

    def parts(self) -> list[State]:
        """The states that were nested."""
        parts = [State(facts, {}) for facts in self.facts["parts"]]
        for path, array in self.arrays.items():
            at, _, name = path.partition("/")
            parts[int(at)].arrays[name] = array
        return parts


class Insight(NamedTuple):
    """A table that a fitted model offers about itself, and how a report is to draw it."""

    name: str
    """A few letters, which name the figure's file."""
    title: str
    """Its heading in a report."""
    table: pd.DataFrame
    """The data."""
    kind: Literal["table", "bars", "lines", "heatmap", "graph"] = "table"
    """Bars, heat maps and lines run along the index, and each line has a panel of its own. A graph is station by
    station, and is drawn on the site's plan."""
    caption: str = ""
    """A sentence that tells the reader what it shows."""
    time: pd.Timestamp | None = None
    """The origin that it describes, if any."""


class SlopeModel(ABC):
    """A model that forecasts windows of raw millimetres with gaps.

    Comparisons, live forecasts and Darts' own calls all end in `forecast`. Write a model on `WindowModel` or
    `NetworkModel`, which provide most of this and make it a Darts model.
    """

    joint = False
    """Whether it takes a whole network at once. Otherwise its stations share weights, and are forecast apart."""
    savable = True
    """False if `export_state` would refuse, which is then known before any training."""
    known_covariates: Sequence[str] = ()
    """The covariates that it is to be given over the horizon, because they really are known at the origin."""
    fills_horizon = False
    """Whether it fills gaps in those. A total that is not known is then given as 0, lest the last storm be repeated."""
    quantiles: Sequence[float] = (0.5,)
    """The levels of the quantiles that it forecasts, rising."""
    find_failures: FindFailures | None = None
    """`slopeplug.warning.failure_curves`, if its forecast is to follow the failure windows that the warnings give."""
    columns: Sequence[str] = ()
    """The readings that it was fitted on."""
    variables: Sequence[str] = ()
    """The covariates that it reads up to the origin."""
    known_variables: Sequence[str] = ()
    """The covariates that it also reads over the horizon."""
    training_steps: int | None = None
    """The optimiser steps that its last fit took. None for a model that is not trained in steps."""
    input_chunk_length: int
    """The lookback, in rows."""
    output_chunk_length: int
    """The horizon, in rows."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.__signature__ = full_signature(cls)  # type: ignore[attr-defined]

    @abstractmethod
    def fit_records(self, records: Sequence[Record], validation: Sequence[Record] = ()) -> None:
        """Learn from records.

        Parameters
        ----------
        records
            The training records: one a station, or one network for a joint model.
        validation
            Later records, which may serve only to stop the training.
        """

    @abstractmethod
    def forecast_windows(self, windows: Windows) -> np.ndarray:
        """Forecasts in mm, (window, lead, column), and then by quantile if there are several.

        Each forecast must depend on its own window alone.

        Parameters
        ----------
        windows
            A batch with the fitted columns and covariates.
        """

    @abstractmethod
    def export_state(self) -> State:
        """All that the fitted model has learned."""

    @abstractmethod
    def restore_state(self, state: State) -> None:
        """Make a new model equal to a fitted one that was built with the same settings.

        Parameters
        ----------
        state
            From that model's `export_state`.
        """

    @property
    def window_length(self) -> int:
        """The rows in a window. It may exceed the lookback: rows before the record's start are NaN."""
        return self.input_chunk_length

    @property
    def trainable_parameters(self) -> int | None:
        """The number of weights that training adjusts. None before a fit, and for a model that is not a network."""
        return None

    @property
    def search_space(self) -> Mapping[str, Sequence[Any]]:
        """The settings that `slopeplug search` tries by default."""
        return {}

    def rescale(self, records: Sequence[Record]) -> None:  # noqa: B027
        """Take scales from another site's records, and leave the weights as they are.

        Parameters
        ----------
        records
            That site's records.
        """

    def insights(self, record: Record) -> list[Insight]:
        """What the fitted model can show of itself on this record.

        Parameters
        ----------
        record
            One station or, for a joint model, the network.
        """
        return []

    def records_of(self, network: Record) -> list[Record]:
        """A network as this model learns from it: whole, or station by station.

        Parameters
        ----------
        network
            All stations in one record.
        """
        return [network] if self.joint else network.by_station()

    def forecast(self, windows: Windows) -> np.ndarray:
        """Forecasts in mm, (window, lead, column, quantile), for any number of stations, in the windows' order.

        Parameters
        ----------
        windows
            A batch whose names are matched to the fitted ones.
        """
        if not self.columns:
            raise ModelError(f"This {type(self).__name__} has not been fitted. Call fit() first.")
        shape = (self.output_chunk_length, len(self.columns), len(self.quantiles))
        given = windows.tail(self.window_length)
        if not self.joint and shared_components(given.columns) and not any("/" in name for name in self.columns):
            given = given.by_station()
        found = self.forecast_windows(given.arranged(self))
        if found.shape != (expected := (len(given), *shape[: 2 + (shape[2] > 1)])):
            name = type(self).__name__
            raise ModelError(f"{name} returned the shape {found.shape}, where (window, lead, column) is {expected}.")
        found = found.reshape(len(windows), -1, *shape)[:, :, :, given.positions_in(self)]
        return found.swapaxes(1, 2).reshape(len(windows), shape[0], -1, shape[2])

    def forecast_origins(self, record: Record, origins: np.ndarray) -> np.ndarray:
        """Median forecasts in mm from these rows, (origin, lead, column).

        Parameters
        ----------
        record
            One station or a network.
        origins
            Rising row numbers of the record.
        """
        return median_of(self.forecast_quantiles(record, origins))

    def forecast_quantiles(self, record: Record, origins: np.ndarray) -> np.ndarray:
        """Forecasts in mm from these rows, (origin, lead, column, quantile). Windows are cut a batch at a time.

        The last axis holds the 5, 50 and 95% quantiles, or the median alone if the model has none on both sides of it.
        Where it has other levels, the nearest are stretched as a normal distribution's would be. A model with
        `find_failures` follows Fukuzono's curve wherever a failure window stands.

        Parameters
        ----------
        record
            One station or a network.
        origins
            Rising row numbers of the record.
        """
        stations = 1 if self.joint else len(record.columns) / max(1, len(self.columns))
        cells = (self.window_length + self.output_chunk_length) * (
            len(record.columns) + stations * len(record.variables)
        )
        size, weights = max(1, int(CELLS_AT_ONCE / cells)), _band_weights(self.quantiles)
        forecasts_mm = np.empty((len(origins), self.output_chunk_length, len(record.columns), weights.shape[1]))
        for first in range(0, len(origins), size):
            windows = record.windows(origins[first : first + size], self.window_length)
            forecasts_mm[first : first + size] = np.tensordot(self.forecast(windows), weights, 1)
        if self.find_failures and len(origins):
            curves = record.failures
            if curves is None:
                curves = curves_of_grid(self.find_failures, record.times, record.columns, record.readings_mm, origins)
            follow_failures(forecasts_mm, curves, record.times[origins], record.columns, record.held_mm[origins])
        return forecasts_mm


def _band_weights(levels: Sequence[float]) -> np.ndarray:
    """The matrix that takes quantiles of these levels to those of `forecast_quantiles`."""
    pick, median = np.eye(len(levels)), list(levels).index(0.5)
    if not 0 < median < len(levels) - 1:
        return pick[:, [median]]
    deviates = np.array([NormalDist().inv_cdf(level) for level in levels]) / NormalDist().inv_cdf(0.95)
    sides = np.abs(deviates[:median] + 1).argmin(), median + 1 + np.abs(deviates[median + 1 :] - 1).argmin()
    lower, upper = (pick[median] + (pick[side] - pick[median]) / abs(deviates[side]) for side in sides)
    return np.column_stack([lower, pick[median], upper])
