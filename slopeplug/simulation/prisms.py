"""A simulated pit of prisms, read by one total station, whose true movement and shared errors are known."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomli_w

from slopeplug.errors import SiteError
from slopeplug.output import write_csv, write_text
from slopeplug.simulation.pit import ACCELERATION_DAYS, DAY, coloured_noise, outages
from slopeplug.site.site import THREE_AXES, Site
from slopeplug.spelling import iso_utc

START = pd.Timestamp("2024-01-01")
HOUR = pd.Timedelta(hours=1)
ROUND_HOURS = 0.5
GRID_ORIGIN_M = np.array([7_400_000.0, 500_000.0, 900.0])
"""The northing, easting and elevation of the pit's centre, at the level of its rim."""
RIM_M = 450.0
RADIANS_PER_ARCSEC = np.pi / 648_000
HOURS_LEFT_TO_FAILURE = 6.0
BLAST_REACH_M = 120.0


@dataclass(frozen=True, eq=False, kw_only=True)
class SimulatedPrisms:
    """The shots of a simulated total station, with the truth that was planted in them. Times are UTC."""

    shots: pd.DataFrame
    """A row a shot, in order of time: time, station, and northing, easting and elevation in metres."""
    truth: pd.DataFrame
    """By shot, the true displacement north, east and up in mm."""
    errors: pd.DataFrame
    """By hour, the instrument's rotation_arcsec, scale_ppm and height_ppm, as in `Site.correction`."""
    total_station: tuple[float, float]
    """The instrument's easting and northing in metres. The site is not told them."""
    references: tuple[str, ...]
    """The prisms on the ground around the pit."""
    failing: tuple[str, ...]
    """The prisms on the patch that fails."""
    stable: tuple[str, ...]
    """The prisms that are not failing. Those near a blast move a few millimetres after it."""
    lost: tuple[str, ...]
    """The stable prisms that are no longer read from some time on."""
    blasts: tuple[pd.Timestamp, ...]
    """The time of each blast."""
    onset_time: pd.Timestamp
    """When the failing patch starts to accelerate."""
    failure_time: pd.Timestamp
    """When it fails, after the record ends."""
    reference_moves: pd.Timestamp | None
    """When the first reference starts to move."""

    def site(self, **keys: Any) -> Site:
        """The shots as a site, corrected by all the references.

        Parameters
        ----------
        **keys
            Arguments of `Site.from_dataframe`, such as `reference`, `warnings` or `as_of`.
        """
        return Site.from_dataframe(self.shots, unit="m", **(self._keys() | keys))

    def write(self, folder: Path | str, **keys: Any) -> Path:
        """Write shots.csv and site.toml, and return the site file's path.

        Parameters
        ----------
        folder
            Where they go.
        **keys
            Further keys of the site file, such as `warnings`.
        """
        path = Path(folder) / "site.toml"
        positions = {axis: self.shots[axis].map("{:.4f}".format) for axis in self.shots.columns[2:]}
        write_csv(path.with_name("shots.csv"), self.shots.assign(**positions))
        write_text(path, tomli_w.dumps(self._keys() | keys | {"displacement": [{"file": "shots.csv", "unit": "m"}]}))
        return path

    def _keys(self) -> dict[str, Any]:
        keys = {"name": "Simulated prisms", "step": "1h", "lookback": 96, "horizon": 24, "simulated": True}
        blasts = [{"kind": "blast", "time": iso_utc(time)} for time in self.blasts]
        return keys | {"reference": list(self.references), "events": blasts}


