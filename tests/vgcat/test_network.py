import numpy as np
import pandas as pd
import pytest
import torch
from darts import TimeSeries

import slopeplug
from slopeplug.forecasting import record_of
from slopeplug.signal import trailing_filters
from slopeplug_vgcat import VGCATNetModel, weather_relevance
from slopeplug_vgcat.attention import WeatherAttention
from slopeplug_vgcat.encoder import Dropout, Encoder
from slopeplug_vgcat.gru import GRU


@pytest.fixture(scope="module")
def rain_driven():
    """A crack that opens by each shower's depth six steps after it, among variables that do not matter."""
    rng = np.random.default_rng(0)
    weather = pd.DataFrame(rng.normal(size=(1500, 3)), columns=["wind", "rain", "pressure"])
    weather["rain"] = rng.exponential(5, 1500) * (rng.random(1500) < 0.15)
    weather["stuck"], weather["trend"] = 1.0, np.arange(1500.0)
    opening = weather["rain"].shift(6, fill_value=0).cumsum() + rng.normal(0, 0.1, 1500)
    return TimeSeries.from_values(opening.to_numpy()), TimeSeries.from_dataframe(weather)


def test_screening_finds_the_planted_driver_and_not_a_mere_trend(rain_driven):
    table = weather_relevance([record_of(VGCATNetModel(6, 6), *rain_driven)], horizon=6)
    assert list(table.idxmax()) == ["rain"] * 5
    assert table.index[0] == "rain"
    assert table.loc["trend", "pearson"] < 0.2
    assert "stuck" not in table.index
    series, weather = rain_driven
    for turned, drier, sign in ((series * -1, weather, 1), (series, weather * -1, -1)):
        signed = weather_relevance([record_of(VGCATNetModel(6, 6), turned, drier)], horizon=6).loc["rain"]
        assert signed["pearson_signed"] == pytest.approx(sign * table.loc["rain", "pearson"])


def test_weather_is_learned_and_attended_to(rain_driven):
    series, weather = rain_driven
    origins = np.arange(1300, 1490)
    truth = series.values()[origins[:, None] + np.arange(1, 7)]
    errors = {}
    for attends in (False, True):
        model = VGCATNetModel(12, 6, weather_variables=2, use_cross_attention=attends, n_epochs=25, random_state=0)
        model.fit(series[:1300], past_covariates=weather)
        errors[attends] = np.abs(model.forecast_origins(record_of(model, series, weather), origins) - truth).mean()
    assert errors[True] < 0.7 * errors[False]
    assert model.weather_relevance()["selected"].tolist() == [True, True, False, False]
    shower = 1300 + int(weather["rain"].values()[1300:].argmax())
    weights = model.weather_attention(series[: shower + 3], weather)
    assert weights.shape == (12, 2)
    assert weights.to_numpy().sum() == pytest.approx(1, abs=1e-5)
    assert weights.stack().idxmax() == (shower, "rain")


def randomised(module):
    torch.manual_seed(0)
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    return module


@pytest.mark.parametrize(("steps", "loudness"), [(5, 1), (37, 1), (37, 8)])
def test_cross_attention_and_its_gradients_equal_torchs_own_on_explicit_tokens(steps, loudness):
    layer = randomised(WeatherAttention(3, steps, 8, heads=2))
    states, weather = torch.randn(3, steps, 8, requires_grad=True), loudness * torch.randn(3, steps, 3)
    tokens = (weather[..., None] * layer.direction + layer.identity + layer.positions).flatten(1, 2)
    context, weights = layer.attention(states, tokens, tokens)
    results = layer(states, weather), layer.fusion(torch.cat([states, context], dim=-1))
    gradients = [torch.autograd.grad(result.sin().mean(), [states, *layer.parameters()]) for result in results]
    for found, expected in (results, gradients, (layer.weights(states, weather), weights[:, -1].view(3, steps, 3))):
        torch.testing.assert_close(found, expected, atol=2e-5 * loudness, rtol=1e-4)


@pytest.mark.parametrize("share", [0, 1e-9])
def test_the_encoder_equals_the_last_position_of_torchs_own(share):
    encoder, states = randomised(Encoder(7, 8, heads=2, layers=2, dropout=share)), torch.randn(3, 7, 8)
    torch.testing.assert_close(encoder(states), encoder.last(encoder.early(states + encoder.positions))[:, -1])


def test_dropout_drops_its_share_everywhere_and_keeps_the_mean():
    torch.manual_seed(0)
    kept = Dropout(0.1)(torch.ones(40_001, 4))
    torch.testing.assert_close((kept == 0).float().mean(dim=0), torch.full((4,), 0.1), atol=0.006, rtol=0)
    assert kept.mean().item() == pytest.approx(1, abs=0.004)


