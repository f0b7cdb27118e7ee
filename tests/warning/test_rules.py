from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from slopeplug.errors import SiteError
from slopeplug.site import Event
from slopeplug.warning import assess, replay
from slopeplug.warning.triggers.settings import read_settings

FAST = {"level": "red", "quantity": "velocity", "window": "1h", "enter": 10, "exit": 5, "unit": "mm/h"}
WET = {"level": "yellow", "quantity": "total", "covariate": "rain", "window": "3h", "enter": 10}


def levels(site):
    return "".join(level[0] for level in replay(site)["level"])


def at_speeds(*mm_per_hour):
    """Thirty slow hours, then these."""
    return np.cumsum([*[1.0] * 30, *mm_per_hour])


def test_without_rules_the_level_is_not_set(site_of):
    assert set(replay(site_of(at_speeds(50, 50)))["level"]) == {"not set"}


def test_hysteresis(site_of):
    assert levels(site_of(at_speeds(9, 10, 7, 5, 4, 9), rules=[FAST]))[30:] == "grrrgg"


def test_persistence(site_of):
    site = site_of(at_speeds(12, 1, 1, 12, 1, 12, 12, 1, 1), rules=[FAST | {"persistence": [2, 3]}])
    assert levels(site)[30:] == "gggggrrrg"


def test_too_little_data_is_never_green(site_of):
    site = site_of(at_speeds(), rules=[FAST | {"window": "48h"}])
    assert levels(site) == "u" * 24 + "g" * 6
    assert assess(site, site.times[-1] + pd.Timedelta(hours=4)).level == "unknown"


def test_a_station_that_falls_silent_while_red_stays_red(site_of):
    site = site_of(at_speeds(20, 20), rules=[FAST | {"action": "Leave."}])
    [station] = assess(site).stations
    assert (station.level, station.health, station.actions) == ("red", "stale", ["Leave."])


def test_a_thin_window_sets_a_rule_that_is_surely_exceeded(site_of, rng):
    moved = rng.normal(0, 0.5, 200)
    moved[100:197], moved[197:] = np.nan, [500, 600, 700]
    last = replay(site_of(moved, rules=[FAST | {"window": "24h"}])).iloc[-1]
    assert (last["level"], last["health"]) == ("red", "sparse")


def test_a_frozen_instrument_does_not_seem_to_stop(site_of, rng):
    moved = np.c_[12 * np.arange(300), rng.normal(size=(300, 2))]
    moved[280:] = moved[279]
    timeline = replay(site_of(moved, rules=[FAST]))
    assert set(timeline["level"][10:]) == {"red"}
    assert set(timeline["health"][20:280]) == {"ok"}
    assert set(timeline["health"][285:]) == {"frozen"}


def test_an_extensometer_may_rest_for_weeks(site_of, rng):
    moved = 2 * np.round(rng.normal(0, 0.35, 600))
    moved[400:500] = 0
    assert set(replay(site_of(moved, "1D"))["health"][7:]) == {"ok"}


def test_rain_sets_a_level_and_a_dead_gauge_is_not_green(site_of):
    rain = [0.0] * 30 + [4, 4, 4, 0, 0] + [np.nan] * 5
    assert levels(site_of(at_speeds(*[1] * 10), rain=rain, rules=[WET]))[30:] == "ggyyggggu" + "u"


def test_the_tangent_angle_compares_with_declared_creep(site_of, rng):
    rule = {"level": "orange", "quantity": "tangent angle", "window": "1h", "enter": 80}
    creep = {"rules": [rule], "steady_creep": ["2020-01-01 00:00", "2020-01-01 20:00"]}
    assert levels(site_of(at_speeds(5.6, 5.7), **creep)) == "u" * 20 + "g" * 11 + "o"
    assert set(levels(site_of(rng.normal(size=40), **creep))) == {"u"}


@pytest.mark.parametrize(
    ("rule", "first_row"),
    [
        ({"quantity": "displacement", "enter": 100}, 127),  # -100 ln(1 - 127 / 200) = 100.8
        ({"quantity": "displacement", "window": "10h", "enter": 50}, 185),  # 100 ln(25 / 15) = 51.1
        ({"quantity": "acceleration", "window": "4h", "enter": 0.25, "unit": "mm/h2"}, 182),  # 100 / 20^2
        ({"quantity": "time_to_failure", "enter": 25}, 169),  # the earliest is 31 h / 1.25
    ],
)
def test_each_quantity_sets_its_rule_when_theory_says(site_of, fukuzono, rule, first_row):
    assert levels(site_of(fukuzono(200), rules=[{"level": "red", **rule}])).index("r") == first_row


def test_an_onset_rule_follows_the_onset(site_of, fukuzono):
    timeline = replay(site_of(fukuzono(200), rules=[{"level": "yellow", "quantity": "onset"}]))
    assert timeline["onset"].notna().any()
    assert (timeline["level"] == "yellow").equals(timeline["onset"].notna())


def test_a_rule_on_a_station_that_no_file_has_is_an_error_and_never_green(site_of):
    site = site_of(at_speeds(20), rules=[FAST | {"stations": ["P2"]}])
    status = assess(site, site.times[-1])
    assert {each.station: each.level for each in status.stations} == {"P1": "not set", "P2": "unknown"}
    assert "'P2', which no file has. Did you mean 'P1'?" in status.notes[0]
    with pytest.raises(SiteError, match="Rule 1 names the station 'P2'"):
        read_settings(site)


def test_a_relocated_station_is_retired(site_of):
    site = site_of(at_speeds(20, np.nan, np.nan), rules=[FAST])
    site = replace(site, events=(Event("relocation", ("P1", "P1-2"), site.times[-1]),))
    assert replay(site)[["level", "health"]].tail(2).to_numpy().tolist() == [["red", "ok"], ["not set", "relocated"]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"window": 24}, "number 2, window: 24 is not a length of time"),
        ({"window": "5m"}, "not a length of time"),
        ({"window": "10min"}, "at least 1 of the site's steps"),
        ({"window": None}, "needs a window"),
        ({"exit": 11}, "exit must not be above enter"),
        ({"enter": True}, "enter: Input should be a valid number"),
        ({"unit": "m/s"}, "mm/day or mm/h"),
        ({"level": "purple"}, "'yellow', 'orange' or 'red'"),
        ({"persistence": [3, 2]}, "1 <= k <= n"),
        ({"treshold": 3}, "treshold: is not a known key"),
        ({"quantity": "tangent_angle", "unit": "degrees"}, "needs steady_creep"),
        ({"quantity": "total", "covariate": "snow", "unit": ""}, "'snow' is not among"),
    ],
)
def test_a_bad_rule_is_refused_by_number(site_of, change, message):
    with pytest.raises(SiteError, match=message):
        replay(site_of(at_speeds(), rules=[FAST, FAST | change]))
