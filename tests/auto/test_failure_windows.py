"""A forecast follows Fukuzono's curve exactly where the warnings give a failure window. All readings are simulated."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from slopeplug import Site
from slopeplug.evaluation import make_outlook, outlook
from slopeplug.forecasting import SiteForecaster, TrainedModel
from slopeplug.forecasting.failing import FailureCurves, follow_failures
from slopeplug.simulation import simulate_points
from slopeplug.site import Event
from slopeplug.warning import assess, failure_curves, replay
from slopeplug.warning.forecast_curves import _times_left
from slopeplug_pretrained import PretrainedModel

HOURS = np.arange(1500.0)
FAILING = -100 * np.log(1 - np.maximum(HOURS - 1030, 0) / 500) + np.minimum(HOURS, 1030) / 5
"""It fails 31 hours after its last reading, and moves 149 mm in the first 24."""
SURVIVED = 3000 / (1 + np.exp(-(HOURS - 300) / 15))
"""A surge of 50 mm an hour, which is over long before the last window of any model."""


def site_of(hours_apart=1.0, **stations):
    noise = np.random.default_rng(0).normal(size=len(HOURS))
    times = pd.Timestamp("2024") + pd.to_timedelta(HOURS * hours_apart, "h")
    table = pd.concat(
        pd.DataFrame({"time": times, "station": k, "displacement": v + noise}) for k, v in stations.items()
    )
    return Site.from_dataframe(table, unit="mm", step="1h", lookback=24, horizon=24)


@pytest.fixture(scope="module")
def site():
    """Of three stations that end alike, one has been faster before, and one has a step logged in its last hours."""
    plain = site_of(failing=FAILING, survivor=FAILING + SURVIVED, stepped=FAILING, still=0 * HOURS)
    return replace(plain, events=(Event("offset", ("stepped",), plain.times[-3]),))


def followed(site, name, origins):
    """(origin, station): whether the forecast differs from that which the model makes of its window alone."""
    forecaster = SiteForecaster.fit(site.head(200), name)
    plain_mm = forecaster.quantiles(site, origins, FailureCurves.joined([]))
    return (forecaster.quantiles(site, origins) != plain_mm).any(axis=(1, 3))


@pytest.mark.parametrize("name", ["auto", "pretrained"])
def test_a_curve_is_followed_where_a_window_stands_and_nowhere_else(site, name):
    origins = np.arange(1199, 1500, 10)
    given = replay(site)["failure_estimate"].notna().to_numpy().reshape(len(HOURS), -1)[origins]
    failing, survivor, stepped = (given[:, site.stations.index(each)] for each in ("failing", "survivor", "stepped"))
    assert (failing & ~survivor).any()
    assert (failing[-1], stepped[-1]) == (True, False)
    assert len(failure_curves(site, origins).columns) == given.sum()
    changed = followed(site, name, origins)
    assert not (changed & ~given).any()
    assert changed[given].mean() > 0.9, "a forecast that is already as fast, and as wide, stands"


def test_a_window_that_only_the_readings_between_the_rows_show_is_followed():
    quick = site_of(1 / 300, failing=FAILING)
    assert len(quick.times) == 6
    assert followed(quick, "pretrained", np.array([5])).all()


def test_darts_calls_give_the_sites_forecasts_and_see_no_later_row(site):
    origins, model = np.array([1400, 1499]), PretrainedModel(24, 24).fit(site.series("still"))
    expected = SiteForecaster.fit(site, "pretrained").forecast(site, origins)
    for at, origin in enumerate(origins):
        found = [model.predict(24, site.series(name)[: origin + 1]).values() for name in site.stations]
        np.testing.assert_allclose(np.hstack(found), expected[at], atol=1e-3)
    single = model.predict(24, site.series("stepped").astype(np.float32)).values()[:, 0]
    np.testing.assert_allclose(single, expected[-1, :, site.stations.index("stepped")], atol=0.05)
    early = site.head(1401)
    np.testing.assert_allclose(SiteForecaster.fit(early, "pretrained").forecast(early, origins[:1]), expected[:1], 1e-6)


def test_a_series_that_was_changed_or_stored_is_judged_by_its_own_readings(site):
    series = site.series("stepped")
    model = PretrainedModel(24, 24).fit(series)
    for other, scale in ((series * 2, 2), (pickle.loads(pickle.dumps(series)), 1)):
        assert model.predict(24, other).last_value() - other.last_value() == pytest.approx(149 * scale, rel=0.1)
    assert type(series).from_json(series.to_json()).metadata == {"station": "stepped", "unit": "mm"}


def test_a_status_saves_work_and_changes_nothing():
    eased = site_of(failing=FAILING, eased=np.append(FAILING[100:], np.full(100, FAILING[-1])), still=0 * HOURS)
    status, origins = assess(eased, eased.times[-1]), np.arange(1300, 1500)
    assert set(failure_curves(eased, origins).columns) == {"failing/displacement", "eased/displacement"}
    for rows in (origins, origins[-1:]):
        for found, expected in zip(
            failure_curves(eased, rows, status=status), failure_curves(eased, rows), strict=True
        ):
            np.testing.assert_array_equal(found, expected)


def test_the_points_of_a_failing_area_follow_its_window_in_every_block(monkeypatch):
    field = simulate_points(points=600, epochs=60, failing=1)
    monkeypatch.setattr(outlook, "is_large", lambda _: True)
    monkeypatch.setattr(outlook, "COLUMNS_A_BLOCK", 200)
    trained, status = TrainedModel.train(field, "pretrained"), assess(field, field.times[-1])
    found_mm = make_outlook(field, trained, status=status).table.groupby("station", sort=False)["forecast"].last()
    plain_mm = trained.forecaster.forecast(field, np.array([59]), FailureCurves.joined([]))[0, -1]
    failing = {each.station for each in status.stations if each.has_failure_window}
    assert len(failing) > 40
    assert set(found_mm.index[np.abs(found_mm - plain_mm) > 0.01]) == failing


def test_the_median_heads_for_the_likeliest_time_of_a_narrow_window_and_the_latest_of_a_wide_one():
    assert _times_left(np.array([24, 31.0, 45]))[0] == 31
    assert _times_left(np.array([12, 31.0, 200]))[0] == 200


def test_the_band_holds_every_curve_and_no_failure():
    times, left = pd.date_range("2024", periods=1), np.array([[40.0, 20, 40, 80]])
    curves = FailureCurves(times.to_numpy(), np.array(["a"], object), np.zeros(1), left, np.full((1, 4), 2.0))
    quantiles_mm = 100 + np.arange(1.0, 11)[None, :, None, None] * [0, 1, 1.1]
    follow_failures(quantiles_mm, curves, times, ["a"], np.array([[100.0]]))
    assert quantiles_mm[0, -1, 0] - 100 == pytest.approx([0, 80 * np.log(40 / 30), 40 * np.log(20 / 10)])
