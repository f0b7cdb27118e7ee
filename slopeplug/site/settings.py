"""The site file's keys. Their docstrings make docs/site-keys.md."""

from __future__ import annotations

import codecs
import difflib
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pandas as pd
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    model_validator,
)

from slopeplug.errors import SiteError
from slopeplug.site.assembly.grid import Step
from slopeplug.site.parsing.clock import GPS, Moment, zone_name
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


Listed = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
Names = Annotated[list[str], Listed]
Time = Annotated[Moment, PlainValidator(Moment.parse)]
Zone = Annotated[str, AfterValidator(zone_name)]
Axis = Literal[
    "north", "east", "up", "displacement", "northing", "easting", "latitude", "longitude", "elevation",
    "x", "y", "z",
]  # fmt: skip
Instrument = Annotated[
    dict[Axis, str], BeforeValidator(lambda value: value if isinstance(value, dict) else {"displacement": value})
]


class Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                close = difflib.get_close_matches(key.lower(), cls.model_fields, 1)
                hint = f"Did you mean {close[0]!r}?" if close else f"Known: {', '.join(cls.model_fields)}."
                if cls is not Settings and key in Settings.model_fields:
                    hint = "It belongs at the top of the file, above the first [table]."
                raise ValueError(f"the key {key!r} is unknown here. {hint}")
        return given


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


class LoggedEvent(Keys):
    """Something that happened to an instrument or to the slope."""

    kind: Literal["offset", "reset", "relocation", "ignore", "blast", "excavation", "incident"]
    """See [Cleaning](site-file.md#cleaning) for what each kind does."""
    station: Names = []
    """One station or a list. By default, every station."""
    time: Time
    """When it happened, in the site's zone."""
    end: Time | None = None
    """When an `ignore` ends. By default, never."""
    size_mm: Annotated[list[float], Listed] | None = None
    """The jump of an `offset` as it was read: north, east and up, or one number for one axis. By default it is
    estimated."""
    becomes: str | None = None
    """The new station's name after a `relocation`. By default, `P7` becomes `P7-2`."""
    note: str = ""
    """Shown in the reports."""

    @model_validator(mode="after")
    def _fits_kind(self) -> Self:
        for key, kind in {"end": "ignore", "size_mm": "offset", "becomes": "relocation"}.items():
            if getattr(self, key) is not None and self.kind != kind:
                raise ValueError(f"{key!r} is only for an event of kind {kind!r}")
        if self.kind == "relocation" and len(self.station) != 1:
            raise ValueError("a relocation names one station")
        if self.size_mm is not None and not self.station:
            raise ValueError("an offset of a given size names its station")
        if self.end and self.end.last("UTC") < self.time.first("UTC"):
            raise ValueError("it ends before it starts")
        return self


class MapImage(Keys):
    """A picture behind the report's map."""

    image: str = Field(min_length=1)
    """A PNG, JPEG or TIFF file, seen from above with north up."""
    extent: tuple[float, float, float, float]
    """Its edges, `[west, south, east, north]`: in degrees if the stations have latitudes, or else in metres."""


class Settings(Keys):
    """A site. These keys stand above the first table."""

    name: str
    """Shown in reports and messages."""
    step: Annotated[Step, PlainValidator(lambda text: Step.parse(str(text)))]
    """Of the grid that models use: `1s`, `15min`, `1h`, `1D`, `1W`, `1month` (first of the month), `1ME` (last), or any
    multiple."""
    lookback: int = Field(ge=1, strict=True)
    """The steps that a model sees."""
    horizon: int = Field(ge=1, strict=True)
    """The steps that a model forecasts."""
    start: Time | None = None
    """Earlier displacement is left out. Write `2024-03-31` or `2024-03-31 14:00`."""
    end: Time | None = None
    """Later displacement is left out. A date includes its day."""
    timezone: Zone = "UTC"
    """Of times that carry none, and of the report: `UTC`, `Europe/Oslo` or `UTC+08:00`."""
    stations: Annotated[Source | None, BeforeValidator(lambda v: {"file": v} if isinstance(v, str) else v)] = None
    """A table of `station` and `x,y,z` (east, north, up, or Earth-centred), `easting,northing,elevation` or
    `latitude,longitude,elevation`, in metres. Give a file name, or `{ file = "...", ... }` with the keys of any source.
    Stations read as positions need none."""
    reference: Names = []
    """A stable station, or a list of them, by which the stations with the same axes are [corrected](prisms.md). They
    leave the site."""
    total_station: tuple[float, float] | None = None
    """The instrument's `[easting, northing]` in metres. By default it is taken from a total station's export, or else
    [located from the references](prisms.md#the-fit)."""
    simulated: bool = False
    """Whether to label every result as simulated."""
    split: tuple[float, float] = (0.70, 0.85)
    """Where a comparison's training and validation spans end, as shares of the record."""
    displacement: Annotated[list[DisplacementSource], Listed, Field(min_length=1)]
    """Tables of files to read; at least one."""
    covariates: Annotated[list[CovariateSource], Listed] = []
    """Tables of weather files."""
    covariate_forecasts: Annotated[list[ForecastSource], Listed] = []
    """Tables of files of [weather forecasts](foresight.md)."""
    events: list[LoggedEvent] = []
    """Tables of what happened on site."""
    models: dict[str, dict[str, Any]] = {}
    """A table `[models.NAME]` holds the settings of that [model](models.md)."""
    warnings: dict[str, Any] = {}
    """The [rules](warnings.md) and their settings."""
    sectors: dict[str, Names] = {}
    """Named groups of stations, for rules and recipients: `"North wall" = ["P1", "P2"]`."""
    map: MapImage | None = None
    """A picture behind [the report's map](areas.md#a-site-image)."""
    # `slopeplug.monitoring.plan` checks these two, so that a mistake in them stops no warning.
    notify: Any = Field(None, repr=False, exclude=True)
    """Tables of [who is told](watching.md)."""
    watch: Any = Field(None, repr=False, exclude=True)
    """The settings of [`slopeplug watch`](watching.md)."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.timezone == GPS:
            raise ValueError("GPS time is for a source's timezone; the site's must be a civil zone")
        if not 0 < self.split[0] <= self.split[1] < 1:
            raise ValueError("split must be two rising fractions between 0 and 1, as in [0.7, 0.85]")
        if self.start and self.end and self.end.last(self.timezone) < self.start.first(self.timezone):
            raise ValueError("end is before start")
        return self


def read_keys(path: Path) -> dict[str, Any]:
    """A site file's keys, not yet checked."""
    if not path.is_file():
        raise SiteError(f"There is no site file {path}. `slopeplug init FILE...` drafts one.")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise SiteError(
            f"{path} is not a site file in TOML, saved as UTF-8: {error}. Text needs straight quotes, and a "
            "path needs / for each backslash."
        ) from None


def read_settings(path: Path) -> Settings:
    """A site file's keys, checked."""
    try:
        return Settings.model_validate(read_keys(path))
    except ValidationError as error:
        raise SiteError("\n".join(f"{path}: {described(fault)}" for fault in error.errors()[:10])) from None


def described(fault: Any) -> str:
    place = " ".join(str(part + 1 if isinstance(part, int) else part) for part in fault["loc"])
    reason = "this key is required" if fault["type"] == "missing" else fault["msg"].removeprefix("Value error, ")
    return (f"{place}: " if place else "") + reason + ("" if reason.endswith(("?", ".")) else ".")
