"""A Darts call works or is refused, and gives what the array path gives."""

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from darts import TimeSeries
from darts.metrics import mae
from darts.utils.data import SequentialTorchTrainingDataset

import slopeplug
from slopeplug.errors import ModelError
from slopeplug.testing import check_transform
from slopeplug_modwt import MODWTDenoiser
from slopeplug_vmd import VMD, CausalVMD

SITE = slopeplug.simulate_site(seed=2, stations=3, days=10, lookback=12, horizon=3)
SERIES, WEATHER = SITE.series("SIM01"), SITE.covariates
WHOLE = slopeplug.simulate_site(seed=2, days=3, gap_share=0, spike_share=0)
BRIEF = {"n_epochs": 2, "batches_per_epoch": 4, "learning_rate": 0.02, "random_state": 0}
ENCODERS = {"add_encoders": {"cyclic": {"future": ["hour"]}, "datetime_attribute": {"past": ["dayofweek"]}}}


def brief(name="vgcat", **settings):
    return slopeplug.create_model(name, input_chunk_length=12, output_chunk_length=3, **BRIEF | settings)


@pytest.mark.parametrize("extra", [{}, ENCODERS, {"known_covariates": ["rain"]}], ids=["plain", "encoders", "known"])
@pytest.mark.parametrize("name", ["vgcat", "dcrnn", "gwnet"])
def test_darts_gives_the_forecasts_and_errors_of_compare(name, extra):
    comparison = slopeplug.compare(SITE, [(name, BRIEF | extra)], jobs=1, device="cpu")
    model, tested = brief(name, **extra, pl_trainer_kwargs={"accelerator": "cpu"}), len(comparison.plan.training.times)
    series = [SITE.network()] if model.joint else [SITE.series(station) for station in SITE.stations]
    given = {"past_covariates": [WEATHER] * len(series)}
    if "known_covariates" in extra:
        given["future_covariates"] = [WEATHER["rain"]] * len(series)
    model.fit([one[:tested] for one in series], **given)
    rolling = {"start": tested, "forecast_horizon": 3, "retrain": False, "last_points_only": False}
    found = model.historical_forecasts(series, **given, **rolling)
    forecasts = np.dstack([[one.values() for one in some] for some in found])
    np.testing.assert_allclose(forecasts, list(comparison.bands.values())[-1].forecast, atol=1e-4)

    # Darts' MAE is by forecast and component. Weighted by the cells that the protocol scores, it is the pooled one.
    errors = model.backtest(
        series,
        historical_forecasts=found,
        last_points_only=False,
        metric=mae,
        reduction=None,
        metric_kwargs={"component_reduction": None},
    )
    cells = np.isfinite(comparison.observed).sum(axis=1)
    assert np.nansum(np.hstack(errors) * cells) / cells.sum() == pytest.approx(comparison.scores["mae"].iloc[-1], 1e-5)
    assert ("Perfect foresight" in comparison.scores["note"].iloc[-1]) == ("known_covariates" in extra)


def test_encoders_reach_the_network_and_outlive_a_restore():
    model = brief("dcrnn", **ENCODERS).fit(SITE.network())
    inputs = model.network_input(model.newest_window(SITE.network()))
    assert (inputs.weather.shape, inputs.known.shape) == ((1, 12, 1), (1, 15, 2))
    restored = model.untrained_model()
    restored.restore_state(model.export_state())
    assert restored.predict(3, SITE.network()) == model.predict(3)


def test_past_the_output_chunk_the_calendar_moves_on():
    model = brief("gwnet").fit(SERIES)
    first = model.predict(3)
    np.testing.assert_allclose(
        model.predict(6)[3:].values(), model.predict(3, SERIES.append(first)).values(), atol=1e-5
    )


@pytest.mark.parametrize("name", ["vgcat", "gwnet"])
def test_mc_dropout_spreads_the_samples_and_is_then_off(name):
    model = brief(name, dropout=0.5).fit(SERIES)
    plain = model.predict(3)
    assert model.predict(3, num_samples=20, mc_dropout=True).all_values().std(axis=-1).min() > 1e-4
    assert model.predict(3) == plain
    assert (model.predict(3, num_samples=4).all_values() == plain.all_values().repeat(4, axis=-1)).all()


