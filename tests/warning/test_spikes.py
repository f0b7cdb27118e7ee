"""A jump sets its level at once and is called unconfirmed; once it is shown to be a spike, nothing of it is left."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from slopeplug.report.replay import StationReplay
from slopeplug.site import Event
from slopeplug.warning import assess, replay
from slopeplug.warning.levels.timeline import Timeline, replay_table
from slopeplug.warning.status.summary import headline

HOURS = np.arange(200.0)
FAST = {"level": "red", "quantity": "velocity", "window": "24h", "enter": 20}
FAR = {"level": "red", "quantity": "displacement", "window": "24h", "enter": 30}


def spiked(values, at, size, readings=1):
    return values + size * np.isin(np.arange(len(values)), range(at, at + readings))


def marks(site):
    """A letter for each level, in capitals where it is unconfirmed."""
    rows = replay(site)[["level", "unconfirmed"]].itertuples(index=False)
    return "".join(level[0].upper() if unconfirmed else level[0] for level, unconfirmed in rows)


@pytest.mark.parametrize("readings", [1, 2])
@pytest.mark.parametrize(
    ("start_mm", "mm_per_day", "noise_mm", "at", "size", "rule"),
    [
        (0, 18, 0.5, 120, 300, FAST),
        (0, 0, 0.5, 120, 300, FAR),
        (0, 0, 0.0, 120, 300, FAR),
        (150, 0, 0.5, 120, -149, FAR),
    ],
    ids=["above the exit", "at a later window's start", "on a still instrument", "like a change of unit"],
)
def test_a_spike_is_unconfirmed_and_then_gone(site_of, rng, readings, start_mm, mm_per_day, noise_mm, at, size, rule):
    moved = spiked(start_mm + mm_per_day * HOURS / 24 + rng.normal(0, noise_mm, 200), at, size, readings)
    assert marks(site_of(moved, rules=[rule]))[at - 1 :] == "g" + "R" * readings + "g" * (200 - at - readings)


def test_a_spike_among_the_first_readings_is_gone_too(site_of, rng):
    assert "r" not in marks(site_of(spiked(rng.normal(0, 0.5, 200), 3, 300), rules=[FAR]))


def test_a_slip_alarms_at_once_and_is_confirmed_by_two_more_readings(site_of, rng):
    site = site_of(rng.normal(0, 0.5, 200) + 300 * (HOURS >= 120), rules=[FAR])
    assert marks(site)[119:124] == "gRRrr"
    status = assess(site, site.times[120])
    [entry] = status.to_dict()["stations"]
    assert (status.level, entry["unconfirmed"], status.stations[0].unconfirmed) == ("red", True, True)
    assert "rests on one unconfirmed reading" in entry["reason"]
    assert headline(status)["Unconfirmed, as the newest readings may be a spike"] == "P1"
    assert "spike" not in assess(site, site.times[122]).to_dict()["stations"][0]["reason"]


def test_a_crossing_that_the_trend_supports_is_not_unconfirmed(site_of, rng, fukuzono):
    found = marks(site_of(fukuzono(100, creep=100) + rng.normal(0, 0.1, 200), rules=[FAST | {"enter": 100}]))
    assert (found[-1], "R" in found) == ("r", False)


def test_a_spike_cannot_clear_a_rule(site_of, rng):
    moved = spiked(1.1 * HOURS + 10 * np.minimum(HOURS, 50) + rng.normal(0, 0.1, 200), 120, -25, 2)
    assert set(marks(site_of(moved, rules=[FAR]))[30:]) == {"r"}


def test_spikes_do_not_add_up_to_a_persistence(site_of, rng):
    moved = spiked(spiked(rng.normal(0, 0.5, 200), 120, 300), 123, 300)
    assert set(marks(site_of(moved, rules=[FAR | {"persistence": [2, 4]}]))[30:]) == {"g"}


@pytest.mark.parametrize("size", [400, -400])
@pytest.mark.parametrize("after_onset", [-2, 0, 40])
def test_a_spike_costs_a_failing_slope_neither_its_onset_nor_its_window(site_of, rng, fukuzono, size, after_onset):
    moved = fukuzono(200, creep=200) + rng.normal(0, 0.5, 400)
    clean = replay(site_of(moved))
    at = clean["onset"].notna().argmax() + after_onset
    timeline = replay(site_of(spiked(moved, at, size)))
    assert timeline["onset"][at + 10 :].notna().all()
    assert timeline["failure_estimate"].count() >= clean["failure_estimate"].count() - 10


@pytest.mark.parametrize(
    "rule",
    [{"quantity": "value", "enter": 110, "exit": 90}, {"quantity": "rate", "window": "6h", "enter": 50}],
    ids=["value", "rate"],
)
def test_a_covariates_spike_is_unconfirmed_and_then_gone(site_of, rng, rule):
    site = site_of(rng.normal(0, 0.5, 200), rules=[{"level": "red", "covariate": "head", **rule}])
    head = spiked(spiked(100 + rng.normal(0, 0.1, 200), 120, 80), 150, -80)
    assert marks(replace(site, weather=pd.DataFrame({"head": head}, site.times)))[119:] == "gR" + "g" * 79


def test_a_spike_at_the_end_of_the_steady_creep_does_not_spoil_it(site_of, rng):
    rule = {"level": "red", "quantity": "tangent_angle", "window": "6h", "enter": 70}
    moved = spiked(HOURS + 5 * np.maximum(HOURS - 150, 0) + rng.normal(0, 0.2, 200), 24, 400)
    found = marks(site_of(moved, rules=[rule], steady_creep=["2020-01-01 00:00", "2020-01-02 00:00"]))
    assert (set(found[30:150]), set(found[160:])) == ({"g"}, {"r"})


@pytest.mark.parametrize(("at", "size"), [(106, 900), (130, -40)], ids=["in the first window", "later"])
def test_a_spike_does_not_pass_for_decay_after_a_blast(site_of, rng, at, size):
    rule = {"level": "red", "quantity": "sustained_velocity", "window": "6h", "enter": 50}
    site = site_of(spiked(5 * np.maximum(HOURS - 100, 0) + rng.normal(0, 0.2, 200), at, size), rules=[rule])
    assert set(marks(replace(site, events=(Event("blast", ("P1",), site.times[100]),)))[112:]) == {"r"}


def test_a_count_of_stations_that_needs_a_jump_is_unconfirmed_at_all_of_them(site_of, rng):
    site = site_of(2 * HOURS + rng.normal(0, 0.5, 200), rules=[FAR | {"at_least": 2}])
    table = site.displacement.copy()
    table["P2", "displacement"] = spiked(rng.normal(0, 0.5, 200), 120, 300)
    assert marks(replace(site, displacement=table))[238:244] == "ggRRgg"


def test_the_replay_report_counts_spikes_apart_from_alarms(site_of, rng):
    site = site_of(spiked(rng.normal(0, 0.5, 200), 60, 300) + 100 * (HOURS >= 120), rules=[FAR])
    found = StationReplay.of(site, "P1", replay_table(Timeline(site), None))
    assert (len(found.alarms), found.spike_alarms, found.days_at["red"]) == (1, 1, pytest.approx(1))


def test_replay_is_what_stood_at_the_time_among_many_spikes(site_of, rng):
    moved = np.outer(HOURS, [0.5, 0.5, 0]) + rng.normal(0, 0.3, (200, 3)) + 60 * (rng.random((200, 3)) < 0.08)
    rules = [FAST | {"persistence": [2, 3]}, FAR | {"level": "orange"}, {"level": "yellow", "quantity": "onset"}]
    whole = replay(site_of(moved, rules=rules))
    assert whole["unconfirmed"].any()
    for rows in range(100, 120):
        pd.testing.assert_frame_equal(replay(site_of(moved[:rows], rules=rules)), whole[:rows])


def test_a_level_that_rests_on_an_odd_first_reading_says_so(site_of, rng):
    rules = [{"level": "red", "quantity": "displacement", "enter": 30}]
    for moved, said in [(300.0 * (HOURS == 0), True), (300.0 * (HOURS > 50), False), (5 * HOURS, False)]:
        site = site_of(moved + rng.normal(0, 0.5, 200), rules=rules)
        [station] = assess(site, site.times[-1]).stations
        assert (station.level, "first reading stands apart" in " ".join(station.reasons)) == ("red", said)
