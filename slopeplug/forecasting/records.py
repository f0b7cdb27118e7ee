"""Readings and covariates as arrays on one time axis, and the windows that are cut from them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from slopeplug.errors import ModelError
from slopeplug.forecasting.columns import Labelled, shared_components, take
from slopeplug.forecasting.failing import FailureCurves
from slopeplug.site.foresight import ahead, recorded
from slopeplug.site.spikes import find_spikes

if TYPE_CHECKING:
    from slopeplug.site import Site


@dataclass(frozen=True, eq=False, kw_only=True)
class Windows(Labelled):
    """What was known at each of a batch of origins. Axes are (window, time, column); the last row is the origin."""

    readings_mm: np.ndarray
    """Raw, with NaN in gaps and before the record starts."""
    held_mm: np.ndarray
    """The last reading at or before each row, even if it is older than the window."""
    weather: np.ndarray
    """The covariates, (window, time, variable)."""
    known: np.ndarray
    """The known variables over the window's rows and then the horizon, as they stood at the origin."""
    origin_times: pd.Index
    """The stamp of each window's last row."""
    step: Any
    """What one row adds to a time."""
    ARRAYS: ClassVar = {"columns": ("readings_mm", "held_mm"), "variables": ("weather",), "known_variables": ("known",)}
    _FIELDS: ClassVar = ("readings_mm", "held_mm", "weather", "known")

    def __len__(self) -> int:
        return len(self.readings_mm)

    def __getitem__(self, chosen: slice | np.ndarray) -> Self:
        return replace(self, **{name: getattr(self, name)[chosen] for name in (*self._FIELDS, "origin_times")})

    @classmethod
    def joined(cls, batches: Sequence[Windows]) -> Windows:
        """Several batches as one.

        Parameters
        ----------
        batches
            Windows of the same length, columns and covariates.
        """
        arrays: Any = {name: np.concatenate([getattr(batch, name) for batch in batches]) for name in cls._FIELDS}
        times = batches[0].origin_times.append([batch.origin_times for batch in batches[1:]])
        return replace(batches[0], **arrays, origin_times=times)

    def tail(self, rows: int) -> Self:
        """The same windows, cut to their last rows.

        Parameters
        ----------
        rows
            How many to keep.
        """
        first = max(0, self.readings_mm.shape[1] - rows)
        return replace(self, **{name: getattr(self, name)[:, first:] for name in self._FIELDS})

    def by_station(self) -> Self:
        """A network's windows as one for each origin and station, in that order."""
        components = shared_components(self.columns)
        stations, length = len(self.columns) // len(components), self.readings_mm.shape[1]
        arrays: Any = {name: getattr(self, name).repeat(stations, 0) for name in ("weather", "known")}
        for name in self.ARRAYS["columns"]:
            apart = getattr(self, name).reshape(len(self), length, stations, -1)
            arrays[name] = apart.swapaxes(1, 2).reshape(-1, length, len(components))
        return replace(self, columns=components, origin_times=self.origin_times.repeat(stations), **arrays)

    @property
    def step_days(self) -> float:
        """The mean length of a step, since months and business days differ. It is 0 on a grid without dates."""
        if not isinstance(self.step, pd.DateOffset):
            return 0.0
        start = pd.Timestamp("2000-01-01") + self.step
        return (start + 60 * self.step - start) / pd.Timedelta(days=60)

    @cached_property
    def anchored_mm(self) -> np.ndarray:
        """The readings. A window that has none starts with the last one before it."""
        anchored = self.readings_mm.copy()
        anchored[:, 0] = np.where(np.isnan(anchored).all(axis=1), self.held_mm[:, 0], anchored[:, 0])
        return anchored

    def cleaned_mm(self) -> np.ndarray:
        """`anchored_mm`, with each window's spikes turned into gaps."""
        return np.where(find_spikes(self.anchored_mm.swapaxes(1, 2)).swapaxes(1, 2), np.nan, self.anchored_mm)


