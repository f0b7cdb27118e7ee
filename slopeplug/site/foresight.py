"""What is known of a covariate before it is measured: a plan, or forecasts as they were issued."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from slopeplug.site.cutting import stamp_ends
from slopeplug.site.faults import ALWAYS

if TYPE_CHECKING:
    from slopeplug.site.site import Site


@dataclass(frozen=True, eq=False)
class Issues:
    """Values in order of issue and then of time. Times are `datetime64[us]` in UTC; a plan is issued at `ALWAYS`."""

    issued: np.ndarray
    times: np.ndarray
    values: np.ndarray

    @classmethod
    def plan(cls, times: np.ndarray | pd.Index, values: np.ndarray) -> Self:
        given = np.isfinite(values)
        return cls(np.full(given.sum(), ALWAYS), np.asarray(times, "datetime64[us]")[given], values[given])

    def where(self, kept: np.ndarray) -> Self:
        return replace(self, issued=self.issued[kept], times=self.times[kept], values=self.values[kept])

    def standing(self) -> pd.Series:
        """The newest issue, continued by older ones where they reach further. The index is the time."""
        if not len(self.times):
            return pd.Series([], pd.DatetimeIndex(self.times), float)
        last = np.flatnonzero(np.append(self.issued[1:] != self.issued[:-1], True))
        reached = np.append(np.maximum.accumulate(self.times[last][::-1])[::-1][1:], ALWAYS)
        kept = self.where(self.times > reached.repeat(np.diff(last, prepend=-1)))
        return pd.Series(kept.values, pd.DatetimeIndex(kept.times)).sort_index()

    def newest(self, stamps: np.ndarray, rows: np.ndarray, instants: np.ndarray) -> np.ndarray:
        """For each of `rows` (instant, lead) among the rising `stamps`, the newest value issued by that instant."""
        at = stamps.searchsorted(self.times).clip(max=len(stamps) - 1)
        given = stamps[at] == self.times
        if not given.any():
            return np.full(rows.shape, np.nan)
        issues, number = np.unique(self.issued[given], return_inverse=True)
        order = np.argsort(keys := at[given] * len(issues) + number)
        first = rows * len(issues)
        found = keys[order].searchsorted(first + issues.searchsorted(instants, side="right")[:, None]) - 1
        return np.where((found >= 0) & (keys[order][found] >= first), self.values[given][order][found], np.nan)


@dataclass(frozen=True, eq=False)
class Foresight:
    """One covariate's plan or forecasts, in the unit of its measurements."""

    given: Issues
    """As the files have them, each at the instant at which it would be measured."""
    gridded: Issues
    """On the grid's stamps."""

    @classmethod
    def of_rows(cls, site: Site, values: pd.Series) -> Self:
        """A plan with these values on the grid's stamps."""
        numbers = values.to_numpy(float)
        return cls(Issues.plan(stamp_ends(site, values.index), numbers), Issues.plan(values.index, numbers))

    @classmethod
    def empty(cls) -> Self:
        return cls(*[Issues.plan(np.empty(0, "datetime64[us]"), np.empty(0))] * 2)

    def issued_by(self, instant: pd.Timestamp) -> Self:
        return type(self)(*(one.where(one.issued <= instant.to_datetime64()) for one in (self.given, self.gridded)))


def coming_stamps(site: Site, horizon: int) -> pd.DatetimeIndex:
    """The stamps of the site's rows, and of `horizon` more."""
    return pd.date_range(site.times[0], periods=len(site.times) + horizon, freq=site.times.freq, unit="us", name="time")


def recorded(site: Site, name: str) -> np.ndarray:
    """A covariate on the site's rows. Of one that is only forecast, the last forecast of each row stands in."""
    if name in site.weather:
        return site.weather[name].to_numpy(float)
    rows = np.arange(len(site.times))[:, None]
    return site.covariate_forecasts[name].gridded.newest(site.times.to_numpy(), rows, site.row_ends.to_numpy())[:, 0]


def ahead(site: Site, name: str, horizon: int) -> np.ndarray:
    """What each row knew of a covariate's next rows, (row, lead); NaN where it knew nothing.

    Without forecasts of the covariate, these are the values as they turned out, and then those of its plan.
    """
    stamps = coming_stamps(site, horizon)
    if forecasts := site.covariate_forecasts.get(name):
        rows = np.arange(len(site.times))[:, None] + np.arange(1, horizon + 1)
        return forecasts.gridded.newest(stamps.to_numpy(), rows, site.row_ends.to_numpy())
    later = planned(site, name).gridded.standing().reindex(stamps[-horizon:])
    return np.lib.stride_tricks.sliding_window_view(np.append(recorded(site, name)[1:], later), horizon)


def planned(site: Site, name: str) -> Foresight:
    """A covariate's plan; empty unless it is `known_ahead`. Without one from a file, it is the weather's later rows."""
    if name not in site.known_ahead or not (name in site.plans or name in site.later_weather):
        return Foresight.empty()
    return site.plans.get(name) or Foresight.of_rows(site, site.later_weather[name])


def expected(site: Site, name: str) -> pd.Series:
    """A covariate's plan or newest forecast, indexed by the instant at which each value would be measured."""
    return (site.covariate_forecasts.get(name) or planned(site, name)).given.standing()


def without_foresight(site: Site, names: list[str]) -> Site:
    """The site as if nothing had ever been known of these covariates' next rows."""
    nothing = dict.fromkeys(names, Foresight.empty())
    return replace(site, covariate_forecasts={**site.covariate_forecasts, **nothing}) if names else site
