"""The second blend: the filters and their corrections, as one member, with three partners built on the network."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from slopeplug.forecasting import Record, SlopeModel, State, Windows, create_model
from slopeplug_auto.adapted import Adapted
from slopeplug_auto.blend import STATES, blended_mm, member_weights, state_shares, weigh
from slopeplug_auto.cases import Cases, by_case
from slopeplug_auto.coming import Coming, coming_changes, correct, fit_coming
from slopeplug_auto.drivers import respond
from slopeplug_auto.filters import interpolation
from slopeplug_auto.lags import lag_terms
from slopeplug_auto.sample import Sample
from slopeplug_auto.smooth import autoregression_mm

PARTNERS = ("pretrained", "adapted", "drivers")
QUANTILES = (0.05, 0.5, 0.95)
NETWORK_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
LOG_PRIOR = np.array([2.0, 1.0, 3.0, 1.0])
"""The log of the prior odds on giving the whole weight to the first blend, and to each of `PARTNERS`."""
LEAST_DRIVER_WEIGHT, MANY_CASES = 0.15, 3000
"""The drivers take twice as long as the network. So with this many cases, they are left out below this mean weight."""
SMOOTH_LOG_PRIOR, LEAST_SMOOTH_WEIGHT = np.array([3.0, 0.0]), 0.35
"""On the blend and on the autoregression, which is left out below this mean weight."""
LARGEST_SMOOTH_CHANGE = 3.0
"""In expected errors. After a jump an autoregression can swing wildly."""
NOVEL = 1.5
"""The network starts to take over at this many times the disagreement of 99% of the training cases."""
LEAST_DISAGREEMENT = 1.0
"""In the filters' expected errors. Less than this is never taken for a new kind of case."""


@cache
def pretrained(horizon: int, fast_creep: bool = False) -> SlopeModel:
    """The registered pretrained model, which here follows no surge or failure: the whole blend does that.

    It learns nothing, so one instance serves every `AutoModel`.
    """
    network = create_model("pretrained", input_chunk_length=1, output_chunk_length=horizon)
    network.restore_state(State({"learned": {"takes_out_fast_creep": True} if fast_creep else {}}, {}))
    return network


