import numpy as np
import pytest

from slopeplug.simulation import movements, simulate_series


def test_a_seed_repeats_and_the_series_span_rest_fast_movement_gaps_and_failure():
    rng = np.random.default_rng(0)
    drawn = [simulate_series(rng, 1000) for _ in range(400)]
    np.testing.assert_array_equal(simulate_series(np.random.default_rng(0), 1000).readings, drawn[0].readings)
    speeds, read = np.array([one.speed for one in drawn]), np.array([~np.isnan(one.readings) for one in drawn])
    assert not any(np.isinf(one.readings).any() for one in drawn)
    assert (speeds >= 0).all()
    assert np.mean(speeds.max(axis=1) == 0) > 0.1
    assert np.mean(speeds.max(axis=1) > 50) > 0.1
    assert read.mean(axis=1).min() < 0.1 < read.all(axis=1).mean()


def test_wandering_has_unit_variance_and_its_stated_memory():
    values = movements.wandering(np.random.default_rng(0), 200_000, 10.0)
    assert values.var() == pytest.approx(1, abs=0.05)
    assert np.corrcoef(values[10:], values[:-10])[0, 1] == pytest.approx(np.exp(-1), abs=0.03)
