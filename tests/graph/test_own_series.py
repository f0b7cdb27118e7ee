"""A researcher's own series give the graph of stations that `site.network()` gives."""

import numpy as np
import pandas as pd
import pymap3d
import pytest
from darts import TimeSeries

import slopeplug
from slopeplug.errors import ModelError
from slopeplug.forecasting import State

SITE = slopeplug.simulate_site(stations=4, days=6)
NETWORK, PLACES = SITE.network(), SITE.network().static_covariates
STATIONS = [SITE.series(name).with_static_covariates(SITE.coordinates.loc[[name]]) for name in SITE.stations]


def fitted(series, name="dcrnn", **given):
    settings = {"input_chunk_length": 12, "output_chunk_length": 3, "n_epochs": 1, "random_state": 0}
    return slopeplug.create_model(name, **settings, learning_rate=0.03).fit(series, **given)


@pytest.fixture(scope="module")
def expected():
    return fitted(NETWORK)


@pytest.mark.parametrize("form", ["{0}_{1}", "{1}.{0}", "{0} d{1} (mm)"])
def test_columns_that_name_a_station_and_an_axis(form, expected):
    names = [form.format(*name.split("/")) for name in NETWORK.components]
    series = NETWORK.with_columns_renamed(list(NETWORK.components), names)
    model = fitted(series)
    pd.testing.assert_frame_equal(model.graph_at(series), expected.graph_at(NETWORK))
    assert list(model.predict(3).components) == names
    np.testing.assert_array_equal(model.predict(3).values(), expected.predict(3).values())


@pytest.mark.parametrize("named", [True, False])
def test_a_list_of_stations_is_one_network_and_comes_back_as_a_list(named, expected):
    stations = STATIONS if named else [one.with_metadata(None) for one in STATIONS]
    model = fitted(stations)
    np.testing.assert_array_equal(model.graph_at(stations), expected.graph_at(NETWORK))
    forecasts = model.predict(3, stations)
    assert [list(one.components) for one in forecasts] == [["north", "east", "up"]] * 4
    np.testing.assert_allclose(np.hstack([one.values() for one in forecasts]), expected.predict(3).values(), atol=1e-5)
    rolling = {"start": 130, "forecast_horizon": 2, "retrain": False}
    backtest = np.hstack([one.values() for one in model.historical_forecasts(stations, **rolling)])
    np.testing.assert_allclose(backtest, expected.historical_forecasts(NETWORK, **rolling).values(), atol=1e-5)
    with pytest.raises(ModelError, match="apply_globally"):
        model.historical_forecasts(stations, **rolling, enable_optimization=False)


def test_a_restored_model_keeps_the_solver_of_its_fit(expected):
    restored, (facts, arrays) = expected.untrained_model(), expected.export_state()
    restored.restore_state(State(facts, arrays))
    assert restored.network.graph.solver == expected.solver and not expected.solver.always_matched
    restored.restore_state(State({"layout": facts["layout"]}, arrays))
    assert restored.network.graph.solver.always_matched


def test_a_static_graph_refuses_the_solver_s_settings():
    with pytest.raises(ModelError, match="no use for lambda1"):
        slopeplug.create_model("dcrnn-static", input_chunk_length=12, output_chunk_length=3, lambda1=3).fit(NETWORK)


def test_a_station_that_ends_early_is_forecast_without_its_neighbours_later_readings():
    model = fitted(STATIONS)
    early = model.predict(3, [STATIONS[0][:100], *STATIONS[1:]])[0]
    np.testing.assert_allclose(early.values(), model.predict(3, [one[:100] for one in STATIONS])[0].values(), atol=1e-5)


def test_one_station_is_one_node_and_one_axis_stations_keep_their_names():
    assert list(fitted(STATIONS[0]).graph_at(STATIONS[0])) == ["SIM01"]
    cracks = TimeSeries.from_values(NETWORK.values()[:, :3], columns=["Wall_E", "Crest", "Toe_N"])
    assert list(fitted(cracks).graph_at(cracks)) == ["Wall_E", "Crest", "Toe_N"]


def test_what_would_be_a_guess_is_refused():
    unnamed = [one.with_metadata(None) for one in STATIONS]
    with pytest.raises(ModelError, match="cannot forecast 1 of 2"):
        fitted(unnamed).predict(3, unnamed[2:])
    with pytest.raises(ModelError, match="share their covariates"):
        fitted(STATIONS, past_covariates=[SITE.covariates * scale for scale in (1, 2, 3, 4)])


def static_graph(places):
    series = NETWORK.with_static_covariates(places)
    return fitted(series, "dcrnn-static").graph_at(series)


def test_coordinates_under_other_names_in_other_units_and_in_degrees():
    expected = static_graph(PLACES)
    latitude, longitude, _ = pymap3d.enu2geodetic(PLACES["x"].to_numpy(), PLACES["y"].to_numpy(), 0, 60, 110, 0)
    for places in (
        PLACES.set_axis(["Easting", "Northing", "RL"], axis=1),
        pd.DataFrame({"X": PLACES["x"], "Y": PLACES["y"], "height (ft)": PLACES["z"] / 0.3048}),
        pd.DataFrame({"lat": latitude, "lon": longitude, "z": PLACES["z"]}),
    ):
        np.testing.assert_allclose(static_graph(places), expected, atol=1e-3)
    with pytest.warns(UserWarning, match="read as degrees"):
        np.testing.assert_allclose(static_graph(PLACES.assign(x=longitude, y=latitude)), expected, atol=1e-3)
    with pytest.warns(UserWarning, match="No station coordinates"):
        static_graph(PLACES.set_axis(["a", "b", "c"], axis=1))
