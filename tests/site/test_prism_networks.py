"""A total station's network against planted truths: references that move, knocks, tilts, outages and moving ground."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from slopeplug import Site
from slopeplug.warning import EXAMPLE_RULES, assess

START = pd.Timestamp("2024-01-01")
BEARINGS = np.radians([-110, 130, 10, 70, -50, *np.linspace(-70, 70, 12)])
RANGES_KM = np.array([0.5, 0.95, 0.35, 0.75, 0.6, *np.tile([0.45, 0.9, 0.7], 4)])
PLACES = RANGES_KM * 1j * np.exp(-1j * BEARINGS)
HEIGHTS_KM = np.array([0.01, 0.03, 0, 0.02, -0.01, *np.tile([-0.2, -0.1], 6)])
NAMES = np.array([f"R{n}" for n in range(5)] + [f"P{n}" for n in range(12)])
HOURS = np.arange(168.0)[:, None] + BEARINGS.argsort().argsort() / 60
"""(round, prism): each round shoots the prisms by bearing, a minute apart."""
PPM = 1 / 0.206265
IN_PIT = np.arange(17) >= 5
DAYS_ON = (HOURS - 60).clip(0) / 24
END = START + pd.Timedelta("167.5h")


def pit(references=5, plan_mm=0, up_mm=0, silent=(0, 0), as_of=None, stations=12, total_station=(0, 0), again=()):
    """An instrument at the origin, whose daily errors differ from day to day. Movement in plan is east + i north."""
    sun = np.sin(2 * np.pi * HOURS / 24) * (1 + 0.3 * np.sin(HOURS / 14))
    plan, up = (8 - 25j) * sun * PLACES + plan_mm, 8 * sun * (RANGES_KM**2 + HEIGHTS_KM) + up_mm
    mm = np.stack([plan.imag, plan.real, up], axis=-1) + np.random.default_rng(0).normal(0, 0.4, (*HOURS.shape, 3))
    table = pd.DataFrame(mm.reshape(-1, 3), columns=["north", "east", "up"]).assign(
        time=START + pd.to_timedelta((60 * HOURS).round().ravel(), "min"), station=np.tile(NAMES, len(HOURS))
    )
    unheard = (np.arange(17) < 5) & ((np.arange(17) >= references) | ((silent[0] < HOURS) & (silent[1] > HOURS)))
    unheard |= np.arange(17) >= 5 + stations
    table = table[~unheard.ravel()]
    repeats = table[table["station"].isin(again)]
    table = pd.concat([table, repeats.assign(time=repeats["time"] + pd.Timedelta("35min"))])
    return Site.from_dataframe(
        table[table["time"] <= (as_of or table["time"].max())],
        coordinates=1000 * pd.DataFrame({"x": PLACES.real, "y": PLACES.imag, "z": HEIGHTS_KM}, NAMES),
        reference=list(NAMES[:references]),
        total_station=total_station,
        warnings=EXAMPLE_RULES,
        **{"step": "1h", "lookback": 4, "horizon": 2, "unit": "mm", "as_of": as_of},
    )


def worst_mm(site):
    readings = site.observations
    return np.abs(readings.mm[readings.times > START + pd.Timedelta("1D")]).max()


def verdicts(site):
    return [(span.station, span.reason) for span in site.left_out if span.until is None]


def levels(site, as_of=END):
    return {each.level for each in assess(site, as_of=as_of).stations}


def error_mm(site, plan_mm=0, up_mm=0):
    """(round, station): the corrected movement's distance from the truth, from the second day on."""
    plan, up = np.broadcast_to(plan_mm, HOURS.shape), np.broadcast_to(up_mm, HOURS.shape)
    truth = np.stack([plan.imag, plan.real, up], axis=-1)[:, IN_PIT]
    return np.linalg.norm(np.stack([site.observations.table(name) for name in NAMES[IN_PIT]], 1) - truth, axis=-1)[24:]


