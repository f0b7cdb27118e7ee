from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import slopeplug
from slopeplug.figures import movement_correlation
from slopeplug.report.comparison.network import network_figures
from slopeplug.report.page import embed_figure


@pytest.fixture(scope="module")
def pit():
    return slopeplug.simulate_site(0, stations=4, blocks=2, days=60, noise_mm=0.3)


def chain(stations, first=1.0):
    weights = np.diag([first, 0.0, 0.3], k=1)
    return pd.DataFrame(weights + weights.T, stations, stations)


def test_the_heat_map_shows_blocks_and_not_shared_drift(pit):
    correlation = movement_correlation(pit).to_numpy()
    assert correlation[0, 2] > 0.8 > 0.5 > correlation[0, 1]
    drifting = np.arange(1440)[:, None] + np.random.default_rng(0).normal(size=(1440, 12))
    unrelated = movement_correlation(replace(pit, displacement=pit.displacement * 0 + drifting))
    assert np.abs(unrelated - np.eye(4)).max(axis=None) < 0.2


def test_plans_come_in_time_order_with_edges_at_the_named_stations(pit):
    backwards = pit.stations[::-1]
    graphs = {pit.times[-1]: chain(backwards, 0.4), pit.times[9]: chain(backwards)}
    figures = network_figures(pit, graphs)
    assert [title[17:27] for title in list(figures)[1:]] == ["2024-01-01", "2024-02-29"]
    _, early, late = figures.values()
    assert list(early.data[1].x[:2]) == pit.coordinates.loc[["SIM04", "SIM03"], "x"].tolist()
    assert [[edges.line.width for edges in plan.data[:-1]] for plan in (early, late)] == [[2, 4], [2]]


def test_no_coordinates_no_edges_and_names_that_look_like_markup(pit):
    renamed = pit.displacement.rename(columns={"SIM01": "<b>%{x}"}, level=0)
    site = replace(pit, displacement=renamed, coordinates=None)
    heat_map, plan = network_figures(site, {pit.times[0]: 0 * chain(site.stations)}).values()
    assert "circle" in plan.layout.xaxis.title.text and len(plan.data) == 1
    assert heat_map.data[0].x[0] == plan.data[0].text[0] == "&lt;b&gt;&#37;{x}"
    assert "<b>" not in embed_figure(plan)


def test_no_graph_gives_the_heat_map_and_one_station_nothing(pit):
    assert len(network_figures(pit, {})) == 1
    assert network_figures(pit.select(["SIM01"]), {}) == {}
