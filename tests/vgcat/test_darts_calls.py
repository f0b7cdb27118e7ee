"""VGCAT-Net through Darts' own calls. tests/conformance has causality, level shift and gaps, for every model."""

import subprocess
import sys

import numpy as np
import pytest
from darts.metrics import mae
from darts.models.forecasting.torch_forecasting_model import TorchForecastingModel

from slopeplug.forecasting import WindowTransform, record_of
from slopeplug.testing import ConformanceError, model_checks
from slopeplug_vgcat import VGCATNetModel
from slopeplug_vmd import VMD

ROLLING = {"start": 360, "forecast_horizon": 6, "retrain": False, "last_points_only": False}


@pytest.fixture
def given(site):
    return {"series": site.series("SIM01"), "past_covariates": site.covariates}


def stacked(forecasts):
    return np.array([forecast.values() for forecast in forecasts])


def test_predict_continues_the_series(model, site, given):
    forecast = model.predict(6, **given)
    assert isinstance(model, TorchForecastingModel)
    assert forecast.start_time() == site.times[-1] + site.times.freq
    assert list(forecast.components) == ["north", "east", "up"]
    assert np.abs(forecast.values() - site.truth["SIM01"].iloc[-1].to_numpy()).max() < 12
    assert model.predict(3).start_time() == site.times[300]


def test_optimised_and_looped_backtests_are_equal(model, given):
    optimised = model.historical_forecasts(**given, **ROLLING)
    looped = model.historical_forecasts(**given, **ROLLING, enable_optimization=False)
    assert [one.start_time() for one in optimised] == [one.start_time() for one in looped]
    np.testing.assert_allclose(stacked(optimised), stacked(looped), atol=1e-4)
    direct = model.forecast_origins(record_of(model, *given.values()), np.array([359, 363, 377]))
    np.testing.assert_allclose(direct, stacked(optimised)[[0, 4, 18]], atol=1e-4)


def test_backtest_and_residuals_are_against_raw_readings(model, given):
    forecasts = model.historical_forecasts(**given, **ROLLING)
    errors = stacked(given["series"].slice_intersect(one) for one in forecasts) - stacked(forecasts)
    np.testing.assert_allclose(stacked(model.residuals(**given, **ROLLING)), errors, atol=1e-6)
    assert model.backtest(**given, **ROLLING, metric=mae) == pytest.approx(np.nanmean(np.abs(errors), axis=1).mean())


def test_gridsearch_prefers_a_trained_network_to_persistence(given):
    grid = {"input_chunk_length": [24], "output_chunk_length": [6], "n_epochs": [4], "random_state": [0]}
    ramp = given["series"].with_values(np.arange(384.0)[:, None] * [1, 2, 3])
    grid["learning_rate"] = [1e-12, 1e-2]
    best, chosen, _ = VGCATNetModel.gridsearch(grid, ramp, forecast_horizon=6, start=378, metric=mae)
    assert isinstance(best, VGCATNetModel)
    assert chosen["learning_rate"] == 1e-2


def test_weights_survive_saving_twice_and_loading_into_a_new_model(model, given, quick, tmp_path):
    model.save(tmp_path / "first.pt", clean=True)
    VGCATNetModel.load(tmp_path / "first.pt").save(tmp_path / "second.pt")
    fresh = quick()
    fresh.load_weights(str(tmp_path / "second.pt"))
    for loaded in (VGCATNetModel.load(tmp_path / "second.pt"), fresh):
        assert loaded.predict(6, **given) == model.predict(6, **given)


def test_it_loads_in_another_process_without_being_trusted(quick, given, tmp_path):
    model = quick(transform=VMD(modes=2), n_epochs=1).fit(**given)
    model.save(tmp_path / "model.pt")
    script = "import slopeplug_vgcat as v; print(v.VGCATNetModel.load('model.pt').predict(6).values()[-1, 0])"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert float(done.stdout) == pytest.approx(model.predict(6).values()[-1, 0], abs=1e-4)
    assert done.stderr == ""


class PeeksAtTheNextWindow(WindowTransform):
    features = ("next",)

    def __call__(self, windows):
        return windows.roll(-3, dims=0)[:, None]


def test_a_leaky_transform_fails_the_causality_test():
    def causality(**settings):
        return next(check for check in model_checks("vgcat", **settings) if check.name == "future_changes_nothing")

    assert causality()()
    with pytest.raises(ConformanceError, match="rewriting later readings changed earlier forecasts"):
        causality(transform=PeeksAtTheNextWindow())()
