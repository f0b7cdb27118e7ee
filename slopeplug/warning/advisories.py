"""Advisories: the rules that a forecast would set. They stand beside the measured level and never change it."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from slopeplug.warning.batches import forward_filled, spread
from slopeplug.warning.history import History
from slopeplug.warning.measures import Measures
from slopeplug.warning.record import DAY, Record
from slopeplug.warning.rules import MOVEMENT, follow_station
from slopeplug.warning.settings import ALARMS, Rule
from slopeplug.warning.wording import duration, sentence, subject


@dataclass(frozen=True)
class Advisory:
    """A level that the forecast would set, and when it first would."""

    level: str
    time: pd.Timestamp
    text: str


def advise(history: History, forecast: pd.DataFrame, as_of: pd.Timestamp) -> dict[str, list[Advisory]]:
    """Run the rules on through the forecast of a batch of stations. Returns each station's advisories, highest first.

    `forecast` has a row for each (station, time), and a column for each component. Not every model forecasts the
    daily cycle, so a rule must be met both with the cycle taken out of the forecast and without.
    """
    rules = [
        rule
        for rule in history.measures.settings.rules
        if all(each.quantity in MOVEMENT for each in rule.conditions) and rule.at_least == 1
    ]
    forecast = forecast[forecast.index.get_level_values("station").isin(history.readings.stations)]
    if not rules or forecast.empty:
        return {}
    variants = _continued(history, forecast)
    times, bounds = variants[0].times, variants[0].record.bounds
    earliest: dict[str, dict[str, Advisory]] = defaultdict(dict)
    for rule in rules:
        coming = spread(bounds, rule.covers(history.readings.stations)) & (times > as_of.to_datetime64())
        for measures, condition in product(variants, rule.conditions):
            coming = coming & follow_station(condition, measures).active if coming.any() else coming
        rows = np.flatnonzero(coming)
        numbers, first = np.unique(np.searchsorted(bounds, rows, side="right") - 1, return_index=True)
        for number, time in zip(numbers, pd.DatetimeIndex(times[rows[first]]), strict=True):
            found = earliest[history.readings.stations[number]]
            if rule.level not in found or time < found[rule.level].time:
                found[rule.level] = _advisory(rule, time, as_of)
    return {name: [found[level] for level in reversed(ALARMS) if level in found] for name, found in earliest.items()}


def _advisory(rule: Rule, time: pd.Timestamp, as_of: pd.Timestamp) -> Advisory:
    likely = f"{sentence(rule.level)} likely within {duration((time - as_of) / DAY)}"
    return Advisory(rule.level, time, f"{likely}: the forecast {subject(rule)} reaches {rule.enter:g} {rule.unit}.")


def _continued(history: History, forecast: pd.DataFrame) -> list[Measures]:
    """The batch with the forecast as further readings: as it is and, if there is a daily cycle, less that."""
    readings, measures, record = history.readings, history.measures, history.measures.record
    stations = pd.Index(readings.stations).get_indexer(forecast.index.get_level_values("station"))
    times = forecast.index.get_level_values("time").to_numpy("datetime64[us]")
    path_mm = np.full((len(record.mm), len(forecast)), np.nan)
    for components in set(readings.components):
        alike = np.array([each == components for each in readings.components])[stations]
        path_mm[: len(components), alike] = forecast.reindex(columns=components).to_numpy(float)[alike].T

    last = record.bounds[stations + 1] - 1
    kept = np.flatnonzero(last >= record.bounds[stations])
    kept = kept[times[kept] > measures.times[last[kept]]]
    kept = kept[np.lexsort((times[kept], stations[kept]))]
    stations, times, last = stations[kept], times[kept], last[kept]
    origin_mm = np.where(
        record.read, readings.mm[record.rows].T - record.mm - record.cycle_mm - record.spike_mm, np.nan
    )
    path_mm = path_mm[:, kept] - forward_filled(record.bounds, origin_mm)[:, last]

    ahead_days = (times - measures.times[last]) / DAY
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
            **dict.fromkeys(("spike_mm", "spike_waits", "doubtful", "logged"), 0),
        }
        arrays = {
            name: np.ascontiguousarray(np.insert(values, last + 1, further.get(name, values[..., last]), axis=-1))
            for name, values in record._asdict().items()
            if name != "bounds"
        }
        bounds = record.bounds + np.searchsorted(stations, np.arange(len(record.bounds)))
        return Measures(Record(bounds, **arrays), np.insert(measures.times, last + 1, times), measures.settings)

    return [continued(0 * cycle_mm), *([continued(cycle_mm)] if cycle_mm.any() else [])]
