"""The stations as witnesses: what their frame says of each reference, and of the instrument's place and tilt.

Most of a pit is stable, so a reference that moves against most stations is suspect. But the stations may all be moving.
They are therefore believed only where another reference and the instrument bear them out, and otherwise the
references are disputed. Arrays are (round, line, prism), as in `lines`.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from slopeplug.site.correction.frame import BEND, EAST, LEAN, NORTH, TERMS, Frame, design
from slopeplug.site.correction.lines import HEIGHT, LEAST_MOVE_MM, PLAN
from slopeplug.site.correction.locating import locate
from slopeplug.site.correction.series import Drift, between
from slopeplug.site.correction.state import Survey, Testimony

SIDING_SHARE = 0.5
"""One thing sides with another if it lies at most this share as far from it as from the alternative."""
STRICT_SHARE = 0.3
"""That share for a slow drift under a total station, whose near references show less of what the ground does."""
DISPUTE_MULTIPLE = 1.5
"""A dispute starts at this multiple of a limit."""
PATIENT_ROUNDS = 27
"""A noisy reference, such as a far one, is also judged by its median over so many rounds."""
ENOUGH_FOR_TILT = 3
"""So many references that agree with the stations fix a tilt by their heights alone."""


class Votes(NamedTuple):
    """How the references stand to the stations' frame. One that has not lately been read neither strays nor agrees."""

    drift_mm: np.ndarray
    limit_mm: np.ndarray
    excess: np.ndarray
    """(round, reference): the drift as a multiple of its limit, in the worse line."""

    @classmethod
    def of(cls, quick: Drift, patient: Drift, abrupt: np.ndarray) -> Votes:
        """The `quick` drift is held to the `patient` one's tighter limit wherever that one is beyond it."""
        limit_mm = np.where(abs(patient.size) > np.maximum(patient.limit, LEAST_MOVE_MM), patient.limit, quick.limit)
        drift_mm, limit_mm = quick.size_as_of(abrupt), np.maximum(limit_mm, LEAST_MOVE_MM)
        excess = np.where(np.isnan(drift_mm), np.nan, abs(quick.size) / limit_mm).max(axis=1)
        return cls(drift_mm, limit_mm, excess)

    @property
    def strays(self) -> np.ndarray:
        return self.excess > 1

    @property
    def agree(self) -> np.ndarray:
        return self.excess <= 1

    def sides(self, near_mm: np.ndarray, far_mm: np.ndarray, share: np.ndarray | float = SIDING_SHARE) -> np.ndarray:
        """(round, reference): whether a thing sides with what is `near_mm` from it, against what is `far_mm`."""
        near, far = (np.linalg.norm(abs(mm) / self.limit_mm, axis=1) for mm in (near_mm, far_mm))
        return near < share * far


class Tilt(NamedTuple):
    """The frame's tilt about the instrument, in mm per km east + i north, as its heights and its plan show it."""

    rise: Drift
    lean: Drift

    @property
    def changed(self) -> np.ndarray:
        return abs(self.rise.size) > self.rise.limit

    @property
    def leans(self) -> np.ndarray:
        """Whether the stations lean as the change would make them."""
        alike = abs(self.lean.size - self.rise.size) < SIDING_SHARE * abs(self.rise.size)
        return alike & (abs(self.lean.size) > self.lean.limit)

    @property
    def upright(self) -> np.ndarray:
        """Whether they clearly do not."""
        return abs(self.lean.size - self.rise.size) > np.maximum(self.lean.limit, abs(self.lean.size))


def testify(frame: Frame, survey: Survey, surveyed: complex) -> Testimony:
    """What the stations say, from each round and earlier ones. `surveyed` is the instrument's place, or NaN."""
    places_km = np.column_stack([survey.places.real, survey.places.imag, survey.heights])
    against_frame, gain = survey.mm - frame.at(places_km), frame.gain(places_km)
    instrument = locate(frame, against_frame, places_km) if np.isnan(surveyed) else np.full(len(gain), surveyed)
    noise, slow_noise = frame.scatter_mm[..., None] * gain, frame.slow_scatter_mm[..., None] * gain
    drift = Drift.of(against_frame, noise, slow_noise, survey.long_rounds)
    own, tilt = _instrument_drift(frame, instrument, survey), _tilt(frame, instrument, survey)
    # A median trails its series. So where any series has run ahead of its own, all are compared by the newest round.
    abrupt = drift.jumped.any(axis=(1, 2)) | own.jumped.any(axis=1) | tilt.rise.jumped
    votes = Votes.of(drift, Drift.of(against_frame, noise, slow_noise, survey.long_rounds, PATIENT_ROUNDS), abrupt)
    own_mm = own.size_as_of(abrupt)[..., None]

    stands = votes.sides(own_mm, own_mm - votes.drift_mm)
    # Ground that sinks unevenly bends the frame, and so makes stable references stray in height.
    by_sinking = (tilt.changed & ~tilt.leans)[:, None] & (abs(votes.drift_mm) <= votes.limit_mm)[:, PLAN]
    share = np.where(np.isfinite(instrument) & ~abrupt, STRICT_SHARE, SIDING_SHARE)[:, None]
    named = _named(votes, stands & ~by_sinking, share)
    settled = votes.agree.any(axis=1) & (named == votes.strays).all(axis=1)
    tilted = settled & _is_instruments(tilt, votes, survey.places - instrument[:, None])
    least_tilt = LEAST_MOVE_MM / np.maximum(survey.radii, np.finfo(float).eps)
    may_be_tilt = (abs(tilt.rise.size) > DISPUTE_MULTIPLE * np.maximum(tilt.rise.limit, least_tilt)) & ~tilt.upright
    disputed = _contested(votes, stands, named) | _lasting(settled & may_be_tilt & ~tilted, tilted | ~may_be_tilt)
    if len(places_km) == 1:
        disputed |= _carried(votes, own, own_mm) & np.isfinite(instrument)
    return Testimony(instrument, named, tilt.rise.level, tilted, disputed)


