"""Following the references round by round: the fit of each round, and which references can be trusted in it.

Each reference has a bias, the recent mean of its residuals, which is taken from its readings before the fit. So any
subset of the references gives the same correction, and one can drop out without a jump. A reference has moved when its
bias has drifted from its own long-term mean, or it has misfitted several rounds running.
"""

from __future__ import annotations

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.site.correction.drifts import find_drifter, judge_drifts, restore_datum
from slopeplug.site.correction.jumps import Changes, find_jumper, find_tilt, has_jumped, learn_changes, measure_changes
from slopeplug.site.correction.lines import (
    AGREED,
    DISPUTED,
    FREE,
    HEIGHT,
    HELD,
    PLAN,
    USUAL,
    Fit,
    Geometry,
    count_of,
    find_misfit,
    fit_line,
    lay_out,
    subtract,
)
from slopeplug.site.correction.memory import (
    RECENT_ROUNDS,
    Memory,
    add_tilt,
    forget_unfitted,
    learn_lines,
    learn_reference,
)
from slopeplug.site.correction.state import Followed, Roster, State, Survey, Testimony, new_state

OUTLIER_SIGMAS = 5.0
MOST_MISFITS = 3
FEW = 3
"""So few references cannot always show within one round which of them has jumped."""
LOCATING_RATIO = 3.0
"""The instrument is located once the changes of scale and rotation have this many times the power of their noise."""


def follow(survey: Survey, testimony: Testimony) -> Followed:
    """Fit every round from that round and earlier ones."""
    rounds, _, references = survey.mm.shape
    followed = Followed.empty(rounds, references)
    parts = (kind.empty(references) for kind in (Roster, Geometry, Memory, Changes, Fit, Fit))
    _follow(followed, survey, testimony, new_state(), *parts)  # type: ignore[arg-type]
    return followed


@compiled()
def _follow(
    out: Followed,
    survey: Survey,
    testimony: Testimony,
    state: State,
    roster: Roster,
    geometry: Geometry,
    memory: Memory,
    changes: Changes,
    fit: Fit,
    drifts: Fit,
) -> None:
    """`fit` holds the fit of the round's readings, and `drifts` that of the references' drifts."""
    for now in range(len(survey.mm)):
        mm, long_rounds, named = survey.mm[now], survey.long_rounds[now], testimony.named[now]
        _place_instrument(state, geometry, survey, testimony.instrument[now], now)
        if state.just_located:
            forget_unfitted(memory, drifts, geometry, roster.used, fit.kinds[PLAN] == HELD)
        _follow_tilt(state, memory, geometry, testimony.tilts[now], testimony.tilted[now], long_rounds)
        _call_roll(roster, state, memory, mm)
        _leave_out_named(roster, state, named)
        verdict = DISPUTED
        if count_of(roster.used):
            _fit_round(fit, geometry, memory, mm, roster.used)
            _look_for_jump(state, changes, geometry, fit, roster.used, out.disputed[now - 2])
            verdict = _leave_out_misfits(state, roster, fit, geometry, memory, changes, mm)
        if verdict == AGREED:
            state.agreed_rounds += 1
            _learn_changes(state, changes, geometry, fit, roster)
            _learn_references(roster, memory, fit, long_rounds)
            if np.isnan(testimony.instrument[now]):
                _locate_instrument(state, fit, memory, roster.used)
            learn_lines(memory, fit, roster.used, state.agreed_rounds, long_rounds)
            verdict = find_drifter(drifts, geometry, memory, roster.used)
            judge_drifts(roster, memory, drifts, verdict, named)
            if verdict == AGREED and count_of(roster.moved):
                restore_datum(drifts, geometry, memory, roster, count_of(named) > 0, long_rounds)
        _record(out, now, state, roster, fit, geometry, DISPUTED if testimony.disputed[now] else verdict)


@compiled()
def _place_instrument(state: State, geometry: Geometry, survey: Survey, given: complex, now: int) -> None:
    if not np.isnan(given):
        state.instrument = given
    state.just_located = np.isnan(geometry.instrument[PLAN]) and not np.isnan(state.instrument)
    lay_out(geometry, survey.places, survey.heights, state.instrument, survey.middles[now], survey.radii[now])


