"""Cutting a site's tables and its log back to an earlier instant or row."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd

from slopeplug.site.events import MARKED, edit_table
from slopeplug.site.parsing.clock import day_ends
from slopeplug.site.references import left_out_by

if TYPE_CHECKING:
    from slopeplug.site.site import Site

AnySite = TypeVar("AnySite", bound="Site")


def stamp_ends(site: Site, stamps: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """When rows with these stamps close, jitter aside: at the stamp, or at the end of its date."""
    return pd.DatetimeIndex(day_ends(stamps.to_numpy(), site.timezone), name=stamps.name) if site.dated else stamps


def tables_known_by(site: Site, instant: pd.Timestamp) -> dict[str, Any]:
    """The site's tables and `measurements` as they were at an instant in UTC; none if that changes nothing.

    A table that is not derived from measurements keeps the rows that had closed.
    """
    measurements = site.measurements
    rows = int(stamp_ends(site, site.times).searchsorted(instant, side="right"))
    if measurements and measurements.readings and measurements.covariates is not None:
        if measurements.is_known_by(instant):
            return {}
    elif rows == len(site.times) and not len(site.later_weather) and not measurements:
        return {}
    tables = {"displacement": site.displacement.iloc[:rows], "raw": None if site.raw is None else site.raw.iloc[:rows]}
    if measurements:
        measurements = measurements.known_by(instant, rows)
        tables |= {"measurements": measurements, **measurements.tables()}
    if "weather" not in tables:
        weather = pd.concat([site.weather, site.later_weather]) if len(site.later_weather) else site.weather
        weather = weather.iloc[: stamp_ends(site, weather.index).searchsorted(instant, side="right")]
        times = tables["displacement"].index
        tables |= {"weather": weather.reindex(times), "later_weather": weather.iloc[len(times) :]}
    return tables


def without_later_log(site: AnySite, instant: pd.Timestamp | None = None) -> AnySite:
    """The site without the events, edits, faults and issued forecasts after its last row, or an instant in UTC."""
    last = site.times.max()
    changes: dict[str, Any] = {"edits": site.edits[site.edits["time"] <= last]}
    if instant is not None:
        changes["faults"] = tuple(each for each in site.faults if each.since is None or each.since <= instant)
        if site.measurements and site.measurements.readings:
            edits = site.measurements.edits
            changes["edits"] = edit_table(edit for edit in edits if edit.known <= instant and edit.time <= last)
        last = last if site.dated else min(last, instant)
    marked_until = last if instant is None else instant  # an incident may be what ended the readings
    if len(site.correction) or site.left_out:
        closed = site.row_ends.max() if instant is None else instant
        site = replace(
            site,
            correction=site.correction[site.correction["time"] <= closed],
            left_out=left_out_by(site.left_out, closed),
        )
    changes["events"] = tuple(e for e in site.events if e.time <= (marked_until if e.kind in MARKED else last))
    changes["estimated_offsets"] = tuple(each for each in site.estimated_offsets if _has_read(site, *each[:2]))
    if site.covariate_forecasts and (instant is not None or len(site.times)):
        until = site.row_ends[-1] if instant is None else instant
        site = replace(site, covariate_forecasts={n: f.issued_by(until) for n, f in site.covariate_forecasts.items()})
    same = all(len(value) == len(getattr(site, name)) for name, value in changes.items())
    return site if same else replace(site, **changes)


def _has_read(site: Site, station: str, time: pd.Timestamp) -> bool:
    readings = site.observations
    return station in readings.numbers and bool(np.any(readings.times[readings.rows(station)][-1:] >= time))
