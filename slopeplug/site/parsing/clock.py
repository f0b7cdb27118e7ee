"""From the time on a clock to UTC: zones, fixed offsets, GPS time, and the nights when clocks change."""

from __future__ import annotations

import datetime as dt
import re
from dataclasses import dataclass
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from slopeplug.errors import SiteError

GPS = "GPS"
OFFSET = r"([+-])(\d\d?)(?::?([0-5]\d))?"
DAY = np.timedelta64(1, "D")
INSTANT = np.timedelta64(1, "us")
EPOCH = np.datetime64(0, "us")
EARLIEST_LOCAL_TIME = np.datetime64("1700", "us")
OUT_OF_ORDER_SHARE = 0.05
LEAP_SECONDS = np.array(
    "1981-07 1982-07 1983-07 1985-07 1988-01 1990-01 1991-01 1992-07 1993-07 1994-07 1996-01 1997-07 "  # noqa: SIM905
    "1999-01 2006-01 2009-01 2012-07 2015-07 2017-01".split(),
    dtype="datetime64[us]",
)
"""The UTC instants from which GPS time ran one more second ahead."""


class CellError(SiteError):
    """A fault in one row of a table, which the caller knows by file and line."""

    def __init__(self, row: int | np.integer, message: str) -> None:
        super().__init__(message)
        self.row = int(row)


def offset_minutes(sign: str, hours: str, minutes: str | None) -> int:
    return (-1 if sign == "-" else 1) * (60 * int(hours) + int(minutes or 0))


def zone_name(text: str) -> str:
    """A zone as pandas spells it, or GPS.

    >>> zone_name("utc+8"), zone_name("europe/oslo")
    ('UTC+08:00', 'Europe/Oslo')
    """
    spelled = text.strip().upper()
    if spelled in ("UTC", "GMT", "Z"):
        return "UTC"
    if spelled in (GPS, "GPST"):
        return GPS
    if (found := re.fullmatch(rf"(?:UTC|GMT)? *{OFFSET}", spelled)) and int(found[2]) <= 14:
        return f"UTC{found[1]}{int(found[2]):02}:{found[3] or '00'}"
    try:
        return ZoneInfo(text).key
    except (KeyError, ValueError, OSError):
        for name in available_timezones():
            if name.upper() == spelled:
                return name
    raise SiteError(f"{text!r} is not a time zone. Write one such as UTC, Australia/Perth or UTC+08:00")


@dataclass(frozen=True)
class Moment:
    """A date, or a date and time, as a person wrote it."""

    stamp: pd.Timestamp
    is_date: bool

    @classmethod
    def parse(cls, value: object) -> Moment:
        text = value.isoformat() if isinstance(value, dt.date) else str(value).strip()
        try:
            if re.match(r"\d{4}-\d\d-\d\d", text):
                return cls(pd.Timestamp(dt.datetime.fromisoformat(text)).as_unit("us"), len(text) == 10)
        except ValueError:
            pass
        raise SiteError(f"{text!r} is not a time. Write it as 2024-03-31 or 2024-03-31 14:00")

    def __str__(self) -> str:
        return str(self.stamp.date() if self.is_date else self.stamp)

    def first(self, zone: str) -> np.datetime64:
        """Its first instant, in UTC. `zone` applies if it names none."""
        return _instant(self.stamp, zone)

    def last(self, zone: str) -> np.datetime64:
        """Its last instant: a date lasts all day."""
        return _instant(self.stamp + DAY, zone) - INSTANT if self.is_date else self.first(zone)


def _instant(stamp: pd.Timestamp, zone: str) -> np.datetime64:
    if stamp.tz is not None:
        return stamp.tz_convert(None).as_unit("us").to_datetime64()
    return nearest_utc(np.array([stamp.to_datetime64()], "datetime64[us]"), zone)[0]


def nearest_utc(wall: np.ndarray, zone: str) -> np.ndarray:
    """UTC, taking a time that the clock showed twice as its first, and one that it skipped as the next."""
    return _localised(wall, zone, np.ones(len(wall), bool), "shift_forward")


