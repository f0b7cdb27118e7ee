import numpy as np
import pandas as pd
import pytest
import torch
from darts import TimeSeries
from darts.utils.likelihood_models import QuantileRegression

import slopeplug
from slopeplug.errors import ModelError
from slopeplug.forecasting import record_of
from slopeplug_graph import DCRNNModel, GraphWaveNetModel

SHAPE = {"input_chunk_length": 26, "output_chunk_length": 5, "random_state": 0}
ORIGINS = np.arange(300, 355)
NAMES = ["dcrnn", "gwnet"]


def brief(name, **settings):
    return slopeplug.create_model(name, **{**SHAPE, "n_epochs": 1, "batches_per_epoch": 3, **settings})


@pytest.fixture(scope="module")
def pit():
    return slopeplug.simulate_site(0, stations=5, days=15, lookback=26, horizon=5)


@pytest.fixture(scope="module", params=NAMES)
def model(request, pit):
    fitted = brief(request.param, n_epochs=10, batches_per_epoch=None, learning_rate=0.01)
    return fitted.fit(pit.network()[:300], past_covariates=pit.covariates)


def forecast(model, series, pit):
    return model.predict(5, series, past_covariates=pit.covariates)


def test_it_learns_to_beat_persistence(model, pit):
    readings = pit.displacement.to_numpy()
    truth = readings[ORIGINS[:, None] + np.arange(1, 6)]
    naive = np.abs(truth - readings[ORIGINS, None])
    errors = np.abs(truth - model.forecast_origins(record_of(model, pit.network(), pit.covariates), ORIGINS))
    assert errors[~np.isnan(naive)].mean() < 0.9 * np.nanmean(naive)


def test_optimised_looped_and_reloaded_forecasts_agree(model, pit, tmp_path):
    def backtest(one, **options):
        options |= {"start": 340, "stride": 5, "forecast_horizon": 5, "retrain": False, "last_points_only": False}
        return [f.values() for f in one.historical_forecasts(pit.network(), pit.covariates, **options)]

    model.save(tmp_path / "model.pt")
    restored = model.untrained_model()
    restored.restore_state(model.export_state())
    expected = backtest(model)
    np.testing.assert_allclose(backtest(model, enable_optimization=False), expected, atol=1e-4)
    np.testing.assert_array_equal(backtest(type(model).load(tmp_path / "model.pt")), expected)
    np.testing.assert_array_equal(backtest(restored), expected)


def test_the_future_changes_neither_forecast_nor_graph(model, pit):
    series, graphs = pit.network(), []
    changed = series.values()
    changed[321:] += np.random.default_rng(0).normal(size=changed[321:].shape).cumsum(axis=0) * 9
    hook = model.network.graph.register_forward_hook(lambda module, given, found: graphs.append(found[0]))
    both = [
        model.forecast_origins(record_of(model, one, pit.covariates), ORIGINS)
        for one in (series, series.with_values(changed))
    ]
    hook.remove()
    first, second = torch.cat(graphs).chunk(2)
    np.testing.assert_array_equal(both[0][:21], both[1][:21])
    assert torch.equal(first[:21], second[:21]) and not torch.equal(first[25], second[25])
    np.testing.assert_allclose(model.graph_at(series[:321]), first[20], atol=1e-5)


def test_the_graph_and_the_oldest_step_reach_the_network(model, pit):
    inputs = model.network_input(model.newest_window(pit.network(), pit.covariates))
    weather = inputs.weather.clone().requires_grad_()
    path = inputs.path.clone().requires_grad_()
    expected = model.network(inputs._replace(weather=weather, path=path))
    expected[:, :, 0].sum().backward()
    assert weather.grad[0, 0].any() and path.grad[0, 0, 0].any() and path.grad[0, :, 3].any()
    hook = model.network.graph.register_forward_hook(lambda module, given, found: (found[0] / 3, found[1]))
    assert not torch.equal(model.network(inputs), expected)
    hook.remove()


def test_stations_are_matched_by_name(model, pit):
    expected, backwards = forecast(model, pit.network(), pit), pit.select(pit.stations[::-1]).network()
    found = forecast(model, backwards, pit)
    np.testing.assert_allclose(found[list(expected.components)].values(), expected.values())
    pd.testing.assert_frame_equal(model.graph_at(backwards), model.graph_at(pit.network()))


