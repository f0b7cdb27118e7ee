from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from slopeplug import Site
from slopeplug.simulation import simulate_site
from slopeplug.site.inspection.findings import inspect_site, spike_table, station_table, stopped_stations

SITE = simulate_site(days=40, stations=4, failure=True)
ROWS = np.arange(len(SITE.times))


def found(site):
    return [(finding.kind, finding.subject, finding.time) for finding in inspect_site(site)]


def with_station(values):
    table = SITE.displacement.copy()
    table["SIM02"] = np.broadcast_to(np.asarray(values, float).reshape(len(ROWS), -1), (len(ROWS), 3))
    return replace(SITE, displacement=table)


def test_noise_spikes_and_a_run_to_failure_are_no_faults():
    assert found(SITE) == []


def test_an_instrument_at_rest_is_no_fault():
    flicker = np.round(np.random.default_rng(0).normal(0, 0.25, len(ROWS))) * (ROWS < 300)
    assert found(with_station(flicker)) == []


def test_a_step_and_a_step_everywhere():
    row = next(row for row in ROWS[500:] if SITE.displacement.iloc[row - 1 : row + 1].notna().all(axis=None))
    step = 60.0 * (row <= ROWS)[:, None]
    assert found(with_station(SITE.readings("SIM02") + step)) == [("step", "SIM02", SITE.times[row])]
    (everywhere,) = inspect_site(replace(SITE, displacement=SITE.displacement + step))
    assert "base station" in everywhere.message and "slope moved" in everywhere.message


def test_frozen_readings():
    values = SITE.readings("SIM02").ffill().to_numpy().copy()
    values[400:430] = values[400]
    gapless = with_station(values + np.where((ROWS < 400) | (ROWS >= 430), ROWS * 1e-3, 0)[:, None])
    assert found(gapless) == [("frozen", "SIM02", SITE.times[400])]


@pytest.mark.parametrize("method", ["linear", "cubic", "zero"])
def test_surveys_filled_in(method):
    surveys = pd.Series(np.nan, ROWS)
    at = [*ROWS[::30], ROWS[-1]]
    surveys[at] = np.random.default_rng(0).gamma(3, 5, len(at)).cumsum()
    filled = surveys.interpolate(method).round(4 if method == "cubic" else 2)
    assert ("interpolated", "SIM02", None) in found(with_station(filled))


def test_weather_that_ends_early_or_runs_on():
    weather = SITE.weather.assign(rain=SITE.weather["rain"].cumsum())
    weather.loc[SITE.times[-30] :, "pressure"] = np.nan
    assert found(replace(SITE, weather=weather)) == [("weather", "rain", None), ("weather", "pressure", None)]


def test_a_station_that_has_stopped_is_named_and_one_that_is_read_seldom_is_not():
    mm = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), pd.date_range("2024-01-01", periods=60), [*"ABC"])
    mm.iloc[-6:, 0], mm["B"] = np.nan, mm["B"].iloc[::10]
    site = Site.from_dataframe(mm, step="1D", lookback=4, horizon=2, unit="mm")
    [finding] = stopped_stations(site, station_table(site, spike_table(site)))
    assert finding.message == "Readings stop early at A."
