"""A user's own adjacency, distances and correlations."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from darts import TimeSeries

import slopeplug
from slopeplug.errors import ModelError, SiteError
from slopeplug.forecasting import TrainedModel, load_model, save_model
from slopeplug.site import write_site
from slopeplug.site.inspection.findings import inspect_site

PIT = slopeplug.simulate_site(0, stations=3, days=3, lookback=8, horizon=2, gap_share=0)
NAMES = list(PIT.stations)
DIRECTED = pd.DataFrame([[0, 4, 1], [0, 0, 2], [0, 0, 0]], NAMES, NAMES, float)
METRES = pd.DataFrame([[0, 10, 40], [10, 0, 20], [40, 20, 0]], NAMES, NAMES, float)
R = pd.DataFrame([[1, 0.9, -0.5], [0.9, 1, 0.3], [-0.5, 0.3, 1]], NAMES, NAMES)
BRIEF = {"n_epochs": 1, "batches_per_epoch": 2}


def build(name="gwnet", **settings):
    return slopeplug.create_model(name, input_chunk_length=8, output_chunk_length=2, random_state=0, **BRIEF | settings)


@pytest.mark.parametrize("weights", [DIRECTED, DIRECTED.T, DIRECTED + DIRECTED.T + np.eye(3)])
def test_a_given_graph_changes_the_forecast_as_worked_out_by_hand(weights):
    """A DCRNN cut down to one number a station: its last step, diffused one hop along the edges and two against."""
    steps = np.array([1.0, -2.0, 0.5])
    series = TimeSeries.from_values(np.outer(np.arange(30), steps), NAMES)
    given = weights.iloc[::-1, [1, 2, 0]]
    model = build("dcrnn", adjacency=given, hidden_size=1, transform=None).fit(series)
    core = model.network.core
    for parameter in model.network.parameters():
        parameter.data.zero_()
    with torch.no_grad():
        core.encoder[0].bias[1], core.decoder[0].bias[1] = -50, 50  # forget all, then keep all
        core.encoder[0].from_input.weight[[1, 4], 2, 2] = torch.tensor([0.7, -0.4])  # terms; the step; the candidate
        core.head.weight.fill_(1)
    looped = weights.to_numpy() + np.diag(np.where(np.diag(weights), 0, weights.max(axis=None)))
    along, against = (one / one.sum(1, keepdims=True) for one in (looped, looped.T))
    scale_mm = np.abs(steps) + 0.1 * np.median(np.abs(steps))
    state = np.tanh((0.7 * along - 0.4 * against @ against) @ (steps / scale_mm))
    np.testing.assert_allclose(model.predict(2).values()[0], 29 * steps + scale_mm * state, atol=1e-5)
    np.testing.assert_array_equal(model.graph_at(series), weights)


def test_distances_and_correlations_enter_equations_4_to_6():
    unlike = 1 - R.clip(lower=0).to_numpy() ** 2
    kernel = np.exp(-(METRES.to_numpy() ** 2) / (2 * 20**2) - unlike / (2 * unlike.mean())) * (1 - np.eye(3))
    triangle = METRES.where(np.tri(3, k=-1) > 0)
    static = build("gwnet-static", distances=triangle, correlations=R).fit(PIT.network())
    np.testing.assert_allclose(static.graph_at(PIT.network()), kernel / kernel.max(1).mean(), rtol=1e-5)
    # With no smoothness term to cut them, the optimised edges settle on the kernel.
    dynamic = build(distances=METRES / 1000, correlations=R, lambda1=0).fit(PIT.network())
    np.testing.assert_allclose(dynamic.graph_at(PIT.network()), kernel / kernel.max(1).mean(), rtol=1e-4)


def test_optimising_a_given_graph_adds_no_edge():
    chain = np.eye(3, k=1) + np.eye(3, k=-1)
    found = build(adjacency=chain, dynamic_graph=True).fit(PIT.network()).graph_at(PIT.network()).to_numpy()
    assert ((found > 0) == chain).all() and not np.allclose(found, chain)


@pytest.mark.parametrize("learned", [False, True])
def test_without_the_learned_graph_an_unlinked_station_has_no_say(learned):
    pair = {"SIM01": {"SIM02": 1}, "SIM02": {}, "SIM03": {}, "elsewhere": {"SIM01": 3}}
    series = PIT.network()
    model = build(adjacency=pair, learned_graph=learned).fit(series)
    moved = series.with_values(series.values() + np.outer(np.arange(72), np.arange(9) >= 6))
    assert np.array_equal(*(model.predict(2, one).values()[:, :6] for one in (series, moved))) != learned
    titles = [one.title for one in model.insights(slopeplug.forecasting.record_of(model, series))]
    assert ("Learned adjacency" in titles) == learned and "Station graph" in titles
    if learned:
        np.testing.assert_allclose(model.learned_adjacency().sum(axis=1)[NAMES], 1, rtol=1e-6)
    else:
        with pytest.raises(ModelError, match="learns no adjacency"):
            model.learned_adjacency()


def test_a_given_graph_survives_both_ways_of_saving(tmp_path):
    site = replace(PIT, model_settings={"d2stgnn": {"adjacency": DIRECTED, **BRIEF}})
    trained = TrainedModel.train(site, "d2stgnn")
    save_model(trained, tmp_path / "model")
    (model,), (loaded,) = (one.forecaster.final.models.values() for one in (trained, load_model(tmp_path / "model")))
    model.save(tmp_path / "model.pt")
    weighted = build("d2stgnn", adjacency=DIRECTED)
    weighted.load_weights(str(tmp_path / "model.pt"))
    for one in (loaded, type(model).load(tmp_path / "model.pt"), weighted):
        assert one.predict(2, PIT.network(), PIT.covariates) == model.predict(2, PIT.network(), PIT.covariates)
        np.testing.assert_array_equal(one.graph_at(PIT.network()), DIRECTED)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"adjacency": DIRECTED.rename(index={"SIM02": "SIM2"})}, "a row but no column for SIM2"),
        ({"adjacency": DIRECTED.set_axis(["A", "A", "B"])}, "names A twice"),
        ({"adjacency": {"A": {"b": 1}, "B": {}}}, "a column but no row for b"),
        ({"adjacency": {"A": ["B"]}}, "map each station to its row"),
        ({"adjacency": DIRECTED.replace(2, -2)}, "from SIM02 to SIM03 is -2"),
        ({"adjacency": DIRECTED.replace(2, np.inf)}, "must be finite"),
        ({"adjacency": DIRECTED.replace(0, np.nan)}, "from SIM02 to SIM01 is blank"),
        ({"adjacency": [["a"]]}, "table of numbers"),
        ({"adjacency": np.ones((2, 3))}, r"shape \(2, 3\)"),
        ({"adjacency": "graph.csv"}, "read_csv"),
        ({"adjacency": DIRECTED, "dynamic_graph": True}, "undirected"),
        ({"adjacency": DIRECTED, "distances": METRES}, "whole graph"),
        ({"distances": DIRECTED}, "other direction differs"),
        ({"distances": METRES + np.eye(3)}, "It must be 0"),
        ({"correlations": 100 * R}, "from -1 to 1"),
        ({"adjacency": np.ones((2, 2))}, "2 rows and no labels, and the network has 3"),
        ({"correlations": R.rename(index=str.lower, columns=str.lower)}, "no row for SIM01.*It has sim01"),
    ],
)
def test_a_wrong_graph_is_refused_with_its_cause(settings, message):
    with pytest.raises(ModelError, match=message):
        build(**settings).fit(PIT.network())


@pytest.fixture
def site_with(tmp_path):
    def write(table, setting='"graph.csv"'):
        (tmp_path / "graph.csv").write_bytes(table.encode())
        path = write_site(PIT, tmp_path)
        path.write_text(f"{path.read_text()}\n[models.gwnet]\nadjacency = {setting}\n")
        return path

    return write


@pytest.mark.parametrize(
    "table",
    [
        "station,001,P 2\n001,0,0.5\nP 2,2,0\n",
        '\ufeff"","P 2","001"\r\n"001",0.5,0\r\n\r\n"P 2",0,2\r\n,,\r\n',
        ";001;P 2;\n001;0;0,5;\nP 2;2;0;\n",
        "001\tP 2\n001\t0\t5e-1\nP 2\t2\t0",
    ],
)
def test_a_site_file_reads_a_table_as_people_save_it(site_with, table):
    found = slopeplug.load_site(site_with(table)).model_settings["gwnet"]["adjacency"]
    assert found == {"001": {"001": 0, "P 2": 0.5}, "P 2": {"001": 2, "P 2": 0}}


def test_check_names_a_station_that_the_graph_lacks(site_with):
    findings = inspect_site(slopeplug.load_site(site_with(DIRECTED.iloc[1:, 1:].to_csv())))
    assert any("adjacency of model gwnet has no row for SIM01," in one.message for one in findings)


def test_a_workbook_and_an_inline_table_give_the_same_graph(site_with, tmp_path):
    DIRECTED.to_excel(tmp_path / "graph.xlsx", sheet_name="Links")
    for setting in ('{file = "graph.xlsx"}', "{SIM01 = {SIM02 = 4, SIM03 = 1}, SIM02 = {SIM03 = 2}, SIM03 = {}}"):
        settings = slopeplug.load_site(site_with("", setting)).model_settings["gwnet"]
        assert build(**settings).model_params["adjacency"] == DIRECTED.to_dict("index")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("", "needs a row of stations' names"),
        ("0,1,2\n3,0,4\n5,6,0\n", "name every station once"),
        (",A,B\nA,0,1\nC,1,0\n", "differ at 'B'"),
        (",A,B\nA,0,1\nB,1,0\nB,1,0\n", "differ at 'B'"),
        (",A,B\nA,0,1\nB,yes,0\n", "line 3: 'yes' in column 'A'"),
        (",A,B\nA,0,0,5\nB,1,0\n", "line 2: it has more than the 2 values"),
    ],
)
def test_a_bad_file_is_named_and_costs_only_its_model(site_with, table, message):
    with pytest.raises(SiteError, match=f"graph.csv.*{message}"):
        slopeplug.load_site(path := site_with(table))
    site = slopeplug.load_site(path, strict=False)
    assert site.stations == PIT.stations and any("adjacency of model gwnet" in note for note in site.notes)
    with pytest.raises(ModelError, match="no table was read"):
        TrainedModel.train(site, "gwnet")
