"""The Lightning module that Darts trains and forecasts with."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pytorch_lightning as pl
import torch
from darts.models.forecasting.pl_forecasting_module import PLForecastingModule
from darts.utils.data import PLModuleInput, PLModuleOutput
from torch import Tensor

from slopeplug.errors import ModelError
from slopeplug.forecasting.darts_api.datasets import ForecastWindows, TrainingWindows
from slopeplug.forecasting.device import fast_paths
from slopeplug.forecasting.harness import Harness
from slopeplug.forecasting.neural.batches import PreparedWindows
from slopeplug.forecasting.neural.replaying import Replay
from slopeplug.forecasting.training import Recipe, loss_weights


class HarnessModule(PLForecastingModule):
    """Darts pickles every constructor argument, so the model sets these attributes afterwards."""

    harness: Harness
    recipe: Recipe
    sees_labels: bool
    request: ForecastWindows
    """What is being forecast. Darts' batches carry neither names nor the model."""
    starts: Any
    """The first forecast time of each window in the batch at hand. An explainer gives None."""
    explained_time: Any = None
    """That time for all of an explainer's windows, as an index of one."""
    mc_dropout = False
    pred_num_samples: Any
    optimizer_cls: Any

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)

    def setup(self, stage: str) -> None:
        if self.trainer.precision in ("16-true", "bf16-true"):
            raise ModelError("Half precision cannot hold a slope's scales. Use precision='bf16-mixed' or '16-mixed'.")
        self.batches: dict[str, PreparedWindows] = {}
        self.replay: Replay | None = None

    def teardown(self, stage: str) -> None:
        self.batches, self.replay = {}, None

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        """Windows are cleaned on the host, and the harness moves what comes of them."""
        return batch

    def training_step(self, train_batch: np.ndarray, batch_idx: int) -> Tensor:
        """Logging costs a tenth of a small network's step, so with nobody to read it, it is done once an epoch."""
        loss, trainer = self._step("train", train_batch, self.train_criterion, self.train_metrics), self.trainer
        watched = trainer.loggers or len(trainer.callbacks) > len(self.recipe.callbacks())
        if watched or batch_idx + 1 == trainer.num_training_batches:
            self.log("train_loss", loss, batch_size=len(train_batch), prog_bar=True, sync_dist=True)
        return loss

    def validation_step(self, val_batch: np.ndarray, batch_idx: int) -> Tensor:
        loss = self._step("val", val_batch, self.val_criterion, self.val_metrics)
        self.log("val_loss", loss, batch_size=len(val_batch), prog_bar=True, sync_dist=True)
        return loss

    def _step(self, stage: str, positions: np.ndarray, criterion: Any, metrics: Any) -> Tensor:
        """The loss on the rebuilt trajectory, over real readings only."""
        if stage not in self.batches:
            dataset = getattr(self.trainer.datamodule, f"{stage}_dataset")  # type: ignore[attr-defined]
            self.batches[stage] = PreparedWindows(partial(self._prepare, dataset), len(dataset))
        inputs, last_mm, scale_mm, labels, factors, weights = self.batches[stage](positions)
        network = self._trained_by() if stage == "train" else self.harness
        path, seen = network(inputs, labels if self.sees_labels and stage == "train" else None), factors > 0
        output = PLModuleOutput(prediction=path * factors[..., None])
        loss = self._compute_loss(output, labels.nan_to_num() * factors, criterion, weights)
        loss = loss * (seen.numel() / seen.sum().clamp(min=1))
        if len(metrics):
            both = (last_mm[..., None] + scale_mm[..., None] * part for part in (path, labels[..., None]))
            forecast_mm, target_mm = (part[seen.all(-1)][None] for part in both)
            self._update_metrics(PLModuleOutput(prediction=forecast_mm), target_mm[..., 0], metrics)
        return loss

    def _prepare(self, dataset: TrainingWindows, positions: np.ndarray) -> tuple:
        """The input, its last reading and scale, the labels in that scale, their factors (0 in a gap) and weights."""
        harness, (windows, labels_mm, weights) = self.harness, dataset.cut(positions)
        inputs, (_, _, last_mm, scale_mm) = harness.prepare(windows)
        labels = (labels_mm - last_mm) / scale_mm
        factors = loss_weights(scale_mm, float(harness.step_mm)) * ~np.isnan(labels)
        parts = map(harness.tensor, (last_mm, scale_mm, labels, factors))
        return inputs, *parts, None if weights is None else harness.tensor(weights).nan_to_num()

    def _trained_by(self) -> Any:
        """The harness, or its replay where that is safe."""
        trainer, replayable = self.trainer, getattr(self.harness.network, "replayable", False)
        plain = trainer.world_size == trainer.accumulate_grad_batches == 1 and "mixed" not in trainer.precision
        if not (replayable and plain and fast_paths(self.device.type)):
            return self.harness
        self.replay = self.replay or Replay(self.harness)
        return self.replay

    def predict_step(self, batch: Any, batch_idx: int, dataloader_idx: int | None = None) -> Any:
        """Each series gets its own columns of the record that it is a member of.

        Samples that would all be alike, as the 500 that Darts' conformal models ask for, are forecast once.
        """
        self.starts = batch.pred_time if self.explained_time is None else self.explained_time
        asked = self.pred_num_samples
        copies = 1 if self.likelihood or self.mc_dropout else asked
        self.pred_num_samples = asked // copies
        forecasts, schemas, starts = super().predict_step(batch, batch_idx, dataloader_idx)
        forecasts, self.pred_num_samples = forecasts.repeat_interleave(copies, dim=0), asked
        if schemas is not None:
            apart = forecasts.unflatten(-1, (len(self.request.template.columns), -1))
            forecasts = torch.stack([apart[:, at, :, one["member"]] for at, one in enumerate(schemas)], 1).flatten(-2)
        return forecasts, schemas, starts

    def forward(self, x_in: PLModuleInput) -> PLModuleOutput:
        """A Darts batch through the model's `forecast`. The state counts the steps that Darts has rolled it on."""
        template, readings_mm = self.request.template, x_in.past_target.double().numpy(force=True)
        count, length, width = readings_mm.shape
        if width != len(template.columns):
            raise ModelError("To explain a network of stations, pass them as one series.")
        rolled, times = x_in.state or 0, pd.RangeIndex(count)
        if self.starts is not None:
            times = pd.Index(list(self.starts) * (count // len(self.starts))) + (rolled - 1) * template.step
        known = None if x_in.future_covariates is None else x_in.concatenate_future_along_time()
        weather, known = (
            np.empty((count, rows, 0)) if part is None else part.double().numpy(force=True)
            for part, rows in ((x_in.past_covariates, length), (known, length + self.output_chunk_length))
        )
        arrays = {"readings_mm": readings_mm, "held_mm": readings_mm, "weather": weather, "known": known}
        forecasts_mm = self.request.model.forecast(replace(template, **arrays, origin_times=times))
        rolled = min(rolled + self.pred_roll_size, self.pred_n - self.output_chunk_length)
        return PLModuleOutput(prediction=torch.from_numpy(forecasts_mm).to(x_in.past_target.device), state=rolled)

    def _produce_predict_output(self, x: PLModuleInput) -> PLModuleOutput:
        """Asked for one sample, Darts would draw it at random. The median is the forecast."""
        if self.likelihood and self.pred_num_samples == 1 and not self.predict_likelihood_parameters:
            output = self(x)
            return output.replace(prediction=output.prediction[..., self.likelihood.quantiles.index(0.5)])
        return super()._produce_predict_output(x)

    def set_mc_dropout(self, active: bool) -> None:
        if active and not self.harness.dropouts():
            raise ModelError("mc_dropout needs a network with dropout, and this one has none.")
        self.mc_dropout = active

    @property
    def supports_probabilistic_prediction(self) -> bool:
        return self.likelihood is not None or bool(self.harness.dropouts())

    def configure_callbacks(self) -> list[pl.Callback]:
        return self.recipe.callbacks()

    def configure_optimizers(self) -> Any:
        """As in Darts, but a module that sets `undecayed = True` gets no weight decay, and Adam is fused."""
        chosen = self.optimizer_cls
        self.optimizer_cls = partial(self._optimizer, chosen)
        try:
            return super().configure_optimizers()
        finally:
            self.optimizer_cls = chosen

    def _optimizer(self, kind: Any, params: Any, **settings: Any) -> torch.optim.Optimizer:
        modules = [module for module in self.modules() if getattr(module, "undecayed", False)]
        spared = dict.fromkeys(parameter for module in modules for parameter in module.parameters())
        groups: list[dict] = [{"params": [parameter for parameter in params if parameter not in spared]}]
        groups += [{"params": list(spared), "weight_decay": 0}] * bool(spared)
        fused = kind is torch.optim.Adam and "foreach" not in settings and "mixed" not in self.trainer.precision
        return kind(groups, **({"fused": True} if fused else {}) | settings)
