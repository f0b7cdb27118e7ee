"""Readings keep their own times, and nothing known later changes what was known before."""

import pickle
from dataclasses import fields, replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal

from slopeplug.site import Readings, load_site, write_site

T = pd.Timestamp
HOURS = pd.date_range("2024-01-01", periods=200, freq="h")
DAYS = pd.date_range("2024-01-01", periods=10)
DAY_END = pd.Timedelta(days=1, microseconds=-1)
RAIN = 'unit = "mm"\n[[covariates]]\nfile = "rain.csv"\ntotals = ["rain"]\n'


def long(times, values, station="A"):
    return pd.DataFrame({"time": times, "station": station, "displacement": values})


def csv(*tables):
    return pd.concat(tables).to_csv(index=False)


def rain(times, values):
    return {"rain.csv": pd.DataFrame({"time": times, "rain": values}).to_csv(index=False)}


def seconds(values):
    return pd.to_timedelta(values, unit="s")


@pytest.mark.parametrize("offsets", [(-90, 90), (0, 3), (115, 125), (290, 310)])
def test_a_clock_that_jitters_loses_no_reading(load, offsets):
    times = HOURS + seconds(np.random.default_rng(0).integers(*offsets, 200))
    site = load(csv(long(times, np.arange(200))))
    assert_array_equal(site.displacement.iloc[:, 0].dropna(), np.arange(200))
    assert_array_equal(site.observations.times, times)
    if offsets[1] < 100:
        assert site.times.equals(HOURS)
        assert_array_equal(site.row_ends, np.maximum(times, HOURS))


@pytest.mark.parametrize(
    ("step", "first", "every", "rows"),
    [("1h", "00:05", "h", [0, 1, 2]), ("1s", "00:00:00.5", "s", [0, 1, 2]), ("1h", "00:00", "min", [0, 60, 120])],
)
def test_readings_off_the_hour_keep_their_rows(load, step, first, every, rows):
    times = pd.date_range(f"2024-01-01 {first}", periods=130, freq=every)
    site = load(csv(long(times, np.arange(130))), step=step)
    assert site.times[0] == times[0].ceil(step)
    assert site.displacement.iloc[:3, 0].tolist() == rows


def test_the_last_row_may_be_open(load):
    site = load(csv(long(DAYS + pd.Timedelta("8h"), np.arange(10))), step="1W", as_of="2024-01-10 09:00")
    assert (site.times[-1], site.row_ends[-1]) == (T("2024-01-16"),) * 2
    assert site.displacement.iloc[-1, 0] == 9
    assert site.known_by(T("2024-01-09 07:00")).times[-1] == T("2024-01-09")


def test_a_date_is_known_when_its_day_ends(load):
    hourly = pd.date_range("2024-01-02 01:00", periods=24, freq="h")
    site = load(csv(long(DAYS, np.arange(10))), RAIN, step="1D", top='timezone = "UTC-07:00"', files=rain(hourly, 1))
    ends = DAYS + pd.Timedelta("7h") + DAY_END
    assert site.dated and site.times.equals(DAYS) and site.row_ends.equals(ends)
    assert_array_equal(site.observations.times, DAYS)
    assert_array_equal(site.observations.known, ends)
    assert site.weather["rain"].dropna().to_dict() == {DAYS[1]: 24}
    assert site.known_by(ends[1]).amounts("rain").sum() == 24


def test_rain_by_date_waits_for_its_day_to_end_beside_timed_readings(load):
    site = load(csv(long(DAYS + pd.Timedelta("8h"), np.arange(10))), RAIN, step="1D", files=rain(DAYS, np.arange(10)))
    assert site.weather["rain"].to_dict() == {day + pd.Timedelta("1D"): n for n, day in enumerate(DAYS)}
    assert site.amounts("rain").index.equals(DAYS + DAY_END)
    assert np.isnan(site.known_by(T("2024-01-05 12:00")).weather["rain"].iloc[-1])


@pytest.mark.parametrize("months", [["2023-12", "2024-01"], ["2023.12", "2024.1"], ["Dec 2023", "Jan 2024"]])
def test_a_months_rain_is_known_when_the_month_is_over(load, months):
    site = load(csv(long(DAYS, 0)), RAIN, step="1D", files=rain(months, [5, 7]))
    assert site.amounts("rain").to_dict() == {T("2023-12-31") + DAY_END: 5, T("2024-01-31") + DAY_END: 7}
    site = load(csv(long(months, 0)), RAIN, step="1month", files=rain(months, [5, 7]))
    assert site.weather["rain"].tolist() == [5, 7]