def test_an_absent_station_has_no_edges_and_an_unseen_one_is_refused(model, pit):
    fewer = pit.select(pit.stations[1:]).network()
    assert np.isfinite(forecast(model, fewer, pit).values()).all()
    assert not model.graph_at(fewer).loc["SIM01"].any()
    with pytest.raises(ModelError, match="cannot forecast NEW/north"):
        forecast(model, pit.network().with_columns_renamed("SIM01/north", "NEW/north"), pit)


@pytest.mark.parametrize("name", [*NAMES, "dcrnn-static"])
def test_late_early_silent_motionless_and_unplaced_stations(name, pit):
    series = pit.network()
    values, places = series.values().reshape(360, 5, 3), series.static_covariates.copy()
    values[:310, 0] = values[150:, 1] = values[100:200, 2] = np.nan
    values[:, 3] = 12.0
    places.iloc[-3:] = np.nan
    series = series.with_values(values.reshape(360, 15)).with_static_covariates(places)
    model = brief(name).fit(series[:300])
    found = model.forecast_origins(record_of(model, series), np.arange(311, 355))
    assert np.isfinite(found).all()
    assert np.abs(found[..., 9:12] - 12).max() < 0.5


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("lookback", [1, 26])
def test_a_network_of_one(name, lookback):
    series = TimeSeries.from_values(np.arange(80.0), columns=["E2"])
    model = brief(name, input_chunk_length=lookback).fit(series)
    assert np.abs(model.predict(5).values() - 79).max() < 6
    assert model.graph_at(series).to_dict() == {"E2": {"E2": 0}}


@pytest.mark.parametrize("placed", [True, False])
def test_the_graph_follows_a_change_of_block_and_the_static_one_does_not(plant, placed):
    site, names = plant(switch=True), [f"S{number}" for number in range(15)]
    places = pd.DataFrame(site.coordinates, names, ["x", "y", "z"]) if placed else None
    series = TimeSeries.from_values(site.readings.T, columns=names, static_covariates=places)
    dynamic, static = (
        brief(name, input_chunk_length=192, batches_per_epoch=1, holdout=0).fit(series[:600])
        for name in ("gwnet", "gwnet-static")
    )
    for rows, old, new in ((600, 1, 3), (1300, 3, 1)):
        ties = dynamic.graph_at(series[:rows]).to_numpy()[0]
        assert ties[new::3].mean() > 5 * ties[old::3].mean()
    pd.testing.assert_frame_equal(static.graph_at(series[:600]), static.graph_at(series))
    nearest = np.linalg.norm(site.coordinates[1:] - site.coordinates[0], axis=1).argmin() + 1
    assert static.graph_at(series)["S0"].argmax() in ([nearest] if placed else range(3, 15, 3))


@pytest.mark.parametrize("name", NAMES)
def test_quantiles_another_transform_and_a_rain_forecast(name, pit):
    series, rain = pit.network()[:300], pit.covariates["rain"]
    model = brief(name, likelihood=QuantileRegression([0.1, 0.5, 0.9]), transform="vmd", known_covariates=["rain"])
    model.fit(series, future_covariates=rain)
    storm = rain.with_values(rain.values() + 5 * (np.arange(360) >= 300)[:, None])
    dry, wet = (model.predict(5, future_covariates=one, predict_likelihood_parameters=True) for one in (rain, storm))
    assert (np.diff(dry.values().reshape(5, 15, 3)) >= 0).all() and dry != wet
    assert model.graph_at(series).shape == (5, 5)


@pytest.mark.parametrize("kind", [DCRNNModel, GraphWaveNetModel])
def test_the_paper_preset_trains_as_table_2_says_and_reloads(kind, pit, tmp_path):
    assert (kind.paper().input_chunk_length, kind.paper().output_chunk_length) == (96, 96)
    model = kind.paper(**SHAPE, n_epochs=2, batches_per_epoch=1).fit(pit.network()[:80])
    (group,) = model.trainer.optimizers[0].param_groups
    assert (group["lr"], group["weight_decay"], model.trainer.gradient_clip_val) == (0.001, 1e-4, 5)
    assert model.network.features.groups == 26
    model.save(tmp_path / "model.pt")
    assert kind.load(tmp_path / "model.pt").predict(5) == model.predict(5)


@pytest.mark.parametrize("settings", [{"layers": 0}, {"group_steps": 1.5}, {"lambda1": -1}, {"sampling_decay": 0}])
def test_bad_settings_are_named(settings):
    with pytest.raises(ModelError, match=next(iter(settings))):
        brief("dcrnn", **settings)
