"""The features of a case, which is one column at one origin. They are free of its datum, unit and direction."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from slopeplug.forecasting import Windows
from slopeplug.signal import median
from slopeplug_auto.filters import LEAST_ERROR, Tracking, bank, track
from slopeplug_auto.kalman import LASTING, RECENT, kernel
from slopeplug_auto.seasons import calendar_terms, seasonal_terms

MEDIAN_SPANS = np.array([3, 7, 15, 40])
SLOPE_SPANS = np.array([1, 2, 3, 5, 8, 14, 28, 56, 112, 240])
WEATHER_SPANS = np.array([1, 3, 10, 30, 120])
WHOLE_FORECASTS = len(bank(1)) + len(MEDIAN_SPANS)
"""The first terms are each a forecast less the base. After them come such terms and cyclic departures in turn."""
LARGEST_TERM = 4.0
SMOOTHERS = (3, 9)
"""Two slow filters of the bank. Set against its first, the last reading, they tell noise from wandering."""


class Cases(NamedTuple):
    """The features and base forecasts of a batch of cases.

    The first axis runs over origins, then columns; the second, where there is one, over leads.
    """

    last_mm: np.ndarray
    """The last reading."""
    base_mm: np.ndarray
    """The forecast of the movement from it that is to be corrected: the filters', or the network's."""
    unit_mm: np.ndarray
    """The error to expect of that forecast."""
    terms: np.ndarray
    """Candidate corrections to it, in units: (case, lead, term)."""
    drive: np.ndarray
    """(case, term): the changes in the weather, times the speed."""
    state: np.ndarray
    """(case, feature): the kind of noise, the stage of a surge, and the terms at the horizon."""
    context: np.ndarray
    """(case, feature): the speeds, the weather and the calendar. Movement is counted along `direction`."""
    direction: np.ndarray
    """1 or -1: the sign of the movement over the longest spans."""
    pace: np.ndarray
    """The movement over the horizon at the tracked speed, against what the noise would add up to as a random walk."""
    noise_mm: np.ndarray

    @property
    def features(self) -> np.ndarray:
        """All that trees may split on. New ones go last, so that the splits of saved models keep their meaning."""
        return np.hstack([self.state, self.context])

    def take(self, chosen: np.ndarray) -> Cases:
        return Cases(*(field[chosen] for field in self))

    def around(self, quantiles_mm: np.ndarray) -> Cases:
        """The same cases, with another forecast as the base: its 5, 25, 50, 75 and 95% quantiles (case, lead, 5)."""
        base_mm, spread_mm = quantiles_mm[..., 2], spread_of(quantiles_mm) + 0.1 * self.unit_mm
        unit_mm = spread_mm + 0.2 * np.minimum(np.abs(base_mm), 2 * spread_mm)
        skew_mm = (quantiles_mm[..., 0] + quantiles_mm[..., 4] - 2 * base_mm) / 3
        own = (np.dstack([self.base_mm - base_mm, -base_mm, skew_mm]) / unit_mm[..., None]).astype(np.float32)
        terms = self.terms * (self.unit_mm / unit_mm).astype(np.float32)[..., None]
        terms[..., :WHOLE_FORECASTS] += own[..., :1]
        terms[..., WHOLE_FORECASTS::2] += own[..., :1] * (terms[..., WHOLE_FORECASTS::2] != 0)
        # These features are given twice, since each split is offered only a random share of all the features.
        onward = np.hstack([own[:, 0], own[:, -1]]) * self.direction[:, None]
        sizes = np.log(unit_mm[:, [0, -1, -1]] / np.column_stack([self.unit_mm[:, [0, -1]], unit_mm[:, 0]]))
        return self._replace(
            base_mm=base_mm,
            unit_mm=unit_mm,
            terms=2 * np.arcsinh(np.dstack([own, terms]) / 2),
            context=np.hstack([self.context, onward, sizes, onward, sizes]),
        )


def spread_of(quantiles_mm: np.ndarray) -> np.ndarray:
    """About the mean absolute error that these 5, 25, 50, 75 and 95% quantiles imply."""
    return quantiles_mm @ np.array([-1 / 15, -0.4, 0, 0.4, 1 / 15])


def tracked_rows(horizon: int) -> int:
    return max(256, min(12 * horizon, 2048), 3 * horizon)


def by_case(values: np.ndarray) -> np.ndarray:
    """(window, time, column, ...) as (case, time, ...)."""
    return values.swapaxes(1, 2).reshape(-1, values.shape[1], *values.shape[3:])


def describe(
    windows: Windows, leads: np.ndarray, *, axes: int, period: float, climate: np.ndarray, step_mm: float = 1.0
) -> Cases:
    """The cases of these windows, whose columns come `axes` to a station. The last lead is the horizon.

    `climate` holds each covariate's centre, then its spread. `step_mm` is the site's usual step.
    """
    horizon, columns = int(leads[-1]), windows.readings_mm.shape[2]
    rows = tracked_rows(horizon)
    recent = windows.tail(rows)
    last_mm = windows.held_mm[:, -1].ravel()

    def from_level(readings_mm: np.ndarray) -> np.ndarray:
        return by_case(readings_mm) - last_mm[:, None]

    paths_mm = from_level(recent.cleaned_mm())
    tracking = track(paths_mm, horizon, leads)
    tracked_mm, noise_mm = tracking.blend_mm, tracking.noise_mm[:, None]
    unit_mm = 0.5 * tracking.error_mm + tracking.doubt_mm + 0.2 * noise_mm
    medians_mm, slopes_mm = _medians_and_slopes(paths_mm, tracking.mm_per_step, MEDIAN_SPANS, SLOPE_SPANS)
    carried_mm = medians_mm[:, None] + (tracking.mm_per_step[:, None] * leads)[..., None]
    terms_mm = [
        np.dstack([tracking.each_mm, carried_mm]) - tracked_mm[..., None],
        seasonal_terms(from_level(windows.readings_mm), period, leads, tracked_mm),
    ]
    terms = (np.dstack(terms_mm) / unit_mm[..., None]).clip(-LARGEST_TERM, LARGEST_TERM)

    direction = np.where(slopes_mm[:, -1] + slopes_mm[:, -2] < 0, -1.0, 1.0)
    speed = tracking.mm_per_step[:, None] * horizon / unit_mm[:, -1:]
    antecedent = _antecedent((recent.weather - climate[0]) / climate[1])
    wetness, weather, levels, calendar = (
        part.repeat(columns, axis=0) for part in (*antecedent, calendar_terms(windows, period))
    )
    speeds = np.hstack([speed, slopes_mm * horizon / unit_mm[:, -1:]]) * direction[:, None]
    onward_mm = tracked_mm[:, [0, -1]] * direction[:, None]
    sizes = np.arcsinh(np.hstack([unit_mm[:, -1:], noise_mm, onward_mm]) / step_mm)
    return Cases(
        last_mm=last_mm,
        base_mm=tracked_mm,
        unit_mm=unit_mm,
        terms=terms.astype(np.float32),
        drive=2 * np.tanh(speed) * np.tanh(weather),
        state=np.hstack([_state(tracking, unit_mm, axes), terms[:, -1] * direction[:, None]]),
        context=np.hstack([speeds, wetness, weather, levels, calendar, sizes]),
        direction=direction,
        pace=np.abs(tracking.mm_per_step) * np.sqrt(horizon) / noise_mm[:, 0],
        noise_mm=tracking.noise_mm,
    )


def _state(tracking: Tracking, unit_mm: np.ndarray, axes: int) -> np.ndarray:
    """Logs of ratios that tell one kind of noise, and one stage of a surge, from another."""
    errors, noise = np.log(tracking.errors + LEAST_ERROR), np.log(tracking.noise_mm)
    first, last = np.log(unit_mm[:, [0, -1]]).T

    def of_station(values: np.ndarray) -> np.ndarray:
        return values.reshape(-1, axes).mean(axis=1).repeat(axes)

    unrest = errors[:, RECENT, 0].min(axis=1) - errors[:, LASTING, 0].min(axis=1)
    own = [last - noise, last - first, tracking.doubt_mm[:, -1] / unit_mm[:, -1], unrest]
    whiteness = [errors[:, LASTING, lead, 0] - errors[:, LASTING, lead, k] for lead in (0, 2) for k in SMOOTHERS]
    return np.column_stack([noise - of_station(noise), of_station(last - noise), *own, *whiteness])


def _antecedent(weather: np.ndarray) -> list[np.ndarray]:
    """Each variable's longer fading means, every mean less the next longer, and the other means.

    Missing readings draw them to 0.
    """
    fading = (1 - 2 / (WEATHER_SPANS[:, None] + 1)) ** np.arange(weather.shape[1])[::-1]
    fading /= fading.sum(axis=1, keepdims=True)
    read = fading @ np.isfinite(weather)
    levels = fading @ np.nan_to_num(weather)
    means = levels / np.maximum(read, 1e-300)
    parts = levels[:, 2::2], (means[:, :-1] - means[:, 1:]) * read[:, :-1], levels[:, [0, 1, 3]]
    return [part.reshape(len(weather), -1) for part in parts]


@kernel
def _medians_and_slopes(
    paths_mm: np.ndarray, mm_per_step: np.ndarray, median_spans: np.ndarray, slope_spans: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Medians of the last readings, each carried to the origin, and slopes from earlier readings to the last."""
    medians_mm, slopes_mm = np.zeros((len(paths_mm), len(median_spans))), np.zeros((len(paths_mm), len(slope_spans)))
    length = paths_mm.shape[1]
    ages, readings_mm, carried_mm = np.empty(length), np.empty(length), np.empty(length)
    for window, path_mm in enumerate(paths_mm):
        read = 0
        for age in range(length):
            ages[read], readings_mm[read] = age, path_mm[length - 1 - age]
            read += not np.isnan(readings_mm[read])
        if read > 1:
            for position, span in enumerate(median_spans):
                for at in range(min(span, read)):
                    carried_mm[at] = readings_mm[at] + mm_per_step[window] * ages[at]
                medians_mm[window, position] = median(carried_mm, min(span, read))
            for position, span in enumerate(slope_spans):
                at = min(span, read - 1)
                slopes_mm[window, position] = -readings_mm[at] / (ages[at] - ages[0])
    return medians_mm, slopes_mm
