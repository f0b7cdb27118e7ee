import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import gamma, norm

from slopeplug.errors import ModelError
from slopeplug.evaluation.metrics import pooled_scores
from slopeplug.forecasting import conformal_bounds
from slopeplug.forecasting.error_scales import state_at
from slopeplug.forecasting.intervals import calibrate, calibration_origins

HORIZON = 6


def persistence(readings):
    """Every origin, its forecasts of no change, and what was then read."""
    origins = np.arange(len(readings) - HORIZON)
    last_read = np.maximum.accumulate(np.where(np.isnan(readings), 0, np.arange(len(readings))[:, None]))
    forecasts = np.take_along_axis(readings, last_read, 0)[origins, None].repeat(HORIZON, axis=1)
    return origins, forecasts, readings[origins[:, None] + np.arange(1, HORIZON + 1)]


def walk(rows, columns=4, seed=0, gaps=0.0):
    rng = np.random.default_rng(seed)
    return np.where(rng.random((rows, columns)) < gaps, np.nan, rng.normal(size=(rows, columns)).cumsum(axis=0))


@pytest.mark.parametrize(("level", "gaps"), [(0.9, 0), (0.9, 0.3), (0.5, 0)])
def test_every_lead_is_covered_at_the_level_asked(level, gaps):
    readings = walk(3000, gaps=gaps)
    origins, forecasts, observed = persistence(readings)
    lower, upper = conformal_bounds(forecasts, origins, readings, level=level)
    scored = np.isfinite(observed + readings[origins, None])[300:]
    inside = ((lower <= observed) & (observed <= upper))[300:]
    assert np.isfinite(lower[300:]).all()
    assert (inside & scored).sum(axis=(0, 2)) / scored.sum(axis=(0, 2)) == pytest.approx(level, abs=0.03)


def test_a_random_walk_gets_nearly_the_exact_band():
    readings = walk(3000)
    origins, forecasts, _ = persistence(readings)
    _, upper = conformal_bounds(forecasts, origins, readings)
    exact = norm.ppf(0.95) * np.sqrt(np.arange(1, HORIZON + 1))
    assert np.median((upper - forecasts)[300:], axis=(0, 2)) == pytest.approx(exact, rel=0.1)


def test_bands_widen_within_a_few_steps_of_unrest_and_narrow_after():
    steps = np.random.default_rng(0).normal(size=(900, 20))
    steps[400:500] *= 20
    readings = steps.cumsum(axis=0)
    origins, forecasts, observed = persistence(readings)
    lower, upper = conformal_bounds(forecasts, origins, readings)
    assert ((lower <= observed) & (observed <= upper))[405:495].mean() > 0.85
    assert np.median((upper - lower)[600:]) < 1.5 * np.median((upper - lower)[300:400])


@settings(max_examples=20)
@given(st.integers(0, 600), st.integers(0, 99), st.sampled_from([0, 0.4]), st.sampled_from([1, 7]), st.booleans())
def test_a_band_depends_on_its_calibration_origins_and_on_nothing_later(origin, seed, gaps, stride, own):
    readings = walk(620, 2, seed, gaps).round()
    origins, forecasts, _ = persistence(readings)
    forecasts = forecasts[..., None] + ([-1, 0, 2] if own else [0])
    backtest = calibrate(forecasts, origins, readings, stride=stride)
    needed = calibration_origins(origin, HORIZON, stride)
    live = calibrate(forecasts[needed], needed, readings[: origin + 1], stride=stride)
    np.testing.assert_allclose(np.array(live)[:, -1], np.array(backtest)[:, origin], atol=1e-8)


@pytest.mark.parametrize("creep", [0, 3])
def test_a_band_is_rough_but_never_empty_until_nine_errors_are_known(creep):
    readings = walk(40, 200) + creep * np.arange(40)[:, None]
    origins, forecasts, observed = persistence(readings)
    lower, upper, calibrated = calibrate(forecasts[..., None], origins, readings)
    assert calibrated[..., 0].argmax(axis=0).tolist() == [8 + lead for lead in range(1, HORIZON + 1)]
    assert (lower < upper).all()
    assert ((lower <= observed) & (observed <= upper))[~calibrated].mean() > 0.9


