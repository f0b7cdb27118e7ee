"""Cross-site transfer: weights from one site, frozen, and scales from a short span of another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike

from slopeplug.blocks import Progress
from slopeplug.errors import SiteError
from slopeplug.evaluation.comparison import Models, run_plan
from slopeplug.evaluation.protocol import Split
from slopeplug.evaluation.results import Comparison
from slopeplug.evaluation.trial import Plan
from slopeplug.evaluation.workers import Workers
from slopeplug.site import Site


def transfer(
    source: Site,
    target: Site,
    models: Models = "vgcat",
    *,
    calibration_steps: int | None = None,
    seeds: int | Sequence[int] = 1,
    jobs: int | None = None,
    threads: int = 1,
    device: str = "auto",
    scheduler: str | None = None,
    cache: str | PathLike | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Fit on one site, and score on the test span of another with the weights frozen.

    Training ends where the target's test span begins, since neighbouring stations share their weather and surges.

    Parameters
    ----------
    source, target
        The sites to fit on and to score on. For transfer between stations, pass two `site.select(...)`.
    models
        As in `compare`.
    calibration_steps
        The rows before the test span that set the target's scales; by default, two lookbacks.
    seeds, jobs, threads, device, scheduler, cache, progress
        As in `compare`.

    Returns
    -------
    Comparison
    """
    if source.times.freq != target.times.freq:
        raise SiteError(f"{source.name} and {target.name} have different steps. Give both site files the same step.")
    end = Split.of(target).validation_end
    rows = source.times.searchsorted(target.times[end - 1], side="right")
    if rows < target.lookback + target.horizon:
        raise SiteError(f"{source.name} has too few rows from before {target.times[end]}, where the test span begins.")
    steps = 2 * target.lookback if calibration_steps is None else calibration_steps
    if steps < 2:
        raise SiteError("Calibration needs at least two steps.")
    span = slice(max(0, end - steps), end)
    scales_from = replace(target, displacement=target.displacement.iloc[span], weather=target.weather.iloc[span])
    training = replace(source.head(rows), lookback=target.lookback, horizon=target.horizon)
    plan = Plan(target, training, scales_from=scales_from, threads=threads)
    return run_plan(plan, models, seeds, Workers(jobs, device, scheduler), cache, progress)
