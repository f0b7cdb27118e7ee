"""Where a site's record starts and ends."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from slopeplug.errors import SiteError
from slopeplug.site import limits
from slopeplug.site.assembly.grid import Grid
from slopeplug.site.assembly.merging import Batch
from slopeplug.site.assembly.tracks import Piece, Track
from slopeplug.site.parsing.clock import Moment
from slopeplug.site.settings import Settings

MOST_LATER_ROWS = 100_000
LONGEST_VOID_ROWS = 50_000
SHORTEST_WRONG_YEAR = np.timedelta64(300, "D")


@dataclass(frozen=True)
class Span:
    """The site file's start and end, and the as-of time."""

    settings: Settings
    until: np.datetime64 | None

    def holds(self, moment: Moment) -> bool:
        time, zone = moment.last(self.settings.timezone), self.settings.timezone
        ends = [self.until, self.settings.end.last(zone) if self.settings.end else None]
        started = not self.settings.start or self.settings.start.first(zone) <= time
        return bool(started) and all(time <= end for end in ends if end is not None)

    def cut(self, pieces: Sequence[Piece], path: Path) -> tuple[Grid, list[Piece]]:
        """The grid, and the readings in the span whose row was complete at the as-of time."""
        start, end = self.settings.start, self.settings.end

        def zone(piece: Piece) -> str:
            return "UTC" if piece.dated else self.settings.timezone

        if start:
            pieces = [_part(piece, piece.times >= start.first(zone(piece))) for piece in pieces]
        if end:
            pieces = [_part(piece, piece.times <= end.last(zone(piece))) for piece in pieces]
        if firsts := [piece.times.min() for piece in pieces if len(piece.times)]:
            grid = Grid.starting(self.settings.step, min(firsts))
            if self.until is not None:
                pieces = [_part(piece, piece.times <= grid.completed(self.until)) for piece in pieces]
            if pieces := [piece for piece in pieces if len(piece.times)]:
                return grid, pieces
        bounds = {"from": start, "until": end, "as of": self.until and f"{pd.Timestamp(self.until)} UTC"}
        within = "".join(f" {word} {time}" for word, time in bounds.items() if time)
        files = ", ".join(source.file for source in self.settings.displacement)
        raise SiteError(f"{path}: there is no displacement reading in {files}{within}. Check any 'keep' filter too.")

    def weather_rows(self, grid: Grid, rows: range, drivers: Sequence[Batch]) -> range:
        """`rows`, carried on to the last covariate reading in the span."""
        last = max((grid.rows(driver.times.max()) for driver in drivers if len(driver.times)), default=rows[-1])
        if self.until is not None:
            last = min(last, grid.rows(grid.completed(self.until)))
        if self.settings.end:
            zone = "UTC" if all(driver.dated for driver in drivers) else self.settings.timezone
            last = min(last, grid.rows(grid.completed(self.settings.end.last(zone))))
        return range(rows.start, int(np.clip(last + 1, rows.stop, rows.stop + MOST_LATER_ROWS)))


def _part(piece: Piece, rows: np.ndarray) -> Piece:
    if rows.all():
        return piece
    return replace(piece, times=piece.times[rows], values=piece.values[rows], lines=piece.lines[rows])


def grid_rows(grid: Grid, tracks: Sequence[Track], pieces: Sequence[Piece]) -> range:
    """The rows from the first reading to the last, unless they are too many or nearly all one void."""
    held = [pd.unique(grid.rows(track.times[np.isfinite(track.mm).any(axis=1)])) for track in tracks]
    rows = np.sort(pd.unique(np.concatenate(held)))
    if not len(rows):
        return range(0)
    count = int(rows[-1] - rows[0] + 1)

    def between(first: int, last: int) -> str:
        return f"from {_reading(grid, pieces, first)} to {_reading(grid, pieces, last)}"

    if len(rows) > 1:
        at = int(np.diff(rows).argmax())
        before, after = int(rows[at]), int(rows[at + 1])
        lasting = grid.stamps(after) - grid.stamps(before)
        if after - before > max(LONGEST_VOID_ROWS, 0.8 * count) and lasting > SHORTEST_WRONG_YEAR:
            raise SiteError(
                f"There is no reading {between(before, after)}: {after - before:,} empty rows, nearly all of "
                "the grid. Correct the year if it is mistyped; otherwise set start, end or a longer step."
            )
    columns = sum(len(track.components) for track in tracks)
    if not limits.grid_fits(count, columns):
        limits.check_grid(count, columns, between(rows[0], rows[-1]))
    return range(rows[0], rows[-1] + 1)


def _reading(grid: Grid, pieces: Sequence[Piece], row: int) -> str:
    piece, at = next((p, found[0]) for p in pieces if len(found := np.flatnonzero(grid.rows(p.times) == row)))
    return f"{pd.Timestamp(piece.times[at])} ({piece.where(at)})"
