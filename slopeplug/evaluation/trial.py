"""One model, one seed: fitted before the test span, then rolled across it."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from slopeplug.errors import ModelError, described
from slopeplug.evaluation.foresight import lacking_foresight, stretched
from slopeplug.evaluation.protocol import Split
from slopeplug.forecasting.calibration import CalibratedForecaster
from slopeplug.forecasting.contract import Insight
from slopeplug.forecasting.forecaster import SiteForecaster
from slopeplug.forecasting.intervals import Bounds, calibration_origins, median_of
from slopeplug.forecasting.pooling import site_bounds
from slopeplug.site import Site
from slopeplug.site.foresight import ahead, without_foresight
from slopeplug.spelling import listed

PERFECT = "Perfect foresight"
"""Starts the note of a model that was given values as they turned out."""


@dataclass(frozen=True, eq=False)
class Task:
    """One model to fit and score, with one seed."""

    label: str
    model: Any
    """A name, or an unfitted Darts model."""
    seed: int = 0
    settings: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Plan:
    """What every task of a comparison shares."""

    site: Site
    training: Site
    """The rows to fit on."""
    validate_from: int | None = None
    scales_from: Site | None = None
    """Rows to take scales from, if `training` is another site."""
    calibrated: bool = True
    """Whether the forecasts get intervals, which takes a second fit."""
    refit_every: int | None = None
    """The steps between fits over the test span. None keeps the first fit throughout."""
    threads: int = 1
    """The threads of each task. They set the order of a network's sums, so they never follow the machine's cores."""

    @property
    def test_origins(self) -> np.ndarray:
        return Split.of(self.site).test_origins(self.site.horizon)

    @property
    def origins(self) -> np.ndarray:
        """The test origins, after the earlier ones whose errors start the intervals off."""
        tested = self.test_origins
        first = calibration_origins(tested[0], self.site.horizon)[0] if self.calibrated else tested[0]
        return np.arange(first, tested[-1] + 1)

    @property
    def refit_origins(self) -> np.ndarray:
        """The origins at which a model is fitted anew, on the rows up to each."""
        return self.test_origins[:: self.refit_every or len(self.site.times)][1:]

    def bounds(self, forecasts_mm: np.ndarray) -> Bounds:
        """The 90% intervals of forecasts from `origins`."""
        return site_bounds(self.site, forecasts_mm, self.origins)


@dataclass(frozen=True, eq=False)
class Trial:
    """What came of a task: forecasts from the plan's origins, or why there are none."""

    forecasts_mm: np.ndarray = field(default_factory=lambda: np.empty(0))
    """(origin, lead, column, quantile): the median alone, or the model's own 5, 50 and 95% quantiles."""
    fit_seconds: float = np.nan
    forecast_seconds: float = np.nan
    insights: Sequence[Insight] = ()
    note: str = ""
    """What a reader of its scores must know."""
    failure: str = ""
    parameters: int | None = None
    """The first fit's trainable weights, summed over the kinds of instrument. So are its `training_steps`."""
    training_steps: int | None = None
    unforeseen: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    """The positions of the origins at which a covariate's forecast was missing, late or short."""
    unforeseen_bounds_mm: np.ndarray = field(default_factory=lambda: np.empty(0))
    """Their intervals, from errors made without that forecast: (side, origin, lead, column)."""


def run_trial(plan: Plan, task: Task) -> Trial:
    """Fit and backtest one task.

    A failure is returned and never raised, so that the other models keep their results.
    """
    try:
        started = time.perf_counter()
        fits = [_first_fit(plan, task), *(_refit(plan, task, origin) for origin in plan.refit_origins)]
        fitted = time.perf_counter()
        forecasts_mm = _rolled(plan, fits, plan.site)
        seconds = fitted - started, time.perf_counter() - fitted
        first, known = fits[0].final, sorted({name for fit in fits for name in fit.final.known_covariates})
        notes = _foresight(plan, known)
        if late := first.unknown_stations(plan.site):
            held = "so the last reading stands as its forecast" + " until a refit has one" * (len(fits) > 1)
            notes.insert(0, f"No instrument like {listed(late)} was read in training, {held}.")
        extras = _effort(first) | _unforeseen(plan, fits, known, forecasts_mm)
        return Trial(forecasts_mm, *seconds, first.insights(plan.site), " ".join(notes), **extras)
    except (Exception, SystemExit) as error:
        return Trial(failure=described(error))


