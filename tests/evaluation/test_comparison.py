from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
import torch
from darts.models import LinearRegressionModel
from threadpoolctl import threadpool_info

from slopeplug import compare, simulate_site, transfer, write_comparison
from slopeplug.errors import ModelError, PluginError, SiteError, SlopeplugError
from slopeplug.evaluation import presets
from slopeplug.evaluation.store import keep_trial, recall_trial
from slopeplug.forecasting import Insight
from slopeplug_baselines import MedianModel, PersistenceModel

SITE = simulate_site(stations=3, days=14, lookback=24, horizon=4)
HERE = {"jobs": 1, "device": "cpu"}


class Spy(PersistenceModel):
    seen: ClassVar[dict] = {}

    def learn(self, records):
        self.seen["fitted"] = [*self.seen.get("fitted", [])[-1:], records[0].times]
        self.seen["weather"] = [*self.seen.get("weather", [])[-1:], len(records[0].weather)]

    def rescale(self, records):
        self.seen["calibrated"] = records[0].times


class SkipsHardCells(PersistenceModel):
    def forecast_windows(self, windows):
        forecasts = super().forecast_windows(windows)
        forecasts[-1, 0, 0] = np.nan
        return forecasts


class Raises(PersistenceModel):
    def learn(self, records):
        raise RuntimeError("out of ideas")


def test_nothing_from_the_test_span_is_fitted_on():
    compare(SITE, [Spy(24, 4).fit(SITE.series("SIM01"))], **HERE)
    final, calibration = Spy.seen["fitted"]
    assert final.equals(SITE.times[:285]) and calibration.equals(SITE.times[:143])
    assert Spy.seen["weather"] == [285, 143]


class Mean(PersistenceModel):
    """Forecasts the mean of all that it was fitted on, so that its forecasts show which rows those were."""

    def learn(self, records):
        self.facts["mean"] = np.nanmean(records[0].readings_mm)

    def forecast_windows(self, windows):
        return np.full((len(windows), 4, 3), self.facts["mean"])


