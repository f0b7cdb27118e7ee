"""What-ifs: a site whose coming covariates are those of a table."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from slopeplug.errors import SiteError
from slopeplug.site.assembly.codes import without_codes
from slopeplug.site.assembly.covariates import Driver, in_unit, read_drivers
from slopeplug.site.assembly.forecasts import on_grid
from slopeplug.site.assembly.grid import Grid, Step
from slopeplug.site.assembly.merging import merge
from slopeplug.site.faults import ALWAYS, LoadLog
from slopeplug.site.foresight import Foresight, coming_stamps, planned
from slopeplug.site.parsing.files import PLAIN, Formats, sheets
from slopeplug.site.parsing.headings import folded
from slopeplug.site.parsing.reader import DataFile
from slopeplug.site.parsing.records import TableRecords
from slopeplug.site.site import Site
from slopeplug.site.sources import CovariateSource
from slopeplug.spelling import listed


def read_scenario(site: Site, path: Path | str) -> pd.DataFrame:
    """Read a what-if of the coming covariates, as a covariate's file is read.

    A total given by date is shared evenly among the rows of that day.

    Parameters
    ----------
    site
        The site whose covariates it gives.
    path
        A table of times and covariates.

    Returns
    -------
    pandas.DataFrame
        The values on the grid rows after the site's last, in the site's units.
    """
    if not (path := Path(path)).is_file():
        raise SiteError(f"There is no scenario file {path}.")
    source, log = CovariateSource(file=path.name), LoadLog()
    file = sheets(DataFile(path, source))[0]
    format, table = Formats().table(file)
    records = TableRecords(file, table, format, site.timezone, log)
    records.place_in_time(midnights_are_dates=site.dated and format == PLAIN)
    names, columns = {folded(name): name for name in site.weather}, {}
    for driver in without_codes(list(read_drivers(records, source)), log):
        log.settle(None)
        if not (name := names.get(folded(driver.name))):
            raise file.error(
                f"{driver.name!r} is no covariate of {site.name}. It has: {listed(site.weather) or 'none'}."
            )
        values = _on_rows(site, name, in_unit(driver, site.units.get(name), log), log)
        if (values := values[values.index > site.times[-1]]).empty:
            raise file.error(f"it has no value of {name} after the last readings, of {site.times[-1]} UTC.")
        columns[name] = values
    if records.word_columns:
        raise file.error(f"these columns do not hold numbers: {records.listing(records.word_columns)}.")
    return pd.DataFrame(columns)


def _on_rows(site: Site, name: str, driver: Driver, log: LoadLog) -> pd.Series:
    if not len(driver.times):
        return pd.Series([], site.times[:0], float)
    zone, first = site.timezone if site.dated else None, site.times[0].as_unit("us").to_datetime64()
    grid = site.measurements.grid if site.measurements else Grid(Step.parse(site.times.freqstr), first, zone)
    times, known, values = merge([driver], name, log)
    table = pd.DataFrame({"issued": np.full(len(times), ALWAYS), "time": times, "known": known, "value": values[:, 0]})
    return on_grid(table, "sum" if name in site.totals else "mean", grid, regular=False).gridded.standing()


def under_scenario(site: Site, scenario: pd.DataFrame) -> Site:
    """The site with the scenario's columns as plans. Its index holds stamps of the grid, after the site's last.

    Rows of the horizon that it leaves out keep what is measured, planned or forecast. Failing that, a total is 0, and
    any other covariate holds its last value.
    """
    plans, horizon = dict(site.plans), coming_stamps(site, site.horizon)[-site.horizon :]
    for name in scenario:
        values = scenario[name].dropna()
        if name in site.later_weather:
            values = values.combine_first(site.later_weather[name].dropna())
        values = values.combine_first((site.covariate_forecasts.get(name) or planned(site, name)).gridded.standing())
        values = values.reindex(values.index.union(horizon)).loc[horizon[0] :]
        last = 0.0 if name in site.totals else site.weather[name].ffill().iloc[-1]
        plans[name] = Foresight.of_rows(site, (values if name in site.totals else values.ffill()).fillna(last))
    forecasts = {name: one for name, one in site.covariate_forecasts.items() if name not in scenario}
    known_ahead = tuple(dict.fromkeys([*site.known_ahead, *scenario]))
    return replace(site, known_ahead=known_ahead, plans=plans, covariate_forecasts=forecasts)
