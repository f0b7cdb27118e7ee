"""The map of the shift report: what templates/map.js draws on a canvas, which holds 100,000 points without WebGL."""

from __future__ import annotations

import base64
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from slopeplug.report.maps.outlines import outline
from slopeplug.report.maps.site_image import background
from slopeplug.report.panels import LEVEL_COLOURS
from slopeplug.signal.noise import MEDIAN_ABSOLUTE_NORMAL
from slopeplug.warning.batches import take
from slopeplug.warning.levels.timeline import LEVELS
from slopeplug.warning.motion.recent import recent_start
from slopeplug.warning.readings.health import HEALTH, OK
from slopeplug.warning.readings.record import DAY
from slopeplug.warning.status.site import SiteStatus
from slopeplug.warning.status.station import is_any
from slopeplug.warning.triggers.settings import ALARMS
from slopeplug.warning.wording import amount, duration

LEVEL_SHAPES = {
    "not set": "dot",
    "green": "dot",
    "unknown": "cross",
    "yellow": "up",
    "orange": "diamond",
    "red": "square",
}
FALLING, RISING, STILL = ("#e7a3cd", "#c2409a", "#6d0b50"), ("#8ec4e6", "#2b83c2", "#0a3870"), "#c3c9d0"
ROUND_NUMBERS = np.array([digit * 10.0**power for power in range(-4, 8) for digit in (1, 2, 5)])
PALE_GREEN, CROWD = "#8fcca6", 25
"""In a crowd green is pale, so that the few others stand out."""
MOST_OUTLINES = 200
SLOW_MM_PER_DAY = 0.5
"""A site that is slower than this throughout is shown in mm/year."""
SHORTEST_ARROW = 1 / 50
"""As a share of the longest."""


class SiteMap(NamedTuple):
    """The map's data and caption."""

    content: dict[str, Any]
    """For map.js, as JSON."""
    caption: str


def site_map(status: SiteStatus) -> SiteMap | None:
    """The stations from above, by velocity and by level; None if none has coordinates."""
    site, table = status.site, status.table
    if site.coordinates is None:
        return None
    places = site.coordinates[["x", "y"]].dropna()
    rows = places.index.get_indexer(table["station"])
    table, places_m = table[rows >= 0], places.to_numpy()[rows[rows >= 0]]
    if table.empty:
        return None
    origin_m, number = places_m.min(axis=0), table["number"].to_numpy()
    places_m, span = places_m - origin_m, duration((site.times[-1] - recent_start(site)) / DAY)
    mean, latest = take(status.recent.mean_velocity, number), table["velocity"].to_numpy()
    views = [_velocity_view(f"Velocity over {span}", mean), _velocity_view("Latest speed", latest)]
    by_level = bool(status.settings.rules) and (status.level in ALARMS or not table["point"].any())
    views.insert(0 if by_level else len(views), _level_view(table))
    ranks = pd.Index([group.name for group in status.groups], object).get_indexer(table["group"])
    drawn = pd.Series(np.arange(len(table)))[(ranks >= 0) & (ranks < MOST_OUTLINES)]
    content = {
        "names": table["station"].tolist(),
        "x": _packed(places_m[:, 0], "<f4"),
        "y": _packed(places_m[:, 1], "<f4"),
        "velocity": _packed(mean, "<f4"),
        "level": _packed(table["level"], "u1"),
        "health": _packed(table["health"], "u1"),
        "rank": _packed(ranks + 1, "<u4"),
        "levels": LEVELS,
        "healths": HEALTH,
        "span": span,
        "views": views,
        "ringed": np.flatnonzero(table["onset"].notna() & ~table["point"]).tolist(),
        "faulty": np.flatnonzero(~is_any(table, "health", OK) & ~table["point"]).tolist(),
        "outlines": [
            {
                "rank": int(rank) + 1,
                "corners": outline(places_m[own]).round(2).tolist(),
                "onset": status.groups[rank].accelerating,
            }
            for rank, own in drawn.groupby(ranks[drawn])
        ],
    }
    caption = "North is up."
    if (mean < 0).any():
        caption += " Velocity has the sign of the readings."
    content["arrows"], longest_mm = _arrows(status, number)
    if longest_mm:
        caption += f" Arrows show horizontal movement in the last {span}; the longest is {amount(longest_mm)} mm."
    if content["outlines"]:
        caption += " Groups are outlined and numbered, worst first."
    content["image"], problem = background(site, origin_m)
    return SiteMap(content, f"{caption} {problem}".strip())


