"""Sudden changes in a prism network: a reference that jumps, a knock or tilt of the instrument, and an outage."""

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


def pit(references=5, plan_mm=0, up_mm=0, silent=(0, 0), as_of=None):
    """An instrument at the origin, whose daily errors differ from day to day. Movement in plan is east + i north."""
    sun = np.sin(2 * np.pi * HOURS / 24) * (1 + 0.3 * np.sin(HOURS / 14))
    plan, up = (8 - 25j) * sun * PLACES + plan_mm, 8 * sun * (RANGES_KM**2 + HEIGHTS_KM) + up_mm
    mm = np.stack([plan.imag, plan.real, up], axis=-1) + np.random.default_rng(0).normal(0, 0.4, (*HOURS.shape, 3))
    table = pd.DataFrame(mm.reshape(-1, 3), columns=["north", "east", "up"]).assign(
        time=START + pd.to_timedelta((60 * HOURS).round().ravel(), "min"), station=np.tile(NAMES, len(HOURS))
    )
    unheard = (np.arange(17) < 5) & ((np.arange(17) >= references) | ((silent[0] < HOURS) & (silent[1] > HOURS)))
    return Site.from_dataframe(
        table[~unheard.ravel() & (table["time"] <= (as_of or table["time"].max()))],
        coordinates=1000 * pd.DataFrame({"x": PLACES.real, "y": PLACES.imag, "z": HEIGHTS_KM}, NAMES),
        reference=list(NAMES[:references]),
        total_station=(0, 0),
        warnings=EXAMPLE_RULES,
        **{"step": "1h", "lookback": 4, "horizon": 2, "unit": "mm", "as_of": as_of},
    )


def worst_mm(site):
    readings = site.observations
    return np.abs(readings.mm[readings.times > START + pd.Timedelta("1D")]).max()


def assert_causal(hours, **changes):
    full = pit(**changes)
    for instant in START + pd.to_timedelta(hours, "h"):
        early, cut = pit(**changes, as_of=instant).observations, full.known_by(instant).observations
        for name in ("times", "known", "mm", "unreferenced"):
            assert_array_equal(getattr(early, name), getattr(cut, name))


@pytest.mark.parametrize(("references", "jumper"), [(2, "R0"), (2, "R1"), (3, "R1")])
def test_one_of_few_references_that_jumps_is_named(references, jumper):
    jump = 30 * ((HOURS > 100) & (jumper == NAMES))
    site = pit(references, (0.8 - 0.3j) * jump, -0.5 * jump)
    assert [(span.station, span.reason, span.until) for span in site.left_out] == [(jumper, "moved", None)]
    assert worst_mm(site) < 8


def test_a_jump_that_a_knock_would_explain_as_well_is_disputed():
    across = 1j * (PLACES[1] - PLACES[0]) / abs(PLACES[1] - PLACES[0])
    site = pit(2, 15 * across * ((HOURS > 100) & (NAMES == "R1")))
    assert site.left_out and all(span.until is None for span in site.left_out)
    assert {span.reason for span in site.left_out} == {"disputed"}
    assert "green" not in {each.level for each in assess(site, as_of=START + pd.Timedelta("167.5h")).stations}


@pytest.mark.parametrize("references", [2, 3, 5])
def test_a_knock_between_rounds_blames_no_reference(references):
    site = pit(references, (8 - 5j + 60j * PPM * PLACES) * (HOURS > 99.5), 3 * (HOURS > 99.5))
    assert not site.left_out and worst_mm(site) < 5


@pytest.mark.parametrize(("references", "hour"), [(5, 99.5), (5, 100.1), (4, 100.1)])
def test_a_tilt_is_fitted(references, hour):
    tilt = 20 * PPM * (0.8 + 0.6j) * (hour < HOURS)
    site = pit(references, -tilt * HEIGHTS_KM, (tilt.conjugate() * PLACES).real)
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
