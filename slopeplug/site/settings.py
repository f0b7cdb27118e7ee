"""The site file as a whole, and reading it. The docstrings of its keys go into docs/site-keys.md."""
# ruff: noqa: RUF012  # pydantic copies each default

from __future__ import annotations

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PlainValidator,
    ValidationError,
    model_validator,
)

from slopeplug.errors import SiteError
from slopeplug.site.assembly.grid import Step
from slopeplug.site.keys import Keys, Listed, Names, Time, Zone, described
from slopeplug.site.parsing.clock import GPS
from slopeplug.site.sources import CovariateSource, DisplacementSource, ForecastSource, Source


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


Keys.top_keys.update(Settings.model_fields)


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
