"""Point fields of any size, with no stable ground, with seasons and with bad epochs. The true movement is planted."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from slopeplug import Site
from slopeplug.report.replay import StationReplay
from slopeplug.simulation import simulate_points
from slopeplug.warning import assess, replay
from slopeplug.warning.levels.timeline import Timeline, replay_table

RULES = {"rules": [{"level": "red", "quantity": "velocity", "window": "48D", "enter": 0.6}]}
EPOCH = np.arange(60.0)[:, None]
LEFT = np.minimum(60.5 - EPOCH, 24)
FAILING_MM = EPOCH + 24 * np.log(24 / LEFT) - (24 - LEFT)
"""Creep of 1 mm an epoch, and Fukuzono's law over the last 24."""


@pytest.fixture(scope="module")
def field():
    return replace(simulate_points(3, points=300, epochs=60, missed_share=0), warning_settings=RULES)


def from_centre_m(site):
    return np.hypot(site.coordinates["x"], site.coordinates["y"]).to_numpy()


def at(site, mm, row=-1):
    return assess(replace(site, displacement=site.displacement + mm), site.row_ends[row])


@pytest.mark.parametrize(
    ("count", "step", "by_epoch", "points"),
    [
        (9, "12D", True, True),
        (6, "12D", True, False),
        (25, "12D", False, True),
        (12, "12D", False, False),
        (25, "10min", True, True),
        (25, "1h", False, False),
        (25, "7D", True, False),
    ],
)
def test_points_are_told_from_instruments_by_layout_and_interval(count, step, by_epoch, points, rng):
    times = pd.date_range("2020-01-01", periods=14, freq=step, name="time")
    table = pd.DataFrame(rng.normal(size=(14, count)), times, [f"M{number}" for number in range(count)])
    if by_epoch:
        table = table.set_axis(times.strftime("%Y%m%dT%H%M")).T.reset_index(names="name")
    else:
        table = table.melt(var_name="station", value_name="displacement", ignore_index=False).reset_index()
    site = Site.from_dataframe(table, step=step, lookback=4, horizon=2, unit="mm")
    assert len(site.points) == count * points


def test_chance_raises_no_onset_in_a_small_field_as_it_does_among_instruments():
    site = simulate_points(0, points=400, epochs=70)
    assert [replay(each)["onset"].notna().any() for each in (site, replace(site, points=()))] == [False, True]


@pytest.mark.parametrize("points", [10, 97])
def test_one_failing_point_of_a_small_field_has_its_onset_three_epochs_before_the_last(points):
    site = simulate_points(1, points=points, epochs=60, missed_share=0)
    status = at(site, 2 * FAILING_MM * (np.arange(points) == 0), -4)
    assert [each.station for each in status.stations if each.accelerating] == ["P1"]
    assert "lose coherence" in " ".join(status.groups[0].reasons)


@pytest.mark.parametrize("kind", ["creeping as a whole", "at rest until then", "in the middle"])
def test_with_no_stable_ground_an_onset_stands_two_epochs_before_the_last(field, kind):
    mm = {
        "creeping as a whole": FAILING_MM,
        "at rest until then": FAILING_MM - EPOCH,
        "in the middle": np.where(from_centre_m(field) < 70, FAILING_MM, EPOCH),
    }[kind]
    [group] = at(field, mm * np.ones(300), -3).groups
    assert group.accelerating and group.state["onset"] >= field.times[33]


def test_a_part_that_keeps_its_pace_while_the_rest_stops_is_not_speeding_up(field):
    mm = 3 * np.where(from_centre_m(field) < 70, EPOCH, np.minimum(EPOCH, 52))
    assert not any(group.accelerating for group in at(field, mm).groups)


