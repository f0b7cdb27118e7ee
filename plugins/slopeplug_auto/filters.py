"""A bank of Kalman filters, weighted in each window by how well each has just been forecasting there.

It needs no training, so it serves from the first few readings, and in movement unlike any seen before.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from slopeplug.threads import in_slices
from slopeplug_auto.kalman import DAMPING, LASTING, LATEST, RECENT, run_bank

UNKNOWN = 1e8
"""The prior variance of a state of which nothing is known."""
LOST_RATIO, LOST_POWER = 2.0, 15.0
"""A filter whose latest errors are past this many times the best one's has lost the station, whatever its record."""
SCARCE_READINGS = 10
LEAST_ERROR = 0.02
"""In noises. It is added to a filter's errors before their logarithm is taken."""
EVIDENCE = np.array([[[4.0, 3.0, 1.0], [3.5, 0.0, 0.5]], [[0.0, 4.3, 3.5], [0.0, 0.8, 2.0]]])
"""A weight falls as the filter's errors to these powers: (first or last lead, recent or lasting, backtested lead)."""
CELLS_A_TASK = 2**14


class Filter(NamedTuple):
    """The settings of one Kalman filter.

    The first seven fields are a column of the table in `kalman`.
    """

    q_level: float = 0.0
    q_velocity: float = 0.0
    q_acceleration: float = 0.0
    damping: float = 1.0
    velocity_prior: float = UNKNOWN
    acceleration_prior: float = 0.0
    wary: bool = False
    log_prior: float = 0.0
    """The log of its weight before any evidence."""
    scarce_log_prior: float = 0.0
    """Added to that in a window of ten readings, and less in one of more."""


class Tracking(NamedTuple):
    """What the bank of filters makes of a batch of windows.

    Movement is in mm from the last reading. Axes are (window, lead), then filter.
    """

    blend_mm: np.ndarray
    each_mm: np.ndarray
    doubt_mm: np.ndarray
    """How far the filters disagree."""
    error_mm: np.ndarray
    """The size of their recent errors."""
    noise_mm: np.ndarray
    """One a window, as is the velocity."""
    mm_per_step: np.ndarray
    errors: np.ndarray
    """Each filter's backtest, in noises: (window, memory, backtested lead, filter)."""


def bank(horizon: int) -> list[Filter]:
    """The filters for a horizon.

    The numbers are roughly the steps over which a filter averages. A long horizon stretches the longer ones.
    """

    def q(steps: float, order: int) -> float:
        stretch = max(1, np.log(2 * horizon) / np.log(32)) if steps > 1 else 1
        return steps ** (-2 * order * stretch)

    slowly, quickly = 1 - 1 / (1 + 0.7 * horizon), 1 - 1 / (1 + 0.2 * horizon)
    at_rest = [
        Filter(q(steps, 1), velocity_prior=0, wary=steps >= 1, log_prior=log_prior, scarce_log_prior=4)
        for steps, log_prior in ((0.01, 0.2), (1, -0.3), (2.5, 0), (6, 0.5), (20, 0))
    ]
    creeping = [
        Filter(q(steps, 1), wary=steps >= 1, log_prior=log_prior, scarce_log_prior=-4)
        for steps, log_prior in ((0.01, -0.3), (1, 0), (3, 0), (10, 0.6), (30, 1))
    ]
    changing_speed = [
        Filter(0, q(0.3, 2), log_prior=0.2),
        Filter(0, q(1.5, 2), log_prior=-0.5),
        Filter(0, q(5, 2), log_prior=-0.8),
        Filter(0, q(16, 2), wary=True),
        Filter(q(0.1, 1), q(0.1, 1) * q(8, 1), log_prior=-0.5),
        Filter(q(1, 1), q(20, 1), log_prior=-1.3),
    ]
    slowing = [
        Filter(0, q(0.3, 2), damping=slowly, log_prior=2.7),
        Filter(0, q(1.5, 2), damping=slowly, log_prior=-0.3),
        Filter(0, q(0.5, 2), damping=quickly, log_prior=-0.3),
        Filter(0, q(2, 2), damping=slowly, acceleration_prior=UNKNOWN, log_prior=-1.2),
    ]
    accelerating = [
        Filter(0, 0, q(steps, 3), acceleration_prior=UNKNOWN**0.5, log_prior=log_prior, scarce_log_prior=2)
        for steps, log_prior in ((0.8, -0.4), (2, 1.4), (5, -0.2), (14, -0.3))
    ]
    return at_rest + creeping + changing_speed + slowing + accelerating


