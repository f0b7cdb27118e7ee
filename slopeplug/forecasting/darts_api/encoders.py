"""Darts' `add_encoders` for records and windows, which have not come through a Darts call."""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np
from darts import TimeSeries
from darts.utils.utils import generate_index

from slopeplug.errors import ModelError
from slopeplug.forecasting.darts_api.series import ENCODED, record_of
from slopeplug.forecasting.records import Record, Windows

Data = TypeVar("Data", Record, Windows)


def with_encodings(model: Any, data: Data) -> Data:
    """The data with the covariates that the model's encoders make of its times, unless it has them already."""
    if not model.encoders.encoding_available or any(ENCODED in name for name in data.variables + data.known_variables):
        return data
    if "position" in model.add_encoders:
        raise ModelError("A position encoder counts from the end of a series, so a backtest cannot use one.")
    if isinstance(data, Record):
        return data.with_covariates(_encodings(model, data.times, data.ahead.shape[1]))
    length, origins = data.readings_mm.shape[1], data.origin_times
    times = generate_index(origins.min() - length * data.step, origins.max(), freq=data.step)
    encodings = _encodings(model, times, data.known.shape[1] - length)
    return data.with_covariates(encodings.windows(times.get_indexer(origins), length))


def _encodings(model: Any, times: Any, horizon: int) -> Record:
    blank = TimeSeries(times, np.zeros(len(times)))
    if not model.encoders.fit_called:
        model.generate_fit_encodings(blank)
    past, future = model.generate_fit_predict_encodings(horizon, blank)
    return record_of(model, blank, past, future, horizon)
