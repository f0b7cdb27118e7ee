"""Darts' backtests do not score a model on what it was trained on, nor hand it a forecast before that was issued."""

import warnings

import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries
from darts.metrics import mae

import slopeplug
from slopeplug.errors import ModelError
from slopeplug.forecasting import SiteForecaster, WindowModel

SITE = slopeplug.simulate_site(seed=2, stations=1, days=5, lookback=12, horizon=3, gap_share=0)
SERIES = SITE.series("SIM01")
FROZEN = {"forecast_horizon": 3, "retrain": False}
BRIEF = {"n_epochs": 1, "batches_per_epoch": 3, "random_state": 0}


def built(name, **settings):
    settings |= BRIEF if name == "vgcat" else {}
    return slopeplug.create_model(name, input_chunk_length=12, output_chunk_length=3, **settings)


@pytest.mark.parametrize("series", [SERIES, TimeSeries.from_values(SERIES.values())], ids=["dated", "numbered"])
@pytest.mark.parametrize("name", ["linear", "vgcat"])
def test_a_backtest_begins_after_training(name, series):
    model = built(name).fit(series[:90])
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*in-sample")
        errors = model.backtest(series, metric=mae, reduction=None, **FROZEN)
    by_hand = [mae(series, model.predict(3, series[:rows])) for rows in (90, len(series) - 3)]
    assert len(errors) == len(series) - 90 - 2
    assert errors[[0, -1]] == pytest.approx(by_hand, rel=1e-4)
    with pytest.raises(ModelError, match="no whole horizon"):
        model.backtest(series[:92], metric=mae, **FROZEN)
    for last_points_only in (True, False):
        with pytest.warns(UserWarning, match="in-sample"):
            model.historical_forecasts(series, start=89, last_points_only=last_points_only, **FROZEN)


@pytest.mark.parametrize("name", ["linear", "vgcat"])
def test_a_saved_model_still_knows_what_it_was_trained_on(name, tmp_path):
    model = built(name).fit(SERIES[:90])
    model.save(path := str(tmp_path / "model.pt"))
    assert type(model).load(path).trained_until == SITE.times[89]
    assert model.untrained_model().trained_until is None


@pytest.mark.filterwarnings("error:.*in-sample")
def test_what_was_not_learned_from_is_scored_whole():
    naive, trained = built("drift").fit(SERIES), built("linear").fit(SERIES[:60])
    assert len(naive.backtest(SERIES, metric=mae, reduction=None, **FROZEN)) == len(SERIES) - 14
    assert len(trained.backtest(SERIES[60:], metric=mae, reduction=None, **FROZEN)) == len(SERIES) - 74


class Echo(WindowModel):
    """Forecasts the rain that it is told of."""

    known_covariates = ("rain",)

    def forecast_windows(self, windows):
        return windows.known[:, -3:]


@pytest.fixture(scope="module")
def foreseeing():
    """No rain falls. Each noon, 100 times the day's number + the lead is forecast, but for the last lead of day 30."""
    days = pd.date_range("2024-01-01", periods=43)
    day, lead = np.indices((40, 3)).reshape(2, -1)
    table = {"issued": days[day] + pd.Timedelta("12h"), "time": days[day + lead + 1], "rain": 100.0 * day + lead + 1}
    return slopeplug.Site.from_dataframe(
        pd.Series(np.random.default_rng(0).normal(1, 1, 40).cumsum(), days[:40]),
        weather=pd.Series(0.0, days[:40], name="rain"),
        covariate_forecasts=pd.DataFrame(table).drop(92),
        **{"step": "1D", "lookback": 12, "horizon": 3, "unit": "mm", "totals": ["rain"]},
    )


def backtested(model, site, future):
    found = model.historical_forecasts(
        site.series("Site"), future_covariates=future, start=30, last_points_only=False, overlap_end=True, **FROZEN
    )
    return np.array([one.values() for one in found])


def test_each_origin_gets_the_forecast_that_it_had(foreseeing):
    future = foreseeing.future_covariates
    model = Echo(12, 3).fit(foreseeing.series("Site")[:30], future_covariates=future)
    expected = 100.0 * np.arange(29, 40)[:, None] + [1, 2, 3]
    expected[1, 2] = np.nan
    for given in (future, future[5:], future.astype(np.float32)):
        np.testing.assert_array_equal(backtested(model, foreseeing, given)[..., 0], expected)


def test_any_other_model_gets_values_that_are_a_horizon_old(foreseeing):
    future = foreseeing.future_covariates
    expected = np.append([np.nan] * 3, 100.0 * np.arange(40) + 3)
    expected[33] = np.nan
    np.testing.assert_array_equal(future.values().ravel(), expected)
    model = Echo(12, 3).fit(foreseeing.series("Site"), future_covariates=future * 2)
    np.testing.assert_array_equal(model.predict(3).values().ravel(), 2 * expected[-3:])


def test_a_network_gives_the_same_through_darts_as_on_the_site(foreseeing, tmp_path):
    future = foreseeing.future_covariates
    model = built("vgcat", known_covariates=["rain"], add_encoders={"cyclic": {"future": ["dayofweek"]}})
    model.fit(foreseeing.series("Site"), past_covariates=foreseeing.covariates, future_covariates=future)
    on_site = SiteForecaster({("displacement",): model}, foreseeing.times[-1]).forecast(foreseeing, np.arange(29, 40))
    model.save(path := str(tmp_path / "model.pt"))
    with pytest.warns(UserWarning, match="in-sample"):
        np.testing.assert_allclose(backtested(type(model).load(path), foreseeing, future), on_site, atol=1e-4)
