from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from slopeplug import simulate_site
from slopeplug.warning import assess, replay
from slopeplug.warning.status.summary import headline

FAST = {"level": "red", "quantity": "velocity", "window": "24h", "enter": 20}
FAR = {"level": "red", "quantity": "displacement", "window": "24h", "enter": 50}
HOURS = np.arange(400.0)


def now(site):
    return assess(site, site.times[-1])


@pytest.mark.parametrize(("value", "health"), [(np.nan, "axis lost"), (599.0, "frozen")])
def test_the_loss_of_the_moving_axis_holds_the_level_and_is_named(site_of, rng, value, health):
    moved = np.outer(HOURS, [0, 2, 0]) + rng.normal(0, 0.5, (400, 3))
    moved[300:, 1] = value
    [station] = now(site_of(moved, rules=[FAST])).stations
    assert (station.level, station.health) == ("red", health)
    assert "(east)" in station.reasons[1]
    assert station.state["velocity"] == pytest.approx(48, rel=0.05)


def test_a_quiet_station_that_loses_an_axis_is_unknown_until_it_is_back(site_of, rng):
    moved = rng.normal(0, 0.5, (400, 3))
    moved[200:300, 2] = np.nan
    level = replay(site_of(moved, rules=[FAST]))["level"]
    assert (set(level[30:200]), set(level[204:300]), set(level[330:])) == ({"green"}, {"unknown"}, {"green"})


def test_an_axis_that_is_read_less_often_is_not_lost(site_of, rng):
    moved = rng.normal(0, 0.5, (400, 3))
    moved[HOURS % 6 != 0, 2] = np.nan
    assert set(replay(site_of(moved, rules=[FAST]))["level"][50:]) == {"green"}


@pytest.mark.parametrize(("step", "marks_a_reading"), [("1h", 20), ("1min", 0.3)])
def test_an_extensometer_at_the_end_of_its_range_holds_its_level(site_of, step, marks_a_reading):
    moved = 0.1 * np.round(marks_a_reading * np.minimum(np.arange(6000), 3000))
    timeline = replay(site_of(moved, step, rules=[FAST]))
    assert set(timeline["level"][1500:]) == {"red"}
    assert timeline["health"].iloc[-1] == "frozen"


def test_a_slide_that_slows_to_rest_is_green_again(site_of):
    moved = np.round(np.cumsum(20 * np.exp(-np.maximum(HOURS - 100, 0) / 15)))
    timeline = replay(site_of(moved, rules=[FAST]))
    assert (timeline["level"][100], timeline["level"].iloc[-1], timeline["health"].iloc[-1]) == ("red", "green", "ok")


@pytest.mark.parametrize("marks_a_reading", [0.3, 3])
@pytest.mark.parametrize(("slowing_readings", "frozen"), [(100, False), (400, False), (1, True)])
def test_a_coarse_instrument_is_frozen_only_if_it_stops_dead(site_of, marks_a_reading, slowing_readings, frozen):
    speeds = marks_a_reading * np.clip((1000 - np.arange(3000)) / slowing_readings, 0, 1)
    site = site_of(np.round(speeds.cumsum()), rules=[FAST | {"enter": 500}])
    assert ("frozen" in set(replay(site)["health"])) == frozen
    [station] = now(site).stations
    assert station.level == ("unknown" if frozen else "green")
    assert ("unless the slope has stopped dead" in station.reasons[0]) == frozen


@pytest.mark.parametrize(
    ("last_changes_mm", "frozen"),
    [([60, 44, 31, 23, 16, 12], True), ([9, 70, 11, 8, 12, 9], True), ([60, 25, 11, 4, 2, 1], False)],
    ids=["slowing", "uneven", "dying away"],
)
def test_uneven_movement_that_is_cut_short_is_a_pinned_instrument(site_of, rng, last_changes_mm, frozen):
    changes_mm = np.concatenate([rng.integers(30, 200, 200), last_changes_mm, [1], np.zeros(300)])
    timeline = replay(site_of(changes_mm.cumsum(), rules=[FAST | {"enter": 200}]))
    assert set(timeline["level"][-200:]) == {"red" if frozen else "green"}
    assert timeline["health"].iloc[-1] == ("frozen" if frozen else "ok")


def test_creep_of_far_less_than_a_mark_a_reading_is_not_frozen(site_of):
    assert set(replay(site_of(np.round(0.004 * np.arange(12000))))["health"][24:]) == {"ok"}


