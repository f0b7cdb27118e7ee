"""The last run's status.json, read back: its stations with their readings and levels, and its groups."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal, NotRequired, Self

import pandas as pd
from pydantic import AfterValidator, Field, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from slopeplug.warning.status.site import SiteStatus

_Level = Literal["not set", "green", "unknown", "yellow", "orange", "red"]
_Time = Annotated[
    str, Field(pattern="Z$"), AfterValidator(lambda text: datetime.fromisoformat(text).replace(tzinfo=None))
]


class _Entry(TypedDict):
    level: _Level
    health: str
    reason: str
    action: str
    last_reading: _Time | None


class _Station(_Entry):
    station: str
    group: NotRequired[str | None]
    point: NotRequired[bool]


class GroupEntry(_Entry):
    group: str
    onset: _Time | None


class _Forecast(TypedDict):
    state: str


class _Status(TypedDict):
    site: str
    as_of: _Time
    level: _Level
    stations: list[_Station]
    groups: NotRequired[list[GroupEntry]]
    forecast: NotRequired[_Forecast]
    digest: NotRequired[str]


_STATUS = TypeAdapter(_Status)


@dataclass(frozen=True, eq=False)
class LastStatus:
    """What a later run needs of status.json."""

    site: str
    as_of: pd.Timestamp
    stations: pd.DataFrame
    """station, level, health, action, last_reading, group and point."""
    groups: dict[str, GroupEntry]
    forecast_digest: str | None
    """`SiteStatus.digest`, if the run ended with a forecast."""

    @classmethod
    def parse(cls, text: bytes) -> Self | None:
        """From the file's content; None if it is not a whole status."""
        try:
            content = _STATUS.validate_json(text)
        except ValidationError:
            return None
        columns = ["station", "level", "health", "action", "last_reading", "group", "point"]
        stations = pd.DataFrame(content["stations"], columns=columns, dtype=object).fillna(
            {"group": "", "point": False}
        )
        stations = stations.astype({"last_reading": "datetime64[us]", "point": bool})
        groups = {each["group"]: each for each in content.get("groups", ())}
        done = content.get("forecast", {"state": ""})["state"] == "ok"
        return cls(
            content["site"], pd.Timestamp(content["as_of"]), stations, groups, content.get("digest") if done else None
        )

    def has_forecast_for(self, status: SiteStatus) -> bool:
        """Whether that run gave the same warnings, and ended with a forecast."""
        return self.forecast_digest == status.digest
