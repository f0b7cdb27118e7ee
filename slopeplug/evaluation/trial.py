"""One model, one seed: fitted before the test span, then rolled across it with its weights frozen."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from slopeplug.errors import ModelError, SlopeplugError
from slopeplug.evaluation.protocol import Split
from slopeplug.forecasting.calibration import CalibratedForecaster
from slopeplug.forecasting.contract import Insight
from slopeplug.forecasting.forecaster import SiteForecaster
from slopeplug.forecasting.intervals import calibration_origins, median_of
from slopeplug.site import Site
from slopeplug.site.foresight import ahead
from slopeplug.spelling import listed

PERFECT = "Perfect foresight"
"""Starts the note of a model that was given values as they turned out."""


@dataclass(frozen=True, eq=False)
class Task:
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

    @property
    def test_origins(self) -> np.ndarray:
        return Split.of(self.site).test_origins(self.site.horizon)

    @property
    def origins(self) -> np.ndarray:
        """The test origins, after the earlier ones whose errors start the intervals off."""
        tested = self.test_origins
        first = calibration_origins(tested[0], self.site.horizon)[0] if self.calibrated else tested[0]
        return np.arange(first, tested[-1] + 1)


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
    """Trainable weights, summed over the models of the kinds of instrument. So are `training_steps`."""
    training_steps: int | None = None


def run_trial(plan: Plan, task: Task) -> Trial:
    """Never raises: one model's failure must not cost the others their results."""
    try:
        started = time.perf_counter()
        options: Any = {"seed": task.seed, "settings": task.settings, "validate_from": plan.validate_from}
        if plan.calibrated:
            forecaster = CalibratedForecaster.fit(plan.training, task.model, **options)
        else:
            forecaster = CalibratedForecaster(SiteForecaster.fit(plan.training, task.model, **options))
        if plan.scales_from is not None:
            forecaster.rescale(plan.scales_from)
        fitted = time.perf_counter()
        forecasts_mm = forecaster.quantiles(plan.site, plan.origins)
        seconds = fitted - started, time.perf_counter() - fitted
        notes = [*_hold_late_stations(plan, forecaster.final, forecasts_mm), *_foresight(plan, forecaster.final)]
        insights = forecaster.final.insights(plan.site)
        return Trial(forecasts_mm, *seconds, insights, " ".join(notes), **_effort(forecaster.final))
    except (Exception, SystemExit) as error:
        return Trial(failure=str(error) if isinstance(error, SlopeplugError) else f"{type(error).__name__}: {error}")


def _effort(forecaster: SiteForecaster) -> dict[str, Any]:
    models = forecaster.models.values()
    counts: dict[str, list[Any]] = {
        "parameters": [one.trainable_parameters for one in models],
        "training_steps": [one.training_steps for one in models],
    }
    return {name: None if None in each else int(sum(each)) for name, each in counts.items()}


def _hold_late_stations(plan: Plan, forecaster: SiteForecaster, forecasts_mm: np.ndarray) -> list[str]:
    """Give persistence to the instruments that no model could have been fitted for. Any other unknown one fails."""
    if not (unknown := forecaster.unknown_stations(plan.site)):
        return []
    table = plan.site.displacement
    columns = table.columns.isin(unknown, level="station")
    if table.iloc[: plan.validate_from or plan.test_origins[0] + 1, columns].notna().any(axis=None):
        raise ModelError(f"It cannot forecast {listed(unknown)}: training had no such station or components.")
    forecasts_mm[:, :, columns] = np.nan
    median_of(forecasts_mm)[..., columns] = table.ffill().to_numpy()[plan.origins, None][..., columns]
    return [f"No instrument like {listed(unknown)} was read in training, so the last reading stands as its forecast."]


def _foresight(plan: Plan, forecaster: SiteForecaster) -> list[str]:
    site, known = plan.site, forecaster.known_covariates
    recorded = [name for name in known if name not in site.covariate_forecasts]
    notes = [f"{PERFECT}: it was given the recorded {listed(recorded)} over each horizon."] if recorded else []
    for name in (name for name in known if name not in recorded):
        missing = np.isnan(ahead(site, name, site.horizon)[plan.test_origins]).all(axis=1)
        lacking = f", and went without at {missing.sum():,} of {len(missing):,} origins" * bool(missing.any())
        notes.append(f"It was given the forecasts of {name} as they were issued{lacking}.")
    return notes
