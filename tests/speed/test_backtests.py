"""A backtest does the work and holds the memory that its output needs."""

import tracemalloc

import numpy as np
import pytest

import slopeplug
from slopeplug.errors import ModelError
from slopeplug.forecasting import record_of
from slopeplug_baselines import PersistenceModel

SITE = slopeplug.simulate_site(stations=4, days=90)


@pytest.fixture(scope="module")
def model():
    settings = {"input_chunk_length": 8, "output_chunk_length": 48, "n_epochs": 1, "batches_per_epoch": 3}
    return slopeplug.create_model("gwnet", **settings, random_state=0).fit(SITE.network()[:200])


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_twice_the_origins_take_little_more_than_their_forecasts(model):
    series = record_of(model, SITE.network())
    few, many = (
        peak_bytes(lambda n=n: model.forecast_origins(series, 10 + np.arange(n) % 2000)) for n in (7000, 14_000)
    )
    assert many - few < 1.1 * 7000 * 48 * 12 * 8


def test_only_the_origins_asked_for_are_forecast_in_their_order(model):
    series, origins, sizes = SITE.network(), np.array([2000, 20, 21, 20]), []
    with model.model.harness.register_forward_hook(lambda module, inputs, output: sizes.append(len(output))):
        found = model.forecast_origins(record_of(model, series), origins)
    assert sizes == [4]
    np.testing.assert_allclose(found, [model.predict(48, series[: row + 1]).values() for row in origins], atol=1e-4)


def test_each_series_of_a_strided_backtest_keeps_its_own_times_and_metadata(model):
    series = [SITE.network()[:100].with_metadata({"part": 0}), SITE.network()[300:420].with_metadata({"part": 1})]
    asked = {"forecast_horizon": 5, "stride": 7, "retrain": False}
    whole = model.historical_forecasts(series, last_points_only=False, **asked)
    for part, (last, each) in enumerate(zip(model.historical_forecasts(series, **asked), whole, strict=True)):
        assert all(one.metadata == {"part": part} for one in [last, *each])
        assert list(last.time_index) == [one.end_time() for one in each]
        np.testing.assert_array_equal(last.values(), [one.last_values() for one in each])


def test_a_forecast_of_the_wrong_shape_is_refused_and_not_stretched():
    class OneLead(PersistenceModel):
        def forecast_windows(self, windows):
            return super().forecast_windows(windows)[:, :1]

    with pytest.raises(ModelError, match=r"OneLead returned the shape \(1, 1, 3\).* is \(1, 4, 3\)"):
        OneLead(8, 4).fit(SITE.series("SIM01")).predict(4)
