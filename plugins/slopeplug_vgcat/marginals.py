"""Weather attention on a CPU, without forming a key or a value.

A token is a sum of three parts, so its score is too, and the context needs only three sums of the weights p:

    score[v, t] = by_step[t] + by_variable[v] + by_value[v] * weather[v, t]
    sums = (sum over v of p,  sum over t of p,  sum over t of p * weather)

That takes a few operations for each score, where attention in general takes four times the head's width.
Scores and sums are laid out alike along the last axis: `steps` numbers, then `variables` twice.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from slopeplug.signal import compiled
from slopeplug.threads import in_slices

kernel = compiled(fastmath=True)
f32 = np.float32


class SoftmaxSums(torch.autograd.Function):
    """Score parts (batch, query, part) and weather (batch, variable, step), in float32, to the three sums."""

    @staticmethod
    def forward(context: Any, parts: Tensor, weather: Tensor) -> Tensor:
        parts, weather = parts.contiguous(), weather.contiguous()
        sums, log_totals = torch.empty_like(parts), parts.new_empty(parts.shape[:2])
        _over_batch(_forward, parts, weather, sums, log_totals)
        context.save_for_backward(parts, weather, sums, log_totals)
        return sums

    @staticmethod
    def backward(context: Any, from_sums: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        to_parts = torch.empty_like(context.saved_tensors[0])
        _over_batch(_backward, *context.saved_tensors, from_sums.contiguous(), to_parts)
        return to_parts, None


def _over_batch(work: Callable[..., None], *tensors: Tensor) -> None:
    arrays, batch = [one.detach().numpy() for one in tensors], len(tensors[0])
    in_slices(lambda rows: work(*(array[rows] for array in arrays)), batch, -(-batch // torch.get_num_threads()))


@kernel
def _exp(x: np.float32) -> np.float32:
    """exp(x) for x up to 0, to float32's precision, in a form that vectorises: 2^n times a short series."""
    x = max(x, f32(-60))
    n = np.floor(x * f32(1.44269504) + f32(0.5))
    r = x - n * f32(0.69314718)
    series = f32(1 / 24) + r * (f32(1 / 120) + r * f32(1 / 720))
    series = f32(1) + r * (f32(1) + r * (f32(1 / 2) + r * (f32(1 / 6) + r * series)))
    return series * np.int32(n * f32(2**23) + f32(127 * 2**23)).view(f32)


@kernel
def _forward(parts: np.ndarray, weather: np.ndarray, sums: np.ndarray, log_totals: np.ndarray) -> None:
    batch, variables, steps = weather.shape
    tops, by_step = np.empty(steps, f32), np.empty(steps, f32)
    for b in range(batch):
        for q in range(parts.shape[1]):
            part, found = parts[b, q], sums[b, q]
            tops[:] = -1e30
            for v in range(variables):
                offset, gain, values = part[steps + v], part[steps + variables + v], weather[b, v]
                for t in range(steps):
                    tops[t] = max(tops[t], part[t] + offset + gain * values[t])
            top, total = tops[0], f32(0)
            for t in range(steps):
                top, by_step[t] = max(top, tops[t]), 0
            for v in range(variables):
                offset, gain, values = part[steps + v] - top, part[steps + variables + v], weather[b, v]
                plain = weighted = f32(0)
                for t in range(steps):
                    weight = _exp(part[t] + offset + gain * values[t])
                    by_step[t] += weight
                    plain += weight
                    weighted += weight * values[t]
                found[steps + v], found[steps + variables + v] = plain, weighted
                total += plain
            for t in range(steps):
                found[t] = by_step[t]
            for at in range(len(found)):
                found[at] /= total
            log_totals[b, q] = top + np.log(total)


@kernel
def _backward(
    parts: np.ndarray,
    weather: np.ndarray,
    sums: np.ndarray,
    log_totals: np.ndarray,
    from_sums: np.ndarray,
    to_parts: np.ndarray,
) -> None:
    """A score's gradient is p (g - the mean of g under p), and g has the same three parts as a score."""
    batch, variables, steps = weather.shape
    by_step = np.empty(steps, f32)
    for b in range(batch):
        for q in range(parts.shape[1]):
            part, given, found, mean = parts[b, q], from_sums[b, q], to_parts[b, q], f32(0)
            for at in range(len(given)):
                mean += given[at] * sums[b, q, at]
            by_step[:] = 0
            for v in range(variables):
                offset, gain, values = part[steps + v] - log_totals[b, q], part[steps + variables + v], weather[b, v]
                given_offset, given_gain = given[steps + v] - mean, given[steps + variables + v]
                plain = weighted = f32(0)
                for t in range(steps):
                    slope = _exp(part[t] + offset + gain * values[t]) * (
                        given[t] + given_offset + given_gain * values[t]
                    )
                    by_step[t] += slope
                    plain += slope
                    weighted += slope * values[t]
                found[steps + v], found[steps + variables + v] = plain, weighted
            for t in range(steps):
                found[t] = by_step[t]
