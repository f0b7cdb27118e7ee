"""The entries of status.json. Those of the stations are written a column at a time, as there may be 100,000."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from slopeplug.output import significant
from slopeplug.spelling import iso_utc
from slopeplug.warning.areas.groups import Group
from slopeplug.warning.levels.history import FAILURE
from slopeplug.warning.status.station import WORDS

MEASURES = ["velocity", "velocity_error", "acceleration", "acceleration_error", "tangent_angle", "onset"]
ROWS_AT_ONCE = 2**15
_dumps = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


def station_lines(table: pd.DataFrame) -> str:
    """The entries of a status' table, a line each, with commas between them."""
    parts = (table.iloc[start : start + ROWS_AT_ONCE] for start in range(0, len(table), ROWS_AT_ONCE))
    return ",\n".join(joined_lines(json_objects(station_cells(part), "    ")) for part in parts)


def station_cells(table: pd.DataFrame) -> dict[str, pa.Array]:
    """The JSON text of each key of each station's entry."""

    def words(name: str) -> pa.Array:
        return json_cells(table[name], lambda at: WORDS[name][at] or None)

    return {
        "station": json_cells(table["station"]),
        "level": words("level"),
        "unconfirmed": json_cells(table["unconfirmed"], bool),
        "health": words("health"),
        "reason": json_cells(table["reasons"], " ".join),
        "action": json_cells(table["actions"], " ".join),
        "last_reading": json_cells(table["last_reading"]),
        "age_hours": json_cells(table["age_days"] * 24),
        "velocity_window_hours": json_cells(table["window_days"] * 24),
        **{name: json_cells(table[name]) for name in MEASURES + FAILURE},
        "failure_imminent": json_cells(table["imminent"], bool),
        "failure_withheld": words("withheld"),
        **{name: json_cells(table[name].where(table[name] != 0)) for name in ("slip_mm", "offset_mm")},
        "advisories": json_cells(table["advisories"], lambda own: [_advisory(each) for each in own]),
        "group": json_cells(table["group"], lambda name: name or None),
        "point": json_cells(table["point"], bool),
    }


def group_entry(group: Group) -> dict[str, Any]:
    """A group's entry. Its stations name it in their own."""
    state = group.state
    facts = {
        "group": group.name,
        "level": group.level,
        "unconfirmed": group.unconfirmed,
        "health": group.health,
        "reason": " ".join(group.reasons),
        "action": " ".join(group.actions),
        "size": len(group.stations),
        "moving": group.moving,
        "mean_velocity": group.mean_velocity,
        "last_reading": state["last_reading"],
        "velocity_window_hours": state["window_days"] * 24,
        **{name: state[name] for name in ("velocity", "velocity_error", "onset", *FAILURE)},
        "failure_imminent": group.imminent,
        "failure_withheld": state["withheld"] or None,
    }
    return {key: plain(value) for key, value in facts.items()} | {"advisories": [*map(_advisory, group.advisories)]}


def plain(value: Any) -> Any:
    """As JSON has it: null for what is missing, and times in ISO 8601 UTC."""
    if isinstance(value, float):
        return float(f"{value:.10g}") if np.isfinite(value) else None
    return None if value is pd.NaT else iso_utc(value) if isinstance(value, pd.Timestamp) else value


def json_cells(column: pd.Series, convert: Callable[[Any], Any] = plain) -> pa.Array:
    """Each value as JSON text. Those that are not floats are converted first, once for each distinct value."""
    if pd.api.types.is_float_dtype(column):
        values = column.to_numpy(float)
        return pa.array(significant(values), mask=~np.isfinite(values)).cast(pa.string()).fill_null("null")
    codes, values = pd.factorize(column, use_na_sentinel=False)
    return pa.array([_dumps(convert(value)) for value in values.tolist()], pa.string()).take(codes)


def json_objects(cells: Mapping[str, pa.Array | str], indent: str = "") -> pa.Array:
    """The text of an object for each row, from that of its values."""
    parts = [part for key, values in cells.items() for part in (f', "{key}": ', values)]
    return pc.binary_join_element_wise(f"{indent}{{{parts[0][2:]}", *parts[1:], "}", "")


def joined_lines(lines: pa.Array) -> str:
    """Texts on a line each, with commas between them."""
    return str(pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), ",\n")[0].as_py())


def _advisory(advisory: Any) -> dict[str, Any]:
    return {key: plain(value) for key, value in vars(advisory).items()}
