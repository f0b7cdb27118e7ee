"""Correcting the stations by several references: the fit of each round, applied at each station's place."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from slopeplug.site.assembly.tracks import Track
from slopeplug.site.correction.following import follow
from slopeplug.site.correction.lines import FREE, HEIGHT, HELD, PLAN
from slopeplug.site.correction.rounds import Rounds
from slopeplug.site.correction.standins import Corrected, across_knocks, daily_swing_mm, less_shared_error
from slopeplug.site.correction.state import Followed, Survey
from slopeplug.site.parsing.clock import DAY
from slopeplug.site.parsing.headings import THREE_AXES
from slopeplug.site.references import LeftOut, Reason, correction_table

ARCSEC_PER_PPM = 0.206265
LONGEST_SIGHT_KM = 10
LONG_TERM = 30 * DAY
FEWEST_LONG_ROUNDS = 100
SWING_ROUNDS = 24
IDLE_RATIO = 3.0
"""Scale and rotation are held while their power is under this multiple of the noise's, and followed from twice it."""
KNOCK_RATIO = 5.0
"""Two rounds running count as much as the median of `SWING_ROUNDS`, if they are this many times larger."""
MOST_NOISE_MM2 = 20.0
MISSED_ROUNDS = 3
USUAL_ABSENCES = 1.5
"""A reference is silent after this many times its longest absence of under a day, such as a night."""


