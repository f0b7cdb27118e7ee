import numpy as np
import pytest
from numpy.testing import assert_allclose

from slopeplug.errors import SiteError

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


@pytest.mark.parametrize("saved", SAVED)
def test_open_meteo_keeps_its_one_offset_through_summer(read, saved):
    site = read(saved(OPEN_METEO + "\ntime,rain_sum (mm)\n2024-07-01,2\n"), "1h", beside=SPAN)
    assert site.totals == ("precipitation",)
    assert_allclose(site.weather, [[0.5, 10], [1.5, 20], [np.nan, 30]])


def test_open_meteo_unix_times_and_several_locations(read):
    text = (
        "location_id,latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation\n"
        "0,1,2,3,-12600,X,X\n1,1,3,3,-12600,X,X\n\nlocation_id,time,rain (mm)\n0,1719795600,1\n1,1719795600,2\n"
    )
    with pytest.raises(SiteError, match="several locations"):
        read(text, "1h", beside=SPAN)
    assert_allclose(read(text, "1h", "keep = { location_id = 1 }", SPAN).weather, [[np.nan], [2], [np.nan]])
