"""`auto` on site files: on their test spans, in surges, with foresight, and with each left out in turn. Also its cost.

A site is given as FILE, or as FILE=rain,level to name the covariates for the part on foresight.
With no site, only simulated surges and the cost are measured.
"""

import argparse
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import pairwise
from unittest.mock import patch

import numpy as np
import pandas as pd

import slopeplug
from slopeplug.evaluation.protocol import Split, scored_readings
from slopeplug.evaluation.trial import Plan, Task, run_trial
from slopeplug.forecasting import Record, SiteForecaster
from slopeplug.simulation import simulate_points
from slopeplug_auto import AutoModel

CUTS = (0.25, 0.5, 0.75, 1)
"""Shares of the rows before the test span. A model is fitted up to each, and scored up to the next."""
DESIGNS = {
    "default": {},
    "no corrections": {"adapted.SHARES": (0, 0, 0)},
    "trees alone": {"adapted.SHARES": (0, 1, 0)},
    "no trees": {"adapted.SHARES": (0.5, 0, 0.5)},
    "filters first": {"partners.LOG_PRIOR": np.array([4.0, 1, 1, 0])},
}
SIMULATED = {
    "first call": partial(slopeplug.simulate_site, stations=1, days=4),
    "1,000 stations": partial(slopeplug.simulate_site, stations=1000, days=30),
    "100,000 points": partial(simulate_points, points=100_000, epochs=200),
}
STATIONS_A_BLOCK = 2000
COURSES = {
    "steady": lambda time: 1.0 * (time > 0),
    "rises and holds": lambda time: time.clip(0, 1),
    "decays": lambda time: (time > 0) * np.exp(-time.clip(0)),
    "bell": lambda time: np.exp(-2 * (time - 1) ** 2),
}
"""The speed of a planted surge as a share of its peak, by the time since its start in units of its duration."""
PLANTED_ROWS, PLANTED_STATIONS = 864, 16


def scores(sites: list[tuple]) -> pd.DataFrame:
    """The protocol's scores, and the CPU seconds of one fit and its backtest."""
    tables = {}
    for site, _ in sites:
        table = slopeplug.compare(site, ["auto", "pretrained"], jobs=1).scores.set_index("model")
        split = Split.of(site)
        for model in ("auto", "pretrained"):
            start = time.process_time()
            SiteForecaster.fit(site.head(split.validation_end), model).forecast(site, split.test_origins(site.horizon))
            table.loc[model, "seconds"] = time.process_time() - start
        tables[site.name] = table[["mae", "coverage", "width", "interval_score", "seconds"]]
    return pd.concat(tables)


def foresight(sites: list[tuple]) -> pd.DataFrame:
    """Test MAE with the true values ahead, a simulated poor forecast of rain, and one shuffled in time."""
    rows = {}
    for site, known in (pair for pair in sites if pair[1]):
        split, record, rng = Split.of(site), Record.from_site(site, known=known), np.random.default_rng(0)
        origins, true = split.test_origins(site.horizon), record.ahead
        errors = rng.lognormal(0, 1, true.shape) ** np.linspace(0.4, 1, site.horizon)[:, None]
        issued = {"true": true, "poor": true * errors * (rng.random(true.shape) > 0.2)}
        issued["shuffled"] = true[rng.permutation(len(true))]
        for name in issued if set(known) <= set(site.totals) else ["true"]:
            given = replace(record, ahead=issued[name])
            model = AutoModel(site.lookback, site.horizon, known_covariates=known, random_state=0)
            model.fit_records(model.records_of(given.rows(slice(split.validation_end))))
            errors_mm = model.forecast_origins(given, origins) - scored_readings(site, origins)
            rows[site.name, name] = np.nanmean(np.abs(errors_mm))
    return pd.Series(rows).to_frame("mae")


def earlier_mae(site: slopeplug.Site, model: str, constants: dict) -> float:
    """Over the rolling cuts before the test span."""
    ends, errors_mm = (np.array(CUTS) * Split.of(site).validation_end).astype(int), []
    with ExitStack() as stack:
        for name, value in constants.items():
            stack.enter_context(patch(f"slopeplug_auto.{name}", value))
        for start, end in pairwise(ends):
            known, origins = site.head(end), np.arange(start - 1, end - site.horizon)
            found_mm = SiteForecaster.fit(site.head(start), model).forecast(known, origins)
            errors_mm.append(np.abs(found_mm - scored_readings(known, origins)))
    return float(np.nanmean(np.concatenate(errors_mm)))


def left_out(sites: list[tuple]) -> pd.DataFrame:
    """Each design's MAE over the pretrained network's, and that of the design which the other sites would choose."""
    rows = {}
    for site, _ in sites:
        network = earlier_mae(site, "pretrained", {})
        rows[site.name] = {name: earlier_mae(site, "auto", one) / network for name, one in DESIGNS.items()}
    ratios = pd.DataFrame(rows).T
    chosen = {name: np.log(ratios.drop(name)).sum().idxmin() for name in ratios.index}
    ratios["left out"] = [ratios.loc[pair] for pair in chosen.items()]
    ratios.loc["geometric mean"] = np.exp(np.log(ratios).mean())
    return ratios.assign(chosen=pd.Series(chosen))


