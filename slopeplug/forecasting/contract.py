"""What comparisons and live forecasts ask of a model. Both base classes provide all of it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

if TYPE_CHECKING:
    from darts import TimeSeries


class State(NamedTuple):
    """All that a model learned, as plain data."""

    facts: dict[str, Any]
    """Anything that JSON can hold."""
    arrays: dict[str, np.ndarray]


@runtime_checkable
class SlopeModel(Protocol):
    """A Darts model that takes raw millimetres with gaps."""

    joint: bool
    """True if it takes `site.network()`; False if it takes one series a station."""
    savable: bool
    """False if `export_state` would refuse, which is then known before any training."""

    def fit(self, series: Any, past_covariates: Any = None) -> Any: ...

    def forecast_origins(
        self, series: TimeSeries, origins: np.ndarray, past_covariates: TimeSeries | None = None
    ) -> np.ndarray:
        """Forecasts in mm, (origin, lead, column), each from the rows of `series` up to and with its origin."""

    def recalibrate(self, series: Any, past_covariates: Any = None) -> None:
        """Take scales from another site's readings, and leave the weights as they are."""

    def export_state(self) -> State: ...

    def restore_state(self, state: State) -> None:
        """Make a new model, built with the same settings, equal to the one that exported `state`."""
