"""Windows of records, as the datasets that Darts hands to Lightning."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from darts.utils.data import TorchInferenceDataset, TorchInferenceSample, TorchTrainingDataset, TorchTrainingSample

from slopeplug.errors import ModelError
from slopeplug.forecasting.columns import take
from slopeplug.forecasting.contract import SlopeModel
from slopeplug.forecasting.darts_api.series import Member
from slopeplug.forecasting.examples import Examples
from slopeplug.forecasting.records import Windows


@dataclass(eq=False)
class TrainingWindows(TorchTrainingDataset):
    """The dataset of training windows.

    A loader draws only positions from it. The module prepares their windows, and keeps them.
    """

    examples: Examples
    lookback: int
    horizon: int

    def __len__(self) -> int:
        return len(self.examples)

    def __getitems__(self, positions: list[int]) -> list[int]:
        return positions

    def __getitem__(self, position: int) -> TorchTrainingSample:
        """Darts reads the shapes and the precision of its first sample."""
        windows, labels_mm, weights = self.cut(np.array([position]))
        arrays = {**_as_sample(windows), "future_target": labels_mm[0]}
        arrays |= {} if weights is None else {"sample_weight": weights[0]}
        return TorchTrainingSample(**{name: values.astype(np.float32) for name, values in arrays.items()})

    def cut(self, positions: np.ndarray) -> tuple[Windows, np.ndarray, np.ndarray | None]:
        """The windows at these rising positions, their labels, and the labels' weights if there are any."""
        chosen, leads, weights = self.examples[positions], np.arange(1, self.horizon + 1), None
        if chosen.records[0].weights is not None:
            weights = np.concatenate(chosen.gather(lambda record, rows: take(record.weights, rows[:, None] + leads)))
        return chosen.windows(self.lookback), chosen.labels_mm(self.horizon), weights

    def arranged(self, model: SlopeModel) -> TrainingWindows:
        records = [record.arranged(model) for record in self.examples.records]
        return replace(self, examples=replace(self.examples, records=records))


class ForecastWindows(TorchInferenceDataset):
    """The windows at some rows of each series, with the columns and covariates in the caller's own order."""

    def __init__(self, model: SlopeModel, members: Sequence[Member], rows: Sequence[np.ndarray]) -> None:
        super().__init__()
        self.model, self.members = model, members
        first = members[0]
        if any(one.record.columns != first.record.columns or one.series.width != first.series.width for one in members):
            raise ModelError("Series forecast in one call must have the same components in the same order.")
        self.template = first.record.windows(np.zeros(1, int), 1)
        self.records = [one.record.arranged(self.template) for one in members]
        self.schemas = [{**one.series.schema(copy=False), "member": one.columns} for one in members]
        self.owners = np.repeat(np.arange(len(members)), list(map(len, rows)))
        self.origins = np.concatenate([one.origins(model, own) for one, own in zip(members, rows, strict=True)])

    def __len__(self) -> int:
        return len(self.origins)

    def __getitem__(self, position: int) -> TorchInferenceSample:
        return self.__getitems__([position])[0]

    def __getitems__(self, positions: list[int]) -> list[TorchInferenceSample]:
        chosen = Examples(self.records, self.owners[positions], self.origins[positions])
        windows = chosen.windows(self.model.window_length)
        starts = windows.origin_times + windows.step
        return [
            TorchInferenceSample(**_as_sample(windows, at), series_schema=self.schemas[owner], pred_time=start)
            for at, (owner, start) in enumerate(zip(chosen.owners, starts, strict=True))
        ]


def _as_sample(windows: Windows, at: int = 0) -> dict[str, Any]:
    """One window in Darts' terms."""
    length = windows.readings_mm.shape[1]
    arrays = {
        "past_target": windows.anchored_mm[at],
        "past_covariates": windows.weather[at],
        "historic_future_covariates": windows.known[at, :length],
        "future_covariates": windows.known[at, length:],
    }
    return {name: values for name, values in arrays.items() if values.size}
