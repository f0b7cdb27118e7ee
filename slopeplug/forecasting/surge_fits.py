"""Finding a surge at the end of a path, and fitting the courses that its speed may be taking."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from slopeplug.signal import chord_misses, compiled, median

SPANS = np.array([4, 8, 16, 32])
"""The numbers of newest readings whose movement is set against that of as many earlier ones."""
FEWEST_EARLIER = 12
FITTED_ROWS = 64
ONSET_PACE = 0.25
UNEVENNESS = 0.07
"""A reading may miss a course by its noise, and by this share of one step's movement."""
FITTED_GAIN = 3.0
"""A course reaches back while readings miss it by less than this, in squared standard errors."""
STEADY_LOG_PRIOR = 5.0
"""Steady movement is one course among some 200, and is to count about as much as all the others."""
SIGMAS_A_CHORD_MISS = 1.21
SMALLEST_MM = 1e-9

DECAY_RATES = (*-np.geomspace(0.006, 0.2, 6), 0.006, 0.012, 0.02, 0.03, 0.045, 0.065, 0.09, 0.125, 0.17, 0.23, 0.3)
"""A step, of a speed that changes exponentially."""
BELL_WIDTHS, BELL_PLACES = (3.0, 4.2, 6.0, 8.5, 12.0, 17.0, 24.0, 34.0), np.arange(-1.5, 3.01, 0.25)
"""Of a speed that rises and falls as a bell: its standard deviation in steps, and the time since its peak in those."""
PAST_PEAK = 0.5
"""Before this place a bell cannot be told from a run to failure."""
RISE_STEPS, HELD_STEPS = (3.0, 4.5, 7, 10, 15, 22, 33), (2.0, 3, 4, 6, 8, 11, 15, 20, 28)
"""Of a speed that rose evenly and has since held."""
GREATEST_GAIN = 3.0
"""A speed that is still rising is carried on up to this many times its present value."""


class Courses(NamedTuple):
    """Ways in which a speed may change, each as the movement from the newest reading at a speed of 1 there."""

    past: np.ndarray
    """(course, age), from an age of 0. The first course is the steady one."""
    coming: np.ndarray
    """(course, step), from the first step on."""
    uneased: np.ndarray
    """The same, if the speed does not fall, and a rise goes on evenly."""
    settled: np.ndarray
    """Whether it has stopped gaining speed. Of the others, a model's own forecast stands."""
    easing: np.ndarray
    """Whether it is clearly losing speed. No other course lowers a forecast."""

    @staticmethod
    @lru_cache(4)
    def up_to(steps: int) -> Courses:
        """First those whose speed after a time t is exp(-rate t - curvature t² / 2), and then those that have held."""
        widths, places = (each.ravel() for each in np.meshgrid(BELL_WIDTHS, BELL_PLACES))
        rate = np.concatenate([[0], DECAY_RATES, places / widths])[:, None]
        curvature = np.concatenate([np.zeros(1 + len(DECAY_RATES)), widths**-2])[:, None]
        rise, held = (each.reshape(-1, 1) for each in np.meshgrid(RISE_STEPS, HELD_STEPS))

        def moved(times: np.ndarray) -> np.ndarray:
            curved = np.exp(np.minimum(-rate * times - curvature * times**2 / 2, 30))
            return np.vstack([curved, np.clip(1 + (times + held) / rise, 0, 1)]).cumsum(axis=1)

        rates, times = np.append(rate, 0 * rise), np.arange(steps) + 0.5
        settled = rates >= PAST_PEAK * np.sqrt(np.append(curvature, 0 * rise))
        return Courses(
            past=np.pad(-moved(0.5 - np.arange(1, FITTED_ROWS)), ((0, 0), (1, 0))),
            coming=moved(times),
            uneased=np.clip(1 - rates[:, None] * times, 1, GREATEST_GAIN).cumsum(axis=1),
            settled=settled,
            easing=settled & (rates > 0),
        )


class Surges(NamedTuple):
    """The paths that end in a surge, and how the `Courses` fit each."""

    paths: np.ndarray
    """Their positions among all the paths."""
    silence: np.ndarray
    """The steps since the last reading."""
    ratio: np.ndarray
    """The newest movement beyond the earlier creep, over the usual size of that."""
    creep_mm_per_step: np.ndarray
    noise_mm: np.ndarray
    shares: np.ndarray
    """(surge, course): each course's likelihood, as a share."""
    speeds: np.ndarray
    """(surge, course): that share, times the course's speed beyond the creep at the last reading, in mm a step."""
    level_mm: np.ndarray
    """The true position at the last reading, less that reading."""
    shown_intervals: np.ndarray
    shown_steps: np.ndarray
    """How far back the courses fit."""


def fit_surges(paths_mm: np.ndarray, least_ratio: float) -> Surges:
    """The surges of over this `Surges.ratio`, in paths (path, time) with NaN in gaps."""
    found = _find_surges(paths_mm, least_ratio)
    paths = np.flatnonzero(found[0] > least_ratio)
    ratio, creep_mm_per_step, noise_mm = found.take(paths, axis=1)
    silence = np.isfinite(paths_mm[paths, ::-1]).argmax(axis=1)
    fits = _fit_courses(paths_mm[paths], creep_mm_per_step, noise_mm, Courses.up_to(1).past)
    return Surges(paths, silence, ratio, creep_mm_per_step, noise_mm, *fits)


