"""The outcome of a comparison, as tables."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from slopeplug.errors import SlopeplugError
from slopeplug.evaluation.metrics import pooled_scores
from slopeplug.evaluation.protocol import scored_readings
from slopeplug.evaluation.significance import paired_p_value
from slopeplug.evaluation.surges import surging
from slopeplug.evaluation.tables import forecast_table
from slopeplug.evaluation.trial import PERFECT, Plan, Task, Trial
from slopeplug.forecasting.contract import Insight
from slopeplug.forecasting.intervals import median_of
from slopeplug.forecasting.pooling import site_bounds

BREAKDOWNS = ("station", "component", "lead", "regime", "seed")
EFFORT = ("parameters", "training_steps")


class Band(NamedTuple):
    """Forecasts and their 90% interval over the test origins, in mm, (origin, lead, column)."""

    forecast: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


@dataclass(frozen=True, eq=False)
class Comparison:
    """Scores are pooled over cells, then averaged over seeds. A model that failed on any seed has none."""

    plan: Plan
    trials: Mapping[Task, Trial]
    manifest: Mapping[str, Any]

    @cached_property
    def failures(self) -> dict[str, str]:
        return {task.label: trial.failure for task, trial in self.trials.items() if trial.failure}

    @cached_property
    def notes(self) -> dict[str, str]:
        """What must be read beside a model's scores, such as that it had perfect foresight."""
        return {task.label: trial.note for task, trial in self.trials.items() if trial.note}

    def shown(self, label: str) -> str:
        """A model's label as a table or a figure shows it: marked, if it had perfect foresight."""
        return f"{label} ({PERFECT.lower()})" if PERFECT in self.notes.get(label, "") else label

    def noted(self, table: pd.DataFrame, *labels: str) -> pd.DataFrame:
        """The table with a column `note` that names any model in the columns `labels` with perfect foresight."""
        marked = {label: self.shown(label) for label in self.notes if self.shown(label) != label}
        if not marked:
            return table
        first, *others = (table[name].map(marked).fillna("").astype(str) for name in labels)
        return table.assign(note=first.str.cat(others, sep="; ").str.strip("; ") if others else first)

    @cached_property
    def observed(self) -> np.ndarray:
        """The scored readings, (origin, lead, column); NaN in cells that are not scored."""
        return scored_readings(self.plan.site, self.plan.test_origins)

    @cached_property
    def bands(self) -> dict[Task, Band]:
        bands, first = {}, -len(self.observed)
        for task, trial in self.trials.items():
            if task.label not in self.failures:
                forecast = median_of(trial.forecasts_mm)
                lower = upper = np.broadcast_to(np.nan, forecast.shape)
                if self.plan.calibrated:
                    lower, upper, _ = site_bounds(self.plan.site, trial.forecasts_mm, self.plan.origins)
                bands[task] = Band(forecast[first:], lower[first:], upper[first:])
        return bands

    @cached_property
    def scores(self) -> pd.DataFrame:
        """One row a model, in the order given. `mae_sd` is over seeds, and `p_persistence` is the paired test's."""
        seeds = self._by("seed").groupby("model", sort=False)
        labels = list(dict.fromkeys(task.label for task in self.trials))
        table = seeds.mean().drop(columns="seed").assign(mae_sd=seeds["mae"].std(), seeds=seeds.size())
        table["p_persistence"] = [self._p_value(label, "persistence") for label in table.index]
        remarks = {"failure": self.failures, "note": self.notes}
        table = table.reindex(labels).assign(
            **{k: [of.get(label, "") for label in labels] for k, of in remarks.items()}
        )
        counts = ["n", "seeds", *EFFORT]
        return table.assign(**table[counts].round().astype("Int64")).reset_index()

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """For every two models, the first one's MAE less the second's, and the chance of such a gap by luck."""
        mae = self.scores.set_index("model")["mae"].dropna()
        rows = [(a, b, mae[a] - mae[b], self._p_value(a, b)) for a, b in itertools.combinations(mae.index, 2)]
        return self.noted(pd.DataFrame(rows, columns=["model", "rival", "mae_difference", "p_value"]), "model", "rival")

    @property
    def insights(self) -> dict[str, Sequence[Insight]]:
        """What each model's first seed says of itself: weather relevance, attention, graphs."""
        return {task.label: self.trials[task].insights for task in self.first_seeds}

    @property
    def first_seeds(self) -> list[Task]:
        labels = dict.fromkeys(task.label for task in self.bands)
        return [next(task for task in self.bands if task.label == label) for label in labels]

    @property
    def forecasts(self) -> pd.DataFrame:
        """Every test forecast. `observed` is empty in the cells that are not scored."""
        site, origins = self.plan.site, self.plan.test_origins
        tables = [
            forecast_table(site, task.label, origins, **band._asdict(), observed=self.observed).assign(seed=task.seed)
            for task, band in self.bands.items()
        ]
        return self.noted(pd.concat(tables, ignore_index=True), "model")

    def by(self, breakdown: str) -> pd.DataFrame:
        """Scores by "station", "component", "lead", "regime" (rest or surge) or "seed"."""
        return self.noted(self._by(breakdown), "model")

    def _by(self, breakdown: str) -> pd.DataFrame:
        if breakdown == "seed":
            timed = ("fit_seconds", "forecast_seconds", *EFFORT)
            return pd.DataFrame(
                {"model": task.label, "seed": task.seed, **self._score(band, self.observed, ...)}
                | {name: getattr(self.trials[task], name) for name in timed}
                for task, band in self.bands.items()
            ).astype(dict.fromkeys(EFFORT, "Int64"))
        table = pd.DataFrame(
            {"model": task.label, breakdown: group, **self._score(band, observed, cells)}
            for group, observed, cells in self._groups(breakdown)
            for task, band in self.bands.items()
        )
        means = table.groupby(["model", breakdown], sort=False).mean()
        return means.loc[list(table["model"].unique())].astype({"n": int}).reset_index()

    def _groups(self, breakdown: str) -> Iterator[tuple[Any, np.ndarray, Any]]:
        """Each group's name, the readings to score, and an index into them."""
        site = self.plan.site
        if breakdown == "lead":
            yield from ((step + 1, self.observed, np.s_[:, step]) for step in range(site.horizon))
        elif breakdown == "regime":
            surge = surging(site.displacement.to_numpy(), self.plan.test_origins, site.horizon)[:, None]
            yield "rest", np.where(surge, np.nan, self.observed), ...
            yield "surge", np.where(surge, self.observed, np.nan), ...
        elif breakdown in BREAKDOWNS:
            names = site.displacement.columns.get_level_values(breakdown)
            yield from ((name, self.observed, np.s_[..., names == name]) for name in names.unique())
        else:
            raise SlopeplugError(f"Scores break down by {', '.join(BREAKDOWNS)}, not by '{breakdown}'.")

    def _score(self, band: Band, observed: np.ndarray, cells: Any) -> dict[str, float]:
        persistence = next(iter(self.bands.values())).forecast
        forecast, lower, upper = (part[cells] for part in band)
        return pooled_scores(forecast, observed[cells], persistence[cells], lower, upper)

    @cached_property
    def _losses_mm(self) -> dict[str, np.ndarray]:
        """Each model's absolute error summed at each origin, averaged over seeds."""
        losses: dict[str, list[np.ndarray]] = {}
        for task, band in self.bands.items():
            losses.setdefault(task.label, []).append(np.nansum(np.abs(band.forecast - self.observed), axis=(1, 2)))
        return {label: np.mean(seeds, axis=0) for label, seeds in losses.items()}

    def _p_value(self, model: str, rival: str) -> float:
        differences = self._losses_mm[model] - self._losses_mm[rival]
        return np.nan if model == rival else paired_p_value(differences, self.plan.site.horizon)