def simulate_prisms(
    seed: int = 0,
    *,
    prisms: int = 300,
    references: int = 5,
    failing: int = 12,
    days: int = 30,
    acceleration_days: float = ACCELERATION_DAYS,
    reference_mm_per_day: float = 5.0,
    noise_arcsec: float = 0.5,
) -> SimulatedPrisms:
    """Simulate a total station on the rim of a pit, which shoots its prisms in a half-hour round every hour.

    Refraction changes scale with range, and height with its square, by the hour and the weather. The instrument turns
    with the sun, drifts, and is knocked once. Some prisms are shot twice a round, only by day or night, or are lost.
    A blast every five days moves those near it a little. One patch creeps at 4 to 8 mm/day, then follows Fukuzono's
    law v0 / (1 - t / t_f), and fails six hours after the record ends.

    Parameters
    ----------
    seed
        Of the random numbers.
    prisms, references, failing
        How many prisms are in the pit, how many references lie around it, and how many of the prisms fail.
    days, acceleration_days
        The length of the record, and the time from the onset of acceleration to the failure.
    reference_mm_per_day
        The speed of the first reference, from a time in the middle of the record on; 0 if it stays put.
    noise_arcsec
        The standard deviation of a shot's angles. That of its distance is 0.4 mm + 0.5 ppm.

    Returns
    -------
    SimulatedPrisms
        The shots and the truth. Its `site()` loads them, and its `write(folder)` saves them.

    Examples
    --------
    >>> pit = simulate_prisms(prisms=10, failing=2, days=6)
    >>> pit.references, len(pit.stable)
    (('R1', 'R2', 'R3', 'R4', 'R5'), 8)
    """
    if not (0 <= failing <= prisms and prisms > 0 and references >= 0 and days > 1 and acceleration_days > 0):
        raise SiteError("A simulated pit needs at least one prism, no more failing ones than prisms, and two days.")
    ground, sky, survey = np.random.default_rng(seed).spawn(3)
    names = np.array([f"R{n + 1}" for n in range(references)] + [f"P{n + 1}" for n in range(prisms)])
    places, instrument = _layout(ground, prisms, references)
    weakest = places[references + ground.integers(prisms)]
    fails = references + np.linalg.norm(places[references:] - weakest, axis=1).argsort()[:failing]
    stable = np.setdiff1d(np.arange(references, len(names)), fails)
    lost = ground.choice(stable, len(stable) // 30, replace=False)
    prism, hours = _schedule(survey, len(names), 24 * days, stable, lost)

    failure_days = days + (HOURS_LEFT_TO_FAILURE - 1 + ROUND_HOURS) / 24
    left = np.minimum(failure_days - hours / 24, acceleration_days)
    creep_days = hours / 24 + acceleration_days * np.log(acceleration_days / left) - (acceleration_days - left)
    moved_mm = np.isin(prism, fails) * ground.uniform(4, 8, len(names))[prism] * creep_days
    blasts = np.arange(3 * 24 + 13.75, 24 * days - 1, 5 * 24)
    for hour in blasts:
        near = 1 - np.linalg.norm(places - places[ground.integers(references, len(names))], axis=1) / BLAST_REACH_M
        size_mm = 4 * near.clip(0) * (np.arange(len(names)) >= references)
        moved_mm += size_mm[prism] * (1 - np.exp(-(hours - hour).clip(0) / 6))
    moves_hour = round(24 * days * ground.uniform(0.35, 0.65))
    moved_mm += (prism == 0) * bool(references) * reference_mm_per_day * (hours - moves_hour).clip(0) / 24
    into_pit = np.column_stack(
        [-places[:, :2] / np.linalg.norm(places[:, :2], axis=1)[:, None], np.full(len(names), -0.5)]
    )
    truth = moved_mm[:, None] * into_pit[prism] / np.hypot(1, 0.5)

    errors = _instrument_errors(sky, 24 * days + 1)
    false_mm = _false_movement(survey, (places - instrument)[prism], hours, errors, noise_arcsec)
    positions = (GRID_ORIGIN_M + places[prism] + (truth + false_mm) / 1000).round(4)
    times = START + pd.to_timedelta((3600 * hours).round(), "s")
    shots = {"time": times, "station": names[prism]} | dict(
        zip(("northing", "easting", "elevation"), positions.T, strict=True)
    )
    return SimulatedPrisms(
        shots=pd.DataFrame(shots),
        truth=pd.DataFrame(truth, columns=THREE_AXES),
        errors=errors,
        total_station=(float(GRID_ORIGIN_M[1] + instrument[1]), float(GRID_ORIGIN_M[0] + instrument[0])),
        references=tuple(names[:references].tolist()),
        failing=tuple(names[np.sort(fails)].tolist()),
        stable=tuple(names[stable].tolist()),
        lost=tuple(names[np.sort(lost)].tolist()),
        blasts=tuple(START + hour * HOUR for hour in blasts),
        onset_time=(START + (failure_days - acceleration_days) * DAY).round("s"),
        failure_time=(START + failure_days * DAY).round("s"),
        reference_moves=START + moves_hour * HOUR if references and reference_mm_per_day else None,
    )


def _layout(rng: np.random.Generator, prisms: int, references: int) -> tuple[np.ndarray, np.ndarray]:
    """North, east and up in metres of the references and the prisms; and of the instrument."""
    around = 2 * np.pi * (np.arange(references) + rng.uniform(-0.3, 0.3, references)) / max(references, 1)
    bearing = np.concatenate([around + rng.uniform(0, 2 * np.pi), rng.uniform(0, 2 * np.pi, prisms), [np.pi]])
    radius_m = RIM_M * np.concatenate([rng.uniform(1.15, 1.5, references), rng.uniform(0.4, 0.98, prisms), [1.05]])
    places = np.column_stack(
        [radius_m * np.cos(bearing), radius_m * np.sin(bearing), 0.7 * (radius_m - RIM_M).clip(max=10)]
    )
    return places[:-1], places[-1]


def _schedule(
    rng: np.random.Generator, targets: int, rounds: int, stable: np.ndarray, lost: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The target of each shot, and its time in hours. Fog stops all shots now and then, but not near the end."""
    slots = rng.permutation(np.append(np.arange(targets), rng.choice(targets, targets // 20, replace=False)))
    hour = np.arange(rounds)[:, None]
    by_day, habit = (hour % 24 >= 6) & (hour % 24 < 18), np.zeros(targets)
    habit[stable] = rng.choice(3, len(stable), p=[0.9, 0.05, 0.05])
    last = np.full(targets, rounds)
    last[lost] = rng.integers(rounds // 4, rounds, len(lost))
    shot = ~outages(rng, (rounds, targets), 0.02) & (rng.random((rounds, targets)) > 0.02) & (hour <= last)
    shot &= np.where(by_day, habit != 2, habit != 1) & ~(outages(rng, (rounds, 1), 0.01) & (hour < rounds - 48))
    hours = hour + ROUND_HOURS * (np.arange(len(slots)) + rng.uniform(0, 0.5, (rounds, len(slots)))) / len(slots)
    return np.broadcast_to(slots, hours.shape)[shot[:, slots]], hours[shot[:, slots]]


def _instrument_errors(rng: np.random.Generator, hours: int) -> pd.DataFrame:
    hour = np.arange(hours)
    sun = np.sin(2 * np.pi * (hour - 8) / 24) * (1 + 0.4 * coloured_noise(rng, (hours,), 2.0, 1 / 24))
    weather = coloured_noise(rng, (hours, 3), 0.7, 1 / 24)
    knock = rng.choice([-8, 8]) * (hour > rng.integers(hours))
    columns = {
        "rotation_arcsec": 3 * sun + weather[:, 0] + rng.normal(0, 0.3) * hour / 24 + knock,
        "scale_ppm": 8 * sun + 3 * weather[:, 1],
        "height_ppm": -15 * sun + 4 * weather[:, 2],
    }
    return pd.DataFrame(columns, pd.date_range(START, periods=hours, freq="h", name="time"))


def _false_movement(
    rng: np.random.Generator, sight_m: np.ndarray, hours: np.ndarray, errors: pd.DataFrame, noise_arcsec: float
) -> np.ndarray:
    """Each shot's error north, east and up in mm, from its line of sight."""
    rotation, scale, height = (np.interp(hours, np.arange(len(errors)), errors[name]) for name in errors)
    range_m, count = np.linalg.norm(sight_m, axis=1), len(hours)
    along_mm = scale * range_m / 1000 + rng.normal(0, 0.4 + 0.5 * range_m / 1000)
    turn, tip = np.array([rotation, np.zeros(count)]) + rng.normal(0, noise_arcsec, (2, count))
    north, east, _ = sight_m.T
    up_mm = 1000 * RADIANS_PER_ARCSEC * tip * range_m + height * (north**2 + east**2) / 1e6
    sideways = 1000 * RADIANS_PER_ARCSEC * turn
    wild_mm = (rng.random((count, 1)) < 0.001) * rng.normal(0, 20, (count, 3))
    return (
        (along_mm / range_m)[:, None] * sight_m + np.column_stack([-sideways * east, sideways * north, up_mm]) + wild_mm
    )
