"""Models by name."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from slopeplug.errors import ModelError, SlopeplugError
from slopeplug.forecasting.contract import SlopeModel
from slopeplug.plugin import Entry, Registry


def find_model(name: str) -> Entry:
    """The entry behind a name such as "vgcat" or "darts:TCNModel", without importing the model."""
    return Registry.installed().find("model", name.partition(":")[0])


def create_model(name: str, /, **settings: Any) -> Any:
    """Build an unfitted Darts model. In a name such as "darts:TCNModel", the tail is the setting `model`.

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


def as_slope_model(model: Any, shape: Mapping[str, Any]) -> SlopeModel:
    """The model itself if it takes raw millimetres; else wrapped, with the chunk lengths and seed in `shape`."""
    return model if isinstance(model, SlopeModel) else create_model("darts", model=model, **shape)
