"""Taking the reference station's movement from the others, reading by reading."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from slopeplug.site.assembly.grid import Grid
from slopeplug.site.assembly.tracks import Track
from slopeplug.site.measurements import has_value

LONGEST_ROUND = np.timedelta64(4, "h")


def referenced(track: Track, reference: Track, grid: Grid) -> Track:
    """The track less the reference's reading of the same round.

    That is the reference's last reading, if it is in the same row or recent. Otherwise it is the next, if that comes
    within the round and the row; the station's reading is then known from that later time. A reading waits for it only
    while the reference is reporting, and has not always been read at the same instant as the station.
    Failing both, the reading is unreferenced and the reference's last value stands in.
    """
    reference = reference.part(has_value(reference.mm))
    if not len(reference.times):
        return replace(track, unreferenced=np.ones(len(track.times), bool), grid_mm=np.full_like(track.mm, np.nan))
    round_length = min(grid.step.length // 2, LONGEST_ROUND)
    count = np.minimum(
        reference.times.searchsorted(track.times, "right"), reference.known.searchsorted(track.known, "right")
    )
    last, following = np.maximum(count - 1, 0), np.minimum(count, len(reference.times) - 1)
    age = track.times - reference.times[last]
    recent = (count > 0) & ((reference.rows[last] == track.rows) | (age < grid.step.length - round_length))

    in_row = ~recent & (count < len(reference.times)) & (reference.rows[following] == track.rows)
    deadline = np.minimum(track.known + round_length, grid.ends(track.rows) + grid.jitter)
    in_round = in_row & (reference.known[following] <= deadline)
    in_step = np.logical_and.accumulate(~in_round & ~(recent & (age > 0 * age))) & np.logical_or.accumulate(recent)
    expected = np.append(True, ((recent | in_round) & ~in_step)[:-1]) & ~recent & (track.known == track.times)
    awaited = expected & in_round
    known = np.where(awaited, reference.known[following], np.where(expected, deadline, track.known))

    used = np.where(awaited, following, last)
    own_mm = np.where((recent | awaited)[:, None], reference.mm[used], np.nan)
    held_mm = pd.DataFrame(reference.mm).ffill().fillna(0).to_numpy()[used] * ((count > 0) | awaited)[:, None]
    return replace(
        track,
        known=np.maximum.accumulate(known),
        mm=track.mm - held_mm,
        unreferenced=(np.isnan(own_mm) & np.isfinite(track.mm)).any(axis=1),
        grid_mm=track.mm - np.where(in_row[:, None], reference.mm[following], own_mm),
        grid_known=np.where(in_row, reference.known[following], track.known),
    )
