import numpy as np
import pandas as pd
import pytest

from slopeplug import simulate_site


def speeds(site):
    """mm a day of each station, from the noise-free truth."""
    daily = site.truth.resample("1D").first().diff().iloc[1:]
    return (daily**2).T.groupby("station").sum().T ** 0.5


def test_a_seed_repeats_and_another_differs():
    first, again, other = (simulate_site(seed, days=10).displacement for seed in (4, 4, 5))
    pd.testing.assert_frame_equal(first, again)
    assert not np.allclose(first.iloc[-1], other.iloc[-1])


def test_stations_on_a_block_move_together_and_faster_after_rain():
    site = simulate_site(days=200)
    together = speeds(site).corr()
    assert site.blocks["SIM01"] == site.blocks["SIM04"] != site.blocks["SIM02"]
    assert together.loc["SIM01", "SIM04"] > max(0.95, together.loc["SIM01", "SIM02"])
    rain = site.weather["rain"].resample("1D").sum()
    assert speeds(site)["SIM01"].corr(rain.shift(2)) > speeds(site)["SIM01"].corr(rain.shift(-1)) + 0.2


def test_noise_is_coloured_and_shared_with_spikes_and_gaps():
    site = simulate_site(days=200, spike_share=0)
    noise = (site.displacement - site.truth).xs("east", axis=1, level="component")
    assert noise["SIM01"].autocorr() == pytest.approx(0.35, abs=0.06)
    assert noise["SIM01"].corr(noise["SIM02"]) == pytest.approx(0.2, abs=0.07)
    assert noise.isna().mean(axis=None) == pytest.approx(0.03, abs=0.01)
    spiky = simulate_site(days=200)
    assert ((spiky.displacement - spiky.truth).abs() > 20).any(axis=None)


def test_a_run_to_failure_speeds_up_one_block_only_and_only_after_its_onset():
    calm, failing = simulate_site(), simulate_site(failure=True)
    pd.testing.assert_frame_equal(calm.truth[: failing.onset_time], failing.truth[: failing.onset_time])
    pd.testing.assert_frame_equal(calm.truth["SIM02"], failing.truth["SIM02"])
    extra = (failing.truth - calm.truth)["SIM01"]["north"].diff().iloc[-100:]
    days_left = (failing.failure_time - extra.index) / pd.Timedelta(days=1)
    np.testing.assert_allclose(extra / (12 / days_left - 1), (extra / (12 / days_left - 1)).iloc[0])
