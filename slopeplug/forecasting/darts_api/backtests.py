"""Darts' backtests of a fitted model, kept off the rows that it was trained on."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import pandas as pd
from darts import TimeSeries
from darts.models.forecasting.forecasting_model import ForecastingModel

from slopeplug.errors import ModelError
from slopeplug.forecasting.records import Record


class OutOfSample:
    """A mixin for Darts models, whose backtests begin after their training.

    With `retrain=False` and no `start`, Darts would score a model on its own training rows, which flatters it.
    """

    trained_until: pd.Timestamp | int | None = None
    """The time of the last row that the model learned from. None if it has learned nothing, or was restored."""
    input_chunk_length: int

    def _note_training(self, records: Sequence[Record]) -> None:
        self.trained_until = max(record.times[-1] for record in records)

    @wraps(ForecastingModel.backtest)
    def backtest(self, *args: Any, **kwargs: Any) -> Any:
        backtest = super().backtest  # type: ignore[misc]
        asked = _by_name(backtest, args, kwargs)
        unplaced = asked["start"] is None and asked["historical_forecasts"] is None and not asked["retrain"]
        if unplaced and (start := self._first_unseen(asked["series"], asked["forecast_horizon"])) is not None:
            asked |= {"start": start, "start_format": "value"}
        return backtest(**asked)

    @wraps(ForecastingModel.historical_forecasts)
    def historical_forecasts(self, *args: Any, **kwargs: Any) -> Any:
        historical_forecasts = super().historical_forecasts  # type: ignore[misc]
        asked = _by_name(historical_forecasts, args, kwargs)
        forecasts = historical_forecasts(**asked)
        if asked["show_warnings"] and not asked["retrain"]:
            earlier_leads = (asked["forecast_horizon"] - 1) * asked["last_points_only"]
            step = _each(asked["series"])[0].freq
            if any(self._has_seen(one.start_time() - earlier_leads * step) for one in _each(forecasts)):
                warnings.warn(
                    f"The model was trained on the rows up to {self.trained_until}, so its forecasts of those are "
                    "in-sample and flatter it. Give a later start.",
                    stacklevel=2,
                )
        return forecasts

    def _has_seen(self, time: Any) -> bool:
        until = self.trained_until
        return until is not None and isinstance(time, pd.Timestamp) == isinstance(until, pd.Timestamp) and time <= until

    def _first_unseen(self, series: Any, horizon: int) -> Any:
        """The first time after training, if Darts would begin before it; and otherwise None."""
        every = _each(series)
        if not any(self._has_seen(one.start_time() + self.input_chunk_length * one.freq) for one in every):
            return None
        if any(len(one) < horizon or self._has_seen(one.time_index[-horizon]) for one in every):
            raise ModelError(
                f"The model was trained on the rows up to {self.trained_until}, and the series has no whole horizon "
                "after that to score. Fit it on an earlier part, or pass retrain=True. To score the training rows on "
                "purpose, give a start."
            )
        return self.trained_until + every[0].freq


def _by_name(method: Callable[..., Any], args: tuple, kwargs: dict[str, Any]) -> dict[str, Any]:
    """All the arguments of a call, with their defaults."""
    call = inspect.signature(method).bind(*args, **kwargs)
    call.apply_defaults()
    return dict(call.arguments)


def _each(nested: Any) -> list[TimeSeries]:
    """The series in a series, a list of them or a list of lists."""
    return [nested] if isinstance(nested, TimeSeries) else [one for part in nested for one in _each(part)]
