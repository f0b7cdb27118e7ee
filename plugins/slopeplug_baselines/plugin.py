"""Registers the naive forecasts and the stock Darts models."""

from typing import Any

from slopeplug.plugin import Register, hookimpl

STOCK = "slopeplug_baselines:StockModel"


@hookimpl
def register_models(register: Register) -> None:
    register("persistence", "slopeplug_baselines:PersistenceModel", "No change: the last reading")
    register("drift", "slopeplug_baselines:DriftModel", "The line through the ends of the lookback")
    register("median", "slopeplug_baselines:MedianModel", "The median of the last ten steps")
    register("darts", STOCK, "Any stock Darts model, written darts:ClassName", model="DLinearModel")
    register("linear", STOCK, "Darts' linear regression", model="LinearRegressionModel")
    # Darts grows one forest for each lead and component.
    forest: dict[str, Any] = {"n_estimators": 25, "min_samples_leaf": 10, "max_features": "sqrt", "max_samples": 0.3}
    register("rf", STOCK, "Darts' random forest", model="RandomForestModel", training_windows=8000, **forest)
    for cell in ("LSTM", "GRU"):
        recurrent: dict[str, Any] = {"arguments": {"model": cell}, "hidden_dim": 32}
        register(cell.lower(), STOCK, f"Darts' block {cell}", model="BlockRNNModel", **recurrent)
    sizes: dict[str, Any] = {
        "d_model": 32,
        "nhead": 2,
        "num_encoder_layers": 1,
        "num_decoder_layers": 1,
        "dim_feedforward": 64,
    }
    register("transformer", STOCK, "Darts' Transformer", model="TransformerModel", dropout=0.0, **sizes)
    register("tide", STOCK, "Darts' TiDE", model="TiDEModel", temporal_width_past=0)
    boosting = {"objective": "l1", "num_leaves": 15, "max_bin": 63, "colsample_bytree": 0.5, "verbose": -1}
    boosting["n_jobs"] = 0  # as many threads as OpenMP is allowed, where the default takes every core
    boosting |= {"deterministic": True, "force_col_wise": True}  # by default a timing test picks the order of its sums
    register("lightgbm", STOCK, "Darts' LightGBM (an extra)", optional=True, model="LightGBMModel", **boosting)
    informer = {"model": "Informer", "model_kwargs": {"hidden_size": 32, "n_head": 2, "conv_hidden_size": 64}}
    register(
        "informer",
        STOCK,
        "NeuralForecast's Informer (an extra)",
        optional=True,
        model="NeuralForecastModel",
        arguments=informer,
    )
    zero_shot: dict[str, Any] = {"model": "Chronos2Model", "context": 256, "training_windows": 1}
    register("chronos-2", STOCK, "Chronos-2, zero-shot on up to 256 steps (an extra)", optional=True, **zero_shot)
