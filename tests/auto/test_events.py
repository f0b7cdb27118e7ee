"""Events unlike anything in the training record, on simulated hourly readings with 1 mm of noise."""

import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries

from slopeplug.forecasting import record_of
from slopeplug_auto import AutoModel
from slopeplug_auto.seasons import calendar_period
from slopeplug_pretrained import PretrainedModel

HOURS = np.arange(1000.0)
FAILING = np.where(HOURS > 500, -100 * np.log(1 - (HOURS - 500) / 501), (HOURS - 500) * 100 / 501)


def day_ahead(truth, origin, seed=0, kind=AutoModel):
    """The 5%, 50% and 95% movement over 24 hours, by a model fitted on all readings up to the origin."""
    readings = (truth + np.random.default_rng(seed).normal(size=len(truth)))[: origin + 1]
    series = TimeSeries(pd.date_range("2024", periods=len(readings), freq="h"), readings)
    model = kind(96, 24).fit(series)
    return model.forecast_quantiles(record_of(model, series), np.array([origin]))[0, -1, 0] - readings[-1]


@pytest.mark.parametrize("kind", [AutoModel, PretrainedModel])
def test_31_hours_before_a_failure_the_forecast_follows_the_curve(kind):
    low, median, high = np.array([day_ahead(FAILING, 970, seed, kind) for seed in range(3)]).T
    moved = FAILING[994] - FAILING[970]
    assert median == pytest.approx(moved, rel=0.1)
    assert ((low < moved) & (moved < high)).all()


def test_a_failure_within_the_horizon_gives_finite_ordered_quantiles_above_the_present_speed():
    low, median, high = day_ahead(FAILING, 990)
    assert low < median < high < np.inf
    assert median > 24 * (FAILING[990] - FAILING[989])


@pytest.mark.parametrize(("speed", "kind"), [(5, AutoModel), (-40, AutoModel), (5, PretrainedModel)])
def test_a_first_surge_that_has_held_its_speed_for_twelve_hours_is_carried_on(speed, kind):
    low, median, high = day_ahead(speed * np.clip(HOURS - 900, 0, None), 912, kind=kind)
    assert median == pytest.approx(24 * speed, rel=0.1)
    assert low < 24 * speed < high


def test_after_three_hours_of_a_surge_the_band_holds_both_its_going_on_and_its_easing():
    low, _, high = day_ahead(50 * np.clip(HOURS - 900, 0, None), 903, kind=PretrainedModel)
    assert low < 0.25 * 1200 < 1200 < high


def test_a_surge_that_is_well_past_its_peak_is_not_carried_on():
    truth = (40 * np.exp(-0.5 * ((HOURS - 930) / 10) ** 2)).cumsum()
    low, median, high = day_ahead(truth, 940, kind=PretrainedModel)
    assert median < 1.5 * (truth[964] - truth[940]) < 0.4 * 24 * (truth[940] - truth[939])
    assert low < truth[964] - truth[940] < high


@pytest.mark.parametrize("kind", [AutoModel, PretrainedModel])
def test_creep_of_ten_thousand_times_the_noise_is_forecast_to_within_that_noise(kind):
    assert day_ahead(-1e4 * HOURS, 600, kind=kind) == pytest.approx(-24e4, abs=6)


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
