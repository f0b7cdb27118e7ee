"""Advisories: the rules that a forecast would set. They stand beside the measured level and never change it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from slopeplug.signal.spikes import LONGEST_SPIKE
from slopeplug.site.foresight import expected
from slopeplug.site.site import Site
from slopeplug.warning.batches import forward_filled, spread, take
from slopeplug.warning.levels.history import History
from slopeplug.warning.levels.timeline import Timeline
from slopeplug.warning.motion.measures import Measures
from slopeplug.warning.readings.record import DAY, CleanRecord
from slopeplug.warning.triggers.covariates import follow_covariate
from slopeplug.warning.triggers.rules import MOVEMENT, follow_station, joined
from slopeplug.warning.triggers.settings import ALARMS, Rule
from slopeplug.warning.wording import duration, sentence, subject

LEAST_REACH = pd.Timedelta(days=3)
REMEMBERED_WINDOWS, REMEMBERED_READINGS = 8, 512
"""The past that a rule is run over before the forecast: enough for its window, its persistence and its error."""


@dataclass(frozen=True)
class Advisory:
    """A level that the forecast would set, and when it first would."""

    level: str
    """`yellow`, `orange` or `red`."""
    time: pd.Timestamp
    """When its rule would first be set, in UTC."""
    text: str
    """A sentence that says so, and why."""


def coming_values(site: Site, as_of: pd.Timestamp) -> dict[str, pd.Series]:
    """Each covariate's plan or newest forecast, from its last measurement to a horizon or `LEAST_REACH` ahead.

    A total whose interval has been measured in part counts for the share that is left.
    """
    coming, step = {}, site.times.freq
    for name in (name for name in site.foreseen if name in site.weather):
        values, measured = expected(site, name), site.covariate(name)
        interval = values.index.to_series().diff().median()
        last = measured.index[-1] if len(measured) else as_of
        values = values[(values.index > last) & (values.index <= max(as_of + site.horizon * step, as_of + LEAST_REACH))]
        if len(values) and name in site.totals and values.index[0] - last < interval:
            values.iloc[0] *= (values.index[0] - last) / interval
        coming[name] = values
    return coming


def advise_on_covariates(site: Site, rules: Sequence[Rule], as_of: pd.Timestamp) -> list[tuple[Rule, Advisory]]:
    """The rules on covariates alone that their plans or forecasts would set, each with its advisory."""
    coming, found = coming_values(site, as_of), []
    for rule in (rule for rule in rules if all(each.covariate for each in rule.conditions)):
        foreseen = [coming[each.covariate].index for each in rule.conditions if each.covariate in coming]
        times = np.unique(np.concatenate([np.empty(0, "datetime64[us]"), *foreseen]))
        if len(times := times[times > as_of.to_datetime64()]):
            states = [follow_covariate(each, site, times, coming.get(each.covariate or "")) for each in rule.conditions]
            if len(met := np.flatnonzero(joined(states).active)):
                found.append((rule, _advisory(rule, pd.Timestamp(times[met[0]]), as_of)))
    return found


def highest_first(advisories: Iterable[Advisory]) -> list[Advisory]:
    """The earliest advisory of each level."""
    earliest = {each.level: each for each in sorted(advisories, key=lambda each: each.time, reverse=True)}
    return [earliest[level] for level in reversed(ALARMS) if level in earliest]


def advise(
    timeline: Timeline, wanted: np.ndarray, table: pd.DataFrame, as_of: pd.Timestamp, site: Site
) -> dict[int, list[Advisory]]:
    """Run the rules on through the forecast of the `wanted` stations. Returns their advisories, by number.

    `table` has the columns of forecast.csv. Not every model forecasts the
    daily cycle, so a rule must be met both with the cycle taken out of the forecast and without. A rule that
    joins movement to a covariate takes part if the site foresees that covariate.
    """
    covariates = coming_values(site, as_of)
    rules = [
        (rule, covered)
        for rule, covered in zip(timeline.settings.rules, timeline.covered, strict=True)
        if all(each.quantity in MOVEMENT or each.covariate in covariates for each in rule.conditions)
        and any(each.quantity in MOVEMENT for each in rule.conditions)
        and rule.at_least == 1
    ]
    if not rules or not wanted.any():
        return {}
    codes, names = pd.factorize(table["station"])
    numbers = timeline.names.get_indexer(names)[codes]
    kept = np.flatnonzero((numbers >= 0) & wanted[numbers])
    kept = kept[np.argsort(numbers[kept], kind="stable")]
    table, numbers = table[["time", "component", "forecast"]].iloc[kept].assign(station=numbers[kept]), numbers[kept]
    found: dict[int, list[Advisory]] = defaultdict(list)
    for block, history in timeline.histories(np.unique(numbers)):
        own = table.iloc[slice(*np.searchsorted(numbers, [block[0], block[-1] + 1]))]
        own = own.assign(station=np.searchsorted(block, own["station"]))
        forecast = own.pivot(index=["station", "time"], columns="component", values="forecast")
        variants = _continued(history, forecast, max(_memory_days(rule) for rule, _ in rules))
        times, bounds = variants[0].times, variants[0].record.bounds
        for rule, covered in rules:
            coming = spread(bounds, covered[block]) & (times > as_of.to_datetime64())
            for measures, condition in product(variants, rule.conditions):
                if coming.any() and (name := condition.covariate):
                    coming = coming & follow_covariate(condition, site, times, covariates[name]).active[0]
                elif coming.any():
                    coming = coming & follow_station(condition, measures).active
            rows = np.flatnonzero(coming)
            met, first = np.unique(np.searchsorted(bounds, rows, side="right") - 1, return_index=True)
            for number, time in zip(block[met].tolist(), pd.DatetimeIndex(times[rows[first]]), strict=True):
                found[number].append(_advisory(rule, time, as_of))
    return found


def _advisory(rule: Rule, time: pd.Timestamp, as_of: pd.Timestamp) -> Advisory:
    likely = f"{sentence(rule.level)} likely within {duration((time - as_of) / DAY)}"
    threshold = f"{rule.enter:g} {rule.shown_unit}".strip()
    return Advisory(rule.level, time, f"{likely}: the forecast {subject(rule)} reaches {threshold}.")


def _memory_days(rule: Rule) -> float:
    """How much of the past decides whether a rule that is not set now will be."""
    if rule.also or rule.window_days is None or rule.quantity == "tangent_angle":
        return np.inf
    return REMEMBERED_WINDOWS * rule.window_days


def _latest(measures: Measures, days: float) -> tuple[CleanRecord, np.ndarray]:
    """Each station's last `days`, and `REMEMBERED_READINGS` before those; and the times of these readings."""
    record = measures.record
    old = record.days < spread(record.bounds, take(record.days, record.bounds[1:] - 1)) - days
    dropped = np.diff(np.append(0, old.cumsum())[record.bounds]) - REMEMBERED_READINGS
    position = np.arange(len(old)) - spread(record.bounds, record.bounds[:-1] + dropped.clip(0))
    rows = np.flatnonzero(position >= 0)
    arrays = {name: values.take(rows, axis=-1) for name, values in record._asdict().items() if name != "bounds"}
    for name in ("unconfirmed", "disproved"):  # they must not point before the first reading that is kept
        arrays[name][position[rows] <= LONGEST_SPIKE] = 0
    return CleanRecord(np.searchsorted(rows, record.bounds), **arrays), measures.times[rows]