@pytest.mark.filterwarnings("ignore:.*p-values")
def test_shap_values_add_up_to_the_forecast_and_name_the_covariate_that_is_read():
    from darts.explainability import ShapExplainer

    series, weather = WHOLE.series("SIM01")["north"], WHOLE.covariates[["pressure", "temperature"]]
    model = brief(weather_variables=1, clock_days=1).fit(series, past_covariates=weather)
    assert any(model.layout.cycles)
    explainer = ShapExplainer(model, series[:40], weather[:40], background_num_samples=3)
    result = explainer.explain(series[:13], weather[:13], horizons=[2])
    shares, base = result.get_explanation(2), result.get_shap_explanation_object(2).base_values
    assert shares.end_time() == series.time_index[13]
    forecasts = [model.predict(2, series[:end]).last_value() for end in (12, 13)]
    assert base + shares.values().sum(axis=1) == pytest.approx(forecasts, abs=1e-4)
    sizes = shares.to_dataframe().abs().filter(like="pastcov").max().groupby(lambda name: name.split("_")[0]).max()
    assert sizes.min() < sizes[model.variables[0]] / 100


def test_a_checkpoint_resumes_to_its_new_last_epoch_at_a_falling_rate(tmp_path):
    model = brief(batches_per_epoch=20, batch_size=4, model_name="run", work_dir=str(tmp_path), save_checkpoints=True)
    resumed = type(model.fit(SERIES)).load_from_checkpoint("run", str(tmp_path), best=False).fit(SERIES, epochs=4)
    assert (resumed.epochs_trained, resumed.trainer.global_step) == (4, 80)
    assert resumed.trainer.optimizers[0].param_groups[0]["lr"] == pytest.approx(0.02 / 100, rel=0.1)


def test_stock_networks_and_ours_follow_one_schedule():
    rates = []

    class Rates(pl.Callback):
        def on_before_optimizer_step(self, trainer, module, optimizer):
            rates.append(optimizer.param_groups[0]["lr"])

    for name in ("vgcat", "gru"):
        brief(name, n_epochs=20, batch_size=8, patience=20, pl_trainer_kwargs={"callbacks": [Rates()]}).fit(SERIES)
    optimizer = torch.optim.SGD([torch.zeros(1)])
    reference = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.02, 80, pct_start=0.05, final_div_factor=4)
    expected = [(optimizer.param_groups[0]["lr"], optimizer.step(), reference.step())[0] for _ in range(80)]
    np.testing.assert_allclose(rates, 2 * expected, atol=5e-4)


def test_a_callback_sees_the_loss_of_every_step_and_without_one_the_last_is_kept():
    losses = []

    class Losses(pl.Callback):
        def on_train_batch_end(self, trainer, *_):
            losses.append(float(trainer.callback_metrics["train_loss"]))

    brief(batch_size=8, pl_trainer_kwargs={"callbacks": [Losses()]}).fit(SERIES)
    assert len(set(losses)) == 8
    assert brief(batch_size=8).fit(SERIES).trainer.callback_metrics["train_loss"] == losses[-1]


def test_loaded_weights_are_fine_tuned_with_other_training_settings(tmp_path):
    model = brief(transform=VMD(modes=2)).fit(SERIES)
    model.save(tmp_path / "model.pt")
    assert type(model).load(tmp_path / "model.pt").predict(3) == model.predict(3)
    tuned = brief(transform=VMD(modes=2), learning_rate=1e-3, patience=3, enable_finetuning={"unfreeze": ["*.head.*"]})
    tuned.load_weights(str(tmp_path / "model.pt"))
    before, after = model.network.state_dict(), tuned.fit(SITE.series("SIM02")).network.state_dict()
    assert {name for name in before if not torch.equal(before[name], after[name])} == {"head.weight", "head.bias"}


