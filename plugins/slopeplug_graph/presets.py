"""The settings of the paper's tables 1 and 2, and the default search over its three lambdas."""

from typing import Any

from torch.optim.lr_scheduler import MultiStepLR

LAMBDA_GRID = {"lambda1": (0.3, 1.0, 3.0), "lambda2": (0.25, 0.75, 2.25), "lambda3": (0.1, 1.0)}

PAPER_TRAINING: dict[str, Any] = {
    "input_chunk_length": 96,
    "output_chunk_length": 96,
    "batch_size": 32,
    "learning_rate": 0.002,
    "weight_decay": 1e-4,
    "optimizer_kwargs": {"eps": 1e-8},
    "lr_scheduler_cls": MultiStepLR,
    "lr_scheduler_kwargs": {"milestones": [1, 50], "gamma": 0.5},
    "pl_trainer_kwargs": {"gradient_clip_val": 5},
    # The paper leaves the length of training open.
    "n_epochs": 100,
    "batches_per_epoch": None,
    "patience": 20,
}
PAPER_DCRNN = {**PAPER_TRAINING, "hidden_size": 64, "layers": 2, "sampling_decay": 2000, "group_steps": 1}
PAPER_WAVENET = {
    **PAPER_TRAINING,
    "channels": 32,
    "skip_channels": 256,
    "end_channels": 512,
    "layers": 8,
    "dropout": 0.3,
}