def test_lag_features_are_trailing_slopes_and_means():
    values = np.random.default_rng(0).normal(size=12).astype(np.float32)
    slopes, means = (matrix[0] @ values for matrix in trailing_filters(12, [4 + 1]))
    assert slopes[8] == pytest.approx(np.polyfit(range(5), values[4:9], 1)[0], abs=1e-5)
    assert means[8] == pytest.approx(values[4:9].mean(), abs=1e-5)


def test_an_untrained_network_is_persistence(site, quick):
    series = site.series("SIM01")
    forecast = quick(learning_rate=1e-30, n_epochs=1).fit(series).predict(6)
    np.testing.assert_allclose(forecast.values(), np.tile(series.values()[-1], (6, 1)), atol=1e-9)


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("vgcat-g", (0, False, False)),
        ("vgcat-gv", (5, False, False)),
        ("vgcat-gvc", (5, True, False)),
        ("vgcat", (5, True, True)),
    ],
)
def test_the_ablation_ladder_adds_one_part_a_rung_on_one_axis(site, name, parts):
    model = slopeplug.create_model(name, input_chunk_length=24, output_chunk_length=6, n_epochs=1)
    model.fit(site.series("SIM01")["up"], past_covariates=site.covariates)
    assert (model.layout.features, model.network.weather is not None, model.network.encoder is not None) == parts
    assert np.isfinite(model.predict(6).values()).all()


def test_the_preset_has_the_papers_table_2():
    model = VGCATNetModel.paper()
    assert (model.input_chunk_length, model.output_chunk_length, model.batch_size) == (168, 24, 32)
    assert (model.pl_module_params["optimizer_kwargs"]["lr"], model.recipe.patience) == (3e-4, 30)
    assert model.sizes[:2] == (128, 2)


@pytest.mark.parametrize(("days", "cycles"), [(40, (False, False)), (400, (True, False)), (1100, (True, True))])
def test_time_features_are_those_that_the_training_span_can_teach(quick, days, cycles):
    series = slopeplug.simulate_site(stations=1, days=days, step="6h").series("SIM01")
    model = quick(n_epochs=1, batches_per_epoch=1, holdout=0).fit(series)
    hour, day = model.network_input(model.newest_window(series)).calendar[0, -1].view(2, 2).T
    assert (bool(hour.any()), bool(day.any())) == cycles
    assert hour.tolist() == pytest.approx([-1, 0] if cycles[0] else [0, 0], abs=1e-5), "the last row is at 18:00"


@pytest.mark.parametrize("schedule", [{}, {"lr_scheduler_cls": torch.optim.lr_scheduler.ConstantLR}])
def test_weight_decay_does_not_flatten_the_weather_attention(site, quick, schedule):
    series = site.series("SIM01")
    model = quick(weight_decay=1, learning_rate=0.03, n_epochs=25, holdout=0, **schedule).fit(
        series, past_covariates=site.covariates
    )
    assert model.network.weather.attention.in_proj_weight.abs().mean() > 0.05
    assert model.network.gru.weight_hh_l0.abs().mean() < 0.01


@pytest.mark.parametrize(("batch", "steps", "layers"), [(1, 1, 1), (3, 17, 1), (2, 5, 3)])
def test_the_gru_gives_the_states_and_gradients_of_torchs(batch, steps, layers):
    torch.manual_seed(0)
    ours, theirs = GRU(4, 6, layers, 0).double(), torch.nn.GRU(4, 6, layers, batch_first=True).double()
    theirs.load_state_dict(ours.state_dict())
    inputs, pull = torch.randn(batch, steps, 4).double().requires_grad_(), torch.randn(batch, steps, 6).double()
    found, expected = ours(inputs), theirs(inputs)[0]
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        torch.autograd.grad(found, [inputs, *ours.parameters()], pull),
        torch.autograd.grad(expected, [inputs, *theirs.parameters()], pull),
    )


def test_the_gru_drops_values_between_its_layers_in_training_only():
    torch.manual_seed(0)
    gru, inputs = GRU(4, 6, 2, 0.5), torch.randn(2, 5, 4)
    assert not torch.equal(gru(inputs), gru(inputs))
    assert torch.equal(gru.eval()(inputs), gru(inputs))


def test_screening_of_many_stations_reads_every_direction():
    rng = np.random.default_rng(0)
    weather = TimeSeries.from_values(rng.normal(size=(200, 2)), columns=["other", "rain"])
    steps = rng.normal(size=(200, 3)) + np.outer(np.roll(weather.values()[:, 1], 1), [0, 5, 0])
    station = TimeSeries.from_values(steps.cumsum(axis=0), columns=["north", "east", "up"])
    table = weather_relevance([record_of(VGCATNetModel(6, 1), station, weather)] * 10, horizon=1)
    assert table.loc["rain", "pearson"] == pytest.approx(1 / 3, abs=0.07)


@pytest.mark.parametrize("settings", [{"use_vmd": False, "transform": "modwt"}, {"weather_variables": -1}])
def test_settings_that_would_be_ignored_or_misread_are_refused(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        VGCATNetModel(6, 1, **settings).fit(TimeSeries.from_values(np.arange(40.0)))
