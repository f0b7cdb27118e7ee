"""One station's status, and the table that holds all of a site's: an object is made only when it is asked for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, overload

import numpy as np
import pandas as pd

from slopeplug.warning.levels.advisories import Advisory
from slopeplug.warning.levels.timeline import GREEN, LEVELS, NOT_SET, UNKNOWN, Timeline
from slopeplug.warning.onsets.failure import NO_ONSET, WITHHELD
from slopeplug.warning.readings import health
from slopeplug.warning.triggers.settings import ALARMS, Rule

FIRST_ALARM = LEVELS.index(ALARMS[0])
WORDS = {"level": LEVELS, "health": health.HEALTH, "withheld": WITHHELD}
"""The columns of the table that hold positions in these."""
BOOKKEEPING = ["station", "number", "point", "group", "reasons", "actions", "advisories"]
"""The table's columns besides those of `StationStatus.state`. `number` is the position in the readings, or -1."""
ROWS_AT_ONCE = 1024


@dataclass(frozen=True, eq=False, kw_only=True)
class StationStatus:
    """How one station stands at one time. `SiteStatus.stations` gives them."""

    station: str
    """Its name."""
    level: str
    """One of `LEVELS`."""
    health: str
    """One of `HEALTH`."""
    reasons: list[str]
    """Why it stands so, in sentences."""
    state: Mapping[str, Any]
    """What was measured, in mm and days: `velocity`, `acceleration` and their errors, `onset`, `failure_earliest`,
    `failure_estimate`, `failure_latest`, `slip_mm`, `last_reading`, `age_days` and more. Times are UTC."""
    actions: list[str] = field(default_factory=list)
    """Those of the rules that set the level."""
    rules: tuple[Rule, ...] = ()
    """The rules that cover the station."""
    advisories: tuple[Advisory, ...] = ()
    """The higher levels that the forecast would set."""
    group: str | None = None
    """The name of the `Group` that it is in."""
    point: bool = False
    """Whether it is in a point field, where its onset and failure window are its group's."""

    @property
    def accelerating(self) -> bool:
        """Whether an onset of acceleration stands."""
        return self.state["onset"] is not pd.NaT

    @property
    def has_failure_window(self) -> bool:
        """Whether a time of failure is given."""
        return self.state["failure_estimate"] is not pd.NaT

    @property
    def imminent(self) -> bool:
        """Whether the estimated time of failure has come."""
        return self.state["imminent"]

    @property
    def unconfirmed(self) -> bool:
        """Whether the level rests on a jump in the newest one or two readings, which may yet prove to be a spike."""
        return bool(self.state.get("unconfirmed"))

    @property
    def jumped(self) -> bool:
        """Whether a slip stands, or an estimated offset that may hold one."""
        return bool(self.state["slip_mm"] or self.state["offset_mm"])

    @property
    def judged(self) -> bool:
        """Whether the level rests on rules and on healthy readings."""
        return self.health == health.OK and self.level not in (NOT_SET, UNKNOWN)

    @property
    def needs_attention(self) -> bool:
        """Whether it has an alarm, an unknown level, an onset, a jump, an advisory or faulty data."""
        faulty = self.health not in (health.OK, health.RELOCATED)
        moving = self.accelerating or self.jumped or bool(self.advisories)
        return LEVELS.index(self.level) > LEVELS.index(GREEN) or moving or faulty


