import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.stats import linregress

from slopeplug.warning import assess, replay
from slopeplug.warning.motion.velocity import acceleration, speed
from slopeplug.warning.onsets.ladder import empty_ladder, fill_ladder
from slopeplug.warning.readings.record import build_record


def record_of(site):
    return build_record(site.observations, step_days=1 / 24)[0]


@settings(max_examples=25, deadline=None)
@given(seed=st.integers(0, 1000), hours=st.integers(4, 60))
def test_speed_is_the_least_squares_slope_of_the_window(site_of, seed, hours):
    rng = np.random.default_rng(seed)
    moved = 5e9 + np.cumsum(rng.uniform(0, 3, 200))  # a UTM northing in mm
    moved[rng.random(200) < 0.2] = np.nan
    record = record_of(site_of(moved))
    estimate = speed(record, hours / 24)
    hour, read = np.flatnonzero(np.isfinite(moved)), moved[np.isfinite(moved)] - record.cycle_mm[0] - 5e9
    for last in range(20, len(hour), 17):
        inside = (hour <= hour[last]) & (hour >= hour[last] - hours)
        if inside.sum() > 2:
            line = linregress(hour[inside] / 24, read[inside])
            assert estimate.value[last] == pytest.approx(line.slope, rel=1e-6)
            assert estimate.error[last] >= line.stderr * (1 - 1e-4)


def test_every_rung_of_the_ladder_has_the_least_squares_slope(site_of, rng):
    moved = np.cumsum(rng.uniform(0, 3, 400))
    moved[rng.random(400) < 0.2] = np.nan
    record = record_of(site_of(moved))
    ladder = empty_ladder(record)
    assert fill_ladder(ladder, record, 0) == 8
    for rung in range(8):
        window = slice(300 - 2 ** (rung + 1), 300)
        slope = np.polyfit(record.days[window], record.mm[0, window], 1)[0]
        assert ladder.velocity[rung, 0, 299] == pytest.approx(slope)


@pytest.mark.parametrize(("hours", "error_mm_per_day"), [(1, 68), (6, 9.1), (24, 1.3)])
def test_the_error_is_that_of_white_noise(site_of, rng, hours, error_mm_per_day):
    estimate = speed(record_of(site_of(20 * np.arange(3000) + rng.normal(0, 2, 3000))), hours / 24)
    assert np.nanstd(estimate.value[50:]) == pytest.approx(error_mm_per_day, rel=0.15)
    assert np.nanmedian(estimate.error) == pytest.approx(error_mm_per_day, rel=0.15)


def flicker(white):
    frequencies = np.arange(1, len(white) // 2 + 2)[:, None]
    return np.fft.irfft(np.fft.rfft(white, axis=0) / np.sqrt(frequencies), axis=0)


NOISES = {
    "white": lambda white: white,
    "flicker": flicker,
    "random walk": lambda white: white[::-1] + 0.3 * white.cumsum(axis=0),
    "autoregressive": lambda white: lfilter([1], [1, -0.9], white, axis=0),
}


@pytest.mark.parametrize("kind", NOISES)
@pytest.mark.parametrize(("axes", "mm_per_day"), [(1, 200), (3, 0)], ids=["moving", "three axes at rest"])
def test_the_truth_is_within_two_stated_errors_on_any_noise(site_of, rng, kind, axes, mm_per_day):
    moved = NOISES[kind](rng.normal(size=(8000, axes))) + mm_per_day * np.arange(8000)[:, None] / 24
    record = record_of(site_of(moved))
    estimate = speed(record, 1)
    gain = acceleration(record, estimate)
    misses, errors = (estimate.value - mm_per_day)[240:], estimate.error[240:]
    assert np.mean(abs(misses) < 2 * errors) > 0.92
    assert np.median(errors) == pytest.approx(np.sqrt(np.mean(misses**2)), rel=0.25)
    assert np.mean(abs(gain.value[240:]) < 2 * gain.error[240:]) > 0.9


def test_slips_and_acceleration_are_not_taken_for_noise(site_of, rng):
    hours = np.arange(1000)
    moved = 0.002 * hours**2 + 100 * (hours // 300) + rng.normal(0, 2, 1000)
    assert np.median(speed(record_of(site_of(moved)), 1).error[-70:]) == pytest.approx(1.3, rel=0.3)


@pytest.mark.parametrize("window", [{"window": "12h"}, {"window": "24h"}, {}], ids=["12h", "24h", "no window"])
def test_a_daily_cycle_sets_no_displacement_rule_once_it_is_learnt(site_of, rng, window):
    hours = np.arange(300)
    moved = 8 * np.cos(2 * np.pi * hours / 24) + rng.normal(0, 0.2, 300) + 6 * (hours >= 280)
    site = site_of(moved, rules=[{"level": "red", "quantity": "displacement", "enter": 5, **window}])
    level = replay(site)["level"]
    assert (set(level[73:280]), level[280]) == ({"green"}, "red")
    if window != {"window": "24h"}:
        assert "too new for its daily cycle" in assess(site, site.times[36]).stations[0].reasons[-1]


def test_a_parabola_gives_its_acceleration(site_of):
    days = np.arange(200) / 24
    record = record_of(site_of(0.5 * 3 * days**2))
    assert acceleration(record, speed(record, 1)).trusted()[60:] == pytest.approx(3)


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
    assert (last["health"], last["velocity"]) == ("axis lost", pytest.approx(5))


def test_weekly_surveys_on_a_daily_grid_are_healthy_and_have_a_velocity(site_of):
    moved = np.where(np.arange(200) % 7, np.nan, 2.0 * np.arange(200))
    timeline = replay(site_of(moved, "1D"))[40:]
    assert set(timeline["health"]) == {"ok"}
    assert timeline["velocity"].to_numpy() == pytest.approx(2)


@pytest.mark.parametrize("step_hours", [1 / 6, 1, 3])
def test_a_daily_cycle_is_taken_out_of_velocity(site_of, rng, step_hours):
    days = np.arange(0, 15, step_hours / 24)
    cycle = 5 * np.sin(2 * np.pi * days) + 2 * np.cos(4 * np.pi * days)
    site = site_of(
        2 * days + cycle + rng.normal(0, 0.1, len(days)), pd.Timedelta(hours=step_hours), velocity_window="24h"
    )
    velocity = replay(site)["velocity"].to_numpy()
    assert np.abs(velocity[(days > 1) & (days < 2)] - 2).max() > 3
    assert velocity[days > 3.5] == pytest.approx(2, abs=0.6)


def test_a_step_teaches_no_cycle(site_of, rng):
    hours = np.arange(400)
    for at in (20, 60, 200):
        velocity = replay(site_of(100.0 * (hours >= at) + rng.normal(0, 0.2, 400)))["velocity"]
        assert velocity[at + 25 :].max() < 1


def test_monthly_surveys_give_the_speed_of_the_last_month(site_of):
    site = site_of([*np.arange(20.0), 19 + 31 * 6], "MS")  # the last interval is August
    assert replay(site)["velocity"].iloc[-1] == pytest.approx(6)