def _first_fit(plan: Plan, task: Task) -> CalibratedForecaster:
    options: Any = {"seed": task.seed, "settings": task.settings, "validate_from": plan.validate_from}
    if plan.calibrated:
        forecaster = CalibratedForecaster.fit(plan.training, task.model, **options)
    else:
        forecaster = CalibratedForecaster(SiteForecaster.fit(plan.training, task.model, **options))
    if plan.scales_from is not None:
        forecaster.rescale(plan.scales_from)
    unknown, table = forecaster.final.unknown_stations(plan.site), plan.site.displacement
    trained = table.iloc[: plan.validate_from or plan.test_origins[0] + 1, table.columns.isin(unknown, level="station")]
    if trained.notna().any(axis=None):
        raise ModelError(f"It cannot forecast {listed(unknown)}: training had no such station or components.")
    return forecaster


def _refit(plan: Plan, task: Task, origin: int) -> CalibratedForecaster:
    """A fit from scratch on the rows up to `origin`. A validation span keeps its length, and ends there."""
    validate_from = plan.validate_from and plan.validate_from + int(origin - plan.test_origins[0])
    options: Any = {"seed": task.seed, "settings": task.settings, "validate_from": validate_from}
    return CalibratedForecaster(SiteForecaster.fit(plan.site.head(origin + 1), task.model, **options))


def _rolled(plan: Plan, fits: Sequence[CalibratedForecaster], site: Site) -> np.ndarray:
    """Quantiles from the plan's origins, each by the newest fit. An instrument that a fit lacks gets persistence."""
    table, parts = site.displacement, []
    count = max(fit.final.quantile_count for fit in fits)
    for fit, origins in zip(fits, np.split(plan.origins, plan.refit_origins - plan.origins[0]), strict=True):
        found_mm = fit.quantiles(site, origins)
        if (late := table.columns.isin(fit.final.unknown_stations(site), level="station")).any():
            found_mm[:, :, late] = np.nan
            median_of(found_mm)[..., late] = table.loc[:, late].ffill().to_numpy()[origins, None]
        parts.append(found_mm if found_mm.shape[-1] == count else found_mm * [np.nan, 1, np.nan])
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _effort(forecaster: SiteForecaster) -> dict[str, Any]:
    models = forecaster.models.values()
    counts: dict[str, list[Any]] = {
        "parameters": [one.trainable_parameters for one in models],
        "training_steps": [one.training_steps for one in models],
    }
    return {name: None if None in each else int(sum(each)) for name, each in counts.items()}


def _unforeseen(
    plan: Plan, fits: Sequence[CalibratedForecaster], known: list[str], forecasts_mm: np.ndarray
) -> dict[str, Any]:
    """The bands of the origins that lack their usual forecasts of covariates, made as a live forecast makes them."""
    lacking = lacking_foresight(plan.site, known, plan.test_origins) if plan.calibrated else {}
    if not lacking:
        return {}
    positions, bounds_mm = [rows - plan.origins[0] for rows in lacking.values()], []
    for names, at in zip(lacking, positions, strict=True):
        blind_mm = _rolled(plan, fits, without_foresight(plan.site, list(names)))
        lower_mm, upper_mm, _ = plan.bounds(blind_mm)
        bounds_mm.append(stretched(lower_mm[at], upper_mm[at], median_of(forecasts_mm[at] - blind_mm[at])))
    return {"unforeseen": np.concatenate(positions), "unforeseen_bounds_mm": np.concatenate(bounds_mm, axis=1)}


def _foresight(plan: Plan, known: list[str]) -> list[str]:
    site = plan.site
    recorded = [name for name in known if name not in site.covariate_forecasts]
    notes = [f"{PERFECT}: it was given the recorded {listed(recorded)} over each horizon."] if recorded else []
    for name in (name for name in known if name not in recorded):
        missing = np.isnan(ahead(site, name, site.horizon)[plan.test_origins]).all(axis=1)
        lacking = f", and went without at {missing.sum():,} of {len(missing):,} origins" * bool(missing.any())
        notes.append(f"It was given the forecasts of {name} as they were issued{lacking}.")
    return notes
