"""A Darts series and its covariates as arrays on one time axis, and the windows cut from them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from slopeplug.errors import ModelError
from slopeplug.site.spikes import find_spikes

if TYPE_CHECKING:
    from darts import TimeSeries


@dataclass(frozen=True, eq=False)
class Windows:
    """What was known at each of a batch of origins. Axes are (origin, time, column); the last row is the origin."""

    readings_mm: np.ndarray
    """Raw, with NaN in gaps and before the record starts."""
    held_mm: np.ndarray
    """The last reading at or before each row, even if it is older than the window."""
    weather: np.ndarray
    origin_times: pd.Index

    @classmethod
    def joined(cls, batches: Sequence[Windows]) -> Windows:
        parts = zip(*((batch.readings_mm, batch.held_mm, batch.weather) for batch in batches), strict=True)
        readings_mm, held_mm, weather = map(np.concatenate, parts)
        times = batches[0].origin_times.append([batch.origin_times for batch in batches[1:]])
        return cls(readings_mm, held_mm, weather, times)

    def cleaned_mm(self) -> np.ndarray:
        return clean_windows(self.readings_mm, self.held_mm)


@dataclass(frozen=True, eq=False)
class Record:
    """Readings (time, column) and weather (time, variable), with NaN in gaps. Weather ends with the readings."""

    times: pd.Index
    columns: tuple[str, ...]
    readings_mm: np.ndarray
    variables: tuple[str, ...]
    weather: np.ndarray

    @classmethod
    def of(cls, series: TimeSeries, covariates: TimeSeries | None, variables: Sequence[str] | None = None) -> Record:
        """Line the covariates up with the series, by time and, if `variables` is given, by name."""
        if not series.is_deterministic:
            raise ModelError("The series holds several samples a time step. Pass the readings themselves.")
        if variables is None:
            variables = () if covariates is None else tuple(covariates.components)
        readings = series.values().astype(float)
        if np.isinf(readings).any():
            raise ModelError("The series holds an infinite value. Mark missing readings with NaN.")
        weather = aligned(covariates, variables, series)
        return cls(series.time_index, tuple(series.components), readings, tuple(variables), weather)

    @classmethod
    def many(
        cls,
        series: TimeSeries | Sequence[TimeSeries],
        covariates: TimeSeries | Sequence[TimeSeries] | None,
        variables: Sequence[str] | None = None,
    ) -> list[Record]:
        """One record a series. The first covariate series names the variables of all."""
        pairs = paired(series, covariates)
        first = cls.of(*pairs[0], variables)
        return [first, *(cls.of(*pair, first.variables) for pair in pairs[1:])]

    @cached_property
    def held_mm(self) -> np.ndarray:
        return pd.DataFrame(self.readings_mm).ffill().to_numpy()

    def windows(self, origins: np.ndarray, length: int) -> Windows:
        rows = origins[:, None] + np.arange(1 - length, 1)
        cut = [_rows(table, rows) for table in (self.readings_mm, self.held_mm, self.weather)]
        return Windows(cut[0], cut[1], cut[2], self.times[origins])

    def labels_mm(self, origins: np.ndarray, horizon: int) -> np.ndarray:
        """The readings that followed each origin, (origin, lead, column)."""
        return _rows(self.readings_mm, origins[:, None] + np.arange(1, horizon + 1))

    def training_origins(self, lookback: int, horizon: int) -> np.ndarray:
        """Origins with a whole lookback and horizon inside the record, and a reading in each."""
        origins = np.arange(lookback - 1, len(self.times) - horizon)
        count = np.pad(np.isfinite(self.readings_mm).cumsum(axis=0), ((1, 0), (0, 0)))
        before = count[origins + 1] > count[origins + 1 - lookback]
        after = count[origins + 1 + horizon] > count[origins + 1]
        return origins[(before & after).any(axis=1)]


def clean_windows(readings_mm: np.ndarray, held_mm: np.ndarray) -> np.ndarray:
    """Turn spikes into gaps, and start a window that has no reading with the last one before it."""
    spikes = find_spikes(readings_mm.swapaxes(1, 2)).swapaxes(1, 2)
    cleaned = np.where(spikes, np.nan, readings_mm)
    cleaned[:, 0] = np.where(np.isnan(cleaned).all(axis=1), held_mm[:, 0], cleaned[:, 0])
    return cleaned


def paired(
    series: TimeSeries | Sequence[TimeSeries], covariates: TimeSeries | Sequence[TimeSeries] | None
) -> list[tuple[TimeSeries, TimeSeries | None]]:
    """Each series with its covariates. One covariate series may serve them all."""
    targets = list(series) if isinstance(series, Sequence) else [series]
    drivers: list = list(covariates) if isinstance(covariates, Sequence) else [covariates]
    if not targets or len(drivers) not in (1, len(targets)):
        raise ModelError(f"Got {len(targets)} series and {len(drivers)} covariate series. Give one, or one each.")
    return list(zip(targets, drivers * (len(targets) // len(drivers)), strict=True))


def aligned(covariates: TimeSeries | None, variables: Sequence[str], series: TimeSeries) -> np.ndarray:
    """The named covariates at the times of `series`, NaN where they do not reach."""
    if not variables:
        return np.empty((len(series), 0))
    missing = [name for name in variables if covariates is None or name not in covariates.components]
    if covariates is None or missing:
        raise ModelError(f"The model was fitted with covariates that are now missing: {', '.join(missing)}.")
    rows = covariates.time_index.get_indexer(series.time_index)
    overlap = covariates.freq == series.freq and (
        covariates.start_time() <= series.end_time() and series.start_time() <= covariates.end_time()
    )
    if covariates.freq != series.freq or (overlap and rows.max() < 0):
        raise ModelError("The covariates are not on the grid of the series. Resample them onto it.")
    values = _rows(covariates.values(copy=False), rows)[:, covariates.components.get_indexer(variables)]
    return np.where(np.isfinite(values), values, np.nan)


def _rows(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    taken = table.take(rows, axis=0, mode="clip").astype(float, copy=False)
    taken[(rows < 0) | (rows >= len(table))] = np.nan
    return taken
