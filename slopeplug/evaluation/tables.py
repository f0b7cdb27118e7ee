"""Forecast arrays as the long table of forecast.csv and forecasts.csv."""

from __future__ import annotations

import numpy as np
import pandas as pd

from slopeplug.site import Site


def forecast_table(site: Site, model: str, origins: np.ndarray, **values_mm: np.ndarray) -> pd.DataFrame:
    """A row for each origin, station, component and lead, with a column for each array (origin, lead, column)."""
    columns = site.displacement.columns
    times = pd.date_range(site.times[0], periods=len(site.times) + site.horizon, freq=site.times.freq)
    position, column, step = np.indices((len(origins), len(columns), site.horizon)).reshape(3, -1)
    return pd.DataFrame(
        {
            "model": model,
            "origin": times[origins[position]],
            "station": columns.get_level_values("station")[column],
            "component": columns.get_level_values("component")[column],
            "lead": step + 1,
            "time": times[origins[position] + step + 1],
            **{name: array.swapaxes(1, 2).ravel() for name, array in values_mm.items()},
        }
    )
