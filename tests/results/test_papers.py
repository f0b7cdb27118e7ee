"""Every call of docs/papers.md, and their numbers against scikit-learn on the table of forecasts."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn import metrics

import slopeplug_vgcat
import slopeplug_vmd
from slopeplug import SlopeplugError, evaluation, figures

PAGE = (Path(__file__).parents[2] / "docs" / "papers.md").read_text(encoding="utf-8")
ROWS = re.findall(r"^\| ((?:Table|Figure|Section) [\d.]+) \|.*\| (.*) \|$", PAGE, re.MULTILINE)
CALLS = [call.strip("`") for _, call in ROWS if not call.startswith("None: ")]
FORESEEING = "vgcat (perfect foresight)"


@pytest.fixture(scope="module")
def reference(comparison):
    """MAE, RMSE and R2 by model, station and component."""

    def score(rows):
        pair = rows["observed"], rows["forecast"]
        found = metrics.mean_absolute_error, metrics.root_mean_squared_error, metrics.r2_score
        return pd.Series([one(*pair) for one in found], ["mae", "rmse", "r2"])

    scored = comparison.forecasts.dropna(subset="observed")
    return (
        scored.groupby(["model", "station", "component"], sort=False)
        .apply(score)
        .sort_index(level=0, sort_remaining=False)
    )


def test_the_page_lists_every_table_and_figure_of_both_papers():
    counts = {"Table": 6, "Figure": 10}, {"Table": 5, "Figure": 12}
    every = [f"{kind} {number}" for paper in counts for kind, count in paper.items() for number in range(1, count + 1)]
    listed = [name for name, _ in ROWS if not name.startswith("Section")]
    assert [name for name, before in zip(listed, ["", *listed], strict=False) if name != before] == every


@pytest.mark.parametrize("call", CALLS)
def test_a_call_of_the_page_makes_something(call, comparison):
    names = dict.fromkeys(["comparison", "ablation", "transferred"], comparison) | {"site": comparison.plan.site}
    modules = {
        one.__name__.removeprefix("slopeplug."): one for one in (evaluation, figures, slopeplug_vgcat, slopeplug_vmd)
    }
    made = eval(call, names | modules)
    if isinstance(made, np.ndarray):
        assert all(axes.has_data() and np.isfinite(axes.dataLim.bounds).all() for axes in made)
    elif isinstance(made, pd.DataFrame):
        assert made.select_dtypes("number").notna().any(axis=None)
    else:
        assert any(made)


def test_the_tables_hold_the_scores_of_each_direction_and_their_plain_mean(comparison, reference):
    own = reference.loc["vgcat"].loc["SIM02"]
    expected = [*own.to_numpy().ravel(), *own.mean()]
    np.testing.assert_allclose(evaluation.direction_table(comparison, "SIM02").loc[FORESEEING], expected)
    stations = evaluation.station_table(comparison, "vgcat")
    np.testing.assert_allclose(stations.loc["SIM02"], expected)
    assert stations.index.name == FORESEEING and list(stations.columns.unique(0)) == ["north", "east", "up", "average"]
    means = evaluation.mean_error_table(comparison, "up").loc["drift"]
    np.testing.assert_allclose(means[:2], reference.loc["drift"].xs("up", level="component")[["rmse", "mae"]].mean())
    pooled = comparison.by("component").query("model == 'drift'")
    assert comparison.scores.set_index("model").loc["drift", "avg_r2"] == pytest.approx(pooled["r2"].mean())

    read = comparison.forecasts.query("model == 'drift' and station == 'SIM02' and component == 'up'")["observed"]
    spread = evaluation.variability_table(comparison, "drift", "SIM02").loc["up"]
    np.testing.assert_allclose(spread[:2], [read.std(ddof=0), read.max() - read.min()])


def test_only_a_model_with_quantiles_has_a_pinball_loss(comparison):
    scores = comparison.scores.set_index("model")
    assert scores["pinball"].notna().tolist() == [False, False, True, False]
    assert (
        scores.loc["pretrained", "mae"] / 6 < scores.loc["pretrained", "pinball"] < scores.loc["pretrained", "mae"] / 2
    )


def test_bars_boxes_and_points_are_at_those_scores(comparison, reference):
    up = reference.loc["drift"].xs("up", level="component")["rmse"]
    bars = figures.plot_by_station(comparison, models="drift")[2]
    np.testing.assert_allclose([bar.get_height() for bar in bars.patches], up)
    boxes = figures.plot_boxes(comparison, models="drift")[2]
    np.testing.assert_allclose(boxes.dataLim.intervaly, [up.min(), up.max()])
    rows = comparison.forecasts.query("model == 'drift' and station == 'SIM03' and component == 'east' and lead == 2")
    rows = rows.dropna(subset="observed")
    _, _, by_time, scatter, _, _ = figures.plot_forecast(comparison, "drift", "SIM03", lead=2)
    assert sorted(map(tuple, scatter.lines[0].get_xydata())) == sorted(
        zip(rows["observed"], rows["forecast"], strict=True)
    )
    line = pd.Series(*by_time.lines[0].get_data()[::-1]).dropna()
    assert list(line.items()) == list(zip(rows["time"], rows["forecast"], strict=True))


def test_a_figure_goes_on_the_users_axes_and_says_what_is_simulated_or_foreseen(comparison):
    axes = pyplot.figure().subplots()
    assert comparison.plot(axes=axes).tolist() == [axes] and len(pyplot.get_fignums()) == 1
    assert axes.get_title() == "Error by lead (simulated)"
    assert axes.get_legend().get_texts()[-1].get_text() == FORESEEING
    np.testing.assert_allclose(axes.lines[0].get_ydata(), comparison.by("lead")["mae"][:4])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: figures.plot_by_lead(c, "mape"), "no metric 'mape'"),
        (lambda c: figures.plot_by_lead(c, axes=pyplot.gca()), "needs 3 axes"),
        (lambda c: figures.plot_boxes(c, models=["gru"]), "no scores of gru"),
        (lambda c: figures.plot_waveforms(c, "P9"), "station 'P9'"),
        (lambda c: figures.plot_forecast(c, lead=0), "from 1 to 4"),
        (lambda c: figures.plot_insight(c, "graph"), "On offer: relevance, modes, attention"),
        (lambda c: figures.plot_spectra(c, segment=64), "4 unbroken segments of 64"),
        (lambda c: evaluation.direction_table(c, "P9"), "no station 'P9'"),
        (lambda c: evaluation.mean_error_table(c, "E"), "north, east, up"),
    ],
)
def test_a_wrong_name_or_size_is_refused_with_what_would_do(comparison, call, message):
    with pytest.raises(SlopeplugError, match=message):
        call(comparison)
