"""Displacement readings at their own times, for all stations of a site in one set of arrays."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from slopeplug.site.columns import StationColumns, spans

READINGS_A_BLOCK = 2**19


@dataclass(frozen=True, eq=False, kw_only=True)
class Readings:
    """Every station's readings, one station after another and each in order of time.

    Station i has the rows `bounds[i]:bounds[i + 1]`, and may have none. Its components are the first columns of the
    (reading, component) arrays. A component that a reading lacks is NaN, and every reading has at least one.
    Times are `datetime64[us]` in UTC.
    """

    stations: tuple[str, ...]
    """Their names."""
    components: tuple[tuple[str, ...], ...]
    """By station, the names of its axes."""
    bounds: np.ndarray
    """Where each station's rows start, and lastly the number of rows."""
    times: np.ndarray
    """When each reading was taken, strictly rising within a station. For a date, its midnight."""
    known: np.ndarray
    """From when each reading is known, never falling within a station. For a date, the end of that day."""
    mm: np.ndarray
    """Displacement, with resets, events and the references applied."""
    raw_mm: np.ndarray
    """What the instrument showed, before any of those."""
    unreferenced: np.ndarray
    """Whether the references were silent or disagreed, so that the correction is an old or a doubtful one."""

    _BY_STATION: ClassVar[tuple[str, ...]] = ("stations", "components")
    _BY_READING: ClassVar[tuple[str, ...]] = ("times", "known", "mm", "raw_mm", "unreferenced")

    @classmethod
    def from_grid(
        cls, displacement: pd.DataFrame, raw: pd.DataFrame | None = None, row_ends: pd.DatetimeIndex | None = None
    ) -> Self:
        """Readings taken at the stamps of a grid.

        Parameters
        ----------
        displacement, raw
            In mm, with (station, component) columns: as corrected and, if that differs, as read.
        row_ends
            From when each row is known; by default its stamp.
        """
        columns = StationColumns(displacement.columns)
        names, widths = columns.stations, np.diff(columns.bounds)
        station = np.repeat(np.arange(len(names)), widths)
        axis = np.arange(len(station)) - columns.bounds[station]
        axes = tuple(displacement.columns.get_level_values(1).tolist())
        components = map(axes.__getitem__, map(slice, columns.bounds[:-1].tolist(), columns.bounds[1:].tolist()))

        def by_station(table: pd.DataFrame) -> np.ndarray:
            values = np.full((len(names), len(table), axis.max() + 1), np.nan)
            values[station, :, axis] = table.to_numpy(float).T
            return values

        cells = by_station(displacement)
        read = np.isfinite(cells).any(axis=2)
        times = np.broadcast_to(displacement.index.to_numpy("datetime64[us]"), read.shape)[read]
        mm = cells[read]
        return cls(
            stations=tuple(names),
            components=tuple(components),
            bounds=np.append(0, read.sum(axis=1).cumsum()),
            times=times,
            known=times if row_ends is None else np.broadcast_to(row_ends.to_numpy(times.dtype), read.shape)[read],
            mm=mm,
            raw_mm=mm if raw is None else by_station(raw)[read],
            unreferenced=np.zeros(len(times), bool),
        )

    @cached_property
    def numbers(self) -> dict[str, int]:
        """Each station's position in `stations`."""
        return {station: number for number, station in enumerate(self.stations)}

    def rows(self, station: str) -> slice:
        """The rows of one station.

        Parameters
        ----------
        station
            Its name, as in `stations`.
        """
        number = self.numbers[station]
        return slice(self.bounds[number], self.bounds[number + 1])

    def table(self, station: str) -> pd.DataFrame:
        """One station's displacement in mm, indexed by time, a column a component.

        Parameters
        ----------
        station
            Its name, as in `stations`.
        """
        rows, components = self.rows(station), self.components[self.numbers[station]]
        times = pd.DatetimeIndex(self.times[rows], name="time")
        return pd.DataFrame(self.mm[rows, : len(components)], times, pd.Index(components, name="component"))

    def known_by(self, time: pd.Timestamp) -> Self:
        """The readings that were known at an instant.

        Parameters
        ----------
        time
            In UTC, without a zone.
        """
        return self.where(self.known <= time.to_datetime64())

    def where(self, kept: np.ndarray) -> Self:
        """Some of the readings. Every station stays.

        Parameters
        ----------
        kept
            Marks each reading to keep.
        """
        if kept.all():
            return self
        counts = np.zeros(len(self.stations), np.int64)
        for stations, rows in self.blocks():
            counts[stations] = np.diff(
                np.append(0, kept[rows].cumsum())[self.bounds[stations.start : stations.stop + 1] - rows.start]
            )
        return self._take(kept, bounds=np.append(0, counts.cumsum()))

    def select(self, numbers: np.ndarray) -> Self:
        """The readings of some stations.

        Parameters
        ----------
        numbers
            Their positions in `stations`, in the order wanted.
        """
        rows, bounds = spans(self.bounds, numbers)
        chosen = {name: tuple(map(getattr(self, name).__getitem__, numbers.tolist())) for name in self._BY_STATION}
        return self._take(rows, bounds=bounds, **chosen)

    def blocks(self) -> Iterator[tuple[slice, slice]]:
        """Runs of stations with about half a million readings, and their rows: work on one needs little memory."""
        cuts = np.unique(self.bounds[:-1].searchsorted(np.arange(0, self.bounds[-1] + 1, READINGS_A_BLOCK)))
        for first, stop in pairwise(np.union1d(cuts, len(self.stations)).tolist()):
            yield slice(first, stop), slice(int(self.bounds[first]), int(self.bounds[stop]))

    def _take(self, rows: np.ndarray, **changes: object) -> Self:
        arrays = {name: getattr(self, name) for name in self._BY_READING}
        taken = {key: array[rows] for key, array in {id(array): array for array in arrays.values()}.items()}
        return replace(self, **{name: taken[id(array)] for name, array in arrays.items()}, **changes)  # type: ignore[arg-type]