def track(paths_mm: np.ndarray, horizon: int, leads: np.ndarray) -> Tracking:
    """Forecast windows (window, time), given in mm from their last reading, at these leads.

    >>> path = 0.5 * np.arange(40.0) ** 2 + np.random.default_rng(0).normal(0, 0.1, 40)
    >>> track(path[None] - path[-1], 3, np.array([3])).blend_mm.round(-1)  # the truth is 121.5
    array([[120.]])
    """
    table, length = np.ascontiguousarray(np.array(bank(horizon), float).T), paths_mm.shape[1]
    gains = _gains(table[DAMPING], max(length, horizon))
    tested = np.array([1, max(1, round(horizon / 3)), horizon])
    recent_steps, lasting_steps, latest_steps = 8 + 1.5 * horizon, 40 + 6 * horizon, 1.5
    memory = np.exp(-np.arange(length) / np.array([[recent_steps], [lasting_steps], [latest_steps]]))
    paths_mm = np.ascontiguousarray(paths_mm)
    parts = in_slices(
        lambda rows: run_bank(paths_mm[rows], table, gains, tested, memory), len(paths_mm), CELLS_A_TASK // length
    )
    states_mm, noise_mm, errors = map(np.concatenate, zip(*parts, strict=True))

    scarcity = SCARCE_READINGS / np.maximum(np.isfinite(paths_mm).sum(axis=1, keepdims=True), 1)
    against = np.einsum("eml,wmlf->ewf", EVIDENCE, np.log(errors[:, [RECENT, LASTING]] + LEAST_ERROR))
    latest = np.log(errors[:, LATEST, 0] + 1)
    against += LOST_POWER * np.maximum(latest - latest.min(axis=1, keepdims=True) - np.log(LOST_RATIO), 0)
    log_prior, scarce_log_prior = table[-2:]
    near, far = softmax(log_prior + scarce_log_prior * scarcity - against, axis=-1)[..., None]
    each_mm = np.einsum("wsf,hsf->whf", states_mm, gains[leads])
    share = np.sqrt((leads - 1) / max(horizon - 1, 1))
    blend_mm = (1 - share) * (each_mm @ near)[..., 0] + share * (each_mm @ far)[..., 0]
    return Tracking(
        blend_mm=blend_mm,
        each_mm=each_mm,
        doubt_mm=(np.abs(each_mm - blend_mm[..., None]) @ far)[..., 0],
        error_mm=noise_mm[:, None] * ((errors[:, RECENT] @ far)[..., 0] @ interpolation(tested, leads)),
        noise_mm=noise_mm,
        mm_per_step=(states_mm[:, 1] * far[..., 0]).sum(axis=1),
        errors=errors,
    )


def interpolation(knots: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """The matrix (knot, lead) that carries values at the knots to the leads, in straight lines."""
    return np.array([np.interp(leads, knots, one) for one in np.eye(len(knots))])


def _gains(damping: np.ndarray, steps: int) -> np.ndarray:
    """What level, velocity and acceleration each add to a forecast from 0 to `steps` on, (step, state, filter)."""
    kept = damping ** np.arange(steps + 1)[:, None]
    from_velocity = kept.cumsum(axis=0) - kept
    return np.stack([np.ones_like(kept), from_velocity, from_velocity.cumsum(axis=0) - from_velocity], axis=1)
