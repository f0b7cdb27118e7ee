"""Correcting the stations by a fit to the references: that of each round, applied at each station's place."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from slopeplug.site.assembly.tracks import Track
from slopeplug.site.correction.following import follow
from slopeplug.site.correction.frame import Shots, fit_frame
from slopeplug.site.correction.lines import HEIGHT, HELD, PLAN
from slopeplug.site.correction.rounds import Rounds
from slopeplug.site.correction.series import between
from slopeplug.site.correction.standins import Corrected, across_knocks, daily_swing_mm, less_shared_error
from slopeplug.site.correction.state import Followed, Survey, Testimony
from slopeplug.site.correction.steadying import hold_idle_slopes, hold_instrument
from slopeplug.site.correction.witnesses import testify
from slopeplug.site.parsing.clock import DAY
from slopeplug.site.parsing.headings import THREE_AXES
from slopeplug.site.references import FEWEST_WITNESSES, LeftOut, Reason, correction_table, spans_of

ARCSEC_PER_PPM = 0.206265
LONGEST_SIGHT_KM = 10
LONG_TERM = 30 * DAY
FEWEST_LONG_ROUNDS = 100
PROMPT_SHARE = 0.75
"""The stations speak for a round if, when it closes, they have this share of the readings of the round before."""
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
        self.names = [track.station for track in references]
        components = next(track.components for track in references if len(track.times))
        self.axes = [THREE_AXES.index(axis) if axis in THREE_AXES else 2 for axis in components]
        self.rounds = Rounds.of(references, step)
        self.stations, self.matches = stations, [self.rounds.match(track, step) for track in stations]

        known_km = (pd.DataFrame(columns=["x", "y", "z"], dtype=float) if coordinates is None else coordinates) / 1000
        heard = np.isfinite(self.rounds.mm[..., 0])
        centre_km = known_km.reindex(self.names).to_numpy()[heard[:1].any(axis=0)].mean(axis=0)
        self.placed = bool(np.isfinite(centre_km).all()) and {0, 1} <= set(self.axes)
        places_km = (known_km - centre_km) * [1, 1, int(2 in self.axes)] if self.placed else known_km.iloc[:0]
        own_km = places_km.reindex(self.names).to_numpy()
        self.places_km = places_km.reindex([track.station for track in stations]).to_numpy()
        self.read = heard & (np.isfinite(own_km[:, 0]) | (not self.placed))
        instrument = complex(*(np.array(total_station or [np.nan] * 2) / 1000 - centre_km[:2]))
        instrument = instrument if self.placed and abs(instrument) < LONGEST_SIGHT_KM else complex(np.nan)

        x, y, z = np.nan_to_num(own_km).T
        mm = np.where(self.read[..., None], self._by_line(self.rounds.mm), np.nan).transpose(0, 2, 1).copy()
        long_rounds = np.maximum(LONG_TERM // self.rounds.cycles, FEWEST_LONG_ROUNDS)
        self.survey = Survey(mm, x + 1j * y, z.copy(), *self._extents_km(), long_rounds)
        self.testimony = self._testimony(instrument)

    @cached_property
    def fits(self) -> Followed:
        """The fit of each round. A lone reference may never need it."""
        fits = follow(self.survey, self.testimony)
        hold_idle_slopes(fits)
        hold_instrument(fits)
        return fits

    @cached_property
    def _last_fitted(self) -> np.ndarray:
        """By round, the last round so far that used a reference."""
        return np.maximum.accumulate(np.arange(len(self.read)) * (self.fits.counts > 0))

    def _by_line(self, mm: np.ndarray) -> np.ndarray:
        """Readings by component as readings by line: east + i north, and up."""
        three = np.zeros((*mm.shape[:-1], 3))
        three[..., self.axes] = mm
        return np.stack([three[..., 1] + 1j * three[..., 0], three[..., 2]], axis=-1)

    def _extents_km(self) -> tuple[np.ndarray, np.ndarray]:
        """By round, the middle and half the longer side of the box around the stations that had been read by then."""
        if not self.placed:
            return np.zeros(len(self.read), complex), np.full(len(self.read), np.inf)
        places = np.nan_to_num(self.places_km[:, :2])
        firsts = np.array([track.known[0] for track in self.stations], "datetime64[us]")
        edges = np.full((len(self.read) + 1, 4), -np.inf)
        np.maximum.at(edges, self.rounds.closes.searchsorted(firsts), np.hstack([places, -places]))
        east, north, west, south = np.nan_to_num(np.maximum.accumulate(edges[:-1]), neginf=0).T
        return (east - west + 1j * (north - south)) / 2, np.maximum(east + west, north + south) / 2

    def _testimony(self, instrument: complex) -> Testimony:
        """What the stations had said when each round closed.

        If most of them had been read by then, those speak for the round. Otherwise all do, but only in the next.
        """
        placed = np.isfinite(self.places_km[:, 0]) | (not self.placed)
        witnesses = [at for at, track in enumerate(self.stations) if placed[at] and not track.points]
        silence = Testimony.empty(len(self.read), len(self.names), instrument)
        if len(witnesses) < FEWEST_WITNESSES or not (count := len(self.read)):
            return silence
        rounds, matched, known = map(np.concatenate, zip(*(self.matches[at] for at in witnesses), strict=True))
        mm = np.concatenate([self.stations[at].mm for at in witnesses])
        numbers = np.repeat(witnesses, [len(self.stations[at].mm) for at in witnesses])
        whole = matched & np.isfinite(mm).all(axis=1)
        in_time = whole & (known <= self.rounds.closes[rounds])
        expected = np.append(0, np.bincount(rounds[whole], minlength=count)[:-1])
        prompt = np.bincount(rounds[in_time], minlength=count) >= np.maximum(PROMPT_SHARE * expected, FEWEST_WITNESSES)
        prompt[0] = False
        rows = np.flatnonzero(np.where(prompt[rounds], in_time, whole))
        rows = rows[rounds[rows].argsort(kind="stable")]
        shots = Shots(rounds[rows].searchsorted(np.arange(count + 1)), numbers[rows], self._by_line(mm[rows]))
        frame = fit_frame(shots, np.nan_to_num(self.places_km), self.survey.long_rounds)
        said = testify(frame, self.survey, instrument)
        heard = np.arange(count) + prompt
        return Testimony(*(np.concatenate([none[:1], each])[heard] for none, each in zip(silence, said, strict=True)))

    def _errors_mm(self, rounds: np.ndarray, place_km: np.ndarray) -> np.ndarray:
        """The false movement north, east and up of a place in these rounds; none in round -1."""
        lines, tilts, x = self.fits.lines[rounds], self.fits.tilts[rounds], complex(*place_km[:2])
        plan = lines[:, PLAN, 0] + lines[:, PLAN, 1] * x - tilts * place_km[2]
        height = lines[:, HEIGHT, 0] + lines[:, HEIGHT, 1] * np.nan_to_num(
            np.abs(x - self.fits.instrument[rounds]) ** 2
        )
        up = height.real + lines[:, PLAN, 1].real * place_km[2] + (tilts.conjugate() * x).real
        return np.column_stack([plan.imag, plan.real, up]) * (rounds >= 0)[:, None]

    def corrected(self) -> Iterator[Track]:
        """The tracks less the false movement. One without coordinates is taken to lie at the references' centre."""
        each = map(self._corrected, self.stations, np.nan_to_num(self.places_km), self.matches)
        if np.isfinite(self.fits.instrument).any():
            return iter(less_shared_error(list(each), self.rounds, self.fits, self.axes))
        return (station.track for station in each)

    def _corrected(self, track: Track, place_km: np.ndarray, match: tuple[np.ndarray, ...]) -> Corrected:
        rounds, matched, known = match
        # A round that read only references which are left out is no better than silence.
        matched = matched & (self.fits.counts[rounds] > 0)
        rounds = np.where(rounds < 0, rounds, self._last_fitted[rounds])
        sound = matched & ~self.fits.disputed[rounds]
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
            silent = between(silent, read)
            reasons: dict[Reason, np.ndarray] = {
                "moved": moved,
                "silent": silent & ~moved,
                "disputed": lasting & ~moved & ~silent,
            }
            for reason, marked in reasons.items():
                spans += spans_of(name, reason, closes, marked)
        return tuple(sorted(spans, key=lambda span: span.since))