def _level_view(table: pd.DataFrame) -> dict[str, Any]:
    keys = [
        {"label": level, "colour": LEVEL_COLOURS[level], "shape": LEVEL_SHAPES[level], "grade": max(at - 1, 0) * 0.75}
        for at, level in enumerate(LEVELS)
    ]
    keys[0]["colour"], keys[1]["colour"] = STILL, PALE_GREEN if len(table) > CROWD else LEVEL_COLOURS["green"]
    return {"title": "Level", "unit": "", "keys": keys, "key": _packed(table["level"], "u1")}


def _velocity_view(title: str, mm_per_day: np.ndarray) -> dict[str, Any]:
    """Classes of velocity. A faster one is darker and larger, and a triangle points its way."""
    edges, unit, scale = _class_edges(np.abs(mm_per_day[np.isfinite(mm_per_day)]))
    signed = bool((mm_per_day < 0).any())
    keys = [
        {"label": "not known", "colour": "#66717e", "shape": "cross", "grade": 0},
        {"label": f"{'within ±' if signed else 'under '}{edges[0]:g}", "colour": STILL, "shape": "dot", "grade": 0},
    ]
    for grade, low in enumerate(edges):
        for sign, colours, shape in (
            ("+" * signed, RISING, "up" if signed else "dot"),
            ("\N{MINUS SIGN}", FALLING, "down"),
        ):
            label = f"{sign}{low:g} to {sign}{edges[grade + 1]:g}" if grade < 2 else f"beyond {sign}{low:g}"
            keys.append({"label": label, "colour": colours[grade], "shape": shape, "grade": grade + 1})
    grades = np.searchsorted(edges, np.abs(mm_per_day) * scale, side="right")
    key = np.where(np.isnan(mm_per_day), 0, np.where(grades, 2 * grades + (mm_per_day < 0), 1))
    legend_order = [7, 5, 3, 1, 2, 4, 6, 0]  # from the fastest negative class to the fastest positive, then "not known"
    return {"title": title, "unit": unit, "keys": keys, "key": _packed(key, "u1"), "order": legend_order}


def _class_edges(speeds_mm_per_day: np.ndarray) -> tuple[np.ndarray, str, float]:
    """Three round speeds that part the classes, their unit, and how many of that make 1 mm/day.

    The first is near three times the site's scatter, but between a sixteenth and a quarter of its top speed.
    """
    usual, top = np.quantile(speeds_mm_per_day, [0.5, 0.999]) if len(speeds_mm_per_day) else (0.0, 0.0)
    unit, scale = ("mm/day", 1.0) if top >= SLOW_MM_PER_DAY else ("mm/year", 365.25)
    least = np.clip(3 * usual / MEDIAN_ABSOLUTE_NORMAL, top / 16, top / 4)
    return ROUND_NUMBERS[np.searchsorted(ROUND_NUMBERS[:-3], 0.75 * least * scale) + np.arange(3)], unit, scale


def _arrows(status: SiteStatus, numbers: np.ndarray) -> tuple[list[list[float]], float]:
    """Each arrow's station, east and north as shares of the longest, which comes first; and that one in mm."""
    components = status.timeline.readings.components
    kinds, axes = pd.factorize(np.fromiter(components, object, len(components)))
    moved_mm = np.full((len(components) + 1, 2), np.nan)
    for kind, own in enumerate(axes):
        if {"east", "north"} <= set(own):  # one axis has no bearing
            rows = np.flatnonzero(kinds == kind)
            moved_mm[rows] = status.recent.moved_mm[rows][:, [own.index("east"), own.index("north")]]
    lengths = np.nan_to_num(np.linalg.norm(moved_mm[numbers], axis=1))
    shown = np.argsort(-lengths, kind="stable")[: (lengths > SHORTEST_ARROW * lengths.max()).sum()]
    return np.column_stack([shown, moved_mm[numbers[shown]] / lengths.max()]).round(3).tolist(), float(lengths.max())


def _packed(values: np.ndarray | pd.Series, kind: str) -> str:
    return base64.b64encode(np.asarray(values).astype(kind).tobytes()).decode()
