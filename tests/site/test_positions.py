import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from slopeplug.errors import SiteError

NORTH_EAST_UP_M = np.array([[0, 0, 0], [0.0012, 0, 0], [0, -0.0023, 0], [0.5, 0.25, -0.0034]])
NORTH, EAST, UP = NORTH_EAST_UP_M.T
# At 45 degrees north on the prime meridian, on WGS 84: metres in a degree, and the Earth-centred position.
DEGREE_NORTH_M, DEGREE_EAST_M = 111_131.777, 78_846.835
X_M, Z_M, HALF = 4_517_590.878849, 4_487_348.408866, np.sqrt(0.5)
FORMS = {
    "projected": {"Easting (m)": 512_345 + EAST, "Northing (m)": 6_371_000 + NORTH, "Height (m)": 80 + UP},
    "plain headings": {"east (m)": 512_345 + EAST, "north (m)": 6_371_000 + NORTH, "up (m)": 80 + UP},
    "geodetic": {"lat": 45 + NORTH / DEGREE_NORTH_M, "lon": EAST / DEGREE_EAST_M, "height": UP},
    "ecef": {"X": X_M + HALF * (UP - NORTH), "Y": EAST + 1e-9, "Z": Z_M + HALF * (UP + NORTH)},
}


@pytest.mark.parametrize("form", FORMS)
def test_positions_become_millimetres_from_the_first(load, form):
    table = pd.DataFrame(FORMS[form], pd.date_range("2024-01-01", periods=4, freq="h", name="time"))
    site = load(table.to_csv(), "")
    assert list(site.readings("data")) == ["north", "east", "up"]
    assert_allclose(site.displacement, 1000 * NORTH_EAST_UP_M, atol=0.001)
    assert site.coordinates.notna().all(axis=None)


def test_a_receiver_without_a_fix_is_a_gap(load):
    site = load("time,lat,lon,height\n2024-01-01 00:00,0,0,0\n2024-01-01 01:00,45,7,10\n", "")
    assert site.displacement.shape == (1, 3)


def test_the_table_of_stations_gives_local_metres(load):
    data = "time,A,B,C\n2024-01-01 00:00,1,2,3\n"
    marks = (
        f"Mark,Name,Latitude,Longitude,Elevation,Datum\na,x,45,0,0,WGS84\nB,y,{45 + 100 / DEGREE_NORTH_M},0,7,WGS84\n"
    )
    site = load(data, top='stations = "marks.csv"', files={"marks.csv": marks})
    assert_allclose(site.coordinates, [[0, 0, 0], [0, 100, 7], [np.nan] * 3], atol=0.002)
    for wrong, cause in (("A,z,45.1,0,0,", "line 4: A is listed twice"), ("C,z,145,0,0,", "not a place")):
        with pytest.raises(SiteError, match=cause):
            load(data, top='stations = "marks.csv"', files={"marks.csv": marks + wrong})


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("wild", [0, 1])
def test_a_wild_position_at_the_start_is_neither_zero_nor_place(load, form, wild):
    table = pd.DataFrame(FORMS[form]).iloc[[0, 0, 1, 2, 3]].set_axis(pd.date_range("2024-01-01", periods=5, freq="h"))
    clean = load(table.to_csv(index_label="time"), "")
    table.iloc[wild, 1] += 0.1 if form == "geodetic" else 5000
    site = load(table.to_csv(index_label="time"), "")
    assert_allclose(site.displacement.drop(table.index[1]), 1000 * NORTH_EAST_UP_M, atol=0.01)
    assert_allclose(site.coordinates, clean.coordinates)
    earlier = load(table.to_csv(index_label="time"), "", as_of=table.index[1])
    assert_allclose(earlier.displacement, site.known_by(table.index[1]).displacement)


def test_positions_are_measured_from_the_first_that_is_not_ignored(load):
    table = pd.DataFrame(FORMS["projected"]).iloc[[3, 0, 1, 2]].set_axis(pd.date_range("2024-01-01", periods=4))
    site = load(table.to_csv(), '[[events]]\nkind = "ignore"\ntime = "2024-01-01"\nend = "2024-01-01"', step="1D")
    assert_allclose(site.displacement, 1000 * NORTH_EAST_UP_M[:3], atol=0.01)
    assert_allclose(site.coordinates, [[512_345, 6_371_000, 80]], rtol=0, atol=1e-6)
