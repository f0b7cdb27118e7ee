from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from slopeplug import Site, load_site
from slopeplug.errors import SiteError
from slopeplug.site import read_scenario, write_site
from slopeplug.site.foresight import ahead
from slopeplug.site.scenario import under_scenario

NAN = np.nan
FORECASTS = '[[covariate_forecasts]]\nfile = "forecast*.csv"\n'


def site_file(folder, forecast=None, *, keys="", step="1D", top=""):
    """Ten rows of readings from 1 January, and fifteen of rain, which counts the rows."""
    times = pd.date_range("2024-01-01", periods=15, freq=step)
    pd.DataFrame({"time": times[:10], "station": "A", "displacement": range(10)}).to_csv(folder / "d.csv", index=False)
    pd.DataFrame({"time": times, "rain (mm)": range(15)}).to_csv(folder / "w.csv", index=False)
    text = f'name = "t"\nstep = "{step}"\nlookback = 4\nhorizon = 3\n{top}\n'
    text += '[[displacement]]\nfile = "d.csv"\nunit = "mm"\n'
    text += f'[[covariates]]\nfile = "w.csv"\ntotals = ["rain"]\n{keys}\n'
    if forecast:
        (folder / "forecast.csv").write_text(forecast)
    (folder / "site.toml").write_text(text + FORECASTS * bool(forecast))
    return folder / "site.toml"


ISSUES = """issued,time,Rain
2024-01-03 06:00,2024-01-04,1
2024-01-03 06:00,2024-01-05,2
2024-01-03 06:00,2024-01-06,3
2024-01-04 06:00,2024-01-05,20
2024-01-06 06:00,2024-01-07,300
"""


def test_an_origin_takes_the_newest_value_issued_by_then(tmp_path):
    found = ahead(load_site(site_file(tmp_path, ISSUES)), "rain", 3)
    expected = [[NAN] * 3, [1, 2, 3], [20, 3, NAN], [3, NAN, NAN], [300, NAN, NAN], [NAN] * 3]
    np.testing.assert_array_equal(found[1:7], expected)


@pytest.mark.parametrize("as_of", ["2024-01-04 05:00", "2024-01-04 07:00", "2024-01-05"])
def test_later_issues_are_unknown_at_the_as_of_time(tmp_path, as_of):
    path = site_file(tmp_path, ISSUES)
    full, then = load_site(path), load_site(path, as_of=as_of)
    for site in (then, full.known_by(full.instant(as_of, "UTC"))):
        values = site.covariate_forecasts["rain"].given.values.tolist()
        assert values == [1, 2, 3, 20][: 3 if "05:00" in as_of else 4]
        np.testing.assert_array_equal(ahead(site, "rain", 3), ahead(full, "rain", 3)[: len(site.times)])
    assert full.head(3).covariate_forecasts["rain"].given.values.tolist() == [1, 2, 3]


def test_a_plan_runs_past_the_as_of_time_and_the_measurements_do_not(tmp_path):
    site = load_site(site_file(tmp_path, keys='known_ahead = ["rain"]'), as_of="2024-01-05")
    assert site.amounts("rain").max() == 4 and site.later_weather.empty
    assert ahead(site, "rain", 8)[-1].tolist() == list(range(5, 13))
    assert site.future_covariates.values().ravel().tolist() == list(range(8))
    assert np.isnan(ahead(replace(site, known_ahead=()), "rain", 3)[-1]).all()


def test_finer_forecasts_are_summed_in_the_measured_unit_and_a_part_of_a_day_is_left_out(tmp_path):
    times = pd.date_range("2024-01-03 12:00", "2024-01-06 06:00", freq="6h")
    text = pd.DataFrame({"issued": "2024-01-03 06:00", "time": times, "rain (cm)": 0.1}).to_csv(index=False)
    np.testing.assert_allclose(ahead(load_site(site_file(tmp_path, text)), "rain", 3)[2], [4, 4, NAN])


def test_coarser_forecasts_are_shared_among_their_rows_in_the_sites_zone(tmp_path):
    text = "issued,time,rain\n" + "".join(f"2024-01-01 03:00,2024-01-01 0{hour}:00,{hour}\n" for hour in (6, 9))
    found = ahead(load_site(site_file(tmp_path, text, step="1h", top='timezone = "Asia/Tokyo"')), "rain", 7)
    np.testing.assert_array_equal(found[2:4], [[NAN] * 7, [2, 2, 2, 3, 3, 3, NAN]])


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (ISSUES.replace("issued", "made"), "", "no column 'issued'"),
        (ISSUES.replace("2024-01-04 06:00", "yesterday"), "", "line 5.*not a time"),
        (ISSUES.replace(",20\n", ",2o\n"), "", "line 5"),
        (ISSUES + "2024-01-04 06:00,2024-01-05,21\n", "", "different values for 2024-01-05"),
        (ISSUES, 'known_ahead = "rain"', "known_ahead and has forecasts too"),
        (None, 'known_ahead = "level"', "no column 'level'"),
    ],
)
def test_a_fault_is_named_and_costs_no_measurement(tmp_path, text, keys, message):
    with pytest.raises(SiteError, match=message):
        load_site(path := site_file(tmp_path, text, keys=keys))
    site = load_site(path, strict=False)
    assert site.faults and not any(fault.hides_stations or fault.stations for fault in site.faults)
    assert site.weather["rain"].tolist() == list(range(10))


@pytest.mark.parametrize(("text", "keys"), [(ISSUES, ""), (None, 'known_ahead = ["rain"]')])
def test_foresight_is_the_same_from_dataframes_and_once_written(tmp_path, text, keys):
    site = load_site(site_file(tmp_path, text, keys=keys))
    given = {"covariate_forecasts": pd.read_csv(tmp_path / "forecast.csv")} if text else {"known_ahead": ["rain"]}
    table, weather = (pd.read_csv(tmp_path / name) for name in ("d.csv", "w.csv"))
    shape = {"step": "1D", "lookback": 4, "horizon": 3, "unit": "mm", "totals": ["rain"]}
    for other in (
        Site.from_dataframe(table, weather=weather, **shape, **given),
        load_site(write_site(site, tmp_path / "copy")),
    ):
        assert other.foreseen == ["rain"]
        np.testing.assert_array_equal(ahead(other, "rain", 3), ahead(site, "rain", 3))


def test_a_scenario_overrides_its_own_rows_and_the_rest_is_forecast_or_dry(tmp_path):
    site = load_site(site_file(tmp_path, ISSUES), as_of="2024-01-04")
    (tmp_path / "storm.csv").write_text("time,rain (cm)\n2024-01-05,8\n")
    supposed = under_scenario(site, read_scenario(site, tmp_path / "storm.csv"))
    assert ahead(supposed, "rain", 3)[-1].tolist() == [80, 3, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,snow\n2024-01-11,8\n", "'snow' is no covariate"),
        ("time,rain\n2024-01-02,8\n", "no value of rain after the last readings"),
        ("time,rain\n2024-01-11,8\n2024-01-12,9\n2024-01-13,lots\n", "line 4"),
    ],
)
def test_a_scenario_that_would_do_nothing_is_refused(tmp_path, text, message):
    (tmp_path / "storm.csv").write_text(text)
    with pytest.raises(SiteError, match=message):
        read_scenario(load_site(site_file(tmp_path)), tmp_path / "storm.csv")
