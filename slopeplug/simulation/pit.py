"""A simulated open pit whose true movement is known."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from slopeplug.errors import SiteError
from slopeplug.site.site import THREE_AXES, Site

DAY = pd.Timedelta(days=1)
ACCELERATION_DAYS = 12.0
DAYS_LEFT_TO_FAILURE = 1.5
MEAN_OUTAGE_STEPS = 6


@dataclass(frozen=True, eq=False, kw_only=True)
class SimulatedSite(Site):
    """A simulated pit of GNSS stations, with the movement that was planted in it."""

    truth: pd.DataFrame
    """The displacement without noise, spikes or gaps."""
    blocks: Mapping[str, int]
    """The block that carries each station."""
    onset_time: pd.Timestamp | None
    """When the acceleration to failure starts; None without a failure."""
    failure_time: pd.Timestamp | None
    """When the slope fails, after the record ends; None without a failure."""


def simulate_site(
    seed: int = 0,
    *,
    stations: int = 6,
    blocks: int = 3,
    days: float = 120,
    step: str = "1h",
    lookback: int = 96,
    horizon: int = 24,
    noise_mm: float = 1.5,
    spike_share: float = 0.002,
    gap_share: float = 0.03,
    failure: bool = False,
) -> SimulatedSite:
    """Simulate GNSS stations on the moving blocks of a pit wall.

    A block slides into the pit at v = v0 (1 + a wetness + b rain), each driver felt after the block's own lag, and its
    stations also follow the ground temperature. Readings add white, coloured and common-mode noise, spikes and gaps.

    Parameters
    ----------
    seed
        Of the random numbers.
    stations, blocks
        How many stations there are, and how many blocks carry them in turn.
    days
        The length of the record.
    step, lookback, horizon
        As in a site file.
    noise_mm
        The standard deviation of north and east. That of up is twice as large.
    spike_share, gap_share
        The shares of readings that are spikes, and that are missing.
    failure
        Whether block 0 runs to failure a day and a half after the record ends. For its last 12 days its creep follows
        Fukuzono's law v0 / (1 - t / t_f).

    Returns
    -------
    SimulatedSite
        The site, with its weather, `truth`, `onset_time` and `failure_time`.

    Examples
    --------
    >>> site = simulate_site(seed=0, days=30, spike_share=0)
    >>> round(float((site.displacement - site.truth).xs("north", axis=1, level=1).std().mean()), 1)
    1.5
    """
    step_days = pd.Timedelta(step) / DAY
    if min(stations, blocks) < 1 or not 0 < step_days <= days / 2:
        raise SiteError("A simulated site needs at least one station, one block and two steps.")
    times = pd.date_range("2024-01-01", periods=round(days / step_days), freq=step, name="time")
    sky, ground, receivers = np.random.default_rng(seed).spawn(3)
    weather = _weather(sky, times, step_days)

    failure_time = times[-1] + DAYS_LEFT_TO_FAILURE * DAY if failure else None
    onset_time = None if failure_time is None else failure_time - ACCELERATION_DAYS * DAY
    speed_up = np.ones(len(times))
    if failure_time is not None:
        speed_up = np.maximum(1.0, ACCELERATION_DAYS * DAY / (failure_time - times))
    creep_mm_per_day = np.append(ground.uniform(3, 5), ground.uniform(0.2, 2.5, blocks - 1))
    slip_mm = np.empty((len(times), blocks))
    for block, creep in enumerate(creep_mm_per_day):
        pace = _response(ground, weather, step_days) + (speed_up if block == 0 else 1.0)
        slip_mm[:, block] = np.cumsum(creep * pace * step_days)

    member = np.arange(stations) % blocks
    bearing = 2 * np.pi * member / blocks + ground.normal(0, 0.15, stations)
    radius_m = ground.uniform(250, 450, stations)
    into_pit = np.stack([-np.cos(bearing), -np.sin(bearing), -ground.uniform(0.3, 0.6, stations)], axis=1)
    slid = slip_mm[:, member, None] * into_pit * ground.uniform(0.7, 1.1, (stations, 1))
    warmth = weather["soil_temperature"].to_numpy() - weather["soil_temperature"].iloc[0]
    truth = slid + warmth[:, None, None] * ground.normal(0, 0.25, (stations, 3))
    readings = truth + _errors(receivers, truth.shape, step_days, spike_share) * noise_mm
    readings[outages(receivers, truth.shape[:2], gap_share)] = np.nan

    names = [f"SIM{number:02}" for number in range(1, stations + 1)]
    columns = pd.MultiIndex.from_product([names, THREE_AXES], names=["station", "component"])
    places = {"x": radius_m * np.sin(bearing), "y": radius_m * np.cos(bearing), "z": 0.6 * (radius_m - 450)}
    return SimulatedSite(
        name="Simulated pit",
        displacement=pd.DataFrame(readings.reshape(len(times), -1), times, columns),
        truth=pd.DataFrame(truth.reshape(len(times), -1), times, columns),
        weather=weather,
        totals=("rain",),
        units={"rain": "mm"},
        coordinates=pd.DataFrame(places, pd.Index(names, name="station")),
        lookback=lookback,
        horizon=horizon,
        simulated=True,
        blocks=dict(zip(names, member.tolist(), strict=True)),
        onset_time=onset_time,
        failure_time=failure_time,
    )


def _lagged(signal: np.ndarray, memory_days: float, step_days: float) -> np.ndarray:
    """A first-order response along the first axis, from rest."""
    keep = np.exp(-step_days / memory_days)
    return lfilter([1 - keep], [1, -keep], signal, axis=0)


def coloured_noise(
    rng: np.random.Generator, shape: tuple[int, ...], memory_days: float, step_days: float
) -> np.ndarray:
    """Unit-variance AR(1) noise along the first axis."""
    keep = np.exp(-step_days / memory_days)
    return _lagged(rng.normal(size=shape), memory_days, step_days) * np.sqrt((1 + keep) / (1 - keep))


def _weather(rng: np.random.Generator, times: pd.DatetimeIndex, step_days: float) -> pd.DataFrame:
    shape = (len(times),)
    day = np.arange(len(times)) * step_days
    storminess = coloured_noise(rng, shape, 1.0, step_days)
    rain_mm_per_day = 45 * np.maximum(storminess - 1.1, 0) * rng.gamma(2, 0.5, shape)
    warmth = 9 * np.sin(2 * np.pi * day / 365.25) + 5 * np.sin(2 * np.pi * (day - 0.375))
    warmth += 2 * coloured_noise(rng, shape, 3.0, step_days)
    columns = {
        "rain": rain_mm_per_day * step_days,
        "soil_moisture": 0.15 + 0.25 * np.tanh(_lagged(rain_mm_per_day, 6.0, step_days) / 8),
        "temperature": 10 + warmth,
        "soil_temperature": 10 + _lagged(warmth, 0.15, step_days),
        "pressure": 1005 - 4 * storminess + 3 * coloured_noise(rng, shape, 2.0, step_days),
        "wind_speed": np.abs(3 + 2 * coloured_noise(rng, shape, 0.1, step_days)),
    }
    return pd.DataFrame(columns, times)


def _response(rng: np.random.Generator, weather: pd.DataFrame, step_days: float) -> np.ndarray:
    """One block's extra speed from water, in multiples of its dry creep."""
    lag_steps = round(rng.uniform(0.25, 1.0) / step_days)
    felt = weather.shift(lag_steps)
    wetness = (felt["soil_moisture"].fillna(0.15).to_numpy() - 0.15) / 0.25
    rain_mm_per_day = _lagged(felt["rain"].fillna(0).to_numpy() / step_days, 0.7, step_days)
    return rng.uniform(0.5, 1.5) * wetness + rng.uniform(0.04, 0.1) * rain_mm_per_day


def _errors(rng: np.random.Generator, shape: tuple[int, ...], step_days: float, spike_share: float) -> np.ndarray:
    """GNSS errors for (time, station, axis), in units of the horizontal noise."""
    white = rng.normal(size=shape)
    own = coloured_noise(rng, shape, 0.5, step_days)
    common = coloured_noise(rng, (shape[0], 1, 3), 0.25, step_days)
    spikes = (rng.random((*shape[:2], 1)) < spike_share) * rng.choice([-1, 1], shape) * rng.uniform(8, 25, shape)
    return (np.sqrt(0.6) * white + np.sqrt(0.2) * (own + common) + spikes) * [1, 1, 2]


def outages(rng: np.random.Generator, shape: tuple[int, ...], share: float) -> np.ndarray:
    """Outages of `MEAN_OUTAGE_STEPS` on average, over (time, station). The first and last rows are always read."""
    missing = np.zeros(shape, dtype=bool)
    for row, station in np.argwhere(rng.random(shape) < share / MEAN_OUTAGE_STEPS):
        missing[row : row + rng.geometric(1 / MEAN_OUTAGE_STEPS), station] = True
    missing[[0, -1]] = False
    return missing
