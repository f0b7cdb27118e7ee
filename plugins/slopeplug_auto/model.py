"""The default model, as a Darts model."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from slopeplug.errors import ModelError
from slopeplug.forecasting import (
    Record,
    Scaling,
    State,
    WindowModel,
    Windows,
    create_slope_model,
    follow_surges,
    shared_components,
)
from slopeplug.threads import one_blas_thread
from slopeplug.warning import failure_curves
from slopeplug_auto.blend import STATES, blended_mm, held_out_mm, member_weights, weigh
from slopeplug_auto.cases import Cases, by_case, describe, tracked_rows
from slopeplug_auto.coming import known_climate
from slopeplug_auto.drivers import choose_drivers
from slopeplug_auto.extras import held_out_moves_mm, parts_for
from slopeplug_auto.filters import interpolation
from slopeplug_auto.members import NAMES, Members
from slopeplug_auto.partners import PARTNERS, QUANTILES, Partners, pretrained
from slopeplug_auto.sample import CASES_AT_ONCE, Sample, some_stations
from slopeplug_auto.seasons import calendar_period, seasonal_rows

KNOTS = np.array([0, 0.12, 0.35, 0.65, 1])
"""The leads that are learned, as shares of the way from the first to the last. The others lie in between."""
EXTRA_LOG_PRIORS = np.array([2.0, 0.0])
EXTRA_WEIGHTS = "guest_weights"
"""The name under which saved models hold the weights of the extra members."""
DESIGN = 3
"""Names the filters, terms and features that saved arrays belong to. Any change to those needs a new number.
A model of design 1 gives the partners no weight, follows no failure window, and has no quantiles.
One of design 2 follows no surge, and takes out no fast creep."""


class AutoModel(WindowModel):
    """The default model: Kalman filters and a pretrained network, corrected for the site and blended.

    The blend's weights come from rolling-origin validation on the training record. It needs no settings.

    Parameters
    ----------
    input_chunk_length
        The lookback in steps, as Darts asks. The model chooses its own window, which is longer than most.
    output_chunk_length
        The horizon in steps.
    members
        Other registered models to blend in: their names, or a mapping from name to settings. Each is fitted on
        every fold and then on the whole. With a graph model among them, pass `site.network()`.
    random_state
        The seed for the sample of training cases and for the trees. None is 0.
    known_covariates
        The covariates that are known over the horizon, such as a planned reservoir level or forecast rain.

    Examples
    --------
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
        known_covariates: Sequence[str] = (),
    ) -> None:
        super().__init__(input_chunk_length, output_chunk_length, random_state)
        if not isinstance(members, Mapping):
            members = {name: {} for name in ([members] if isinstance(members, str) else members)}
        shape = {name: getattr(self, name) for name in ("input_chunk_length", "output_chunk_length", "random_state")}
        self.extras = {name: create_slope_model(name, shape, settings) for name, settings in members.items()}
        self.joint = any(extra.joint for extra in self.extras.values())
        self.savable = all(extra.savable for extra in self.extras.values())
        known = [known_covariates] if isinstance(known_covariates, str) else known_covariates
        self.known_covariates = sorted(
            {*known, *(name for one in self.extras.values() for name in one.known_covariates)}
        )

    @property
    def quantiles(self) -> Sequence[float]:  # type: ignore[override]
        return QUANTILES if self._partnered else (0.5,)

    @property
    def find_failures(self) -> Callable[..., Any] | None:  # type: ignore[override]
        return failure_curves if self._partnered else None

    @property
    def window_length(self) -> int:
        others = [*self.extras.values(), *([pretrained(self.output_chunk_length)] if self._partnered else [])]
        return max([self._own_length, *(other.window_length for other in others)])

    @property
    def weights(self) -> pd.DataFrame:
        """Each member's share of the forecast, by state and lead."""
        if not self.facts:
            raise ModelError("This AutoModel has not been fitted. Call fit() first.")
        index = pd.MultiIndex.from_product([STATES, self._leads], names=["state", "lead"])
        shares = (self._spread.T @ self.arrays["weights"]).reshape(len(index), -1)
        partners = (self._spread.T @ self._partners.weights).reshape(len(index), -1)
        shares = np.column_stack([shares * partners[:, :1], partners[:, 1:]])
        for taken in np.tile(
            np.vstack([self._partners.smooth_weights, self.arrays[EXTRA_WEIGHTS]]) @ self._spread, len(STATES)
        ):
            shares = np.column_stack([shares * (1 - taken[:, None]), taken])
        return pd.DataFrame(shares, index, [*NAMES, *PARTNERS, "autoregression", *self.extras])

    def records_of(self, network: Record) -> list[Record]:
        """A bounded sample of the stations. Nothing that is learned belongs to one station, so it serves the rest."""
        return super().records_of(network if self.joint else some_stations(network))

    @one_blas_thread()
    def learn(self, records: Sequence[Record]) -> None:
        knots = np.unique(np.round(1 + KNOTS * (self.output_chunk_length - 1)).astype(int))
        period = calendar_period(max((record.times for record in records), key=len))
        self.variables = list(records[0].variables)
        self.facts = {
            "design": DESIGN,
            "period": period,
            "axes": _axes(self.columns),
            "drivers": choose_drivers(records),
        }
        self.arrays = {
            "knots": knots,
            **_scales(records),
            "weights": np.tile(np.array(NAMES) == "filters", (len(STATES), len(knots), 1)).astype(float),
            EXTRA_WEIGHTS: np.zeros((len(self.extras), len(knots))),
        }
        rng = np.random.default_rng(self.random_state or 0)
        sample = Sample.draw(records, knots, self._own_length, lambda windows: self._describe(windows, knots), rng)
        if sample is not None:
            forecasts_mm = held_out_mm(sample, knots, rng)
            self.arrays["weights"] = member_weights(sample, forecasts_mm, knots)
            self.arrays |= Members.fit(sample.cases, sample.moved_mm, knots, rng).as_arrays()
            own_mm = blended_mm(forecasts_mm, sample.cases, self.arrays["weights"])
            self._weigh_extras(records, sample, self._partners.fit(records, sample, own_mm, rng))
        else:
            self._partners.share_evenly()
        for name, extra in self.extras.items():
            extra = self.extras[name] = extra.untrained_model()
            extra.fit_records(parts_for(extra, records))

    @one_blas_thread()
    def forecast_windows(self, windows: Windows) -> np.ndarray:
        size = max(1, 2 * CASES_AT_ONCE // len(self.columns))
        return np.concatenate([self._forecast(windows[at : at + size]) for at in range(0, len(windows), size)])

    def _forecast(self, windows: Windows) -> np.ndarray:
        cases = self._describe(windows.tail(self._own_length), self._leads)
        moved_mm = cases.base_mm
        if members := Members.from_arrays(self.arrays):
            weights = self._spread.T @ self.arrays["weights"]
            moved_mm = blended_mm(members.forecasts_mm(cases, self._spread), cases, weights)
        around_mm = np.zeros((1, 1, 1))
        if self._partnered:
            moved_mm, around_mm = self._partners.forecast(windows, cases, moved_mm)
        for extra, taken in zip(self.extras.values(), self.arrays[EXTRA_WEIGHTS] @ self._spread, strict=True):
            found_mm = by_case(extra.forecast(windows)[..., list(extra.quantiles).index(0.5)])
            moved_mm = moved_mm + taken * np.nan_to_num(found_mm - cases.last_mm[:, None] - moved_mm)
        moves_mm = moved_mm[..., None] + around_mm
        if self._design > 2:
            follow_surges(moves_mm, by_case(windows.readings_mm))
        moves_mm += cases.last_mm[:, None, None]
        forecasts_mm = moves_mm.reshape(len(windows), len(self.columns), *moves_mm.shape[1:]).swapaxes(1, 2)
        return forecasts_mm if self._partnered else forecasts_mm[..., 0]

    def rescale(self, records: Sequence[Record]) -> None:
        """Take the weather's scales and the usual step from another site's `records`."""
        self.arrays |= _scales([record.arranged(self) for record in records])
        for extra in self.extras.values():
            extra.rescale(parts_for(extra, records))

    def export_state(self) -> State:
        return State.nested([super().export_state(), *(extra.export_state() for extra in self.extras.values())])

    def restore_state(self, state: State) -> None:
        own, *states = state.parts()
        if own.facts["learned"]["design"] > DESIGN:
            raise ModelError("It was made by a newer release of 'auto'. Upgrade slopeplug, or train it again.")
        super().restore_state(own)
        for extra, one in zip(self.extras.values(), states, strict=True):
            extra.restore_state(one)

    def save(self, path: str | os.PathLike | None = None, *args: Any, **kwargs: Any) -> None:
        """As in Darts, whose pickle would leave out the weights of other members."""
        if self.extras:
            raise ModelError("With other members, 'auto' is saved by `slopeplug train` or by save_model().")
        super().save(path, *args, **kwargs)

    @property
    def _partnered(self) -> bool:
        return self._design > 1

    @property
    def _design(self) -> int:
        return self.facts.get("design", DESIGN)

    @property
    def _partners(self) -> Partners:
        network = pretrained(self.output_chunk_length, fast_creep=self._design > 2)
        return Partners(self.arrays, self.facts.get("drivers", []), network, self.facts["period"])

    @property
    def _own_length(self) -> int:
        return max(tracked_rows(self.output_chunk_length), seasonal_rows(self.facts.get("period", 0)))

    @property
    def _leads(self) -> np.ndarray:
        return np.arange(1, self.output_chunk_length + 1)

    @property
    def _spread(self) -> np.ndarray:
        return interpolation(self.arrays["knots"], self._leads)

    def _describe(self, windows: Windows, leads: np.ndarray) -> Cases:
        axes, period = self.facts["axes"], self.facts["period"]
        step_mm = self.arrays["step_mm"][0] if self._partnered else 1.0
        return describe(windows, leads, axes=axes, period=period, climate=self.arrays["climate"], step_mm=step_mm)

    def _weigh_extras(self, records: Sequence[Record], sample: Sample, blend_mm: np.ndarray) -> None:
        """Learn the weights of the extra members.

        Each in turn is weighed against the blend so far. One that no fold could test gets no weight.
        """
        knots = self.arrays["knots"]
        for extra, taken in zip(self.extras.values(), self.arrays[EXTRA_WEIGHTS], strict=True):
            if np.isfinite(found_mm := held_out_moves_mm(extra, records, sample, knots)).any():
                taken[:] = weigh(sample, np.dstack([blend_mm, found_mm]), knots, EXTRA_LOG_PRIORS)[:, 1]
                blend_mm += taken * np.nan_to_num(found_mm - blend_mm)


def _scales(records: Sequence[Record]) -> dict[str, np.ndarray]:
    step_mm, *climate = Scaling.of(records)
    weather = np.array(climate)[:, : len(records[0].variables)]
    return {"step_mm": step_mm[None], "climate": weather, "known_climate": known_climate(records)}


def _axes(columns: Sequence[str]) -> int:
    """The columns to a station: all of them, unless they are named as a network's are."""
    return (len(shared_components(columns)) or 1) if any("/" in name for name in columns) else len(columns)
