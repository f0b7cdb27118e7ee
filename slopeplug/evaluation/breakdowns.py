"""A comparison's scores for any grouping of its cells."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from slopeplug.evaluation.metrics import error_sums, scores_of
from slopeplug.evaluation.surges import surging
from slopeplug.site.site import THREE_AXES

if TYPE_CHECKING:
    from slopeplug.evaluation.results import Comparison

BREAKDOWNS = ("station", "component", "lead", "regime", "seed")
AVERAGED = ("mae", "rmse", "r2", "skill")
"""The scores that also have a mean over directions, as `avg_mae` and so on."""


def sums_table(comparison: Comparison, *, by_lead: bool, by_regime: bool) -> pd.DataFrame:
    """The `error_sums` of each model, seed and column, and of each lead and regime if asked. The keys are its index."""
    site, tables = comparison.plan.site, []
    persistence, regimes = next(iter(comparison.bands.values())).forecast, list(_regimes(comparison, by_regime))
    keys = site.displacement.columns.to_frame(index=False)
    if by_lead:
        keys = pd.DataFrame({"lead": np.arange(1, site.horizon + 1)}).merge(keys, how="cross")
    for task, (forecast, lower, upper) in comparison.bands.items():
        own_mm = comparison.trials[task].forecasts_mm[-len(forecast) :]
        for regime, observed in regimes:
            quantiles = own_mm if own_mm.shape[-1] > 1 else None
            sums = error_sums(forecast, observed, persistence, lower, upper, quantiles, (0,) if by_lead else (0, 1))
            flat = {name: values.ravel() for name, values in sums.items()}
            tables.append(pd.DataFrame({"model": task.label, "seed": task.seed, "regime": regime, **keys, **flat}))
    return pd.concat(tables).set_index(["model", "seed", "regime", *keys])


def grouped_scores(sums: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Scores by model and `names`, which are its index: pooled over cells, then averaged over seeds.

    Unless it is by component, it also has equation 22 of the VGCAT-Net paper: the mean over north, east and up.
    """
    keys = list(dict.fromkeys(["model", "seed", *names]))
    table = _pooled(sums, keys)
    if "component" not in names:
        directed = sums.index.isin(THREE_AXES, level="component")
        directions = _pooled(sums, [*keys, "component"]).query("n > 0")
        if directed.any() and "station" not in names:
            directions = directions[directions.index.isin(THREE_AXES, level="component")]
        means = directions[list(AVERAGED)].groupby(keys, sort=False).mean(skipna=False)
        table = table.join(means.add_prefix("avg_"))
    return table.groupby(["model", *names], sort=False).mean().astype({"n": int})


def _pooled(sums: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    totals = sums.groupby(keys, sort=False).sum(skipna=False)
    return pd.DataFrame(scores_of({name: totals[name].to_numpy() for name in totals}), totals.index)


def _regimes(comparison: Comparison, apart: bool) -> Iterator[tuple[str, np.ndarray]]:
    """Each regime's name, and the readings to score in it."""
    if not apart:
        yield "all", comparison.observed
        return
    site = comparison.plan.site
    surge = surging(site.displacement.to_numpy(), comparison.plan.test_origins, site.horizon)[:, None]
    yield "rest", np.where(surge, np.nan, comparison.observed)
    yield "surge", np.where(surge, comparison.observed, np.nan)
