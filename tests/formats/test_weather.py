import datetime as dt

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from slopeplug.errors import SiteError
from slopeplug.site import load_site

SPAN = ("2024-07-01 00:00", "2024-07-01 02:00")
TOA5 = """"TOA5","Toe","CR1000","1","CR1000.Std.32","CPU:toe.CR1","1","Half_hour"
"TIMESTAMP","RECORD","Rain_Tot","Ext(1)","AirT_Avg"
"TS","RN","mm","cm","Deg C"
"","","Tot","Smp","Avg"
"2024-07-01 00:30:00",0,0.2,1.5,10
"2024-07-01 01:00:00",1,0.4,1.6,"NAN"
"2024-07-01 02:00:00",2,0,7999,-7999
"""
OPEN_METEO = """latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation
52.5,13.4,38.0,3600,Europe/Berlin,GMT+1

time,precipitation (mm),precipitation_probability (%)
2024-07-01T01:00,0.5,10
2024-07-01T02:00,1.5,20
2024-07-01T03:00,NaN,30
"""
SAVED = [str, lambda text: text.replace('"', "").replace(",", ";").replace(".", ",")]


@pytest.mark.parametrize("saved", SAVED)
def test_toa5(read, saved):
    site = read(saved(TOA5), "1h", beside=SPAN)
    assert (list(site.weather), site.totals) == (["Rain_Tot", "Ext(1)", "AirT_Avg"], ("Rain_Tot",))
    assert_allclose(site.weather[1:], [[0.6, 1.55, 10], [0, np.nan, np.nan]])
    assert read(saved(TOA5), "1h", 'stations = { E = "Ext(1)" }').displacement.iloc[0, 0] == 16


def test_toa5_appended_under_other_fields_in_its_own_encoding(read):
    header = "".join(TOA5.splitlines(keepends=True)[:4]).replace("Deg C", "°C")
    other = '"TOA5","Toe","CR1000","1","OS","CPU:new.CR1","2","T"\n"TIMESTAMP","Ext(1)"\n"TS","cm"\n"","Smp"\n'
    rows = ['"2024-07-01 00:00:00",0,0,1,5\n', '"2024-07-01 01:00:00",1,0,-2147483648,5\n', '"2024-07-01 02:00:00",3\n']
    text = header + rows[0] + header + rows[1] + other + rows[2]
    for encoding in ("cp1252", "utf-8"):
        site = read(text.encode(encoding), "1h", 'stations = { E = "Ext(1)" }')
        assert_allclose(site.readings("E")["displacement"], [10, np.nan, 30])


@pytest.mark.parametrize("saved", SAVED)
def test_open_meteo_keeps_its_one_offset_through_summer(read, saved):
    site = read(saved(OPEN_METEO + "\ntime,rain_sum (mm)\n2024-07-01,2\n"), "1h", beside=SPAN)
    assert site.totals == ("precipitation", "rain_sum")
    assert_allclose(site.weather, [[0.5, 10, np.nan], [1.5, 20, np.nan], [np.nan, 30, np.nan]])
    assert site.amounts("rain_sum").to_dict() == {pd.Timestamp("2024-07-01 22:59:59.999999"): 2}


def test_open_meteo_models_directions_and_current_conditions(read):
    text = OPEN_METEO.partition("time,p")[0] + (
        "time,rain (mm)\n2024-07-01T01:15,9\n\n"
        "time,rain_era5 (inch),precipitation_hours (h),wind_direction_10m (°)\n"
        "2024-07-01T01:30,1,1,340\n2024-07-01T02:00,1,1,10\n"
    )
    site = read(text, "1h", "missing = []", SPAN)
    assert site.weather.iloc[1].to_dict() == {"rain_era5": 2, "precipitation_hours": 1, "wind_direction_10m": 355}
    assert site.units["rain_era5"] == "in" and site.amounts("rain_era5").sum() == 50.8


def test_open_meteo_workbook(tmp_path):
    book = openpyxl.Workbook()
    place = [["latitude", "utc_offset_seconds"], [52.5, 28800], [], ["time", "rain_sum (mm)"]]
    for row in [*place, [dt.datetime(2024, 7, 1), 5], [dt.datetime(2024, 7, 2), "#NUM!"]]:
        book.active.append(row)
    book.save(tmp_path / "w.xlsx")
    (tmp_path / "d.csv").write_text("time,A (mm)\n2024-07-01 12:00,0\n")
    sources = '[[displacement]]\nfile = "d.csv"\n[[covariates]]\nfile = "w.xlsx"'
    (tmp_path / "site.toml").write_text(f'name = "T"\nstep = "12h"\nlookback = 2\nhorizon = 1\n{sources}')
    amounts = load_site(tmp_path / "site.toml").amounts("rain_sum")
    assert amounts.to_dict() == {pd.Timestamp("2024-07-01 15:59:59.999999"): 5}


def test_open_meteo_unix_times_and_several_locations(read):
    text = (
        "location_id,latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation\n"
        "0,1,2,3,-12600,X,X\n1,1,3,3,-12600,X,X\n\nlocation_id,time,rain (mm)\n0,1719795600,1\n1,1719795600,2\n"
    )
    with pytest.raises(SiteError, match="several locations"):
        read(text, "1h", beside=SPAN)
    assert_allclose(read(text, "1h", "keep = { location_id = 1 }", SPAN).weather, [[np.nan], [2], [np.nan]])
