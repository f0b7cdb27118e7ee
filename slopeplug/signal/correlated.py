"""Correlated noise, as it bears on a least-squares slope, learnt from a series' own past.

Flicker, random-walk and autoregressive noise make slopes over long windows scatter more than the noise of single
readings suggests. So the scatter is measured at windows of 4, 8, 16, ... readings, much as an Allan variance is. The
record is cut into tiles of each length, and each three tiles in a row give a second difference of their slopes, which
steady movement and steady acceleration both leave at zero. The result is the *equivalent variance*: that of the white
noise which would scatter those slopes as much.
"""

from __future__ import annotations

import numpy as np

from slopeplug.signal.compiling import compiled

SHORTEST_TILE = 4
TILE_LENGTHS = 16
REMEMBERED_TILES = 128
PRIOR_TILES = 3.0
"""What the shorter tiles predict for a length counts as this many of its own."""
RANDOM_WALK_GROWTH = 4.0
"""The factor by which a random walk's equivalent variance grows as the window doubles. White noise has 1."""
MOST_GROWTH = 8.0
MOVEMENT_SIGMAS = 4.0
"""A difference this far beyond what even a random walk would give is movement, and is left out."""
CLIP_SIGMAS = 3.0

COUNT, MEAN_TIME, MEAN_VALUE, SPREAD, MOMENT = range(5)
"""A tile: its readings, their means, and the sums of (t - mean t)^2 and of (t - mean t)(x - mean x)."""
SLOPE, SLOPE_VARIANCE, OLDER_SLOPE, OLDER_VARIANCE, SQUARES, WEIGHT = range(6)
"""What is kept for each length: the last two tiles' slopes with their variance for unit noise, and fading sums."""


