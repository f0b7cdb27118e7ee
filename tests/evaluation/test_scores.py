from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

from slopeplug import Site, compare, simulate_site
from slopeplug.errors import SiteError
from slopeplug.evaluation import Split, paired_p_value, pooled_scores
from slopeplug.evaluation.significance import PairedTests, corrected


def crack(readings, **keys):
    times = pd.date_range("2024-01-01", periods=len(readings), freq="D")
    columns = pd.MultiIndex.from_tuples([("A", "displacement")], names=["station", "component"])
    displacement = pd.DataFrame(np.array(readings, float), times, columns)
    return Site(name="Crack", displacement=displacement, weather=pd.DataFrame(index=times), **keys)


def test_a_worked_case():
    """Rows 0-5 are fitted. Origins 5 and 7 are scored; 6 has no reading, and neither has the first target of 5."""
    site = crack([0, 1, 2, 3, 4, 6, np.nan, 10, 11, 15], lookback=3, horizon=2, split=(0.4, 0.6))
    comparison = compare(site, [])
    persistence, drift = (row for _, row in comparison.scores.iterrows())
    assert (persistence["n"], persistence["mae"]) == (3, pytest.approx((4 + 1 + 5) / 3))
    assert drift["mae"] == pytest.approx((1 + 1 + 1) / 3)
    assert drift["skill"] == pytest.approx(0.7)
    assert comparison.by("lead")["mae"].tolist() == [1, 4.5, 1, 1]
    assert (persistence["origins"], persistence["skipped_origins"]) == (2, 1)


@pytest.mark.parametrize(("rows", "ends"), [(90, (63, 76)), (100, (70, 85)), (2817, (1971, 2394))])
def test_spans_end_at_the_exact_floor(rows, ends):
    split = Split.of(crack(np.zeros(rows), lookback=3, horizon=2))
    assert (split.training_end, split.validation_end) == ends
    assert split.test_origins(2)[[0, -1]].tolist() == [ends[1] - 1, rows - 3]


def test_a_test_span_that_cannot_be_scored_is_refused():
    with pytest.raises(SiteError, match="Shorten the horizon"):
        compare(crack(np.zeros(20), lookback=3, horizon=5), [])
    with pytest.raises(SiteError, match="no reading"):
        compare(crack([0] * 16 + [np.nan] * 3 + [0], lookback=3, horizon=2), [])


def test_pooled_scores_match_scikit_learn():
    rng = np.random.default_rng(0)
    observed = rng.normal([0, 500, -40], [1, 5, 2], size=(50, 4, 3))
    forecast = observed + rng.normal(size=observed.shape)
    scores = pooled_scores(forecast, observed, observed + 2, observed - 1, observed + np.array([1, 1, -0.5]))
    truth, guess = observed.reshape(-1, 3), forecast.reshape(-1, 3)
    assert scores["mae"] == pytest.approx(metrics.mean_absolute_error(truth, guess))
    assert scores["rmse"] == pytest.approx(metrics.root_mean_squared_error(truth.ravel(), guess.ravel()))
    assert scores["r2"] == pytest.approx(metrics.r2_score(truth, guess, multioutput="variance_weighted"))
    assert scores["smape"] == pytest.approx(200 * np.mean(abs(truth - guess) / (abs(truth) + abs(guess))))
    assert (scores["skill"], scores["coverage"]) == pytest.approx((1 - scores["mae"] / 2, 2 / 3))
    assert (scores["width"], scores["interval_score"]) == pytest.approx((4.5 / 3, (4.5 + 20 * 0.5) / 3))
    one = pooled_scores(forecast[..., :1], observed[..., :1], observed[..., :1])
    assert one["mae_over_sd"] == pytest.approx(100 * one["mae"] / truth[:, 0].std())
    assert one["mae_over_range"] == pytest.approx(100 * one["mae"] / np.ptp(truth[:, 0]))


