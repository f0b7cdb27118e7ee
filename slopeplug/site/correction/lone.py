"""A lone reference among many stations, or with a total station: when plain subtraction is not enough."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from slopeplug.site.assembly.tracks import Track
from slopeplug.site.correction.several import Correction
from slopeplug.site.references import LeftOut, correction_table, spans_of


class LoneCorrection:
    """The reference is subtracted until the instrument's place is known, and fitted with it from then on.

    The stations can dispute the reference in either case.
    """

    def __init__(self, fitted: Correction, subtracted: Iterable[Track]) -> None:
        self.fitted, self.subtracted = fitted, subtracted
        self.closes, self.disputed = fitted.rounds.closes, fitted.testimony.disputed
        self.located = np.isfinite(fitted.testimony.instrument)

    def corrected(self) -> Iterator[Track]:
        """The tracks less the false movement."""
        if self.located.all():
            return self.fitted.corrected()
        subtracted = map(self._marked, self.subtracted)
        if not self.located.any():
            return subtracted
        since = self.closes[self.located.argmax()]
        later = (track.known >= since for track in self.fitted.stations)
        return map(_spliced, subtracted, self.fitted.corrected(), later)

    def _marked(self, track: Track) -> Track:
        """The track with the readings that became known during a dispute `unreferenced`."""
        disputed = np.append(False, self.disputed)[self.closes.searchsorted(track.known, "right")]
        if not disputed.any():
            return track
        grid_mm = np.where(disputed[:, None], np.nan, np.asarray(track.grid_mm))
        return replace(track, unreferenced=np.asarray(track.unreferenced) | disputed, grid_mm=grid_mm)

    def table(self) -> pd.DataFrame:
        """See `Site.correction`. It has the rounds that were fitted."""
        return self.fitted.table()[self.located].reset_index(drop=True) if self.located.any() else correction_table()

    def left_out(self) -> tuple[LeftOut, ...]:
        """See `Site.left_out`."""
        return tuple(spans_of(self.fitted.names[0], "disputed", self.closes, self.disputed))


def _spliced(first: Track, second: Track, later: np.ndarray) -> Track:
    """The `later` readings of the second track, and the others of the first."""
    known = np.maximum.accumulate(np.where(later, second.known, first.known))
    second_grid_mm = second.mm if second.grid_mm is None else second.grid_mm
    return replace(
        first,
        known=known,
        mm=np.where(later[:, None], second.mm, first.mm),
        unreferenced=np.where(later, np.asarray(second.unreferenced), np.asarray(first.unreferenced)),
        grid_mm=np.where(later[:, None], second_grid_mm, np.asarray(first.grid_mm)),
        grid_known=np.where(later, known, np.asarray(first.grid_known)),
    )
