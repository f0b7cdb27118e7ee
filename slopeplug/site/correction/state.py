"""What `follow` is given, what it carries from one round to the next, and what it returns."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from slopeplug.site.correction.lines import AGREED


class Survey(NamedTuple):
    """The references' readings and places. A place is east + i north, in km from the references' centre."""

    mm: np.ndarray
    """(round, line, reference): the movement in plan and in height; NaN where a reference was not read."""
    places: np.ndarray
    heights: np.ndarray
    middles: np.ndarray
    radii: np.ndarray
    """By round, the middle of the stations and their distance from it; infinite if only a shift can be fitted."""
    long_rounds: np.ndarray
    """By round, how many rounds the long-term means remember."""


class Testimony(NamedTuple):
    """What the stations say as witnesses, by round."""

    instrument: np.ndarray
    """The instrument's place; NaN if it is left to the references to locate."""
    named: np.ndarray
    """(round, reference): whether it has moved against the stations, the instrument and the other references."""
    tilts: np.ndarray
    """The tilt of the stations' frame, in mm per km east + i north; NaN if it is not known."""
    tilted: np.ndarray
    """Whether the references bear out that its recent change is the instrument's."""
    disputed: np.ndarray
    """Whether most stations move as an error of the correction would make them, and nothing settles which it is."""

    @classmethod
    def empty(cls, rounds: int, references: int, instrument: complex) -> Testimony:
        tilted, disputed = np.zeros((2, rounds), bool)
        named, tilts = np.zeros((rounds, references), bool), np.full(rounds, np.nan, complex)
        return cls(np.full(rounds, instrument, complex), named, tilts, tilted, disputed)


class Roster(NamedTuple):
    """Which references count, by reference."""

    read: np.ndarray
    used: np.ndarray
    """Whether it is in this round's fit."""
    moved: np.ndarray
    misfits: np.ndarray
    """How many of its readings in a row have been left out of the fit."""

    @classmethod
    def empty(cls, references: int) -> Roster:
        read, used, moved = np.zeros((3, references), bool)
        return cls(read, used, moved, np.zeros(references, np.int64))


STATE = np.dtype(
    [
        ("agreed_rounds", np.int64),
        # The instrument: its place, the sums that locate it, and its tilt as the rise in mm per km east + i north.
        ("instrument", np.complex128),
        ("just_located", bool),
        ("shift_by_slope", np.complex128),
        ("slope_power", float),
        ("noise_power", float),
        ("tilt", np.complex128),
        ("lift_mm", float),  # what the tilts have added to the height at the references' centre
        # The mean of the stations' tilt less the instrument's, and the number of rounds in it.
        ("ground_tilt", np.complex128),
        ("ground_rounds", np.int64),
        # This round against the last in which the references agreed: see `has_jumped` and `find_tilt`.
        ("jumped", bool),
        ("sudden", bool),
        ("new_tilt", np.complex128),
        ("rounds_awaiting_tilt", np.int64),
        # A jump without a clear explanation, and the reference most likely to have made it, or `AGREED` for a knock.
        ("contested", bool),
        ("suspect", np.int64),
    ],
    align=True,
)
State = Any
"""A record of the type `STATE`, whose fields a kernel can change."""


def new_state() -> State:
    state = np.zeros(1, STATE)[0]
    state["instrument"], state["suspect"] = np.nan, AGREED
    return state


class Followed(NamedTuple):
    """The fit of each round, and the verdicts on the references. The first axis is the round."""

    lines: np.ndarray
    """(round, line, intercept and slope)"""
    kinds: np.ndarray
    centres: np.ndarray
    spreads: np.ndarray
    """(round, line), as in `Fit`."""
    instrument: np.ndarray
    """Its place, as east + i north in km; NaN until it is located."""
    tilts: np.ndarray
    """The instrument's, as the rise in mm per km east + i north."""
    counts: np.ndarray
    """How many references were used."""
    moved: np.ndarray
    """(round, reference)"""
    disputed: np.ndarray
    """Whether the references disagree, with no one of them to blame."""
    sudden: np.ndarray
    """Whether the references show a change that no usual error explains."""

    @classmethod
    def empty(cls, rounds: int, references: int) -> Followed:
        return cls(
            lines=np.zeros((rounds, 2, 2), complex),
            kinds=np.zeros((rounds, 2), np.int64),
            centres=np.zeros((rounds, 2), complex),
            spreads=np.zeros((rounds, 2)),
            instrument=np.zeros(rounds, complex),
            tilts=np.zeros(rounds, complex),
            counts=np.zeros(rounds, np.int64),
            moved=np.zeros((rounds, references), bool),
            disputed=np.zeros(rounds, bool),
            sudden=np.zeros(rounds, bool),
        )

    @property
    def shaken(self) -> np.ndarray:
        """The first round of each sudden change, in which the instrument may have been knocked."""
        return self.sudden & ~np.append(False, self.sudden[:-1])
