"""The pretrained network, as a Darts model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from slopeplug.forecasting import Record, WindowModel, Windows, follow_surges
from slopeplug.threads import one_blas_thread
from slopeplug.warning import failure_curves
from slopeplug_pretrained.forecast import forecast_moves_mm, stride_for
from slopeplug_pretrained.inputs import ROWS
from slopeplug_pretrained.network import QUANTILES

CYCLE_DAYS = (1, 365.25)


class PretrainedModel(WindowModel):
    """A small network that forecasts quantiles of any slope's movement, and learns nothing from the site.

    It was trained on simulated series alone. It reads the last 512 steps of each component, whatever the lookback, and
    no weather. `fit` only notes the components' names.

    >>> from darts import TimeSeries
    >>> creep = TimeSeries.from_values(2.0 * np.arange(30) + np.random.default_rng(0).normal(0, 0.1, 30))
    >>> PretrainedModel(12, 3).fit(creep).predict(3).values().ravel().round()
    array([60., 62., 64.])
    """

    quantiles = QUANTILES

    @property
    def find_failures(self) -> Callable[..., Any] | None:  # type: ignore[override]
        return failure_curves if "follows_events" in self.facts else None

    @property
    def window_length(self) -> int:
        return ROWS * stride_for(self.output_chunk_length)

    def fit_records(self, records: Sequence[Record], validation: Sequence[Record] = ()) -> None:
        super().fit_records(records, validation)
        self.trained_until = None  # it learned nothing from these rows, so a backtest may use them
        # A saved model that lacks these facts goes on giving the network's forecast as it is.
        self.facts = {"takes_out_fast_creep": True, "follows_events": True}

    @one_blas_thread()
    def forecast_windows(self, windows: Windows) -> np.ndarray:
        count, length, columns = windows.readings_mm.shape
        paths_mm = windows.readings_mm.swapaxes(1, 2).reshape(-1, length)
        days = windows.step_days
        cycles = tuple(cycle / days for cycle in CYCLE_DAYS) if days else ()
        moves_mm = forecast_moves_mm(paths_mm, cycles, self.output_chunk_length, "takes_out_fast_creep" in self.facts)
        if "follows_events" in self.facts:
            follow_surges(moves_mm, paths_mm)
        moves_mm += windows.held_mm[:, -1].reshape(-1, 1, 1)
        return moves_mm.reshape(count, columns, *moves_mm.shape[1:]).swapaxes(1, 2)
