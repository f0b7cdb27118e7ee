"""Locating a total station from its stations' frame, as the place that stays put while that turns and stretches."""

from __future__ import annotations

import numpy as np

from slopeplug.site.correction.frame import SHIFT, SLOPE, Frame
from slopeplug.site.correction.lines import PLAN
from slopeplug.site.correction.series import mean_so_far

LOCATING_RATIO = 3.0
"""The changes of scale and rotation must have this many times the power of their noise."""
MOST_LEFT_SHARE = 0.35
"""The frame may leave unexplained this share of the power that it predicts at the references."""
MOST_ERROR_KM = 0.1
SWING_ROUNDS = 12
WILD_SCATTERS = 3.0
"""A wild shot of a reference counts as no more than this many times the stations' scatter."""
USUAL_SWING_PPM = 30.0
"""A larger change of scale and rotation, as in a knock, counts only as much as this."""


def locate(frame: Frame, against_frame: np.ndarray, places_km: np.ndarray) -> np.ndarray:
    """By round, the best estimate so far of its place, by least squares; NaN until that is clear.

    Ground can turn and stretch too, so the references must have done so with the frame.
    """
    shift, slope = (_swing(frame.terms[:, PLAN, term]) for term in (SHIFT, SLOPE))
    weight = np.nan_to_num(USUAL_SWING_PPM**2 / np.maximum(abs(slope), USUAL_SWING_PPM) ** 2)

    def total(values: np.ndarray) -> np.ndarray:
        return np.nancumsum(weight * values)

    noise = frame.scatter_mm[:, PLAN] ** 2 * frame.cofactors[:, PLAN, SLOPE, SLOPE].real
    power, product = total(abs(slope) ** 2), total(slope.conj() * shift)
    arms_km = places_km[:, 0] + 1j * places_km[:, 1] - frame.middle[:, None]
    left_mm2 = abs(_swing(against_frame[:, PLAN])) ** 2
    explained_mm2 = np.where(np.isnan(left_mm2), 0, abs(slope[:, None] * arms_km) ** 2)
    left_mm2 = np.minimum(left_mm2, np.maximum(explained_mm2, (WILD_SCATTERS * frame.scatter_mm[:, PLAN, None]) ** 2))
    followed = total(np.nansum(left_mm2, axis=1)) < MOST_LEFT_SHARE * total(explained_mm2.sum(axis=1))
    with np.errstate(divide="ignore", invalid="ignore"):
        # The slope's own noise is taken out of the sums, since it would pull the place towards the stations.
        place = -(product + total(noise * frame.middle)) / (power - total(noise))
        freedom = np.cumsum(weight > 0) - 2
        error_km = np.sqrt(abs(total(abs(shift) ** 2) - abs(product) ** 2 / power) / (freedom * power))
    clear = followed & (freedom > 0) & (power > LOCATING_RATIO * total(noise)) & (error_km < MOST_ERROR_KM)
    best = clear & (error_km == np.minimum.accumulate(np.where(clear, error_km, np.inf)))
    return np.append(np.nan, place)[np.maximum.accumulate(best * np.arange(1, len(best) + 1))]


def _swing(series: np.ndarray) -> np.ndarray:
    """Each value less the mean of the recent ones."""
    return series - mean_so_far(series, np.full(len(series), SWING_ROUNDS))
