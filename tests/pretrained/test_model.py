"""Planted movements, all simulated, and none by the simulator that trained the network."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries, metrics
from safetensors.numpy import load_file

import slopeplug_pretrained
from slopeplug.forecasting import State, record_of
from slopeplug_pretrained import PretrainedModel
from slopeplug_pretrained.cycles import find_period
from slopeplug_pretrained.forecast import forecast_moves_mm, shipped_weights

ROOT = Path(__file__).parents[2]
HOURLY = (24, 8766)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def backtest(paths, horizon, cycles=HOURLY):
    """Quantiles (path, lead, quantile) of each path's last `horizon` readings, and those readings."""
    past = paths[:, :-horizon]
    return forecast_moves_mm(past, cycles, horizon, fast_creep=True) + past[:, -1:, None], paths[:, -horizon:]


def mae(forecast, truth):
    return np.abs(forecast - truth).mean()


@pytest.mark.parametrize("horizon", [3, 24])
def test_a_random_walk_is_within_two_percent_of_persistence(horizon):
    walks = noise(3000, 400).cumsum(axis=1)
    found, truth = backtest(walks, horizon)
    assert mae(found[..., 2], truth) / mae(walks[:, -horizon - 1, None], truth) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("speed", [0, 0.05, 3, -30, 200, -1e5])
def test_steady_creep_is_forecast_nearly_as_well_as_by_the_true_line_and_the_band_holds(speed):
    line = speed * np.arange(500)
    found, truth = backtest(line + noise(300, 500), 12)
    assert mae(found[..., 2], truth) < 1.1 * mae(line[-12:], truth)
    assert 0.85 < np.mean((found[..., 0] <= truth) & (truth <= found[..., 4])) < 0.97


@pytest.mark.parametrize(("period", "cycles"), [(24, HOURLY), (12.42, HOURLY), (37, ()), (52.18, (1 / 7, 52.18))])
def test_a_cycle_of_any_period_is_carried_on(period, cycles):
    phases = np.arange(530) / period + np.linspace(0, 1, 40)[:, None]
    paths = 10 * np.sin(2 * np.pi * phases) + 0.02 * np.arange(530) + noise(40, 530)
    found, truth = backtest(paths, 24, cycles)
    assert mae(found[..., 2], truth) < 0.25 * mae(paths[:, -25:-24], truth)


def test_a_period_is_found_only_where_there_is_one():
    assert find_period(10 * np.sin(2 * np.pi * np.arange(512) / 37.4) + noise(512), 24.0) == pytest.approx(
        37.4, abs=0.4
    )
    assert find_period(noise(512), 0.0) == 0


@pytest.mark.parametrize("horizon", [1, 96, 97, 700])
def test_any_horizon_gives_ordered_quantiles_of_a_gappy_creep(horizon):
    readings = 0.5 * np.arange(5000) + noise(5000)
    readings[:-1][noise(4999, seed=1) > 0.5] = np.nan
    found = forecast_moves_mm(readings[None, -PretrainedModel(8, horizon).window_length :], HOURLY, horizon)[0]
    assert found[:, 2] + readings[-1] == pytest.approx(0.5 * np.arange(5000, 5000 + horizon), abs=1 + horizon / 100)
    assert (np.diff(found) > 0).all()


@pytest.mark.parametrize(
    ("readings", "expected"),
    [
        ([3.0], [3, 3]),
        ([5.0] * 60, [5, 5]),
        (4.0 * np.arange(12) + 0.1 * noise(12), [48, 52]),
        (1e9 + 3.0 * np.arange(60), [1e9 + 180, 1e9 + 183]),
        (np.where(np.arange(200) % 7, np.nan, 2.0 * np.arange(200)), [400, 402]),
        ([*noise(50), 4, *[np.nan] * 600], [4, 4]),
    ],
    ids=["one reading", "still", "a dozen readings", "exact line", "weekly on a daily grid", "long dead"],
)
def test_odd_records(readings, expected):
    series = TimeSeries.from_values(np.array(readings, float))
    assert PretrainedModel(1, 2).fit(series).predict(2).values().ravel() == pytest.approx(expected, abs=0.4)


@pytest.mark.parametrize("freq", ["s", "10min", "h", "B", "11D", "MS", "YS"])
def test_the_quantiles_follow_the_datum_the_unit_and_the_direction(freq):
    series = TimeSeries(pd.date_range("1900", periods=90, freq=freq), np.arange(90) ** 2 / 50 + noise(90))

    def quantiles(series):
        model = PretrainedModel(12, 5).fit(series)
        return model.forecast(record_of(model, series, None).windows(np.array([89]), model.window_length))

    np.testing.assert_allclose(quantiles(series * -8 + 4096)[..., ::-1], quantiles(series) * -8 + 4096, atol=0.01)


def test_the_weights_are_small_and_forecast_without_torch():
    assert Path(slopeplug_pretrained.__file__).with_name("weights.safetensors").stat().st_size < 5e6
    program = (
        "import sys, slopeplug; from slopeplug.evaluation import make_outlook;"
        "make_outlook(slopeplug.simulate_site(stations=1, days=4), 'pretrained'); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_training_script_repeats_itself_and_writes_weights_of_the_shipped_shapes(tmp_path):
    for name in "ab":
        command = [sys.executable, ROOT / "scripts/train_pretrained.py", tmp_path / name, "--steps=3", "--batch=16"]
        subprocess.run(command, check=True)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    shapes = [
        {name: array.shape for name, array in one.items()} for one in (load_file(tmp_path / "a"), shipped_weights())
    ]
    assert shapes[0] == shapes[1]


def test_it_may_be_backtested_on_the_rows_that_it_was_fitted_on():
    series = TimeSeries.from_values(np.arange(60) + noise(60))
    assert PretrainedModel(12, 2).fit(series).backtest(series, retrain=False, metric=metrics.mae) < 1.5


def test_a_saved_model_without_the_later_facts_gives_the_networks_own_forecast():
    readings = 300 * np.arange(200) + 900 * np.maximum(np.arange(200) - 185, 0) + noise(200)
    saved = PretrainedModel(12, 6)
    saved.restore_state(State({"columns": ["0"], "learned": {}}, {}))
    found = saved.predict(6, TimeSeries.from_values(readings)).values().ravel() - readings[-1]
    assert found == pytest.approx(forecast_moves_mm(readings[None], (), 6)[0, :, 2])


def test_the_shipped_network_gives_its_recorded_forecast():
    """Saved models hold no copy of the network, so they keep their forecasts only while this holds."""
    hours = np.arange(300)
    readings = hours**2 / 400 + 3 * np.sin(2 * np.pi * hours / 24) + np.sin(hours**2)
    recorded = [[-1.143, -0.065, 0.528, 1.099, 2.059], [25.176, 30.518, 34.421, 38.774, 47.66]]
    np.testing.assert_allclose(forecast_moves_mm(readings[None], HOURLY, 24)[0, [0, -1]], recorded, atol=0.005)
