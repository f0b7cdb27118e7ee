"""Values that may be codes for no reading: -999, 9999, and missed shots of 0, 0, 0."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from slopeplug import Site
from slopeplug.site import limits
from slopeplug.site.assembly.codes import missed_shots, true_codes
from slopeplug.site.inspection.findings import inspect_site

HOURS = pd.date_range("2024-01-01", periods=60, freq="h", name="time")
KEYS = {"step": "1h", "lookback": 2, "horizon": 1, "unit": "mm"}
NOISE = np.random.default_rng(0).normal(size=(60, 3))


def through(code, rate=-0.5):
    """A noisy creep that reads exactly `code` at row 30, and is written as `code` at row 50 for no reading."""
    values = (code + rate * (np.arange(60) - 30) + 0.1 * NOISE[:, 0]).round(2)
    values[[30, 50]] = code
    return values, np.where(np.arange(60) == 50, np.nan, values)


@pytest.mark.parametrize("layout", ["wide", "long", "points", "long points"])
def test_a_code_that_continues_a_series_is_a_reading(layout, monkeypatch):
    (a, true_a), (b, true_b) = through(-999.9), through(9999, 3)
    resting = np.where(np.arange(60) == 30, -999.9, 1)
    wide = pd.DataFrame({"A": a, "B": b, "C": resting}, HOURS).rename_axis(columns="station")
    if layout == "long points":
        monkeypatch.setattr(limits, "MANY_STATIONS", 2)
    table = {"wide": wide, "points": wide.T}.get(layout, wide.stack().rename("displacement").reset_index())
    site = Site.from_dataframe(table, **KEYS)
    assert_array_equal(site.displacement.T, [true_a, true_b, np.where(resting == 1, 1, np.nan)])
    assert "2 continue the readings" in site.notes[-1]
    for row in (29, 30, 50):
        earlier = Site.from_dataframe(table, as_of=HOURS[row], **KEYS)
        assert earlier.displacement.equals(site.known_by(HOURS[row]).displacement)


def test_a_series_goes_on_from_file_to_file_and_a_position_needs_every_coordinate(load):
    northing, true = through(9999.99, 0.5)
    table = pd.DataFrame({"northing": northing, "easting": 500.0, "elevation": 80.0}, HOURS)
    files = {"a.csv": table[30:].to_csv(), "b.csv": table[:30].to_csv()}
    site = load(None, 'unit = "m"\nstation = "P"', file="*.csv", files=files)
    assert_allclose(site.displacement, np.column_stack([1000 * (true - true[0]), 0 * true, 0 * true]), atol=1e-6)


def test_a_level_can_pass_a_code_but_rain_and_a_declared_code_cannot():
    level, true = through(9999, 2)
    weather = pd.DataFrame({"level": level, "rain": level, "single": through(-999.9)[0].astype("float32")}, HOURS)
    site = Site.from_dataframe(pd.Series(level, HOURS), weather=weather, totals=["rain"], missing=[9999], **KEYS)
    assert_array_equal(site.weather["level"], true)
    gaps = [column.isna() for column in (site.weather["single"], site.weather["rain"], site.displacement.iloc[:, 0])]
    assert [np.flatnonzero(each).tolist() for each in gaps] == [[50], [30, 50], [30, 50]]


@pytest.mark.parametrize(
    ("values", "kept"),
    [
        (np.minimum(9969 + np.arange(60), 9999), 1),
        (9989 + np.arange(60) // 4, 4),
        (np.minimum(9989 + np.arange(60) // 4, 9999), 7),
        (np.full(60, 9999), 0),
        (np.where(np.arange(60) == 30, 9999, 9000 + 500 * NOISE[:, 0]), 0),
    ],
    ids=["pinned", "coarse", "coarse and pinned", "never read", "noisy"],
)
def test_a_sensor_that_stays_at_a_code_falls_silent(values, kept):
    coded = values == 9999
    true = true_codes(HOURS.to_numpy(), values.astype(float), coded)
    assert_array_equal(np.flatnonzero(true), np.flatnonzero(coded)[:kept])


@pytest.mark.parametrize(
    ("mm", "zeros", "missed"),
    [
        (4 + 0.1 * NOISE, [30], [30]),
        (20 * (np.arange(60)[:, None] - 30) + NOISE, [30], []),
        (20 * (np.arange(60)[:, None] - 32) + NOISE, [30], [30]),
        (NOISE, range(30, 60), range(31, 60)),
        ((0.3 * NOISE).round(), [], []),
        (30 + NOISE, [0, 2], [2]),
    ],
    ids=["near zero", "through zero", "short of zero", "lost", "coarse", "second survey"],
)
def test_zeros_are_missed_shots_unless_they_continue_the_series(mm, zeros, missed):
    mm = mm.copy()
    mm[list(zeros)] = 0
    assert np.flatnonzero(missed_shots(HOURS.to_numpy(), mm)).tolist() == list(missed)


@pytest.mark.parametrize("row", [0, 30])
def test_a_jump_after_the_reading_that_set_a_zero_is_kept_and_that_reading_is_named(row):
    mm = pd.Series(0.1 * NOISE[:, 0] + 100 * (np.arange(60) >= 30) + 20 * (np.arange(60) == row), HOURS)
    events = [{"kind": "offset", "time": str(HOURS[30])}]
    site = Site.from_dataframe(mm, events=events, **KEYS)
    assert site.displacement.diff().iloc[row + 1, 0] == pytest.approx(-20, abs=0.5)
    assert [found.time for found in inspect_site(site) if "is wild" in found.message] == [HOURS[row + 1]]
    events.append({"kind": "ignore", "time": str(HOURS[row]), "end": str(HOURS[row])})
    assert np.nanmax(np.abs(Site.from_dataframe(mm, events=events, **KEYS).displacement)) < 1


def test_zeros_after_a_logged_reset_are_readings():
    mm = np.where(np.arange(60)[:, None] < 30, 50.0, 0.0) * np.ones(3)
    mm[10] = 0
    events = [{"kind": "reset", "time": str(HOURS[30])}]
    site = Site.from_dataframe(pd.DataFrame(mm, HOURS, ["north", "east", "up"]), events=events, **KEYS)
    assert site.displacement.dropna().index.equals(HOURS.delete(10)) and (site.displacement.dropna() == 50).all(
        axis=None
    )
