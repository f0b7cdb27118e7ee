"""Training windows sent to the device many batches at a time, so that a step copies nothing from the host."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import fields
from typing import Any

import torch
from darts.utils.data import TorchTrainingBatch
from torch.utils.data import DataLoader

from slopeplug.forecasting.records import clean_windows

STAGED_BYTES = 2**26


class StagedBatch(TorchTrainingBatch):
    """Already cleaned, and on the device."""


def tensors_of(batch: Any) -> dict[str, torch.Tensor]:
    parts = {field.name: getattr(batch, field.name) for field in fields(batch)}
    return {name: part for name, part in parts.items() if isinstance(part, torch.Tensor)}


def cleaned(batch: Any) -> Any:
    """A batch on the host, less its spikes. Its past covariates end with the held readings, which only this needs."""
    held = batch.past_covariates[..., -batch.past_target.shape[-1] :]
    return batch.replace(past_target=torch.from_numpy(clean_windows(batch.past_target.numpy(), held.numpy())))


class StagedBatches:
    """The batches of a Darts loader, in the same order. `module` tells the device and the length of an epoch."""

    def __init__(self, loader: Any, module: Any) -> None:
        self.loader, self.module = loader, module

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[StagedBatch]:
        loader, size = self.loader, self.loader.batch_size
        batch_bytes = size * sum(array.nbytes for array in loader.dataset[0].iter_arrays())
        batches = max(1, min(STAGED_BYTES // batch_bytes, self.module.trainer.num_training_batches))
        for many in DataLoader(loader.dataset, size * batches, sampler=loader.sampler, collate_fn=loader.collate_fn):
            split = {name: part.to(self.module.device).split(size) for name, part in tensors_of(cleaned(many)).items()}
            for tensors in zip(*split.values(), strict=True):
                yield StagedBatch(**dict(zip(split, tensors, strict=True)))
