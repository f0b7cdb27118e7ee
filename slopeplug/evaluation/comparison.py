"""Comparing models under the scoring protocol."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from slopeplug.blocks import Progress
from slopeplug.errors import ModelError, SiteError, SlopeplugError
from slopeplug.evaluation.presets import find_preset
from slopeplug.evaluation.protocol import NAIVE_MODELS, Split, scored_readings
from slopeplug.evaluation.provenance import plan_key, site_hash, task_key, versions
from slopeplug.evaluation.results import Comparison
from slopeplug.evaluation.store import keep_trial, recall_trial
from slopeplug.evaluation.trial import Plan, Task, Trial, run_trial
from slopeplug.evaluation.workers import Workers
from slopeplug.forecasting.creation import find_model, resolve_name
from slopeplug.site import Site
from slopeplug.spelling import iso_utc

Models = str | Sequence[Any] | Mapping[str, Any]
MOST_REFITS = 2000


def compare(
    site: Site,
    models: Models | None = None,
    *,
    preset: str = "default",
    refit_every: int | None = None,
    seeds: int | Sequence[int] = 1,
    jobs: int | None = None,
    threads: int = 1,
    device: str = "auto",
    scheduler: str | None = None,
    cache: str | PathLike | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Fit each model on the rows before the test span, and score it on every origin of that span.

    Parameters
    ----------
    site
        Its `lookback`, `horizon` and `split` set the protocol.
    models
        Names, Darts models and (either, settings) pairs, or a mapping from labels to them; by default, the preset's.
        Persistence and drift always take part.
    preset
        The name of a paper's protocol and models.
    refit_every
        Fit each model anew after this many steps of the test span, on the rows up to then. By default the first
        fit stays frozen.
    seeds
        How many seeds each model is trained with, or a list of them.
    jobs
        Local processes; by default, one a core.
    threads
        Those of each process. More train a large network sooner, and change its rounding.
    device
        "auto" (a GPU if there is one), "cpu", "cuda" or "cuda:N".
    scheduler
        The address of a Dask scheduler to run on.
    cache
        A folder for finished trials. They are taken from it if data, settings and software all match.
    progress
        Called with the trials done, their total, and the label of the latest.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> from slopeplug import simulate_site
    >>> compare(simulate_site(days=30), ["median"], device="cpu").scores["model"].tolist()
    ['persistence', 'drift', 'median']
    """
    if refit_every is not None and not (isinstance(refit_every, Integral) and refit_every >= 1):
        raise SlopeplugError(f"refit_every is a whole number of steps, at least 1, not {refit_every!r}.")
    chosen = find_preset(preset)
    models = chosen.entrants if models is None else models
    named = (entry[0] if isinstance(entry, tuple) else entry for entry in _labelled(models).values())
    site = chosen.applied_to(site, [name for name in named if isinstance(name, str)])
    split = Split.of(site)
    validate_from = split.training_end if chosen.validation_span else None
    training = site.head(split.validation_end)
    plan = Plan(site, training, validate_from, refit_every=refit_every and int(refit_every), threads=threads)
    if (refits := len(plan.refit_origins)) > MOST_REFITS:
        raise SlopeplugError(f"That is {refits:,} refits, and the most is {MOST_REFITS:,}. Refit less often.")
    return run_plan(plan, models, seeds, Workers(jobs, device, scheduler), cache, progress)


def run_plan(
    plan: Plan,
    models: Models,
    seeds: int | Sequence[int],
    workers: Workers,
    cache: str | PathLike | None,
    progress: Progress | None,
) -> Comparison:
    """Run every model with every seed. The arguments are as in `compare`."""
    if np.isnan(scored_readings(plan.site, plan.test_origins)).all():
        raise SiteError(f"The test span of {plan.site.name} has no reading within a horizon of another to score.")
    each_seed = dict.fromkeys(map(int, seeds)) if isinstance(seeds, Iterable) else range(seeds)
    tasks = _tasks(plan.training, models, list(each_seed))
    software = versions()
    shared = plan_key(plan, software)
    keys = {task: task_key(plan, task) for task in tasks[len(NAIVE_MODELS) :]} if cache else {}
    paths = {task: Path(cache) / f"{shared}-{key}.npz" for task, key in keys.items() if cache and key}
    trials = {task: trial for task, path in paths.items() if (trial := recall_trial(path))}
    reused = set(trials)

    naive = ((task, run_trial(plan, task)) for task in tasks[: len(NAIVE_MODELS)])
    waiting = [task for task in tasks[len(NAIVE_MODELS) :] if task not in trials]
    for task, trial in itertools.chain(naive, workers.run(plan, waiting)):
        trials[task] = trial
        if task in paths and not trial.failure:
            keep_trial(paths[task], trial)
        if progress:
            progress(len(trials), len(tasks), task.label)
    ordered = {task: trials[task] for task in tasks}
    return Comparison(plan, ordered, _manifest(plan, ordered, reused, software))