def test_each_refit_sees_the_rows_up_to_its_first_origin_and_no_more():
    site = SITE.select(["SIM01"])
    comparison = compare(site, [Mean(24, 4)], refit_every=20, **HERE)
    origins = comparison.plan.test_origins
    expected = [np.nanmean(site.displacement[: 285 + (origin - 284) // 20 * 20]) for origin in origins]
    np.testing.assert_allclose(comparison.bands[comparison.first_seeds[-1]].forecast[:, 0, 0], expected)
    assert comparison.manifest["refits"] == 2 and len(set(expected)) == 3
    for wrong in (0, 2.5, "7D"):
        with pytest.raises(SlopeplugError, match="whole number of steps"):
            compare(site, [], refit_every=wrong)


def test_a_refit_keeps_the_length_of_a_validation_span(monkeypatch):
    monkeypatch.setitem(presets.PRESETS, "stopped", presets.Preset((), validation_span=True))
    compare(SITE, [Spy(24, 4)], preset="stopped", refit_every=20, **HERE)
    assert [len(times) for times in Spy.seen["fitted"]] == [235 + 20, 235 + 40]


def test_a_failing_or_incomplete_model_is_reported_and_the_rest_finish():
    scores = compare(SITE, [Raises(24, 4), SkipsHardCells(24, 4), "median"], **HERE).scores.set_index("model")
    assert scores.loc["Raises", "failure"] == "RuntimeError: out of ideas"
    assert "no forecast for some leads at SIM03" in scores.loc["SkipsHardCells", "failure"]
    assert scores["mae"].isna().tolist() == [False, False, True, True, False]
    assert scores["n"].dropna().nunique() == 1


def test_names_instances_and_settings_compete_under_their_own_labels():
    site = replace(SITE, model_settings={"Median": {"span": 1}, "wide": {"base": "median", "span": 20}})
    models = [
        "median",
        "wide",
        "median",
        MedianModel(24, 4, span=20),
        MedianModel(24, 4),
        LinearRegressionModel(lags=8),
    ]
    mae = compare(site, [*models, ("median", {"span": 10})], **HERE).scores.set_index("model")["mae"]
    assert list(mae.index[2:]) == [
        "median",
        "wide",
        "MedianModel",
        "MedianModel (2)",
        "LinearRegressionModel",
        "median (2)",
    ]
    assert mae["median"] == mae["persistence"] > mae["LinearRegressionModel"]
    assert mae["wide"] == mae["MedianModel"] != mae["MedianModel (2)"] == mae["median (2)"]


def test_seeds_are_averaged_and_their_spread_shown():
    comparison = compare(SITE, {"net": ("vgcat-g", {"n_epochs": 1, "random_state": 7})}, seeds=[3, 4], **HERE)
    each, row = comparison.by("seed").query("model == 'net'"), comparison.scores.iloc[-1]
    assert each["seed"].tolist() == [3, 4]
    assert (row["mae"], row["mae_sd"]) == pytest.approx((each["mae"].mean(), each["mae"].std()))
    assert row["mae_sd"] > 0


def test_one_axis_and_three_axis_stations_share_a_site():
    crack = SITE.displacement[[("SIM01", "up")]].set_axis(pd.MultiIndex.from_tuples([("C", "displacement")]), axis=1)
    mixed = replace(
        SITE, displacement=pd.concat([SITE.displacement, crack], axis=1).rename_axis(columns=["station", "component"])
    )
    comparison = compare(mixed, {"net": ("vgcat", {"n_epochs": 1})}, **HERE)
    by_component = comparison.by("component").query("model == 'net'")
    assert by_component["component"].tolist() == ["north", "east", "up", "displacement"]
    assert by_component["mae"].between(0.5, 6).all()


def test_a_papers_protocol_fits_on_the_training_span_and_stops_on_the_validation_span(monkeypatch):
    paper = presets.PRESETS["graph-paper"]
    assert paper.site_changes == {"lookback": 96, "horizon": 96, "split": (0.6, 0.7)}
    monkeypatch.setitem(presets.PRESETS, "graph-paper", replace(paper, site_changes={"split": (0.6, 0.7)}))
    budget = {"n_epochs": 2, "batches_per_epoch": 3}
    models = [Spy(24, 4), ("vgcat", budget), ("darts:NLinearModel", budget)]
    scores = compare(replace(SITE, weather=SITE.weather[[]]), models, preset="graph-paper", **HERE).scores
    assert scores["training_steps"].tolist() == [pd.NA] * 3 + [6, 6]
    assert scores["parameters"].iloc[3] > 1000 and scores["parameters"].iloc[4] == (24 * 3 + 1) * (4 * 3)
    assert len(Spy.seen["fitted"][0]) == 201


def test_transfer_takes_weights_and_scales_only_from_before_the_test_span():
    source, target = SITE.select(["SIM01"]), SITE.select(["SIM02", "SIM03"])
    comparison = transfer(source, target, [Spy(24, 4)], calibration_steps=30, **HERE)
    assert comparison.by("station")["station"].unique().tolist() == ["SIM02", "SIM03"]
    assert Spy.seen["fitted"][0][-1] == Spy.seen["calibrated"][-1] == SITE.times[284]
    assert len(Spy.seen["calibrated"]) == 30
    with pytest.raises(SiteError, match="different steps"):
        transfer(simulate_site(step="2h"), target)


def test_recalibration_makes_transfer_blind_to_the_size_of_the_movement():
    source, target = SITE.select(["SIM01"]), SITE.select(["SIM02"])
    small, large = (
        transfer(source, replace(target, displacement=target.displacement * size), [("vgcat", {"n_epochs": 2})], **HERE)
        for size in (1, 100)
    )
    np.testing.assert_allclose(large.scores["mae"], 100 * small.scores["mae"], rtol=1e-4)


@pytest.mark.parametrize(
    ("site", "models", "error"),
    [
        (SITE, ["median", "vgkat"], PluginError),
        (SITE, [3], ModelError),
        (SITE, {"drift": "median"}, ModelError),
        (replace(SITE, model_settings={"persistence": {"base": "median"}}), [], ModelError),
    ],
)
def test_a_mistyped_model_or_a_changed_reference_is_refused_before_any_training(site, models, error):
    with pytest.raises(error):
        compare(site, models, **HERE)


def test_an_instrument_that_first_appears_in_the_test_span_fails_no_model():
    table = SITE.displacement.copy()
    table["CRACK", "displacement"] = np.where(np.arange(len(table)) < 300, np.nan, np.arange(len(table)))
    comparison = compare(replace(SITE, displacement=table, coordinates=None), [("dcrnn", {"n_epochs": 1})], **HERE)
    assert not comparison.failures and "CRACK" in comparison.notes["dcrnn"]
    assert comparison.by("station").query("station == 'CRACK'")["mae"].tolist() == [2.5] * 3
    refitted = compare(comparison.plan.site.select(["SIM01", "CRACK"]), [], refit_every=20, **HERE)
    persistence, drift = refitted.by("station").query("station == 'CRACK'")["mae"]
    assert persistence == 2.5 and drift == pytest.approx(2.5 * 4 / 32)  # the refit comes 4 origins after it appears


def test_a_graph_model_is_not_scored_on_stations_that_it_was_never_given():
    models = [("dcrnn", {"n_epochs": 1})]
    failure = transfer(SITE.select(["SIM01"]), SITE.select(["SIM02"]), models, **HERE).failures["dcrnn"]
    assert "cannot forecast SIM02" in failure


class Talks(PersistenceModel):
    def insights(self, record):
        table = pd.DataFrame({"<b>gain": [1.5, -2.0]}, ["near", "far"])
        return [Insight("../gains", "Gains", table, "bars"), Insight("terms", "Terms of the model", table)]


def test_a_model_offers_its_own_figures_and_tables_and_a_kept_trial_keeps_them(tmp_path):
    comparison = compare(SITE.select(["SIM01"]), [Talks(24, 4)], **HERE)
    page = write_comparison(comparison, tmp_path).read_text()
    assert "Terms of the model" in page and "<b>gain" not in page
    assert (tmp_path / "figures" / "-gains.svg").is_file()
    trial = list(comparison.trials.values())[-1]
    keep_trial(tmp_path / "trial.npz", trial)
    pd.testing.assert_frame_equal(recall_trial(tmp_path / "trial.npz").insights[0].table, trial.insights[0].table)


def test_a_task_takes_the_threads_that_were_asked_for_whatever_the_machine_offers():
    class Counting(PersistenceModel):
        def learn(self, records):
            counts.add((torch.get_num_threads(), *{pool["num_threads"] for pool in threadpool_info()}))

    counts, before = set(), torch.get_num_threads()
    try:
        torch.set_num_threads(2)
        assert compare(SITE, [Counting(24, 4)], **HERE).manifest["threads"] == 1
        assert counts == {(1, 1)} and torch.get_num_threads() == 2
        compare(SITE, [Counting(24, 4)], threads=2, **HERE)
        assert {count[0] for count in counts} == {1, 2}
    finally:
        torch.set_num_threads(before)


def test_settings_beside_an_instance_are_honoured_and_jobs_beside_a_cluster_refused():
    models = {"instance": (MedianModel(24, 4), {"span": 3}), "name": ("median", {"span": 3}), "plain": "median"}
    instance, name, plain = compare(SITE, models, seeds=np.int64(1), **HERE).scores["mae"][2:]
    assert instance == name != plain
    with pytest.raises(SlopeplugError, match="not both"):
        compare(SITE, ["median"], jobs=2, scheduler="unused")
