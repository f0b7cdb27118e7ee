"""A backtest's forecasts, written into one array as they come. Darts would keep every batch, and then copy them."""

from __future__ import annotations

from typing import Any

import numpy as np
import pytorch_lightning as pl


class Collector(pl.Callback):
    def __init__(self, count: int, leads: slice) -> None:
        self.count, self.leads, self.values = count, leads, np.empty(0)
        self.schemas: list[Any] = []
        self.starts: list[Any] = []

    def on_predict_batch_end(self, trainer: pl.Trainer, pl_module: Any, outputs: Any, *_: Any, **__: Any) -> None:
        samples, schemas, starts = outputs
        batch, done = samples.movedim(0, -1)[:, self.leads].numpy(force=True), len(self.starts)
        if not done:
            self.values = np.empty((self.count, *batch.shape[1:]), batch.dtype)
        self.values[done : done + len(batch)] = batch
        self.schemas += schemas
        self.starts += starts


def collect_forecasts(trainer: Any, module: Any, data: Any, leads: slice) -> tuple[np.ndarray, list[Any], list[Any]]:
    """Forecasts (window, lead, column, sample), with the schema and the first time of each."""
    collector = Collector(len(data.predict_dataset), leads)
    trainer.callbacks.append(collector)
    try:
        trainer.predict(module, datamodule=data, return_predictions=False)
    finally:
        trainer.callbacks.remove(collector)
    return collector.values[: len(collector.starts)], collector.schemas, collector.starts
