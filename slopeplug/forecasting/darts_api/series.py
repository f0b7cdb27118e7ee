"""Darts series as records."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from darts import TimeSeries
from darts.utils.utils import generate_index
from numpy.lib.stride_tricks import sliding_window_view

from slopeplug.errors import ModelError
from slopeplug.forecasting.columns import station_grid, take
from slopeplug.forecasting.contract import SlopeModel
from slopeplug.forecasting.darts_api.stations import coordinates_m, network_columns
from slopeplug.forecasting.failing import FailureCurves, FindFailures
from slopeplug.forecasting.records import Record
from slopeplug.site.darts_series import SiteMetadata, as_issued

ENCODED = "darts_enc_"
"""How the covariates begin that Darts' `add_encoders` makes."""


class Member(NamedTuple):
    """A caller's series with its covariates, and its place in a record."""

    series: TimeSeries
    past: TimeSeries | None
    future: TimeSeries | None
    record: Record
    first_row: int
    columns: slice

    def origins(self, model: SlopeModel, rows: Any) -> np.ndarray:
        """These rising rows of the series as rows of the record, if the covariates that the model reads reach them."""
        first, last = self.series.time_index[[rows[0], rows[-1]]]
        horizon_end = last + self.record.ahead.shape[1] * self.series.freq
        needs = [(self.past, last)] * bool(model.variables) + [(self.future, horizon_end)] * bool(model.known_variables)
        for given, end in needs:
            if given is not None and (given.start_time() > first or given.end_time() < end):
                raise ModelError(
                    f"The covariates run from {given.start_time()} to {given.end_time()}, and the forecast needs "
                    f"them from {first} to {end}. Pass covariates that reach it, with NaN where they are missing."
                )
        return np.asarray(rows) + self.first_row

    def failures(self, find: FindFailures, rows: Any) -> FailureCurves | None:
        """The curves that the series' own site gives at these rising rows.

        None unless the series came from `Site.series` or `Site.network`, and is unchanged up to the last of them.
        """
        if not isinstance(metadata := self.series.metadata, SiteMetadata) or metadata.site is None:
            return None
        site, station = metadata.site, metadata.get("station")
        table = site.readings(station) if station else site.displacement
        names = pd.Index(table.columns if station else map("/".join, table.columns))
        at_rows = site.times.get_indexer(self.series.time_index[: rows[-1] + 1])
        at_columns = names.get_indexer(self.series.components)
        if self.series.freq != site.times.freq or min(at_rows.min(), at_columns.min()) < 0:
            return None
        site_mm = table.to_numpy()[np.ix_(at_rows, at_columns)].astype(self.series.dtype)
        if not np.array_equal(site_mm, self.series.values(copy=False)[: len(at_rows)], equal_nan=True):
            return None
        curves = find(site, at_rows[rows], [station] if station else None)
        named = (f"{station}/{name}" if station else name for name in self.series.components)
        return curves.renamed(dict(zip(named, self.record.columns[self.columns], strict=True)))


def members(
    model: SlopeModel, series: Any, past: Any, future: Any, weights: Any = None, horizon: int = 0
) -> list[Member]:
    """Each series in its record. For a joint model, the series of different stations share one.

    Each of the covariates is a series for all, a sequence with one each, or None.
    """
    targets = list(series) if isinstance(series, Sequence) else [series]
    rows = list(zip(targets, *(_one_each(given, len(targets)) for given in (past, future, weights)), strict=True))
    names = [list(one.components) for one in targets]
    if model.joint:
        names = network_columns(targets, station_grid(model.columns)[0])
    horizon, every = max(horizon, model.output_chunk_length), [name for some in names for name in some]
    if model.joint and len(set(every)) == len(every):
        return _in_one_record(model, rows, every, horizon)
    return [_in_one_record(model, [row], own, horizon)[0] for row, own in zip(rows, names, strict=True)]


def record_of(model: SlopeModel, series: Any, past: Any = None, future: Any = None, horizon: int = 0) -> Record:
    """Darts series as the arrays that a model reads.

    Parameters
    ----------
    model
        The model.
    series
        One series in mm or, for a joint model, a list of stations.
    past, future
        Darts' past and future covariates.
    horizon
        The rows of future covariates to hold; at least the model's output chunk.

    Returns
    -------
    Record
        The record.
    """
    return members(model, series, past, future, horizon=horizon)[0].record


