"""The stations and groups of a status as GeoJSON (RFC 7946), for a GIS."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from slopeplug.report.maps.outlines import outline
from slopeplug.warning.batches import take
from slopeplug.warning.status.entries import ROWS_AT_ONCE, group_entry, joined_lines, json_cells, json_objects, plain
from slopeplug.warning.status.entries import station_cells as cells_of
from slopeplug.warning.status.site import SiteStatus

PROPERTIES = (
    "station", "level", "health", "reason", "group", "last_reading", "velocity", "onset", "failure_earliest",
    "failure_estimate", "failure_latest",
)  # fmt: skip
DECIMALS = 7
"""Of a degree: about a centimetre."""


def points_geojson(status: SiteStatus) -> str | None:
    """A point for each station that has a latitude and longitude, worst first; None if the site has none."""
    if status.site.geographic is None:
        return None
    table = status.table.assign(mean_velocity=take(status.recent.mean_velocity, status.table["number"].to_numpy()))
    table[["longitude", "latitude"]] = _degrees(status.site.geographic, table["station"])
    table, parts = table.dropna(subset=["longitude", "latitude"]), []
    for start in range(0, len(table), ROWS_AT_ONCE):
        part = table.iloc[start : start + ROWS_AT_ONCE]
        cells = cells_of(part)
        properties = {name: cells[name] for name in PROPERTIES} | {"mean_velocity": json_cells(part["mean_velocity"])}
        position = pc.binary_join_element_wise(
            "[", json_cells(part["longitude"]), ", ", json_cells(part["latitude"]), "]", ""
        )
        geometry = json_objects({"type": '"Point"', "coordinates": position})
        features = json_objects({"type": '"Feature"', "geometry": geometry, "properties": json_objects(properties)})
        parts.append(joined_lines(features))
    return _collection(status, parts)


def groups_geojson(status: SiteStatus) -> str | None:
    """The outline of each group, worst first, with its rank and its entry in status.json; None with no latitudes."""
    if (geographic := status.site.geographic) is None:
        return None
    features, names = [], pd.Series([name for group in status.groups for name in group.stations], dtype=object)
    places = np.split(_degrees(geographic, names), np.cumsum([len(group.stations) for group in status.groups]))
    for rank, (group, degrees) in enumerate(zip(status.groups, places, strict=False), start=1):
        properties = {"rank": rank, **group_entry(group), "advisories": " ".join(a.text for a in group.advisories)}
        geometry = _geometry(degrees)
        features.append(
            json.dumps({"type": "Feature", "geometry": geometry, "properties": properties}, ensure_ascii=False)
        )
    return _collection(status, features)


def _degrees(geographic: pd.DataFrame, stations: pd.Series) -> np.ndarray:
    """(station, 2): longitude within 180 degrees of Greenwich, and latitude."""
    degrees = geographic[["longitude", "latitude"]].reindex(stations).to_numpy(float, copy=True)
    degrees[:, 0] -= 360 * (degrees[:, 0] > 180)
    return degrees.round(DECIMALS)


def _geometry(degrees: np.ndarray) -> dict[str, Any] | None:
    """Polygons that run anticlockwise, one on each side of the antimeridian; or else, with no area, the points."""
    if not len(degrees := degrees[np.isfinite(degrees).all(axis=1)]):
        return None
    east = degrees[:, 0] > 0
    rings = [outline(side) for side in ([degrees[east], degrees[~east]] if np.ptp(degrees[:, 0]) > 180 else [degrees])]
    if any(len(ring) < 3 for ring in rings):
        return {"type": "MultiPoint", "coordinates": degrees.tolist()}
    polygons = [[[*ring.tolist(), ring[0].tolist()]] for ring in rings]
    return (
        {"type": "MultiPolygon", "coordinates": polygons}
        if len(rings) > 1
        else {"type": "Polygon", "coordinates": polygons[0]}
    )


def _collection(status: SiteStatus, features: list[str]) -> str:
    site = status.site
    head = {"type": "FeatureCollection", "site": site.name, "simulated": site.simulated, "as_of": plain(status.as_of)}
    return json.dumps(head, ensure_ascii=False)[:-1] + ', "features": [\n' + ",\n".join(features) + "\n]}\n"
