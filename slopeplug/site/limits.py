"""The largest site that is read. Each limit is checked before the memory for it is taken."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from slopeplug.errors import SiteError

MOST_STATIONS = 20_000
MOST_POINTS = 1_000_000
MANY_STATIONS = 5_000
"""Beyond this, one-axis stations that share their times are read as points."""
MOST_BYTES = 4 * 10**9
MOST_WORKBOOK_BYTES = 500 * 10**6
MOST_SHEET_CELLS = 50 * 10**6
MOST_ROWS = 20 * 10**6
MOST_CELLS = 200 * 10**6


def check_files(paths: Iterable[Path]) -> None:
    check_bytes(sum(path.stat().st_size for path in set(paths) if path.is_file()))


def check_bytes(size: int) -> None:
    if size > MOST_BYTES:
        raise SiteError(
            f"The data files hold {size / 1e9:.1f} GB, and the limit is {MOST_BYTES / 1e9:g} GB. "
            "Name fewer files, or split the site."
        )


def check_workbook(path: Path, unpacked_bytes: int) -> None:
    if unpacked_bytes > MOST_WORKBOOK_BYTES:
        raise SiteError(f"{path} unpacks to more than {MOST_WORKBOOK_BYTES // 10**6} MB. Save it as CSV.")


def check_sheet(path: Path, rows: int, columns: int) -> None:
    if rows * columns > MOST_SHEET_CELLS:
        raise SiteError(
            f"{path} has a sheet of {rows:,} rows and {columns:,} columns, and the limit is {MOST_SHEET_CELLS:,} "
            "cells. Delete any stray cell far from the table, or save it as CSV."
        )


def check_stations(count: int, where: object) -> None:
    if count > MOST_STATIONS:
        raise SiteError(
            f"{where}: there are {count:,} stations, and the limit is {MOST_STATIONS:,}. "
            "Check which column names the station, or split the site."
        )


def check_points(points: int, epochs: int, where: object) -> None:
    if points > MOST_POINTS or points * epochs > MOST_CELLS:
        raise SiteError(
            f"{where}: there are {points:,} points{f' of {epochs:,} epochs' * (epochs > 1)}, and the limits are "
            f"{MOST_POINTS:,} points and {MOST_CELLS:,} readings. Give this source an 'area' (--area in init), or "
            "at_least = { temporal_coherence = 0.7 }."
        )


def grid_fits(rows: int, columns: int) -> bool:
    return rows <= MOST_ROWS and rows * columns <= MOST_CELLS


def check_grid(rows: int, columns: int, span: str) -> None:
    if not grid_fits(rows, columns):
        raise SiteError(
            f"The readings run {span}. That grid has {rows:,} rows of {columns:,} columns, and the limits "
            f"are {MOST_ROWS:,} rows and {MOST_CELLS:,} cells. Look for a mistyped year, or set start, end "
            "or a longer step."
        )
