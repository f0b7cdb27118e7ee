"""Normalised windows as the Darts series that a stock model expects."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from darts import TimeSeries
from darts.utils.utils import generate_index

from slopeplug.forecasting import Examples, Scaling, Windows, extent, level_windows, loss_weights
from slopeplug.signal import fill_gaps


class Inputs(NamedTuple):
    """A batch of windows for the stock model, with what turns its forecasts back into mm."""

    series: dict[str, list[TimeSeries]]
    """The arguments of the stock model's `predict`."""
    last_mm: np.ndarray
    unit_mm: np.ndarray


@dataclass(frozen=True)
class Normaliser:
    """Turns windows into a stock model's series.

    A window is cleaned, filled from within itself, taken from its last reading and divided by its own size.
    """

    lookback: int
    scaling: Scaling
    weather: bool
    dated: bool
    """Whether the series need their true times, because the model's encoders read the calendar."""

    def inputs(self, windows: Windows, ahead: int) -> Inputs:
        arrays, _, last_mm, unit_mm = self._normalise(windows)
        arrays |= self._future(windows, self.lookback + ahead)
        return Inputs({name: self._each(windows, values) for name, values in arrays.items()}, last_mm, unit_mm)

    def examples(self, examples: Examples, ahead: int, packed: bool) -> dict[str, list[TimeSeries]]:
        """The arguments of the stock model's `fit`: a short series for each window and its labels.

        If `packed` they lie end to end in one series, which Darts reads far faster, given their length as the stride.
        Filled labels get no weight, and the others the weight that they have for our own networks.
        """
        if not examples:
            return {}
        windows = examples.windows(self.lookback)
        arrays, observed, last_mm, unit_mm = self._normalise(windows)
        labels = (examples.labels_mm(ahead) - last_mm) / unit_mm
        arrays = {name: np.pad(values, ((0, 0), (0, ahead), (0, 0))) for name, values in arrays.items()}
        arrays |= self._future(windows, self.lookback + ahead)
        arrays["series"][:, self.lookback :] = labels
        arrays["series"] = fill_gaps(arrays["series"])
        weights = loss_weights(unit_mm, self.scaling.step_mm)
        arrays["sample_weight"] = np.hstack([observed, np.isfinite(labels)]) * weights
        return {
            name: self._each(windows, values.reshape(1, -1, values.shape[-1]) if packed else values)
            for name, values in arrays.items()
        }

    def continued(self, windows: Windows, forecasts_mm: np.ndarray) -> Windows:
        """The windows as they would stand if the forecasts came true, with no weather read in the meantime."""
        steps = forecasts_mm.shape[1]
        readings_mm, held_mm = (np.hstack([past, forecasts_mm]) for past in (windows.readings_mm, windows.held_mm))
        padding = (0, 0), (0, steps), (0, 0)
        weather, known = (np.pad(one, padding, constant_values=np.nan) for one in (windows.weather, windows.known))
        times = windows.origin_times + steps * windows.step
        longer = replace(windows, readings_mm=readings_mm, held_mm=held_mm, weather=weather, known=known)
        return replace(longer, origin_times=times).tail(self.lookback)

    def _future(self, windows: Windows, rows: int) -> dict[str, np.ndarray]:
        """The known covariates over the first `rows` from each window's start. The last value carries on."""
        if not windows.known_variables:
            return {}
        scaled = self.scaling.covariates(windows.known, len(windows.variables))
        return {"future_covariates": scaled[:, np.minimum(np.arange(rows), scaled.shape[1] - 1)]}

    def _normalise(self, windows: Windows) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray, np.ndarray]:
        path, observed, last_mm, scale_mm = level_windows(windows.cleaned_mm(), self.scaling.step_mm)
        reach = 1 + extent(path)
        arrays = {"series": path / reach}
        if self.weather:
            arrays["past_covariates"] = self.scaling.covariates(windows.weather)
        return arrays, observed, last_mm, scale_mm * reach

    def _each(self, windows: Windows, values: np.ndarray) -> list[TimeSeries]:
        count, length, width = values.shape
        indexes = [pd.RangeIndex(length)] * count
        if self.dated:
            starts = windows.origin_times - (self.lookback - 1) * windows.step
            indexes = [generate_index(start, length=length, freq=windows.step) for start in starts]
        names = pd.Index([str(column) for column in range(width)])
        return [
            TimeSeries(index, one, components=names, copy=False)
            for index, one in zip(indexes, values.astype(np.float32), strict=True)
        ]