class Stations(Sequence[StationStatus]):
    """The rows of a table as `StationStatus` objects."""

    def __init__(self, table: pd.DataFrame, timeline: Timeline) -> None:
        self._table, self._timeline = table, timeline

    def __len__(self) -> int:
        return len(self._table)

    @overload
    def __getitem__(self, rows: int) -> StationStatus: ...

    @overload
    def __getitem__(self, rows: slice | np.ndarray) -> list[StationStatus]: ...

    def __getitem__(self, rows: int | slice | np.ndarray) -> StationStatus | list[StationStatus]:
        if isinstance(rows, slice | np.ndarray):
            return list(map(self._station, in_words(self._table.iloc[rows])))
        return self[np.array([rows])][0]

    def __iter__(self) -> Iterator[StationStatus]:
        for start in range(0, len(self), ROWS_AT_ONCE):
            yield from self[start : start + ROWS_AT_ONCE]

    def _station(self, state: dict[str, Any]) -> StationStatus:
        name, number, point, group, reasons, actions, advisories = map(state.pop, BOOKKEEPING)
        rules = zip(self._timeline.settings.rules, self._timeline.covered, strict=True)
        return StationStatus(
            station=name,
            level=state["level"],
            health=state["health"],
            reasons=list(reasons),
            state=state,
            actions=list(actions),
            rules=tuple(rule for rule, covered in rules if number >= 0 and covered[number]),
            advisories=advisories,
            group=group or None,
            point=point,
        )


def in_words(table: pd.DataFrame) -> list[dict[str, Any]]:
    """The table's rows, with its `WORDS` spelt out."""
    columns = {name: column.tolist() for name, column in table.items()}
    columns |= {name: [words[at] for at in columns[name]] for name, words in WORDS.items()}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def objects(values: Sequence[Any]) -> np.ndarray:
    """A column of any objects, tuples included."""
    return np.fromiter(values, object, len(values))


def with_absent(table: pd.DataFrame, reasons: Mapping[str, str]) -> pd.DataFrame:
    """The table with a row for each station that ought to be in the files and is not, given why. Each is unknown."""
    if not reasons:
        return table
    blanks = {"f": np.nan, "M": "NaT", "O": ""}
    columns = {name: np.full(len(reasons), blanks.get(kind.kind, 0), kind) for name, kind in table.dtypes.items()}
    known = {"level": LEVELS.index(UNKNOWN), "health": health.HEALTH.index(health.NO_DATA), "withheld": NO_ONSET}
    for name, value in (known | {"number": -1, "slip_mm": 0, "offset_mm": 0}).items():
        columns[name][:] = value
    columns |= {"station": objects(list(reasons)), "reasons": objects([(why,) for why in reasons.values()])}
    columns |= dict.fromkeys(("actions", "advisories"), objects([()] * len(reasons)))
    return pd.concat([table, table_of(columns)], ignore_index=True)


def table_of(columns: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """A table in which columns of objects stay so."""
    return pd.DataFrame({name: pd.Series(values, dtype=values.dtype) for name, values in columns.items()})


def marks(table: pd.DataFrame) -> pd.DataFrame:
    """What the properties of `StationStatus` say of each row, and the highest level that is advised."""
    codes, advisories = pd.factorize(table["advisories"].to_numpy())
    advised = np.array([max((LEVELS.index(each.level) for each in own), default=0) for own in advisories], int)[codes]
    found = pd.DataFrame(
        {
            "has_failure_window": table["failure_estimate"].notna(),
            "accelerating": table["onset"].notna(),
            "jumped": (table["slip_mm"] != 0) | (table["offset_mm"] != 0),
            "advised": advised,
        }
    )
    faulty = ~is_any(table, "health", health.OK, health.RELOCATED)
    return found.assign(needs_attention=found.any(axis=1) | faulty | (table["level"] > LEVELS.index(GREEN)))


def is_any(table: pd.DataFrame, column: str, *words: str) -> np.ndarray:
    """Whether each row's level or health is one of these."""
    return np.isin(table[column].to_numpy(), [WORDS[column].index(word) for word in words])


def worst_first(table: pd.DataFrame) -> pd.DataFrame:
    """The rows by alarm level, then by their `marks`, then by velocity. A lone point's alarm comes after the others."""
    level, lone = table["level"].to_numpy(), table["point"].to_numpy() & (table["group"].to_numpy() == "")
    alarm = np.where(level >= FIRST_ALARM, level + len(LEVELS) * ~lone, 0)
    keys = [alarm, *marks(table).to_numpy(int).T, table["velocity"].fillna(-1).to_numpy()]
    return table.iloc[np.lexsort([-key for key in reversed(keys)])].reset_index(drop=True)
