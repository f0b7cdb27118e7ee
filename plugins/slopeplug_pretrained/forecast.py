"""Quantile forecasts of single paths, with any gaps and to any horizon."""

from __future__ import annotations

from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from slopeplug.signal import chord_misses, compiled, fill_gaps, median
from slopeplug_pretrained.inputs import ROWS, describe
from slopeplug_pretrained.network import KNOTS, QUANTILES, knot_shares, perceptron, quantile_moves

LONGEST_LEAD = 96
"""Later leads are forecast from a coarser grid."""
LONGEST_PERIOD = 400
FASTEST_CREEP = 30.0
"""A step, in median distances of a reading from its neighbours' chord. Training held little that was faster."""
CREEP_READINGS = 4
"""The speed of creep is taken over this many intervals."""
PATHS_AT_ONCE = 512


@cache
def shipped_weights() -> dict[str, np.ndarray]:
    arrays = load_file(Path(__file__).with_name("weights.safetensors"))
    return {name: array.astype(np.float32) for name, array in arrays.items()}


def stride_for(horizon: int) -> int:
    """The rows in a step of the coarser grid."""
    return -(-horizon // LONGEST_LEAD)


def forecast_moves_mm(
    paths_mm: np.ndarray, cycles: tuple[float, ...], horizon: int, fast_creep: bool = False
) -> np.ndarray:
    """Quantiles of the movement from each path's last reading, (path, lead, quantile).

    Parameters
    ----------
    paths_mm
        (path, time), ending at the origin, with NaN in gaps. A path with under two readings gives no movement.
    cycles
        The steps in a day and in a year, if the grid has dates.
    horizon
        The number of leads.
    fast_creep
        Whether creep beyond `FASTEST_CREEP` is taken out before the network sees a path, and added to its forecast.
    """
    forecast = _moves_with_creep_mm if fast_creep else _moves_mm
    leads, stride = np.arange(1, horizon + 1), stride_for(horizon)
    moves_mm = np.empty((len(paths_mm), horizon, len(QUANTILES)))
    for first in range(0, len(paths_mm), PATHS_AT_ONCE):
        chosen = slice(first, first + PATHS_AT_ONCE)
        newest_first, silence = _from_last_reading(paths_mm[chosen])
        moves_mm[chosen, :LONGEST_LEAD] = forecast(newest_first, cycles, silence + leads[:LONGEST_LEAD], 1)
        if stride > 1:
            # The coarse forecast carries on from the end of the fine one.
            far_mm = forecast(_coarsened(newest_first, stride), cycles, silence + leads[LONGEST_LEAD - 1 :], stride)
            seam_mm = moves_mm[chosen, LONGEST_LEAD - 1, None] - far_mm[:, :1]
            moves_mm[chosen, LONGEST_LEAD:] = far_mm[:, 1:] + seam_mm * (LONGEST_LEAD / leads[LONGEST_LEAD:, None]) ** 2
    return np.sort(moves_mm) if stride > 1 else moves_mm


def _moves_with_creep_mm(
    newest_first: np.ndarray, cycles: tuple[float, ...], leads: np.ndarray, stride: int
) -> np.ndarray:
    paths_mm = newest_first[:, :ROWS].astype(float)
    excess_mm_per_step = _take_out_fast_creep(paths_mm)
    crept_mm = excess_mm_per_step[:, None] * np.minimum(leads / stride, KNOTS[-1])
    return _moves_mm(paths_mm, cycles, leads, stride) + crept_mm[..., None]


@compiled()
def _take_out_fast_creep(newest_first: np.ndarray) -> np.ndarray:
    """Slow each path in place until its slowest stretch is within `FASTEST_CREEP`, and return the speed taken out."""
    excess_mm_per_step = np.zeros(len(newest_first))
    for number, path_mm in enumerate(newest_first):
        ages = np.flatnonzero(np.isfinite(path_mm))
        if len(ages) <= CREEP_READINGS:
            continue
        way, slowest = np.sign(path_mm[ages[0]] - path_mm[ages[-1]]), np.inf
        for at in range(len(ages) - CREEP_READINGS):
            newer, older = ages[at], ages[at + CREEP_READINGS]
            slowest = min(slowest, way * (path_mm[newer] - path_mm[older]) / (older - newer))
            if slowest <= 0:
                break
        else:
            misses_mm = chord_misses(ages, path_mm[ages])
            excess_mm_per_step[number] = way * max(0.0, slowest - FASTEST_CREEP * median(misses_mm, len(misses_mm)))
            path_mm += excess_mm_per_step[number] * np.arange(len(path_mm))
    return excess_mm_per_step


def _moves_mm(newest_first: np.ndarray, cycles: tuple[float, ...], leads: np.ndarray, stride: int) -> np.ndarray:
    period = next((steps / stride for steps in cycles if 3 <= steps / stride <= LONGEST_PERIOD), 0.0)
    leads = np.minimum(leads / stride, KNOTS[-1]).astype(np.float32)
    features, levels, slopes, shapes, unit_mm = describe(newest_first[:, :ROWS], np.full(len(leads), period), leads)
    moves = quantile_moves(
        np, perceptron(shipped_weights(), features), levels, slopes, shapes, leads, knot_shares(leads)
    )
    return np.where(unit_mm[:, None, None] < 0, moves[..., ::-1], moves) * unit_mm[:, None, None]


def _from_last_reading(paths_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The paths reversed, so that each starts at its last reading; and the steps since that reading, (path, 1)."""
    newest_first = paths_mm[:, ::-1].copy()
    silence = np.isfinite(newest_first).argmax(axis=1)
    for path in np.flatnonzero(silence):
        newest_first[path] = np.roll(newest_first[path], -silence[path])
    return newest_first, silence[:, None]


def _coarsened(newest_first: np.ndarray, stride: int) -> np.ndarray:
    """Every `stride`-th row. A gap there is interpolated if one of the rows that it stands for was read."""
    read = np.logical_or.reduceat(np.isfinite(newest_first), np.arange(0, newest_first.shape[1], stride), axis=1)
    return np.where(read, fill_gaps(newest_first)[:, ::stride], np.nan)
