"""Cross-site transfer: weights from one site, frozen, and scales from a short span of another."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from slopeplug.errors import SiteError
from slopeplug.evaluation.comparison import Models, run_plan
from slopeplug.evaluation.protocol import Split
from slopeplug.evaluation.results import Comparison
from slopeplug.evaluation.trial import Plan
from slopeplug.site import Site


def transfer(
    source: Site, target: Site, models: Models = "vgcat", *, calibration_steps: int | None = None, **options: Any
) -> Comparison:
    """Fit on `source`, and score on the test span of `target`.

    Scales come from the `calibration_steps` rows before that span (by default, two lookbacks). Training ends where
    the target's test span begins, since neighbouring stations share their weather and their surges. `options` are
    those of `run_plan`. For transfer between stations, pass two `site.select(...)`.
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
    return run_plan(Plan(target, training, scales_from=scales_from), models, **options)
