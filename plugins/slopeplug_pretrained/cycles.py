"""The cycle in a window: its period, and what earlier cycles say of the coming one.

A path is a window with its gaps filled, newest reading first, so that an index is an age in steps.
"""

from __future__ import annotations

import numpy as np

from slopeplug.signal import compiled

kernel = compiled(fastmath={"arcp", "contract", "nsz", "reassoc"})

LONGEST_SEARCHED = 160
SEARCHED_ROWS = 384
CLEAR_DIP = 0.55
"""A period counts when readings that far apart differ by under this share of what those half as far apart do."""
SHAPES = 4
MOST_CYCLES = 12
FADING = (0.0, 0.6, 0.92)
"""The weight of each earlier cycle against the one after it, in the first three shapes. The last is smoothed."""


@kernel
def find_period(path: np.ndarray, calendar: float) -> float:
    """The calendar's period, unless the variogram dips far deeper at another. It is 0 if the path holds neither."""
    count = min(len(path), SEARCHED_ROWS)
    longest = min(LONGEST_SEARCHED, (2 * count) // 5)
    period = calendar if len(path) > calendar + 2 else 0.0
    if longest < 6:
        return period
    level, slope = np.empty(count, np.float32), (path[count - 1] - path[0]) / (count - 1)
    for age in range(count):
        level[age] = path[age] - slope * age
    variogram = np.zeros(longest + 2)
    for lag in range(1, longest + 2):
        total, older = np.float32(0), level[lag:]
        for age in range(len(older)):
            total += abs(level[age] - older[age])
        variogram[lag] = total / len(older) + 1e-3
    best, dip = 0, CLEAR_DIP
    if 0 < calendar <= longest:
        dip *= min(1.0, variogram[round(calendar)] / variogram[round(calendar) // 2])
    for lag in range(4, longest + 1):
        ratio = variogram[lag] / variogram[lag // 2]
        lowest = variogram[lag] <= min(variogram[lag - 1], variogram[lag + 1])
        if lowest and ratio < dip and (not best or variogram[lag] < 0.6 * variogram[best]):
            best = lag
    if not best:
        return period
    before, after = variogram[best - 1] - variogram[best], variogram[best + 1] - variogram[best]
    return best + 0.5 * (before - after) / max(before, after, 1e-9)


@kernel
def cycle_shapes(path: np.ndarray, coverage: np.ndarray, period: float) -> np.ndarray:
    """(shape, phase): the mean departure from steady movement, each whole step on from the newest reading's phase.

    A cycle counts by the share of it that was read. `coverage` is the running count of readings, by age.
    """
    phases = int(np.ceil(period)) + 1
    shapes, totals = np.zeros((SHAPES, phases)), np.full(SHAPES, 1e-2)
    for number in range(min(MOST_CYCLES, int((len(path) - 2) / period))):
        end, start = number * period, (number + 1) * period
        first = value_at(path, start)
        slope = (value_at(path, end) - first) / period
        read = ((coverage[int(start)] - coverage[int(end)]) / period) ** 2
        weights = (read * FADING[0] ** number, read * FADING[1] ** number, read * FADING[2] ** number)
        for phase in range(phases - 1):
            departure = value_at(path, start - phase) - first - slope * phase
            for shape in range(3):
                shapes[shape, phase] += weights[shape] * departure
        for shape in range(3):
            totals[shape] += weights[shape]
    for shape in range(3):
        for phase in range(phases):
            shapes[shape, phase] /= totals[shape]
    reach, whole = max(1, int(period / 12)), phases - 1
    total = 0.0
    for phase in range(-reach, reach + 1):
        total += shapes[2, phase % whole]
    for phase in range(phases):
        shapes[3, phase] = total / (2 * reach + 1)
        total += shapes[2, (phase + reach + 1) % whole] - shapes[2, (phase - reach) % whole]
    for phase in range(phases - 1, -1, -1):
        shapes[3, phase] -= shapes[3, 0]
    return shapes


@compiled(inline="always")
def value_at(values: np.ndarray, position: float) -> float:
    """Linear interpolation. The position must lie before the last index."""
    below = int(position)
    return values[below] + (position - below) * (values[below + 1] - values[below])
