"""Normalisation: robust scales from the training span, and each window's own. Time is the second axis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from slopeplug.forecasting.records import Record
from slopeplug.signal import fill_gaps

SCALE_FLOOR = 0.1
"""The least scale of a window, in typical steps, so that an instrument at rest is not magnified."""


class Scaling(NamedTuple):
    """The size of a step and of each covariate."""

    step_mm: np.ndarray
    """The typical movement from one reading to the next: one number, over all stations and components."""
    centre: np.ndarray
    """Each covariate's median."""
    spread: np.ndarray
    """Each covariate's interquartile range."""

    @classmethod
    def of(cls, records: Sequence[Record]) -> Scaling:
        """The scales of some records. The covariates are the weather, and then the known variables.

        Parameters
        ----------
        records
            The training records.
        """
        columns = [column for record in records for column in record.readings_mm.T]
        steps = np.abs(np.concatenate([np.diff(column[np.isfinite(column)]) for column in columns]))
        step_mm = np.median(steps[steps > 0]) if steps.any() else 1.0
        covariates = np.concatenate([np.hstack([record.weather, record.known]) for record in records])
        centre, spread = np.array([_median_and_iqr(column) for column in covariates.T]).reshape(-1, 2).T
        return cls(np.array(step_mm), centre.copy(), spread.copy())

    def covariates(self, windows: np.ndarray, first: int = 0) -> np.ndarray:
        """Covariates scaled as asinh((value - median) / IQR), with gaps filled.

        This is linear near the median, and compresses extremes such as a cloudburst.

        Parameters
        ----------
        windows
            Values (window, time, variable), with NaN in gaps.
        first
            The position of their first variable among the scaled ones.
        """
        own = slice(first, first + windows.shape[-1])
        return np.nan_to_num(np.arcsinh((fill_gaps(windows) - self.centre[own]) / self.spread[own]))


class Normalised(NamedTuple):
    """Windows measured from their last reading, in units of their own mean step."""

    path: np.ndarray
    """(reading - last reading) / scale, with gaps filled."""
    observed: np.ndarray
    last_mm: np.ndarray
    """The last reading; NaN if the window has none."""
    scale_mm: np.ndarray
    """The window's mean absolute step, plus the floor."""


def level_windows(windows_mm: np.ndarray, step_mm: Any) -> Normalised:
    """Windows normalised: each relative to its last reading, and in units of its own mean step.

    Speeds on one slope span decades, so no single scale suits every window.

    Parameters
    ----------
    windows_mm
        Readings (window, time, column), with NaN in gaps.
    step_mm
        The training span's typical step. A tenth of it is added to each scale.

    Returns
    -------
    Normalised
        The `path`, where it was `observed`, and the `last_mm` and `scale_mm` that undo it.
    """
    observed, filled = ~np.isnan(windows_mm), fill_gaps(windows_mm)
    path_mm = np.nan_to_num(filled - filled[:, -1:])
    steps = (observed.shape[1] - 1 - observed.argmax(1) - observed[:, ::-1].argmax(1)).clip(1)[:, None]
    scale_mm = np.abs(np.diff(path_mm, axis=1)).sum(1, keepdims=True) / steps + SCALE_FLOOR * step_mm
    return Normalised(path_mm / scale_mm, observed, filled[:, -1:], scale_mm)


def extent(path: Any) -> Any:
    """A normalised path's mean distance from its end: about 1 for noise, and half its length for a trend.

    Parameters
    ----------
    path
        An array or a tensor, with time as its second axis.

    Returns
    -------
    array or Tensor
        The same shape, with a time axis of length 1.
    """
    return abs(path).mean(axis=1, keepdims=True)


def _median_and_iqr(values: np.ndarray) -> tuple[float, float]:
    """A covariate's median and interquartile range.

    Rain is mostly zero, which leaves almost no interquartile range; half its standard deviation bounds it.
    """
    values = values[np.isfinite(values)]
    if not values.size:
        return 0.0, 1.0
    low, median, high = np.percentile(values, [25, 50, 75])
    return median, max(high - low, values.std() / 2) or 1.0
