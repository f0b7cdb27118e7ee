"""From a site's tables to a `Site`: read, cut at the as-of time, clean, and only then put on the grid."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np
import pandas as pd

from slopeplug.errors import SiteError
from slopeplug.site import limits
from slopeplug.site.as_of import NOW, current_time, latest_stamp, resolve
from slopeplug.site.assembly.cleaning import Cleaner
from slopeplug.site.assembly.codes import without_codes
from slopeplug.site.assembly.covariates import Driver, join_drivers, read_drivers, unread_covariates
from slopeplug.site.assembly.forecasts import Forecast, join_forecasts, plan_of, read_forecasts
from slopeplug.site.assembly.grid import Grid
from slopeplug.site.assembly.joining import join_tracks
from slopeplug.site.assembly.network import Network
from slopeplug.site.assembly.pieces import PieceReader
from slopeplug.site.assembly.point_kinds import points_among
from slopeplug.site.assembly.point_tracks import merge_points, point_tracks
from slopeplug.site.assembly.positions import geographic, local_coordinates, place_table
from slopeplug.site.assembly.series import Mention, Piece, Points
from slopeplug.site.assembly.span import NEVER, Span, check_size, count_later, known_now, without_void
from slopeplug.site.assembly.stations import read_places
from slopeplug.site.assembly.tracks import Track, gather
from slopeplug.site.cutting import without_later_log
from slopeplug.site.events import edit_table
from slopeplug.site.faults import LoadLog
from slopeplug.site.foresight import Foresight
from slopeplug.site.measurements import Covariate, Measurements
from slopeplug.site.parsing.clock import INSTANT, Moment
from slopeplug.site.parsing.files import PLAIN
from slopeplug.site.parsing.headings import folded, tidy
from slopeplug.site.parsing.records import TableRecords
from slopeplug.site.settings import Settings
from slopeplug.site.site import Site
from slopeplug.site.sources import CovariateSource, DisplacementSource, ForecastSource, Source

Use = Callable[[TableRecords, str | None], None]
"""Takes a table, and the station that its path names."""
Lose = Callable[[Exception, str | None], None]
"""Takes the error that a table, or its use, raised; and the station that its path names."""


class Tables(Protocol):
    """Where a site's tables come from: files, or DataFrames."""

    def visit(self, source: Source, use: Use, lose: Lose) -> None:
        """Hand each of the source's tables to `use`, or its error to `lose`."""


