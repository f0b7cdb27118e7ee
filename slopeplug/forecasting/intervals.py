"""Conformal intervals around any model's forecasts.

Each forecast has two scales, one below it and one above. They come from the errors known at its origin and from the
model's own quantiles. A score is an error over the scale on its side. The band is the two scales times a quantile of
the scores, taken by lead and column over those whose targets were read in the last `score_rows(horizon)` rows. Where
such bands have lately covered too much or too little, the quantile is moved the other way. The band of a model
without quantiles then leans to the side of its recent errors. So a band depends only on a bounded stretch of the past.
"""

from __future__ import annotations

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from slopeplug.errors import ModelError
from slopeplug.forecasting.columns import take
from slopeplug.forecasting.error_scales import (
    GROWTH_POWER,
    RECENT_ROWS,
    SMALLEST_MM,
    expected_errors_mm,
    own_sides_mm,
    state_at,
)
from slopeplug.forecasting.trailing_scores import trailing_means, trailing_quantiles

FEEDBACK = 0.7
"""The share of a recent surplus of coverage that is taken off the quantile's level."""
BINS_PER_OCTAVE = 64
OCTAVES = 12
"""Scores from 2^-12 to 2^12 are told apart, to 1%."""
BIN_OFFSET = 0.37
"""Keeps the round ratios of quantised readings off the bins' edges."""
LEAN = 0.2
"""The largest share by which a band without quantiles grows on the side of its recent errors."""
OWN_POWER = 0.75
"""The exponent of a model's own spread in a scale. Recent errors have the rest."""
OWN_SHARE = 0.5
"""The share of the bound that is the model's own quantile, uncalibrated."""
OWN_LIMIT = 2.0
"""A model's own spread counts as at least the calibrated one over this, which bounds the harm of overconfidence."""
WIDEST = 1.5
"""One step spoils a horizon's worth of scores. So a side is at most this times the largest error, or twice this times
the model's own spread."""
ROUGH_STEPS = 1.5
"""The standard deviation of an error that nothing calibrates, in recent steps."""
STRIDES, WINDOWS_A_JOB = (1, 3, 5, 7), 20_000
"""A live forecast backtests at the first of these strides that keeps it within this many windows."""
CELLS_AT_ONCE = 2**17


class Bounds(NamedTuple):
    """Arrays of (origin, lead, column)."""

    lower_mm: np.ndarray
    upper_mm: np.ndarray
    calibrated: np.ndarray
    """False where too few errors were known, so that the band rests on the readings' steps."""


def score_rows(horizon: int) -> int:
    return max(200, 10 * horizon)


