"""Levelled windows, dressed as the series that a stock Darts model expects."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from darts import TimeSeries
from darts.utils.utils import generate_index

from slopeplug.forecasting import (
    LOSS_SCALE_POWER,
    Record,
    Scaling,
    Windows,
    fill_gaps,
    level_windows,
    scale_covariates,
    thinned,
)


class Origins(NamedTuple):
    """Training origins, each a row of the record that owns it."""

    records: Sequence[Record]
    owners: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, records: Sequence[Record], lookback: int, horizon: int) -> Origins:
        rows = [record.training_origins(lookback, horizon) for record in records]
        owners = np.repeat(np.arange(len(records)), np.array([len(some) for some in rows], int))
        return cls(records, owners, np.concatenate([np.empty(0, int), *rows]))

    def where(self, chosen: np.ndarray) -> Origins:
        return Origins(self.records, self.owners[chosen], self.rows[chosen])

    def at_most(self, count: int) -> Origins:
        return self.where(thinned(len(self.rows), count))


class Inputs(NamedTuple):
    series: dict[str, list[TimeSeries]]
    """The arguments of the stock model's `predict`."""
    level_mm: np.ndarray
    unit_mm: np.ndarray


@dataclass(frozen=True)
class Leveller:
    """A window is cleaned, filled from within itself, taken from its last reading and divided by its own size."""

    lookback: int
    scaling: Scaling
    weather: bool
    step: Any
    """The grid's step if the model's encoders read the calendar, else None."""

    def inputs(self, windows: Windows) -> Inputs:
        arrays, _, level_mm, unit_mm = self._level(windows)
        return Inputs({name: self._each(windows, values) for name, values in arrays.items()}, level_mm, unit_mm)

    def examples(self, origins: Origins, ahead: int, packed: bool) -> dict[str, list[TimeSeries]]:
        """The arguments of the stock model's `fit`: a short series for each window and its labels.

        If `packed` they lie end to end in one series, which Darts reads far faster, given their length as the stride.
        Filled labels get no weight, and the others the weight that they have for our own networks.
        """
        if not len(origins.rows):
            return {}
        owned = [(record, origins.rows[origins.owners == owner]) for owner, record in enumerate(origins.records)]
        windows = Windows.joined([record.windows(rows, self.lookback) for record, rows in owned])
        arrays, observed, level_mm, unit_mm = self._level(windows)
        labels = (np.concatenate([record.labels_mm(rows, ahead) for record, rows in owned]) - level_mm) / unit_mm
        arrays = {name: np.pad(values, ((0, 0), (0, ahead), (0, 0))) for name, values in arrays.items()}
        arrays["series"][:, self.lookback :] = labels
        arrays["series"] = fill_gaps(torch.from_numpy(arrays["series"])).numpy()
        worth = (unit_mm / self.scaling.step_mm) ** (1 - LOSS_SCALE_POWER)
        arrays["sample_weight"] = np.hstack([observed, np.isfinite(labels)]) * worth
        return {
            name: self._each(windows, values.reshape(1, -1, values.shape[-1]) if packed else values)
            for name, values in arrays.items()
        }

    def continued(self, windows: Windows, forecasts_mm: np.ndarray) -> Windows:
        """The windows as they would stand if the forecasts came true, with no weather read in the meantime."""
        steps = forecasts_mm.shape[1]
        readings_mm, held_mm = (np.hstack([past, forecasts_mm]) for past in (windows.readings_mm, windows.held_mm))
        weather = np.pad(windows.weather, ((0, 0), (0, steps), (0, 0)), constant_values=np.nan)
        times = windows.origin_times + steps * self.step if self.step else windows.origin_times
        return Windows(readings_mm[:, steps:], held_mm[:, steps:], weather[:, steps:], times)

    def _level(self, windows: Windows) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray, np.ndarray]:
        levelled = level_windows(torch.from_numpy(windows.cleaned_mm()), float(self.scaling.step_mm))
        path, observed, level_mm, scale_mm = (part.numpy() for part in levelled)
        reach = 1 + np.abs(path).mean(axis=1, keepdims=True)
        arrays = {"series": path / reach}
        if self.weather:
            parts = (windows.weather, self.scaling.centre, self.scaling.spread)
            arrays["past_covariates"] = scale_covariates(*map(torch.from_numpy, parts)).numpy()
        return arrays, observed, level_mm, scale_mm * reach

    def _each(self, windows: Windows, values: np.ndarray) -> list[TimeSeries]:
        count, length, width = values.shape
        indexes = [pd.RangeIndex(length)] * count
        if self.step:
            starts = windows.origin_times - (self.lookback - 1) * self.step
            indexes = [generate_index(start, length=length, freq=self.step) for start in starts]
        names = pd.Index([str(column) for column in range(width)])
        return [
            TimeSeries(index, one, components=names, copy=False)
            for index, one in zip(indexes, values.astype(np.float32), strict=True)
        ]
