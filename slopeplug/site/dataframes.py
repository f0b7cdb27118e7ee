"""Building a site from DataFrames, through the same assembly as files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from slopeplug.errors import SiteError
from slopeplug.site.assembly.assemble import Assembly, Lose, Use
from slopeplug.site.faults import LoadLog
from slopeplug.site.keys import described
from slopeplug.site.parsing.clock import zone_name
from slopeplug.site.parsing.files import PLAIN
from slopeplug.site.parsing.frames import frame_table
from slopeplug.site.parsing.headings import folded, without_brackets
from slopeplug.site.parsing.reader import DataFile
from slopeplug.site.parsing.records import TableRecords
from slopeplug.site.settings import Settings
from slopeplug.site.site import Site
from slopeplug.site.sources import CovariateSource, DisplacementSource, Source

WHERE = "Site.from_dataframe"
BY_COVARIATE = ("totals", "running_totals", "directions", "units", "known_ahead")


def site_from_frames(
    table: pd.DataFrame | pd.Series,
    weather: pd.DataFrame | pd.Series | Sequence[pd.DataFrame | pd.Series] | None,
    coordinates: pd.DataFrame | None,
    as_of: pd.Timestamp | str | None,
    strict: bool,
    keys: Mapping[str, Any],
) -> Site:
    """See `Site.from_dataframe`. `keys` are those of a site file and of its sources."""
    keys = {key: _listed(value) for key, value in keys.items() if value is not None}
    frames = {"table": _frame(table, "table", "displacement")}
    covariate_keys = {key: keys.pop(key) for key in BY_COVARIATE if key in keys}
    named = [name for value in covariate_keys.values() for name in ([value] if isinstance(value, str) else value)]
    if weather is None and named:
        weather, frames["table"] = _split_off(frames["table"], named)
    weathers = weather if isinstance(weather, list | tuple) else [] if weather is None else [weather]
    covariates = []
    for number, each in enumerate(weathers, 1):
        label = f"weather {number}" if len(weathers) > 1 else "weather"
        frames[label] = _frame(each, label, "weather")
        covariates.append({"file": label, **_own_keys(covariate_keys, frames[label], len(weathers) > 1)})
    if unknown := [name for name in named if not any(_has(frames[each["file"]], name) for each in covariates)]:
        raise SiteError(f"{WHERE}: the weather has no column {unknown[0]!r}.")
    if coordinates is not None:
        frames["coordinates"] = _frame(coordinates, "coordinates", "x")
    if "covariate_forecasts" in keys:
        frames["covariate_forecasts"] = _frame(keys["covariate_forecasts"], "covariate_forecasts", "weather")
        keys["covariate_forecasts"] = [{"file": "covariate_forecasts"}]
    source = {key: keys.pop(key) for key in list(keys) if key in DisplacementSource.model_fields and key != "timezone"}
    zone = _zone(frames["table"])
    try:
        settings = Settings.model_validate(
            {
                **({"timezone": zone} if zone else {}),
                **keys,
                "displacement": [{**source, "file": "table"}],
                "covariates": [
                    CovariateSource.model_validate(each) for each in covariates if frames[each["file"]].size
                ],
                "stations": None if coordinates is None else "coordinates",
            }
        )
    except ValidationError as error:
        raise SiteError(f"{WHERE}: {described(error.errors()[0])}") from None
    log = LoadLog(strict)
    return Assembly(settings, _Frames(frames, settings, log), log, WHERE, as_of).site()


class _Frames:
    """DataFrames as the tables of a site, by the name that stands for each source's file."""

    def __init__(self, frames: Mapping[str, pd.DataFrame], settings: Settings, log: LoadLog) -> None:
        self.frames, self.settings, self.log = frames, settings, log

    def visit(self, source: Source, use: Use, lose: Lose) -> None:
        file = DataFile(Path(source.file), source)
        try:
            table = replace(frame_table(self.frames[source.file], file), station=self.settings.name)
            use(TableRecords(file, table, PLAIN, self.settings.timezone, self.log), None)
        except SiteError as error:
            lose(error, None)


def _frame(given: object, label: str, unnamed: str) -> pd.DataFrame:
    if isinstance(given, pd.Series):
        return given.to_frame(unnamed if given.name is None else given.name)
    if not isinstance(given, pd.DataFrame):
        raise SiteError(f"{WHERE}: {label} must be a pandas DataFrame, and is a {type(given).__name__}.")
    return given


def _listed(value: Any) -> Any:
    return list(value) if isinstance(value, tuple | set | pd.Index) else value


def _has(frame: pd.DataFrame, name: str) -> bool:
    return any(_is_named(heading, name) for heading in frame.columns)


def _is_named(heading: object, name: str) -> bool:
    return folded(name) in (folded(str(heading)), folded(without_brackets(str(heading))))


def _own_keys(keys: Mapping[str, Any], frame: pd.DataFrame, among_others: bool) -> dict[str, Any]:
    """The covariate keys, less the names of columns that are in other tables of weather."""
    own = {key: [value] if isinstance(value, str) else value for key, value in keys.items()}
    for key, names in own.items() if among_others else ():
        kept = [name for name in names if _has(frame, name)]
        own[key] = {name: names[name] for name in kept} if isinstance(names, Mapping) else kept
    return own


def _split_off(table: pd.DataFrame, names: Sequence[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The named columns beside the table's times, and the table without them."""
    chosen = [heading for heading in table.columns if any(_is_named(heading, name) for name in names)]
    others = table.drop(columns=chosen)
    return pd.concat([others.select_dtypes(exclude="number"), table[chosen]], axis="columns"), others


def _zone(frame: pd.DataFrame) -> str | None:
    """The zone that the table's times carry, if it is one that a site can have."""
    levels = [frame.index.get_level_values(level).dtype for level in range(frame.index.nlevels)]
    zones = [str(dtype.tz) for dtype in (*levels, *frame.dtypes) if isinstance(dtype, pd.DatetimeTZDtype)]
    try:
        return zone_name(zones[0]) if zones else None
    except SiteError:
        return None
