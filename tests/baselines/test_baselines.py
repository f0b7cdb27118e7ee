import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries
from darts.models import BlockRNNModel, LinearRegressionModel, NaiveDrift, NaiveEnsembleModel, NaiveSeasonal, RNNModel

from slopeplug import create_model, simulate_site
from slopeplug.errors import ModelError
from slopeplug.forecasting import record_of
from slopeplug.testing import check_model
from slopeplug_baselines import StockModel, catalogue

SITE = simulate_site(stations=1, days=12, gap_share=0.3)
SERIES = SITE.series("SIM01")
HELD = TimeSeries.from_dataframe(SITE.readings("SIM01").ffill())
CHUNKS = {"input_chunk_length": 20, "output_chunk_length": 5}


@pytest.mark.parametrize(("name", "reference"), [("persistence", NaiveSeasonal), ("drift", NaiveDrift)])
def test_naive_forecasts_equal_darts_own_on_the_forward_filled_lookback(name, reference):
    origins = np.arange(100, 280, 7)
    expected = [reference().fit(HELD[origin - 19 : origin + 1]).predict(5).values() for origin in origins]
    model = create_model(name, **CHUNKS).fit(SERIES)
    np.testing.assert_allclose(model.forecast_origins(record_of(model, SERIES), origins), expected)


def test_the_median_is_of_real_readings():
    origins = np.arange(20, 280)
    readings = SITE.readings("SIM01")
    expected = readings.rolling(10, min_periods=1).median().fillna(readings.ffill()).iloc[origins]
    model = create_model("median", **CHUNKS).fit(SERIES)
    found = model.forecast_origins(record_of(model, SERIES), origins)
    np.testing.assert_allclose(found[:, -1], expected)


@pytest.mark.parametrize("last_points_only", [True, False])
@pytest.mark.parametrize("overlap_end", [True, False])
def test_optimised_and_looped_backtests_are_equal(last_points_only, overlap_end):
    model = create_model("drift", **CHUNKS).fit(SERIES)
    asked = {"start": 270, "forecast_horizon": 3, "stride": 2, "retrain": False, "overlap_end": overlap_end}
    optimised, looped = (
        model.historical_forecasts(SERIES, **asked, last_points_only=last_points_only, enable_optimization=optimise)
        for optimise in (True, False)
    )
    assert optimised == looped


@pytest.mark.parametrize(
    "model",
    [
        "LinearRegressionModel",
        "NaiveDrift",
        "NLinearModel",
        "GlobalNaiveDrift",
        NaiveEnsembleModel([NaiveDrift(), NaiveDrift()]),
        NaiveEnsembleModel([LinearRegressionModel(lags=6), LinearRegressionModel(lags=9)]),
        LinearRegressionModel(lags=6),
        LinearRegressionModel(
            lags=30, output_chunk_length=8, add_encoders={"cyclic": {"future": ["hour"]}}, lags_future_covariates=[0]
        ),
        BlockRNNModel(10, 5, model="GRU", n_epochs=8, optimizer_kwargs={"lr": 0.01}, random_state=0),
        RNNModel(10, model="GRU", training_length=14, n_epochs=15, optimizer_kwargs={"lr": 0.01}, random_state=0),
    ],
    ids=lambda model: model if isinstance(model, str) else type(model).__name__,
)
def test_a_stock_model_follows_a_gappy_trend_far_beyond_its_training_levels(model):
    rng = np.random.default_rng(0)
    trend = 4.6e9 + 3 * np.arange(len(SERIES))
    series = SERIES["up"].with_values(np.where(rng.random(len(trend)) < 0.1, np.nan, trend)[:, None])
    fitted = StockModel(20, 5, model, random_state=0).fit(series[:200])
    origins = np.flatnonzero(np.isfinite(series.values()[:, 0]))[-25:-10]
    errors = (
        fitted.forecast_origins(record_of(fitted, series), origins)[..., 0] - trend[origins[:, None] + np.arange(1, 6)]
    )
    persistence_mae = 9
    assert np.abs(errors).mean() < persistence_mae / 3


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setattr(catalogue, "find_spec", lambda package: None)
    with pytest.raises(ModelError, match="pip install neuralforecast"):
        create_model("informer", **CHUNKS)


def test_a_horizon_past_the_output_chunk_is_refused():
    with pytest.raises(ModelError, match="output_chunk_length=6"):
        create_model("drift", **CHUNKS).fit(SERIES).predict(6)


def test_rolling_a_short_output_chunk_reads_no_later_weather():
    check_model("darts", model=LinearRegressionModel(lags=4, lags_past_covariates=2))


@pytest.mark.parametrize(("rows", "read"), [(40, 35), (300, 256)])
def test_a_long_context_shrinks_to_a_short_record(rows, read):
    series = TimeSeries.from_values(np.arange(float(rows)))
    model = create_model("darts:GlobalNaiveDrift", input_chunk_length=8, output_chunk_length=5, context=256).fit(series)
    assert model.window_length == read
    np.testing.assert_allclose(model.predict(5).values().ravel(), rows + np.arange(5), atol=1e-3)


def test_static_covariates_that_a_stock_model_would_read_are_refused():
    rock, soil = (HELD["up"][:60].with_static_covariates(pd.DataFrame({"soil": [one]})) for one in (0.0, 1.0))
    with pytest.raises(ModelError, match="use_static_covariates=False"):
        create_model("linear", **CHUNKS).fit([rock, soil])
    with pytest.raises(ModelError, match="no static covariates"):
        create_model("linear", **CHUNKS, use_static_covariates=True)
    declined = create_model("linear", **CHUNKS, use_static_covariates=False).fit([rock, soil])
    assert declined.predict(5, rock) == create_model("linear", **CHUNKS).fit([rock, rock]).predict(5, rock)


def test_settings_beside_a_stock_instance_are_refused():
    with pytest.raises(ModelError, match="no n_epochs, context"):
        StockModel(20, 5, LinearRegressionModel(lags=6), n_epochs=3, context=40)
