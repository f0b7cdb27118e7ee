"""Where a site's record starts and ends."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from slopeplug.errors import SiteError
from slopeplug.site import limits
from slopeplug.site.assembly.grid import Grid
from slopeplug.site.assembly.series import Piece, Points
from slopeplug.site.faults import ALWAYS, LoadLog
from slopeplug.site.measurements import GridReadings, has_value
from slopeplug.site.parsing.clock import DAY, Moment, to_wall
from slopeplug.site.parsing.strays import MOST_MISTYPED, SHORTEST_WRONG_YEAR, tomorrow
from slopeplug.site.settings import Settings

LONGEST_VOID_ROWS = 50_000
VOID_SHARE = 0.8
CLOCK_SLACK = np.timedelta64(5, "m")
NEVER = np.datetime64("9999-01-01", "us")


@dataclass(frozen=True)
class Span:
    """The site file's start and end, and the as-of time once that is settled."""

    settings: Settings
    until: np.datetime64 | None = None

    def bounds(self, zone: str) -> tuple[np.datetime64, np.datetime64]:
        """The first and last instant in UTC. For dates, which no zone shifts, `zone` is UTC."""
        start, end = self.settings.start, self.settings.end
        return start.first(zone) if start else ALWAYS, end.last(zone) if end else NEVER

    def outer_bounds(self) -> tuple[np.datetime64, np.datetime64] | None:
        """Bounds that hold for dates and for times alike; None if there are none."""
        starts, ends = zip(self.bounds("UTC"), self.bounds(self.settings.timezone), strict=True)
        return (min(starts), max(ends)) if self.settings.start or self.settings.end else None

    def holds(self, moment: Moment) -> bool:
        start, end = self.bounds(self.settings.timezone)
        return bool(start <= moment.last(self.settings.timezone) <= min(end, self.until or NEVER))

    def cut(self, pieces: Sequence[Piece]) -> list[Piece]:
        """The readings between the start and the end that were known at the as-of time."""
        dates, instants, kept = self.bounds("UTC"), self.bounds(self.settings.timezone), []
        for piece in pieces:
            if self.settings.start or self.settings.end:
                start, end = (np.where(piece.dated, *pair) for pair in zip(dates, instants, strict=True))
                piece = piece.part((start <= piece.times) & (piece.times <= end))
            kept.append(piece if self.until is None else piece.part(piece.known <= self.until))
        return [piece for piece in kept if len(piece.times)]

    def nothing_read(self, where: object, log: LoadLog) -> SiteError:
        settings = self.settings
        bounds = {
            "from": settings.start,
            "until": settings.end,
            "as of": self.until and f"{pd.Timestamp(self.until)} UTC",
        }
        within = "".join(f" {word} {time}" for word, time in bounds.items() if time)
        files = ", ".join(source.file for source in settings.displacement)
        cause = " ".join(fault.message for fault in log.found[:3]) or "Check any 'keep' filter too."
        return SiteError(f"{where}: there is no displacement reading in {files}{within}. {cause}")

    def last_weather_row(self, grid: Grid, rows: range) -> int | None:
        """Covariates go on after the last of `rows`, but not past the site's end."""
        if not self.settings.end:
            return None
        return max(
            rows[-1], grid.completed(self.settings.end.last("UTC" if grid.date_zone else self.settings.timezone))
        )


def known_now(piece: Piece, now: np.datetime64, zone: str) -> Piece:
    """The piece with today's date known from now, since the file holds it already."""
    today = (
        piece.dated
        & (piece.known > now)
        & ((piece.known <= now + DAY) | (piece.times <= to_wall(np.array([now]), zone)))
    )
    return replace(piece, known=np.where(today, now, piece.known)) if today.any() else piece


def count_later(pieces: Sequence[Piece], now: np.datetime64) -> int:
    """How many readings are stamped after now."""
    later = (piece.part(piece.known > now + CLOCK_SLACK) for piece in pieces)
    return sum(int(np.isfinite(each.values).sum()) if isinstance(each, Points) else len(each.times) for each in later)


def without_void(pieces: list[Piece], span: Span, log: LoadLog) -> list[Piece]:
    """The pieces, less those on one side of a void that would be nearly all of the grid: a mistyped year.

    The newer side stays, unless it lies in the future or is a few stamps at the end of a whole record.
    Where the grid would be too large, a load that is not strict takes a shorter void too.
    """
    step, until = span.settings.step.length, span.until or NEVER
    columns = sum({piece.station.casefold(): piece.values.shape[1] for piece in pieces}.values())
    while pieces:
        first, last = min(p.times.min() for p in pieces), min(until, max(p.times.max() for p in pieces))
        shortest = max(LONGEST_VOID_ROWS * step, SHORTEST_WRONG_YEAR)
        if not (log.strict or limits.grid_fits(int((last - first) // step), columns)):
            shortest = step
        if last - first <= shortest:
            break
        times = np.sort(pd.unique(np.concatenate([piece.times[piece.times <= until] for piece in pieces])))
        gaps = np.diff(times, append=times[-1])
        at = int(gaps.argmax())
        if gaps[at] <= max(shortest, VOID_SHARE * (times[-1] - times[0])):
            break
        before, after, later = times[at], times[at + 1], len(times) - at - 1
        keep_earlier = after > tomorrow() or (span.until is None and later <= min(MOST_MISTYPED, at))
        kept = [(piece.times <= before) == keep_earlier for piece in pieces]
        log.fault(
            f"There is no reading from {_reading(pieces, before)} to {_reading(pieces, after)}: "
            f"{gaps[at] // step:,} empty rows, nearly all of the grid. Correct the year if it is mistyped; "
            "otherwise set start, end or a longer step.",
            [piece.station for piece, rows in zip(pieces, kept, strict=True) if not rows.all()],
        )
        pieces = [piece.part(rows) for piece, rows in zip(pieces, kept, strict=True) if rows.any()]
    return pieces


def check_size(readings: GridReadings, rows: range, pieces: Sequence[Piece]) -> None:
    columns = sum(map(len, readings.components))
    if not limits.grid_fits(len(rows), columns):
        times = readings.times[has_value(readings.mm)]
        limits.check_grid(
            len(rows), columns, f"from {_reading(pieces, times.min())} to {_reading(pieces, times.max())}"
        )


def _reading(pieces: Sequence[Piece], time: np.datetime64) -> str:
    piece, at = next((piece, found[0]) for piece in pieces if len(found := np.flatnonzero(piece.times == time)))
    return f"{pd.Timestamp(time)} ({piece.where(at)})"
