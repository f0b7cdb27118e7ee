"""A user's own graph: weights, distances or correlations between stations, checked and put in the network's order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from slopeplug.errors import ModelError
from slopeplug.spelling import listed
from slopeplug_graph.optimize import check_size

Matrix: TypeAlias = pd.DataFrame | Mapping[str, Mapping[str, float]] | ArrayLike
"""Station by station: a DataFrame, a mapping of rows, or an array in the order of the training series."""
RANGES = {"adjacency": (0, np.inf), "distances": (0, np.inf), "correlations": (-1, 1)}
ROUNDING = 1e-6


class GivenGraph(NamedTuple):
    """What the user gave, each (station, station) in the network's order, or None."""

    adjacency: Tensor | None = None
    distances: Tensor | None = None
    correlations: Tensor | None = None

    @property
    def directed(self) -> bool:
        return self.adjacency is not None and not torch.equal(self.adjacency, self.adjacency.T)

    @property
    def loop_weight(self) -> float:
        """The weight of a station's edge to itself where the graph has none: that of the strongest edge."""
        return 1.0 if self.adjacency is None else float(self.adjacency.max()) or 1.0


@dataclass(frozen=True, eq=False)
class StationMatrix:
    """One checked matrix. `setting` is its keyword, and `stations` is None if it came without labels."""

    setting: str
    values: np.ndarray
    stations: tuple[str, ...] | None

    @classmethod
    def of(cls, setting: str, given: Matrix) -> StationMatrix:
        """Check labels and values. Distances and correlations may fill one triangle only."""
        if isinstance(given, str | PathLike):
            raise ModelError(
                f"{setting} is the file name '{given}', and no table was read from it. In a site file, run `slopeplug "
                "check` to see why. In Python, pass pandas.read_csv(name, index_col=0)."
            )
        if isinstance(given, Mapping):
            given = _from_rows(setting, given)
        stations = _labels(setting, given) if isinstance(given, pd.DataFrame) else None
        if isinstance(given, pd.DataFrame):
            given = given.rename(columns=str)[list(stations or ())]
        try:
            values = np.array(given, dtype=float)
        except (TypeError, ValueError) as error:
            raise ModelError(f"{setting} must be a square table of numbers, station by station: {error}") from None
        if values.ndim != 2 or not values.size or len(values) != values.shape[1]:
            raise ModelError(f"{setting} must be square, station by station. Got the shape {values.shape}.")
        check_size(len(values))
        return cls(
            setting, _checked(setting, values, stations or [f"number {at + 1}" for at in range(len(values))]), stations
        )

    @property
    def directed(self) -> bool:
        return not np.array_equal(self.values, self.values.T)

    def plain(self) -> Any:
        """The matrix as JSON can hold it."""
        rows, names = self.values.tolist(), self.stations
        return (
            {name: dict(zip(names, row, strict=True)) for name, row in zip(names, rows, strict=True)} if names else rows
        )

    def arranged(self, stations: Sequence[str]) -> Tensor:
        """The rows and columns of these stations. It may have others, since a model may be fitted on part of a site."""
        if self.stations is None:
            if len(self.values) != len(stations):
                raise ModelError(
                    f"{self.setting} has {len(self.values)} rows and no labels, and the network has {len(stations)} "
                    "stations. Pass a DataFrame with the stations' names as its index and columns."
                )
            return torch.tensor(self.values)
        order = pd.Index(self.stations).get_indexer(stations)
        if missing := [name for name, at in zip(stations, order, strict=True) if at < 0]:
            spare = sorted(set(self.stations) - set(stations))
            hint = f" It has {listed(spare)}, which the network lacks: is a name misspelt?" * bool(spare)
            raise ModelError(f"{self.setting} has no row for {listed(missing)}.{hint}")
        return torch.tensor(self.values[np.ix_(order, order)])


def _from_rows(setting: str, rows: Mapping[Any, Any]) -> pd.DataFrame:
    """A matrix from a mapping of rows.

    A pair that a row leaves out has no edge, or else a distance or correlation that its mirror image must give.
    """
    if not all(isinstance(row, Mapping) for row in rows.values()):
        raise ModelError(f"{setting} must map each station to its row, as in {{P1 = {{P2 = 0.5}}, P2 = {{}}}}.")
    check_size(len(rows))
    cells = [{str(name): value for name, value in row.items()} for row in rows.values()]
    columns = list(dict.fromkeys([*map(str, rows), *(name for row in cells for name in row)]))
    absent = 0.0 if setting == "adjacency" else np.nan
    return pd.DataFrame([[row.get(name, absent) for name in columns] for row in cells], list(rows), columns)


def _labels(setting: str, table: pd.DataFrame) -> tuple[str, ...]:
    rows, columns = table.index.map(str), table.columns.map(str)
    if twice := [*rows[rows.duplicated()], *columns[columns.duplicated()]]:
        raise ModelError(f"{setting} names {listed(dict.fromkeys(twice))} twice.")
    sides = (("row", "column", rows.difference(columns)), ("column", "row", columns.difference(rows)))
    if lone := [f"a {has} but no {lacks} for {listed(names)}" for has, lacks, names in sides if len(names)]:
        raise ModelError(f"{setting} must name the same stations in rows and columns. It has {', and '.join(lone)}.")
    return tuple(rows)


def _checked(setting: str, values: np.ndarray, names: Sequence[str]) -> np.ndarray:
    def refuse(wrong: np.ndarray, reason: str) -> None:
        for row, column in np.argwhere(wrong)[:1]:
            found = "blank" if np.isnan(values[row, column]) else f"{values[row, column]:g}"
            raise ModelError(f"{setting} from {names[row]} to {names[column]} is {found}. {reason}")

    (low, high), itself, own = RANGES[setting], np.eye(len(values), dtype=bool), float(setting == "correlations")
    values = np.where(itself & np.isnan(values), own, values)
    if setting != "adjacency":
        values = np.where(np.isnan(values), values.T, values)
    refuse(np.isnan(values), "Write 0 for no edge." if setting == "adjacency" else "Every pair needs a value.")
    outside = np.isinf(values) | (values < low * (1 + ROUNDING)) | (values > high + ROUNDING)
    refuse(outside, "It must be from -1 to 1." if own else "It must be finite, and 0 or more.")
    mirrored = np.isclose(values, values.T, ROUNDING, ROUNDING * np.abs(values).max() * (setting != "adjacency"))
    if setting != "adjacency":
        refuse(itself & (np.abs(values - own) > ROUNDING), f"It must be {own:g}. Give edge weights as adjacency.")
        refuse(~mirrored, "The other direction differs. Give a directed graph as adjacency.")
    return (values + values.T) / 2 if mirrored.all() else values
