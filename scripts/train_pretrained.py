"""Train the weights of the `pretrained` model on simulated series alone.

    python scripts/train_pretrained.py plugins/slopeplug_pretrained/weights.safetensors

It is seeded and uses one thread. Matrix products run in bfloat16, which is quick only on a processor that has it.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file

from slopeplug.simulation import simulate_series
from slopeplug_pretrained.inputs import ROWS, describe
from slopeplug_pretrained.network import KNOTS, LAYERS, QUANTILES, knot_shares, perceptron, quantile_moves

STEPS, BATCH = 7000, 2048
BATCHES_A_POOL, WINDOWS_A_SERIES = 16, 64
LEAD_EDGES = np.array([1, 2, 3, 5, 8, 13, 20, 32, 64, KNOTS[-1] + 1])
"""A window is scored at one random lead from each of these ranges."""
LEAD_WEIGHTS = torch.tensor([1, 1, 1, 1, 1, 1, 1, 0.6, 0.3])
SHORT_SHARE = 0.25
"""Of the windows that are cut short, as at the start of a record."""


def examples(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Windows of one new series, newest reading first; its period; their leads; and the movement that followed."""
    readings, speed, period = simulate_series(rng)
    rows = np.flatnonzero(np.isfinite(readings[: -KNOTS[2]]))[3:]
    if not len(rows):
        return examples(rng)
    # Fast movement is rare, and makes most of the error in mm.
    chance = np.cumsum(1 + 4 * np.sqrt(speed[rows - 1] / (speed[rows].mean() + 0.3)))
    origins = rows[chance.searchsorted(rng.uniform(0, chance[-1], WINDOWS_A_SERIES))]
    padded = np.pad(readings, (ROWS, KNOTS[-1]), constant_values=np.nan)
    paths = np.lib.stride_tricks.sliding_window_view(padded, ROWS)[origins + 1, ::-1]
    for short in np.flatnonzero(rng.random(len(paths)) < SHORT_SHARE):
        paths[short, int(6 * (ROWS / 6) ** np.sqrt(rng.random())) :] = np.nan
    leads = rng.integers(LEAD_EDGES[:-1], LEAD_EDGES[1:], (len(origins), len(LEAD_WEIGHTS)))
    inputs = describe(paths, np.full(len(paths), period), leads)
    units = np.where(inputs.unit_mm, inputs.unit_mm, np.nan)[:, None]
    moved = (padded[ROWS + origins[:, None] + leads] - paths[:, :1]) / units
    return *inputs[:4], leads.astype(np.float32), moved.astype(np.float32)


def batches(rng: np.random.Generator, size: int) -> Iterator[list[torch.Tensor]]:
    """Shuffled batches without end. No window is used twice."""
    while True:
        drawn = [examples(rng) for _ in range(-(-BATCHES_A_POOL * size // WINDOWS_A_SERIES))]
        pool = [np.concatenate(part) for part in zip(*drawn, strict=True)]
        for chosen in rng.permutation(len(pool[0]))[: BATCHES_A_POOL * size].reshape(-1, size):
            *inputs, leads, moved = (part[chosen] for part in pool)
            yield [torch.from_numpy(part) for part in (*inputs, leads, knot_shares(leads), moved)]


def pinball_loss(weights: dict[str, torch.Tensor], batch: list[torch.Tensor]) -> tuple[torch.Tensor, float]:
    """The loss, with each forecast's in units of its own spread; and the mean log of the plain loss, to watch."""
    features, *inputs, moved = batch
    outputs = perceptron({name: array.bfloat16() for name, array in weights.items()}, features.bfloat16()).float()
    outputs.register_hook(lambda gradient: gradient.clamp(-30 / len(moved), 30 / len(moved)))
    found, levels = quantile_moves(torch, outputs, *inputs), torch.tensor(QUANTILES)
    missed = moved.nan_to_num()[..., None] - found
    losses = torch.maximum(levels * missed, (levels - 1) * missed) @ torch.tensor([1.0, 0.5, 2.0, 0.5, 1.0])
    spread = (found[..., 3] - found[..., 1] + 0.1 * (found[..., 4] - found[..., 0])).detach() + 0.1
    read = moved.isfinite()
    return (losses * read * LEAD_WEIGHTS / spread).sum() / len(moved), (losses[read] + 0.1).log().mean().item()


def train(path: Path, steps: int, size: int, seed: int) -> None:
    """Muon for the square layers and AdamW for the rest, at a rate that is held and then falls to nothing."""
    torch.manual_seed(seed)
    weights = {}
    for name, (inputs, outputs) in LAYERS.items():
        gain = {"first": 0.7, "inner": 1.4, "outer": 0.3, "last": 0.02}[name.rstrip("0123456789")]
        weights[f"{name}.weight"] = (gain * torch.randn(inputs, outputs) / inputs**0.5).requires_grad_()
        weights[f"{name}.bias"] = torch.zeros(outputs, requires_grad=True)
    by_muon = [name for name in weights if name.endswith("weight") and not name.startswith("last")]
    optimizers = [
        torch.optim.Muon([weights[name] for name in by_muon], lr=0.012, weight_decay=0.02, ns_steps=4),
        torch.optim.AdamW([weights[name] for name in weights if name not in by_muon], 0.0015, (0.9, 0.98), fused=True),
    ]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(one, lambda step: min((step + 1) / 60, 1, (1 - step / steps) / 0.8))
        for one in optimizers
    ]
    watched = []
    for step, batch in zip(range(1, steps + 1), batches(np.random.default_rng(seed), size), strict=False):
        loss, log_loss = pinball_loss(weights, batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 5.0, error_if_nonfinite=True)
        for optimizer, schedule in zip(optimizers, schedules, strict=True):
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
        watched.append(log_loss)
        if step % 200 == 0 or step == steps:
            print(f"step {step}: log loss {np.mean(watched[-200:]):.4f}, {time.process_time():.0f} CPU s", flush=True)
            save_file({name: array.detach().half().numpy() for name, array in weights.items()}, path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", type=Path, help="where to write the weights")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--batch", type=int, default=BATCH)
    parser.add_argument("--seed", type=int, default=0)
    asked = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    train(asked.path, asked.steps, asked.batch, asked.seed)
