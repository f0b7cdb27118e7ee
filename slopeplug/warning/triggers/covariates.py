"""Conditions on a covariate: the total of rain, or the value or rate of a pore pressure or a reservoir's level."""

from __future__ import annotations

import numpy as np
import pandas as pd

from slopeplug.signal.cadence import cadence
from slopeplug.signal.noise import trailing_noise
from slopeplug.signal.slopes import SLOPE, trailing_lines
from slopeplug.site.parsing.quantities import mm_per_amount
from slopeplug.site.site import Site
from slopeplug.warning.batches import latest_rows, take
from slopeplug.warning.motion.velocity import LEAST_COVERAGE, LONGEST_REACH
from slopeplug.warning.readings.health import EDGE_DAYS, in_steps, stale_after_days
from slopeplug.warning.readings.jumps import Jumps, find_jumps, spikes_of
from slopeplug.warning.readings.record import DAY, step_days
from slopeplug.warning.triggers.rules import RuleState, follow
from slopeplug.warning.triggers.settings import Condition

TOTAL_COVERAGE = 0.9
JITTER_SHARE = 0.05
"""How far, as a share of their interval, values may be stamped early or late."""


def follow_covariate(
    condition: Condition, site: Site, instants: np.ndarray, coming: pd.Series | None = None
) -> RuleState:
    """The (1, instant) state of a condition. It holds while the covariate is silent, and is then not judged.

    For an advisory, `coming` carries the measurements on with later values, in the covariate's own unit.
    """
    name, window_days = condition.covariate or "", condition.window_days or 0.0
    times, values = np.empty(0, "datetime64[us]"), np.empty(0)
    if name in site.weather:
        series = site.covariate(name) if coming is None else pd.concat([site.covariate(name), coming])
        times, values = series.index.to_numpy("datetime64[us]"), np.array(series, float)
        values *= (condition.quantity == "total" and mm_per_amount(site.units.get(name))) or 1.0
    days, bounds = (times - times[:1]) / DAY, np.array([0, len(times)])
    interval_days = cadence(bounds, days, np.ones(len(days), bool))[0]
    slack_days = JITTER_SHARE * np.fmin(interval_days, window_days)
    spikes, waits, jumps = _spikes(days, values, bursty=name in site.totals)
    if condition.quantity == "total":
        values, covered = _totals(days, values, interval_days, np.searchsorted(days, days - window_days + slack_days))
        values[(covered < TOTAL_COVERAGE * window_days) & (values < condition.enter * condition.scale)] = np.nan
    elif condition.quantity == "rate":
        first = np.searchsorted(days, days - window_days - slack_days)
        values = _rates(days, values - spikes, spikes, waits, window_days, first)
    rows = latest_rows(bounds, times, instants)
    state = follow(condition, bounds, values, jumps).at(rows)
    fresh_days = take(stale_after_days(in_steps(interval_days, step_days(site))), rows)
    return state._replace(judged=state.judged & ((instants - take(times, rows, "NaT")) / DAY <= fresh_days + EDGE_DAYS))


def _spikes(days: np.ndarray, values: np.ndarray, bursty: bool) -> tuple[np.ndarray, np.ndarray, Jumps]:
    """The `spikes_of` a covariate, and its jumps. A `bursty` one, such as rain, has neither."""
    if bursty:
        return np.zeros(len(days)), np.zeros(len(days), np.int32), Jumps.none(len(days))
    bounds, series = np.array([0, len(days)]), values[None]
    spikes, waits = spikes_of(bounds, days, series)
    noise = trailing_noise(bounds, days, series)[0]
    return spikes[0], waits[0], find_jumps(bounds, days, series - spikes, spikes, waits, noise)


def _totals(
    days: np.ndarray, amounts: np.ndarray, interval_days: np.ndarray, first: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The sum over (t - window, t], and the days of it that the amounts cover."""
    covered_days = np.nan_to_num(np.minimum(np.diff(days, prepend=np.nan), (1 + JITTER_SHARE) * interval_days))
    sums = np.pad([amounts, covered_days], ((0, 0), (1, 0))).cumsum(axis=1)
    totals, covered_days = sums[:, 1:] - sums[:, first]
    return totals, covered_days


def _rates(
    days: np.ndarray, mended: np.ndarray, spikes: np.ndarray, waits: np.ndarray, window_days: float, first: np.ndarray
) -> np.ndarray:
    """The least-squares slope a day, over a window that reaches back across an outage as a velocity's does."""
    first = np.where(days - days[first] < LEAST_COVERAGE * window_days, np.maximum(first - 1, 0), first)
    lines = np.empty((5, len(days)))
    trailing_lines(days, mended, spikes, waits, np.ones(len(days), bool), first, lines)
    spans = (days - days[first]) / window_days
    return np.where((spans >= LEAST_COVERAGE) & (spans <= LONGEST_REACH), lines[SLOPE], np.nan)