@compiled()
def _follow_tilt(
    state: State, memory: Memory, geometry: Geometry, shown: complex, tilted: bool, long_rounds: int
) -> None:
    """Take the change in the tilt that the stations have `shown` as the instrument's, or else as the ground's."""
    change = shown - state.tilt - state.ground_tilt
    if tilted:
        add_tilt(memory, geometry, change)
        _keep_tilt(state, change)
    elif not np.isnan(shown):
        state.ground_rounds += 1
        state.ground_tilt += change / min(state.ground_rounds, long_rounds)


@compiled()
def _keep_tilt(state: State, tilt: complex) -> None:
    if tilt:
        state.tilt += tilt
        state.lift_mm -= (tilt.conjugate() * state.instrument).real


@compiled()
def _call_roll(roster: Roster, state: State, memory: Memory, mm: np.ndarray) -> None:
    """Start a round with the references that were read and have not moved. A new one first has its bias measured."""
    state.jumped, state.sudden, state.new_tilt = False, False, 0j
    for at in range(len(roster.used)):
        roster.read[at] = not np.isnan(mm[PLAN, at])
        has_bias = memory.readings[at] > 0 or state.agreed_rounds == 0
        roster.used[at] = roster.read[at] and has_bias and not roster.moved[at]


@compiled()
def _leave_out_named(roster: Roster, state: State, named: np.ndarray) -> None:
    """Leave out the references that the stations name, which settles a contest.

    If that leaves none, the round has no fit to show them as misfits, so they are counted here.
    """
    for at in range(len(named)):
        if named[at] and roster.used[at]:
            roster.used[at], state.contested = False, False
            if not count_of(roster.used):
                roster.misfits[at] += 1
                roster.moved[at] |= roster.misfits[at] >= MOST_MISFITS


@compiled()
def _fit_round(fit: Fit, geometry: Geometry, memory: Memory, mm: np.ndarray, used: np.ndarray) -> None:
    """Fit both lines to the readings less their biases. An error of scale acts along the sight, so on heights too."""
    subtract(fit.y, mm, memory.biases)
    for line in range(2):
        if line == HEIGHT:
            for at in range(len(used)):
                fit.y[line, at] -= fit.lines[PLAN, 1].real * geometry.heights[at]
        fit_line(fit, line, geometry, used, memory.recent)
    subtract(fit.change, fit.lines, memory.recent)


@compiled()
def _look_for_jump(
    state: State, changes: Changes, geometry: Geometry, fit: Fit, used: np.ndarray, long_disputed: bool
) -> None:
    """Compare the round with the last in which the references agreed, if the instrument has been located.

    The first round of a dispute may have been split by a knock, so the jump is judged afresh unless `long_disputed`.
    """
    if np.isnan(state.instrument):
        return
    measure_changes(changes, geometry, fit.y)
    state.jumped, state.sudden = has_jumped(changes, geometry, used)
    if state.jumped and not state.contested:
        state.new_tilt = find_tilt(changes, geometry, used)
    cannot_judge = count_of(used) == 1 or (state.suspect >= 0 and not used[state.suspect])
    state.contested = state.contested and (cannot_judge or (state.jumped and long_disputed))


@compiled()
def _leave_out_misfits(
    state: State, roster: Roster, fit: Fit, geometry: Geometry, memory: Memory, changes: Changes, mm: np.ndarray
) -> int:
    """Fit the round, leaving out one reference after another until the rest have `AGREED` or are `DISPUTED`.

    A new tilt is kept only if it makes them all agree.
    """
    used = roster.used
    add_tilt(memory, geometry, state.new_tilt)
    while count_of(used):
        _fit_round(fit, geometry, memory, mm, used)
        tested = state.agreed_rounds > RECENT_ROUNDS
        verdict = find_misfit(fit, geometry, used, memory.variances, OUTLIER_SIGMAS) if tested else AGREED
        if state.new_tilt and verdict != AGREED:
            add_tilt(memory, geometry, -state.new_tilt)
            state.new_tilt = 0j
            continue
        verdict = _blame_for_jump(state, roster, changes, geometry, verdict)
        if verdict < 0:
            _keep_tilt(state, state.new_tilt)
            return verdict
        used[verdict] = False
    return DISPUTED


