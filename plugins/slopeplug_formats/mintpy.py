"""MintPy's time series: an HDF5 file of (date, row, column) displacement in metres, and the files beside it."""

from __future__ import annotations

import io
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from slopeplug.site import DataFile, Reader, Table, wanted_points

if TYPE_CHECKING:
    import h5py

SUFFIXES = (".h5", ".hdf5", ".he5")
MM_PER_UNIT = {"m": 1000.0, "cm": 10.0, "mm": 1.0}
BESIDE = {
    "mask": ("maskTempCoh.h5",),
    "temporalCoherence": ("temporalCoherence.h5",),
    **dict.fromkeys(("height", "latitude", "longitude"), ("geometryRadar.h5", "geometryGeo.h5")),
}
"""The files that may hold each layer: beside the time series or in inputs/, and with geo_ before them once geocoded."""


class MintPyReader(Reader):
    """Reader of timeseries*.h5, geocoded or in radar coordinates. A pixel is a point, named as in r12c34."""

    def recognises(self, file: DataFile) -> bool:
        return file.path.suffix.lower() in SUFFIXES

    def read(self, file: DataFile) -> Table:
        import h5py

        if "timeseriesResidual" in file.path.name:
            raise file.error("it holds the residuals of a fit, and not displacement.")
        with h5py.File(file.path if file.content is None else io.BytesIO(file.content)) as stored:
            series, facts = stored.get("timeseries"), {key: _text(value) for key, value in stored.attrs.items()}
            if getattr(series, "ndim", 0) != 3 or "date" not in stored or len(stored["date"]) != len(series):
                raise file.error("it is not a MintPy time series, with a 'timeseries' for each 'date'.")
            if (unit := facts.get("UNIT", "m")) not in MM_PER_UNIT:
                raise file.error(f"its unit is {unit!r}, and displacement must be in m, cm or mm.")
            dates = [_text(date) for date in stored["date"][:]]
            layers = dict(_layers(file.path.parent, series.shape[1:], facts))
            pixels = _solved_pixels(series, facts)
            masked = {BESIDE["mask"][0]: pd.Series(layers["mask"][pixels] == 0, pixels)} if "mask" in layers else {}
            wanted = wanted_points(file, _points(pixels, series.shape[2], layers, facts), len(dates), masked)
            rows, columns = np.divmod(wanted.rows.index.to_numpy(), series.shape[2])
            if not len(rows):
                raise file.error("every pixel is empty.")
            values = _read(series, rows, columns, facts)
        values *= MM_PER_UNIT[unit]
        points = wanted.rows.assign(point="r" + pd.Index(rows).astype(str) + "c" + pd.Index(columns).astype(str))
        readings = pd.DataFrame(values.T, points.index, [f"{date} (mm)" for date in dates], copy=False)
        notes = list(wanted.notes)
        if not {"latitude", "easting"} & set(points):
            notes.append("the pixels have no places: geometryRadar.h5 is neither beside it nor in inputs/.")
        return replace(wanted, rows=pd.concat([points, readings], axis="columns"), notes=tuple(notes), timezone="UTC")


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _layers(folder: Path, shape: tuple[int, ...], facts: Mapping[str, str]) -> Iterator[tuple[str, np.ndarray]]:
    """Each layer that a file nearby holds for the same pixels."""
    import h5py

    prefixes = ("geo_", "", "inputs/") if "Y_FIRST" in facts else ("", "inputs/")
    for layer, names in BESIDE.items():
        for path in filter(Path.is_file, (folder / f"{prefix}{name}" for prefix in prefixes for name in names)):
            with h5py.File(path) as stored:
                if getattr(stored.get(layer), "shape", None) == shape and ("Y_FIRST" in stored.attrs) == (
                    "Y_FIRST" in facts
                ):
                    yield layer, stored[layer][:].ravel()
                    break


def _solved_pixels(series: h5py.Dataset, facts: Mapping[str, str]) -> np.ndarray:
    """The pixels that were solved. MintPy leaves the others at zero, as its reference pixel is."""
    solved = np.zeros(series.shape[1:], bool)
    for epoch in range(len(series)):
        solved |= np.abs(_with_gaps(series[epoch], facts)) > 0
    return np.flatnonzero(solved)


def _with_gaps(values: np.ndarray, facts: Mapping[str, str]) -> np.ndarray:
    """The readings, with NaN for the file's NO_DATA_VALUE.

    A NO_DATA_VALUE of zero marks no gap, since every pixel is zero at the reference date.
    """
    code = pd.to_numeric(facts.get("NO_DATA_VALUE"), errors="coerce")
    return np.where(values == code, np.nan, values) if code else values


def _points(pixels: np.ndarray, width: int, layers: Mapping[str, np.ndarray], facts: Mapping[str, str]) -> pd.DataFrame:
    """Places and coherence by pixel. X_FIRST and Y_FIRST are the outer corner of the first pixel."""
    points = {name: layer[pixels].astype(float) for name, layer in layers.items() if name != "mask"}
    if "temporalCoherence" in points:
        points["temporal_coherence"] = points.pop("temporalCoherence").round(6)
    if "Y_FIRST" in facts:
        y, x = (
            float(facts[f"{axis}_FIRST"]) + float(facts[f"{axis}_STEP"]) * (count + 0.5)
            for axis, count in zip("YX", np.divmod(pixels, width), strict=True)
        )
        in_degrees = facts.get("Y_UNIT", "deg" if abs(float(facts["Y_FIRST"])) <= 90 else "m").lower().startswith("deg")
        points |= {"latitude": y, "longitude": x} if in_degrees else {"northing": y, "easting": x}
    elif {"latitude", "longitude"} <= points.keys():
        unplaced = (points["latitude"] == 0) & (points["longitude"] == 0)
        points["latitude"][unplaced] = np.nan
    return pd.DataFrame(points, pixels)


def _read(series: h5py.Dataset, rows: np.ndarray, columns: np.ndarray, facts: Mapping[str, str]) -> np.ndarray:
    """(date, pixel), read a date at a time from the box around the pixels."""
    top, left = rows.min(), columns.min()
    values = np.empty((len(series), len(rows)))
    for epoch in range(len(series)):
        box = series[epoch, top : rows.max() + 1, left : columns.max() + 1]
        values[epoch] = _with_gaps(box[rows - top, columns - left], facts)
    return values
