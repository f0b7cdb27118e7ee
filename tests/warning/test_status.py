import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slopeplug import simulate_site
from slopeplug.site.scenario import under_scenario
from slopeplug.warning import EXAMPLE_RULES, assess, replay

MORE_RULES = [
    {"level": "yellow", "quantity": "total", "covariate": "rain", "window": "24h", "enter": 10},
    {"level": "yellow", "quantity": "displacement", "window": "2h", "enter": 12},
    {"level": "orange", "quantity": "acceleration", "window": "6h", "enter": 400},
    {"level": "orange", "quantity": "tangent_angle", "window": "24h", "enter": 75},
]
FAST = {"level": "orange", "quantity": "velocity", "window": "4h", "enter": 4, "unit": "mm/h"}


@pytest.fixture(scope="module")
def pit():
    site = simulate_site(seed=1, stations=1, days=40, failure=True, noise_mm=0.7, spike_share=0.04, gap_share=0.1)
    rules = {"rules": EXAMPLE_RULES["rules"] + MORE_RULES, "steady_creep": ["2024-01-02", "2024-01-20"]}
    site = replace(site, warning_settings=rules)
    return site, replay(site)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(rows=st.integers(1, 12) | st.integers(1, 960) | st.integers(880, 960))
def test_later_readings_change_no_earlier_warning(pit, rows):
    site, timeline = pit
    assert timeline["failure_estimate"].notna().sum() > 20
    pd.testing.assert_frame_equal(replay(site.head(rows)), timeline.head(rows), rtol=1e-9)


def test_live_status_agrees_with_replay(pit):
    site, timeline = pit
    for _, row in pd.concat(
        [timeline.groupby(["level", "health"], observed=True).tail(1), timeline.tail(1)]
    ).iterrows():
        state = assess(site, row["time"]).stations[0].state
        pd.testing.assert_series_equal(pd.Series(state)[row.index[2:]], row.iloc[2:], check_names=False)


@pytest.mark.parametrize("moved", [[np.nan, np.nan], [1.0], [1.0, 2.0], [1.0, np.nan, 2.0, 2.0]])
def test_a_record_too_short_to_judge_is_unknown(site_of, moved):
    site = site_of(moved, rules=[FAST, {"level": "red", "quantity": "time_to_failure", "enter": 1}])
    assert json.loads(json.dumps(assess(site, site.times[-1]).to_dict(), allow_nan=False))["level"] == "unknown"


def forecast_of(site, mm_per_hour):
    leads = np.arange(1, 13)
    times = site.times[-1] + pd.to_timedelta(leads, "h")
    path = site.displacement.iloc[-1, 0] + mm_per_hour * leads
    return pd.DataFrame({"station": "P1", "component": "displacement", "time": times, "forecast": path})


def test_a_forecast_raises_an_advisory_and_not_the_level(site_of):
    site = site_of(np.arange(50.0), rules=[FAST])
    [station] = assess(site, site.times[-1]).with_forecast(forecast_of(site, 5)).stations
    # The slope over five readings is 1.8, 3.0 and 4.2 mm/h after one, two and three fast hours.
    assert station.level == "green"
    assert [advisory.text.split(":")[0] for advisory in station.advisories] == ["Orange likely within 3 h"]


def test_a_calm_forecast_never_lowers_a_level(site_of):
    site = site_of(5 * np.arange(50.0), rules=[FAST])
    [station] = assess(site, site.times[-1]).with_forecast(forecast_of(site, 0)).stations
    assert (station.level, station.advisories) == ("orange", ())


def test_warnings_import_neither_torch_nor_darts():
    script = "import sys, slopeplug.warning.status.site; sys.exit(bool({'torch', 'darts'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(("units", "said"), [({"rain": "in"}, "50 mm"), ({}, "50 in the file's unit")])
def test_a_rain_rule_states_its_unit(site_of, units, said):
    rule = {"level": "yellow", "quantity": "total", "covariate": "rain", "window": "24h", "enter": 50}
    site = site_of(np.arange(50.0), rain=np.zeros(50), rules=[rule])
    site = replace(site, units=units)
    storm = pd.DataFrame({"rain": 60.0}, site.times[-1:] + pd.Timedelta("2h"))
    [station] = assess(site, site.times[-1]).with_forecast(None, under_scenario(site, storm)).stations
    assert station.advisories[0].text.endswith(f"reaches {said}.")
