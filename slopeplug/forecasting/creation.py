"""Models by name, with the settings that a site gives them."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any

import pandas as pd

from slopeplug.errors import ModelError, SlopeplugError
from slopeplug.forecasting.contract import SlopeModel
from slopeplug.plugin import Entry, Registry
from slopeplug.site import Site

KNOWN = "known_covariates"


def find_model(name: str) -> Entry:
    """The entry behind a name such as "vgcat" or "darts:TCNModel", without importing the model."""
    return Registry.installed().find("model", name.partition(":")[0])


def create_model(name: str, /, **settings: Any) -> Any:
    """An unfitted Darts model, by its registered name.

    Parameters
    ----------
    name
        As `slopeplug plugins` lists it. In a name such as "darts:TCNModel", the tail is the setting `model`.
    **settings
        The model's own. Every model takes `input_chunk_length`, `output_chunk_length` and `random_state`.

    Returns
    -------
    ForecastingModel
        The model.

    Examples
    --------
    >>> create_model("drift", input_chunk_length=56, output_chunk_length=14).output_chunk_length
    14
    """
    entry, member = find_model(name), name.partition(":")[2]
    try:
        return entry.create(**settings, **({"model": member} if member else {}))
    except SlopeplugError:
        raise
    except (TypeError, ValueError) as error:
        raise ModelError(f"Model '{name}' cannot be built with these settings: {error}") from error


def create_slope_model(model: Any, shape: Mapping[str, Any], settings: Mapping[str, Any]) -> Any:
    """An unfitted model that takes raw millimetres. A stock Darts model is wrapped so that it does.

    Parameters
    ----------
    model
        A registered name, or a Darts model to copy.
    shape
        The chunk lengths and the seed.
    settings
        Settings of a named model, which override `shape`.

    Returns
    -------
    SlopeModel
        The model.
    """
    if not isinstance(model, str) and not hasattr(model, "untrained_model"):
        raise ModelError(f"{model!r} is neither a model name nor a Darts model.")
    built = create_model(model, **{**shape, **settings}) if isinstance(model, str) else model.untrained_model()
    return built if isinstance(built, SlopeModel) else create_model("darts", model=built, **shape)


def model_table(site: Site, name: str) -> dict[str, Any]:
    """A copy of the site file's `[models.NAME]` table, found in any letter case; empty if there is none.

    A DataFrame in it becomes a mapping of rows, which a saved model can hold.
    """
    tables = {key.casefold(): table for key, table in site.model_settings.items()}
    table = tables.get(name.casefold(), {})
    return {key: one.to_dict("index") if isinstance(one, pd.DataFrame) else one for key, one in table.items()}


def resolve_name(site: Site, name: str) -> tuple[str, dict[str, Any]]:
    """The registered name and the site file's settings. A `[models.NAME]` table with a `base` defines a variant."""
    settings = model_table(site, name)
    return str(settings.pop("base", name)), settings


def shape_settings(site: Site, seed: int = 0) -> dict[str, Any]:
    """The settings that every registered model takes."""
    return {"input_chunk_length": site.lookback, "output_chunk_length": site.horizon, "random_state": seed}


def untrained(site: Site, model: Any, *, seed: int = 0, settings: Mapping[str, Any] | None = None) -> SlopeModel:
    """A new model for the site. A name takes the site file's settings, under `settings`.

    It is given what the site foresees, unless its settings say otherwise or it is an instance of a `SlopeModel`.
    """
    shape = shape_settings(site, seed)
    if isinstance(model, str):
        name, own = site_settings(site, model, settings)
        return create_slope_model(name, shape, own)
    return create_slope_model(model, shape | ({KNOWN: site.foreseen} if site.foreseen else {}), {})


def site_settings(site: Site, name: str, settings: Mapping[str, Any] | None = None) -> tuple[str, dict[str, Any]]:
    """`resolve_name` under `settings`, with the site's foresight if the model takes `known_covariates`."""
    name, own = resolve_name(site, name)
    own |= settings or {}
    if site.foreseen and KNOWN not in own and _takes_known(type(create_model(name, **shape_settings(site) | own))):
        own[KNOWN] = site.foreseen
    return name, own


def _takes_known(kind: type) -> bool:
    """Whether its constructor names the setting, or hands its keywords on to one that does."""
    for base in kind.__mro__:
        if "__init__" in vars(base):
            parameters = inspect.signature(vars(base)["__init__"]).parameters
            if KNOWN in parameters or all(one.kind != one.VAR_KEYWORD for one in parameters.values()):
                return KNOWN in parameters
    return False