@pytest.mark.parametrize(("start_mm", "mm_per_unit"), [(100, 1000), (100, 25.4), (100, 10), (0, 1000)])
def test_a_change_to_a_larger_unit_is_never_green(site_of, rng, start_mm, mm_per_unit):
    moved = start_mm + rng.normal(0, 0.5, 400)
    moved[200:] /= mm_per_unit
    timeline = replay(site_of(moved, rules=[FAST]))
    assert set(timeline["health"][208:]) == {"rescaled"}
    assert "green" not in set(timeline["level"][208:])


def test_a_slip_towards_zero_is_no_change_of_unit_for_long(site_of, rng):
    moved = 100.0 * (HOURS < 200) + rng.normal(0, 0.5, 400)
    level = replay(site_of(moved, rules=[FAR]))["level"]
    assert (level[200], set(level[250:])) == ("red", {"green"})


def test_movement_across_an_outage_is_judged_over_the_true_time(site_of, rng):
    for moved_mm, level in [(400, "red"), (60, "unknown")]:
        moved = moved_mm * (HOURS >= 348) + rng.normal(0, 0.1, 400)
        moved[300:348] = np.nan
        timeline = replay(site_of(moved, rules=[FAR]))
        assert timeline["level"][348] == level
        assert timeline["velocity"][348] == pytest.approx(moved_mm / 49 * 24, rel=0.02)


def test_a_late_survey_is_judged(site_of):
    days = np.array([*range(0, 141, 7), 149])
    moved = np.full(150, np.nan)
    moved[days] = 3.0 * days
    last = replay(site_of(moved, "1D", rules=[FAST | {"window": "7D", "enter": 4}])).iloc[-1]
    assert (last["level"], last["velocity"]) == ("green", pytest.approx(3))


def test_staleness_follows_a_change_of_schedule(site_of, rng):
    moved = np.full(290, np.nan)
    moved[[*range(0, 280, 7), *range(280, 290)]] = rng.normal(size=50)
    site = site_of(moved, "1D", rules=[FAST | {"window": "7D"}])
    assert [assess(site, site.times[-1] + pd.Timedelta(days=age)).level for age in (3, 4)] == ["green", "unknown"]


@pytest.mark.parametrize("rules", [[], [FAST | {"enter": 5000}]])
def test_slips_reach_the_headline_with_or_without_rules(site_of, rng, rules):
    moved = rng.normal(0, 0.5, 400) + 200 * (HOURS >= 380) + 100 * (HOURS >= 390)
    status = now(site_of(moved, rules=rules))
    assert headline(status)["Jumped, and may have slipped"] == "P1"
    assert status.to_dict()["stations"][0]["slip_mm"] == pytest.approx(300, abs=5)


def test_a_spike_is_no_slip_once_the_next_reading_is_back(site_of, rng):
    site = site_of(rng.normal(0, 0.5, 400) + 200 * (HOURS == 398))
    assert assess(site, site.times[398]).stations[0].jumped
    assert list(headline(now(site))) == ["Nothing to report"]


def test_an_unknown_level_reaches_the_headline(site_of, rng):
    assert headline(now(site_of(rng.normal(size=100), rules=[FAST | {"window": "30D"}]))) == {"Level unknown": "P1"}


@pytest.mark.parametrize(("outage", "level"), [(0, "green"), (12, "unknown")])
def test_an_estimated_offset_is_raised(site_of, rng, outage, level):
    moved = rng.normal(0, 0.5, 400)
    moved[390 - outage : 390] = np.nan
    site = site_of(moved, rules=[FAST | {"window": "48h"}])
    status = now(replace(site, estimated_offsets=(("P1", site.times[390], 180.0),)))
    assert (status.level, status.to_dict()["stations"][0]["offset_mm"]) == (level, 180)
    assert "An estimated offset may hide a slip" in headline(status)


@pytest.mark.parametrize(("covered", "level"), [(["SIM01"], "unknown"), (["SIM01", "SIM02"], "green")])
def test_the_site_is_not_green_when_most_of_it_has_no_rule(covered, level):
    site = simulate_site(stations=3, days=5, gap_share=0)
    assert now(replace(site, warning_settings={"rules": [FAST | {"enter": 500, "stations": covered}]})).level == level