def calibration_origins(origin: int, horizon: int, stride: int = 1) -> np.ndarray:
    """The origins whose forecasts decide the band at `origin`, ending with it. Earlier ones change nothing."""
    rows = score_rows(horizon)
    return np.arange(origin, max(0, origin - rows - rows // 3 - 3 * horizon - RECENT_ROWS) - 1, -stride)[::-1]


def calibration_windows(columns: int, horizon: int) -> int:
    """The windows that a live forecast of a long record would backtest, at every origin."""
    return columns * len(calibration_origins(10**9, horizon))


def calibration_stride(columns: int, horizon: int) -> int:
    """The rows between the origins that calibrate a band: more on a big site, to bound the cost of a live forecast."""
    windows = calibration_windows(columns, horizon)
    return next((stride for stride in STRIDES if windows <= stride * WINDOWS_A_JOB), STRIDES[-1])


def conformal_bounds(
    forecasts_mm: np.ndarray, origins: np.ndarray, readings_mm: np.ndarray, *, level: float = 0.9
) -> tuple[np.ndarray, np.ndarray]:
    """Conformal intervals around forecasts, each from the errors that were known at its origin.

    Parameters
    ----------
    forecasts_mm
        (origin, lead, column), or with a further axis of the model's own 5, 50 and 95% quantiles.
    origins
        The rising grid rows at which they were made.
    readings_mm
        (row, column) from the grid's first row, raw, with NaN in gaps.
    level
        The share of readings that the band is to hold.

    Returns
    -------
    tuple of ndarray
        The lower and upper bounds in mm, (origin, lead, column). They are NaN only where the forecast is.

    Examples
    --------
    >>> readings = np.random.default_rng(0).normal(size=(2000, 1))
    >>> lower, upper = conformal_bounds(np.zeros((1999, 1, 1)), np.arange(1999), readings)
    >>> round(float(np.mean((lower[:, 0] <= readings[1:]) & (readings[1:] <= upper[:, 0]))), 1)
    0.9
    """
    quantiles_mm = forecasts_mm if forecasts_mm.ndim == 4 else forecasts_mm[..., None]
    return calibrate(quantiles_mm, origins, readings_mm, level)[:2]


def check_coverage(coverage: float) -> None:
    if not 0 < coverage < 1:
        raise ModelError(f"An interval's level must lie between 0 and 1, as 0.9 does, not {coverage}.")


def median_of(quantiles_mm: np.ndarray) -> np.ndarray:
    """The median of forecasts whose last axis holds it alone, or the 5, 50 and 95% quantiles."""
    return quantiles_mm[..., quantiles_mm.shape[-1] // 2]


def calibrate(
    quantiles_mm: np.ndarray,
    origins: np.ndarray,
    readings_mm: np.ndarray,
    coverage: float = 0.9,
    *,
    stride: int = 1,
    lean: float = LEAN,
) -> Bounds:
    """`conformal_bounds`, where each band learns only from the origins a multiple of `stride` rows before it."""
    check_coverage(coverage)
    origins, shape = np.asarray(origins), quantiles_mm.shape
    if shape[::2] != (len(origins), readings_mm.shape[1]) or shape[3] not in (1, 3) or (np.diff(origins) <= 0).any():
        raise ModelError("Forecasts must be (origin, lead, column), for rising origins and the readings' columns.")
    bounds = Bounds(np.empty(shape[:3]), np.empty(shape[:3]), np.empty(shape[:3], bool))
    for phase in np.unique(origins % stride):
        chosen = np.flatnonzero(origins % stride == phase)
        size = max(1, CELLS_AT_ONCE // (len(chosen) * shape[1]))
        for columns in (slice(first, first + size) for first in range(0, shape[2], size)):
            own_mm = np.ascontiguousarray(quantiles_mm[chosen, :, columns].T, float)
            read_mm = readings_mm[: origins[-1] + 1, columns].astype(float, copy=False)
            found = _bounds(own_mm, origins[chosen], read_mm, coverage, stride, lean)
            for whole, part in zip(bounds, found, strict=True):
                whole[chosen, :, columns] = part.T
    return bounds


def _bounds(
    quantiles_mm: np.ndarray, origins: np.ndarray, readings_mm: np.ndarray, coverage: float, stride: int, lean: float
) -> Bounds:
    """Within, arrays are (column, lead, origin), after an axis of quantiles or of sides: below, then above."""
    forecasts_mm, horizon = quantiles_mm[len(quantiles_mm) // 2], quantiles_mm.shape[2]
    leads = np.arange(1, horizon + 1)[:, None]
    held_mm, age, noise_mm, step_mm = state_at(readings_mm, origins)[:, :, None]
    moves_mm = forecasts_mm - held_mm
    errors_mm = np.where(age > 0, np.nan, take(readings_mm, origins + leads).transpose(2, 0, 1) - forecasts_mm).copy()
    expected_mm = expected_errors_mm(np.abs(errors_mm), moves_mm, noise_mm, origins, stride)
    own_mm, shapes, power = np.full((2, 1, 1, 1), np.nan), np.ones((2, 1, 1, 1)), np.ones(1)
    if len(quantiles_mm) > 1:
        own_mm = own_sides_mm(quantiles_mm[::2] - forecasts_mm, noise_mm, step_mm)
        shapes, power = np.nan_to_num(own_mm**OWN_POWER, nan=1.0), np.where(np.isnan(own_mm), 1.0, 1 - OWN_POWER)
    scales_mm = shapes * expected_mm**power
    factors = _adapted_quantiles(
        np.maximum(-errors_mm / scales_mm[0], errors_mm / scales_mm[1]), origins, coverage, stride
    )

    if age.any():  # a station last read `age` rows ago is in truth forecast that much further ahead
        lead = np.minimum(leads + age, horizon).astype(int)
        factors = np.take_along_axis(factors, lead - 1, 1)
        scales_mm = shapes * (np.take_along_axis(expected_mm, lead - 1, 1) * (leads + age) / lead) ** power
    widths_mm, calibrated = scales_mm * factors, np.isfinite(factors)
    rough_mm = np.nan if calibrated.all() else rough_widths_mm(own_mm, step_mm, expected_mm, leads + age, coverage)
    if len(quantiles_mm) > 1:
        widths_mm = _with_own_spread(widths_mm, own_mm * _deviate(coverage) / _deviate(0.9), errors_mm, origins, age)
    else:
        widths_mm *= 1 + np.multiply.outer([-lean, lean], _skew(errors_mm / expected_mm, origins))
    below_mm, above_mm = np.where(calibrated, widths_mm, rough_mm)
    return Bounds(forecasts_mm - below_mm, forecasts_mm + above_mm, calibrated)


def _with_own_spread(
    widths_mm: np.ndarray, own_mm: np.ndarray, errors_mm: np.ndarray, origins: np.ndarray, age: np.ndarray
) -> np.ndarray:
    """Calibrated sides, capped and then moved towards the model's own. With no recent error, they are at least that."""
    leads = np.arange(1, errors_mm.shape[1] + 1)
    largest_mm = _largest_mm(errors_mm, origins) * (1 + age / leads[:, None])
    widths_mm = np.fmin(widths_mm, np.maximum(WIDEST * largest_mm, 2 * WIDEST * own_mm))
    widths_mm += OWN_SHARE * np.nan_to_num(np.maximum(own_mm, widths_mm / OWN_LIMIT) - widths_mm)
    unchecked = trailing_means(np.isfinite(errors_mm) * 1.0, origins, leads, RECENT_ROWS) == 0
    return np.where(unchecked, np.fmax(widths_mm, own_mm), widths_mm)


def rough_widths_mm(
    own_mm: np.ndarray, step_mm: np.ndarray, expected_mm: np.ndarray, reach: np.ndarray, coverage: float
) -> np.ndarray:
    """The sides of a band that no errors calibrate, `reach` rows past the last reading. `own_mm` may be NaN."""
    return _deviate(coverage) * np.fmax(
        own_mm / _deviate(0.9), ROUGH_STEPS * step_mm * reach**GROWTH_POWER + expected_mm / 2
    )


def _deviate(coverage: float) -> float:
    """Half the width of the central interval of a standard normal distribution."""
    return NormalDist().inv_cdf((1 + coverage) / 2)


def _skew(errors: np.ndarray, origins: np.ndarray) -> np.ndarray:
    """From -1 to 1: how much of the recent error lay above the forecasts, rather than below."""
    leads, errors = np.arange(1, errors.shape[1] + 1), errors.clip(-3, 3)
    signed, size = (trailing_means(one, origins, leads, score_rows(len(leads))) for one in (errors, np.abs(errors)))
    return signed / (size + 1e-3)


def _largest_mm(errors_mm: np.ndarray, origins: np.ndarray) -> np.ndarray:
    """The largest of the errors that calibrate each band, rounded up; NaN if there is none."""
    bins_an_octave, top_bin, rows = 8, 512, score_rows(errors_mm.shape[1])
    bins = np.ceil(np.log2(np.abs(errors_mm) / SMALLEST_MM + 1) * bins_an_octave).clip(max=top_bin)
    largest = trailing_quantiles(bins, origins, np.ones(bins.shape), rows, 1.0, top_bin, 1)
    return SMALLEST_MM * np.exp2(largest / bins_an_octave)


def score_bins(scores: np.ndarray) -> np.ndarray:
    """Scores on a logarithmic scale, rounded up to whole bins."""
    return np.ceil((np.log2(scores + 1e-300).clip(-OCTAVES, OCTAVES) + OCTAVES) * BINS_PER_OCTAVE - BIN_OFFSET)


def score_quantiles(
    bins: np.ndarray, origins: np.ndarray, shares: np.ndarray, coverage: float, stride: int
) -> np.ndarray:
    """At each origin, the `shares` quantile of the scores known by then; NaN under coverage / (1 - coverage) scores."""
    options = score_rows(bins.shape[1]), coverage / (1 - coverage) - 1e-9, 2 * OCTAVES * BINS_PER_OCTAVE, stride
    return np.exp2((trailing_quantiles(bins, origins, shares, *options) + BIN_OFFSET) / BINS_PER_OCTAVE - OCTAVES)


def _adapted_quantiles(scores: np.ndarray, origins: np.ndarray, coverage: float, stride: int) -> np.ndarray:
    """`score_quantiles` at a share that is lowered after bands held too much, and raised after too little."""
    horizon, bins = scores.shape[1], score_bins(scores)
    plain = score_quantiles(bins, origins, np.full(bins.shape, coverage), coverage, stride)
    surplus = np.where(np.isnan(bins + plain), 0.0, (scores.clip(max=2**OCTAVES) <= plain) - coverage)
    room = min(coverage / 2, 1 - coverage)
    lately = trailing_means(surplus, origins, np.arange(1, horizon + 1), score_rows(horizon) // 3)
    return score_quantiles(bins, origins, coverage - (FEEDBACK * lately).clip(-room / 4, room), coverage, stride)
