"""A simulated field of InSAR points whose true movement is known."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pymap3d

from slopeplug.errors import SiteError
from slopeplug.site.site import ONE_AXIS, Site

CENTRE = (46.0, 8.0, 1000.0)
"""Latitude, longitude and height in metres."""
SPACING_M = 20.0
PATCH_POINTS = 80
ATMOSPHERE_WAVES = 12
ATMOSPHERE_WAVELENGTHS_M = (1_000, 20_000)
CREEP_MM_PER_EPOCH = (0.5, 1.5)
ACCELERATION_EPOCHS = 24
EPOCHS_LEFT_TO_FAILURE = 1.5


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class SimulatedPoints(Site):
    """A simulated site of points, with the movement that was planted in it."""

    patches: pd.Series
    """By point, the patch that carries it, such as "creeping 1" or "failing 1"; "" on stable ground."""
    share: pd.Series
    """By point, how much of its patch's movement it has: 1 at the centre, a half at the edge."""
    patch_mm: pd.DataFrame
    """The movement at each patch's centre, a column a patch."""
    onset_time: pd.Timestamp | None
    """When the acceleration to failure starts; None without a failure."""
    failure_time: pd.Timestamp | None
    """When the slope fails, after the record ends; None without a failure."""

    @property
    def truth(self) -> pd.DataFrame:
        """The displacement without noise, atmosphere or gaps."""
        centres = self.patch_mm.reindex(index=self.times, columns=self.patches[self.stations], fill_value=0.0)
        return (centres * self.share[self.stations].to_numpy()).set_axis(self.displacement.columns, axis="columns")


