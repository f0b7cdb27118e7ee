"""Tables that come with their types: pandas DataFrames, and Parquet files."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from slopeplug.site import limits
from slopeplug.site.parsing.epochs import name_column
from slopeplug.site.parsing.headings import LABELS, ONE_AXIS, axis_of, role, split_unit, station_and_role, tidy
from slopeplug.site.parsing.reader import DataFile, Table
from slopeplug.site.parsing.stamps import DATE_LIKE

PARQUET_SUFFIXES = (".parquet", ".pq")


def read_parquet(file: DataFile) -> Table:
    from pyarrow import parquet

    try:
        stored = parquet.ParquetFile(pa.BufferReader(file.read_bytes()))
        limits.check_bytes(8 * stored.metadata.num_rows * stored.metadata.num_columns)
        frame = stored.read(use_threads=False, use_pandas_metadata=True).to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise file.error(f"it does not open as Parquet ({error}). Copy or export it again.") from None
    return frame_table(frame, file)


def frame_table(frame: pd.DataFrame, file: DataFile) -> Table:
    """A long, wide or two-level DataFrame as a table. Its index becomes columns, and its rows count from 1."""
    if frame.columns.nlevels > 2:
        raise file.error(f"its columns have {frame.columns.nlevels} levels. Give them one, or station and axis.")
    if frame.shape[1] > limits.MANY_STATIONS and isinstance(frame.index, pd.DatetimeIndex):
        frame = _as_points(frame)
    headings, stations = _two_levels(frame.columns) if frame.columns.nlevels == 2 else (list(map(tidy, frame)), {})
    columns = [frame.iloc[:, at] for at in range(len(headings))]
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level).to_series()
        if heading := _index_heading(values, name, headings, frame.index.nlevels > 1):
            headings, columns = [heading, *headings], [values, *columns]
    labels = {
        file.source.station_column,
        name_column(headings),
        *(heading for heading in headings if role(heading) in LABELS),
    }
    lines = pd.RangeIndex(1, len(frame) + 1)
    plain = [_plain(column, name in labels).set_axis(lines) for name, column in zip(headings, columns, strict=True)]
    rows = pd.concat(plain, axis="columns") if plain else pd.DataFrame(index=lines)
    return Table(
        rows.set_axis(headings, axis="columns"),
        decimal=file.source.decimal,
        stations=stations,
        midnights_are_dates=True,
    )


def _as_points(frame: pd.DataFrame) -> pd.DataFrame:
    """A wide table of one-axis stations turned on its side, which is far quicker to read. Any other stays as it is."""
    names = frame.columns
    if names.nlevels == 2 and names.unique(1).tolist() == list(ONE_AXIS):
        names = names.get_level_values(0)
    if names.nlevels > 1 or frame.index.hasnans or not frame.index.is_unique or (frame.dtypes != np.dtype(float)).any():
        return frame
    if any(split_unit(name)[1] or station_and_role(name) for name in map(str, names[:10])):
        return frame
    return pd.DataFrame(
        frame.to_numpy().T, names.astype(str).rename("station"), [time.isoformat() for time in frame.index]
    )


def axis_level(columns: pd.Index) -> int:
    """Which of two levels of headings names the axes; the other names the stations."""
    names = [str(name).casefold() for name in columns.names]
    for level in (1, 0):
        if names[level] in ("component", "axis") or role(names[1 - level]) == "station":
            return level
    values = [[str(value) for value in columns.unique(level) if str(value)] for level in (0, 1)]
    share = [sum(bool(axis_of(value)) for value in level) / max(len(level), 1) for level in values]
    return 0 if (share[0], len(values[0]) == 1) > (share[1], len(values[1]) == 1) else 1


def _two_levels(columns: pd.Index) -> tuple[list[str], dict[str, dict[str, str]]]:
    """A heading for each column, and each station's headings by axis. A lone quantity of any name is displacement."""
    pairs = [(tidy(first), tidy(second)) for first, second in columns]
    level = axis_level(columns[[all(pair) for pair in pairs]])
    quantities = {pair[level] for pair in pairs if all(pair)}
    headings, stations = [], defaultdict[str, dict[str, str]](dict)
    for pair in pairs:
        station, quantity = pair[1 - level], pair[level]
        headings.append(f"{station}/{quantity}" if all(pair) else station or quantity)
        if all(pair) and (axis := axis_of(quantity) or (len(quantities) == 1 and "displacement")):
            stations[station][axis] = headings[-1]
    return headings, dict(stations)


def _index_heading(values: pd.Series, name: object, headings: Sequence[str], among_levels: bool) -> str | None:
    """None for a level that only numbers the rows, or that repeats a column."""
    if name is not None:
        return None if tidy(name) in headings else tidy(name)
    heading = "time" if all(DATE_LIKE.search(str(value)) for value in values.dropna().head(3)) else "station"
    numbering = pd.api.types.is_numeric_dtype(values) and (values.is_unique or not among_levels)
    taken = any(role(other) in (("time", "date") if heading == "time" else ("station",)) for other in headings)
    return None if numbering or taken else heading


def _plain(column: pd.Series, is_label: bool) -> pd.Series:
    """The column as NumPy's numbers or times, or as text."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object).infer_objects()
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if isinstance(column.dtype, pd.ArrowDtype):
        column = pa.array(column).to_pandas()
    if pd.api.types.is_numeric_dtype(column) and is_label:
        return column.astype("str").str.removesuffix(".0")
    return column.infer_objects() if column.dtype == object else column
