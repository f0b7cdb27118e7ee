"""Intervals that are calibrated on the errors of many stations together.

A large site has too many stations to backtest each, and a short record has too few errors of its own. So a sample
of stations, the pool, is backtested. Each of its errors is divided by a scale that needs no earlier forecast: the
model's own spread, and the station's noise and recent steps. A band is that scale times a quantile of those ratios.
"""

from __future__ import annotations

import math

import numpy as np
import pandas as pd

from slopeplug.forecasting.columns import take
from slopeplug.forecasting.error_scales import own_sides_mm, state_at
from slopeplug.forecasting.intervals import (
    LEAN,
    OWN_POWER,
    STRIDES,
    WINDOWS_A_JOB,
    Bounds,
    calibrate,
    calibration_stride,
    calibration_windows,
    median_of,
    rough_widths_mm,
    score_bins,
    score_quantiles,
    score_rows,
)
from slopeplug.site import Site

POOL_COLUMNS, POOL_STRIDE = 128, 3
FEWEST_STATIONS = 8
"""A smaller site lends no errors to its stations: too little would be known of how they differ."""


def is_large(site: Site) -> bool:
    """Whether it has too many columns to backtest each for a live forecast."""
    windows = calibration_windows(site.displacement.shape[1], site.horizon)
    return windows > STRIDES[-1] * WINDOWS_A_JOB and len(site.stations) > FEWEST_STATIONS


def pool_columns(site: Site) -> np.ndarray:
    """The positions of the pool's columns. Its stations are evenly spread over the site's, whatever they read."""
    station, names = pd.factorize(site.displacement.columns.codes[0])
    count = max(FEWEST_STATIONS, math.ceil(POOL_COLUMNS * len(names) / len(station)))
    return np.flatnonzero(np.isin(station, np.linspace(0, len(names) - 1, count).round()))


def pool_origins(origin: int, horizon: int) -> np.ndarray:
    """The origins whose forecasts decide the pooled bands at `origin`, ending with it."""
    return np.arange(origin, max(0, origin - score_rows(horizon) - horizon) - 1, -POOL_STRIDE)[::-1]


def site_bounds(
    site: Site, quantiles_mm: np.ndarray, origins: np.ndarray, coverage: float = 0.9, lean: float = LEAN
) -> Bounds:
    """The bands of forecasts (origin, lead, column, quantile) of every column of a site.

    On a large site all are pooled. On another each is its column's own, and for want of errors that of them all.
    """
    readings_mm = site.displacement.to_numpy()
    if is_large(site):
        pool = pool_columns(site)
        factors = pooled_factors(quantiles_mm[:, :, pool], origins, readings_mm[:, pool], coverage)
        return pooled_bounds(quantiles_mm, origins, readings_mm, factors, coverage)
    stride = calibration_stride(readings_mm.shape[1], site.horizon)
    own = calibrate(quantiles_mm, origins, readings_mm, coverage, stride=stride, lean=lean)
    if own.calibrated.all() or len(site.stations) < FEWEST_STATIONS:
        return own
    early = slice(np.flatnonzero(~own.calibrated.all(axis=(1, 2)))[-1] + 1)
    factors = pooled_factors(quantiles_mm[early], origins[early], readings_mm, coverage, stride)
    pooled = pooled_bounds(quantiles_mm[early], origins[early], readings_mm, factors, coverage)
    borrowed = pooled.calibrated & ~own.calibrated[early]
    for ours, theirs in zip(own, pooled, strict=True):
        np.copyto(ours[early], theirs, where=borrowed)
    return own


def pooled_factors(
    quantiles_mm: np.ndarray, origins: np.ndarray, readings_mm: np.ndarray, coverage: float, stride: int = POOL_STRIDE
) -> np.ndarray:
    """What the scales are multiplied by, (origin, lead), from the pool's errors that were known at each origin.

    It is NaN until enough are known. An origin learns from those a multiple of `stride` rows before it.
    """
    count, horizon, columns, _ = quantiles_mm.shape
    scales_mm, _ = _scales_mm(quantiles_mm, origins, readings_mm, coverage)
    errors_mm = take(readings_mm, origins[:, None] + np.arange(1, horizon + 1)) - median_of(quantiles_mm)
    scores = np.maximum(-errors_mm / scales_mm[0], errors_mm / scales_mm[1])
    bins = score_bins(np.where(np.isnan(readings_mm[origins, None]), np.nan, scores))
    factors = np.empty((count, horizon))
    for phase in np.unique(origins % stride):
        chosen = origins % stride == phase
        in_one = np.ascontiguousarray(bins[chosen].swapaxes(0, 1)).reshape(1, horizon, -1)
        shares, repeated = np.full(in_one.shape, coverage), origins[chosen].repeat(columns)
        factors[chosen] = score_quantiles(in_one, repeated, shares, coverage, stride)[0, :, ::columns].T
    return factors


def pooled_bounds(
    quantiles_mm: np.ndarray, origins: np.ndarray, readings_mm: np.ndarray, factors: np.ndarray, coverage: float
) -> Bounds:
    """The bands of any columns, from the pool's `factors`. A column with under three readings gets a rough one."""
    scales_mm, rough_mm = _scales_mm(quantiles_mm, origins, readings_mm, coverage)
    read = np.isfinite(readings_mm[: origins[-1] + 1])
    known = read[: origins[0]].sum(axis=0) + read[origins[0] :].cumsum(axis=0)[origins - origins[0], None] >= 3
    calibrated = np.isfinite(factors)[..., None] & known
    below_mm, above_mm = np.where(calibrated, scales_mm * factors[..., None], rough_mm)
    return Bounds(median_of(quantiles_mm) - below_mm, median_of(quantiles_mm) + above_mm, calibrated)


def _scales_mm(
    quantiles_mm: np.ndarray, origins: np.ndarray, readings_mm: np.ndarray, coverage: float
) -> tuple[np.ndarray, np.ndarray]:
    """The scales, and the widths of an uncalibrated band: both (side, origin, lead, column), below and then above."""
    state = state_at(readings_mm, origins)
    held_mm, age, noise_mm, step_mm = state.swapaxes(1, 2)[:, :, None]
    forecasts_mm, reach = median_of(quantiles_mm), np.arange(1, quantiles_mm.shape[1] + 1)[:, None] + age
    expected_mm = noise_mm + step_mm * np.sqrt(reach) / 4 + np.abs(forecasts_mm - held_mm) / 4
    scales_mm, own_mm = np.stack([expected_mm] * 2), np.full((2, 1, 1, 1), np.nan)
    if quantiles_mm.shape[-1] > 1:
        own_mm = own_sides_mm(np.moveaxis(quantiles_mm[..., ::2], -1, 0) - forecasts_mm, noise_mm, step_mm)
        scales_mm = np.where(np.isnan(own_mm), scales_mm, own_mm**OWN_POWER * expected_mm ** (1 - OWN_POWER))
    return scales_mm, rough_widths_mm(own_mm, step_mm, expected_mm, reach, coverage)
