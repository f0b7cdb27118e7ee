"""The inner loop: run every filter of the bank along each window, and note how well each has been forecasting.

In units of the window's noise, a filter's model is

    reading = level + N(0, 1)
    level' = level + velocity + N(0, q_level)
    velocity' = damping * velocity + acceleration + N(0, q_velocity)
    acceleration' = acceleration + N(0, q_acceleration)

With damping, the acceleration term sustains a steady creep to which the velocity returns.
"""

from __future__ import annotations

import numpy as np

from slopeplug.signal import chord_misses, compiled, median

Q_LEVEL, Q_VELOCITY, Q_ACCELERATION, DAMPING, VELOCITY_PRIOR, ACCELERATION_PRIOR, WARY = range(7)
"""The rows of a bank's table, which has a column a filter."""
RECENT, LASTING, LATEST = range(3)
"""The memories over which errors are averaged."""

OUTLIER = 3.07
"""In standard errors of a filter's forecast."""
SIGMAS_A_CHORD_MISS = 1.2
SMALLEST_MM = 1e-9

kernel = compiled(fastmath={"arcp", "contract", "nsz", "reassoc"})


def run_bank(
    paths_mm: np.ndarray, table: np.ndarray, gains: np.ndarray, leads: np.ndarray, memory: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Filter (window, time), with NaN in gaps. `gains[h]` turns a state into its forecast h steps on.

    Returns the last states in mm (window, 3, filter), the noise in mm, and the errors in noises (window, memory,
    lead, filter), averaged with the weights `memory[:, age]`.
    """
    (count, length), width = paths_mm.shape, table.shape[1]
    states, noise_mm = np.zeros((count, 3, width)), np.full(count, SMALLEST_MM)
    errors, history = np.zeros((count, len(memory), len(leads), width)), np.zeros((length, 3, width))
    _run(paths_mm, table, gains, leads, memory, np.empty(length, np.int64), history, states, noise_mm, errors)
    return states, noise_mm, errors


@kernel
def _run(
    paths_mm: np.ndarray,
    table: np.ndarray,
    gains: np.ndarray,
    leads: np.ndarray,
    memory: np.ndarray,
    rows: np.ndarray,
    history: np.ndarray,
    states: np.ndarray,
    noise_mm: np.ndarray,
    errors: np.ndarray,
) -> None:
    path = np.empty(len(rows))
    for window, path_mm in enumerate(paths_mm):
        read = 0
        for row in range(len(path)):
            rows[read], path[read] = row, path_mm[row]
            read += not np.isnan(path_mm[row])
        if read:
            noise = noise_mm[window] = _noise_mm(rows[:read], path[:read])
            for row in range(len(path)):
                path[row] = path_mm[row] / noise
            _filter(path, rows[0], table, history)
            for state in range(3):
                for k in range(table.shape[1]):
                    states[window, state, k] = history[-1, state, k] * noise
            _backtest(path, rows[:read], history, gains, leads, memory, errors[window])


@kernel
def _noise_mm(rows: np.ndarray, readings_mm: np.ndarray) -> float:
    """The noise of a window's readings.

    From each reading's distance to the chord through its neighbours. A quantised instrument's rest is left out.
    """
    if len(rows) == 2:
        return max(abs(readings_mm[1] - readings_mm[0]), SMALLEST_MM)
    misses, count = chord_misses(rows, readings_mm), 0
    for miss in misses:
        misses[count] = miss
        count += miss > 100 * SMALLEST_MM
    return SIGMAS_A_CHORD_MISS * median(misses, count) if count else SMALLEST_MM


@kernel
def _filter(path: np.ndarray, first: int, table: np.ndarray, history: np.ndarray) -> None:
    """Kalman's recursion, with a guard against outliers.

    One outlier hardly moves a velocity, nor a wary filter's level. A second on the same side is a slip, which the
    level takes up; and if outliers keep coming they become usual, so that the velocity follows. The covariances
    are named by pairs of initials: `lv` is that of level and velocity, p stands for the acceleration, and
    `a_lv` is a step ahead.
    """
    width = table.shape[1]
    level, velocity, acceleration, surprise = np.zeros(width), np.zeros(width), np.zeros(width), np.zeros(width)
    ll, lv, lp, usual = np.zeros(width), np.zeros(width), np.zeros(width), np.zeros(width)
    vv, vp, pp = np.zeros(width), np.zeros(width), np.zeros(width)
    q_level, q_velocity, q_acceleration = table[Q_LEVEL], table[Q_VELOCITY], table[Q_ACCELERATION]
    damping, wary = table[DAMPING], table[WARY]
    for k in range(width):
        level[k], ll[k], vv[k], pp[k] = path[first], 1.0, table[VELOCITY_PRIOR, k], table[ACCELERATION_PRIOR, k]
        history[first, 0, k], history[first, 1, k], history[first, 2, k] = path[first], 0.0, 0.0
    for row in range(first + 1, len(path)):
        seen = 0.0 if np.isnan(path[row]) else 1.0
        reading = path[row] if seen else 0.0
        for k in range(width):
            d = damping[k]
            a_ll, a_lp, a_vp = ll[k] + 2 * lv[k] + vv[k] + q_level[k], lp[k] + vp[k], d * vp[k] + pp[k]
            a_lv, a_vv = d * (lv[k] + vv[k]) + a_lp, d * (d * vv[k] + vp[k]) + a_vp + q_velocity[k]
            miss = seen * (reading - level[k] - velocity[k])
            excess = abs(miss) / (OUTLIER * (np.sqrt(a_ll + 1) + (1 - wary[k]) * usual[k]))
            outlier, again = excess > 1, surprise[k] * miss > 0
            a_ll += miss * miss if outlier & again & (wary[k] > 0) else 0.0
            gain = seen / ((a_ll + 1) * (excess if outlier & ~again & (wary[k] > 0) else 1.0))
            taken = miss / excess if outlier & (wary[k] == 0) else miss
            surprise[k] = (miss if outlier else 0.0) + (1 - seen) * surprise[k]
            usual[k] += 0.3 * seen * (abs(miss) - usual[k])
            level[k] += velocity[k] + gain * a_ll * miss
            velocity[k] = d * velocity[k] + acceleration[k] + gain * a_lv * taken
            acceleration[k] += gain * a_lp * taken
            ll[k], lv[k], lp[k] = a_ll - gain * a_ll * a_ll, a_lv - gain * a_ll * a_lv, a_lp - gain * a_ll * a_lp
            vv[k], vp[k] = a_vv - gain * a_lv * a_lv, a_vp - gain * a_lv * a_lp
            pp[k] += q_acceleration[k] - gain * a_lp * a_lp
        for k in range(width):
            history[row, 0, k], history[row, 1, k], history[row, 2, k] = level[k], velocity[k], acceleration[k]


@kernel
def _backtest(
    path: np.ndarray,
    rows: np.ndarray,
    history: np.ndarray,
    gains: np.ndarray,
    leads: np.ndarray,
    memory: np.ndarray,
    errors: np.ndarray,
) -> None:
    """Score forecasts from one reading to another, at least `leads` on, or as far on as the window allows.

    In the lasting memory each target counts alike, however large its errors, so that one surge is soon forgiven.
    """
    width = history.shape[2]
    missed = np.empty(width)
    for knot, lead in enumerate(leads):
        sums, weights = np.zeros((len(memory), width)), np.zeros(len(memory))
        # After a silence, the forecast in truth reaches that much further.
        lead = min(lead + len(path) - 1 - rows[-1], (rows[-1] - rows[0]) // 3 + 1)
        at = 2
        for row in rows[3:]:
            while rows[at + 1] <= row - lead:
                at += 1
            origin = rows[at]
            if origin > row - lead:
                continue
            ahead, total = row - origin, 0.0
            for k in range(width):
                moved = gains[ahead, 1, k] * history[origin, 1, k] + gains[ahead, 2, k] * history[origin, 2, k]
                missed[k] = abs(path[row] - history[origin, 0, k] - moved)
                total += missed[k]
            for kind in range(len(memory)):
                weight = memory[kind, rows[-1] - row]
                if weight > 1e-6:
                    weight /= total / width + 0.5 if kind == LASTING else 1.0
                    weights[kind] += weight
                    for k in range(width):
                        sums[kind, k] += weight * missed[k]
        for kind in range(len(memory)):
            for k in range(width):
                errors[kind, knot, k] = sums[kind, k] / (weights[kind] + 1e-300)
