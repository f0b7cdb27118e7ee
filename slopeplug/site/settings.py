"""The site file's keys. docs/site-file.md describes each."""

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
    since: Time
    unit: Annotated[pd.Timedelta, PlainValidator(_elapsed_unit)]


class Source(Keys):
    """How to read a file, whatever it holds."""

    file: str = Field(min_length=1)
    format: str | None = None
    encoding: Annotated[str, AfterValidator(_encoding)] = "utf-8-sig"
    sheet: str | None = None
    member: str | None = None
    header: list[str] | None = None
    decimal: Literal[".", ","] | None = None
    missing: Annotated[list[float | str], Listed] = []
    keep: dict[str, Names] = {}
    time: Names = []
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    year_fraction: Literal["decimal", "month"] | None = None
    elapsed: Elapsed | None = None
    timezone: Zone | None = None
    repeats: Literal["refuse", "last", "mean"] = "refuse"
    station_column: str | None = None


class DisplacementSource(Source):
    unit: Annotated[str, AfterValidator(_unit)] | None = None
    station: str | None = None
    columns: dict[Axis, str] = {}
    stations: dict[str, Annotated[list[Instrument], Listed]] = {}
    aggregate: Literal["last", "mean", "median"] = "last"
    resets: Annotated[str, AfterValidator(_yearly)] | None = None
    area: Annotated[list[tuple[float, float]], BeforeValidator(_corners)] = []
    at_least: dict[str, float] = {}
    at_most: dict[str, float] = {}

    @model_validator(mode="after")
    def _one_layout(self) -> Self:
        if self.stations and (self.columns or self.station or self.station_column):
            raise ValueError("'stations' maps a wide table, and excludes columns, station and station_column")
        return self


class CovariateSource(Source):
    columns: Annotated[
        dict[str, str], BeforeValidator(lambda names: {n: n for n in names} if isinstance(names, list) else names)
    ] = {}
    totals: Names = []
    running_totals: Names = []
    directions: Names = []
    units: dict[str, str] = {}
    known_ahead: Names = []


class ForecastSource(CovariateSource):
    issued: str = "issued"

    @model_validator(mode="after")
    def _fits_forecasts(self) -> Self:
        for key in ("known_ahead", "running_totals"):
            if getattr(self, key):
                raise ValueError(f"{key!r} is for [[covariates]], and not for their forecasts")
        return self


class LoggedEvent(Keys):
    kind: Literal["offset", "reset", "relocation", "ignore", "blast", "excavation", "incident"]
    station: Names = []
    time: Time
    end: Time | None = None
    size_mm: Annotated[list[float], Listed] | None = None
    becomes: str | None = None
    note: str = ""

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


class Settings(Keys):
    name: str
    step: Annotated[Step, PlainValidator(lambda text: Step.parse(str(text)))]
    lookback: int = Field(ge=1, strict=True)
    horizon: int = Field(ge=1, strict=True)
    start: Time | None = None
    end: Time | None = None
    timezone: Zone = "UTC"
    stations: Annotated[Source | None, BeforeValidator(lambda v: {"file": v} if isinstance(v, str) else v)] = None
    reference: Names = []
    simulated: bool = False
    split: tuple[float, float] = (0.70, 0.85)
    displacement: Annotated[list[DisplacementSource], Listed, Field(min_length=1)]
    covariates: Annotated[list[CovariateSource], Listed] = []
    covariate_forecasts: Annotated[list[ForecastSource], Listed] = []
    events: list[LoggedEvent] = []
    models: dict[str, dict[str, Any]] = {}
    warnings: dict[str, Any] = {}
    sectors: dict[str, Names] = {}
    # `slopeplug.monitoring.plan` checks these two, so that a mistake in them stops no warning.
    notify: Any = Field(None, repr=False, exclude=True)
    watch: Any = Field(None, repr=False, exclude=True)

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
