"""A monitored slope: its readings at their own times, and the regular grid that is derived from them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from slopeplug import figures
from slopeplug.errors import SiteError
from slopeplug.notebook import Viewable, site_view
from slopeplug.site.as_of import NOW, current_time, resolve
from slopeplug.site.columns import StationColumns
from slopeplug.site.cutting import stamp_ends, tables_known_by, without_later_log
from slopeplug.site.darts_series import future_series, network_series, station_series, time_series
from slopeplug.site.events import ALL_POINTS, Event, edit_table
from slopeplug.site.faults import Fault
from slopeplug.site.foresight import Foresight
from slopeplug.site.image import SiteImage
from slopeplug.site.measurements import Measurements, has_value
from slopeplug.site.parsing.clock import Moment
from slopeplug.site.parsing.headings import ONE_AXIS as ONE_AXIS
from slopeplug.site.parsing.headings import THREE_AXES as THREE_AXES
from slopeplug.site.parsing.quantities import mm_per_amount
from slopeplug.site.readings import Readings
from slopeplug.site.references import LeftOut, correction_table
from slopeplug.site.validation import checked_fields
from slopeplug.spelling import labelled, listed

if TYPE_CHECKING:
    from darts import TimeSeries


@dataclass(frozen=True, eq=False, kw_only=True)
class Site(Viewable):
    """Displacement and weather on one grid. Times are UTC and, as in Darts, carry no zone.

    A loaded site also has the readings at their own times: `observations` and `amounts`. One that is given its tables,
    as by `dataclasses.replace`, derives those from the tables. The tables are checked and put in order, and
    `SiteError` names what does not fit. `from_dataframe` takes tables of any layout.
    """

    name: str
    """The name that reports and messages show."""
    displacement: pd.DataFrame
    """Millimetres, NaN in gaps. The index has a `freq`; columns are (station, component), station-major."""
    weather: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Covariates on the same index, NaN in gaps. It has no columns if the site has none."""
    lookback: int
    """How many steps a model sees."""
    horizon: int
    """How many steps a model forecasts."""
    coordinates: pd.DataFrame | None = None
    """Local east, north and up in metres as columns x, y, z, a row a station; NaN where unknown."""
    geographic: pd.DataFrame | None = None
    """`latitude` and `longitude` in degrees on WGS 84, a row a station, if the files give them; NaN where unknown."""
    points: tuple[str, ...] | None = field(default=None, repr=False)
    """The stations that are radar or InSAR points. Loading tells them by their files; None leaves it to their number
    and their times."""
    totals: tuple[str, ...] = ()
    """The weather columns that are amounts per step, such as rain."""
    units: Mapping[str, str] = field(default_factory=dict)
    """The unit of each weather column that states one. The grid keeps the file's unit; `amounts` gives mm."""
    timezone: str = "UTC"
    """The zone in which reports show times, and in which dates end."""
    simulated: bool = False
    """Whether every result is labelled as simulated."""
    split: tuple[float, float] = (0.70, 0.85)
    """Where the training and validation spans end, as fractions of the grid."""
    model_settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The site file's `[models.NAME]` tables, by name."""
    warning_settings: Mapping[str, Any] = field(default_factory=dict)
    """The site file's `[warnings]` table."""
    sectors: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The stations of each named part of the site."""
    image: SiteImage | None = None
    """The picture behind the report's map."""
    events: tuple[Event, ...] = ()
    """The event list, and each change of instrument as an offset, in order of time."""
    raw: pd.DataFrame | None = None
    """`displacement` before resets, events and the reference station were applied; None if it is the same."""
    edits: pd.DataFrame = field(default_factory=edit_table)
    """Every change made to the readings: time, station, kind, detail."""
    later_weather: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Covariates on the rows after the last displacement reading: rain goes on while stations are silent."""
    known_ahead: tuple[str, ...] = ()
    """The weather columns whose coming values count as known, such as a planned reservoir level."""
    plans: Mapping[str, Foresight] = field(default_factory=dict, repr=False)
    """Their files' values, also after the as-of time. Nothing that is measured reads them."""
    covariate_forecasts: Mapping[str, Foresight] = field(default_factory=dict, repr=False)
    """Forecasts of covariates as they were issued, by the covariate's name."""
    notes: tuple[str, ...] = ()
    """What was left out or assumed in reading the files."""
    postdated: int = 0
    """In a site loaded as of "now", how many displacement readings were left out for being stamped later."""
    unwatched_points: int = 0
    """How many radar or InSAR points were left out for their quality, by `at_least`, `at_most` or a format's mask."""
    faults: tuple[Fault, ...] = ()
    """What `load_site(strict=False)` set aside."""
    references: tuple[str, ...] = ()
    """The stable stations by which the others were corrected. They are not among `stations`."""
    correction: pd.DataFrame = field(default_factory=correction_table, repr=False)
    """The false movement that a fit to the references took out, a row a round of readings.

    The columns are `time`; the shift at the references' centre, `north_mm`, `east_mm` and `up_mm`; `rotation_arcsec`,
    clockwise; `scale_ppm`; `height_ppm`, in mm per km of range; `tilt_arcsec`; and how many `references` were used.
    A term that the references could not give is NaN.
    """
    left_out: tuple[LeftOut, ...] = ()
    """Each span in which a reference was left out of the correction, because it moved, was silent or was disputed."""
    dated: bool = False
    """Whether displacement is given by date, so that each row is a date and not an instant."""
    estimated_offsets: tuple[tuple[str, pd.Timestamp, float], ...] = ()
    """Each step whose size was estimated: the station, its first reading after the step, and the size in mm."""
    date_zones: tuple[str, ...] = ()
    """The zones in which the days end, if any displacement or covariate is given by date."""
    now: pd.Timestamp | None = None
    """In a site loaded as of "now", that moment in UTC."""
    measurements: Measurements | None = field(default=None, repr=False)
    """What the tables were derived from. It is set by loading."""
    _derived: tuple[pd.DataFrame | None, ...] | None = field(default=None, repr=False)
    """The displacement, raw, weather and later weather that belong together, and to `measurements`."""
    _view = site_view

    def __post_init__(self) -> None:
        before = self._derived
        if before:
            self._drop_stale(*before)
        changed = (
            not before
            or self.displacement is not before[0]
            or self.raw is not before[1]
            or self.weather is not before[2]
        )
        self._set(**checked_fields(self, tables=changed, replaced=bool(before)))
        self._set(_derived=(self.displacement, self.raw, self.weather, self.later_weather))

    @classmethod
    def from_dataframe(
        cls,
        table: pd.DataFrame | pd.Series,
        *,
        step: str,
        lookback: int,
        horizon: int,
        unit: str | None = None,
        weather: pd.DataFrame | pd.Series | Sequence[pd.DataFrame | pd.Series] | None = None,
        totals: Sequence[str] = (),
        coordinates: pd.DataFrame | None = None,
        name: str = "Site",
        as_of: pd.Timestamp | str | None = None,
        strict: bool = True,
        timezone: str | None = None,
        reference: str | Sequence[str] | None = None,
        known_ahead: Sequence[str] | None = None,
        covariate_forecasts: pd.DataFrame | None = None,
        **keys: Any,
    ) -> Site:
        """A site from pandas tables, read exactly as files with the same rows would be.

        Parameters
        ----------
        table
            Displacement or positions: long, wide, or with two levels of columns. Times are a column or the index.
        step, lookback, horizon
            The grid's step, such as "1h" or "1D"; the steps that a model sees; and the steps that it forecasts.
        unit
            Of displacement, such as "mm". It is needed unless the headings state it.
        weather
            Covariates of any span and step, in one table or a list.
        totals
            The covariates that are amounts per interval, such as rain. Without `weather`, they are in `table`.
        coordinates
            A row a station: x, y, z or easting, northing, elevation in metres, or latitude, longitude, elevation.
        name
            Of the site, and of the station if the table names none.
        as_of, strict
            As in `load_site`.
        timezone, reference, known_ahead
            As in a site file: the zone of times that name none; the stable stations; the covariates that are planned.
        covariate_forecasts
            A table of `issued`, `time` and a column for each covariate.
        **keys
            Other keys of a site file or its displacement source, such as `events` or `columns`; and the covariates'
            `running_totals`, `directions` and `units`.
        """
        from slopeplug.site.dataframes import site_from_frames

        keys |= {"step": step, "lookback": lookback, "horizon": horizon, "unit": unit, "totals": totals, "name": name}
        keys |= {"timezone": timezone, "reference": reference}
        keys |= {"known_ahead": known_ahead, "covariate_forecasts": covariate_forecasts}
        return site_from_frames(table, weather, coordinates, as_of, strict, keys)

    def _drop_stale(self, *tables: pd.DataFrame | None) -> None:
        """Forget whatever belonged to a table that `dataclasses.replace` has replaced."""
        displacement, raw, weather, later_weather = tables
        if self.displacement is not displacement and self.raw is raw:
            self._set(raw=None)
        if self.weather is not weather:
            self._set(plans={})
        if self.weather is not weather and self.later_weather is later_weather:
            self._set(later_weather=pd.DataFrame())
        if measurements := self.measurements:
            if self.displacement is not displacement or self.raw is not raw:
                measurements = replace(measurements, readings=None)
            if self.weather is not weather or self.later_weather is not later_weather:
                measurements = replace(measurements, covariates=None)
            indexes = [getattr(table, "index", pd.Index([])) for table in (self.displacement, displacement)]
            self._set(measurements=measurements if indexes[0].equals(indexes[1]) else None)

    def _set(self, **values: Any) -> None:
        for name, value in values.items():
            object.__setattr__(self, name, value)

    @cached_property
    def observations(self) -> Readings:
        """The displacement readings at their own times."""
        if self.measurements and (readings := self.measurements.readings):
            plain = Readings(**{each.name: getattr(readings, each.name) for each in fields(Readings)})
            return plain.where(has_value(plain.mm))
        return Readings.from_grid(self.displacement, self.raw, stamp_ends(self, self.times) if self.dated else None)

    def covariate(self, name: str) -> pd.Series:
        """A covariate's values in its file's unit, without gaps, indexed by the time from which each is known.

        Parameters
        ----------
        name
            A column of `weather`.
        """
        if self.measurements and (covariates := self.measurements.covariates):
            return pd.Series(covariates[name].values, pd.DatetimeIndex(covariates[name].known, name="time"), name=name)
        values = pd.concat([self.weather[name], *([self.later_weather[name]] if len(self.later_weather) else [])])
        return values.set_axis(stamp_ends(self, values.index)).dropna()

    def amounts(self, total: str) -> pd.Series:
        """A total's amounts per interval, as `covariate` gives them but in mm if their unit is a length.

        Parameters
        ----------
        total
            One of `totals`.
        """
        return self.covariate(total) * (mm_per_amount(self.units.get(total)) or 1.0)

    @cached_property
    def row_ends(self) -> pd.DatetimeIndex:
        """The instant at which each grid row closes: its stamp or, for a date, the end of that day.

        A row that holds a value known later than that, as from a clock that jitters, closes with that value.
        """
        ends = stamp_ends(self, self.times)
        closings = self.measurements.closings(ends.to_numpy()) if self.measurements else ends
        return ends if (closings == ends).all() else pd.DatetimeIndex(closings, name=ends.name)

    def instant(self, as_of: pd.Timestamp | str, zone: str) -> pd.Timestamp:
        """The instant in UTC that an as-of time stands for.

        Parameters
        ----------
        as_of
            A bare date is the end of that day if the site has any values given by date, and otherwise its midnight.
            If displacement is given by date, a midnight on a row's label names that date too.
            "now" is the moment of a load as of "now", and otherwise the present.
        zone
            Applies if `as_of` names none.
        """
        if isinstance(as_of, str) and as_of == NOW:
            return self.now or current_time()
        date_zones = self.date_zones or [self.timezone] * self.dated
        labels = self.times[:1] if self.dated and len(self.times) else None
        return pd.Timestamp(resolve(Moment.parse(as_of), zone, date_zones, labels))

    def known_by(self, instant: pd.Timestamp) -> Self:
        """The site as it was known at an instant. Its last row may be open, with a later stamp.

        Parameters
        ----------
        instant
            In UTC, without a zone.
        """
        tables = tables_known_by(self, instant)
        return without_later_log(self._rederived(**tables) if tables else self, instant)

    def _rederived(self, **changes: Any) -> Self:
        """The site with tables that were cut from its own, and so are in order and belong to `measurements`."""
        tables = tuple(
            changes.get(name, getattr(self, name)) for name in ("displacement", "raw", "weather", "later_weather")
        )
        return replace(self, _derived=tables, **changes)

    @property
    def label(self) -> str:
        """The name, marked if the data are simulated."""
        return labelled(self.name, self.simulated)

    @property
    def times(self) -> pd.DatetimeIndex:
        """The stamps of the grid, in UTC."""
        return self.displacement.index

    @cached_property
    def _columns(self) -> StationColumns:
        return StationColumns(self.displacement.columns)

    @property
    def stations(self) -> list[str]:
        """The names of the stations, in the order of the columns."""
        return list(self._columns.stations)

    @property
    def covariates(self) -> TimeSeries | None:
        """The weather as a Darts series, or None."""
        return time_series(self.weather) if self.weather.shape[1] else None

    @property
    def foreseen(self) -> list[str]:
        """The covariates that are known ahead or forecast: a model's `known_covariates`."""
        return list(dict.fromkeys([*self.known_ahead, *self.covariate_forecasts]))

    @property
    def future_covariates(self) -> TimeSeries | None:
        """The `foreseen` covariates as a Darts series that runs one horizon past the site's rows; or None.

        slopeplug's models get from it, at each origin, the forecast that had been issued by then. Any other model
        reads its values, each of which was issued at least a horizon before its time.
        """
        return future_series(self) if self.foreseen else None

    def readings(self, station: str) -> pd.DataFrame:
        """One station's gridded displacement in mm, a column a component.

        Parameters
        ----------
        station
            Its name, as in `stations`.
        """
        number, bounds = self._numbers([station])[0], self._columns.bounds
        return self.displacement.iloc[:, bounds[number] : bounds[number + 1]].droplevel(0, axis="columns")

    def _numbers(self, stations: Sequence[str]) -> np.ndarray:
        try:
            return np.array([self._columns.numbers[name] for name in stations], np.int64)
        except KeyError as error:
            known = listed(self._columns.stations, most=30)
            raise SiteError(f"{self.name} has no station '{error.args[0]}'. It has: {known}.") from None

    def series(self, station: str) -> TimeSeries:
        """One station as a Darts series in mm, with NaN in gaps.

        Parameters
        ----------
        station
            Its name, as in `stations`.
        """
        return station_series(self, station)

    def network(self) -> TimeSeries:
        """All stations as one Darts series. Components read "UTK1/north"; x, y, z are static covariates."""
        return network_series(self)

    def plot(self, stations: str | Sequence[str] | None = None, *, axes: Any = None) -> Any:
        """Draw displacement against time, as `slopeplug.figures.plot_displacement` does, and return the axes.

        Parameters
        ----------
        stations
            By default all, or the 15 whose readings span the most.
        axes
            Matplotlib axes, one for each component; by default, a new figure.
        """
        return figures.plot_displacement(self, stations, axes=axes)

    def head(self, rows: int) -> Self:
        """The site as it stood after its first grid rows.

        Parameters
        ----------
        rows
            How many rows to keep.
        """
        head = self._rederived(
            measurements=self.measurements and self.measurements.head(rows),
            displacement=self.displacement.iloc[:rows],
            weather=self.weather.iloc[:rows],
            later_weather=self.later_weather.iloc[:0],
            raw=None if self.raw is None else self.raw.iloc[:rows],
        )
        return without_later_log(head)

    def select(self, stations: Sequence[str]) -> Self:
        """The site with some of its stations. The cost follows their number, and not the site's size.

        Parameters
        ----------
        stations
            Their names, in the order wanted.
        """
        chosen = dict.fromkeys(stations)
        if not chosen:
            raise SiteError(f"Select at least one station of {self.name}.")
        numbers = self._numbers(list(chosen))
        at, columns = self._columns.of(numbers)

        def taken(table: pd.DataFrame) -> pd.DataFrame:
            return pd.DataFrame(table.iloc[:, at].to_numpy(), table.index, columns, copy=False)

        lists = {id(event.stations): event.stations for event in self.events}  # events of a whole site share theirs
        kept = {key: tuple(filter(chosen.__contains__, names)) for key, names in lists.items()}
        events = (replace(event, stations=kept[id(event.stations)]) for event in self.events)
        return self._rederived(
            measurements=self.measurements and self.measurements.select(list(chosen), numbers),
            displacement=taken(self.displacement),
            raw=None if self.raw is None else taken(self.raw),
            estimated_offsets=tuple(offset for offset in self.estimated_offsets if offset[0] in chosen),
            coordinates=None if self.coordinates is None else self.coordinates.iloc[numbers],
            geographic=None if self.geographic is None else self.geographic.iloc[numbers],
            events=tuple(event for event in events if event.stations),
            edits=self.edits[self.edits["station"].isin([*chosen, ALL_POINTS])].reset_index(drop=True),
        )
