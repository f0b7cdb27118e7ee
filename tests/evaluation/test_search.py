import tomllib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import slopeplug
from slopeplug.cli.app import app
from slopeplug.errors import ModelError, SiteError
from slopeplug.evaluation import search_settings
from slopeplug.site.write import write_site

HERE = {"jobs": 1, "device": "cpu"}
SPANS = {"span": [1, 6, 12]}


@pytest.fixture(scope="module")
def pit():
    return slopeplug.simulate_site(0, stations=3, days=10, lookback=12, horizon=4, gap_share=0)


def test_scores_are_the_errors_over_the_validation_span(pit):
    found = search_settings(pit, "median", SPANS, **HERE)
    readings, errors = pit.displacement.to_numpy(), {}
    for span in SPANS["span"]:
        # 240 rows: training ends at 168 and validation at 204.
        misses = [readings[t + 1 : t + 5] - np.median(readings[t + 1 - span : t + 1], axis=0) for t in range(167, 200)]
        errors[span] = np.abs(misses).mean()
    mae = found.scores.set_index("model")["mae"]
    assert [mae[f"span={span}"] for span in errors] == pytest.approx(list(errors.values()))
    assert mae["persistence"] == pytest.approx(errors[1])
    assert "drift" in mae and mae.is_monotonic_increasing
    assert found.best == {"span": min(errors, key=errors.get)}


def test_the_test_span_has_no_say(pit):
    spoiled = pit.displacement.copy()
    spoiled.iloc[204:] = 1e6
    both = [
        search_settings(site, "median", SPANS, **HERE).scores[["model", "mae", "rmse"]]
        for site in (pit, replace(pit, displacement=spoiled))
    ]
    pd.testing.assert_frame_equal(*both)


def test_candidates_are_fitted_on_the_training_span_alone(pit, monkeypatch):
    model, lengths = slopeplug.create_model("median", input_chunk_length=12, output_chunk_length=4), set()
    monkeypatch.setattr(type(model), "learn", lambda self, records: lengths.add(len(records[0].times)))
    assert search_settings(pit, model, {"span": np.array([1, 6])}, metric="rmse", **HERE).best == {"span": 6}
    assert lengths == {168}


def test_a_graph_model_brings_its_own_lambda_grid(pit, monkeypatch):
    offered = slopeplug.create_model("gwnet", input_chunk_length=12, output_chunk_length=4).search_space
    assert list(offered) == ["lambda1", "lambda2", "lambda3"]
    monkeypatch.setattr("slopeplug_graph.base.LAMBDA_GRID", {"lambda1": (0.0, 3.0), "lambda3": (0.1,)})
    found = search_settings(replace(pit, model_settings={"gwnet": {"n_epochs": 1}}), "gwnet", **HERE)
    assert found.scores["mae"].nunique() == 4
    assert found.best in ({"lambda1": 0.0, "lambda3": 0.1}, {"lambda1": 3.0, "lambda3": 0.1})


def test_a_failed_candidate_is_listed_and_never_chosen(pit):
    found = search_settings(pit, "median", {"output_chunk_length": [2, 4]}, **HERE)
    assert found.best == {"output_chunk_length": 4}
    assert "forecasts 2 steps" in found.scores["failure"].iloc[-1]
    with pytest.raises(ModelError, match="Every candidate failed"):
        _ = search_settings(pit, "median", {"output_chunk_length": [2]}, **HERE).best


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (None, "no grid of its own"),
        ({"spam": [1]}, "spam"),
        ({"span": 3}, "must be a list"),
        ({"span": range(1, 10**9)}, "at most 1000"),
    ],
)
def test_a_bad_space_is_refused_before_training(pit, space, message):
    with pytest.raises(ModelError, match=message):
        search_settings(pit, "median", space, **HERE)


def test_a_site_without_a_validation_span_is_refused(pit):
    with pytest.raises(SiteError, match="validation span"):
        search_settings(replace(pit, split=(0.8, 0.8)), "median", SPANS, **HERE)


def test_the_command_writes_a_table_that_the_site_file_takes(pit, tmp_path):
    path = write_site(pit, tmp_path / "site")
    arguments = ["search", str(path), "--model", "median", "--jobs", "1", "--out", str(tmp_path)]
    result = CliRunner().invoke(app, [*arguments, "--try", "span=1, 6"])
    assert result.exit_code == 0, result.output
    assert set(pd.read_csv(tmp_path / "search.csv")["model"]) == {"span=1", "span=6", "persistence", "drift"}
    best = (tmp_path / "best.toml").read_text()
    assert tomllib.loads(best) == {"models": {"median": {"span": 6}}}
    path.write_text(f"{path.read_text()}\n{best}")
    assert slopeplug.load_site(path).model_settings == {"median": {"span": 6}}

    refused = CliRunner().invoke(app, [*arguments, "--try", "span"])
    assert refused.exit_code == 1 and "--try takes" in refused.output
