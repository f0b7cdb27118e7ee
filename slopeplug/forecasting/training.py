"""How every torch model is trained, ours and Darts' own alike, so that neither has an edge."""

from __future__ import annotations

import copy
import logging
import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import pytorch_lightning as pl
import torch
from torch.nn import L1Loss

from slopeplug.errors import ModelError
from slopeplug.forecasting.device import current_device

LOSS_SCALE_POWER = 0.25
"""Errors are divided by the window's scale to this power, so that a few surges do not dominate the loss."""
WARM_UP_SHARE, FIRST_RATE, LAST_RATE = 0.05, 0.04, 0.01
"""The rates are shares of the peak."""
NOTICES = ("'pin_memory'", "LeafSpec", "length of `list`", "enable_nested_tensor", "`transfer_batch_to_device`")
"""What torch and Lightning say at every call, and nobody need act on."""


@dataclass(frozen=True)
class Recipe:
    """The training settings that all networks share, with their defaults."""

    learning_rate: float = 3e-3
    """The peak of a brief warm-up and a cosine decay, unless Darts' `lr_scheduler_cls` is given."""
    weight_decay: float = 0
    """Adam's L2 penalty."""
    batch_size: int = 64
    """The windows in a training step."""
    n_epochs: int = 20
    """The most epochs."""
    batches_per_epoch: int | None = 50
    """Bounds an epoch, so that training time does not grow with the record. None uses every window."""
    holdout: float = 0.15
    """The share of the windows that is held out for validation, if no validation series is given."""
    patience: int = 10
    """Training stops after this many epochs with no gain in validation, and the best epoch is kept."""

    @classmethod
    def split(cls, settings: Mapping[str, Any]) -> tuple[Recipe, dict[str, Any]]:
        """The recipe among some settings, and the arguments of a Darts torch model that follows it.

        Parameters
        ----------
        settings
            Fields of the recipe, and any other arguments of the model.
        """
        given = dict(settings)
        recipe = cls(**{field.name: given.pop(field.name) for field in fields(cls) if field.name in given})
        if not 0 <= recipe.holdout < 1:
            raise ModelError(f"holdout is a share from 0 to below 1, not {recipe.holdout}.")
        nested: dict[str, dict[str, Any]] = {
            "optimizer_kwargs": {"lr": recipe.learning_rate, "weight_decay": recipe.weight_decay},
            "pl_trainer_kwargs": {"limit_train_batches": recipe.batches_per_epoch, "gradient_clip_val": 1.0},
        }
        given |= {name: defaults | (given.get(name) or {}) for name, defaults in nested.items()}
        return recipe, {"batch_size": recipe.batch_size, "n_epochs": recipe.n_epochs, "loss_fn": L1Loss(), **given}

    def callbacks(self) -> list[pl.Callback]:
        """The Lightning callbacks that set the learning rate and keep the best epoch."""
        return [WarmUpCosine(), KeepBestEpoch(self.patience)]


def loss_weights(scale_mm: Any, step_mm: Any) -> Any:
    """The weight in the loss of an error that is measured in its own window's scale.

    Parameters
    ----------
    scale_mm
        Each window's scale, as an array or a tensor.
    step_mm
        The training span's typical step.

    Returns
    -------
    array or Tensor
        The weights, 1 for a typical window.
    """
    return (scale_mm / step_mm) ** (1 - LOSS_SCALE_POWER)


class WarmUpCosine(pl.Callback):
    """A learning-rate schedule: a warm-up, and then a cosine decay.

    Sets the learning rate from the trainer's own step count, so that it holds when a checkpoint is resumed.
    """

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        steps = trainer.estimated_stepping_batches
        self.steps = max(steps, 40) if steps > 0 else math.inf  # with no last epoch, the rate stays at its peak

    def on_train_batch_start(self, trainer: pl.Trainer, pl_module: Any, batch: Any, batch_idx: int) -> None:
        if trainer.lr_scheduler_configs:
            return
        step, rise = trainer.global_step, WARM_UP_SHARE * (self.steps if self.steps < math.inf else 1000) - 1
        low, phase = (FIRST_RATE, 1 - step / rise) if step < rise else (LAST_RATE, (step - rise) / (self.steps - rise))
        for group in trainer.optimizers[0].param_groups:
            peak = group.setdefault("initial_lr", group["lr"])
            group["lr"] = peak * (low + (1 - low) * (1 + math.cos(math.pi * phase)) / 2)


class KeepBestEpoch(pl.Callback):
    """Stops once validation has not improved for `patience` epochs, and goes back to its best weights."""

    def __init__(self, patience: int) -> None:
        self.patience = patience
        self.loss, self.epoch = torch.inf, 0
        self.weights: dict[str, torch.Tensor] | None = None

    def on_validation_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if trainer.sanity_checking:
            return
        loss = float(trainer.callback_metrics["val_loss"])
        if loss < self.loss:
            self.loss, self.epoch = loss, trainer.current_epoch
            self.weights = copy.deepcopy(pl_module.state_dict())
        elif trainer.current_epoch - self.epoch >= self.patience:
            trainer.should_stop = True

    def on_train_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if self.weights is not None:
            pl_module.load_state_dict(self.weights)


def trainer_settings(given: Mapping[str, Any], *, quiet: bool = True) -> dict[str, Any]:
    """Lightning's settings for a run on one device that writes no file.

    Parameters
    ----------
    given
        The user's `pl_trainer_kwargs`, which override them.
    quiet
        Whether to silence Lightning's routine notices.

    Returns
    -------
    dict
        Arguments of a `Trainer`.
    """
    if quiet:
        for name in ("pytorch_lightning.utilities.rank_zero", "pytorch_lightning.accelerators.cuda"):
            logging.getLogger(name).setLevel(logging.WARNING)
        warnings.filterwarnings("ignore", f".*({'|'.join(NOTICES)})")
    device = torch.device(current_device())
    ours = device.index is not None and given.get("accelerator", "cuda") in ("cuda", "gpu", "auto")
    off = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False)
    devices = [device.index] if ours else 1
    return {"accelerator": device.type, "devices": devices, "num_sanity_val_steps": 0, **off, **given}
