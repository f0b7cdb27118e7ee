import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from slopeplug.site import find_spikes, trailing_spikes

TESTS = [find_spikes, lambda record: trailing_spikes(record) >= 0]


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("rate", [0, 0.5, 15])
def test_finds_runs_of_one_and_two(test, rate):
    record = noise(100) + rate * np.arange(100)
    record[[30, 60, 61]] += [60, -70, -80]
    record[[10, 62, 63]] = np.nan
    assert_array_equal(np.flatnonzero(test(record)), [30, 60, 61])


@pytest.mark.parametrize("test", TESTS)
def test_keeps_real_movement_and_flicker(test):
    time = np.arange(100)
    kept = [
        noise(100) + 50 * (time >= 50),
        noise(100) + 50 * (time == 99),
        noise(100) + 50 * ((time >= 50) & (time < 53)),
        noise(100) - 300 * np.log1p(-time / 99.01),
        np.round(noise(100) * 0.3),
        1.0 * (time == 50),
        np.full(100, np.nan),
    ]
    assert not test(np.array(kept)).any()


def test_seldom_flags_noise():
    assert find_spikes(noise(2000, 100)).mean() < 2e-4


@settings(deadline=None, derandomize=True)
@given(st.lists(st.floats(0, 1e4), max_size=60))
def test_never_flags_movement_in_one_direction(steps):
    assert not find_spikes(np.cumsum(steps)).any()


def test_level_unit_and_companions_change_nothing():
    windows = np.round(2 * np.random.default_rng(1).standard_t(1.5, (4, 50, 80)))
    flags = find_spikes(windows)
    assert flags.sum() > 100 and not flags[..., -1].any()
    assert_array_equal(find_spikes(-0.0254 * windows + 1234.5), flags)
    assert_array_equal(find_spikes(windows[2, 7]), flags[2, 7])


def test_the_trailing_form_is_causal():
    record = np.random.default_rng(2).standard_t(1, 300)
    known_at = trailing_spikes(record)
    assert (known_at >= 0).sum() > 5
    for rows in range(1, 300):
        assert_array_equal(trailing_spikes(record[:rows]), np.where(known_at < rows, known_at, -1)[:rows])


def test_a_wild_reading_just_after_an_outage_is_the_spike_and_those_before_it_are_not():
    mm = 0.5 * noise(80)
    mm[48:50], mm[50:60], mm[60:64] = [1.4, -0.1], np.nan, [0.9, 0.6, -24, 1.2]
    assert np.flatnonzero(trailing_spikes(mm) >= 0).tolist() == [62]