def test_a_seasonal_swing_raises_no_onset_once_it_has_been_seen_and_is_doubted_before():
    site = simulate_points(0, points=200, epochs=75, missed_share=0)
    valley, years = np.exp(-((site.coordinates["x"].to_numpy() / 50) ** 2)), np.arange(75)[:, None] * 12 / 365.25
    swinging = replace(site, displacement=site.displacement + 12 * np.sin(2 * np.pi * years + 1) * valley)
    assert replay(swinging, site.times[38])["onset"].isna().all()
    [group] = at(site, 600 * (years - 0.7).clip(0) ** 2 * valley, 30).groups
    assert group.accelerating and "cannot be told from a seasonal swing" in " ".join(group.reasons)


def test_an_acceleration_after_long_creep_is_not_dated_to_the_start_of_the_creep(field):
    mm = (0.6 * (EPOCH - 25).clip(0) + 3 * (EPOCH - 53).clip(0)) * (from_centre_m(field) < 90)
    [group] = at(field, mm).groups
    assert field.times[51] <= group.state["onset"] <= field.times[55]


def test_the_replay_report_counts_one_onset_for_a_point_although_its_date_shifts(field):
    timeline = Timeline(replace(field, displacement=field.displacement + FAILING_MM * (from_centre_m(field) < 70)))
    table = replay_table(timeline, field.times[-7])
    own = table[table["station"] == field.stations[from_centre_m(field).argmin()]]
    assert own["onset"].nunique() > 1
    assert len(StationReplay.of(timeline.site, own["station"].iloc[0], own, point=True).onsets) == 1


def test_an_area_takes_in_no_stable_point():
    for seed in range(3):
        site = simulate_points(seed, points=500, epochs=70, creeping=2, failing=1, noise_mm=4)
        grouped = [name for group in assess(site, site.row_ends[-1]).groups for name in group.stations]
        assert (site.patches[grouped] != "").all() and len(grouped) > 0.9 * (site.patches != "").sum()


@pytest.mark.parametrize("width_m", [60, 10_000])
def test_a_storm_sets_no_alarm_and_a_slip_of_its_shape_does_at_the_next_epoch(field, width_m):
    shape_mm = 60 * np.exp(-((from_centre_m(field) / width_m) ** 2) / 2)
    storm = [at(field, shape_mm * (EPOCH == 50), row) for row in (50, 51, 54)]
    assert (storm[0].level, {each.level for each in storm} <= {"green", "unknown"}) == ("unknown", True)
    assert "Unconfirmed: they reach red" in " ".join(storm[0].groups[0].reasons)
    assert at(field, shape_mm * (EPOCH >= 50), 51).level == "red"


@pytest.mark.parametrize(("mm", "width_m", "window"), [(60, None, "48D"), (400, 60, "48D"), (60, 60, "12D")])
def test_a_jump_that_is_sharp_edged_or_huge_or_cannot_wait_counts_at_once(field, mm, width_m, window):
    shape = np.exp(-((from_centre_m(field) / width_m) ** 2) / 2) if width_m else from_centre_m(field) < 50
    rule = RULES["rules"][0] | {"window": window, "enter": 0.6 if window == "48D" else 3}
    status = at(replace(field, warning_settings={"rules": [rule]}), mm * shape * (EPOCH == 59))
    assert (status.level, status.groups[0].unconfirmed) == ("red", True)


def test_a_patch_is_not_its_own_stable_ground(field):
    [patch] = at(field, 60 * (from_centre_m(field) < 70) * (EPOCH == 59)).groups
    history, name = patch.series
    assert np.diff(history.readings.table(name).iloc[-2:, 0]) == pytest.approx(60, abs=2)


def test_a_storm_does_not_lower_the_alarm_of_a_moving_area(field):
    mm = 10 * EPOCH * (from_centre_m(field) < 60) - 25 * (EPOCH == 59) * np.exp(-((from_centre_m(field) / 200) ** 2))
    assert at(field, mm).level == "red"


def test_an_unwrapping_error_at_one_point_never_sets_the_level(field):
    site = replace(field, warning_settings={"rules": [{"level": "red", "quantity": "displacement", "enter": 40}]})
    assert {at(site, 56 * (EPOCH >= 50) * (np.arange(300) == 7), row).level for row in (53, 55, 59)} == {"unknown"}
