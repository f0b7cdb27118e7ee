"""The site file's sources: which files to read, and how. The docstrings of their keys go into docs/site-keys.md."""
# ruff: noqa: RUF012  # pydantic copies each default

from __future__ import annotations

import codecs
import re
from typing import Annotated, Any, Literal, Self

import pandas as pd
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    model_validator,
)

from slopeplug.site.assembly.grid import Step
from slopeplug.site.keys import Keys, Listed, Names, Time, Zone
from slopeplug.site.parsing.headings import MM_PER_UNIT, length_unit


def _unit(text: str) -> str:
    if not (unit := length_unit(text)):
        raise ValueError(f"{text!r} is not a unit of length. Use one of {', '.join(MM_PER_UNIT)}")
    return unit


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"{name!r} is not an encoding. Try utf-8, cp1252, utf-16 or gb18030") from None
    return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name


def _yearly(text: str) -> str:
    if not re.fullmatch(r"\d\d-\d\d( \d\d:\d\d)?", text) or pd.isna(
        pd.to_datetime(f"2001-{text}", format="ISO8601", errors="coerce")
    ):
        raise ValueError(f'{text!r} is not a day of the year. Write month-day, as in "10-01" or "10-01 09:00"')
    return text


def _elapsed_unit(text: str) -> pd.Timedelta:
    if text == "ms":
        return pd.Timedelta(milliseconds=1)
    step = Step.parse(str(text))
    if step.unit in ("MS", "ME"):
        raise ValueError("months and years have no one length. Use ms, s, min, h or D")
    return pd.Timedelta(step.count, step.unit)


def _corners(area: Any) -> Any:
    """A box as its two corners, or a polygon as it is."""
    if isinstance(area, list) and all(isinstance(corner, list | tuple) for corner in area) and len(area) > 1:
        return area
    if not (isinstance(area, list) and len(area) == 4 and all(isinstance(edge, int | float) for edge in area)):
        raise ValueError("write a box as [west, south, east, north], or a polygon as [[x, y], [x, y], [x, y]]")
    if area[0] > area[2] or area[1] > area[3]:
        raise ValueError("a box is [west, south, east, north], so its first two numbers are the lower")
    return [area[:2], area[2:]]


Axis = Literal[
    "north", "east", "up", "displacement", "northing", "easting", "latitude", "longitude", "elevation",
    "x", "y", "z",
]  # fmt: skip
Instrument = Annotated[
    dict[Axis, str], BeforeValidator(lambda value: value if isinstance(value, dict) else {"displacement": value})
]


class Elapsed(Keys):
    """A time column that counts from some moment."""

    since: Time
    """The moment: `1970-01-01` for Unix time, and `1899-12-30` for a spreadsheet's serial dates."""
    unit: Annotated[pd.Timedelta, PlainValidator(_elapsed_unit)]
    """What it counts: `ms`, `s`, `min`, `h` or `D`."""


class Source(Keys):
    """How to read a file, whatever it holds."""

    file: str = Field(min_length=1)
    """A name or a pattern, relative to the site file. `*` and `**` are wildcards; `{station}` is one that also names
    the station."""
    format: str | None = None
    """A [reader's name](site-file.md#formats), or `table`. By default the file is recognised."""
    encoding: Annotated[str, AfterValidator(_encoding)] = "utf-8-sig"
    """UTF-8, with or without a byte-order mark; or `cp1252`, `utf-16`, `gb18030` and so on."""
    sheet: str | None = None
    """Needed if several sheets of a workbook hold readings. `"*"` reads all but scratch sheets, each as a station
    unless a column names it."""
    member: str | None = None
    """Which files of a `.zip` to read: a name or a pattern. By default, all but documents and pictures."""
    header: list[str] | None = None
    """Column names, for a file that has none."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Needed only if no number settles it."""
    missing: Annotated[list[float | str], Listed] = []
    """More codes or words that mean no reading."""
    keep: dict[str, Names] = {}
    """Only rows with these values: `{ Q = [1, 2], prism = "P7" }`."""
    time: Names = []
    """The time column, or a list: date and time; year, month, day, hour, minute, second; or year, day of the year and
    time."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """Needed while the dates fit more than one order."""
    year_fraction: Literal["decimal", "month"] | None = None
    """Whether `2020.5` is a decimal year, or a year and a month. Needed while the times fit both."""
    elapsed: Elapsed | None = None
    """For a time column that counts: `{ since = "2024-01-01 08:00", unit = "s" }`."""
    timezone: Zone | None = None
    """Replaces the site's for this source, and may also be `GPS`. A zone in the stamps, the time heading or the
    format's header comes first."""
    repeats: Literal["refuse", "last", "mean"] = "refuse"
    """What to do with rows that share a station and a time, but differ. Identical rows count once."""
    station_column: str | None = None
    """The column that names the station."""


