"""Slow movement of a reference: its drift, which is how far its bias lies from its own long-term mean."""

from __future__ import annotations

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.site.correction.lines import AGREED, LEAST_MOVE_MM, USUAL, Fit, Geometry, find_misfit, fit_line, subtract
from slopeplug.site.correction.memory import Memory
from slopeplug.site.correction.state import Roster

DRIFT_SIGMAS = 3.0
RETURN_SHARE = 1 / 3
"""A reference is taken back when its drift is under this share of the limit."""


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
def judge_drifts(roster: Roster, memory: Memory, drifts: Fit, drifter: int) -> None:
    """Leave out the reference that has drifted; or, if the others agree, take back any that has come to rest."""
    if drifter >= 0:
        roster.moved[drifter] = True
    for at in range(len(roster.used)):
        if drifter >= 0 and roster.used[at]:
            for line in range(2):  # the biases catch up, so that the next fit makes no jump
                memory.biases[line, at] += memory.lags[line, at]
                memory.lags[line, at] = 0
        elif drifter == AGREED and _is_at_rest(memory, drifts, at):
            roster.moved[at] = False


@compiled()
def _is_at_rest(memory: Memory, drifts: Fit, at: int) -> bool:
    for line in range(2):
        noise_mm = np.sqrt(max(memory.variances[line, at], memory.variances[line, USUAL]))
        if not abs(drifts.residuals[line, at]) < RETURN_SHARE * max(DRIFT_SIGMAS * noise_mm, LEAST_MOVE_MM):
            return False
    return True