@compiled()
def _find_surges(paths_mm: np.ndarray, least_ratio: float) -> np.ndarray:
    """Each path's `Surges.ratio` and, if that is over the least, its creep and noise."""
    found = np.zeros((3, len(paths_mm)))
    ages, read_mm, scratch = np.empty((3, paths_mm.shape[1]))
    for path, path_mm in enumerate(paths_mm):
        count = 0
        for age in range(len(path_mm)):
            ages[count], read_mm[count] = age, path_mm[len(path_mm) - 1 - age]
            count += not np.isnan(read_mm[count])
        for span in SPANS:
            earlier = min(2 * span, count // 2)
            if count - earlier - span < FEWEST_EARLIER or ages[span] - ages[0] >= FITTED_ROWS:
                break
            creep = (read_mm[earlier] - read_mm[count - 1]) / (ages[count - 1] - ages[earlier])
            usual_mm = SMALLEST_MM
            for at in range(earlier, count - span):
                usual_mm += abs(read_mm[at] - read_mm[at + span] - creep * (ages[at + span] - ages[at]))
            moved_mm, crept_mm = read_mm[0] - read_mm[span], creep * (ages[span] - ages[0])
            if abs(moved_mm) > abs(crept_mm):
                found[0, path] = max(found[0, path], abs(moved_mm - crept_mm) * (count - span - earlier) / usual_mm)
        if found[0, path] > least_ratio:
            lag = 1 + count // 16
            for at in range(count - lag):
                scratch[at] = (read_mm[at] - read_mm[at + lag]) / (ages[at + lag] - ages[at])
            found[1, path] = median(scratch, count - lag)
            misses_mm = chord_misses(ages[:count], read_mm[:count])
            misses_mm = misses_mm[misses_mm > SMALLEST_MM]  # a quantised instrument's rest says nothing of its noise
            found[2, path] = SIGMAS_A_CHORD_MISS * median(misses_mm, len(misses_mm)) if len(misses_mm) else SMALLEST_MM
    return found


@compiled()
def _fit_courses(
    paths_mm: np.ndarray, creep_mm_per_step: np.ndarray, noise_mm: np.ndarray, past: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Fit every course to every run of newest readings, less the creep, and average the fits by their likelihood.

    Returns the last five fields of `Surges`.
    """
    shares, speeds = np.zeros((2, len(paths_mm), len(past)))
    level_mm, intervals, steps = np.zeros((3, len(paths_mm)))
    for path, path_mm in enumerate(paths_mm):
        rows = np.flatnonzero(np.isfinite(path_mm))[::-1]
        ages = (rows[0] - rows)[rows[0] - rows < FITTED_ROWS]
        run_mm = path_mm[rows[: len(ages)]] - path_mm[rows[0]] + creep_mm_per_step[path] * ages
        variance = noise_mm[path] ** 2 + (UNEVENNESS * run_mm[SPANS[0]] / ages[SPANS[0]]) ** 2
        count = _since_onset(ages, run_mm)
        ages, run_mm = ages[:count], run_mm[:count]
        fits = np.empty((3, len(past), len(ages) - 2))
        for course in range(len(past)):
            _fit_runs(past[course][ages], run_mm, variance, fits[:, course])
        fits[0, 0] += STEADY_LOG_PRIOR
        weights = np.exp(fits[0] - fits[0].max())
        weights /= weights.sum()
        shares[path], speeds[path] = weights.sum(axis=1), (weights * fits[1]).sum(axis=1)
        level_mm[path], by_length = (weights * fits[2]).sum(), weights.sum(axis=0)
        intervals[path], steps[path] = (by_length * np.arange(2, len(ages))).sum(), (by_length * ages[2:]).sum()
    return shares, speeds, level_mm, intervals, steps


@compiled()
def _since_onset(ages: np.ndarray, run_mm: np.ndarray) -> int:
    """The number of readings from the last before the surge outran `ONSET_PACE` of its speed; at least three.

    Only those are fitted. A bell would otherwise win by fitting the rest before the surge too.
    """
    mean_speeds = run_mm[SPANS[0] :] / ages[SPANS[0] :]
    speed = mean_speeds[np.abs(mean_speeds).argmax()]
    return max(3, 1 + ((run_mm - ONSET_PACE * speed * ages) * speed).argmax())


@compiled()
def _fit_runs(course: np.ndarray, run_mm: np.ndarray, variance: float, fits: np.ndarray) -> None:
    """Set the log-likelihood, speed and position of least-squares fits to the first 3, 4, 5, ... readings."""
    mean_course = mean_mm = squares_course = products = squares_mm = 0.0
    for at in range(len(run_mm)):
        off_course, off_mm, kept = course[at] - mean_course, run_mm[at] - mean_mm, at / (at + 1)
        mean_course, mean_mm = mean_course + off_course / (at + 1), mean_mm + off_mm / (at + 1)
        squares_course += kept * off_course**2
        products += kept * off_course * off_mm
        squares_mm += kept * off_mm**2
        if at >= 2:
            speed = products / squares_course
            fits[0, at - 2] = (FITTED_GAIN * at - (squares_mm - speed * products) / variance) / 2
            fits[1, at - 2], fits[2, at - 2] = speed, mean_mm - speed * mean_course
