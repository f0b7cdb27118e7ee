"""Which of a table's columns, or of a long table's sensors, `init` takes for stations, and which it asks about."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from slopeplug.errors import SiteError
from slopeplug.site.assembly.layout import Channel, find_channels, possible_stations, station_names
from slopeplug.site.parsing.headings import ONE_AXIS, THREE_AXES, axis_of, folded, length_unit, split_unit
from slopeplug.site.parsing.quantities import (
    family,
    has_other_unit,
    is_doubtful,
    is_housekeeping,
    names_movement,
    names_other_quantity,
)
from slopeplug.site.parsing.records import TableRecords
from slopeplug.site.sources import DisplacementSource

CODE = re.compile(r"[^\W\d_]{0,5}[\W_]?\d+[\w.-]{0,5}")
"""A name such as P7, BH-12 or 104."""
VAGUE_VALUES = ("value", "reading")
LARGE_UNITS = ("m", "ft")


@dataclass
class Triage:
    """A table's columns, sorted into stations, covariates and doubtful ones."""

    channels: list[Channel] = field(default_factory=list)
    drivers: list[str] = field(default_factory=list)
    """The headings that surely hold weather or water."""
    doubts: list[str] = field(default_factory=list)
    """The headings that may be stations, and are not taken for any."""
    assumed: list[str] = field(default_factory=list)
    """The headings that are taken for stations, though they stand among weather."""
    problems: list[SiteError] = field(default_factory=list)
    as_loaded: bool = True
    """Whether loading finds these same channels without a map."""


def triage_columns(records: TableRecords, source: DisplacementSource) -> Triage:
    """Sort a table's columns, starting from the channels that loading would find."""
    found = Triage(drivers=[h for h in records.value_columns if names_other_quantity(h) and not is_housekeeping(h)])
    try:
        channels = find_channels(records, source)
    except SiteError as error:
        axes = sum(bool(axis_of(heading)) for heading in records.value_columns)
        if axes > 1 or not (found.drivers or (possible_stations(records) and not records.station_column)):
            found.problems.append(error)
        if found.problems or records.station_column:
            return found
        channels = []
    if records.table.columns or (channels and not channels[0].station):
        found.channels = [] if _is_weather_record(records, channels[0], found.drivers) else channels
        return found
    for channel in channels:
        if channel.problem and not set(channel.columns) <= set(THREE_AXES):
            found.problems.append(channel.problem)
        elif tuple(channel.columns) != ONE_AXIS or channel.station != split_unit(channel.columns[ONE_AXIS[0]])[0]:
            other = has_other_unit if len(channel.columns) > 1 else names_other_quantity
            found.channels += [] if any(map(other, channel.columns.values())) else [channel]
    _sort_lone_columns(records, found)
    found.as_loaded = found.channels == channels and not any(channel.problem for channel in channels)
    return found


def _is_weather_record(records: TableRecords, channel: Channel, drivers: list[str]) -> bool:
    """A weather station's own fixed position, or the bare values in a file that is named for weather."""
    if tuple(channel.columns) == ONE_AXIS:
        return _is_vague(channel) and not records.station_column and names_other_quantity(_title(records))
    positions = records.rows[list(channel.columns.values())]
    return bool(drivers) and len(positions.drop_duplicates()) == 1 < len(positions)


def _is_vague(channel: Channel) -> bool:
    return folded(split_unit(channel.columns.get(ONE_AXIS[0], ""))[0]) in VAGUE_VALUES


def _title(records: TableRecords) -> str:
    return f"{records.file.path.stem} {records.file.sheet or ''}"


def _sort_lone_columns(records: TableRecords, found: Triage) -> None:
    """Add each column that is not one of a station's axes to the channels or the doubts."""
    taken = {heading for channel in found.channels for heading in channel.columns.values()}
    headings = [heading for heading in possible_stations(records) if heading not in taken]
    likely = [heading for heading in headings if not is_doubtful(heading) and not axis_of(heading)]
    units = Counter(unit for heading in (*taken, *likely) if (unit := split_unit(heading)[1]))
    small = any(unit not in LARGE_UNITS for unit in units)
    families = {family(h) for h in likely if split_unit(h)[1] and not (small and split_unit(h)[1] in LARGE_UNITS)}
    among_weather = len(found.drivers) >= len(likely) + len(found.channels)
    titled_weather = names_other_quantity(_title(records)) and not found.channels
    stations: list[str] = []
    for heading in headings:
        name, unit = split_unit(heading)
        coded = bool(CODE.fullmatch(name))
        if names_movement(heading):
            station = True
        elif heading not in likely or titled_weather or (units and not coded and family(heading) not in families):
            station = False
        elif among_weather or found.channels:
            station = coded and (bool(unit) or family(heading) != "t")
        else:
            station = not (small and unit in LARGE_UNITS and family(heading) not in families)
        (stations if station else found.doubts).append(heading)
        unlike = among_weather or (units and family(heading) not in families)
        if station and unlike and not unit and not names_movement(heading):
            found.assumed.append(heading)
    found.channels += [
        Channel({ONE_AXIS[0]: h}, name) for h, name in zip(stations, station_names(stations), strict=True)
    ]


def other_sensors(records: TableRecords, channel: Channel) -> dict[str, str | None]:
    """In a long table of all kinds of sensor, those that are not taken for stations, each with its unit."""
    unit_column = records.with_role("unit")
    if not records.station_column or tuple(channel.columns) != ONE_AXIS or not (unit_column or _is_vague(channel)):
        return {}
    codes, names = records.labels(records.station_column)
    firsts = np.unique(codes, return_index=True)[1]
    unit_codes, units = records.labels(unit_column, firsts) if unit_column else (0 * firsts, [""])
    return {
        name: units[code] or None
        for name, code in zip(names, unit_codes, strict=True)
        if name and (names_other_quantity(name) or is_doubtful(name) or (units[code] and not length_unit(units[code])))
    }
