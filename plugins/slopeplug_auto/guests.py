"""Other registered models as members of the blend."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from slopeplug.errors import ModelError
from slopeplug.forecasting import SlopeModel, arranged, as_slope_model, column_positions, create_model
from slopeplug_auto.sample import Sample

if TYPE_CHECKING:
    from darts import TimeSeries

Pairs = Sequence[tuple["TimeSeries", "TimeSeries | None"]]


class Guest:
    """A model by name. If it takes one station at a time, it is given a network station by station."""

    def __init__(self, name: str, shape: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
        self.name, self.shape, self.settings = name, shape, settings
        self.model = self._untrained()

    def fit(self, pairs: Pairs) -> None:
        self.model = self._untrained()
        self.model.fit(*self._arguments(pairs))

    def recalibrate(self, pairs: Pairs) -> None:
        self.model.recalibrate(*self._arguments(pairs))

    def forecasts_mm(self, series: TimeSeries, origins: np.ndarray, covariates: TimeSeries | None) -> np.ndarray:
        forecasts_mm = np.empty((len(origins), self.shape["output_chunk_length"], series.width))
        for columns, part in self._parts(series):
            forecasts_mm[..., columns] = self.model.forecast_origins(part, origins, covariates)
        return forecasts_mm

    def held_out_mm(self, pairs: Pairs, columns: Sequence[str], sample: Sample, knots: np.ndarray) -> np.ndarray:
        """Its movement (case, knot) on the blend's own folds; NaN where there was too little to train it on."""
        moved_mm = np.full(sample.moved_mm.shape, np.nan)
        for _, later in sample.folds():
            start = sample.times[later, 0].min()
            rows = [(series.time_index <= start).sum() for series, _ in pairs]
            try:
                self.fit([(series[:end], weather) for (series, weather), end in zip(pairs, rows, strict=True) if end])
            except ModelError:
                continue
            for number in np.unique(sample.places[later, 0]):
                chosen, (series, weather) = later & (sample.places[:, 0] == number), pairs[number]
                origins, position = np.unique(sample.places[chosen, 1], return_inverse=True)
                places = column_positions(list(series.components), columns, joint=series.width != len(columns))
                found_mm = arranged(self.forecasts_mm(series, origins, weather), places, len(columns))
                moved_mm[chosen] = found_mm[position[:, None], knots - 1, sample.places[chosen, 2:]]
        return moved_mm - sample.cases.level_mm[:, None]

    def _untrained(self) -> SlopeModel:
        return as_slope_model(create_model(self.name, **{**self.settings, **self.shape}), self.shape)

    def _parts(self, series: TimeSeries) -> list[tuple[np.ndarray, TimeSeries]]:
        owners, _, axes = np.array([name.rpartition("/") for name in series.components]).T
        if self.model.joint or not all(owners):
            return [(np.arange(series.width), series)]
        stations = [np.flatnonzero(owners == owner) for owner in dict.fromkeys(owners)]
        names = [(columns, list(series.components[columns])) for columns in stations]
        return [(columns, series[own].with_columns_renamed(own, axes[columns].tolist())) for columns, own in names]

    def _arguments(self, pairs: Pairs) -> tuple[list[TimeSeries], list[TimeSeries | None] | None]:
        series, weather = zip(*((part, one) for whole, one in pairs for _, part in self._parts(whole)), strict=True)
        return list(series), None if weather[0] is None else list(weather)
