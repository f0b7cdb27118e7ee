"""Several references: the fit of each round against planted errors, and references that move or fall silent."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from slopeplug import Site
from slopeplug.errors import SiteError
from slopeplug.simulation import simulate_prisms
from slopeplug.site import LeftOut
from slopeplug.warning import EXAMPLE_RULES, assess, replay

HOURS = np.arange(240)
TIMES = pd.date_range("2024-01-01", periods=len(HOURS), freq="h")
INSTRUMENT = np.array([100.0, -400.0, 0.0])
PLACES = pd.DataFrame(
    [[-600, 100, 5], [500, 450, 0], [650, -350, 8], [-450, -550, 2], [-50, 700, 4], [0, 300, -80], [250, 0, -120]],
    pd.Index(["R1", "R2", "R3", "R4", "R5", "A", "B"], name="station"),
    ["x", "y", "z"],
    float,
)
SUN = np.sin(2 * np.pi * HOURS / 24)
ARCSEC, SCALE_PPM, HEIGHT_PPM = 4 * SUN + 0.03 * HOURS, 10 * SUN, -12 * SUN


def shots(station, moved_mm=0.0, noise_mm=0.3):
    """North, east and up in mm, by turning and stretching the line of sight."""
    east, north, up = PLACES.loc[station] - INSTRUMENT
    bearing, distance = np.arctan2(east, north) + np.radians(ARCSEC / 3600), np.hypot(east, north)
    seen = np.column_stack([distance * np.cos(bearing), distance * np.sin(bearing), up + 0 * SUN])
    mm = 1000 * (seen * (1 + SCALE_PPM[:, None] / 1e6) - [north, east, up]) + moved_mm
    mm[:, 2] += HEIGHT_PPM * (distance / 1000) ** 2
    mm += np.random.default_rng(PLACES.index.get_loc(station)).normal(0, noise_mm, mm.shape)
    return pd.DataFrame(mm, columns=["north", "east", "up"]).assign(time=TIMES, station=station)


def network(references=5, noise_mm=0.3, keys=(), **changed):
    names = list(PLACES.index[:references])
    table = pd.concat([changed.get(name, shots(name, noise_mm=noise_mm)) for name in [*names, "A", "B"]])
    keys = {"step": "1h", "lookback": 4, "horizon": 2, "unit": "mm", "warnings": EXAMPLE_RULES, **dict(keys)}
    return Site.from_dataframe(table, coordinates=PLACES, reference=names, **keys)


def creep(mm_per_day):
    return mm_per_day / 24 * (HOURS - 100).clip(0)[:, None] * np.array([0.6, -0.8, 0])


def test_rotation_scale_and_refraction_are_recovered():
    site = network(noise_mm=0, A=shots("A", creep(5), noise_mm=0))
    fitted = site.correction.iloc[24:]
    assert (site.references, site.stations, site.left_out) == (tuple(PLACES.index[:5]), ["A", "B"], ())
    assert_array_equal(site.correction["time"], TIMES)
    assert (fitted["references"] == 5).all()
    for name, planted in {"rotation_arcsec": ARCSEC, "scale_ppm": SCALE_PPM, "height_ppm": HEIGHT_PPM}.items():
        assert_allclose(fitted[name], planted[24:], atol=0.05)
    assert_allclose(site.readings("A")[24:], creep(5)[24:], atol=0.05)
    assert_allclose(site.raw["A"], shots("A", creep(5), noise_mm=0).iloc[:, :3])


def test_references_side_by_side_orient_an_instrument_whose_place_is_given(monkeypatch):
    huddled = PLACES.copy()
    huddled.loc["R2"] = huddled.loc["R1"] + [10, 15, 0]
    monkeypatch.setitem(globals(), "PLACES", huddled)
    assert network(2, 0).correction["rotation_arcsec"].isna().all()
    site = network(2, 0, {"total_station": tuple(INSTRUMENT[:2])})
    assert_allclose(site.correction["rotation_arcsec"], ARCSEC, atol=0.01)
    assert_allclose(site.displacement, 0, atol=0.05)


@pytest.mark.parametrize("references", [3, 5])
@pytest.mark.parametrize(
    ("moved_mm", "named_by"), [(creep(5), 135), (30.0 * (HOURS > 100)[:, None], 103)], ids=["creep", "step"]
)
def test_a_reference_that_moves_is_named_and_left_out_without_a_jump(references, moved_mm, named_by):
    site = network(references, R2=shots("R2", moved_mm))
    (span,) = site.left_out
    assert (span.station, span.reason, span.until) == ("R2", "moved", None)
    assert TIMES[100] < span.since <= TIMES[named_by]
    mm, row = site.displacement.to_numpy(), TIMES.get_loc(span.since)
    assert np.abs(mm[24:]).max() < 4
    assert np.abs(mm[row + 1 : row + 5].mean(axis=0) - mm[row - 3 : row + 1].mean(axis=0)).max() < 0.8
    assert any("R2 has moved" in note for note in assess(site, as_of=TIMES[-1]).notes)
    assert not any("R2" in note for note in assess(site, as_of=TIMES[100]).notes)


def test_a_silent_reference_is_named_and_its_first_error_makes_no_jump():
    heard = (HOURS < 100) | ((HOURS >= 150) & (HOURS < 200))
    site = network(R3=shots("R3", 6.0 * (HOURS > 0)[:, None])[heard])
    assert site.left_out == (LeftOut("R3", "silent", TIMES[102], TIMES[150]), LeftOut("R3", "silent", TIMES[202]))
    assert site.displacement[24:].diff().abs().max().max() < 1.8
    status = assess(site, as_of=TIMES[-1])
    assert status.level == "green" and any("R3 is silent" in note for note in status.notes)


def test_no_green_while_the_references_are_all_silent_or_disagree():
    silent = network(3, **{name: shots(name)[:200] for name in ("R1", "R2", "R3")})
    together = network(4, R1=shots("R1", creep(20)), R2=shots("R2", creep(20)))
    for site, word in ((silent, "silent"), (together, "disagree")):
        status = assess(site, as_of=TIMES[-1] + pd.Timedelta("50min"))
        assert status.level != "green" and {each.health for each in status.stations} == {"no reference"}
        assert any(word in note for note in status.notes)
        assert site.displacement.iloc[-1].isna().all()


def test_without_coordinates_or_a_second_axis_a_shift_is_fitted():
    common, days = np.random.default_rng(0).normal(0, 5, 60), pd.date_range("2024-01-01", periods=60)
    wild = 80.0 * (np.arange(60) == 40)
    table = pd.DataFrame({"R1": common, "R2": common + wild, "R3": common, "A": common + np.arange(60)}, days)
    table.loc[days[30], "R1"] = np.nan
    site = Site.from_dataframe(table, step="1D", lookback=4, horizon=2, unit="mm", reference=("R1", "R2", "r3"))
    assert_allclose(site.readings("A").squeeze(), np.arange(60), atol=1e-9)
    assert_array_equal(site.observations.known, days + pd.Timedelta("1D") - pd.Timedelta("1us"))
    assert site.correction["rotation_arcsec"].isna().all() and not site.left_out


def test_rotation_and_scale_add_no_noise_where_there_are_none(monkeypatch):
    for name in ("ARCSEC", "SCALE_PPM", "HEIGHT_PPM"):
        monkeypatch.setitem(globals(), name, 0 * SUN)
    monkeypatch.setitem(globals(), "PLACES", PLACES.assign(x=[-600, -400, 0, 0, 0, 0, 0], y=[100, 200, 0, 0, 0, 0, 0]))
    assert network(2, 1.0).displacement[48:].std().max() < 1.15 * np.sqrt(1 + 1 / 2)


def test_references_must_be_stations_with_the_same_axes():
    table = pd.concat([shots("A"), shots("R1"), shots("R2")[["time", "station"]].assign(displacement=1.0)])
    keys = {"step": "1h", "lookback": 4, "horizon": 2, "unit": "mm"}
    for other, cause in (("R9", "reference 'R9'"), ("R2", "same axes")):
        with pytest.raises(SiteError, match=cause):
            Site.from_dataframe(table, reference=["R1", other], **keys)
    site = Site.from_dataframe(table, reference=["R1", "R9"], strict=False, **keys)
    assert site.faults and [span.station for span in site.left_out] == ["R9"]


@pytest.fixture(scope="module")
def pit():
    return simulate_prisms(7, prisms=24, failing=2, days=14, acceleration_days=7)


def test_a_simulated_pit_warns_of_its_failure_and_of_nothing_else(pit):
    site = pit.site(warnings=EXAMPLE_RULES)
    assert [span.station for span in site.left_out if span.reason != "silent"] == ["R1"]
    timeline = replay(site).set_index("time")
    stable = timeline["station"].isin(pit.stable)
    assert not timeline.loc[stable, "level"].isin(["orange", "red"]).any()
    assert timeline[~stable].loc[pit.failure_time - pd.Timedelta("20h") :, "onset"].notna().all()
    uncorrected = replay(replace(site, displacement=site.raw))
    assert uncorrected.loc[uncorrected["level"] == "orange", "station"].nunique() > len(pit.stable) / 3


def test_nothing_later_changes_a_correction(pit):
    full = pit.site()
    named = next(span.since for span in full.left_out if span.reason == "moved")
    for instant in (named + pd.Timedelta(minutes=minutes) for minutes in (-9000, -14, 0, 22, 51)):
        early = replace(pit, shots=pit.shots[pit.shots["time"] <= instant]).site(as_of=instant)
        cut = full.known_by(instant).select(early.stations)
        for name in ("times", "known", "mm", "unreferenced"):
            assert_array_equal(getattr(early.observations, name), getattr(cut.observations, name))
        assert early.displacement.equals(cut.displacement) and early.correction.equals(cut.correction)
        assert early.left_out == cut.left_out


def test_check_names_the_reference_that_moved(pit, run, tmp_path):
    shown = run("check", pit.write(tmp_path)).output
    assert "rotation_arcsec" in shown and "R1 has moved against the others" in shown and "Nothing looks" not in shown


def test_while_all_references_are_silent_the_last_days_swing_stands_in():
    heard = (HOURS < 150) | (HOURS > 185)
    silent = {name: shots(name, noise_mm=0)[heard] for name in PLACES.index[:5]}
    readings = network(noise_mm=0, **silent).observations
    rows = np.flatnonzero(readings.unreferenced)
    assert len(rows) == 2 * (~heard).sum() and np.ptp(readings.raw_mm[rows], axis=0).max() > 25
    assert np.abs(readings.mm[rows]).max() < 3  # a day of the instrument's slow turn is left


def test_rounds_that_come_sooner_than_usual_have_fits_of_their_own():
    read = np.isin(HOURS % 12, [0, 1, 6])
    site = network(noise_mm=0, **{name: shots(name, noise_mm=0)[read] for name in PLACES.index})
    assert_array_equal(site.correction["time"].iloc[-30:], TIMES[read][-30:])
