"""Building a stock Darts model from its class name, with the training that our own networks get."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

import darts.models
from darts.models.forecasting.torch_forecasting_model import TorchForecastingModel
from darts.utils.utils import SeasonalityMode

from slopeplug.errors import ModelError
from slopeplug.forecasting import Recipe

EXTRAS = {
    "Chronos2Model": ("chronos-2", "huggingface_hub"),
    "LightGBMModel": ("lightgbm", "lightgbm"),
    "NeuralForecastModel": ("informer", "neuralforecast"),
}


def stock_class(name: str) -> type:
    extra, package = EXTRAS.get(name, ("", "darts"))
    if find_spec(package) is None:
        raise ModelError(
            f"{name} needs the extra '{extra}'. Run: pip install {package} "
            f'(or, in a slopeplug checkout: pip install ".[{extra}]").'
        )
    found = getattr(darts.models, name, None)
    if found is None:
        raise ModelError(f"Darts has no model named '{name}'. Write a class of darts.models, as in darts:TCNModel.")
    if not inspect.isclass(found):
        raise ModelError(f"Darts' {name} needs a package that is not installed: see Darts' installation guide.")
    return found


def check_settings(name: str, settings: Mapping[str, Any]) -> None:
    """Refuse at once a class that cannot be had, and settings that would be silently ignored."""
    if not issubclass(stock_class(name), TorchForecastingModel) and "n_epochs" in settings:
        raise ModelError(f"{name} does not train in epochs, so it takes no n_epochs.")
    if settings.get("use_static_covariates"):
        raise ModelError("A stock model is given no static covariates. Leave out use_static_covariates.")


def build_stock(
    name: str, lookback: int, horizon: int, *, weather: bool, known: bool, seed: int | None, settings: Mapping[str, Any]
) -> tuple[Any, Recipe]:
    """An instance of the Darts class, given those of the common arguments that it takes, and then `settings`."""
    cls = stock_class(name)
    offered = {
        "input_chunk_length": lookback,
        "output_chunk_length": horizon,
        "lags": lookback,
        "lags_past_covariates": min(lookback, horizon) if weather else None,
        "lags_future_covariates": (0, horizon) if known else None,
        "add_relative_index": True,
        "season_mode": SeasonalityMode.ADDITIVE,
        "random_state": seed,
    }
    taken = inspect.signature(cls.__init__).parameters  # type: ignore[misc]
    arguments: dict[str, Any] = {key: value for key, value in offered.items() if key in taken}
    recipe = Recipe()
    if issubclass(cls, TorchForecastingModel):
        recipe, settings = Recipe.split({"random_state": seed, **settings})
        trainer = settings["pl_trainer_kwargs"]
        trainer["callbacks"] = [*recipe.callbacks(), *trainer.get("callbacks", [])]
    return cls(**{**arguments, **settings}), recipe