def _tasks(site: Site, models: Models, seeds: list[int]) -> list[Task]:
    """A task for each model and seed.

    The naive models come first, and neither the site file nor the arguments may change them.
    """
    if not seeds:
        raise ModelError("A comparison needs at least one seed.")
    tasks = [Task(name, name, seeds[0]) for name in NAIVE_MODELS]
    for label, entry in _labelled(models).items():
        model, settings = entry if isinstance(entry, tuple) else (entry, {})
        if label.casefold() in NAIVE_MODELS:
            if model != label or settings:
                raise ModelError(f"The label '{label}' is kept for the built-in reference. Choose another.")
            continue
        if isinstance(model, str):
            find_model(resolve_name(site, model)[0])
            # Several seeds overrule a seed among the settings, which would make them all the same.
            tasks += [
                Task(label, model, seed, {**settings, "random_state": seed} if len(seeds) > 1 else settings)
                for seed in seeds
            ]
        elif hasattr(model, "untrained_model"):
            tasks += [Task(label, _seeded(with_settings(model, settings), seed, len(seeds)), seed) for seed in seeds]
        else:
            raise ModelError(f"{model!r} is neither a model name nor a Darts model.")
    if any(resolve_name(site, name) != (name, {}) for name in NAIVE_MODELS):
        raise ModelError("Persistence and drift take no settings. Remove their tables from the site file.")
    return tasks


def _labelled(models: Models) -> Mapping[str, Any]:
    if isinstance(models, Mapping):
        return models
    entries: Iterable[Any] = [models] if isinstance(models, str) or not isinstance(models, Iterable) else models
    labelled: dict[str, Any] = {}
    for entry in entries:
        model = entry[0] if isinstance(entry, tuple) else entry
        name = model if isinstance(model, str) else type(model).__name__
        if labelled.get(name) is not entry and not (isinstance(entry, str) and labelled.get(name) == entry):
            labels = itertools.chain([name], (f"{name} ({number})" for number in itertools.count(2)))
            labelled[next(label for label in labels if label not in labelled)] = entry
    return labelled


def with_settings(model: Any, settings: Mapping[str, Any]) -> Any:
    """A Darts model built anew with these settings over its own; the model itself if there are none."""
    try:
        return type(model)(**{**model.model_params, **settings}) if settings else model
    except (TypeError, ValueError) as error:
        raise ModelError(f"{type(model).__name__} cannot be built with {dict(settings)}: {error}") from error


def _seeded(model: Any, seed: int, seeds: int) -> Any:
    """An unfitted copy. It keeps a seed of its own, unless several are asked for."""
    own = model.model_params
    seedable = "random_state" in own or hasattr(model, "trainer_params")
    if seedable and (seeds > 1 or own.get("random_state") is None):
        model = with_settings(model, {"random_state": seed})
    return model.untrained_model()


def _manifest(plan: Plan, trials: Mapping[Task, Trial], reused: set[Task], software: dict[str, str]) -> dict[str, Any]:
    site, origins = plan.site, plan.test_origins
    return {
        "site": site.name,
        "simulated": site.simulated,
        "data_sha256": site_hash(site),
        "trained_on": plan.training.name,
        "training_data_sha256": site_hash(plan.training),
        "trained_until": iso_utc(plan.training.times[-1]),
        "refit_every": plan.refit_every,
        "refits": len(plan.refit_origins),
        "threads": plan.threads,
        "lookback": site.lookback,
        "horizon": site.horizon,
        "split": site.split,
        "test_origins": [iso_utc(site.times[row]) for row in origins[[0, -1]]],
        "tasks": [
            {
                "model": task.label,
                "seed": task.seed,
                "settings": _settings(plan.training, task),
                "reused": task in reused,
                "note": trial.note,
                "failure": trial.failure,
            }
            for task, trial in trials.items()
        ],
        "versions": software,
    }


def _settings(site: Site, task: Task) -> dict[str, Any]:
    if not isinstance(task.model, str):
        return {"base": type(task.model).__name__, **task.model.model_params}
    name, settings = resolve_name(site, task.model)
    return {"base": name, **settings, **task.settings}
