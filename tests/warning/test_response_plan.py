"""Rules on covariates, on several conditions or stations, on lost stations and after blasts."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from slopeplug import Site
from slopeplug.errors import SiteError
from slopeplug.report.events import movement_after
from slopeplug.site import Event
from slopeplug.warning import assess, replay

FAST = {"quantity": "velocity", "window": "1h", "enter": 10, "unit": "mm/h"}
HIGH = {"quantity": "value", "covariate": "head", "enter": 350}


def site_with(speeds, *rules, head=None, rain=None, **more):
    """Stations that creep for thirty hours, and then move at these mm/h; NaN is no reading."""
    table = pd.DataFrame(speeds, dtype=float)
    times = pd.date_range("2020-01-01", periods=30 + len(table), freq="h")
    moved = pd.concat([pd.DataFrame(1.0, range(30), table.columns), table]).cumsum().set_axis(times)
    given = {"head": head, "rain": rain}
    weather = pd.DataFrame({name: [v[0]] * 30 + list(v) for name, v in given.items() if v is not None}, times)
    site = Site.from_dataframe(moved, step="1h", lookback=4, horizon=2, unit="mm")
    settings = {"rules": [{"level": "red", **rule} for rule in rules]}
    return replace(site, weather=weather, totals=("rain",) * bool(rain), warning_settings=settings, **more)


def levels(site, station="P1"):
    return "".join(level[0] for level in replay(site).query("station == @station")["level"][30:])


def test_a_piezometer_sets_a_rule_by_its_value_and_holds_it_in_silence():
    head = [349, 350, 349.5, 348, 351, *[np.nan] * 5, 340, *[np.nan] * 4]
    assert levels(site_with({"P1": [1] * 15}, HIGH | {"exit": 349}, head=head)) == "grrg" + "r" * 6 + "ggggu"
    assert levels(site_with({"P1": [1] * 3}, HIGH | {"when": "below"}, head=[351, 350, 351])) == "grg"


def test_a_drawdown_is_a_negative_rate():
    rule = {"quantity": "rate", "covariate": "head", "window": "2h", "enter": -12}
    # Over three readings the slope is half the change from the first to the last: 0, -6, -12, -12, -6 and 12 a day.
    assert levels(site_with({"P1": [1] * 6}, rule, head=[100, 99.5, 99, 98.5, 98.5, 99.5])) == "ggrrgg"


@pytest.mark.parametrize(("threshold", "expected"), [({"enter": 50}, "ggr"), ({"enter": 1, "unit": "in"}, "grr")])
def test_rain_in_inches_meets_a_threshold_in_either_unit(threshold, expected):
    rule = {"quantity": "total", "covariate": "rain", "window": "3h", **threshold}
    assert levels(site_with({"P1": [1] * 3}, rule, rain=[0, 1, 1], units={"rain": "in"})) == expected


def test_conditions_joined_by_and_must_all_hold():
    site = site_with({"P1": [1, 12, 1, 12, 12]}, FAST | {"and": [HIGH]}, head=[340, 340, 360, 360, 340])
    assert levels(site) == "gggrg"
    reasons = assess(site, site.times[33]).stations[0].reasons
    assert reasons[:2] == ["Velocity over 60 min is 12.0 mm/h (red at 10).", "Head is 360 (red at 350)."]


def test_a_silent_condition_matters_only_once_the_other_is_met():
    site = site_with({"P1": [1] * 6 + [12]}, FAST | {"and": [HIGH]}, head=[340, *[np.nan] * 6])
    assert levels(site) == "ggggggu"


def test_a_sector_needs_enough_of_its_own_stations():
    speeds = {"P1": [12, 12, 12], "P2": [1, 12, 1], "P3": [1, 1, 1], "P4": [12, 12, 12]}
    site = site_with(speeds, FAST | {"sector": "north", "at_least": 2}, sectors={"North": ("P1", "P2", "P3")})
    assert [levels(site, name) for name in speeds] == ["grg", "grg", "ggg", "nnn"]


def test_a_moving_station_is_not_green_for_want_of_silent_neighbours():
    site = site_with({"P1": [1] * 4 + [12], "P2": [np.nan] * 5}, FAST | {"at_least": 2})
    assert levels(site) == "ggggu"


@pytest.mark.parametrize(("speed", "expected"), [(5, "gggrr"), (1, "ggguu")])
def test_losing_a_station_that_was_moving_sets_a_rule(speed, expected):
    speeds = {"P1": [speed] * 30 + [np.nan] * 5, "P2": [1] * 35}
    assert levels(site_with(speeds, {"quantity": "lost", "enter": 100}))[30:] == expected


@pytest.mark.parametrize(("half_life_hours", "alarmed"), [(2, False), (200, True)])
def test_movement_after_a_blast_must_decay(half_life_hours, alarmed):
    speeds = [80, *(20 * 0.5 ** (np.arange(29) / half_life_hours) + 1)]
    site = site_with({"P1": speeds}, {"quantity": "sustained_velocity", "window": "6h", "enter": 50})
    assert set(levels(site)) == {"g"}
    site = replace(site, events=(Event("blast", ("P1",), site.times[30] - pd.Timedelta("20min")),))
    assert levels(site) == "g" * 12 + "gr"[alarmed] * 18
    [aftermath] = movement_after(site, site.times[0], site.stations)
    assert (aftermath.across_mm, aftermath.after_mm) == pytest.approx((80, sum(speeds[1:24])))


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (FAST | {"sector": "East"}, "there is no sector 'East'. .sectors. has: North"),
        (FAST | {"sector": "North", "at_least": 2}, "covers only 1"),
        (FAST | {"and": [{"quantity": "value", "enter": 1}]}, "further condition 1, a total, value or rate"),
        (FAST | {"and": [HIGH | {"covariate": "haed"}]}, "'haed' is not among the site's covariates"),
        (FAST | {"when": "below"}, "only a value or a rate"),
        ({"quantity": "total", "covariate": "rain", "window": "3h", "enter": 1, "unit": "in"}, "not known to be"),
    ],
)
def test_a_rule_that_cannot_work_is_refused(rule, message):
    with pytest.raises(SiteError, match=message):
        replay(site_with({"P1": [1]}, rule, head=[1], rain=[1], sectors={"North": ("P1",)}))
