"""A comparison's scores, laid out as the two papers' tables are. Each is a DataFrame, ready for `to_latex`."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd

from slopeplug.errors import SiteError
from slopeplug.evaluation.breakdowns import AVERAGED
from slopeplug.evaluation.results import Comparison
from slopeplug.figures.labels import HEADINGS, metrics_of
from slopeplug.spelling import listed

PAPER_SCORES = ("mae", "rmse", "r2")
VARIABILITY = ["observed_sd", "observed_range", *PAPER_SCORES, "mae_over_sd", "rmse_over_sd", "mae_over_range"]


def direction_table(
    comparison: Comparison, station: str | None = None, *, metrics: Sequence[str] = PAPER_SCORES
) -> pd.DataFrame:
    """Each model's MAE, RMSE and R2 by component, and their mean: table 4 of the VGCAT-Net paper.

    Parameters
    ----------
    comparison
        From `compare` or `transfer`.
    station
        The station to score; by default, all are pooled.
    metrics
        Any of "mae", "rmse", "r2" and "skill"; by default, the paper's three.

    Returns
    -------
    pandas.DataFrame
        A row a model, and columns (component, score). Errors are in mm. "average" is equation 22.
    """
    parts, means = _of_station(comparison, station, "component"), _of_station(comparison, station)
    return _by_direction(parts, means, "model", metrics_of(metrics, AVERAGED)).rename(index=comparison.shown)


def station_table(comparison: Comparison, model: str | None = None) -> pd.DataFrame:
    """One model's MAE, RMSE and R2 by station and component: table 6 of the VGCAT-Net paper.

    Parameters
    ----------
    comparison
        The paper's is of a `transfer`.
    model
        A label; by default, `comparison.leader`.

    Returns
    -------
    pandas.DataFrame
        A row a station, and columns as in `direction_table`. The index is named after the model.
    """
    [label] = comparison.chosen(model or comparison.leader)
    parts, means = (
        one[one["model"] == label] for one in (comparison.by("station", "component"), comparison.by("station"))
    )
    return _by_direction(parts, means, "station", PAPER_SCORES).rename_axis(comparison.shown(label))


def variability_table(comparison: Comparison, model: str | None = None, station: str | None = None) -> pd.DataFrame:
    """The spread of the readings beside one model's errors, by component: table 5 of the VGCAT-Net paper.

    Parameters
    ----------
    comparison
        From `compare` or `transfer`.
    model
        A label; by default, `comparison.leader`.
    station
        The station to score; by default all are pooled, each about its own mean.

    Returns
    -------
    pandas.DataFrame
        A row a component: the readings' standard deviation and range, the errors in mm, and the errors over that
        spread in percent. The index is named after the model.
    """
    [label] = comparison.chosen(model or comparison.leader)
    table = _of_station(comparison, station, "component")
    table = table[table["model"] == label].set_index("component")
    return table[VARIABILITY].rename(columns=HEADINGS).rename_axis(comparison.shown(label))


def mean_error_table(comparison: Comparison, component: str | None = None) -> pd.DataFrame:
    """Each model's RMSE, MAE and sMAPE, averaged over the stations: tables 3 to 5 of the graph paper.

    Each station is scored apart and counts once, so these differ from the pooled `comparison.by("component")`.

    Parameters
    ----------
    comparison
        From `compare` or `transfer`.
    component
        Such as "east"; by default, all side by side.

    Returns
    -------
    pandas.DataFrame
        A row a model. The columns are the scores, or (component, score). Errors are in mm, and sMAPE in percent.
    """
    scores = comparison.by("station", "component").set_index(["model", "component"])[["rmse", "mae", "smape"]]
    means = scores.groupby(["model", "component"], sort=False).mean().rename(columns=HEADINGS)
    table = _side_by_side(means).rename(index=comparison.shown)
    if component is not None and component not in table:
        raise SiteError(f"There is no component '{component}'. Choose among: {listed(table.columns.unique(0))}.")
    return table if component is None else table[component]


def _of_station(comparison: Comparison, station: str | None, *names: str) -> pd.DataFrame:
    if station is None:
        return comparison.by(*names) if names else comparison.scores.dropna(subset="mae")
    comparison.plan.site.readings(station)
    table = comparison.by("station", *names)
    return table[table["station"] == station]


def _by_direction(parts: pd.DataFrame, means: pd.DataFrame, rows: str, metrics: Sequence[str]) -> pd.DataFrame:
    average = means[[rows]].assign(component="average", **{name: means[f"avg_{name}"] for name in metrics})
    table = pd.concat([parts, average]).set_index([rows, "component"])[list(metrics)]
    return _side_by_side(table.rename(columns=HEADINGS))


def _side_by_side(table: pd.DataFrame) -> pd.DataFrame:
    """The level "component" of the index moved over the columns, with every order kept."""
    parts = {name: rows.droplevel("component") for name, rows in table.groupby("component", sort=False)}
    return pd.concat(parts, axis=1).reindex(table.index.unique(0))