@dataclass(frozen=True)
class Partners:
    """The second blend of one model. It reads and writes that model's own `arrays`."""

    arrays: dict[str, np.ndarray]
    drivers: Sequence[str]
    network: SlopeModel
    """From `pretrained`."""
    period: float

    @property
    def horizon(self) -> int:
        return self.network.output_chunk_length

    @property
    def weights(self) -> np.ndarray:
        """(state, knot, member): the first blend's weight, and then those of `PARTNERS`."""
        return self.arrays.get("partner_weights", self._everywhere([1, 0, 0, 0]))

    @property
    def smooth_weights(self) -> np.ndarray:
        """By knot, the autoregression's weight against the second blend."""
        return self.arrays.get("autoregression_weights", np.zeros(len(self.arrays["knots"])))

    def share_evenly(self) -> None:
        """With too few cases to learn from, the filters and the pretrained network count alike."""
        self.arrays["partner_weights"] = self._everywhere([0.5, 0.5, 0, 0])

    def fit(
        self, records: Sequence[Record], sample: Sample, own_mm: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Weigh the partners against the first blend's held-out movement (case, knot), and return the whole blend's."""
        knots, climate = self.arrays["knots"], self.arrays["known_climate"]

        def describe(windows: Windows) -> list[np.ndarray]:
            quantiles_mm = self._network_mm(windows)
            driven_mm = self._driven_mm(windows, quantiles_mm[..., 2])
            smooth_mm = autoregression_mm(by_case(windows.readings_mm), self.horizon)
            at_knots = [part[:, knots - 1] for part in (quantiles_mm, *driven_mm, smooth_mm)]
            lags = lag_terms(windows, quantiles_mm, self.period)
            return [*at_knots, coming_changes(windows, knots, climate), quantiles_mm[..., 2], *lags]

        found = sample.gather(records, self.network.window_length, describe)
        quantiles_mm, expected_mm, foreseen_mm, smooth_mm, changes, *lags = found
        apart = np.nan_to_num(_disagreement(sample.cases, own_mm, quantiles_mm[..., 2]))
        self.arrays["usual_disagreement"] = np.maximum(np.quantile(apart, 0.99, keepdims=True), LEAST_DISAGREEMENT)
        sample = sample._replace(cases=(cases := sample.cases.around(quantiles_mm)))
        members_mm = np.dstack([own_mm, cases.base_mm, self._adapt(sample, rng, *lags), expected_mm])
        self.arrays["partner_weights"] = self._weigh(sample, members_mm)
        blend_mm = self._weigh_smooth(sample, blended_mm(members_mm, cases, self.weights), smooth_mm)
        if not np.isfinite(changes).any():
            return blend_mm
        # The earliest cases have no held-out forecast, but the network has seen none of them.
        base_mm = np.where(np.isnan(blend_mm), cases.base_mm, blend_mm)
        coming, corrected_mm = fit_coming(sample, knots, base_mm, foreseen_mm, changes, rng)
        self.arrays.update(coming.as_arrays())
        return np.where(np.isnan(blend_mm), np.nan, corrected_mm)

    def forecast(self, windows: Windows, cases: Cases, own_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The blend's movement (case, lead), and how far from it the `QUANTILES` lie, (case, lead, quantile)."""
        windows, leads = windows.tail(self.network.window_length), np.arange(1, self.horizon + 1)
        quantiles_mm, coming = self._network_mm(windows), Coming.from_arrays(self.arrays)
        network_mm = adapted_mm = expected_mm = foreseen_mm = quantiles_mm[..., 2]
        spread, around = interpolation(self.arrays["knots"], leads), cases.around(quantiles_mm)
        if adapted := Adapted.from_arrays(self.arrays):
            terms, unit_mm = lag_terms(windows, quantiles_mm, self.period)
            # A silent station is further from its last reading than the corrections allow for.
            read = np.isfinite(windows.readings_mm[:, -1]).reshape(-1, 1)
            adapted_mm = adapted.forecast_mm(around, spread, read * (terms @ adapted.lag_coefficients) * unit_mm)
        if coming or self.weights[..., -1].any():
            expected_mm, foreseen_mm = self._driven_mm(windows, network_mm)
        moved_mm = blended_mm(np.dstack([own_mm, network_mm, adapted_mm, expected_mm]), cases, spread.T @ self.weights)
        if self.smooth_weights.any():
            smooth_mm = autoregression_mm(by_case(windows.readings_mm), self.horizon)
            moved_mm += self.smooth_weights @ spread * _smooth_change_mm(around, moved_mm, smooth_mm)
        moved_mm += self._novelty(cases, own_mm, network_mm)[:, None] * (network_mm - moved_mm)
        if coming:
            changes = coming_changes(windows, leads, self.arrays["known_climate"])
            moved_mm = correct(coming, around, spread, moved_mm, foreseen_mm, changes)
        return moved_mm, quantiles_mm[..., ::2] - network_mm[..., None]

    def _novelty(self, cases: Cases, own_mm: np.ndarray, network_mm: np.ndarray) -> np.ndarray:
        """From 0 to 1: how unlike those of training each case is, as in the site's first surge or long outage."""
        novel = NOVEL * self.arrays.get("usual_disagreement", np.array([LEAST_DISAGREEMENT]))[0]
        return np.interp(_disagreement(cases, own_mm, network_mm), [novel, 2 * novel], [0, 1])

    def _weigh(self, sample: Sample, members_mm: np.ndarray) -> np.ndarray:
        """The `weights`, from held-out movement (case, knot, member). Drivers that earn too little get none."""
        log_priors = np.tile(LOG_PRIOR, (len(STATES), 1))
        weights = member_weights(sample, members_mm, sample.knots, log_priors)
        earned = state_shares(sample.cases).mean(axis=0) @ weights[..., -1].mean(axis=1)
        if self.drivers and (earned >= LEAST_DRIVER_WEIGHT or len(members_mm) < MANY_CASES):
            return weights
        weights = member_weights(sample, members_mm[..., :-1], sample.knots, log_priors[:, :-1])
        return np.pad(weights, ((0, 0), (0, 0), (0, 1)))

    def _weigh_smooth(self, sample: Sample, blend_mm: np.ndarray, smooth_mm: np.ndarray) -> np.ndarray:
        """Learn the `smooth_weights`, and return the blend (case, knot) with the autoregression in it."""
        change_mm = _smooth_change_mm(sample.cases, blend_mm, smooth_mm)
        weights = weigh(sample, np.dstack([blend_mm, blend_mm + change_mm]), sample.knots, SMOOTH_LOG_PRIOR)[:, 1]
        if weights.mean() >= LEAST_SMOOTH_WEIGHT:
            self.arrays["autoregression_weights"] = weights
        return blend_mm + self.smooth_weights * change_mm

    def _adapt(
        self, sample: Sample, rng: np.random.Generator, network_mm: np.ndarray, terms: np.ndarray, unit_mm: np.ndarray
    ) -> np.ndarray:
        """Learn to correct the network, and return the corrected movement (case, knot), held out."""
        knots, moved_mm, missed = sample.knots, sample.moved_mm, (sample.path_mm - network_mm) / unit_mm
        held_out_mm = np.full(moved_mm.shape, np.nan)
        for earlier, later in sample.folds():
            one = Adapted.fit(
                sample.cases.take(earlier), moved_mm[earlier], terms[earlier], missed[earlier], knots, rng
            )
            lags_mm = (terms[later] @ one.lag_coefficients * unit_mm[later])[:, knots - 1]
            held_out_mm[later] = one.forecast_mm(sample.cases.take(later), np.eye(len(knots)), lags_mm)
        self.arrays.update(Adapted.fit(sample.cases, moved_mm, terms, missed, knots, rng).as_arrays())
        return held_out_mm

    def _network_mm(self, windows: Windows) -> np.ndarray:
        """The pretrained network's movement, (case, lead, quantile)."""
        chosen = [list(self.network.quantiles).index(level) for level in NETWORK_QUANTILES]
        return by_case(self.network.forecast_windows(windows)[..., chosen] - windows.held_mm[:, -1:, :, None])

    def _driven_mm(self, windows: Windows, network_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The response to the drivers, as expected and as foreseen, plus the network's forecast of what it leaves."""
        if not self.drivers:
            return network_mm, network_mm
        response = respond(windows, self.drivers, self.horizon, self.period)
        remainder_mm = self._network_mm(response.remainder)[..., 2]
        return remainder_mm + response.expected_mm, remainder_mm + response.foreseen_mm

    def _everywhere(self, weights: Sequence[float]) -> np.ndarray:
        return np.tile(np.array(weights, float), (len(STATES), len(self.arrays["knots"]), 1))


def _smooth_change_mm(cases: Cases, blend_mm: np.ndarray, smooth_mm: np.ndarray) -> np.ndarray:
    largest_mm = LARGEST_SMOOTH_CHANGE * cases.unit_mm
    return np.nan_to_num(smooth_mm - blend_mm).clip(-largest_mm, largest_mm)


def _disagreement(cases: Cases, own_mm: np.ndarray, network_mm: np.ndarray) -> np.ndarray:
    """How far apart the first blend and the network are at the horizon, in the filters' expected errors."""
    return np.abs(own_mm[:, -1] - network_mm[:, -1]) / cases.unit_mm[:, -1]
