"""The forecast of a station that has a failure window: Fukuzono's curve towards that time.

With a speed v at the last reading and a time T left, the movement after a time t is -v T ln(1 - t / T).
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from slopeplug.site.site import Site

FOLLOWED_SHARE = 0.8
"""The curve is infinite at the failure, so it is followed for this share of the time left: to five times the speed."""
MEDIAN, EARLIEST, LIKELIEST, LATEST = range(4)
"""The curves of one entry: that which the median follows, and those to the three times of the failure window."""


class FailureCurves(NamedTuple):
    """Fukuzono's curves: an entry for each origin and column at which the warnings give a failure window."""

    origin_times: np.ndarray
    """The grid's stamp at the origin."""
    columns: np.ndarray
    """Names such as "UTK1/north"."""
    age_steps: np.ndarray
    """From the last reading that the warnings rely on to the origin."""
    steps_left: np.ndarray
    """(entry, curve): from that reading to the failure."""
    mm_per_step: np.ndarray
    """(entry, curve): the velocity at that reading."""

    @classmethod
    def joined(cls, parts: Sequence[FailureCurves]) -> FailureCurves:
        """The entries of any number of parts."""
        none = cls(np.empty(0, "datetime64[us]"), np.empty(0, object), np.empty(0), np.empty((0, 4)), np.empty((0, 4)))
        return cls(*map(np.concatenate, zip(none, *parts, strict=True)))

    def renamed(self, names: Mapping[str, str]) -> FailureCurves:
        """With other names for the columns. One that `names` lacks then matches no column."""
        return self._replace(columns=np.array([names.get(name) for name in self.columns], object))


FindFailures = Callable[..., FailureCurves]
"""A function with the parameters of `slopeplug.warning.failure_curves`."""


def curves_of_grid(
    find: FindFailures, times: pd.Index, columns: Sequence[str], readings_mm: np.ndarray, origins: np.ndarray
) -> FailureCurves:
    """The curves of a site that holds these readings (time, column) and nothing more. Without dates there are none."""
    if not isinstance(times, pd.DatetimeIndex):
        return FailureCurves.joined([])
    stations = [name.rpartition("/")[0] or "station" for name in columns]
    index = pd.MultiIndex.from_arrays([stations, list(columns)])
    table = pd.DataFrame(readings_mm, times, index).iloc[: origins[-1] + 1]
    curves = find(Site(name="series", displacement=table, lookback=1, horizon=1), origins)
    return curves.renamed({f"{station}/{name}": name for station, name in index})


def follow_failures(
    quantiles_mm: np.ndarray, curves: FailureCurves, origin_times: pd.Index, columns: Sequence[str], held_mm: np.ndarray
) -> None:
    """Rewrite forecasts (origin, lead, column, quantile) wherever a curve stands. `held_mm` is (origin, column).

    Each step is the curve's as far as that is followed, and after that the model's own. A forecast that is already
    faster stands. The outer quantiles are widened to hold the earliest time, the latest, and no failure.
    """
    if not len(curves.columns):
        return
    origin, column = origin_times.get_indexer(curves.origin_times), pd.Index(columns).get_indexer(curves.columns)
    present = (origin >= 0) & (column >= 0)
    origin, column = origin[present], column[present]
    age_steps, left, mm_per_step = (field[present, None] for field in curves[2:])
    last_mm = held_mm[origin, column, None, None]
    own_mm, middle = quantiles_mm[origin, :, column] - last_mm, quantiles_mm.shape[-1] // 2
    median_mm = own_mm[..., middle, None]

    steps = (age_steps + np.arange(1, quantiles_mm.shape[1] + 1))[..., None]
    followed = FOLLOWED_SHARE * left[..., [LIKELIEST, EARLIEST, LIKELIEST, LATEST]]
    own_share = np.clip((steps - followed) / np.diff(steps, axis=1, prepend=0), 0, 1)
    curves_mm = -mm_per_step * left * np.log1p(-np.minimum(steps, followed) / left)
    curves_mm += (own_share * np.diff(median_mm, axis=1, prepend=0)).cumsum(axis=1)
    outruns = (curves_mm[..., MEDIAN, None] - median_mm) * mm_per_step[..., MEDIAN, None] > 0
    faster_mm = np.where(outruns, curves_mm[..., MEDIAN, None], median_mm)

    possible_mm = np.dstack([curves_mm, own_mm, own_mm - median_mm + faster_mm])
    own_mm[..., 0], own_mm[..., -1] = possible_mm.min(axis=-1), possible_mm.max(axis=-1)
    own_mm[..., middle] = faster_mm[..., 0]
    quantiles_mm[origin, :, column] = last_mm + own_mm
