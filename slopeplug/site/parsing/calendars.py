"""Dates written as numbers: decimal years, year.month, and a year with its day of the year."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from slopeplug.site.parsing.clock import DAY, CellError
from slopeplug.site.parsing.stamps import Stamps

YEAR_AND_FRACTION = r"((?:19|20)\d\d)(?:[.,](\d+))?"
CLOSEST_DATES_DAYS = 0.6


def holds_years(cells: pd.Series) -> bool:
    """Whether most of a column's first cells are years, and some of those have a fraction."""
    sample = [str(cell).strip() for cell in cells.iloc[:50].tolist() if not pd.isna(cell)]
    years = [cell for cell in sample if re.fullmatch(YEAR_AND_FRACTION, cell)]
    return 2 * len(years) > len(sample) and max(map(len, years)) > 4


def read_years(cells: pd.Series, fraction: str | None) -> Stamps:
    """Read 2020.5 as a "decimal" year or, if `fraction` is "month", as May 2020. None tells which from the cells.

    >>> read_years(pd.Series(["2020.9", "2020.1", "2020.11", "2021.1"]), None).times.astype("datetime64[M]")
    array(['2020-09', '2020-10', '2020-11', '2021-01'], dtype='datetime64[M]')
    """
    codes, distinct = pd.factorize(cells.astype(str).fillna("").str.strip())
    parts = pd.Series(distinct).str.extract(f"^{YEAR_AND_FRACTION}$")
    years, digits = parts[0].astype(float).to_numpy(), parts[1].fillna("0")
    months = digits.astype(float).where(digits.str.len() <= 2, 0).to_numpy()
    is_month = (months >= 1) & (months <= 12)
    if fraction is None and is_month[np.isfinite(years)].mean() > 0.95:
        if not (months > 10).any():
            row = int(np.isfinite(years)[codes].argmax())
            raise CellError(
                row,
                f"the time {distinct[codes[row]]!r} is a number, and could be a decimal year or a year and month. "
                'Give this source year_fraction = "decimal" or "month".',
            )
        fraction = "month"
    if fraction == "month":
        years, months = np.where(is_month, years, np.nan)[codes], months[codes]
        if not (digits == "10").any():
            months = _with_octobers(years, months, (digits == "1").to_numpy()[codes])
        times, timed = month_starts(years, months), False
    else:
        times, timed = _decimal_years(years, ("0." + digits).astype(float).to_numpy(), int(digits.str.len().max()))
        times = times[codes]
    return Stamps(times, np.zeros(len(codes), bool), np.full(len(codes), timed), months=fraction == "month")


def month_starts(years: np.ndarray, months: np.ndarray | int) -> np.ndarray:
    """The first instant of each month; NaT where the year is NaN."""
    since_1970 = ((years - 1970) * 12 + months - 1).astype("timedelta64[M]")
    return (np.datetime64("1970-01") + since_1970).astype("datetime64[us]")


def day_of_year(years: np.ndarray, days: np.ndarray) -> np.ndarray:
    """The time of day number `days`, where 1.5 is noon on 1 January. NaT if the year has no such day."""
    years = np.where((years >= 1000) & (years <= 9999) & (years % 1 == 0), years, np.nan)
    days = np.where((days >= 1) & (days < 367), days, np.nan)
    times = month_starts(years, 1) + np.round((days - 1) * 86_400).astype("timedelta64[s]")
    return np.where(times < month_starts(years + 1, 1), times, np.datetime64("NaT"))


def _with_octobers(years: np.ndarray, months: np.ndarray, doubtful: np.ndarray) -> np.ndarray:
    """A spreadsheet writes 2020.10 as 2020.1. That is October where the rows around it say so."""
    told = np.where(doubtful, np.nan, 12 * years + months)
    way = -1 if np.sign(np.diff(told[np.isfinite(told)])).sum() < 0 else 1
    runs = pd.Series(told[::way])
    before, after = (near.to_numpy()[::way] - 12 * years for near in (runs.ffill(), runs.bfill()))
    autumn = ((before >= 2) & (before <= 9)) | (after == 11) | (after == 12)
    return np.where(doubtful & autumn & ~((after >= 2) & (after <= 9)), 10, months)


def _decimal_years(years: np.ndarray, shares: np.ndarray, decimals: int) -> tuple[np.ndarray, bool]:
    """Times, and whether they have a time of day. Twelfths are months, and values a day or more apart are dates."""
    rounding = 0.51 * 10.0**-decimals + 1e-9
    known = np.isfinite(years)
    for middle in (0, 0.5):
        months = np.round(12 * shares - middle)
        if decimals > 1 and known.sum() > 2 and (np.abs((months + middle) / 12 - shares)[known] <= rounding).all():
            return month_starts(years, months + 1), False
    starts = month_starts(years, 1)
    days = shares * ((month_starts(years + 1, 1) - starts) / DAY)
    if (365 * np.diff(np.unique((years + shares)[known])) >= CLOSEST_DATES_DAYS).all():
        return starts + np.floor(days + min(366 * rounding, 0.25)).astype("timedelta64[D]"), False
    return starts + np.round(days * 86_400).astype("timedelta64[s]"), True
