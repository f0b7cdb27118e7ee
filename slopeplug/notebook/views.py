"""What each kind of object says of itself. They are only read here, so the layers above may import this one."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from slopeplug.notebook.view import MOST_ROWS, View, clipped
from slopeplug.spelling import iso_utc, labelled, listed

if TYPE_CHECKING:
    from slopeplug.evaluation import Comparison, Outlook
    from slopeplug.forecasting import TrainedModel
    from slopeplug.site import Site
    from slopeplug.warning import SiteStatus

NAME_CHARACTERS = 60
SCORES = ["model", "mae", "rmse", "skill", "verdict", "coverage", "pinball", "parameters", "training_steps"]


def site_view(site: Site) -> View:
    stations, times = site.displacement.columns.unique("station"), site.times

    def table() -> pd.DataFrame:
        rows = []
        for name in stations[:MOST_ROWS]:
            readings = site.readings(name)
            read = times[readings.notna().any(axis=1)]
            ends = [iso_utc(time) for time in read[[0, -1]]] if len(read) else [None, None]
            rows.append((name, ", ".join(readings), f"{len(read):,}", *ends))
        return pd.DataFrame(rows, columns=["station", "components", "rows read", "first", "last"])

    def notes() -> list[str]:
        covariates = [f"Covariates: {listed(site.weather)}."] * bool(site.weather.shape[1])
        faults = [f"{_counted(len(site.faults), 'fault')} set aside: see .faults."] * bool(site.faults)
        return [*faults, *covariates, *site.notes]

    span = f" of {times.freqstr} from {iso_utc(times[0])} to {iso_utc(times[-1])}" if len(times) else ""
    sizes = f"{_counted(len(stations), 'station')}, {_counted(len(times), 'row')}{span}"
    line = f"Site {_named(site)}: {sizes}, lookback {site.lookback}, horizon {site.horizon}"
    return View(line, table, notes, len(stations))


def comparison_view(comparison: Comparison) -> View:
    def table() -> pd.DataFrame:
        scores = comparison.scores.dropna(subset="mae").sort_values("mae", kind="stable")
        return scores[SCORES].assign(model=scores["model"].map(comparison.shown)).dropna(axis=1, how="all")

    def notes() -> list[str]:
        failures = [f"{label} failed: {reason}" for label, reason in comparison.failures.items()]
        remarks = [f"{label}: {note}" for label, note in comparison.notes.items()]
        return [*failures, *remarks, f"Errors are in mm. {comparison.conclusion}"]

    plan, labels = comparison.plan, list(dict.fromkeys(task.label for task in comparison.trials))
    models = listed((comparison.shown(label) + " (failed)" * (label in comparison.failures) for label in labels), 8)
    return View(
        f"Comparison on {_named(plan.site)}, {_counted(len(plan.test_origins), 'origin')}: {models}", table, notes
    )


def outlook_view(outlook: Outlook) -> View:
    every = outlook.table
    horizon, origin = every["lead"].max(), every["origin"].max()

    def table() -> pd.DataFrame:
        last = every.loc[every["lead"] == horizon, ["station", "component", "time", "forecast", "lower", "upper"]]
        return last.assign(time=last["time"].head(MOST_ROWS).map(iso_utc))

    def notes() -> list[str]:
        record = outlook.track_record
        errors = ", ".join(f"{model} {mae:.3f}" for model, mae in zip(record["model"], record["mae"], strict=True))
        return [f"The last lead, in mm. Recent MAE: {errors or 'unknown'}.", *outlook.notes]

    sizes = f"{_counted(every['station'].nunique(), 'station')}, {_counted(horizon, 'step')} from {iso_utc(origin)}"
    warned = f", {_counted(len(outlook.notes), 'note')}" * bool(outlook.notes)
    return View(f"Outlook of {_quoted(outlook.model)}: {sizes}{warned}", table, notes)


def status_view(status: SiteStatus) -> View:
    def table() -> pd.DataFrame:
        rows = [
            (one.station, one.level, one.health, " ".join(one.reasons)) for one in islice(status.stations, MOST_ROWS)
        ]
        return pd.DataFrame(rows, columns=["station", "level", "health", "reason"])

    _, firsts, counts = np.unique(status.table["level"], return_index=True, return_counts=True)
    levels = ", ".join(
        f"{n:,} {status.stations[int(at)].level}" for at, n in zip(firsts[::-1], counts[::-1], strict=True)
    )
    line = f"SiteStatus of {_named(status.site)} at {iso_utc(status.as_of)}: {status.level} (stations: {levels})"
    return View(line, table, lambda: status.notes, len(status.stations))


def trained_view(trained: TrainedModel) -> View:
    stations = _counted(len(trained.columns.unique(0)), "station")
    line = f"TrainedModel {_quoted(trained.name)}: {stations} up to {iso_utc(trained.trained_until)}"
    return View(f"{line}, horizon {trained.horizon} of {trained.step}", lambda: _settings(trained.settings))


def model_view(model: Any) -> View:
    """Of a `SlopeModel` that is a Darts model. The line has the settings that are not at their defaults."""
    offered = inspect.signature(type(model)).parameters
    defaults = {name: one.default for name, one in offered.items() if one.default is not one.empty}
    given = model.model_params
    changed = {name: it for name, it in given.items() if name not in defaults or _brief(it) != _brief(defaults[name])}
    state = "fitted" if model.columns else "not fitted"
    if count := model.trainable_parameters:
        state += f", {_counted(count, 'parameter')}"
    call = clipped(", ".join(f"{name}={_brief(value)}" for name, value in changed.items()))
    return View(f"{type(model).__name__}({call}): {state}", lambda: _settings(changed | given))


def _settings(settings: Mapping[str, Any]) -> pd.DataFrame:
    return pd.DataFrame([(name, _brief(value)) for name, value in settings.items()], columns=["setting", "value"])


def _brief(value: Any) -> str:
    if isinstance(value, np.ndarray | pd.DataFrame | pd.Series):
        return f"<{type(value).__name__} {value.shape}>"
    return clipped(repr(value), NAME_CHARACTERS)


def _quoted(name: str) -> str:
    return repr(clipped(name, NAME_CHARACTERS))


def _named(site: Site) -> str:
    return labelled(_quoted(site.name), site.simulated)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * int(count != 1)}"