def day_ends(dates: np.ndarray, zone: str) -> np.ndarray:
    """The last instant, in UTC, of each date in a zone. `dates` are midnights."""
    codes, distinct = pd.factorize(dates.astype("datetime64[us]"))
    return (nearest_utc(distinct + DAY, "UTC" if zone == GPS else zone) - INSTANT)[codes]


def to_wall(utc: np.ndarray, zone: str) -> np.ndarray:
    """What a civil zone's clocks showed at times in UTC."""
    return pd.DatetimeIndex(utc, tz="UTC").tz_convert(zone).tz_localize(None).to_numpy("datetime64[us]")


def to_utc(
    wall: np.ndarray, zone: str, rows: pd.DataFrame, series: np.ndarray
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """UTC for the stamps of a table's `rows`, in the file's order. `series` numbers each row's station.

    When clocks go back an hour is shown twice, and only the order of a station's rows tells which is which.
    Also returns a mask of the rows whose time is only a guess, for each reason, which is to follow the stamp.
    """
    ancient = wall < EARLIEST_LOCAL_TIME
    codes, distinct = pd.factorize(np.maximum(wall, EARLIEST_LOCAL_TIME))
    summer, winter = (_localised(distinct, zone, np.full(len(distinct), dst), "NaT") for dst in (True, False))
    skipped = np.isnat(summer)
    summer[skipped] = winter[skipped] = nearest_utc(distinct[skipped], zone)
    first, second = np.minimum(summer, winter)[codes], np.maximum(summer, winter)[codes]
    twice, untold = first != second, np.zeros(len(wall), bool)
    for members in pd.Series(series).groupby(series).indices.values() if twice.any() else ():
        if not twice[members].any():
            continue
        direction = _direction(wall[members[~twice[members]]])
        doubtful = members[twice[members]][:: direction or 1]
        for night in pd.Series(doubtful).groupby(first[doubtful].astype("datetime64[M]")).indices.values():
            later = _second_pass(doubtful[night], wall, rows, in_order=direction != 0)
            if later is None:
                untold[doubtful[night]] = True
            else:
                first[later] = second[later]
    return first, {
        "has a mistyped year.": ancient,
        f"did not exist in {zone}: the clocks went forward. If the logger keeps one offset all year, give its "
        'source that, as in timezone = "UTC+01:00".': skipped[codes],
        "came twice, when the clocks went back, and the rows are not in an order that tells which is which. "
        "Export them in order of time, or in UTC.": untold,
    }


def _direction(times: np.ndarray) -> int:
    """1 if nearly all the stamps run forward, -1 if backward, and 0 if they are in no order. Repeats do not count."""
    forward = np.diff(pd.unique(times)).astype(np.int64) > 0
    few = OUT_OF_ORDER_SHARE * len(forward)
    return 1 if (~forward).sum() <= few else -1 if forward.sum() <= few else 0


def _second_pass(night: np.ndarray, wall: np.ndarray, rows: pd.DataFrame, in_order: bool) -> np.ndarray | None:
    """Those of one station's rows in the repeated hour that were read after the clock went back, if that is told."""
    copy_of = pd.factorize(pd.util.hash_pandas_object(rows.iloc[night], index=False))[0]
    originals = np.unique(copy_of, return_index=True)[1]
    for kept, standing_for in ((night, np.arange(len(night))), (night[originals], copy_of)):
        turns = np.flatnonzero(wall[kept][1:] <= wall[kept][:-1])
        if len(turns) == 0:
            return night[:0]
        if len(turns) == 1 and in_order:
            return night[standing_for > turns[0]]
    return None


def _localised(wall: np.ndarray, zone: str, summer: np.ndarray, skipped: str) -> np.ndarray:
    if zone == "UTC":
        return wall
    if zone == GPS:
        ahead = np.arange(1, len(LEAP_SECONDS) + 1).astype("timedelta64[s]")
        return wall - np.searchsorted(LEAP_SECONDS + ahead, wall, side="right").astype("timedelta64[s]")
    local = pd.DatetimeIndex(wall).tz_localize(zone, ambiguous=summer, nonexistent=skipped)
    return local.tz_convert(None).to_numpy("datetime64[us]", copy=True)
