"""What an author gets from the base class, shown on a network of a few lines."""

import numpy as np
import pandas as pd
import pytest
import pytorch_lightning as pl
import torch
from darts import TimeSeries
from darts.utils.likelihood_models import GaussianLikelihood, QuantileRegression
from torchmetrics import MeanAbsoluteError

from slopeplug import simulate_site
from slopeplug.errors import ModelError
from slopeplug.forecasting import NetworkModel

SITE = simulate_site(seed=1, stations=3, days=14)
SERIES, WEATHER = SITE.series("SIM01"), SITE.covariates


class Dense(torch.nn.Module):
    def __init__(self, layout):
        super().__init__()
        self.horizon, self.seen = layout.horizon, []
        width = layout.lookback * (layout.components + len(layout.weather)) + layout.horizon * len(layout.known)
        self.linear = torch.nn.Linear(width, layout.horizon * layout.outputs)
        torch.nn.init.zeros_(self.linear.weight)

    def forward(self, inputs):
        self.seen.append((self.training, inputs.labels is not None))
        shared = torch.cat([inputs.weather.flatten(1), inputs.known[:, -self.horizon :].flatten(1)], dim=1)
        own = inputs.path.transpose(1, 2).flatten(2)
        increments = self.linear(torch.cat([own, shared[:, None].expand(-1, own.shape[1], -1)], dim=2))
        return increments.unflatten(2, (self.horizon, -1)).transpose(1, 2)


class DenseModel(NetworkModel):
    def build_network(self, layout):
        return Dense(layout)


class JointModel(DenseModel):
    joint = sees_labels = True


def quick(kind=DenseModel, **settings):
    return kind(12, 3, **{"n_epochs": 2, "random_state": 0, **settings})


class Losses(pl.Callback):
    def __init__(self):
        self.losses, self.weights = [], []

    def on_validation_end(self, trainer, module):
        self.losses.append(float(trainer.callback_metrics["val_loss"]))
        self.weights.append(module.harness.network.linear.weight.detach().clone())


def test_training_stops_early_and_keeps_the_best_epoch():
    log = Losses()
    model = quick(n_epochs=200, patience=2, learning_rate=0.3, pl_trainer_kwargs={"callbacks": [log]}).fit(SERIES)
    best = int(np.argmin(log.losses))
    assert len(log.losses) == best + 3 < 200
    assert torch.equal(model.network.linear.weight, log.weights[best])


def test_missing_labels_teach_nothing():
    """Were gaps held or zeroed, a ramp that is mostly gaps would be learned too flat."""
    ramp = 5000 + 2 * np.arange(600.0)
    gappy = np.where(np.random.default_rng(0).random(600) < 0.6, np.nan, ramp)
    model = quick(n_epochs=30, learning_rate=0.01, torch_metrics=MeanAbsoluteError()).fit(TimeSeries.from_values(gappy))
    forecast = model.predict(3, series=TimeSeries.from_values(ramp))
    np.testing.assert_allclose(forecast.values().ravel(), ramp[-1] + [2, 4, 6], atol=0.4)


def test_quantiles_recover_planted_noise_and_a_plain_forecast_is_the_median():
    noise = TimeSeries.from_values(np.random.default_rng(0).normal(100, 2, size=3000))
    model = quick(n_epochs=12, learning_rate=0.02, likelihood=QuantileRegression([0.1, 0.5, 0.9])).fit(noise[:2400])
    rolling = {"start": 2400, "forecast_horizon": 3, "retrain": False}
    quantiles = model.historical_forecasts(noise, **rolling, predict_likelihood_parameters=True).values()
    np.testing.assert_allclose((noise.values()[2402:] < quantiles).mean(axis=0), [0.1, 0.5, 0.9], atol=0.06)
    np.testing.assert_array_equal(model.historical_forecasts(noise, **rolling).values()[:, 0], quantiles[:, 1])
    assert model.predict(3, num_samples=50).all_values().std(axis=-1).min() > 0.5


