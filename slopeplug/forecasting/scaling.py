"""Robust scales, learned from the training span alone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from slopeplug.forecasting.records import Record


class Scaling(NamedTuple):
    step_mm: np.ndarray
    """The typical movement from one reading to the next: one number, over all stations and components."""
    centre: np.ndarray
    """Each covariate's median."""
    spread: np.ndarray
    """Each covariate's interquartile range."""

    @classmethod
    def of(cls, records: Sequence[Record], covariates: np.ndarray | None = None) -> Scaling:
        """Scales of the records, and of their weather unless other `covariates` (time, variable) are given."""
        columns = [column for record in records for column in record.readings_mm.T]
        steps = np.abs(np.concatenate([np.diff(column[np.isfinite(column)]) for column in columns]))
        step_mm = np.median(steps[steps > 0]) if steps.any() else 1.0
        if covariates is None:
            covariates = np.concatenate([record.weather for record in records])
        centre, spread = np.array([_median_and_iqr(column) for column in covariates.T]).reshape(-1, 2).T
        return cls(np.array(step_mm), centre.copy(), spread.copy())


def _median_and_iqr(values: np.ndarray) -> tuple[float, float]:
    """Rain is mostly zero, which leaves almost no interquartile range; half its standard deviation bounds it."""
    values = values[np.isfinite(values)]
    if not values.size:
        return 0.0, 1.0
    low, median, high = np.percentile(values, [25, 50, 75])
    return median, max(high - low, values.std() / 2) or 1.0
