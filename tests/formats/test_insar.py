"""EGMS, StaMPS and MintPy, from files laid out as those write them."""

import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from slopeplug.errors import SiteError
from slopeplug.site import load_site

EGMS = """\
pid,latitude,longitude,easting,northing,height_ortho,temporal_coherence,mean_velocity,seasonality,20200103,20200115
1aBc,38.5,13.25,4598603.4,1739722.1,46.6,0.86,-2.1,1.0,-1.0,-1.7
1abc,38.501,13.25,4598603.4,1739833.1,56.6,0.92,-2.0,0.7,0.4,2.5
"""
STAMPS = """\
export_res_1,export_res_2,export_res_3,export_res_4,export_res_5
103.68,32.01,NaN,737792,737804
103.65,32.07,0.89,2.5,-1.25
103.66,32.08,-0.6,4.75,NaN
"""
DATES = pd.to_datetime(["2020-01-03", "2020-01-15"])
METRES = np.array([np.zeros((2, 3)), [[0.001, 0.002, 0], [np.nan, -0.004, 0.005]]], np.float32)
GEOCODED = {"X_FIRST": "7.0", "Y_FIRST": "45.0", "X_STEP": "0.001", "Y_STEP": "-0.001", "Y_UNIT": "degrees"}


def load(path, keys=""):
    site_file = path.with_name("site.toml")
    head = 'name = "Test"\nstep = "12D"\nlookback = 1\nhorizon = 1'
    site_file.write_text(f'{head}\n[[displacement]]\nfile = "{path.name}"\n{keys}')
    return load_site(site_file)


def store(path, facts=(), **layers):
    path.parent.mkdir(exist_ok=True)
    with h5py.File(path, "w") as stored:
        stored.update(layers)
        stored.attrs.update(facts)
    return path


def series(path, facts=()):
    return store(path, {"UNIT": "m", **dict(facts)}, timeseries=METRES, date=[b"20200103", b"20200115"])


def test_egms_as_delivered(tmp_path):
    with zipfile.ZipFile(tmp_path / "burst.zip", "w") as archive:
        archive.writestr("burst.xml", "<BURST/>")
        archive.writestr("burst.csv", EGMS)
    site = load(tmp_path / "burst.zip")
    assert site.stations == ["1aBc", "1abc"]
    assert_array_equal(site.times, DATES)
    assert_array_equal(site.displacement, [[-1.0, 0.4], [-1.7, 2.5]])
    assert_allclose(site.coordinates, [[0, 0, 0], [0, 111, 10]], atol=0.02)
    assert load(tmp_path / "burst.zip", "area = [4598000, 1739800, 4599000, 1740000]").stations == ["1abc"]


@pytest.mark.parametrize("data", [STAMPS, STAMPS.split("\n", 1)[1].replace(",", "  ")], ids=["table", "matrix"])
def test_stamps_adds_the_day_that_its_exporter_takes_off_and_gives_longitude_first(tmp_path, data):
    (tmp_path / "ps.csv").write_text(data)
    site = load(tmp_path / "ps.csv")
    assert site.stations == ["ps-1", "ps-2"] and bool(site.notes) == ("export_res" not in data)
    assert_array_equal(site.times, DATES)
    assert_array_equal(site.displacement, [[2.5, 4.75], [-1.25, np.nan]])
    assert_allclose(site.geographic, [[32.07, 103.65], [32.08, 103.66]])


def test_mintpy_geocoded_with_its_mask(tmp_path):
    store(tmp_path / "geo_maskTempCoh.h5", GEOCODED, mask=np.array([[1, 0, 1], [1, 1, 1]], bool))
    store(tmp_path / "maskTempCoh.h5", mask=np.zeros((2, 3), bool))
    site = load(series(tmp_path / "geo_timeseries.h5", GEOCODED))
    assert site.stations == ["r0c0", "r1c1", "r1c2"] and site.unwatched_points == 1
    assert_array_equal(site.times, DATES)
    assert_allclose(site.displacement, [[0, 0, 0], [1, -4, 5]], atol=1e-6)
    assert_allclose(site.geographic.loc["r1c2"], [44.9985, 7.0025])
    part = load(tmp_path / "geo_timeseries.h5", "area = [7.002, 44, 8, 46]")
    assert (part.stations, part.unwatched_points) == (["r1c2"], 0)


def test_mintpy_in_radar_coordinates_or_metres(tmp_path):
    assert load(series(tmp_path / "timeseries.h5")).coordinates is None
    pixel = np.arange(6, dtype=np.float32).reshape(2, 3)
    store(tmp_path / "inputs" / "geometryRadar.h5", latitude=45 + pixel / 1024, longitude=7 + 0 * pixel, height=pixel)
    store(tmp_path / "temporalCoherence.h5", temporalCoherence=0.3 + pixel / 10)
    site = load(tmp_path / "timeseries.h5", "at_least = { temporal_coherence = 0.7 }")
    assert_allclose(site.geographic.loc[["r1c1", "r1c2"], "latitude"], 45 + np.array([4, 5]) / 1024)
    assert len(site.stations) == 2
    utm = {"X_FIRST": 500000, "Y_FIRST": 4000000, "X_STEP": 80, "Y_STEP": -80, "Y_UNIT": "meters"}
    assert_allclose(load(series(tmp_path / "utm.h5", utm)).coordinates.loc["r1c1"], [500120, 3999880, 0])


def test_other_hdf5_files_are_refused_and_init_takes_one_series(run, tmp_path):
    with pytest.raises(SiteError, match="not a MintPy time series"):
        load(store(tmp_path / "velocity.h5", velocity=METRES[0]))
    with pytest.raises(SiteError, match="its unit is 'radian'"):
        load(series(tmp_path / "timeseries.h5", {"UNIT": "radian"}))
    for name in ("timeseries", "timeseries_ERA5_demErr", "timeseriesResidual"):
        series(tmp_path / f"{name}.h5", GEOCODED)
    shown = run("init", tmp_path, "--out", tmp_path, "--force").output
    assert [line for line in (tmp_path / "site.toml").read_text().splitlines() if line.startswith("file")] == [
        'file = "timeseries_ERA5_demErr.h5"'
    ]
    assert "timeseries.h5" in shown