@dataclass
class Assembly:
    """The state of one load, from tables to a `Site`. `where` starts each message about the site as a whole."""

    settings: Settings
    tables: Tables
    log: LoadLog
    where: object
    as_of: pd.Timestamp | str | None = None

    def __post_init__(self) -> None:
        self.now = current_time() if isinstance(self.as_of, str) and self.as_of == NOW else None
        given = self.now.tz_localize("UTC") if self.now else self.as_of
        self.moment = None if given is None else Moment.parse(given)
        self.latest = latest_stamp(self.moment, self.settings.timezone) if self.moment else None

    def site(self) -> Site:
        """The as-of time can only be settled once the files show whether the site has values given by date."""
        settings, log = self.settings, self.log
        read = self._displacement()
        earliest = Span(settings, self.moment.first(settings.timezone) if self.moment else None)
        pieces = without_void(Span(settings).cut(read.pieces), earliest, log)
        if not pieces:
            log.settle(earliest.until)
            raise earliest.nothing_read(self.where, log)
        grid = self._grid(pieces)
        drivers, forecasts = self._drivers(grid), self._forecasts(grid)
        zones = {batch.zone for batch in (*pieces, *drivers) if batch.dated.any()}
        date_zones = tuple(sorted(zones and zones | {settings.timezone}))
        span = replace(earliest, until=self._until(grid, date_zones))
        log.settle(span.until)
        if not (pieces := span.cut(pieces)):
            raise span.nothing_read(self.where, log)

        network = Network(
            Cleaner(grid, settings.timezone, log), span, self.where, settings.total_station or read.total_station
        )
        points, others = merge_points(pieces, log)
        network.clean(
            [*gather(others, settings, grid, log), *point_tracks(points, settings, grid)], _unread(read, span.until)
        )
        places = self._places(network.tracks, points)
        coordinates = local_coordinates(places)
        network.take_references(coordinates)
        readings, references = join_tracks(network.tracks), tuple(track.station for track in network.references)
        if not (rows := readings.span()):
            raise SiteError(f"{self.where}: no reading is left once the events and the reference station are applied.")
        check_size(readings, rows, pieces)
        if references and (count := readings.unreferenced.sum()):
            log.notes.append(_unreferenced_note(count, references, disputed=bool(network.left_out)))
        edits, covariates = network.edits(), self._covariates(drivers, grid, span, rows)
        measurements = Measurements(
            grid=grid,
            rows=rows,
            readings=readings,
            covariates=covariates,
            edits=tuple(edits),
            edited=bool(edits or references),
        )
        issued = join_forecasts(forecasts, covariates, grid, log, span.until)
        plans = self._plans(drivers, grid, covariates, issued)
        site = Site(
            **_declared_fields(settings),
            **measurements.tables(),
            measurements=measurements,
            totals=tuple(name for name, covariate in covariates.items() if covariate.aggregate == "sum"),
            units={name: covariate.unit for name, covariate in covariates.items() if covariate.unit},
            known_ahead=tuple(plans),
            plans=plans,
            covariate_forecasts=issued,
            coordinates=None if coordinates is None else coordinates.reindex(readings.columns.unique("station")),
            geographic=geographic(places),
            points=points_among(readings.stations, pieces),
            events=network.events(readings.stations),
            edits=edit_table(edits),
            estimated_offsets=network.estimated_offsets(),
            references=references,
            correction=network.correction,
            left_out=network.left_out,
            dated=bool(grid.date_zone),
            date_zones=date_zones,
            notes=tuple(dict.fromkeys(log.notes)),
            faults=log.faults([*readings.stations, *references]),
            unwatched_points=read.unwatched_points(readings.stations),
            now=self.now,
            postdated=count_later(read.pieces, self.now.to_datetime64()) if self.now else 0,
        )
        return without_later_log(site, pd.Timestamp(NEVER if span.until is None else span.until))

    def _displacement(self) -> PieceReader:
        reader = PieceReader(self.log, {source.file for source in self.settings.covariates})

        def use(source: DisplacementSource, records: TableRecords, station: str | None) -> None:
            records.span = Span(self.settings).outer_bounds()
            reader.read(records, source, station, None if self.now else self.latest)

        for source in self.settings.displacement:
            self.tables.visit(source, partial(use, source), partial(reader.lose, source))
        if self.now:
            now = self.now.to_datetime64()
            reader.pieces = [known_now(piece, now, self.settings.timezone) for piece in reader.pieces]
        reader.pieces = [piece for piece in without_codes(reader.pieces, self.log) if len(piece.times)]
        return reader

    def _grid(self, pieces: Sequence[Piece]) -> Grid:
        first = min(pieces, key=lambda piece: piece.times.min())
        at = first.times.argmin()
        return Grid.starting(self.settings.step, first.times[at], first.known[at], self.settings.timezone)

    def _drivers(self, grid: Grid) -> list[Driver]:
        """The covariates' values. Beside displacement by date, a plain table's daily values at 00:00 are dates too.

        A month's value is known when the month is over, unless it shares a row with displacement given by that month.
        """
        drivers: list[Driver] = []
        dated = bool(grid.date_zone)
        month_ends = not (dated and grid.step.unit == "MS")

        def use(source: CovariateSource, records: TableRecords, _: str | None) -> None:
            plain = records.format == PLAIN
            latest = None if source.known_ahead else self.latest
            records.place_in_time(latest, midnights_are_dates=dated and plain, month_ends=month_ends)
            drivers.extend(list(read_drivers(records, source)))

        for source in self.settings.covariates:
            self.tables.visit(source, partial(use, source), self._lose)
        return without_codes(drivers, self.log)

    def _forecasts(self, grid: Grid) -> list[Forecast]:
        forecasts: list[Forecast] = []

        def use(source: ForecastSource, records: TableRecords, _: str | None) -> None:
            forecasts.extend(list(read_forecasts(records, source, grid, self.settings.timezone)))

        for source in self.settings.covariate_forecasts:
            self.tables.visit(source, partial(use, source), self._lose)
        return forecasts

    def _plans(
        self, drivers: list[Driver], grid: Grid, covariates: Collection[str], issued: Collection[str]
    ) -> dict[str, Foresight]:
        """The covariates that are known ahead, whole: they are kept apart from the values known at the as-of time."""
        plans = join_drivers([driver for driver in drivers if driver.known_ahead], grid, self.log)
        spelling = {folded(name): name for name in covariates}
        plans = {spelling[folded(name)]: plan for name, plan in plans.items()}
        for name in plans.keys() & issued:
            self.log.fault(f"{self.where}: {name} is known_ahead and has forecasts too. Take it out of known_ahead.")
        return {name: plan_of(plan, grid) for name, plan in plans.items() if name not in issued}

    def _lose(self, error: Exception, _: str | None) -> None:
        self.log.fault(error)

    def _until(self, grid: Grid, date_zones: tuple[str, ...]) -> np.datetime64 | None:
        if self.now:
            return self.now.to_datetime64()
        labels = grid.index(range(1)) if grid.date_zone else None
        return resolve(self.moment, self.settings.timezone, date_zones, labels) if self.moment else None

    def _covariates(self, drivers: list[Driver], grid: Grid, span: Span, rows: range) -> dict[str, Covariate]:
        until, last = span.until, span.last_weather_row(grid, rows)
        if until is not None:
            drivers = [driver.part(driver.known <= until + INSTANT) for driver in drivers]
        covariates = join_drivers(drivers, grid, self.log)
        covariates |= unread_covariates(self.settings.covariates, covariates)
        limits.check_grid(len(rows), len(covariates), f"over {len(rows):,} steps in {self.where}")
        for name, each in covariates.items():
            each = each if until is None else each.where(each.known <= until)
            covariates[name] = each if last is None else each.where(each.grid_rows <= last)
        return covariates

    def _places(self, tracks: Sequence[Track], points: Points | None) -> pd.DataFrame:
        """The table of stations first; then the points' own places; then what the readings give, oldest first."""
        tables: list[pd.DataFrame | None] = []

        def use(records: TableRecords, _: str | None) -> None:
            tables.append(read_places(records, [name for track in tracks for name in track.stations]))

        if self.settings.stations:
            self.tables.visit(self.settings.stations, use, self._lose)
            self.log.settle(None)
        own = {
            track.station: track.place
            for track in sorted((t for t in tracks if t.place), key=lambda t: t.times[0])
            if track.place
        }
        xyz_m = np.array([place.xyz for place in own.values()]).reshape(-1, 3)
        tables += [
            points.places if points else None,
            place_table(xyz_m, np.array([p.earth_centred for p in own.values()]), list(own)),
        ]
        places = pd.concat(tables).dropna()
        return places[~places.index.duplicated()]


def _declared_fields(settings: Settings) -> dict[str, Any]:
    """The fields of a `Site` that come straight from its site file."""
    same = ("lookback", "horizon", "timezone", "simulated", "split", "sectors")
    renamed = {"name": tidy(settings.name), "model_settings": settings.models, "warning_settings": settings.warnings}
    return {name: getattr(settings, name) for name in same} | renamed


def _unreferenced_note(count: int, references: Sequence[str], disputed: bool) -> str:
    lone = f"the reference {references[0]} was silent{' or disputed' * disputed}"
    cause = "the references were silent or disagreed" if references[1:] else lone
    return f"{count:,} readings were taken while {cause}."


def _unread(read: PieceReader, until: np.datetime64 | None) -> list[Mention]:
    """The stations that had been named by the as-of time, and had no reading, even outside the start and end."""
    heard = {piece.station.casefold() for piece in read.pieces if until is None or piece.known.min() <= until}
    unread: dict[str, Mention] = {}
    for mention in read.mentions:
        if mention.station.casefold() not in heard and (until is None or mention.since <= until):
            unread.setdefault(mention.station.casefold(), mention)
    return list(unread.values())
