"""Choosing a model's settings on the validation span. The test span is never read."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from slopeplug.blocks import Progress
from slopeplug.errors import ModelError, SiteError
from slopeplug.evaluation.comparison import run_plan, with_settings
from slopeplug.evaluation.protocol import Split, scored_readings
from slopeplug.evaluation.trial import Plan
from slopeplug.evaluation.workers import Workers
from slopeplug.forecasting.creation import untrained
from slopeplug.site import Site

METRICS = ("mae", "rmse")
MOST_CANDIDATES = 1000


@dataclass(frozen=True, eq=False)
class Search:
    """The outcome of `search_settings`."""

    scores: pd.DataFrame
    """Validation scores, best first: a row a candidate, beside persistence and drift. Failed ones come last."""
    candidates: Mapping[str, Mapping[str, Any]]
    """The settings behind each label in the column `model`."""

    @property
    def best(self) -> dict[str, Any]:
        """The settings with the least validation error."""
        tried = self.scores[self.scores["model"].isin(list(self.candidates))]
        if failure := tried["failure"].iloc[0]:
            raise ModelError(f"Every candidate failed. The first: {failure}")
        return dict(self.candidates[tried["model"].iloc[0]])


def search_settings(
    site: Site,
    model: Any,
    space: Mapping[str, Sequence[Any]] | None = None,
    *,
    metric: str = "mae",
    seeds: int | Sequence[int] = 1,
    jobs: int | None = None,
    threads: int = 1,
    device: str = "auto",
    scheduler: str | None = None,
    cache: str | PathLike | None = None,
    progress: Progress | None = None,
) -> Search:
    """A grid search: fit each combination of settings on the training span, and roll it over the validation span.

    Parameters
    ----------
    site
        Its test span is never read.
    model
        A name or a Darts model.
    space
        The values to try, by setting; by default, the model's `search_space`.
    metric
        What to choose by: "mae" or "rmse".
    seeds, jobs, threads, device, scheduler, cache, progress
        As in `compare`.

    Returns
    -------
    Search

    Examples
    --------
    >>> from slopeplug import simulate_site
    >>> search_settings(simulate_site(days=30), "median", {"span": [1, 12]}, device="cpu").best
    {'span': 12}
    """
    if metric not in METRICS:
        raise ModelError(f"Settings are chosen by {' or '.join(METRICS)}, not by '{metric}'.")
    plan = replace(_validation_plan(site), threads=threads)
    candidates = _combinations(untrained(site, model).search_space if space is None else space)
    entries = {label: _variant(site, model, settings) for label, settings in candidates.items()}
    scores = run_plan(plan, entries, seeds, Workers(jobs, device, scheduler), cache, progress).scores
    return Search(scores.sort_values(metric, kind="stable", ignore_index=True), candidates)


def _validation_plan(site: Site) -> Plan:
    """The site cut before its test span, and split so that the validation span is the one scored."""
    split = Split.of(site)
    known = site.head(split.validation_end)
    origins = np.arange(split.training_end - 1, split.validation_end - site.horizon)
    if not split.training_end or np.isnan(scored_readings(known, origins)).all():
        raise SiteError(
            f"The validation span of {site.name} ({split.validation_end - split.training_end} rows) has nothing to "
            f"score at a horizon of {site.horizon}. Widen it with `split`, or shorten the horizon."
        )
    share = (split.training_end + 0.5) / split.validation_end
    return Plan(replace(known, split=(share, share)), site.head(split.training_end), calibrated=False)


def _combinations(space: Mapping[str, Sequence[Any]]) -> dict[str, dict[str, Any]]:
    if not space:
        raise ModelError("There is nothing to search, as the model has no grid of its own. Name settings to try.")
    for name, values in space.items():
        if isinstance(values, str) or not isinstance(values, Sequence | np.ndarray) or not len(values):
            raise ModelError(f"The values to try for {name} must be a list of at least one, not {values!r}.")
    count = math.prod(map(len, space.values()))
    if count > MOST_CANDIDATES:
        raise ModelError(f"The grid has {count} combinations, and a search trains at most {MOST_CANDIDATES}.")
    lists = [values.tolist() if isinstance(values, np.ndarray) else values for values in space.values()]
    grid = [dict(zip(space, values, strict=True)) for values in itertools.product(*lists)]
    return {" ".join(f"{name}={value}" for name, value in settings.items()): settings for settings in grid}


def _variant(site: Site, model: Any, settings: Mapping[str, Any]) -> Any:
    """The model with one combination of settings.

    It is built now, so that a misspelt one is refused before any training.
    """
    if isinstance(model, str):
        untrained(site, model, settings=settings)
        return model, settings
    return with_settings(model, settings)