def _named(votes: Votes, credible: np.ndarray, share: np.ndarray) -> np.ndarray:
    """The strays against which the other references side with the frame, for as long as they are outnumbered.

    A lone stray needs only one other.
    """
    others_mm = np.where(votes.agree[:, None], abs(votes.drift_mm), 0).max(axis=2, keepdims=True)
    strays, agreeing = votes.strays.sum(axis=1), votes.agree.sum(axis=1)
    outnumbered = votes.strays & ((agreeing > strays) | ((strays == 1) & (agreeing == 1)))[:, None]
    return between(outnumbered & credible & votes.sides(others_mm, votes.drift_mm, share), ~outnumbered)


def _contested(votes: Votes, stands: np.ndarray, named: np.ndarray) -> np.ndarray:
    """The rounds in which one reference strays, and the votes do not settle whether it or the slope has moved.

    Either the instrument `stands` with the stations and there is no other reference, or the reverse.
    """
    strays, agreeing = votes.strays.sum(axis=1), votes.agree.sum(axis=1)
    lone = (strays == 1) & (agreeing == 0) & (votes.strays & stands).any(axis=1)
    split = (strays == 1) & (agreeing == 1) & ~named.any(axis=1)
    over = (strays > 1) | ((agreeing > 0) & ~split)
    return _lasting((lone | split) & (votes.excess > DISPUTE_MULTIPLE).any(axis=1), over)


def _carried(votes: Votes, instrument: Drift, own_mm: np.ndarray) -> np.ndarray:
    """The rounds in which the instrument has moved against the stations and a lone reference.

    The fit takes it to stand still, and it may: the reference may ride on the slope.
    """
    excess = (abs(instrument.size) / np.maximum(instrument.limit, LEAST_MOVE_MM)).max(axis=1)
    rides = votes.sides(votes.drift_mm, votes.drift_mm - own_mm)[:, 0]
    stays = votes.sides(votes.drift_mm - own_mm, votes.drift_mm)[:, 0]
    return _lasting((excess > DISPUTE_MULTIPLE) & rides, (excess < 1) | stays)


def _lasting(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Mark the rounds from the second of two `starts` running, up to the next of `ends`."""
    return between(starts & np.append(False, starts[:-1]), ends & ~starts)


def _instrument_drift(frame: Frame, instrument: np.ndarray, survey: Survey) -> Drift:
    """The instrument's movement against the frame, as (round, line).

    Without one, as with GNSS, it is that of the readings' own datum, taken at the middle of the stations.
    """
    place = np.where(np.isnan(instrument), frame.middle, instrument)
    rows = design(np.column_stack([place.real, place.imag, 0 * place.real]))
    gain = np.sqrt(np.einsum("rls,rlst,rlt->rl", rows, frame.cofactors, rows.conj()).real)
    mm = -(rows * frame.terms).sum(axis=2)
    return Drift.of(mm, frame.scatter_mm * gain, frame.slow_scatter_mm * gain, survey.long_rounds)


def _tilt(frame: Frame, instrument: np.ndarray, survey: Survey) -> Tilt:
    def drift_of(factors: np.ndarray, line: int) -> Drift:
        """That of a sum of the line's terms."""
        gain = np.sqrt(np.einsum("rs,rst,rt->r", factors, frame.cofactors[:, line], factors.conj()).real)
        noises = frame.scatter_mm[:, line] * gain, frame.slow_scatter_mm[:, line] * gain
        return Drift.of((factors * frame.terms[:, line]).sum(axis=1), *noises, survey.long_rounds)

    rise, lean = np.zeros((2, len(instrument), TERMS), complex)
    rise[:, EAST], rise[:, NORTH], rise[:, BEND], lean[:, LEAN] = 1, 1j, 2 * instrument, -1
    by_heights = drift_of(rise, HEIGHT)
    return Tilt(by_heights, drift_of(lean, PLAN).in_step_with(by_heights))


def _is_instruments(tilt: Tilt, votes: Votes, sights_km: np.ndarray) -> np.ndarray:
    """The rounds in which the references bear out that the instrument has tilted, and not the ground.

    A bowl that sinks inside a ring of references looks like a tilt with refraction. So they must show a part of the
    tilt that no refraction explains; or they must show it at all, and the stations lean as it would make them.
    """
    sights_km = np.where(votes.agree, sights_km, 0)
    rise_mm, squares_km2 = (tilt.rise.size.conj()[:, None] * sights_km).real, abs(sights_km) ** 2
    with np.errstate(invalid="ignore"):
        refraction = (rise_mm * squares_km2).sum(axis=1) / (squares_km2**2).sum(axis=1)
    left_mm = np.linalg.norm(np.where(votes.agree, abs(votes.drift_mm[:, HEIGHT]), 0), axis=1)

    def is_shown(mm: np.ndarray) -> np.ndarray:
        return np.linalg.norm(mm, axis=1) > np.maximum(left_mm / SIDING_SHARE, LEAST_MOVE_MM)

    enough, unanimous = votes.agree.sum(axis=1) >= ENOUGH_FOR_TILT, ~votes.strays.any(axis=1)
    credible = (enough & unanimous) | ((enough | unanimous) & ~tilt.upright)
    by_heights = credible & is_shown(rise_mm - refraction[:, None] * squares_km2)
    return tilt.changed & (by_heights | (tilt.leans & is_shown(rise_mm)))
