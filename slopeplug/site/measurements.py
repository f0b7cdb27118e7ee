"""What a loaded site's grid is derived from: its readings and covariates at their own times, each with its row."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from slopeplug.site.assembly.grid import Aggregate, Grid, aggregated
from slopeplug.site.columns import column_index
from slopeplug.site.events import ALL_POINTS, Edit
from slopeplug.site.readings import Readings

MOST_LATER_ROWS = 100_000


@dataclass(frozen=True, eq=False, kw_only=True)
class GridReadings(Readings):
    """Readings with their places on a grid. Those that an event ignores are among them, with no `mm`."""

    grid_rows: np.ndarray
    grid_mm: np.ndarray
    """As `mm`, but with no stand-in for a silent reference: a later reading of it in the row serves, or else none."""
    grid_known: np.ndarray
    aggregates: tuple[Aggregate, ...]
    """By station, how several readings make one row."""

    _BY_STATION = (*Readings._BY_STATION, "aggregates")
    _BY_READING = (*Readings._BY_READING, "grid_rows", "grid_mm", "grid_known")

    def known_by(self, time: pd.Timestamp) -> Self:
        known = super().known_by(time)
        waiting = known.grid_known > time.to_datetime64()
        return replace(known, grid_mm=np.where(waiting[:, None], np.nan, known.grid_mm)) if waiting.any() else known

    def span(self) -> range:
        """The rows from the first reading that the grid can use to the last reading of any kind."""
        read = has_value(self.mm)
        if not read.any():
            return range(0)
        usable = read if self.grid_mm is self.mm else has_value(self.grid_mm)
        last = int(self.grid_rows.max(where=read, initial=self.grid_rows[read.argmax()]))
        return range(int(self.grid_rows.min(where=usable if usable.any() else read, initial=last)), last + 1)

    @cached_property
    def columns(self) -> pd.MultiIndex:
        return column_index(self.stations, self.components)

    def gridded(self, values: np.ndarray, grid: Grid, rows: range) -> pd.DataFrame:
        """One of the (reading, component) arrays on these rows, with (station, component) columns."""
        widths, hows = np.array(list(map(len, self.components))), np.array(self.aggregates)
        firsts, counts = widths.cumsum() - widths, np.diff(self.bounds)
        table = np.full((widths.sum(), len(rows)), np.nan)
        for stations, block in self.blocks():
            places = self.grid_rows[block].astype(np.int64) - rows.start
            keys = np.repeat(firsts[stations] * len(rows), counts[stations]) + places
            inside = (places >= 0) & (places < len(rows))
            for how, width in set(zip(self.aggregates[stations], widths[stations].tolist(), strict=True)):
                chosen = inside & np.repeat((hows[stations] == how) & (widths[stations] == width), counts[stations])
                kept = slice(None) if chosen.all() else chosen
                at, merged = aggregated(keys[kept], values[block][kept], how)
                for axis in range(width):
                    table.ravel()[at + axis * len(rows)] = merged[:, axis]
        return pd.DataFrame(table.T, grid.index(rows), self.columns, copy=False)


@dataclass(frozen=True, eq=False)
class Covariate:
    """One covariate's values in order of time, without gaps."""

    known: np.ndarray
    grid_rows: np.ndarray
    values: np.ndarray
    aggregate: Aggregate
    unit: str | None = None

    def where(self, kept: np.ndarray) -> Covariate:
        return replace(self, known=self.known[kept], grid_rows=self.grid_rows[kept], values=self.values[kept])

    def gridded(self, rows: range) -> np.ndarray:
        inside = self.where((self.grid_rows >= rows.start) & (self.grid_rows < rows.stop))
        at, merged = aggregated(inside.grid_rows - rows.start, inside.values[:, None], self.aggregate)
        column = np.full(len(rows), np.nan)
        column[at] = merged[:, 0]
        return column


@dataclass(frozen=True, eq=False, kw_only=True)
class Measurements:
    """A site's readings and covariates. Either is None once the site has been given another table of it."""

    grid: Grid
    rows: range
    readings: GridReadings | None
    covariates: Mapping[str, Covariate] | None
    edits: tuple[Edit, ...]
    edited: bool
    """Whether the site keeps a table of raw readings."""

    def tables(self) -> dict[str, Any]:
        """The fields of a `Site` that are derived from these."""
        tables: dict[str, Any] = {}
        if readings := self.readings:
            tables["displacement"] = readings.gridded(readings.grid_mm, self.grid, self.rows)
            tables["raw"] = readings.gridded(readings.raw_mm, self.grid, self.rows) if self.edited else None
        if self.covariates is not None:
            stop = max((each.grid_rows[-1] + 1 for each in self.covariates.values() if len(each.known)), default=0)
            rows = range(self.rows.start, np.clip(stop, self.rows.stop, self.rows.stop + MOST_LATER_ROWS))
            rows = rows if self.covariates else self.rows
            weather = pd.DataFrame(
                {n: each.gridded(rows) for n, each in self.covariates.items()}, self.grid.index(rows)
            )
            tables |= {"weather": weather.iloc[: len(self.rows)], "later_weather": weather.iloc[len(self.rows) :]}
        return tables

    def closings(self, ends: np.ndarray) -> np.ndarray:
        """The rows' `ends`, each put off to the time from which its last value is known."""
        ends = ends.copy()
        every = [(each.grid_rows, each.known) for each in (self.covariates or {}).values()]
        if readings := self.readings:
            every += [(readings.grid_rows[block], readings.known[block]) for _, block in readings.blocks()]
        for rows, known in every:
            inside = (rows >= self.rows.start) & (rows < self.rows.stop)
            at, known = rows[inside] - self.rows.start, known[inside]
            late = known > ends[at]
            np.maximum.at(ends, at[late], known[late])
        return np.maximum.accumulate(ends)

    def is_known_by(self, instant: pd.Timestamp) -> bool:
        times = [each.known for each in (self.covariates or {}).values()]
        times += [self.readings.known, self.readings.grid_known] if self.readings else []
        return not any((known > instant.to_datetime64()).any() for known in times)

    def known_by(self, instant: pd.Timestamp, rows: int) -> Self:
        """What was known at an instant. Without readings to tell where the grid ends, it keeps `rows` rows."""
        readings, span, edits = self.readings, self.rows[:rows], tuple(e for e in self.edits if e.known <= instant)
        if readings:
            readings = readings.known_by(instant)
            span = readings.span() or self.rows[:0]
            span = range(self.rows.start, span.stop) if span.stop > self.rows.start else span
        covariates = self.covariates and {
            name: each.where(each.known <= instant.to_datetime64()) for name, each in self.covariates.items()
        }
        return replace(self, rows=span, readings=readings, covariates=covariates, edits=edits)

    def head(self, rows: int) -> Self:
        """The values in the first `rows` rows, and any before them."""
        span = self.rows[:rows]
        return replace(
            self,
            rows=span,
            readings=self.readings and self.readings.where(self.readings.grid_rows < span.stop),
            covariates=self.covariates and {n: c.where(c.grid_rows < span.stop) for n, c in self.covariates.items()},
        )

    def select(self, stations: list[str], numbers: np.ndarray) -> Self:
        """The stations with these names, which are at these positions."""
        chosen = {*stations, ALL_POINTS}
        edits = tuple(edit for edit in self.edits if edit.station in chosen)
        return replace(self, readings=self.readings and self.readings.select(numbers), edits=edits)


def has_value(values: np.ndarray) -> np.ndarray:
    """Mark the rows of a (reading, component) array that have a number. It is several times quicker than `any`."""
    return np.logical_or.reduce([np.isfinite(column) for column in values.T])
