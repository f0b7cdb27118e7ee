"""What `auto` makes of covariates that are known ahead. All series are simulated."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from slopeplug.forecasting import Record, State
from slopeplug_auto import AutoModel

ROWS, START, HORIZON = 1500, 1000, 4
ORIGINS = np.arange(START - 1, ROWS - HORIZON)


def record(readings, driver, issued):
    """`issued` is what was forecast of the driver at each row, (row, lead)."""
    return Record(
        times=pd.date_range("2000", periods=ROWS, freq="D"),
        columns=("A/d", "B/d")[: readings.shape[1]],
        readings_mm=readings,
        variables=("driver",),
        weather=driver[:, None],
        known_variables=("driver",),
        known=driver[:, None],
        ahead=issued[..., None],
    )


def following(values):
    return np.lib.stride_tricks.sliding_window_view(np.append(values[1:], [np.nan] * HORIZON), HORIZON).copy()


def fitted(whole, known=("driver",)):
    model = AutoModel(24, HORIZON, known_covariates=known)
    model.fit_records(model.records_of(whole.selected(known_variables=known).rows(slice(START))))
    return model


def mae(model, whole):
    return np.abs(model.forecast_origins(whole, ORIGINS) - whole.labels_mm(ORIGINS, HORIZON)).mean()


def rain(seed):
    rng = np.random.default_rng(seed)
    return rng.exponential(10, ROWS) * (rng.random(ROWS) < 0.2)


@pytest.fixture(scope="module")
def slide():
    """It slides by a power of the head that the rain leaves above a threshold."""
    head = np.convolve(rain(0), 0.9 ** np.arange(80))[:ROWS]
    readings = (0.1 * np.maximum(head - 12, 0) ** 1.3).cumsum() + np.random.default_rng(1).normal(0, 0.5, ROWS)
    return record(readings[:, None], rain(0), following(rain(0)))


@pytest.fixture(scope="module")
def blind(slide):
    return fitted(slide, ())


@pytest.fixture(scope="module")
def sighted(slide):
    return fitted(slide)


def test_true_rain_gains_much(slide, blind, sighted):
    assert mae(sighted, slide) < 0.6 * mae(blind, slide)


def test_a_poor_forecast_gains_and_a_useless_one_costs_under_two_percent(slide, blind):
    rng = np.random.default_rng(2)
    poor = slide.ahead * rng.lognormal(0, 0.6, slide.ahead.shape) * (rng.random(slide.ahead.shape) > 0.2)
    for ahead, most in ((poor, 0.95), (following(rain(3))[..., None], 1.02)):
        issued = replace(slide, ahead=ahead)
        assert mae(fitted(issued), issued) < most * mae(blind, slide)


def test_where_no_forecast_was_issued_it_forecasts_as_with_none(slide, blind, sighted):
    unissued = replace(slide, ahead=np.full_like(slide.ahead, np.nan))
    expected = blind.forecast_origins(slide, ORIGINS)
    np.testing.assert_allclose(sighted.forecast_origins(unissued, ORIGINS), expected)
    np.testing.assert_allclose(fitted(unissued).forecast_origins(slide, ORIGINS), expected)


def test_later_forecasts_change_nothing_earlier_and_a_restored_model_agrees(slide, sighted):
    ahead = slide.ahead.copy()
    ahead[ORIGINS[20] :] = 500
    restored = AutoModel(24, HORIZON, known_covariates=["driver"])
    restored.restore_state(State(*sighted.export_state()))
    found, expected = (
        restored.forecast_origins(replace(slide, ahead=ahead), ORIGINS[:21]),
        sighted.forecast_origins(slide, ORIGINS[:21]),
    )
    np.testing.assert_array_equal(found[:20], expected[:20])
    assert found[20, -1] > expected[20, -1] + 10


def test_each_station_has_its_own_nonlinear_response_to_a_planned_level():
    rng = np.random.default_rng(0)
    level = np.convolve(rng.normal(size=ROWS + 19), np.ones(20) / np.sqrt(20), "valid")
    readings = np.column_stack([8 * level + 2 * level**2, -5 * level]) + rng.normal(0, 0.2, (ROWS, 2))
    dam = record(readings, 230 + level, following(230 + level))
    assert mae(fitted(dam), dam) < 0.25 * mae(fitted(dam, ()), dam)
