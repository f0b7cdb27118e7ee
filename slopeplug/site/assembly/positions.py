"""Positions: Earth-centred, geodetic or on a plane grid; in float64, on the WGS 84 ellipsoid."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pymap3d

XYZ = ["x", "y", "z"]
EARTH_RADII_M = (6.34e6, 6.40e6)
HIGHEST_GROUND_M = 1e4
NOT_A_PLACE = (
    "latitude {:g}, longitude {:g} is not a place. They must be decimal degrees; check that the columns are not "
    "swapped."
)


@dataclass(frozen=True, eq=False)
class Place:
    """Where a station is, in metres: Earth-centred x, y, z, or east, north, up on the site's own grid."""

    xyz: np.ndarray
    earth_centred: bool

    def moved(self, north_east_up_mm: np.ndarray) -> Place:
        north, east, up = north_east_up_mm / 1000
        if not self.earth_centred:
            return Place(self.xyz + np.array([east, north, up]), False)
        return Place(np.array(pymap3d.enu2ecef(east, north, up, *pymap3d.ecef2geodetic(*self.xyz))), True)


def on_earth(xyz_m: np.ndarray) -> np.ndarray:
    """Whether an Earth-centred position, or each row of them, is near the surface."""
    radius_m = np.linalg.norm(xyz_m, axis=-1)
    return (EARTH_RADII_M[0] < radius_m) & (radius_m < EARTH_RADII_M[1])


def is_place(latitude_longitude: np.ndarray) -> np.ndarray:
    """Whether each row starts with a latitude and a longitude in degrees."""
    return (np.abs(latitude_longitude[:, 0]) <= 90) & (np.abs(latitude_longitude[:, 1]) <= 360)


def looks_earth_centred(xyz_m: np.ndarray) -> np.ndarray:
    """A northing can be an Earth's radius too, but then z is no more than a mountain's height."""
    return on_earth(xyz_m) & (np.abs(xyz_m[..., 2]) > HIGHEST_GROUND_M)


def earth_centred(latitude_longitude_height: np.ndarray) -> np.ndarray:
    """Rows of degrees, degrees and metres as rows of x, y, z in metres."""
    return np.column_stack(pymap3d.geodetic2ecef(*latitude_longitude_height.T))


def east_north_up(xyz_m: np.ndarray, origin_m: np.ndarray) -> np.ndarray:
    """Earth-centred rows as metres from `origin_m`, along its own east, north and up.

    >>> start, moved = earth_centred(np.array([[45.0, 7.0, 100.0], [45.0, 7.0, 100.25]]))
    >>> np.abs(east_north_up(moved[None], start)).round(6)
    array([[0.  , 0.  , 0.25]])
    """
    latitude, longitude, _ = pymap3d.ecef2geodetic(*origin_m)
    return np.column_stack(pymap3d.ecef2enuv(*(xyz_m - origin_m).T, latitude, longitude))


def place_table(
    xyz_m: np.ndarray, earth_centred: bool | np.ndarray, names: Sequence[str] | None = None
) -> pd.DataFrame:
    """Places as a table, with the columns x, y, z and earth_centred, which is 1 or 0."""
    return pd.DataFrame(xyz_m, names, XYZ, float).assign(earth_centred=np.multiply(earth_centred, 1.0))


def local_coordinates(places: pd.DataFrame) -> pd.DataFrame | None:
    """East, north and up in metres. The first place sets the frame; one of the other kind is left out."""
    if places.empty:
        return None
    first = places.iloc[0]
    alike = places.loc[places["earth_centred"] == first["earth_centred"], XYZ]
    if not first["earth_centred"]:
        return alike
    return pd.DataFrame(east_north_up(alike.to_numpy(), first[XYZ].to_numpy()), alike.index, XYZ)


def geographic(places: pd.DataFrame) -> pd.DataFrame | None:
    """Latitude and longitude in degrees, of the places that are Earth-centred; None if none is."""
    if (known := places.loc[places["earth_centred"] == 1, XYZ]).empty:
        return None
    degrees = np.column_stack(pymap3d.ecef2geodetic(*known.to_numpy().T)[:2]).round(10)
    return pd.DataFrame(degrees, known.index, ["latitude", "longitude"])