def test_sample_weights_follow_their_components_by_name():
    series = WHOLE.series("SIM01")[["north", "east"]]
    weights, turned = series.with_values(np.tile([1.0, 0.0], (len(series), 1))), ["east", "north"]
    expected = brief().fit([series, series], sample_weight=[weights, weights]).predict(3, series)
    assert (
        brief().fit([series, series[turned]], sample_weight=[weights[turned], weights]).predict(3, series) == expected
    )
    assert brief().fit([series, series]).predict(3, series) != expected


def test_a_component_mask_leaves_the_other_components_alone():
    mask = np.array([False, True, False])
    denoised = MODWTDenoiser(16).transform(SERIES, component_mask=mask)
    assert denoised["east"].values().tolist() == MODWTDenoiser(16).transform(SERIES)["east"].values().tolist()
    assert denoised[["north", "up"]] == SERIES[["north", "up"]]
    vmd = CausalVMD(16, modes=2)
    modes = vmd.transform(SERIES, component_mask=mask)
    assert list(modes.components) == ["north", "east", "up", "east_mode1", "east_mode2"]
    assert list(vmd.inverse_transform(modes).components) == ["north", "east", "up"]


def test_a_ready_made_transform_can_be_checked():
    check_transform(VMD(modes=2))


def drift():
    return slopeplug.create_model("drift", input_chunk_length=12, output_chunk_length=3)


def auto():
    return slopeplug.create_model("auto", input_chunk_length=12, output_chunk_length=3)


@pytest.mark.parametrize(
    ("attempt", "error", "cause"),
    [
        (lambda: brief(pl_trainer_kwargs={"precision": "16-true"}).fit(SERIES), ModelError, "Half precision"),
        (lambda: brief("dcrnn").fit(SERIES).predict(3, mc_dropout=True), ModelError, "has none"),
        (lambda: brief(known_covariates=["rain"]).fit(SERIES), ModelError, "needs these future covariates: rain"),
        (lambda: brief().fit(SERIES).predict(3, past_covariates=WEATHER), ModelError, "fitted without"),
        (lambda: brief().fit(SERIES, WEATHER.shift(900)), ModelError, "have no value"),
        (lambda: brief().fit(SERIES[:99], WEATHER[:99]).predict(3, SERIES[:100]), ModelError, "reach it"),
        (lambda: auto().fit(SERIES[:99], WEATHER[:99]).predict(3, SERIES[:100]), ModelError, "reach it"),
        (lambda: brief().fit_from_dataset(SequentialTorchTrainingDataset(SERIES)), ModelError, "by name"),
        (lambda: brief().fit(SERIES, sample_weight=SERIES[:50]), ModelError, "reach its end"),
        (lambda: drift().fit(SERIES).predict(1, target_series=SERIES), TypeError, "target_series"),
        (lambda: drift().fit(SERIES).predict(1, predict_likelihood_parameters=True), ValueError, "probabilistic"),
        (lambda: brief().to_onnx(), ModelError, "ONNX"),
        (lambda: drift().predict(1, SERIES), ValueError, "must be fit"),
        (lambda: CausalVMD(8).transform(SERIES, component_mask=np.array([1, 0])), ModelError, "3 booleans"),
    ],
)
def test_what_cannot_be_honoured_is_refused(attempt, error, cause):
    with pytest.raises(error, match=cause):
        attempt()


def test_a_window_model_is_given_its_known_covariates_by_darts_and_by_compare():
    class Rained(type(drift())):
        known_covariates = ("rain",)

        def forecast_windows(self, windows):
            return windows.held_mm[:, -1:] + windows.known[:, -3:].cumsum(axis=1)

    rain = WHOLE.weather["rain"] * 0 + np.arange(len(WHOLE.times))
    crack = TimeSeries.from_series(rain.cumsum())
    forecast = Rained(12, 3).fit(crack[:30], future_covariates=TimeSeries.from_series(rain)).predict(3)
    assert forecast == crack[30:33]
    site = slopeplug.Site(
        name="crack",
        displacement=WHOLE.displacement.iloc[:, :3] * 0 + crack.values(),
        weather=rain.to_frame(),
        lookback=12,
        horizon=3,
    )
    assert slopeplug.compare(site, [Rained(12, 3)], jobs=1).scores["mae"].iloc[-1] == 0
