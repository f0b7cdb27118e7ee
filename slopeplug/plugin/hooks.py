"""The three hooks. A plugin is a module under the entry-point group `slopeplug` that implements any of them.

@slopeplug.hookimpl
def register_models(register):
    register("creep", "my_package.model:CreepModel", "Steady creep with a rain response")
"""

from collections.abc import Callable
from typing import Any, Protocol

import pluggy

hookspec = pluggy.HookspecMarker("slopeplug")
hookimpl = pluggy.HookimplMarker("slopeplug")


class Register(Protocol):
    def __call__(
        self, name: str, target: str | Callable[..., Any], summary: str = "", *, optional: bool = False, **settings: Any
    ) -> None:
        """Offer `target(**settings)` as `name`. A target written "module:attribute" is imported on first use.

        `optional` marks what needs an extra package or a download: `plugins --check` tries it only when named.
        """


@hookspec
def register_models(register: Register) -> None:
    """Offer Darts models. A target takes `input_chunk_length`, `output_chunk_length` and `random_state`."""


@hookspec
def register_transforms(register: Register) -> None:
    """Offer window transforms. A target returns a `slopeplug.forecasting.WindowTransform`."""


@hookspec
def register_readers(register: Register) -> None:
    """Offer file readers. A target returns a `slopeplug.site.Reader`."""