def training_records(model: SlopeModel, series: Any, past: Any, future: Any, weights: Any = None) -> list[Record]:
    """The distinct records of the series. Covariates that would leak, or that lie wholly elsewhere, are refused."""
    records = list(dict.fromkeys(member.record for member in members(model, series, past, future, weights)))
    for record in records:
        given, declared = {name for name in record.known_variables if ENCODED not in name}, set(model.known_covariates)
        if given - declared:
            raise ModelError(
                "Future covariates reach past the origin, where observed weather would be a leak. If these are "
                f"forecasts issued in time, build the model with known_covariates={sorted(given)}."
            )
        if declared - given:
            raise ModelError(f"The model needs these future covariates: {', '.join(sorted(declared - given))}.")
        if any(values.size and np.isnan(values).all() for values in (record.weather, record.known)):
            raise ModelError(f"The covariates have no value from {record.times[0]} to {record.times[-1]}.")
    return records


def check_covariates(model: Any, past: Any, future: Any) -> None:
    """Refuse covariates that a forecast would ignore."""
    if (past is not None and not model.saw_weather) or (future is not None and not model.known_variables):
        raise ModelError("The model was fitted without such covariates. Leave them out, or fit it again with them.")


def _one_each(given: Any, count: int) -> list[Any]:
    some = list(given) if isinstance(given, Sequence) else [given]
    if not count or len(some) not in (1, count):
        raise ModelError(f"Got {count} series and {len(some)} covariate series. Give one, or one each.")
    return some * (count // len(some))


def _in_one_record(model: SlopeModel, rows: list[tuple], columns: list[str], horizon: int) -> list[Member]:
    targets, (first, past, future, weights) = [row[0] for row in rows], rows[0]
    if any(row[1:3] != (past, future) for row in rows[1:]):
        raise ModelError("The stations of one network share their covariates. Pass one series that holds them all.")
    if not all(one.is_deterministic for one in targets):
        raise ModelError("The series holds several samples a time step. Pass the readings themselves.")
    span = min(one.start_time() for one in targets), max(one.end_time() for one in targets)
    times = first.time_index if len(rows) == 1 else generate_index(*span, freq=first.freq)
    readings_mm = np.hstack([_on_grid(one, times, first.freq) for one in targets])
    if np.isinf(readings_mm).any():
        raise ModelError("The series holds an infinite value. Mark missing readings with NaN.")
    weather = _on_grid(past, times, first.freq)
    known, ahead = _foreseen(future, times, first.freq, horizon, dry=model.fills_horizon)
    record = Record(
        times=times,
        columns=tuple(columns),
        readings_mm=readings_mm,
        variables=() if past is None else tuple(past.components),
        weather=np.where(np.isfinite(weather), weather, np.nan),
        known_variables=() if future is None else tuple(future.components),
        weights=None if weights is None else np.hstack([_weights(row[3], row[0], times) for row in rows]),
        coordinates_m=coordinates_m(targets) if model.joint else None,
        known=known,
        ahead=ahead,
    )
    ends = np.cumsum([one.width for one in targets])
    return [
        Member(one, past, future, record, times.get_loc(one.start_time()), slice(end - one.width, end))
        for one, end in zip(targets, ends, strict=True)
    ]


def _foreseen(
    future: TimeSeries | None, times: pd.Index, step: Any, horizon: int, *, dry: bool
) -> tuple[np.ndarray, np.ndarray]:
    """A record's `known` and `ahead`, as `Record.from_site` gives them. Plain values are known from the start."""
    if future is None:
        return np.empty((len(times), 0)), np.empty((len(times), horizon, 0))
    values = _on_grid(future, generate_index(times[0], length=len(times) + horizon, freq=step), step)
    values[np.isinf(values)] = np.nan
    known, ahead = values[: len(times)], sliding_window_view(values[1:], horizon, axis=0).swapaxes(1, 2).copy()
    for at, name in enumerate(future.components):
        if issued := as_issued(future, name, times, horizon):
            known[:, at], ahead[..., at] = issued
        if dry and name in (future.metadata or {}).get("totals", ()):
            ahead[..., at] = np.nan_to_num(ahead[..., at])
    return known, ahead


def _weights(weights: TimeSeries, series: TimeSeries, times: pd.Index) -> np.ndarray:
    if weights.width not in (1, series.width) or weights.end_time() < series.end_time():
        raise ModelError("Sample weights need one component, or those of the series, and must reach its end.")
    named = set(weights.components) == set(series.components)
    values = _on_grid(weights[list(series.components)] if named else weights, times, series.freq)
    return np.broadcast_to(values, (len(times), series.width))


def _on_grid(series: TimeSeries | None, times: pd.Index, step: Any) -> np.ndarray:
    """A series' values at these times, NaN where it does not reach."""
    if series is None:
        return np.empty((len(times), 0))
    rows = series.time_index.get_indexer(times)
    if series.freq != step or (series.start_time() <= times[-1] and times[0] <= series.end_time() and rows.max() < 0):
        raise ModelError("The covariates or stations are not on the grid of the series. Resample them onto it.")
    return take(series.values(copy=False), rows)