@pytest.mark.parametrize(("confidence", "least"), [(1, 0.88), (0.1, 0.78)])
def test_own_quantiles_shape_the_band_even_if_they_are_overconfident(confidence, least):
    """Exponential steps, whose size only the model knows. Their sums follow gamma distributions."""
    rng = np.random.default_rng(0)
    size = np.repeat(rng.choice([1.0, 10.0], (40, 4)), 50, axis=0)
    readings = (size * rng.exponential(size=size.shape)).cumsum(axis=0)
    origins, held, observed = persistence(readings)
    spread = gamma.ppf([0.05, 0.5, 0.95], np.arange(1, HORIZON + 1)[:, None, None])
    spread = spread[..., 1:2] + confidence * (spread - spread[..., 1:2])
    own = held[..., None] + size[origins + 1, None, :, None] * spread
    (lower, upper), plain = (conformal_bounds(one, origins, readings) for one in (own, own[..., 1]))
    assert least < ((lower <= observed) & (observed <= upper))[300:].mean() < 0.93
    if confidence == 1:
        assert np.median((upper - own[..., 1]) / (own[..., 1] - lower)) > 1.5
        scores = [pooled_scores(held, observed, held, *band)["interval_score"] for band in ((lower, upper), plain)]
        assert scores[0] < 0.9 * scores[1]


def test_a_band_without_quantiles_leans_to_the_side_of_its_errors():
    readings = walk(600) + np.arange(600)[:, None]
    origins, forecasts, _ = persistence(readings)
    lower, upper = conformal_bounds(forecasts, origins, readings)
    assert ((upper - forecasts) > 1.3 * (forecasts - lower))[300:].all()


def test_one_step_does_not_blow_up_the_band_and_an_outage_does_not_narrow_it():
    readings = np.random.default_rng(0).normal(size=(400, 2))
    readings[380:, 0] += 100
    readings[350:399, 1] = np.nan
    own = pd.DataFrame(readings).ffill().to_numpy()[:, None, :, None].repeat(24, axis=1) + np.array([-2.5, 0, 2.5])
    own[-1] += [-20, 0, 20]
    lower, upper = conformal_bounds(own, np.arange(400), readings)
    assert (upper - own[..., 1])[-1, :, 0].max() < 150
    assert (lower[-1, :, 1] <= own[-1, :, 1, 0] + 1e-9).all()


def test_thinned_origins_still_cover():
    readings = walk(3000, 6)
    origins, forecasts, observed = persistence(readings)
    lower, upper, _ = calibrate(forecasts[..., None], origins, readings, stride=7)
    assert ((lower <= observed) & (observed <= upper))[300:].mean() == pytest.approx(0.91, abs=0.03)


def test_origins_may_skip_rows_and_a_column_may_be_unread():
    readings = walk(2000, 6)
    readings[:, 0] = np.nan
    origins, forecasts, observed = (part[::3] for part in persistence(readings))
    lower, upper = conformal_bounds(forecasts, origins, readings)
    assert np.isnan(lower[..., 0]).all()
    assert ((lower <= observed) & (observed <= upper))[100:, :, 1:].mean() == pytest.approx(0.9, abs=0.03)


def test_a_silent_station_gets_an_ever_wider_band():
    readings = walk(500, 1)
    readings[440:] = np.nan
    origins, forecasts, _ = persistence(readings)
    lower, upper = conformal_bounds(forecasts, origins, readings)
    assert np.all(np.diff((upper - lower)[[439, 460, 490], 0, 0]) > 0)


def test_a_still_instrument_is_covered():
    readings = np.full((100, 1), 7.0)
    origins, forecasts, _ = persistence(readings)
    assert np.array(conformal_bounds(forecasts, origins, readings))[:, -1] == pytest.approx(7.0)


def test_bad_arguments_are_refused():
    readings = walk(30)
    origins, forecasts, _ = persistence(readings)
    with pytest.raises(ModelError, match="between 0 and 1"):
        conformal_bounds(forecasts, origins, readings, level=90)
    with pytest.raises(ModelError, match="rising origins"):
        conformal_bounds(forecasts, origins[::-1], readings)


def test_a_long_record_is_cut_without_changing_the_noise():
    readings, origins = walk(1500, gaps=0.1), np.array([0, 1200, 1499])
    for table in (readings, np.where(np.arange(1500)[:, None] > 500, 7.0, readings)):
        np.testing.assert_array_equal(state_at(table, origins[1:]), state_at(table, origins)[..., 1:])


def test_a_few_equal_readings_give_a_band_that_holds_one_count_of_a_coarse_instrument():
    lower, upper = conformal_bounds(np.full((5, HORIZON, 1, 3), 7.0), np.arange(5), np.full((5, 1), 7.0))
    assert (lower[-1] <= 6).all()
    assert (upper[-1] >= 8).all()
