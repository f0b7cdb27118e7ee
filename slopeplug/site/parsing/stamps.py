"""Reading dates and times in the spellings that people use, without guessing between day and month."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc

from slopeplug.site.parsing.clock import OFFSET, CellError, nearest_utc, offset_minutes, zone_name

FIRST_OF_MONTH = "+1"
"""The day of a date that names none. No written day is spelt so."""
DATE_ORDERS = ("dmy", "mdy", "ymd")
MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
MONTH_NAME = f"({'|'.join(month[:3] for month in MONTHS)})[a-z.]*"
DATE_LIKE = re.compile(
    r"(?<![^\W_])\d{1,4} ?[-/.年] ?\d\d? ?[-/.月] ?\d|^\d{4}-\d\d$"
    rf"|\d[- ]{MONTH_NAME}[-, ]+\d|\b{MONTH_NAME} \d+\w*,? \d{{4}}",
    re.IGNORECASE,
)
PLAIN_ISO = r"^\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?Z?)?$"
THREE_NUMBERS = re.compile(r"([0-9]+)[-/.]([0-9]+)[-/.]([0-9]+)")
COMPACT = re.compile(r"^((?:19|20)\d\d)(\d\d)(\d\d)(?:[T _]?(\d\d)(\d\d)(\d\d)?(?=$|[Z+-]))?(?=$|[ TZ+-])")
ORDINAL = re.compile(r"^((?:19|20)\d\d)[-/: ](\d{3})(?=$|[ T])")
CLOCK = re.compile(
    r"(?<![\d:+])(?P<hour>[01]?\d|2[0-4])[:h](?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?(?![\d:])"
    rf"\s*(?:(?P<half>[ap])\.?\s?m\.?)?\s*(?P<utc>Z|UTC|GMT)?\s*(?:{OFFSET})?",
    re.IGNORECASE,
)
FILLER = re.compile(r"t|at|of|st|nd|rd|th|[年月日년월일]|(mon|tue|wed|thu|fri|sat|sun)[a-z]*")


@dataclass(frozen=True)
class Stamps:
    """A column of times as it was read."""

    times: np.ndarray
    """As the clock showed them, or in UTC where `zoned`. NaT where the text is no time."""
    zoned: np.ndarray
    timed: np.ndarray
    """Whether each has a time of day."""
    date_order: str | None = None
    """The order of day and month, if it had to be told from the dates."""
    months: bool = False
    """Whether they name whole months, each by its first day."""


def read_stamps(cells: pd.Series, date_order: str | None = None, usual_order: str | None = None) -> Stamps:
    """Read a column of times. Each distinct text is read once. `usual_order` settles dates that fit several.

    >>> read_stamps(pd.Series(["3/4/2024 1:30 PM", "13/4/2024 24:00"])).times.astype("datetime64[m]")
    array(['2024-04-03T13:30', '2024-04-14T00:00'], dtype='datetime64[m]')
    """
    if pd.api.types.is_datetime64_any_dtype(cells):
        zoned = cells.dt.tz is not None
        times = (cells.dt.tz_convert(None) if zoned else cells).to_numpy("datetime64[us]")
        return Stamps(times, np.full(len(cells), zoned), np.ones(len(cells), bool))
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    texts = pa.array(pd.Series(distinct, dtype=str)).fill_null("")
    texts = pc.utf8_ltrim(pc.utf8_trim_whitespace(texts), "'")
    times, zoned_texts, timed = _plain_stamps(texts)
    rest = np.flatnonzero(np.isnat(times))
    if not len(rest):
        return Stamps(times[codes], zoned_texts[codes], timed[codes])
    parts = pd.DataFrame(map(_split, texts.take(rest).to_pylist()), columns=["date", "seconds", "zoned"])
    date_codes, dates = pd.factorize(parts["date"])
    try:
        days, told = _read_dates(list(dates), date_order, usual_order)
    except CellError as fault:
        row = (codes == rest[(date_codes == fault.row).argmax()]).argmax()
        raise CellError(row, str(fault)) from None
    seconds = parts["seconds"].to_numpy(float)
    times[rest] = days[date_codes] + np.round(np.nan_to_num(seconds) * 1e6).astype("timedelta64[us]")
    zoned_texts[rest] = parts["zoned"]
    timed[rest] = ~np.isnan(seconds)
    months = len(rest) == len(texts) and bool(dates.size) and _fields(dates[0])[0][2:] == [FIRST_OF_MONTH]
    return Stamps(times[codes], zoned_texts[codes], timed[codes], told, months)


def _plain_stamps(texts: pa.Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The ISO times and dates among the texts, read in one call; whether each is in UTC; and whether it is timed."""
    plain = np.asarray(pc.match_substring_regex(texts, PLAIN_ISO))
    bare = pc.replace_substring(pc.utf8_rtrim(texts.filter(plain), "Z"), "/", "-")
    times = np.full(len(texts), np.datetime64("NaT", "us"))
    try:
        times[plain] = bare.cast(pa.timestamp("us"))
    except pa.ArrowInvalid:  # one is no time, such as 30 February
        times[plain] = pd.to_datetime(bare.to_pandas(), format="ISO8601", errors="coerce")
    return times, plain & np.asarray(pc.ends_with(texts, "Z")), plain & (np.asarray(pc.binary_length(texts)) > 10)


