import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries
from scipy.signal import lfilter
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import QuantileRegressor
from statsmodels.tsa.statespace.mlemodel import MLEModel

import slopeplug
from slopeplug.errors import ModelError
from slopeplug.forecasting import Record, SiteForecaster
from slopeplug.signal import median
from slopeplug_auto import AutoModel, sample
from slopeplug_auto.cases import describe
from slopeplug_auto.drivers import expected_values
from slopeplug_auto.filters import Filter
from slopeplug_auto.kalman import run_bank
from slopeplug_auto.lags import fit_lags
from slopeplug_auto.members import least_absolute
from slopeplug_auto.seasons import calendar_period
from slopeplug_auto.trees import Forest

ORACLE = """
import numpy as np
from slopeplug import hookimpl
from slopeplug.forecasting import WindowModel

class Oracle(WindowModel):
    def __init__(self, input_chunk_length, output_chunk_length, wrong_mm=0, random_state=None):
        super().__init__(input_chunk_length, output_chunk_length, random_state)
        self.wrong_mm = wrong_mm

    def forecast_windows(self, windows):
        return windows.held_mm[:, -7:][:, : self.output_chunk_length] + self.wrong_mm

@hookimpl
def register_models(register):
    register("oracle", Oracle)
"""


@pytest.fixture(scope="module")
def site():
    return slopeplug.simulate_site(stations=2, days=12, lookback=24, horizon=4)


def test_a_filter_matches_statsmodels():
    path = np.sin(np.arange(80) / 9) + np.random.default_rng(0).uniform(-0.3, 0.3, 80)
    path[[20, 21, 50]] = np.nan
    table = np.array([Filter(0.3, 0.2, 0.01, damping=0.8, velocity_prior=4, acceleration_prior=2)], float).T.copy()
    states, noise, _ = run_bank(path[None], table, np.zeros((81, 3, 1)), np.array([1]), np.ones((3, 80)))
    reference = MLEModel(path / noise, k_states=3)
    reference["design"], reference["obs_cov"], reference["selection"] = [[1, 0, 0]], [[1]], np.eye(3)
    reference["transition"], reference["state_cov"] = [[1, 1, 0], [0, 0.8, 1], [0, 0, 1]], np.diag([0.3, 0.2, 0.01])
    reference.initialize_known(np.zeros(3), np.diag([1e9, 4, 2]))
    assert states[0, :, 0] == pytest.approx(reference.ssm.filter().filtered_state[:, -1] * noise, abs=1e-6)


def test_the_linear_fit_comes_within_a_percent_of_exact_median_regression():
    rng = np.random.default_rng(0)
    terms, weights = rng.normal(size=(500, 4)), rng.uniform(0.2, 2, 500)
    targets = terms @ [1, -0.5, 0, 0.3] + rng.standard_t(1.5, 500)
    exact = QuantileRegressor(alpha=0, fit_intercept=False).fit(terms, targets, weights).coef_
    ours = least_absolute(terms, targets, weights, 0.0)
    assert weights @ np.abs(targets - terms @ ours) < 1.01 * weights @ np.abs(targets - terms @ exact)


def test_the_trees_are_as_good_as_scikit_learns():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(6000, 8))
    truth = np.sign(features[:, 0]) * (features[:, 1] > 0.5) + np.tanh(features[:, 2])
    targets = (truth + 0.5 * rng.standard_t(2, 6000))[:4000]
    ours = Forest.grow(features[:4000], targets[:, None], np.ones(4000), rng).predict(features[4000:])[:, 0]
    theirs = HistGradientBoostingRegressor(loss="absolute_error", max_iter=50).fit(features[:4000], targets)
    assert np.abs(ours - truth[4000:]).mean() < 1.15 * np.abs(theirs.predict(features[4000:]) - truth[4000:]).mean()


@pytest.mark.parametrize(
    ("freq", "rows", "period"), [("h", 99, 24), ("D", 800, 365.25), ("MS", 49, 12), ("D", 400, 0), ("s", 999, 0)]
)
def test_the_calendar_period(freq, rows, period):
    assert calendar_period(pd.date_range("2020", periods=rows, freq=freq)) == pytest.approx(period)


def test_training_is_bounded_and_no_fold_trains_on_what_it_forecasts(site, monkeypatch):
    monkeypatch.setattr(sample, "MOST_CASES", 600)
    records = [
        one.rows(slice(first, None))
        for one, first in zip(Record.from_site(site).selected(variables=()).by_station(), (0, 90), strict=True)
    ]
    knots, shape = np.array([1, 4]), {"axes": 3, "period": 0, "climate": np.empty((2, 0))}
    drawn = sample.Sample.draw(records, knots, 256, lambda one: describe(one, knots, **shape), np.random.default_rng(0))
    assert len(drawn.places) == pytest.approx(600, rel=0.2)
    rows = drawn.places[:, 1] + 90 * drawn.places[:, 0]
    assert [rows[earlier].max() + 4 <= rows[later].min() for earlier, later in drawn.folds()] == [True] * 3


