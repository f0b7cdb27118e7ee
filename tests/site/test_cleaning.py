"""Events, resets, instruments in turn, the reference station and running totals, against planted truths."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from slopeplug.errors import SiteError
from slopeplug.site import load_site

DAYS = pd.date_range("2023-09-21", periods=20, name="date")
CREEP = 2.0 * np.arange(20)
LATER = np.arange(20) >= 10


def offset_times(site, station):
    return [event.time for event in site.events if event.kind == "offset" and station in event.stations]


def wide(**columns):
    return pd.DataFrame(columns, DAYS).to_csv()


def event(kind, rest='station = "A"', time="2023-10-01"):
    return f'unit = "mm"\n[[events]]\nkind = "{kind}"\ntime = "{time}"\n{rest}'


def mm(site, station="A"):
    return site.readings(station)["displacement"].to_numpy()


@pytest.mark.parametrize(("size", "left"), [("", 0), ("size_mm = 45", 5)])
def test_an_offset_is_removed_and_listed(load, size, left):
    site = load(wide(A=CREEP + 50 * LATER, B=CREEP), event("offset", f'station = "a"\n{size}'), step="1D")
    assert_allclose(mm(site), CREEP + left * LATER)
    assert_allclose(site.raw["A"]["displacement"], CREEP + 50 * LATER)
    assert site.edits[["time", "station", "kind"]].values.tolist() == [[DAYS[10], "A", "offset"]]
    assert (offset_times(site, "A"), offset_times(site, "B")) == ([DAYS[10]], [])
    assert site.head(10).events == site.select(["B"]).events == ()
    assert site.head(10).edits.empty and site.select(["B"]).edits.empty


def test_an_unlogged_step_stays(load):
    assert_allclose(mm(load(wide(A=CREEP + 50 * LATER), step="1D")), CREEP + 50 * LATER)


def test_a_span_is_ignored_through_its_last_day(load):
    site = load(wide(A=CREEP), event("ignore", 'end = "2023-10-02"'), step="1D")
    assert_array_equal(np.flatnonzero(np.isnan(mm(site))), [10, 11])
    assert site.raw.notna().all(axis=None)


def test_a_relocation_starts_a_new_station(load):
    site = load(wide(A=CREEP + 900 * LATER), event("relocation"), step="1D")
    assert_allclose(mm(site), np.where(LATER, np.nan, CREEP))
    assert_allclose(mm(site, "A-2"), np.where(LATER, CREEP - 20, np.nan))
    assert site.events[0].stations == ("A", "A-2")


def test_an_event_for_an_unknown_station_is_refused(load):
    with pytest.raises(SiteError, match="event 1 names 'B'"):
        load(wide(A=CREEP), event("offset", 'station = "B"'), step="1D")


@pytest.mark.parametrize("keys", ['unit = "mm"\nresets = "10-01"', event("reset")])
def test_a_declared_reset_is_undone(load, keys):
    site = load(wide(A=CREEP - 18 * LATER), keys, step="1D", top='timezone = "America/Los_Angeles"')
    assert_allclose(mm(site), CREEP)


def test_instruments_in_turn_make_one_station(load):
    old, new = np.where(np.arange(20) < 8, CREEP, np.nan), np.where(LATER, CREEP + 700, np.nan)
    site = load(wide(old=old, new=new), 'unit = "mm"\nstations = { A = ["old", "new"] }', step="1D")
    assert_allclose(mm(site), np.where(np.isnan(old) & ~LATER, np.nan, CREEP))
    assert offset_times(site, "A") == [DAYS[10]]


def test_the_reference_is_taken_from_the_others(load):
    common = np.sin(np.arange(20))
    base = np.where(np.arange(20) == 4, np.nan, common + 30 * LATER)
    keys = event("offset", 'station = "R"\nsize_mm = 30')
    site = load(wide(A=CREEP + common, R=base), keys, step="1D", top='reference = "R"')
    assert site.stations == ["A"]
    assert_allclose(mm(site), np.where(np.isnan(base), np.nan, CREEP), atol=1e-12)
    assert offset_times(site, "A") == [DAYS[10]]
    assert list(site.edits["kind"]) == ["reference", "offset"]


def test_a_running_total_resets_dips_and_has_outages(load):
    total = [100, 102, 102, 101.75, 104, 3, 5, np.nan, np.nan, 30, 31, *[31] * 9]
    keys = 'unit = "mm"\n[[covariates]]\nfile = "rain.csv"\nrunning_totals = ["rain"]'
    site = load(wide(A=CREEP), keys, step="1D", files={"rain.csv": wide(RAIN=total)})
    assert_allclose(site.weather["rain"][:11], [np.nan, 2, 0, 0, 2.25, 3, 2, np.nan, np.nan, np.nan, 1])
    assert site.totals == ("rain",)


def test_totals_are_summed_and_levels_averaged_in_their_own_zone(load):
    weather = "time,rain (mm),head,remark\n2024-01-01 09:30,1,10,wet\n2024-01-01 10:00,2,20,dry\n"
    site = load(
        "time,displacement\n2024-01-01 00:00,0\n2024-01-01 01:00,1\n",
        'unit = "mm"\n[[covariates]]\nfile = "w.csv"\ntotals = ["rain"]\ntimezone = "Asia/Tokyo"',
        files={"w.csv": weather},
    )
    assert list(site.weather) == ["rain", "head"]
    assert_allclose(site.weather, [[np.nan, np.nan], [3, 15]])


def test_rain_goes_on_while_the_stations_are_silent(load):
    keys = 'unit = "mm"\n[[covariates]]\nfile = "rain.csv"\ntotals = ["rain"]'
    data = wide(A=np.where(LATER, np.nan, CREEP))
    site = load(data, keys, step="1D", files={"rain.csv": wide(rain=CREEP)}, as_of="2023-10-03 06:00")
    assert site.times[-1] == DAYS[9] and site.weather.index.equals(site.times)
    assert site.later_weather["rain"].to_dict() == {DAYS[10]: 20, DAYS[11]: 22}
    assert site.head(5).later_weather.empty


BUSY_SITE = """aggregate = "mean"
unit = "m"
[[covariates]]
file = "rain.csv"
running_totals = ["rain"]
[[events]]
kind = "offset"
time = "2024-10-26 20:10"
[[events]]
kind = "ignore"
station = "B"
time = "2024-10-27 04:00"
end = "2024-10-27 09:00"
[[events]]
kind = "relocation"
station = "A"
time = "2024-10-27 13:20"
"""


@settings(max_examples=8, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(minutes=st.integers(7 * 60, 47 * 60), step=st.sampled_from(["20min", "1h", "7h"]))
def test_as_of_sees_nothing_later(site_file, minutes, step):
    rng = np.random.default_rng(1)
    utc = pd.date_range("2024-10-26 00:07", periods=120, freq="23min", tz="UTC")
    rows = pd.DataFrame({"utc": utc.repeat(4), "station": ["B", "A", "R", "C"] * 120})
    rows[["northing", "easting", "height"]] = [6.7e6, 5e5, 300] + rng.normal(size=(480, 3)).cumsum(0) / 100
    rows = rows[(rows.station != "C") | (rows.index > 300)]
    rain = pd.DataFrame({"utc": utc, "rain": rng.random(120).cumsum() % 20})
    as_of = utc[0] + pd.Timedelta(minutes=minutes)

    def written(until):
        data, weather = (
            table[table.utc <= until]
            .assign(time=lambda t: t.utc.dt.tz_convert("Europe/Oslo").dt.tz_localize(None))
            .drop(columns="utc")
            .to_csv(index=False)
            for table in (rows, rain)
        )
        top = 'timezone = "Europe/Oslo"\nreference = "R"'
        return site_file(data, BUSY_SITE, step=step, top=top, files={"rain.csv": weather})

    whole, cut = load_site(written(utc[-1])), load_site(written(utc[-1]), as_of=as_of)
    assert as_of - pd.Timedelta("23min") < pd.Timestamp(cut.observations.times.max(), tz="UTC") <= as_of
    for other in (load_site(written(as_of), as_of=as_of), whole.known_by(as_of.tz_localize(None)).select(cut.stations)):
        for name in ("displacement", "raw", "weather", "coordinates", "edits"):
            assert_frame_equal(getattr(cut, name), getattr(other, name), check_exact=True)
        assert cut.events == other.events
