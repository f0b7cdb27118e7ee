"""The outcome of a comparison, as tables."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from slopeplug import figures
from slopeplug.errors import SlopeplugError
from slopeplug.evaluation.breakdowns import BREAKDOWNS, grouped_scores, sums_table
from slopeplug.evaluation.protocol import NAIVE_MODELS, scored_readings
from slopeplug.evaluation.significance import SIGNIFICANCE, PairedTests, corrected
from slopeplug.evaluation.tables import forecast_table
from slopeplug.evaluation.trial import PERFECT, Plan, Task, Trial
from slopeplug.evaluation.waveforms import Waveforms, waveforms_of
from slopeplug.forecasting.contract import Insight
from slopeplug.forecasting.intervals import median_of
from slopeplug.notebook import Viewable, comparison_view
from slopeplug.spelling import listed

if TYPE_CHECKING:
    from slopeplug.figures.drawing import AxesLike

EFFORT = ("parameters", "training_steps")
MOST_RANKED_ROWS = 500


class Band(NamedTuple):
    """Forecasts and their 90% interval over the test origins, in mm, (origin, lead, column)."""

    forecast: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


@dataclass(frozen=True, eq=False)
class Comparison(Viewable):
    """Several models' forecasts of one test span, with their scores. `compare` and `transfer` return one.

    Scores are pooled over cells, then averaged over seeds. A model that failed on any seed has none.
    """

    plan: Plan
    """The site, and the rows that were fitted on and scored."""
    trials: Mapping[Task, Trial]
    """What came of each model and seed."""
    manifest: Mapping[str, Any]
    """Data hashes, settings, seeds and versions."""
    _sums: dict[tuple[bool, bool], pd.DataFrame] = field(default_factory=dict, init=False)
    _grouped: dict[tuple[str, ...], pd.DataFrame] = field(default_factory=dict, init=False)
    _view = comparison_view

    @cached_property
    def failures(self) -> dict[str, str]:
        """Why a model has no scores, by its label."""
        return {task.label: trial.failure for task, trial in self.trials.items() if trial.failure}

    @cached_property
    def notes(self) -> dict[str, str]:
        """What must be read beside a model's scores, such as that it had perfect foresight."""
        return {task.label: trial.note for task, trial in self.trials.items() if trial.note}

    def shown(self, label: str) -> str:
        """A model's label as a table or a figure shows it: marked, if it had perfect foresight.

        Parameters
        ----------
        label
            As in the column `model` of `scores`.
        """
        return f"{label} ({PERFECT.lower()})" if PERFECT in self.notes.get(label, "") else label

    def _noted(self, table: pd.DataFrame, *labels: str) -> pd.DataFrame:
        """The table with a column `note` that names any model in the columns `labels` with perfect foresight."""
        marked = {label: self.shown(label) for label in self.notes if self.shown(label) != label}
        if not marked:
            return table
        first, *others = (table[name].map(marked).fillna("").astype(str) for name in labels)
        return table.assign(note=first.str.cat(others, sep="; ").str.strip("; ") if others else first)

    def chosen(self, models: str | Sequence[str] | None = None) -> list[str]:
        """These labels, refused unless each has scores; by default, all that have.

        Parameters
        ----------
        models
            One label or several.
        """
        scored = [task.label for task in self.first_seeds]
        labels = scored if models is None else [models] if isinstance(models, str) else list(dict.fromkeys(models))
        if not labels or (unknown := [str(label) for label in labels if label not in scored]):
            missing = listed(unknown) if labels else "an empty list"
            raise SlopeplugError(f"There are no scores of {missing}. Choose among: {listed(scored)}.")
        return labels

    @property
    def leader(self) -> str:
        """The label with the least MAE among the models other than persistence and drift, if there are any."""
        mae = self.scores.set_index("model")["mae"].dropna()
        return str((mae.drop(list(NAIVE_MODELS)) if len(mae) > len(NAIVE_MODELS) else mae).idxmin())

    @cached_property
    def observed(self) -> np.ndarray:
        """The scored readings, (origin, lead, column); NaN in cells that are not scored."""
        return scored_readings(self.plan.site, self.plan.test_origins)

    @cached_property
    def origin_counts(self) -> pd.DataFrame:
        """For each station, the test origins that were scored (`origins`) and those lost to gaps (`skipped_origins`).

        An origin is skipped if the station has no reading at it, or none over its horizon.
        """
        scored = pd.DataFrame(np.isfinite(self.observed).any(axis=1).T, self.plan.site.displacement.columns)
        count = scored.groupby("station", sort=False).any().sum(axis=1)
        return pd.DataFrame({"origins": count, "skipped_origins": len(self.observed) - count})

    @cached_property
    def bands(self) -> dict[Task, Band]:
        """Each trial's forecasts and intervals."""
        bands, first = {}, -len(self.observed)
        for task, trial in self.trials.items():
            if task.label not in self.failures:
                forecast = median_of(trial.forecasts_mm)
                lower = upper = np.broadcast_to(np.nan, forecast.shape)
                if self.plan.calibrated:
                    lower, upper, _ = self.plan.bounds(trial.forecasts_mm)
                    if len(trial.unforeseen):
                        lower[trial.unforeseen], upper[trial.unforeseen] = trial.unforeseen_bounds_mm
                bands[task] = Band(forecast[first:], lower[first:], upper[first:])
        return bands

    @cached_property
    def scores(self) -> pd.DataFrame:
        """One row a model, in the order given. Its p-values are corrected for the number of models."""
        seeds = self._by(["seed"]).groupby("model", sort=False)
        labels = list(dict.fromkeys(task.label for task in self.trials))
        table = seeds.mean().drop(columns="seed").assign(mae_sd=seeds["mae"].std(), seeds=seeds.size())
        table = table.join(self._tests.against_references()).assign(**self.origin_counts.sum())
        table = table.reindex(labels).fillna({"verdict": ""})
        for name, remarks in {"failure": self.failures, "note": self.notes}.items():
            table[name] = [remarks.get(label, "") for label in labels]
        counts = ["n", "seeds", *EFFORT, *self.origin_counts]
        return table.assign(**table[counts].round().astype("Int64")).reset_index()

    @property
    def effort(self) -> list[str]:
        """The columns `parameters` and `training_steps`, if any model has them."""
        return [name for name in EFFORT if self.scores[name].notna().any()]

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """For every two models, the first one's MAE less the second's, and the chance of such a gap by luck.

        `p_value` is corrected for the number of pairs, and `p_uncorrected` is that of the pair alone.
        """
        mae = self.scores.set_index("model")["mae"].dropna()
        pairs = list(itertools.combinations(mae.index, 2))
        table = pd.DataFrame([(a, b, mae[a] - mae[b]) for a, b in pairs], columns=["model", "rival", "mae_difference"])
        p_values = self._tests.p_values(pairs)
        return self._noted(table.assign(p_value=corrected(p_values), p_uncorrected=p_values), "model", "rival")

    @property
    def conclusion(self) -> str:
        """A sentence that names the model with the least MAE, and the rivals that it may lead by luck alone."""
        best = self.scores["model"][self.scores["mae"].idxmin()]
        own = self.pairs[(self.pairs["model"] == best) | (self.pairs["rival"] == best)]
        rivals = own["rival"].where(own["model"] == best, own["model"])
        opening = f"{self.shown(best)} has the least MAE"
        if own["p_value"].isna().all():
            return f"{opening}, but the test span is too short to tell that from luck."
        if close := [self.shown(rival) for rival in rivals[own["p_value"] >= SIGNIFICANCE]]:
            return f"{opening}, but its lead over {listed(close)} could be luck."
        return f"{opening}, and leads every other model by more than luck."

    @property
    def insights(self) -> dict[str, Sequence[Insight]]:
        """What each model's first seed says of itself: weather relevance, attention, graphs."""
        return {task.label: self.trials[task].insights for task in self.first_seeds}

    @property
    def first_seeds(self) -> list[Task]:
        """The first task of each model that has scores."""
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
        return self._noted(pd.concat(tables, ignore_index=True), "model")

    def by(self, breakdown: str, *more: str) -> pd.DataFrame:
        """Scores for each model and group of cells.

        Parameters
        ----------
        breakdown, *more
            One or several of "station", "component", "lead", "regime" (rest or surge) and "seed".

        Returns
        -------
        pandas.DataFrame
            A row for each model and group, with the scores of `scores`.
        """
        names = list(dict.fromkeys([breakdown, *more]))
        if unknown := [name for name in names if name not in BREAKDOWNS]:
            raise SlopeplugError(f"Scores break down by {', '.join(BREAKDOWNS)}, not by '{unknown[0]}'.")
        return self._noted(self._by(names), "model")

    def waveforms(
        self,
        station: str | None = None,
        component: str | None = None,
        *,
        lead: int | None = None,
        models: str | Sequence[str] | None = None,
    ) -> Waveforms:
        """One series' test readings beside each model's forecasts of them at one lead, from its first seed.

        Parameters
        ----------
        station, component
            By default, the one that moved most over the test span.
        lead
            In steps; by default, the horizon.
        models
            Labels; by default, all.

        Returns
        -------
        Waveforms
            With the spectral, phase and coherence analyses as its methods.
        """
        return waveforms_of(self, station, component, lead, self.chosen(models))

    def plot(
        self,
        metrics: str | Sequence[str] = "mae",
        *,
        models: str | Sequence[str] | None = None,
        axes: AxesLike = None,
    ) -> np.ndarray:
        """Draw each model's error against the lead, as `slopeplug.figures.plot_by_lead` does, and return the axes.

        Parameters
        ----------
        metrics
            Columns of `by("lead")`, a panel each.
        models
            Labels; by default, all.
        axes
            Matplotlib axes, one a panel; by default, a new figure.
        """
        return figures.plot_by_lead(self, metrics, models=models, axes=axes)

    @cached_property
    def moved_mm(self) -> pd.Series:
        """How far each scored series moved over the test span, spikes and cycles aside, the furthest first."""
        readings = self.plan.site.displacement.iloc[self.plan.test_origins[0] :]
        sampled = readings.iloc[:: 1 + len(readings) // MOST_RANKED_ROWS]
        # A running median over a quarter of the span. In the first tenth it has too few readings to resist a spike.
        smooth_mm = sampled.rolling(1 + len(sampled) // 4, min_periods=1).median().iloc[len(sampled) // 10 :]
        moved_mm = (smooth_mm.max() - smooth_mm.min())[np.isfinite(self.observed).any(axis=(0, 1))]
        return moved_mm.sort_values(ascending=False, kind="stable")

    def _by(self, names: list[str]) -> pd.DataFrame:
        kind = "lead" in names, "regime" in names
        if kind not in self._sums:
            self._sums[kind] = sums_table(self, by_lead=kind[0], by_regime=kind[1])
        if tuple(names) not in self._grouped:
            self._grouped[tuple(names)] = grouped_scores(self._sums[kind], names)
        table = self._grouped[tuple(names)].reset_index()
        if names == ["seed"]:
            for name in ("fit_seconds", "forecast_seconds", *EFFORT):
                values = [getattr(self.trials[task], name) for task in self.bands]
                table[name] = pd.array(values, "Int64" if name in EFFORT else float)
        return table.join(self.origin_counts, on="station") if names == ["station"] else table

    @cached_property
    def _tests(self) -> PairedTests:
        """The tests of each model's absolute error, summed at each origin."""
        losses: dict[str, list[np.ndarray]] = {}
        for task, band in self.bands.items():
            losses.setdefault(task.label, []).append(np.nansum(np.abs(band.forecast - self.observed), axis=(1, 2)))
        return PairedTests({label: np.array(seeds) for label, seeds in losses.items()}, self.plan.site.horizon)
