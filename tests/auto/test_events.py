"""Events unlike anything in the training record, on simulated hourly readings with 1 mm of noise."""

import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries

import slopeplug
from slopeplug.forecasting import Record, record_of
from slopeplug.warning import fit_failures, replay
from slopeplug.warning.onsets.windows import FailureFits
from slopeplug_auto import AutoModel, failing
from slopeplug_auto.seasons import calendar_period

HOURS = np.arange(1000.0)
FAILING = np.where(HOURS > 500, -100 * np.log(1 - (HOURS - 500) / 501), (HOURS - 500) * 100 / 501)


def day_ahead(truth, origin, seed=0):
    """The 5%, 50% and 95% movement over 24 hours, by a model fitted on all readings up to the origin."""
    readings = (truth + np.random.default_rng(seed).normal(size=len(truth)))[: origin + 1]
    series = TimeSeries(pd.date_range("2024", periods=len(readings), freq="h"), readings)
    model = AutoModel(96, 24).fit(series)
    windows = record_of(model, series, None).windows(np.array([origin]), model.window_length)
    return model.forecast(windows)[0, -1, 0] - readings[-1]


def test_31_hours_before_a_failure_the_forecast_follows_the_curve():
    low, median, high = np.array([day_ahead(FAILING, 970, seed) for seed in range(5)]).T
    moved = FAILING[994] - FAILING[970]
    assert median == pytest.approx(moved, rel=0.2)
    assert ((low < moved) & (moved < high)).all()


def test_a_failure_within_the_horizon_gives_finite_ordered_quantiles_above_the_present_speed():
    low, median, high = day_ahead(FAILING, 990)
    assert low < median < high < np.inf
    assert median > 24 * (FAILING[990] - FAILING[989])


@pytest.mark.parametrize(("earliest", "latest", "vague"), [(24, 45, False), (12, 200, True)])
def test_a_vague_window_is_followed_gently_and_its_band_holds_the_likeliest_curve(monkeypatch, earliest, latest, vague):
    fits = FailureFits(np.array([[earliest, 31.0, latest]]), np.array([[100 / 31]]))
    monkeypatch.setattr(failing, "fit_failures", lambda *_: fits)
    _, median, high = day_ahead(FAILING, 970)
    curve, present_speed = FAILING[994] - FAILING[970], FAILING[970] - FAILING[946]
    assert present_speed < median < 0.7 * curve if vague else median == pytest.approx(curve, rel=0.01)
    assert high > curve


def test_the_failure_time_of_a_window_is_the_warnings_own():
    site = slopeplug.simulate_site(seed=0, stations=1, failure=True)
    fits = fit_failures(Record.from_site(site).readings_mm[None], 1 / 24)
    given = replay(site).iloc[-1][["failure_earliest", "failure_estimate", "failure_latest"]]
    assert fits.steps_left[0] == pytest.approx(
        [(time - site.times[-1]) / pd.Timedelta("1h") for time in given], abs=0.01
    )


def test_a_speed_that_was_survived_withholds_an_early_failure_window():
    readings = (FAILING[400:850] + np.random.default_rng(0).normal(size=450))[None, :, None]
    assert np.isfinite(fit_failures(readings, 1 / 24).steps_left).all()
    assert np.isnan(fit_failures(readings, 1 / 24, survived_mm_per_day=500).steps_left).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_first_surge_is_followed_after_ten_hours(seed):
    low, median, high = day_ahead(5 * np.clip(HOURS - 900, 0, None), 910, seed)
    assert 0 < low + 20 < 120 < high
    assert median > 50


def test_a_day_after_a_single_step_it_forecasts_rest():
    low, median, high = day_ahead(100.0 * (HOURS >= 900), 923)
    assert abs(median) < 4
    assert high - low < 50


def test_movement_during_an_outage_is_not_taken_back():
    low, median, high = day_ahead(np.where((HOURS >= 850) & (HOURS < 900), np.nan, 400.0 * (HOURS >= 900)), 900)
    assert low < 0 < high
    assert median > -5


def test_creep_goes_on_after_a_long_outage():
    assert day_ahead(np.where((HOURS >= 500) & (HOURS < 900), np.nan, HOURS), 902)[1] == pytest.approx(24, abs=3)


def test_a_very_long_record_has_a_calendar():
    assert calendar_period(pd.date_range("1990", periods=300_000, freq="h")) == pytest.approx(24)
