"""What a person should look at before trusting a site. These look at the whole record, and change nothing."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d, median_filter

from slopeplug.site.parsing.quantities import is_rain_amount
from slopeplug.site.site import Site
from slopeplug.site.spikes import trailing_spikes

STEP_NOISE_MULTIPLE = 10
STEP_NEIGHBOURS = 5
FEWEST_READINGS = 20
LEAST_COVERAGE = 0.9


class Finding(NamedTuple):
    kind: str
    """One of step, frozen, interpolated, weather and record."""
    subject: str
    """A station or covariate, or "" for the site."""
    time: pd.Timestamp | None
    message: str


def spike_table(site: Site) -> pd.DataFrame:
    """The spikes that models and warnings treat as gaps, in the columns of `Site.edits`."""
    mm = site.displacement.to_numpy(float).T
    known_at = trailing_spikes(mm)
    columns, rows = np.nonzero(known_at >= 0)
    stations, components = (site.displacement.columns.get_level_values(level)[columns] for level in (0, 1))
    back = site.times[known_at[columns, rows]].astype(str)
    details = [
        f"{axis} {value:.2f} mm, back by {time}"
        for axis, value, time in zip(components, mm[columns, rows], back, strict=True)
    ]
    table = pd.DataFrame({"time": site.times[rows], "station": stations, "kind": "spike", "detail": details})
    return table.astype(site.edits.dtypes).sort_values(list(table), ignore_index=True)


def inspect_site(site: Site, spikes: pd.DataFrame | None = None) -> list[Finding]:
    """Suspected steps, frozen and interpolated series, and weather or a grid that does not fit the record."""
    spikes = spike_table(site) if spikes is None else spikes
    spiked = dict(iter(spikes.groupby("station")["time"]))
    findings = list(_record(site))
    steps: dict[pd.Timestamp, dict[str, str]] = defaultdict(dict)
    for station in site.stations:
        readings = site.readings(station).drop(index=spiked.get(station, [])).dropna()
        if len(readings) < FEWEST_READINGS:
            continue
        rows, mm = site.times.get_indexer(readings.index), readings.to_numpy()
        findings += _frozen(station, readings)
        findings += _interpolated(station, mm)
        jumps = np.column_stack([find_steps(rows, column) for column in mm.T])
        for at in np.flatnonzero(jumps.any(axis=1)):
            sizes = [f"{axis} {size:+.1f} mm" for axis, size in zip(readings, jumps[at], strict=True) if size]
            steps[readings.index[at]][station] = ", ".join(sizes)
    return [*findings, *_steps(site, steps), *_weather(site)]


def find_steps(rows: np.ndarray, mm: np.ndarray) -> np.ndarray:
    """The size of each jump that stands alone and stays, at its first reading; elsewhere 0.

    >>> mm = np.random.default_rng(0).normal(size=60) + 0.5 * np.arange(60) + 40 * (np.arange(60) >= 30)
    >>> np.flatnonzero(find_steps(np.arange(60), mm))
    array([30])
    """
    change, apart = np.diff(mm), np.diff(rows)
    jump = change - apart * median_filter(change / apart, 2 * STEP_NEIGHBOURS + 1, mode="mirror")
    size = np.abs(jump)
    if np.count_nonzero(change) < STEP_NEIGHBOURS:
        return np.zeros(len(mm))
    noise = np.median(size[change != 0])
    padded = maximum_filter1d(np.pad(size, STEP_NEIGHBOURS), STEP_NEIGHBOURS, origin=-(STEP_NEIGHBOURS // 2))
    around = np.maximum(padded[: len(size)], padded[STEP_NEIGHBOURS + 1 :][: len(size)])
    alone = (size > noise * (STEP_NOISE_MULTIPLE + apart - 1)) & (size > 2.5 * around) & (size > 1e-6)
    alone[-1] = False
    return np.append(0, np.where(alone, jump, 0))


def _steps(site: Site, steps: dict[pd.Timestamp, dict[str, str]]) -> Iterator[Finding]:
    anniversaries = Counter(day for day, _ in {(f"{time:%m-%d}", time.year) for time in steps})
    for day, years in anniversaries.items():
        if years >= 3 and years >= len(steps) / 20:
            yield Finding(
                "step", "", None,
                f'There is a step on {day} in {years} different years. If the instruments are zeroed '
                f'then, give their source resets = "{day}".',
            )  # fmt: skip
    for time, sizes in sorted(steps.items()):
        read = site.displacement.loc[time].dropna().index.unique("station")
        if len(sizes) > 1 and len(sizes) >= 0.75 * len(read):
            message = (
                f"{len(sizes)} of the {len(read)} stations step at once. Either the slope moved as a whole, or the "
                "base station or logger did: rule out slope movement before logging an offset."
            )
            yield Finding("step", "", time, message)
        else:
            yield from (Finding("step", station, time, size) for station, size in sizes.items())


def _runs(flags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each run of True starts, and its length."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges[::2], edges[1::2] - edges[::2]


def longest_gap(read: np.ndarray) -> int:
    """The most rows in a row without a reading, between the first reading and the last."""
    return int(np.diff(np.flatnonzero(read)).max(initial=1)) - 1


def _frozen(station: str, readings: pd.DataFrame) -> Iterator[Finding]:
    """Repeats that this instrument's own noise rules out. One that often repeats itself is merely at rest."""
    same = (np.diff(readings.to_numpy(), axis=0) == 0).all(axis=1)
    if same.all():
        yield Finding("frozen", station, readings.index[0], "Every reading is the same.")
        return
    for start, length in zip(*_runs(same), strict=True):
        before = same[max(0, start - 200) : start]
        chance = (before.sum() + 1) / (len(before) + 2)
        if length >= 5 and chance < 0.1 and same.mean() - length / len(same) < 0.1:
            message = f"{length + 1} identical readings, until {readings.index[start + length]}."
            yield Finding("frozen", station, readings.index[start], message)


