import numpy as np
import pytest
import torch
import vmdpy
from hypothesis import given, settings
from hypothesis import strategies as st

from slopeplug import simulate_site
from slopeplug.errors import ModelError
from slopeplug.forecasting import create_transform
from slopeplug_vmd import vmd


def unit_windows(length):
    rng = np.random.default_rng(length)
    pit = simulate_site(days=30, stations=2, gap_share=0).displacement.to_numpy()[-length:].T
    windows = np.vstack([rng.normal(size=(3, length)), rng.normal(size=(3, length)).cumsum(axis=1), pit - pit[:, -1:]])
    return windows / windows.std(axis=1, keepdims=True)


def without_alternating_term(modes):
    alternating = (-1.0) ** np.arange(modes.shape[-1])
    return modes - (modes * alternating).mean(axis=-1, keepdims=True) * alternating


@pytest.mark.parametrize(("length", "modes", "alpha"), [(168, 5, 2000), (56, 5, 2000), (96, 3, 500), (400, 7, 2000)])
def test_matches_vmdpy_on_unit_variance_windows(length, modes, alpha):
    windows = unit_windows(length)
    reference = np.array([vmdpy.VMD(window, alpha, 0, modes, 0, 1, 1e-7)[0] for window in windows])
    for dtype in (np.float64, np.float32):
        found = vmd(windows.astype(dtype), modes, alpha)
        assert found.dtype == dtype
        assert np.abs(without_alternating_term(found - reference)).max() < 1e-3


@pytest.mark.parametrize("length", [167, 211])
def test_recovers_planted_tones_up_to_the_newest_sample_of_an_odd_window(length):
    phase = np.pi * (np.arange(length) + 0.5) / length
    tones = np.array([3 * np.cos(2 * phase), np.cos(50 * phase), 0.5 * np.cos(120 * phase)])
    np.testing.assert_allclose(vmd(tones.sum(axis=0), modes=3), tones, atol=1e-3)


@settings(max_examples=30)
@given(length=st.integers(1, 200), unit=st.sampled_from([2.0**-30, 2.0**-10, 2.0**20]), seed=st.integers(0, 99))
def test_the_unit_does_not_matter(length, unit, seed):
    window = np.random.default_rng(seed).normal(size=length).cumsum()
    np.testing.assert_allclose(vmd(window * unit) / unit, vmd(window), atol=1e-9)


def test_a_window_does_not_depend_on_its_batch_or_its_thread():
    windows = np.random.default_rng(0).normal(size=(5, 120, 64)).cumsum(axis=-1)
    before = windows.copy()
    together = vmd(windows)
    assert together.shape == (5, 120, 5, 64)
    np.testing.assert_allclose(together[:, 77], [vmd(window) for window in windows[:, 77]], atol=1e-9)
    np.testing.assert_array_equal(windows, before)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, int])
@pytest.mark.parametrize("level", [0, 7, 4_600_000])
def test_a_flat_window_is_all_in_the_first_mode(level, dtype):
    modes = vmd(np.full(167, level, dtype))
    np.testing.assert_allclose(modes[0], level, rtol=1e-5)
    np.testing.assert_allclose(modes[1:], 0, atol=1e-6 * level)


@pytest.mark.parametrize("call", [lambda: vmd([1, np.nan]), lambda: vmd([]), lambda: vmd([1, 2], modes=0)])
def test_bad_input_is_refused(call):
    with pytest.raises(ModelError):
        call()


def test_the_vmdpy_transform_is_unit_free_keeps_the_newest_sample_and_is_cached(monkeypatch):
    windows = torch.from_numpy(unit_windows(56)[3:6] * 40)
    transform = create_transform("vmdpy")
    found = transform(windows).numpy()
    assert np.abs(without_alternating_term(found - vmd(windows.numpy()))).max() < 40e-3
    odd = torch.zeros(1, 55)
    odd[0, -1] = 9
    assert transform(odd)[0].sum(dim=0).argmax() == 54
    monkeypatch.setattr(vmdpy, "VMD", None)
    np.testing.assert_array_equal(transform(windows.flip(0)), found[::-1])
