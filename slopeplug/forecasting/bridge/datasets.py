"""Darts' window datasets, fed with arranged columns and thinned to the windows that can teach."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

import numpy as np
from darts import TimeSeries
from darts.utils.data import SequentialTorchInferenceDataset, TorchInferenceDataset, TorchTrainingDataset
from darts.utils.utils import generate_index
from torch.utils.data import Subset

from slopeplug.forecasting.columns import arranged, column_positions
from slopeplug.forecasting.network import Layout, calendar_features
from slopeplug.forecasting.records import Record


class ChosenWindows(Subset, TorchTrainingDataset):
    """Some windows of a Darts training dataset, with the origin of each as a step count."""

    indices: Any

    def __init__(self, source: Any, indices: Any, origins: np.ndarray) -> None:
        super().__init__(source, indices)
        self.origins = origins

    @classmethod
    def with_readings(cls, source: Any, records: Sequence[Record], layout: Layout) -> ChosenWindows:
        """Darts numbers each series' windows from its end, `max_samples_per_ts` to a series."""
        indices, origins = [], []
        for number, record in enumerate(records):
            rows = record.training_origins(layout.lookback, layout.horizon)
            age, off_stride = np.divmod(len(record.times) - 1 - layout.horizon - rows, source.stride)
            kept = (off_stride == 0) & (age < source.max_samples_per_ts)
            indices.append(number * source.max_samples_per_ts + age[kept])
            origins.append(rows[kept] - len(record.times))
        return cls(source, np.concatenate(indices), np.concatenate(origins))

    def where(self, chosen: np.ndarray | slice) -> ChosenWindows:
        return ChosenWindows(self.dataset, self.indices[chosen], self.origins[chosen])


class ArrangedInference(SequentialTorchInferenceDataset):
    """Windows with their columns in the fitted order. Those of one series share its schema, as the caller gave it."""

    def __init__(self, positions: np.ndarray, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.positions, self.width = positions, width
        self.schemas: dict[int, Any] = {}

    def __getitem__(self, index: int) -> Any:
        sample = super().__getitem__(index)
        owner = index if self.cum_lengths is None else bisect_right(self.cum_lengths, index)
        schema = self.schemas.setdefault(owner, sample.series_schema)
        return sample.replace(
            past_target=arranged(sample.past_target, self.positions, self.width), series_schema=schema
        )


class ChosenOrigins(Subset, TorchInferenceDataset):
    """Some windows of a Darts inference dataset, as the type that Darts insists on."""


def in_fitted_order(record: Record, layout: Layout, *, joint: bool) -> Record:
    positions = column_positions(record.columns, layout.columns, joint=joint)
    readings_mm = arranged(record.readings_mm, positions, len(layout.columns))
    return Record(record.times, layout.columns, readings_mm, record.variables, record.weather)


def past_inputs(record: Record, layout: Layout, ahead: int = 0) -> TimeSeries:
    """What Darts is given as past covariates: weather, calendar and held readings.

    Only the calendar goes on for `ahead` rows after the record.
    """
    step = getattr(record.times, "freq", None) or record.times.step
    times = generate_index(start=record.times[0], length=len(record.times) + ahead, freq=step)
    weather, held = (
        np.pad(table, ((0, ahead), (0, 0)), constant_values=np.nan) for table in (record.weather, record.held_mm)
    )
    return TimeSeries(times, np.hstack([weather, calendar_features(times, layout.cycles), held]), copy=False)
