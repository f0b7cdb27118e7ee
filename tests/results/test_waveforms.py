import numpy as np
import pandas as pd
import pytest
from scipy import signal

from slopeplug.evaluation import Waveforms

NOISE = np.random.default_rng(0).normal(size=(3, 2003))
RED = signal.lfilter([1], [1, -0.8], NOISE[0])


def waves(readings, **forecasts):
    return Waveforms("A", "up", 4, pd.Series(readings), pd.DataFrame(forecasts), np.isfinite(readings))


def test_without_gaps_the_spectra_are_scipys():
    readings, forecast = RED, 0.5 * RED + NOISE[1]
    spectra, options = waves(readings, m=forecast).spectra(128), {"nperseg": 128, "detrend": "linear"}
    np.testing.assert_allclose(spectra.readings, signal.welch(readings, **options)[1][1:])
    np.testing.assert_allclose(spectra.power["m"], signal.welch(forecast, **options)[1][1:])
    np.testing.assert_allclose(spectra.coherence["m"], signal.coherence(readings, forecast, **options)[1][1:])


def test_a_planted_lag_and_gain_are_found_through_gaps_and_a_slip_in_one():
    readings, late = RED[3:].copy(), 0.5 * RED[:-3]
    readings[::37] = readings[900:1100] = np.nan
    found = waves(readings, late=late, early=np.roll(RED[3:], -2)).fidelity(band=(0, 0.2))
    assert found["lag_steps"].tolist() == [3, -2]
    assert found["energy_ratio"].tolist() == pytest.approx([0.25, 1], rel=0.05) and found["coherence"].min() > 0.95
    plain = waves(readings, late=late).spectra(128)
    phase = plain.phase_lag["late"].loc[:0.15]
    np.testing.assert_allclose(phase, 360 * 3 * phase.index, atol=5)
    readings[1100:] += 500
    np.testing.assert_allclose(waves(readings, late=late).spectra(128).readings, plain.readings, rtol=1e-6)


def test_gaps_lend_no_coherence_to_unrelated_series_and_a_line_has_none():
    readings = np.where(NOISE[2] > 1.3, np.nan, RED)
    others = {str(at): one for at, one in enumerate(np.random.default_rng(1).normal(size=(40, len(RED))).cumsum(1))}
    spectra = waves(readings, line=100.0 + np.arange(len(RED)), **others).spectra(64)
    assert spectra.coherence.pop("line").isna().all() and spectra.phase_lag["line"].isna().all()
    assert (spectra.coherence > spectra.chance_coherence).mean(axis=None) == pytest.approx(0.05, abs=0.02)


def test_persistence_trails_by_its_lead(comparison):
    assert [comparison.waveforms(lead=n).fidelity().loc["persistence", "lag_steps"] for n in (1, 4)] == [1, 4]