class DisplacementSource(Source):
    """Files of displacement or of positions."""

    unit: Annotated[str, AfterValidator(_unit)] | None = None
    """`um`, `mm`, `cm`, `m`, `in` or `ft`. Required unless a heading, a units row or a `unit` column states it, and
    then the two must agree. Earth-centred and geodetic positions default to metres."""
    station: str | None = None
    """The name of a file's one station. By default the format's own name for it, or else the file's name."""
    columns: dict[Axis, str] = {}
    """Headings by [axis](site-file.md#axes-and-layouts), as in `{ north = "dY", east = "dX", up = "dZ" }`."""
    stations: dict[str, Annotated[list[Instrument], Listed]] = {}
    """For a wide table, columns by station: `{ E2 = "ext_2", G1 = { north = "a", east = "b", up = "c" } }`. A list, `E5
    = ["old", "new"]`, gives instruments that replaced one another."""
    aggregate: Literal["last", "mean", "median"] = "last"
    """How the readings in one grid row are combined."""
    resets: Annotated[str, AfterValidator(_yearly)] | None = None
    """The instruments are zeroed each year on this day: `"10-01"` or `"10-01 09:00"`."""
    area: Annotated[list[tuple[float, float]], BeforeValidator(_corners)] = []
    """Of a table of points, only those in a box `[west, south, east, north]` or a polygon `[[x, y], ...]` are read."""
    at_least: dict[str, float] = {}
    """Of a table of points, only those with at least this quality are read: `{ temporal_coherence = 0.7 }`."""
    at_most: dict[str, float] = {}
    """Likewise, with at most these values: `{ rmse = 4 }`."""

    @model_validator(mode="after")
    def _one_layout(self) -> Self:
        if self.stations and (self.columns or self.station or self.station_column):
            raise ValueError("'stations' maps a wide table, and excludes columns, station and station_column")
        return self


class CovariateSource(Source):
    """Files of weather, water levels and other drivers of movement."""

    columns: Annotated[
        dict[str, str], BeforeValidator(lambda names: {n: n for n in names} if isinstance(names, list) else names)
    ] = {}
    """The columns to read: a list, or new names as in `{ rain = "era5_rain_mm" }`. By default every column of numbers,
    named without a bracketed unit."""
    totals: Names = []
    """Amounts per interval, which are summed onto the grid. Other columns are averaged."""
    running_totals: Names = []
    """Counters, which are turned into amounts. A fall to under half is a reset, and a smaller one adds nothing. The
    gain across an outage that spans grid rows is left unknown."""
    directions: Names = []
    """Angles in degrees, averaged as angles. A heading such as `wind_direction` or `WindDir` needs no entry."""
    units: dict[str, str] = {}
    """For columns whose headings state none: `{ rain = "in" }`."""
    known_ahead: Names = []
    """Columns of [planned values](foresight.md), which count as known before their time."""


class ForecastSource(CovariateSource):
    """Files of weather forecasts as they were issued. `known_ahead` and `running_totals` do not apply."""

    issued: str = "issued"
    """The column that says when each forecast was issued."""

    @model_validator(mode="after")
    def _fits_forecasts(self) -> Self:
        for key in ("known_ahead", "running_totals"):
            if getattr(self, key):
                raise ValueError(f"{key!r} is for [[covariates]], and not for their forecasts")
        return self
