"""Writing a site in the plain layout."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomli_w

from slopeplug.errors import SiteError
from slopeplug.output import write_csv, write_text
from slopeplug.site.events import MARKED
from slopeplug.site.foresight import planned
from slopeplug.site.parsing.headings import ONE_AXIS, THREE_AXES
from slopeplug.site.site import Site
from slopeplug.spelling import iso_utc


def write_displacement(site: Site, path: Path, *, dates: bool = False) -> None:
    """Write the gridded readings as `time,station,north,east,up` or `time,station,displacement`, in mm.

    With `dates`, the rows are written as dates and not as times in UTC.
    """
    table = site.displacement.rename_axis(index="time").stack("station", future_stack=True).dropna(how="all")
    _write(path, table[[name for name in THREE_AXES + ONE_AXIS if name in table]], dates)


def _write_points(site: Site, path: Path) -> None:
    """Write a row a point: its name and place, and then a column for each time at which any point was read."""
    if set(site.displacement.columns.unique("component")) != set(ONE_AXIS):
        raise SiteError(f"{site.name} has stations with several axes, so it cannot be written as a table of points.")
    read = site.displacement.dropna(how="all")
    columns = {"station": site.stations}
    if site.geographic is not None:
        columns |= {name: degrees.round(8) for name, degrees in site.geographic.items()}
        columns |= {} if site.coordinates is None else {"height": site.coordinates["z"].round(3)}
    elif site.coordinates is not None:
        columns |= dict(site.coordinates.items())
    columns |= dict(
        zip(read.index.strftime("D%Y%m%d" if site.dated else "%Y-%m-%dT%H:%M:%SZ"), read.to_numpy(), strict=True)
    )
    write_csv(path, pd.DataFrame({name: np.asarray(values) for name, values in columns.items()}))


def write_covariates(site: Site, path: Path, *, dates: bool = False) -> None:
    """Write the gridded weather, and the later rows of what is known ahead."""
    plans = [planned(site, name).gridded.standing().rename(name) for name in site.known_ahead]
    later = [pd.concat(plans, axis="columns", sort=True).loc[site.times[-1] + site.times.freq :]] if plans else []
    _write(path, pd.concat([site.weather, *later]).rename_axis(index="time"), dates)


def _write_forecasts(site: Site, path: Path) -> None:
    columns = {
        name: pd.Series(one.gridded.values, [one.gridded.issued, one.gridded.times])
        for name, one in site.covariate_forecasts.items()
    }
    _write(path, pd.concat(columns, axis="columns", sort=True).rename_axis(index=["issued", "time"]), site.dated)


def _write(path: Path, table: pd.DataFrame, dates: bool) -> None:
    table = table.reset_index()
    write_csv(path, table.assign(time=table["time"].dt.strftime("%Y-%m-%d")) if dates else table)


def write_site(site: Site, folder: Path | str, *, points: bool = False) -> Path:
    """Write a site file, site.toml, and its tables.

    The readings are written as cleaned and gridded. Logged steps stay on record, as offsets of no size.

    Parameters
    ----------
    site, folder
        The site, and where its files go.
    points
        Whether to write one-axis displacement as a row a point and a column a date, and not as a row a reading.

    Returns
    -------
    Path
        The site file.
    """
    folder = Path(folder)
    settings: dict[str, Any] = {
        "name": site.name,
        "step": _step(site.times),
        "lookback": site.lookback,
        "horizon": site.horizon,
        "timezone": site.timezone,
        "simulated": site.simulated,
        "split": list(site.split),
        "displacement": [{"file": "displacement.csv", "unit": "mm"}],
    }
    if points:
        _write_points(site, folder / "displacement.csv")
    else:
        write_displacement(site, folder / "displacement.csv", dates=site.dated)
    if site.weather.shape[1]:
        write_covariates(site, folder / "covariates.csv", dates=site.dated)
        settings["covariates"] = [
            {"file": "covariates.csv", "totals": list(site.totals)}
            | ({"units": dict(site.units)} if site.units else {})
            | ({"known_ahead": list(site.known_ahead)} if site.known_ahead else {})
        ]
    if site.covariate_forecasts:
        _write_forecasts(site, folder / "covariate_forecasts.csv")
        settings["covariate_forecasts"] = [{"file": "covariate_forecasts.csv"}]
    if site.coordinates is not None and not points:
        write_csv(folder / "stations.csv", site.coordinates.rename_axis(index="station").reset_index())
        settings["stations"] = "stations.csv"
    steps = [
        {"kind": "offset", "station": station, "time": iso_utc(time), "size_mm": [0] * site.readings(station).shape[1]}
        for station, time in ((s, e.time) for e in site.events if e.kind == "offset" for s in e.stations)
    ]
    marks = [
        {"kind": event.kind, "station": list(event.stations), "time": iso_utc(event.time), "note": event.note}
        for event in site.events
        if event.kind in MARKED
    ]
    extras = {
        "events": steps + marks,
        "sectors": site.sectors,
        "map": site.image and {"image": str(site.image.file.resolve()), "extent": list(site.image.extent)},
        "models": site.model_settings,
        "warnings": site.warning_settings,
    }
    settings |= {key: value for key, value in extras.items() if value}
    write_text(folder / "site.toml", tomli_w.dumps(settings))
    return folder / "site.toml"


def _step(times: pd.DatetimeIndex) -> str:
    return times.freqstr if times.freqstr[0].isdigit() else f"1{times.freqstr}"