@compiled()
def equivalent_variances(
    bounds: np.ndarray, times: np.ndarray, values: np.ndarray, read: np.ndarray, noise: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    """At each row, the equivalent variance for a window of some length, from values at least two rows earlier.

    Parameters
    ----------
    bounds
        Station i has the rows `bounds[i]:bounds[i + 1]`.
    times, values, read
        (row,): the series, and whether each row holds a reading.
    noise
        (row,): the standard deviation of one reading, from its neighbours.
    lengths
        (row,): the window's length, in rows.

    Returns
    -------
    (row,), in the unit of `values` squared.

    Examples
    --------
    A random walk of unit steps has (n^2 + 1) / 10 at n readings.

    >>> walk, ones = np.random.default_rng(0).normal(size=4000).cumsum(), np.ones(4000)
    >>> found = equivalent_variances(np.array([0, 4000]), ones.cumsum(), walk, ones > 0, 0.58 * ones, 16 * ones)
    >>> bool(20 < found[1000:].mean() < 31)
    True
    """
    result = np.empty(len(times))
    needed = min(_octave(lengths.max()) + 1, TILE_LENGTHS) if len(times) else 0
    halves, kept, tile = np.empty((needed, 5)), np.empty((needed, 6)), np.empty(5)
    variances = np.empty(needed + 1)  # at 2 readings, and then at each length of tile
    for station in range(len(bounds) - 1):
        start, tiles = bounds[station], 0
        kept[:, :SQUARES], kept[:, SQUARES:] = np.nan, 0.0
        for at in range(start, bounds[station + 1]):
            if at - start == SHORTEST_TILE * (tiles + 1) + 1:  # a tile's spikes are known two rows after its end
                _first_tile(times, values, read, at - 1 - SHORTEST_TILE, tile)
                tiles += 1
                for octave in range(needed):
                    _learn(tile, kept, octave, variances)
                    if tiles >> octave & 1:
                        for part in range(len(tile)):
                            halves[octave, part] = tile[part]
                        break
                    _merge(tile, halves, octave)
                _estimate(kept, noise[at] ** 2, variances)
            elif not tiles:
                variances[:] = noise[at] ** 2
            elif lengths[at] == lengths[at - 1]:
                result[at] = result[at - 1]
                continue
            octave = min(_octave(lengths[at]), needed - 1)
            share = max(lengths[at] / (2 << octave) - 1, 0.0)
            result[at] = variances[octave] + share * (variances[octave + 1] - variances[octave])
    return result


@compiled(inline="always")
def _octave(length: float) -> int:
    """The position of the shortest tiles that are at least so long."""
    octave = 0
    while SHORTEST_TILE << octave < length:
        octave += 1
    return octave


@compiled(inline="always")
def _first_tile(times: np.ndarray, values: np.ndarray, read: np.ndarray, start: int, tile: np.ndarray) -> None:
    """Set `tile` to the `SHORTEST_TILE` rows from `start`."""
    count = t = x = tt = tx = 0.0
    for at in range(start, start + SHORTEST_TILE):
        if read[at]:
            dt, dx = times[at] - times[start], values[at] - values[start]
            count, t, x, tt, tx = count + 1, t + dt, x + dx, tt + dt * dt, tx + dt * dx
    mean_t, mean_x = t / max(count, 1.0), x / max(count, 1.0)
    tile[COUNT], tile[MEAN_TIME], tile[MEAN_VALUE] = count, times[start] + mean_t, values[start] + mean_x
    tile[SPREAD], tile[MOMENT] = tt - t * mean_t, tx - t * mean_x


@compiled(inline="always")
def _merge(tile: np.ndarray, halves: np.ndarray, octave: int) -> None:
    """Join `tile` to the one before it, by Chan's formula for pooled covariance."""
    count = tile[COUNT] + halves[octave, COUNT]
    share = halves[octave, COUNT] / max(count, 1.0)
    dt, dx = halves[octave, MEAN_TIME] - tile[MEAN_TIME], halves[octave, MEAN_VALUE] - tile[MEAN_VALUE]
    tile[SPREAD] += halves[octave, SPREAD] + share * tile[COUNT] * dt * dt
    tile[MOMENT] += halves[octave, MOMENT] + share * tile[COUNT] * dt * dx
    tile[COUNT], tile[MEAN_TIME], tile[MEAN_VALUE] = count, tile[MEAN_TIME] + share * dt, tile[MEAN_VALUE] + share * dx


@compiled(inline="always")
def _learn(tile: np.ndarray, kept: np.ndarray, octave: int, variances: np.ndarray) -> None:
    """Take in the second difference that a new tile completes."""
    variance = 1 / tile[SPREAD] if tile[COUNT] > 1 else np.nan
    slope = tile[MOMENT] * variance
    square = (slope - 2 * kept[octave, SLOPE] + kept[octave, OLDER_SLOPE]) ** 2
    square /= variance + 4 * kept[octave, SLOPE_VARIANCE] + kept[octave, OLDER_VARIANCE]
    if square < MOVEMENT_SIGMAS**2 * RANDOM_WALK_GROWTH * variances[octave]:
        fading = 1 - 1 / REMEMBERED_TILES
        kept[octave, SQUARES] = fading * kept[octave, SQUARES] + min(square, CLIP_SIGMAS**2 * variances[octave + 1])
        kept[octave, WEIGHT] = fading * kept[octave, WEIGHT] + 1
    kept[octave, OLDER_SLOPE], kept[octave, OLDER_VARIANCE] = kept[octave, SLOPE], kept[octave, SLOPE_VARIANCE]
    kept[octave, SLOPE], kept[octave, SLOPE_VARIANCE] = slope, variance


@compiled(inline="always")
def _estimate(kept: np.ndarray, white_variance: float, variances: np.ndarray) -> None:
    """Set the equivalent variance at each length. One with few tiles carries on the growth of the shorter ones."""
    variances[0], growth = white_variance, 1.0
    for octave in range(len(kept)):
        shorter = variances[octave]
        own = (PRIOR_TILES * growth * shorter + kept[octave, SQUARES]) / (PRIOR_TILES + kept[octave, WEIGHT])
        variances[octave + 1] = min(max(own, white_variance), MOST_GROWTH * shorter)
        growth = min(max(variances[octave + 1] / shorter, 1.0), RANDOM_WALK_GROWTH)
