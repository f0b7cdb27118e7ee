"""A monitored slope: its readings on one regular grid."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from slopeplug.errors import SiteError
from slopeplug.site.events import Event, edit_table
from slopeplug.site.faults import Fault
from slopeplug.site.parsing.clock import Moment
from slopeplug.site.readings import Readings

if TYPE_CHECKING:
    from darts import TimeSeries

THREE_AXES = ("north", "east", "up")
ONE_AXIS = ("displacement",)


@dataclass(frozen=True, eq=False, kw_only=True)
class Site:
    """Displacement and weather on one grid. Times are UTC and, as in Darts, carry no zone."""

    name: str
    displacement: pd.DataFrame
    """Millimetres, NaN in gaps. The index has a `freq`; columns are (station, component), station-major."""
    weather: pd.DataFrame
    """Covariates on the same index, NaN in gaps. It has no columns if the site has none."""
    lookback: int
    horizon: int
    coordinates: pd.DataFrame | None = None
    """Local east, north and up in metres as columns x, y, z, a row a station; NaN where unknown."""
    totals: tuple[str, ...] = ()
    """The weather columns that are amounts per step, such as rain."""
    timezone: str = "UTC"
    simulated: bool = False
    split: tuple[float, float] = (0.70, 0.85)
    """Where the training and validation spans end, as fractions of the grid."""
    model_settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    warning_settings: Mapping[str, Any] = field(default_factory=dict)
    events: tuple[Event, ...] = ()
    """The event list, and each change of instrument as an offset, in order of time."""
    raw: pd.DataFrame | None = None
    """`displacement` before resets, events and the reference station were applied; None if it is the same."""
    edits: pd.DataFrame = field(default_factory=edit_table)
    """Every change made to the readings: time, station, kind, detail."""
    later_weather: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Covariates on the rows after the last displacement reading: rain goes on while stations are silent."""
    notes: tuple[str, ...] = ()
    """What was left out or assumed in reading the files."""
    postdated: int = 0
    """In a site loaded as of "now", how many displacement readings were left out for being stamped later."""
    faults: tuple[Fault, ...] = ()
    """What `load_site(strict=False)` set aside."""
    reference: str | None = None
    """The stable station whose movement was taken from the others."""
    dated: bool = False
    """Whether displacement is given by date, so that each row is a date and not an instant."""
    estimated_offsets: tuple[tuple[str, pd.Timestamp, float], ...] = ()
    """Each step whose size was estimated: the station, its first reading after the step, and the size in mm."""

    @cached_property
    def observations(self) -> Readings:
        """The displacement readings at their own times."""
        return Readings.from_grid(self.displacement, self.raw)

    def amounts(self, total: str) -> pd.Series:
        """The amounts of one of `totals`, without gaps, indexed by the time from which each is known."""
        later = [self.later_weather[total]] if len(self.later_weather) else []
        return pd.concat([self.weather[total], *later]).dropna()

    @property
    def row_ends(self) -> pd.DatetimeIndex:
        """The instant at which each grid row closes: its stamp or, for a date, the end of that day."""
        return self.times

    def instant(self, as_of: pd.Timestamp | str, zone: str) -> pd.Timestamp:
        """The instant in UTC that an as-of time stands for. `zone` applies if it names none."""
        return pd.Timestamp(Moment.parse(as_of).first(zone))

    def known_by(self, instant: pd.Timestamp) -> Self:
        """The site as it was known at an instant in UTC."""
        return self if instant >= self.times[-1] else self.head(self.times.searchsorted(instant, side="right"))

    @property
    def times(self) -> pd.DatetimeIndex:
        return self.displacement.index

    @property
    def stations(self) -> list[str]:
        return list(self.displacement.columns.unique("station"))

    @property
    def covariates(self) -> TimeSeries | None:
        """The weather as a Darts series, or None."""
        return _time_series(self.weather, metadata={"totals": self.totals}) if self.weather.shape[1] else None

    def readings(self, station: str) -> pd.DataFrame:
        """One station's displacement in mm, a column a component."""
        if station not in self.displacement:
            raise SiteError(f"{self.name} has no station '{station}'. It has: {', '.join(self.stations)}.")
        return self.displacement[station]

    def logged_steps(self, station: str) -> list[pd.Timestamp]:
        """When an offset was taken out of this station. A fit should not reach across one."""
        return [event.time for event in self.events if event.kind == "offset" and station in event.stations]

    def series(self, station: str) -> TimeSeries:
        """One station as a Darts series in mm, with NaN in gaps."""
        return _time_series(self.readings(station), metadata={"station": station, "unit": "mm"})

    def network(self) -> TimeSeries:
        """All stations as one Darts series. Components read "UTK1/north"; x, y, z are static covariates."""
        columns = self.displacement.columns
        names = [f"{station}/{component}" for station, component in columns]
        places = None
        if self.coordinates is not None:
            places = self.coordinates.reindex(columns.get_level_values("station")).set_axis(names)
        table = self.displacement.set_axis(names, axis="columns")
        return _time_series(table, static_covariates=places, metadata={"unit": "mm"})

    def head(self, rows: int) -> Self:
        """The site as it stood after its first `rows` grid rows."""
        displacement = self.displacement.iloc[:rows]
        last = displacement.index.max()
        return replace(
            self,
            displacement=displacement,
            weather=self.weather.iloc[:rows],
            later_weather=self.later_weather.iloc[:0],
            raw=None if self.raw is None else self.raw.iloc[:rows],
            events=tuple(event for event in self.events if event.time <= last),
            edits=self.edits[self.edits["time"] <= last],
        )

    def select(self, stations: Sequence[str]) -> Self:
        """The site with these stations only, in this order."""
        displacement = pd.concat({name: self.readings(name) for name in stations}, axis=1, names=["station"])
        coordinates = None if self.coordinates is None else self.coordinates.reindex(stations)
        events = (replace(e, stations=tuple(s for s in e.stations if s in stations)) for e in self.events)
        return replace(
            self,
            displacement=displacement,
            coordinates=coordinates,
            raw=None if self.raw is None else self.raw[displacement.columns],
            events=tuple(event for event in events if event.stations),
            edits=self.edits[self.edits["station"].isin(stations)].reset_index(drop=True),
        )


def _time_series(table: pd.DataFrame, **extras: Any) -> TimeSeries:
    from darts import TimeSeries

    return TimeSeries(table.index, table.to_numpy(float), components=list(table.columns), **extras)