def _continued(history: History, forecast: pd.DataFrame, memory_days: float) -> list[Measures]:
    """The batch's latest readings with the forecast after them: as it is and, if there is a daily cycle, less that.

    `forecast` has a row for each (position in the batch, time), and a column for each component.
    """
    readings, settings = history.readings, history.measures.settings
    record, read_at = _latest(history.measures, memory_days)
    stations = forecast.index.get_level_values("station").to_numpy()
    times = forecast.index.get_level_values("time").to_numpy("datetime64[us]")
    path_mm = np.full((len(record.mm), len(forecast)), np.nan)
    for components in set(readings.components):
        alike = np.array([each == components for each in readings.components])[stations]
        path_mm[: len(components), alike] = forecast.reindex(columns=components).to_numpy(float)[alike].T

    last = record.bounds[stations + 1] - 1
    kept = np.flatnonzero(last >= record.bounds[stations])
    kept = kept[times[kept] > read_at[last[kept]]]
    kept = kept[np.lexsort((times[kept], stations[kept]))]
    stations, times, last = stations[kept], times[kept], last[kept]
    origin_mm = np.where(
        record.read, readings.mm[record.rows].T - record.mm - record.cycle_mm - record.spike_mm, np.nan
    )
    path_mm = path_mm[:, kept] - forward_filled(record.bounds, origin_mm)[:, last]

    ahead_days = (times - read_at[last]) / DAY
    lengths = record.days.max(initial=0) + 2
    clock = record.days + lengths * spread(record.bounds, np.arange(len(readings.stations)))
    same_hour = clock[last] + ahead_days - np.ceil(ahead_days)
    cycle_mm = np.array([np.interp(same_hour, clock, cycle) for cycle in record.cycle_mm]) if len(last) else path_mm

    def continued(taken_out_mm: np.ndarray) -> Measures:
        further = {
            "days": record.days[last] + ahead_days,
            "read": np.isfinite(path_mm),
            "mm": np.nan_to_num(path_mm - taken_out_mm),
            "cycle_mm": taken_out_mm,
            **dict.fromkeys(("spike_mm", "spike_waits", "unconfirmed", "disproved", "doubtful", "logged"), 0),
        }
        arrays = {
            name: np.ascontiguousarray(np.insert(values, last + 1, further.get(name, values[..., last]), axis=-1))
            for name, values in record._asdict().items()
            if name != "bounds"
        }
        bounds = record.bounds + np.searchsorted(stations, np.arange(len(record.bounds)))
        return Measures(CleanRecord(bounds, **arrays), np.insert(read_at, last + 1, times), settings)

    return [continued(0 * cycle_mm), *([continued(cycle_mm)] if cycle_mm.any() else [])]