def test_future_covariates_are_refused_until_declared_and_then_used():
    rain = np.random.default_rng(0).exponential(size=900)
    forecast_rain = TimeSeries.from_values(rain, columns=["rain_forecast"])
    crack = TimeSeries.from_values(rain.cumsum())
    with pytest.raises(ModelError, match=r"known_covariates=\['rain_forecast'\]"):
        quick().fit(crack, future_covariates=forecast_rain)
    model = quick(known_covariates=["rain_forecast"], n_epochs=15, learning_rate=0.02)
    model.fit(crack[:800], future_covariates=forecast_rain)
    wet, dry = (model.predict(3, future_covariates=forecast_rain * scale).values()[-1, 0] for scale in (3, 0))
    assert wet > dry + 1


def test_past_the_output_chunk_weather_is_refused_and_no_later_reading_is_used():
    rolling = {"start": 300, "forecast_horizon": 9, "retrain": False, "last_points_only": False}
    with_weather = quick().fit(SERIES[:280], past_covariates=WEATHER)
    for optimised in (True, False):
        with pytest.raises(ModelError, match="weather from after the origin"):
            with_weather.historical_forecasts(SERIES, WEATHER, **rolling, enable_optimization=optimised)
    model = quick().fit(SERIES[:280])
    first = model.historical_forecasts(SERIES, **rolling)[0]
    np.testing.assert_allclose(first.values(), model.predict(9, series=SERIES[:300]).values(), atol=1e-4)


def test_components_and_covariates_are_matched_by_name():
    model = quick().fit(SERIES, past_covariates=WEATHER)
    order = ["up", "north", "east"]
    turned = model.predict(3, series=SERIES[order], past_covariates=WEATHER[list(WEATHER.components[::-1])])
    np.testing.assert_allclose(turned.values(), model.predict(3)[order].values(), atol=1e-5)
    with pytest.raises(ModelError, match="missing: pressure"):
        model.predict(3, past_covariates=WEATHER.drop_columns("pressure"))
    with pytest.raises(ModelError, match="cannot forecast up"):
        model.predict(3, series=SERIES["up"])


def test_a_network_may_lose_a_station_but_not_gain_one_and_labels_stay_in_training():
    model = quick(JointModel).fit(SITE.select(["SIM01", "SIM02"]).network())
    alone = model.predict(3, series=SITE.select(["SIM02"]).network())
    np.testing.assert_allclose(alone.values(), model.predict(3).values()[:, 3:], atol=1e-5)
    with pytest.raises(ModelError, match="SIM03"):
        model.predict(3, series=SITE.network())
    assert set(model.network.seen) == {(True, True), (False, False)}
    assert not any(labelled for _, labelled in quick().fit(SERIES).network.seen)


def test_mixed_precision_inputs_and_weather_for_part_of_training_are_taken():
    model = quick().fit(SERIES.astype(np.float32), past_covariates=WEATHER[40:200])
    assert model.network.linear.weight.dtype == torch.float32
    assert np.isfinite(model.predict(3, series=SERIES[:200]).values()).all()


def test_a_silent_station_is_forecast_from_its_last_reading():
    values = SERIES.values()
    values[200:] = np.nan
    forecast = quick().fit(SERIES).predict(3, series=SERIES.with_values(values))
    np.testing.assert_allclose(forecast.values(), np.tile(pd.DataFrame(values).ffill().iloc[-1], (3, 1)), atol=1)


def test_nothing_is_written_to_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = quick(work_dir=str(tmp_path / "darts_logs")).fit(SERIES[:250], val_series=SERIES[250:])
    model.historical_forecasts(SERIES, start=334, retrain=True)
    model.reset_model()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: quick(likelihood=GaussianLikelihood()), "QuantileRegression"),
        (lambda: quick(use_reversible_instance_norm=True), "instance norm"),
        (lambda: quick().fit(SERIES[:14]), "15 rows"),
        (lambda: quick().fit(SERIES * np.nan), "nothing to fit"),
        (lambda: quick().fit(SERIES, past_covariates=WEATHER[::2]), "not on the grid"),
    ],
)
def test_what_cannot_work_is_refused(attempt, cause):
    with pytest.raises(ModelError, match=cause):
        attempt()


def test_a_record_too_short_for_validation_trains_without_a_warning(recwarn):
    quick().fit(SERIES[:24])
    assert not [str(warning.message) for warning in recwarn]
