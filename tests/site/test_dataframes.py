"""A researcher's own tables give the right Site, or an error that names the cause."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from slopeplug import Site
from slopeplug.errors import SiteError
from slopeplug.site import load_site, write_site

DAYS = pd.date_range("2024-03-25", periods=12, name="time")
COLUMNS = pd.MultiIndex.from_product([["B", "A"], ["north", "east", "up"]], names=["station", "component"])
TABLE = pd.DataFrame(np.arange(72.0).reshape(12, 6), DAYS, COLUMNS)
WEATHER = pd.DataFrame({"rain": np.arange(12.0)}, DAYS)
SHAPE = {"lookback": 4, "horizon": 2}


def framed(table=TABLE, **keys):
    return Site.from_dataframe(table, **{"step": "1D", "unit": "mm", **SHAPE, **keys})


def built(displacement=TABLE, weather=WEATHER, **keys):
    return Site(**{"name": "A", "displacement": displacement, "weather": weather, **SHAPE, **keys})


def test_zones_and_weather_of_another_span_and_step():
    hours = pd.date_range("2024-03-30", periods=72, freq="h", tz="Europe/Oslo")
    rain = pd.Series(1.0, pd.date_range("2024-03-01", "2024-05-01", freq="30min", tz="Asia/Tokyo"), name="rain")
    head = pd.DataFrame({"when": ["2024-03-30 12:00"], "head": [7]})
    site = framed(pd.Series(np.arange(72), hours), step="1h", weather=[rain, head], totals="rain", name="C7")
    assert (site.stations, site.timezone, site.times[0]) == (["C7"], "Europe/Oslo", pd.Timestamp("2024-03-29 23:00"))
    assert_array_equal(site.displacement.iloc[:, 0], np.arange(72))
    assert (site.weather["rain"] == 2).all()
    assert site.weather["head"].dropna().to_dict() == {pd.Timestamp("2024-03-30 11:00"): 7}


def test_site_keys_units_and_coordinates(tmp_path):
    table = pd.DataFrame({"ds": DAYS.repeat(2), "id": [1, 2] * 12, "y": np.tile([3.0, 1.0], 12), "rain": 2.0})
    marks = pd.DataFrame({"easting": [5.0, 6], "northing": [7.0, 8], "elevation": 9.0}, ["1", "2"])
    keys = {"columns": {"displacement": "y"}, "reference": "2", "units": {"rain": "inch"}}
    site = framed(table, unit="cm", totals=["rain"], coordinates=marks, **keys)
    assert (site.displacement == 20).all(axis=None) and site.coordinates.loc["1"].tolist() == [5, 7, 9]
    for each in (site, load_site(write_site(site, tmp_path)), replace(site, weather=site.weather.copy())):
        assert_allclose(each.amounts("rain"), [50.8] * 12)


def test_a_pivot_of_one_quantity():
    table = pd.DataFrame({"day": DAYS.repeat(2), "point": ["A", "B"] * 12, "los": np.arange(24.0)})
    for pivot in (table.pivot(index="day", columns="point"), table.pivot(index="day", columns="point", values="los")):
        assert_array_equal(framed(pivot).displacement, np.arange(24).reshape(12, 2))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"unit": None}, "unit of 'B/north' is not stated"),
        ({"totals": ["rian"], "weather": WEATHER}, "no column 'rian'"),
        ({"refrence": "A"}, "Did you mean 'reference'"),
        ({"table": TABLE.reset_index(drop=True)}, "which column is the time"),
        ({"table": TABLE.to_numpy()}, "must be a pandas DataFrame"),
        ({"table": pd.concat([TABLE, TABLE + 1])}, "different readings"),
    ],
)
def test_from_dataframe_names_the_cause(keys, cause):
    with pytest.raises(SiteError, match=cause):
        framed(**keys)


EARLIER = pd.DataFrame({"rain": 99.0}, pd.date_range(end="2024-03-24", periods=5))
HOURLY = pd.DataFrame({"rain": np.arange(12).repeat(24) / 24}, pd.date_range(end=DAYS[-1], periods=288, freq="h"))


@pytest.mark.parametrize(
    ("table", "weather"),
    [
        (TABLE[::-1], WEATHER[::-1]),
        (TABLE.iloc[:, [0, 3, 2, 5, 1, 4]], WEATHER["rain"]),
        (TABLE.swaplevel(axis="columns").rename_axis(columns=[None, None]), pd.concat([EARLIER, WEATHER])),
        (TABLE.set_axis([f"{station}_{axis[0].upper()}" for station, axis in COLUMNS], axis="columns"), HOURLY),
        (TABLE.tz_localize("UTC").tz_convert("Asia/Tokyo"), WEATHER.astype(int).to_period()),
    ],
)
def test_the_constructor_puts_tables_in_order(table, weather):
    site = built(table, weather, totals=["rain"])
    assert_frame_equal(site.displacement, TABLE)
    assert_frame_equal(site.weather, WEATHER)


def test_the_constructor_fills_missing_rows_and_keeps_later_weather():
    site = built(TABLE["A"].iloc[[0, 1, 2, 5]], totals=("rain",))
    assert site.times.equals(DAYS[:6]) and site.times.freq == "D" and site.stations == ["A"]
    assert site.displacement.isna().all(axis=1).tolist() == [False] * 3 + [True] * 2 + [False]
    assert_array_equal(site.amounts("rain"), np.arange(12))
    assert built(weather=None).covariates is None


def test_daily_weather_reaches_an_hourly_site_when_its_day_is_over():
    site = built(TABLE.set_axis(pd.date_range("2024-03-26 20:00", periods=12, freq="h")))
    assert site.weather["rain"].dropna().to_dict() == {pd.Timestamp("2024-03-27"): 1}


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"displacement": TABLE.reset_index(drop=True)}, "must hold times"),
        ({"displacement": TABLE.iloc[[0, 1, 1]]}, "2024-03-26 00:00:00 twice"),
        ({"displacement": TABLE.set_axis(DAYS + pd.to_timedelta(np.arange(12) ** 2, unit="s"))}, "one regular step"),
        ({"displacement": TABLE.iloc[:, [0, 0]]}, "two columns for B north"),
        ({"displacement": TABLE.astype(str)}, "not numbers"),
        ({"displacement": TABLE.rename(columns={"up": "up (m)"})}, "must be in mm"),
        ({"weather": EARLIER}, "must overlap"),
        ({"totals": ("snow",)}, "'snow' is not among"),
        ({"coordinates": pd.DataFrame({"lat": [1], "lon": [2]})}, "x, y and z"),
        ({"coordinates": pd.DataFrame(0, [0, 1], ["x", "y", "z"])}, "must name the stations"),
        ({"horizon": 0}, "horizon"),
        ({"timezone": "Mars"}, "not a time zone"),
    ],
)
def test_no_way_of_building_a_site_skips_validation(keys, cause):
    with pytest.raises(SiteError, match=cause):
        built(**keys)
    if "must name" not in cause:
        with pytest.raises(SiteError, match=cause):
            replace(built(), **keys)