def test_a_large_network_is_learned_from_a_few_stations_and_forecast_at_all(monkeypatch):
    monkeypatch.setattr(sample, "MOST_STATIONS", 5)
    rng = np.random.default_rng(0)
    speeds = rng.permutation(np.linspace(0, 8, 40))
    readings = np.arange(60)[:, None] * speeds + rng.normal(0, 0.2, (60, 40))
    network = Record(
        times=pd.date_range("2020", periods=60, freq="12D"),
        columns=tuple(f"P{number}/los" for number in range(40)),
        readings_mm=readings,
        weather=np.empty((60, 0)),
        known=np.empty((60, 0)),
        ahead=np.empty((60, 3, 0)),
    )
    model = AutoModel(12, 3)
    model.fit_records(records := model.records_of(network))
    assert sorted(one.readings_mm[-1, 0] / 59 for one in records) == pytest.approx([0, 2, 4, 6, 8], abs=0.15)
    assert model.forecast_origins(network, np.array([59]))[0, -1] == pytest.approx(62 * speeds, abs=0.6)


def test_a_driver_is_expected_to_follow_its_cycle_while_its_departure_fades():
    rng, steps = np.random.default_rng(0), np.arange(2006)
    cycle, departure = 10 + 5 * np.sin(2 * np.pi * steps / 24), lfilter([1], [1, -0.8], rng.normal(size=2000))
    departure[-1] = 3
    past = np.where((rng.random(2000) < 0.02) & (steps[:2000] < 1990), np.nan, cycle[:2000] + departure)
    assert expected_values(past, 6, 24) == pytest.approx(cycle[2000:] + 3 * 0.8 ** np.arange(1, 7), abs=0.4)


def test_the_lag_regression_finds_planted_coefficients_among_outliers_and_gaps():
    rng = np.random.default_rng(0)
    terms, planted = rng.normal(size=(8000, 5)), rng.normal(size=(5, 3))
    missed = np.where(rng.random((8000, 3)) < 0.1, np.nan, terms @ planted + 0.3 * rng.standard_t(1.5, (8000, 3)))
    missed[:, 0] = np.nan_to_num(missed[:, 0], nan=50.0)
    assert fit_lags(terms, missed, np.ones(8000)) == pytest.approx(planted, abs=0.1)


def test_the_median_of_the_kernels_is_numpys():
    rng = np.random.default_rng(0)
    for count in range(1, 60):
        values = rng.integers(0, 2 + count % 3 * 40, 60).astype(float)
        assert median(values.copy(), count) == np.median(values[:count])


def test_the_forecast_follows_the_datum_the_unit_and_the_direction(site):
    series = site.series("SIM01")
    plain = AutoModel(24, 4).fit(series, site.covariates).predict(4)
    turned = AutoModel(24, 4).fit(series * -8 + 4096, site.covariates).predict(4)
    np.testing.assert_allclose(turned.values(), plain.values() * -8 + 4096, atol=0.1)


@pytest.mark.parametrize(("wrong_mm", "least", "most"), [(0, 0.9, 1), (30, 0, 0.02)])
def test_another_model_gets_the_weight_that_it_earns(install, wrong_mm, least, most):
    install("oracle", ORACLE)
    readings = np.tile(np.random.default_rng(0).normal(0, 5, 7), 60) + np.random.default_rng(1).normal(0, 0.1, 420)
    readings += np.repeat(np.random.default_rng(2).normal(0, 1, (6, 7)), 10, axis=0).ravel()
    model = AutoModel(14, 3, members={"oracle": {"wrong_mm": wrong_mm}}).fit(TimeSeries.from_values(readings))
    assert model.weights["oracle"].between(least, most).all()
    assert model.weights.sum(axis=1).to_numpy() == pytest.approx(1)
    assert wrong_mm or model.predict(3).values().ravel() == pytest.approx(readings[-7:-4], abs=0.3)
    with pytest.raises(ModelError, match="slopeplug train"):
        model.save("unwritten")


def test_a_graph_member_makes_it_take_the_network(site):
    members = {"dcrnn-static": {"n_epochs": 1, "batches_per_epoch": 1}, "drift": {}}
    forecaster = SiteForecaster.fit(site.head(250), "auto", settings={"members": members})
    (model,) = forecaster.models.values()
    assert model.joint
    assert list(model.weights)[-2:] == ["dcrnn-static", "drift"]
    assert np.abs(forecaster.forecast(site, np.array([270]))[0] - site.truth.iloc[271:275]).max(axis=None) < 6


def test_training_and_forecasting_import_no_torch():
    program = (
        "import sys, slopeplug; from slopeplug.evaluation import make_outlook;"
        "make_outlook(slopeplug.simulate_site(stations=1, days=4)); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