def simulate_points(
    seed: int = 0,
    *,
    points: int = 2_000,
    epochs: int = 100,
    step: str = "12D",
    creeping: int = 0,
    failing: int = 0,
    noise_mm: float = 2.0,
    atmosphere_mm: float = 2.0,
    missed_share: float = 0.05,
) -> SimulatedPoints:
    """Simulate line-of-sight displacement of points on stable ground, with round patches that move.

    The points lie about 20 m apart. Each epoch has its own atmosphere, a smooth random field, and each point its own
    level of white noise. A failing patch follows Fukuzono's law v0 / (1 - t / t_f) over its last 24 epochs, and fails
    an epoch and a half after the record ends. `write_site(site, folder, points=True)` writes the files.

    Parameters
    ----------
    seed
        Of the random numbers.
    points, epochs
        How many points, and how many rows of the grid.
    step
        The time between epochs. With whole days, the rows are dates.
    creeping, failing
        How many patches creep steadily, and how many run to failure. Each has up to about 80 points.
    noise_mm, atmosphere_mm
        The standard deviation of a typical point's noise, and of the atmosphere.
    missed_share
        The share of epochs at which no image was taken.

    Returns
    -------
    SimulatedPoints
        The site, with `patches`, `truth`, `onset_time` and `failure_time`.

    Examples
    --------
    >>> site = simulate_points(points=500, epochs=30, creeping=1)
    >>> site.displacement.shape, sorted(set(site.patches))
    ((30, 500), ['', 'creeping 1'])
    """
    if points < 1 or epochs < 2:
        raise SiteError("A simulated field needs at least one point and two epochs.")
    ground, sky, radar = np.random.default_rng(seed).spawn(3)
    times = pd.date_range("2018-01-01", periods=epochs, freq=step, name="time", unit="us")
    names = pd.Index([f"P{number}" for number in range(1, points + 1)], name="station")
    side_m = SPACING_M * np.sqrt(points)
    east_north = ground.uniform(-side_m / 2, side_m / 2, (points, 2))

    labels = [f"creeping {n + 1}" for n in range(creeping)] + [f"failing {n + 1}" for n in range(failing)]
    patch, share = _patches(ground, east_north, side_m, len(labels))
    epochs_left = EPOCHS_LEFT_TO_FAILURE + np.arange(epochs)[::-1]
    runaway = np.arange(epochs) + _excess(epochs_left)
    paths = [np.arange(epochs)] * creeping + [runaway - runaway[0]] * failing
    patch_mm = -np.column_stack([*paths, np.zeros(epochs)]) * ground.uniform(*CREEP_MM_PER_EPOCH, len(labels) + 1)

    noise = noise_mm * radar.lognormal(0, 0.3, points)
    missed = radar.random(epochs) < missed_share
    missed[[0, -1]] = False
    mm = np.full((points, epochs), np.nan)
    for epoch in np.flatnonzero(~missed):
        errors = noise * radar.normal(size=points) + atmosphere_mm * _atmosphere(sky, east_north)
        mm[:, epoch] = (patch_mm[epoch, patch] * share + errors).round(2)

    east, north = east_north.T
    up = 0.3 * north
    latitude, longitude, _ = pymap3d.enu2geodetic(east, north, up, *CENTRE)
    interval = times[1] - times[0]
    failure_time = times[-1] + EPOCHS_LEFT_TO_FAILURE * interval if failing else None
    columns = pd.MultiIndex.from_product([names, ONE_AXIS], names=["station", "component"])
    return SimulatedPoints(
        name="Simulated points",
        displacement=pd.DataFrame(mm.T, times, columns, copy=False),
        coordinates=pd.DataFrame({"x": east, "y": north, "z": up}, names),
        geographic=pd.DataFrame({"latitude": latitude, "longitude": longitude}, names),
        points=tuple(names),
        lookback=min(26, max(2, epochs // 6)),
        horizon=min(4, max(1, epochs // 24)),
        simulated=True,
        dated=times.is_normalized,
        patches=pd.Series(np.array([*labels, ""])[patch], names),
        share=pd.Series(share, names),
        patch_mm=pd.DataFrame(patch_mm[:, :-1], times, labels),
        onset_time=failure_time and failure_time - ACCELERATION_EPOCHS * interval,
        failure_time=failure_time,
    )


def _excess(epochs_left: np.ndarray) -> np.ndarray:
    """How far a slope under Fukuzono's law has got ahead of its steady creep, in epochs of that creep."""
    left = np.minimum(epochs_left, ACCELERATION_EPOCHS)
    return ACCELERATION_EPOCHS * np.log(ACCELERATION_EPOCHS / left) - (ACCELERATION_EPOCHS - left)


def _patches(
    rng: np.random.Generator, east_north: np.ndarray, side_m: float, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each point's patch, or `count` on stable ground; and its share of the movement. Patches do not touch."""
    patch, share = np.full(len(east_north), count), np.zeros(len(east_north))
    across = int(np.ceil(np.sqrt(count))) + 1
    radius_m = min(SPACING_M * np.sqrt(PATCH_POINTS / np.pi), side_m / across / 3)
    for number, cell in enumerate(rng.choice(across**2, count, replace=False)):
        centre = ((np.array(divmod(cell, across)) + 0.5) / across - 0.5) * side_m
        out = np.linalg.norm(east_north - centre, axis=1) / radius_m
        patch[out <= 1], share[out <= 1] = number, 1 - out[out <= 1] ** 2 / 2
    return patch, share


def _atmosphere(rng: np.random.Generator, east_north: np.ndarray) -> np.ndarray:
    """A smooth random field of unit variance: a sum of plane waves."""
    shortest, longest = np.log(ATMOSPHERE_WAVELENGTHS_M)
    wavelength_m = np.exp(rng.uniform(shortest, longest, ATMOSPHERE_WAVES))
    bearing, phase = rng.uniform(0, 2 * np.pi, (2, ATMOSPHERE_WAVES))
    angles = east_north @ (2 * np.pi / wavelength_m * [np.sin(bearing), np.cos(bearing)]) + phase
    return np.cos(angles.astype(np.float32)).sum(axis=1) * np.sqrt(2 / ATMOSPHERE_WAVES)
