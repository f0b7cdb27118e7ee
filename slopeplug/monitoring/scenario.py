"""A what-if beside the hourly job. It writes one file of its own, and touches no other output."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from slopeplug.evaluation.outlook import make_scenario
from slopeplug.output import write_csv
from slopeplug.site.scenario import read_scenario, under_scenario
from slopeplug.warning.status.site import SiteStatus
from slopeplug.warning.status.summary import advisory_lines

FILE = "scenario.csv"


class ScenarioRun(NamedTuple):
    """The result of a what-if, for the terminal."""

    movement: pd.DataFrame
    """Over the whole horizon, in mm, largest first: station, component, plain, forecast, lower, upper."""
    advisories: list[str]
    notes: list[str]


def run_scenario(status: SiteStatus, plain: pd.DataFrame | None, model: str, file: Path, folder: Path) -> ScenarioRun:
    """Forecast under the scenario in `file`, and write it with the `plain` forecast as a further column."""
    (folder / FILE).unlink(missing_ok=True)
    site, keys = status.site, ["station", "component", "lead"]
    scenario = read_scenario(site, file)
    outlook = make_scenario(site, scenario, model)
    table = outlook.table.set_index(keys)
    table["plain"] = float("nan") if plain is None else plain.set_index(keys)["forecast"]
    write_csv(folder / FILE, table.reset_index()[[*outlook.table, "plain"]])

    last = table.xs(site.horizon, level="lead")[["plain", "forecast", "lower", "upper"]]
    movement = last.sub(site.displacement.ffill().iloc[-1].reindex(last.index), axis="index")
    return ScenarioRun(
        movement.sort_values("forecast", key=abs, ascending=False).reset_index(),
        advisory_lines(status.with_forecast(outlook.table, under_scenario(site, scenario))),
        outlook.notes,
    )
