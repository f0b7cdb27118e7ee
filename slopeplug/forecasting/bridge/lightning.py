"""The Lightning module that Darts trains: masked loss, learning-rate schedule and the best epoch."""

from __future__ import annotations

from typing import Any, NamedTuple

import pytorch_lightning as pl
import torch
from darts.models.forecasting.pl_forecasting_module import PLForecastingModule
from darts.utils.data import ModuleStage, PLModuleInput, PLModuleOutput
from torch import Tensor

from slopeplug.forecasting.bridge.staging import StagedBatch, cleaned, tensors_of
from slopeplug.forecasting.columns import column_positions
from slopeplug.forecasting.device import fast_paths
from slopeplug.forecasting.harness import Harness, RawBatch
from slopeplug.forecasting.replaying import Replay
from slopeplug.forecasting.training import LOSS_SCALE_POWER, KeepBestEpoch


class Regime(NamedTuple):
    patience: int
    sees_labels: bool
    joint: bool


class HarnessModule(PLForecastingModule):
    """`harness` and `regime` are set after construction, since Darts pickles every constructor argument."""

    harness: Harness
    regime: Regime
    optimizer_cls: Any

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)

    def on_before_batch_transfer(self, batch: Any, dataloader_idx: int) -> Any:
        return batch if isinstance(batch, StagedBatch) else cleaned(batch)

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        """Lightning would also copy each window's schema."""
        return batch.replace(**super().transfer_batch_to_device(tensors_of(batch), device, dataloader_idx))

    def on_train_start(self) -> None:
        if fast_paths(self.device.type) and self.trainer.world_size == 1:
            for module in self._replayable():
                module.forward = Replay(module)

    def on_train_end(self) -> None:
        for module in self._replayable():
            vars(module).pop("forward", None)

    def _replayable(self) -> list[torch.nn.Module]:
        return [module for module in self.harness.network.modules() if getattr(module, "replayable", False)]

    def forward(self, x_in: PLModuleInput) -> PLModuleOutput:
        known = None if x_in.future_covariates is None else x_in.concatenate_future_along_time()
        teaching = self.regime.sees_labels and x_in.stage is ModuleStage.TRAIN
        batch = RawBatch(x_in.past_target, x_in.past_covariates, known, x_in.future_target if teaching else None)
        forecast_mm, levelled = self.harness(batch)
        return PLModuleOutput(prediction=forecast_mm, state=levelled)

    def _compute_loss(self, output: PLModuleOutput, target: Tensor, criterion: Any, sample_weight: Any) -> Tensor:
        """The loss on the rebuilt trajectory, over real readings only."""
        step_mm, levelled = self.harness.step_mm, output.state
        unit_mm = step_mm * (levelled.scale_mm / step_mm) ** LOSS_SCALE_POWER
        moved = (target - levelled.level_mm) / unit_mm
        seen = ~moved.isnan()
        forecast = (output.prediction - levelled.level_mm[..., None]) / unit_mm[..., None]
        masked = output.replace(prediction=torch.where(seen[..., None], forecast, 0))
        loss = super()._compute_loss(masked, moved.nan_to_num(), criterion, sample_weight)
        return loss * seen.numel() / seen.sum().clamp(min=1)

    def _update_metrics(self, output: PLModuleOutput, target: Tensor, metrics: Any) -> None:
        if len(metrics):
            whole = (target + output.state.level_mm).isfinite().all(dim=-1)
            scored = output.replace(prediction=output.prediction[whole][None])
            super()._update_metrics(scored, target[whole][None], metrics)

    def _produce_predict_output(self, x: PLModuleInput) -> PLModuleOutput:
        """Asked for one sample, Darts would draw it at random. The median is the forecast."""
        if self.likelihood and self.pred_num_samples == 1 and not self.predict_likelihood_parameters:
            output = self(x)
            return output.replace(prediction=output.prediction[..., self.likelihood.quantiles.index(0.5)])
        return super()._produce_predict_output(x)

    def predict_step(self, batch: Any, batch_idx: int, dataloader_idx: int | None = None) -> Any:
        """Hand the columns back in the caller's order, because Darts' metrics match them by position."""
        forecasts, schemas, times = super().predict_step(batch, batch_idx, dataloader_idx)
        fitted = self.harness.layout.columns
        positions = column_positions(list(schemas[0]["columns"]), fitted, joint=self.regime.joint)
        return forecasts.unflatten(-1, (len(fitted), -1))[..., positions, :].flatten(-2), schemas, times

    def configure_callbacks(self) -> list[pl.Callback]:
        return [KeepBestEpoch(self.regime.patience)]

    def configure_optimizers(self) -> Any:
        """Unless a scheduler is given, the rate warms up briefly and then falls along a cosine."""
        chosen = self.optimizer_cls
        # Darts builds the scheduler straight after the optimiser, and a scheduler must see every group.
        self.optimizer_cls = lambda **settings: self._spared_from_decay(chosen(**settings))
        try:
            optimizer = super().configure_optimizers()
        finally:
            self.optimizer_cls = chosen
        if self.lr_scheduler_cls is not None:
            return optimizer
        steps = max(int(self.trainer.estimated_stepping_batches), 40)
        peak = optimizer.defaults["lr"]
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, peak, total_steps=steps, pct_start=0.05, cycle_momentum=False, final_div_factor=4
        )
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]

    def _spared_from_decay(self, optimizer: torch.optim.Optimizer) -> torch.optim.Optimizer:
        """A module that sets `undecayed = True` gets no weight decay."""
        modules = [module for module in self.modules() if getattr(module, "undecayed", False)]
        spared = dict.fromkeys(parameter for module in modules for parameter in module.parameters())
        if spared and optimizer.defaults.get("weight_decay"):
            (group,) = optimizer.param_groups
            group["params"] = [parameter for parameter in group["params"] if parameter not in spared]
            optimizer.add_param_group({"params": list(spared), "weight_decay": 0})
        return optimizer
