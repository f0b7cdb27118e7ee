"""From a table of points, a row a point and a column an epoch, to one piece that holds them all."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from slopeplug.site import limits
from slopeplug.site.assembly.positions import NOT_A_PLACE, earth_centred, is_place, place_table
from slopeplug.site.assembly.series import Points, mm_per_unit
from slopeplug.site.parsing.cells import NUMBER_LIKE, holds_numbers
from slopeplug.site.parsing.epochs import epoch_of, heads_points, name_column
from slopeplug.site.parsing.headings import folded, tidy
from slopeplug.site.parsing.point_rows import (
    UNTOLD,
    coordinate,
    height_column,
    horizontal_columns,
    narrow_points,
    note_untold,
)
from slopeplug.site.parsing.reader import Table
from slopeplug.site.parsing.records import TableRecords
from slopeplug.site.sources import DisplacementSource

EPOCH_SHARE = 0.7
"""Where this share of a run of headings are epochs, any other among them is a mistyped one."""
SUMMARIES = ("total", "totals", "sum", "mean", "average", "min", "max")
NO_HEADING = re.compile(r"column \d+|#.*|n/?a|nan|inf(inity)?", re.IGNORECASE)
LIKE_AN_EPOCH = re.compile(r"([^\W\d]*?)[ _.-]?\d[-/._\d]{5}")


def holds_points(records: TableRecords) -> bool:
    return not records.source.time and heads_points(records.headings)


def epoch_columns(records: TableRecords) -> dict[str, str]:
    """The text of each epoch's time, by its heading."""
    epochs = {heading: epoch for heading in records.headings if (epoch := epoch_of(heading))}
    if twice := [heading for heading in records.repeated if heading in epochs]:
        raise records.repeated_heading(twice[0])
    families: dict[str, dict[str, str]] = {}
    for heading, (prefix, time) in epochs.items():
        families.setdefault(prefix, {})[heading] = time
    at = [number for number, heading in enumerate(records.headings) if heading in epochs]
    for number, heading in enumerate(records.headings):
        like, beside = LIKE_AN_EPOCH.match(heading), at[0] - 1 <= number <= at[-1] + 1
        if heading not in epochs and (
            (like and folded(like[1]) in families)
            or (beside and number and NO_HEADING.fullmatch(heading) and holds_numbers(records.rows[heading]))
            or (at[0] < number < at[-1] and len(at) > EPOCH_SHARE * (at[-1] - at[0] + 1))
        ):
            cause = f"the heading {heading!r} stands among the dates, and is none. Correct it, or delete the column."
            records.log.fault(records.file.error(cause))
    wanted = getattr(records.source, "columns", {}).get("displacement")
    if wanted and (epoch := epoch_of(records.column(wanted))):
        return families[epoch[0]]
    if len(families) > 1:
        firsts = [next(iter(family)) for family in families.values()]
        raise records.file.error(
            f"it has several kinds of dated column, such as {records.listing(firsts)}. Name one column of "
            f"displacement, as in columns = {{ displacement = {firsts[0]!r} }}, and all of its kind are read."
        )
    return next(iter(families.values()))


def epoch_records(records: TableRecords) -> TableRecords:
    """A table's epochs as the rows of a table, with their `heading`, to be placed in time as any rows are."""
    columns = epoch_columns(records)
    header_line = max(min(records.table.rows.index[:1], default=2) - 1, 1)
    rows = pd.DataFrame({"time": columns.values(), "heading": columns.keys()}, [header_line] * len(columns))
    source = records.source.model_copy(update={"keep": {}, "station_column": None})
    table = Table(rows, timezone=records.table.timezone, midnights_are_dates=True)
    epochs = TableRecords(
        replace(records.file, source=source, damage={}), table, records.format, records.zone, records.log
    )
    epochs.span = records.span
    return epochs


def point_names(records: TableRecords, prefix: str | None) -> pd.Index:
    """Each row's name, after any `prefix`. A table that has no names numbers its rows, after the file's name."""
    given, first = records.source.station_column, records.rows.iloc[:, 0]
    numeric = 2 * sum(bool(NUMBER_LIKE.fullmatch(str(cell))) for cell in first.head(20)) > first.head(20).count()
    worded = records.headings[0] if not numeric and first.dropna().is_unique else None
    if heading := records.column(given) if given else name_column(records.headings) or worded:
        codes, names = records.labels(heading)
        labels = pd.Index(names, dtype=str).take(codes)
    else:
        lines = records.table.rows.index
        labels, prefix = pd.Index(records.lines - lines.min() + 1).astype(str), prefix or records.file.path.stem
    return labels.where(labels == "", f"{tidy(prefix)}-" + labels) if prefix else labels