class Correction:
    """The errors that a network's stations share, fitted to its references round by round.

    Parameters
    ----------
    references, stations
        Their tracks, with the same components. At least one reference has readings.
    coordinates
        Local x, y and z in metres, by station. Without those of the references, only a shift is fitted.
    step
        The length of the site's step.
    total_station
        Its x and y, if they are known.
    """

    def __init__(
        self,
        references: Sequence[Track],
        stations: Sequence[Track],
        coordinates: pd.DataFrame | None,
        step: np.timedelta64,
        total_station: tuple[float, float] | None,
    ) -> None:
        self.names, self.step = [track.station for track in references], step
        components = next(track.components for track in references if len(track.times))
        self.axes = [THREE_AXES.index(axis) if axis in THREE_AXES else 2 for axis in components]
        self.rounds = Rounds.of(references, step)
        mm = np.zeros((*self.rounds.mm.shape[:2], 3))
        mm[..., self.axes] = self.rounds.mm

        known_km = (pd.DataFrame(columns=["x", "y", "z"], dtype=float) if coordinates is None else coordinates) / 1000
        own_km = known_km.reindex(self.names).to_numpy()
        centre_km = own_km[np.isfinite(self.rounds.mm[:1, :, 0]).any(axis=0)].mean(axis=0)
        self.placed = bool(np.isfinite(centre_km).all()) and {0, 1} <= set(self.axes)
        self.places_km = (known_km - centre_km) if self.placed else known_km.iloc[:0]
        own_km = self.places_km.reindex(self.names).to_numpy()
        self.read = np.isfinite(self.rounds.mm[..., 0]) & (np.isfinite(own_km[:, 0]) | (not self.placed))
        own_km = np.nan_to_num(own_km)

        movement = np.where(self.read[:, None], np.stack([mm[..., 1] + 1j * mm[..., 0], mm[..., 2]], axis=1), np.nan)
        long_rounds = np.maximum(LONG_TERM // self.rounds.cycles, FEWEST_LONG_ROUNDS)
        places, heights = own_km[:, 0] + 1j * own_km[:, 1], own_km[:, 2] * (2 in self.axes)
        instrument = complex(*(np.array(total_station or [np.nan] * 2) / 1000 - centre_km[:2]))
        instrument = instrument if self.placed and abs(instrument) < LONGEST_SIGHT_KM else complex(np.nan)
        extents = self._extents_km(stations)
        self.fits = follow(
            Survey(
                np.ascontiguousarray(movement),
                places,
                heights,
                extents[:, 0].copy(),
                extents[:, 1].real.copy(),
                long_rounds,
                np.full(len(movement), instrument),
            )
        )
        _hold_idle_slopes(self.fits)

    def _extents_km(self, stations: Sequence[Track]) -> np.ndarray:
        """By round, the middle and half the longer side of the box around the stations that had been read by then."""
        extents = np.full((len(self.read), 2), [0, np.inf], complex)
        if self.placed:
            places = self.places_km.reindex([track.station for track in stations]).fillna(0).to_numpy()[:, :2]
            since = self.rounds.closes.searchsorted(np.array([track.known[0] for track in stations], "datetime64[us]"))
            edges = np.full((len(self.read) + 1, 4), -np.inf)
            np.maximum.at(edges, since, np.hstack([places, -places]))
            east, north, west, south = np.nan_to_num(np.maximum.accumulate(edges[:-1]), neginf=0).T
            extents[:, 0], extents[:, 1] = (
                (east - west + 1j * (north - south)) / 2,
                np.maximum(east + west, north + south) / 2,
            )
        return extents

    def _errors_mm(self, rounds: np.ndarray, place_km: np.ndarray) -> np.ndarray:
        """The false movement north, east and up of a place in these rounds; none in round -1."""
        lines, tilts, x = self.fits.lines[rounds], self.fits.tilts[rounds], complex(*place_km[:2])
        plan = lines[:, PLAN, 0] + lines[:, PLAN, 1] * x - tilts * place_km[2]
        height = lines[:, HEIGHT, 0] + lines[:, HEIGHT, 1] * np.nan_to_num(
            np.abs(x - self.fits.instrument[rounds]) ** 2
        )
        up = height.real + lines[:, PLAN, 1].real * place_km[2] + (tilts.conjugate() * x).real
        return np.column_stack([plan.imag, plan.real, up]) * (rounds >= 0)[:, None]

    def corrected(self, stations: Sequence[Track]) -> Iterator[Track]:
        """The tracks less the false movement. One without coordinates is taken to lie at the references' centre."""
        places_km = self.places_km.reindex([track.station for track in stations]).fillna(0).to_numpy()
        each = map(self._corrected, stations, places_km)
        if np.isfinite(self.fits.instrument).any():
            return iter(less_shared_error(list(each), self.rounds, self.fits, self.axes))
        return (station.track for station in each)

    def _corrected(self, track: Track, place_km: np.ndarray) -> Corrected:
        rounds, matched, known = self.rounds.match(track, self.step)
        sound = matched & (self.fits.counts[rounds] > 0) & ~self.fits.disputed[rounds]
        errors_mm = self._errors_mm(rounds, place_km)[:, self.axes]
        silent = ~matched & (rounds >= 0) & np.isfinite(self.fits.instrument[rounds])
        mm = track.mm - errors_mm - daily_swing_mm(track.times, rounds, errors_mm, sound, silent)
        track = replace(track, known=known, mm=mm, unreferenced=~sound)
        if (shaken := matched & self.fits.shaken[rounds]).any():
            sides = (np.clip(rounds + side, 0, len(self.read) - 1) for side in (-1, 0, 1))
            sides_mm = np.array([self._errors_mm(side, place_km)[:, self.axes] for side in sides])
            track = across_knocks(track, rounds, self.rounds, shaken, sides_mm)
        unreferenced = np.asarray(track.unreferenced)
        grid_mm = np.where(unreferenced[:, None], np.nan, track.mm) if unreferenced.any() else None
        return Corrected(replace(track, grid_mm=grid_mm), place_km, rounds, silent)

    def table(self) -> pd.DataFrame:
        """See `Site.correction`."""
        slopes = np.where(self.fits.kinds == HELD, complex(np.nan, np.nan), self.fits.lines[:, :, 1])
        shift = np.full((len(slopes), 3), np.nan)
        shift[:, self.axes] = self._errors_mm(np.arange(len(slopes)), np.zeros(3))[:, self.axes]
        terms = [-ARCSEC_PER_PPM * slopes[:, PLAN].imag, slopes[:, PLAN].real, slopes[:, HEIGHT].real]
        terms.append(ARCSEC_PER_PPM * np.where(self.fits.tilts == 0, np.nan, abs(self.fits.tilts)))
        fitted = np.where(self.fits.counts[:, None] > 0, np.column_stack([shift, *terms]), np.nan)
        return correction_table(self.rounds.closes, fitted, self.fits.counts)

    def left_out(self) -> tuple[LeftOut, ...]:
        """See `Site.left_out`."""
        closes, spans = self.rounds.closes, []
        lasting = self.fits.disputed & np.append(False, self.fits.disputed[:-1])
        for name, read, moved in zip(self.names, self.read.T, self.fits.moved.T, strict=True):
            absent = closes - np.maximum.accumulate(np.where(read, closes, closes[0]))
            ended = np.append(absent[:1], absent[:-1]) * read
            usual = np.maximum.accumulate(ended * (ended < DAY))
            silent = absent > np.maximum((MISSED_ROUNDS - 0.5) * self.rounds.cycles, USUAL_ABSENCES * usual)
            silent = _until(silent, read)
            reasons: dict[Reason, np.ndarray] = {
                "moved": moved,
                "silent": silent & ~moved,
                "disputed": lasting & ~moved & ~silent,
            }
            for reason, marked in reasons.items():
                times = pd.DatetimeIndex(closes[np.diff(marked, prepend=False)])
                spans += [
                    LeftOut(name, reason, since, until)
                    for since, until in zip(times[::2], [*times[1::2], None], strict=False)
                ]
        return tuple(sorted(spans, key=lambda span: span.since))


def _hold_idle_slopes(fits: Followed) -> None:
    """Hold scale and rotation at their long-term mean while they vary no more than their noise, as with GNSS.

    A located instrument shows that they do vary. Otherwise the noise is judged from their second differences.
    """
    rounds = np.flatnonzero((fits.kinds[:, PLAN] == FREE) & np.isnan(fits.instrument))
    slopes, spreads = fits.lines[rounds, PLAN, 1], fits.spreads[rounds]
    parts = pd.DataFrame({"scale": slopes.real, "rotation": slopes.imag})
    swing = parts - parts.ewm(span=2 * FEWEST_LONG_ROUNDS).mean()
    power = (swing**2).sum(axis=1) * spreads
    power = np.fmax(power.rolling(SWING_ROUNDS).median(), power.rolling(2).min() / KNOCK_RATIO)
    bends = (parts.diff().diff() ** 2).sum(axis=1, skipna=False) * spreads / 6
    noise = bends.rolling(FEWEST_LONG_ROUNDS, SWING_ROUNDS).median().clip(upper=MOST_NOISE_MM2)
    idle = (2 - power / (IDLE_RATIO * noise)).clip(0, 1).fillna(0).to_numpy()
    excess = idle * (swing["scale"] + 1j * swing["rotation"]).to_numpy()
    fits.lines[rounds, PLAN, 0] += excess * fits.centres[rounds]
    fits.lines[rounds, PLAN, 1] -= excess


def _until(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Mark the rounds from each of `starts` up to the next of `ends`."""
    rounds = np.arange(1, len(starts) + 1)
    return np.maximum.accumulate(rounds * starts) > np.maximum.accumulate(rounds * ends)
