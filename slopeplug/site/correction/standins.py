"""What stands in for a round's own correction: while all references are silent, and across a knock in mid-round."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from slopeplug.site.assembly.tracks import Track
from slopeplug.site.correction.lines import HEIGHT, PLAN
from slopeplug.site.correction.rounds import Rounds
from slopeplug.site.correction.state import Followed
from slopeplug.site.parsing.clock import DAY
from slopeplug.site.references import FEWEST_WITNESSES

WITNESS_CYCLES = 1.1
SOUND_READINGS = 3
"""A silent reading's move is measured from the median of so many sound ones."""
BOUNDING_SPAN = 7 * DAY
BOUND_QUANTILE, BOUND_MULTIPLE = 0.9, 1.5
LEAST_KNOCK_MM = 15.0
KNOCK_MULTIPLE = 3.0
"""Another round's correction is used if it makes a reading's jump this many times smaller."""
WAIT_CYCLES = 1.5
BEFORE, OWN, NEXT = range(3)


class Corrected(NamedTuple):
    """A station's corrected track, with its place and, by reading, its round and whether the references were silent."""

    track: Track
    place_km: np.ndarray
    rounds: np.ndarray
    silent: np.ndarray


def daily_swing_mm(
    times: np.ndarray, rounds: np.ndarray, errors_mm: np.ndarray, sound: np.ndarray, silent: np.ndarray
) -> np.ndarray:
    """While the references are `silent`, how far the false movement has swung since their last round.

    A total station's errors follow the hour, so it is the swing between the same hours of the last day that they saw.
    """
    swing_mm, seen = np.zeros(errors_mm.shape), np.flatnonzero(sound)
    if not (len(seen) and silent.any()):
        return swing_mm
    days = (times - times[0]) / DAY
    last = np.maximum.accumulate(np.where(sound, np.arange(len(days)), 0))
    rows = np.flatnonzero(silent & (rounds[last] == rounds) & (days[last] >= days[seen[0]] + 1))
    since = days[last[rows]]
    for axis, error_mm in enumerate(errors_mm[seen].T):
        before, after = np.interp([since - 1, since - 1 + (days[rows] - since) % 1], days[seen], error_mm)
        swing_mm[rows, axis] = after - before
    return swing_mm


def less_shared_error(stations: Sequence[Corrected], rounds: Rounds, fits: Followed, axes: list[int]) -> list[Track]:
    """The tracks less the scale, rotation and refraction that most stations show while the references are silent.

    Each term is the median over the last cycle's readings. Ground that moves as a whole could pass for such an error,
    so no more is taken out than the references' own terms have lately differed from one day to the next.
    """
    tracks = [each.track for each in stations]
    shown = [_shown_terms(number, each, fits, axes) for number, each in enumerate(stations) if each.silent.any()]
    if not shown:
        return tracks
    table = pd.DataFrame({name: np.concatenate([each[name] for each in shown]) for name in shown[0]})
    table, terms = table.set_index("known").sort_index(kind="stable"), ["scale", "rotation", "refraction"]
    shared = np.zeros((len(table), 3))
    for last, rows in table.groupby("round").indices.items():
        bound, outage = _bound(rounds, fits, last), table.iloc[rows]
        window = pd.Timedelta(WITNESS_CYCLES * rounds.cycles[last])
        medians = outage[terms].rolling(window, min_periods=FEWEST_WITNESSES).median()
        witnesses = (~outage["station"].duplicated()).cumsum().to_numpy()
        shared[rows] = (
            medians.ffill().fillna(0).to_numpy().clip(-bound, bound) * (witnesses >= FEWEST_WITNESSES)[:, None]
        )
    sight_km = table["sight_km"].to_numpy()
    plan, height_km = (shared[:, 0] + 1j * shared[:, 1]) * sight_km, table["height_km"].to_numpy()
    errors_mm = np.column_stack([plan.imag, plan.real, shared[:, 2] * abs(sight_km) ** 2 + shared[:, 0] * height_km])
    for number, rows in table.groupby("station").indices.items():
        mm = tracks[number].mm.copy()
        mm[table["row"].to_numpy()[rows]] -= errors_mm[rows][:, axes]
        tracks[number] = replace(tracks[number], mm=mm)
    return tracks


