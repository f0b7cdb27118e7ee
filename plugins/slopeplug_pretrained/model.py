"""The pretrained network, as a Darts model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from slopeplug.forecasting import Record, WindowModel, Windows
from slopeplug.threads import one_blas_thread
from slopeplug.warning import failure_curves
from slopeplug_pretrained.forecast import forecast_moves_mm, stride_for
from slopeplug_pretrained.inputs import ROWS
from slopeplug_pretrained.network import QUANTILES

CYCLE_DAYS = (1, 365.25)
DESIGN = 2
"""A saved model that names no design gives the network's forecast as it is."""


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
        return failure_curves if self.facts.get("design", 1) > 1 else None

    @property
    def window_length(self) -> int:
        return ROWS * stride_for(self.output_chunk_length)

    def learn(self, records: Sequence[Record]) -> None:
        self.facts = {"design": DESIGN}

    @one_blas_thread()
    def forecast_windows(self, windows: Windows) -> np.ndarray:
        count, length, columns = windows.readings_mm.shape
        paths_mm = windows.readings_mm.swapaxes(1, 2).reshape(-1, length)
        moves_mm = forecast_moves_mm(paths_mm, _cycles(windows.step), self.output_chunk_length)
        moves_mm += windows.held_mm[:, -1].reshape(-1, 1, 1)
        return moves_mm.reshape(count, columns, *moves_mm.shape[1:]).swapaxes(1, 2)


def _cycles(step: pd.DateOffset | int) -> tuple[float, ...]:
    """The steps in a day and in a year. Months and business days differ in length, so the mean step is taken."""
    if not isinstance(step, pd.DateOffset):
        return ()
    start = pd.Timestamp("2000-01-01") + step
    step_days = (start + 60 * step - start) / pd.Timedelta(days=60)
    return tuple(days / step_days for days in CYCLE_DAYS)
