"""Training habits that our networks and the stock ones share, so that neither has an edge."""

from __future__ import annotations

import copy
import logging
import warnings
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor

from slopeplug.forecasting.device import current_device

LOSS_SCALE_POWER = 0.25
"""Errors are divided by the window's scale to this power: at 0 surges drown all else, at 1 they count as rest."""


class KeepBestEpoch(pl.Callback):
    """Stop once validation has not improved for `patience` epochs, and go back to its best weights."""

    def __init__(self, patience: int) -> None:
        self.patience = patience
        self.loss, self.epoch = torch.inf, 0
        self.weights: dict[str, Tensor] | None = None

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


def trainer_defaults() -> dict[str, Any]:
    """Lightning's settings for a quiet run on one device that writes no file."""
    device = torch.device(current_device())
    return {
        "accelerator": device.type,
        "devices": 1 if device.index is None else [device.index],
        "logger": False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
        "num_sanity_val_steps": 0,
    }


def quieten_lightning() -> None:
    """Drop the hardware banner and notices that Lightning prints at every call."""
    for name in ("pytorch_lightning.utilities.rank_zero", "pytorch_lightning.accelerators.cuda"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", ".*'pin_memory' argument is set as true.*")
    warnings.filterwarnings("ignore", ".*LeafSpec.*")
    warnings.filterwarnings("ignore", "Total length of `list` across ranks is zero")  # no windows to validate on
    warnings.filterwarnings("ignore", "enable_nested_tensor is True")
    warnings.filterwarnings("ignore", ".*You have overridden `(on_before_batch_transfer|transfer_batch_to_device)`")