def in_utc(cells: pd.Series, zone: str) -> pd.Series:
    """Convert a column of local times to UTC.

    Parameters
    ----------
    cells
        Times, as text or datetimes.
    zone
        Of those that name none: a zone's name, an offset, or "GPS".

    Returns
    -------
    pandas.Series
        The times, with the zone UTC; NaT where a cell is no time.
    """
    stamps = read_stamps(cells)
    times = np.where(stamps.zoned, stamps.times, nearest_utc(stamps.times, zone_name(zone)))
    return pd.Series(times, cells.index).dt.tz_localize("UTC")


def _split(text: str) -> tuple[str, float, bool]:
    """The date's text, the seconds to add to it (NaN without a time of day), and whether that gives UTC."""
    text = ORDINAL.sub(_ordinal_date, COMPACT.sub(_spelled_out, text))
    if not (clock := CLOCK.search(text)):
        return text, np.nan, False
    hour = int(clock["hour"])
    if clock["half"] and hour <= 12:
        hour = hour % 12 + 12 * (clock["half"].lower() == "p")
    sign, *offset = clock.groups()[-3:]
    minutes = 60 * hour + int(clock["minute"]) - (offset_minutes(sign, *offset) if sign else 0)
    seconds = 60 * minutes + float((clock["second"] or "0").replace(",", "."))
    return f"{text[: clock.start()]} {text[clock.end() :]}".strip(), seconds, bool(sign or clock["utc"])


def _spelled_out(found: re.Match[str]) -> str:
    year, month, day, hour, minute, second = found.groups()
    return f"{year}-{month}-{day}" + (f" {hour}:{minute}:{second or '00'}" if hour else "")


def _ordinal_date(found: re.Match[str]) -> str:
    date = str(np.datetime64(found[1], "D") + int(found[2]) - 1)
    return date if date.startswith(found[1]) else found[0]


def _read_dates(texts: list[str], date_order: str | None, usual_order: str | None) -> tuple[np.ndarray, str | None]:
    """The days, under the one order of day, month and year that reads the most of them."""
    fields = [_fields(text) for text in texts]
    readings = {
        order: np.array([_day(numbers, fixed or order) for numbers, fixed in fields], "datetime64[us]")
        for order in ([date_order] if date_order else DATE_ORDERS)
    }
    read = {order: int((~np.isnat(days)).sum()) for order, days in readings.items()}
    best, *rivals = [order for order, count in read.items() if count == max(read.values())]
    if usual_order in (best, *rivals):
        return readings[usual_order], None
    for rival in rivals:
        if (differs := readings[best].astype(np.int64) != readings[rival].astype(np.int64)).any():
            raise CellError(
                differs.argmax(),
                f"the date {texts[differs.argmax()]!r} is ambiguous: day and month could be in either order. "
                f'Give this source date_order = "{best}" or "{rival}" (d is day, m month, y year).',
            )
    return readings[best], None if rivals or date_order else best


def _fields(text: str) -> tuple[list[str], str | None]:
    """A date's three numbers, and their order if its spelling leaves no doubt."""
    if numbers := THREE_NUMBERS.fullmatch(text):
        return list(numbers.groups()), "ymd" if len(numbers[1]) == 4 else None
    if re.fullmatch(r"[-+]?[\d.,]+", text) and text.count(".") < 2:
        return [], None
    words = [word for word in re.findall(r"\d+|[^\W\d_]+", text.lower()) if not FILLER.fullmatch(word)]
    named = [
        (at, number)
        for at, word in enumerate(words)
        for number, month in enumerate(MONTHS, 1)
        if len(word) > 2 and month.startswith(word)
    ]
    for at, number in named:
        words[at] = str(number)
    if len(words) == 2 and 4 in map(len, words):
        return [*sorted(words, key=len, reverse=True), FIRST_OF_MONTH], "ymd"
    if words and len(words[0]) == 4:
        return words, "ymd"
    return words, {0: "mdy", 1: "dmy"}.get(named[0][0]) if named else None


def _day(numbers: list[str], order: str) -> np.datetime64:
    try:
        year, month, day = (dict(zip(order, numbers, strict=True))[part] for part in "ymd")
        if len(year) == 2:
            year = ("19" if year > "68" else "20") + year
        if len(year) == 4 and len(day) <= 2:
            return np.datetime64(f"{int(year):04}-{int(month):02}-{int(day):02}")
    except ValueError:
        pass
    return np.datetime64("NaT", "D")
