"""Matching a series' components to those that a model was fitted on: by name, never by position."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from slopeplug.errors import ModelError
from slopeplug.spelling import listed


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


def column_positions(given: Sequence[str], fitted: Sequence[str], *, joint: bool) -> np.ndarray:
    """Where each given column lies among the fitted ones.

    A network may lack stations. A single station's series may use wholly other names, if it has as many.
    """
    positions = pd.Index(fitted).get_indexer(given)
    if not joint and len(given) == len(fitted) and (positions < 0).all():
        return np.arange(len(given))
    if (positions < 0).any() or (not joint and len(given) != len(fitted)):
        unseen = [name for name in given if name not in fitted] or given
        raise ModelError(
            f"The model was fitted on {listed(fitted)}, and cannot forecast {listed(unseen)}. "
            "Fit it again on these readings."
        )
    return positions


def arranged(values: np.ndarray, positions: np.ndarray, width: int) -> np.ndarray:
    """Put the last axis in the fitted order, with NaN for columns that are absent."""
    result = np.full((*values.shape[:-1], width), np.nan)
    result[..., positions] = values
    return result
