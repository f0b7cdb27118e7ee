"""Any stock Darts model, given the same cleaned, levelled windows as our own networks."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from darts import TimeSeries
from darts.models.forecasting.forecasting_model import ForecastingModel, GlobalForecastingModel
from darts.models.forecasting.torch_forecasting_model import TorchForecastingModel
from darts.utils.utils import generate_index

from slopeplug.errors import ModelError
from slopeplug.forecasting import Record, Scaling, State, WindowModel, Windows, level_windows
from slopeplug.forecasting.holdout import MOST_VALIDATION_WINDOWS, hold_out, thinned
from slopeplug.forecasting.levelling import fill_gaps, scale_covariates
from slopeplug.forecasting.training import LOSS_SCALE_POWER
from slopeplug_baselines.catalogue import build_stock, stock_class

SAMPLES = 101


class StockModel(WindowModel):
    """Each window becomes a short series of its own: filled from within itself, less its last reading, over its size.

    Filled labels get no weight. A local model, such as ARIMA, is fitted afresh on every window.

    Parameters
    ----------
    model
        A class name in `darts.models`, or an instance. An instance keeps its own settings and is refitted.
    arguments, **settings
        Passed to the class; `arguments` is for the names that this constructor takes itself.
    training_windows
        The most windows to fit on, spread evenly over the record.
    """

    def __init__(
        self,
        input_chunk_length: int,
        output_chunk_length: int,
        model: str | ForecastingModel,
        *,
        arguments: Mapping[str, Any] | None = None,
        training_windows: int = 10_000,
        random_state: int | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(input_chunk_length, output_chunk_length, random_state)
        if isinstance(model, str):
            stock_class(model)
        self.model, self.settings, self.training_windows = (
            model,
            {**(arguments or {}), **settings},
            training_windows,
        )
        self.stock: Any = None

    @property
    def window_length(self) -> int:
        if not isinstance(self.stock, GlobalForecastingModel):
            return self.input_chunk_length
        return -min(lag or -1 for lag in self.stock.extreme_lags[:5:2])

    def learn(self, records: Sequence[Record]) -> None:
        variables = records[0].variables
        self.stock = self._untrained(weather=bool(variables))
        self.arrays = Scaling.of(records)._asdict()
        self.facts = {"step": getattr(records[0].times, "freqstr", None) or records[0].times.step}
        if not isinstance(self.stock, GlobalForecastingModel):
            return
        ahead = self.stock.extreme_lags[1] + 1
        # Rolling a shorter output chunk forward would read weather from after the origin.
        if self.stock.supports_past_covariates and ahead >= self.output_chunk_length:
            self.variables = list(variables)
        origins = [record.training_origins(self.window_length, ahead) for record in records]
        owners = np.repeat(np.arange(len(records)), [len(rows) for rows in origins])
        if not len(owners):
            raise ModelError(
                f"No stretch of {self.window_length + ahead} rows has enough readings to fit on."
            )
        rows = np.concatenate(origins)

        def examples(chosen: np.ndarray, most: int) -> dict[str, Any]:
            picked = np.flatnonzero(chosen)[thinned(chosen.sum(), most)]
            parts = [
                self._examples(records[i], rows[picked[owners[picked] == i]], ahead)
                for i in set(owners[picked])
            ]
            return {name: [one for part in parts for one in part[name]] for name in parts[0]}

        stops_early = isinstance(self.stock, TorchForecastingModel)
        training, validation = hold_out(rows, 0.15 * stops_early, ahead)
        held = (
            examples(validation, min(MOST_VALIDATION_WINDOWS, self.training_windows))
            if validation.any()
            else {}
        )
        self.stock.fit(
            **examples(training, self.training_windows), **{f"val_{name}": held[name] for name in held}
        )

    def forecast_windows(self, windows: Windows) -> np.ndarray:
        path, _, level_mm, unit_mm = self._levelled(windows)
        inputs = self._inputs(windows, path)
        if isinstance(self.stock, GlobalForecastingModel):
            forecasts = self._forecast_globally(inputs)
        else:
            forecasts = [self._forecast_locally(series) for series in inputs["series"]]
        return level_mm + unit_mm * np.array(forecasts)

    def _untrained(self, *, weather: bool) -> Any:
        if not isinstance(self.model, str):
            return self.model.untrained_model()
        lengths = (self.input_chunk_length, self.output_chunk_length)
        return build_stock(
            self.model, *lengths, weather=weather, seed=self.random_state, settings=self.settings
        )

    def _levelled(self, windows: Windows) -> tuple[np.ndarray, ...]:
        """The path, the mask of readings, and the level and unit that turn the path back into mm."""
        levelled = level_windows(torch.from_numpy(windows.cleaned_mm()), float(self.arrays["step_mm"]))
        path, observed, level_mm, scale_mm = (part.numpy() for part in levelled)
        reach = 1 + np.abs(path).mean(axis=1, keepdims=True)
        return path / reach, observed, level_mm, scale_mm * reach

    def _inputs(self, windows: Windows, path: np.ndarray) -> dict[str, list[TimeSeries]]:
        inputs = {"series": self._as_short_series(windows, path)}
        if self.variables:
            scales = (torch.from_numpy(self.arrays[name]) for name in ("centre", "spread"))
            weather = scale_covariates(torch.from_numpy(windows.weather), *scales)
            inputs["past_covariates"] = self._as_short_series(windows, weather.numpy())
        return inputs

    def _examples(self, record: Record, origins: np.ndarray, ahead: int) -> dict[str, list[TimeSeries]]:
        windows = record.windows(origins, self.window_length)
        path, observed, level_mm, unit_mm = self._levelled(windows)
        labels = (record.labels_mm(origins, ahead) - level_mm) / unit_mm
        examples = self._inputs(windows, fill_gaps(torch.from_numpy(np.hstack([path, labels]))).numpy())
        if self.stock.supports_sample_weight:
            worth = (unit_mm / self.arrays["step_mm"]) ** (1 - LOSS_SCALE_POWER)
            weights = np.hstack([observed, np.isfinite(labels)]) * worth / worth.mean()
            examples["sample_weight"] = self._as_short_series(windows, weights)
        return examples

    def _as_short_series(self, windows: Windows, values: np.ndarray) -> list[TimeSeries]:
        """One series a window, starting where the window does, so that Darts' calendar encoders hold."""
        times, past, length = windows.origin_times, self.window_length - 1, values.shape[1]
        start = generate_index(end=times.min(), length=past + 1, freq=self.facts["step"])[0]
        covered = generate_index(start, times.max(), freq=self.facts["step"])
        grid = generate_index(start, length=len(covered) + length, freq=self.facts["step"])
        names = pd.Index([str(column) for column in range(values.shape[2])])
        return [
            TimeSeries(grid[row : row + length], window, components=names, copy=False)
            for row, window in zip(grid.get_indexer(times) - past, values.astype(np.float32), strict=True)
        ]

    def _forecast_globally(self, inputs: Mapping[str, list[TimeSeries]]) -> list[np.ndarray]:
        samples = 1 if self.stock.likelihood is None else SAMPLES
        forecasts = self.stock.predict(
            self.output_chunk_length, **inputs, num_samples=samples, random_state=0
        )
        return [np.median(forecast.all_values(copy=False), axis=-1) for forecast in forecasts]

    def _forecast_locally(self, series: TimeSeries) -> np.ndarray:
        parts = [series] if self.stock.supports_multivariate else [series[name] for name in series.components]
        fitted = [self.stock.untrained_model().fit(part) for part in parts]
        return np.hstack([model.predict(self.output_chunk_length).values() for model in fitted])

    def export_state(self) -> State:
        raise ModelError(
            "A stock Darts model cannot be saved without a pickle. Give its name to refit it each time."
        )

    def save(self, path: str | os.PathLike, clean: bool = False) -> None:
        """As in Darts. The stock model goes in a file of its own, since torch weights do not pickle with it."""
        self.stock.save(f"{os.fspath(path)}.stock", clean=True)
        shell = copy.copy(self)
        shell.stock = None
        WindowModel.save(shell, path, clean)

    @staticmethod
    def load(path: str | os.PathLike, trusted: bool = False) -> StockModel:
        model, stock = WindowModel.load(path, trusted), f"{os.fspath(path)}.stock"
        family = TorchForecastingModel if Path(f"{stock}.ckpt").exists() else ForecastingModel
        model.stock = family.load(stock, trusted=trusted)
        return model