def test_pinball_loss_matches_scikit_learn():
    rng = np.random.default_rng(0)
    observed, quantiles = rng.normal(size=(40, 2)), np.sort(rng.normal(size=(40, 2, 3)))
    losses = [
        metrics.mean_pinball_loss(observed, quantiles[..., at], alpha=q) for at, q in enumerate([0.05, 0.5, 0.95])
    ]
    assert pooled_scores(quantiles[..., 1], observed, observed, quantiles=quantiles)["pinball"] == pytest.approx(
        np.mean(losses)
    )
    assert np.isnan(pooled_scores(quantiles[..., 1], observed, observed)["pinball"])


def test_breakdowns_pool_back_to_the_whole():
    site = simulate_site(stations=3, days=40, failure=True)
    comparison = compare(replace(site, horizon=6), ["median"], device="cpu")
    whole = comparison.scores.set_index("model")
    for breakdown in ("station", "component", "lead", "regime", "regime lead station"):
        table = comparison.by(*breakdown.split())
        sums = table.assign(error=table["mae"] * table["n"]).groupby("model", sort=False)[["error", "n"]].sum()
        assert sums["n"].tolist() == whole["n"].tolist()
        np.testing.assert_allclose(sums["error"] / sums["n"], whole["mae"])


def test_the_paired_test_keeps_its_size_when_horizons_overlap():
    horizon, rng = 24, np.random.default_rng(0)
    differences = np.lib.stride_tricks.sliding_window_view(rng.normal(size=(1000, 423)), horizon, axis=1).mean(axis=2)
    assert np.mean([paired_p_value(row, horizon) < 0.05 for row in differences]) == pytest.approx(0.05, abs=0.025)
    assert np.mean([paired_p_value(row + 0.25, horizon) < 0.05 for row in differences]) > 0.9
    assert np.isnan(paired_p_value(differences[0, :60], horizon))


def test_the_correction_of_a_worked_case():
    expected = [1 - 0.97**2, np.nan, 1 - 0.99**3, 1 - 0.97**2]
    np.testing.assert_allclose(corrected([0.04, np.nan, 0.01, 0.03]), expected)


def test_luck_seldom_earns_a_verdict_among_many_models_and_a_real_gain_does():
    rng, labels = np.random.default_rng(0), ["persistence", "drift", *"abcdefghijkl"]
    lucky, uncorrected = [], []
    for _ in range(60):
        losses = dict(zip(labels, rng.normal(10, 1, (len(labels), 1, 200)), strict=True))
        tests = PairedTests(losses, horizon=1)
        lucky.append((tests.against_references()["p_persistence"] < 0.05).any())
        uncorrected.append((tests.p_values([(label, "persistence") for label in labels]) < 0.05).any())
    assert np.mean(lucky) <= 0.1 and np.mean(uncorrected) > 0.25
    planted = {"a": losses["a"] - 1, "b": losses["b"] + 1}
    assert PairedTests(losses | planted, 1).against_references()["verdict"][:4].tolist() == ["", "", "better", "worse"]


def test_a_gap_within_the_spread_over_seeds_is_not_significant():
    first, second = np.array([5.9, 7.7, 6.4]), np.array([5.8, 7.3, 6.0, 6.1])
    steady = np.full(400, first.mean() - second.mean())
    assert paired_p_value(steady, 4) < 1e-9
    assert paired_p_value(steady, 4, [first, second]) == pytest.approx(
        stats.ttest_ind(first, second, equal_var=False)[1]
    )


def test_a_high_r2_and_skill_earn_no_verdict_over_drift():
    readings = 5.0 * np.arange(800) + np.random.default_rng(0).normal(size=800)
    comparison = compare(
        crack(readings, lookback=24, horizon=4), {"short": ("drift", {"input_chunk_length": 3})}, jobs=1
    )
    row = comparison.scores.iloc[-1]
    assert row["r2"] > 0.99 and row["skill"] > 0.5 and row["p_persistence"] < 0.001
    assert row["verdict"] == "worse"
    assert comparison.conclusion == "drift has the least MAE, and leads every other model by more than luck."
    twins = compare(comparison.plan.site, {"twin": ("drift", {})}, jobs=1)
    assert twins.conclusion == "drift has the least MAE, but its lead over twin could be luck."
    assert "too short" in compare(crack(readings[:60], lookback=24, horizon=4), []).conclusion
