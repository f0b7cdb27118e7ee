"""What a site's references did: the correction that they gave, and those that were left out of it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from slopeplug.spelling import listed

FEWEST_WITNESSES = 8
"""So many stations can show an error that they share."""
Reason = Literal["moved", "silent", "disputed"]
WHAT_HAPPENED = {"moved": "has moved against the others", "silent": "is silent"}
SHIFT = ("north_mm", "east_mm", "up_mm")
FITTED = (*SHIFT, "rotation_arcsec", "scale_ppm", "height_ppm", "tilt_arcsec")


@dataclass(frozen=True)
class LeftOut:
    """A span in which a reference was not trusted. Times are UTC, without a zone."""

    station: str
    """The name of the reference."""
    reason: Reason
    """It moved against the others; it was silent; or it is disputed: they disagree, and none can be singled out."""
    since: pd.Timestamp
    """When it was left out."""
    until: pd.Timestamp | None = None
    """When it was taken back; None if it is still out."""


def correction_table(
    times: np.ndarray | None = None, fitted: np.ndarray | None = None, references: np.ndarray | None = None
) -> pd.DataFrame:
    """The table of `Site.correction`, from each round's time, `FITTED` values and count of references."""
    table = pd.DataFrame(fitted, columns=list(FITTED), dtype=float)
    table.insert(0, "time", np.asarray([] if times is None else times, "datetime64[us]"))
    return table.assign(references=np.asarray([] if references is None else references, np.int64))


def spans_of(station: str, reason: Reason, times: np.ndarray, marked: np.ndarray) -> list[LeftOut]:
    """A span for each run of `marked` rounds, from the rounds' times."""
    edges = pd.DatetimeIndex(times[np.diff(marked, prepend=False)])
    return [LeftOut(station, reason, *span) for span in zip(edges[::2], [*edges[1::2], None], strict=False)]


def left_out_by(spans: Iterable[LeftOut], instant: pd.Timestamp) -> tuple[LeftOut, ...]:
    """The spans as they were known at an instant in UTC."""
    return tuple(
        replace(span, until=None) if span.until and span.until > instant else span
        for span in spans
        if span.since <= instant
    )


def lack_of_reference(references: Sequence[str], spans: Sequence[LeftOut]) -> str:
    """Why a reading is `unreferenced`, given the site's `left_out`."""
    if len(references) > 1:
        return "The references are silent or disagree"
    return f"The reference {references[0]} is silent{' or disputed' if spans else ''}"


def reference_notes(spans: Iterable[LeftOut], spell: Callable[[pd.Timestamp], str]) -> list[str]:
    """A sentence on each reference that is still out. `spell` writes a time."""
    still_out = [span for span in spans if span.until is None]
    notes = [
        f"The reference {span.station} {WHAT_HAPPENED[span.reason]}, and has been left out since {spell(span.since)}."
        for span in still_out
        if span.reason != "disputed"
    ]
    disputed = [span for span in still_out if span.reason == "disputed"]
    if len(disputed) == 1:
        notes.append(
            f"The reference {disputed[0].station} has disagreed with most stations since {spell(disputed[0].since)}. "
            "Whether it, the instrument or the whole slope has moved cannot be told, so the corrected readings are in "
            "doubt. Survey it; then log an offset, or name a stable station in 'reference'."
        )
    elif disputed:
        notes.append(
            f"The references {listed(span.station for span in disputed)} have disagreed since "
            f"{spell(disputed[0].since)}, with each other or with most stations. What has moved cannot be told, so the "
            "corrected readings are in doubt. Survey them; then log an offset, or take the one that moves out of "
            "'reference'."
        )
    return notes
