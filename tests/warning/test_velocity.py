import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import linregress

from slopeplug.warning import Record, acceleration, replay, speed


def record_of(site):
    return Record.from_readings(site.readings("P1"))


@settings(max_examples=25, deadline=None)
@given(seed=st.integers(0, 1000), hours=st.integers(4, 60))
def test_speed_is_the_least_squares_slope_of_the_window(site_of, seed, hours):
    rng = np.random.default_rng(seed)
    moved = 5e9 + np.cumsum(rng.uniform(0, 3, 200))  # a UTM northing in mm
    moved[rng.random(200) < 0.2] = np.nan
    record = record_of(site_of(moved))
    estimate = speed(record, hours / 24)
    for last in range(20, len(record), 17):
        inside = (record.times <= record.times[last]) & (record.times >= record.times[last] - pd.Timedelta(hours, "h"))
        if inside.sum() > 2:
            line = linregress(record.days[inside], record.raw_mm[inside, 0])
            assert estimate.value[last] == pytest.approx(line.slope, rel=1e-8)
            assert estimate.error[last] >= line.stderr * (1 - 1e-6)


@pytest.mark.parametrize(("hours", "error_mm_per_day"), [(1, 68), (6, 9.1), (24, 1.3)])
def test_the_error_is_that_of_white_noise(site_of, rng, hours, error_mm_per_day):
    estimate = speed(record_of(site_of(20 * np.arange(3000) + rng.normal(0, 2, 3000))), hours / 24)
    assert np.nanstd(estimate.value[50:]) == pytest.approx(error_mm_per_day, rel=0.15)
    assert np.nanmedian(estimate.error) == pytest.approx(error_mm_per_day, rel=0.15)


def test_a_parabola_gives_its_acceleration(site_of):
    days = np.arange(200) / 24
    assert acceleration(record_of(site_of(0.5 * 3 * days**2)), 2).trusted()[60:] == pytest.approx(3)


def test_a_spike_counts_until_the_next_reading_shows_it_up(site_of, rng):
    moved = rng.normal(0, 0.1, 100)
    moved[80] += 100
    velocity = replay(site_of(moved))["velocity"]
    assert velocity[80] > 20
    assert velocity[81:].max() < 1


def test_a_lost_component_does_not_silence_the_others(site_of):
    moved = np.outer(np.arange(100.0), [3, 4, 0]) / 24
    moved[50:, 2] = np.nan
    last = replay(site_of(moved)).iloc[-1]
    assert (last["health"], last["velocity"]) == ("ok", pytest.approx(5))


def test_weekly_surveys_on_a_daily_grid_are_healthy_and_have_a_velocity(site_of):
    moved = np.where(np.arange(200) % 7, np.nan, 2.0 * np.arange(200))
    timeline = replay(site_of(moved, "1D"))[40:]
    assert set(timeline["health"]) == {"ok"}
    assert timeline["velocity"].to_numpy() == pytest.approx(2)
