"""Models by name."""

from __future__ import annotations

from typing import Any

from slopeplug.errors import ModelError, SlopeplugError
from slopeplug.plugin import Registry


def create_model(name: str, /, **settings: Any) -> Any:
    """Build an unfitted Darts model. In a name such as "darts:TCNModel", the tail is the setting `model`.

    >>> create_model("drift", input_chunk_length=56, output_chunk_length=14).output_chunk_length
    14
    """
    family, _, member = name.partition(":")
    entry = Registry.installed().find("model", family)
    try:
        return entry.create(**settings, **({"model": member} if member else {}))
    except SlopeplugError:
        raise
    except (TypeError, ValueError) as error:
        raise ModelError(f"Model '{name}' cannot be built with these settings: {error}") from error
