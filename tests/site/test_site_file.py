from dataclasses import replace
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal

from slopeplug.errors import SiteError
from slopeplug.simulation import simulate_site
from slopeplug.site import limits, load_site, write_site
from slopeplug.site.settings import read_settings

DATA = "time,A,B\n2024-01-01 00:00,1,2\n"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"top": "horizen = 3"}, "'horizen' is unknown.*'horizon'"),
        ({"source": 'units = "mm"'}, "displacement 1.*'units' is unknown.*'unit'"),
        ({"source": 'unit = "mm"\nstart = "2024-01-01"'}, "belongs at the top"),
        ({"step": "1m"}, "not a step"),
        ({"top": 'timezone = "Mars"'}, "not a time zone"),
        ({"top": 'start = "01/02/2024"'}, "start.*not a time"),
        ({"top": "split = [0.9, 0.5]"}, "split"),
        ({"top": 'reference = "Z"'}, "reference 'Z'"),
        ({"top": 'stations = "nowhere.csv"'}, "No file matches"),
        ({"top": "name = again"}, "TOML"),
        ({"source": 'unit = "mm"\nresets = "01/10"'}, "month-day"),
        ({"source": 'unit = "mm"\nstations = { A = "AA" }'}, "no column 'AA'. Did you mean 'A'"),
    ],
)
def test_a_wrong_key_is_named(load, changes, cause):
    with pytest.raises(SiteError, match=cause):
        load(DATA, **changes)


@pytest.mark.parametrize("limit", ["MOST_STATIONS", "MOST_BYTES", "MOST_CELLS"])
def test_limits_are_held(load, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(SiteError, match="limit"):
        load(DATA)


def test_a_written_site_loads_whole(tmp_path):
    site = simulate_site(days=5, stations=2)
    names = {"SIM01": '=HYPERLINK("x")', "SIM02": "北, <b>"}
    site = replace(
        site,
        displacement=site.displacement.rename(columns=names),
        coordinates=site.coordinates.rename(index=names),
        timezone="Australia/Perth",
        split=(0.6, 0.8),
        model_settings={"darts:TiDEModel": {"n_epochs": 3}},
        warning_settings={"rules": [{"level": "red", "enter": 5.0}]},
    )
    again = load_site(write_site(site, tmp_path))
    assert ",=" not in (tmp_path / "displacement.csv").read_text(encoding="utf-8")
    for name in ("displacement", "weather", "coordinates"):
        assert_frame_equal(getattr(again, name), getattr(site, name), check_index_type=False)
    for name in ("name", "totals", "timezone", "split", "simulated", "model_settings", "warning_settings"):
        assert getattr(again, name) == getattr(site, name)


def test_one_and_three_axes_share_a_site(load, tmp_path):
    data = "time,station,north,east,up,displacement\n2024-01-01 01:00,G,1,2,3,3.7\n2024-01-01 01:00,X,,,,4\n"
    site = load(data)
    assert site.displacement.iloc[0].tolist() == [1, 2, 3, 4]
    assert_frame_equal(load_site(write_site(site, tmp_path / "again")).displacement, site.displacement)


def test_a_logged_offset_of_a_three_axis_station_is_written_and_read_back(load, tmp_path):
    data = "time,station,north,east,up\n" + "".join(f"2024-01-01 0{hour}:00,G,{hour},0,0\n" for hour in range(6))
    offset = '[[events]]\nkind = "offset"\nstation = "G"\ntime = "2024-01-01 03:00"\nsize_mm = [1, 2, 3]'
    site = load(data, f'unit = "mm"\n{offset}')
    again = load_site(write_site(site, tmp_path / "again"))
    assert_frame_equal(again.displacement, site.displacement)
    assert all([(one.kind, one.time) for one in each.events] == [("offset", site.times[3])] for each in (again, site))


def test_the_example_site_files_are_valid():
    examples = sorted((Path(__file__).parents[2] / "examples" / "sites").glob("*.toml"))
    assert [read_settings(path).horizon for path in examples] == [24, 7, 60, 14]
