"""Which columns of a table are which station's movement: long, wide, or one station to a file."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from slopeplug.errors import SiteError
from slopeplug.site.assembly.positions import looks_earth_centred
from slopeplug.site.parsing.headings import ONE_AXIS, THREE_AXES, folded, split_unit, station_and_role
from slopeplug.site.parsing.quantities import family, names_movement, names_other_quantity
from slopeplug.site.parsing.records import TableRecords
from slopeplug.site.sources import DisplacementSource

PROJECTED = ("northing", "easting", "elevation")
GEODETIC = ("latitude", "longitude", "elevation")
ECEF = ("x", "y", "z")
FORMS = (THREE_AXES, ONE_AXIS, PROJECTED, GEODETIC, ECEF)
ABOUT_MOVEMENT = re.compile(r"sigma|std|veloc|(?<![a-z])(sd|rms|err|error)(?![a-z])", re.IGNORECASE)
THREE_HEADINGS = '{ north = "...", east = "...", up = "..." }'
VERTICALS = ("up", "elevation", "z")
Columns = Mapping[str, str]
"""Headings by axis, in the order of one of the `FORMS`."""


@dataclass(frozen=True)
class Channel:
    """The columns that one instrument wrote."""

    columns: Columns
    station: str | None = None
    """None if the station is named by a column, or is the whole file's."""
    turn: int = 0
    """Its place among the instruments that replace one another at the station."""
    problem: SiteError | None = None
    """Why this station's columns cannot be read. It costs the others nothing."""


def find_channels(records: TableRecords, source: DisplacementSource) -> list[Channel]:
    """The channels that the source declares or, failing that, the ones that the headings spell out."""
    if source.stations:
        return [
            _mapped(records, columns, station, turn)
            for station, instruments in source.stations.items()
            for turn, columns in enumerate(instruments)
        ]
    if columns := source.columns or records.table.columns:
        return [Channel(_declared(records, columns))]
    if records.table.stations:
        return [_mapped(records, _one_form(records, found), name, 0) for name, found in records.table.stations.items()]
    found = {axis: heading for form in FORMS for axis in form if (heading := records.with_role(axis))}
    forms = complete_forms(records, found)
    if forms and tuple(forms[0]) == ONE_AXIS:
        _refuse_partial(records, {axis: found[axis] for axis in THREE_AXES if axis in found}, least=2)
    if forms:
        mixed = records.station_column and [tuple(form) for form in forms[:2]] == [THREE_AXES, ONE_AXIS]
        return [Channel(form) for form in forms[: 2 if mixed else 1]]
    channels = [] if records.station_column else _wide_axes(records, source)
    if not channels:
        families = [] if records.station_column else list(map(family, _lone_columns(records, source)))
        _refuse_partial(records, found, least=2 if len(set(families)) < len(families) else 1)
        channels = [] if records.station_column else _wide_lengths(records, source)
    if not channels:
        raise records.file.error(
            'which columns are the movement? Map them, as in columns = { displacement = "HEADING" } or '
            f"columns = {THREE_HEADINGS}. It has {records.listing()}."
        )
    return channels


def complete_forms(records: TableRecords, found: Columns) -> list[Columns]:
    """Each form that these columns fill. One name for the vertical stands in for another."""
    vertical = next((found[axis] for axis in VERTICALS if axis in found), None)
    known = {"up": vertical, "elevation": vertical, **found} if vertical else found
    forms: list[Columns] = [{axis: known[axis] for axis in form} for form in FORMS if set(form) <= known.keys()]
    return [form for form in forms if tuple(form) != ECEF or _earth_centred(records, form)]


def _earth_centred(records: TableRecords, columns: Columns) -> bool:
    xyz = np.column_stack([records.numbers(heading, quietly=True) for heading in columns.values()])
    xyz = xyz[(np.isfinite(xyz) & (xyz != 0)).all(axis=1)]
    return len(xyz) == 0 or bool(looks_earth_centred(xyz[0]))


def _one_form(records: TableRecords, found: Columns) -> Columns:
    return next(iter(complete_forms(records, found)), found)


def _mapped(records: TableRecords, columns: Mapping, station: str, turn: int) -> Channel:
    try:
        return Channel(_declared(records, columns), station, turn)
    except SiteError as error:
        return Channel(columns, station, turn, error)


