"""What a person should look at before trusting a site. These look at the whole record, and change nothing."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from slopeplug.site.columns import StationColumns
from slopeplug.site.inspection.suspects import at_front, find_frozen, find_interpolated, find_steps
from slopeplug.site.parsing.matrices import MATRIX_SETTINGS
from slopeplug.site.parsing.quantities import is_rain_amount
from slopeplug.site.readings import READINGS_A_BLOCK
from slopeplug.site.site import Site
from slopeplug.site.spikes import trailing_spikes
from slopeplug.spelling import listed

FEWEST_READINGS = 20
LEAST_COVERAGE = 0.9
SHORT_INTERVALS = 0.1
"""The quantile of the intervals between readings that a step should fit, where they are irregular."""
SILENT_GAPS = 3
"""A station has stopped once it is silent for this many times its longest interval."""
INTERPOLATED = "If they were filled in from sparser surveys, any model will look too good: use the surveys."
WILD_BEFORE = '. Or the reading before it, which set {}, is wild: if so, leave that out with an "ignore" event.'
ESTIMATING = ("offset", "instrument")
"""The kinds of edit whose size may rest on one reading."""
RESET_YEARS = 3
COMMON_SHARE = 0.75
"""A step is common to the site if this share of the stations that were read have it."""


class Finding(NamedTuple):
    """One thing that `check` reports as looking wrong."""

    kind: str
    """One of step, frozen, interpolated, weather and record."""
    subject: str
    """A station or covariate, or "" for the site."""
    time: pd.Timestamp | None
    message: str


def station_blocks(site: Site) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Stations with as many axes, a block at a time: their positions, their columns, and (station, axis, row) mm."""
    bounds, table = StationColumns(site.displacement.columns).bounds, site.displacement.to_numpy(float).T
    widths = np.diff(bounds)
    for width in np.unique(widths):
        alike = np.flatnonzero(widths == width)
        for numbers in np.array_split(
            alike, min(len(alike), len(alike) * width * table.shape[1] // READINGS_A_BLOCK + 1)
        ):
            columns = bounds[numbers, None] + np.arange(width)
            yield numbers, columns, table[columns]


def spike_table(site: Site) -> pd.DataFrame:
    """The spikes that models and warnings treat as gaps, in the columns of `Site.edits`."""
    found = []
    for _, columns, mm in station_blocks(site):
        known_at = trailing_spikes(mm)
        at = np.nonzero(known_at >= 0)
        found.append((columns[at[:2]], at[2], known_at[at], mm[at]))
    columns, rows, known_at, mm = map(np.concatenate, zip(*found, strict=True))
    stations, components = (site.displacement.columns[columns].get_level_values(level) for level in (0, 1))
    details = [
        f"{axis} {value:.2f} mm, back by {time}"
        for axis, value, time in zip(components, mm, site.times[known_at].astype(str), strict=True)
    ]
    table = pd.DataFrame({"time": site.times[rows], "station": stations, "kind": "spike", "detail": details})
    return table.astype(site.edits.dtypes).sort_values(list(table), ignore_index=True)


def station_table(site: Site, spikes: pd.DataFrame) -> pd.DataFrame:
    """By station: its first and last row, axes, rows read, longest gap in rows, spikes, and net movement in mm."""
    parts = []
    for numbers, _, mm in station_blocks(site):
        finite, last = np.isfinite(mm), mm.shape[2] - 1
        read, rows = finite.any(axis=1), np.arange(last + 1)
        ends = np.take_along_axis(mm, np.stack([finite.argmax(2), last - finite[:, :, ::-1].argmax(2)], 2), 2)
        latest = np.maximum.accumulate(np.where(read, rows, -1), axis=1)
        apart = np.where(read[:, 1:] & (latest[:, :-1] >= 0), rows[1:] - latest[:, :-1], 1)
        columns = {
            "first": site.times[read.argmax(axis=1)].where(read.any(axis=1)),
            "last": site.times[latest[:, -1]].where(read.any(axis=1)),
            "axes": mm.shape[1],
            "rows read": read.sum(axis=1),
            "longest gap": apart.max(axis=1, initial=1) - 1,
            "spikes": 0,
            "moved (mm)": np.linalg.norm(np.nan_to_num(ends[..., 1] - ends[..., 0]), axis=1),
        }
        parts.append(pd.DataFrame(columns, numbers))
    table = pd.concat(parts).sort_index().set_axis(site.stations)
    counts = spikes.drop_duplicates(["time", "station"])["station"].value_counts()
    return table.assign(spikes=counts.reindex(table.index, fill_value=0))


def stopped_stations(site: Site, table: pd.DataFrame) -> list[Finding]:
    """The stations of a `station_table` that have long been silent while others go on, unless they were relocated."""
    silent_rows = len(site.times) - 1 - site.times.searchsorted(table["last"])
    relocated = [name for event in site.events if event.kind == "relocation" for name in event.stations[:1]]
    stopped = table[(silent_rows > SILENT_GAPS * (table["longest gap"] + 1)) & ~table.index.isin(relocated)]
    names = listed(stopped.sort_values("moved (mm)", ascending=False).index)
    return [Finding("record", "", None, f"Readings stop early at {names}.")] * bool(len(stopped))


def inspect_site(site: Site, spikes: pd.DataFrame | None = None) -> list[Finding]:
    """Suspected steps, frozen and interpolated series, and weather or a grid that does not fit the record."""
    spikes = spike_table(site) if spikes is None else spikes
    names, axes = site.stations, site.displacement.columns.get_level_values(1)
    spiked = pd.Index(names).get_indexer(spikes["station"]), site.times.get_indexer(spikes["time"])
    findings, counts = [*_record(site), *_matrices(site)], np.zeros(len(site.times), int)
    steps: dict[pd.Timestamp, dict[str, str]] = defaultdict(dict)
    offsets = {(edit.station, edit.time) for edit in site.edits[site.edits["kind"].isin(ESTIMATING)].itertuples()}
    for numbers, columns, mm in station_blocks(site):
        counts += np.isfinite(mm).any(axis=1).sum(axis=0)
        read, own = np.isfinite(mm).all(axis=1), np.isin(spiked[0], numbers)
        read[numbers.searchsorted(spiked[0][own]), spiked[1][own]] = False
        if not (enough := read.sum(axis=1) >= FEWEST_READINGS).any():
            continue
        numbers, columns, mm, read = numbers[enough], columns[enough], mm[enough], read[enough]
        rows, mm = at_front(np.indices(read.shape)[1], read), at_front(mm, np.broadcast_to(read[:, None], mm.shape))
        for at, start, repeats in find_frozen(mm):
            since, until = site.times[rows[at, [start, start + repeats]].astype(int)]
            whole = repeats + 1 == read[at].sum()
            message = "Every reading is the same." if whole else f"{repeats + 1} identical readings, until {until}."
            findings.append(Finding("frozen", names[numbers[at]], since, message))
        widest = (np.nanmax(mm, axis=2) - np.nanmin(mm, axis=2)).argmax(axis=1)
        for at, how in sorted(find_interpolated(mm[np.arange(len(mm)), widest]).items()):
            findings.append(Finding("interpolated", names[numbers[at]], None, f"{how}. {INTERPOLATED}"))
        jumps = find_steps(rows[:, None], mm)
        for at, reading in np.argwhere(jumps.any(axis=1)):
            sizes = zip(axes[columns[at]], jumps[at, :, reading], strict=True)
            text = ", ".join(f"{axis} {size:+.1f} mm" for axis, size in sizes if size)
            name, (before, time) = names[numbers[at]], site.times[rows[at, reading - 1 : reading + 1].astype(int)]
            if reading == 1 or (name, before) in offsets:
                text += WILD_BEFORE.format("the station's zero" if reading == 1 else "an estimated offset")
            steps[time][name] = text
    return [*findings, *_steps(steps, pd.Series(counts, site.times)), *_weather(site)]


def _matrices(site: Site) -> Iterator[Finding]:
    """Stations that a model's own graph leaves out."""
    for model, settings in site.model_settings.items():
        for setting in MATRIX_SETTINGS:
            rows = settings.get(setting)
            if isinstance(rows, dict) and (missing := [name for name in site.stations if name not in rows]):
                message = f"The {setting} of model {model} has no row for {listed(missing)}, so it cannot be fitted."
                yield Finding("record", "", None, message)


def _steps(steps: dict[pd.Timestamp, dict[str, str]], read: pd.Series) -> Iterator[Finding]:
    """`read` counts the stations that were read at each time."""
    anniversaries = Counter(day for day, _ in {(f"{time:%m-%d}", time.year) for time in steps})
    for day, years in anniversaries.items():
        if years >= RESET_YEARS and years >= len(steps) / 20:
            yield Finding(
                "step", "", None,
                f'There is a step on {day} in {years} different years. If the instruments are zeroed '
                f'then, give their source resets = "{day}".',
            )  # fmt: skip
    for time, sizes in sorted(steps.items()):
        if len(sizes) > 1 and len(sizes) >= COMMON_SHARE * read[time]:
            message = (
                f"{len(sizes)} of the {read[time]} stations step at once. Either the slope moved as a whole, or the "
                "base station or logger did: rule out slope movement before logging an offset."
            )
            yield Finding("step", "", time, message)
        else:
            yield from (Finding("step", station, time, size) for station, size in sizes.items())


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
    read = np.isfinite(site.displacement.to_numpy()).any(axis=1)
    apart = np.diff(np.flatnonzero(read))
    if len(apart) and np.quantile(apart, SHORT_INTERVALS, method="lower") >= 2:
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
