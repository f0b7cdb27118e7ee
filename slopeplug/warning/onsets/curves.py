"""Curves of accelerating movement, fitted to positions against their age.

All are members of Voight's family, v = v0 (1 + age / (n T))^-n, in which velocity grows by a factor e in the time T
and becomes infinite after n T. Fukuzono's law has n = 1. As n grows, the curve becomes an exponential, which
never fails.
"""

from __future__ import annotations

import numpy as np

from slopeplug.signal.compiling import compiled
from slopeplug.signal.noise import off_chord

PARAMETERS = 3
ITERATIONS = 8
FINAL_STEP, SETTLED_STEP = 1e-3, 0.05
"""Steps in ln T: a fit stops at the first, and does not count unless it has come down to the second."""
SHORTEST_SPANS, LONGEST_SPANS = 1e-3, 1e2
"""The bounds on T, as multiples of the span that is fitted."""
RULED_OUT = 4.0
"""The evidence against the later curve, as the square of a number of standard errors, from which it is left out."""
LATER_MARGIN = 4 / 3
"""Allows for the error of the later curve's date, where that curve fits best."""
LARGEST_RELATIVE_ERROR = 0.25
"""A fit counts when 1/v is falling at four standard errors."""
FURTHEST_REACH = 5.0
"""No failure is placed further ahead than this many times the span that was fitted."""
SECOND_ORDER_BLUR = 1.7
"""In the series for the mean of a logarithm over a bin: 1.8 for a continuous bin, and less for a few readings."""
FUKUZONO, LATER, EXPONENTIAL = range(3)
"""The curves with n = 1, n = 2 and no finite n."""


@compiled()
def fit_fukuzono(
    age_days: np.ndarray, mm: np.ndarray, blur: float, noise_mm: float
) -> tuple[float, float, float, float]:
    """Fit d = c - gain ln(left + age) to positions, newest first.

    `blur` is half the variance of the times that each position averages. Returns the days left, or NaN if they are
    not well fixed; their relative error; the gain in mm; and the sum of squared misfits.

    >>> age = np.arange(10.0)
    >>> [round(value, 1) for value in fit_fukuzono(age, -50 * np.log(7 + age), 0.0, 0.1)[::2]]
    [7.0, 50.0]
    """
    span_days, sag_mm = age_days[-1], 0.0
    for at in range(1, len(mm) - 1):
        sag_mm -= off_chord(age_days, mm, 0, at, len(mm) - 1) / (len(mm) - 2)
    if sag_mm < noise_mm / 2:  # too straight to be worth a fit
        return np.nan, np.nan, np.nan, np.nan
    left, gain_mm, misfit, sensitivity, step = _fit(FUKUZONO, age_days, mm, blur, span_days / 2)
    error = max(np.sqrt(misfit / (len(mm) - PARAMETERS)), noise_mm) / np.sqrt(sensitivity) / gain_mm
    sound = 0 < error < LARGEST_RELATIVE_ERROR and abs(step) < SETTLED_STEP and left < FURTHEST_REACH * span_days
    return left if sound else np.nan, error, gain_mm, misfit


@compiled()
def compare_curves(
    age_days: np.ndarray, mm: np.ndarray, blur: float, noise_mm: float, left: float, misfit: float
) -> tuple[float, float]:
    """Weigh Fukuzono's curve, whose `left` and `misfit` are given, against the others.

    Returns the evidence of failure, and the most days left that the later curve allows; or 0 if the readings rule that
    curve out. The evidence is how much better a failing curve fits than an exponential, as twice the log of the
    likelihood ratio.
    """
    time_days, _, later_misfit, _, _ = _fit(LATER, age_days, mm, blur, left)
    endless = _fit(EXPONENTIAL, age_days, mm, blur, left + age_days[-1] / 4)[2]
    failing = np.fmin(misfit, later_misfit)
    variance = max(min(failing, endless) / (len(mm) - PARAMETERS), noise_mm**2)
    later_days = 0.0
    if later_misfit < misfit + RULED_OUT * variance:
        margin = LATER_MARGIN if later_misfit < misfit else 1.0
        later_days = min(margin * 2 * time_days, FURTHEST_REACH * age_days[-1])
    return (endless - failing) / variance, later_days


@compiled()
def _fit(
    kind: int, age_days: np.ndarray, mm: np.ndarray, blur: float, time_days: float
) -> tuple[float, float, float, float, float]:
    """Gauss-Newton on ln T. Returns T, the gain, the misfit, the sensitivity to ln T and the last step."""
    count, span_days = len(mm), age_days[-1]
    gain = misfit = sensitivity = step = np.nan
    for _ in range(ITERATIONS):
        f = g = y = ff = fg = gg = fy = gy = yy = 0.0
        for at in range(count):
            curve, change = _curve(kind, age_days[at], time_days, blur)
            moved = mm[at] - mm[0]
            f, g, y = f + curve, g + change, y + moved
            ff, fg, gg = ff + curve * curve, fg + curve * change, gg + change * change
            fy, gy, yy = fy + curve * moved, gy + change * moved, yy + moved * moved
        ff, fg, gg = ff - f * f / count, fg - f * g / count, gg - g * g / count
        fy, gy, yy = fy - f * y / count, gy - g * y / count, yy - y * y / count
        gain, sensitivity = fy / ff, gg - fg * fg / ff
        gradient = gy - fg * gain
        step = gradient / sensitivity / gain
        misfit = max(yy - gain * fy, 0.0)
        wanted = time_days * np.exp(min(max(step, -1.0), 1.0))
        time_days = min(max(wanted, SHORTEST_SPANS * span_days), LONGEST_SPANS * span_days)
        if not abs(step) > FINAL_STEP or time_days != wanted:
            break
    return time_days, gain, misfit, sensitivity, step


@compiled(inline="always")
def _curve(kind: int, age: float, time: float, blur: float) -> tuple[float, float]:
    """A curve's position at an age, and its change with ln T, up to a constant and a multiple of the position."""
    if kind == FUKUZONO:
        bend = blur / (time + age) ** 2
        return bend + SECOND_ORDER_BLUR * bend**2 - np.log1p(age / time), age / (time + age)
    if kind == LATER:
        share = 1 / (1 + age / (2 * time))
        return share + blur * share**3 / (2 * time**2), share * (1 - share)
    share = np.exp(-age / time)
    return share, share * age / time