def tilted(arcsec):
    tilt = arcsec * PPM * (0.8 + 0.6j)
    return {"plan_mm": -tilt * HEIGHTS_KM, "up_mm": (tilt.conjugate() * PLACES).real}


def assert_causal(hours, **changes):
    full = pit(**changes)
    for instant in START + pd.to_timedelta(hours, "h"):
        early, cut = pit(**changes, as_of=instant).observations, full.known_by(instant).observations
        for name in ("times", "known", "mm", "unreferenced"):
            assert_array_equal(getattr(early, name), getattr(cut, name))


@pytest.mark.parametrize(("references", "jumper"), [(2, "R0"), (2, "R1"), (3, "R1")])
@pytest.mark.parametrize("stations", [7, 12])
def test_one_of_few_references_that_jumps_is_named(references, jumper, stations):
    jump = 30 * ((HOURS > 100) & (jumper == NAMES))
    site = pit(references, (0.8 - 0.3j) * jump, -0.5 * jump, stations=stations)
    assert [(span.station, span.reason, span.until) for span in site.left_out] == [(jumper, "moved", None)]
    assert worst_mm(site) < 8


def test_a_jump_that_a_knock_would_explain_as_well_is_disputed_unless_the_stations_settle_it():
    across = 1j * (PLACES[1] - PLACES[0]) / abs(PLACES[1] - PLACES[0])
    jump = 15 * across * ((HOURS > 100) & (NAMES == "R1"))
    assert verdicts(pit(2, jump)) == [("R1", "moved")]
    site = pit(2, jump, stations=7)
    assert site.left_out and all(span.until is None for span in site.left_out)
    assert {span.reason for span in site.left_out} == {"disputed"}
    assert "green" not in {each.level for each in assess(site, as_of=START + pd.Timedelta("167.5h")).stations}


@pytest.mark.parametrize("references", [2, 3, 5])
def test_a_knock_between_rounds_blames_no_reference(references):
    site = pit(references, (8 - 5j + 60j * PPM * PLACES) * (HOURS > 99.5), 3 * (HOURS > 99.5))
    assert not site.left_out and worst_mm(site) < 5


@pytest.mark.parametrize(("references", "hour"), [(5, 99.5), (5, 100.1), (4, 100.1)])
def test_a_sudden_tilt_is_fitted_to_four_references(references, hour):
    site = pit(references, **tilted(20 * (hour < HOURS)), stations=7)
    assert not site.left_out and site.displacement.iloc[103:].abs().max().max() < 7
    assert site.correction["tilt_arcsec"].iloc[:100].isna().all()
    assert_allclose(site.correction["tilt_arcsec"].iloc[103:], 20, atol=1.5)


def test_a_reference_that_drops_is_not_taken_for_a_tilt():
    site = pit(5, 0, -30 * ((HOURS > 100) & (NAMES == "R1")))
    assert [span.station for span in site.left_out] == ["R1"] and site.correction["tilt_arcsec"].isna().all()


@pytest.mark.parametrize("hour", [100.06, 100.2])
def test_readings_on_the_other_side_of_a_knock_get_that_sides_correction(hour):
    knock = (8 - 5j + 60j * PPM * PLACES) * (hour < HOURS)
    assert worst_mm(pit(5, knock)) < 12 < 120 < abs(knock[-1, 5:]).min()
    assert_causal([100.5, 101.1], plan_mm=knock)


