"""From a site file to a `Site`."""

from __future__ import annotations

import tomllib
from pathlib import Path

import pandas as pd
import pymap3d

from slopeplug.site.site import Site


def load_site(path: Path | str, *, as_of: pd.Timestamp | str | None = None) -> Site:
    """Read a site file and its tables in the plain layout, up to `as_of`."""
    path = Path(path)
    spec = tomllib.loads(path.read_text(encoding="utf-8"))
    zone = spec.get("timezone", "UTC")

    def read(source: dict) -> pd.DataFrame:
        table = pd.read_csv(path.parent / source["file"], dtype={"station": str})
        table["time"] = pd.to_datetime(table["time"], utc=True).dt.tz_localize(None)
        if as_of is None:
            return table
        stamp = pd.Timestamp(as_of)
        return table[table["time"] <= (stamp if stamp.tz else stamp.tz_localize(zone)).tz_convert(None)]

    wide = read(spec["displacement"][0]).set_index(["time", "station"]).rename_axis(columns="component")
    columns = pd.MultiIndex.from_product([sorted(wide.index.unique("station")), wide.columns])
    wide = wide.unstack().swaplevel(axis=1)[columns].rename_axis(columns=["station", "component"])
    wide = wide.asfreq(spec["step"])
    weather, totals, coordinates = pd.DataFrame(index=wide.index), (), None
    for source in spec.get("covariates", []):
        weather, totals = read(source).set_index("time").reindex(wide.index), tuple(source.get("totals", ()))
    if "stations" in spec:
        coordinates = pd.read_csv(path.parent / spec["stations"], index_col="station")
        if "latitude" in coordinates:
            local = pymap3d.geodetic2enu(*coordinates.to_numpy().T, *coordinates.iloc[0])
            coordinates = pd.DataFrame(dict(zip("xyz", local, strict=True)), coordinates.index)
    return Site(
        name=spec["name"],
        displacement=wide,
        weather=weather,
        totals=totals,
        coordinates=coordinates,
        lookback=spec["lookback"],
        horizon=spec["horizon"],
        timezone=zone,
        simulated=spec.get("simulated", False),
        split=tuple(spec.get("split", (0.7, 0.85))),
        model_settings=spec.get("models", {}),
        warning_settings=spec.get("warnings", {}),
    )
