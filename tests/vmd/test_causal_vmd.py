import numpy as np
import pytest
from darts import TimeSeries
from darts.dataprocessing import Pipeline
from darts.dataprocessing.transformers import Scaler
from darts.models import LinearRegressionModel

from slopeplug_vmd import CausalVMD, vmd

WALK = np.random.default_rng(0).normal(size=160).cumsum()
CUT = 150


def series(values):
    return TimeSeries.from_values(values, columns=["up"])


def test_each_value_is_the_last_of_the_window_that_ends_there():
    found = CausalVMD(window=24, modes=3).transform(series(WALK)).values()
    np.testing.assert_array_equal(found[:, 0], WALK)
    for end in (0, 1, 10, 23, 24, 159):
        np.testing.assert_allclose(found[end, 1:], vmd(WALK[max(0, end - 23) : end + 1], 3)[:, -1], atol=1e-9)


def test_a_gap_is_never_filled_from_a_later_reading():
    gappy = WALK.copy()
    gappy[:3] = gappy[60:100] = np.nan
    whole, cut = (CausalVMD(24).transform(series(values)).values() for values in (gappy, gappy[:90]))
    np.testing.assert_allclose(whole[:90], cut, atol=1e-9)
    assert np.isnan(whole[:3]).all()
    assert np.isfinite(whole[3:]).all()


def backtest(values, retrain, pipeline):
    model = LinearRegressionModel(lags=3, lags_past_covariates=2, output_chunk_length=2)
    target = series(values)
    if not retrain:
        covariates = (
            pipeline.fit_transform(target[:120]) if isinstance(pipeline, Pipeline) else pipeline.transform(target)
        )
        model.fit(target[:120], past_covariates=covariates)
    forecasts = model.historical_forecasts(
        target,
        past_covariates=target,
        data_transformers={"past_covariates": pipeline},
        start=CUT - 3,
        forecast_horizon=2,
        retrain=retrain,
        last_points_only=False,
    )
    return np.array([forecast.values() for forecast in forecasts])


@pytest.mark.parametrize("retrain", [False, True])
@pytest.mark.parametrize("pipeline", [lambda: CausalVMD(24), lambda: Pipeline([CausalVMD(24), Scaler()])])
def test_a_stock_backtest_leaks_nothing(retrain, pipeline):
    rewritten = np.concatenate([WALK[:CUT], 30 - WALK[CUT:]])
    before, after = backtest(WALK, retrain, pipeline()), backtest(rewritten, retrain, pipeline())
    np.testing.assert_allclose(after[:4], before[:4], atol=1e-6)
    assert np.abs(after[4:] - before[4:]).min() > 0.1


def test_on_the_target_forecasts_come_back_in_millimetres():
    target = series(1000 + WALK)
    forecasts = LinearRegressionModel(lags=2).historical_forecasts(
        target, start=155, data_transformers={"series": Pipeline([CausalVMD(24), Scaler()])}
    )
    assert list(forecasts.components) == ["up"]
    assert np.abs(forecasts.values() - target[155:].values()).max() < 5
