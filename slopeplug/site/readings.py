"""Displacement readings at their own times, for all stations of a site in one set of arrays."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False, kw_only=True)
class Readings:
    """Every station's readings, one station after another and each in order of time.

    Station i has the rows `bounds[i]:bounds[i + 1]`, and may have none. Its components are the first columns of the
    (reading, component) arrays. A component that a reading lacks is NaN, and every reading has at least one.
    Times are `datetime64[us]` in UTC.
    """

    stations: tuple[str, ...]
    components: tuple[tuple[str, ...], ...]
    bounds: np.ndarray
    times: np.ndarray
    """When each reading was taken, strictly rising within a station. For a date, its midnight."""
    known: np.ndarray
    """From when each reading is known, never falling within a station. For a date, the end of that day."""
    mm: np.ndarray
    """Displacement, with resets, events and the reference station applied."""
    raw_mm: np.ndarray
    """What the instrument showed, before any of those."""
    unreferenced: np.ndarray
    """Whether the reference station was silent, so that its last reading stands in for the missing one."""

    _BY_READING: ClassVar[tuple[str, ...]] = ("times", "known", "mm", "raw_mm", "unreferenced")

    @classmethod
    def from_grid(
        cls, displacement: pd.DataFrame, raw: pd.DataFrame | None = None, row_ends: pd.DatetimeIndex | None = None
    ) -> Self:
        """Readings taken at the stamps of a table with (station, component) columns, in mm.

        They are known from `row_ends`, which by default are those stamps.
        """
        columns = displacement.columns
        station, names = pd.factorize(columns.get_level_values(0))
        axis = pd.Series(station).groupby(station).cumcount().to_numpy()
        components: list[list[str]] = [[] for _ in names]
        for number, component in zip(station, columns.get_level_values(1), strict=True):
            components[number].append(component)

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
            components=tuple(map(tuple, components)),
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
        """The rows of one station."""
        number = self.numbers[station]
        return slice(self.bounds[number], self.bounds[number + 1])

    def table(self, station: str) -> pd.DataFrame:
        """One station's displacement in mm, indexed by time, a column a component."""
        rows, components = self.rows(station), self.components[self.numbers[station]]
        times = pd.DatetimeIndex(self.times[rows], name="time")
        return pd.DataFrame(self.mm[rows, : len(components)], times, pd.Index(components, name="component"))

    def known_by(self, time: pd.Timestamp) -> Self:
        """The readings that were known at an instant in UTC."""
        return self.where(self.known <= time.to_datetime64())

    def where(self, kept: np.ndarray) -> Self:
        """The readings that a mask marks."""
        return self if kept.all() else self._take(kept, bounds=np.append(0, kept.cumsum())[self.bounds])

    def select(self, numbers: np.ndarray) -> Self:
        """The stations at these positions, in this order."""
        counts = self.bounds[numbers + 1] - self.bounds[numbers]
        bounds = np.append(0, counts.cumsum())
        return self._take(
            np.repeat(self.bounds[numbers] - bounds[:-1], counts) + np.arange(bounds[-1]),
            stations=tuple(self.stations[number] for number in numbers),
            components=tuple(self.components[number] for number in numbers),
            bounds=bounds,
        )

    def _take(self, rows: np.ndarray, **changes: object) -> Self:
        arrays = {name: getattr(self, name) for name in self._BY_READING}
        taken = {key: array[rows] for key, array in {id(array): array for array in arrays.values()}.items()}
        return replace(self, **{name: taken[id(array)] for name, array in arrays.items()}, **changes)  # type: ignore[arg-type]