def test_a_slip_in_the_round_of_a_wild_reference_is_kept():
    site = pit(5, 80 * ((HOURS > 100) & (NAMES == "P3")) + 60 * ((HOURS // 1 == 100) & (NAMES == "R1")))
    assert_allclose(site.observations.table("P3")["east"].iloc[100:], 80, atol=4)


def test_while_the_references_are_silent_the_stations_show_the_shared_error_and_a_wall_that_moves_still_alarms():
    assert worst_mm(pit(silent=(120, 200))) < 7
    wall = -2 * (HOURS - 120).clip(0) * PLACES / RANGES_KM * (np.arange(17) >= 5)
    status = assess(pit(5, wall, silent=(120, 200)), as_of=START + pd.Timedelta("150.5h"))
    assert {each.level for each in status.stations} <= {"orange", "red"}
    assert_causal([130.1], silent=(120, 200))


def test_a_failure_window_is_given_while_the_references_are_silent():
    gone = (HOURS - 96).clip(0) / 75
    site = pit(5, -60j * (-np.log(1 - gone) - gone) * (NAMES == "P6"), silent=(120, 200))
    worst, *others = assess(site, as_of=START + pd.Timedelta("165.5h")).stations
    assert (worst.station, worst.health) == ("P6", "no reference")
    assert worst.state["failure_earliest"] < START + pd.Timedelta("171h") < worst.state["failure_latest"]
    assert all(each.level == "unknown" and not each.has_failure_window for each in others)


@pytest.mark.parametrize("references", [1, 2, 3, 5])
@pytest.mark.parametrize("arcsec", [3 * DAYS_ON, 20 * (HOURS > 99.5)], ids=["slow", "sudden"])
def test_a_tilt_that_the_stations_and_the_references_show_is_fitted(references, arcsec):
    site = pit(references, **tilted(arcsec))
    assert not verdicts(site) and error_mm(site)[-48:].mean(axis=0).max() < 8 < 50 < tilted(arcsec)["up_mm"].max()
    assert_allclose(site.correction["tilt_arcsec"].iloc[-1], arcsec[-1, 0], atol=1.5)


@pytest.mark.parametrize("references", [1, 2, 3, 5])
@pytest.mark.parametrize(
    ("plan_mm", "up_mm"),
    [(-17j, -10), (-30 * PLACES, -20 * RANGES_KM**2), (0, 120 * abs(PLACES - 0.5j) ** 2 - 30), (0, -30 * PLACES.imag)],
    ids=["block", "like scale", "bowl", "like a tilt"],
)
def test_ground_that_moves_as_a_whole_is_not_corrected_away(references, plan_mm, up_mm):
    plan_mm, up_mm = plan_mm * DAYS_ON * IN_PIT, up_mm * DAYS_ON * IN_PIT
    site = pit(references, plan_mm, up_mm)
    assert error_mm(site, plan_mm, up_mm).max() < 10
    assert "moved" not in {span.reason for span in site.left_out}


@pytest.mark.parametrize("total_station", [(0, 0), None])
@pytest.mark.parametrize("creeper", ["R0", "R1"])
def test_the_stations_name_which_of_two_references_creeps(creeper, total_station):
    site = pit(2, (4 - 2j) * DAYS_ON * (creeper == NAMES), total_station=total_station)
    assert verdicts(site) == [(creeper, "moved")] and error_mm(site)[-24:].mean(axis=0).max() < 5
    assert levels(site) == {"green"}


@pytest.mark.parametrize(
    ("references", "moving"),
    [(1, NAMES == "R0"), (1, IN_PIT | (NAMES == "R0")), (2, IN_PIT | (NAMES == "R0"))],
    ids=["a lone reference", "the slope with its lone reference", "the slope with one of two"],
)
def test_a_reference_that_cannot_be_told_from_the_slope_is_disputed(references, moving):
    site = pit(references, (4 - 2j) * DAYS_ON * moving)
    assert verdicts(site) == [(name, "disputed") for name in NAMES[:references]]
    assert "green" not in levels(site) and any("cannot be told" in note for note in assess(site, as_of=END).notes)


def test_a_slope_that_moves_against_a_lone_reference_and_the_instrument_is_not_disputed():
    site = pit(1, -40j * DAYS_ON * IN_PIT)
    assert not site.left_out and levels(site) <= {"orange", "red"}


@pytest.mark.parametrize("total_station", [(0, 0), None])
def test_a_lone_reference_gives_a_total_stations_scale_rotation_and_refraction(total_station):
    site = pit(1, total_station=total_station)
    assert not site.left_out and worst_mm(site) < 8 < 20 < np.abs(site.observations.raw_mm).max()


def test_a_reference_that_jumps_in_the_first_rounds_is_named():
    site = pit(2, 30 * ((HOURS > 3) & (NAMES == "R0")))
    assert (site.left_out[0].station, site.left_out[0].reason) == ("R0", "moved")
    assert np.abs(site.observations.mm).max() < 8


def test_what_a_moving_reference_put_into_the_correction_fades(monkeypatch):
    monkeypatch.setattr("slopeplug.site.correction.several.LONG_TERM", np.timedelta64(1, "h"))  # five times as fast
    site = pit(4, 8 * (HOURS - 40).clip(0) / 24 * (NAMES == "R1"), stations=7)
    east_mm = (site.displacement - pit(4, stations=7).displacement).xs("east", axis=1, level=1).dropna()
    (span,) = site.left_out
    assert east_mm.loc[: span.since].abs().max().max() > 1.5 > 0.4 > east_mm.iloc[-24:].mean().abs().max()
    assert east_mm.rolling(6).mean().diff(6).loc[span.since :].abs().max().max() < 1


def test_an_instrument_that_stands_still_steadies_the_fit_of_references_on_one_side(monkeypatch):
    huddled = np.where(IN_PIT, PLACES, 0.8 + np.array([0, 0.15, 0.15j, -0.1, -0.15j, *[0] * 12]))
    monkeypatch.setitem(globals(), "PLACES", huddled)
    monkeypatch.setitem(globals(), "RANGES_KM", abs(huddled))
    east_mm = pit().displacement.xs("east", axis=1, level=1).iloc[24:]
    assert east_mm.std().max() < 0.9  # a shot's own noise is 0.4 mm; the references alone would give over 2 mm


@pytest.mark.parametrize("references", [1, 2])
def test_nothing_later_changes_what_the_stations_said(references):
    tilt = tilted(20 * (HOURS > 50))
    tilt["plan_mm"] = tilt["plan_mm"] + 30 * ((HOURS > 100) & (NAMES == "R0"))
    assert_causal([2.1, 4.2, 50.2, 101.1], references=references, total_station=None, **tilt)


def test_a_knock_after_the_last_reference_gives_an_unconfirmed_alarm_that_clears():
    rule = {"level": "orange", "quantity": "velocity", "window": "24h", "enter": 15}
    site = replace(pit(1, 60j * PPM * PLACES * (HOURS > 100.01)), warning_settings={"rules": [rule]})
    alarms = [each for each in assess(site, as_of=START + pd.Timedelta("101h")).stations if each.level != "green"]
    assert len(alarms) == 12 and all(each.unconfirmed for each in alarms)
    assert not levels(site, START + pd.Timedelta("104.5h")) & {"orange", "red"}


def test_rounds_that_read_only_a_moved_reference_count_as_silence():
    missed = np.where((NAMES == "R1") & (HOURS > 130) & (HOURS < 142), np.nan, 0)
    site = pit(2, 30 * ((HOURS > 90) & (NAMES == "R0")) + missed * (1 + 1j), missed)
    assert site.observations.unreferenced.sum() >= 11 * 12 and worst_mm(site) < 8


def test_a_tilt_is_followed_while_a_reference_is_left_out():
    tilt = tilted(2 * DAYS_ON + 8 * (HOURS > 129.5))
    site = pit(3, tilt["plan_mm"] + 30 * ((HOURS > 90) & (NAMES == "R0")), tilt["up_mm"])
    assert verdicts(site) == [("R0", "moved")] and error_mm(site).max() < 10


@pytest.mark.parametrize("references", [2, 5])
def test_a_moving_reference_that_is_shot_twice_a_round_is_named_and_corrects_nothing(references):
    site = pit(references, plan_mm=10 * DAYS_ON * (NAMES == "R0"), again=["R0"])
    assert {(span.station, span.reason) for span in site.left_out} == {("R0", "moved")}
    assert site.left_out[-1].until is None and worst_mm(site) < 10
    assert references == 2 or len(site.correction) == len(HOURS)
