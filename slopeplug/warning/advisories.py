"""Advisories: the rules that a forecast would set. They stand beside the measured level and never change it."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd

from slopeplug.warning.record import DAY, Record
from slopeplug.warning.rules import MOVEMENT, follow_movement
from slopeplug.warning.settings import ALARMS, Rule, WarningSettings
from slopeplug.warning.wording import duration, sentence, subject


@dataclass(frozen=True)
class Advisory:
    level: str
    time: pd.Timestamp
    text: str


def advise(
    readings: pd.DataFrame,
    forecast: pd.DataFrame,
    rules: list[Rule],
    settings: WarningSettings,
    as_of: pd.Timestamp,
) -> list[Advisory]:
    """Run the rules on through one station's forecast, and say when each level would first be set.

    `forecast` has the columns time, component and forecast. What it says of times now past is left out.
    """
    rules = [rule for rule in rules if rule.quantity in MOVEMENT]
    if not rules or forecast.empty:
        return []
    path = forecast.pivot(index="time", columns="component", values="forecast")
    record = Record.from_readings(pd.concat([readings, path.reindex(columns=readings.columns)]))
    found = []
    for rule in rules:
        coming = record.times[follow_movement(rule, record, settings).active & (record.times > as_of)]
        if len(coming):
            text = (
                f"{sentence(rule.level)} likely within {duration((coming[0] - as_of) / DAY)}: the forecast "
                f"{subject(rule)} reaches {rule.enter:g} {rule.unit}."
            )
            found.append(Advisory(rule.level, coming[0], text))
    earliest = {each.level: each for each in sorted(found, key=lambda each: each.time, reverse=True)}
    return [earliest[level] for level in reversed(ALARMS) if level in earliest]
