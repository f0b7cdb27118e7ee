"""Zones, clock changes, and which row a reading belongs to."""

import numpy as np
import pandas as pd
import pytest

from slopeplug.errors import SiteError

OSLO = 'timezone = "Europe/Oslo"'


def table(*rows):
    return "time,displacement\n" + "".join(f"{time},{mm}\n" for time, mm in rows)


def read(site):
    return {str(time): mm for time, mm in site.displacement.iloc[:, 0].dropna().items()}


def local_rows(day, zone="Europe/Oslo", scale=1):
    utc = pd.date_range(day, periods=96, freq="30min", tz="UTC")
    wall = utc.tz_convert(zone).tz_localize(None)
    return [f"{time},{station},{scale * n}\n" for n, time in enumerate(wall) for station in "AB"]


def twice(rows):
    return rows * 2


def by_station(rows):
    return sorted(rows, key=lambda row: row.split(",")[1])


@pytest.mark.parametrize("order", [list, reversed, twice, by_station])
@pytest.mark.parametrize("day", ["2024-03-30", "2024-10-26"])
def test_local_time_across_both_clock_changes(load, day, order):
    rows = order(local_rows(day))
    site = load("time,station,displacement\n" + "".join(rows), step="30min", top=OSLO)
    assert site.times[0] == pd.Timestamp(day)
    np.testing.assert_array_equal(site.displacement, np.arange(96).repeat(2).reshape(-1, 2))


def test_a_resting_instrument_fills_both_passes_of_the_hour(load):
    data = "time,station,displacement\n" + "".join(local_rows("2024-04-05", "Australia/Sydney", scale=0))
    site = load(data, step="30min", top='timezone = "Australia/Sydney"')
    np.testing.assert_array_equal(site.displacement, np.zeros((96, 2)))


def test_the_repeated_hour_is_not_guessed_from_shuffled_rows(load):
    rows = np.random.default_rng(0).permutation(local_rows("2024-10-26"))
    with pytest.raises(SiteError, match="came twice"):
        load("time,station,displacement\n" + "".join(rows), top=OSLO)


def test_a_skipped_hour_points_to_a_fixed_offset(load):
    data = table(("2024-03-31 01:00", 1), ("2024-03-31 02:00", 2))
    with pytest.raises(SiteError, match=r"line 3.*did not exist"):
        load(data, top=OSLO)
    site = load(data, 'unit = "mm"\ntimezone = "+01:00"', top=OSLO)
    assert read(site) == {"2024-03-31 00:00:00": 1, "2024-03-31 01:00:00": 2}


@pytest.mark.parametrize(
    ("data", "keys", "utc"),
    [
        (table(("2016-12-31 12:00:17", 1)), 'timezone = "GPS"', "2016-12-31 12:00:00"),
        (table(("2017-01-01 12:00:18", 1)), 'timezone = "GPS"', "2017-01-01 12:00:00"),
        (table(("2024-01-01T12:00:00Z", 1)), "", "2024-01-01 12:00:00"),
        (table(("2024-01-01 12:00 -0330", 1)), "", "2024-01-01 15:30:00"),
        ("time (UTC+2),displacement\n2024-01-01 12:00,1\n", "", "2024-01-01 10:00:00"),
        (table((1704110400, 1)), 'elapsed = { since = "1970-01-01", unit = "s" }', "2024-01-01 12:00:00"),
        (table((45292.5, 1)), 'elapsed = { since = "1899-12-30", unit = "D" }', "2024-01-01 11:00:00"),
    ],
)
def test_other_clocks(load, data, keys, utc):
    assert read(load(data, f'unit = "mm"\n{keys}', step="1s", top=OSLO)) == {utc: 1}


@pytest.mark.parametrize(("how", "value"), [("last", 9), ("mean", 4), ("median", 2)])
def test_a_row_holds_readings_after_the_last_stamp_and_up_to_its_own(load, how, value):
    times = ["00:00:00", "00:02:00", "00:30:00", "01:00:00", "02:05:00"]
    data = table(*zip((f"2024-01-01 {time}" for time in times), [7, 1, 2, 9, 5], strict=True))
    site = load(data, f'unit = "mm"\naggregate = "{how}"')
    np.testing.assert_array_equal(site.displacement.iloc[:, 0], [7, value, np.nan, 5])


@pytest.mark.parametrize("zone", ["Pacific/Auckland", "America/Denver"])
def test_a_date_is_that_days_row_in_any_zone(load, zone):
    data = table(*((f"2024-01-0{day}", day) for day in range(1, 6)))
    site = load(data, step="1D", top=f'timezone = "{zone}"\nstart = 2024-01-02\nend = "2024-01-03"')
    assert read(site) == {"2024-01-02 00:00:00": 2, "2024-01-03 00:00:00": 3}


def test_daily_rain_reaches_an_hourly_grid_when_its_day_is_over(load):
    site = load(
        table(("2024-01-01 00:00", 0), ("2024-01-02 12:00", 1)),
        'unit = "mm"\n[[covariates]]\nfile = "rain.csv"\ntotals = ["rain"]',
        top=OSLO,
        files={"rain.csv": "date,rain\n2024-01-01,30\n"},
    )
    assert site.weather["rain"].dropna().to_dict() == {pd.Timestamp("2024-01-01 23:00"): 30}


@pytest.mark.parametrize(
    ("step", "stamps"),
    [
        ("1month", ["2024-02-01", "2024-03-01", "2024-06-01"]),
        ("1ME", ["2024-01-31", "2024-03-31", "2024-05-31"]),
        ("2M", ["2024-02-01", "2024-04-01", "2024-06-01"]),
        ("1W", ["2024-01-15", "2024-03-04", "2024-06-03"]),
    ],
)
def test_surveys_on_long_steps_make_darts_series(load, step, stamps):
    data = "time,displacement,level\n2024-01-15,1,7\n2024-03-01,2,8\n2024-05-31,3,9\n"
    site = load(data, 'unit = "mm"\n[[covariates]]\nfile = "data.csv"\ncolumns = ["level"]', step=step)
    assert read(site) == {f"{stamp} 00:00:00": n for n, stamp in enumerate(stamps, 1)}
    for series in (site.series("data"), site.network(), site.covariates):
        assert series.time_index.equals(site.times) and series.freq == site.times.freq


@pytest.mark.parametrize(("step", "year"), [("1s", 2025), ("1h", 2042), ("1D", 2204), ("1h", 1024)])
def test_a_mistyped_year_is_refused_by_its_line(load, step, year):
    data = table(("2024-01-01 00:00", 1), (f"{year}-01-01 01:00", 2), ("2024-01-01 02:00", 3))
    with pytest.raises(SiteError, match=rf"{year}-01-01.*line 3.*mistyped"):
        load(data, step=step)
    assert read(load(data, top='start = "2024-01-01"\nend = "2024-12-31"'))


def test_a_vast_grid_is_refused(load):
    with pytest.raises(SiteError, match=r"limits are 20,000,000 rows"):
        load(table(*((f"2024-{month:02}-01 00:00", 1) for month in range(1, 13))), step="1s")
