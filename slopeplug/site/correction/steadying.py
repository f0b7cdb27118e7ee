"""Taking noise out of the fitted lines, by holding what does not really vary."""

from __future__ import annotations

import numpy as np
import pandas as pd

from slopeplug.site.correction.lines import FREE, PLAN
from slopeplug.site.correction.series import recent_median
from slopeplug.site.correction.state import Followed

SWING_ROUNDS, NOISE_ROUNDS = 24, 100
IDLE_RATIO = 3.0
"""A term is held while its power is under this multiple of the noise's, and followed from twice it."""
KNOCK_RATIO = 5.0
"""Two rounds running count as much as the median of `SWING_ROUNDS`, if they are this many times larger."""
MOST_NOISE_MM2 = 20.0
SECOND_DIFFERENCE_GAIN = 6
"""The variance of the second differences of white noise, as a multiple of its own."""
STANDING_ROUNDS = 12
STEP_RATIO = 12.0
"""A shift of the instrument with this many times the noise's power begins to be followed at once."""


def hold_idle_slopes(fits: Followed) -> None:
    """Hold scale and rotation at their long-term mean while they vary no more than their noise, as with GNSS.

    A located instrument shows that they do vary.
    """
    rounds = np.flatnonzero((fits.kinds[:, PLAN] == FREE) & np.isnan(fits.instrument))
    slopes, spreads = fits.lines[rounds, PLAN, 1], fits.spreads[rounds, PLAN]
    means = pd.DataFrame({"scale": slopes.real, "rotation": slopes.imag}).ewm(span=2 * NOISE_ROUNDS).mean()
    swing = slopes - (means["scale"] + 1j * means["rotation"]).to_numpy()
    power = pd.Series(abs(swing) ** 2 * spreads)
    power = np.fmax(power.rolling(SWING_ROUNDS).median(), power.rolling(2).min() / KNOCK_RATIO)
    excess = swing * _held_share(power / (IDLE_RATIO * _noise(slopes, spreads, SWING_ROUNDS)))
    fits.lines[rounds, PLAN, 0] += excess * fits.centres[rounds, PLAN]
    fits.lines[rounds, PLAN, 1] -= excess


def hold_instrument(fits: Followed) -> None:
    """Fit the slopes again with the instrument where it has lately stood, unless it is clearly moving.

    It then serves as one more fixed point. That matters most where the references are few or lie on one side.
    """
    for line, instrument in enumerate((fits.instrument, 0 * fits.instrument)):
        rounds = np.flatnonzero((fits.kinds[:, line] == FREE) & np.isfinite(instrument) & (fits.counts > 0))
        if not len(rounds):
            continue
        place, counts, spreads = instrument[rounds], fits.counts[rounds], fits.spreads[rounds, line]
        shifts, arms = (
            fits.lines[rounds, line, 0] + fits.lines[rounds, line, 1] * place,
            fits.centres[rounds, line] - place,
        )
        swing = shifts - recent_median(shifts, STANDING_ROUNDS)
        weights = 1 / (1 / counts + abs(arms) ** 2 / spreads)
        power = pd.Series(abs(swing) ** 2 * weights)
        ratio = np.fmax(power.rolling(SWING_ROUNDS, 1).median() / IDLE_RATIO, power / STEP_RATIO)
        excess = swing * _held_share(ratio / _noise(shifts, weights, STANDING_ROUNDS // 2)) * ~fits.sudden[rounds]
        turn = excess * counts * arms.conj() / (spreads + counts * abs(arms) ** 2)
        fits.lines[rounds, line, 0] -= excess + turn * place
        fits.lines[rounds, line, 1] += turn


def _noise(series: np.ndarray, weights: np.ndarray, fewest_rounds: int) -> pd.Series:
    """The median power of a series' noise in mm², judged from its second differences."""
    bends = np.append([np.nan] * 2, abs(np.diff(series, 2)) ** 2)[: len(series)] * weights / SECOND_DIFFERENCE_GAIN
    return pd.Series(bends).rolling(NOISE_ROUNDS, fewest_rounds).median().clip(upper=MOST_NOISE_MM2)


def _held_share(ratio: pd.Series) -> np.ndarray:
    """All up to a ratio of one, and none from two on, or while it is unknown."""
    return (2 - ratio).clip(0, 1).fillna(0).to_numpy()