def _shown_terms(number: int, station: Corrected, fits: Followed, axes: list[int]) -> dict[str, np.ndarray]:
    """Columns with a row for each silent reading: the terms that would explain its move since the last sound ones."""
    track, place_km, rounds, silent = station
    rows, mm = np.flatnonzero(silent), np.zeros((len(silent), 3))
    mm[:, axes] = track.mm
    sound = np.flatnonzero(~np.asarray(track.unreferenced))
    earlier = sound.searchsorted(rows)[:, None]
    last_sound = np.maximum(earlier - np.arange(SOUND_READINGS), np.minimum(earlier, 1))
    north, east, up = (mm[rows] - np.median(np.vstack([[np.nan] * 3, mm[sound]])[last_sound], axis=1)).T
    sight_km = complex(*place_km[:2]) - fits.instrument[rounds[rows]]
    arm_km = np.where(sight_km == 0, np.nan, sight_km)
    with np.errstate(invalid="ignore"):
        slope = (east + 1j * north) / arm_km
    return {
        "known": track.known[rows],
        "station": np.full(len(rows), number),
        "row": rows,
        "round": rounds[rows],
        "sight_km": sight_km,
        "height_km": np.full(len(rows), place_km[2]),
        "scale": slope.real,
        "rotation": slope.imag,
        "refraction": (up - slope.real * place_km[2]) / abs(arm_km) ** 2,
    }


def _bound(rounds: Rounds, fits: Followed, last: int) -> np.ndarray:
    """How far scale, rotation and refraction may stray from the day before's, by the rounds up to `last`."""
    seen = np.arange(rounds.closes.searchsorted(rounds.closes[last] - BOUNDING_SPAN), last + 1)
    days, slopes = (rounds.closes[seen] - rounds.closes[seen[0]]) / DAY, fits.lines[seen, :, 1]
    terms, later = (slopes[:, PLAN].real, slopes[:, PLAN].imag, slopes[:, HEIGHT].real), days >= 1
    if not later.any():
        return np.zeros(3)
    changes = [abs(term - np.interp(days - 1, days, term))[later] for term in terms]
    return BOUND_MULTIPLE * np.quantile(changes, BOUND_QUANTILE, axis=1)


def across_knocks(track: Track, own: np.ndarray, rounds: Rounds, shaken: np.ndarray, errors_mm: np.ndarray) -> Track:
    """The track with each reading that fell on the other side of a knock corrected by that side's round.

    A reading that jumps in a `shaken` round waits for the next. If that round's correction, or the one's before, takes
    the jump away, it is used and the reading is `unreferenced`. `errors_mm` is (round before, own and next; reading).
    """
    mm, known, unreferenced = track.mm.copy(), track.known.copy(), np.array(track.unreferenced)
    for row in np.flatnonzero(shaken[1:]) + 1:
        options_mm = mm[row] + errors_mm[OWN, row] - errors_mm[:, row]
        jumps_mm = np.linalg.norm(np.nan_to_num(options_mm - mm[row - 1]), axis=1)
        if jumps_mm[OWN] < LEAST_KNOCK_MM:
            continue
        side = BEFORE
        if KNOCK_MULTIPLE * jumps_mm[BEFORE] > jumps_mm[OWN]:
            deadline = rounds.closes[own[row]] + WAIT_CYCLES * rounds.cycles[own[row]]
            closes = rounds.closes[own[row] + 1 : own[row] + 2]
            came = len(closes) > 0 and closes[0] <= deadline
            known[row] = max(known[row], closes[0] if came else deadline)
            side = NEXT if came and KNOCK_MULTIPLE * jumps_mm[NEXT] <= jumps_mm[OWN] else OWN
        mm[row], unreferenced[row] = options_mm[side], unreferenced[row] or side != OWN
    return replace(track, mm=mm, known=np.maximum.accumulate(known), unreferenced=unreferenced)