def _declared(records: TableRecords, columns: Mapping) -> Columns:
    for form in FORMS:
        if columns and (set(columns) == set(form) or (form == THREE_AXES and set(columns) < set(form))):
            return {axis: records.column(columns[axis]) for axis in form if axis in columns}
    choices = "; ".join(", ".join(form) for form in FORMS)
    raise records.file.error(f"the site file maps {', '.join(columns)}. Map one of these sets: {choices}.")


def _refuse_partial(records: TableRecords, found: Columns, least: int) -> None:
    if set(found) >= set(ECEF):
        raise records.file.error(
            "x, y and z are not Earth-centred here, and which of them is north is not guessed. Map them: "
            'columns = { east = "x", north = "y", up = "z" } for displacements, or easting, northing and '
            "elevation for positions."
        )
    if len(found) >= least:
        raise records.file.error(
            f"of three axes, only {records.listing(list(found.values()))} could be told. Map the "
            f"columns, as in columns = {THREE_HEADINGS}; or if each is a station, as in "
            f"stations = {{ NAME = 'HEADING' }}. It has {records.listing()}."
        )


def _wide_axes(records: TableRecords, source: DisplacementSource) -> list[Channel]:
    """Headings such as UTK1_E, UTK1_N, UTK1_U."""
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    names: dict[str, str] = {}
    for heading in records.value_columns:
        if (parts := station_and_role(heading)) and not ABOUT_MOVEMENT.search(heading):
            station, axis = parts
            names.setdefault(folded(station), station)
            if groups[folded(station)].setdefault(axis, heading) != heading:
                raise records.file.error(f"two columns are the {axis} of {station}. Map them with 'stations'.")
    if all(len(found) < 2 and "displacement" not in found for found in groups.values()):
        return []
    channels, three_axes = [], any(len(found) > 1 for found in groups.values())
    for key, found in list(groups.items()):
        if forms := complete_forms(records, found):
            channels.append(Channel(forms[0], names[key]))
        elif len(found) == 1 and not (three_axes and set(found) <= set(THREE_AXES)):
            del groups[key]  # a name that only happens to end like an axis, such as GPS_24H
        elif not names_other_quantity(names[key]):
            problem = records.file.error(
                f"the axes of {names[key]} cannot be told from {records.listing(list(found.values()))}. "
                f"Map each station, as in stations = {{ {names[key]!r} = {THREE_HEADINGS} }}."
            )
            channels.append(Channel(found, names[key], problem=problem))
    taken = {heading for found in groups.values() for heading in found.values()}
    others = [heading for heading in _lone_columns(records, source) if heading not in taken]
    return channels + _one_axis([h for h in others if names_movement(h) and (source.unit or split_unit(h)[1])])


def _wide_lengths(records: TableRecords, source: DisplacementSource) -> list[Channel]:
    """A one-axis station in each column, apart from those that plainly hold something else."""
    headings = _lone_columns(records, source)
    if len(headings) == 1 and (source.station or "{station}" in source.file):
        return [Channel({"displacement": headings[0]})]
    repeated = [name for name in records.repeated if not names_other_quantity(name)]
    return _one_axis(headings) + [
        Channel({"displacement": name}, split_unit(name)[0], problem=records.repeated_heading(name))
        for name in repeated
    ]


def _lone_columns(records: TableRecords, source: DisplacementSource) -> list[str]:
    """The columns that may each be a station. Beside those that state a length, others need a like name and a unit."""
    headings = possible_stations(records)
    families = {family(heading) for heading in headings if split_unit(heading)[1]}
    return [
        heading
        for heading in headings
        if split_unit(heading)[1]
        or not families
        or (source.unit and (family(heading) in families or names_movement(heading)))
    ]


def possible_stations(records: TableRecords) -> list[str]:
    """The columns of numbers, and any others that state a length, less those that surely hold no movement."""
    readable = {*records.value_columns, *(heading for heading in records.word_columns if split_unit(heading)[1])}
    return [
        heading
        for heading in records.headings
        if heading in readable and not names_other_quantity(heading) and not heading.startswith("column ")
    ]


def station_names(headings: Sequence[str]) -> list[str]:
    """The headings without their units, unless that makes two alike."""
    names = [split_unit(heading)[0] for heading in headings]
    return names if len({folded(name) for name in names}) == len(names) else list(headings)


def _one_axis(headings: Sequence[str]) -> list[Channel]:
    return [Channel({"displacement": h}, name) for h, name in zip(headings, station_names(headings), strict=True)]