def test_daily_rain_written_at_midnight_is_that_dates(load):
    files = rain(DAYS.strftime("%Y-%m-%d 00:00"), np.arange(10))
    assert_array_equal(load(csv(long(DAYS, 0)), RAIN, step="1D", files=files).weather["rain"], np.arange(10))


@pytest.mark.parametrize(
    ("as_of", "instant", "readings"),
    [
        ("2024-01-08", T("2024-01-08 16:00") - pd.Timedelta("1us"), 8),
        ("2024-01-08T00:00:00Z", T("2024-01-08 16:00") - pd.Timedelta("1us"), 8),
        (T("2024-01-08"), T("2024-01-08 16:00") - pd.Timedelta("1us"), 8),
        ("2024-01-09", T("2024-01-09 16:00") - pd.Timedelta("1us"), 9),
        ("2024-01-09T00:00Z", T("2024-01-09"), 8),
        ("2024-01-08 12:00", T("2024-01-08 04:00"), 7),
    ],
)
def test_as_of_on_a_weekly_site_given_by_date(load, as_of, instant, readings):
    site = load(csv(long(DAYS, np.arange(10))), step="1W", top='timezone = "Australia/Perth"', as_of=as_of)
    assert (site.instant(as_of, site.timezone), len(site.observations.times)) == (instant, readings)


def test_a_bare_date_is_its_midnight_unless_something_is_given_by_date(load):
    data = csv(long(HOURS, np.arange(200)))
    assert load(data, as_of="2024-01-03").times[-1] == T("2024-01-03")
    site = load(data, RAIN, files=rain(DAYS, 1), as_of="2024-01-03")
    assert (site.observations.times[-1], len(site.amounts("rain"))) == (T("2024-01-03 23:00"), 3)


def test_a_reading_dated_today_counts_now(load):
    days = pd.date_range(end=T.now("Pacific/Kiritimati").date(), periods=5) + pd.Timedelta("2D")
    site = load(csv(long(days, np.arange(5))), step="1D", top='timezone = "Pacific/Kiritimati"', as_of="now")
    assert site.observations.known[-1] == site.instant("now", "UTC") == site.now
    assert (site.times[-1], site.postdated) == (days[2], 2)


def test_replaced_tables_leave_no_stale_readings(load):
    site = load(csv(long(HOURS + seconds(600), np.arange(200))), RAIN, files=rain(HOURS + seconds(300), 1))
    assert_array_equal(pickle.loads(pickle.dumps(replace(site, horizon=1))).observations.times, HOURS + seconds(600))
    moved, wet = replace(site, displacement=site.displacement + 5), replace(site, weather=site.weather * 2)
    assert_array_equal(moved.observations.mm[:, 0], np.arange(200) + 5)
    assert_array_equal(moved.observations.raw_mm, moved.observations.mm)
    assert_series_equal(moved.amounts("rain"), site.amounts("rain"))
    assert wet.amounts("rain").to_dict() == dict.fromkeys(site.times, 2)
    assert_array_equal(wet.observations.times, site.observations.times)
    for other in (moved, wet):
        early = other.known_by(T("2024-01-02"))
        assert early.weather.index.equals(early.times) and len(early.times) == len(early.observations.times) == 24


def test_a_site_given_by_date_is_written_by_date(load, tmp_path):
    site = load(csv(long(DAYS, np.arange(10))), RAIN, step="1D", files=rain(DAYS, 1), top='timezone = "Asia/Tokyo"')
    again = load_site(write_site(site, tmp_path / "again"))
    assert again.row_ends.equals(site.row_ends)
    assert_frame_equal(again.weather, site.weather)


@pytest.mark.parametrize("lag", [-600, 0, 600])
def test_the_reference_is_that_of_the_same_round(load, lag):
    times, common = HOURS[:20] + seconds(1200), 10 * np.sin(np.arange(20))
    reference = long(times + seconds(lag), common, "R")[:15]
    site = load(csv(long(times, np.arange(20) + common), reference), top='reference = "r"')
    readings = site.observations
    assert (site.references, site.stations) == (("R",), ["A"])
    assert_allclose(readings.mm[:, 0], np.arange(20) + np.r_[np.zeros(15), common[15:] - common[14]], atol=1e-9)
    assert_array_equal(readings.unreferenced, np.arange(20) >= 15)
    assert_array_equal(readings.known[:15], times[:15] + seconds(max(lag, 0)))
    assert_array_equal(readings.known[16 if lag else 15 :], times[16 if lag else 15 :])
    assert_allclose(site.displacement.iloc[:, 0], np.r_[np.arange(15), [np.nan] * 5], atol=1e-9)