def _interpolated(station: str, mm: np.ndarray) -> Iterator[Finding]:
    """Readings without noise: on straight lines, on a smooth curve, or held between regular changes."""
    series = mm[:, np.ptp(mm, axis=0).argmax()]
    change = np.diff(series)
    moving = change != 0
    rounding = next((10.0**-n for n in range(9) if np.allclose(change, change.round(n), 0, 1e-9)), 1e-8)
    straight = (np.abs(np.diff(change)) <= 1.01 * rounding) & moving[1:] & moving[:-1]
    lengths = _runs(straight)[1]
    held = np.diff(np.flatnonzero(moving))
    if rounding <= 0.1 and lengths[lengths >= 4].sum() > 0.3 * len(straight):
        how = f"{lengths[lengths >= 4].sum() / len(straight):.0%} of the readings lie on straight lines"
    elif moving.mean() > 0.5 and np.median(np.abs(np.diff(series, 4))) < 0.02 * np.median(np.abs(change)):
        how = "The readings lie on a curve with no noise"
    elif (
        len(held) >= 5
        and np.median(held) >= 3
        and np.mean(np.abs(held / np.median(held) - 1) <= 0.11) > 0.8
        and len(np.unique(change[moving].round(6))) > 3
    ):
        how = f"Each reading is repeated about {np.median(held):.0f} times"
    else:
        return
    advice = "If they were filled in from sparser surveys, any model will look too good: use the surveys."
    yield Finding("interpolated", station, None, f"{how}. {advice}")


def looks_cumulative(amounts: np.ndarray) -> bool:
    """Whether rain is given as a running total: seldom zero, and rising far more often than it falls."""
    amounts = amounts[np.isfinite(amounts)]
    change = np.diff(amounts)
    return len(change) > 5 and np.mean(amounts > 0) > 0.5 and (change > 0).sum() > 3 * (change < 0).sum()


def _weather(site: Site) -> Iterator[Finding]:
    for name, column in site.weather.items():
        covered = column.notna()
        if not covered.any():
            yield Finding("weather", name, None, "It has no value within the record. Check its dates.")
            continue
        first, last = column.first_valid_index(), column.last_valid_index()
        if covered.mean() < LEAST_COVERAGE or not covered.iloc[-site.horizon :].any():
            message = f"It covers {covered.mean():.0%} of the record, from {first} to {last}."
            yield Finding("weather", name, None, message)
        rain = is_rain_amount(f"{name} ({site.units.get(name, '')})")
        if rain and looks_cumulative(column.to_numpy()):
            yield Finding("weather", name, None, "It looks like a running total. List it in running_totals.")
        elif rain and name not in site.totals:
            yield Finding("weather", name, None, "It is averaged. If it is an amount, list it in totals.")


def _record(site: Site) -> Iterator[Finding]:
    read = site.displacement.notna().any(axis=1).to_numpy()
    apart = np.diff(np.flatnonzero(read))
    if len(apart) and np.median(apart) >= 2:
        message = f"Readings come about every {np.median(apart):.0f} steps. A longer step would suit them."
        yield Finding("record", "", None, message)
    if len(apart) > 2 and apart.max() > len(read) / 2:
        time = site.times[np.flatnonzero(read)[apart.argmax()]]
        yield Finding("record", "", time, "Most of the grid is one gap, from here. Is a year mistyped?")
    if site.times[-1] > pd.Timestamp.now("UTC").tz_localize(None) + pd.Timedelta(days=1) + site.times.freq:
        yield Finding("record", "", site.times[-1], "The last reading is in the future.")
    if len(read) < 3 * (site.lookback + site.horizon):
        message = f"{len(read)} rows are few for a lookback of {site.lookback} and a horizon of {site.horizon}."
        yield Finding("record", "", None, message)
    if site.coordinates is not None:
        for station in site.coordinates.index[site.coordinates.isna().any(axis=1)]:
            yield Finding("record", station, None, "It has no coordinates.")
