"""The site's own picture, such as an orthophoto, behind the map."""

from __future__ import annotations

import base64
import io
from pathlib import Path
from typing import Any

import numpy as np
import pymap3d

from slopeplug.errors import described
from slopeplug.site.site import Site

LONGEST_SIDE_PX = 2400


def background(site: Site, origin_m: np.ndarray) -> tuple[dict[str, Any] | None, str]:
    """The picture as a data address with its corners on the map; or None, and why if the site names one."""
    if not (image := site.image) or site.coordinates is None:
        return None, ""
    west, south, east, north = image.extent
    corners = np.array([[west, north], [east, north], [west, south], [east, south]])
    if site.geographic is not None:
        first = site.geographic.dropna().iloc[0]
        local = pymap3d.geodetic2enu(corners[:, 1], corners[:, 0], 0, first["latitude"], first["longitude"], 0)
        corners = np.column_stack(local[:2]) + site.coordinates.loc[first.name, ["x", "y"]].to_numpy(float)
    places = site.coordinates[["x", "y"]].to_numpy()
    ordered = west < east and south < north and (site.geographic is None or max(abs(south), abs(north)) <= 90)
    covered = ((places >= corners.min(axis=0)) & (places <= corners.max(axis=0))).all(axis=1)
    if not (ordered and covered.any()):
        unit = "metres, as the stations' coordinates are" if site.geographic is None else "degrees"
        mend = f"Give [west, south, east, north] in {unit}."
        return None, f"The site image is left out: no station lies in its extent. {mend}"
    try:
        address = _address(image.file)
    except Exception as error:  # Pillow has many kinds, and none is worth the report
        return None, f"The site image {image.file.name} could not be read: {described(error)}"
    return {"address": address, "corners": (corners - origin_m).round(2).tolist()}, ""


def _address(file: Path) -> str:
    from PIL import Image

    with Image.open(file) as picture:
        picture.thumbnail((LONGEST_SIDE_PX, LONGEST_SIDE_PX))
        coloured, page = picture.convert("RGBA"), Image.new("RGB", picture.size, "white")
    page.paste(coloured, mask=coloured)
    page.save(packed := io.BytesIO(), "JPEG", quality=75)
    return f"data:image/jpeg;base64,{base64.b64encode(packed.getvalue()).decode()}"
