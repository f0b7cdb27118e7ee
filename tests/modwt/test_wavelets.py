import numpy as np
import pytest
import pywt
from hypothesis import given, settings
from hypothesis import strategies as st

from slopeplug.errors import ModelError
from slopeplug_modwt import imodwt, modwt


def test_worked_haar_values():
    first, _, smooth = modwt([1, 3, 2, 5, 4, 8, 7, 9], "haar", levels=2)
    assert first == pytest.approx([-4, 1, -0.5, 1.5, -0.5, 2, -0.5, 1])
    assert smooth == pytest.approx([6.25, 5, 3.75, 2.75, 3.5, 4.75, 6, 7])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    length=st.sampled_from([1, 2, 3, 13, 97, 101]) | st.integers(1, 200),
    wavelet=st.sampled_from(["haar", "db4", "sym4", "coif1"]),
    levels=st.integers(1, 7),
)
def test_any_length_inverts_and_keeps_its_energy(length, wavelet, levels):
    signals = np.random.default_rng(length).normal(size=(2, 3, length))
    bands = modwt(signals, wavelet, levels)
    assert bands.shape == (2, 3, levels + 1, length)
    np.testing.assert_allclose(imodwt(bands, wavelet), signals, atol=1e-9)
    np.testing.assert_allclose(np.square(bands).sum((-2, -1)), np.square(signals).sum(-1), rtol=1e-9)


def test_a_prime_length_follows_equation_1():
    signal, (low, high) = np.random.default_rng(0).normal(size=97), np.array(pywt.Wavelet("db2").filter_bank[2:])
    second_level = np.convolve(np.kron(high, [1, 0])[:-1], low) / 2
    expected = [sum(tap * signal[(t - k) % 97] for k, tap in enumerate(second_level)) for t in range(97)]
    np.testing.assert_allclose(modwt(signal, "db2", 2)[1], expected, atol=1e-12)


def test_it_is_the_stationary_transform_of_pywavelets_up_to_shift_and_sign():
    signal = np.random.default_rng(0).normal(size=96)
    reference = pywt.swt(signal, "db4", level=3, norm=True, trim_approx=True)[::-1]
    for ours, theirs in zip(modwt(signal, "db4", 3), reference, strict=True):
        np.testing.assert_allclose(np.abs(np.fft.rfft(ours)), np.abs(np.fft.rfft(theirs)), atol=1e-10)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, np.nan],), "NaN"),
        (([],), "at least one sample"),
        (([1, 2], "bior2.2"), "orthogonal"),
        (([1, 2], "nonsense"), "orthogonal"),
        (([1, 2], "haar", 0), "levels"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(ModelError, match=message):
        modwt(*arguments)
