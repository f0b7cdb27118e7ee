"""The default model, as a Darts model."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from slopeplug.errors import ModelError
from slopeplug.forecasting import Record, Scaling, State, WindowModel, Windows, nest, paired, station_grid, unnest
from slopeplug_auto.blend import STATES, blended_mm, held_out_mm, member_weights, weigh
from slopeplug_auto.cases import Cases, describe, tracked_rows
from slopeplug_auto.filters import interpolation
from slopeplug_auto.guests import Guest, Pairs
from slopeplug_auto.members import NAMES, Members
from slopeplug_auto.sample import Sample
from slopeplug_auto.seasons import calendar_period, seasonal_rows
from slopeplug_auto.trees import Forest

if TYPE_CHECKING:
    from darts import TimeSeries

KNOTS = np.array([0, 0.15, 0.45, 1])
"""The leads that are learned, as shares of the way from the first to the last. The others lie in between."""
GUEST_FAVOUR = np.array([2.0, 0.0])
DESIGN = 1
"""Names the filters, terms and traits that saved arrays belong to. Any change to those needs a new number."""


class AutoModel(WindowModel):
    """A bank of robust filters, blended with linear and boosted corrections by rolling-origin validation.

    It needs no settings, and chooses its own window, which is longer than most lookbacks.

    Parameters
    ----------
    members
        Other registered models to blend in: their names, or a mapping from name to settings. Each is fitted on
        every fold and then on the whole. With a graph model among them, pass `site.network()`.

    >>> from darts import TimeSeries
    >>> creep = TimeSeries.from_values(2.0 * np.arange(30) + np.random.default_rng(0).normal(0, 0.1, 30))
    >>> AutoModel(12, 3).fit(creep).predict(3).values().ravel().round()
    array([60., 62., 64.])
    """

    def __init__(
        self,
        input_chunk_length: int,
        output_chunk_length: int,
        members: Sequence[str] | Mapping[str, Mapping[str, Any]] = (),
        random_state: int | None = None,
    ) -> None:
        super().__init__(input_chunk_length, output_chunk_length, random_state)
        if not isinstance(members, Mapping):
            members = {name: {} for name in ([members] if isinstance(members, str) else members)}
        shape = {
            "input_chunk_length": input_chunk_length,
            "output_chunk_length": output_chunk_length,
            "random_state": random_state,
        }
        self.guests = [Guest(name, shape, settings) for name, settings in members.items()]
        self.joint = any(guest.model.joint for guest in self.guests)
        self.savable = all(guest.model.savable for guest in self.guests)
        self._validation: tuple[Sample, np.ndarray] | None = None

    @property
    def window_length(self) -> int:
        return max(tracked_rows(self.output_chunk_length), seasonal_rows(self.facts.get("period", 0)))

    @property
    def weights(self) -> pd.DataFrame:
        """Each member's share of the forecast, by state and lead."""
        if not self.facts:
            raise ModelError("This AutoModel has not been fitted. Call fit() first.")
        index = pd.MultiIndex.from_product([STATES, self._leads], names=["state", "lead"])
        shares = (self._spread.T @ self.arrays["weights"]).reshape(len(index), -1)
        for taken in np.tile(self.arrays["guest_weights"] @ self._spread, len(STATES)):
            shares = np.column_stack([shares * (1 - taken[:, None]), taken])
        return pd.DataFrame(shares, index, [*NAMES, *(guest.name for guest in self.guests)])

    def fit(self, series: Any, past_covariates: Any = None, future_covariates: Any = None, verbose: Any = None) -> Self:
        super().fit(series, past_covariates, future_covariates)
        self._fit_guests(paired(series, past_covariates))
        self._validation = None
        return self

    def learn(self, records: Sequence[Record]) -> None:
        knots = np.unique(np.round(1 + KNOTS * (self.output_chunk_length - 1)).astype(int))
        period = calendar_period(max((record.times for record in records), key=len))
        self.variables = list(records[0].variables)
        self.facts = {"design": DESIGN, "period": period, "axes": _axes(self.columns)}
        self.arrays = {
            "knots": knots,
            "climate": _climate(records),
            "weights": np.tile(np.array(NAMES) == "filters", (len(STATES), len(knots), 1)).astype(float),
            "guest_weights": np.zeros((len(self.guests), len(knots))),
        }
        rng = np.random.default_rng(self.random_state or 0)
        sample = Sample.draw(
            records, knots, lambda record, rows: self._describe(record.windows(rows, self.window_length), knots), rng
        )
        if sample is None:
            return
        forecasts_mm = held_out_mm(sample, knots, rng)
        self.arrays["weights"] = member_weights(sample, forecasts_mm, knots)
        self._validation = sample, blended_mm(forecasts_mm, sample.cases, self.arrays["weights"])
        members = Members.fit(sample.cases, sample.moved_mm, knots, rng)
        self.arrays |= {"coefficients": members.coefficients, "fastest": members.fastest, **members.forest._asdict()}

    def forecast_windows(self, windows: Windows) -> np.ndarray:
        cases = self._describe(windows, self._leads)
        moved_mm = cases.tracked_mm
        if "coefficients" in self.arrays:
            forest = Forest(*(self.arrays[name] for name in Forest._fields))
            members = Members(self.arrays["coefficients"], forest, self.arrays["fastest"])
            weights = self._spread.T @ self.arrays["weights"]
            moved_mm = blended_mm(members.forecasts_mm(cases, self._spread), cases, weights)
        return (cases.level_mm[:, None] + moved_mm).reshape(len(windows.held_mm), len(self.columns), -1).swapaxes(1, 2)

    def forecast_origins(
        self, series: TimeSeries, origins: np.ndarray, past_covariates: TimeSeries | None = None
    ) -> np.ndarray:
        forecasts_mm = super().forecast_origins(series, origins, past_covariates)
        covariates = self.past_covariate_series if past_covariates is None else past_covariates
        for guest, taken in zip(self.guests, self.arrays["guest_weights"] @ self._spread, strict=True):
            found_mm = guest.forecasts_mm(series, origins, covariates)
            forecasts_mm += taken[:, None] * np.nan_to_num(found_mm - forecasts_mm)
        return forecasts_mm

    def recalibrate(self, series: Any, past_covariates: Any = None) -> None:
        """Only the weather has a scale of the site's; displacement is scaled window by window."""
        self.arrays["climate"] = _climate(Record.many(series, past_covariates, self.variables))
        for guest in self.guests:
            guest.recalibrate(paired(series, past_covariates))

    def export_state(self) -> State:
        return nest([super().export_state(), *(guest.model.export_state() for guest in self.guests)])

    def restore_state(self, state: State) -> None:
        own, *states = unnest(state)
        if own.facts["learned"]["design"] != DESIGN:
            raise ModelError("It was made by a newer release of 'auto'. Upgrade slopeplug, or train it again.")
        super().restore_state(own)
        for guest, one in zip(self.guests, states, strict=True):
            guest.model.restore_state(one)

    def save(self, path: str | os.PathLike | None = None, *args: Any, **kwargs: Any) -> None:
        """As in Darts, whose pickle would leave out the weights of other members."""
        if self.guests:
            raise ModelError("With other members, 'auto' is saved by `slopeplug train` or by save_model().")
        super().save(path, *args, **kwargs)

    @property
    def _leads(self) -> np.ndarray:
        return np.arange(1, self.output_chunk_length + 1)

    @property
    def _spread(self) -> np.ndarray:
        return interpolation(self.arrays["knots"], self._leads)

    def _describe(self, windows: Windows, leads: np.ndarray) -> Cases:
        axes, period = self.facts["axes"], self.facts["period"]
        return describe(windows, leads, axes=axes, period=period, climate=self.arrays["climate"])

    def _fit_guests(self, pairs: Pairs) -> None:
        """Each in turn is weighed against the blend so far. One that no fold could test gets no weight."""
        knots = self.arrays["knots"]
        for guest, taken in zip(self.guests, self.arrays["guest_weights"], strict=True):
            if self._validation is not None:
                sample, blend_mm = self._validation
                found_mm = guest.held_out_mm(pairs, self.columns, sample, knots)
                if np.isfinite(found_mm).any():
                    taken[:] = weigh(sample, np.dstack([blend_mm, found_mm]), knots, GUEST_FAVOUR)[:, 1]
                    blend_mm += taken * np.nan_to_num(found_mm - blend_mm)
            guest.fit(pairs)


def _climate(records: Sequence[Record]) -> np.ndarray:
    scaling = Scaling.of(records)
    return np.array([scaling.centre, scaling.spread])


def _axes(columns: Sequence[str]) -> int:
    """The columns to a station: all of them, unless they are named as a network's are."""
    if not any("/" in name for name in columns):
        return len(columns)
    stations, complete = station_grid(columns)
    return len(columns) // len(stations) if complete == tuple(columns) else 1