def surging_at_origin(site: slopeplug.Site) -> np.ndarray:
    """(row, column): whether the last half horizon moved over five times the usual. It reads no later row."""
    table, span = site.displacement, max(3, site.horizon // 2)
    moved = table.ffill().rolling(3, min_periods=1).median().diff(span).abs().where(table.notna())
    steps = table.diff().abs()
    usual = np.fmax(*(one.rolling(500, min_periods=20).median() for one in (moved, steps.where(steps > 0))))
    return (moved > 5 * usual).to_numpy()


def planted_surges(course: Callable, count: int) -> slopeplug.Site:
    """Hourly stations with 1 mm of noise, whose first surge, of 2 to 60 mm an hour, starts in the test span."""
    rng, hours = np.random.default_rng(7), np.arange(PLANTED_ROWS) - 0.87 * PLANTED_ROWS
    peak, lasting = (np.exp(rng.uniform(*np.log(span), count)) for span in ((2, 60), (6, 40)))
    moved = (peak * course(hours[:, None] / lasting) + 0.05).cumsum(axis=0) + rng.normal(size=(len(hours), count))
    columns = pd.MultiIndex.from_product([[f"S{at}" for at in range(count)], ["displacement"]])
    table = pd.DataFrame(moved, pd.date_range("2024", periods=len(hours), freq="h"), columns)
    return slopeplug.Site(name="planted", displacement=table, lookback=24, horizon=PLANTED_ROWS // 36)


def surges(sites: list[tuple]) -> pd.DataFrame:
    """On test spans, at origins that were known to be in a surge: the MAE, and the coverage by the surge's age."""
    planted = {f"simulated: {name}": planted_surges(course, PLANTED_STATIONS) for name, course in COURSES.items()}
    rows = {}
    for name, site in ({site.name: site for site, _ in sites} | planted).items():
        plan = Plan(site, site.head(Split.of(site).validation_end))
        tested, quantiles_mm = slice(-len(plan.test_origins), None), run_trial(plan, Task("auto", "auto")).forecasts_mm
        read_mm, label = scored_readings(site, plan.test_origins), pd.DataFrame(surging_at_origin(site))
        lower_mm, upper_mm, _ = (part[tested] for part in plan.bounds(quantiles_mm))
        age = (label.cumsum() - label.cumsum().where(~label).ffill()).to_numpy()[plan.test_origins, None]
        age = np.where(np.isfinite(read_mm), age, 0)
        inside = (lower_mm <= read_mm) & (read_mm <= upper_mm)
        cells = pd.DataFrame(
            {"error": np.abs(quantiles_mm[tested, ..., 1] - read_mm)[age > 0], "held": inside[age > 0]}
        )
        rows[name] = {"cells": len(cells), "mae": cells["error"].mean(), "coverage": cells["held"].mean()}
        for stage, (first, last) in {"origins 1-3": (1, 3), "4-12": (4, 12), "later": (13, np.inf)}.items():
            rows[name][stage] = cells["held"][(first <= age[age > 0]) & (age[age > 0] <= last)].mean()
    return pd.DataFrame(rows).T


def cost(_: list[tuple]) -> pd.DataFrame:
    """CPU time of one fit, and of a forecast from the last row, on simulated sites. The first loads the kernels."""
    rows = {}
    for name, simulate in SIMULATED.items():
        site, start = simulate(), time.process_time()
        forecaster, fitted = SiteForecaster.fit(site, "auto"), time.process_time()
        for first in range(0, len(site.stations), STATIONS_A_BLOCK):
            block = site.select(site.stations[first : first + STATIONS_A_BLOCK])
            forecaster.forecast(block, np.array([len(site.times) - 1]))
        each_us = 1e6 * (time.process_time() - fitted) / site.displacement.shape[1]
        rows[name] = {"fit, s": fitted - start, "forecast, us a component": each_us}
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    parts = {part.__name__: part for part in (scores, surges, foresight, left_out, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sites", nargs="*")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--quick", action="store_true", help="one tiny simulated site, to see that it runs")
    asked = parser.parse_args()
    named = [one.partition("=") for one in asked.sites]
    sites = [(slopeplug.load_site(path), known.split(",") if known else []) for path, _, known in named]
    if asked.quick:
        sites, CUTS = [(slopeplug.simulate_site(stations=1, days=2, lookback=8, horizon=2), ["rain"])], (0.5, 1)
        DESIGNS, SIMULATED = dict(list(DESIGNS.items())[:2]), dict(list(SIMULATED.items())[:1])
        COURSES, PLANTED_ROWS, PLANTED_STATIONS = dict(list(COURSES.items())[:1]), 72, 1
    elif not sites:
        asked.parts = [name for name in asked.parts if name in ("surges", "cost")]
    for name in asked.parts:
        print(parts[name](sites).to_string(float_format="{:.4g}".format, na_rep=""), end="\n\n", flush=True)
