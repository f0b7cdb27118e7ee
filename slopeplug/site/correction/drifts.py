"""Slow movement of a reference: its drift, which is how far its bias lies from its own long-term mean."""

from __future__ import annotations

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.site.correction.lines import (
    AGREED,
    LEAST_MOVE_MM,
    USUAL,
    Fit,
    Geometry,
    find_misfit,
    fit_line,
    subtract,
)
from slopeplug.site.correction.memory import Memory
from slopeplug.site.correction.state import Roster

DRIFT_SIGMAS = 3.0
RETURN_SHARE = 1 / 3
"""A reference is taken back when its drift is under this share of the limit."""
RESTORING_SHARE = 1 / 6
"""The time in which the datum is restored by a factor e, as a share of that which long-term means remember."""


@compiled()
def find_drifter(drifts: Fit, geometry: Geometry, memory: Memory, used: np.ndarray) -> int:
    """Fit the lines to the references' drifts, and test them as `find_misfit` does."""
    subtract(drifts.y, memory.biases, memory.baselines)
    for line in range(2):
        fit_line(drifts, line, geometry, used, memory.no_lines)
        for term in range(2):
            drifts.change[line, term] = (
                memory.recent[line, term] - memory.settled[line, term] + drifts.lines[line, term]
            )
    return find_misfit(drifts, geometry, used, memory.variances, DRIFT_SIGMAS)


@compiled()
def judge_drifts(roster: Roster, memory: Memory, drifts: Fit, drifter: int, named: np.ndarray) -> None:
    """Leave out the reference that has drifted; or, if the others agree, take back any that has come to rest."""
    if drifter >= 0:
        roster.moved[drifter] = True
    for at in range(len(roster.used)):
        if drifter >= 0 and roster.used[at]:
            for line in range(2):  # the biases catch up, so that the next fit makes no jump
                memory.biases[line, at] += memory.lags[line, at]
                memory.lags[line, at] = 0
        elif drifter == AGREED and roster.moved[at] and not named[at] and _is_at_rest(memory, drifts, at):
            roster.moved[at] = False
            for line in range(2):
                memory.origins[line, at] = memory.biases[line, at]


@compiled()
def _is_at_rest(memory: Memory, drifts: Fit, at: int) -> bool:
    for line in range(2):
        noise_mm = np.sqrt(max(memory.variances[line, at], memory.variances[line, USUAL]))
        if not abs(drifts.residuals[line, at]) < RETURN_SHARE * max(DRIFT_SIGMAS * noise_mm, LEAST_MOVE_MM):
            return False
    return True


@compiled()
def restore_datum(
    fit: Fit, geometry: Geometry, memory: Memory, roster: Roster, instrument_stood: bool, long_rounds: int
) -> None:
    """Take back a little of what a moving reference put into the correction before it was named.

    The others' biases took up the opposite, so it is the lines through their changes since their origins. If they are
    too few for that and the `instrument_stood` still, its seeming shift is taken back too.
    """
    subtract(fit.y, memory.biases, memory.origins)
    subtract(fit.change, memory.settled, memory.recent)
    used = roster.used
    for line in range(2):
        fit_line(fit, line, geometry, used, fit.change if instrument_stood else memory.no_lines)
        intercept, slope = fit.lines[line, 0], fit.lines[line, 1]
        share = 1 / (RESTORING_SHARE * long_rounds)
        memory.recent[line, 0] += share * intercept
        memory.recent[line, 1] += share * slope
        for at in range(len(used)):
            memory.biases[line, at] -= share * (intercept + slope * geometry.x[line, at])