@dataclass(frozen=True, eq=False, kw_only=True)
class Record(Labelled):
    """One station or a network of them, on a regular grid. Axes are (time, column), with NaN in gaps."""

    times: pd.Index
    """The stamp of each row."""
    readings_mm: np.ndarray
    """Raw displacement, (time, column)."""
    weather: np.ndarray
    """The covariates, (time, variable)."""
    known: np.ndarray
    """The known variables, as they turned out."""
    ahead: np.ndarray
    """What was known of them at each row for the rows after it, (time, lead, variable)."""
    weights: np.ndarray | None = None
    """How much each reading counts as a label in training."""
    coordinates_m: np.ndarray | None = None
    """Local east, north and up of each column's station, (3, column)."""
    failures: FailureCurves | None = None
    """The curves that its site's warnings give at the origins to be forecast. None if only the record is known."""
    ARRAYS: ClassVar = {
        "columns": ("readings_mm", "weights", "coordinates_m"),
        "variables": ("weather",),
        "known_variables": ("known", "ahead"),
    }

    @classmethod
    def from_site(
        cls, site: Site, columns: Any = slice(None), *, known: Sequence[str] = (), horizon: int = 0, dry: bool = False
    ) -> Self:
        """Some columns of a site's displacement, as a network.

        Parameters
        ----------
        site
            The site.
        columns
            Their positions in `site.displacement`; by default, all.
        known
            The covariates to give ahead: as forecast where the site has forecasts of them, and otherwise as they turned
            out.
        horizon
            How many rows ahead; by default, the site's horizon.
        dry
            Whether a total of which nothing is known ahead is 0 there, and not NaN.
        """
        if missing := [name for name in known if name not in site.weather and name not in site.foreseen]:
            raise ModelError(f"known_covariates names {', '.join(missing)}, which {site.name} does not have.")
        table = site.displacement.iloc[:, columns]
        places = None if site.coordinates is None else site.coordinates.reindex(table.columns.get_level_values(0))
        horizon = horizon or site.horizon
        past, coming = np.empty((len(table), len(known))), np.empty((len(table), horizon, len(known)))
        for at, name in enumerate(known):
            past[:, at], found = recorded(site, name), ahead(site, name, horizon)
            coming[..., at] = np.nan_to_num(found) if dry and name in site.totals else found
        return cls(
            times=site.times,
            columns=tuple(f"{station}/{component}" for station, component in table.columns),
            readings_mm=np.ascontiguousarray(table, float),  # or `take` would copy it whole for each batch
            variables=tuple(site.weather.columns),
            weather=site.weather.to_numpy(float),
            known_variables=tuple(known),
            coordinates_m=None if places is None else places[["x", "y", "z"]].to_numpy(float).T,
            known=past,
            ahead=coming,
        )

    @property
    def step(self) -> Any:
        """What one row adds to a time."""
        return self.times.freq if isinstance(self.times, pd.DatetimeIndex) else self.times.step

    @cached_property
    def held_mm(self) -> np.ndarray:
        """The last reading at or before each row, (time, column)."""
        return np.ascontiguousarray(pd.DataFrame(self.readings_mm).ffill())

    def rows(self, span: slice) -> Self:
        """A stretch of the record.

        Parameters
        ----------
        span
            Its rows.
        """
        names = ("times", "readings_mm", "weather", "known", "ahead", *(("weights",) * (self.weights is not None)))
        return replace(self, **{name: getattr(self, name)[span] for name in names})

    def by_station(self) -> list[Self]:
        """A record for each station of a network that has readings. Any other record stays whole."""
        if not (components := shared_components(self.columns)):
            return [self]
        tables = {name: table for name in self.ARRAYS["columns"] if (table := getattr(self, name)) is not None}
        read = np.isfinite(self.readings_mm).any(axis=0).reshape(-1, len(components)).any(axis=1)
        spans = (slice(first, first + len(components)) for first in np.flatnonzero(read) * len(components))
        return [replace(self, columns=components, **{name: t[:, span] for name, t in tables.items()}) for span in spans]

    def windows(self, origins: np.ndarray, length: int) -> Windows:
        """A batch of windows.

        Parameters
        ----------
        origins
            The last row of each.
        length
            The rows in each.
        """
        rows = origins[:, None] + np.arange(1 - length, 1)
        fields: Any = {name: take(getattr(self, name), rows) for name in ("readings_mm", "held_mm", "weather")}
        fields |= {names: getattr(self, names) for names in self.ARRAYS}
        known = np.hstack([take(self.known, rows), self.ahead[origins]])
        return Windows(**fields, known=known, origin_times=self.times[origins], step=self.step)

    def labels_mm(self, origins: np.ndarray, horizon: int) -> np.ndarray:
        """The readings that followed each origin, (origin, lead, column).

        Parameters
        ----------
        origins
            Row numbers.
        horizon
            The number of leads.
        """
        return take(self.readings_mm, origins[:, None] + np.arange(1, horizon + 1))