@compiled()
def _blame_for_jump(state: State, roster: Roster, changes: Changes, geometry: Geometry, verdict: int) -> int:
    """The verdict, revised if the references are so few that the fit may have hidden the jump of one."""
    used, count = roster.used, count_of(roster.used)
    awaits_tilt = state.rounds_awaiting_tilt > 0 and not count_of(roster.misfits)
    if state.jumped and verdict < 0 and count <= FEW and not (state.new_tilt or state.contested or awaits_tilt):
        state.suspect, state.contested = find_jumper(changes, geometry, used, roster.misfits)
        verdict = state.suspect if state.suspect >= 0 else verdict
    if state.contested:
        return state.suspect if state.suspect >= 0 and used[state.suspect] and count > 1 else DISPUTED
    return verdict


@compiled()
def _learn_changes(state: State, changes: Changes, geometry: Geometry, fit: Fit, roster: Roster) -> None:
    """Make this the round that later ones are compared with, unless it may hold part of a tilt.

    A tilt in mid-round shows only when a later round that reads enough references is compared with the one before it.
    """
    trusted = len(roster.moved) - count_of(roster.moved)
    may_have_tilted = state.jumped and not state.new_tilt and trusted > FEW
    waits = may_have_tilted and state.rounds_awaiting_tilt < MOST_MISFITS - 1
    state.rounds_awaiting_tilt = state.rounds_awaiting_tilt + 1 if waits else 0
    if not waits and not np.isnan(state.instrument):
        measure_changes(changes, geometry, fit.y)
        learn_changes(changes, geometry, roster.used, fit.lines, not (state.jumped or state.just_located))


@compiled()
def _learn_references(roster: Roster, memory: Memory, fit: Fit, long_rounds: int) -> None:
    """Count the misfits, and learn from each reading that is not a lone one. The last misfit is taken as a step."""
    for at in range(len(roster.read)):
        if roster.read[at]:
            misfitted = memory.readings[at] > 0 and not (roster.used[at] or roster.moved[at])
            roster.misfits[at] = roster.misfits[at] + 1 if misfitted else 0
            roster.moved[at] |= roster.misfits[at] >= MOST_MISFITS
            if not misfitted or roster.moved[at]:
                learn_reference(memory, fit, at, roster.used[at], misfitted, long_rounds)


@compiled()
def _locate_instrument(state: State, fit: Fit, memory: Memory, used: np.ndarray) -> None:
    """Find the place that stays put while scale and rotation change, by least squares over the rounds so far.

    The slope's own noise is taken out of the sums, since it would pull the place towards the references.
    """
    if state.agreed_rounds <= RECENT_ROUNDS or fit.kinds[PLAN] != FREE or count_of(used) < FEW:
        return
    shift, slope = fit.change[PLAN, 0], fit.change[PLAN, 1]
    noise = memory.variances[PLAN, USUAL] / fit.spreads[PLAN]
    state.shift_by_slope += slope.conjugate() * shift + noise * fit.centres[PLAN]
    state.slope_power += abs(slope) ** 2 - noise
    state.noise_power += noise
    if state.slope_power > LOCATING_RATIO * state.noise_power:
        state.instrument = -state.shift_by_slope / state.slope_power


@compiled()
def _record(out: Followed, now: int, state: State, roster: Roster, fit: Fit, geometry: Geometry, verdict: int) -> None:
    for line in range(2):
        out.lines[now, line, 0], out.lines[now, line, 1] = fit.lines[line, 0], fit.lines[line, 1]
        out.kinds[now, line] = fit.kinds[line]
        out.centres[now, line], out.spreads[now, line] = fit.centres[line], fit.spreads[line]
    out.lines[now, HEIGHT, 0] += state.lift_mm
    for at in range(len(roster.moved)):
        out.moved[now, at] = roster.moved[at]
    out.instrument[now], out.tilts[now], out.sudden[now] = geometry.instrument[PLAN], state.tilt, state.sudden
    out.counts[now] = count_of(roster.used)
    out.disputed[now] = verdict == DISPUTED and out.counts[now] > 0
