"""Names of readings and covariates. They are matched to a fitted model's by name, never by position."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from slopeplug.errors import ModelError
from slopeplug.spelling import listed


@dataclass(frozen=True, eq=False, kw_only=True)
class Labelled:
    """Arrays whose last axis is named by one of three lists."""

    columns: tuple[str, ...]
    """The readings: "north" for one station, and "UTK1/north" in a network."""
    variables: tuple[str, ...] = ()
    """The covariates that are known up to the origin."""
    known_variables: tuple[str, ...] = ()
    """The covariates that are also known over the horizon."""
    ARRAYS: ClassVar[dict[str, tuple[str, ...]]]
    """The fields that each list names."""

    def arranged(self, model: Any) -> Self:
        """With the columns, variables and known variables of `model`, in its order. An absent station is all gaps."""
        sources = np.full(len(model.columns), -1)
        sources[self.positions_in(model)] = np.arange(len(self.columns))
        chosen = self.selected(variables=model.variables, known_variables=model.known_variables)
        return chosen._taken("columns", model.columns, sources)

    def selected(self, **wanted: Sequence[str]) -> Self:
        """With just these `variables` or `known_variables`, in this order."""
        for names, chosen in wanted.items():
            if missing := [name for name in chosen if name not in getattr(self, names)]:
                raise ModelError(f"The model was fitted with covariates that are now missing: {', '.join(missing)}.")
            self = self._taken(names, chosen, np.array([getattr(self, names).index(name) for name in chosen], int))
        return self

    def _taken(self, names: str, chosen: Sequence[str], sources: np.ndarray) -> Self:
        if tuple(chosen) == getattr(self, names):
            return self
        arrays = {field: getattr(self, field) for field in self.ARRAYS[names]}
        changes: Any = {field: take(table, sources, axis=-1) for field, table in arrays.items() if table is not None}
        return replace(self, **changes, **{names: tuple(chosen)})

    def positions_in(self, model: Any) -> np.ndarray:
        """Where each column lies among the model's. A station may use wholly other names, if it has as many."""
        given, fitted = self.columns, tuple(model.columns)
        if given == fitted:
            return np.arange(len(given))
        positions = pd.Index(fitted).get_indexer(given)
        if not model.joint and len(given) == len(fitted) and (positions < 0).all():
            return np.arange(len(given))
        if (positions < 0).any() or (not model.joint and len(given) != len(fitted)):
            unseen = [name for name in given if name not in fitted] or given
            raise ModelError(
                f"The model was fitted on {listed(fitted)}, and cannot forecast {listed(unseen)}. "
                "Fit it again on these readings."
            )
        return positions

    def with_covariates(self, other: Self) -> Self:
        """With the covariates of `other` after its own."""
        changes = {}
        for names in ("variables", "known_variables"):
            changes[names] = getattr(self, names) + getattr(other, names)
            for field in self.ARRAYS[names]:
                changes[field] = np.concatenate([getattr(self, field), getattr(other, field)], axis=-1)
        return replace(self, **changes)


def take(table: np.ndarray, positions: np.ndarray, axis: int = 0) -> np.ndarray:
    """The entries at these positions of the first or last axis, with NaN for a position outside the table."""
    taken = table.take(positions, axis=axis, mode="clip").astype(float, copy=False)
    outside = (positions < 0) | (positions >= table.shape[axis])
    taken[(..., outside) if axis else outside] = np.nan
    return taken


def station_of(column: str) -> str:
    """The station in a name such as "UTK1/north". A name with no slash is a one-axis station."""
    return column.rpartition("/")[0] or column


def station_grid(columns: Sequence[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The stations in names such as "UTK1/north", and every station-component name, station-major.

    >>> station_grid(["A/north", "B/up"])
    (('A', 'B'), ('A/north', 'A/up', 'B/north', 'B/up'))
    """
    owners = [station_of(name) for name in columns]
    stations = tuple(dict.fromkeys(owners))
    axes = dict.fromkeys(name.removeprefix(owner) for name, owner in zip(columns, owners, strict=True))
    return stations, tuple(station + axis for station in stations for axis in axes)


def shared_components(columns: Sequence[str]) -> tuple[str, ...]:
    """The components of a network whose stations all have the same ones.

    Parameters
    ----------
    columns
        Names such as "UTK1/north", station-major.

    Returns
    -------
    tuple of str
        The components in order; empty for any other columns.
    """
    stations, grid = station_grid(columns)
    if grid != tuple(columns) or "/" not in grid[0]:
        return ()
    return tuple(name.rpartition("/")[2] for name in grid[: len(grid) // len(stations)])
