"""Planted movements, all simulated."""

import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries
from scipy.ndimage import gaussian_filter1d
from sklearn.linear_model import LinearRegression

import slopeplug
from slopeplug.forecasting import record_of
from slopeplug_auto import AutoModel


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def backtest(readings, start, horizon, freq="D", weather=None):
    """Forecast and true movement, (origin, lead, column), with the model fitted on the rows before `start`."""
    readings = readings.reshape(len(readings), -1)
    times = pd.date_range("2000", periods=len(readings), freq=freq)
    series, covariates = TimeSeries(times, readings), None if weather is None else TimeSeries(times, weather)
    origins = np.arange(start - 1, len(readings) - horizon)
    model = AutoModel(24, horizon).fit(series[:start], covariates)
    forecasts = model.forecast_origins(record_of(model, series, covariates), origins)
    truth = readings[origins[:, None] + np.arange(1, horizon + 1)]
    return forecasts - readings[origins, None], truth - readings[origins, None]


def mae(forecast, truth):
    return np.nanmean(np.abs(forecast - truth))


def onward(readings, horizon=4):
    return AutoModel(12, horizon).fit(TimeSeries.from_values(readings)).predict(horizon).values().ravel()


def surges(rows, centres):
    return sum(8 * np.exp(-0.5 * ((np.arange(rows) - centre) / 10) ** 2) for centre in centres)


@pytest.mark.parametrize(("rows", "columns", "horizon"), [(100, 3, 5), (700, 3, 14), (1500, 1, 24)])
def test_a_random_walk_is_within_two_percent_of_persistence(rows, columns, horizon):
    forecast, truth = backtest(noise(rows + 800, columns, seed=rows).cumsum(axis=0), rows, horizon)
    assert mae(forecast, truth) / mae(0, truth) == pytest.approx(1, abs=0.02)


def test_noisy_creep_with_gaps_and_spikes_is_forecast_nearly_as_well_as_by_the_true_line():
    rng = np.random.default_rng(0)
    line = np.arange(700)[:, None] * [0, 0.2, 5]
    readings = line + noise(700, 3) + 50 * (rng.random((700, 3)) < 0.02)
    readings[rng.random((700, 3)) < 0.25] = np.nan
    forecast, truth = backtest(readings, 400, 7)
    origins = np.arange(399, 693)
    best = line[origins[:, None] + np.arange(1, 8)] - readings[origins, None]
    assert mae(forecast, truth) < 1.12 * mae(best, truth)


def test_it_beats_the_baselines_on_the_simulated_pit():
    site = slopeplug.simulate_site(1, stations=2, days=45, lookback=48, horizon=12, failure=True)
    scores = slopeplug.compare(site, ["auto", "median"], jobs=1).scores.set_index("model")["mae"]
    assert scores["auto"] < 0.9 * scores.drop("auto").min()


def test_a_run_to_failure_is_followed_although_every_earlier_surge_died_down():
    velocity = surges(1100, [150, 400, 650])
    velocity[1000:] += 90 / (104 - np.arange(100))
    readings = velocity.cumsum() + 0.5 * noise(1100)
    forecast, _ = backtest(readings, 900, 6)
    last_six_steps = readings[-16:-6] - readings[-22:-12]
    assert np.all(forecast[-10:, -1, 0] > last_six_steps)


def test_a_sudden_onset_is_followed_within_a_few_steps():
    assert onward(np.append(noise(200), 20 * np.arange(1, 7)))[-1] > 120 + 0.7 * 80


def test_a_slip_is_kept_but_hardly_carried_on_and_a_spike_is_dropped():
    assert onward(np.append(noise(200), 50 + noise(3))) == pytest.approx(50, rel=0.15)
    assert onward(np.append(noise(200), [50, 0])) == pytest.approx(0, abs=1)


def test_a_short_record_that_was_smoothed_is_forecast_about_as_well_as_by_a_linear_model():
    readings = gaussian_filter1d(3 * noise(260), 1.5) + 0.3 * np.arange(260)
    forecast, truth = backtest(readings, 140, 3, freq="11D")
    rows = np.lib.stride_tricks.sliding_window_view(readings, 7)
    past, moved = np.split(rows - rows[:, 3:4], [4], axis=1)
    linear = LinearRegression().fit(past[:134], moved[:134]).predict(past[136:])
    assert mae(forecast, truth) < 1.05 * mae(linear, moved[136:])


def test_rain_is_used():
    rng = np.random.default_rng(0)
    rain = rng.exponential(1, 1200) * (rng.random(1200) < 0.15)
    readings = np.convolve(rain, [0, 0, 2, 4, 4, 2])[:1200].cumsum() + 0.3 * noise(1200)
    assert mae(*backtest(readings, 900, 3, weather=rain)) < 0.8 * mae(*backtest(readings, 900, 3))


def test_a_monthly_survey_learns_the_wet_season():
    months = np.arange(132)[:, None]
    readings = ((2 + 30 * (months % 12 == 6)) * [1, 2]).cumsum(axis=0) + noise(132, 2)
    forecast, truth = backtest(readings, 96, 6, freq="MS")
    steady = np.arange(1, 7)[:, None] * (2 + 30 / 12) * [1, 2]
    assert mae(forecast, truth) < 0.4 * mae(steady, truth)


@pytest.mark.parametrize(
    ("readings", "expected"),
    [
        ([3.0], [3, 3]),
        ([5.0] * 60, [5, 5]),
        ([1, 5, 9.1, 12.9, 17], [21, 25]),
        (1e9 + 3.0 * np.arange(60), [1e9 + 180, 1e9 + 183]),
        (np.where(np.arange(200) % 7, np.nan, 2.0 * np.arange(200)), [400, 402]),
        ([*noise(50), 4, *[np.nan] * 600], [4, 4]),
    ],
    ids=["one reading", "still", "five readings", "exact line", "weekly on a daily grid", "long dead"],
)
def test_odd_records(readings, expected):
    assert onward(np.array(readings, float), 2) == pytest.approx(expected, abs=0.3)