def read_points(
    records: TableRecords, source: DisplacementSource, prefix: str | None, latest: np.datetime64 | None
) -> tuple[Points, list[str], list[str]]:
    """The points that the source asks for, up to the time `latest`; and the names of the damaged and the poor ones."""
    if unkept := len(records.table.rows) - len(records.rows):
        records.note(f"{unkept:,} of {len(records.table.rows):,} points do not match 'keep', and were left out.")
    epochs = epoch_records(records)
    epochs.place_in_time(latest)
    span, records.span = records.span, None
    _drop_summary(records)
    names = point_names(records, prefix)
    records.owners.by_line = pd.Series(names, records.lines)
    damaged = [name for name in names[records.rows.index.isin(records.file.damage)] if name]
    records.drop_damaged()
    plane = next(iter(horizontal_columns(records).items()), None)
    poor = records.owners.by_line.loc[narrow_points(records)].tolist()
    limits.check_points(len(records.rows), len(epochs.times), records.file)
    places = _places(records, *plane) if plane else None
    names = pd.Index(records.owners.by_line.loc[records.lines])

    records.span = span
    order = np.argsort(epochs.times, kind="stable")
    values, coded = np.empty((len(order), len(names))), np.zeros((len(order), len(names)), bool)
    codes = np.zeros(len(order), int)
    for row, (at, heading) in enumerate(zip(order, epochs.rows["heading"].to_numpy()[order], strict=True)):
        records.times, records.known = (np.broadcast_to(each[at], len(names)) for each in (epochs.times, epochs.known))
        numbers, sure, coded[row] = records.with_codes(heading)
        numbers[sure], codes[row] = np.nan, np.count_nonzero(sure | coded[row])
        values[row] = numbers * mm_per_unit(records, heading, source.unit)
    epochs.note_rows(
        order[codes > 0],
        lambda counted: f"{codes[codes > 0][counted].sum():,} cells hold a code for no reading, such as -9999.",
    )
    records.span = None
    if (nameless := np.asarray(names == "")).any():
        holds_reading = (np.isfinite(values[:, nameless]) & ~coded[:, nameless]).any(axis=0)
        records.flag(np.flatnonzero(nameless)[holds_reading], lambda _: "this row has readings but no name.")
        values[:, nameless] = np.nan
    points = Points(
        epochs.times[order],
        epochs.known[order],
        values,
        epochs.lines,
        str(records.file),
        source=source,
        zone=epochs.zone,
        repeats=records.repeats,
        names=names,
        coded=coded & np.isfinite(values) if coded.any() else None,
        places=None if places is None else places.set_axis(names),
    )
    return points.part(np.asarray(np.isfinite(values).any(axis=1))), damaged, poor


def _drop_summary(records: TableRecords) -> None:
    """Leave out the rows of totals or means that a spreadsheet has under its table."""
    last = records.rows.iloc[-len(SUMMARIES) :, 0]
    if lines := [line for line, cell in last.items() if folded(str(cell)).rstrip(":") in SUMMARIES]:
        records.note(f"line {lines[0]} sums up the others, and is no point.")
        records.narrow(~records.rows.index.isin(lines))


def _places(records: TableRecords, unit: str, plane: tuple[str, str]) -> pd.DataFrame | None:
    """A `place_table` from the headings of the eastward and northward coordinates. A height that is not given is 0."""
    if unit == UNTOLD:
        note_untold(records, plane)
        return None
    east, north = (coordinate(records, heading) for heading in plane)
    up = np.nan_to_num(coordinate(records, heading)) if (heading := height_column(records)) else np.zeros(len(east))
    if unit == "metres":
        return place_table(np.column_stack([east, north, up]), False)
    degrees = np.column_stack([north, east, up])
    wrong = np.isfinite(degrees).all(axis=1) & ~is_place(degrees)
    records.flag(np.flatnonzero(wrong), lambda row: NOT_A_PLACE.format(*degrees[row]))
    return place_table(earth_centred(np.where(wrong[:, None], np.nan, degrees)), True)
