"""Faults in a site's files, which a strict load raises and any other sets aside."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from slopeplug.errors import SiteError

MOST_FAULTS = 10
ALWAYS = np.datetime64("0001-01-01", "us")
"""Stands for the time of a row that cannot be placed in time, so that it counts at every as-of time."""


@dataclass(frozen=True)
class Fault:
    """A cell, row or file that could not be read, and was left out."""

    message: str
    """Names the file, the line and the mend."""
    stations: tuple[str, ...] = ()
    """The stations that lost readings by it, where that is known."""
    hides_stations: bool = False
    """Whether it may have held stations that the site now lacks altogether, as an unreadable table of several may."""
    since: pd.Timestamp | None = None
    """From when its first row is known, in UTC; None if it has no time."""


@dataclass
class LoadLog:
    """The faults and notes of one load.

    What concerns single rows waits in `defer` until the as-of time is settled, and counts only the rows known by then.
    """

    strict: bool = True
    notes: list[str] = field(default_factory=list)
    found: list[Fault] = field(default_factory=list)
    _deferred: list[tuple[np.ndarray, Callable[[np.ndarray], None]]] = field(default_factory=list)

    def fault(
        self,
        cause: str | Exception,
        stations: Iterable[str] = (),
        *,
        hides_stations: bool = False,
        since: np.datetime64 | None = None,
    ) -> None:
        """Record a fault or, in a strict load, raise it."""
        if self.strict:
            raise SiteError(cause) if isinstance(cause, str) else cause
        time = None if since is None or since == ALWAYS else pd.Timestamp(since)
        self.found.append(Fault(str(cause), tuple(stations), hides_stations, time))

    def defer(self, known: np.ndarray, report: Callable[[np.ndarray], None]) -> None:
        """Have `settle` call `report` with a mask of those times in `known` that count, if any does."""
        self._deferred.append((known, report))

    def settle(self, until: np.datetime64 | None) -> None:
        deferred, self._deferred = self._deferred, []
        for known, report in deferred:
            counted = np.ones(len(known), bool) if until is None else known <= until
            if counted.any():
                report(counted)

    def faults(self, stations: Iterable[str]) -> tuple[Fault, ...]:
        """At most `MOST_FAULTS`, oldest first. A name that is not among `stations` counts as a hidden station."""
        exact = set(stations) if self.found else ()
        spelling = {station.casefold(): station for station in exact}
        alike: dict[str, list[Fault]] = {}
        for fault in sorted(self.found, key=lambda fault: (fault.since is not None, fault.since)):
            names = [name if name in exact else spelling.get(name.casefold(), "") for name in fault.stations]
            named = replace(fault, stations=tuple(filter(None, names)))
            alike.setdefault(fault.message, []).append(named if all(names) else replace(named, hides_stations=True))
        faults = [_joined(group, message) for message, group in alike.items()]
        if len(faults) > MOST_FAULTS:
            rest = faults[MOST_FAULTS - 1 :]
            faults[MOST_FAULTS - 1 :] = [_joined(rest, f"{rest[0].message} {len(rest) - 1:,} more faults follow it.")]
        return tuple(faults)


def _joined(faults: Sequence[Fault], message: str) -> Fault:
    stations = dict.fromkeys(station for fault in faults for station in fault.stations)
    return Fault(message, tuple(stations), any(fault.hides_stations for fault in faults), faults[0].since)
