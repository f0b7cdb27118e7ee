from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from slopeplug.site import Event
from slopeplug.warning import assess, replay
from slopeplug.warning.status.summary import movement_text


def relative_error(site, failure):
    timeline = replay(site)
    return (timeline["failure_estimate"] - failure) / (failure - timeline["time"]), timeline


@pytest.mark.parametrize(("step", "readings"), [("1s", 300), ("10min", 1000), ("1h", 200), ("1D", 40)])
def test_the_exact_series_is_recovered_within_one_percent(site_of, fukuzono, step, readings):
    site = site_of(fukuzono(readings), step)
    error, _ = relative_error(site, site.times[-1] + site.times.freq)
    assert error[int(0.6 * readings) :].notna().all()
    assert error.abs().max() < 0.01


def test_calendar_months_are_taken_at_their_own_lengths(site_of):
    times = pd.date_range("2020-01-01", periods=41, freq="MS")
    site = site_of(-100 * np.log((times[-1] - times[:-1]).days), "MS")
    error, _ = relative_error(site, times[-1])
    assert (error[30:].abs() < 0.01).all()


@pytest.mark.parametrize(("step", "readings"), [("1s", 600), ("1min", 300), ("1h", 2000), ("1D", 120)])
@pytest.mark.parametrize("axes", [1, 3])
def test_noisy_series_from_minutes_to_months(site_of, fukuzono, rng, step, readings, axes):
    moved = np.outer(fukuzono(readings, creep=readings), [-0.8, 0.5, -0.3][:axes])
    moved += rng.normal(size=moved.shape) * [1, 1, 2][:axes]
    moved[rng.random(len(moved)) < 0.05] = np.nan
    site = site_of(moved, step)
    failure = site.times[-1] + site.times.freq
    error, timeline = relative_error(site, failure)
    late = slice(-readings // 5, -5)
    assert (error[late].abs() < 0.3).all()
    assert (timeline["failure_earliest"][late] <= failure).all()
    assert (timeline["failure_latest"][late] >= failure).all()
    assert not (timeline["failure_earliest"] < timeline["time"]).any()


@pytest.mark.parametrize(("step", "readings"), [("1h", 600), ("1D", 120)])
def test_the_window_holds_a_failure_that_comes_later_than_fukuzonos(site_of, rng, step, readings):
    share = np.arange(-readings, readings) / readings
    site = site_of(np.cumsum(100 / readings / (1 - np.maximum(share, 0)) ** 2) + rng.normal(size=len(share)), step)
    latest = replay(site)["failure_latest"].dropna()
    assert len(latest) > readings / 3
    assert (latest >= site.times[-1]).mean() > 0.9


def test_a_window_says_that_the_slope_may_yet_slow_down(site_of, fukuzono):
    site = site_of(fukuzono(200)[:180])
    status = assess(site, site.times[-1])
    assert movement_text(status.stations[0], status.clock)[1].endswith("fail later or not at all.")


def test_a_surge_that_is_slowing_has_no_window(site_of, fukuzono, rng):
    velocity = np.diff(fukuzono(200, creep=200)[:380])
    site = site_of(np.cumsum([*velocity, *velocity[::-1]]) + rng.normal(0, 0.5, 2 * len(velocity)))
    estimate = replay(site)["failure_estimate"]
    assert estimate[370:379].notna().all()
    assert estimate[405:].isna().all()


def test_no_fit_reaches_across_a_logged_step(site_of, fukuzono):
    site = site_of(fukuzono(200))
    site = replace(site, events=(Event("offset", ("P1",), site.times[170]),))
    assert assess(site, site.times[169]).stations[0].has_failure_window
    assert assess(site, site.times[172]).to_dict()["stations"][0]["failure_withheld"].endswith("a logged step")
    assert assess(site, site.times[185]).stations[0].has_failure_window


def test_a_time_that_passes_in_silence_is_imminent(site_of, fukuzono):
    site = site_of(fukuzono(200)[:180])
    assert not assess(site, site.times[-1]).stations[0].imminent
    later = site.times[-1] + pd.Timedelta(days=2)
    station = assess(site, later).stations[0]
    assert (station.imminent, station.health, station.state["failure_estimate"]) == (True, "stale", later)


@pytest.mark.parametrize("peak_mm_per_day", [1, 10, 100])
def test_a_season_that_the_station_has_survived_gets_an_onset_and_no_date(site_of, rng, peak_mm_per_day):
    days = np.arange(4 * 365)
    velocity = peak_mm_per_day * (0.1 + np.exp(-0.5 * ((days % 365 - 200) / 25) ** 2))
    timeline = replay(site_of(np.cumsum(velocity) + rng.normal(0, 0.3, len(days)), "1D"))
    assert timeline["onset"][195::365].notna().all()
    assert timeline["failure_estimate"][365:].isna().all()


def test_an_exponential_rise_gets_no_date(site_of, rng):
    days = np.arange(300)
    site = site_of(np.cumsum(np.exp((days - 200) / 25)) + rng.normal(0, 0.01, 300), "1D")
    assert replay(site)["failure_estimate"].notna().mean() < 0.02
    assert assess(site, site.times[-1]).stations[0].state["withheld"].endswith("not clearly of the failing kind")


def test_a_failure_after_survived_seasons_is_dated(site_of, rng, fukuzono):
    days = np.arange(3 * 365)
    seasons = np.cumsum(5 * np.exp(-0.5 * ((days % 365 - 150) / 25) ** 2))
    moved = seasons + np.append(np.zeros(len(days) - 100), fukuzono(100, scale_mm=200)) + rng.normal(0, 0.5, len(days))
    site = site_of(moved, "1D")
    error, _ = relative_error(site, site.times[-1] + site.times.freq)
    assert (error[-20:].abs() < 0.3).all()