def test_estimated_offsets_are_listed(load):
    step = np.where(np.arange(20) >= 10, 1.0, 0.0)
    data = pd.DataFrame({"time": HOURS[:20], "north": 3 * step + 1, "east": 4 * step, "up": 0}).to_csv(index=False)
    offset = 'unit = "mm"\n[[events]]\nkind = "offset"\ntime = "2024-01-01 09:30"\n'
    site = load(data, offset)
    assert site.estimated_offsets == (("data", HOURS[10], 5.0),)
    assert site.head(10).estimated_offsets == site.known_by(HOURS[9]).estimated_offsets == ()
    assert load(data, f'{offset}station = "data"\nsize_mm = [3, 4, 0]').estimated_offsets == ()


def assert_same(site, other):
    for name in ("displacement", "raw", "weather", "later_weather", "edits"):
        assert_frame_equal(getattr(site, name), getattr(other, name), check_exact=True)
    for field in fields(Readings):
        assert_array_equal(getattr(site.observations, field.name), getattr(other.observations, field.name))
    assert_series_equal(site.amounts("rain"), other.amounts("rain"))
    assert site.row_ends.equals(other.row_ends)
    assert (site.events, site.estimated_offsets) == (other.events, other.estimated_offsets)


LATER_FAULTS = ["{},A,ERR", "{},A,1,2", "{},A,-9999", "{},,5", "{},A,7\n{},A,8", '{},"A,1', "{},S\udcfcd,1", "{},A,"]


@settings(max_examples=24, suppress_health_check=list(HealthCheck))
@given(
    seed=st.integers(0, 1000),
    share=st.floats(0.2, 0.95),
    step=st.sampled_from(["1h", "5h", "1D", "3D"]),
    by_date=st.tuples(st.booleans(), st.booleans()),
    strict=st.booleans(),
)
def test_nothing_known_later_changes_anything(site_file, seed, share, step, by_date, strict):
    rng = np.random.default_rng(seed)

    def series(dated, jitter_s):
        wall = pd.date_range("2024-03-01", periods=60, freq="D" if dated or step[-1] == "D" else "h")
        wall = wall if dated else wall + seconds(rng.integers(-jitter_s, jitter_s, 60))
        known = wall + DAY_END * int(dated) - pd.Timedelta("8h")
        table = pd.DataFrame({"known": known, "time": wall.astype(str), "value": rng.normal(size=60).round(2)})
        return table[(rng.random(60) < 0.8) | (table.index < 3)]

    jitter_s = rng.choice([90, 900])
    rows = pd.concat([series(by_date[0], jitter_s).assign(station=name) for name in "ABR"]).sort_values("known")
    weather = series(by_date[1], 90)
    as_of = rows["known"].quantile(share).floor("s") + pd.Timedelta(seconds=1)
    keys = f'{RAIN}[[events]]\nkind = "offset"\ntime = "{rows["time"].iloc[60]}"\n'

    def written(until, tail=""):
        data = rows[rows.known <= until][["time", "station", "value"]].to_csv(index=False) + tail
        files = {
            "rain.csv": weather[weather.known <= until][["time", "value"]].to_csv(index=False, header=["time", "rain"])
        }
        top = 'timezone = "UTC+8"\nreference = "R"'
        return site_file(data.encode(errors="surrogateescape"), keys, step=step, top=top, files=files)

    moment, end = as_of.tz_localize("UTC"), T("2030-01-01")
    then = load_site(written(as_of), as_of=moment, strict=strict)
    assert_same(then, load_site(written(end), strict=strict).known_by(as_of))
    late = rows["time"].iloc[-1]
    faults = "".join(f"{line.replace('{}', late)}\n" for line in LATER_FAULTS) + f"{late},B"
    spoilt = load_site(written(end, faults), as_of=moment, strict=strict)
    assert_same(then, spoilt)
    assert (spoilt.faults, spoilt.notes) == (then.faults, then.notes)


def test_head_and_select_keep_the_readings_of_their_rows(load):
    site = load(csv(long(HOURS + seconds(20), np.arange(200)), long(HOURS + seconds(900), -np.arange(200), "B")))
    part = site.head(5).select(["B", "A"])
    assert part.observations.table("A").iloc[:, 0].to_dict() == dict(
        zip(HOURS[:5] + seconds(20), range(5), strict=True)
    )
    assert part.observations.stations == ("B", "A") and len(part.observations.table("B")) == 4
    assert_frame_equal(part.known_by(T("2024-01-01 03:00:20")).displacement, part.displacement[:4])
