import numpy as np
import pytest
import torch
from darts import TimeSeries
from darts.dataprocessing import Pipeline
from darts.dataprocessing.transformers import Scaler
from darts.models import LinearRegressionModel
from scipy.special import softmax
from scipy.stats import kurtosis

from slopeplug_modwt import MODWTDenoiser, denoise
from slopeplug_modwt.denoising import level_weights

STEP = np.arange(96)
NOISE_MM = np.random.default_rng(0).normal(size=(400, 96))


def last_errors_mm(truth_mm, wavelet):
    return (denoise(truth_mm + NOISE_MM, wavelet) - truth_mm)[:, -1]


@pytest.mark.parametrize("wavelet", ["haar", "db4"])
def test_the_end_of_a_noisy_ramp_is_better_than_the_reading(wavelet):
    assert np.sqrt(np.mean(last_errors_mm(np.linspace(0, 50, 96), wavelet) ** 2)) < 0.6


@pytest.mark.parametrize("wavelet", ["haar", "db4"])
@pytest.mark.parametrize(
    "truth_mm",
    [
        50 * (STEP / 95) ** 2,
        50 * (np.maximum(STEP - 75, 0) / 20) ** 2,
        50 * np.exp((STEP - 95) / 6),
        50 * np.log(1 - STEP / 97) / np.log(2 / 97),
        20.0 * (STEP >= 93),
        20.0 * (STEP >= 95),
    ],
    ids=["parabola", "late parabola", "exponential", "inverse velocity", "slip three steps old", "slip now"],
)
def test_real_movement_is_not_cut_off(truth_mm, wavelet):
    assert abs(last_errors_mm(truth_mm, wavelet).mean()) < 1


def test_levels_are_weighted_by_the_softmax_of_their_kurtosis():
    details = np.random.default_rng(0).standard_t(8, size=(4, 300))
    weights = level_weights(list(torch.from_numpy(details)), 0.0)[:, 0]
    np.testing.assert_allclose(weights, softmax(kurtosis(details, axis=1)))


def test_a_huge_kurtosis_and_a_flat_level_give_finite_weights():
    spike, flat = torch.eye(2000)[0], torch.zeros(2000)
    assert level_weights([spike, flat], 1e-9)[:, 0].tolist() == [1, 0]


@pytest.mark.parametrize("length", [1, 2, 3, 5, 97])
def test_flat_and_straight_windows_come_back_unchanged(length):
    windows = np.array([np.zeros(length), np.full(length, 4.6e9), 3.0 * np.arange(length)])
    np.testing.assert_allclose(denoise(windows), windows, atol=1e-9)


def test_unit_sign_level_and_companions_change_nothing():
    windows = NOISE_MM[:6].cumsum(axis=1)
    np.testing.assert_allclose(denoise(1e3 - windows[2] / 1000), 1e3 - denoise(windows)[2] / 1000, atol=1e-9, rtol=0)
    assert denoise(windows.reshape(2, 3, 96)).shape == (2, 3, 96)


def test_each_value_of_the_transformer_ends_its_own_window():
    readings = NOISE_MM[:2].ravel().cumsum()
    found = MODWTDenoiser(window=48).transform(TimeSeries.from_values(readings)).values()[:, 0]
    np.testing.assert_allclose(found, [denoise(readings[max(0, t - 47) : t + 1])[-1] for t in range(192)])


@pytest.mark.parametrize("denoise_first", [True, False])
def test_beside_a_scaler_forecasts_are_in_millimetres_and_see_no_future(denoise_first):
    truth_mm = 5000 + 0.5 * np.arange(384)
    series = TimeSeries.from_values(truth_mm + NOISE_MM[:4].ravel())
    pipeline = Pipeline([MODWTDenoiser(window=48), Scaler()][:: 1 if denoise_first else -1])
    model = LinearRegressionModel(lags=8, output_chunk_length=4).fit(pipeline.fit_transform(series[:300]))

    def backtest(readings):
        options = {"start": 300, "forecast_horizon": 4, "retrain": False, "data_transformers": {"series": pipeline}}
        return model.historical_forecasts(readings, **options).values()[:, 0]

    forecasts = backtest(series)
    assert np.abs(forecasts - truth_mm[303:]).mean() < 1
    changed = backtest(series.with_values(series.values() + 80 * (np.arange(384) >= 340)[:, None]))
    np.testing.assert_array_equal(changed[:41], forecasts[:41])
    assert changed[41] != forecasts[41]
